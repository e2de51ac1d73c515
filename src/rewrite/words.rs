//! The few instructions, besides the halves, that a rewrite adds.

use std::sync::OnceLock;

use crate::isa::{Address, Control, Generation, Instr, Offset, Span, Target, Value, Word};

/// Assembled once for each generation.
pub struct Words {
    nop: Word,
    /// To the next instruction, until it is given a displacement.
    pub branch: Instr,
    /// Of one register, and of two.
    stores: [Instr; 2],
    loads: [Instr; 2],
}

impl Words {
    pub fn of(target: &Target) -> &'static Self {
        static ALL: [OnceLock<Words>; Generation::COUNT] = [const { OnceLock::new() }; _];
        let assemble =
            |text| Instr::assemble(text, target, Offset(0)).expect("every target has it");
        ALL[target.generation as usize].get_or_init(|| Self {
            nop: assemble("NOP").word(),
            branch: assemble("[Y:S05] BRA 0x10"),
            stores: ["STL [R1], R0", "STL.64 [R1], R0"].map(assemble),
            loads: ["LDL R0, [R1]", "LDL.64 R0, [R1]"].map(assemble),
        })
    }

    pub fn nop(&self, stall: u8) -> Word {
        self.nop.with_control(Control::stalling(stall))
    }

    /// `STL [R1 - depth], regs`
    pub fn store_local(&self, regs: Span, depth: u16) -> Word {
        below_stack_pointer(&self.stores, regs, depth)
    }

    /// `LDL regs, [R1 - depth]`
    pub fn load_local(&self, regs: Span, depth: u16) -> Word {
        below_stack_pointer(&self.loads, regs, depth)
    }
}

fn below_stack_pointer(by_width: &[Instr; 2], regs: Span, depth: u16) -> Word {
    let access = by_width[usize::from(regs.count) - 1].with_values(|value| match value {
        Value::Register(file, Some(_)) => Value::Register(file, Some(regs.first)),
        Value::Address(address) => Value::Address(Address { offset: -i32::from(depth), ..address }),
        other => other,
    });
    access.expect("any general register and depth fit").word()
}
