//! Every encoding of the table, with random fields, beside nvdisasm.

use std::collections::HashSet;

use super::compare::{Findings, printed};
use crate::isa::encoding::Encoding;
use crate::isa::table::Kind;
use crate::isa::{Arch, Control, Field, Generation, Instr, Target, Word};

pub const ARCHS: [&str; 8] =
    ["sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"];

pub fn encodings(generation: Generation) -> impl Iterator<Item = &'static Encoding> {
    (0..1 << Word::OPCODE.width).flat_map(move |opcode| Encoding::with_opcode(opcode, generation))
}

/// Random words that decode by this very encoding. Registers are aligned, as wide ones must be.
pub fn samples(
    encoding: &'static Encoding,
    target: &Target,
    rng: &mut fastrand::Rng,
    count: usize,
) -> Vec<Word> {
    // nvdisasm has many ways to print an address with parts missing; real code shows those that occur.
    let has_address =
        encoding.slots.iter().any(|slot| matches!(slot.kind, Kind::Address(_) | Kind::Constant(_)));
    let attempt = |_| {
        let noise = (0..rng.u8(1..4)).fold(u128::MAX, |bits, _| bits & rng.u128(..));
        let mut word = Word(noise).with(Field::bits(102, 103), 0).with(Field::bit(125), 0);
        for field in encoding.reads.iter().chain(&encoding.writes) {
            let bits = field.bits();
            let field = Field { low: bits.trailing_zeros() as u8, width: bits.count_ones() as u8 };
            if field.width >= 6 {
                let zero = (1 << field.width) - 1;
                word = word.with(
                    field,
                    if !has_address && rng.u8(..8) == 0 { zero } else { 8 * rng.u64(1..7) },
                );
            }
        }
        let word = Word(word.0 & !encoding.pattern.mask | encoding.pattern.value);
        let word = word.with_control(Control { yields: false, ..Control::stalling(1) });
        Instr::decode(word, target)
            .filter(|instr| std::ptr::eq(instr.encoding, encoding))
            .map(|_| word)
    };
    (0..count * 2000).filter_map(attempt).take(count).collect()
}

pub fn walk(arch: Arch, count: usize, findings: &mut Findings) {
    let target = Target::of(arch).unwrap();
    let mut rng = fastrand::Rng::with_seed(7);
    let by_encoding: Vec<_> = encodings(target.generation)
        .map(|encoding| samples(encoding, target, &mut rng, count))
        .collect();
    let mut printed = printed(arch, &by_encoding.concat());
    // nvdisasm knows which modifiers go together; the table need not.
    printed.retain(|(.., text)| !text.contains("INVALID") && !text.contains("???"));
    // Special registers of the graphics pipeline have no names here.
    printed.retain(|&(word, at, _)| {
        !crate::isa::describe(word, target, at)
            .split("SR")
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    });
    let legal: HashSet<Word> = printed.iter().map(|(word, ..)| *word).collect();
    for (encoding, words) in encodings(target.generation).zip(&by_encoding) {
        if !words.iter().any(|word| legal.contains(word)) {
            let word = words.first().copied().unwrap_or(Word(encoding.pattern.value));
            findings.add(
                "never legal",
                arch,
                word,
                format!("    {}", crate::isa::describe(word, target, Default::default())),
            );
        }
    }
    findings.compare(arch, &printed);
}
