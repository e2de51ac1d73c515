//! Registers of every file in one numbering.

use std::fmt;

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
    pub const ALL: [Self; 5] =
        [Self::General, Self::Uniform, Self::Predicate, Self::UniformPredicate, Self::Convergence];

    /// The first [`Reg::index`] of the file, and how many registers in it hold a value.
    #[inline]
    pub(super) const fn span(self) -> (u16, u16) {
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

    pub(super) const fn holds_predicates(self) -> bool {
        matches!(self, Self::Predicate | Self::UniformPredicate)
    }

    /// What follows the prefix in `RZ` and `PT`.
    pub(super) const fn zero_letter(self) -> char {
        if self.holds_predicates() { 'T' } else { 'Z' }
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

    /// The inverse of [`Self::index`].
    #[inline]
    pub(super) const fn at(index: u16) -> Self {
        Self(index)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub const fn is_general(self) -> bool {
        self.0 < RegFile::Uniform.span().0
    }

    #[inline]
    pub fn file(self) -> RegFile {
        if self.is_general() {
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
