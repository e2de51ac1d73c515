//! Applies a selection to the cubins of a file, and keeps track of which of its terms they held.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use super::choice::{Choice, Chosen};
use super::{Keep, LineRange, Selection, SiteId, Spellings};
use crate::cubin::{Code, Cubin, LineTable};
use crate::error::Result;
use crate::isa::fused::{self, Fused};
use crate::isa::{Arch, Offset, Op, OpFilter, Target, Variant, Word};
use crate::math::Recogniser;

pub struct Selector<'a> {
    pub selection: &'a Selection,
    pub(super) archs: Terms<Arch>,
    pub(super) kernels: Terms<WildMatch>,
    pub(super) lines: Terms<&'a LineRange>,
    pub(super) kept_lines: Terms<&'a LineRange>,
    pub(super) sites: SiteTerms<'a>,
    pub(super) kept_sites: SiteTerms<'a>,
    /// Whether a cubin was split with this selection before, which took its sites away.
    pub(super) was_applied: AtomicBool,
}

/// Whether unfuse has rewritten a cubin before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum History {
    Original,
    SplitAlike,
    SplitOtherwise,
}

impl<'a> Selector<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let (mut kept_lines, mut kept_sites) = (Vec::new(), Vec::new());
        for keep in &selection.keep {
            match keep {
                Keep::Math | Keep::None => {}
                Keep::Line(range) => kept_lines.push(range),
                Keep::Site(id) => kept_sites.push(id),
            }
        }
        Self {
            selection,
            archs: Terms::new(selection.archs.iter().copied()),
            kernels: Terms::new(selection.kernels.iter().map(|glob| WildMatch::new(glob))),
            lines: Terms::new(&selection.lines),
            kept_lines: Terms::new(kept_lines),
            sites: SiteTerms::new(&selection.sites),
            kept_sites: SiteTerms::new(kept_sites),
            was_applied: AtomicBool::new(false),
        }
    }

    /// `sm_90` takes `sm_90a` too.
    pub fn takes_arch(&self, arch: Arch) -> bool {
        let covers = |wanted: &Arch| {
            *wanted == arch || wanted.variant() == Variant::Base && wanted.number() == arch.number()
        };
        self.archs.is_empty() || self.archs.any(covers)
    }

    pub fn takes_kernel(&self, name: &str) -> bool {
        self.kernels.is_empty() || {
            let spellings = Spellings::of(name);
            self.kernels.any(|glob| spellings.matches(glob))
        }
    }

    /// For each code section, whether it is a chosen kernel or something that one calls.
    pub fn takes_code(&self, cubin: &Cubin) -> Vec<bool> {
        let named: Vec<_> = cubin.code().iter().map(|code| self.takes_kernel(code.name)).collect();
        if named.iter().all(|&is_named| is_named) || cubin.code().iter().all(|code| code.is_kernel)
        {
            return named;
        }
        cubin.call_graph().most_among_callers(&named)
    }

    /// The selection as a cubin's stamp records it. Of an exact set, only its own sites.
    pub fn stamp(&self, cubin: &Cubin) -> String {
        let Some(exactly) = &self.selection.exactly else { return self.selection.to_stamp() };
        let own = cubin.code().iter().filter_map(|code| exactly.get_key_value(code.name));
        let own = own.map(|(symbol, sites)| (symbol.clone(), sites.clone())).collect();
        Selection { exactly: Some(own), ..Selection::default() }.to_stamp()
    }

    /// One choice for each code section. A cubin that was split alike has no sites to choose.
    pub fn choose(&self, cubin: &Cubin) -> Result<(History, Vec<Choice>)> {
        let target = Target::of(cubin.arch())?;
        let needs_lines = !self.lines.is_empty() || !self.kept_lines.is_empty();
        let lines = needs_lines.then(|| cubin.line_table()).transpose()?;
        // By `classify` and not by the table, so that a form which the table lacks is not passed over.
        let fused = OpFilter::new(|word| {
            fused::classify(word, target).is_some() || is_tensor(word, target)
        });
        let scope = Scope { selector: self, cubin, target, fused, lines };
        let sections = cubin.code().par_iter().zip(self.takes_code(cubin));
        let mut choices: Vec<_> =
            sections.map(|(code, is_taken)| scope.choose(code, is_taken)).collect();
        if self.selection.keeps_math() {
            label_math(cubin, target, &mut choices);
            for Choice { sites, math, fused } in &mut choices {
                let kept = std::mem::take(math);
                sites.retain(|site| kept.at(site.offset).is_none());
                fused.math = kept.sites();
            }
        }

        let stamps = cubin.stamps()?;
        if stamps.is_empty() {
            return Ok((History::Original, choices));
        }
        let own = self.stamp(cubin);
        if stamps.iter().all(|stamp| stamp.selection != own) {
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
            label_math(cubin, Target::of(cubin.arch())?, choices);
        }
        Ok(())
    }
}

