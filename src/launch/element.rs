//! The types of a buffer's elements.

use std::fmt;
use std::str::FromStr;

use super::Number;
use super::error::{LaunchError, NotationError, Result};

/// Elements that are compared at once.
const CHUNK: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Element {
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    /// bfloat16: the upper half of an `f32`.
    Bf16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Float,
    Signed,
    Unsigned,
}

impl Kind {
    /// Starts a type's name, here and in NumPy.
    pub(super) const fn letter(self) -> char {
        match self {
            Self::Float => 'f',
            Self::Signed => 'i',
            Self::Unsigned => 'u',
        }
    }
}

impl Element {
    /// The elements of two arrays whose bits differ, with their index.
    pub(crate) fn differences<'a>(
        self,
        a: &'a [u8],
        b: &'a [u8],
    ) -> impl Iterator<Item = (usize, Number, Number)> + 'a {
        let chunks = a.chunks(CHUNK * self.size()).zip(b.chunks(CHUNK * self.size())).enumerate();
        let unlike = chunks.take_while(move |_| !std::ptr::eq(a, b)).filter(|(_, (a, b))| a != b);
        let indices =
            unlike.flat_map(move |(n, (a, _))| n * CHUNK..n * CHUNK + a.len() / self.size());
        indices
            .map(move |index| (index, self.read(a, index), self.read(b, index)))
            .filter(|(_, a, b)| a != b)
    }

    pub(crate) const ALL: [Self; 12] = {
        use Element::*;
        [F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64]
    };

    /// In bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    pub(crate) const fn kind(self) -> Kind {
        match self {
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => Kind::Float,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Kind::Signed,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Kind::Unsigned,
        }
    }

    pub(super) fn is_float(self) -> bool {
        self.kind() == Kind::Float
    }

    /// As in `numpy.float32`.
    pub(super) fn numpy_name(self) -> String {
        let kind = match self.kind() {
            _ if self == Self::Bf16 => "bfloat",
            Kind::Float => "float",
            Kind::Signed => "int",
            Kind::Unsigned => "uint",
        };
        format!("{kind}{}", self.size() * 8)
    }

    /// Its names in CUDA C++ on 64-bit Linux, the usual one first, and other common ones.
    pub(super) const fn c_names(self) -> &'static [&'static str] {
        match self {
            Self::F16 => &["half", "__half", "fp16"],
            Self::Bf16 => &["__nv_bfloat16", "nv_bfloat16"],
            Self::F32 => &["float", "single", "fp32"],
            Self::F64 => &["double", "fp64"],
            Self::I8 => &["char", "signed char", "s8"],
            Self::I16 => &["short", "s16"],
            Self::I32 => &["int", "s32"],
            Self::I64 => &["long", "long long", "long int", "ssize_t", "ptrdiff_t", "s64"],
            Self::U8 => &["unsigned char", "uchar", "byte", "bool"],
            Self::U16 => &["unsigned short", "ushort"],
            Self::U32 => &["unsigned", "unsigned int", "uint"],
            Self::U64 => &["unsigned long", "unsigned long long", "ulong", "size_t"],
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brain = if *self == Self::Bf16 { "b" } else { "" };
        write!(f, "{brain}{}{}", self.kind().letter(), self.size() * 8)
    }
}

/// Takes `f32`, and the names of C, NumPy and PyTorch.
impl FromStr for Element {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let name = text.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase();
        // Only a name with a size may have a prefix: `np.float` is a double and `torch.float` is not.
        let prefixes = ["np.", "numpy.", "torch."];
        let sized = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
        let sized = sized.or(name.strip_suffix("_t")).unwrap_or(&name);
        let is_meant = |element: &Self| {
            name == element.to_string()
                || sized == element.numpy_name()
                || element.c_names().contains(&name.as_str())
        };
        Self::ALL
            .into_iter()
            .find(is_meant)
            .ok_or_else(|| NotationError::NoType { text: text.trim().into() }.into())
    }
}
