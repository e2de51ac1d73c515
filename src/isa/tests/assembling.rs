//! What is printed assembles to the same word, and what is wrong is named.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use fastrand::Rng;

use super::walk::{encodings, samples};
use super::{ARCHS, arch_of, assembled, target, words_in};
use crate::files;
use crate::isa::table::layout::{EXPLICIT_DESCRIPTOR, PROFILING_TAG, REUSE};
use crate::isa::table::{Kind, Number, UniformPart};
use crate::isa::{Address, AssemblyError, Instr, Offset, Op, Reg, RegFile, Target, Value, Word};

const AT: Offset = Offset(0x120);

fn source(instr: &Instr) -> String {
    format!("[{}] {}", instr.word().control(), instr.text(AT))
}

/// The bits of `instr` that its text does not show, by what they are.
fn unshown(instr: &Instr) -> Vec<(&'static str, u128)> {
    let encoding = instr.encoding;
    let mut kinds = vec![("tag", PROFILING_TAG.mask()), ("reuse flag", REUSE.mask())];
    for slot in &encoding.slots {
        match slot.kind {
            Kind::Address(layout) if let UniformPart::Descriptor(at) = layout.uniform => {
                let register = encoding.field(RegFile::Uniform, at).bits();
                kinds.push(("descriptor", register | EXPLICIT_DESCRIPTOR.mask()));
            }
            Kind::Immediate(bits, _) if source(instr).contains("NAN") => {
                kinds.push(("NaN's payload", bits.mask()));
            }
            Kind::Immediate(bits, number)
                if number == Number::Half || number == Number::Halves && instr.adds_one_half() =>
            {
                kinds.push(("unused half", bits.put(Word(0), 0xffff_0000).0));
            }
            Kind::Register(file, at) | Kind::Complemented(file, at) if !instr.is_shown(slot) => {
                kinds.push(("unused operand", encoding.field(file, at).bits() | slot.marks()));
            }
            _ => {}
        }
    }
    kinds.push(("ignored", encoding.ignored.mask));
    kinds
}

/// Counts the distinct words by the kind of bits in which they come back changed. Given the word
/// as well, the assembler must restore even those, so it takes none of them from the text.
fn round_trip(paths: &[PathBuf]) -> BTreeMap<&'static str, usize> {
    let (mut seen, mut counts, mut wrong) = (HashSet::new(), BTreeMap::new(), BTreeMap::new());
    for cubin in paths.iter().map(|path| files::read(path)) {
        let target = Target::of(arch_of(&cubin)).unwrap();
        for word in words_in(&cubin).into_iter().filter(|&word| seen.insert((target.number, word)))
        {
            let instr = Instr::decode(word, target).unwrap();
            let text = source(&instr);
            let [back, restored] =
                [Instr::assemble(&text, target, AT), instr.reassembled(&text, target, AT)]
                    .map(|back| back.unwrap_or_else(|error| panic!("{text}: {error}")).word());
            let (changed, kinds) = (word.0 ^ back.0, unshown(&instr));
            let unexplained = kinds.iter().fold(changed, |rest, (_, bits)| rest & !bits);
            if unexplained != 0 || restored != word {
                wrong.entry((target.number, instr.op())).or_insert(format!("{text}: {changed:#x}"));
            }
            let kind = kinds.iter().find(|(_, bits)| changed & bits != 0);
            *counts.entry(kind.map_or("none", |kind| kind.0)).or_default() += 1;
        }
    }
    println!("{counts:#?}");
    assert!(wrong.is_empty(), "{wrong:#?}");
    counts
}

