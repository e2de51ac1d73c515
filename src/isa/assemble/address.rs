//! Reads the operands that stand in brackets: addresses and constants.

use super::reading::Reading;
use crate::isa::table::layout::EXPLICIT_DESCRIPTOR;
use crate::isa::table::{AddressLayout, ConstantLayout, Slot, UniformPart};
use crate::isa::{Address, Bank, Constant, Generation, Reg, RegFile, Value};

/// Where ptxas mostly keeps the descriptor, which is not printed before sm_90.
const USUAL_DESCRIPTOR: Option<Reg> = Reg::new(RegFile::Uniform, 4);

impl Reading<'_> {
    /// `c[0x0][R2+0x160]` or `cx[UR4][0x10]`
    pub fn constant(self, layout: ConstantLayout) -> Option<(Self, Value)> {
        let (after, bank) = match self.eat("cx[") {
            Some(after) => {
                after.register(RegFile::Uniform).map(|(after, reg)| (after, Bank::Bindless(reg)))?
            }
            None => {
                let (after, bank) = self.eat("c[")?.integer()?;
                (after, Bank::Numbered(bank.try_into().ok()?))
            }
        };
        let after = after.eat(']')?.eat_spaces().eat('[')?;
        let (after, index, offset) = match layout.index.and_then(|(file, _)| after.register(file)) {
            Some((after, index)) => after.added_offset().map(|(after, by)| (after, index, by))?,
            None => after.integer().map(|(after, offset)| (after, None, offset))?,
        };
        let constant = Constant { bank, index, offset: offset.try_into().ok()? };
        Some((after.eat(']')?, Value::Constant(constant)))
    }

    /// `desc[UR4][R2.64+0x10]`, `[R2.X4+UR4+-0x8]`, or any part of these.
    pub fn address(self, slot: &Slot, layout: &AddressLayout) -> Vec<Self> {
        let Some((start, descriptor, open)) = self.descriptor(slot, layout) else {
            return Vec::new();
        };
        let start = layout.space.map_or(Some(start), |space| start.eat(space));
        let Some(start) = start.and_then(|start| start.eat('[')) else { return Vec::new() };
        let base = start.register(RegFile::General).filter(|_| layout.base.is_some());
        let suffixed: Vec<_> = match (base, layout.suffix) {
            (Some((after, _)), Some(suffix)) => after.modifiers(suffix).collect(),
            (Some((after, _)), None) => vec![after],
            (None, Some(suffix)) => {
                let all = suffix.values().filter_map(|(bits, _)| start.say(bits));
                all.filter(|reading| !layout.is_marked(reading.instr().word())).collect()
            }
            (None, None) => vec![start],
        };
        let finish = |reading: Self| {
            let (after, uniform, offset) = reading.terms(layout, base.is_some())?;
            let address = Address {
                base: base.and_then(|(_, base)| base),
                uniform,
                descriptor,
                offset,
                base_width: 1,
                scale: 1,
                uniform_width: 1,
            };
            after.eat(']')?.say_but(self.encoding.place(slot, Value::Address(address))?, open)
        };
        suffixed.into_iter().filter_map(finish).collect()
    }

    /// Also returns the descriptor's bits, if the text leaves them open.
    fn descriptor(self, slot: &Slot, layout: &AddressLayout) -> Option<(Self, Option<Reg>, u128)> {
        let UniformPart::Descriptor(at) = layout.uniform else { return Some((self, None, 0)) };
        let is_always_printed = self.encoding.generation >= Generation::Sm90;
        let (after, is_printed) = self.eat_if("desc[");
        let after = match is_always_printed {
            true => Some(after).filter(|_| is_printed)?,
            false => after.say(EXPLICIT_DESCRIPTOR.holding(is_printed.into())?)?,
        };
        if !is_printed {
            let usual = USUAL_DESCRIPTOR?.plus(slot.after.into());
            return Some((after, usual, self.encoding.field(RegFile::Uniform, at).bits()));
        }
        let (after, descriptor) = after.register(RegFile::Uniform)?;
        Some((after.eat(']')?, descriptor, 0))
    }

    /// The uniform register and the offset that follow the base.
    fn terms(self, layout: &AddressLayout, has_base: bool) -> Option<(Self, Option<Reg>, i32)> {
        let has_term = matches!(layout.uniform, UniformPart::Term(..));
        let term = self.eat(if has_base { "+" } else { "" }).filter(|_| has_term);
        let (after, uniform, offset) = match term.and_then(|term| term.register(RegFile::Uniform)) {
            Some((after, reg)) => after.added_offset().map(|(after, by)| (after, reg, by))?,
            None if has_term && !self.instr().omits_zero_term(layout) => return None,
            None if has_base => self.added_offset().map(|(after, by)| (after, None, by))?,
            // By itself an offset is printed as its field, with no sign and no step.
            None => {
                let (after, field) = self.integer().unwrap_or((self, 0));
                let bits = layout.offset?;
                let word = bits.holding(field.try_into().ok()?)?.word();
                (after, None, i128::from(bits.get_signed(word)) * i128::from(layout.step))
            }
        };
        Some((after, uniform, offset.try_into().ok()?))
    }

    /// `+0x10`, `+-0x10`, or nothing for 0.
    fn added_offset(self) -> Option<(Self, i128)> {
        self.eat('+').map_or(Some((self, 0)), Self::integer)
    }
}
