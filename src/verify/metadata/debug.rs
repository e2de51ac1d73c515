//! Call frames, and the live ranges of a `-G` build.

use super::Audit;
use crate::cubin::{Advance, Frame, Result, bytes_at};
use crate::verify::fault::FaultKind;

impl Audit<'_> {
    pub(super) fn frames(&mut self) -> Result<()> {
        self.each(&self.old.frames()?, Self::frame);
        Ok(())
    }

    fn frame(&mut self, frame: &Frame) {
        let (section, code) = (self.new.section(frame.section), frame.start.code);
        // The start comes just before the length. It is relocated, and judged as such.
        let at = (frame.length_position - size_of::<u64>()) as u64;
        let relocation = section.relocations.binary_search_by_key(&at, |r| r.offset);
        let Ok(relocation) = relocation.map(|index| section.relocations[index]) else {
            return;
        };
        let start =
            self.new.symbol(relocation.symbol).value.wrapping_add_signed(relocation.addend) as u32;

        self.vouch(frame.section, frame.length_position, size_of::<u64>());
        let length = bytes_at(section.bytes, frame.length_position).map_or(0, u64::from_le_bytes);
        let ends = [(frame.start.offset, frame.length), (start, length)]
            .map(|(start, length)| length.saturating_add(start.into()));
        self.boundary(FaultKind::DebugInfo, code, ends, "a call frame ends");
        let mut to = start;
        for step in &frame.steps {
            let advance = self.take_word(frame.section, step.position) as u32;
            to = to.wrapping_add(advance.wrapping_mul(Advance::UNIT));
            let offsets = [step.to.into(), to.into()];
            self.boundary(FaultKind::DebugInfo, code, offsets, "a rule of a call frame starts");
        }
    }

    pub(super) fn live_ranges(&mut self) -> Result<()> {
        for range in self.old.live_ranges()? {
            for (position, old) in (range.position..).step_by(size_of::<u32>()).zip(range.bounds) {
                let offsets = [old.into(), self.take_word(range.section, position)];
                self.boundary(
                    FaultKind::DebugInfo,
                    range.code,
                    offsets,
                    "a variable's range has an end",
                );
            }
        }
        Ok(())
    }
}
