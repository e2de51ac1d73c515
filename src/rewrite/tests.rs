//! Small sm_70 programs, written over the code of a fixture, and what becomes of them.

use super::*;
use crate::files::fixture;
use crate::isa::fused::{Fused, classify};
use crate::isa::tests::{assembled, target};
use crate::isa::{Barrier, BarrierSet, Instr, Op, Reg, RegFile, Role, Span, Word};

/// Reads a register at once, and so keeps it live up to here.
fn read(number: u8) -> String {
    format!("FADD RZ, R{number}, RZ")
}

/// Of instructions that end in `;` or with their line. Without control fields of its own, each
/// yields and stalls for 8 cycles. `horner` has 10 registers, so R0 and R2 to R7 may hold a product.
fn program(body: &str) -> Vec<u8> {
    let mut bytes = fixture("sm_70/horner.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let code = &cubin.code()[0];
    assert_eq!(code.registers, 10);
    let start = code.bytes.as_ptr().addr() - bytes.as_ptr().addr();
    let exit = code.words().rfind(|&word| Op::peek(word, target("sm_70")) == Some(Op::Exit));
    let lines = body.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty());
    let body = lines.map(|line| {
        let control = if line.starts_with('[') { "" } else { "[Y:S08]" };
        assembled("sm_70", &format!("{control}{line}")).word()
    });
    let words = code.words().take(1).chain(body).chain([exit.unwrap()]);
    let new: Vec<_> = words
        .chain(std::iter::repeat(assembled("sm_70", "[Y] NOP").word()))
        .flat_map(Word::to_bytes)
        .take(code.bytes.len())
        .collect();
    bytes[start..start + new.len()].copy_from_slice(&new);
    bytes
}

fn split(bytes: &[u8], schedule: Schedule) -> Result<(Vec<Instr>, CodeFigures)> {
    let cubin = Cubin::parse(bytes)?;
    let target = cubin.target()?;
    let sites_of = |code: &Code| {
        let sites = code
            .words()
            .enumerate()
            .filter(|&(_, word)| matches!(classify(word, target), Some(Fused::Site(_))));
        sites.map(|(index, _)| Offset::of(index)).collect()
    };
    let sites: Vec<_> = cubin.code().iter().map(sites_of).collect();
    let rewritten = rewrite(&cubin, &sites, &Options { schedule, skip_unsupported: false })?;
    let new = rewritten.changes.unwrap().apply(&Stamp::new(""))?;
    let new = Cubin::parse(&new)?;
    assert_eq!(crate::verify::verify_cubins(&cubin, &new)?, []);
    let instrs = new.code()[0].words().map(|word| Instr::decode(word, target).unwrap()).collect();
    Ok((instrs, rewritten.figures[0]))
}

/// The multiply of a program's only site, and the register count.
fn multiply_of(body: &str) -> (Instr, u8) {
    let [plain, scheduled] = [Schedule::InPlace, Schedule::Interleaved].map(|schedule| {
        let (instrs, figures) = split(&program(body), schedule).unwrap();
        (instrs.into_iter().find(|instr| instr.op() == Op::Fmul).unwrap(), figures.registers)
    });
    assert_eq!(plain.1, scheduled.1);
    plain
}

fn product_of(body: &str) -> (u16, u8) {
    let (multiply, registers) = multiply_of(body);
    (multiply.effects().writes.iter().next().unwrap().number(), registers)
}

/// `R2 = R3 * R4 + R2`, after which all but R7 are read.
fn crowded(before: &str, after: &str) -> String {
    format!("{before}; FFMA R2, R3, R4, R2; {}; {after}", all_but_r7_read())
}

fn all_but_r7_read() -> String {
    [0, 2, 3, 4, 5, 6].map(read).join(";")
}

#[test]
fn the_product_goes_into_the_destination_where_that_is_not_the_addend() {
    assert_eq!(product_of("FFMA R3, R3, R4, R2; FADD RZ, R3, RZ"), (3, 10));
}

#[test]
fn the_product_goes_into_a_dead_register_before_a_new_one() {
    assert_eq!(product_of(&crowded("", "")), (7, 10));
}

