//! The special function unit, bit for bit: a parabola for each stretch of operands, truncated.
//!
//! It flushes subnormals, in and out. `docs/fidelity.md` says which GPUs give these bits.

mod tables;

use tables::Segment;

use super::{Format, Rounding, power_of_two};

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
        const EXCESS_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        let float = f64::from_bits(value.to_bits() >> EXCESS_BITS << EXCESS_BITS) as f32;
        let (exponent, fraction) = FLOAT.parts(float.to_bits());
        let stored = exponent + scale + self.bias();
        let bits = (stored as u32) << self.0 | fraction >> (FRACTION_BITS - self.0);
        first_of([(stored <= 0, 0), (stored > 2 * self.bias(), self.infinity())], bits)
    }
}

/// The value of the first case that holds. It has no branches, so loops around it vectorise.
#[inline(always)]
fn first_of<const N: usize>(cases: [(bool, u32); N], otherwise: u32) -> u32 {
    let mut chosen = otherwise;
    for n in (0..N).rev() {
        chosen = std::hint::select_unpredictable(cases[n].0, cases[n].1, chosen);
    }
    chosen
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

/// Replaces each word by what `finish` makes of it and of its parabola's value, in the table's units.
/// `locate` gives a word's segment, and below that the 17 bits of its place there.
///
/// Each stage is a loop of its own, as all but the one that reads the table vectorise.
#[inline(always)]
fn interpolate<const N: usize, const SEGMENTS: usize>(
    words: &mut [u32; N],
    table: &[Segment; SEGMENTS],
    locate: impl Fn(u32) -> u32,
    finish: impl Fn(u32, f64) -> u32,
) {
    let (mut segments, mut places, mut squares) = ([0; N], [0; N], [0; N]);
    for n in 0..N {
        let own = locate(words[n]);
        (segments[n], places[n]) = ((own >> PLACE_BITS) % SEGMENTS as u32, own % (1 << PLACE_BITS));
        squares[n] = square(places[n]);
    }
    let (mut constants, mut linears, mut quadratics) = ([0.0; N], [0; N], [0; N]);
    for n in 0..N {
        let own = table[segments[n] as usize];
        (constants[n], linears[n], quadratics[n]) = (own.0 as f64, own.1, own.2);
    }
    for n in 0..N {
        let slope = f64::from(linears[n]) * f64::from(places[n] as i32);
        let curve = f64::from(quadratics[n]) * f64::from(squares[n] as i32);
        words[n] = finish(words[n], constants[n] + slope + curve);
    }
}

/// A root has one half of its table for even exponents, and one for odd.
#[inline(always)]
fn root_place(word: Word, bits: u32) -> u32 {
    let (exponent, fraction) = word.parts(bits);
    (exponent as u32) << FRACTION_BITS | fraction
}

#[inline(always)]
fn reciprocals<const N: usize>(word: Word, words: &mut [u32; N]) {
    interpolate(
        words,
        &tables::RECIPROCAL,
        |bits| word.parts(bits).1 << 1,
        |bits, value| {
            let ordinary = bits & SIGN | word.truncated(value, -word.parts(bits).0 - UNIT_BITS);
            let infinity = bits & SIGN | word.infinity();
            first_of(
                [(bits & NAN > word.infinity(), NAN), (word.is_zero(bits), infinity)],
                ordinary,
            )
        },
    );
}

#[inline(always)]
fn reciprocal_roots<const N: usize>(word: Word, words: &mut [u32; N]) {
    interpolate(
        words,
        &tables::RECIPROCAL_ROOT,
        |bits| root_place(word, bits),
        |bits, value| {
            let (exponent, fraction) = word.parts(bits);
            let cases = [
                (word.is_zero(bits), bits & SIGN | word.infinity()),
                (bits > word.infinity(), NAN),
                (bits == word.infinity(), 0),
                (fraction | exponent as u32 & 1 == 0, word.power_of_two(-(exponent >> 1))),
            ];
            first_of(cases, word.truncated(value, -(exponent >> 1) - UNIT_BITS))
        },
    );
}

#[inline(always)]
fn roots<const N: usize>(words: &mut [u32; N]) {
    interpolate(
        words,
        &tables::ROOT,
        |bits| root_place(FLOAT, bits),
        |bits, value| {
            let cases = [
                (FLOAT.is_zero(bits), bits & SIGN),
                (bits > FLOAT.infinity(), NAN),
                (bits == FLOAT.infinity(), bits),
            ];
            first_of(cases, FLOAT.truncated(value, (FLOAT.parts(bits).0 >> 1) - UNIT_BITS))
        },
    );
}

/// The low 32 bits of a float's magnitude, in units of 2^-`point`.
#[inline(always)]
fn fixed(bits: u32, point: i32) -> u32 {
    let (exponent, fraction) = FLOAT.parts(bits);
    let (significand, left) = (1 << FRACTION_BITS | fraction, exponent + point - 23);
    significand.unbounded_shl(left.max(0) as u32).unbounded_shr((-left).max(0) as u32)
}

#[inline(always)]
fn power(bits: u32) -> u32 {
    const BEYOND_RANGE: u32 = 255f32.to_bits();
    let own = fixed((bits & NAN).min(BEYOND_RANGE), 23);
    first_of([(bits & SIGN == 0, own), (own & FRACTION == 0, own.wrapping_neg())], !own)
}

#[inline(always)]
fn powers_of_two<const N: usize>(words: &mut [u32; N]) {
    interpolate(words, &tables::EXP2, power, |bits, value| {
        let ordinary = FLOAT.truncated(value, (power(bits) as i32 >> FRACTION_BITS) - UNIT_BITS);
        first_of([(bits & NAN > FLOAT.infinity(), NAN)], ordinary)
    });
}

#[inline(always)]
fn logarithms<const N: usize>(words: &mut [u32; N]) {
    const SUM_BITS: i32 = 36;
    interpolate(
        words,
        &tables::LOG2,
        |bits| bits,
        |bits, value| {
            let whole = f64::from(FLOAT.parts(bits).0) * power_of_two(SUM_BITS);
            let sum = whole + (value * power_of_two(SUM_BITS - UNIT_BITS)).floor();
            // The magnitude of a negative sum is its one's complement.
            let (sign, magnitude) = (u32::from(sum < 0.0) << 31, (sum + 0.5).abs() - 0.5);
            let cases = [
                (FLOAT.is_zero(bits), SIGN | FLOAT.infinity()),
                (bits > FLOAT.infinity(), NAN),
                (bits == FLOAT.infinity(), bits),
                (bits == FLOAT.power_of_two(0), 0),
            ];
            first_of(cases, sign | FLOAT.truncated(magnitude, -SUM_BITS))
        },
    );
}

/// Of each magnitude plus so many quarter turns. `odd` is the sign bit, if it is to be kept.
#[inline(always)]
fn sines<const N: usize>(words: &mut [u32; N], quarters: u32, odd: u32) {
    let angle = |bits| fixed(bits, 25).wrapping_add(quarters << FRACTION_BITS);
    let mirrored = |bits| angle(bits) ^ (angle(bits) >> FRACTION_BITS & 1).wrapping_neg();
    interpolate(words, &tables::SIN, mirrored, |bits, value| {
        let ordinary = (bits & odd ^ angle(bits) << 7) & SIGN | FLOAT.truncated(value, -UNIT_BITS);
        first_of([(bits & NAN >= FLOAT.infinity(), NAN)], ordinary)
    });
}

#[inline(always)]
fn hyperbolic_tangents<const N: usize>(words: &mut [u32; N]) {
    const LEAST: i32 = -8;
    const MOST: i32 = 2;
    /// By exponent: the first segment, and the bits of the fraction that pick one.
    const FIRST: [u32; 11] = [0, 1, 2, 3, 5, 7, 11, 15, 19, 27, 43];
    const PICKING: [u32; 11] = [0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3];
    let locate = |bits| {
        let (exponent, fraction) = FLOAT.parts(bits);
        let binade = (exponent.clamp(LEAST, MOST) - LEAST) as usize;
        (FIRST[binade] << PLACE_BITS) + (fraction >> (FRACTION_BITS - PLACE_BITS - PICKING[binade]))
    };
    interpolate(words, &tables::TANH, locate, |bits, value| {
        let exponent = FLOAT.parts(bits).0;
        let cases = [
            (exponent < LEAST, bits),
            (bits & NAN > FLOAT.infinity(), NAN),
            (exponent > MOST, bits & SIGN | FLOAT.power_of_two(0)),
        ];
        first_of(cases, bits & SIGN | FLOAT.truncated(value, -UNIT_BITS))
    });
}

impl Function {
    /// Replaces each float by its value.
    #[inline(always)]
    pub fn of_floats<const N: usize>(self, floats: &mut [u32; N]) {
        match self {
            Self::Sin => sines(floats, 0, SIGN),
            Self::Cos => sines(floats, 1, 0),
            Self::Exp2 => powers_of_two(floats),
            Self::Log2 => logarithms(floats),
            Self::Reciprocal => reciprocals(FLOAT, floats),
            Self::ReciprocalRoot => reciprocal_roots(FLOAT, floats),
            Self::Root => roots(floats),
            Self::Tanh => hyperbolic_tangents(floats),
        }
    }

    /// A half or a bfloat is widened, and the float that it gives is truncated.
    pub fn of_short(self, bits: u32, format: Format) -> u32 {
        let mut float = [Format::F32.round(format.widen(bits), Rounding::Nearest)];
        self.of_floats(&mut float);
        format.cut(Format::F32.widen(float[0]))
    }
}

/// `RCP64H`, from the high words of doubles to the high words of doubles.
#[inline(always)]
pub fn high_reciprocals<const N: usize>(words: &mut [u32; N]) {
    reciprocals(HIGH_WORD, words);
}

/// `RSQ64H`
#[inline(always)]
pub fn high_reciprocal_roots<const N: usize>(words: &mut [u32; N]) {
    reciprocal_roots(HIGH_WORD, words);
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
