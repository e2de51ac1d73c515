//! The special function unit, bit for bit: a parabola for each stretch of operands, truncated.
//!
//! It flushes subnormals, in and out. `docs/fidelity.md` says which GPUs give these bits.

mod tables;

use tables::Segment;

use super::{Format, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// Of an angle in turns, like `Cos`.
    Sin,
    Cos,
    Exp2,
    Log2,
    Reciprocal,
    ReciprocalRoot,
    Root,
    Tanh,
}

const SIGN: u32 = 1 << 31;
const NAN: u32 = !SIGN;
/// Of the fixed-point numbers that pick a segment and a place in it.
const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const PLACE_BITS: u32 = 17;
/// Of the tables' units.
const UNIT_BITS: i32 = 40;

/// A number in 32 bits, by the bits of its fraction.
#[derive(Clone, Copy)]
struct Word(u32);

const FLOAT: Word = Word(23);
const HIGH_WORD: Word = Word(20);

impl Word {
    const fn infinity(self) -> u32 {
        NAN >> self.0 << self.0
    }

    const fn bias(self) -> i32 {
        (NAN >> self.0 >> 1) as i32
    }

    const fn power_of_two(self, exponent: i32) -> u32 {
        ((exponent + self.bias()) as u32) << self.0
    }

    #[inline(always)]
    fn is_zero(self, bits: u32) -> bool {
        bits & self.infinity() == 0
    }

    #[inline(always)]
    fn parts(self, bits: u32) -> (i32, u32) {
        (((bits & NAN) >> self.0) as i32 - self.bias(), bits << (FRACTION_BITS - self.0) & FRACTION)
    }

    /// `value` times two to the power of `scale`. `value` is not negative.
    #[inline(always)]
    fn truncated(self, value: f64, scale: i32) -> u32 {
        let exponent = (value.to_bits() >> 52) as i32 - 1023 + scale + self.bias();
        let fraction = (value.to_bits() << 12 >> (64 - self.0)) as u32;
        match exponent {
            ..=0 => 0,
            _ if exponent > 2 * self.bias() => self.infinity(),
            _ => (exponent as u32) << self.0 | fraction,
        }
    }
}

/// The square of 17 bits over 2^19, as a multiplier gives it that lacks all terms below 2^19.
#[inline(always)]
fn square(x: u32) -> u32 {
    let (high, low) = (x >> 9, x % 512);
    let mut sum = (high * high) >> 1;
    for bit in 1..8 {
        sum += (high >> bit & 1).wrapping_neg() & low >> (9 - bit);
    }
    sum
}

/// A whole number of units. The low 17 bits of `place` say where in the segment.
#[inline(always)]
fn parabola((constant, linear, quadratic): Segment, place: u32) -> f64 {
    let x = place % (1 << PLACE_BITS);
    constant as f64 + f64::from(linear) * f64::from(x as i32) + f64::from(quadratic) * f64::from(square(x) as i32)
}

/// In a table of 64 segments, or in the `half` of one of 128.
#[inline(always)]
fn interpolated<const N: usize>(table: &[Segment; N], half: i32, fraction: u32) -> f64 {
    parabola(table[(64 * half as usize + (fraction >> PLACE_BITS) as usize) % N], fraction)
}

#[inline(always)]
fn reciprocal(word: Word, bits: u32) -> u32 {
    let (exponent, fraction) = word.parts(bits);
    let value = parabola(tables::RECIPROCAL[fraction as usize >> 16], fraction << 1);
    let magnitude = word.truncated(value, -exponent - UNIT_BITS);
    match bits & NAN {
        own if own > word.infinity() => NAN,
        own if word.is_zero(own) => bits & SIGN | word.infinity(),
        _ => bits & SIGN | magnitude,
    }
}

#[inline(always)]
fn reciprocal_root(word: Word, bits: u32) -> u32 {
    let (exponent, fraction) = word.parts(bits);
    let value = interpolated(&tables::RECIPROCAL_ROOT, exponent & 1, fraction);
    let ordinary = word.truncated(value, -(exponent >> 1) - UNIT_BITS);
    match bits {
        _ if word.is_zero(bits) => bits & SIGN | word.infinity(),
        _ if bits > word.infinity() => NAN,
        _ if bits == word.infinity() => 0,
        _ if fraction == 0 && exponent & 1 == 0 => word.power_of_two(-(exponent >> 1)),
        _ => ordinary,
    }
}

#[inline(always)]
fn root(bits: u32) -> u32 {
    let (exponent, fraction) = FLOAT.parts(bits);
    let value = interpolated(&tables::ROOT, exponent & 1, fraction);
    let ordinary = FLOAT.truncated(value, (exponent >> 1) - UNIT_BITS);
    match bits {
        _ if FLOAT.is_zero(bits) => bits & SIGN,
        _ if bits > FLOAT.infinity() => NAN,
        _ if bits == FLOAT.infinity() => bits,
        _ => ordinary,
    }
}

/// The low 32 bits of a float's magnitude, in units of 2^-`point`.
#[inline(always)]
fn fixed(bits: u32, point: i32) -> u32 {
    let (exponent, fraction) = FLOAT.parts(bits);
    let (significand, left) = (1 << FRACTION_BITS | fraction, exponent + point - 23);
    significand.unbounded_shl(left.max(0) as u32).unbounded_shr((-left).max(0) as u32)
}

