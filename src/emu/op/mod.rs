//! Micro-ops: what instructions mean, as plain data.
//!
//! `lower` makes them, `execute` runs them and an `Observer` reads them. An instruction becomes one
//! or a few. A pair of rows holds a 64-bit value, the low word first.

mod access;
mod arithmetic;
mod flow;
mod function;
mod matrix;
mod texture;

pub use access::*;
pub use arithmetic::*;
pub use flow::*;
pub use function::*;
pub use matrix::*;
pub use texture::*;

use super::registers::{Condition, Flag, RowId};
use super::stop::Cause;

/// A micro-op in its place in the code.
#[derive(Clone, Debug)]
pub struct Guarded {
    /// The lanes that take part.
    pub guard: Condition,
    /// The index, in its section, of the instruction that it is a part of.
    pub instruction: u32,
    pub op: MicroOp,
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub enum MicroOp {
    /// Every instruction is complete, and seen by all threads, before the next one starts, so this
    /// is also what fences and waits come to.
    Nothing,
    Copy {
        to: RowId,
        from: RowId,
    },
    /// `from & keep ^ flip`: an operand's `-`, `~` or `|x|`.
    Modify {
        to: RowId,
        from: RowId,
        keep: u32,
        flip: u32,
    },
    /// A constant that has no row of its own.
    Fetch {
        to: RowId,
        constant: Fixed,
    },
    /// `a` where `first` holds, and else `b`.
    Select {
        to: RowId,
        a: RowId,
        b: RowId,
        first: Condition,
    },

    /// The sum of the terms and `plus`.
    Add {
        to: RowId,
        terms: [RowId; 3],
        plus: u8,
    },
    AddCarrying {
        to: RowId,
        terms: [RowId; 3],
        carries: Carries,
    },
    AddWide {
        to: [RowId; 2],
        terms: [[RowId; 2]; 2],
    },
    /// `a * b + c`
    MultiplyAdd {
        to: RowId,
        a: RowId,
        b: RowId,
        c: RowId,
    },
    /// `a * b + c` in 64 bits.
    MultiplyWide {
        to: [RowId; 2],
        a: RowId,
        b: RowId,
        c: [RowId; 2],
        signed: bool,
        carries: Carries,
    },
    /// `(a << by) + b`
    ShiftAdd {
        to: RowId,
        a: RowId,
        b: RowId,
        by: u8,
    },
    /// The low word of `high:low >> by`, with `by` below 32.
    Funnel {
        to: RowId,
        low: RowId,
        high: RowId,
        by: u8,
    },
    /// `from >> by`, which brings in the sign.
    ShiftSigned {
        to: RowId,
        from: RowId,
        by: u8,
    },
    /// A function of three bits, for each bit.
    Logic {
        to: RowId,
        operands: [RowId; 3],
        table: Table,
    },
    /// Any other function of up to three words, and of a predicate.
    Lanewise {
        to: RowId,
        operands: [RowId; 3],
        condition: Condition,
        function: WordFunction,
    },

    FloatAdd(Floats),
    FloatMultiply(Floats),
    FloatFused(Floats),
    Double(Doubles),
    Half(Box<Halves>),
    Convert {
        to: [RowId; 2],
        from: [RowId; 2],
        conversion: Box<Conversion>,
    },
    /// MUFU.
    Special {
        to: RowId,
        from: RowId,
        special: Special,
    },
    /// `FCHK`: whether `a / b` needs the slow path.
    CheckDivision {
        flag: Flag,
        a: RowId,
        b: RowId,
    },

    /// Where the two are equal and `tie` is given, that decides: it is what lower words gave.
    CompareIntegers {
        test: Comparing<RowId>,
        signed: bool,
        tie: Option<Condition>,
    },
    CompareFloats {
        test: Comparing<RowId>,
        flush: bool,
    },
    CompareDoubles(Comparing<[RowId; 2]>),
    /// The first predicate picks `a` as the lesser or the greater; the second says that both are NaN.
    PickDouble {
        a: [RowId; 2],
        b: [RowId; 2],
        least: bool,
        join: Join,
    },
    PredicateLogic {
        inputs: [Condition; 3],
        outputs: [(Flag, Table); 2],
    },
    /// Puts the predicates that `wanted` lists into `rest`, from bit `shift` up.
    PackPredicates {
        to: RowId,
        rest: RowId,
        wanted: RowId,
        shift: u8,
        predicates: [Condition; 7],
    },
    UnpackPredicates {
        from: RowId,
        wanted: RowId,
        shift: u8,
        predicates: [Flag; 7],
    },

    AcrossLanes(Collective),
    /// Reads the clock from bit `shift` up.
    Clock {
        to: [RowId; 2],
        shift: u8,
    },

    Load(Load),
    Store(Store),
    LoadConstant(ConstantLoad),
    Atomic(Box<Atomic>),
    LongSwap(Box<LongSwap>),
    CopyToShared(Box<SharedCopy>),
    BulkCopy(Box<BulkCopy>),
    TensorCopy(Box<TensorCopy>),
    Matrix(Box<Matrix>),
    Texture(Box<Texturing>),
    /// Whether a generic address lies in that space.
    QuerySpace {
        flag: Flag,
        address: AddressMode,
        space: Space,
    },

    /// `BSSY`. A convergence register holds, for each lane, the lanes that it means to join.
    NoteLanes {
        to: RowId,
    },
    /// `BREAK`: no lane waits for these any more.
    Leave {
        members: RowId,
    },
    /// `BSYNC`
    Converge {
        members: RowId,
    },
    /// To a micro-op of the same section.
    Branch {
        target: u32,
        when: Gathering,
    },
    Divert(Box<Diversion>),
    /// What cannot run stops the first thread that reaches it.
    Stop(Box<Cause>),
}

/// A word that is the same for all threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    Immediate(u32),
    /// `word & keep ^ flip`. The word lies within its bank.
    InBank {
        bank: BankId,
        offset: u16,
        keep: u32,
        flip: u32,
    },
}
