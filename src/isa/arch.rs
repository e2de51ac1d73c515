//! Names of GPU architectures.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// A GPU architecture as nvcc names it, such as `sm_70` or `sm_90a`. Not every one is supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u16,
    variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variant {
    Base,
    /// `sm_90a`: runs on that chip alone.
    Specific,
    /// `sm_100f`: runs on that chip's family.
    Family,
}

impl Arch {
    pub(crate) const fn new(number: u16, variant: Variant) -> Self {
        Self { number, variant }
    }

    pub(crate) const fn sm(number: u16) -> Self {
        Self::new(number, Variant::Base)
    }

    /// The compute capability without its point: 90 for `sm_90` and `sm_90a`.
    pub const fn number(self) -> u16 {
        self.number
    }

    pub(crate) const fn variant(self) -> Variant {
        self.variant
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Base => "",
            Variant::Specific => "a",
            Variant::Family => "f",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let rest = name.strip_prefix("sm_").unwrap_or(name);
        let (digits, variant) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (rest, Variant::Base),
        };
        let number = digits.parse().map_err(|_| {
            Error::input(format!("`{name}` is no architecture; write it like sm_70 or sm_90a"))
        })?;
        Ok(Self::new(number, variant))
    }
}

impl serde::Serialize for Arch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
