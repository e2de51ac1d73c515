//! The operands of arithmetic and of comparisons.

use crate::emu::lanes::{ALL, Mask};
use crate::emu::number::mufu::Function;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding};
use crate::emu::registers::{Condition, Flag, RowId};

/// What goes into the lowest bit of a sum, and where what comes out of the highest goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Carries {
    /// One for each negated operand, which is its complement plus one.
    pub fixed: u8,
    pub incoming: [Condition; 2],
    /// Whether at least one, and at least two, came out.
    pub outgoing: [Flag; 2],
}

impl Carries {
    pub const NONE: Self =
        Self { fixed: 0, incoming: [Condition::FALSE; 2], outgoing: [Flag::DISCARD; 2] };
}

/// A function of three bits `a`, `b` and `c`: bit `4a + 2b + c` is its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table(pub u8);

impl Table {
    pub const A_AND_B: Self = Self(0xc0);
    pub const A_OR_B: Self = Self(0xfc);
    pub const A_XOR_B: Self = Self(0x3c);

    #[inline]
    pub fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        let entry = |at: u8| if self.0 >> at & 1 == 0 { 0 } else { ALL };
        let pick = |by: u32, clear: u32, set: u32| clear ^ (clear ^ set) & by;
        let given =
            |at| pick(b, pick(c, entry(at), entry(at + 1)), pick(c, entry(at + 2), entry(at + 3)));
        pick(a, given(0), given(4))
    }
}

/// `a * b + c` on floats, or a part of it, rounded to nearest as the host does.
#[derive(Clone, Copy, Debug)]
pub struct Floats {
    pub to: RowId,
    pub a: RowId,
    /// A sum has none.
    pub b: RowId,
    /// A product has none.
    pub c: RowId,
    /// What is flipped in `a` and in `c`: the sign, or nothing.
    pub flips: [u32; 2],
    /// `.FTZ`
    pub flush: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Multiply,
    Fused,
}

impl Arithmetic {
    #[inline]
    pub const fn of(multiplies: bool, adds: bool) -> Self {
        match (multiplies, adds) {
            (true, true) => Self::Fused,
            (true, false) => Self::Multiply,
            (false, _) => Self::Add,
        }
    }
}

/// `a * b + c` on doubles. A sum and a product have an operand that changes nothing.
#[derive(Clone, Copy, Debug)]
pub struct Doubles {
    pub arithmetic: Arithmetic,
    pub rounding: Rounding,
    pub to: [RowId; 2],
    pub operands: [[RowId; 2]; 3],
    /// The high word of each without its `-` and `|x|`.
    pub stored_highs: [RowId; 3],
}

/// The part of a register that one half of an operation uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HalfOf {
    Low,
    High,
    /// The whole register is a float, which is cut down to a half.
    Float,
}

/// Works on pairs of halves or bfloats.
#[derive(Clone, Copy, Debug)]
pub struct Halves {
    pub function: HalfFunction,
    pub mode: Mode,
    pub to: RowId,
    pub operands: [(RowId, [HalfOf; 2]); 3],
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug)]
pub enum HalfFunction {
    Add,
    /// Of the low halves alone, with a float as the result.
    AddToFloat,
    Multiply,
    /// `.RELU` holds where the condition does.
    Fused {
        relu: bool,
    },
    /// The lesser of the first two where the condition holds.
    Extreme {
        nan_wins: bool,
        /// Of the magnitudes, with the sign of the product.
        is_signed: bool,
    },
    /// Writes `truth` or zero to each half.
    Mark {
        relation: Relation,
        join: Join,
        truth: u32,
    },
    /// Writes a predicate for each half or, with `both`, one for the two and its negation.
    Compare {
        relation: Relation,
        join: Join,
        both: bool,
    },
}

/// What MUFU computes.
#[derive(Clone, Copy, Debug)]
pub enum Special {
    Float(Function),
    /// Of the half or bfloat that starts at bit `shift`.
    Short {
        function: Function,
        format: Format,
        shift: u8,
    },
    /// These two go from the high word of a double to the high word of a double.
    HighReciprocal,
    HighReciprocalRoot,
}

/// A comparison, as the orders for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation(pub u8);

impl Relation {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    And,
    Or,
    Xor,
}

/// How what a comparison finds is joined with a further predicate, and where it goes.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    pub connective: Connective,
    pub other: Condition,
    pub flags: [Flag; 2],
}

impl Join {
    /// Sets the one predicate to what was found.
    pub fn into_flag(flag: Flag) -> Self {
        Self { connective: Connective::And, other: Condition::TRUE, flags: [flag, Flag::DISCARD] }
    }
}

impl Connective {
    #[inline]
    pub fn apply(self, a: Mask, b: Mask) -> Mask {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// The second predicate of `join` is given the opposite of the first.
#[derive(Clone, Copy, Debug)]
pub struct Comparing<T> {
    pub a: T,
    pub b: T,
    pub relation: Relation,
    pub join: Join,
}
