//! The offsets in attributes, and the jump tables that attributes describe.

use super::{Immovable, OffsetMap};
use crate::cubin::{Code, Content, Cubin, Edits, LostTable, SectionKind};
use crate::isa::Offset;
use crate::rewrite::error::{Result, RewriteError};

/// An attribute of the whole file might hold offsets of any section.
pub fn check_common(cubin: &Cubin) -> Result<()> {
    let common =
        cubin.sections().iter().filter(|s| s.kind == SectionKind::Attributes && s.owner.is_none());
    for attribute in common.flat_map(|section| section.attributes()) {
        let attribute = attribute?;
        if attribute.content() != Content::NoOffsets {
            return Err(RewriteError::CommonAttribute(attribute.id));
        }
    }
    Ok(())
}

pub fn check(cubin: &Cubin, code: &Code) -> Result<(), Immovable> {
    let refuse = |offset, reason| Err(Immovable { offset, reason });
    if let Some(unknown) = code.attributes.iter().find(|a| a.content() == Content::Unknown) {
        let reason = format!("the kernel has {}, which may hold code offsets", unknown.id);
        return refuse(Offset::default(), reason);
    }
    if let Some((id, offset)) =
        code.named_instructions().find(|&(_, at)| !code.has_instruction_at(at))
    {
        return refuse(Offset::default(), format!("{id} names {offset}, where no instruction is"));
    }
    match cubin.jump_table_entries(code) {
        Ok(_) => Ok(()),
        Err(LostTable(branch)) => {
            refuse(branch, "the jump table cannot be found among the constants".into())
        }
    }
}

pub fn follow(cubin: &Cubin, code: &Code, map: &OffsetMap, edits: &mut Edits) {
    for attribute in &code.attributes {
        for (position, old) in attribute.instructions() {
            edits.set_u32(attribute.section, position, map.instr(old).bytes());
        }
    }
    for branch in &code.indirect_branches {
        edits.set_u32(branch.section, branch.position, map.instr(branch.offset).bytes());
        for (position, &target) in branch.target_positions().zip(&branch.targets) {
            edits.set_u32(branch.section, position, map.entry(target).bytes());
        }
    }
    for entry in cubin.jump_table_entries(code).expect("check has found the tables") {
        edits.set_u32(entry.section, entry.position, map.entry(entry.target).bytes());
    }
}
