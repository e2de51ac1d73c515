//! Real code beside nvdisasm.

use std::collections::{BTreeMap, HashSet};

use super::compare::Findings;
use super::{arch_of, code_sections, nvdisasm, words_in};
use crate::files;
use crate::isa::table::layout::{GUARD, IMMEDIATE};
use crate::isa::table::usual_registers;
use crate::isa::{Arch, Control, Instr, Op, Target, Word};

/// The corpus's words by architecture, one for each value of the bits that `mask` keeps.
fn distinct_words(mask: u128) -> BTreeMap<Arch, Vec<Word>> {
    let (mut words, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for cubin in files::corpus().iter().map(|path| files::read(path)) {
        let arch = arch_of(&cubin);
        let fresh = words_in(&cubin).into_iter().filter(|word| seen.insert((arch, word.0 & mask)));
        words.entry(arch).or_default().extend(fresh);
    }
    words
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn every_word_decodes() {
    for (arch, words) in distinct_words(!Control::MASK) {
        let target = Target::of(arch).unwrap();
        let unknown = words.iter().find(|&&word| Instr::decode(word, target).is_none());
        assert_eq!(unknown.map(|word| format!("{:#034x}", word.0)), None, "{arch}");
    }
}

#[test]
#[ignore = "needs UNFUSE_CORPUS, nvdisasm and ptxas 12.9"]
fn each_combination_of_opcode_and_modifiers_matches() {
    let mut findings = Findings::default();
    let operands = usual_registers().iter().fold(IMMEDIATE.mask(), |all, field| all | field.mask());
    for (arch, words) in distinct_words(!(GUARD.mask() | operands | Control::MASK)) {
        findings.compare(arch, &nvdisasm::texts(arch, &words));
    }
    findings.assert_none();
}

#[test]
#[ignore = "needs UNFUSE_CORPUS and nvdisasm 12.9"]
fn slow_every_instruction_matches_in_its_place() {
    let mut findings = Findings::default();
    for cubin in files::corpus().iter().map(|path| files::read(path)) {
        let arch = arch_of(&cubin);
        for theirs in nvdisasm::texts(arch, &words_in(&cubin)) {
            findings.compare_text(arch, &theirs);
        }
        let marks = nvdisasm::life_ranges(&cubin);
        for (name, range) in code_sections(&cubin) {
            let mut words = Word::all_in(&cubin[range]);
            for (theirs, word) in marks[&name].iter().zip(&mut words) {
                findings.compare_marks(arch, word, theirs);
            }
            // nvdisasm leaves out the padding.
            assert!(words.all(|word| Op::peek(word, Target::of(arch).unwrap()) == Some(Op::Nop)));
        }
    }
    findings.assert_none();
}
