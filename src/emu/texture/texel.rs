//! The formats of texels, and what a read makes of one channel.

use crate::emu::number::{Format, Integer, Rounding, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texel {
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channels: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Float,
    Half,
    Integer(Integer),
    /// Of 8 or 16 bits, and read as a float from 0, or -1, to 1.
    Normalised(Integer),
}

impl Texel {
    pub fn bytes(self) -> usize {
        usize::from(self.channels) * self.channel.bits() / 8
    }

    /// The code of each channel. One that it lacks is 0.
    pub(super) fn codes(self, bits: u128) -> [u32; 4] {
        let size = self.channel.bits();
        [0, 1, 2, 3].map(|n| (bits >> (n * size) & !(u128::MAX << size)) as u32)
    }

    /// The codes that stand for a border of that colour.
    pub(super) fn border(self, colour: [f32; 4]) -> [u32; 4] {
        [0, 1, 2, 3]
            .map(|n| if n < self.channels.into() { self.channel.code_of(colour[n]) } else { 0 })
    }
}

/// Bit for bit, a NaN too.
pub(super) fn widened(half: u32) -> u32 {
    if Format::F16.is_nan(half) {
        (half & Format::F16.sign()) << 16 | Format::F32.infinity() | (half & 0x3ff) << 13
    } else {
        (Format::F16.widen(half) as f32).to_bits()
    }
}

/// `value` over `largest`, and no less than -1.
pub(super) fn share(value: i64, largest: i64) -> u32 {
    (value.max(-largest) as f32 / largest as f32).to_bits()
}

pub(super) fn largest(kind: Integer) -> i64 {
    (1 << (kind.bits - u8::from(kind.signed))) - 1
}

impl Channel {
    pub fn bits(self) -> usize {
        match self {
            Self::Float => 32,
            Self::Half => 16,
            Self::Integer(kind) | Self::Normalised(kind) => kind.bits.into(),
        }
    }

    /// Unfiltered.
    pub(super) fn read(self, code: u32) -> u32 {
        match self {
            Self::Float => code,
            Self::Half => widened(code),
            Self::Integer(kind) => kind.value(code.into()) as u32,
            Self::Normalised(kind) => share(kind.value(code.into()) as i64, largest(kind)),
        }
    }

    /// A gather passes through the filter's formats.
    pub(super) fn gathered(self, code: u32) -> u32 {
        match self {
            Self::Float if Format::F32.is_nan(code) => Format::F32.nan(),
            Self::Float => Format::F32.flush(code),
            Self::Half if Format::F16.is_nan(code) => widened(Format::F16.nan()),
            Self::Normalised(Integer { bits: 8, signed: true }) => {
                let value = i64::from(code as i8);
                share(258 * value + i64::from(value >= 64) - i64::from(value <= -65), 32767)
            }
            _ => self.read(code),
        }
    }

    fn code_of(self, colour: f32) -> u32 {
        let bits = colour.to_bits();
        let code = match self {
            Self::Float | Self::Integer(_) => bits,
            Self::Half if colour.is_nan() => {
                bits >> 16 & Format::F16.sign()
                    | Format::F16.infinity()
                    | (bits >> 13 & 0x3ff).max(1)
            }
            Self::Half => Format::F16.round(colour.into(), Rounding::Zero),
            Self::Normalised(kind) => {
                let point = largest(kind).count_ones() + 4;
                let clamped = colour.clamp(if kind.signed { -1.0 } else { 0.0 }, 1.0);
                let fixed = (f64::from(clamped) * power_of_two(point as i32)) as i64;
                let magnitude = (fixed.abs() * largest(kind) + (1 << (point - 1)) - 1) >> point;
                (magnitude * fixed.signum()) as u32
            }
        };
        code & u32::MAX >> (32 - self.bits())
    }
}
