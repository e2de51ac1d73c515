//! One kernel and launch, ready to be run with any of its sites split.

use std::cell::Cell;

use rustc_hash::FxHashSet;

use super::array::check_sizes;
use super::locate::{Located, locate};
use super::{Options, Run, Tripwire, evidence, variables};
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::launch::{Abort, Backend, Launch, Outcome};
use crate::pipeline::{Split, SplitOptions, list_entry, split};
use crate::select::{Selection, Site};

/// Beside the inputs: the results of two runs, and what a running kernel has written.
const COPIES_OF_BUFFERS: usize = 3;

pub(super) fn split_only<'s>(
    input: &[u8],
    sites: impl IntoIterator<Item = &'s Site>,
    options: &SplitOptions,
) -> Result<Split> {
    Ok(split(input, &SplitOptions { selection: Selection::exactly(sites), ..options.clone() })?)
}

pub(super) struct Experiment<'a> {
    pub cubin: Vec<u8>,
    pub arch: Arch,
    /// With the kernel's mangled name.
    pub launch: Launch,
    pub backend: &'a dyn Backend,
    /// The selected sites of the kernel and of the functions that it calls.
    pub sites: Vec<Site>,
    /// Its other sites.
    pub unselected: Vec<Site>,
    pub notes: Vec<String>,
    pub runs: Cell<usize>,
    options: SplitOptions,
    progress: &'a dyn Fn(Run),
}

impl<'a> Experiment<'a> {
    /// Checks all that can be checked before a run.
    pub fn prepare(
        input: &[u8],
        launch: &Launch,
        backends: &[&'a dyn Backend],
        options: &Options,
        progress: &'a dyn Fn(Run),
    ) -> Result<Self> {
        let mut selection = options.split.selection.clone();
        let Located { entry, cubin: bytes, arch, kernel, backend, mut notes } =
            locate(input, &launch.kernel, &selection, backends)?;
        let mut launch = Launch { kernel, ..launch.clone() };
        let cubin = Cubin::parse(&bytes)?;
        notes.extend(variables::resolve(&mut launch.symbols, &cubin)?);
        let (own, others): (Vec<_>, Vec<_>) = cubin
            .code()
            .iter()
            .filter(|code| code.is_kernel)
            .partition(|code| code.name == launch.kernel);
        let gpu = if let [only] = selection.archs[..] { only } else { arch };
        let checked = own.iter().try_for_each(|code| launch.check(&cubin, code, gpu));
        checked.map_err(|error| error.within(crate::demangle(&launch.kernel)))?;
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
            notes.push("the input was split before, and \"fused\" means the input as it is".into());
        }
        // A kernel that was skipped would pass for one that splitting does not change.
        let options = SplitOptions { skip_unsupported: false, ..options.split.clone() };
        let runs = Cell::new(0);
        Ok(Self {
            cubin: bytes,
            arch,
            launch,
            backend,
            sites,
            unselected,
            notes,
            runs,
            options,
            progress,
        })
    }

    pub fn split<'s>(&self, sites: impl IntoIterator<Item = &'s Site>) -> Result<Split> {
        split_only(&self.cubin, sites, &self.options)
    }

    pub fn run_original(&self) -> Result<Result<Outcome, Abort>> {
        self.run(&self.cubin, 0, None)
    }

    pub fn run_split(&self, variant: &Split) -> Result<Result<Outcome, Abort>> {
        self.run(&variant.bytes, variant.report.split, None)
            .map_err(|error| error.within("the split code did not run"))
    }

    /// Whether any selected site runs, for a back end that cannot watch.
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
        self.runs.update(|runs| runs + 1);
        (self.progress)(Run { number: self.runs.get(), split, tripwire });
        match self.backend.attempt(cubin, &self.launch)? {
            Ok(outcome) => check_sizes(&self.launch, outcome).map(Ok),
            Err(abort) => Ok(Err(abort)),
        }
    }
}

/// Asks for the memory once at the start, since running out of it later would abort the process.
fn check_memory(launch: &Launch) -> Result<()> {
    let buffers: usize = launch.buffers().map(|(_, buffer)| buffer.bytes().len()).sum();
    let mut room = Vec::<u8>::new();
    let reserved = room.try_reserve_exact(COPIES_OF_BUFFERS * buffers);
    std::hint::black_box(&room);
    reserved.map_err(|_| {
        Error::input(format!(
            "there is not enough memory: buffers of {} MiB may need {} MiB more; use smaller ones",
            buffers >> 20,
            (COPIES_OF_BUFFERS * buffers) >> 20
        ))
    })
}

fn check_references(launch: &Launch, options: &Options) -> Result<()> {
    for (n, (arg, reference)) in options.references.iter().enumerate() {
        let buffer = launch.buffers().find(|(position, _)| position == arg);
        let problem = match buffer.map(|(_, buffer)| buffer.count()) {
            _ if options.references[..n].iter().any(|(other, _)| other == arg) => {
                "is given twice".into()
            }
            Some(count) if count == reference.count() => continue,
            Some(count) => {
                format!("has {} elements, but the buffer has {count}", reference.count())
            }
            None => {
                let buffers: Vec<_> = launch.buffers().map(|(position, _)| position).collect();
                format!("names no buffer; counting from 0, the buffers are arguments {buffers:?}")
            }
        };
        return Err(Error::input(format!("the reference for argument {arg} {problem}")));
    }
    Ok(())
}
