//! The operands of the instructions that reach memory through a texture or a surface.

use crate::emu::number::Rounding;
use crate::emu::registers::{Flag, RowId};
use crate::emu::texture::{Outside, Shape};

#[derive(Clone, Copy, Debug)]
pub enum Texturing {
    Read(TextureRead),
    /// The address of a surface's bytes, for the load or the store that follows.
    Locate {
        to: [RowId; 2],
        /// Whether there are any.
        found: Flag,
        handle: RowId,
        /// The byte in a row, the row and the slice.
        place: [RowId; 3],
        is_layered: bool,
        size: u8,
        outside: Outside,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct TextureRead {
    pub reading: Reading,
    /// For the components that are `wanted`, in their order.
    pub to: [RowId; 4],
    /// A bit for each of the four components.
    pub wanted: u8,
    /// How they become halves, two to a register, if they do.
    pub halves: Option<Rounding>,
    pub handle: RowId,
    pub shape: Shape,
    pub layer: RowId,
    pub coordinates: [RowId; 3],
    pub level: RowId,
    /// In texels, four bits for each axis.
    pub offsets: RowId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Through the filter, at coordinates and a level that are floats.
    Sample,
    /// One texel, at integers.
    Fetch,
    /// That component of the four texels that a linear filter would blend.
    Gather(u8),
    /// The extent of the level, and the number of levels.
    Extent,
}
