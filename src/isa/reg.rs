//! Registers of every file in one numbering, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use bitvec::prelude::{BitArray, Lsb0};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegFile {
    General,
    Uniform,
    Predicate,
    UniformPredicate,
    /// The convergence barriers of `BSSY` and `BSYNC`.
    Convergence,
}

impl RegFile {
    const ALL: [Self; 5] =
        [Self::General, Self::Uniform, Self::Predicate, Self::UniformPredicate, Self::Convergence];

    /// The first [`Reg::index`] of the file, and how many registers in it hold a value.
    #[inline]
    const fn span(self) -> (u16, u16) {
        match self {
            Self::General => (0, 255),
            Self::Uniform => (256, 96),
            Self::Predicate => (352, 7),
            Self::UniformPredicate => (360, 7),
            Self::Convergence => (368, 16),
        }
    }

    pub const fn prefix(self) -> &'static str {
        match self {
            Self::General => "R",
            Self::Uniform => "UR",
            Self::Predicate => "P",
            Self::UniformPredicate => "UP",
            Self::Convergence => "B",
        }
    }
}

/// A register that holds a value: never `RZ`, `URZ`, `PT` or `UPT`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u16);

impl Reg {
    /// The length of an array indexed by [`Self::index`].
    pub const COUNT: usize = 384;
    pub const STACK_POINTER: Self = Self(1);

    /// `None` for `RZ`, `PT`, `UPT` and numbers past the file. The number of `URZ` depends on
    /// the target, so the decoder tells that one.
    #[inline]
    pub const fn new(file: RegFile, number: u16) -> Option<Self> {
        let (first, count) = file.span();
        if number < count { Some(Self(first + number)) } else { None }
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn file(self) -> RegFile {
        if self.0 < RegFile::Uniform.span().0 {
            return RegFile::General;
        }
        let holder = RegFile::ALL.into_iter().take_while(|file| file.span().0 <= self.0).last();
        holder.unwrap_or(RegFile::General)
    }

    #[inline]
    pub fn number(self) -> u16 {
        self.0 - self.file().span().0
    }

    /// The register `by` places up in the same file.
    pub fn plus(self, by: u16) -> Option<Self> {
        Self::new(self.file(), self.number() + by)
    }

    /// As [`Self::plus`], for the decoder, which has already kept `by` inside the file.
    #[inline]
    pub const fn further(self, by: u8) -> Self {
        Self(self.0 + by as u16)
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.file().prefix(), self.number())
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

const WORDS: usize = Reg::COUNT / 64;

/// Whole-set operations work on the words, since bitvec's own go bit by bit and are 70 times slower.
#[derive(Clone, Copy, Default)]
pub struct RegSet(BitArray<[u64; WORDS], Lsb0>);

impl RegSet {
    pub const EMPTY: Self = Self(BitArray::ZERO);

    /// The registers of `file` whose numbers are in `numbers`.
    pub fn range(file: RegFile, numbers: std::ops::Range<u16>) -> Self {
        let (first, count) = file.span();
        let index = |number: u16| usize::from(first + number.min(count));
        let mut set = Self::EMPTY;
        set.0[index(numbers.start.min(numbers.end))..index(numbers.end)].fill(true);
        set
    }

    pub fn whole(file: RegFile) -> Self {
        Self::range(file, 0..u16::MAX)
    }

    pub fn everything() -> Self {
        RegFile::ALL.into_iter().map(Self::whole).fold(Self::EMPTY, BitOr::bitor)
    }

    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        self.0.data[reg.index() / 64] >> (reg.index() % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0.data[reg.index() / 64] |= 1 << (reg.index() % 64);
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0.data[reg.index() / 64] &= !(1 << (reg.index() % 64));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !(*self & *other).is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.count_ones()
    }

    #[inline]
    pub fn last(&self) -> Option<Reg> {
        let at = self.0.data.iter().rposition(|&word| word != 0)?;
        Some(Reg(at as u16 * 64 + self.0.data[at].ilog2() as u16))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Reg> + use<> {
        let (mut words, mut at) = (self.0.data, 0);
        std::iter::from_fn(move || {
            while *words.get(at)? == 0 {
                at += 1;
            }
            let bit = words[at].trailing_zeros();
            words[at] &= words[at] - 1;
            Some(Reg(at as u16 * 64 + bit as u16))
        })
    }

    #[inline]
    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self(BitArray::new(std::array::from_fn(|n| with(self.0.data[n], other.0.data[n]))))
    }
}

impl PartialEq for RegSet {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.combine(*other, |a, b| a ^ b).0.data.into_iter().fold(0, BitOr::bitor) == 0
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
