//! Stands in for ptxas.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::Event;
use super::arguments::{has_any, named_output};
use super::outputs::Job;
use super::program::Program;
use crate::error::Result;
use crate::pipeline::SplitOptions;

const DEFAULT_OUTPUT: &str = "elf.o";

pub(super) fn run(
    ptxas: &Program,
    args: &[OsString],
    options: &SplitOptions,
    on_event: &mut dyn FnMut(Event),
) -> Result<ExitStatus> {
    if has_any(args, &["--help", "-h"]) {
        return ptxas.run(args);
    }
    if has_any(args, &["--version", "-V"]) {
        let status = ptxas.run(args)?;
        on_event(Event::Version(version(options)));
        return Ok(status);
    }
    let outputs = &[named_output(args).unwrap_or(DEFAULT_OUTPUT.into())];
    Job { program: ptxas, args, outputs, compiles_gpu_code: true }.run(options, on_event)
}

/// Names all that changes the code, defaults included, since those differ between releases.
fn version(options: &SplitOptions) -> String {
    let switches = [
        (options.selection.keeps_math(), " --keep math"),
        (!options.schedule, " --no-schedule"),
        (options.skip_unsupported, " --skip-unsupported"),
    ];
    let switches: String =
        switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| *flag).collect();
    let quoted = |word: String| if word.contains([' ', '"']) { format!("{word:?}") } else { word };
    let flags = Vec::from_iter(options.selection.to_flags().into_iter().map(quoted)).join(" ");
    format!("unfuse {} {flags}{switches}", env!("CARGO_PKG_VERSION"))
}
