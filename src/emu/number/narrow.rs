//! Addition and multiplication of floats, halves and bfloats.

use super::{Format, Rounding};

/// The modifiers of an arithmetic instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub format: Format,
    pub rounding: Rounding,
    /// `.FTZ`: subnormal operands and results become zero.
    pub flush: bool,
    /// `.FMZ`: zero times anything is +0.
    pub zero_wins: bool,
    pub saturate: bool,
}

impl Mode {
    pub const fn plain(format: Format) -> Self {
        Self {
            format,
            rounding: Rounding::Nearest,
            flush: false,
            zero_wins: false,
            saturate: false,
        }
    }

    #[inline]
    pub fn flushed(self, bits: u32) -> u32 {
        if self.flush { self.format.flush(bits) } else { bits }
    }

    #[inline]
    pub fn operand(self, bits: u32) -> f64 {
        self.format.widen(self.flushed(bits))
    }

    #[inline]
    pub fn result(self, value: f64) -> u32 {
        let bits = if self.flush {
            self.format.round_flushing(value, self.rounding)
        } else {
            self.format.round(value, self.rounding)
        };
        if self.saturate { self.format.saturate(bits) } else { bits }
    }

    /// Exact, since a double has more than twice the digits and range.
    #[inline]
    fn product(self, a: u32, b: u32) -> f64 {
        let (a, b) = (self.operand(a), self.operand(b));
        if self.zero_wins && (a == 0.0 || b == 0.0) { 0.0 } else { a * b }
    }

    /// `scale` is a small power of two.
    pub fn multiply(self, a: u32, b: u32, scale: f64) -> u32 {
        self.result(self.product(a, b) * scale)
    }

    pub fn add(self, a: u32, b: u32) -> u32 {
        self.result(sticky_sum(self.operand(a), self.operand(b), self.rounding))
    }

    pub fn fused(self, a: u32, b: u32, c: u32) -> u32 {
        self.result(sticky_sum(self.product(a, b), self.operand(c), self.rounding))
    }
}

/// The sum with its last bit set if it is inexact, so that rounding it again, to fewer digits,
/// is the same as rounding the true sum once.
#[inline]
fn sticky_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    if sum == 0.0 && rounding == Rounding::Down {
        return -(-a - b);
    }
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    let overshot = error.is_sign_negative() != sum.is_sign_negative();
    f64::from_bits((sum.to_bits() - u64::from(overshot)) | 1)
}
