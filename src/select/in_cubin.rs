//! What a selection comes to in a cubin.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::choice::{Choice, Chosen};
use super::error::Result;
use super::named::{Named, SiteAddress};
use super::{Origin, Selection, Selector};
use crate::cubin::{Code, Cubin, LineTable};
use crate::isa::fused::{self, Fused};
use crate::isa::{Offset, Op, OpFilter, Target, Word};
use crate::math::{self, Recogniser, Sequences};

/// Whether unfuse has rewritten a cubin before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum History {
    Original,
    SplitAlike,
    SplitOtherwise,
}

impl Selector<'_> {
    /// The selection as a cubin's stamp records it. Of an exact set, only its own sites.
    pub fn stamp(&self, entry: usize, cubin: &Cubin) -> String {
        let Some(exactly) = &self.selection.exactly else { return self.selection.to_stamp() };
        let mut own = Named::default();
        for code in cubin.code() {
            let sites = exactly.of(code.name).filter(|&site| self.is_in(site, entry, cubin));
            sites.for_each(|site| own.add(code.name, site));
        }
        Selection { exactly: Some(own), ..Selection::default() }.to_stamp()
    }

    /// A cubin on its own may have been taken out of the file that the site was listed in.
    fn is_in(&self, site: SiteAddress, entry: usize, cubin: &Cubin) -> bool {
        site.arch == cubin.arch()
            && match (site.origin, self.origin_of(entry)) {
                (Origin::OnPtxLine(_), _) => false,
                (Origin::Entry(theirs), Origin::Entry(ours)) => theirs == ours,
                _ => !self.is_repeat(entry),
            }
    }

    /// One choice for each code section. A cubin that was split alike has no sites to choose.
    pub fn choose(&self, entry: usize, cubin: &Cubin) -> Result<(History, Vec<Choice>)> {
        let target = cubin.target()?;
        let lines = self.selection.has_lines().then(|| cubin.line_table()).transpose()?;
        let fused = self.filters.of(target);
        let scope = CubinScan { selector: self, entry, cubin, target, fused, lines };
        let sections = cubin.code().par_iter().zip(self.takes_code(entry, cubin));
        let mut choices: Vec<_> =
            sections.map(|(code, is_taken)| scope.choose(code, is_taken)).collect();
        if self.selection.keeps_math() {
            label_math(cubin, target, &mut choices, Choice::keep_math);
        }
        let stamps = cubin.stamps()?;
        if stamps.is_empty() {
            return Ok((History::Original, choices));
        }
        let own = self.stamp(entry, cubin);
        // Exact sites were listed in this very file, whatever lay at their offsets before.
        if self.selection.is_exact() || stamps.iter().all(|stamp| stamp.selection != own) {
            return Ok((History::SplitOtherwise, choices));
        }
        self.was_applied.store(true, Relaxed);
        for choice in &mut choices {
            if self.selection.has_offsets() {
                choice.fused.unselected += std::mem::take(&mut choice.sites).len();
            }
            choice.skip();
        }
        Ok((History::SplitAlike, choices))
    }

    /// Finds the maths sequences among the chosen sites, unless those were left out already.
    pub fn label(&self, cubin: &Cubin, choices: &mut [Choice]) -> Result<()> {
        if !self.selection.keeps_math() {
            label_math(cubin, cubin.target()?, choices, |choice, math| choice.math = math);
        }
        Ok(())
    }
}

fn label_math(
    cubin: &Cubin,
    target: &'static Target,
    choices: &mut [Choice],
    take: fn(&mut Choice, Sequences),
) {
    if choices.iter().all(|choice| choice.sites.is_empty()) {
        return;
    }
    let maths = Recogniser::new(cubin, target);
    // Rather than wait, do what a split needs anyway.
    let chosen = cubin.code().iter().zip(&*choices).filter(|(_, choice)| !choice.sites.is_empty());
    chosen.take_while(|_| math::is_preparing()).for_each(|(code, _)| _ = code.program());
    let sections = cubin.code().par_iter().zip(choices).with_max_len(1);
    sections.filter(|(_, choice)| !choice.sites.is_empty()).for_each(|(code, choice)| {
        take(choice, maths.sequences(code, choice.sites.iter().map(|site| site.offset)));
    });
}

