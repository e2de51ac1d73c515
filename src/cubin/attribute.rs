//! The records of `.nv.info` sections, and which of their words are code offsets.

use std::fmt;

use super::error::{CubinDamage, Result};
use super::{Section, SectionId, bytes_at, words};
use crate::isa::Offset;

const HEADER: usize = 4;

/// An `EIATTR_*` number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttributeId(pub u8);

/// What an attribute says about positions in code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    NoOffsets,
    /// Entries of `stride` words, of which word `at` is the offset of an instruction.
    Instructions {
        stride: usize,
        at: usize,
    },
    /// See [`super::IndirectBranch`].
    IndirectBranches,
    Unknown,
}

const OFFSETS: Content = Content::Instructions { stride: 1, at: 0 };

macro_rules! attributes {
    ($($number:literal $name:ident $content:expr;)*) => {
        impl AttributeId {
            $(pub const $name: Self = Self($number);)*

            fn describe(self) -> Option<(&'static str, Content)> {
                use Content::*;
                match self {
                    $(Self::$name => Some((stringify!($name), $content)),)*
                    _ => None,
                }
            }
        }
    };
}

attributes! {
    0x02 IMAGE_SLOT NoOffsets;
    0x03 JUMPTABLE_RELOCS Unknown;
    0x04 CTAIDZ_USED NoOffsets;
    0x05 MAX_THREADS NoOffsets;
    0x07 IMAGE_SIZE NoOffsets;
    0x08 TEXTURE_NORMALIZED NoOffsets;
    0x09 SAMPLER_INIT NoOffsets;
    0x0a PARAM_CBANK NoOffsets;
    0x0d SYNC_STACK Unknown;
    0x0e TEXID_SAMPID_MAP NoOffsets;
    0x0f EXTERNS NoOffsets;
    0x10 REQNTID NoOffsets;
    0x11 FRAME_SIZE NoOffsets;
    0x12 MIN_STACK_SIZE NoOffsets;
    0x13 SAMPLER_FORCE_UNNORMALIZED NoOffsets;
    0x14 BINDLESS_IMAGE_OFFSETS Unknown;
    0x17 KPARAM_INFO NoOffsets;
    0x19 CBANK_PARAM_SIZE NoOffsets;
    0x1b MAXREG_COUNT NoOffsets;
    0x1c EXIT_INSTR_OFFSETS OFFSETS;
    0x1d S2RCTAID_INSTR_OFFSETS OFFSETS;
    0x1e CRS_STACK_SIZE NoOffsets;
    0x23 MAX_STACK_SIZE NoOffsets;
    0x25 LD_CACHEMOD_INSTR_OFFSETS OFFSETS;
    0x27 ATOM_SYS_INSTR_OFFSETS OFFSETS;
    0x28 COOP_GROUP_INSTR_OFFSETS OFFSETS;
    0x29 COOP_GROUP_MASK_REGIDS NoOffsets;
    0x2d ATOMF16_EMUL_INSTR_OFFSETS OFFSETS;
    0x2e ATOM16_EMUL_INSTR_REG_MAP Instructions { stride: 2, at: 0 };
    0x2f REGCOUNT NoOffsets;
    0x31 INT_WARP_WIDE_INSTR_OFFSETS OFFSETS;
    0x34 INDIRECT_BRANCH_TARGETS IndirectBranches;
    0x35 SW2861232_WAR NoOffsets;
    0x36 SW_WAR NoOffsets;
    0x37 CUDA_API_VERSION NoOffsets;
    0x38 NUM_MBARRIERS NoOffsets;
    0x39 MBARRIER_INSTR_OFFSETS Instructions { stride: 4, at: 0 };
    0x3a COROUTINE_RESUME_ID_OFFSETS Unknown;
    0x3b SAM_REGION_STACK_SIZE NoOffsets;
    0x3d CTA_PER_CLUSTER NoOffsets;
    0x3f MAX_CLUSTER_RANK NoOffsets;
    0x40 INSTR_REG_MAP Instructions { stride: 3, at: 0 };
    0x41 RESERVED_SMEM_USED NoOffsets;
    0x42 RESERVED_SMEM_0_SIZE NoOffsets;
    0x44 UNUSED_LOAD_BYTE_OFFSET Instructions { stride: 2, at: 0 };
    0x45 KPARAM_INFO_V2 NoOffsets;
    0x46 SYSCALL_OFFSETS OFFSETS;
    0x47 SW_WAR_MEMBAR_SYS_INSTR_OFFSETS OFFSETS;
    0x4a VRC_CTA_INIT_COUNT NoOffsets;
    0x4c NUM_BARRIERS NoOffsets;
    0x4f AT_ENTRY_FRAGMENTS NoOffsets;
    0x50 SPARSE_MMA_MASK NoOffsets;
    0x54 REG_RECONFIG NoOffsets;
    0x55 ANNOTATIONS Instructions { stride: 2, at: 1 };
    0x57 STACK_CANARY_TRAP_OFFSETS OFFSETS;
    0x58 STUB_FUNCTION_KIND NoOffsets;
    0x59 LOCAL_CTA_ASYNC_STORE_OFFSETS OFFSETS;
    0x5a MERCURY_FINALIZER_OPTIONS NoOffsets;
    0x5e CUDA_REQ NoOffsets;
    0x5f MERCURY_ISA_VERSION NoOffsets;
    0x64 MIN_PER_CTA_MEMORY_SIZE NoOffsets;
    0x65 IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS OFFSETS;
    0x66 LANGUAGE NoOffsets;
}

