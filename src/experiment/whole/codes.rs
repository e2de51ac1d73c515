//! The code that a program has loaded in any run: its sites, its split, and what of it was launched.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::replacement::{self, Outline, Replacement};
use crate::container::EntryError;
use crate::cubin::Cubin;
use crate::device::Coverage;
use crate::experiment::error::{CompareError, Result};
use crate::experiment::{Doubt, Remark, Tripwire, evidence};
use crate::host::{CodeKey, GpuCode};
use crate::pipeline::{PipelineError, SplitOptions, Variants, list};
use crate::rewrite::RewriteError;
use crate::select::{Keep, Selection, Site};

/// Which code a run gets.
#[derive(Clone, Copy)]
pub enum Variant<'a> {
    Fused,
    /// As the selection says.
    Split,
    Only(&'a [&'a Candidate]),
    /// A thread that reaches one of them traps.
    Trapped(&'a [&'a Candidate]),
}

/// A kernel, by the order in which they were first launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(usize);

/// A selected site of code that was launched.
pub struct Candidate {
    code: CodeKey,
    pub site: Site,
    /// The index of its code section, in a cubin.
    section: Option<usize>,
    /// In the first run, where that is known.
    pub ran: bool,
    /// The first run's last launch that could reach it, or 0.
    pub last_launch: u64,
}

struct Loaded {
    code: GpuCode,
    split: Option<Replacement>,
    variants: Variants,
    /// Those of the selection, once they were asked for.
    sites: OnceLock<Vec<Site>>,
    kernels: FxHashMap<String, KernelId>,
    ran: Coverage,
}

struct Kernel {
    code: CodeKey,
    name: String,
    /// It and the functions that it may call. `None` for all of the code.
    reached: Option<BTreeSet<String>>,
    last_launch: u64,
    /// In the first run, with the kernels that it launched.
    ran: Coverage,
    is_checked: bool,
}

impl Kernel {
    fn reaches(&self, code: CodeKey, function: &str) -> bool {
        self.code == code && self.reached.as_ref().is_none_or(|own| own.contains(function))
    }
}

pub struct Codes {
    /// As the user gave them, but for the GPU, which has chosen the code already.
    options: SplitOptions,
    cache: Option<Cache>,
    loaded: Vec<Loaded>,
    positions: FxHashMap<CodeKey, usize>,
    kernels: Vec<Kernel>,
    /// Whether kernels were launched without our seeing which.
    pub has_unseen_launches: bool,
}

impl Drop for Codes {
    fn drop(&mut self) {
        self.cache.iter().for_each(Cache::trim);
    }
}

impl Codes {
    pub fn new(options: &SplitOptions, cache: Option<Cache>) -> Self {
        let (mut options, (loaded, positions, kernels)) = (options.clone(), Default::default());
        options.selection.archs.clear();
        Self { options, cache, loaded, positions, kernels, has_unseen_launches: false }
    }

    /// For one piece of code, which need not hold all that the selection names.
    fn selection(&self) -> Selection {
        let mut selection = self.options.selection.clone();
        selection.allow_absent = true;
        selection
    }

    /// A kernel that cannot be split only matters once it is launched.
    fn lenient(&self) -> SplitOptions {
        SplitOptions { selection: self.selection(), skip_unsupported: true, ..self.options.clone() }
    }

    fn entry(&mut self, code: &GpuCode) -> &mut Loaded {
        let position = *self.positions.entry(code.key).or_insert(self.loaded.len());
        if position == self.loaded.len() {
            let (split, variants, sites, kernels, ran) = Default::default();
            self.loaded.push(Loaded { code: code.clone(), split, variants, sites, kernels, ran });
        }
        &mut self.loaded[position]
    }

