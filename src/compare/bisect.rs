//! Finds the sites whose splitting changes a result.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::experiment::{Experiment, split_only};
use super::search::{Search, Set};
use super::{Comparison, Effect, Options, Run};
use crate::error::{Error, Result};
use crate::launch::{Backend, Launch};
use crate::pipeline::list;
use crate::select::Site;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Bisection {
    /// The sites of all sets, in the order of the input.
    pub culprits: Vec<Site>,
    /// In the order in which they were found.
    pub sets: Vec<CulpritSet>,
    /// How many sites were searched.
    pub candidates: usize,
    /// All runs, those of the original and the confirmations too.
    pub runs: usize,
    /// Whether a run with only the culprits split changed the result. Errors can cancel, so with
    /// several sets it need not.
    pub culprits_change: bool,
    /// Whether a run with all but the culprits split changed it, which only
    /// [`Options::max_sets`] leaves possible.
    pub rest_changes: bool,
    /// From [`bisect`]: the original against all candidates split.
    pub comparison: Option<Comparison>,
    /// From [`bisect_with`]: whether the test passed on the original.
    pub original_passes: Option<bool>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// Sites that change the result when just they are split, and no longer do without any one of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CulpritSet {
    /// Indices into [`Bisection::culprits`].
    pub members: Vec<usize>,
    /// From [`bisect`]: what splitting just these does.
    pub effect: Option<Effect>,
}

/// Finds the sites that move an element of a buffer by more than [`Options::max_ulp`]. The
/// arguments are those of [`compare`](super::compare).
pub fn bisect(
    input: &[u8],
    launch: &Launch,
    backends: &[&dyn Backend],
    options: &Options,
    progress: impl Fn(Run),
) -> Result<Bisection> {
    let experiment = Experiment::prepare(input, launch, backends, options, &progress)?;
    let (comparison, baseline) = Comparison::of(&experiment, options)?;
    let sites = &experiment.sites;
    let mut effects = FxHashMap::from_iter([((0..sites.len()).collect(), comparison.exceeded)]);
    let test = |set: &[usize]| {
        let outcome = experiment.run_split(&experiment.split(set.iter().map(|&n| &sites[n]))?)?;
        let effect = baseline.effect(&experiment.launch, &outcome, options.max_ulp);
        effects.insert(Set::from(set), effect);
        Ok(effect.is_some())
    };
    let found = Found::search(sites.len(), comparison.exceeded.is_some(), options, test)?;
    Ok(Bisection {
        runs: experiment.runs.get(),
        notes: comparison.notes.clone(),
        comparison: Some(comparison),
        ..found.describe(sites, |set| effects[set])
    })
}

/// Finds the sites that turn a test from passing to failing, or from failing to passing.
///
/// `passes` is given `input` itself first, and then variants of it, each a whole file of the same
/// kind. It must always give the same answer for the same bytes.
pub fn bisect_with(
    input: &[u8],
    options: &Options,
    mut passes: impl FnMut(&[u8], Run) -> Result<bool>,
) -> Result<Bisection> {
    let sites = list(input, &options.split.selection)?;
    if sites.is_empty() {
        let notes = vec!["there is nothing to split: the selection holds no site".to_owned()];
        return Ok(Bisection { notes, ..Bisection::default() });
    }
    let all = split_only(input, &sites, &options.split)?;
    let mut runs = 0;
    let mut run = |bytes: &[u8], split| {
        runs += 1;
        passes(bytes, Run { number: runs, split })
    };
    let original_passes = run(input, 0)?;
    let all_pass = run(&all.bytes, sites.len())?;
    if !original_passes && !all_pass {
        return Err(Error::input(
            "the test fails both on the original and with all selected sites split, so there is \
             nothing to search for; it must pass on one of them",
        ));
    }
    let skipped = all.report.skipped.iter().map(|refusal| format!("skipped: {refusal}"));
    let uncovered = all.report.uncovered.iter().map(|code| format!("not covered: {code}"));
    let notes =
        skipped.chain(uncovered).chain(all.report.notes.iter().map(ToString::to_string)).collect();
    drop(all);

    let found = Found::search(sites.len(), all_pass != original_passes, options, |set| {
        let variant = split_only(input, set.iter().map(|&n| &sites[n]), &options.split)?;
        Ok(run(&variant.bytes, set.len())? != original_passes)
    })?;
    let original_passes = Some(original_passes);
    Ok(Bisection { runs, notes, original_passes, ..found.describe(&sites, |_| None) })
}

struct Found {
    sets: Vec<Set>,
    union: Set,
    culprits_change: bool,
    rest_changes: bool,
}

impl Found {
    fn search(
        candidates: usize,
        all_change: bool,
        options: &Options,
        test: impl FnMut(&[usize]) -> Result<bool>,
    ) -> Result<Self> {
        let mut search = Search::new(candidates, all_change, test);
        let sets = std::iter::from_fn(|| search.next_set().transpose());
        let sets: Vec<_> =
            sets.take(options.max_sets.unwrap_or(usize::MAX)).collect::<Result<_>>()?;
        let mut union = sets.concat();
        union.sort_unstable();
        let culprits_change = search.changes(union.clone())?;
        Ok(Self { sets, union, culprits_change, rest_changes: search.rest_changes()? })
    }

    fn describe(self, sites: &[Site], effect_of: impl Fn(&Set) -> Option<Effect>) -> Bisection {
        let place = |site: &usize| self.union.partition_point(|other| other < site);
        let describe = |set: &Set| CulpritSet {
            members: set.iter().map(place).collect(),
            effect: effect_of(set),
        };
        Bisection {
            culprits: self.union.iter().map(|&n| sites[n].clone()).collect(),
            sets: self.sets.iter().map(describe).collect(),
            candidates: sites.len(),
            culprits_change: self.culprits_change,
            rest_changes: self.rest_changes,
            ..Bisection::default()
        }
    }
}
