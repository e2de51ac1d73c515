//! Reads integers and immediates.

use half::{bf16, f16};

use super::reading::Reading;
use crate::isa::Value;
use crate::isa::table::{Number, Slot};
use crate::isa::text::LANE_SIGNS;

/// A floating-point format, by the bits of its values.
#[derive(Clone, Copy)]
struct Float {
    width: u32,
    infinity: u64,
    /// `None` unless the format has exactly this number.
    exactly: fn(f64) -> Option<u64>,
}

const F64: Float =
    Float { width: 64, infinity: f64::INFINITY.to_bits(), exactly: |x| Some(x.to_bits()) };
const F32: Float = Float {
    width: 32,
    infinity: f32::INFINITY.to_bits() as u64,
    exactly: |x| (f64::from(x as f32) == x).then(|| (x as f32).to_bits().into()),
};
const F16: Float = Float {
    width: 16,
    infinity: f16::INFINITY.to_bits() as u64,
    exactly: |x| Some(f16::from_f64(x)).filter(|h| h.to_f64() == x).map(|h| h.to_bits().into()),
};
const BF16: Float = Float {
    width: 16,
    infinity: bf16::INFINITY.to_bits() as u64,
    exactly: |x| Some(bf16::from_f64(x)).filter(|h| h.to_f64() == x).map(|h| h.to_bits().into()),
};

/// The bits of an immediate, and those among them that its text does not settle.
struct Immediate {
    bits: u64,
    open: u64,
}

impl Immediate {
    fn whole(bits: u64) -> Self {
        Self { bits, open: 0 }
    }
}

impl Reading<'_> {
    /// In hexadecimal after `0x`, and else in decimal.
    pub fn integer(self) -> Option<(Self, i128)> {
        let (after, is_negative) = self.eat_if('-');
        let (after, is_hex) = after.eat_if("0x");
        let radix = if is_hex { 16 } else { 10 };
        let (after, digits) = after.eat_while(|c| c.is_digit(radix));
        let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
        Some((after, if is_negative { -size } else { size }))
    }

    pub fn immediate(self, slot: &Slot, number: Number) -> Option<Self> {
        let (after, Immediate { bits, open }) = self.number(number)?;
        let place = |bits| self.encoding.place(slot, Value::Immediate(bits));
        after.say_but(place(bits)?, place(open)?.value)
    }

    fn number(self, number: Number) -> Option<(Self, Immediate)> {
        let instr = self.instr();
        let half = if instr.has_bfloat_sources() { BF16 } else { F16 };
        let integer = |bits: fn(i128) -> Option<u64>| {
            let (after, value) = self.integer()?;
            Some((after, Immediate::whole(bits(value)?)))
        };
        match number {
            Number::Unsigned => integer(|value| value.try_into().ok()),
            Number::Signed if instr.has_unsigned_source() => {
                integer(|value| Some(u32::try_from(value).ok()? as i32 as u64))
            }
            Number::Signed | Number::Location => {
                integer(|value| Some(i64::try_from(value).ok()? as u64))
            }
            Number::F32 => self.float(F32),
            // Only the high word is in the instruction.
            Number::F64 => self.float(F64).map(|(after, Immediate { bits, open })| {
                (after, Immediate { bits, open: open & !u64::from(u32::MAX) })
            }),
            Number::Halves if !instr.adds_one_half() => {
                let (after, high) = self.float(half)?;
                let (after, low) = after.eat(',')?.eat_spaces().float(half)?;
                let (bits, open) = (high.bits << 16 | low.bits, high.open << 16 | low.open);
                Some((after, Immediate { bits, open }))
            }
            Number::Half | Number::Halves => self.float(half).map(|(after, low)| {
                (after, Immediate { open: low.open | u64::from(u16::MAX) << 16, ..low })
            }),
            Number::Signs => (0..4).try_fold((self, Immediate::whole(0)), |(reading, all), _| {
                (0..).zip(LANE_SIGNS).find_map(|(value, signs)| {
                    Some((reading.eat(signs)?, Immediate::whole(all.bits << 2 | value)))
                })
            }),
        }
    }

    /// A number that the format holds exactly, or after `0x` its bits.
    fn float(self, format: Float) -> Option<(Self, Immediate)> {
        let (after, text) = self.eat_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        if let Some(digits) = text.strip_prefix("0x") {
            let bits = u64::from_str_radix(digits, 16).ok()?;
            return (bits.unbounded_shr(format.width) == 0)
                .then_some((after, Immediate::whole(bits)));
        }
        let infinity = u64::from(text.starts_with('-')) << (format.width - 1) | format.infinity;
        let quiet = 1 << (format.infinity.trailing_zeros() - 1);
        let immediate = match text.strip_prefix(['+', '-']) {
            Some("INF") => Immediate::whole(infinity),
            Some("QNAN") => Immediate { bits: infinity | quiet, open: quiet - 1 },
            Some("SNAN") => Immediate { bits: infinity | quiet >> 1, open: quiet - 1 },
            _ => Immediate::whole((format.exactly)(
                text.parse().ok().filter(|x: &f64| x.is_finite())?,
            )?),
        };
        Some((after, immediate))
    }
}
