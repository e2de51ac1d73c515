//! Fields that name registers, and fields with reserved values, in forms that are quick to read.

use crate::isa::table::{Bits, Choice, Meaning, Pattern, Width, register_bits, usual_registers};
use crate::isa::{Access, Generation, Reg, RegFile, Runs, Span, Word};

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

/// The bytes in which nearly all instructions name their general registers.
#[derive(Clone, Copy)]
pub enum Lane {
    Destination,
    A,
    B,
    C,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Destination, Self::A, Self::B, Self::C];
    /// From here up a number is `RZ`, or starts a run that may be cut short by it.
    pub const FIRST_FIXED: u8 = u8::MAX - Runs::WIDEST + 1;

    #[inline]
    pub const fn byte(self) -> usize {
        const BYTES: [usize; 4] = {
            let [d, a, b, c] = usual_registers();
            [d.low as usize / 8, a.low as usize / 8, b.low as usize / 8, c.low as usize / 8]
        };
        BYTES[self as usize]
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

    /// The bits that name `reg`, if it is one of the field's.
    pub fn holding(&self, reg: Option<Reg>) -> Option<Pattern> {
        let number = reg.map_or(self.mask, |reg| reg.number() as u8);
        let bits = Pattern::of(Word(u128::from(number ^ self.flip) << self.at), self.bits());
        (self.reg(bits.word()) == reg).then_some(bits)
    }

    /// `None` for the zero register and for an operand that is not used.
    #[inline]
    pub fn span(&self, word: Word) -> Option<Span> {
        let number = self.number(word);
        let count = self.width.of(word).min(self.count.saturating_sub(number));
        (count > 0).then(|| Span { first: self.first.further(number), count })
    }

    /// `None` unless it is a short run of general registers, in the usual place for its `access`.
    pub fn lane(&self, access: Access) -> Option<Lane> {
        let widest = match self.width {
            Width::Fixed(width) => width,
            Width::By(_, widths) => widths.iter().copied().fold(0, u8::max),
            Width::If(..) => 1,
            Width::Computed(_) => u8::MAX,
        };
        let lane = Lane::ALL.into_iter().find(|lane| 8 * lane.byte() == usize::from(self.at))?;
        let usual = if let Lane::Destination = lane { Access::Write } else { Access::Read };
        (self.first.is_general() && self.flip == 0 && widest <= Runs::WIDEST && access == usual)
            .then_some(lane)
    }

    pub fn has_computed_width(&self) -> bool {
        matches!(self.width, Width::Computed(_))
    }

    /// The bits that its width depends on, as far as they are known.
    pub fn width_bits(&self) -> u128 {
        match self.width {
            Width::By(bits, _) | Width::If(bits, _) => bits.mask(),
            Width::Fixed(_) | Width::Computed(_) => 0,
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
