//! The first run, what of it is noise, and how any other run is held against it.

use rustc_hash::FxHashSet;

use super::attempt::Books;
use super::codes::Variant;
use super::guess::Floats;
use super::ledger::{Gauge, Ledger};
use super::outputs::{self, Counted, Difference, Noise, Spot};
use super::partings::{Partings, Summary};
use super::runner::{Pace, Results, Runner};
use crate::experiment::error::Result;
use crate::experiment::scale::Scale;
use crate::experiment::subject::Finding;
use crate::experiment::{Change, Effect, Options, UNBOUNDED};

pub struct Baseline<'a> {
    pub fused: Results,
    pub ledger: Ledger,
    pub floats: Floats,
    pub noise: Noise,
    /// Of the launches, once a second fused run has been made.
    pub jitter: Option<Partings>,
    /// Whether two fused runs ended differently.
    pub ends_erratically: bool,
    /// These two are from the run with all sites split.
    pub scale: Scale,
    pub spots: FxHashSet<Spot>,
    options: &'a Options,
}

impl<'a> Baseline<'a> {
    pub fn record(runner: &mut Runner, options: &'a Options) -> Result<Self> {
        let mut run = || -> Result<_> {
            let mut ledger = Ledger::new(options)?;
            let fused = runner.run(Variant::Fused, 0, Books::Recording(&mut ledger), Pace::Full)?;
            Ok((fused, ledger))
        };
        // A Python that compiles frees its arrays at other times than one that need not, and so
        // would use other addresses than the runs to come.
        let (fused, ledger) = match run()? {
            (first, _) if first.has_cached && first.abort.is_none() => run()?,
            first => first,
        };
        let (floats, noise, jitter, ends_erratically, scale, spots) = Default::default();
        Ok(Self { fused, ledger, floats, noise, jitter, ends_erratically, scale, spots, options })
    }

    /// For a run whose differences are to be measured, or else only noticed.
    pub fn books(&self, measures: bool) -> Result<Books<'_>> {
        let gauge = Gauge { options: self.options, floats: &self.floats };
        Ok(Books::Auditing(self.ledger.audit(measures.then_some(gauge))?))
    }

    /// Runs the original again, and takes all that differs for noise.
    pub fn control(&mut self, runner: &mut Runner, pace: Pace) -> Result<()> {
        let books = if self.jitter.is_none() { self.books(true)? } else { Books::None };
        let again = runner.run(Variant::Fused, 0, books, pace)?;
        self.noise.learn(&self.differences(&again));
        self.ends_erratically |= self.by_ending(&again).is_some();
        self.jitter = self.jitter.take().or(again.partings);
        Ok(())
    }

    pub fn has_jitter(&self) -> bool {
        self.jitter.as_ref().is_some_and(|jitter| !jitter.is_empty())
    }

    pub fn differences(&self, other: &Results) -> Vec<Difference> {
        outputs::differences(&self.fused.outputs, &other.outputs, self.floats.printed())
    }

    pub fn in_output(&self, other: &Results) -> Counted {
        Counted::new(self.differences(other), &self.noise, self.scale, self.options)
    }

    /// `again` is a second run of the same variant.
    pub fn in_memory(&self, other: &Results, again: Option<&Results>) -> Result<Summary> {
        let Some(partings) = &other.partings else { return Ok(Summary::default()) };
        let again = again.and_then(|again| again.partings.as_ref());
        let mut summary = partings.beyond(self.jitter.as_ref(), again, self.fused.launches)?;
        // With no tolerance, other bits are enough.
        if summary.first.is_some() && !self.options.has_tolerance() {
            summary.exceeded.get_or_insert(Effect::of_element(Change::Value, 1, 0.0, 0.0));
        }
        Ok(summary)
    }

    /// Where a kernel stops in just one of the runs, or the two end differently.
    pub fn by_ending(&self, other: &Results) -> Option<Finding> {
        let [fused, split] = [&self.fused, other].map(|run| run.abort.as_ref());
        if fused.map(|abort| abort.kind) != split.map(|abort| abort.kind) {
            let abort = split.or(fused)?;
            let effect = Effect::of_abort(abort.kind, split.is_some());
            return Some(Finding { effect: Some(effect), abort: Some(abort.clone()) });
        }
        let effect =
            Effect { elements: 0, ..Effect::of_element(Change::Status, UNBOUNDED, 0.0, 0.0) };
        (self.fused.ending != other.ending).then_some(Finding { effect: Some(effect), abort: None })
    }
}
