//! Damage to what the code computes.

use unfuse::FaultKind::{Encoding, Stack, Value};

use super::case::*;

const NEGATE_A: u32 = 72;
const ABSOLUTE_A: u32 = 73;
const FMZ: u32 = 76;
const SAT: u32 = 77;
const ROUND_DOWN: u32 = 78;
const ROUND_UP: u32 = 79;
const FTZ: u32 = 80;

/// The stencil, with `edit` done to each of its sites before the split.
fn stencil_with(edit: impl Fn(Word) -> Word) -> Case {
    let mut original = File::fixture("sm_70/stencil").without_lines();
    original.edit_code(".text.", |code| {
        code.iter_mut().filter(|word| word.is(FFMA)).for_each(|word| *word = edit(*word));
    });
    Case::of(original, false)
}

#[test]
fn a_modifier_is_added_to_either_half() {
    for name in ["sm_70/sgemm", "sm_90/stencil"] {
        let case = Case::plain(name);
        for half in 0..2 {
            for bit in [NEGATE_A, ABSOLUTE_A, SAT, ROUND_DOWN, ROUND_UP, FTZ] {
                case.names_each(Value, is_pair, |code| code[half] = code[half].flip(bit));
            }
        }
        let scale = Bits(84, 86);
        case.names_each(Value, is_pair, |code| code[0] = code[0].with(scale, 5));
    }
}

#[test]
fn a_modifier_is_lost_or_goes_to_the_wrong_half() {
    for (bit, half) in [
        (NEGATE_A, 0),
        (ABSOLUTE_A, 0),
        (FMZ, 0),
        (FTZ, 0),
        (FTZ, 1),
        (SAT, 1),
        (ROUND_UP, 0),
        (ROUND_UP, 1),
    ] {
        let case = stencil_with(|site| site.with(Bits(bit, bit), 1));
        let has_it = |code: &[Word]| is_pair(code) && code[half].get(Bits(bit, bit)) == 1;
        case.names_each(Value, has_it, |code| code[half] = code[half].flip(bit));
        if matches!(bit, ABSOLUTE_A | SAT) {
            case.names_each(Value, has_it, |code| {
                (0..2).for_each(|at| code[at] = code[at].flip(bit))
            });
        }
    }
}

#[test]
fn the_sign_of_the_product_may_move_only_where_rounding_is_symmetric() {
    let move_sign = |code: &mut [Word]| (0..2).for_each(|at| code[at] = code[at].flip(NEGATE_A));
    let is_site = |code: &[Word]| is_pair(code) && code[1].get(Bits(SAT, SAT)) == 1;
    let nearest = stencil_with(|site| site.flip(SAT));
    let at = nearest.places(is_site)[0];
    nearest.accepts(&nearest.edited(|code| move_sign(&mut code[at..])));
    stencil_with(|site| site.flip(SAT).flip(ROUND_DOWN)).names_each(Value, is_site, move_sign);
}

#[test]
fn an_operand_is_another() {
    let case = Case::plain("sm_70/sgemm");
    for (half, field) in [(0, A), (0, B), (0, D), (1, A), (1, B), (1, D)] {
        case.names_each(Value, is_register_pair, |code| code[half] = code[half].plus(field, 1));
    }
    let constant_offset = Bits(40, 53);
    let case = Case::plain("sm_70/stencil");
    let has_constant = |code: &[Word]| is_pair(code) && code[0].get(FORM) == 5;
    case.names_each(Value, has_constant, |code| code[0] = code[0].plus(constant_offset, 1));
    let case = Case::plain("sm_70/divide");
    let has_immediate = |code: &[Word]| is_pair(code) && code[1].get(FORM) == 2;
    case.names_each(Value, has_immediate, |code| code[1] = code[1].plus(IMMEDIATE, 1));
}

#[test]
fn a_guard_is_wrong() {
    let case = stencil_with(|site| site.with(GUARD, 6));
    let is_guarded = |code: &[Word]| is_pair(code) && code[1].get(GUARD) == 6;
    for (half, guard) in [(0, 5), (0, 14), (1, 5), (1, 14), (1, 7)] {
        case.names_each(Value, is_guarded, |code| code[half] = code[half].with(GUARD, guard));
    }
    // The multiply needs no guard, unless its product goes to the destination.
    let shares = |code: &[Word]| is_guarded(code) && code[0].get(D) == code[1].get(D);
    case.names_each(Value, shares, |code| code[0] = code[0].with(GUARD, 7));
    let at = case.places(|code| is_guarded(code) && !shares(code))[0];
    case.accepts(&case.edited(|code| code[at] = code[at].with(GUARD, 7)));
}

#[test]
fn an_instruction_is_lost_changed_or_unknown() {
    let case = Case::plain("sm_80/divide_once");
    for operation in [DMUL, DADD, LDG, STG] {
        case.names_each(Value, |code| code[0].is(operation), |code| code[0] = code[0].to_nop());
    }
    case.names_each(Value, |code| code[0].is(STG), |code| code[0] = code[0].plus(Bits(40, 63), 4));
    case.names_each(Value, |code| code[0].is(DADD), |code| code[0] = code[0].flip(NEGATE_A));
    let case = Case::plain("sm_80/divide");
    for operation in [FMUL, FADD, ISETP] {
        case.names_each(Value, |code| code[0].is(operation), |code| code[0] = code[0].to_nop());
    }
    case.names_each(Encoding, is_pair, |code| code[0] = code[0].with(Bits(0, 11), 0xfff));
    case.names_each(Encoding, is_pair, |code| code[0] = code[0].flip(100));
}

