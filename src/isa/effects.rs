//! The registers that an instruction reads and writes.

use std::fmt;

use super::{Reg, RegSet};

/// Consecutive registers of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: Reg,
    pub count: u8,
}

impl Span {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> + Clone {
        (0..self.count).map(move |by| self.first.further(by))
    }
}

/// Registers in operand order. One that two operands name appears twice.
#[derive(Clone, Copy)]
pub struct RegList {
    spans: [Span; Self::CAPACITY],
    len: u8,
}

impl RegList {
    /// P2R needs the most: a guard, two registers and seven predicates.
    const CAPACITY: usize = 10;
    const EMPTY: Self =
        Self { spans: [Span { first: Reg::STACK_POINTER, count: 0 }; Self::CAPACITY], len: 0 };

    #[inline]
    pub(super) fn push(&mut self, span: Span) {
        self.spans[usize::from(self.len)] = span;
        self.len += 1;
    }

    /// One for each operand that names a register.
    #[inline]
    pub fn spans(&self) -> &[Span] {
        &self.spans[..usize::from(self.len)]
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Reg> + Clone + use<> {
        let (list, mut at, mut by) = (*self, 0, 0);
        std::iter::from_fn(move || {
            let span = list.spans().get(at)?;
            let reg = span.first.further(by);
            (at, by) = if by + 1 == span.count { (at + 1, 0) } else { (at, by + 1) };
            Some(reg)
        })
    }

    #[inline]
    pub fn set(&self) -> RegSet {
        let mut set = RegSet::EMPTY;
        self.spans().iter().for_each(|span| set.extend(span.iter()));
        set
    }

    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        let holds = |span: &Span| reg.index().wrapping_sub(span.first.index()) < span.count.into();
        self.spans().iter().any(holds)
    }
}

impl fmt::Debug for RegList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    /// The guard comes first.
    pub reads: RegList,
    pub writes: RegList,
}

impl Effects {
    pub(super) const NONE: Self = Self { reads: RegList::EMPTY, writes: RegList::EMPTY };
}