/// All of them, whatever the selection.
pub(super) fn sites_of(code: &Code, target: &Target) -> impl Iterator<Item = Chosen> {
    code.words().enumerate().filter_map(|(index, word)| match fused::classify(word, target)? {
        Fused::Site(precision) => Some(Chosen { offset: Offset::of(index), precision }),
        Fused::Idiom | Fused::Unsplittable => None,
    })
}

/// What passes the fused instructions of each target, which takes longer to make than a small
/// cubin takes to scan.
#[derive(Default)]
pub(super) struct FusedFilters(Mutex<FxHashMap<u16, Arc<OpFilter>>>);

impl FusedFilters {
    fn of(&self, target: &Target) -> Arc<OpFilter> {
        // By `classify` and not by the table, so that a form which the table lacks is not passed over.
        let is_fused = |word| fused::classify(word, target).is_some() || is_tensor(word, target);
        let mut filters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        filters.entry(target.number).or_insert_with(|| Arc::new(OpFilter::new(is_fused))).clone()
    }
}

struct CubinScan<'a> {
    selector: &'a Selector<'a>,
    entry: usize,
    cubin: &'a Cubin<'a>,
    target: &'a Target,
    fused: Arc<OpFilter>,
    lines: Option<LineTable<'a>>,
}

impl CubinScan<'_> {
    fn choose(&self, code: &Code, is_taken: bool) -> Choice {
        let selection = self.selector.selection;
        let takes_all = !selection.has_lines() && !selection.has_offsets();
        let ids_take = self.ids_take(code);
        let lines_take = |offset| {
            let tables = || self.lines.iter();
            let places = || tables().flat_map(move |table| table.locate(code.id, offset));
            self.selector.takes_lines(|| places().map(|place| (place.file, place.line)), true)
        };
        let Choice { mut sites, math, mut fused } = Choice::default();
        for (index, word) in code.words().enumerate().filter(|&(_, word)| self.fused.passes(word)) {
            let offset = Offset::of(index);
            match fused::classify(word, self.target) {
                None => fused.tensor += usize::from(is_tensor(word, self.target)),
                Some(Fused::Idiom) => {}
                Some(Fused::Unsplittable) => fused.unsplittable += 1,
                Some(Fused::Site(precision)) => {
                    let is_named = takes_all || lines_take(offset) && ids_take(offset);
                    match is_named && is_taken {
                        _ if !selection.takes(precision) => *fused.of_precision(precision) += 1,
                        true => sites.push(Chosen { offset, precision }),
                        false => fused.unselected += 1,
                    }
                }
            }
        }
        Choice { sites, math, fused }
    }

    fn ids_take(&self, code: &Code) -> impl Fn(Offset) -> bool + use<> {
        let Self { selector, entry, cubin, .. } = *self;
        let offsets = |named: &Named, reaches_repeats: bool| -> FxHashSet<_> {
            let is_repeated = |site: &SiteAddress| reaches_repeats && site.arch == cubin.arch();
            let sites = named.of(code.name);
            let own = sites.filter(|site| is_repeated(site) || selector.is_in(*site, entry, cubin));
            own.map(|site| site.offset).collect()
        };
        let is_repeat = selector.is_repeat(entry);
        let exactly = selector.selection.exactly.as_ref().map(|exactly| offsets(exactly, false));
        let sites =
            (!selector.selection.sites.is_empty()).then(|| offsets(&selector.sites, is_repeat));
        let kept = offsets(&selector.kept_sites, is_repeat);
        move |offset| {
            exactly.iter().chain(&sites).all(|only| only.contains(&offset))
                && !kept.contains(&offset)
        }
    }
}

/// Those that multiply matrices of floating-point numbers.
const TENSOR_OPS: [Op; 9] = {
    use Op::*;
    [Hmma, Dmma, Qmma, Omma, Hgmma, Qgmma, Utchmma, Utcqmma, Utcomma]
};

fn is_tensor(word: Word, target: &Target) -> bool {
    Op::peek(word, target).is_some_and(|op| TENSOR_OPS.contains(&op))
}
