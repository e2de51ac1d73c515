//! What a comparison or a bisection comes to.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeMap;

use crate::select::listed;

/// In JSON it is the key `verdict` and, if inconclusive, `reason` and `reason_kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Split sites ran, and all results agree.
    Same,
    Different,
    Inconclusive(Doubt),
}

/// Why results that agree say nothing about fusion.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// With the counts of the sites that there are.
    NoSiteSelected {
        in_math: usize,
        others: usize,
    },
    NothingLaunched,
    NoSiteRan,
    NothingWritten,
    /// One kernel leaves the same values in memory, but prints other text.
    PrintsDiffer,
    /// A program has no output to compare.
    NothingPrinted,
    /// Launches wrote other bits, and too many to be held against the tolerance.
    Unmeasured,
    /// Every floating-point value that was written is a NaN or infinite.
    NothingFinite,
    /// The kernel read these variables, which hold nothing but zeros.
    UnsetVariables(Vec<UnsetVariable>),
    /// The user's test passes although the code cannot be loaded.
    NotLoaded,
    /// The same code gives different answers.
    Unrepeatable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnsetVariable {
    /// As the source has it.
    pub name: String,
    pub bytes: usize,
}

impl Doubt {
    fn kind(&self) -> &'static str {
        match self {
            Self::NoSiteSelected { .. } => "no_site_selected",
            Self::NothingLaunched => "nothing_launched",
            Self::NoSiteRan => "no_site_ran",
            Self::NothingPrinted => "nothing_printed",
            Self::PrintsDiffer => "prints_differ",
            Self::Unmeasured => "unmeasured",
            Self::NothingWritten => "nothing_written",
            Self::NothingFinite => "nothing_finite",
            Self::UnsetVariables(_) => "unset_variables",
            Self::NotLoaded => "not_loaded",
            Self::Unrepeatable => "unrepeatable",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSiteSelected { in_math: 0, others: 0 } => {
                f.write_str("no site was selected: the machine code has no fused multiply-add")
            }
            Self::NoSiteSelected { others: 0, .. } => f.write_str(
                "no site was selected: every fused multiply-add is in division, square root or the \
                 maths library",
            ),
            Self::NoSiteSelected { others, .. } => {
                write!(f, "no site was selected: the selection leaves out all {others}")
            }
            Self::NothingLaunched => f.write_str("the program launched no kernel"),
            Self::NothingPrinted => {
                f.write_str("the program printed nothing, and no result file was named")
            }
            Self::PrintsDiffer => {
                f.write_str("the kernel prints other text when split, although its buffers agree")
            }
            Self::Unmeasured => f.write_str(
                "launches wrote other bits, and too much to hold it all against the tolerance",
            ),
            Self::NoSiteRan => f.write_str("no site ran, of those that were selected"),
            Self::NothingWritten => {
                f.write_str("nothing was written, or only the values that were there")
            }
            Self::NothingFinite => {
                f.write_str("all the numbers that were written are NaN or infinite, both ways")
            }
            Self::UnsetVariables(variables) => {
                let names = listed(variables.iter().map(|variable| format!("`{}`", variable.name)));
                write!(f, "the kernel read {names}, which nobody set")
            }
            Self::NotLoaded => f.write_str(
                "the command never loaded the code: it also passes when that cannot be loaded",
            ),
            Self::Unrepeatable => f.write_str("the same code gives other results from run to run"),
        }
    }
}

impl Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = serializer.serialize_map(None)?;
        match self {
            Self::Same => keys.serialize_entry("verdict", "same")?,
            Self::Different => keys.serialize_entry("verdict", "different")?,
            Self::Inconclusive(doubt) => {
                keys.serialize_entry("verdict", "inconclusive")?;
                keys.serialize_entry("reason", &doubt.to_string())?;
                keys.serialize_entry("reason_kind", doubt.kind())?;
            }
        }
        keys.end()
    }
}
