//! What must be assumed of code in other sections, which follows the calling convention of `-rdc`.

use super::listing::Listing;
use crate::isa::{Reg, RegFile, RegSet};

/// A declared count includes two registers above the highest in use.
pub const RESERVED_REGISTERS: u16 = 2;

pub struct Convention {
    /// The general registers that the function writes.
    written: RegSet,
    /// Those that can hold a value of its own or of its caller's.
    own: RegSet,
    /// Those within the largest count of the file.
    in_file: RegSet,
}

impl Convention {
    pub fn of(listing: &Listing, written: RegSet, largest_count: u8) -> Self {
        let below = |count: u8| general(0..u16::from(count).saturating_sub(RESERVED_REGISTERS));
        let own = below(listing.code.header_registers.unwrap_or(listing.code.registers));
        // A kernel has no arguments of its own to hand on.
        let own = if listing.code.is_kernel { own & written } else { own };
        Self { written, own, in_file: below(largest_count) }
    }

    /// What a callee may read. The cubin does not say how many arguments there are.
    pub fn passed(&self) -> RegSet {
        (self.own - general(0..4)) | general(1..2)
    }

    /// What a callee may leave as it is. A caller from the same file knows which high
    /// scratch registers those are, and relies on it.
    pub fn surviving(&self) -> RegSet {
        RegSet::everything() - general(0..1) - general(3..16)
    }

    /// What a caller may read: results, preserved registers, and scratch ones that it knows to
    /// be left alone.
    pub fn returned(&self) -> RegSet {
        let high = general(32..255);
        let preserved: RegSet = high.iter().filter(|reg| reg.number() % 8 >= 4).collect();
        let untouched = (high & self.in_file) - self.written;
        general(1..3) | general(4..32) | preserved | untouched
    }
}

fn general(numbers: std::ops::Range<u16>) -> RegSet {
    RegSet::range(RegFile::General, numbers)
}

/// The instruction of a kernel's first block that loads the stack pointer, if R1 is one: NVIDIA's
/// assembled kernels use it like any other register.
pub fn stack_pointer_load(listing: &Listing) -> Option<usize> {
    use crate::isa::{Bank, Constant, Value};
    /// Where bank 0 holds the top of the stack: before sm_100, and from then on.
    const STACK_TOP: [i32; 2] = [0x28, 0x37c];
    let first = listing.steps.iter().position(|step| step.writes().contains(Reg::STACK_POINTER))?;
    let loads = listing.instr(first).operands().any(|operand| {
        matches!(operand.value, Value::Constant(Constant { bank: Bank::Numbered(0), offset, .. })
            if STACK_TOP.contains(&offset))
    });
    loads.then_some(first)
}
