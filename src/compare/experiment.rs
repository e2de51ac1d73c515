//! One kernel and launch, ready to be run with any of its sites split.

use std::cell::Cell;

use super::baseline::{Baseline, check_sizes};
use super::locate::{Located, locate};
use super::{Options, Run};
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::isa::fused::Precision;
use crate::launch::{Backend, Launch, Outcome};
use crate::pipeline::{Split, SplitOptions, list, split};
use crate::select::{Selection, Site};

pub(super) fn split_only<'s>(
    input: &[u8],
    sites: impl IntoIterator<Item = &'s Site>,
    options: &SplitOptions,
) -> Result<Split> {
    split(input, &SplitOptions { selection: Selection::exactly(sites), ..options.clone() })
}

pub(super) struct Experiment<'a> {
    pub cubin: Vec<u8>,
    pub arch: Arch,
    /// With the kernel's mangled name.
    pub launch: Launch,
    pub backend: &'a dyn Backend,
    /// The selected sites of the kernel and of the functions that it calls.
    pub sites: Vec<Site>,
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
        let Located { cubin: bytes, arch, kernel, backend, mut notes } =
            locate(input, &launch.kernel, &selection.archs, backends)?;
        let launch = Launch { kernel, ..launch.clone() };
        let cubin = Cubin::parse(&bytes)?;
        let (own, others): (Vec<_>, Vec<_>) = cubin
            .code()
            .iter()
            .filter(|code| code.is_kernel)
            .partition(|code| code.name == launch.kernel);
        let checked = own.iter().try_for_each(|code| launch.check(code));
        checked.map_err(|error| error.within(crate::demangle(&launch.kernel)))?;
        check_references(&launch, options)?;

        // As a glob, the name `f` also matches the kernel `ns::f`.
        let own_sites = |selection: &Selection| -> Result<Vec<Site>> {
            let mut sites = list(&bytes, selection)?;
            sites.retain(|site| others.iter().all(|other| other.name != site.kernel));
            Ok(sites)
        };
        selection.kernels = vec![launch.kernel.clone()];
        selection.archs.clear();
        let sites = own_sites(&selection)?;
        let mut everything = Selection::default();
        (everything.kernels, everything.ops) = (selection.kernels.clone(), Precision::ALL.to_vec());
        notes.extend(other_precisions(&own_sites(&everything)?, &selection));
        if !cubin.stamps()?.is_empty() {
            notes.push("the input was split before, and \"fused\" means the input as it is".into());
        }
        // A kernel that was skipped would pass for one that splitting does not change.
        let options = SplitOptions { skip_unsupported: false, ..options.split.clone() };
        let runs = Cell::new(0);
        Ok(Self { cubin: bytes, arch, launch, backend, sites, notes, runs, options, progress })
    }

    pub fn split<'s>(&self, sites: impl IntoIterator<Item = &'s Site>) -> Result<Split> {
        split_only(&self.cubin, sites, &self.options)
    }

    pub fn run_original(&self) -> Result<Baseline> {
        let run = || self.run(&self.cubin, 0);
        let first = run()?;
        let again = (!self.backend.is_deterministic()).then(run).transpose()?;
        Ok(Baseline::new(&self.launch, first, again.as_ref()))
    }

    pub fn run_split(&self, variant: &Split) -> Result<Outcome> {
        self.run(&variant.bytes, variant.report.split)
            .map_err(|error| error.within("the original ran, but the split code did not"))
    }

    fn run(&self, cubin: &[u8], split: usize) -> Result<Outcome> {
        self.runs.update(|runs| runs + 1);
        (self.progress)(Run { number: self.runs.get(), split });
        check_sizes(&self.launch, self.backend.run(cubin, &self.launch)?)
    }
}

fn other_precisions(all: &[Site], selection: &Selection) -> impl Iterator<Item = String> {
    Precision::ALL.into_iter().filter(|&op| !selection.takes(op)).filter_map(|op| {
        let mut sites = all.iter().filter(|site| site.precision == op).peekable();
        let mnemonic = &sites.peek().copied()?.op;
        Some(format!("{} {mnemonic} stay fused; add {op} to `--ops` to split them", sites.count()))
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
