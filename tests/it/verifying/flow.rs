//! Damage to where the code goes.

use unfuse::FaultKind::{ControlFlow, ReturnAddress, Value};

use super::case::*;

/// The bits of a displacement that count whole instructions, before sm_90.
const STEPS: Bits = Bits(36, 63);

#[test]
fn a_displacement_is_off_by_one_instruction() {
    for (name, operation) in [
        ("divide", BRA),
        ("divide", BSSY),
        ("divide", CALL),
        ("divide", RET),
        ("switch_table", BRX),
        ("indirect", CALL),
        ("indirect", BRA),
    ] {
        let case = Case::plain(&format!("sm_70/{name}"));
        // A branch to itself ends the code, and nothing reaches it.
        let is_reached = |code: &[Word]| code[0].is(operation) && code[0].get(STEPS) != 0xfff_ffff;
        for by in [-1, 1] {
            case.names_each(ControlFlow, is_reached, |code| code[0] = code[0].plus(STEPS, by));
        }
    }
    let case = Case::plain("sm_90/divide");
    case.names_each(
        ControlFlow,
        |code| code[0].is(BRA) && code[0].get(GUARD) != 7,
        |code| code[0] = code[0].plus(D, 4),
    );
}

#[test]
fn every_branch_is_left_as_it_was() {
    let case = Case::plain("sm_80/nbody");
    let stale = case.original.code(".text.").into_iter().filter(|word| word.is(BRA));
    let file = case.edited(|code| {
        code.iter_mut()
            .filter(|word| word.is(BRA))
            .zip(stale)
            .for_each(|(word, stale)| *word = stale)
    });
    case.names(ControlFlow, &file);
}

#[test]
fn a_branch_is_lost_added_or_inverted() {
    let case = Case::plain("sm_70/divide");
    let is_conditional = |code: &[Word]| code[0].is(BRA) && code[0].get(GUARD) != 7;
    case.names_each(ControlFlow, is_conditional, |code| code[0] = code[0].to_nop());
    case.names_each(ControlFlow, is_conditional, |code| code[0] = code[0].flip(15));
    let exit = case.good.code(".text.")[case.places(|code| code[0].is(EXIT))[0]];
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
fn moves_of_place(case: &Case, is_before: impl Fn(Word) -> bool) -> impl Fn(&[Word]) -> bool {
    let code = case.good.code(".text.");
    move |rest| {
        let before = (rest[0].get(IMMEDIATE) as usize / 16).wrapping_sub(1);
        rest[0].get(Bits(0, 11)) == 0x802 && code.get(before).is_some_and(|&word| is_before(word))
    }
}

#[test]
fn a_return_address_is_stale() {
    for name in ["sm_70/divide", "sm_70/divide_once", "sm_90/recursion", "sm_80/virtual"] {
        let case = Case::plain(name);
        let is_address = moves_of_place(&case, |word| word.is(CALL));
        case.names_each(ReturnAddress, is_address, |code| code[0] = code[0].plus(IMMEDIATE, -16));
    }
}

#[test]
fn a_constant_that_equals_a_return_address_is_mapped() {
    let mut original = File::fixture("sm_70/divide");
    let code = original.code(".text.");
    let next = 16 * (code.iter().position(|word| word.is(CALL)).unwrap() as u64 + 1);
    let is_four = |word: Word| {
        word.is(IMAD) && word.get(FORM) == 2 && word.get(IMMEDIATE) == 4
            || word.is(MOV) && word.get(FORM) == 4 && word.get(IMMEDIATE) == 4
    };
    let constant = code.iter().position(|&word| is_four(word)).unwrap();
    let address = *code.iter().find(|word| word.is(MOV) && word.get(IMMEDIATE) == next).unwrap();
    original.edit_code(".text.", |code| {
        let operation = address.with(D, code[constant].get(D));
        code[constant] = Word(code[constant].0 >> 105 << 105 | operation.0 << 23 >> 23);
    });
    let case = Case::of(original, false);
    let moved = 16 * (case.places(|code| code[0].is(CALL))[0] as u64 + 1);
    let is_constant = |code: &[Word]| code[0].is(MOV) && code[0].get(IMMEDIATE) == next;
    case.names_each(Value, is_constant, |code| code[0] = code[0].with(IMMEDIATE, moved));
}

#[test]
fn one_of_the_two_addresses_beside_an_lepc_is_stale() {
    let case = Case::plain("sm_70/printf");
    for operand in 1..=2 {
        let is_idiom = |code: &[Word]| {
            code[0].is(LEPC) && code[operand].is(MOV) && code[operand].get(IMMEDIATE) > 0x100
        };
        case.names_each(ReturnAddress, is_idiom, |code| {
            code[operand] = code[operand].plus(IMMEDIATE, -16)
        });
    }
    let case = Case::plain("sm_90/printf");
    case.names_each(
        ControlFlow,
        |code| code[0].is(LEPC),
        |code| code[0] = code[0].plus(Bits(24, 63), 16),
    );
}
