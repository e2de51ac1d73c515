//! The registers that a warp might read before it writes them.
//!
//! Warps take over each other's registers in an order that depends on the number of threads, so
//! those must start as zeros. Clearing only them matters where threads are short.

use crate::emu::kernel::Image;
use crate::emu::registers::RowId;
use crate::isa::{Flow, Instr, Op, RegFile, RegSet};

pub fn rows(image: Image, instrs: &[Option<Instr>]) -> Vec<RowId> {
    let all = RegSet::range(RegFile::General, 0..image.kernel.registers.into())
        | RegSet::whole(RegFile::Uniform)
        | RegSet::whole(RegFile::Convergence);
    let known = || instrs.iter().flatten();
    let has_other_code = image.cubin.code().iter().any(|code| !code.is_kernel);
    // A shuffle can read a lane that has written nothing.
    let (mut is_sure, mut set) = (known().all(|instr| instr.op() != Op::Shfl), RegSet::EMPTY);
    let mut unset = if has_other_code { all } else { RegSet::EMPTY };
    for instr in known() {
        let effects = instr.effects();
        // Any lane's list of the lanes to join is read when one gives up waiting.
        let lists = effects.writes.set() & RegSet::whole(RegFile::Convergence);
        unset |= (effects.reads.set() - set) | lists;
        is_sure &= instr.flow() == Flow::Next || instr.op() == Op::Exit;
        if is_sure && instr.overwrites() {
            set |= effects.writes.set();
        }
    }
    let parks = has_other_code || known().any(|instr| instr.op() == Op::Rpcmov);
    let parking = RowId::PARKING.into_iter().filter(|_| parks);
    (unset & all).iter().map(RowId::of).chain(parking).collect()
}
