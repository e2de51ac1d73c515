//! What nvdisasm cannot judge: flow, partial writes, refusals, and that no word causes a panic.
//! The words are ptxas's, or one field away from them.

use fastrand::Rng;

use super::walk::{encodings, noise, samples};
use super::{ARCHS, arch, arch_of, words_in};
use crate::files;
use crate::isa::table::Meaning;
use crate::isa::{Field, Flow, Instr, Offset, Program, Role, Target, Value, Word};

fn target(name: &str) -> &'static Target {
    Target::of(arch(name)).unwrap()
}

/// Decodes a word that nvdisasm prints as `text` at offset 0.
fn decode(name: &str, word: u128, text: &str) -> Instr {
    let instr = Instr::decode(Word(word), target(name)).unwrap();
    assert_eq!(instr.text(Offset(0)).to_string(), text);
    instr
}

#[test]
fn every_word_of_every_fixture_decodes() {
    for path in files::all_fixtures() {
        let cubin = files::read(&path);
        let target = Target::of(arch_of(&cubin)).unwrap();
        for word in words_in(&cubin) {
            assert!(Instr::decode(word, target).is_some(), "{}: {:#034x}", path.display(), word.0);
        }
    }
}

#[test]
fn only_an_unconditional_transfer_cannot_fall_through() {
    use Flow::*;
    let cases = [
        ("sm_70", 0x0383ffff_fffffff000007947, "BRA 0x0", Branch, false),
        ("sm_70", 0x0383ffff_fffffff000000947, "@P0 BRA 0x0", Branch, true),
        ("sm_70", 0x05000000_000004c000007947, "BRA !P2, 0x4d0", Branch, true),
        ("sm_70", 0x03800000_0000011200007947, "BRA.DIV 0x120", Branch, true),
        ("sm_80", 0x0b800000_000001127f007947, "BRA.DIV ~URZ, 0x120", Branch, true),
        ("sm_100", 0x0b800000_0000000108b07547, "BRA.U !UP0, 0x2d0", Branch, true),
        ("sm_70", 0x0383ffff_fffffee004007949, "BRX R4 -0x120", IndirectBranch, false),
        ("sm_70", 0x03c00000_0000093000007944, "CALL.REL.NOINC 0x940", Call, true),
        ("sm_70", 0x03c3ffff_fffffff008007344, "CALL.REL.NOINC R8 0x0", IndirectCall, true),
        ("sm_70", 0x03c00000_0000000006007343, "CALL.ABS.NOINC R6", AbsoluteCall, true),
        ("sm_70", 0x03c3ffff_fffffff006007950, "RET.REL.NODEC R6 0x0", Return, false),
        ("sm_70", 0x03e00000_0000000014007950, "RET.ABS.NODEC R20 0x0", AbsoluteReturn, false),
        ("sm_70", 0x03800000_000000000000794d, "EXIT", Exit, false),
        ("sm_70", 0x00800000_000000000000794d, "EXIT P1", Exit, true),
        ("sm_70", 0x03800000_000000000600794c, "JMX R6", Unsupported, true),
    ];
    for (name, word, text, flow, falls) in cases {
        let instr = decode(name, word, text);
        assert_eq!((instr.flow(), instr.may_fall_through()), (flow, falls), "{text}");
    }
}

#[test]
fn a_write_that_may_be_partial_does_not_overwrite() {
    let cases = [
        ("sm_70", 0x00000f00_0000000200057202, "MOV R5, R2", true),
        ("sm_70", 0x00000f00_0000000200051202, "@P1 MOV R5, R2", false),
        ("sm_70", 0x00000300_0000000200057202, "MOV R5, R2, 0x3", false),
        ("sm_80", 0x001e0900_0000000006137381, "LDG.E R19, [R6]", true),
        ("sm_80", 0x001e0904_0000000006137381, "LDG.E R19, [R6], P3", false),
        ("sm_70", 0x00000000_0000000f03007804, "R2P PR, R3, 0xf", true),
        ("sm_70", 0x00000000_0000000403007204, "R2P PR, R3, R4", false),
    ];
    for (name, word, text, overwrites) in cases {
        assert_eq!(decode(name, word, text).overwrites(), overwrites, "{text}");
    }
}

