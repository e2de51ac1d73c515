//! Damage to what the code computes.

use unfuse::FaultKind::{Encoding, Stack, Value};
use unfuse::sass::Word;

use super::case::*;

/// The stencil, with `edit` done to each of its sites before the split.
fn stencil_with(edit: impl Fn(Line) -> Line) -> Case {
    let mut original = File::fixture("sm_70/stencil").without_lines();
    original.edit_code(".text.", |code| {
        code.iter_mut().filter(|line| line.is("FFMA")).for_each(|line| *line = edit(*line));
    });
    Case::of(original, false)
}

#[test]
fn a_modifier_is_added_to_either_half() {
    for name in ["sm_70/sgemm", "sm_90/stencil"] {
        let case = Case::plain(name);
        for half in 0..2 {
            for mark in ["-", "|", ".SAT", ".RM", ".RP", ".FTZ"] {
                case.names_each(Value, is_pair, |code| code[half] = code[half].toggled(mark));
            }
        }
        case.names_each(Value, is_pair, |code| code[0] = code[0].with(".M2"));
    }
}

#[test]
fn a_modifier_is_lost_or_goes_to_the_wrong_half() {
    for (mark, half) in [
        ("-", 0),
        ("|", 0),
        (".FMZ", 0),
        (".FTZ", 0),
        (".FTZ", 1),
        (".SAT", 1),
        (".RP", 0),
        (".RP", 1),
    ] {
        let case = stencil_with(|site| site.with(mark));
        let has_it = |code: &[Line]| is_pair(code) && code[half].has(mark);
        case.names_each(Value, has_it, |code| code[half] = code[half].toggled(mark));
        if matches!(mark, "|" | ".SAT") {
            case.names_each(Value, has_it, |code| {
                (0..2).for_each(|at| code[at] = code[at].toggled(mark))
            });
        }
    }
}

#[test]
fn the_sign_of_the_product_may_move_only_where_rounding_is_symmetric() {
    let move_sign = |code: &mut [Line]| (0..2).for_each(|at| code[at] = code[at].toggled("-"));
    let is_site = |code: &[Line]| is_pair(code) && code[1].has(".SAT");
    let nearest = stencil_with(|site| site.toggled(".SAT"));
    let at = nearest.places(is_site)[0];
    nearest.accepts(&nearest.edited(|code| move_sign(&mut code[at..])));
    stencil_with(|site| site.toggled(".SAT").toggled(".RM")).names_each(Value, is_site, move_sign);
}

#[test]
fn an_operand_is_another() {
    let case = Case::plain("sm_70/sgemm");
    for (half, position) in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)] {
        case.names_each(Value, is_register_pair, |code| {
            code[half] = code[half].with_next_register(position)
        });
    }
    let case = Case::plain("sm_70/stencil");
    let has_constant = |code: &[Line]| is_pair(code) && code[0].operand(2).contains("c[");
    case.names_each(Value, has_constant, |code| code[0] = code[0].operand_plus(2, 4));
    let case = Case::plain("sm_70/divide");
    case.names_each(Value, adds_immediate, |code| {
        let addend: f32 = code[1].operand(2).parse().unwrap();
        code[1] = code[1].with_operand(2, format!("{:#x}", addend.to_bits() + 1));
    });
}

#[test]
fn a_guard_is_wrong() {
    let case = stencil_with(|site| site.with_guard("@P6"));
    let is_guarded = |code: &[Line]| is_pair(code) && code[1].guard() == "@P6";
    for (half, guard) in [(0, "@P5"), (0, "@!P6"), (1, "@P5"), (1, "@!P6"), (1, "")] {
        case.names_each(Value, is_guarded, |code| code[half] = code[half].with_guard(guard));
    }
    // The multiply needs no guard, unless its product goes to the destination.
    let shares = |code: &[Line]| is_guarded(code) && code[0].register(0) == code[1].register(0);
    case.names_each(Value, shares, |code| code[0] = code[0].with_guard(""));
    let at = case.places(|code| is_guarded(code) && !shares(code))[0];
    case.accepts(&case.edited(|code| code[at] = code[at].with_guard("")));
}

