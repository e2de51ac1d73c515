//! Whole programs, unmodified, on the emulator or a GPU. `docs/programs.md` says what is served.
//!
//! ```no_run
//! use unfuse::compare::Options;
//! use unfuse::launch::Emulator;
//! use unfuse::programs::{self, Invocation, Judged, Platform};
//!
//! let emulator = Emulator::default();
//! let mut app = Invocation::new("./app", Platform::Emulator(&emulator, None));
//! app.arguments.push("input.dat".into());
//! for line in programs::bisect(&app, &Options::default(), Judged::Output)?.lines {
//!     println!("{line}");
//! }
//! # Ok::<(), unfuse::Error>(())
//! ```

use std::path::Path;
use std::process::ExitStatus;

use crate::error::Result;
pub use crate::experiment::whole::{
    Cache, Capture, Ending, FirstDifference, Growth, Headway, Invocation, Judged, OutputDifference,
    ProgramComparison, Supervisor,
};
use crate::experiment::{Bisection, Options, whole};
pub use crate::host::Platform;
use crate::pipeline::SplitOptions;

/// Runs it split or, without `options`, as it was compiled. It has this process's streams.
pub fn run(invocation: &Invocation, options: Option<&SplitOptions>) -> Result<ExitStatus> {
    Ok(whole::run(invocation, options)?)
}

/// Runs it fused and split, and compares its output and what each launch wrote. The files that a
/// run changes are put back after it.
pub fn compare(invocation: &Invocation, options: &Options) -> Result<ProgramComparison> {
    Ok(whole::compare(invocation, options)?)
}

/// Finds the lines or sites whose splitting changes what is `judged`.
pub fn bisect(invocation: &Invocation, options: &Options, judged: Judged) -> Result<Bisection> {
    Ok(whole::bisect(invocation, options, judged)?)
}

/// Saves the `nth` launch, from 1, of the kernels that match `glob`, as `kernel.cubin` and
/// `launch.toml` in `folder`. The program is ended there, and the files that it changed are put back.
pub fn capture(invocation: &Invocation, glob: &str, nth: u64, folder: &Path) -> Result<Capture> {
    Ok(whole::capture(invocation, glob, nth, folder)?)
}
