//! `F2FP`: conversions to and from the formats that share a register.

use super::{Format, Quarter, Rounding};

/// Of the words `a`, `b` and `c`.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub packed: Packed,
    pub rounding: Rounding,
    /// A negative number becomes +0.
    pub relu: bool,
    /// An infinity becomes the largest number.
    pub stays_finite: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Packed {
    /// The floats `a` and `b` as the high and the low half.
    Shorts(Format),
    /// The float `b`, with ten bits of fraction.
    Tf32,
    /// The floats `a` and `b`, or the two halves of `b`, below the 16 bits of `c` from `shift` up.
    Quarters { to: Quarter, from_halves: bool, shift: u8 },
    /// The two bytes of `b` from `shift` up, as halves.
    Widened { from: Quarter, shift: u8 },
}

impl Packing {
    pub fn apply(self, [a, b, c]: [u32; 3]) -> u32 {
        let rectified = |value: f64| if self.relu && value <= 0.0 { 0.0 } else { value };
        let narrowed = |format: Format, value| {
            let bits = format.round(rectified(value), self.rounding);
            bits - u32::from(self.stays_finite && bits & format.nan() == format.infinity())
        };
        let float = |bits| Format::F32.widen(bits);
        match self.packed {
            Packed::Shorts(format) => narrowed(format, float(a)) << 16 | narrowed(format, float(b)),
            Packed::Tf32 => narrowed(Format::TF32, float(b)) << Format::TF32_SHIFT,
            Packed::Quarters { to, from_halves, shift } => {
                let [high, low] = if from_halves {
                    [b >> 16, b].map(|bits| Format::F16.widen(bits))
                } else {
                    [a, b].map(float)
                }
                .map(|value| u32::from(to.round(rectified(value))));
                c >> shift << 16 | high << 8 | low
            }
            Packed::Widened { from, shift } => {
                let half = |at: u8| narrowed(Format::F16, from.widen((b >> (shift + at)) as u8));
                half(8) << 16 | half(0)
            }
        }
    }
}
