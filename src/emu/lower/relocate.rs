//! Relocations in code.

use super::lowering::Lowered;
use crate::cubin::{Code, RelocationKind, SectionKind};
use crate::emu::kernel::Image;
use crate::emu::stop::Gap;
use crate::isa::{Bank, Offset, Operand, Value};

/// Does to the decoded operands what the linker or the driver would do to their bits.
pub fn relocate(operands: &mut [Operand], image: Image, code: &Code, index: usize) -> Lowered<()> {
    use RelocationKind as Kind;
    const ABS16_32: Kind = Kind(59);
    /// What stands for a kernel that another launches. Here, that is the address of its code.
    const FUNC_DESC32_LO_32: Kind = Kind(62);
    const FUNC_DESC32_HI_32: Kind = Kind(63);
    const UNIFIED32_LO_32: Kind = Kind(112);
    const UNIFIED32_HI_32: Kind = Kind(113);
    let (cubin, offset) = (image.cubin, Offset::of(index));
    let relocations = &cubin.section(code.section).relocations;
    let rest = &relocations[relocations.partition_point(|r| r.instruction() < offset)..];
    for relocation in rest.iter().take_while(|r| r.instruction() == offset) {
        if matches!(relocation.kind, Kind::YIELD_OPCODE9_0 | Kind::YIELD_CLEAR_PRED4_87) {
            continue;
        }
        let value = image.resolve(relocation)?;
        let in_place = |old: i32| if relocation.is_rela { 0 } else { old };
        let filled = operands.iter_mut().any(|operand| {
            match (relocation.kind, &mut operand.value) {
                (
                    Kind::ABS32_HI_32 | UNIFIED32_HI_32 | FUNC_DESC32_HI_32,
                    Value::Immediate(bits),
                ) => *bits = value >> 32,
                (
                    ABS16_32
                    | Kind::ABS32_32
                    | Kind::ABS32_LO_32
                    | UNIFIED32_LO_32
                    | FUNC_DESC32_LO_32,
                    Value::Immediate(bits),
                ) => {
                    *bits = (value as u32).wrapping_add_signed(in_place(*bits as i32)).into();
                }
                (
                    Kind::ABS47_34 | Kind::ABS55_16_34 | Kind::ABS56_16_34,
                    Value::Immediate(bits),
                ) => *bits = value,
                (Kind::ABS24_40, Value::Address(address)) => {
                    address.offset = in_place(address.offset).wrapping_add(value as i32);
                }
                (Kind::CONST_FIELD19_40 | Kind::CONST_FIELD21_38, Value::Constant(constant)) => {
                    let home =
                        cubin.symbol(relocation.symbol).section.map(|id| cubin.section(id).kind);
                    let Some(SectionKind::Constant(bank)) = home else { return false };
                    constant.bank = Bank::Numbered(bank);
                    constant.offset = in_place(constant.offset).wrapping_add(value as i32);
                }
                _ => return false,
            }
            true
        });
        if !filled {
            return Err(Gap::Relocation(relocation.kind.0).into());
        }
    }
    Ok(())
}
