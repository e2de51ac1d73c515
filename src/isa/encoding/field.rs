//! Fields that name registers.

use crate::isa::table::{Width, register_bits};
use crate::isa::{Generation, Reg, RegFile, Span, Word};

/// From sm_100 on; before, the field's 6 bits allow 63.
const UNIFORM_REGISTERS: u8 = 80;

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
        (word.0 >> self.at) as u8 & self.mask ^ self.flip
    }

    #[inline]
    pub fn reg(&self, word: Word) -> Option<Reg> {
        let number = self.number(word);
        (number < self.count).then(|| self.first.further(number))
    }

    #[inline]
    pub fn span(&self, word: Word) -> Option<Span> {
        let first = self.reg(word)?;
        let count = self.width.of(word).min(self.count - self.number(word));
        (count > 0).then_some(Span { first, count })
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
