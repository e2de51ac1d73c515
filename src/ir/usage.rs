//! What each block does to the registers, worked out once for all passes.

use crate::isa::{Decoded, RegSet};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Read before the block has overwritten them.
    pub read_first: RegSet,
    pub overwritten: RegSet,
}

impl Usage {
    /// Also adds all that the block reads or writes to `touched`.
    #[inline(never)]
    pub fn of<'a>(block: impl Iterator<Item = Decoded<'a>>, touched: &mut RegSet) -> Self {
        let (mut usage, mut written) = (Self::default(), RegSet::EMPTY);
        for instr in block {
            usage.read_first |= instr.read_set() - usage.overwritten;
            usage.overwritten |= instr.overwritten_set();
            written |= instr.write_set();
        }
        *touched |= usage.read_first | written;
        usage
    }
}
