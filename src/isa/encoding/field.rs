//! Fields that name registers, and fields with reserved values, in forms that are quick to read.

use crate::isa::table::{Bits, Choice, Meaning, Width, register_bits};
use crate::isa::{Generation, Reg, RegFile, Span, Word};

/// From sm_100 on; before, the field's 6 bits allow 63.
const UNIFORM_REGISTERS: u8 = 80;

/// The 8 bits from `at` on, for a field that does not cross bit 64. Shifting a half is cheaper.
#[inline]
fn byte_at(word: Word, at: u8) -> u8 {
    let half = if at < 64 { word.0 as u64 } else { (word.0 >> 64) as u64 };
    half.wrapping_shr(at.into()) as u8
}

/// The values that a [`Choice`] does not reserve.
#[derive(Clone, Copy, Debug)]
pub struct Allowed {
    /// Each part's lowest bit and mask, and how far up in the value it goes.
    parts: [(u8, u8, u8); 2],
    values: u64,
}

impl Allowed {
    pub fn by(choice: &Choice) -> Self {
        let mut parts = [(0, 0, 0); 2];
        let mut up = 0;
        for (part, field) in parts.iter_mut().zip(choice.bits.into_iter().flat_map(Bits::fields)) {
            *part = (field.low, (1 << field.width) - 1, up);
            up += field.width;
        }
        let allowed = choice.meanings.iter().map(|meaning| !matches!(meaning, Meaning::Reserved));
        Self { parts, values: allowed.rev().fold(0, |values, is| values << 1 | u64::from(is)) }
    }

    #[inline]
    pub fn holds(&self, word: Word) -> bool {
        let [low, high] = self.parts.map(|(at, mask, up)| (byte_at(word, at) & mask) << up);
        self.values >> (low | high) & 1 != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RegisterField {
    at: u8,
    mask: u8,
    /// All of `mask` for a number that is stored inverted.
    flip: u8,
    /// Numbers from here up name nothing: they are `RZ`, `URZ` or `PT`.
    count: u8,
    first: Reg,
    width: Width,
}

impl RegisterField {
    pub fn new(file: RegFile, at: u8, width: Width, generation: Generation) -> Self {
        let bits = register_bits(file, at, generation >= Generation::Sm100);
        let mask = (bits.mask() >> at) as u8;
        let count = match file {
            RegFile::Convergence => mask + 1,
            RegFile::Uniform => mask.min(UNIFORM_REGISTERS),
            _ => mask,
        };
        let first = Reg::new(file, 0).expect("no file is empty");
        Self { at, mask, flip: 0, count, first, width }
    }

    pub fn complemented(self) -> Self {
        Self { flip: self.mask, ..self }
    }

    #[inline]
    fn number(&self, word: Word) -> u8 {
        byte_at(word, self.at) & self.mask ^ self.flip
    }

    #[inline]
    pub fn reg(&self, word: Word) -> Option<Reg> {
        let number = self.number(word);
        (number < self.count).then(|| self.first.further(number))
    }

    /// `None` for the zero register and for an operand that is not used.
    #[inline(always)]
    pub fn span(&self, word: Word) -> Option<Span> {
        let number = self.number(word);
        let room = self.count.checked_sub(number).filter(|&room| room > 0)?;
        let count = match self.width {
            Width::Fixed(1) => 1,
            _ => self.other_width(word).min(room),
        };
        (count > 0).then_some(Span { first: self.first.further(number), count })
    }

    /// Out of line, so that the loops over fields stay small.
    #[inline(never)]
    fn other_width(&self, word: Word) -> u8 {
        self.width.of(word)
    }

    pub fn bits(&self) -> u128 {
        u128::from(self.mask) << self.at
    }

    /// Whether some numbers are neither a register nor the zero register.
    pub fn has_gap(&self) -> bool {
        self.count < self.mask
    }

    #[inline]
    pub fn is_in_gap(&self, word: Word) -> bool {
        (self.count..self.mask).contains(&self.number(word))
    }
}
