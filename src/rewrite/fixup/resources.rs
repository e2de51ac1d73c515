//! Register counts and stack sizes, of the rewritten code and of the kernels that call it.

use super::NewCode;
use crate::cubin::{Attribute, AttributeId, Code, Cubin, Edits};
use crate::rewrite::error::{Result, RewriteError};

pub fn raise(cubin: &Cubin, new: &[NewCode], edits: &mut Edits) -> Result<()> {
    let (mut registers, mut stack) = (vec![0; cubin.code().len()], vec![0; cubin.code().len()]);
    for new in new {
        (registers[new.code.index()], stack[new.code.index()]) = (new.registers, new.extra_stack);
    }
    let calls = cubin.call_graph();
    let (reached_registers, reached_stack) =
        (calls.most_among_callees(&registers), calls.most_among_callees(&stack));
    for code in cubin.code() {
        let index = code.id.index();
        raise_registers(cubin, code, registers[index], reached_registers[index], edits);
        raise_stack(cubin, code, stack[index], reached_stack[index], edits)?;
    }
    Ok(())
}

/// `reached` covers the callees. As with `nvlink`, only a linked kernel's `REGCOUNT` does.
fn raise_registers(cubin: &Cubin, code: &Code, own: u8, reached: u8, edits: &mut Edits) {
    if code.header_registers.is_some_and(|count| count < own) {
        edits.set_header_registers(code.section, own);
    }
    let count = if code.is_kernel && !cubin.is_relocatable() { reached } else { own };
    for (attribute, old) in own_values(cubin, code, AttributeId::REGCOUNT) {
        edits.set_attribute(attribute, old.max(count.into()));
    }
    if code.max_registers.is_some_and(|limit| limit < reached) {
        for limit in code.attributes.iter().filter(|a| a.id == AttributeId::MAXREG_COUNT) {
            edits.set_attribute(limit, reached.into());
        }
    }
}

/// No spill is held across a call, so a kernel needs the room once, however many callees spill.
fn raise_stack(
    cubin: &Cubin,
    code: &Code,
    own: u32,
    reached: u32,
    edits: &mut Edits,
) -> Result<()> {
    let is_launched = code.is_kernel && !cubin.is_relocatable();
    if own != 0 && code.frame_size.is_none()
        || reached != 0 && is_launched && code.stack_size.is_none()
    {
        return Err(RewriteError::NoStackSize { function: code.name.into() });
    }
    for (id, extra) in [(AttributeId::FRAME_SIZE, own), (AttributeId::MIN_STACK_SIZE, reached)] {
        for (attribute, old) in own_values(cubin, code, id) {
            edits.set_attribute(attribute, old.saturating_add(extra));
        }
    }
    Ok(())
}

/// The records of kind `id` about the function that opens the section, with their numbers.
fn own_values<'c>(
    cubin: &'c Cubin,
    code: &'c Code,
    id: AttributeId,
) -> impl Iterator<Item = (&'c Attribute<'c>, u32)> {
    code.function_attributes.iter().filter(move |attribute| attribute.id == id).filter_map(
        |attribute| {
            let [symbol, value] = attribute.words()?;
            (cubin.symbols()[symbol as usize].value == 0).then_some((attribute, value))
        },
    )
}
