//! Why an experiment cannot be made.

use std::path::PathBuf;
use std::{fmt, io};

use super::whole::Ending;
use crate::container::{ContainerError, EntryError};
use crate::cubin::CubinError;
use crate::device::Abort;
use crate::host::HostError;
use crate::isa::Arch;
use crate::launch::LaunchError;
use crate::pipeline::PipelineError;
use crate::select::{demangle, listed};

pub type Result<T, E = CompareError> = std::result::Result<T, E>;

/// How many names an error lists.
pub(super) const LISTED: usize = 8;

/// Names of kernels and variables are mangled, and the first few of a longer list.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompareError {
    #[error("only the emulator can compute in higher precision")]
    TruthNeedsEmulator,
    #[error("the input holds no kernel")]
    NoKernels,
    #[error(
        "the input holds no cubin for sm_70 or later, and PTX and LTO-IR cannot be run; compile it \
         with `nvcc -cubin -arch=sm_80` or the like"
    )]
    NoMachineCode,
    #[error("no kernel is named `{wanted}`; the nearest names:{}", lines(.nearest))]
    NoSuchKernel { wanted: String, nearest: Vec<String> },
    #[error("there are {count} kernels, and none was named; among them are:{}", lines(.names))]
    UnnamedKernel { count: usize, names: Vec<String> },
    #[error("`{wanted}` matches {count} kernels; name one, such as:{}", lines(.names))]
    SeveralKernels { wanted: String, count: usize, names: Vec<String> },
    #[error("{} is built for {}, and not for {}", demangle(.kernel), listed(.built), listed(.wanted))]
    NotBuiltFor { kernel: String, built: Vec<Arch>, wanted: Vec<Arch> },
    #[error(
        "{} is built for {}, but the {} cannot run {} code; build it for another architecture",
        demangle(.kernel),
        listed(.built),
        .devices.join(" and the "),
        listed(.chosen)
    )]
    NoDevice { kernel: String, built: Vec<Arch>, chosen: Vec<Arch>, devices: Vec<String> },

    #[error(
        "no __constant__ or __device__ variable is named `{wanted}`; the nearest: {}",
        listed(.nearest.iter().map(|name| demangle(name)))
    )]
    NoSuchVariable { wanted: String, nearest: Vec<String> },
    #[error(
        "`{wanted}` may mean any of {}",
        listed(.names.iter().map(|name| format!("{} ({name})", demangle(name))))
    )]
    SeveralVariables { wanted: String, names: Vec<String> },
    #[error(
        "the variable `{name}` has {size} bytes, but was given {given}; it takes the values \
         themselves, and to make it point at memory, give it a pointer in a launch file"
    )]
    VariableTooSmall { name: String, size: usize, given: usize },
    #[error("the variable `{name}` is given twice")]
    RepeatedVariable { name: String },

    #[error("the reference for argument {arg} is given twice")]
    RepeatedReference { arg: usize },
    #[error("the reference for argument {arg} has {given} elements, but the buffer has {wanted}")]
    ReferenceSize { arg: usize, given: usize, wanted: usize },
    #[error(
        "the reference for argument {arg} names no buffer; counting from 0, the buffers are \
         arguments {buffers:?}"
    )]
    ReferenceToValue { arg: usize, buffers: Vec<usize> },
    #[error(
        "there is not enough memory: buffers of {} MiB may need {} MiB more; use smaller ones",
        .buffers >> 20,
        .more >> 20
    )]
    OutOfMemory { buffers: usize, more: usize },

    /// Both ways, or in one of two runs of the original.
    #[error(transparent)]
    Aborted(#[from] Abort),
    #[error("one variant only just finished, so the other may only be slow: {0}")]
    NearLimit(Abort),
    #[error(
        "the test fails both on the original and with all selected sites split, so there is \
         nothing to search for; it must pass on one of them"
    )]
    FailsBothWays,
    #[error("the program {ending} without writing {}", .path.display())]
    OutputNotWritten { path: PathBuf, ending: Ending },
    #[error("cannot read {}: {error}", .path.display())]
    Output { path: PathBuf, error: io::Error },
    #[error("{0} holds more than 1 GiB, which is the limit for an output")]
    OutputTooLarge(String),
    /// `launched` has some kernels, each with how often.
    #[error(
        "there is no launch {nth} of `{glob}`: the program {ending} after {matches}; it launched: {}",
        listed(.launched.iter().map(|(name, count)| format!("{} ({count})", demangle(name))))
    )]
    NoSuchLaunch {
        glob: String,
        nth: u64,
        matches: u64,
        launched: Vec<(String, u64)>,
        ending: Ending,
    },
    #[error(
        "that launch of {} cannot be captured, as its code is PTX or it only goes into a graph",
        demangle(.kernel)
    )]
    Uncapturable { kernel: String },
    #[error("cannot keep a run's input or results, in pipes and in TMPDIR: {0}")]
    Keeping(io::Error),
    #[error(transparent)]
    Host(HostError),

    /// From the caller's own test.
    #[error(transparent)]
    Test(Box<dyn std::error::Error + Send + Sync>),

    #[error(transparent)]
    Pipeline(#[from] PipelineError),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// An error about one kernel, entry or variant.
    #[error("{place}: {error}")]
    Within { place: String, error: Box<Self> },
}

fn lines(names: &[String]) -> String {
    let line = |name: &String| match demangle(name) {
        plain if plain == *name => format!("\n  {name}"),
        plain => format!("\n  {plain}  ({name})"),
    };
    names.iter().map(line).collect()
}

impl CompareError {
    /// Whether the input is valid, but cannot be run or split.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::Pipeline(error) => error.is_unsupported(),
            Self::Launch(error) => error.is_unsupported(),
            Self::Host(error) => error.is_unsupported(),
            Self::Within { error, .. } => error.is_unsupported(),
            other => matches!(
                other,
                Self::NoMachineCode | Self::NoDevice { .. } | Self::Uncapturable { .. }
            ),
        }
    }
}

impl EntryError for CompareError {
    fn within(self, place: impl fmt::Display) -> Self {
        Self::Within { place: place.to_string(), error: Box::new(self) }
    }
}

impl From<ContainerError> for CompareError {
    fn from(error: ContainerError) -> Self {
        Self::Pipeline(error.into())
    }
}

impl From<CubinError> for CompareError {
    fn from(error: CubinError) -> Self {
        Self::Pipeline(error.into())
    }
}

/// Not by `#[from]`, which would print the cause a second time.
impl From<io::Error> for CompareError {
    fn from(error: io::Error) -> Self {
        Self::Keeping(error)
    }
}