    /// What to load in its place, if anything.
    pub fn load(&mut self, code: &GpuCode, variant: Variant) -> Result<Option<Vec<u8>>> {
        let own = |chosen: &[&Candidate]| {
            let own = chosen.iter().filter(|candidate| candidate.code == code.key);
            Some(Vec::from_iter(own.map(|own| own.site.clone()))).filter(|own| !own.is_empty())
        };
        let (lenient, cache) = (self.lenient(), self.cache.clone());
        // A kernel that was skipped would pass for one that splitting does not change.
        let strict = SplitOptions { skip_unsupported: false, ..lenient.clone() };
        let entry = self.entry(code);
        Ok(match variant {
            Variant::Fused => None,
            Variant::Split => {
                let fresh = || Replacement::of(&code.bytes, &lenient, cache.as_ref());
                let split = entry.split.take().map_or_else(fresh, Ok)?;
                Some(&entry.split.insert(split).bytes).filter(|new| !new.is_empty()).cloned()
            }
            Variant::Only(chosen) => own(chosen)
                .map(|sites| entry.variants.split(&code.bytes, &sites, &strict))
                .transpose()?,
            Variant::Trapped(chosen) => {
                let set = |sites: Vec<_>| Tripwire::TrapAtSites.set(&code.bytes, &sites);
                own(chosen).map(set).transpose()?
            }
        })
    }

    pub fn kernel(&mut self, code: &GpuCode, name: &str) -> KernelId {
        let fresh = KernelId(self.kernels.len());
        if let Some(&known) = self.entry(code).kernels.get(name) {
            return known;
        }
        self.entry(code).kernels.insert(name.into(), fresh);
        let reached = Cubin::parse(&code.bytes).ok().and_then(|cubin| {
            let kernel = cubin.code().iter().find(|own| own.name == name)?;
            let reached = cubin.call_graph().reached_from(kernel.id);
            Some(reached.iter().map(|id| cubin.code()[id.index()].name.to_owned()).collect())
        });
        let (code, name) = (code.key, name.into());
        self.kernels.push(Kernel {
            code,
            name,
            reached,
            last_launch: 0,
            ran: Coverage::default(),
            is_checked: false,
        });
        fresh
    }

    /// The mangled one.
    pub fn name_of(&self, kernel: KernelId) -> &str {
        &self.kernels[kernel.0].name
    }

    /// In the first run.
    pub fn note_launch(&mut self, kernel: KernelId, launch: u64, ran: Option<&Coverage>) {
        let kernel = &mut self.kernels[kernel.0];
        kernel.last_launch = launch;
        if let Some(ran) = ran {
            kernel.ran.add(ran);
            self.loaded[self.positions[&kernel.code]].ran.add(ran);
        }
    }

    /// Whether none of its launches in the first run ran any of them.
    pub fn has_avoided(&self, kernel: KernelId, chosen: &[&Candidate]) -> bool {
        let Kernel { code, ran, .. } = &self.kernels[kernel.0];
        let mut own = chosen.iter().filter(|own| own.code == *code);
        own.all(|own| {
            own.section.is_some_and(|section| !ran.holds(section, own.site.offset.index()))
        })
    }

    /// Fails if the split has left that kernel fused, or with `None` any kernel, unless the user
    /// allows that. Gives what the user should know, the first time.
    pub fn require_split(&mut self, kernel: Option<KernelId>) -> Result<Vec<Remark>> {
        if kernel.is_some_and(|id| std::mem::replace(&mut self.kernels[id.0].is_checked, true)) {
            return Ok(Vec::new());
        }
        let (kernel, lenient) = (kernel.map(|id| &self.kernels[id.0]), self.lenient());
        let (mut refusals, mut remarks) = (Vec::new(), Vec::new());
        for Loaded { code, split, .. } in &mut self.loaded {
            let is_meant = kernel.is_none_or(|kernel| kernel.code == code.key);
            let Some(split) = split.as_mut().filter(|_| is_meant) else { continue };
            let is_reached = |name: &str| kernel.is_none_or(|own| own.reaches(code.key, name));
            let Outline { refused, has_remarks, .. } = &split.outline;
            if !has_remarks && !refused.iter().any(|name| is_reached(name)) {
                continue;
            }
            let report = split.report(&code.bytes, &lenient)?;
            refusals.extend(report.skipped.iter().filter(|own| is_reached(&own.kernel)).cloned());
            remarks.extend(replacement::remarks(report));
        }
        if !refusals.is_empty() && !self.options.skip_unsupported {
            return Err(PipelineError::from(RewriteError::Refused(refusals)).into());
        }
        Ok(remarks.into_iter().chain(refusals.into_iter().map(Remark::Skipped)).collect())
    }

