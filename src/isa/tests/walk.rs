//! Every opcode and every encoding of the table, with random fields, beside nvdisasm.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use super::compare::Findings;
use super::nvdisasm::{self, Printed};
use super::{ARCHS, arch};
use crate::isa::encoding::Encoding;
use crate::isa::table::Kind;
use crate::isa::table::layout::PROFILING_TAG;
use crate::isa::{
    Arch, Control, Field, Generation, Instr, Offset, Op, Target, Value, Word, describe,
};

const PLAIN_CONTROL: Control = Control { yields: false, ..Control::stalling(1) };

pub fn encodings(generation: Generation) -> impl Iterator<Item = &'static Encoding> {
    (0..Word::OPCODES).flat_map(move |opcode| Encoding::with_opcode(opcode, generation))
}

/// Random bits, few of them set, since large values of a field are often reserved.
pub fn noise(rng: &mut Rng) -> u128 {
    (0..rng.u8(1..4)).fold(u128::MAX, |bits, _| bits & rng.u128(..))
}

/// A random word of the encoding's pattern. Its registers are aligned, as wide ones must be.
fn sample(encoding: &Encoding, rng: &mut Rng) -> Word {
    // An address that lacks a part prints in many ways; real code shows those that occur.
    let is_address = |kind: Kind| matches!(kind, Kind::Address(_) | Kind::Constant(_));
    let may_be_zero = !encoding.slots.iter().any(|slot| is_address(slot.kind));
    let mut word = Word(noise(rng)).with(PROFILING_TAG, 0);
    for bits in encoding.reads.iter().chain(&encoding.writes).map(|field| field.bits()) {
        let field = Field { low: bits.trailing_zeros() as u8, width: bits.count_ones() as u8 };
        if field.width >= 6 {
            let is_zero = may_be_zero && rng.u8(..8) == 0;
            word =
                word.with(field, if is_zero { (1 << field.width) - 1 } else { 8 * rng.u64(1..7) });
        }
    }
    Word(word.0 & !encoding.pattern.mask | encoding.pattern.value).with_control(PLAIN_CONTROL)
}

/// Instructions that decode by this very encoding, and not by an earlier one.
pub fn samples(encoding: &Encoding, target: &Target, rng: &mut Rng, count: usize) -> Vec<Instr> {
    let attempts = (0..count * 2000).filter_map(|_| Instr::decode(sample(encoding, rng), target));
    attempts.filter(|instr| std::ptr::eq(instr.encoding, encoding)).take(count).collect()
}

/// The graphics pipeline's special registers have no names here.
fn is_named(instr: &Instr) -> bool {
    instr.operands().all(|operand| match operand.value {
        Value::Special(special) => {
            special.name(instr.encoding.generation).to_string().contains('_')
        }
        _ => true,
    }) || instr.text(Offset(0)).to_string().ends_with("SRZ")
}

/// nvdisasm knows which modifiers go together; the table need not.
fn is_valid(printed: &Printed) -> bool {
    !printed.text.contains("INVALID") && !printed.text.contains("???")
}

fn walk(arch: Arch, count: usize, findings: &mut Findings) {
    let target = Target::of(arch).unwrap();
    let mut rng = Rng::with_seed(7);
    let is_hidden = |op| op == Op::F2fp && target.generation == Generation::Sm75;
    let mut unproved: Vec<_> =
        encodings(target.generation).filter(|e| !is_hidden(e.row.op)).collect();
    // Rare combinations need more tries, and sm_103 has more than the first of its generation.
    let fullest =
        if target.generation == Generation::Sm100 { super::arch("sm_103a") } else { arch };
    for (arch, count) in [(arch, count), (arch, 60), (fullest, 600)] {
        let instrs =
            unproved.iter().flat_map(|encoding| samples(encoding, target, &mut rng, count));
        let words: Vec<Word> = instrs.filter(is_named).map(|instr| instr.word()).collect();
        let mut printed = nvdisasm::texts(arch, &words);
        printed.retain(is_valid);
        findings.compare(arch, &printed);
        let encoding_of = |theirs: &Printed| Encoding::of(theirs.word, target.generation);
        let proved: HashSet<_> =
            printed.iter().filter_map(encoding_of).map(std::ptr::from_ref).collect();
        unproved.retain(|&encoding| !proved.contains(&std::ptr::from_ref(encoding)));
    }
    for encoding in unproved {
        let word = samples(encoding, target, &mut rng, 1)
            .first()
            .map_or(Word(encoding.pattern.value), Instr::word);
        findings.add("never legal", arch, word, &describe(word, target, Offset(0)));
    }
}

pub fn walk_all(names: &[&str], count: usize) {
    let mut findings = Findings::default();
    names.iter().for_each(|name| walk(arch(name), count, &mut findings));
    findings.assert_none();
}

#[test]
#[ignore = "needs nvdisasm and ptxas 12.9"]
fn random_words_of_each_encoding_match() {
    walk_all(&["sm_70", "sm_90a"], 3);
}

#[test]
#[ignore = "needs nvdisasm and ptxas 12.9"]
fn slow_random_words_of_each_encoding_match_on_every_generation() {
    walk_all(&ARCHS, 24);
}

#[test]
#[ignore = "needs nvdisasm 12.9"]
fn the_table_has_every_volta_mnemonic_but_those_for_graphics() {
    // Some opcodes are illegal until a field is filled.
    let fillings = [
        0,
        0x3ff << 81,
        0xe << 80 | 0x1009 << 72,
        1 << 59 | 1 << 61 | 1 << 72,
        1 << 85,
        3 << 84 | 1 << 34,
    ];
    let lacking = (0..Word::OPCODES)
        .filter(|&opcode| Encoding::with_opcode(opcode, Generation::Sm70).is_empty());
    let all_opcodes = |filling| lacking.clone().map(move |opcode| Word(opcode as u128 | filling));
    let words: Vec<Word> = fillings
        .into_iter()
        .flat_map(all_opcodes)
        .map(|word| word.with_control(PLAIN_CONTROL))
        .collect();
    let known: HashSet<_> = encodings(Generation::Sm70).map(|e| e.row.op.to_string()).collect();
    let mnemonic = |theirs: Printed| theirs.text.split([' ', '.']).nth(1).unwrap().to_owned();
    let theirs = nvdisasm::texts(arch("sm_70"), &words).into_iter().map(mnemonic);
    let missing: BTreeSet<String> = theirs.filter(|name| !known.contains(name)).collect();
    let graphics = "AL2P CCTLT CSMTEST IPA ISBERD OUT PIXLD SETCTAID";
    assert_eq!(Vec::from_iter(missing).join(" "), graphics);
}
