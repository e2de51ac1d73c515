//! Splitting a whole file.

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use super::entries::{self, Opened};
use super::error::{PipelineError, Result};
use super::files::{self, Input, Staged};
use super::findings::Findings;
use super::progress::{Meter, Progress};
use super::{KernelReport, PtxPolicy, Report, SplitOptions, ptx};
use crate::container::{Container, Content, Edit, EntryError, Kind, Pieces};
use crate::cubin::{Cubin, Stamp};
use crate::isa::{Arch, Offset, Target};
use crate::math;
use crate::rewrite::{self, Occupancy, Refusal, Remedy, RewriteError, Rewritten};
use crate::select::{Choice, History, Selector, StillFused};
use crate::verify::verify_cubins;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    pub bytes: Vec<u8>,
    pub report: Report,
}

pub fn split(input: &[u8], options: &SplitOptions) -> Result<Split> {
    let container = Container::parse(input)?;
    let (file, report) = split_container(&container, options, &|_| {}, None)?;
    Ok(Split { bytes: file.map_or_else(|| input.to_vec(), |file| file.to_vec()), report })
}

pub fn split_file(
    input: &Path,
    output: &Path,
    options: &SplitOptions,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Report> {
    let bytes = Input::open(input)?;
    let in_input = |error: PipelineError| error.within(input.display());
    let container = Container::parse(&bytes).map_err(|error| in_input(error.into()))?;
    let staged = OnceLock::new();
    let stage = |new: &[u8]| {
        staged.get_or_init(|| {
            Staged::write(output, Some(&bytes), new.len(), |out| out.write_all(new))
        });
    };
    // A bare cubin is the whole output, so it can go to the disk while it is being verified.
    let is_replaceable = files::is_replaceable(output, &bytes)?;
    let early = (container.kind() == Kind::Cubin && is_replaceable).then_some(&stage as _);
    let (file, mut report) =
        split_container(&container, options, progress, early).map_err(in_input)?;
    if let Some(staged) = staged.into_inner().filter(|_| file.is_some()) {
        drop(file);
        drop(container);
        // Each takes the system a while.
        let (notes, ()) = rayon::join(|| staged?.commit(), || drop(bytes));
        report.notes.extend(notes?);
        return Ok(report);
    }
    let notes = match file {
        Some(file) => {
            files::write_with(output, Some(&bytes), file.len(), |out| file.write_to(out))?
        }
        // Build systems go by the time of the last change.
        None if bytes.is_at(output) => Vec::new(),
        None => files::write_output(output, &bytes, Some(&bytes))?,
    };
    report.notes.extend(notes);
    Ok(report)
}

/// Is shown each new cubin before that is known to be right, on a thread that is free to block.
type Preview<'p> = Option<&'p (dyn Fn(&[u8]) + Sync)>;

/// The new file, unless nothing changed.
fn split_container<'a>(
    container: &'a Container,
    options: &SplitOptions,
    progress: &(dyn Fn(Progress) + Sync),
    preview: Preview,
) -> Result<(Option<Pieces<'a>>, Report)> {
    if !options.skip_unsupported {
        entries::require_supported_code(container)?;
    }
    if container.entries().iter().any(|entry| entry.content() == Content::Cubin) {
        math::prepare();
    }
    let selector = Selector::new(&options.selection, container)?;
    let meter = Meter::start(container.entries(), progress);
    let repacked = container.repack(|entry, is_beside_rewritten_cubin| {
        let index = container.index_of(entry);
        let is_ptx = entry.content() == Content::Ptx;
        if is_ptx && is_beside_rewritten_cubin && options.ptx == PtxPolicy::Drop {
            let mut findings = Findings::default();
            findings.report.ptx.dropped = 1;
            meter.finish(entry);
            return Ok((Edit::Drop, findings));
        }
        let mut edited = entries::open(index, &selector, |opened| match opened {
            Opened::Cubin(cubin) => edit_cubin(index, cubin, &selector, options, preview),
            Opened::Ptx(module) => ptx::edit(index, module, &selector, options.ptx),
            Opened::Uncovered(..) if entry.is_blank() => Ok((Edit::Keep, Findings::default())),
            Opened::Uncovered(kind, arch) => {
                Ok((Edit::Keep, Findings { uncovered: vec![(kind, arch)], ..Findings::default() }))
            }
        });
        if let Err(PipelineError::Unverified(faults)) = &mut edited {
            entries::locate(faults, entry);
        }
        meter.finish(entry);
        edited
    })?;
    entries::require_all_terms(&selector)?;
    let findings = repacked.results.into_iter().fold(Findings::default(), Findings::merge);
    let report = findings.into_report(&selector, &repacked.notes);
    Ok((repacked.changed.then_some(repacked.file), report))
}

