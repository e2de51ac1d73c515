//! The GPU's arithmetic on single values, given and returned as bits.

pub mod directed;
pub mod double;
mod format;
mod integer;
pub mod mufu;
pub mod narrow;
pub mod packing;
mod quarter;
pub mod tensor;

pub use format::Format;
pub use integer::Integer;
pub use quarter::Quarter;

/// Within the range of normal doubles.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// That of the leading bit of a normal double.
#[inline(always)]
pub fn exponent_of(value: f64) -> i32 {
    (value.to_bits() << 1 >> 53) as i32 - 1023
}

/// The bits of a result of the host's, with the GPU's one NaN.
#[inline]
pub fn float_bits(value: f32) -> u32 {
    if value.is_nan() { Format::F32.nan() } else { value.to_bits() }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    #[default]
    Nearest,
    Down,
    Up,
    Zero,
}

impl Rounding {
    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
            Self::Zero => value.trunc(),
        }
    }

    /// Drops the low `count` bits, 1 to 63, of a number's magnitude.
    fn shift_right(self, magnitude: u64, count: u32, negative: bool) -> u64 {
        let (kept, dropped, half) =
            (magnitude >> count, magnitude & ((1 << count) - 1), 1 << (count - 1));
        let away = match self {
            Self::Nearest => dropped > half || dropped == half && kept & 1 == 1,
            _ => dropped != 0 && self.leaves_zero(negative),
        };
        kept + u64::from(away)
    }

    fn leaves_zero(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }

    /// The integer, rounded to `precision` significant bits, 53 at most.
    pub fn integer(self, magnitude: u64, negative: bool, precision: u32) -> f64 {
        let rounded = match (u64::BITS - magnitude.leading_zeros()).saturating_sub(precision) {
            0 => magnitude as f64,
            excess => {
                self.shift_right(magnitude, excess, negative) as f64 * (1u64 << excess) as f64
            }
        };
        if negative { -rounded } else { rounded }
    }
}

#[cfg(test)]
pub mod tests;
