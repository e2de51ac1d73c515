//! Why a selection cannot be read, or cannot be applied to a file.

use std::fmt::Display;

use super::{LineRange, SiteId, listed};
use crate::container::{ContainerError, EntryError};
use crate::cubin::CubinError;
use crate::isa::Arch;

pub type Result<T, E = SelectError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    #[error("`{text}` is no site ID; write SYMBOL+0xOFFSET, as `unfuse list` prints it")]
    MalformedSite { text: String },
    #[error("`{text}` is no source line; write FILE:N, or FILE:N-M with N <= M")]
    MalformedLine { text: String },
    #[error("`{text}` is nothing to keep; write `math`, `none`, FILE:N or SYMBOL+0xOFFSET")]
    MalformedKeep { text: String },

    #[error(
        "there is no code for {gpu}; it has code for {}{}",
        listed(.present),
        if .gpu.is_jetson() { ", and a Jetson only loads its own cubins" } else { "" }
    )]
    NoCodeFor { gpu: Arch, present: Vec<Arch> },
    /// The nearest names are demangled.
    #[error("no kernel matches `{glob}`; the nearest: {}", listed(.nearest))]
    NoSuchKernel { glob: String, nearest: Vec<String> },
    #[error("no site has a source line, so none is at {wanted}; compile with -lineinfo")]
    NoLines { wanted: LineRange },
    #[error("no site is in a file named `{file}`; the nearest: {}", listed(.nearest))]
    NoSuchFile { file: String, nearest: Vec<String> },
    #[error(
        "there is no site at {wanted}; the nearest: {}",
        listed(.nearest.iter().map(|line| format!("{}:{line}", wanted.file)))
    )]
    NoSuchLine { wanted: LineRange, nearest: Vec<u32> },
    #[error(
        "there is no site {wanted}, nor a kernel of that mangled name; the nearest: {}",
        listed(.nearest)
    )]
    NoSuchSymbol { wanted: SiteId, nearest: Vec<String> },
    #[error(
        "there is no site at {wanted}{}; the nearest: {}",
        .instruction.as_ref().map(|text| format!(", but `{text}`")).unwrap_or_default(),
        listed(.nearest)
    )]
    NoSuchSite { wanted: SiteId, instruction: Option<String>, nearest: Vec<SiteId> },
    #[error(
        "{id} names {count} sites; choose from {}{}",
        listed(.first),
        if *.count > .first.len() { ", and so on" } else { "" }
    )]
    AmbiguousSite { id: SiteId, count: usize, first: Vec<SiteId> },
    #[error("{id} names a copy in a whole program, and a build sees one file at a time")]
    CopyInBuild { id: SiteId },
    #[error(
        "the site {id} of the {arch} cubin cannot be singled out in the PTX, which another GPU \
         would compile"
    )]
    InexactInPtx {
        id: SiteId,
        arch: Arch,
        /// Whether the PTX's own fatbin holds a cubin.
        has_cubin: bool,
        /// Whether the cubin records its lines.
        has_lines: bool,
    },

    #[error(transparent)]
    Container(#[from] ContainerError),
    #[error(transparent)]
    Cubin(#[from] CubinError),
    /// An error about one entry of the file.
    #[error("{place}: {error}")]
    Within { place: String, error: Box<Self> },
}

impl SelectError {
    /// Whether the file and the selection are valid, but cannot be handled safely.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::InexactInPtx { .. } => true,
            Self::Container(error) => error.is_unsupported(),
            Self::Cubin(error) => error.is_unsupported(),
            Self::Within { error, .. } => error.is_unsupported(),
            _ => false,
        }
    }
}

impl EntryError for SelectError {
    fn within(self, place: impl Display) -> Self {
        Self::Within { place: place.to_string(), error: Box::new(self) }
    }
}
