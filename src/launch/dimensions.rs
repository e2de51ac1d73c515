//! The size of a grid or a block.

use std::fmt;
use std::str::FromStr;

use super::count::parse_sizes;
use super::error::{LaunchError, NotationError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(into = "[u32; 3]")]
pub struct Dimensions {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Dimensions {
    /// The number of blocks or threads, or `u64::MAX` if there are more.
    pub fn count(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }
}

impl From<u32> for Dimensions {
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<[u32; 3]> for Dimensions {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dimensions> for [u32; 3] {
    fn from(Dimensions { x, y, z }: Dimensions) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(f, "{x}"),
            Self { x, y, z: 1 } => write!(f, "{x},{y}"),
            Self { x, y, z } => write!(f, "{x},{y},{z}"),
        }
    }
}

/// Takes `256`, `16,16` and `16x16`, also in brackets or as `dim3(16, 16)`.
impl FromStr for Dimensions {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let list = text.trim().trim_start_matches("dim3").trim_matches(['(', ')', '[', ']']);
        match parse_sizes::<u32>(list)?.as_deref() {
            Some(&[x]) => Ok(x.into()),
            Some(&[x, y]) => Ok([x, y, 1].into()),
            Some(&[x, y, z]) => Ok([x, y, z].into()),
            _ => Err(NotationError::NoDimensions { text: text.into() }.into()),
        }
    }
}
