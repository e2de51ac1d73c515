//! Holds our text and def/use against nvdisasm's.

use std::collections::BTreeMap;

use super::nvdisasm::{self, Marks};
use crate::isa::{
    Arch, Flow, Generation, Guard, Instr, Offset, Op, RegFile, RegList, Target, Unit, Value, Word,
};

/// Our marks, as nvdisasm would draw them. It has no columns for convergence barriers and UR79.
pub fn our_marks(instr: &Instr) -> Marks {
    let names = |list: RegList| {
        list.iter()
            .filter(|reg| reg.file() != RegFile::Convergence)
            .map(|r| r.to_string())
            .filter(|name| name != "UR79")
            .collect()
    };
    let effects = instr.effects();
    let mut marks = Marks { reads: names(effects.reads), writes: names(effects.writes) };
    let guard = match instr.guard() {
        Guard::If { predicate, .. } => predicate.to_string(),
        _ => String::new(),
    };
    for operand in instr.operands() {
        match operand.value {
            // It misses the predicates that P2R reads and R2P writes.
            Value::Predicates(file) => {
                marks.reads.retain(|name| !name.starts_with(file.prefix()) || *name == guard);
                marks.writes.retain(|name| !name.starts_with(file.prefix()));
            }
            // It takes the predicate that a load depends on for a result too.
            Value::Register(RegFile::Predicate, Some(reg))
                if matches!(instr.op(), Op::Ld | Op::Ldg | Op::Ldgsts) =>
            {
                marks.writes.insert(reg.to_string());
            }
            _ => {}
        }
    }
    marks
}

/// From sm_100, nvdisasm misses the last of a texture's four results, which the next instructions
/// do read. We in turn still count an array index that has moved to a uniform register.
fn is_undercounted(instr: &Instr) -> bool {
    instr.unit() == Unit::Texture && instr.encoding.generation >= Generation::Sm100
}

/// Disagreements: a count and an example for each kind and operation.
#[derive(Default)]
pub struct Findings {
    kinds: BTreeMap<(&'static str, u64), (usize, String)>,
    pub texts: usize,
    pub marks: usize,
}

impl Findings {
    pub fn add(&mut self, kind: &'static str, arch: Arch, word: Word, detail: String) {
        let example = || (0, format!("{arch} {:#034x}\n{detail}", word.0));
        self.kinds.entry((kind, word.get(Word::OPCODE) & 0x1ff)).or_insert_with(example).0 += 1;
    }

    pub fn compare_text(&mut self, arch: Arch, word: Word, at: Offset, theirs: &str) {
        self.texts += 1;
        let Some(instr) = Instr::decode(word, Target::of(arch).unwrap()) else {
            return self.add("unknown", arch, word, format!("    {theirs}"));
        };
        let ours = instr.text(at).to_string();
        if ours != theirs {
            self.add("text", arch, word, format!("    {theirs}\n  - {ours}"));
        }
    }

    pub fn compare_marks(&mut self, arch: Arch, instr: &Instr, theirs: &Marks) {
        self.marks += 1;
        let ours = our_marks(instr);
        let covers =
            ours.reads.is_superset(&theirs.reads) && ours.writes.is_superset(&theirs.writes);
        if ours != *theirs && !(covers && is_undercounted(instr)) {
            let detail = format!("    {instr:?}\n    {theirs}\n  - {ours}");
            self.add("def/use", arch, instr.word(), detail);
        }
    }

    /// Compares the text of every legal word, and the marks of those that do not branch.
    pub fn compare(&mut self, arch: Arch, printed: &[(Word, Offset, String)]) {
        printed.iter().for_each(|(word, at, text)| self.compare_text(arch, *word, *at, text));
        let target = Target::of(arch).unwrap();
        let straight: Vec<Instr> = (printed.iter())
            .filter_map(|(word, ..)| Instr::decode(*word, target))
            .filter(|instr| instr.flow() == Flow::Next && instr.displacement().is_none())
            .filter(|instr| {
                instr.unit() != crate::isa::Unit::Control
                    || !instr.is_pure()
                        && !matches!(
                            instr.op(),
                            crate::isa::Op::Bpt | crate::isa::Op::Bsync | crate::isa::Op::Break
                        )
            })
            .collect();
        let words: Vec<Word> = straight.iter().map(Instr::word).collect();
        for (instr, theirs) in straight.iter().zip(nvdisasm::marks(arch, &words)) {
            self.compare_marks(arch, instr, &theirs);
        }
    }

    pub fn assert_none(&self) {
        println!("compared the text of {} words and the def/use of {}", self.texts, self.marks);
        let line = |((kind, _), (count, example)): (&(&str, _), &(usize, String))| {
            format!("{count} x {kind}: {example}\n")
        };
        assert!(self.kinds.is_empty(), "\n{}", self.kinds.iter().map(line).collect::<String>());
        assert!(self.texts + self.marks > 0);
    }
}

/// The words that nvdisasm accepts, with their text.
pub fn printed(arch: Arch, words: &[Word]) -> Vec<(Word, Offset, String)> {
    let texts = words.iter().zip(nvdisasm::texts(arch, words));
    texts.filter_map(|(&word, text)| text.map(|(at, text)| (word, at, text))).collect()
}
