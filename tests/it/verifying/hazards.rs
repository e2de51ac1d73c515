//! Damage to the control bits, which leaves every value as it was.

use unfuse::FaultKind::{Encoding, Latency, Reuse, Scoreboard};

use super::case::*;

#[test]
fn an_add_comes_too_soon_after_its_multiply() {
    for name in ["sm_70/horner", "sm_86/divide", "sm_120/range_edges"] {
        Case::plain(name).names_each(Latency, is_pair, |code| code[0] = code[0].stalling(3));
    }
    for name in ["sm_70/divide_once", "sm_90/divide_once"] {
        let is_double = |code: &[Word]| {
            code[0].is(DMUL) && code[1].is(DADD) && code[0].get(D) == code[1].get(A)
        };
        Case::plain(name).names_each(Latency, is_double, |code| code[0] = code[0].stalling(7));
    }
}

#[test]
fn an_untouched_instruction_stalls_too_briefly() {
    let case = Case::plain("sm_70/divide");
    let guards_next = |code: &[Word]| {
        code[0].is(ISETP)
            && code[0].get(STALL) == 12
            && code[1].get(Bits(12, 14)) == code[0].get(Bits(81, 83))
    };
    case.names_each(Latency, guards_next, |code| code[0] = code[0].stalling(11));
    let case = Case::plain("sm_70/rdc_constant");
    let feeds_store = |code: &[Word]| code[0].is(FADD) && code[1].is(STG);
    case.names_each(Latency, feeds_store, |code| code[0] = code[0].stalling(7));
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Latency, |code| code[0].is(BAR), |code| code[0] = code[0].stalling(1));
}

#[test]
fn a_result_comes_too_late_for_the_next_block() {
    let case = Case::plain("sm_70/nbody");
    let code = case.good.code(".text.");
    let is_late = |&label: &usize| {
        let hurried = case.edited(|code| code[label - 1] = code[label - 1].stalling(1));
        let is_beyond = |fault: &unfuse::Fault| fault.offset.bytes() as usize >= 16 * label;
        case.faults(&hurried).unwrap().iter().any(|fault| fault.kind == Latency && is_beyond(fault))
    };
    let mut labels = branch_targets(&code, "sm_70");
    labels.retain(|&label| code[label - 1].get(OPERATION) < 0x100);
    assert!(labels.iter().any(is_late));
}

#[test]
fn a_result_comes_too_late_for_the_caller() {
    let leaf = ".text._Z8rdc_leaf";
    let mut original = File::fixture("sm_70/rdc_callee");
    original.edit_code(leaf, |code| {
        let at = code.iter().position(|word| word.is(RET)).unwrap();
        (code[at - 1], code[at]) = (code[at - 1].stalling(4), code[at].stalling(4));
    });
    let is_last = |code: &[Word]| code[1].is(RET);
    Case::of(original, false)
        .within(leaf)
        .names_each(Latency, is_last, |code| code[0] = code[0].stalling(3));
}

#[test]
fn a_wait_is_dropped() {
    for name in ["sm_70/rdc_constant", "sm_80/horner", "sm_90/stencil"] {
        let waits = |code: &[Word]| code[0].get(WAIT) != 0;
        Case::plain(name).names_each(Scoreboard, waits, |code| code[0] = code[0].with(WAIT, 0));
    }
}

#[test]
fn a_wait_moves_from_the_multiply_to_the_add() {
    let waits = |code: &[Word]| is_pair(code) && code[0].get(WAIT) != 0;
    Case::plain("sm_70/rdc_constant").names_each(Scoreboard, waits, |code| {
        (code[0], code[1]) = (code[0].with(WAIT, 0), code[1].with(WAIT, code[0].get(WAIT)));
    });
}

#[test]
fn a_barrier_is_no_longer_set() {
    let case = Case::plain("sm_70/divide_once");
    let sets =
        |operation| move |code: &[Word]| code[0].is(operation) && code[0].get(WRITE_BARRIER) != 7;
    case.names_each(Scoreboard, sets(LDG), |code| code[0] = code[0].with(WRITE_BARRIER, 7));
    let feeds_add = |code: &[Word]| sets(DMUL)(code) && code[1].is(DADD);
    case.names_each(Scoreboard, feeds_add, |code| code[0] = code[0].with(WRITE_BARRIER, 7));
    let case = Case::plain("sm_70/launch_bounds");
    let is_spill = |code: &[Word]| code[0].is(STL) && code[0].get(Bits(63, 63)) == 1;
    case.names_each(Scoreboard, is_spill, |code| code[0] = code[0].with(READ_BARRIER, 7));
}

