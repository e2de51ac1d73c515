//! Values that the rewritten code parks below the stack pointer, where the original keeps nothing.

use super::ValueNumber;
use super::registers::Registers;
use crate::isa::{Op, Reg};
use crate::verify::listing::Listing;

/// What the spills of a section need of the stack.
#[derive(Clone, Copy, Default)]
pub struct StackUse {
    /// The first spill.
    pub first: Option<usize>,
    /// Bytes below the stack pointer.
    pub depth: u32,
}

struct StackSlot {
    offset: i32,
    stack_pointer: ValueNumber,
    value: ValueNumber,
}

/// The words that the current block has spilled.
#[derive(Default)]
pub(super) struct Slots {
    slots: Vec<StackSlot>,
    spills: StackUse,
}

impl Slots {
    /// Keeps the search of a damaged file linear.
    const DEEPEST: i32 = 1024;

    /// Runs an inserted instruction, if it is a spill or the refill of one.
    pub fn run(&mut self, listing: &Listing, index: usize, registers: &mut Registers) -> bool {
        let step = listing.steps.at(index);
        let access = listing.stack_access(index).filter(|access| {
            let (start, end) = (access.bytes.start, access.bytes.end);
            step.overwrites && start >= -Self::DEEPEST && end <= 0 && start % (end - start) == 0
        });
        let Some(access) = access else { return false };
        let stack_pointer = registers.get(Reg::STACK_POINTER);
        // A slot that was counted from another stack pointer may lie anywhere.
        self.slots.retain(|slot| slot.stack_pointer == stack_pointer);
        for (offset, reg) in access.words() {
            let Some(reg) = reg else { return false };
            if step.op == Op::Stl {
                self.slots.retain(|slot| slot.offset != offset);
                self.slots.push(StackSlot { offset, stack_pointer, value: registers.get(reg) });
            } else if let Some(slot) = self.slots.iter().find(|slot| slot.offset == offset) {
                registers.set(reg, slot.value);
            } else {
                return false;
            }
        }
        self.spills.first.get_or_insert(index);
        self.spills.depth = self.spills.depth.max(access.bytes.start.unsigned_abs());
        true
    }

    /// Runs a local access of the original, which has slots of its own there if it was rewritten
    /// before. `false` if it would load one of ours.
    #[inline]
    pub fn allow(&mut self, listing: &Listing, index: usize) -> bool {
        let count = self.slots.len();
        if let Some(access) = (count > 0).then(|| listing.stack_access(index)).flatten() {
            self.slots.retain(|slot| !access.bytes.contains(&slot.offset));
        }
        self.slots.len() == count || listing.steps.at(index).op == Op::Stl
    }

    pub fn clear(&mut self) {
        self.slots.clear();
    }

    pub fn into_spills(self) -> StackUse {
        self.spills
    }
}
