//! The few instructions, besides the halves, that a rewrite adds. They are the same on every target.

use crate::isa::{Control, Field, Reg, Span, Word};

const ADDRESS: Field = Field::bits(24, 31);
const ADDRESS_OFFSET: Field = Field::bits(40, 63);
const ACCESS_SIZE: Field = Field::bits(73, 75);
const SIZE_32: u64 = 4;
const CACHE_NORMALLY: Field = Field::bit(84);

fn unguarded(opcode: u64) -> Word {
    Word(0).with(Word::OPCODE, opcode).with(Word::GUARD, 7)
}

pub fn nop(stall: u8) -> Word {
    unguarded(0x918).with_control(Control::stalling(stall))
}

/// To the next instruction, until it is given a displacement.
pub fn branch() -> Word {
    unguarded(0x947).with(Field::bits(87, 89), 7).with_control(Control::stalling(5))
}

/// `STL [R1 - depth], regs`
pub fn store_local(regs: Span, depth: u16) -> Word {
    below_stack_pointer(unguarded(0x387), regs, depth)
        .with(Field::bits(32, 39), regs.first.number().into())
}

/// `LDL regs, [R1 - depth]`
pub fn load_local(regs: Span, depth: u16) -> Word {
    below_stack_pointer(unguarded(0x983), regs, depth)
        .with(Field::bits(16, 23), regs.first.number().into())
}

fn below_stack_pointer(word: Word, regs: Span, depth: u16) -> Word {
    word.with(ADDRESS, Reg::STACK_POINTER.number().into())
        .with(ACCESS_SIZE, SIZE_32 + u64::from(regs.count.ilog2()))
        .with(CACHE_NORMALLY, 1)
        .with(ADDRESS_OFFSET, (1 << ADDRESS_OFFSET.width) - u64::from(depth))
}
