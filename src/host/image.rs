//! The code that a program hands to CUDA: its bytes, and the part of them that a GPU loads.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use super::error::{HostError, Result};
use super::link::Guest;
use crate::container::{Container, Content};
use crate::cubin::Cubin;
use crate::isa::Arch;

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const FATBIN_MAGIC: u32 = 0xba55_ed50;
const ELF_MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");
const MOST_BYTES: u64 = 4 << 30;

/// Tells one piece of code from another, in all runs of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeKey(u64);

/// A cubin or, for a GPU to compile, PTX, as the program has it.
#[derive(Clone)]
pub struct GpuCode {
    pub key: CodeKey,
    pub bytes: Arc<[u8]>,
}

impl GpuCode {
    fn new(bytes: &[u8]) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { key: CodeKey(HASHER.hash_one(bytes)), bytes: bytes.into() }
    }
}

/// A fatbin or its wrapper, a cubin, or PTX. None of them comes with its length.
pub fn read(guest: &mut Guest, address: u64) -> Result<Vec<u8>> {
    let size = match guest.read(address, 4)?.int(0) {
        WRAPPER_MAGIC => {
            let fatbin = guest.read(address, 16)?.word(8);
            return if fatbin == address { Ok(Vec::new()) } else { read(guest, fatbin) };
        }
        FATBIN_MAGIC => {
            let header = guest.read(address, 16)?;
            header.word(8).saturating_add((header.int(4) >> 16).into())
        }
        ELF_MAGIC => elf_size(guest, address)?,
        _ => return Ok(guest.string(address)?),
    };
    if size > MOST_BYTES {
        Err(HostError::ImageTooLarge(size))
    } else {
        Ok(guest.read(address, size)?.0)
    }
}

/// The file that the program names, if it can be read.
pub fn in_file(guest: &mut Guest, name: u64) -> Result<Option<Vec<u8>>> {
    Ok(guest.real_path(name)?.and_then(|path| std::fs::read(path).ok()))
}

/// To the end of its last table or section.
fn elf_size(guest: &mut Guest, address: u64) -> Result<u64> {
    const HEADER: u64 = 64;
    const SEGMENT: u64 = 56;
    const NO_BITS: u32 = 8;
    let header = guest.read(address, HEADER)?;
    let ([segments, sections], count) =
        (header.words(32), |offset| u64::from(header.int(offset) & 0xffff));
    // A count that is too large for its field stands in the first section's header.
    let section_count = match count(60) {
        0 if sections != 0 => guest.read(address.wrapping_add(sections), HEADER)?.word(32),
        count => count,
    };
    let table_size = section_count.saturating_mul(HEADER);
    let end = sections.saturating_add(table_size).max(segments.saturating_add(count(56) * SEGMENT));
    if end > MOST_BYTES {
        return Ok(end);
    }
    let table = guest.read(address + sections, table_size)?;
    // NVIDIA's own kinds of section may have a size and no bytes, but those that come last are plain.
    let is_plain = |at: &usize| (1..NO_BITS).contains(&table.int(at + 4));
    let ends = (0..table.0.len()).step_by(HEADER as usize).filter(is_plain);
    Ok(ends.map(|at| table.word(at + 24).saturating_add(table.word(at + 32))).fold(end, u64::max))
}

/// The entries of an image.
pub struct Builds<'a> {
    container: Container<'a>,
    /// For each, its target.
    archs: Vec<Option<Arch>>,
}

impl<'a> Builds<'a> {
    pub fn of(image: &'a [u8]) -> Result<Self> {
        let container = Container::parse(image)?;
        let mut archs = Vec::new();
        for entry in container.entries() {
            archs.push(match (entry.content(), entry.arch()) {
                (Content::Cubin, None) => Some(Cubin::parse(&entry.unpack()?)?.arch()),
                (Content::Ptx, None) => {
                    Some(crate::container::ptx::Ptx::parse(&entry.unpack()?)?.arch)
                }
                (_, arch) => arch,
            });
        }
        Ok(Self { container, archs })
    }

    fn of_kind(&self, content: Content) -> impl Iterator<Item = (usize, Arch)> {
        let entries = self.container.entries().iter().zip(&self.archs).enumerate();
        entries.filter_map(move |(n, (entry, arch))| {
            Some((n, (*arch)?)).filter(|_| entry.content() == content)
        })
    }

    pub fn targets(&self, content: Content) -> impl Iterator<Item = Arch> {
        self.of_kind(content).map(|(_, arch)| arch)
    }

    /// Whether it has no code at all, as the fatbin that every link by nvcc adds.
    pub fn is_blank(&self) -> bool {
        self.container.entries().iter().all(|entry| entry.is_blank())
    }

    pub fn take(&self, content: Content, arch: Arch) -> Result<GpuCode> {
        let (index, _) =
            self.of_kind(content).find(|&(_, own)| own == arch).expect("it is one of the targets");
        Ok(GpuCode::new(&self.container.entries()[index].unpack()?))
    }

    /// Such as `sm_52 PTX, sm_52 cubin`.
    pub fn held(&self) -> String {
        let entries = self.container.entries().iter().zip(&self.archs);
        let names = entries.map(|(entry, arch)| match arch {
            Some(arch) => format!("{arch} {}", entry.content()),
            None => entry.content().to_string(),
        });
        Vec::from_iter(names.collect::<BTreeSet<_>>()).join(", ")
    }
}
