//! The user's own test as a subject. Nothing is known of it but whether it passes.

use super::bisect::search;
use super::error::{CompareError, Result};
use super::subject::{Finding, Subject, Survey};
use super::{
    Bisection, Doubt, Effect, Options, Remark, Run, Tripwire, Verdict, evidence, split_only,
};
use crate::device::AbortKind;
use crate::pipeline::{Split, Variants, list};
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

type Test<'a> = dyn FnMut(&[u8], Run) -> Result<TestResult> + 'a;

pub fn bisect_with(input: &[u8], options: &Options, test: &mut Test) -> Result<Bisection> {
    let selection = &options.split.selection;
    let sites = list(input, selection)?;
    if sites.is_empty() {
        let doubt = evidence::no_site_selected(&list(input, &evidence::everything(selection))?);
        return Ok(Bisection::without_search(Verdict::Inconclusive(doubt), &sites));
    }
    let Split { bytes: all, report, .. } = split_only(input, &sites, &options.split)?;
    let mut subject = OwnTest {
        input,
        all,
        sites,
        variants: Variants::default(),
        options,
        test,
        runs: 0,
        original: TestResult::Passes,
    };

    // The first run may have been the one that failed by chance.
    let mut bisection = match subject.attempt(0)? {
        Some(found) if found.verdict != Verdict::Inconclusive(Doubt::Unrepeatable) => found,
        first => subject.attempt(1)?.or(first).ok_or(CompareError::FailsBothWays)?,
    };
    if bisection.verdict == Verdict::Same {
        bisection.verdict = subject.doubt()?.map_or(Verdict::Same, Verdict::Inconclusive);
    }
    bisection.notes.extend(report.skipped.into_iter().map(Remark::Skipped));
    bisection
        .notes
        .extend(report.uncovered.iter().map(|code| format!("not covered: {code}").into()));
    bisection.notes.extend(report.notes.into_iter().map(Remark::Split));
    Ok(Bisection { runs: subject.runs, ..bisection })
}

struct OwnTest<'a, 't> {
    input: &'a [u8],
    /// With all the sites split.
    all: Vec<u8>,
    sites: Vec<Site>,
    variants: Variants,
    options: &'a Options,
    test: &'a mut Test<'t>,
    runs: usize,
    /// In the last survey.
    original: TestResult,
}

impl OwnTest<'_, '_> {
    fn next_run(&mut self, split: usize, tripwire: Option<Tripwire>) -> Run {
        self.runs += 1;
        Run { number: self.runs, split, tripwire }
    }

    fn finding(&self, result: TestResult) -> Option<Finding> {
        let original_passes = self.original == TestResult::Passes;
        let hangs = [self.original, result].contains(&TestResult::Hangs);
        let effect = hangs.then(|| Effect::of_abort(AbortKind::Hang, original_passes));
        ((result == TestResult::Passes) != original_passes)
            .then_some(Finding { effect, abort: None })
    }

    /// `None` if it fails both ways.
    fn attempt(&mut self, flukes: usize) -> Result<Option<Bisection>> {
        let options = self.options;
        let bisection = search(self, options, flukes)?;
        let passes = self.original == TestResult::Passes;
        let is_of_use = passes || bisection.verdict != Verdict::Same;
        Ok(is_of_use.then_some(Bisection { original_passes: Some(passes), ..bisection }))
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
        let variant = tripwire.set(self.input, &self.sites)?;
        let mut fails = || {
            let run = self.next_run(0, Some(tripwire));
            !matches!((self.test)(&variant, run), Ok(TestResult::Passes))
        };
        Ok(fails() && fails())
    }
}

impl Subject for OwnTest<'_, '_> {
    fn sites(&self) -> &[Site] {
        &self.sites
    }

    fn is_deterministic(&self) -> bool {
        false
    }

    fn runs(&self) -> usize {
        self.runs
    }

    fn survey(&mut self) -> Result<Survey> {
        let run = self.next_run(0, None);
        self.original = (self.test)(self.input, run)?;
        let run = self.next_run(self.sites.len(), None);
        let result = (self.test)(&self.all, run)?;
        let finding = self.finding(result);
        let verdict = if finding.is_some() { Verdict::Different } else { Verdict::Same };
        Ok(Survey { verdict, finding: finding.unwrap_or_default(), ran: None })
    }

    fn vary(&mut self, sites: &[usize]) -> Result<Option<Finding>> {
        let chosen = sites.iter().map(|&site| &self.sites[site]);
        let variant = self.variants.split(self.input, chosen, &self.options.split)?;
        let run = self.next_run(sites.len(), None);
        let result = (self.test)(&variant, run)?;
        Ok(self.finding(result))
    }
}
