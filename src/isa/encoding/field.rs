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
    width: Widths,
}

/// A [`Width`] as a look-up by the three bits from `at` on, which nearly every one can be.
#[derive(Clone, Copy, Debug)]
enum Widths {
    Listed { at: u8, widths: [u8; 8] },
    Other(Width),
}

impl Widths {
    fn new(width: Width) -> Self {
        let deciding = match width {
            Width::Fixed(_) => 1,
            Width::By(bits, _) | Width::If(bits, _) => bits.mask(),
            Width::Computed(_) => return Self::Other(width),
        };
        let at = deciding.trailing_zeros() as u8;
        if deciding >> at >= 8 {
            return Self::Other(width);
        }
        Self::Listed {
            at,
            widths: std::array::from_fn(|value| width.of(Word((value as u128) << at))),
        }
    }

    #[inline]
    fn of(&self, word: Word) -> u8 {
        match self {
            Self::Listed { at, widths } => widths[(word.0 >> at) as usize % widths.len()],
            Self::Other(width) => width.of(word),
        }
    }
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
        Self { at, mask, flip: 0, count, first, width: Widths::new(width) }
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

    /// Empty for the zero register and for an operand that is not used.
    #[inline]
    pub fn span(&self, word: Word) -> Span {
        let number = self.number(word).min(self.count);
        Span {
            first: self.first.further(number),
            count: self.width.of(word).min(self.count - number),
        }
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
