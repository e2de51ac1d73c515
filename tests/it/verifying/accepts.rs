//! What is right must pass, whoever made it.

use super::case::*;
use crate::files;

#[test]
fn every_fixture_split_either_way() {
    for path in files::all_fixtures() {
        for schedule in [false, true] {
            let case = Case::of(File(files::read(&path)), schedule);
            assert_eq!(case.faults(&case.good), Some(Vec::new()), "{}", path.display());
        }
    }
}

#[test]
fn a_split_in_two_steps() {
    for name in ["sm_70/divide", "sm_70/launch_bounds", "sm_90/printf"] {
        let original = File::fixture(name);
        let sites = unfuse::list(&original.0, &unfuse::Selection::default()).unwrap();
        let half = unfuse::SplitOptions::new(unfuse::Selection::exactly(&sites[..sites.len() / 2]));
        let first = File(unfuse::split(&original.0, &half).unwrap().bytes);
        let second = Case::of(first, true).good;
        assert_eq!(unfuse::verify(&original.0, &second.0).unwrap().faults, [], "{name}");
    }
}

#[test]
fn commuted_operands() {
    let case = Case::plain("sm_70/sgemm");
    let commute = |word: Word| word.with(A, word.get(B)).with(B, word.get(A));
    case.accepts(&case.edited(|code| {
        code.iter_mut().for_each(|word| *word = word.with(REUSE, 0));
        for at in case.places(is_register_pair) {
            (code[at], code[at + 1]) = (commute(code[at]), commute(code[at + 1]));
        }
    }));
}

#[test]
fn longer_stalls_and_more_waits() {
    let case = Case::plain("sm_80/divide");
    case.accepts(&case.edited(|code| {
        let real = code.iter_mut().filter(|word| word.get(STALL) != 0);
        real.for_each(|word| *word = word.stalling(15).with(WAIT, 0x3f));
    }));
}

/// Swaps neighbours that share no register that either writes, over and over.
#[test]
fn blocks_reordered_at_random() {
    let mut random = fastrand::Rng::with_seed(6);
    for name in ["sm_70/sgemm", "sm_80/stencil", "sm_90/nbody"] {
        let case = Case::of(File::fixture(name).without_lines(), true);
        let movable = case.places(|code| code[0].is(FMUL) || code[0].is(FADD));
        let targets = branch_targets(&case.good.code(".text."), name);
        case.accepts(&case.edited(|code| {
            let real = code.iter_mut().filter(|word| word.get(STALL) != 0);
            real.for_each(|word| *word = word.stalling(15).with(WAIT, 0x3f));
            for _ in 0..20 * movable.len() {
                let at = *random.choice(&movable).unwrap();
                let (first, second) = (code[at], code[at + 1]);
                let names = |word: Word, register| {
                    [D, A, B].iter().any(|&field| word.get(field) == register)
                };
                let is_free = !names(first, second.get(D)) && !names(second, first.get(D));
                if is_free && movable.contains(&(at + 1)) && !targets.contains(&(at + 1)) {
                    code.swap(at, at + 1);
                }
            }
        }));
    }
}