#[test]
fn a_barrier_is_waited_for_before_it_counts() {
    let waits_next = |code: &[Word]| {
        code[0].get(WRITE_BARRIER) != 7 && code[1].get(WAIT) >> code[0].get(WRITE_BARRIER) & 1 == 1
    };
    Case::plain("sm_70/stencil")
        .names_each(Latency, waits_next, |code| code[0] = code[0].stalling(1));
}

/// Makes the address of the last load, which nothing waits for, hold the first product.
#[test]
fn the_product_goes_to_a_dead_register_that_a_load_still_owns() {
    let mut original = File::fixture("sm_70/rdc_constant");
    let last_load = original.code(".text.").iter().rposition(|word| word.is(LDG)).unwrap();
    let address = original.code(".text.")[last_load].get(A);
    // The load now fills a register that nobody reads, under a barrier that nobody waits for.
    original.edit_code(".text.", |code| {
        code[last_load] = code[last_load].with(D, 3 + address + 3).with(WRITE_BARRIER, 5)
    });
    let case = Case::of(original, false);
    let at = case.places(is_pair)[0];
    for register in [address, address + 6] {
        let file = case.edited(|code| use_for_product(register)(&mut code[at..]));
        let faults = case.faults(&file).unwrap();
        assert!(
            faults.iter().all(|fault| fault.kind == Scoreboard) && !faults.is_empty(),
            "{faults:#?}"
        );
    }
}

#[test]
fn the_product_goes_to_a_register_that_a_matrix_product_still_reads() {
    let case = Case::plain("verify/forms.sm_90a").within(".text.warpgroup");
    let hgmma = case.good.code(case.text)[case.places(|code| code[0].is(0x1f0))[0]];
    case.names_each(Scoreboard, is_pair, use_for_product(hgmma.get(A)));
}

#[test]
fn the_control_bits_are_illegal() {
    let case = Case::plain("sm_80/horner");
    for damage in [
        |word: Word| word.stalling(12).with(STAY, 1),
        |word: Word| word.stalling(0).with(STAY, 1),
        |word: Word| word.stalling(0),
        |word: Word| word.stalling(4).with(REUSE, 1),
        |word: Word| word.with(WRITE_BARRIER, 6),
        |word: Word| word.with(READ_BARRIER, 0),
    ] {
        case.names_each(Encoding, is_pair, |code| code[0] = damage(code[0]));
    }
}

#[test]
fn the_control_bits_of_the_padding_are_illegal() {
    let case = Case::plain("sm_80/horner");
    let file = case.edited(|code| {
        let last = code.last_mut().unwrap();
        *last = last.stalling(12).with(STAY, 1);
    });
    case.names(Encoding, &file);
}

fn keeping(word: Word, roles: u64) -> Word {
    word.with(STAY, 1).with(REUSE, roles).with(STALL, word.get(STALL).min(11))
}

#[test]
fn a_reuse_flag_is_wrong() {
    let case = Case::plain("sm_70/sgemm");
    // An add's second operand has role C, and a multiply's role B.
    case.names_each(Reuse, is_pair, |code| code[1] = keeping(code[1], 0b010));
    case.names_each(Reuse, is_pair, |code| code[0] = keeping(code[0], 0b100));
    let accumulates = |code: &[Word]| is_pair(code) && code[1].get(D) == code[1].get(B);
    case.names_each(Reuse, accumulates, |code| code[1] = keeping(code[1], 0b100));
}

#[test]
fn the_reuse_cache_goes_stale_further_on() {
    // The add keeps the product. The next multiply replaces it, reading the other bank, and the
    // next add finds the old one.
    let is_exposed = |code: &[Word]| {
        code.len() > 3
            && is_pair(code)
            && is_pair(&code[2..])
            && code[0].get(D) == code[2].get(D)
            && code[0].get(D) != code[1].get(D)
            && code[2].get(A) % 2 != code[0].get(D) % 2
    };
    Case::plain("sm_70/sgemm")
        .names_each(Reuse, is_exposed, |code| code[1] = keeping(code[1], 0b001));
}

#[test]
fn a_hazard_of_the_original_is_no_fault() {
    let mut original = File::fixture("sm_70/divide");
    original.edit_code(".text.", |code| {
        code.iter_mut().filter(|word| word.is(ISETP)).for_each(|word| *word = word.stalling(1));
        code.iter_mut()
            .filter(|word| word.is(LDG))
            .for_each(|word| *word = word.with(WRITE_BARRIER, 7));
    });
    let case = Case::of(original, false);
    assert_eq!(case.faults(&case.good), Some(Vec::new()));
}