    /// Fails for a kernel, line or site of the selection that none of the code has.
    pub fn require_all_terms(&self) -> Result<()> {
        let (all, mut terms) = (&self.options.selection, Vec::new());
        let mut add = |fill: &dyn Fn(&mut Selection)| {
            let mut alone = Selection::default();
            fill(&mut alone);
            terms.push(alone);
        };
        all.kernels.iter().for_each(|own| add(&|alone| alone.kernels.push(own.clone())));
        all.lines.iter().for_each(|own| add(&|alone| alone.lines.push(own.clone())));
        all.sites.iter().for_each(|own| add(&|alone| alone.sites.push(own.clone())));
        let places = all.keep.iter().filter(|own| !matches!(own, Keep::Math | Keep::None));
        places.for_each(|own| add(&|alone| alone.keep.push(own.clone())));
        for term in terms.iter().filter(|_| !all.allow_absent) {
            let mut listed = self.loaded.iter().map(|own| list(&own.code.bytes, term));
            if let Some(Err(error)) = listed.next()
                && listed.all(|sites| sites.is_err())
            {
                return Err(CompareError::from(error).within("the code that the program loaded"));
            }
        }
        Ok(())
    }

    /// Whether a kernel that was launched is known to reach a site that was split.
    pub fn has_launched_split_code(&self) -> bool {
        self.kernels.iter().any(|kernel| {
            let split = &self.loaded[self.positions[&kernel.code]].split;
            let mut names = split.iter().flat_map(|own| &own.outline.split);
            names.any(|name| kernel.reaches(kernel.code, name))
        })
    }

    pub fn candidates(&self) -> Result<Vec<Candidate>> {
        self.launched_sites(&self.selection())
    }

    /// For where there are no candidates.
    pub fn why_none(&self) -> Result<Doubt> {
        let all = self.launched_sites(&evidence::everything(&Selection::default()))?;
        Ok(evidence::no_site_selected(&Vec::from_iter(all.into_iter().map(|own| own.site))))
    }

    fn launched_sites(&self, selection: &Selection) -> Result<Vec<Candidate>> {
        let mut found = Vec::new();
        for Loaded { code, split, sites, kernels, ran, .. } in &self.loaded {
            if kernels.is_empty() && !self.has_unseen_launches {
                continue;
            }
            let other = OnceLock::new();
            let known = if *selection == self.selection() { sites } else { &other };
            let sites = match known.get() {
                Some(sites) => sites,
                None => list(&code.bytes, selection).map(|sites| known.get_or_init(|| sites))?,
            };
            let cubin = Cubin::parse(&code.bytes).ok();
            let sections = cubin.iter().flat_map(Cubin::code);
            let sections: FxHashMap<_, _> = sections.map(|own| (own.name, own.id)).collect();
            let skipped = BTreeSet::from_iter(split.iter().flat_map(|own| &own.outline.refused));
            for of_function in sites.chunk_by(|a, b| a.kernel == b.kernel) {
                let name = &of_function[0].kernel;
                let has_run = |site: &Site| {
                    sections
                        .get(&**name)
                        .is_some_and(|id| ran.holds(id.index(), site.offset.index()))
                };
                let callers = kernels.values().map(|id| &self.kernels[id.0]);
                let callers = callers.filter(|kernel| kernel.reaches(code.key, name));
                // The graph of calls does not show a launch by a kernel.
                let is_unseen = self.has_unseen_launches || of_function.iter().any(has_run);
                let last = callers.map(|kernel| kernel.last_launch).max();
                let Some(last_launch) = last.or(is_unseen.then_some(u64::MAX)) else { continue };
                let sites = of_function.iter().filter(|_| !skipped.contains(name));
                found.extend(sites.map(|site| Candidate {
                    code: code.key,
                    site: site.clone(),
                    section: sections.get(&**name).map(|id| id.index()),
                    ran: has_run(site),
                    last_launch,
                }));
            }
        }
        Ok(found)
    }

    /// Those that can reach one of the candidates.
    pub fn kernels_with(&self, candidates: &[Candidate]) -> Vec<KernelId> {
        let functions: BTreeSet<_> =
            candidates.iter().map(|own| (own.code, &own.site.kernel)).collect();
        let has_one =
            |kernel: &Kernel| functions.iter().any(|&(code, name)| kernel.reaches(code, name));
        (0..self.kernels.len()).filter(|&n| has_one(&self.kernels[n])).map(KernelId).collect()
    }
}
