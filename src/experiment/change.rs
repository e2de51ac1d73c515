//! How one element differs between two runs.

use serde::{Deserialize, Serialize};

use crate::launch::{Kind, Number};

/// The distance between a number and a NaN or an infinity. It exceeds every tolerance.
pub const UNBOUNDED: u64 = u64::MAX;

/// What splitting did to a run or to an element, the graver kinds first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    FaultWhenSplit,
    FaultWhenFused,
    HangWhenSplit,
    HangWhenFused,
    /// A program ends another way.
    Status,
    NanWhenSplit,
    NanWhenFused,
    InfiniteWhenSplit,
    InfiniteWhenFused,
    SignFlip,
    ZeroWhenSplit,
    ZeroWhenFused,
    /// In a program's output: other words, other bytes, or more or fewer lines.
    Text,
    /// In a buffer of integers, where it may be an index, a count or a decision.
    Integer,
    /// Another value, and nothing else remarkable.
    Value,
    SignOfZero,
    NanPayload,
}

impl Change {
    /// For two numbers whose bits differ.
    #[inline(always)]
    pub(super) fn between(fused: Number, split: Number) -> Self {
        let (a, b) = (fused.to_f64(), split.to_f64());
        match () {
            () if fused.element.kind() != Kind::Float => Self::Integer,
            () if a * b > 0.0 && a * b < f64::INFINITY => Self::Value,
            () if a.is_nan() && b.is_nan() => Self::NanPayload,
            () if b.is_nan() => Self::NanWhenSplit,
            () if a.is_nan() => Self::NanWhenFused,
            () if b.is_infinite() && a.is_finite() => Self::InfiniteWhenSplit,
            () if a.is_infinite() && b.is_finite() => Self::InfiniteWhenFused,
            () if a == 0.0 && b == 0.0 => Self::SignOfZero,
            () if b == 0.0 => Self::ZeroWhenSplit,
            () if a == 0.0 => Self::ZeroWhenFused,
            () if (a < 0.0) != (b < 0.0) => Self::SignFlip,
            () => Self::Value,
        }
    }

    /// The larger, the more it matters: a run that stops, a NaN, an infinity, and then any other
    /// change by its [scaled error](super::Pair::scaled_error).
    pub fn gravity(self, scaled_error: f64) -> f64 {
        match self {
            _ if self < Self::NanWhenSplit => 1e6,
            Self::NanWhenSplit | Self::NanWhenFused => 1e4,
            Self::InfiniteWhenSplit | Self::InfiniteWhenFused => 1e2,
            _ => scaled_error,
        }
    }

    /// Whether it is more than a matter of size.
    pub fn is_grave(self) -> bool {
        self < Self::Value
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::FaultWhenSplit => "faults only when split",
            Self::FaultWhenFused => "faults only when fused",
            Self::HangWhenSplit => "hangs only when split",
            Self::HangWhenFused => "hangs only when fused",
            Self::Status => "another exit status",
            Self::Text => "other content",
            Self::NanWhenSplit => "NaN only when split",
            Self::NanWhenFused => "NaN only when fused",
            Self::InfiniteWhenSplit => "infinite only when split",
            Self::InfiniteWhenFused => "infinite only when fused",
            Self::SignFlip => "opposite sign",
            Self::ZeroWhenSplit => "zero only when split",
            Self::ZeroWhenFused => "zero only when fused",
            Self::Integer => "another integer",
            Self::Value => "another value",
            Self::SignOfZero => "zero of the other sign",
            Self::NanPayload => "NaN with other bits",
        })
    }
}

/// The distance in units in the last place. Any other bits are at least 1 away, the other zero and
/// another NaN too, so that a tolerance of 0 means the same bits.
#[inline(always)]
pub(super) fn ulps(a: Number, b: Number) -> u64 {
    let (x, y) = (a.to_f64(), b.to_f64());
    if a == b {
        0
    } else if x.is_nan() && y.is_nan() {
        1
    } else if x.is_finite() && y.is_finite() {
        a.rank().abs_diff(b.rank()).clamp(1, u128::from(UNBOUNDED - 1)) as u64
    } else {
        UNBOUNDED
    }
}

#[cfg(test)]
mod tests {
    use super::Change::*;
    use super::*;
    use crate::launch::Element::*;

    #[test]
    fn pairs_are_classified_and_measured() {
        for (element, fused, split, change, distance) in [
            (F32, 0x3f80_0000, 0x3f7f_fffe, Value, 2),
            (F32, 0x0000_0001, 0x8000_0001, SignFlip, 2),
            (F32, 0x8000_0000, 0x0000_0000, SignOfZero, 1),
            (F32, 0x8000_0005, 0x0000_0000, ZeroWhenSplit, 5),
            (F32, 0x7f7f_ffff, 0x7f80_0000, InfiniteWhenSplit, UNBOUNDED),
            (F32, 0xff80_0000, 0x7f80_0000, SignFlip, UNBOUNDED),
            (F32, 0x7f80_0000, 0x7fff_ffff, NanWhenSplit, UNBOUNDED),
            (F32, 0x7fc0_0000, 0x7fff_ffff, NanPayload, 1),
            (F16, 0x7e00, 0x3c00, NanWhenFused, UNBOUNDED),
            (F16, 0x7c00, 0x7bff, InfiniteWhenFused, UNBOUNDED),
            (F64, 0, 0x3ff << 52, ZeroWhenFused, 0x3ff << 52),
            (I8, 0xff, 0x02, Integer, 3),
            (U8, 0xff, 0x02, Integer, 253),
            (I64, 1 << 62, (1 << 62) + 1, Integer, 1),
            (U64, 0, u64::MAX, Integer, UNBOUNDED - 1),
        ] {
            let [a, b] = [fused, split].map(|bits| Number { element, bits });
            assert_eq!((Change::between(a, b), ulps(a, b)), (change, distance), "{a} {b}");
            assert_eq!(ulps(a, a), 0);
        }
    }
}
