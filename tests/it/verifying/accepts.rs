//! What is right must pass, whoever made it.

use unfuse::sass::{Control, Reuse};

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
    let commute =
        |line: Line| line.with_operand(1, line.operand(2)).with_operand(2, line.operand(1));
    case.accepts(&case.edited(|code| {
        for line in code.iter_mut() {
            *line = line.with_control(Control { reuse: Reuse::NONE, ..line.control() });
        }
        for at in case.places(is_register_pair) {
            (code[at], code[at + 1]) = (commute(code[at]), commute(code[at + 1]));
        }
    }));
}

#[test]
fn longer_stalls_and_more_waits() {
    let case = Case::plain("sm_80/divide");
    case.accepts(&case.edited(|code| {
        let real = code.iter_mut().filter(|line| line.control().stall != 0);
        real.for_each(|line| *line = line.stalling(15).controlled("B012345"));
    }));
}

/// Swaps neighbours that share no register that either writes, over and over.
#[test]
fn blocks_reordered_at_random() {
    let mut random = fastrand::Rng::with_seed(6);
    for name in ["sm_70/sgemm", "sm_80/stencil", "sm_90/nbody"] {
        let case = Case::of(File::fixture(name).without_lines(), true);
        let movable = case.places(|code| code[0].is("FMUL") || code[0].is("FADD"));
        let targets = branch_targets(&case.good.code(".text."));
        case.accepts(&case.edited(|code| {
            let real = code.iter_mut().filter(|line| line.control().stall != 0);
            real.for_each(|line| *line = line.stalling(15).controlled("B012345"));
            for _ in 0..20 * movable.len() {
                let at = *random.choice(&movable).unwrap();
                let is_inside = movable.contains(&(at + 1)) && !targets.contains(&(at + 1));
                if is_inside && are_independent(code[at], code[at + 1]) {
                    code.swap(at, at + 1);
                }
            }
        }));
    }
}
