//! Holds our text and def/use against nvdisasm's.

use std::collections::BTreeMap;

use super::nvdisasm::{self, Marks, Printed, is_always_drawn};
use crate::isa::effects::RegList;
use crate::isa::table::layout::OPERATION;
use crate::isa::{Arch, Flow, Generation, Guard, Instr, Op, RegFile, Target, Unit, Value, Word};

/// Our marks as nvdisasm would draw them. It has no columns for convergence barriers.
fn as_drawn(instr: &Instr) -> Marks {
    let names = |list: RegList| {
        let drawn = list.iter().filter(|reg| reg.file() != RegFile::Convergence);
        drawn.map(|reg| reg.to_string()).filter(|name| is_always_drawn(name)).collect()
    };
    let effects = instr.effects();
    let mut marks = Marks { reads: names(effects.reads), writes: names(effects.writes) };
    let guard = match instr.guard() {
        Guard::If { predicate, .. } => predicate.to_string(),
        _ => String::new(),
    };
    for operand in instr.operands() {
        match (operand.value, instr.op()) {
            // It misses the predicates that P2R reads and R2P writes.
            (Value::Predicates(file), _) => {
                marks.reads.retain(|name| !name.starts_with(file.prefix()) || *name == guard);
                marks.writes.retain(|name| !name.starts_with(file.prefix()));
            }
            // It takes the predicate that a load depends on for a result too.
            (Value::Register(RegFile::Predicate, Some(reg)), Op::Ld | Op::Ldg | Op::Ldgsts) => {
                marks.writes.insert(reg.to_string());
            }
            _ => {}
        }
    }
    marks
}

/// Whether nvdisasm's marks need only include ours, or ours theirs.
fn agree(instr: &Instr, ours: &Marks, theirs: &Marks) -> bool {
    use Flow::*;
    match instr.flow() {
        // It adds the registers of a calling convention.
        Call | IndirectCall | AbsoluteCall | Return | AbsoluteReturn => theirs.includes(ours),
        // It misses the last of four results, which later instructions do read. We in turn still
        // count an array index that has moved to a uniform register.
        _ if instr.unit() == Unit::Texture && instr.encoding.generation >= Generation::Sm100 => {
            ours.includes(theirs)
        }
        _ => ours == theirs,
    }
}

/// Whether the instruction can stand anywhere in a kernel without upsetting nvdisasm's analysis.
pub fn is_straight(instr: &Instr) -> bool {
    instr.flow() == Flow::Next
        && instr.displacement().is_none()
        && !matches!(instr.op(), Op::Bpt | Op::Bsync | Op::Break)
}

/// Disagreements: a count and an example for each kind and operation.
#[derive(Default)]
pub struct Findings {
    kinds: BTreeMap<(&'static str, u64), (usize, String)>,
    texts: usize,
    marks: usize,
}

impl Findings {
    pub fn add(&mut self, kind: &'static str, arch: Arch, word: Word, detail: &str) {
        let example = || (0, format!("{arch} {:#034x}\n    {detail}", word.0));
        let operation = word.get(OPERATION);
        self.kinds.entry((kind, operation)).or_insert_with(example).0 += 1;
    }

    fn decode(&mut self, arch: Arch, word: Word, detail: &str) -> Option<Instr> {
        let instr = Instr::decode(word, Target::of(arch).unwrap());
        if instr.is_none() {
            self.add("unknown", arch, word, detail);
        }
        instr
    }

    pub fn compare_text(&mut self, arch: Arch, theirs: &Printed) {
        self.texts += 1;
        let Some(instr) = self.decode(arch, theirs.word, &theirs.text) else { return };
        let ours = instr.text(theirs.at).to_string();
        // sm_103 has another name for the same bits.
        if ours
            != theirs.text.replace("UTCOMMA.BLOCK16", "UTCOMMA.4X").replace("CTA.BLOCK16", "CTA.4X")
        {
            self.add("text", arch, theirs.word, &format!("{}\n  - {ours}", theirs.text));
        }
    }

    pub fn compare_marks(&mut self, arch: Arch, word: Word, theirs: &Marks) {
        self.marks += 1;
        let Some(instr) = self.decode(arch, word, "") else { return };
        let ours = as_drawn(&instr);
        if !agree(&instr, &ours, theirs) {
            self.add("def/use", arch, word, &format!("{instr:?}\n    {theirs}\n  - {ours}"));
        }
    }

    /// Compares the text of every word, and the marks of those that do not branch.
    pub fn compare(&mut self, arch: Arch, printed: &[Printed]) {
        printed.iter().for_each(|theirs| self.compare_text(arch, theirs));
        for (word, theirs) in straight_marks(arch, printed) {
            self.compare_marks(arch, word, &theirs);
        }
    }

    /// Below each of nvdisasm's lines, ours follows a `-`.
    pub fn assert_none(&self) {
        println!("compared the text of {} words and the def/use of {}", self.texts, self.marks);
        let lines = self
            .kinds
            .iter()
            .map(|((kind, _), (count, example))| format!("\n{count} x {kind}: {example}"));
        assert!(self.kinds.is_empty(), "{}", lines.collect::<String>());
        assert!(self.texts + self.marks > 0);
    }
}

pub fn straight_marks(arch: Arch, printed: &[Printed]) -> impl Iterator<Item = (Word, Marks)> {
    let target = Target::of(arch).unwrap();
    let is_straight = |word: &Word| Instr::decode(*word, target).is_some_and(|i| is_straight(&i));
    let words: Vec<Word> = printed.iter().map(|theirs| theirs.word).filter(is_straight).collect();
    let marks = nvdisasm::marks(arch, &words);
    words.into_iter().zip(marks)
}
