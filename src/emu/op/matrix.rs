//! The operands of the instructions that work on matrices, which a whole warp holds.

use super::AddressMode;
use crate::emu::number::Format;
use crate::emu::number::tensor::Summation;
use crate::emu::registers::{Condition, RowId};

#[derive(Clone, Debug)]
pub enum Matrix {
    Product(Product),
    Step(Step),
    /// Matrices of 8 by 8 halves, one to a register. Each lane has the address of one row.
    Load {
        to: Vec<RowId>,
        address: AddressMode,
        transposed: bool,
    },
    Store {
        from: Vec<RowId>,
        address: AddressMode,
        transposed: bool,
    },
    Transpose {
        to: RowId,
        from: RowId,
    },
}

/// Each lane's part of a matrix, packed into registers. An element is `bits & keep ^ flip`.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub rows: Vec<RowId>,
    pub keep: u64,
    pub flip: u64,
}

#[derive(Clone, Debug)]
pub enum Multiplicand {
    Held(Fragment),
    /// In shared memory, as the descriptor of a warpgroup's product lays it out.
    Shared {
        descriptor: [RowId; 2],
        transposed: bool,
        flip: u64,
    },
}

/// `a * b + c`. Of a warpgroup's product, each warp does its own 16 rows.
#[derive(Clone, Debug)]
pub struct Product {
    pub summation: Summation,
    pub height: usize,
    /// A multiple of 8.
    pub width: usize,
    /// The elements that a row of `a` stores.
    pub depth: usize,
    pub to: Vec<RowId>,
    pub a: Multiplicand,
    pub b: Multiplicand,
    pub c: Fragment,
    /// Where this is false, `c` is left out.
    pub accumulates: Condition,
    pub sparsity: Option<Sparsity>,
}

/// Where the half of `a` that is stored stands in the whole.
#[derive(Clone, Copy, Debug)]
pub struct Sparsity {
    pub indices: RowId,
    /// The first of the lanes, in each four, that hold them.
    pub first_lane: usize,
}

/// One part of Volta's four products of 8 by 8 by 4, each of which eight lanes hold.
#[derive(Clone, Debug)]
pub struct Step {
    pub summation: Summation,
    pub number: usize,
    pub to: [RowId; 2],
    /// Each with whether a lane's elements run along the depth.
    pub factors: [(Fragment, bool); 2],
    pub c: Fragment,
    pub c_format: Format,
}