#[test]
fn a_new_register_is_taken_only_when_all_are_live() {
    assert_eq!(product_of(&crowded("", &read(7))), (8, 11));
}

#[test]
fn a_guarded_write_does_not_make_a_register_dead() {
    assert_eq!(product_of(&crowded("", "@P0 FADD R7, R3, R4; FADD RZ, R7, RZ")), (8, 11));
}

#[test]
fn a_dead_register_is_not_free_while_a_load_or_store_owns_it() {
    let load = "[W2:Y:S04] LDL R7, [R1+-0x40]";
    let store = "[R2:Y:S04] STL [R1+-0x40], R7";
    let store_without_barrier = "[Y:S04] STL [R1+-0x40], R7";
    let later_store = "[R2:Y:S04] STL [R1+-0x3c], R0";
    let wait = "[B2:Y:S08] FADD RZ, R0, RZ";
    let product_after = |before: &[&str]| product_of(&crowded(&before.join(";"), ""));
    for owner in [load, store, store_without_barrier] {
        assert_eq!(product_after(&[owner]), (8, 11));
    }
    for owner in [load, store] {
        assert_eq!(product_after(&[owner, wait]), (7, 10));
    }
    assert_eq!(product_after(&[store_without_barrier, later_store, wait]), (7, 10));
}

#[test]
fn a_multiply_does_not_rise_above_the_wait_for_its_factor() {
    let body = "
        [W1:Y:S04] LDL R3, [R1+-0x40]
        FADD RZ, R0, RZ
        FADD RZ, R0, RZ
        [B1:Y:S08] FFMA R5, R3, R4, R2
        FADD RZ, R5, RZ";
    let (instrs, _) = split(&program(body), Schedule::Interleaved).unwrap();
    let multiply = instrs.iter().find(|instr| instr.op() == Op::Fmul).unwrap();
    assert_eq!(multiply.word().control().wait, BarrierSet::from(Barrier::new(1)));
}

#[test]
fn a_barrier_given_to_an_add_is_visible_before_the_next_instruction_waits_for_it() {
    let body = "
        [Y:S01] DFMA R2, R4, R4, R2
        [B012345:Y:S15] FADD RZ, R0, RZ
        DADD R2, R2, R4";
    let (instrs, _) = split(&program(body), Schedule::InPlace).unwrap();
    let add = instrs.iter().find(|instr| instr.op() == Op::Dadd).unwrap().word().control();
    assert_eq!((add.read_barrier.is_some(), add.stall), (true, 2));
}

#[test]
fn a_reuse_flag_goes_when_the_site_that_ended_its_entry_has_moved() {
    // Only the site reads an even register as A before R0, by then overwritten, is read as A again.
    let body = "
        FADD RZ, R3, RZ
        FADD RZ, R3, RZ
        [S02] FADD R5, R0.reuse, R5
        [S02] FADD R0, R3, R3
        [S01] FFMA R6, R4, R3, R2
        [S02] FADD RZ, R0, RZ
        [S02] FADD RZ, R3, RZ
        [S02] FADD RZ, R3, RZ
        FADD RZ, R3, RZ
        FADD RZ, R6, RZ";
    let (instrs, _) = split(&program(body), Schedule::Interleaved).unwrap();
    let position = |op| instrs.iter().position(|instr| instr.op() == op).unwrap();
    assert!(position(Op::Fmul) < 4, "the multiply did not rise");
    assert!(instrs.iter().all(|instr| !instr.word().control().reuse.contains(Role::A)));
}

#[test]
fn a_site_without_a_result_keeps_its_place_among_other_such_instructions() {
    let body = "
        [S02] FFMA RZ, R3, R4, R2
        [S02] FADD RZ, R0, RZ
        [S02] FADD RZ, R5, RZ
        [S02] FADD RZ, R6, RZ";
    let (instrs, _) = split(&program(body), Schedule::Interleaved).unwrap();
    let ops: Vec<_> = instrs[1..3].iter().map(Instr::op).collect();
    assert_eq!(ops, [Op::Fmul, Op::Fadd]);
}