#[test]
fn every_instruction_of_the_fixtures_comes_back() {
    let counts = round_trip(&files::all_fixtures());
    let changed: Vec<_> = counts.keys().copied().collect();
    assert_eq!(changed, ["NaN's payload", "descriptor", "ignored", "none", "reuse flag"]);
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn every_instruction_of_the_corpus_comes_back() {
    round_trip(&files::corpus());
}

#[test]
fn random_words_of_each_encoding_come_back_with_the_same_text() {
    let (mut rng, mut wrong) = (Rng::with_seed(3), BTreeMap::new());
    for target in ARCHS.map(target) {
        for instr in encodings(target.generation).flat_map(|e| samples(e, target, &mut rng, 4)) {
            let text = source(&instr);
            let back = Instr::assemble(&text, target, AT).map(|back| source(&back));
            if back.as_ref() != Ok(&text) {
                wrong.entry(instr.op()).or_insert(format!("sm_{} {text}: {back:?}", target.number));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn text_may_be_looser_than_nvdisasm_prints_it() {
    for (loose, printed) in [
        ("  FADD R1 ,R2,0x3f800000 ;", "[B------:R-:W-:-:S01] FADD R1, R2, 1"),
        ("[S4:Y:B20:W1] IMAD R1, RZ, RZ, 16", "[B0-2---:R-:W1:Y:S04] IMAD.MOV R1, RZ, RZ, 0x10"),
        ("@PT EXIT PT", "[B------:R-:W-:-:S01] EXIT"),
    ] {
        assert_eq!(source(&assembled("sm_70", loose)), printed);
    }
}

#[test]
fn wrong_text_is_named() {
    use AssemblyError::*;
    let operands = |op, rest: &str| Operands { op, rest: rest.into() };
    for (text, expected) in [
        ("[S16] NOP", Control { field: "S16".into() }),
        ("[W6] NOP", Control { field: "W6".into() }),
        ("[S1:S2] NOP", Control { field: "S2".into() }),
        ("", Mnemonic { mnemonic: String::new() }),
        ("FMA R1, R2, R3, R4", Mnemonic { mnemonic: "FMA".into() }),
        ("UMOV UR4, 0x10", NotOnTarget { op: Op::Umov, target: 70 }),
        ("@P7 NOP", Guard { op: Op::Nop, guard: "@P7".into() }),
        (
            "FFMA.FTZ.FMZ R1, R2, R3, R4",
            Modifiers { op: Op::Ffma, rest: ".FMZ R1, R2, R3, R4".into() },
        ),
        ("FADD R1, R255, R3", operands(Op::Fadd, "R255, R3")),
        ("FADD R1, R2, 0.1", operands(Op::Fadd, "0.1")),
        ("FADD R1, R2, R3, R4", operands(Op::Fadd, "R4")),
        ("FADD R1, R2, c[0x0][0x2]", operands(Op::Fadd, "c[0x0][0x2]")),
        ("DADD R2, R4, 1.1", operands(Op::Dadd, "1.1")),
        ("MOV R1, 0x100000000", operands(Op::Mov, "0x100000000")),
        ("LDL R0, [R1+0x800000]", operands(Op::Ldl, "[R1+0x800000]")),
        ("IADD3 R0, ~R1, R2, RZ", operands(Op::Iadd3, "~R1, R2, RZ")),
        ("FADD R1, R2", MissingOperand { op: Op::Fadd }),
        ("IMAD.MOV R1, R2, R3, R4", Combination { op: Op::Imad }),
    ] {
        assert_eq!(Instr::assemble(text, target("sm_70"), AT).err(), Some(expected), "{text}");
    }
}

#[test]
fn no_damaged_text_causes_a_panic() {
    let mut rng = Rng::with_seed(4);
    let target = target("sm_90a");
    let pieces = ["", "é", "-", "|", "[", "]", ".", " ", "Z", "99999999999999999999", "ffffffff"];
    for encoding in encodings(target.generation) {
        let instr = samples(encoding, target, &mut rng, 1)[0];
        for piece in pieces {
            let mut text = source(&instr);
            let at = rng.usize(..text.len());
            text.replace_range(at..=at, piece);
            if let Ok(back) = Instr::assemble(&text, target, AT) {
                assert!(Instr::decode(back.word(), target).is_some(), "{text}");
            }
        }
    }
}

#[test]
fn reassembling_keeps_what_the_text_leaves_open() {
    let load = assembled("sm_80", "[W2:S04] LDG.E R0, [R2.64]");
    let descriptor = Reg::new(RegFile::Uniform, 8);
    let load = load.with_values(|value| match value {
        Value::Address(address) => Value::Address(Address { descriptor, ..address }),
        other => other,
    });
    let load = load.unwrap();
    let again = |text| load.reassembled(text, target("sm_80"), AT).unwrap();
    let moved = again("LDG.E R5, [R2.64+0x4]");
    assert_eq!(source(&moved), "[B------:R-:W2:-:S04] LDG.E R5, [R2.64+0x4]");
    assert!(moved.effects().reads.contains(descriptor.unwrap()));
    assert_eq!(again("[W-] NOP").word(), assembled("sm_80", "[S04] NOP").word());
}

#[test]
fn an_operand_is_replaced_alone_or_not_at_all() {
    let add = assembled("sm_75", "[Y:S05] @P1 FADD R1, -R2, |UR4|");
    let register = |file, number| Value::Register(file, Reg::new(file, number));
    let with = |old, new| {
        add.with_values(|value| if value == old { new } else { value }).map(|instr| source(&instr))
    };
    let (r2, ur4) = (register(RegFile::General, 2), register(RegFile::Uniform, 4));
    let changed = with(r2, register(RegFile::General, 9));
    assert_eq!(changed.unwrap(), "[B------:R-:W-:Y:S05] @P1 FADD R1, -R9, |UR4|");
    assert_eq!(with(ur4, r2), None);
    assert_eq!(with(ur4, register(RegFile::Uniform, 70)), None);
}
