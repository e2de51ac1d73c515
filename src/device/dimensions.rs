//! The shape of a launch.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Geometry {
    pub grid: Dimensions,
    pub block: Dimensions,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// The blocks of a cluster, where the launch says and not the kernel.
    pub(crate) cluster: Option<Dimensions>,
}

impl Geometry {
    pub const fn new(grid: Dimensions, block: Dimensions, shared: u32) -> Self {
        Self { grid, block, shared, cluster: None }
    }

    /// The grid, counted in clusters.
    pub(crate) fn clusters(self) -> Dimensions {
        let (grid, cluster) = (self.grid, self.cluster.unwrap_or(1.into()));
        [grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z].into()
    }
}