#[test]
fn effects_name_the_registers_that_nvdisasm_does_not_draw() {
    let cases = [
        (0x00000000_00000009ff387803, "P2R R56, PR, RZ, 0x9", "[R56] <- [P0, P3]"),
        (0x00000000_0000000603007804, "R2P PR, R3, 0x6", "[P1, P2] <- [R3]"),
        (0x00000000_0000000403007204, "R2P PR, R3, R4", "[P0, P1, P2, P3, P4, P5, P6] <- [R3, R4]"),
        (0x03800000_0000031000017945, "BSSY B1, 0x320", "[B1] <- []"),
        (0x03800000_0000000000008942, "@!P0 BREAK B0", "[B0] <- [P0, B0]"),
        (0x00100000_0000000001047355, "BMOV.32.CLEAR R4, B1", "[R4, B1] <- [B1]"),
    ];
    for (word, text, expected) in cases {
        let effects = decode("sm_70", word, text).effects();
        assert_eq!(format!("{:?} <- {:?}", effects.writes, effects.reads), expected);
    }
}

#[test]
fn reuse_roles_follow_the_arithmetic_and_not_the_bits() {
    let roles = |instr: Instr| {
        let bytes = instr.word().to_bytes();
        let program = Program::decode(&bytes, Target::of(arch("sm_70")).unwrap()).unwrap();
        format!("{:?}", Role::ALL.map(|role| program.at(0).register_in(role)))
    };
    let fadd = decode("sm_70", 0x0000000809057221, "FADD R5, R9, R8");
    assert_eq!(roles(fadd), "[Some((R9, 1)), None, Some((R8, 1))]");
    let dfma = decode("sm_70", 0x00000106_3ff00000080a742b, "DFMA R10, -R8, R6, 1");
    assert_eq!(roles(dfma), "[Some((R8, 2)), Some((R6, 2)), None]");
}

#[test]
fn a_word_that_is_not_wholly_understood_does_not_decode() {
    let ffma = decode("sm_70", 0x00000011_0000000213047223, "FFMA R4, R19, R2, R17").word();
    let load = decode("sm_80", 0x001e0900_0000000006137381, "LDG.E R19, [R6]").word();
    let uniform = decode("sm_120", 0x08000000_0000000400057c82, "UMOV UR5, UR4").word();
    let cases = [
        ("sm_70", ffma.with(Field::bit(81), 1), "a bit with no meaning yet"),
        ("sm_70", ffma.with(Field::bit(76), 1).with(Field::bit(80), 1), "FTZ with FMZ"),
        ("sm_70", uniform, "no uniform registers"),
        ("sm_80", load.with(Field::bits(73, 75), 7), "a reserved size"),
        ("sm_120", uniform.with(Field::bits(16, 23), 200), "a register past the file"),
    ];
    for (name, word, why) in cases {
        assert!(Instr::decode(word, target(name)).is_none(), "{why}");
    }
}

#[test]
fn a_displacement_is_replaced_alone_or_not_at_all() {
    let mut rng = Rng::with_seed(1);
    for target in ARCHS.map(target) {
        for encoding in encodings(target.generation).filter(|e| e.displacement.is_some()) {
            let instr = samples(encoding, target, &mut rng, 1)[0];
            for bytes in [0, 16, -16, 0x400, 0x12_3450, -0x7654_3210] {
                let moved = Instr::decode(instr.with_displacement(bytes).unwrap(), target).unwrap();
                assert_eq!(moved.displacement(), Some(bytes));
                assert_eq!(
                    moved.with_displacement(instr.displacement().unwrap()),
                    Some(instr.word())
                );
            }
            assert_eq!(instr.with_displacement(1 << 62), None);
        }
    }
}

#[test]
fn any_word_that_decodes_has_text_and_effects_that_hold_its_operands() {
    let mut rng = Rng::with_seed(2);
    for target in ARCHS.map(target) {
        for pattern in encodings(target.generation).map(|encoding| encoding.pattern) {
            let words = (0..24).map(|_| Word(noise(&mut rng) & !pattern.mask | pattern.value));
            for instr in words.filter_map(|word| Instr::decode(word, target)) {
                assert!(instr.meanings().all(|meaning| !matches!(meaning, Meaning::Reserved)));
                let effects = instr.effects();
                let named = effects.reads.set() | effects.writes.set();
                for operand in instr.operands().filter(|operand| operand.width > 0) {
                    if let Value::Register(_, Some(reg)) = operand.value {
                        assert!(named.contains(reg), "{instr:?} lacks {reg}");
                    }
                }
                assert!(instr.text(Offset(0)).to_string().contains(&instr.op().to_string()));
            }
        }
    }
}
