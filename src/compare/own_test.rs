//! Bisects with the user's own test, of which nothing is known but whether it passes.

use std::cell::Cell;

use super::bisect::Subject;
use super::evidence;
use super::experiment::split_only;
use super::oracle::Finding;
use super::{Bisection, Doubt, Effect, Options, Run, Tripwire, Verdict};
use crate::error::{Error, Result};
use crate::launch::AbortKind;
use crate::pipeline::list;
use crate::select::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TestResult {
    Passes,
    Fails,
    /// It had to be stopped, which counts as failing.
    Hangs,
}

impl From<bool> for TestResult {
    fn from(passes: bool) -> Self {
        if passes { Self::Passes } else { Self::Fails }
    }
}

/// Finds the lines or sites that turn a test from passing to failing, or from failing to passing.
///
/// `test` says whether it passes, as a `bool` or a [`TestResult`]. It is given `input` itself first,
/// and then variants of it, each a whole file of the same kind. Where none of those fails, it is
/// given [code that must fail](Tripwire), for which an error counts as failing.
pub fn bisect_with<T: Into<TestResult>>(
    input: &[u8],
    options: &Options,
    mut test: impl FnMut(&[u8], Run) -> Result<T>,
) -> Result<Bisection> {
    let selection = &options.split.selection;
    let sites = list(input, selection)?;
    if sites.is_empty() {
        let doubt = evidence::no_site_selected(&list(input, &evidence::everything(selection))?);
        return Ok(Bisection::without_search(Verdict::Inconclusive(doubt), &sites));
    }
    let all = split_only(input, &sites, &options.split)?;
    let runs = Cell::new(0);
    let mut run = |bytes: &[u8], split, tripwire| {
        runs.update(|runs| runs + 1);
        test(bytes, Run { number: runs.get(), split, tripwire }).map(Into::into)
    };
    let mut tester =
        Tester { input, all: &all.bytes, sites: &sites, options, run: &mut run, runs: &runs };

    // The first run may have been the one that failed by chance.
    let first = tester.attempt(0)?;
    let mut bisection = match first {
        Some(found) if found.verdict != Verdict::Inconclusive(Doubt::Unrepeatable) => found,
        _ => tester.attempt(1)?.or(first).ok_or_else(|| {
            Error::input(
                "the test fails both on the original and with all selected sites split, so there \
                 is nothing to search for; it must pass on one of them",
            )
        })?,
    };
    if bisection.verdict == Verdict::Same {
        bisection.verdict = tester.doubt()?.map_or(Verdict::Same, Verdict::Inconclusive);
    }
    let skipped = all.report.skipped.iter().map(|refusal| format!("skipped: {refusal}"));
    let uncovered = all.report.uncovered.iter().map(|code| format!("not covered: {code}"));
    let notes = all.report.notes.iter().map(ToString::to_string);
    bisection.notes.extend(skipped.chain(uncovered).chain(notes));
    Ok(Bisection { runs: runs.get(), ..bisection })
}

type Runner<'a> = dyn FnMut(&[u8], usize, Option<Tripwire>) -> Result<TestResult> + 'a;

struct Tester<'a> {
    input: &'a [u8],
    /// With all the sites split.
    all: &'a [u8],
    sites: &'a [Site],
    options: &'a Options,
    run: &'a mut Runner<'a>,
    runs: &'a Cell<usize>,
}

impl Tester<'_> {
    /// `None` if it fails both ways.
    fn attempt(&mut self, flukes: usize) -> Result<Option<Bisection>> {
        let Self { input, all, sites, options, runs, .. } = *self;
        let original = (self.run)(input, 0, None)?;
        let original_passes = original == TestResult::Passes;
        let finding = |result: TestResult| {
            let hangs = [original, result].contains(&TestResult::Hangs);
            let effect = hangs.then(|| Effect::of_abort(AbortKind::Hang, original_passes));
            ((result == TestResult::Passes) != original_passes)
                .then_some(Finding { effect, abort: None })
        };
        let bisection = match finding((self.run)(all, sites.len(), None)?) {
            None => Bisection::without_search(Verdict::Same, sites),
            Some(all) => {
                let runs = &|| runs.get();
                let subject = Subject { sites, ran: None, is_deterministic: false, flukes, runs };
                subject.search(all, options, |chosen| {
                    let count = chosen.len();
                    let variant = split_only(input, chosen, &options.split)?;
                    Ok(finding((self.run)(&variant.bytes, count, None)?))
                })?
            }
        };
        let fails_both_ways = !original_passes && bisection.verdict == Verdict::Same;
        let original_passes = Some(original_passes);
        Ok((!fails_both_ways).then_some(Bisection { original_passes, ..bisection }))
    }

    /// Whether a test that passes could have failed.
    fn doubt(&mut self) -> Result<Option<Doubt>> {
        Ok(match self.notices(Tripwire::TrapAtSites)? {
            true => None,
            false if self.notices(Tripwire::Unloadable)? => Some(Doubt::NoSiteRan),
            false => Some(Doubt::NotLoaded),
        })
    }

    /// It must fail twice, as once may be chance.
    fn notices(&mut self, tripwire: Tripwire) -> Result<bool> {
        let variant = tripwire.set(self.input, self.sites)?;
        let mut fails =
            || !matches!((self.run)(&variant, 0, Some(tripwire)), Ok(TestResult::Passes));
        Ok(fails() && fails())
    }
}
