//! Reuse flags, and the yield flags of the halves, once the order is final.
//!
//! A reuse flag leaves a register's value in a cache until the next read in that role. A half that
//! comes between the two, or a site that no longer does, can leave a stale value there.

use std::ops::Range;

use super::draft::{Added, Draft};
use crate::ir::Function;
use crate::isa::{Control, Decoded, Decoder, Guard, Offset, Reuse, Role, Unit, Word};

/// A flag this many instructions before a change is taken to be long used.
const REACH: usize = 64;
/// ptxas stays on a warp through stalls up to this, and yields on longer ones.
const SHORT_STALL: u8 = 2;

pub fn refresh(function: &Function, draft: &mut Draft) {
    drop_stale_flags(function, draft);
    if function.instrs.units.contains(Unit::Tensor) {
        drop_stale_index_flags(function, draft);
    }
    flag_halves(function, draft, &Decoder::of(function.target));
}

#[inline(never)]
fn drop_stale_flags(function: &Function, draft: &mut Draft) {
    let mut start = 0;
    for end in draft.added.iter().map(|added| added.at as usize).chain([draft.words.len()]) {
        // Where the code next departs from the original.
        let mut next_change = if end < draft.words.len() { end } else { usize::MAX };
        let is_unbroken = start < end
            && draft.origins[end - 1].index() - draft.origins[start].index() == end - 1 - start;
        if is_unbroken {
            start = next_change.saturating_sub(REACH).max(start);
        }
        for at in (start..end).rev() {
            let (word, origin) = (Word::from_bytes(draft.words[at]), draft.origins[at]);
            if at + 1 < end && draft.origins[at + 1] != origin.next() {
                next_change = at + 1;
            }
            let flags = word.control().reuse;
            if flags != Reuse::NONE && next_change - at <= REACH {
                let run = origin.index()..origin.index() + next_change - at;
                draft.words[at] = word.with_reuse(still_read(function, run, flags)).to_bytes();
            }
        }
        start = end + 1;
    }
}

/// The flag on a sparse product's indices lies outside the control bits, but the same rule holds.
fn drop_stale_index_flags(function: &Function, draft: &mut Draft) {
    let tensors =
        function.instrs.iter().enumerate().filter(|(_, instr)| instr.unit == Unit::Tensor);
    let mut sparse = tensors
        .filter_map(|(index, instr)| Some((index, instr.instr().sparse_indices()?)))
        .peekable();
    while let Some((index, (reg, flag))) = sparse.next() {
        let at = draft.instrs[index].index();
        let is_as_before = sparse.peek().is_some_and(|&(next, (read, _))| {
            let run = (index..=next).map(Offset::of);
            read == reg && draft.origins[at..].iter().copied().take(next + 1 - index).eq(run)
        });
        let word = draft.word(at);
        if !is_as_before || word.control().yields {
            draft.set(at, flag.cleared_in(word));
        }
    }
}

#[inline(never)]
fn flag_halves(function: &Function, draft: &mut Draft, decoder: &Decoder) {
    // The added instruction after this one, and what it could reuse.
    let mut later = (usize::MAX, Operands::NONE);
    for &Added { at, ends_block } in draft.added.iter().rev() {
        let (at, bytes) = (at as usize, draft.words[at as usize]);
        let may_be_fp32 = function.instrs.at(draft.origins[at].index()).unit == Unit::Fp32;
        let half = may_be_fp32.then(|| decoder.decode(&bytes)).flatten();
        let Some(half) = half.filter(|half| half.unit == Unit::Fp32) else {
            later = (at, Operands::NONE);
            continue;
        };
        let (control, operands) = (half.control(), Operands::of(half));
        if (1..=SHORT_STALL).contains(&control.stall) {
            let next = match ends_block || !draft.word(at + 1).control().wait.is_empty() {
                true => Operands::NONE,
                false if later.0 == at + 1 => later.1,
                false => Operands::of(function.instrs.at(draft.origins[at + 1].index())),
            };
            let reuse = operands.shared_with(next, half);
            let flagged = half.word().with_control(Control { yields: false, reuse, ..control });
            draft.words[at] = flagged.to_bytes();
        }
        later = (at, operands);
    }
}

/// The flags of the run's first instruction whose reader is in the run, before any overwrite.
fn still_read(function: &Function, run: Range<usize>, flags: Reuse) -> Reuse {
    let instrs = &function.instrs;
    Role::ALL.into_iter().filter(|&role| flags.contains(role)).fold(Reuse::NONE, |kept, role| {
        let cached = instrs.at(run.start).register_in(role);
        let is_intact = |&later: &usize| {
            cached.is_some_and(|(reg, _)| !instrs.at(later - 1).writes().contains(reg))
        };
        let mut readers = (run.start + 1..run.end).take_while(is_intact);
        kept.with(role, readers.any(|later| instrs.at(later).register_in(role) == cached))
    })
}

/// By role, the number of the register that can be reused. Plain bytes keep it in one word.
#[derive(Clone, Copy)]
struct Operands([u8; Role::ALL.len()]);

impl Operands {
    const ABSENT: u8 = u8::MAX;
    const NONE: Self = Self([Self::ABSENT; _]);

    /// The single registers that an unguarded FP32 instruction reads.
    #[inline]
    fn of(instr: Decoded) -> Self {
        if instr.unit != Unit::Fp32 || !matches!(instr.guard, Guard::Always) {
            return Self::NONE;
        }
        let single = |role| match instr.register_in(role) {
            Some((reg, 1)) => reg.index() as u8,
            _ => Self::ABSENT,
        };
        Self([single(Role::A), single(Role::B), single(Role::C)])
    }

    /// The roles in which `next` reads the same register, which `half` leaves as it is.
    #[inline]
    fn shared_with(self, next: Self, half: Decoded) -> Reuse {
        let is_kept =
            |number: u8| half.writes().iter().all(|reg| reg.index() != usize::from(number));
        Role::ALL.into_iter().fold(Reuse::NONE, |flags, role| {
            let own = self.0[role as usize];
            flags.with(role, (own == next.0[role as usize]) & (own != Self::ABSENT) && is_kept(own))
        })
    }
}