fn edit_cubin(
    entry: usize,
    cubin: &Cubin,
    selector: &Selector,
    options: &SplitOptions,
    preview: Preview,
) -> Result<(Edit, Findings)> {
    let (history, mut choices) = selector.choose(entry, cubin)?;
    let mut findings = Findings {
        split_alike: (history == History::SplitAlike).into(),
        split_otherwise: (history == History::SplitOtherwise).into(),
        ..Findings::default()
    };
    let mut sites: Vec<Vec<_>> = choices.iter().map(Choice::offsets).collect();
    let mut stranded = Vec::new();
    if let Some(gpu) = selector.stranded_gpu(entry) {
        stranded = refuse_for(gpu, cubin, &mut sites)?;
        if !stranded.is_empty() && !options.skip_unsupported {
            return Err(RewriteError::Refused(stranded).into());
        }
    }
    let how = options.for_rewriter();
    let Rewritten { changes, figures, skipped } = rewrite::rewrite(cubin, &sites, &how)?;
    let bytes = OnceLock::new();
    let (finished, labelled) = std::thread::scope(|threads| {
        let finish = || {
            let Some(changes) = changes else { return Ok(()) };
            let new = changes.apply(&Stamp::new(selector.stamp(entry, cubin)))?;
            let new: &Vec<u8> = bytes.get_or_init(|| new);
            if let Some(preview) = preview {
                threads.spawn(move || preview(new));
            }
            if options.verify { require_no_faults(cubin, new) } else { Ok(()) }
        };
        // Putting the cubin together takes one thread, so the labels are left for the others.
        rayon::join(finish, || selector.label(cubin, &mut choices))
    });
    finished?;
    labelled?;
    let edit = bytes.into_inner().map_or(Edit::Keep, Edit::Replace);
    if selector.is_repeat(entry) {
        return Ok((edit, Findings::default()));
    }

    let target = cubin.target()?;
    let report = &mut findings.report;
    report.skipped = [skipped, stranded].concat();
    report.cubins = usize::from(!cubin.code().is_empty());
    for ((code, figures), mut choice) in cubin.code().iter().zip(figures).zip(choices) {
        if figures.split == 0 {
            choice.skip();
        }
        let Choice { sites, math, fused } = choice;
        report.split += sites.len();
        report.kept += fused.sites();
        report.math_split += math.sites();
        report.fused += fused;
        if !sites.is_empty() || fused != StillFused::default() {
            let kernel = KernelReport {
                name: code.name.to_owned(),
                arch: cubin.arch(),
                split: sites.len(),
                kept: fused.sites(),
                registers_before: code.registers,
                registers_after: figures.registers,
                size_before: code.bytes.len(),
                size_after: figures.size,
                spills: figures.spills,
            };
            findings.occupancy.extend(occupancy_loss(&kernel, target));
            report.kernels.push(kernel);
        }
    }
    Ok((edit, findings))
}

/// Takes away the sites of each kernel, which `gpu` could not load once they were split.
fn refuse_for(gpu: Arch, cubin: &Cubin, sites: &mut [Vec<Offset>]) -> Result<Vec<Refusal>> {
    let (arch, target) = (cubin.arch(), cubin.target()?);
    let refusals = cubin.code().iter().zip(sites).filter_map(|(code, sites)| {
        let offset = *std::mem::take(sites).first()?;
        let reason =
            format!("{gpu} may not load this code once it is split, and has no PTX to turn to");
        Some(Refusal::new(code, (arch, target), offset, reason, Remedy::BuildFor(gpu)))
    });
    Ok(refusals.collect())
}

pub(super) fn require_no_faults(original: &Cubin, new: &[u8]) -> Result<()> {
    let faults = verify_cubins(original, &Cubin::parse(new)?)?;
    if faults.is_empty() { Ok(()) } else { Err(PipelineError::Unverified(faults)) }
}

fn occupancy_loss(kernel: &KernelReport, target: &Target) -> Option<String> {
    let KernelReport { name, arch, registers_before, registers_after, .. } = kernel;
    let [before, after] = [registers_before, registers_after].map(|&n| Occupancy::of(n, target));
    let loss = if after.largest_block < before.largest_block {
        format!(
            "its largest block from {} to {} threads",
            before.largest_block, after.largest_block
        )
    } else if after.warps < before.warps {
        format!("its occupancy from {} to {} warps", before.warps, after.warps)
    } else {
        return None;
    };
    Some(format!(
        "{name} ({arch}) now has {registers_after} registers, not {registers_before}, which lowers {loss}"
    ))
}