#[test]
fn an_instruction_is_lost_changed_or_unknown() {
    let case = Case::plain("sm_80/divide_once");
    for operation in ["DMUL", "DADD", "LDG", "STG"] {
        case.names_each(
            Value,
            |code| code[0].is(operation),
            |code| code[0] = code[0].replaced("NOP"),
        );
    }
    case.names_each(Value, |code| code[0].is("STG"), |code| code[0] = code[0].operand_plus(0, 4));
    case.names_each(Value, |code| code[0].is("DADD"), |code| code[0] = code[0].toggled("-"));
    let case = Case::plain("sm_80/divide");
    for operation in ["FMUL", "FADD", "ISETP"] {
        case.names_each(
            Value,
            |code| code[0].is(operation),
            |code| code[0] = code[0].replaced("NOP"),
        );
    }
    case.names_each(Encoding, is_pair, |code| code[0].word = Word(u128::MAX));
    let at = case.places(is_pair)[0];
    let multiply = case.good.code(".text.")[at];
    let flips =
        (0..u128::BITS).map(|bit| Line { word: Word(multiply.word.0 ^ 1 << bit), ..multiply });
    let unknown: Vec<_> = flips.filter(|line| line.text().is_none()).collect();
    assert!(!unknown.is_empty());
    for line in unknown {
        case.names(Encoding, &case.edited(|code| code[at] = line));
    }
}

#[test]
fn dependent_instructions_or_stores_change_places() {
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Value, is_pair, |code| code.swap(0, 1));
    case.names_each(Value, |code| code[0].is("STG") && code[1].is("STG"), |code| code.swap(0, 1));
}

#[test]
fn fusing_is_no_split() {
    let split = Case::plain("sm_70/horner").good;
    let case = Case { original: split.clone(), good: split, text: ".text." };
    let is_fusable = |code: &[Line]| adds_immediate(code) && code[0].register(2).is_some();
    case.names_each(Value, is_fusable, |code| {
        let (multiply, add) = (code[0], code[1]);
        code[0] = multiply.replaced("NOP");
        let [d, a, b, c] =
            [add.operand(0), multiply.operand(1), multiply.operand(2), add.operand(2)];
        code[1] = add.replaced(&format!("{} FFMA {d}, {a}, {b}, {c}", add.guard()));
    });
}

#[test]
fn the_product_goes_to_a_live_register() {
    let case = Case::plain("sm_70/sgemm");
    case.names_each(Value, is_register_pair, |code| {
        use_for_product(code[1].register(2).unwrap())(code)
    });
    case.names_each(Value, is_pair, use_for_product(1));
}

#[test]
fn a_subroutine_overwrites_what_its_caller_keeps() {
    for name in ["sm_70/divide", "sm_70/indirect"] {
        let case = Case::plain(name);
        let code = case.good.code(".text.");
        let address = code.iter().rfind(|line| line.is("STG")).unwrap().register(0).unwrap();
        let first_exit =
            code.iter().position(|line| line.is("EXIT") && line.guard().is_empty()).unwrap();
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
    let is_refill = |code: &[Line]| code[0].is("LDL") && code[0].operand(1).starts_with("[R1+-");
    case.names_each(Value, is_spill, |code| code[0] = code[0].replaced("NOP"));
    case.names_each(Value, is_refill, |code| code[0] = code[0].replaced("NOP"));
    case.names_each(Value, is_spill, |code| code[0] = code[0].with_next_register(1));
    case.names_each(Value, is_spill, |code| code[0] = code[0].with_guard("@P0"));
    case.names_each(Value, is_refill, |code| code[0] = code[0].operand_plus(1, -4));
    case.names_each(Value, is_refill, |code| code[0] = code[0].with(".U16"));
    let move_slots = |by| {
        case.edited(|code| {
            for at in case.places(|code| is_spill(code) || is_refill(code)) {
                code[at] = code[at].operand_plus(code[at].is("LDL").into(), by);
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
    let is_fused = |line: Line| line.is("HFMA2") && !line.has(".MMA");
    let case = Case::plain("verify/forms.sm_80").within(".text.halves");
    for operation in ["HMUL2", "HADD2"] {
        let is_whole = |code: &[Line]| code[0].is(operation) && !code[0].operand(1).contains(".H");
        case.names_each(Value, is_whole, |code| {
            code[0] = code[0].with_operand(1, code[0].operand(1) + ".H1_H1")
        });
    }
    let clamps = |code: &[Line]| is_fused(code[0]) && code[0].has(".RELU");
    case.names_each(Value, clamps, |code| code[0] = code[0].with_operand(3, "1.0009765625"));
    case.names_each(Value, clamps, |code| code[0] = code[0].with_operand(5, "P0"));
    // `+0 * 0 + c` would lose the sign of a zero.
    let moves = |code: &[Line]| is_fused(code[0]) && code[0].register(1) == Some(RZ);
    case.names_each(Value, moves, |code| code[0] = code[0].toggled("-"));
    let case = case.within(".text.bfloats");
    let multiplies = |code: &[Line]| {
        is_fused(code[0]) && code[0].register(2).is_some() && code[0].register(3) == Some(RZ)
    };
    case.names_each(Value, multiplies, |code| code[0] = code[0].negated(3));
    case.names_each(Value, multiplies, |code| code[0] = code[0].toggled(".BF16_V2"));
}