impl fmt::Display for AttributeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe() {
            Some((name, _)) => write!(f, "EIATTR_{name}"),
            None => write!(f, "attribute {:#04x}", self.0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute<'a> {
    pub id: AttributeId,
    /// Empty for a flag, 1 or 2 bytes for a number in the record's header, else what follows it.
    pub value: &'a [u8],
    /// The section with the record, and the position of `value` there.
    pub section: SectionId,
    pub position: usize,
}

impl Attribute<'_> {
    pub fn content(&self) -> Content {
        /// The only annotation whose layout is known: a spill or a refill.
        const SPILL: u32 = 1;
        match self.id.describe().map_or(Content::Unknown, |(_, content)| content) {
            // Too short to hold an offset, whatever it means.
            Content::Unknown if self.value.len() < 4 => Content::NoOffsets,
            Content::Instructions { stride, .. }
                if !self.value.len().is_multiple_of(4 * stride)
                    || self.id == AttributeId::ANNOTATIONS
                        && words(self.value).step_by(stride).any(|kind| kind != SPILL) =>
            {
                Content::Unknown
            }
            content => content,
        }
    }

    /// The instructions that this names, as the file gives them, each with the position of its
    /// offset in the section.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Offset)> {
        let (value, stride, at) = match self.content() {
            Content::Instructions { stride, at } => (self.value, stride, at),
            _ => (&[][..], 1, 0),
        };
        let places = (self.position..).step_by(4).zip(words(value).map(Offset));
        places.skip(at).step_by(stride)
    }

    /// The value, if it is a single number.
    pub fn number(&self) -> Option<u32> {
        match *self.value {
            [low] => Some(low.into()),
            [low, high] => Some(u16::from_le_bytes([low, high]).into()),
            [a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d])),
            _ => None,
        }
    }

    /// The value, if it is exactly `N` words.
    pub fn words<const N: usize>(&self) -> Option<[u32; N]> {
        let words: [[u8; 4]; N] = self.value.as_chunks().0.try_into().ok()?;
        Some(words.map(u32::from_le_bytes))
    }
}

impl<'a> Section<'a> {
    /// The records of a section of attributes. An error is the last item.
    pub fn attributes(&self) -> impl Iterator<Item = Result<Attribute<'a>>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next.take().filter(|&start| start < self.bytes.len())?;
            let Some((attribute, end)) = self.attribute_at(start) else {
                let damage =
                    CubinDamage::BrokenRecord { section: self.name.into(), position: start };
                return Some(Err(damage.into()));
            };
            next = Some(end);
            Some(Ok(attribute))
        })
    }

    fn attribute_at(&self, start: usize) -> Option<(Attribute<'a>, usize)> {
        let [format, id, low, high] = bytes_at(self.bytes, start)?;
        let (position, length) = match format {
            1..=3 => (start + 2, usize::from(format) - 1),
            4 => (start + HEADER, u16::from_le_bytes([low, high]).into()),
            _ => return None,
        };
        let value = self.bytes.get(position..position + length)?;
        let attribute = Attribute { id: AttributeId(id), value, section: self.id, position };
        Some((attribute, (position + length).max(start + HEADER)))
    }
}
