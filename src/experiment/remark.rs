//! What a report tells the user beside its findings.

use std::fmt;
use std::path::PathBuf;

use crate::isa::Arch;
use crate::pipeline::Note;
use crate::rewrite::Refusal;
use crate::select::{demangle, listed};

/// It displays as a sentence, which is also its JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Remark {
    /// The kernel, by its mangled name, could have run for another architecture.
    OtherBuilds {
        kernel: String,
        built: Vec<Arch>,
        chosen: Arch,
    },
    /// So many cubins for the one architecture hold the kernel.
    Copies {
        count: usize,
        arch: Arch,
    },
    Split(Note),
    Skipped(Refusal),
    /// Some files that a program wrote, and that were not compared.
    OtherFiles(Vec<PathBuf>),
    /// What leaves the user no choice to make.
    Plain(String),
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherBuilds { kernel, built, chosen } => {
                write!(f, "{} is built for {}; this is {chosen}", demangle(kernel), listed(built))
            }
            Self::Copies { count, arch } => {
                write!(f, "{count} cubins for {arch} hold this kernel; this is the first")
            }
            Self::Split(note) => note.fmt(f),
            Self::Skipped(refusal) => write!(f, "skipped: {refusal}"),
            Self::OtherFiles(files) => {
                let files = listed(files.iter().map(|file| file.display()));
                write!(f, "the program also wrote {files}, which was not compared")
            }
            Self::Plain(sentence) => f.write_str(sentence),
        }
    }
}

impl From<String> for Remark {
    fn from(sentence: String) -> Self {
        Self::Plain(sentence)
    }
}

impl serde::Serialize for Remark {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
