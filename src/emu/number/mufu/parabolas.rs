//! The value of a table's parabola in each lane.

use super::PLACE_BITS;
use super::tables::{self, Segment};
use crate::emu::lanes::{LANES, Row};
use crate::emu::number::power_of_two;
use crate::emu::vectors::{Triples, Vectors, settled};

/// The square of 17 bits over 2^19, as a multiplier gives it that lacks all terms below 2^19.
#[inline(always)]
fn squares(v: impl Vectors, x: Row) -> Row {
    let (high, low) = (v.right(x, v.splat(9)), v.and(v.right(x, v.splat(2)), v.splat(127)));
    v.add(v.right(v.multiply(high, high), v.splat(1)), v.short_product(high, low))
}

/// A table as vectors read it.
pub struct Records<const N: usize> {
    /// The constant coefficients lack their low bits, which are the same in all.
    coefficients: Triples<N>,
    low_bits: u32,
}

const LOW_BITS: u32 = 14;

impl<const N: usize> Records<N> {
    const fn of(table: &[Segment]) -> Self {
        let (low_bits, mut coefficients, mut n) = (table[0].0 % (1 << LOW_BITS), [[0; 3]; N], 0);
        while n < table.len() {
            let (constant, linear, quadratic) = table[n];
            assert!(constant % (1 << LOW_BITS) == low_bits);
            coefficients[n] = [(constant >> LOW_BITS) as u32, linear as u32, quadratic as u32];
            n += 1;
        }
        Self { coefficients: Triples::new(coefficients), low_bits: low_bits as u32 }
    }

    /// Each lane's coefficients, its place and the square of that. `located` is its segment, and
    /// below that the 17 bits of its place there.
    #[inline(always)]
    fn terms(&self, v: impl Vectors, located: Row) -> ([Row; 3], [Row; 2]) {
        let places = v.and(located, v.splat((1 << PLACE_BITS) - 1));
        let segments = v.right(located, v.splat(PLACE_BITS));
        (v.look_up(&self.coefficients, segments), [places, squares(v, places)])
    }

    /// The value of each lane's parabola, in the table's units.
    #[inline(always)]
    pub fn exact(&self, v: impl Vectors, located: Row) -> Row<f64> {
        let terms = self.terms(v, located);
        let ([constants, linears, quadratics], [places, squares]) = settled(&terms);
        let mut values = [0.0; LANES];
        for n in 0..LANES {
            let of = |words: &Row| f64::from(words[n] as i32);
            let constant = of(constants) * power_of_two(LOW_BITS as i32) + f64::from(self.low_bits);
            values[n] = of(linears) * of(places) + of(quadratics) * of(squares) + constant;
        }
        values
    }

    /// The same truncated to a float, in words alone. The parabola is flat, and not far from 2^40.
    #[inline(always)]
    pub fn leading(&self, v: impl Vectors, located: Row) -> Row {
        let ([constants, linears, quadratics], [places, squares]) = self.terms(v, located);
        let (high, low) = (v.right(places, v.splat(9)), v.and(places, v.splat(511)));
        let curve = v.add(v.multiply(quadratics, squares), v.splat(self.low_bits));
        let fine = v.right_signed(v.add(v.multiply(linears, low), curve), v.splat(9));
        let coarse = v.right_signed(v.add(v.multiply(linears, high), fine), v.splat(LOW_BITS - 9));
        let sum = v.add(constants, coarse);
        // Rounding never goes up once the first bit that does not fit is clear.
        let kept = v.xor(v.right(sum, v.splat(f32::MANTISSA_DIGITS)), v.splat(u32::MAX));
        v.add(v.to_floats(v.and(sum, kept)), v.splat(LOW_BITS << 23))
    }
}

pub static RECIPROCAL: Records<128> = Records::of(&tables::RECIPROCAL);
pub static RECIPROCAL_ROOT: Records<128> = Records::of(&tables::RECIPROCAL_ROOT);
pub static ROOT: Records<128> = Records::of(&tables::ROOT);
pub static EXP2: Records<64> = Records::of(&tables::EXP2);
pub static LOG2: Records<64> = Records::of(&tables::LOG2);
pub static SIN: Records<64> = Records::of(&tables::SIN);
pub static TANH: Records<64> = Records::of(&tables::TANH);
