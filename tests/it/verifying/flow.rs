//! Damage to where the code goes.

use unfuse::FaultKind::{ControlFlow, ReturnAddress, Value};

use super::case::*;

#[test]
fn a_displacement_is_off_by_one_instruction() {
    for (name, operation) in [
        ("divide", "BRA"),
        ("divide", "BSSY"),
        ("divide", "CALL.REL"),
        ("divide", "RET"),
        ("switch_table", "BRX"),
        ("indirect", "CALL.REL"),
        ("indirect", "BRA"),
    ] {
        let case = Case::plain(&format!("sm_70/{name}"));
        // A branch to itself ends the code, and nothing reaches it.
        let is_reached = |code: &[Line]| code[0].is(operation) && code[0].number() != Some(0);
        for by in [-16, 16] {
            case.names_each(ControlFlow, is_reached, |code| code[0] = code[0].number_plus(by));
        }
    }
    let case = Case::plain("sm_90/divide");
    case.names_each(
        ControlFlow,
        |code| code[0].is("BRA") && !code[0].guard().is_empty(),
        |code| code[0] = code[0].number_plus(16),
    );
}

#[test]
fn every_branch_is_left_as_it_was() {
    let case = Case::plain("sm_80/nbody");
    let stale = case.original.code(".text.").into_iter().filter(|line| line.is("BRA"));
    let file = case.edited(|code| {
        code.iter_mut()
            .filter(|line| line.is("BRA"))
            .zip(stale)
            .for_each(|(line, stale)| *line = stale)
    });
    case.names(ControlFlow, &file);
}

#[test]
fn a_branch_is_lost_added_or_inverted() {
    let case = Case::plain("sm_70/divide");
    let is_conditional = |code: &[Line]| code[0].is("BRA") && !code[0].guard().is_empty();
    case.names_each(ControlFlow, is_conditional, |code| code[0] = code[0].replaced("NOP"));
    case.names_each(ControlFlow, is_conditional, |code| {
        let guard = code[0].guard();
        let inverse =
            if guard.contains('!') { guard.replace('!', "") } else { guard.replace('@', "@!") };
        code[0] = code[0].with_guard(&inverse);
    });
    let exit = case.good.code(".text.")[case.places(|code| code[0].is("EXIT"))[0]];
    case.names_each(ControlFlow, is_pair, |code| code[0] = exit);
}

#[test]
fn a_jump_table_is_stale() {
    for name in ["sm_70/switch_table", "sm_120/switch_table"] {
        let case = Case::plain(name);
        let (old, new) =
            (case.original.section(".nv.constant2"), case.good.section(".nv.constant2"));
        let mut file = case.good.clone();
        file.0[new].copy_from_slice(&case.original.0[old]);
        case.names(ControlFlow, &file);
    }
}

/// The `MOV`s whose value is the offset of the instruction after one that `is_before`.
fn moves_of_place(case: &Case, is_before: impl Fn(Line) -> bool) -> impl Fn(&[Line]) -> bool {
    let code = case.good.code(".text.");
    move |rest| {
        let before = (rest[0].number().unwrap_or(0) as usize / 16).wrapping_sub(1);
        rest[0].is("MOV") && code.get(before).is_some_and(|&line| is_before(line))
    }
}

#[test]
fn a_return_address_is_stale() {
    for name in ["sm_70/divide", "sm_70/divide_once", "sm_90/recursion", "sm_80/virtual"] {
        let case = Case::plain(name);
        let is_address = moves_of_place(&case, |line| line.is("CALL.REL"));
        case.names_each(ReturnAddress, is_address, |code| code[0] = code[0].number_plus(-16));
    }
}

#[test]
fn a_constant_that_equals_a_return_address_is_mapped() {
    let mut original = File::fixture("sm_70/divide");
    let code = original.code(".text.");
    let next = 16 * (code.iter().position(|line| line.is("CALL.REL")).unwrap() as i64 + 1);
    let is_four = |line: &Line| (line.is("IMAD") || line.is("MOV")) && line.number() == Some(4);
    let constant = code.iter().position(is_four).unwrap();
    assert!(code.iter().any(|line| line.is("MOV") && line.number() == Some(next)));
    original.edit_code(".text.", |code| {
        let four = code[constant];
        code[constant] = four.replaced(&format!("MOV {}, {next}", four.operand(0)));
    });
    let case = Case::of(original, false);
    let moved = 16 * (case.places(|code| code[0].is("CALL.REL"))[0] as i64 + 1);
    let is_constant = |code: &[Line]| code[0].is("MOV") && code[0].number() == Some(next);
    case.names_each(Value, is_constant, |code| code[0] = code[0].with_number(moved));
}

#[test]
fn one_of_the_two_addresses_beside_an_lepc_is_stale() {
    let case = Case::plain("sm_70/printf");
    for operand in 1..=2 {
        let is_idiom = |code: &[Line]| {
            code[0].is("LEPC") && code[operand].is("MOV") && code[operand].number() > Some(0x100)
        };
        case.names_each(ReturnAddress, is_idiom, |code| {
            code[operand] = code[operand].number_plus(-16)
        });
    }
    let case = Case::plain("sm_90/printf");
    case.names_each(
        ControlFlow,
        |code| code[0].is("LEPC"),
        |code| code[0] = code[0].number_plus(16),
    );
}
