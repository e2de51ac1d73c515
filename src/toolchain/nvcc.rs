//! Stands in for nvcc.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::Event;
use super::arguments::{has_any, named_output};
use super::outputs::Job;
use super::plan::Plan;
use super::program::{Program, run_to_end};
use crate::error::{Error, Result};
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
    nvcc: &Program,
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
            Job { program: nvcc, args, outputs: outputs.as_slice(), compiles_gpu_code: false };
        let status = job.run(options, on_event)?;
        if status.success() && outputs.is_none() {
            on_event(Event::OutputsUnknown);
        }
        return Ok(status);
    };
    let is_for_shell = |byte: &u8| matches!(byte, b'$' | b'`');
    if plan.outputs.iter().any(|path| path.as_os_str().as_encoded_bytes().iter().any(is_for_shell))
    {
        let message = "nvcc's shell expands the $ or ` in the output's name, so it cannot be found";
        return Err(Error::unsupported(message.to_owned()));
    }

    let Selection { sites, lines, keep, .. } = &options.selection;
    let names_sites = !sites.is_empty() || keep.iter().any(|keep| matches!(keep, Keep::Site(_)));
    if names_sites && plan.leaves_code_unlinked {
        // The link would be split again, with nothing to tell that its offsets have moved.
        let message = "a site's ID does not survive the device link; select by --line, or build \
                       with plain nvcc and split the linked file";
        return Err(Error::unsupported(message.to_owned()));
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
            let message = "give -run on the command line, not in an options file or variable";
            return Err(Error::unsupported(message.to_owned()));
        }
    }
    let Plan { ref outputs, compiles_gpu_code, .. } = plan;
    let job = Job { program: nvcc, args: &args, outputs, compiles_gpu_code };
    match (job.run(options, on_event)?, run) {
        (built, Some(mut run)) if built.success() => run_to_end(&mut run)
            .map_err(|error| Error::input(format!("cannot run the program: {error}"))),
        (status, _) => Ok(status),
    }
}

fn plan(nvcc: &Program, args: &[OsString]) -> Result<Option<Plan>> {
    let listing = nvcc.dry_run(args)?;
    Ok(Plan::parse(&[listing.stdout, listing.stderr].concat()).filter(|_| listing.status.success()))
}