#[inline(always)]
fn exp2(bits: u32) -> u32 {
    const BEYOND_RANGE: u32 = 255f32.to_bits();
    let power = match fixed((bits & NAN).min(BEYOND_RANGE), 23) {
        power if bits & SIGN == 0 => power,
        power if power & FRACTION == 0 => power.wrapping_neg(),
        power => !power,
    };
    let value = interpolated(&tables::EXP2, 0, power & FRACTION);
    let ordinary = FLOAT.truncated(value, (power as i32 >> FRACTION_BITS) - UNIT_BITS);
    if bits & NAN > FLOAT.infinity() { NAN } else { ordinary }
}

#[inline(always)]
fn log2(bits: u32) -> u32 {
    const SUM_BITS: i32 = 36;
    let (exponent, fraction) = FLOAT.parts(bits);
    let part = interpolated(&tables::LOG2, 0, fraction) / f64::from(1 << (UNIT_BITS - SUM_BITS));
    let sum = f64::from(exponent) * (1u64 << SUM_BITS) as f64 + part.floor();
    // The magnitude of a negative sum is its one's complement.
    let (sign, magnitude) = if sum < 0.0 { (SIGN, -1.0 - sum) } else { (0, sum) };
    let ordinary = sign | FLOAT.truncated(magnitude, -SUM_BITS);
    match bits {
        _ if FLOAT.is_zero(bits) => SIGN | FLOAT.infinity(),
        _ if bits > FLOAT.infinity() => NAN,
        _ if bits == FLOAT.infinity() => bits,
        _ if bits == FLOAT.power_of_two(0) => 0,
        _ => ordinary,
    }
}

/// The sine of the operand's magnitude plus so many quarter turns, times `sign`.
#[inline(always)]
fn sine(bits: u32, quarters: u32, sign: u32) -> u32 {
    let angle = fixed(bits, 25).wrapping_add(quarters << FRACTION_BITS);
    let mirrored = if angle >> FRACTION_BITS & 1 == 0 { angle } else { !angle };
    let value = interpolated(&tables::SIN, 0, mirrored & FRACTION);
    let ordinary = (sign ^ angle << 7) & SIGN | FLOAT.truncated(value, -UNIT_BITS);
    if bits & NAN >= FLOAT.infinity() { NAN } else { ordinary }
}

#[inline(always)]
fn tanh(bits: u32) -> u32 {
    /// From the exponent -8 up: the first segment, and the bits of the fraction that pick one.
    const BINADES: [(u32, u32); 11] = [
        (0, 0),
        (1, 0),
        (2, 0),
        (3, 1),
        (5, 1),
        (7, 2),
        (11, 2),
        (15, 2),
        (19, 3),
        (27, 4),
        (43, 3),
    ];
    let (exponent, fraction) = FLOAT.parts(bits);
    match exponent {
        ..-8 => bits,
        -8..=2 => {
            let (first, picking) = BINADES[(exponent + 8) as usize];
            let segment = tables::TANH[(first + (fraction >> (FRACTION_BITS - picking))) as usize];
            let value = parabola(segment, fraction >> (FRACTION_BITS - PLACE_BITS - picking));
            bits & SIGN | FLOAT.truncated(value, -UNIT_BITS)
        }
        _ if bits & NAN > FLOAT.infinity() => NAN,
        _ => bits & SIGN | FLOAT.power_of_two(0),
    }
}

impl Function {
    /// Replaces each float by its value.
    #[inline(always)]
    pub fn of_floats<const N: usize>(self, floats: &mut [u32; N]) {
        macro_rules! each {
            (|$bits:ident| $value:expr) => {
                for own in floats {
                    let $bits = *own;
                    *own = $value;
                }
            };
        }
        match self {
            Self::Sin => each!(|bits| sine(bits, 0, bits)),
            Self::Cos => each!(|bits| sine(bits, 1, 0)),
            Self::Exp2 => each!(|bits| exp2(bits)),
            Self::Log2 => each!(|bits| log2(bits)),
            Self::Reciprocal => each!(|bits| reciprocal(FLOAT, bits)),
            Self::ReciprocalRoot => each!(|bits| reciprocal_root(FLOAT, bits)),
            Self::Root => each!(|bits| root(bits)),
            Self::Tanh => each!(|bits| tanh(bits)),
        }
    }

    /// A half or a bfloat is widened, and the float that it gives is truncated.
    pub fn of_short(self, bits: u32, format: Format) -> u32 {
        let mut float = [Format::F32.round(format.widen(bits), Rounding::Nearest)];
        self.of_floats(&mut float);
        format.cut(Format::F32.widen(float[0]))
    }
}

/// `RCP64H`, from the high word of a double to the high word of a double.
#[inline(always)]
pub fn high_reciprocal(high: u32) -> u32 {
    reciprocal(HIGH_WORD, high)
}

/// `RSQ64H`
#[inline(always)]
pub fn high_reciprocal_root(high: u32) -> u32 {
    reciprocal_root(HIGH_WORD, high)
}

/// `FCHK`: whether the inline sequence for `a / b` might overflow or lose bits to underflow.
/// The slow path gives the same quotient wherever both work, so the exact limits do not show.
#[inline]
pub fn needs_slow_division(a: u32, b: u32) -> bool {
    let exponent = |bits: u32| (bits >> 23 & 0xff) as i32 - 127;
    let (a, b) = (exponent(a), exponent(b));
    !((-102..=127).contains(&a) & (-125..=124).contains(&b) & (-124..=126).contains(&(a - b)))
}

#[cfg(test)]
mod tests;
