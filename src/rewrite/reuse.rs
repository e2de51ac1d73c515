//! Reuse flags, and the yield flags of the halves, once the order is final.
//!
//! A reuse flag leaves a register's value in a cache until the next read in that role. A half that
//! comes between the two, or a site that no longer does, can leave a stale value there.

use std::ops::Range;

use super::timeline::Draft;
use crate::ir::Function;
use crate::isa::{Control, Guard, Instr, Offset, Reuse, Role, Unit};

/// A flag this many instructions before a change is taken to be long used.
const REACH: usize = 64;
/// ptxas stays on a warp through stalls up to this, and yields on longer ones.
const SHORT_STALL: u8 = 2;

pub fn refresh(function: &Function, sites: &[Offset], draft: &mut Draft) {
    let mut is_new = vec![true; draft.words.len()];
    draft.instrs.iter().for_each(|original| is_new[original.index()] = false);
    sites.iter().for_each(|site| is_new[draft.instrs[site.index()].index()] = true);
    let mut starts_block = vec![false; draft.words.len()];
    for block in function.blocks() {
        starts_block[draft.entries[function.range(block).start].index()] = true;
    }

    // Where the code next departs from the original, and the last half that was decoded.
    let (mut next_change, mut next_half) = (usize::MAX, None::<Instr>);
    for at in (0..draft.words.len()).rev() {
        let (word, origin) = (draft.words[at], draft.origins[at].index());
        let control = word.control();
        if !is_new[at] {
            if draft.origins.get(at + 1).is_some_and(|next| next.index() != origin + 1) {
                next_change = at + 1;
            }
            if next_change - at <= REACH && control.reuse != Reuse::NONE {
                let reuse = still_read(function, origin..origin + next_change - at, control.reuse);
                draft.words[at] = word.with_control(Control { reuse, ..control });
            }
            continue;
        }
        let half = Instr::decode(word, function.target).filter(|half| half.unit() == Unit::Fp32);
        if let Some(half) = half.filter(|_| (1..=SHORT_STALL).contains(&control.stall)) {
            let next = match starts_block.get(at + 1) {
                Some(false) if is_new[at + 1] => next_half,
                Some(false) => Some(function.instrs[draft.origins[at + 1].index()]),
                _ => None,
            };
            let issues_at_once = |next: &Instr| {
                next.unit() == Unit::Fp32 && draft.words[at + 1].control().wait.is_empty()
            };
            let reuse =
                next.filter(issues_at_once).map_or(Reuse::NONE, |next| shared_with(&half, &next));
            draft.words[at] = word.with_control(Control { yields: false, reuse, ..control });
        }
        (next_change, next_half) = (at, half);
    }
}

/// The flags of the run's first instruction whose reader is in the run, before any overwrite.
fn still_read(function: &Function, run: Range<usize>, flags: Reuse) -> Reuse {
    Role::ALL.into_iter().filter(|&role| flags.contains(role)).fold(Reuse::NONE, |kept, role| {
        let cached = function.instrs[run.start].register_in(role);
        let is_intact = |&later: &usize| {
            cached.is_some_and(|(reg, _)| !function.accesses(later - 1).writes.contains(reg))
        };
        let mut readers = run.clone().skip(1).take_while(is_intact);
        kept.with(role, readers.any(|later| function.instrs[later].register_in(role) == cached))
    })
}

/// The roles in which `next` reads the same register as `half`, which `half` leaves as it is.
fn shared_with(half: &Instr, next: &Instr) -> Reuse {
    Role::ALL.into_iter().fold(Reuse::NONE, |flags, role| {
        let shared = half.register_in(role).filter(|&own| next.register_in(role) == Some(own));
        let safe = |(reg, width)| {
            width == 1
                && half.guard() == Guard::Always
                && next.guard() == Guard::Always
                && !half.effects().writes.contains(reg)
        };
        flags.with(role, shared.is_some_and(safe))
    })
}
