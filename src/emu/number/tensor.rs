//! How tensor cores add up products. `docs/fidelity.md` says what each rule rests on.

use super::{Format, Integer, Quarter, Rounding, double, exponent_of, power_of_two};
use crate::emu::vectors::widest;

pub const COLUMNS: usize = 8;
/// A row of B, or of the sums.
pub type Line<T = u64> = [T; COLUMNS];

/// An element of A, and the row of B that it multiplies.
#[derive(Clone, Copy)]
pub struct Stored {
    pub bits: u64,
    pub partner: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Summation {
    Floats {
        adder: Adder,
        factors: [Factor; 2],
        sum: Format,
    },
    /// A chain of multiply-adds.
    Doubles(Rounding),
    Integers {
        factors: [Integer; 2],
        saturates: bool,
    },
    /// Counts the ones in the `and`, or else the `xor`, of each 32 bits.
    Bits {
        and: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factor {
    Half,
    Bfloat,
    /// A float, whose low 13 bits are ignored.
    Tf32,
    Quarter(Quarter),
}

/// It aligns a group of exact products and the sum so far to the largest exponent among them,
/// truncates each, adds them exactly, and rounds once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adder {
    /// The bits of A in a group.
    group_bits: u16,
    /// The bits of each term below the largest exponent.
    fraction_bits: u8,
    /// The least exponent that it aligns to, for sums that are floats and halves.
    floors: [i16; 2],
    /// The bits of a float sum that are zero.
    dropped_bits: u8,
}

impl Adder {
    pub const VOLTA: Self =
        Self { group_bits: 64, fraction_bits: 23, floors: [-131, -19], dropped_bits: 0 };
    pub const AMPERE: Self =
        Self { group_bits: 128, fraction_bits: 24, floors: [-132, -20], dropped_bits: 0 };
    pub const HOPPER: Self =
        Self { group_bits: 256, fraction_bits: 25, floors: [-133, -21], dropped_bits: 0 };

    /// As Ada and Hopper add products of 8-bit floats.
    pub const fn coarse(self) -> Self {
        Self { fraction_bits: 13, dropped_bits: 10, ..self }
    }

    fn result(self, value: f64, sum: Format) -> u64 {
        let bits = match sum {
            Format::F32 if !value.is_nan() => {
                sum.cut(value) >> self.dropped_bits << self.dropped_bits
            }
            _ => sum.round(value, Rounding::Nearest),
        };
        if bits == sum.sign() { 0 } else { bits.into() }
    }
}

/// Zeros take no part in the alignment.
const NO_EXPONENT: i32 = -4096;

/// A number, and the exponent that it is stored with.
#[inline(always)]
fn term(value: f64, least: i32) -> (f64, i32) {
    (value, if value == 0.0 { NO_EXPONENT } else { exponent_of(value).clamp(least, f32::MAX_EXP) })
}

#[inline(always)]
fn terms(bits: &Line, term: impl Fn(u64) -> (f64, i32)) -> (Line<f64>, Line<i32>) {
    let (mut values, mut exponents) = ([0.0; COLUMNS], [0; COLUMNS]);
    for n in 0..COLUMNS {
        (values[n], exponents[n]) = term(bits[n]);
    }
    (values, exponents)
}

impl Factor {
    const fn bits(self) -> usize {
        match self {
            Self::Quarter(_) => 8,
            Self::Half | Self::Bfloat => 16,
            Self::Tf32 => 32,
        }
    }

    #[inline(always)]
    fn term(self, bits: u64) -> (f64, i32) {
        let of =
            |format: Format, bits: u64| term(format.widen(bits as u32), format.least_exponent());
        match self {
            Self::Half => of(Format::F16, bits),
            Self::Bfloat => of(Format::BF16, bits),
            Self::Tf32 => of(Format::F32, bits >> Format::TF32_SHIFT << Format::TF32_SHIFT),
            Self::Quarter(own) => term(own.widen(bits as u8), own.least_exponent()),
        }
    }
}

impl Summation {
    pub fn factor_bits(self) -> usize {
        match self {
            Self::Floats { factors: [a, _], .. } => a.bits(),
            Self::Doubles(_) => 64,
            Self::Integers { factors: [a, _], .. } => a.bits.into(),
            Self::Bits { .. } => 32,
        }
    }

    pub fn sum_bits(self) -> usize {
        match self {
            Self::Floats { sum: Format::F16, .. } => 16,
            Self::Doubles(_) => 64,
            _ => 32,
        }
    }

    /// `a` has equally many elements for each of the `sums`.
    pub fn add_products(self, a: &[Stored], b: &[Line], sums: &mut [Line]) {
        match self {
            Self::Floats { adder, factors, sum } => {
                widest!(add_floats(adder, factors, sum, a, b, sums))
            }
            Self::Doubles(rounding) => fold(a, b, sums, |sum, a, b| match rounding {
                Rounding::Nearest => double::fused_nearest(a, b, sum),
                _ => double::fused(a, b, sum, rounding),
            }),
            Self::Integers { factors: [left, right], saturates } => {
                sums.as_flattened_mut().iter_mut().for_each(|sum| *sum = *sum as i32 as u64);
                fold(a, b, sums, |sum, a, b| {
                    sum.wrapping_add_signed(left.value(a) as i64 * right.value(b) as i64)
                });
                for sum in sums.as_flattened_mut().iter_mut().filter(|_| saturates) {
                    *sum = Integer::INT.saturate((*sum as i64).into());
                }
            }
            Self::Bits { and } => fold(a, b, sums, |sum, a, b| {
                sum + u64::from(if and { a & b } else { a ^ b }.count_ones())
            }),
        }
    }
}

#[inline]
fn fold(a: &[Stored], b: &[Line], sums: &mut [Line], step: impl Fn(u64, u64, u64) -> u64) {
    for (row, sums) in a.chunks(a.len() / sums.len()).zip(sums) {
        for &Stored { bits, partner } in row {
            sums.iter_mut().zip(b[partner]).for_each(|(sum, b)| *sum = step(*sum, bits, b));
        }
    }
}

/// Doubles hold every product and every sum exactly, and carry infinities and NaNs through.
#[inline(always)]
fn add_floats(
    adder: Adder,
    factors: [Factor; 2],
    format: Format,
    a: &[Stored],
    b: &[Line],
    sums: &mut [Line],
) {
    let [left, right] = factors;
    let a: Vec<_> = a.iter().map(|own| (left.term(own.bits), own.partner)).collect();
    let b: Vec<_> = b.iter().map(|line| terms(line, |bits| right.term(bits))).collect();
    let floor = i32::from(adder.floors[usize::from(format == Format::F16)]);
    for (row, sums) in a.chunks(a.len() / sums.len()).zip(sums) {
        for group in row.chunks(usize::from(adder.group_bits) / left.bits()) {
            let (mut totals, mut largest) =
                terms(sums, |bits| term(format.widen(bits as u32), format.least_exponent()));
            for &((_, exponent), partner) in group {
                for (largest, other) in largest.iter_mut().zip(b[partner].1) {
                    *largest = (*largest).max(exponent + other);
                }
            }
            let mut scales = [0.0; COLUMNS];
            for n in 0..COLUMNS {
                scales[n] = power_of_two(i32::from(adder.fraction_bits) - largest[n].max(floor));
                totals[n] = (totals[n] * scales[n]).trunc();
            }
            for &((value, _), partner) in group {
                let others = &b[partner].0;
                for n in 0..COLUMNS {
                    totals[n] += (value * others[n] * scales[n]).trunc();
                }
            }
            for n in 0..COLUMNS {
                sums[n] = adder.result(totals[n] / scales[n], format);
            }
        }
    }
}
