//! What nvdisasm cannot judge: flow, partial writes, refusals, and that no word causes a panic.

use fastrand::Rng;

use super::walk::{encodings, noise, samples};
use super::{ARCHS, arch_of, assembled, target, words_in};
use crate::files;
use crate::isa::table::Meaning;
use crate::isa::{Decoding, Flow, Instr, Offset, Role, Target, Trap, Value, Word};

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
        ("sm_70", "BRA 0x0", Branch, false),
        ("sm_70", "@P0 BRA 0x0", Branch, true),
        ("sm_70", "BRA !P2, 0x4d0", Branch, true),
        ("sm_70", "BRA.DIV 0x120", Branch, true),
        ("sm_80", "BRA.DIV ~URZ, 0x120", Branch, true),
        ("sm_100", "BRA.U !UP0, 0x2d0", Branch, true),
        ("sm_70", "BRX R4 -0x120", IndirectBranch, false),
        ("sm_70", "CALL.REL.NOINC 0x940", Call, true),
        ("sm_70", "CALL.REL.NOINC R8 0x0", IndirectCall, true),
        ("sm_70", "CALL.ABS.NOINC R6", AbsoluteCall, true),
        ("sm_70", "RET.REL.NODEC R6 0x0", Return, false),
        ("sm_70", "RET.ABS.NODEC R20 0x0", AbsoluteReturn, false),
        ("sm_70", "EXIT", Exit, false),
        ("sm_70", "EXIT P1", Exit, true),
        ("sm_70", "JMX R6", Unsupported, true),
    ];
    for (name, text, flow, falls) in cases {
        let instr = assembled(name, text);
        assert_eq!((instr.flow(), instr.may_fall_through()), (flow, falls), "{text}");
    }
}

#[test]
fn a_write_that_may_be_partial_does_not_overwrite() {
    let cases = [
        ("sm_70", "MOV R5, R2", true),
        ("sm_70", "@P1 MOV R5, R2", false),
        ("sm_70", "MOV R5, R2, 0x3", false),
        ("sm_80", "LDG.E R19, [R6]", true),
        ("sm_80", "LDG.E R19, [R6], P3", false),
        ("sm_70", "R2P PR, R3, 0xf", true),
        ("sm_70", "R2P PR, R3, R4", false),
    ];
    for (name, text, overwrites) in cases {
        assert_eq!(assembled(name, text).overwrites(), overwrites, "{text}");
    }
}

#[test]
fn effects_name_the_registers_that_nvdisasm_does_not_draw() {
    let cases = [
        ("P2R R56, PR, RZ, 0x9", "[R56] <- [P0, P3]"),
        ("R2P PR, R3, 0x6", "[P1, P2] <- [R3]"),
        ("R2P PR, R3, R4", "[P0, P1, P2, P3, P4, P5, P6] <- [R3, R4]"),
        ("BSSY B1, 0x320", "[B1] <- []"),
        ("@!P0 BREAK B0", "[B0] <- [P0, B0]"),
        ("BMOV.32.CLEAR R4, B1", "[R4, B1] <- [B1]"),
    ];
    for (text, expected) in cases {
        let effects = assembled("sm_70", text).effects();
        assert_eq!(format!("{:?} <- {:?}", effects.writes, effects.reads), expected);
    }
}

#[test]
fn reuse_roles_follow_the_arithmetic_and_not_the_bits() {
    let roles = |instr: Instr| {
        let bytes = instr.word().to_bytes();
        let decoding = Decoding::of(&bytes, target("sm_70"));
        let program = decoding.program(&bytes).unwrap();
        format!("{:?}", Role::ALL.map(|role| program.at(0).register_in(role)))
    };
    let fadd = assembled("sm_70", "FADD R5, R9, R8");
    assert_eq!(roles(fadd), "[Some((R9, 1)), None, Some((R8, 1))]");
    let dfma = assembled("sm_70", "DFMA R10, -R8, R6, 1");
    assert_eq!(roles(dfma), "[Some((R8, 2)), Some((R6, 2)), None]");
}

#[test]
fn a_word_that_is_not_wholly_understood_does_not_decode() {
    let word = |name, text| assembled(name, text).word();
    let both = |name, one, other| Word(word(name, one).0 | word(name, other).0);
    let cases = [
        ("sm_70", word("sm_120", "FHFMA R4, R19, R2, R17"), "a bit with no meaning yet"),
        (
            "sm_70",
            both("sm_70", "FFMA.FTZ R4, R1, R2, R3", "FFMA.FMZ R4, R1, R2, R3"),
            "FTZ with FMZ",
        ),
        ("sm_70", word("sm_120", "UMOV UR5, UR4"), "no uniform registers"),
        ("sm_80", both("sm_80", "LDG.E.64 R4, [R6]", "LDG.E.128 R4, [R6]"), "a reserved size"),
        ("sm_120", both("sm_120", "UMOV UR64, UR4", "UMOV UR32, UR4"), "a register past the file"),
    ];
    for (name, word, why) in cases {
        assert!(Instr::decode(word, target(name)).is_none(), "{why}");
    }
}

#[test]
fn a_trap_takes_over_the_guard_and_the_waits() {
    let trap_for = |text| Trap::new(target("sm_120")).in_place_of(assembled("sm_120", text).word());
    let expected = assembled("sm_120", "[B13:Y:S15] @!P2 BPT.TRAP 0x1").word();
    assert_eq!(trap_for("[B13:W0:S02] @!P2 FFMA R0, R1.reuse, R2, R3"), Some(expected));
    assert_eq!(trap_for("@UP0 UFFMA UR4, UR5, UR6, UR7"), None);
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
