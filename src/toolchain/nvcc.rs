//! Stands in for nvcc.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::outputs::Job;
use super::plan::Plan;
use super::program::Program;
use super::{Event, has_any};
use crate::error::{Error, Result};
use crate::pipeline::SplitOptions;
use crate::select::{Keep, Selection};

const WRITES_NOTHING: [&str; 4] = ["--dryrun", "-dryrun", "--clean-targets", "-clean"];

pub(super) fn run(
    nvcc: &Program,
    args: &[OsString],
    options: &SplitOptions,
    on_event: &mut dyn FnMut(Event),
) -> Result<ExitStatus> {
    if has_any(args, &WRITES_NOTHING) {
        return nvcc.run(args);
    }
    let Some(plan) = plan(nvcc, args)? else {
        // Let nvcc say in its own words what is wrong.
        return match nvcc.run(args)? {
            status if status.success() => Err(unsupported("it failed with --dryrun alone")),
            status => Ok(status),
        };
    };
    let is_for_shell = |byte: &u8| matches!(byte, b'$' | b'`');
    if plan.outputs.iter().any(|path| path.as_os_str().as_encoded_bytes().iter().any(is_for_shell))
    {
        return Err(unsupported("its shell expands the $ or ` in the output's name"));
    }

    let Selection { sites, keep, .. } = &options.selection;
    let names_sites = !sites.is_empty() || keep.iter().any(|keep| matches!(keep, Keep::Site(_)));
    if names_sites && plan.leaves_code_unlinked {
        // The link would be split again, with nothing to tell that its offsets have moved.
        let message = "a site's ID does not survive the device link; select by --line, or build \
                       with plain nvcc and split the linked file";
        return Err(Error::Unsupported(message.to_owned()));
    }

    // The program must not start before it is split, so nvcc only builds it.
    let run = plan.run_command();
    let mut args = args.to_vec();
    if run.is_some() {
        args.retain(|arg| arg != "-run" && arg != "--run");
        if self::plan(nvcc, &args)?.is_none_or(|plan| plan.run_command().is_some()) {
            let message = "give -run on the command line, not in an options file or variable";
            return Err(Error::Unsupported(message.to_owned()));
        }
    }
    let Plan { ref outputs, compiles_gpu_code, .. } = plan;
    let job = Job { program: nvcc, args: &args, outputs, compiles_gpu_code };
    match (job.run(options, on_event)?, run) {
        (built, Some(mut run)) if built.success() => {
            run.status().map_err(|error| Error::input(format!("cannot run the program: {error}")))
        }
        (status, _) => Ok(status),
    }
}

fn plan(nvcc: &Program, args: &[OsString]) -> Result<Option<Plan>> {
    let listing = nvcc.ask("--dryrun", args)?;
    Ok(listing.status.success().then(|| Plan::parse(&[listing.stdout, listing.stderr].concat())))
}

fn unsupported(reason: &str) -> Error {
    Error::Unsupported(format!("cannot tell which files nvcc writes, to split them: {reason}"))
}
