//! How much splitting changes a kernel's results, and which sites are responsible.
//!
//! ```
//! use unfuse::compare::{self, Options, Verdict};
//! use unfuse::launch::{Argument, Emulator, Launch};
//!
//! let cubin = std::fs::read("cubins/sm_70/serial_dot.cubin")?;
//! let args = Argument::parse_all(&["f32[200]=normal", "f32[32]", "i32:100"], 0)?;
//! let launch = Launch::new("k", 1, 32, args);
//! let comparison = compare::compare(&cubin, &launch, &[&Emulator::default()], &Options::default(), |_| {})?;
//! assert_eq!(comparison.verdict, Verdict::Different);
//! assert!(comparison.buffers[1].differing > 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::device::Device;
use crate::error::Result;
use crate::experiment::{self, CompareError};
pub use crate::experiment::{
    Accuracy, Bin, Bisection, BufferDiff, Change, Comparison, Correctness, CulpritSet, Divergence,
    Doubt, Effect, Errors, Granularity, Ground, Location, Loss, LossCause, NearZero, Nearer,
    Options, Pair, Remark, Run, Shadowed, TestResult, Tripwire, Truth, UNBOUNDED, UnsetVariable,
    Verdict, WrongInKind,
};
use crate::launch::Launch;

/// Runs `launch` as it is and with the selected sites split.
///
/// `input` is a cubin or any container of cubins. The first of `devices` that can run one of the
/// kernel's architectures is used, with the newest such architecture. A kernel that faults or
/// hangs both ways is an error.
pub fn compare(
    input: &[u8],
    launch: &Launch,
    devices: &[&dyn Device],
    options: &Options,
    progress: impl Fn(Run),
) -> Result<Comparison> {
    Ok(experiment::compare(input, launch, devices, options, &progress)?)
}

/// Finds the lines or sites that move an element by more than the tolerance, or that decide
/// whether the kernel finishes. The arguments are those of [`compare`].
pub fn bisect(
    input: &[u8],
    launch: &Launch,
    devices: &[&dyn Device],
    options: &Options,
    progress: impl Fn(Run),
) -> Result<Bisection> {
    Ok(experiment::bisect(input, launch, devices, options, &progress)?)
}

/// Finds the lines or sites that turn a test from passing to failing, or from failing to passing.
///
/// `test` says whether it passes, as a `bool` or a [`TestResult`]. It is given `input` itself first,
/// and then variants of it, each a whole file of the same kind. Where none of those fails, it is
/// given [code that must fail](Tripwire), for which an error counts as failing.
pub fn bisect_with<T: Into<TestResult>>(
    input: &[u8],
    options: &Options,
    mut test: impl FnMut(&[u8], Run) -> Result<T>,
) -> Result<Bisection> {
    let mut test = |bytes: &[u8], run| {
        test(bytes, run).map(Into::into).map_err(|error| CompareError::Test(error.into()))
    };
    Ok(experiment::bisect_with(input, options, &mut test)?)
}
