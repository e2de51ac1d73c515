//! A selection as it applies to one file. It keeps track of which of its terms the file held.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use super::error::Result;
use super::fit::Load;
use super::in_cubin::FusedFilters;
use super::named::Named;
use super::{Census, LineRange, Origin, Selection, SiteId, Spellings, fit};
use crate::container::{Container, Content, Kind};
use crate::cubin::Cubin;
use crate::isa::Arch;

pub struct Selector<'a> {
    pub selection: &'a Selection,
    pub container: &'a Container<'a>,
    /// These two are for each entry.
    loaded: Vec<Load>,
    repeats: Vec<bool>,
    /// What the chosen kernels call in the result of a device link, whose inputs cannot tell.
    linked_callees: FxHashSet<String>,
    pub(super) filters: FusedFilters,
    pub(super) kernels: Terms<WildMatch>,
    pub(super) lines: Terms<&'a LineRange>,
    pub(super) kept_lines: Terms<&'a LineRange>,
    pub(super) sites: Named,
    pub(super) kept_sites: Named,
    /// With the nearest that are there.
    pub(super) absent_site: Option<(SiteId, Vec<SiteId>)>,
    /// Whether a cubin was split with this selection before, which took its sites away.
    pub(super) was_applied: AtomicBool,
    /// The same, known from the start for a selection with IDs.
    pub(super) ids_were_applied: bool,
}

impl<'a> Selector<'a> {
    pub fn new(selection: &'a Selection, container: &'a Container<'a>) -> Result<Self> {
        let loaded = fit::loaded_by(&selection.archs, container, selection.allow_absent)?;
        Self::of_entries(selection, container, loaded)
    }

    /// For one entry alone, whatever GPUs the selection names.
    pub fn of_entry(
        selection: &'a Selection,
        container: &'a Container<'a>,
        entry: usize,
    ) -> Result<Self> {
        let loaded =
            (0..container.entries().len()).map(|index| Load::from(index == entry)).collect();
        Self::of_entries(selection, container, loaded)
    }

    fn of_entries(
        selection: &'a Selection,
        container: &'a Container<'a>,
        loaded: Vec<Load>,
    ) -> Result<Self> {
        let mut selector = Self {
            selection,
            container,
            loaded,
            repeats: fit::repeats(container),
            linked_callees: FxHashSet::default(),
            filters: FusedFilters::default(),
            kernels: Terms::new(selection.kernels.iter().map(|glob| WildMatch::new(glob))),
            lines: Terms::new(&selection.lines),
            kept_lines: Terms::new(selection.kept_lines()),
            sites: Named::default(),
            kept_sites: Named::default(),
            absent_site: None,
            was_applied: AtomicBool::new(false),
            ids_were_applied: false,
        };
        let ids = selection.sites.iter().chain(selection.kept_sites());
        let census = Census::take(&selector, &ids.map(|id| &*id.symbol).collect());
        selector.ids_were_applied = census.stamps.contains(&selection.to_stamp());
        selector.sites = selector.resolve(&census, &selection.sites)?;
        selector.kept_sites = selector.resolve(&census, selection.kept_sites())?;
        if !selection.kernels.is_empty() && selector.repeats.contains(&true) {
            selector.linked_callees = selector.find_linked_callees();
        }
        Ok(selector)
    }

    fn find_linked_callees(&self) -> FxHashSet<String> {
        let mut names = FxHashSet::default();
        for (index, entry) in self.container.entries().iter().enumerate() {
            if entry.content() == Content::Cubin
                && !entry.is_link_leftover()
                && let Ok(bytes) = entry.unpack()
                && let Ok(cubin) = Cubin::parse(&bytes)
            {
                let code = cubin.code().iter().zip(self.takes_code(index, &cubin));
                let callees = code.filter(|&(code, is_taken)| is_taken && !code.is_kernel);
                names.extend(callees.map(|(code, _)| code.name.to_owned()));
            }
        }
        names
    }

    /// Whether a chosen GPU would load it.
    pub fn takes_entry(&self, entry: usize) -> bool {
        self.loaded[entry] != Load::No
    }

    /// A chosen GPU that splitting this cubin would leave with nothing to load.
    pub fn stranded_gpu(&self, entry: usize) -> Option<Arch> {
        if let Load::OnlyWhole(gpu) = self.loaded[entry] { Some(gpu) } else { None }
    }

    /// Whether it is an input of a device link, whose sites are those of the result over again.
    /// It is split like the result, but neither listed nor counted.
    pub fn is_repeat(&self, entry: usize) -> bool {
        self.repeats[entry]
    }

    pub fn origin_of(&self, entry: usize) -> Origin {
        if self.container.kind() == Kind::Cubin { Origin::OnlyCubin } else { Origin::Entry(entry) }
    }

    pub(super) fn takes_function(&self, entry: usize, name: &str) -> bool {
        self.kernels.is_empty() || {
            let spellings = Spellings::of(name);
            self.kernels.any(|glob| spellings.matches(glob))
                || self.container.entries()[entry].is_link_leftover()
                    && self.linked_callees.contains(name)
        }
    }

    /// For each code section, whether it is a chosen kernel or something that one calls.
    pub fn takes_code(&self, entry: usize, cubin: &Cubin) -> Vec<bool> {
        let named: Vec<_> =
            cubin.code().iter().map(|code| self.takes_function(entry, code.name)).collect();
        if named.iter().all(|&is_named| is_named) || cubin.code().iter().all(|code| code.is_kernel)
        {
            return named;
        }
        cubin.call_graph().most_among_callers(&named)
    }

    /// Whether the lines take what lies at `places`. If it is a site, each learns that it occurs.
    pub(super) fn takes_lines<'p, P: Iterator<Item = (&'p str, u32)>>(
        &self,
        places: impl Fn() -> P,
        is_site: bool,
    ) -> bool {
        let is_on = |range: &&LineRange| places().any(|(file, line)| range.contains(file, line));
        let any = |terms: &Terms<&LineRange>| match is_site {
            true => terms.any(is_on),
            false => terms.0.iter().any(|(range, _)| is_on(range)),
        };
        (self.lines.is_empty() || any(&self.lines)) & !any(&self.kept_lines)
    }
}

/// The items of one field, each with whether it has matched anything.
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
