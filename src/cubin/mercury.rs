//! The second, Mercury, description of the code that ptxas adds from sm_100.
//!
//! NVIDIA's tools rebuild the code from it for another chip of the family. It names instructions by
//! position in a format that is not documented, so it cannot follow them. A cubin without it is the
//! kind that `nvlink` writes when an input lacks it, and that all earlier targets use.

use object::elf::FileHeader64;
use object::pod;

use super::error::{CubinError, Result};
use super::{Cubin, Edits, Le, Section, SectionKind, stamp};

/// Of `e_flags` in ELF ABI 8, where exactly one of the two is set.
const WITH_MERCURY: u32 = 0x2;
const CODE_ALONE: u32 = 0x4;
const ABI_WITH_KINDS: u8 = 8;

/// Whether a cubin's header says that it has Mercury sections.
pub fn claims_mercury(cubin: &[u8]) -> bool {
    pod::from_bytes::<FileHeader64<Le>>(cubin).is_ok_and(|(header, _)| {
        header.e_ident.abi_version == ABI_WITH_KINDS && header.e_flags.get(Le).0 & WITH_MERCURY != 0
    })
}

impl<'a> Cubin<'a> {
    /// By its header or by its sections.
    pub fn has_mercury(&self) -> bool {
        claims_mercury(self.bytes) || self.sections_before_mercury().len() < self.sections.len()
    }

    /// All of them, if there is no Mercury section.
    pub fn sections_before_mercury(&self) -> &[Section<'a>] {
        let first = self.sections.iter().position(|section| section.kind == SectionKind::Mercury);
        &self.sections[..first.unwrap_or(self.sections.len())]
    }

    pub fn file_header_without_mercury(&self) -> FileHeader64<Le> {
        let mut header = *self.header.file;
        if claims_mercury(self.bytes) {
            let mut flags = header.e_flags.get(Le);
            flags.0 = flags.0 & !WITH_MERCURY | CODE_ALONE;
            header.e_flags.set(Le, flags);
        }
        header
    }

    /// Fails unless the Mercury sections can go without changing the number of any that is used.
    pub fn check_mercury_is_removable(&self) -> Result<()> {
        let (kept, rest) = self.sections.split_at(self.sections_before_mercury().len());
        let is_kept = |index: usize| index < kept.len();
        let is_removable = || {
            claims_mercury(self.bytes)
                && is_kept(self.header.names)
                && rest.iter().all(|s| s.kind == SectionKind::Mercury || s.name == stamp::SECTION)
                && kept.iter().all(|section| is_kept(section.header.sh_link.get(Le) as usize))
                && self.symbols.iter().filter_map(|s| s.section).all(|id| is_kept(id.index()))
        };
        if rest.is_empty() || is_removable() {
            return Ok(());
        }
        Err(CubinError::EntangledMercury)
    }
}

impl Edits<'_> {
    /// Only for a cubin that has passed [`Cubin::check_mercury_is_removable`].
    pub fn remove_mercury(&mut self) {
        self.keeps_mercury = false;
    }
}
