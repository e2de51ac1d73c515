//! The floating-point arithmetic of a section, as a dataflow graph.

use super::values::{Forks, Sources, Value};
use crate::isa::{Decoded, Field, Instr, Modifier, Op, Role};

/// Every addition, multiplication and FMA has these in the same place, where they are quick to read.
const ROUNDING: Field = Field::bits(78, 79);
const SATURATE: Field = Field::bit(77);

#[derive(Default)]
pub struct Graph {
    /// A node's sources come before it.
    pub nodes: Vec<Node>,
    pub forks: Forks,
}

impl Graph {
    /// For each node, whether it is computed from constants alone. The compiler folds the user's
    /// arithmetic on constants away, but often not the library's.
    pub fn constant_nodes(&self) -> Vec<bool> {
        let mut constant = Vec::with_capacity(self.nodes.len());
        let mut is_any = false;
        for node in &self.nodes {
            let inputs = &node.inputs[..node.operation.roles().len()];
            let is_constant = inputs.iter().all(|input| match *input {
                Input::Constant(_) => true,
                Input::Variable(Value::Result(source)) => constant[source.index()],
                Input::Variable(value @ Value::Either(_)) if is_any => {
                    let Sources { nodes, has_opaque, .. } = self.forks.sources(value);
                    !has_opaque && !nodes.is_empty() && nodes.iter().all(|n| constant[n.index()])
                }
                Input::Variable(_) => false,
            });
            is_any |= is_constant;
            constant.push(is_constant);
        }
        constant
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Node {
    /// In bytes, from the start of the section or of the PTX.
    pub at: usize,
    /// Whether ptxas is free to contract it.
    #[allow(dead_code)]
    pub may_fuse: bool,
    pub operation: Operation,
    /// Without their signs, which the compiler moves about freely. Those that the operation lacks
    /// hold `Value::NOTHING`.
    pub inputs: [Input; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Constant(Magnitude),
    /// Of a double, this is what its high word holds.
    Variable(Value),
}

/// The absolute value of a constant of either precision, as the bits of a double.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Magnitude(pub u64);

impl Magnitude {
    pub const ZERO: Self = Self(0);
    /// Stands for any constant that no signature has. Its sign bit keeps it from being a real one.
    pub const OTHER: Self = Self(u64::MAX);
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

    pub fn of(value: f64) -> Self {
        Self(value.abs().to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// Whether it has a short mantissa, as 0.5, 3 and 360 do.
    pub fn is_round(self) -> bool {
        self.value().is_finite() && self.0.trailing_zeros() >= Self::MANTISSA_BITS - 8
    }

    /// A power of two far from 1, by which subnormal numbers are brought into range and back.
    pub fn is_rescaling(self) -> bool {
        let is_power_of_two =
            self.value().is_normal() && self.0.trailing_zeros() >= Self::MANTISSA_BITS;
        is_power_of_two && !(1.0 / 256.0..=256.0).contains(&self.value())
    }
}

/// The numbers are stored in the signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Fma = 0,
    Multiply = 1,
    Add = 2,
    /// To a whole number, be it kept as a float or as an integer.
    Round = 3,
    Reciprocal = 4,
    ReciprocalRoot = 5,
    Exponential = 6,
    Logarithm = 7,
    OtherApproximation = 8,
    /// In PTX alone.
    Divide = 9,
    /// Of halves, to 1.0 or 0.0.
    Compare = 10,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Single = 0,
    Double = 0x10,
    Half = 0x80,
    Bfloat = 0x90,
}

impl Format {
    /// Of a pair, that of its first lane.
    pub fn magnitude(self, bits: u64) -> Magnitude {
        Magnitude::of(match self {
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
            Self::Half => half::f16::from_bits(bits as u16).into(),
            Self::Bfloat => half::bf16::from_bits(bits as u16).into(),
        })
    }
}

/// A [`Kind`] with its precision, directed rounding and saturation. Flushing to zero is left out,
/// as `-ftz` changes nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operation(pub u8);

impl Operation {
    const KIND: u8 = 0xf;
    const DOUBLE: u8 = 0x10;
    const DIRECTED: u8 = 0x20;
    const SATURATING: u8 = 0x40;

    pub fn new(kind: Kind, format: Format, is_directed: bool, saturates: bool) -> Self {
        let flags = u8::from(is_directed) * Self::DIRECTED + u8::from(saturates) * Self::SATURATING;
        Self(kind as u8 | format as u8 | flags)
    }

    pub fn format(self) -> Format {
        match self.0 & 0x90 {
            0 => Format::Single,
            0x10 => Format::Double,
            0x80 => Format::Half,
            _ => Format::Bfloat,
        }
    }

    #[inline(always)]
    pub fn of(instr: Decoded) -> Option<Self> {
        let kind = match instr.op {
            Op::Ffma | Op::Uffma | Op::Dfma => Kind::Fma,
            Op::Fmul | Op::Ufmul | Op::Dmul => Kind::Multiply,
            Op::Fadd | Op::Ufadd | Op::Dadd => Kind::Add,
            Op::Frnd | Op::Ufrnd | Op::F2i | Op::Uf2i => return Some(Self(Kind::Round as u8)),
            Op::Mufu => return Some(Self::approximation(&instr.instr())),
            _ => return None,
        };
        let is_double = matches!(instr.op, Op::Dfma | Op::Dmul | Op::Dadd);
        let flags = [
            (is_double, Self::DOUBLE),
            (instr.word().is_set(ROUNDING), Self::DIRECTED),
            (instr.word().is_set(SATURATE), Self::SATURATING),
        ];
        Some(Self(
            flags
                .into_iter()
                .fold(kind as u8, |all, (is_set, flag)| all | (u8::from(is_set) * flag)),
        ))
    }

    fn approximation(instr: &Instr) -> Self {
        let function = instr.modifiers().find_map(|modifier| match modifier {
            Modifier::Rcp => Some(Kind::Reciprocal as u8),
            Modifier::Rcp64h => Some(Kind::Reciprocal as u8 | Self::DOUBLE),
            Modifier::Rsq => Some(Kind::ReciprocalRoot as u8),
            Modifier::Rsq64h => Some(Kind::ReciprocalRoot as u8 | Self::DOUBLE),
            Modifier::Ex2 => Some(Kind::Exponential as u8),
            Modifier::Lg2 => Some(Kind::Logarithm as u8),
            _ => None,
        });
        Self(function.unwrap_or(Kind::OtherApproximation as u8))
    }

    pub fn is(self, kind: Kind) -> bool {
        self.0 & Self::KIND == kind as u8
    }

    /// Those of its inputs, in order.
    #[inline]
    pub fn roles(self) -> &'static [Role] {
        match () {
            () if self.is(Kind::Fma) => &Role::ALL,
            () if self.is(Kind::Multiply) || self.is(Kind::Divide) || self.is(Kind::Compare) => {
                &[Role::A, Role::B]
            }
            () if self.is(Kind::Add) => &[Role::A, Role::C],
            () => &[Role::B],
        }
    }

    pub fn with(self, kind: Kind) -> Self {
        Self(self.0 & !Self::KIND | kind as u8)
    }

    pub fn is_double(self) -> bool {
        self.0 & Self::DOUBLE != 0
    }

    /// Whether it is anything but a plain addition, multiplication or both.
    #[cfg(test)]
    pub fn is_uncommon(self) -> bool {
        self.0 & Self::KIND >= Kind::Round as u8
            || self.0 & (Self::DIRECTED | Self::SATURATING) != 0
    }

    /// Whether the first two inputs may change places.
    pub fn commutes(self) -> bool {
        self.0 & Self::KIND <= Kind::Add as u8
    }
}
