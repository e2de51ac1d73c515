//! Why a cubin cannot be read or written.

use super::AttributeId;
use crate::isa::IsaError;

pub type Result<T, E = CubinError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CubinError {
    #[error("not a cubin: it does not start with an ELF header")]
    NotElf,
    #[error("not a cubin: it is an ELF file for another processor")]
    OtherProcessor,
    /// Boxed to keep small the results of the readers, which run for every byte of a line table.
    #[error("damaged cubin: {0}")]
    Damaged(Box<CubinDamage>),
    #[error(transparent)]
    Target(#[from] IsaError),
    #[error("32-bit cubins are not supported")]
    Elf32,
    #[error("the cubin has ELF ABI version {0}; unfuse knows 7 and 8 (up to CUDA 13)")]
    AbiVersion(u8),
    #[error("{section} has more than {} MiB of code", .limit >> 20)]
    TooMuchCode { section: Box<str>, limit: usize },
    #[error("the cubin has a `{format}`, from a newer unfuse")]
    NewerStamp { format: Box<str> },
    #[error(
        "the cubin's Mercury sections would be stale, and are not laid out so that they can be \
         removed"
    )]
    EntangledMercury,
    #[error("{section} has {feature} at byte {position}")]
    UnknownDwarf { section: Box<str>, position: usize, feature: DwarfFeature },
}

impl CubinError {
    /// Whether the cubin is valid, but of a kind that cannot be handled.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::NotElf | Self::OtherProcessor | Self::Damaged(_) => false,
            Self::Target(error) => error.is_unsupported(),
            Self::Elf32
            | Self::AbiVersion(_)
            | Self::TooMuchCode { .. }
            | Self::NewerStamp { .. }
            | Self::EntangledMercury
            | Self::UnknownDwarf { .. } => true,
        }
    }
}

impl From<CubinDamage> for CubinError {
    #[cold]
    fn from(damage: CubinDamage) -> Self {
        Self::Damaged(Box::new(damage))
    }
}

/// How a cubin contradicts its format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CubinDamage {
    #[error("{region} reaches past the end; is the file cut short at {length} bytes?")]
    CutShort { region: ElfRegion, length: usize },
    #[error("the ELF header names no known class, byte order or version")]
    UnknownIdentity,
    #[error("{table} has entries of {size} bytes, not {expected}")]
    EntrySize { table: ElfRegion, size: u16, expected: usize },
    #[error("it has no table of section names")]
    NoSectionNames,
    #[error("section {index} has no readable name")]
    NamelessSection { index: usize },
    #[error("the name and type of {section} disagree on whether it is code")]
    AmbiguousCode { section: String },
    #[error("sections {first} and {second} overlap")]
    Overlap { first: String, second: String },
    #[error("a section overlaps a table of headers")]
    OverlapsHeaders,
    #[error("segment {index} starts or ends within {section}")]
    SegmentCutsSection { index: usize, section: String },
    #[error("{section} ends in the middle of an entry")]
    PartialEntry { section: String },
    #[error("a value reaches past the end of {section}")]
    ValuePastEnd { section: String },
    #[error("it has two symbol tables")]
    TwoSymbolTables,
    #[error("the symbols have no names")]
    NoSymbolNames,
    #[error("symbol {index} has no readable name")]
    NamelessSymbol { index: usize },
    #[error("symbol {symbol} lies in a section that is not there")]
    StraySymbol { symbol: String },
    #[error("symbol {symbol} reaches past the end of {section}")]
    SymbolPastEnd { symbol: String, section: String },
    #[error("{table} is for a section that is not there")]
    StrayRelocations { table: String },
    #[error("{table} names a symbol that is not there")]
    RelocationWithoutSymbol { table: String },
    #[error("{table} points past the end of {section}")]
    RelocationPastEnd { table: String, section: String },
    #[error("function {function} starts at no instruction")]
    MisplacedFunction { function: String },
    #[error("the code of {function} ends within an instruction")]
    PartialInstruction { function: String },
    #[error("{section} belongs to no code section")]
    StrayAttributes { section: String },
    #[error("{section} has a broken record at byte {position}")]
    BrokenRecord { section: String, position: usize },
    #[error("{attribute} in {section} has an impossible value")]
    ImpossibleValue { attribute: AttributeId, section: String },
    #[error("{section} is unreadable at byte {position}")]
    BrokenDwarf { section: String, position: usize },
    #[error(".debug_info is unreadable: {0}")]
    BrokenDebugInfo(gimli::Error),
    #[error("the stamp in {} is unreadable", super::stamp::SECTION)]
    BrokenStamp,
}

/// A stretch of an ELF file that its headers point to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfRegion {
    #[error("the ELF header")]
    Header,
    #[error("the table of sections")]
    SectionTable,
    #[error("the table of segments")]
    SegmentTable,
    #[error("the section names")]
    SectionNames,
    #[error("section {0}")]
    Section(String),
    #[error("segment {0}")]
    Segment(usize),
}

impl ElfRegion {
    pub(super) fn cut_short(self, file: &[u8]) -> CubinError {
        CubinDamage::CutShort { region: self, length: file.len() }.into()
    }
}

/// Valid DWARF that NVIDIA's compilers are not known to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DwarfFeature {
    #[error("a line program of another DWARF version")]
    Version,
    #[error("a line program that does not count bytes")]
    AddressUnit,
    #[error("an unknown kind of common entry")]
    CommonEntry,
    #[error("opcode {0:#x}")]
    Opcode(u8),
    #[error("extended opcode {0:#x}")]
    ExtendedOpcode(u8),
}
