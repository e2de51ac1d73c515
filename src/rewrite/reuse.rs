//! Reuse flags, and the yield flags of the halves, once the order is final.
//!
//! A reuse flag leaves a register's value in a cache for a later reader in the same role. If a half
//! comes between the two it may overwrite that register, or read it, and find the stale value.

use bitvec::prelude::{BitVec, bitvec};

use super::timeline::Draft;
use crate::ir::Function;
use crate::isa::{Control, Guard, Instr, Offset, Reuse, Role, Unit};

/// ptxas's readers follow their flag well within this many instructions.
const REACH: usize = 16;
/// ptxas stays on a warp through stalls up to this, and yields on longer ones.
const SHORT_STALL: u8 = 2;

pub fn refresh(function: &Function, sites: &[Offset], draft: &mut Draft) {
    let mut is_site: BitVec = bitvec![0; function.instrs.len()];
    sites.iter().for_each(|site| is_site.set(site.index(), true));
    let mut starts_block: BitVec = bitvec![0; draft.words.len()];
    function.blocks().for_each(|block| {
        starts_block.set(draft.entries[function.range(block).start].index(), true)
    });

    // How many instructions follow before the first new one, and that next one if it is FP32.
    let (mut originals, mut next_fp32) = (usize::MAX, None::<Instr>);
    for at in (0..draft.words.len()).rev() {
        let (word, origin) = (draft.words[at], draft.origins[at].index());
        let is_original = !is_site[origin] && draft.instrs[origin].index() == at;
        let mut control = word.control();
        if is_original {
            if originals < REACH && control.reuse != Reuse::NONE {
                control.reuse =
                    still_read(&function.instrs[origin..=origin + originals], control.reuse);
            }
            next_fp32 = Some(function.instrs[origin]);
            originals = originals.saturating_add(1);
        } else {
            let half =
                Instr::decode(word, function.target).filter(|half| half.unit() == Unit::Fp32);
            if let Some(half) = half.filter(|_| (1..=SHORT_STALL).contains(&control.stall)) {
                let reuse = next_fp32.map_or(Reuse::NONE, |next| shared_with(&half, &next));
                control = Control { yields: false, reuse, ..control };
            }
            (originals, next_fp32) = (0, half);
        }
        next_fp32 = next_fp32.filter(|next| {
            next.unit() == Unit::Fp32 && control.wait.is_empty() && !starts_block[at]
        });
        draft.words[at] = word.with_control(control);
    }
}

/// The flags of the first instruction whose reader is among the others.
fn still_read(run: &[Instr], flags: Reuse) -> Reuse {
    Role::ALL.into_iter().filter(|&role| flags.contains(role)).fold(Reuse::NONE, |kept, role| {
        let cached = run[0].register_in(role);
        kept.with(
            role,
            cached.is_some() && run[1..].iter().any(|later| later.register_in(role) == cached),
        )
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
