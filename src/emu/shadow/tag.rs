//! What is known of a shadow beside its value: how far off the real value is, and which line is to
//! blame for that.

use crate::emu::number::Format;
use crate::emu::op::Real;

/// What a word, or half of one, holds the shadow of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    #[default]
    Nothing,
    Float,
    /// The high word of a double.
    Double,
    /// Its low word.
    Low,
    Half,
    Bfloat,
}

impl Kind {
    pub fn of(real: Real) -> Self {
        match real {
            Real::Double => Self::Double,
            Real::Narrow(Format::F16) => Self::Half,
            Real::Narrow(Format::BF16) => Self::Bfloat,
            Real::Narrow(_) => Self::Float,
        }
    }

    #[inline(always)]
    pub const fn precision(self) -> u32 {
        match self {
            Self::Half => Format::F16.precision(),
            Self::Bfloat => Format::BF16.precision(),
            Self::Double | Self::Low => f64::MANTISSA_DIGITS,
            Self::Float | Self::Nothing => f32::MANTISSA_DIGITS,
        }
    }

    pub const fn bytes(self) -> usize {
        match self {
            Self::Half | Self::Bfloat => 2,
            Self::Double => 8,
            _ => 4,
        }
    }

    #[inline(always)]
    pub fn least_normal(self) -> f64 {
        match self {
            Self::Half => 1.0 / 16384.0,
            Self::Double | Self::Low => f64::MIN_POSITIVE,
            _ => f32::MIN_POSITIVE.into(),
        }
    }

    #[inline(always)]
    pub fn is_short(self) -> bool {
        matches!(self, Self::Half | Self::Bfloat)
    }

    /// Of all but doubles. A short number is in the low bits.
    #[inline(always)]
    pub fn widen(self, bits: u32) -> f64 {
        match self {
            Self::Bfloat => f32::from_bits(bits << 16).into(),
            Self::Half => {
                let size = bits & 0x7fff;
                let size = match size {
                    ..0x400 => (size as i32 as f32 / 16_777_216.0).to_bits(),
                    0x7c00.. => size << 13 | 0x7f80_0000,
                    _ => (size << 13) + (112 << 23),
                };
                f32::from_bits(size | bits << 16 & 1 << 31).into()
            }
            _ => f32::from_bits(bits).into(),
        }
    }

    /// The inaccuracy that one rounding can cause.
    #[inline(always)]
    pub const fn floor(self) -> i32 {
        floor_of(self.precision())
    }
}

/// Sizes and inaccuracies are logarithms, in so many steps to a bit.
pub const STEPS: i32 = 4;
/// The inaccuracy of a value with no correct bit. That of an exact one is 0.
pub const WORST: i32 = 255;
/// A value that is no more than this above its floor counts as well rounded.
pub const NOISE: i32 = 2 * STEPS;

#[inline(always)]
pub const fn floor_of(precision: u32) -> i32 {
    WORST + 1 - STEPS * precision as i32
}

/// About the logarithm of the magnitude, and 0 for zero.
#[inline(always)]
pub fn size(value: f64) -> i32 {
    size_of_high((value.to_bits() >> 32) as u32)
}

/// The same, of the high word of a double.
#[inline(always)]
pub fn size_of_high(word: u32) -> i32 {
    (word << 1 >> 19) as i32
}

/// From the sizes of an error and of the true value.
#[inline(always)]
pub fn inaccuracy(error: i32, truth: i32) -> i32 {
    let relative = error - truth + WORST + 1;
    let relative = if relative > WORST { WORST } else { relative };
    if (error == 0) | (relative < 0) { 0 } else { relative }
}

/// A source line or, where there are none, an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlaceId(pub u16);

impl PlaceId {
    pub const COUNT: usize = 1 << 15;
}

/// A place, and how inaccurate a value was when it left there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub place: PlaceId,
    /// In steps of two bits.
    pub mark: u8,
}

/// From the top: the inaccuracy, the mark, whether it is an error term, the place and the kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Tag(pub u32);

impl Tag {
    pub const KIND: u32 = 7;
    const PLACE_SHIFT: u32 = 3;
    pub const ERROR_TERM: u32 = 1 << 18;
    pub const MARK_SHIFT: u32 = 19;
    pub const INACCURACY_SHIFT: u32 = 24;
    pub const BLAME: u32 = (1 << Self::INACCURACY_SHIFT) - 1 - Self::KIND;

    /// That of a double's low word, which names the high word that it belongs with.
    #[inline(always)]
    pub fn beside(high: u32) -> Self {
        Self(high << 1 & !Self::KIND | Kind::Low as u32)
    }

    /// Of such a tag: the difference of exponents, if the rest of that high word is the same.
    #[inline(always)]
    pub fn scale_to(self, high: u32) -> Option<i32> {
        let (old, new) = (self.0, Self::beside(high).0);
        (old << 11 == new << 11).then_some((new >> 21) as i32 - (old >> 21) as i32)
    }

