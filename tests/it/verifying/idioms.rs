//! Rarer habits of ptxas: each is split, and damage around it is named.

use unfuse::FaultKind::*;
use unfuse::{Error, SplitOptions};

use super::case::*;

const HMMA: u64 = 0x03c;
const TO_RPC: u64 = 0x152;
const FROM_RPC: u64 = 0x153;
const INDICES: Bits = Bits(40, 47);
const REUSE_INDICES: u32 = 50;

fn is_fused(file: &File) -> bool {
    file.code(".text.").iter().any(|word| word.is(FFMA))
}

fn refusal(file: &File) -> String {
    match unfuse::split(&file.0, &SplitOptions::default()) {
        Err(Error::Refused(refusals)) => refusals[0].reason.clone(),
        other => panic!("{:?}", other.map(|split| split.report)),
    }
}

/// Each call comes back to its next instruction, and the verifier sees if one does not.
#[track_caller]
fn assert_calls_return(original: File, operation: u64, not_returning: usize) {
    for schedule in [false, true] {
        let case = Case::of(original.clone(), schedule);
        assert!(is_fused(&original) && !is_fused(&case.good));
        let calls = case.places(|code| code[0].is(CALL));
        let is_address = |code: &[Word]| {
            let after = |&call: &usize| code[0].get(IMMEDIATE) == 16 * (call as u64 + 1);
            code[0].is(operation) && [2, 4].contains(&code[0].get(FORM)) && calls.iter().any(after)
        };
        assert_eq!(case.places(is_address).len(), calls.len() - not_returning);
        case.names_each(ReturnAddress, is_address, |code| code[0] = code[0].plus(IMMEDIATE, -16));
    }
}

#[test]
fn a_trap_does_not_run_into_the_next_routine() {
    assert_calls_return(File::fixture("idioms/grid_sync.sm_70"), MOV, 0);
    assert_calls_return(File::fixture("idioms/grid_sync.sm_80"), MOV, 0);
    assert_calls_return(File::fixture("idioms/traps.sm_90"), MOV, 2);
}

#[test]
fn a_trap_with_a_guard_does() {
    let mut file = File::fixture("idioms/grid_sync.sm_70");
    file.edit_code(".text.", |code| {
        code.iter_mut().filter(|word| word.is(0x15c)).for_each(|trap| *trap = trap.with(GUARD, 0));
    });
    assert!(refusal(&file).contains("return address"));
}

#[test]
fn a_routine_has_no_symbol_of_its_own() {
    let mut file = File::fixture("sm_90/divide");
    let is_last_routine = |&at: &usize| file.0[at + 4] & 0xf == 2 && file.u32(at + 8) == 0xa80;
    let symbol = file.section(".symtab").step_by(24).find(is_last_routine).unwrap();
    file.0[symbol + 4] &= 0xf0;
    assert_calls_return(file, MOV, 0);
}

#[test]
fn an_imad_loads_the_return_address() {
    let mut file = File::fixture("sm_90/divide");
    file.edit_code(".text.", |code| {
        let calls: Vec<_> = (0..code.len()).filter(|&at| code[at].is(CALL)).collect();
        for next in calls.into_iter().map(|call| 16 * (call as u64 + 1)) {
            let is_address = |word: &&mut Word| word.is(MOV) && word.get(IMMEDIATE) == next;
            let word = code.iter_mut().find(is_address).unwrap();
            // IMAD.MOV.U32 R0, RZ, RZ, 0x0
            let imad = Word(word.0 >> 105 << 105 | 0x078e00ff_00000000ff007424);
            *word = imad.with(D, word.get(D)).with(GUARD, word.get(GUARD)).with(IMMEDIATE, next);
        }
    });
    assert_calls_return(file, IMAD, 0);
}

#[test]
fn the_return_address_is_parked_in_rpc() {
    let mut file = File::fixture("sm_90/divide");
    file.edit_code(".text.", |code| {
        let ends_in_copy = |last: &[Word]| last[0].is(IMAD) && last[2].is(RET);
        let at = code.windows(3).position(ends_in_copy).unwrap();
        let (copy, plain) = (code[at], code[at].to_nop().stalling(8).with(FORM, 1));
        assert_eq!(copy.get(D), code[at + 2].get(A));
        code[at] = plain.with(OPERATION, TO_RPC).with(B, copy.get(C));
        code[at + 1] = plain.with(OPERATION, FROM_RPC).with(D, copy.get(D));
    });
    assert_calls_return(file, MOV, 0);
}

/// From the write of `Rpc` to its read.
fn parking(file: &File) -> (usize, Vec<Word>) {
    let code = file.code(".text.");
    let [write, read] =
        [TO_RPC, FROM_RPC].map(|operation| code.iter().position(|w| w.is(operation)).unwrap());
    (write, code[write..=read].to_vec())
}

#[test]
fn nothing_comes_between_the_moves_that_park_a_register() {
    for schedule in [false, true] {
        let case = Case::of(File::fixture("idioms/parked.sm_120"), schedule);
        let (write, words) = parking(&case.good);
        assert!(!is_fused(&case.good) && words == parking(&case.original).1);
        case.names(Value, &case.edited(|code| code.swap(write - 1, write)));
    }
}

#[test]
fn any_other_use_of_rpc_is_refused() {
    let case = Case::plain("idioms/parked.sm_120");
    let damages: [fn(&mut [Word]); 4] = [
        |code| code[0] = code[0].to_nop(),
        |code| code[4] = code[4].to_nop(),
        // The other half, and a YIELD in between.
        |code| code[4] = code[4].flip(31),
        |code| code[2] = code[2].to_nop().with(Bits(0, 11), 0x946).with(Bits(87, 90), 7),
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

fn keeps_indices(word: &Word) -> bool {
    word.is(HMMA) && word.0 >> REUSE_INDICES & 1 == 1
}

#[test]
fn sparse_indices_are_kept_for_reuse_only_across_unchanged_code() {
    let flags = |file: &File| file.code(".text.").into_iter().filter(keeps_indices).count();
    let mut original = File::fixture("idioms/sparse.sm_80");
    assert_eq!(flags(&Case::of(original.clone(), false).good), 6);
    // The first product has a site between it and the next.
    original.edit_code(".text.", |code| {
        let first = code.iter_mut().find(|word| word.is(HMMA)).unwrap();
        *first = first.with(STAY, 1).flip(REUSE_INDICES);
    });
    let case = Case::of(original, false);
    assert_eq!((flags(&case.original), flags(&case.good)), (7, 6));

    let is_flagged = |code: &[Word]| keeps_indices(&code[0]);
    let at = case.places(is_flagged)[0];
    case.accepts(&case.edited(|code| code[at] = code[at].flip(REUSE_INDICES)));
    case.names_each(Encoding, is_flagged, |code| code[0] = code[0].stalling(15));
    case.names_each(Value, is_flagged, |code| code[0] = code[0].plus(INDICES, 1));
    let last = *case.places(|code| code[0].is(HMMA)).last().unwrap();
    case.names(Value, &case.edited(|code| code[last] = code[last].flip(REUSE_INDICES)));
}