#[test]
fn dependent_instructions_or_stores_change_places() {
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Value, is_pair, |code| code.swap(0, 1));
    case.names_each(Value, |code| code[0].is(STG) && code[1].is(STG), |code| code.swap(0, 1));
}

#[test]
fn fusing_is_no_split() {
    let split = Case::plain("sm_70/horner").good;
    let case = Case { original: split.clone(), good: split, text: ".text." };
    let is_fusable =
        |code: &[Word]| is_pair(code) && code[0].get(FORM) == 1 && code[1].get(FORM) == 2;
    case.names_each(Value, is_fusable, |code| {
        let (multiply, add) = (code[0], code[1]);
        code[0] = multiply.to_nop();
        code[1] = add.with(OPERATION, FFMA).with(A, multiply.get(A)).with(C, multiply.get(B));
    });
}

#[test]
fn the_product_goes_to_a_live_register() {
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Value, is_register_pair, |code| use_for_product(code[1].get(B))(code));
    case.names_each(Value, is_pair, use_for_product(1));
}

#[test]
fn a_subroutine_overwrites_what_its_caller_keeps() {
    for name in ["sm_70/divide", "sm_70/indirect"] {
        let case = Case::plain(name);
        let code = case.good.code(".text.");
        let address = code.iter().rfind(|word| word.is(STG)).unwrap().get(A);
        let first_exit =
            code.iter().position(|word| word.is(EXIT) && word.get(GUARD) == 7).unwrap();
        let at = *case.places(is_pair).iter().find(|&&at| at > first_exit).unwrap();
        let kept = if name.ends_with("indirect") { 20 } else { address };
        case.names(Value, &case.edited(|code| use_for_product(kept)(&mut code[at..])));
    }
}

#[test]
fn a_device_function_breaks_the_calling_convention() {
    let case = Case::plain("sm_70/rdc_callee").within(".text._Z8rdc_leaf");
    // Preserved registers, the return address, a result, and scratch that rdc_middle relies on.
    for register in [2, 16, 20, 22, 7, 32, 36] {
        case.names_each(Value, is_pair, use_for_product(register));
    }
    let at = case.places(is_pair)[0];
    case.accepts(&case.edited(|code| use_for_product(0)(&mut code[at..])));
}

#[test]
fn a_spill_is_damaged() {
    let case = Case::plain("sm_70/launch_bounds");
    let offset = Bits(40, 63);
    let is_spill = |code: &[Word]| code[0].is(STL) && code[0].get(Bits(63, 63)) == 1;
    let is_refill = |code: &[Word]| code[0].is(LDL) && code[0].get(Bits(63, 63)) == 1;
    case.names_each(Value, is_spill, |code| code[0] = code[0].to_nop());
    case.names_each(Value, is_refill, |code| code[0] = code[0].to_nop());
    case.names_each(Value, is_spill, |code| code[0] = code[0].plus(B, 1));
    case.names_each(Value, is_spill, |code| code[0] = code[0].with(GUARD, 0));
    case.names_each(Value, is_refill, |code| code[0] = code[0].plus(offset, -4));
    case.names_each(Value, is_refill, |code| code[0] = code[0].with(Bits(73, 75), 2));
    let move_slots = |by| {
        case.edited(|code| {
            for at in case.places(|code| is_spill(code) || is_refill(code)) {
                code[at] = code[at].plus(offset, by);
            }
        })
    };
    case.names(Value, &move_slots(16));
    case.names(Stack, &move_slots(-16));
    for id in [0x11, 0x12] {
        case.names_added(Stack, case.good.attribute(".nv.info", id) + 4, -16);
    }
}

#[test]
fn a_half_precision_site_is_damaged() {
    let (hadd2, hfma2, hmul2) = (0x30, 0x31, 0x32);
    let case = Case::plain("verify/forms.sm_80").within(".text.halves");
    let (lanes, relu) = (Bits(74, 75), Bits(79, 79));
    for operation in [hmul2, hadd2] {
        let is_whole = |code: &[Word]| code[0].is(operation) && code[0].get(lanes) == 0;
        case.names_each(Value, is_whole, |code| code[0] = code[0].with(lanes, 3));
    }
    let clamps = |code: &[Word]| code[0].is(hfma2) && code[0].get(relu) == 1;
    case.names_each(Value, clamps, |code| code[0] = code[0].plus(IMMEDIATE, 1));
    case.names_each(Value, clamps, |code| code[0] = code[0].with(Bits(87, 89), 0));
    // `+0 * 0 + c` would lose the sign of a zero.
    let moves = |code: &[Word]| code[0].is(hfma2) && code[0].get(A) == 255;
    case.names_each(Value, moves, |code| code[0] = code[0].flip(NEGATE_A));
    let case = case.within(".text.bfloats");
    let multiplies =
        |code: &[Word]| code[0].is(hfma2) && code[0].get(FORM) == 1 && code[0].get(C) == 255;
    case.names_each(Value, multiplies, |code| code[0] = code[0].flip(84));
    case.names_each(Value, multiplies, |code| code[0] = code[0].flip(85));
}
