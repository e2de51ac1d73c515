//! How a program's results differ when it is split.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::Serialize;

use crate::device::Abort;
use crate::experiment::{Change, Effect, Remark, Truth, Verdict};
use crate::launch::Element;
use crate::select::Site;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProgramComparison {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// `cpu` or `gpu`.
    pub device: String,
    /// Of the fused run.
    pub launches: u64,
    pub split_launches: u64,
    /// Whether the exit status, stdout or a result file differs, beyond the tolerance and the noise.
    pub output_differs: bool,
    /// The first launch that writes other bits, whatever the tolerance.
    pub first_difference: Option<FirstDifference>,
    /// What is beyond the tolerance in the output, and in what launches wrote.
    pub output: Option<Effect>,
    pub memory: Option<Effect>,
    /// The gravest lines of the output.
    pub differences: Vec<OutputDifference>,
    /// Some of the launches that write other bits, spread over the run.
    pub growth: Vec<Growth>,
    pub fused_ending: Ending,
    pub split_ending: Ending,
    /// Where a kernel stopped, if one did so in just one variant.
    pub abort: Option<Abort>,
    /// How many places of the output differ between runs of the same code, and do not count.
    pub noisy: usize,
    /// The sites that were split, in the code that was launched.
    pub sites: Vec<Site>,
    /// For each of those, whether the fused run ran it. Only the emulator can tell.
    pub ran: Option<Vec<bool>>,
    /// If [`Options::truth`](crate::compare::Options::truth) asks for it, and both variants finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Truth>,
    pub fused_seconds: f64,
    pub split_seconds: f64,
    /// What the user should know, a sentence each.
    pub notes: Vec<Remark>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FirstDifference {
    /// From 1.
    pub launch: u64,
    /// The mangled name.
    pub kernel: String,
    pub demangled: String,
    /// Such as `argument 2` or `allocation 5`. `None` if only one run makes this launch.
    pub buffer: Option<String>,
    /// As its values suggest.
    pub element: Option<Element>,
    /// How many have other bits, where that is known.
    pub elements: Option<u64>,
}

/// The buffer of one launch that differs most.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Growth {
    pub launch: u64,
    /// Those with other bits.
    pub elements: u64,
    /// The largest difference, as a share of the value, or of the buffer's typical value if that is
    /// larger. It is at most 1.
    pub error: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutputDifference {
    /// `stdout`, or a file's path.
    pub output: String,
    /// At most one of these three says where: from 1 in text, from 0 in an array or other bytes.
    pub line: Option<usize>,
    pub element: Option<usize>,
    pub byte: Option<usize>,
    pub change: Change,
    pub ulp: Option<u64>,
    pub abs_error: Option<f64>,
    /// The line, the element or the bytes.
    pub fused: String,
    pub split: String,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    Status(i32),
    Signal(i32),
    /// It was taken to hang.
    Stopped,
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or(Self::Signal(status.signal().unwrap_or(0)), Self::Status)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exits with {status}"),
            Self::Signal(signal) => write!(f, "dies of signal {signal}"),
            Self::Stopped => f.write_str("hangs"),
        }
    }
}