    #[inline(always)]
    pub fn is(self, kind: Kind) -> bool {
        self.0 & Self::KIND == kind as u32
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        use Kind::*;
        [Nothing, Float, Double, Low, Half, Bfloat, Nothing, Nothing]
            [(self.0 & Self::KIND) as usize]
    }

    #[inline(always)]
    pub fn inaccuracy(self) -> i32 {
        (self.0 >> Self::INACCURACY_SHIFT) as i32
    }

    #[must_use]
    #[inline(always)]
    pub fn with_inaccuracy(self, inaccuracy: i32) -> Self {
        Self(self.0 & (Self::BLAME | Self::KIND) | (inaccuracy as u32) << Self::INACCURACY_SHIFT)
    }

    #[inline(always)]
    pub fn mark(self) -> u32 {
        self.0 >> Self::MARK_SHIFT & 31
    }

    #[inline(always)]
    pub fn origin(self) -> Origin {
        let place = PlaceId((self.0 >> Self::PLACE_SHIFT) as u16 % PlaceId::COUNT as u16);
        Origin { place, mark: self.mark() as u8 }
    }

    /// Whether the code computes it on purpose as what a rounding left out, or most of its error is
    /// such a term.
    #[inline(always)]
    pub fn is_error_term(self) -> bool {
        self.0 & Self::ERROR_TERM != 0
    }

    /// Whether it is a zero where an error term was meant.
    #[inline(always)]
    pub fn is_lost_term(self) -> bool {
        self.is_error_term() & (self.mark() == 0)
    }

    #[must_use]
    #[inline(always)]
    pub fn as_error_term(self) -> Self {
        Self(self.0 | Self::ERROR_TERM)
    }

    #[must_use]
    #[inline(always)]
    pub fn as_plain(self) -> Self {
        Self(self.0 & !Self::ERROR_TERM)
    }

    #[must_use]
    pub fn as_lost_term(self) -> Self {
        Self(self.0 & ((1 << Self::MARK_SHIFT) - 1) | Self::ERROR_TERM)
    }

    /// The place plays no part, as its number depends on the order in which threads came.
    #[inline(always)]
    pub fn worse(self, other: Self) -> Self {
        if other.inaccuracy() > self.inaccuracy() { other } else { self }
    }
}

/// An operation, as it tags its results.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub place: PlaceId,
    pub kind: Kind,
    pub floor: i32,
}

impl Stamp {
    #[inline(always)]
    pub fn new(place: PlaceId, kind: Kind) -> Self {
        Self { place, kind, floor: kind.floor() }
    }

    #[inline(always)]
    pub fn own(self, inaccuracy: i32) -> Tag {
        let mark = if inaccuracy > self.floor { inaccuracy } else { self.floor } as u32 >> 3;
        Tag((inaccuracy as u32) << Tag::INACCURACY_SHIFT
            | mark << Tag::MARK_SHIFT
            | u32::from(self.place.0) << Tag::PLACE_SHIFT
            | self.kind as u32)
    }

    /// Whether the operation takes the blame from the operand that most of the error came from. It
    /// does so where that was well rounded, where it loses about as much as was lost before, and
    /// where it is one of many small losses that add up.
    #[inline(always)]
    pub fn takes_over(self, inaccuracy: i32, parent: Tag) -> bool {
        let before = parent.inaccuracy();
        let (gain, clean, lost) = (inaccuracy - before, self.floor + NOISE, before - self.floor);
        let is_sudden = (gain >= 3 * STEPS) & (gain >= lost) | (gain >= 6 * STEPS);
        let is_steady = (gain >= 3) & (inaccuracy >= 8 * parent.mark() as i32 + 6 * STEPS);
        (inaccuracy <= clean)
            | (before <= clean)
            | !parent.is_error_term() & (is_sudden | is_steady)
    }

    #[inline(always)]
    pub fn inherited(self, inaccuracy: i32, parent: Tag) -> Tag {
        Tag((inaccuracy as u32) << Tag::INACCURACY_SHIFT | parent.0 & Tag::BLAME | self.kind as u32)
    }
}

/// All that the quick ways need to know of an operation to tag its results.
#[derive(Clone, Copy)]
pub struct Seal {
    /// That of a result that is rounded once.
    pub rounded: Tag,
    /// The halves of one with only its place and its kind, the low one first.
    pub unmarked: [u16; 2],
    pub place: PlaceId,
    pub is_error_term: bool,
}

impl Seal {
    #[inline(always)]
    pub fn new(stamp: Stamp, is_error_term: bool) -> Self {
        let unmarked = bytemuck::cast(Stamp { floor: 0, ..stamp }.own(0));
        Self { rounded: stamp.own(stamp.floor), unmarked, place: stamp.place, is_error_term }
    }
}

/// Of the two terms of a sum, the one that its error came from. The errors are sizes.
#[inline(always)]
pub fn culprit(error: i32, first: Tag, second: Tag, error_of_second: i32) -> Tag {
    // An error term that is larger than the sum's error has done its job.
    let has_mended = second.is_error_term() & (error_of_second > error + STEPS);
    if (error_of_second + STEPS > error) & !has_mended { second } else { first }
}