fn label_math(cubin: &Cubin, target: &'static Target, choices: &mut [Choice]) {
    if choices.iter().all(|choice| choice.sites.is_empty()) {
        return;
    }
    let maths = Recogniser::new(cubin, target);
    let sections = cubin.code().par_iter().zip(choices).with_max_len(1);
    sections.filter(|(_, choice)| !choice.sites.is_empty()).for_each(|(code, choice)| {
        choice.math = maths.sequences(code, choice.sites.iter().map(|site| site.offset));
    });
}

struct Scope<'a> {
    selector: &'a Selector<'a>,
    cubin: &'a Cubin<'a>,
    target: &'a Target,
    fused: OpFilter,
    lines: Option<LineTable<'a>>,
}

impl Scope<'_> {
    fn choose(&self, code: &Code, is_taken: bool) -> Choice {
        let selection = self.selector.selection;
        let takes_all = selection.takes_whole_kernels();
        let Choice { mut sites, math, mut fused } = Choice::default();
        for (index, word) in code.words().enumerate().filter(|&(_, word)| self.fused.passes(word)) {
            let offset = Offset::of(index);
            match fused::classify(word, self.target) {
                None => fused.tensor += usize::from(is_tensor(word, self.target)),
                Some(Fused::Idiom) => {}
                Some(Fused::Unsplittable) => fused.unsplittable += 1,
                Some(Fused::Site(precision)) => {
                    let is_named = takes_all || self.names(code, offset);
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

    /// Whether the lines and the IDs take the site. Asks them all, so that each learns if it occurs.
    fn names(&self, code: &Code, offset: Offset) -> bool {
        let Selector { selection, lines, kept_lines, sites, kept_sites, .. } = self.selector;
        let is_on = |range: &&LineRange| {
            let mut places = self.lines.iter().flat_map(|table| table.locate(code.id, offset));
            places.any(|place| range.contains(place.file, place.line))
        };
        let is_exact = selection.exactly.as_ref().is_none_or(|exactly| {
            exactly.get(code.name).is_some_and(|own| own.contains(&(self.cubin.arch(), offset)))
        });
        is_exact
            & (lines.is_empty() || lines.any(is_on))
            & (sites.is_empty() || sites.holds(code, offset))
            & !kept_lines.any(is_on)
            & !kept_sites.holds(code, offset)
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

/// The values of one flag, each with whether it has matched anything.
pub(super) struct Terms<T>(Vec<(T, AtomicBool)>);

impl<T> Terms<T> {
    fn new(terms: impl IntoIterator<Item = T>) -> Self {
        Self(terms.into_iter().map(|term| (term, AtomicBool::new(false))).collect())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn any(&self, matches: impl Fn(&T) -> bool) -> bool {
        let matching = self.0.iter().filter(|(term, _)| matches(term));
        matching.map(|(_, occurs)| occurs.store(true, Relaxed)).count() > 0
    }

    pub fn absent(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter(|(_, occurs)| !occurs.load(Relaxed)).map(|(term, _)| term)
    }
}

/// As [`Terms`], but hashed, since a script may pass thousands of IDs.
pub(super) struct SiteTerms<'a>(FxHashMap<(&'a str, Offset), AtomicBool>);

impl<'a> SiteTerms<'a> {
    fn new(ids: impl IntoIterator<Item = &'a SiteId>) -> Self {
        Self(ids.into_iter().map(|id| ((&*id.symbol, id.offset), AtomicBool::new(false))).collect())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn holds(&self, code: &Code<'a>, offset: Offset) -> bool {
        self.0.get(&(code.name, offset)).map(|occurs| occurs.store(true, Relaxed)).is_some()
    }

    pub fn first_absent(&self) -> Option<SiteId> {
        let absent = self.0.iter().filter(|(_, occurs)| !occurs.load(Relaxed));
        let &(symbol, offset) = absent.map(|(id, _)| id).min()?;
        Some(SiteId { symbol: symbol.into(), offset })
    }
}
