//! The instructions that attributes name, and jump tables.

use super::Audit;
use crate::cubin::{AttributeId, Code, Content, LostTable, SectionId, SectionKind};
use crate::isa::Offset;
use crate::verify::fault::FaultKind;

const WORD: usize = size_of::<u32>();

impl Audit<'_> {
    pub(super) fn attributes(&mut self) {
        self.each(self.old.code(), |audit, code| {
            if audit.has_moved(code.id) {
                audit.named_instructions(code);
                audit.jump_tables(code);
            }
        });
        let of_file = self
            .old
            .sections()
            .iter()
            .filter(|s| s.kind == SectionKind::Attributes && s.owner.is_none());
        for attribute in of_file.flat_map(|section| section.attributes()).flatten() {
            if attribute.content() != Content::NoOffsets {
                let message = format_args!("{} may hold code offsets", attribute.id);
                self.report(
                    FaultKind::Unverifiable,
                    attribute.section,
                    attribute.position as u64,
                    message,
                );
            }
        }
    }

    /// `resources` judges them.
    pub(super) fn vouch_for_resources(&mut self, code: &Code) {
        use AttributeId as Id;
        for attribute in &code.function_attributes {
            let is_own = |[symbol, _]: [u32; 2]| self.old.symbols()[symbol as usize].value == 0;
            if matches!(attribute.id, Id::REGCOUNT | Id::FRAME_SIZE | Id::MIN_STACK_SIZE)
                && attribute.words().is_some_and(is_own)
            {
                self.vouch(attribute.section, attribute.position + WORD, WORD);
            }
        }
        // No count above 255 exists, so only the low byte may change.
        for limit in code.attributes.iter().filter(|a| a.id == Id::MAXREG_COUNT) {
            self.vouch(limit.section, limit.position, 1);
        }
    }

    fn named_instructions(&mut self, code: &Code) {
        for attribute in &code.attributes {
            if attribute.content() == Content::Unknown {
                let message = format_args!("{} may hold code offsets", attribute.id);
                self.report(FaultKind::Unverifiable, code.section, 0, message);
            }
            for (position, old) in attribute.instructions() {
                self.instruction(code, attribute.id, (attribute.section, position), old);
            }
        }
    }

    fn instruction(
        &mut self,
        code: &Code,
        id: AttributeId,
        (section, position): (SectionId, usize),
        old: Offset,
    ) {
        let new = self.take_word(section, position);
        if !self.moves(code.id).is_instruction(old.bytes().into(), new) {
            let message =
                format_args!("{id} names this, which is not the original's instruction at {old}");
            self.report(FaultKind::Attribute, code.section, new, message);
        }
    }

    fn jump_tables(&mut self, code: &Code) {
        for branch in &code.indirect_branches {
            self.instruction(
                code,
                AttributeId::INDIRECT_BRANCH_TARGETS,
                (branch.section, branch.position),
                branch.offset,
            );
            for (position, target) in branch.target_positions().zip(&branch.targets) {
                let offsets = [target.bytes().into(), self.take_word(branch.section, position)];
                self.boundary(FaultKind::Attribute, code.id, offsets, "a listed branch target is");
            }
        }
        match self.old.jump_table_entries(code) {
            Ok(entries) => {
                for entry in entries {
                    let offsets = [
                        entry.target.bytes().into(),
                        self.take_word(entry.section, entry.position),
                    ];
                    self.boundary(FaultKind::ControlFlow, code.id, offsets, "a jump table points");
                }
            }
            Err(LostTable(branch)) => {
                let message = format_args!(
                    "the jump table of the original's {branch} cannot be told from other constants"
                );
                self.report(FaultKind::Unverifiable, code.section, 0, message);
            }
        }
    }
}
