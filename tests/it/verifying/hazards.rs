//! Damage to the control bits, which leaves every value as it was.

use unfuse::FaultKind::{Encoding, Latency, Reuse, Scoreboard};
use unfuse::sass::{Control, Role, Word};

use super::case::*;

#[test]
fn an_add_comes_too_soon_after_its_multiply() {
    for name in ["sm_70/horner", "sm_86/divide", "sm_120/range_edges"] {
        Case::plain(name).names_each(Latency, is_pair, |code| code[0] = code[0].stalling(3));
    }
    for name in ["sm_70/divide_once", "sm_90/divide_once"] {
        let is_double = |code: &[Line]| {
            code[0].is("DMUL") && code[1].is("DADD") && code[0].register(0) == code[1].register(1)
        };
        Case::plain(name).names_each(Latency, is_double, |code| code[0] = code[0].stalling(7));
    }
}

#[test]
fn an_untouched_instruction_stalls_too_briefly() {
    let case = Case::plain("sm_70/divide");
    let guards_next = |code: &[Line]| {
        code[0].is("ISETP")
            && code[0].control().stall == 12
            && code[1].guard().ends_with(&code[0].operand(0))
    };
    case.names_each(Latency, guards_next, |code| code[0] = code[0].stalling(11));
    let case = Case::plain("sm_70/rdc_constant");
    let feeds_store = |code: &[Line]| code[0].is("FADD") && code[1].is("STG");
    case.names_each(Latency, feeds_store, |code| code[0] = code[0].stalling(7));
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Latency, |code| code[0].is("BAR"), |code| code[0] = code[0].stalling(1));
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
    let mut labels = branch_targets(&code);
    let arithmetic =
        ["FMUL", "FADD", "FSETP", "FSEL", "IMAD", "IADD3", "ISETP", "LOP3", "MOV", "CS2R"];
    labels.retain(|&label| arithmetic.iter().any(|op| code[label - 1].is(op)));
    assert!(labels.iter().any(is_late));
}

#[test]
fn a_result_comes_too_late_for_the_caller() {
    let leaf = ".text._Z8rdc_leaf";
    let mut original = File::fixture("sm_70/rdc_callee");
    original.edit_code(leaf, |code| {
        let at = code.iter().position(|line| line.is("RET")).unwrap();
        (code[at - 1], code[at]) = (code[at - 1].stalling(4), code[at].stalling(4));
    });
    let is_last = |code: &[Line]| code[1].is("RET");
    Case::of(original, false)
        .within(leaf)
        .names_each(Latency, is_last, |code| code[0] = code[0].stalling(3));
}

#[test]
fn a_wait_is_dropped() {
    for name in ["sm_70/rdc_constant", "sm_80/horner", "sm_90/stencil"] {
        let waits = |code: &[Line]| !code[0].control().wait.is_empty();
        Case::plain(name).names_each(Scoreboard, waits, |code| code[0] = code[0].controlled("B-"));
    }
}

#[test]
fn a_wait_moves_from_the_multiply_to_the_add() {
    let waits = |code: &[Line]| is_pair(code) && !code[0].control().wait.is_empty();
    Case::plain("sm_70/rdc_constant").names_each(Scoreboard, waits, |code| {
        let waiting = Control { wait: code[0].control().wait, ..code[1].control() };
        (code[0], code[1]) = (code[0].controlled("B-"), code[1].with_control(waiting));
    });
}

#[test]
fn a_barrier_is_no_longer_set() {
    let case = Case::plain("sm_70/divide_once");
    let sets = |operation| {
        move |code: &[Line]| code[0].is(operation) && code[0].control().write_barrier.is_some()
    };
    case.names_each(Scoreboard, sets("LDG"), |code| code[0] = code[0].controlled("W-"));
    let feeds_add = |code: &[Line]| sets("DMUL")(code) && code[1].is("DADD");
    case.names_each(Scoreboard, feeds_add, |code| code[0] = code[0].controlled("W-"));
    let case = Case::plain("sm_70/launch_bounds");
    case.names_each(Scoreboard, is_spill, |code| code[0] = code[0].controlled("R-"));
}

