//! What a register holds, as far as recognition cares: a constant, or the results that flow into it.
//!
//! Moves, selects, conversions, integer operations and joins of control flow all just pass results
//! on, so a sequence looks the same whether the compiler chose a branch, a guard or a select.

use arrayvec::ArrayVec;
use bytemuck::NoUninit;

use super::graph::NodeId;
use crate::isa::{Offset, Reg};

/// Every kind holds 32 bits, so that two values compare without a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(u32)]
pub enum Traced {
    Unknown(Unknown),
    Constant(u32),
    Result(NodeId),
    Either(ForkId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(transparent)]
pub struct Unknown(u32);

impl Traced {
    /// Undefined. It vanishes where it joins another value.
    pub const NOTHING: Self = Self::Unknown(Unknown(0));
    /// From memory, a parameter or a special register.
    pub const OPAQUE: Self = Self::Unknown(Unknown(1));
    /// Put together by integer operations, as floats hardly ever are outside the library.
    pub const BITS: Self = Self::Unknown(Unknown(2));
    /// Set by a subroutine. It vanishes as `NOTHING` does, but leaves a note.
    pub const RETURNED: Self = Self::Unknown(Unknown(3));
    /// Halves that are 1.0 or 0.0, as a test for equality left them.
    pub const TRUTH: Self = Self::Unknown(Unknown(4));

    /// Equal for equal values, and quicker to compare.
    #[inline]
    fn bits(self) -> u64 {
        bytemuck::cast(self)
    }

    #[inline]
    fn mark(self) -> u64 {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        1 << (self.bits().wrapping_mul(SCATTER) >> (u64::BITS - u64::BITS.ilog2()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(transparent)]
pub struct ForkId(u32);

impl ForkId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A guard, told apart from earlier uses of the same predicate register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Condition {
    pub predicate: Reg,
    pub written_at: Offset,
    pub negated: bool,
}

impl Condition {
    fn opposite(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

struct Fork {
    first: Traced,
    second: Traced,
    /// When it is the first, if that is known.
    condition: Option<Condition>,
}

/// All that flows into a value.
#[derive(Default)]
pub struct Sources {
    pub nodes: ArrayVec<NodeId, 6>,
    pub has_bits: bool,
    pub has_opaque: bool,
}

impl Sources {
    /// Whether anything but results and constants flows in.
    pub fn is_open(&self) -> bool {
        self.has_bits || self.has_opaque
    }
}

#[derive(Default)]
pub struct Forks {
    forks: Vec<Fork>,
    /// The values that a subroutine's result has joined.
    pub beside_calls: Vec<Traced>,
}

impl Forks {
    pub fn with_capacity(forks: usize) -> Self {
        Self { forks: Vec::with_capacity(forks), beside_calls: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.forks.len()
    }

    #[inline]
    pub fn join(&mut self, first: Traced, second: Traced) -> Traced {
        use Traced::{Constant, Unknown};
        match (first, second) {
            _ if first == second => first,
            (Traced::NOTHING, other) | (other, Traced::NOTHING) => other,
            (Traced::RETURNED, other) | (other, Traced::RETURNED) => {
                self.beside_calls.push(other);
                other
            }
            (Unknown(_) | Constant(_), Unknown(_) | Constant(_)) => {
                if first == Traced::BITS || second == Traced::BITS {
                    Traced::BITS
                } else {
                    Traced::OPAQUE
                }
            }
            _ => self.fork(first, second, None),
        }
    }

    pub fn join_all(&mut self, values: &mut [Traced], others: &[Traced]) {
        const RUN: usize = u64::BITS as usize;
        for (values, others) in values.chunks_mut(RUN).zip(others.chunks(RUN)) {
            // Few differ, and no branch could foresee which.
            let pairs = values.iter().zip(others).rev();
            let mut different =
                pairs.fold(0, |all: u64, (a, b)| all << 1 | u64::from(a.bits() != b.bits()));
            while different != 0 {
                let at = different.trailing_zeros() as usize;
                values[at] = self.join(values[at], others[at]);
                different &= different - 1;
            }
        }
    }

    /// What a register that held `old` holds after a guarded write.
    pub fn guarded(&mut self, condition: Condition, new: Traced, old: Traced) -> Traced {
        let old = self.under(condition.opposite(), old);
        match (new, old) {
            _ if new == old => new,
            (Traced::RETURNED, _) | (_, Traced::RETURNED) => self.join(new, old),
            _ => self.fork(new, old, Some(condition)),
        }
    }

    /// What an instruction with this guard sees of a value.
    #[inline]
    pub fn under(&self, condition: Condition, value: Traced) -> Traced {
        let Traced::Either(ForkId(index)) = value else { return value };
        let fork = &self.forks[index as usize];
        match fork.condition {
            Some(own) if own == condition => fork.first,
            Some(own) if own == condition.opposite() => fork.second,
            _ => value,
        }
    }

    fn fork(&mut self, first: Traced, second: Traced, condition: Option<Condition>) -> Traced {
        self.forks.push(Fork { first, second, condition });
        Traced::Either(ForkId(self.forks.len() as u32 - 1))
    }

    /// Looks only so far, which keeps recognition linear.
    #[inline]
    pub fn sources(&self, value: Traced) -> Sources {
        const FORKS_FOLLOWED: usize = 16;
        let mut sources = Sources::default();
        let mut found = ArrayVec::<Traced, { 2 * FORKS_FOLLOWED + 1 }>::new();
        found.push(value);
        // A bit for each value found, which spares most of the searches.
        let (mut next, mut marks) = (0, value.mark());
        while let Some(&value) = found.get(next) {
            match value {
                Traced::Unknown(_) | Traced::Constant(_) => {
                    sources.has_opaque |= matches!(value, Traced::OPAQUE | Traced::TRUTH);
                    sources.has_bits |= value == Traced::BITS;
                }
                Traced::Result(node) => sources.has_opaque |= sources.nodes.try_push(node).is_err(),
                Traced::Either(ForkId(index)) => {
                    let Fork { first, second, .. } = self.forks[index as usize];
                    for value in [first, second] {
                        let is_known = marks & value.mark() != 0
                            && found.iter().any(|known| known.bits() == value.bits());
                        sources.has_opaque |= !is_known && found.try_push(value).is_err();
                        marks |= value.mark();
                    }
                }
            }
            next += 1;
        }
        sources
    }
}
