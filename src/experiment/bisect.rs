//! Finds the lines or the sites whose splitting changes a result.

use std::cell::Cell;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::error::Result;
use super::oracle::{Oracle, Set};
use super::search::Search;
use super::subject::{Finding, Subject, Survey};
use super::whole::ProgramComparison;
use super::{Comparison, Doubt, Effect, Options, Remark, Verdict};
use crate::device::Abort;
use crate::select::{Site, SourceLine, is_pytorchs};

/// What a bisection tells apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Granularity {
    /// The sites of one of the user's source lines go together, as do those of one of PyTorch's
    /// kernels. Any other site with no line goes alone.
    #[default]
    Line,
    Site,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bisection {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The user's lines that hold a culprit, the gravest first.
    pub lines: Vec<SourceLine>,
    /// The sites of all sets, in the order of the input.
    pub culprits: Vec<Site>,
    /// The gravest first.
    pub sets: Vec<CulpritSet>,
    /// How many sites were searched.
    pub candidates: usize,
    /// All runs, those of the original and the confirmations too.
    pub runs: usize,
    /// The launches of a whole program's variants that could not differ from the first run's, and
    /// whose results were taken from that.
    pub replayed_launches: u64,
    /// Whether a run with only the culprits split changed the result. Errors can cancel, so with
    /// several sets it need not.
    pub culprits_change: bool,
    /// Whether a run with all but the culprits split changed it: after [`Options::max_sets`], or
    /// where the others only matter in many or large combinations.
    pub rest_changes: bool,
    /// Whether the search stopped at [`Options::max_sets`].
    pub reached_limit: bool,
    /// From [`bisect`](super::bisect): the original against all candidates split.
    pub comparison: Option<Comparison>,
    /// The same, for a whole program.
    pub program: Option<ProgramComparison>,
    /// From [`bisect_with`](super::bisect_with): whether the test passed on the original.
    pub original_passes: Option<bool>,
    /// What the user should know, a sentence each.
    pub notes: Vec<Remark>,
}

/// Lines or sites that change the result when just they are split, and no longer do without any
/// one of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CulpritSet {
    /// Indices into [`Bisection::culprits`].
    pub members: Vec<usize>,
    /// How many lines or sites it takes together.
    pub size: usize,
    /// What splitting just these does. The user's test has one only where it hangs.
    pub effect: Option<Effect>,
    /// Where a run stopped, if one did not finish.
    pub abort: Option<Abort>,
    /// The number of the run that confirmed it.
    pub found_in_run: usize,
}

impl Bisection {
    pub(super) fn without_search(verdict: Verdict, sites: &[Site]) -> Self {
        Self {
            verdict,
            lines: Vec::new(),
            culprits: Vec::new(),
            sets: Vec::new(),
            candidates: sites.len(),
            runs: 0,
            replayed_launches: 0,
            culprits_change: false,
            rest_changes: false,
            reached_limit: false,
            comparison: None,
            program: None,
            original_passes: None,
            notes: Vec::new(),
        }
    }
}

/// `flukes` is how often the subject has contradicted itself already. The verdict is `Same` if the
/// survey's difference was only chance.
pub(super) fn search(
    subject: &mut dyn Subject,
    options: &Options,
    flukes: usize,
) -> Result<Bisection> {
    let Survey { verdict, finding: all, ran } = subject.survey()?;
    let (candidates, is_deterministic) = (subject.sites().to_vec(), subject.is_deterministic());
    if verdict != Verdict::Different {
        return Ok(Bisection {
            runs: subject.runs(),
            ..Bisection::without_search(verdict, &candidates)
        });
    }
    let groups = groups(&candidates, options.by);
    let members = |set: &[usize]| {
        let mut sites: Vec<_> = set.iter().flat_map(|&group| &groups[group]).copied().collect();
        sites.sort_unstable();
        sites
    };
    let sites = |set: &[usize]| members(set).into_iter().map(|site| &candidates[site]);
    let runs = Cell::new(subject.runs());
    let mut run = |set: &[usize], later: &[&[usize]]| {
        if !later.is_empty() {
            subject.foresee([set].iter().chain(later).map(|set| members(set)).collect());
        }
        let finding = subject.vary(&members(set));
        runs.set(subject.runs());
        finding
    };
    let mut oracle = Oracle::new(&mut run, is_deterministic);
    oracle.flukes = flukes;

    let has_run = |&site: &usize| ran.as_ref().is_none_or(|ran| ran[site]);
    let suspects = (0..groups.len()).filter(|&group| groups[group].iter().any(has_run));
    let mut search = Search::new(&mut oracle, groups.len(), suspects.collect(), all);
    let (mut found, most) = (Vec::new(), options.max_sets.unwrap_or(usize::MAX));
    while found.len() < most
        && let Some(set) = search.next_set()?
    {
        if let Some(listener) = &options.announce {
            // Nobody has to listen.
            let _ = listener.send(sites(&set).cloned().collect());
        }
        found.push((set, runs.get()));
    }
    let rest_changes = search.rest_changes()?;
    if oracle.is_unreliable() {
        let verdict = Verdict::Inconclusive(Doubt::Unrepeatable);
        return Ok(Bisection {
            runs: runs.get(),
            ..Bisection::without_search(verdict, &candidates)
        });
    }

    let mut union: Set = found.iter().flat_map(|(set, _)| set).copied().collect();
    union.sort_unstable();
    let culprits = members(&union);
    let mut sets = Vec::new();
    for (set, found_in_run) in found {
        let Finding { effect, abort } = oracle.finding(&set)?.cloned().unwrap_or_default();
        let place = |site| culprits.partition_point(|&other| other < site);
        let members = members(&set).into_iter().map(place).collect();
        sets.push(CulpritSet { members, size: set.len(), effect, abort, found_in_run });
    }
    let rank = |set: &CulpritSet| set.effect.map_or((1.0, 0), |e| (e.gravity(), e.elements));
    sets.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).expect("no gravity is a NaN"));

    let culprits: Vec<_> = sites(&union).cloned().collect();
    let in_order = sets.iter().flat_map(|set| &set.members);
    let mut lines: Vec<_> = in_order.filter_map(|&n| culprits[n].reported_line()).collect();
    let mut seen = FxHashSet::default();
    lines.retain(|line| seen.insert(line.clone()));
    let is_different = rest_changes || !sets.is_empty();
    let verdict = if is_different { Verdict::Different } else { Verdict::Same };
    Ok(Bisection {
        reached_limit: sets.len() == most,
        lines,
        culprits,
        sets,
        culprits_change: oracle.changes(&union)?,
        rest_changes,
        notes: Vec::from_iter((oracle.flukes > 0).then(|| {
            "the same code gave another answer in another run; that convicted nothing"
                .to_owned()
                .into()
        })),
        runs: runs.get(),
        ..Bisection::without_search(verdict, &candidates)
    })
}

/// The indices of the sites that are split together.
fn groups(sites: &[Site], by: Granularity) -> Vec<Vec<usize>> {
    let (mut groups, mut of_line) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (index, site) in sites.iter().enumerate() {
        let kernel = || is_pytorchs(&site.demangled).then_some(Err(&site.kernel));
        let line = site.reported_line().map(Ok).or_else(kernel).filter(|_| by == Granularity::Line);
        // A division and a multiply-add on one line need different advice.
        match line.map(|line| of_line.entry((line, site.math.is_some()))) {
            Some(Entry::Occupied(group)) => {
                let group: usize = *group.get();
                groups[group].push(index);
            }
            first => {
                first.map(|entry| entry.or_insert(groups.len()));
                groups.push(vec![index]);
            }
        }
    }
    groups
}
