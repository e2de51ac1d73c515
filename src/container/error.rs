//! Why a fatbin, a host file, an archive or PTX cannot be read or rebuilt.

use std::{fmt, io};

use super::Kind;

pub type Result<T, E = ContainerError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ContainerError {
    #[error("the file is empty")]
    Empty,
    #[error("not a cubin, fatbin, PTX file, object, archive, shared library or executable")]
    UnknownFormat,
    #[error("the archive is damaged or cut short: no whole member at {at:#x}")]
    DamagedMember { at: usize },
    #[error("the archive is damaged or cut short: its symbol index is too short")]
    ShortSymbolIndex,
    #[error("the ELF file is damaged or cut short: {0}")]
    DamagedHost(HostDamage),
    #[error("the file is damaged: its tables overlap each other or its GPU code")]
    OverlappingTables,
    #[error("the fatbin at {at:#x} {damage}")]
    DamagedFatbin { at: usize, damage: FatbinDamage },
    #[error("the compressed data is damaged: {0}")]
    DamagedPayload(PayloadDamage),
    #[error(transparent)]
    DamagedPtx(#[from] PtxDamage),
    #[error("the entry claims to unpack to {claimed} bytes, and the limit is {} GiB", .limit >> 30)]
    EntryTooLarge { claimed: usize, limit: usize },
    #[error(
        "the GPU code claims to unpack to {} GiB in all, and the limit is {} GiB",
        .claimed.div_ceil(1 << 30),
        .limit >> 30
    )]
    TotalTooLarge { claimed: u64, limit: u64 },
    #[error("there is not enough memory to unpack {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("the second file is no rewrite of the first: {0}")]
    Unrelated(Disparity),

    #[error("a thin archive only names its members; give those files themselves")]
    ThinArchive,
    #[error("BSD archives are not supported")]
    BsdArchive,
    #[error("Windows programs and libraries are not supported")]
    Windows,
    #[error("only 64-bit little-endian ELF files are supported")]
    OtherElfClass,
    #[error("the archive would pass 4 GiB, which its symbol index cannot express")]
    SymbolIndexOverflow,
    #[error("cannot compress: {0}")]
    Compression(io::Error),
    #[error("{fatbin} does not fit in its place however it is compressed, and {anchor}")]
    NoRoom { fatbin: String, anchor: Anchor },

    /// An error about one member or entry.
    #[error("{place}: {error}")]
    Within { place: String, error: Box<Self> },
}

impl ContainerError {
    /// Whether the file is valid, but of a kind that cannot be handled.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::ThinArchive
            | Self::BsdArchive
            | Self::Windows
            | Self::OtherElfClass
            | Self::SymbolIndexOverflow
            | Self::Compression(_)
            | Self::NoRoom { .. } => true,
            Self::Within { error, .. } => error.is_unsupported(),
            _ => false,
        }
    }
}

/// The error of a job that visits the entries of a container.
pub trait EntryError: From<ContainerError> + Send {
    /// Says which file, or which part of one, the error is about.
    fn within(self, place: impl fmt::Display) -> Self;

    /// What to report when a later entry has failed too.
    fn and(self, _later: Self) -> Self {
        self
    }
}

impl EntryError for ContainerError {
    fn within(self, place: impl fmt::Display) -> Self {
        Self::Within { place: place.to_string(), error: Box::new(self) }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostDamage {
    #[error(transparent)]
    Table(goblin::error::Error),
    #[error("its section headers lie outside it")]
    HeadersOutside,
    #[error("section {index} lies outside it")]
    SectionOutside { index: usize },
    #[error("two sections overlap at {at:#x}")]
    Overlap { at: usize },
    #[error("its segments make no sense")]
    Segments,
}

impl From<HostDamage> for ContainerError {
    fn from(damage: HostDamage) -> Self {
        Self::DamagedHost(damage)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FatbinDamage {
    #[error("is cut short: it runs past the end of the file")]
    CutShort,
    #[error("has a damaged entry header")]
    EntryHeader,
    /// Bytes that are no fatbin lie where only fatbins belong.
    #[error("is damaged or cut short")]
    Unrecognisable,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PayloadDamage {
    #[error("it cannot hold the {claimed} bytes it claims")]
    TooShort { claimed: usize },
    #[error("it does not unpack to the {claimed} bytes it claims")]
    OtherLength { claimed: usize },
    #[error(transparent)]
    Decoding(io::Error),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PtxDamage {
    #[error("the PTX names no .target")]
    NoTarget,
    #[error("the PTX is cut short: it ends inside a function")]
    CutShort,
    #[error("the PTX has a function without a name")]
    NamelessFunction,
    #[error("the PTX defines {function} twice")]
    DefinedTwice { function: String },
    #[error("line {line} of the PTX: expected {expected} operands")]
    Operands { line: usize, expected: usize },
}

/// How two files differ in more than their code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Disparity {
    #[error("{old} against {new}")]
    Kind { old: Kind, new: Kind },
    #[error("they hold {old} and {new} fatbins")]
    Fatbins { old: usize, new: usize },
    #[error("it lacks {entry}")]
    Lacks { entry: String },
    #[error("it adds {entry}")]
    Adds { entry: String },
}

/// What keeps a fatbin from moving to where it has room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Anchor {
    #[error("what refers to it is not known")]
    UnknownReferences,
    #[error("it cannot be moved, as the file has several fatbin sections of one name")]
    RepeatedSection,
    #[error("it cannot be moved, as it lies outside the sections that nvcc registers")]
    Unregistered,
    #[error("it cannot be moved, as its section holds a fatbin that no wrapper points to")]
    UnwrappedNeighbour,
    #[error("it cannot be moved, as more than wrappers point into its section")]
    OtherPointers,
    #[error("it cannot be moved, as the file exports a symbol in its section")]
    ExportedSymbol,
    #[error("it cannot be moved, as the file has no spare program header (link with --build-id)")]
    NoSpareSegment,
}
