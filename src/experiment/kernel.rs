//! One kernel and its launch as a subject.

use std::cell::Cell;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::baseline::Baseline;
use super::bisect::search;
use super::error::{CompareError, Result};
use super::locate::{Located, locate};
use super::subject::{Finding, Subject, Survey};
use super::{
    Bisection, Comparison, Doubt, Options, Remark, Run, Tripwire, Verdict, evidence, split_only,
    truth, variables,
};
use crate::container::EntryError;
use crate::cubin::Cubin;
use crate::device::{Abort, Device};
use crate::emu::Emulator;
use crate::isa::Arch;
use crate::launch::{Launch, Outcome};
use crate::pipeline::{Split, SplitOptions, Variants, list_entry};
use crate::select::{Selection, Site, demangle};

/// Beside the inputs: the results of two runs, and what a running kernel has written.
const COPIES_OF_BUFFERS: usize = 3;
/// Of the buffers of all variants that run side by side.
const MOST_BYTES_SIDE_BY_SIDE: usize = 512 << 20;

const DID_NOT_RUN: &str = "the split code did not run";

pub fn compare(
    input: &[u8],
    launch: &Launch,
    devices: &[&dyn Device],
    options: &Options,
    progress: &dyn Fn(Run),
) -> Result<Comparison> {
    let mut subject = OneKernel::prepare(input, launch, devices, options, progress)?;
    subject.survey()?;
    Ok(subject.into_comparison())
}

pub fn bisect(
    input: &[u8],
    launch: &Launch,
    devices: &[&dyn Device],
    options: &Options,
    progress: &dyn Fn(Run),
) -> Result<Bisection> {
    let mut subject = OneKernel::prepare(input, launch, devices, options, progress)?;
    let mut bisection = search(&mut subject, options, 0)?;
    let comparison = subject.into_comparison();
    if (&comparison.verdict, &bisection.verdict) == (&Verdict::Different, &Verdict::Same) {
        bisection.verdict = Verdict::Inconclusive(Doubt::Unrepeatable);
    }
    bisection.notes.splice(..0, comparison.notes.iter().cloned());
    Ok(Bisection { comparison: Some(comparison), ..bisection })
}

pub(super) struct OneKernel<'a> {
    pub cubin: Vec<u8>,
    pub arch: Arch,
    /// With the kernel's mangled name.
    pub launch: Launch,
    pub device: &'a dyn Device,
    /// The selected sites of the kernel and of the functions that it calls.
    pub sites: Vec<Site>,
    /// Its other sites.
    pub unselected: Vec<Site>,
    pub notes: Vec<Remark>,
    runs: Cell<usize>,
    options: &'a Options,
    /// From the last survey.
    surveyed: Option<(Comparison, Baseline)>,
    variants: Variants,
    /// By their sites, the variants that have run and have not been asked for yet.
    foreseen: FxHashMap<Vec<usize>, Result<Option<Finding>>>,
    progress: &'a dyn Fn(Run),
}

impl<'a> OneKernel<'a> {
    /// Checks all that can be checked before a run.
    fn prepare(
        input: &[u8],
        launch: &Launch,
        devices: &[&'a dyn Device],
        options: &'a Options,
        progress: &'a dyn Fn(Run),
    ) -> Result<Self> {
        let devices = &truth::devices_for(options, devices)?;
        let mut selection = options.split.selection.clone();
        let Located { entry, cubin: bytes, arch, kernel, device, mut notes } =
            locate(input, &launch.kernel, &selection, devices)?;
        let mut launch = Launch { kernel, ..launch.clone() };
        let cubin = Cubin::parse(&bytes)?;
        notes
            .extend(variables::resolve(&mut launch.symbols, &cubin)?.into_iter().map(Remark::from));
        let (own, others): (Vec<_>, Vec<_>) = cubin
            .code()
            .iter()
            .filter(|code| code.is_kernel)
            .partition(|code| code.name == launch.kernel);
        let gpu = if let [only] = selection.archs[..] { only } else { arch };
        let checked = own.iter().try_for_each(|code| launch.check(&cubin, code, gpu));
        checked.map_err(|error| CompareError::from(error).within(demangle(&launch.kernel)))?;
        check_references(&launch, options)?;
        check_memory(&launch)?;

        // As a glob, the name `f` also matches the kernel `ns::f`.
        let own_sites = |selection: &Selection| -> Result<Vec<Site>> {
            let mut sites = list_entry(input, entry, selection)?;
            sites.retain(|site| others.iter().all(|other| other.name != site.kernel));
            Ok(sites)
        };
        selection.kernels = vec![launch.kernel.clone()];
        selection.archs.clear();
        let sites = own_sites(&selection)?;
        let chosen: FxHashSet<_> = sites.iter().map(|site| (&site.kernel, site.offset)).collect();
        let mut unselected = own_sites(&evidence::everything(&selection))?;
        unselected.retain(|site| !chosen.contains(&(&site.kernel, site.offset)));
        if !cubin.stamps()?.is_empty() {
            notes.push(
                "the input was split before, and \"fused\" means the input as it is"
                    .to_owned()
                    .into(),
            );
        }
        let runs = Cell::new(0);
        Ok(Self {
            cubin: bytes,
            arch,
            launch,
            device,
            sites,
            unselected,
            notes,
            runs,
            options,
            surveyed: None,
            variants: Variants::default(),
            foreseen: FxHashMap::default(),
            progress,
        })
    }

    pub fn split<'s>(&self, sites: impl IntoIterator<Item = &'s Site>) -> Result<Split> {
        split_only(&self.cubin, sites, &self.strict())
    }

