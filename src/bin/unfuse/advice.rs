//! Which flags to try. The library knows of none, so its errors, refusals and notes get them here.

use unfuse::compare::{Bisection, Comparison, Remark};
use unfuse::device::{Abort, Limit};
use unfuse::error::{
    CompareError, ContainerError, DeviceError, HostError, PipelineError, SelectError,
    ToolchainError,
};
use unfuse::programs::ProgramComparison;
use unfuse::{Cause, Error, Note, Refusal, Remedy, Report, SelectionNote};

const PTX_POLICIES: &str = "`--ptx keep` to leave the PTX fused, or `--ptx drop` to remove it";

/// The message of a failed command, with what to do about it.
pub fn explain(error: &mut anyhow::Error) -> String {
    let advice = match error.downcast_mut() {
        Some(Error::Input(cause) | Error::Unsupported(cause)) => on_cause(cause),
        Some(Error::Refused(refusals)) => {
            refusals.iter_mut().for_each(reword_refusal);
            let skip = "\n--skip-unsupported leaves them fused, and with --json lists them all";
            (refusals.len() > 1).then(|| skip.into())
        }
        _ => None,
    };
    format!("{error:#}{}", advice.unwrap_or_default())
}

fn on_cause(cause: &Cause) -> Option<String> {
    let advice: String = match cause.innermost() {
        Cause::Container(ContainerError::NoRoom { .. }) => {
            "split less of it with --arch or --kernel, or try --ptx drop".into()
        }
        Cause::Select(SelectError::CopyInBuild { .. }) => {
            "select by --line, or build with plain nvcc and split the result".into()
        }
        Cause::Select(SelectError::InexactInPtx { arch, has_cubin, has_lines, .. }) => {
            let gpu = format!("`--arch {arch}` to split only what that GPU loads, ");
            let gpu = if *has_cubin { &gpu } else { "" };
            let rebuild = if *has_lines { "" } else { " (after a build with -lineinfo)" };
            format!("give {gpu}`--line` in place of the ID{rebuild}, {PTX_POLICIES}")
        }
        Cause::Pipeline(PipelineError::DropsEverything) => "leave out `--ptx drop`".into(),
        Cause::Pipeline(PipelineError::UncopyablePtx { is_bare: true, .. }) => {
            "select by `--line` alone, or compile it to a cubin with ptxas and split that".into()
        }
        Cause::Pipeline(PipelineError::UncopyablePtx { .. }) => format!(
            "select by `--line` alone, or give `--arch` with a GPU that a cubin fits, {PTX_POLICIES}"
        ),
        Cause::Toolchain(ToolchainError::SiteBeforeLink) => {
            "select by --line, or build with plain nvcc and split the linked file".into()
        }
        Cause::Compare(CompareError::UnnamedKernel { .. }) => {
            return Some("\nname one with `--kernel`".into());
        }
        Cause::Compare(CompareError::NoDevice { .. }) => "or try another `--device`".into(),
        Cause::Compare(CompareError::Aborted(abort) | CompareError::NearLimit(abort)) => {
            on_abort(abort)?.into()
        }
        Cause::Host(HostError::NoCode { gpu: Some(_), .. }) => "or leave out `--arch`".into(),
        Cause::Host(error) if error.needs_gpu() => {
            "on a machine with a GPU, `--device gpu` runs it".into()
        }
        Cause::Host(HostError::Outgrown { kernel }) => format!(
            "leave it out with `--kernel`, or split less of it with `--line`; `unfuse list --kernel {kernel}` shows its lines"
        ),
        Cause::Device(DeviceError::Unsupported(_)) => "run it on a GPU (--device gpu)".into(),
        _ => return None,
    };
    Some(format!("; {advice}"))
}

fn on_abort(abort: &Abort) -> Option<&'static str> {
    match abort.limit? {
        Limit::Budget => Some("`--budget` raises it"),
        Limit::Time => Some("if it does not hang, raise `--timeout`"),
        Limit::SharedMemory => Some("`--shared` adds dynamic shared memory"),
        _ => None,
    }
}

fn reword_abort(abort: &mut Abort) {
    abort.message.extend(on_abort(abort).map(|advice| format!("; {advice}")));
}

pub fn reword_remark(remark: &mut Remark) {
    match remark {
        Remark::Split(note) => reword_note(note),
        Remark::Skipped(refusal) => reword_refusal(refusal),
        Remark::OtherBuilds { .. } => {
            *remark = format!("{remark}, and `--arch` picks another").into()
        }
        Remark::OtherFiles(_) => {
            *remark = format!("{remark}; `--output FILE` compares a file").into()
        }
        Remark::Copies { .. } => *remark = format!("{remark}, and `--site` picks another").into(),
        _ => {}
    }
}

pub fn reword_comparison(comparison: &mut Comparison) {
    comparison.abort.iter_mut().for_each(reword_abort);
    comparison.notes.iter_mut().for_each(reword_remark);
}

pub fn reword_program(comparison: &mut ProgramComparison) {
    comparison.abort.iter_mut().for_each(reword_abort);
    comparison.notes.iter_mut().for_each(reword_remark);
}

pub fn reword_bisection(bisection: &mut Bisection) {
    bisection.program.iter_mut().for_each(reword_program);
    bisection.comparison.iter_mut().for_each(reword_comparison);
    bisection.sets.iter_mut().flat_map(|set| &mut set.abort).for_each(reword_abort);
    bisection.notes.iter_mut().for_each(reword_remark);
}

/// Changes the report itself, so that its JSON says the same as its text.
pub fn reword_report(report: &mut Report) {
    report.skipped.iter_mut().for_each(reword_refusal);
    report.notes.iter_mut().for_each(reword_note);
}

fn reword_refusal(refusal: &mut Refusal) {
    let Refusal { kernel, arch, offset, .. } = &*refusal;
    refusal.advice = match refusal.remedy {
        Remedy::KeepSite => format!("--keep {kernel}+{offset} leaves this site fused"),
        Remedy::SkipKernel => "--skip-unsupported leaves this kernel fused".into(),
        Remedy::BuildFor(_) => format!("{} with `--arch {arch}`", refusal.advice),
        _ => return,
    };
}

/// A selection prints as its flags.
fn reword_note(note: &mut Note) {
    let message = &note.message;
    note.message = match &note.about_selection {
        Some(SelectionNote::OnlyMath) => format!("{message}, which only `--keep none` splits"),
        Some(SelectionNote::NoMatch(selection)) => {
            format!("nothing to split: no site matches `{selection}`")
        }
        Some(SelectionNote::AlreadySplit(selection)) => {
            format!("already split with `{selection}`, so nothing changed")
        }
        Some(SelectionNote::PartlySplit { selection, cubins }) => {
            format!("cubins already split with `{selection}`, and unchanged: {cubins}")
        }
        Some(SelectionNote::OrinLoadsOthers) => {
            format!("{message}; add `--arch sm_86` to split those too")
        }
        _ => return,
    };
}
