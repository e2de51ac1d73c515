//! The special function unit, bit for bit: a parabola for each stretch of operands, truncated.
//!
//! It flushes subnormals, in and out. `docs/fidelity.md` says which GPUs give these bits.

mod parabolas;
mod tables;

use parabolas::{EXP2, LOG2, RECIPROCAL, RECIPROCAL_ROOT, ROOT, SIN, TANH};

use super::{Format, Rounding, power_of_two};
use crate::emu::lanes::{ALL, LANES, Row, row};
use crate::emu::vectors::{Vectors, settled};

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
        self.scaled(float.to_bits(), scale)
    }

    #[inline(always)]
    fn scaled(self, float: u32, scale: i32) -> u32 {
        let (exponent, fraction) = FLOAT.parts(float);
        let stored = exponent + scale + self.bias();
        let bits = (stored as u32) << self.0 | fraction >> (FRACTION_BITS - self.0);
        first_of([(stored <= 0, 0), (stored > 2 * self.bias(), self.infinity())], bits)
    }
}

/// The same for whole rows of ordinary numbers. Code mostly waits for these, so their steps are few.
impl Word {
    /// Whether all are normal, and less than 2 to the power of `limit`.
    #[inline(always)]
    fn are_ordinary(self, v: impl Vectors, sizes: Row, limit: i32) -> bool {
        let least = self.power_of_two(1 - self.bias());
        v.less(v.subtract(sizes, v.splat(least)), v.splat(self.power_of_two(limit) - least)) == ALL
    }

    #[inline(always)]
    fn exponents(self, v: impl Vectors, sizes: Row) -> Row {
        v.subtract(v.right(sizes, v.splat(self.0)), v.splat(self.bias() as u32))
    }

    /// As [`root_place`].
    #[inline(always)]
    fn root_places(self, v: impl Vectors, sizes: Row) -> Row {
        v.left(v.subtract(sizes, v.splat(self.power_of_two(0))), v.splat(FRACTION_BITS - self.0))
    }