#[test]
fn a_bmov_leaves_the_product_alone_for_nine_cycles() {
    let start = "
        [S02] FFMA R2, R3, R4, R2
        [W0:Y:S02] BMOV.32 R7, B0
        [B0:Y:S08] FADD RZ, R7, RZ";
    let body = format!("{start}; {}", all_but_r7_read());
    for schedule in [Schedule::InPlace, Schedule::Interleaved] {
        let (instrs, _) = split(&program(&body), schedule).unwrap();
        let position = |op| instrs.iter().position(|instr| instr.op() == op).unwrap();
        let (add, bmov) = (position(Op::Fadd), position(Op::Bmov));
        assert!(instrs[add].effects().reads.contains(Reg::new(RegFile::General, 7).unwrap()));
        let cycles: u8 = instrs[add..bmov].iter().map(|instr| instr.word().control().stall).sum();
        assert!(cycles >= 9, "{instrs:#?}");
    }
}

#[test]
fn an_unknown_instruction_is_refused_by_kernel_and_offset() {
    let mut bytes = program("FFMA R3, R3, R4, R2; [S03] NOP");
    let nop = assembled("sm_70", "[S03] NOP").word().to_bytes();
    let at = memchr::memmem::find(&bytes, &nop).unwrap();
    // Volta lacks it.
    bytes.splice(at..at + nop.len(), assembled("sm_75", "UMOV UR4, 0x10").word().to_bytes());
    let Err(RewriteError::Refused(refusals)) = split(&bytes, Schedule::InPlace) else {
        panic!("it was not refused");
    };
    assert_eq!((refusals[0].kernel.as_str(), refusals[0].offset), ("horner", Offset(0x20)));
}

#[test]
fn spills_are_the_same_words_on_every_target() {
    let first = Reg::new(RegFile::General, 6).unwrap();
    for name in ["sm_70", "sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"] {
        let words = words::Words::of(target(name));
        for (word, text) in [
            (words.store_local(Span { first, count: 1 }, 8), "STL [R1+-0x8], R6"),
            (words.store_local(Span { first, count: 2 }, 16), "STL.64 [R1+-0x10], R6"),
            (words.load_local(Span { first, count: 1 }, 8), "LDL R6, [R1+-0x8]"),
            (words.load_local(Span { first, count: 2 }, 16), "LDL.64 R6, [R1+-0x10]"),
        ] {
            assert_eq!(word, assembled("sm_70", text).word(), "{name} {text}");
        }
    }
}

#[test]
fn kernels_at_their_ceiling_spill_and_keep_their_count() {
    for arch in ["sm_70", "sm_80", "sm_90"] {
        for (name, registers) in [("pressure", 255), ("launch_bounds", 64)] {
            let (_, figures) =
                split(&fixture(&format!("{arch}/{name}.cubin")), Schedule::Interleaved).unwrap();
            assert_eq!((figures.registers, figures.spills > 0), (registers, true), "{arch} {name}");
        }
    }
}

#[test]
fn scheduling_adds_two_cycles_a_site_where_the_plain_form_adds_four() {
    let bytes = fixture("sm_70/sgemm.cubin");
    let stalls = |words: &mut dyn Iterator<Item = Word>| {
        words.map(|word| f64::from(word.control().stall)).sum::<f64>()
    };
    let before = stalls(&mut Cubin::parse(&bytes).unwrap().code()[0].words());
    let [plain, scheduled] = [Schedule::InPlace, Schedule::Interleaved].map(|schedule| {
        let (instrs, figures) = split(&bytes, schedule).unwrap();
        (stalls(&mut instrs.iter().map(Instr::word)) - before) / figures.split as f64
    });
    assert!((3.9..4.2).contains(&plain) && scheduled < 2.2, "{plain} {scheduled}");
}

#[test]
fn occupancy_follows_the_granule_of_eight_registers() {
    let target = Target::of(crate::Arch::sm(70)).unwrap();
    let of = |registers| Occupancy::of(registers, target);
    let expected = [
        (32, 64, 1024),
        (33, 48, 1024),
        (64, 32, 1024),
        (65, 28, 896),
        (168, 12, 384),
        (255, 8, 256),
    ];
    for (registers, warps, largest_block) in expected {
        assert_eq!(of(registers), Occupancy { warps, largest_block });
    }
}
