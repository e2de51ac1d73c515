//! Sets of registers.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use wide::u64x2;

use super::{Reg, RegFile};

const WORDS: usize = Reg::COUNT / 64;
const GENERAL_WORDS: usize = 4;

/// A bit for each register. As plain words, the compiler would vectorise only some of its uses.
#[derive(Clone, Copy, Default)]
pub struct RegSet([u64x2; WORDS / 2]);

impl RegSet {
    pub const EMPTY: Self = Self([u64x2::ZERO; _]);

    /// The registers of `file` whose numbers are in `numbers`.
    pub fn range(file: RegFile, numbers: std::ops::Range<u16>) -> Self {
        let (first, count) = file.span();
        let [start, end] = [numbers.start, numbers.end].map(|number| first + number.min(count));
        let below = |index: u16| {
            let word = |n| !u64::MAX.unbounded_shl(u32::from(index).saturating_sub(64 * n as u32));
            Self(bytemuck::cast::<[u64; WORDS], _>(std::array::from_fn(word)))
        };
        below(end) - below(start)
    }

    pub fn whole(file: RegFile) -> Self {
        Self::range(file, 0..u16::MAX)
    }

    /// Made of whole words, so that a set that it is joined to can stay in the CPU's registers.
    #[inline]
    pub fn only(reg: Reg) -> Self {
        match reg.is_general() {
            true => Runs::of_width(1).set(reg.index() as u8),
            false => Self::from_iter([reg]),
        }
    }

    /// A mask, for choices that a branch would not foresee.
    #[inline]
    pub fn all_if(condition: bool) -> Self {
        static MASKS: [u64x2; 2] = [u64x2::ZERO, u64x2::MAX];
        Self([MASKS[usize::from(condition)]; _])
    }

    pub fn everything() -> Self {
        RegFile::ALL.into_iter().map(Self::whole).fold(Self::EMPTY, BitOr::bitor)
    }

    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.words()[reg.index() / 64] >> (reg.index() % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.words_mut()[reg.index() / 64] |= 1 << (reg.index() % 64);
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.words_mut()[reg.index() / 64] &= !(1 << (reg.index() % 64));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        let [low, high, others] = self.0;
        low | high | others == u64x2::ZERO
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !(*self & *other).is_empty()
    }

    pub fn len(&self) -> usize {
        self.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn descending(self) -> impl Iterator<Item = Reg> {
        let (mut at, mut word) = (WORDS, 0u64);
        std::iter::from_fn(move || {
            while word == 0 {
                at = at.checked_sub(1)?;
                word = self.words()[at % WORDS];
            }
            let bit = word.ilog2();
            word ^= 1 << bit;
            Some(Reg::at(at as u16 * 64 + bit as u16))
        })
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Reg> + use<> {
        let (mut words, mut at) = (*self.words(), 0);
        std::iter::from_fn(move || {
            while *words.get(at)? == 0 {
                at += 1;
            }
            let bit = words[at].trailing_zeros();
            words[at] &= words[at] - 1;
            Some(Reg::at(at as u16 * 64 + bit as u16))
        })
    }

    #[inline]
    pub fn general(self) -> Self {
        let [low, high, _] = self.0;
        Self([low, high, u64x2::ZERO])
    }

    /// The even registers whose odd neighbour is in the set too.
    #[inline]
    pub fn starts_of_pairs(self) -> Self {
        const EVEN: u64x2 = u64x2::from_array([u64::MAX / 3; 2]);
        Self(self.0.map(|words| words & (words >> 1) & EVEN))
    }

    #[inline]
    pub fn sketch(&self) -> Sketch {
        let [a, b, c, d, e, f] = *self.words();
        Sketch { general: a | b | c | d, others: e | f }
    }

    #[inline]
    fn words(&self) -> &[u64; WORDS] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u64; WORDS] {
        bytemuck::cast_mut(&mut self.0)
    }

    #[inline]
    fn combine(self, other: Self, with: impl Fn(u64x2, u64x2) -> u64x2) -> Self {
        let ([a, b, c], [x, y, z]) = (self.0, other.0);
        Self([with(a, x), with(b, y), with(c, z)])
    }
}

impl PartialEq for RegSet {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.combine(*other, |a, b| a ^ b).is_empty()
    }
}

impl Eq for RegSet {}

impl BitOr for RegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.combine(other, |a, b| a | b)
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, |a, b| a & b)
    }
}

impl Sub for RegSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Extend<Reg> for RegSet {
    #[inline]
    fn extend<I: IntoIterator<Item = Reg>>(&mut self, regs: I) {
        regs.into_iter().for_each(|reg| self.insert(reg));
    }
}

impl FromIterator<Reg> for RegSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        let mut set = Self::EMPTY;
        set.extend(regs);
        set
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// A set folded into two words. Where two sketches share nothing, neither do their sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sketch {
    general: u64,
    others: u64,
}

impl Sketch {
    #[inline]
    pub fn of(reg: Reg) -> Self {
        let bit = 1 << (reg.index() % 64);
        if reg.is_general() {
            Self { general: bit, others: 0 }
        } else {
            Self { general: 0, others: bit }
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.general | self.others == 0
    }

    #[inline]
    pub fn without_general(self) -> Self {
        Self { general: 0, ..self }
    }

    /// Whether all of it is general registers.
    #[inline]
    pub fn is_general(self) -> bool {
        self.others == 0
    }
}

impl BitOr for Sketch {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self { general: self.general | other.general, others: self.others | other.others }
    }
}

impl BitAnd for Sketch {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self { general: self.general & other.general, others: self.others & other.others }
    }
}

/// The words of a set that hold the general registers.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct GeneralWords([u64; GENERAL_WORDS]);

/// For one width, the run of general registers that starts at each number. Looking one up is
/// quicker than setting its bits, and has no branch.
#[derive(Clone, Copy)]
pub(super) struct Runs(&'static [GeneralWords; 256]);

impl Runs {
    pub const WIDEST: u8 = 4;

    #[inline]
    pub fn of_width(width: u8) -> Self {
        static SETS: [[GeneralWords; 256]; Runs::WIDEST as usize + 1] = {
            let mut sets = [[GeneralWords([0; _]); _]; _];
            let mut width = 1;
            while width < sets.len() {
                sets[width] = sets[width - 1];
                let mut last = width - 1;
                while last < 256 {
                    sets[width][last + 1 - width].0[last / 64] |= 1 << (last % 64);
                    last += 1;
                }
                width += 1;
            }
            sets
        };
        Self(&SETS[usize::from(width)])
    }

    #[inline]
    pub fn set(self, first: u8) -> RegSet {
        let [low, high] = bytemuck::cast(self.0[usize::from(first)].0);
        RegSet([low, high, u64x2::ZERO])
    }
}

/// As [`Runs`], for sketches: the run that starts at R0.
#[derive(Clone, Copy)]
pub(super) struct RunSketches(u8);

impl RunSketches {
    pub fn of_width(width: u8) -> Self {
        Self((1 << width) - 1)
    }

    #[inline]
    pub fn sketch(self, first: u8) -> Sketch {
        Sketch { general: u64::from(self.0).rotate_left(first.into()), others: 0 }
    }
}
