//! What a node of the graph does.

use std::fmt;

use crate::isa::{Decoded, Instr, Modifier, Op, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Fma,
    Multiply,
    Add,
    /// To a whole number, be it kept as a float or as an integer.
    Round,
    Reciprocal,
    ReciprocalRoot,
    Exponential,
    Logarithm,
    OtherApproximation,
    /// Masks the upper bits of an exponent, from which `hypot` and its kin make their scale.
    Exponent,
    /// From a half to a float.
    Widen,
    /// The rest are single instructions in PTX alone.
    ApproximateDivide,
    Divide,
    Root,
}

/// In the order of [`Kind`].
const KINDS: [&str; 14] = [
    "fma", "mul", "add", "round", "rcp", "rsqrt", "ex2", "lg2", "approx", "exponent", "widen",
    "fastdiv", "div", "sqrt",
];

/// A [`Kind`] with its precision, directed rounding and saturation. Flushing to zero is left out,
/// as `-ftz` changes nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operation(u8);

impl Operation {
    pub const WIDEN: Self = Self(Kind::Widen as u8);
    const KIND: u8 = 0xf;
    const DOUBLE: u8 = 0x10;
    const DIRECTED: u8 = 0x20;
    const SATURATING: u8 = 0x40;
    const FLAGS: [(u8, &str); 3] =
        [(Self::DOUBLE, "f64"), (Self::DIRECTED, "directed"), (Self::SATURATING, "sat")];

    #[inline]
    pub fn new(kind: Kind, is_double: bool, is_directed: bool, saturates: bool) -> Self {
        let flag = |is_set, bit| u8::from(is_set) * bit;
        Self(
            kind as u8
                | flag(is_double, Self::DOUBLE)
                | flag(is_directed, Self::DIRECTED)
                | flag(saturates, Self::SATURATING),
        )
    }

    #[inline]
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
        Some(Self::new(
            kind,
            is_double,
            instr.word().has_directed_rounding(),
            instr.word().saturates(),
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

    /// What a bitwise and with this word is, if it is one of the library's masks.
    #[inline]
    pub fn masking(word: u32) -> Option<Self> {
        match word {
            0xfe00_0000 | 0x7e00_0000 => Some(Self(Kind::Exponent as u8)),
            0xffc0_0000 | 0x7fc0_0000 => Some(Self(Kind::Exponent as u8 | Self::DOUBLE)),
            _ => None,
        }
    }

    /// The reverse of `to_string`.
    pub fn named(name: &[u8]) -> Option<Self> {
        let mut words = name.split(|&byte| byte == b'.');
        let kind =
            words.next().and_then(|word| KINDS.iter().position(|kind| kind.as_bytes() == word))?;
        words.try_fold(Self(kind as u8), |Self(all), word| {
            Self::FLAGS.iter().find(|flag| flag.1.as_bytes() == word).map(|flag| Self(all | flag.0))
        })
    }

    pub fn is(self, kind: Kind) -> bool {
        self.0 & Self::KIND == kind as u8
    }

    /// Those of its inputs, in order.
    #[inline]
    pub fn roles(self) -> &'static [Role] {
        match () {
            () if self.is(Kind::Fma) => &Role::ALL,
            () if self.is(Kind::Multiply) => &[Role::A, Role::B],
            () if self.is(Kind::Add) => &[Role::A, Role::C],
            () if self.is(Kind::Divide) || self.is(Kind::ApproximateDivide) => &[Role::A, Role::B],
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
    pub fn is_uncommon(self) -> bool {
        self.0 & Self::KIND >= Kind::Round as u8
            || self.0 & (Self::DIRECTED | Self::SATURATING) != 0
    }

    /// Whether the first two inputs may change places.
    pub fn commutes(self) -> bool {
        self.0 & Self::KIND <= Kind::Add as u8
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[usize::from(self.0 & Self::KIND)])?;
        let mut flags = Self::FLAGS.iter().filter(|(bit, _)| self.0 & bit != 0);
        flags.try_for_each(|(_, name)| write!(f, ".{name}"))
    }
}
