//! Stands in for ptxas.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::Event;
use super::arguments::{has_any, named_output};
use super::error::Result;
use super::outputs::ToolRun;
use super::real_tool::RealTool;
use crate::pipeline::SplitOptions;

const DEFAULT_OUTPUT: &str = "elf.o";

pub(super) fn run(
    ptxas: &RealTool,
    args: &[OsString],
    options: &SplitOptions,
    on_event: &mut dyn FnMut(Event),
) -> Result<ExitStatus> {
    if has_any(args, &["--help", "-h"]) {
        return ptxas.run(args);
    }
    if has_any(args, &["--version", "-V"]) {
        let status = ptxas.run(args)?;
        on_event(Event::Version);
        return Ok(status);
    }
    let outputs = &[named_output(args).unwrap_or(DEFAULT_OUTPUT.into())];
    ToolRun { tool: ptxas, args, outputs, compiles_gpu_code: true }.run(options, on_event)
}
