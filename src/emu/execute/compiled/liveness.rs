//! Which registers a thread may still read, so that compiled code need not store the others.

use crate::emu::kernel::Image;
use crate::emu::op::{AfterSync, Diversion, Guarded, MicroOp};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::isa::{Instr, RegSet};

/// By instruction, before it. Past the end, all are needed.
#[derive(Default)]
pub struct Needed(Vec<RegSet>);

/// What one instruction does to the set.
#[derive(Clone, Copy)]
struct Transfer {
    reads: RegSet,
    replaces: RegSet,
    goes_on: bool,
    target: Option<usize>,
}

impl Needed {
    pub fn of(image: Image, code: usize, ops: &[Guarded]) -> Self {
        // A function could shuffle from lanes that stand in its caller.
        if image.cubin.code().iter().any(|own| !own.is_kernel) {
            return Self::default();
        }
        let words = image.cubin.code()[code].words();
        let mut transfers = Vec::from_iter(words.map(|word| {
            let (instr, none) = (Instr::decode(word, image.kernel.target), RegSet::EMPTY);
            let reads = instr.map_or(RegSet::everything(), |own| own.effects().reads.set());
            let replaces = instr.filter(Instr::overwrites).map(|own| own.effects().writes.set());
            Transfer { reads, replaces: replaces.unwrap_or(none), goes_on: true, target: None }
        }));
        // What other lanes read, wherever a thread itself stands.
        let mut shared = RegSet::EMPTY;
        for Guarded { guard, instruction, op } in ops {
            let Some(own) = transfers.get_mut(*instruction as usize) else { continue };
            match op {
                MicroOp::AcrossLanes(_) | MicroOp::Matrix(_) | MicroOp::Texture(_) => {
                    shared |= own.reads
                }
                MicroOp::Branch { target, .. } => {
                    own.target = Some(ops[*target as usize].instruction as usize)
                }
                MicroOp::Divert(diversion) => match **diversion {
                    Diversion::Exit => own.goes_on = *guard != Condition::TRUE,
                    Diversion::Jump { .. }
                    | Diversion::EndCollective
                    | Diversion::WarpSync { then: AfterSync::Collective { .. }, .. } => {
                        own.reads = RegSet::everything()
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Self::solve(&transfers, shared)
    }

    fn solve(transfers: &[Transfer], shared: RegSet) -> Self {
        /// Loops that are tangled beyond this are not worth the time.
        const MOST_PASSES: usize = 32;
        let mut needed = vec![shared; transfers.len() + 1];
        for _ in 0..MOST_PASSES {
            let mut is_settled = true;
            for (at, own) in transfers.iter().enumerate().rev() {
                let next = own.goes_on.then_some(at + 1).into_iter().chain(own.target);
                let after = next.fold(RegSet::EMPTY, |all, next| all | needed[next]);
                let before = (after - own.replaces) | own.reads | shared;
                is_settled &= std::mem::replace(&mut needed[at], before) == before;
            }
            if is_settled {
                return Self(needed);
            }
        }
        Self::default()
    }

    /// Before that instruction. Uniform registers always are, since all paths share them.
    pub fn row(&self, id: RowId, instruction: u32) -> bool {
        let known = id.as_general().zip(self.0.get(instruction as usize));
        !id.is_temporary() && known.is_none_or(|(reg, needed)| needed.contains(reg))
    }

    pub fn flag(&self, flag: Flag, instruction: u32) -> bool {
        let known = flag.as_predicate().zip(self.0.get(instruction as usize));
        !flag.is_temporary() && known.is_none_or(|(reg, needed)| needed.contains(reg))
    }
}
