//! The shadowed runs of a whole program.

use super::attempt::Books;
use super::codes::Variant;
use super::runner::{Pace, Runner};
use super::{Ending, Invocation};
use crate::experiment::error::{CompareError, Result};
use crate::experiment::truth::{Truth, shadowing};
use crate::host::Platform;

pub fn require_emulator(invocation: &Invocation) -> Result<()> {
    invocation.is_emulated().then_some(()).ok_or(CompareError::TruthNeedsEmulator)
}

/// `sites` is how many are split, and `endings` is how the plain runs ended. `None` if either
/// variant does not finish, as what it would have written is not known.
pub fn measure(runner: &mut Runner, sites: usize, endings: [Ending; 2]) -> Result<Option<Truth>> {
    let Platform::Emulator(emulator, _) = runner.invocation.platform else {
        return Err(CompareError::TruthNeedsEmulator);
    };
    let (mut records, own) = (Vec::new(), shadowing(false));
    for (variant, split) in
        [(Variant::Fused, 0), (Variant::Split, sites)].into_iter().take(1 + sites.min(1))
    {
        let mut finishes = || -> Result<_> {
            runner.emulator = Some(emulator.shadowed(own.clone()));
            let results = runner.run(variant, split, Books::None, Pace::Full);
            runner.emulator = None;
            Ok(results?.abort.is_none())
        };
        if endings.contains(&Ending::Stopped) || !finishes()? {
            runner.remarks.add(crate::experiment::truth::UNFINISHED.to_owned());
            return Ok(None);
        }
        records.push(own.finish());
    }
    let (truth, remarks) = Truth::new([&records[0], &records[records.len() - 1]]);
    runner.remarks.untold.extend(remarks);
    Ok(Some(truth))
}