    /// A kernel that was skipped would pass for one that splitting does not change.
    fn strict(&self) -> SplitOptions {
        SplitOptions { skip_unsupported: false, ..self.options.split.clone() }
    }

    pub fn run_original(&self) -> Result<Result<Outcome, Abort>> {
        self.run(&self.cubin, 0, None)
    }

    pub fn run_split(&self, variant: &Split) -> Result<Result<Outcome, Abort>> {
        self.run(&variant.bytes, variant.report.split, None)
            .map_err(|error| error.within(DID_NOT_RUN))
    }

    /// Whether any selected site runs, for a device that cannot watch.
    pub fn trips_at_sites(&self) -> Result<bool> {
        let tripwire = Tripwire::TrapAtSites;
        Ok(self.run(&tripwire.set(&self.cubin, &self.sites)?, 0, Some(tripwire))?.is_err())
    }

    fn run(
        &self,
        cubin: &[u8],
        split: usize,
        tripwire: Option<Tripwire>,
    ) -> Result<Result<Outcome, Abort>> {
        self.count_run(split, tripwire);
        let is_original = split == 0 && tripwire.is_none();
        Ok(self.launch.attempt(self.device, cubin, is_original)?)
    }

    fn count_run(&self, split: usize, tripwire: Option<Tripwire>) {
        self.runs.update(|runs| runs + 1);
        (self.progress)(Run { number: self.runs.get(), split, tripwire });
    }

    /// What splits some sites, runs that on a device and judges it. Several threads can share it.
    fn trial(&self) -> impl Fn(&dyn Device, &[usize]) -> Result<Option<Finding>> + Sync {
        let Self { cubin, launch, sites, variants, options, surveyed, .. } = self;
        let (comparison, baseline) = surveyed.as_ref().expect("a survey comes first");
        let strict = self.strict();
        move |device, chosen| {
            let bytes = variants.split(cubin, chosen.iter().map(|&site| &sites[site]), &strict)?;
            let ending = launch.attempt(device, &bytes, false);
            let ending = ending.map_err(|error| CompareError::from(error).within(DID_NOT_RUN))?;
            comparison.finding(baseline, ending.as_ref(), options)
        }
    }

    fn into_comparison(self) -> Comparison {
        self.surveyed.expect("every experiment starts with a survey").0
    }
}

impl Subject for OneKernel<'_> {
    fn sites(&self) -> &[Site] {
        &self.sites
    }

    fn is_deterministic(&self) -> bool {
        self.device.is_deterministic()
    }

    fn runs(&self) -> usize {
        self.runs.get()
    }

    fn survey(&mut self) -> Result<Survey> {
        let surveyed = Comparison::of(self, self.options)?;
        self.foreseen.clear();
        let (found, _) = self.surveyed.insert(surveyed);
        let finding = Finding { effect: found.exceeded, abort: found.abort.clone() };
        Ok(Survey { verdict: found.verdict.clone(), finding, ran: found.ran.clone() })
    }

    fn vary(&mut self, sites: &[usize]) -> Result<Option<Finding>> {
        self.count_run(sites.len(), None);
        self.foreseen.remove(sites).unwrap_or_else(|| self.trial()(self.device, sites))
    }

    fn foresee(&mut self, mut variants: Vec<Vec<usize>>) {
        let Some(emulator) = Emulator::behind(self.device) else { return };
        let room = MOST_BYTES_SIDE_BY_SIDE / bytes_of(&self.launch).max(1);
        if self.foreseen.contains_key(&variants[0]) {
            return;
        }
        variants.retain(|sites| !self.foreseen.contains_key(sites));
        variants.truncate(room.min(rayon::current_num_threads()));
        if variants.len() > 1 {
            let trial = self.trial();
            let findings: Vec<_> =
                variants.par_iter().map(|sites| trial(emulator, sites)).collect();
            drop(trial);
            self.foreseen.extend(variants.into_iter().zip(findings));
        }
    }
}

fn bytes_of(launch: &Launch) -> usize {
    launch.buffers().map(|(_, buffer)| buffer.bytes().len()).sum()
}

/// Asks for the memory once at the start, since running out of it later would abort the process.
fn check_memory(launch: &Launch) -> Result<()> {
    let buffers = bytes_of(launch);
    let mut room = Vec::<u8>::new();
    let more = COPIES_OF_BUFFERS * buffers;
    let reserved = room.try_reserve_exact(more);
    std::hint::black_box(&room);
    reserved.or(Err(CompareError::OutOfMemory { buffers, more }))
}

fn check_references(launch: &Launch, options: &Options) -> Result<()> {
    for (n, &(arg, ref reference)) in options.references.iter().enumerate() {
        let (given, buffer) =
            (reference.count(), launch.buffers().find(|&(position, _)| position == arg));
        return Err(match buffer.map(|(_, buffer)| buffer.count()) {
            _ if options.references[..n].iter().any(|&(other, _)| other == arg) => {
                CompareError::RepeatedReference { arg }
            }
            Some(wanted) if wanted == given => continue,
            Some(wanted) => CompareError::ReferenceSize { arg, given, wanted },
            None => {
                let buffers = launch.buffers().map(|(position, _)| position).collect();
                CompareError::ReferenceToValue { arg, buffers }
            }
        });
    }
    Ok(())
}
