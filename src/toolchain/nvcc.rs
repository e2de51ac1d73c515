//! Stands in for nvcc.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::Event;
use super::arguments::{has_any, named_output};
use super::error::{Result, ToolchainError};
use super::outputs::ToolRun;
use super::plan::Plan;
use super::real_tool::{RealTool, run_to_end};
use crate::pipeline::SplitOptions;
use crate::select::{Keep, Selection};

const WRITES_NOTHING: [[&str; 2]; 6] = [
    ["--dryrun", "-dryrun"],
    ["--clean-targets", "-clean"],
    ["--version", "-V"],
    ["--help", "-h"],
    ["--list-gpu-code", "-code-ls"],
    ["--list-gpu-arch", "-arch-ls"],
];

pub(super) fn run(
    nvcc: &RealTool,
    args: &[OsString],
    options: &SplitOptions,
    on_event: &mut dyn FnMut(Event),
) -> Result<ExitStatus> {
    if has_any(args, WRITES_NOTHING.as_flattened()) {
        return nvcc.run(args);
    }
    let Some(plan) = plan(nvcc, args)? else {
        // The arguments are wrong, as nvcc will now say, or this is some script in its place.
        let outputs = named_output(args);
        let job =
            ToolRun { tool: nvcc, args, outputs: outputs.as_slice(), compiles_gpu_code: false };
        let status = job.run(options, on_event)?;
        if status.success() && outputs.is_none() {
            on_event(Event::OutputsUnknown);
        }
        return Ok(status);
    };
    let is_for_shell = |byte: &u8| matches!(byte, b'$' | b'`');
    if plan.outputs.iter().any(|path| path.as_os_str().as_encoded_bytes().iter().any(is_for_shell))
    {
        return Err(ToolchainError::ExpandedOutput);
    }

    let Selection { sites, lines, keep, .. } = &options.selection;
    let names_sites = !sites.is_empty() || keep.iter().any(|keep| matches!(keep, Keep::Site(_)));
    if names_sites && plan.leaves_code_unlinked {
        // The link would be split again, with nothing to tell that its offsets have moved.
        return Err(ToolchainError::SiteBeforeLink);
    }

    let names_lines = !lines.is_empty() || keep.iter().any(|keep| matches!(keep, Keep::Line(_)));
    if names_lines && plan.omits_lines && !plan.outputs.is_empty() {
        on_event(Event::NoLines);
    }

    // The program must not start before it is split, so nvcc only builds it.
    let run = plan.run_command();
    let mut args = args.to_vec();
    if run.is_some() {
        args.retain(|arg| arg != "-run" && arg != "--run");
        if self::plan(nvcc, &args)?.is_none_or(|plan| plan.run_command().is_some()) {
            return Err(ToolchainError::HiddenRun);
        }
    }
    let Plan { ref outputs, compiles_gpu_code, .. } = plan;
    let job = ToolRun { tool: nvcc, args: &args, outputs, compiles_gpu_code };
    match (job.run(options, on_event)?, run) {
        (built, Some(mut run)) if built.success() => {
            run_to_end(&mut run).map_err(ToolchainError::RunBuilt)
        }
        (status, _) => Ok(status),
    }
}

fn plan(nvcc: &RealTool, args: &[OsString]) -> Result<Option<Plan>> {
    let listing = nvcc.dry_run(args)?;
    Ok(Plan::parse(&[listing.stdout, listing.stderr].concat()).filter(|_| listing.status.success()))
}
