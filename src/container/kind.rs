//! Tells what a file is from its first bytes.

use std::fmt;

use goblin::elf::header::{ELFMAG, EM_CUDA, ET_REL};

use super::error::{ContainerError, Result};
use super::pieces::field;
use super::{fatbin, ptx};

const ELF_TYPE: usize = 0x10;
const ELF_MACHINE: usize = 0x12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cubin,
    Ptx,
    Fatbin,
    Object,
    Archive,
    /// A shared library or an executable.
    Linked,
}

impl Kind {
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let starts = |magic: &[u8]| bytes.starts_with(magic);
        match () {
            () if is_cubin(bytes) => Ok(Self::Cubin),
            () if starts(ELFMAG) && half_word(bytes, ELF_TYPE) == Some(ET_REL) => Ok(Self::Object),
            () if starts(ELFMAG) => Ok(Self::Linked),
            () if starts(fatbin::MAGIC) => Ok(Self::Fatbin),
            () if starts(goblin::archive::MAGIC) => Ok(Self::Archive),
            () if ptx::is_ptx(bytes) => Ok(Self::Ptx),
            () if starts(b"!<thin>\n") => Err(ContainerError::ThinArchive),
            () if starts(b"MZ") => Err(ContainerError::Windows),
            () if bytes.is_empty() => Err(ContainerError::Empty),
            () => Err(ContainerError::UnknownFormat),
        }
    }
}

pub(super) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(ELFMAG) && half_word(bytes, ELF_MACHINE) == Some(EM_CUDA)
}

fn half_word(bytes: &[u8], at: usize) -> Option<u16> {
    field(bytes, at).map(u16::from_le_bytes)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX file",
            Self::Fatbin => "fatbin",
            Self::Object => "object file",
            Self::Archive => "archive",
            Self::Linked => "library or executable",
        })
    }
}