#[test]
fn a_barrier_is_waited_for_before_it_counts() {
    let waits_next = |code: &[Line]| {
        code[0].control().write_barrier.is_some_and(|set| code[1].control().wait.contains(set))
    };
    Case::plain("sm_70/stencil")
        .names_each(Latency, waits_next, |code| code[0] = code[0].stalling(1));
}

/// Makes the address of the last load, which nothing waits for, hold the first product.
#[test]
fn the_product_goes_to_a_dead_register_that_a_load_still_owns() {
    let mut original = File::fixture("sm_70/rdc_constant");
    let last_load = original.code(".text.").iter().rposition(|line| line.is("LDG")).unwrap();
    let address = original.code(".text.")[last_load].register(1).unwrap();
    // The load now fills a register that nobody reads, under a barrier that nobody waits for.
    original.edit_code(".text.", |code| {
        code[last_load] = code[last_load].with_register(0, address + 6).controlled("W5")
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
    let hgmma = case.good.code(case.text)[case.places(|code| code[0].is("HGMMA"))[0]];
    case.names_each(Scoreboard, is_pair, use_for_product(hgmma.register(1).unwrap()));
}

#[test]
fn the_control_bits_are_illegal() {
    let case = Case::plain("sm_80/horner");
    for damage in [
        |line: Line| line.stalling(12).controlled("-"),
        |line: Line| line.stalling(0).controlled("-"),
        |line: Line| line.stalling(0),
        |line: Line| line.stalling(4).reusing(Role::A),
        // Barrier 6, which does not exist.
        |line: Line| Line {
            word: Word(line.controlled("W2").word.0 | line.controlled("W4").word.0),
            ..line
        },
        |line: Line| line.controlled("R0"),
    ] {
        case.names_each(Encoding, is_pair, |code| code[0] = damage(code[0]));
    }
}

#[test]
fn the_control_bits_of_the_padding_are_illegal() {
    let case = Case::plain("sm_80/horner");
    let file = case.edited(|code| {
        let last = code.last_mut().unwrap();
        *last = last.stalling(12).controlled("-");
    });
    case.names(Encoding, &file);
}

fn keeping(line: Line, role: Role) -> Line {
    line.controlled(&format!("-:S{}", line.control().stall.min(11))).reusing(role)
}

#[test]
fn a_reuse_flag_is_wrong() {
    let case = Case::plain("sm_70/sgemm");
    // An add's second operand has role C, and a multiply's role B.
    case.names_each(Reuse, is_pair, |code| code[1] = keeping(code[1], Role::B));
    case.names_each(Reuse, is_pair, |code| code[0] = keeping(code[0], Role::C));
    let accumulates = |code: &[Line]| is_pair(code) && code[1].register(0) == code[1].register(2);
    case.names_each(Reuse, accumulates, |code| code[1] = keeping(code[1], Role::C));
}

#[test]
fn the_reuse_cache_goes_stale_further_on() {
    // The add keeps the product. The next multiply replaces it, reading the other bank, and the
    // next add finds the old one.
    let is_exposed = |code: &[Line]| {
        code.len() > 3
            && is_pair(code)
            && is_pair(&code[2..])
            && code[0].register(0) == code[2].register(0)
            && code[0].register(0) != code[1].register(0)
            && code[2].register(1).unwrap() % 2 != code[0].register(0).unwrap() % 2
    };
    Case::plain("sm_70/sgemm")
        .names_each(Reuse, is_exposed, |code| code[1] = keeping(code[1], Role::A));
}

#[test]
fn a_hazard_of_the_original_is_no_fault() {
    let mut original = File::fixture("sm_70/divide");
    original.edit_code(".text.", |code| {
        code.iter_mut().filter(|line| line.is("ISETP")).for_each(|line| *line = line.stalling(1));
        code.iter_mut()
            .filter(|line| line.is("LDG"))
            .for_each(|line| *line = line.controlled("W-"));
    });
    let case = Case::of(original, false);
    assert_eq!(case.faults(&case.good), Some(Vec::new()));
}
