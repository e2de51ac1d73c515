//! The rows, by family.

mod addressing;
mod asynchronous;
mod atomic;
mod convert;
pub mod float;
mod flow;
pub mod half;
mod integer;
mod logic;
mod matrix;
mod memory;
mod surface;
mod texture;
mod warp;

pub use matrix::{GROUP_SHAPE, group_shape};

/// Where two rows match a word, the earlier one counts.
pub fn rows() -> impl Iterator<Item = super::Row> {
    let families = [
        float::ROWS,
        half::ROWS,
        integer::ROWS,
        logic::ROWS,
        convert::ROWS,
        memory::ROWS,
        atomic::ROWS,
        asynchronous::ROWS,
        texture::ROWS,
        surface::ROWS,
        matrix::ROWS,
        flow::ROWS,
        warp::ROWS,
    ];
    families.into_iter().flatten().flat_map(|row| row.with_twin())
}

/// What the rows are written in.
mod notation {
    pub use super::super::bits::{Bits, Era, bit, bits};
    pub(super) use super::super::choice::{Choice, Meaning, always, choice, flag};
    pub use super::super::form::Form;
    pub use super::super::row::{Datapath, Mode, Row, mode, row};
    pub use super::super::slot::Number::*;
    pub use super::super::slot::*;
    pub use crate::isa::Generation::*;
    pub use crate::isa::{Flow, Modifier, Op, RegFile, Role, Unit, Word};
}
