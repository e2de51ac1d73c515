//! What an instruction takes its operands for, and what it makes.

use std::ops::BitOr;

use crate::isa::{Instr, Modifier, Op, Operand, Value};
use crate::launch::Element;

/// A set of the things that a register's bits may be to the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Kinds(u8);

const FLOATS: [(Element, Kinds); 4] = [
    (Element::F16, Kinds::F16),
    (Element::Bf16, Kinds::BF16),
    (Element::F32, Kinds::F32),
    (Element::F64, Kinds::F64),
];

impl Kinds {
    pub const NONE: Self = Self(0);
    const F16: Self = Self(1);
    const BF16: Self = Self(2);
    const F32: Self = Self(4);
    const F64: Self = Self(8);
    /// An integer, mere bits, or something unknown.
    pub const OTHER: Self = Self(16);
    /// Moved unchanged from or to global memory.
    pub const COPIED: Self = Self(32);

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn floats(self) -> impl Iterator<Item = Element> {
        FLOATS.into_iter().filter(move |(_, own)| self.has(*own)).map(|(element, _)| element)
    }

    pub fn is_one_float(self) -> bool {
        FLOATS.iter().any(|(_, own)| *own == self)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub(super) fn is_zero(operand: &Operand) -> bool {
    matches!(operand.value, Value::Register(_, None) | Value::Immediate(0))
}

/// The floating-point types among its modifiers, in order.
pub(super) fn named_floats(instr: &Instr) -> impl Iterator<Item = Kinds> {
    use Modifier::*;
    instr.modifiers().filter_map(|modifier| match modifier {
        F16 | F16x2 | F16x4 | F16x8 => Some(Kinds::F16),
        Bf16 | Bf16V2 | Bf16x2 | Bf16x4 | Bf16x8 => Some(Kinds::BF16),
        F32 | F32x2 | F32x4 => Some(Kinds::F32),
        F64 => Some(Kinds::F64),
        _ => None,
    })
}

/// Of its sources and of its result. A float counts only where ptxas uses the instruction for
/// nothing else: it also tests the upper word of a double with `FSETP`, and with `FFMA` by zero.
pub(super) fn taken_and_made(instr: &Instr, sources: &[Operand]) -> (Kinds, Kinds) {
    use Op::*;
    let named: Vec<_> = named_floats(instr).collect();
    let first = named.first().copied();
    let half = if instr.has(Modifier::Bf16V2) { Kinds::BF16 } else { Kinds::F16 };
    let both = |kinds| (kinds, kinds);
    match instr.op() {
        Ffma if sources.iter().take(2).any(is_zero) => both(Kinds::OTHER),
        Fadd | Fmul | Ffma | Fmnmx | Fmnmx3 | Fadd2 | Fmul2 | Ffma2 | Fchk | Ufadd | Ufmul
        | Uffma | Ufmnmx => both(Kinds::F32),
        Dadd | Dmul | Dfma | Dsetp => both(Kinds::F64),
        Mufu if instr.has(Modifier::Rcp64h) || instr.has(Modifier::Rsq64h) => both(Kinds::F64),
        Mufu | Frnd | Ufrnd => both(first.unwrap_or(Kinds::F32)),
        Hadd2 | Hmul2 | Hfma2 | Hmnmx2 | Vhmnmx | Hset2 | Hsetp2 => {
            let takes_float = sources.iter().any(|own| own.selector == Some(Modifier::F32));
            let made = if instr.has(Modifier::F32) { Kinds::F32 } else { half };
            (if takes_float { half | Kinds::F32 | Kinds::OTHER } else { half }, made)
        }
        Fhadd | Fhfma | Ufhadd | Ufhfma => {
            (first.unwrap_or(Kinds::F16) | Kinds::F32 | Kinds::OTHER, Kinds::F32)
        }
        F2f | Uf2f if let [to, from] = named[..] => (from, to),
        F2fp | Uf2fp if instr.has(Modifier::PackAb) => (Kinds::F32, first.unwrap_or(Kinds::OTHER)),
        F2i | Uf2i => (first.unwrap_or(Kinds::F32), Kinds::OTHER),
        I2f | I2fp | Ui2f | Ui2fp => (Kinds::OTHER, first.unwrap_or(Kinds::F32)),
        _ => both(Kinds::OTHER),
    }
}
