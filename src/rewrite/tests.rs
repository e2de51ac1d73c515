//! Small sm_70 programs, written over the code of a fixture, and what becomes of them.

use super::*;
use crate::files::fixture;
use crate::isa::fused::{Fused, classify};
use crate::isa::{
    Barrier, BarrierSet, Control, Field, Instr, Op, Reg, RegFile, Reuse, Role, Span, Word,
};

const RZ: u64 = 255;

fn instr(opcode: u64, d: u64, a: u64, b: u64, c: u64) -> Word {
    let fields = [
        (Word::OPCODE, opcode),
        (Word::GUARD, 7),
        (Field::bits(16, 23), d),
        (Field::bits(24, 31), a),
    ];
    let fields = fields.into_iter().chain([(Field::bits(32, 39), b), (Field::bits(64, 71), c)]);
    fields
        .fold(Word(0), |word, (field, value)| word.with(field, value))
        .with_control(Control::stalling(8))
}

fn ffma(d: u64, a: u64, b: u64, c: u64) -> Word {
    instr(0x223, d, a, b, c)
}

fn one(number: u16) -> Span {
    Span { first: Reg::new(RegFile::General, number).unwrap(), count: 1 }
}

fn barrier(number: u64) -> Option<Barrier> {
    Barrier::new(number)
}

/// Reads a register at once, and so keeps it live up to here.
fn read(number: u64) -> Word {
    instr(0x221, RZ, number, RZ, 0)
}

fn waiting(word: Word, number: u64) -> Word {
    word.with_control(Control { wait: barrier(number).into(), ..word.control() })
}

