//! Splitting a whole file.

use std::path::Path;

use super::entries::{self, Opened};
use super::files::{self, Input};
use super::findings::Findings;
use super::progress::{Meter, Progress};
use super::ptx::{self, Company};
use super::{KernelReport, Report, SplitOptions};
use crate::container::{Container, Edit, Kind, Pieces};
use crate::cubin::{Code, Cubin, Stamp};
use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::rewrite;
use crate::select::{Choice, History, Selector, StillFused};
use crate::verify::verify_cubins;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    pub bytes: Vec<u8>,
    pub report: Report,
}

/// Splits the selected sites of a cubin, fatbin, PTX module, object, archive, shared library or
/// executable. The result is the same at any number of threads.
pub fn split(input: &[u8], options: &SplitOptions) -> Result<Split> {
    let container = Container::parse(input)?;
    let (file, report) = split_container(&container, options, &|_| {})?;
    Ok(Split { bytes: file.map_or_else(|| input.to_vec(), |file| file.to_vec()), report })
}

/// As [`split`], without holding either file in memory. `output` may be `input`; it appears whole
/// or not at all, with the file mode of `input`.
pub fn split_file(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &SplitOptions,
    progress: impl Fn(Progress) + Sync,
) -> Result<Report> {
    let (input, output) = (input.as_ref(), output.as_ref());
    let bytes = Input::open(input)?;
    let in_input = |error: Error| error.within(input.display());
    let container = Container::parse(&bytes).map_err(in_input)?;
    let (file, report) = split_container(&container, options, &progress).map_err(in_input)?;
    match file {
        Some(file) => files::write_with(output, Some(&bytes), |out| file.write_to(out))?,
        // Build systems go by the time of the last change.
        None if input == output => {}
        None => files::write_output(output, &bytes, &bytes)?,
    }
    Ok(report)
}

/// The new file, unless nothing changed.
fn split_container<'a>(
    container: &'a Container,
    options: &SplitOptions,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<(Option<Pieces<'a>>, Report)> {
    if !options.skip_unsupported {
        entries::require_supported_code(container)?;
    }
    let selector = Selector::new(&options.selection);
    let meter = Meter::start(container.entries(), progress);
    let repacked = container.repack(|entry, is_beside_rewritten_cubin| {
        let company = match container.kind() {
            Kind::Ptx => Company::Alone,
            _ if is_beside_rewritten_cubin => Company::BesideRewrittenCubin,
            _ => Company::Other,
        };
        let edited = entries::open(entry, &selector, |opened| match opened {
            Opened::Cubin(cubin) => edit_cubin(cubin, &selector, options),
            Opened::Ptx(module) => ptx::edit(module, company, &selector, options),
            Opened::Uncovered(kind, arch) => {
                Ok((Edit::Keep, Findings { uncovered: vec![(kind, arch)], ..Findings::default() }))
            }
        });
        meter.finish(entry);
        edited
    })?;
    entries::require_all_terms(container, &selector)?;
    let findings = repacked.results.into_iter().fold(Findings::default(), Findings::merge);
    let report = findings.into_report(container, &repacked.notes, options);
    Ok((repacked.changed.then_some(repacked.file), report))
}

fn edit_cubin(
    cubin: &Cubin,
    selector: &Selector,
    options: &SplitOptions,
) -> Result<(Edit, Findings)> {
    let (history, mut choices) = selector.choose(cubin)?;
    let mut findings = Findings {
        split_alike: (history == History::SplitAlike).into(),
        split_otherwise: (history == History::SplitOtherwise).into(),
        ..Findings::default()
    };
    let mut kernels: Vec<_> =
        cubin.code().iter().map(|code| untouched(code, cubin.arch())).collect();
    let mut edit = Edit::Keep;
    if choices.iter().any(|choice| !choice.sites.is_empty()) {
        return Err(Error::Unsupported("the rewriter is not built yet".into()));
    }

    let report = &mut findings.report;
    for (kernel, Choice { sites, fused }) in kernels.into_iter().zip(choices) {
        report.split += sites.len();
        report.kept += fused.sites();
        report.math_split += sites.iter().filter(|site| site.math.is_some()).count();
        report.fused += fused;
        if !sites.is_empty() || fused != StillFused::default() {
            report.kernels.push(KernelReport { split: sites.len(), kept: fused.sites(), ..kernel });
        }
    }
    Ok((edit, findings))
}

fn untouched(code: &Code, arch: Arch) -> KernelReport {
    KernelReport {
        name: code.name.to_owned(),
        arch,
        split: 0,
        kept: 0,
        registers_before: code.registers,
        registers_after: code.registers,
        size_before: code.bytes.len(),
        size_after: code.bytes.len(),
        spills: 0,
    }
}
