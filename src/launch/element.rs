//! The types of a buffer's elements.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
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
    pub(crate) const ALL: [Self; 11] = {
        use Element::*;
        [F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64]
    };

    /// In bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    pub(crate) const fn kind(self) -> Kind {
        match self {
            Self::F16 | Self::F32 | Self::F64 => Kind::Float,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Kind::Signed,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Kind::Unsigned,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind().letter(), self.size() * 8)
    }
}

impl FromStr for Element {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|element| name.eq_ignore_ascii_case(&element.to_string()))
            .ok_or_else(|| {
                let known = Self::ALL.map(|element| element.to_string()).join(", ");
                Error::input(format!("`{name}` is no type; the types are {known}"))
            })
    }
}