/// `horner` has 10 registers, so R0 and R2 to R7 may hold a product.
fn program(body: &[Word]) -> Vec<u8> {
    let mut bytes = fixture("sm_70/horner.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let code = &cubin.code()[0];
    assert_eq!(code.registers, 10);
    let start = code.bytes.as_ptr().addr() - bytes.as_ptr().addr();
    let exit = code.words().rfind(|word| word.get(Word::OPCODE) == 0x94d).unwrap();
    let words = code.words().take(1).chain(body.iter().copied()).chain([exit]);
    let new: Vec<_> = words
        .chain(std::iter::repeat(words::nop(1)))
        .flat_map(Word::to_bytes)
        .take(code.bytes.len())
        .collect();
    bytes[start..start + new.len()].copy_from_slice(&new);
    bytes
}

fn split(bytes: &[u8], schedule: Schedule) -> Result<(Vec<Instr>, Outcome)> {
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
    Ok((instrs, rewritten.outcomes[0]))
}

/// The multiply of a program's only site, and the register count.
fn multiply_of(body: &[Word]) -> (Instr, u8) {
    let [plain, scheduled] = [Schedule::InPlace, Schedule::Interleaved].map(|schedule| {
        let (instrs, outcome) = split(&program(body), schedule).unwrap();
        (instrs.into_iter().find(|instr| instr.op() == Op::Fmul).unwrap(), outcome.registers)
    });
    assert_eq!(plain.1, scheduled.1);
    plain
}

fn product_of(body: &[Word]) -> (u16, u8) {
    let (multiply, registers) = multiply_of(body);
    (multiply.effects().writes.iter().next().unwrap().number(), registers)
}

/// `R2 = R3 * R4 + R2`, after which all but R7 are read.
fn crowded(before: &[Word]) -> Vec<Word> {
    before.iter().copied().chain([ffma(2, 3, 4, 2)]).chain([0, 2, 3, 4, 5, 6].map(read)).collect()
}

#[test]
fn the_product_goes_into_the_destination_where_that_is_not_the_addend() {
    assert_eq!(product_of(&[ffma(3, 3, 4, 2), read(3)]), (3, 10));
}

#[test]
fn the_product_goes_into_a_dead_register_before_a_new_one() {
    assert_eq!(product_of(&crowded(&[])), (7, 10));
}

#[test]
fn a_new_register_is_taken_only_when_all_are_live() {
    let body = [crowded(&[]), vec![read(7)]].concat();
    assert_eq!(product_of(&body), (8, 11));
}

#[test]
fn a_guarded_write_does_not_make_a_register_dead() {
    let guarded = instr(0x221, 7, 3, 4, 0).with(Word::GUARD, 0);
    assert_eq!(product_of(&[crowded(&[]), vec![guarded, read(7)]].concat()), (8, 11));
}

#[test]
fn a_dead_register_is_not_free_while_a_load_or_store_owns_it() {
    let control =
        |write, read| Control { write_barrier: write, read_barrier: read, ..Control::stalling(4) };
    let load = words::load_local(one(7), 64).with_control(control(barrier(2), None));
    let store = words::store_local(one(7), 64).with_control(control(None, barrier(2)));
    let unguarded_store = store.with_control(control(None, None));
    for owner in [load, store, unguarded_store] {
        assert_eq!(product_of(&crowded(&[owner])), (8, 11));
    }
    for owner in [load, store] {
        assert_eq!(product_of(&crowded(&[owner, waiting(read(0), 2)])), (7, 10));
    }
    let later_store = words::store_local(one(0), 60).with_control(control(None, barrier(2)));
    assert_eq!(product_of(&crowded(&[unguarded_store, later_store, waiting(read(0), 2)])), (7, 10));
}

#[test]
fn a_multiply_does_not_rise_above_the_wait_for_its_factor() {
    let load = words::load_local(one(3), 64)
        .with_control(Control { write_barrier: barrier(1), ..Control::stalling(4) });
    let body = [load, read(0), read(0), waiting(ffma(5, 3, 4, 2), 1), read(5)];
    let (instrs, _) = split(&program(&body), Schedule::Interleaved).unwrap();
    let multiply = instrs.iter().find(|instr| instr.op() == Op::Fmul).unwrap();
    assert_eq!(multiply.word().control().wait, BarrierSet::from(barrier(1)));
}

#[test]
fn a_barrier_given_to_an_add_is_visible_before_the_next_instruction_waits_for_it() {
    let dfma = instr(0x22b, 2, 4, 4, 2).with_control(Control::stalling(1));
    let waits_for_all = Control { wait: BarrierSet::ALL, ..Control::stalling(15) };
    let body = [dfma, read(0).with_control(waits_for_all), instr(0x229, 2, 2, 0, 4)];
    let (instrs, _) = split(&program(&body), Schedule::InPlace).unwrap();
    let add = instrs.iter().find(|instr| instr.op() == Op::Dadd).unwrap().word().control();
    assert_eq!((add.read_barrier.is_some(), add.stall), (true, 2));
}

#[test]
fn a_reuse_flag_goes_when_the_site_that_ended_its_entry_has_moved() {
    let stalling = |word: Word, stall| {
        word.with_control(Control { yields: false, ..Control::stalling(stall) })
    };
    let flagged = stalling(instr(0x221, 5, 0, 5, 0), 2);
    let flagged = flagged
        .with_control(Control { reuse: Reuse::NONE.with(Role::A, true), ..flagged.control() });
    // Only the site reads an even register as A before R0, by then overwritten, is read as A again.
    let overwrite = instr(0x221, 0, 3, 3, 0);
    let back_to_back = [overwrite, ffma(6, 4, 3, 2), read(0), read(3), read(3)];
    let back_to_back =
        back_to_back.map(|word| stalling(word, if word == ffma(6, 4, 3, 2) { 1 } else { 2 }));
    let body = [&[read(3), read(3), flagged][..], &back_to_back, &[read(3), read(6)]].concat();
    let (instrs, _) = split(&program(&body), Schedule::Interleaved).unwrap();
    let position = |op| instrs.iter().position(|instr| instr.op() == op).unwrap();
    assert!(position(Op::Fmul) < 4, "the multiply did not rise");
    assert!(instrs.iter().all(|instr| !instr.word().control().reuse.contains(Role::A)));
}

#[test]
fn a_site_without_a_result_keeps_its_place_among_other_such_instructions() {
    let quick = |word: Word| word.with_control(Control { yields: false, ..Control::stalling(2) });
    let body = [ffma(RZ, 3, 4, 2), read(0), read(5), read(6)].map(quick);
    let (instrs, _) = split(&program(&body), Schedule::Interleaved).unwrap();
    let ops: Vec<_> = instrs[1..3].iter().map(Instr::op).collect();
    assert_eq!(ops, [Op::Fmul, Op::Fadd]);
}

#[test]
fn a_bmov_leaves_the_product_alone_for_nine_cycles() {
    let quick = |word: Word| word.with_control(Control { yields: false, ..Control::stalling(2) });
    let bmov = instr(0x355, 7, 0, 0, 0)
        .with_control(Control { write_barrier: barrier(0), ..Control::stalling(2) });
    let mut body = crowded(&[]);
    body.splice(..1, [quick(ffma(2, 3, 4, 2)), bmov, waiting(read(7), 0)]);
    for schedule in [Schedule::InPlace, Schedule::Interleaved] {
        let (instrs, _) = split(&program(&body), schedule).unwrap();
        let position = |op| instrs.iter().position(|instr| instr.op() == op).unwrap();
        let (add, bmov) = (position(Op::Fadd), position(Op::Bmov));
        assert!(instrs[add].effects().reads.contains(one(7).first));
        let cycles: u8 = instrs[add..bmov].iter().map(|instr| instr.word().control().stall).sum();
        assert!(cycles >= 9, "{instrs:#?}");
    }
}

#[test]
fn an_unknown_instruction_is_refused_by_kernel_and_offset() {
    let Err(RewriteError::Refused(refusals)) =
        split(&program(&[ffma(3, 3, 4, 2), instr(0x1ff, 0, 0, 0, 0)]), Schedule::InPlace)
    else {
        panic!("it was not refused");
    };
    assert_eq!((refusals[0].kernel.as_str(), refusals[0].offset), ("horner", Offset(0x20)));
}

#[test]
fn kernels_at_their_ceiling_spill_and_keep_their_count() {
    for arch in ["sm_70", "sm_80", "sm_90"] {
        for (name, registers) in [("pressure", 255), ("launch_bounds", 64)] {
            let (_, outcome) =
                split(&fixture(&format!("{arch}/{name}.cubin")), Schedule::Interleaved).unwrap();
            assert_eq!((outcome.registers, outcome.spills > 0), (registers, true), "{arch} {name}");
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
        let (instrs, outcome) = split(&bytes, schedule).unwrap();
        (stalls(&mut instrs.iter().map(Instr::word)) - before) / outcome.split as f64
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
