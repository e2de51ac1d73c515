//! Rarer habits of ptxas: each is split, and damage around it is named.

use unfuse::FaultKind::*;
use unfuse::{Error, SplitOptions};

use super::case::*;

/// The position of the indices among the operands of a sparse product.
const INDICES: usize = 4;

fn is_fused(file: &File) -> bool {
    file.code(".text.").iter().any(|line| line.is("FFMA"))
}

fn refusal(file: &File) -> String {
    match unfuse::split(&file.0, &SplitOptions::default()) {
        Err(Error::Refused(refusals)) => refusals[0].reason.clone(),
        other => panic!("{:?}", other.map(|split| split.report)),
    }
}

/// Each call comes back to its next instruction, and the verifier sees if one does not.
#[track_caller]
fn assert_calls_return(original: File, operation: &str, not_returning: usize) {
    for schedule in [false, true] {
        let case = Case::of(original.clone(), schedule);
        assert!(is_fused(&original) && !is_fused(&case.good));
        let calls = case.places(|code| code[0].is("CALL.REL"));
        let is_address = |code: &[Line]| {
            let after = |&call: &usize| code[0].number() == Some(16 * (call as i64 + 1));
            code[0].is(operation) && calls.iter().any(after)
        };
        assert_eq!(case.places(is_address).len(), calls.len() - not_returning);
        case.names_each(ReturnAddress, is_address, |code| code[0] = code[0].number_plus(-16));
    }
}

#[test]
fn a_trap_does_not_run_into_the_next_routine() {
    assert_calls_return(File::fixture("idioms/grid_sync.sm_70"), "MOV", 0);
    assert_calls_return(File::fixture("idioms/grid_sync.sm_80"), "MOV", 0);
    assert_calls_return(File::fixture("idioms/traps.sm_90"), "MOV", 2);
}

#[test]
fn a_trap_with_a_guard_does() {
    let mut file = File::fixture("idioms/grid_sync.sm_70");
    file.edit_code(".text.", |code| {
        code.iter_mut()
            .filter(|line| line.is("BPT"))
            .for_each(|trap| *trap = trap.with_guard("@P0"));
    });
    assert!(refusal(&file).contains("return address"));
}

#[test]
fn a_routine_has_no_symbol_of_its_own() {
    let mut file = File::fixture("sm_90/divide");
    let is_last_routine = |&at: &usize| file.0[at + 4] & 0xf == 2 && file.u32(at + 8) == 0xa80;
    let symbol = file.section(".symtab").step_by(24).find(is_last_routine).unwrap();
    file.0[symbol + 4] &= 0xf0;
    assert_calls_return(file, "MOV", 0);
}

#[test]
fn an_imad_loads_the_return_address() {
    let mut file = File::fixture("sm_90/divide");
    file.edit_code(".text.", |code| {
        let calls: Vec<_> = (0..code.len()).filter(|&at| code[at].is("CALL.REL")).collect();
        for next in calls.into_iter().map(|call| 16 * (call as i64 + 1)) {
            let is_address = |line: &&mut Line| line.is("MOV") && line.number() == Some(next);
            let line = code.iter_mut().find(is_address).unwrap();
            let (guard, register) = (line.guard(), line.operand(0));
            *line = line.replaced(&format!("{guard} IMAD.MOV.U32 {register}, RZ, RZ, {next}"));
        }
    });
    assert_calls_return(file, "IMAD", 0);
}

#[test]
fn the_return_address_is_parked_in_rpc() {
    let mut file = File::fixture("sm_90/divide");
    file.edit_code(".text.", |code| {
        let ends_in_copy = |last: &[Line]| last[0].is("IMAD") && last[2].is("RET");
        let at = code.windows(3).position(ends_in_copy).unwrap();
        let copy = code[at].stalling(8);
        assert_eq!(copy.register(0), code[at + 2].register(0));
        code[at] = copy.replaced(&format!("RPCMOV.32 Rpc.LO, {}", copy.operand(3)));
        code[at + 1] = copy.replaced(&format!("RPCMOV.32 {}, Rpc.LO", copy.operand(0)));
    });
    assert_calls_return(file, "MOV", 0);
}

/// From the write of `Rpc` to its read.
fn parking(file: &File) -> (usize, Vec<Line>) {
    let code = file.code(".text.");
    let [write, read] = [0, 1]
        .map(|side| code.iter().position(|line| line.operand(side).starts_with("Rpc")).unwrap());
    (write, code[write..=read].to_vec())
}

#[test]
fn nothing_comes_between_the_moves_that_park_a_register() {
    for schedule in [false, true] {
        let case = Case::of(File::fixture("idioms/parked.sm_120"), schedule);
        let (write, lines) = parking(&case.good);
        assert!(!is_fused(&case.good) && lines == parking(&case.original).1);
        case.names(Value, &case.edited(|code| code.swap(write - 1, write)));
    }
}

#[test]
fn any_other_use_of_rpc_is_refused() {
    let case = Case::plain("idioms/parked.sm_120");
    let damages: [fn(&mut [Line]); 4] = [
        |code| code[0] = code[0].replaced("NOP"),
        |code| code[4] = code[4].replaced("NOP"),
        // The other half, and a YIELD in between.
        |code| {
            code[4] = {
                let other = if code[4].operand(1) == "Rpc.LO" { "Rpc.HI" } else { "Rpc.LO" };
                code[4].with_operand(1, other)
            }
        },
        |code| code[2] = code[2].replaced("YIELD"),
    ];
    for damage in damages {
        let [original, good] = [&case.original, &case.good].map(|file| {
            let mut damaged = file.clone();
            damaged.edit_code(".text.", |code| damage(&mut code[parking(file).0..]));
            damaged
        });
        assert!(refusal(&original).contains("code addresses"));
        let faults = unfuse::verify(&original.0, &good.0).unwrap().faults;
        assert!(faults.iter().any(|fault| fault.kind == Unverifiable), "{faults:#?}");
    }
}

fn keeps_indices(line: &Line) -> bool {
    line.is("HMMA") && line.operand(INDICES).ends_with(".reuse")
}

fn with_other_index_flag(line: Line) -> Line {
    let indices = line.operand(INDICES);
    line.with_operand(
        INDICES,
        indices.strip_suffix(".reuse").map_or(format!("{indices}.reuse"), Into::into),
    )
}

#[test]
fn sparse_indices_are_kept_for_reuse_only_across_unchanged_code() {
    let flags = |file: &File| file.code(".text.").into_iter().filter(keeps_indices).count();
    let mut original = File::fixture("idioms/sparse.sm_80");
    assert_eq!(flags(&Case::of(original.clone(), false).good), 6);
    // The first product has a site between it and the next.
    original.edit_code(".text.", |code| {
        let first = code.iter_mut().find(|line| line.is("HMMA")).unwrap();
        *first = with_other_index_flag(first.controlled("-"));
    });
    let case = Case::of(original, false);
    assert_eq!((flags(&case.original), flags(&case.good)), (7, 6));

    let is_flagged = |code: &[Line]| keeps_indices(&code[0]);
    let at = case.places(is_flagged)[0];
    case.accepts(&case.edited(|code| code[at] = with_other_index_flag(code[at])));
    case.names_each(Encoding, is_flagged, |code| code[0] = code[0].stalling(15));
    case.names_each(Value, is_flagged, |code| code[0] = code[0].with_next_register(INDICES));
    let last = *case.places(|code| code[0].is("HMMA")).last().unwrap();
    case.names(Value, &case.edited(|code| code[last] = with_other_index_flag(code[last])));
}