    /// Values in the tables' units, each times two to the power of its scale.
    #[inline(always)]
    fn all_scaled(self, v: impl Vectors, floats: Row, scales: Row) -> Row {
        let common = v.splat((self.bias() - FLOAT.bias() - UNIT_BITS) as u32);
        let exponents = v.left(v.add(scales, common), v.splat(self.0));
        v.add(v.right(floats, v.splat(FRACTION_BITS - self.0)), exponents)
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

/// Replaces each word by what the last expression makes of it and of its parabola's value. This is
/// a macro, since a large closure would not be inlined.
macro_rules! interpolate {
    ($v:ident, $words:ident, $table:ident.$how:ident, $locate:expr, |$bits:ident, $value:ident| $finish:expr $(,)?) => {
        let mut words = *$words;
        let words = std::hint::black_box(&mut words);
        let located = row(|n| $locate(words[n]));
        let values = $table.$how($v, *settled(&located));
        let values = settled(&values);
        for n in 0..LANES {
            let ($bits, $value) = (words[n], values[n]);
            words[n] = $finish;
        }
        *$words = *settled(words);
    };
}

/// A root has one half of its table for even exponents, and one for odd.
#[inline(always)]
fn root_place(word: Word, bits: u32) -> u32 {
    let (exponent, fraction) = word.parts(bits);
    (exponent as u32) << FRACTION_BITS | fraction
}

#[inline(always)]
fn reciprocals(v: impl Vectors, word: Word, words: &mut Row) {
    let sizes = v.and(*words, v.splat(NAN));
    if word.are_ordinary(v, sizes, word.bias() - 2) {
        let values = RECIPROCAL.leading(v, v.left(*words, v.splat(FRACTION_BITS + 1 - word.0)));
        let scales = v.subtract(v.splat(0), word.exponents(v, sizes));
        return *words = v.or(word.all_scaled(v, values, scales), v.xor(*words, sizes));
    }
    interpolate!(v, words, RECIPROCAL.leading, |bits| word.parts(bits).1 << 1, |bits, value| {
        let ordinary = bits & SIGN | word.scaled(value, -word.parts(bits).0 - UNIT_BITS);
        let infinity = bits & SIGN | word.infinity();
        first_of([(bits & NAN > word.infinity(), NAN), (word.is_zero(bits), infinity)], ordinary)
    },);
}

#[inline(always)]
fn reciprocal_roots(v: impl Vectors, word: Word, words: &mut Row) {
    if word.are_ordinary(v, *words, word.bias() + 1) {
        let places = word.root_places(v, *words);
        let is_exact = v.equal(v.and(places, v.splat(2 * FRACTION + 1)), v.splat(0));
        let one = v.splat(FLOAT.power_of_two(UNIT_BITS));
        let values = v.select(is_exact, one, RECIPROCAL_ROOT.leading(v, places));
        let halves = v.right_signed(word.exponents(v, *words), v.splat(1));
        return *words = word.all_scaled(v, values, v.subtract(v.splat(0), halves));
    }
    interpolate!(
        v,
        words,
        RECIPROCAL_ROOT.leading,
        |bits| root_place(word, bits),
        |bits, value| {
            let (exponent, fraction) = word.parts(bits);
            let cases = [
                (word.is_zero(bits), bits & SIGN | word.infinity()),
                (bits > word.infinity(), NAN),
                (bits == word.infinity(), 0),
                (fraction | exponent as u32 & 1 == 0, word.power_of_two(-(exponent >> 1))),
            ];
            first_of(cases, word.scaled(value, -(exponent >> 1) - UNIT_BITS))
        },
    );
}

#[inline(always)]
fn roots(v: impl Vectors, words: &mut Row) {
    if FLOAT.are_ordinary(v, *words, FLOAT.bias() + 1) {
        let halves = v.right_signed(FLOAT.exponents(v, *words), v.splat(1));
        return *words = FLOAT.all_scaled(v, ROOT.leading(v, FLOAT.root_places(v, *words)), halves);
    }
    interpolate!(v, words, ROOT.leading, |bits| root_place(FLOAT, bits), |bits, value| {
        let cases = [
            (FLOAT.is_zero(bits), bits & SIGN),
            (bits > FLOAT.infinity(), NAN),
            (bits == FLOAT.infinity(), bits),
        ];
        first_of(cases, FLOAT.scaled(value, (FLOAT.parts(bits).0 >> 1) - UNIT_BITS))
    },);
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
fn powers_of_two(v: impl Vectors, words: &mut Row) {
    interpolate!(v, words, EXP2.leading, power, |bits, value| {
        let ordinary = FLOAT.scaled(value, (power(bits) as i32 >> FRACTION_BITS) - UNIT_BITS);
        first_of([(bits & NAN > FLOAT.infinity(), NAN)], ordinary)
    });
}

#[inline(always)]
fn logarithms(v: impl Vectors, words: &mut Row) {
    const SUM_BITS: i32 = 36;
    interpolate!(v, words, LOG2.exact, |bits| bits, |bits, value| {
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
    },);
}

/// Of each magnitude plus so many quarter turns. `odd` is the sign bit, if it is to be kept.
#[inline(always)]
fn sines(v: impl Vectors, words: &mut Row, quarters: u32, odd: u32) {
    let angle = |bits| fixed(bits, 25).wrapping_add(quarters << FRACTION_BITS);
    let mirrored = |bits| angle(bits) ^ (angle(bits) >> FRACTION_BITS & 1).wrapping_neg();
    interpolate!(v, words, SIN.exact, mirrored, |bits, value| {
        let ordinary = (bits & odd ^ angle(bits) << 7) & SIGN | FLOAT.truncated(value, -UNIT_BITS);
        first_of([(bits & NAN >= FLOAT.infinity(), NAN)], ordinary)
    });
}

#[inline(always)]
fn hyperbolic_tangents(v: impl Vectors, words: &mut Row) {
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
    interpolate!(v, words, TANH.exact, locate, |bits, value| {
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
    pub fn of_floats(self, v: impl Vectors, floats: &mut Row) {
        match self {
            Self::Sin => sines(v, floats, 0, SIGN),
            Self::Cos => sines(v, floats, 1, 0),
            Self::Exp2 => powers_of_two(v, floats),
            Self::Log2 => logarithms(v, floats),
            Self::Reciprocal => reciprocals(v, FLOAT, floats),
            Self::ReciprocalRoot => reciprocal_roots(v, FLOAT, floats),
            Self::Root => roots(v, floats),
            Self::Tanh => hyperbolic_tangents(v, floats),
        }
    }

    /// A half or a bfloat is widened, and the float that it gives is truncated.
    #[inline(always)]
    pub fn of_shorts(self, v: impl Vectors, words: Row, format: Format, shift: u8) -> Row {
        let widened =
            |bits| Format::F32.round(format.widen(bits >> shift & 0xffff), Rounding::Nearest);
        let mut floats = words.map(widened);
        self.of_floats(v, &mut floats);
        floats.map(|float| format.cut(Format::F32.widen(float)))
    }
}

/// `RCP64H`, from the high words of doubles to the high words of doubles.
#[inline(always)]
pub fn high_reciprocals(v: impl Vectors, words: &mut Row) {
    reciprocals(v, HIGH_WORD, words);
}

/// `RSQ64H`
#[inline(always)]
pub fn high_reciprocal_roots(v: impl Vectors, words: &mut Row) {
    reciprocal_roots(v, HIGH_WORD, words);
}

#[cfg(test)]
mod tests;
