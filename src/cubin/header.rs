//! The ELF header: what kind of file this is, and where its two tables lie.

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::pod;
use object::read::elf::FileHeader;

use super::error::{CubinDamage, CubinError, ElfRegion, Result};
use super::{Le, Section};
use crate::isa::{Arch, Variant};

const MACHINE_CUDA: elf::Machine = elf::Machine(190);
/// The attribute of `.nv.compat` by which CUDA 13 marks a target such as `sm_90a`.
const COMPAT_SPECIFIC: u8 = 9;

#[derive(Debug)]
pub(super) struct Header<'a> {
    pub file: &'a FileHeader64<Le>,
    pub sections: &'a [SectionHeader64<Le>],
    pub segments: &'a [ProgramHeader64<Le>],
    /// The index of the section that holds the sections' names.
    pub names: usize,
}

impl<'a> Header<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Err(CubinError::NotElf);
        }
        let (file, _) = pod::from_bytes::<FileHeader64<Le>>(bytes)
            .map_err(|()| ElfRegion::Header.cut_short(bytes))?;
        if file.e_machine.get(Le) != MACHINE_CUDA {
            return Err(CubinError::OtherProcessor);
        }
        if file.e_ident.class == elf::ELFCLASS32 {
            return Err(CubinError::Elf32);
        }
        if !file.is_supported() || !file.is_little_endian() {
            return Err(CubinDamage::UnknownIdentity.into());
        }
        let unreadable = |table: ElfRegion, size: u16, expected: usize| {
            if usize::from(size) == expected {
                table.cut_short(bytes)
            } else {
                CubinDamage::EntrySize { table, size, expected }.into()
            }
        };
        let sections = file.section_headers(Le, bytes).map_err(|_| {
            let size = size_of::<SectionHeader64<Le>>();
            unreadable(ElfRegion::SectionTable, file.e_shentsize.get(Le), size)
        })?;
        let segments = file.program_headers(Le, bytes).map_err(|_| {
            let size = size_of::<ProgramHeader64<Le>>();
            unreadable(ElfRegion::SegmentTable, file.e_phentsize.get(Le), size)
        })?;
        let names = file.shstrndx(Le, bytes).map(|index| index as usize).ok();
        let names =
            names.filter(|&index| index < sections.len()).ok_or(CubinDamage::NoSectionNames)?;
        Ok(Self { file, sections, segments, names })
    }

    pub fn is_relocatable(&self) -> bool {
        self.file.e_type.get(Le) == elf::ET_REL
    }

    pub fn arch(&self, sections: &[Section]) -> Result<Arch> {
        let flags = self.file.e_flags.get(Le).0;
        let (number, specific) = match self.file.e_ident.abi_version {
            ..=7 => (flags & 0xff, flags & 0x800 != 0),
            8 => (flags >> 8 & 0xff, flags & 0x8 != 0 || compat_says_specific(sections)),
            version => return Err(CubinError::AbiVersion(version)),
        };
        Ok(Arch::new(number as u16, if specific { Variant::Specific } else { Variant::Base }))
    }
}

impl super::Cubin<'_> {
    /// The number of the virtual architecture that it was compiled through, as `__CUDA_ARCH__` had it.
    pub fn virtual_arch(&self) -> Option<u16> {
        const IN_NOTE: usize = 26;
        let number = match self.header.file.e_ident.abi_version {
            ..=7 => (self.header.file.e_flags.get(Le).0 >> 16 & 0xff) as u16,
            _ => u16::from_le_bytes(super::bytes_at(
                self.section_named(".note.nv.cuinfo")?.bytes,
                IN_NOTE,
            )?),
        };
        (number != 0).then_some(number)
    }
}

fn compat_says_specific(sections: &[Section]) -> bool {
    let compat = sections.iter().filter(|section| section.name == ".nv.compat");
    compat
        .flat_map(|section| section.attributes().flatten())
        .any(|record| record.id.0 == COMPAT_SPECIFIC && record.number() == Some(1))
}
