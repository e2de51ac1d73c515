//! From an operand's value to its bits: the reverse of decoding it.

use super::{Encoding, RegisterField};
use crate::isa::table::layout::CONSTANT_BANK;
use crate::isa::table::{
    AddressLayout, Bits, ConstantLayout, Kind, Number, Pattern, Slot, UniformPart, Width,
};
use crate::isa::{Address, Bank, Constant, Reg, RegFile, Value};

impl Encoding {
    /// The bits that give `slot` this value, or `None` if it cannot hold it. The scale and the
    /// widths of an address are left to its suffix and the modifiers.
    pub fn place(&self, slot: &Slot, value: Value) -> Option<Pattern> {
        match (slot.kind, value) {
            (Kind::Register(file, at), Value::Register(given, reg)) if given == file => {
                self.place_register(file, at, slot.after, reg)
            }
            (Kind::Complemented(file, at), Value::Register(given, reg)) if given == file => {
                self.field(file, at).complemented().holding(reg)
            }
            (Kind::Immediate(bits, number), Value::Immediate(value)) => match number {
                Number::Signed => bits.holding_signed(value as i64),
                Number::Location => in_steps(bits, 4, value as i64),
                Number::F64 => bits.holding(value >> 32).filter(|_| value as u32 == 0),
                _ => bits.holding(value),
            },
            (Kind::Constant(layout), Value::Constant(constant)) => {
                self.place_constant(layout, constant)
            }
            (Kind::Address(layout), Value::Address(address)) => {
                self.place_address(&layout, slot.after, address)
            }
            (Kind::Special(bits), Value::Special(special)) => bits.holding(special.number().into()),
            (Kind::Displacement(bits, step), Value::Displacement(bytes)) => {
                in_steps(bits, step, bytes)
            }
            (Kind::Predicates(file), Value::Predicates(given)) if given == file => {
                Some(Pattern::ANY)
            }
            (Kind::Barrier(bits), Value::Barrier(barrier)) => bits.holding(barrier.index() as u64),
            (Kind::Barriers(bits), Value::Barriers(barriers)) => {
                bits.holding(barriers.iter().map(|barrier| 1 << barrier.index()).sum())
            }
            (Kind::Keyword(choice), Value::Keyword(word)) => {
                choice.values().find_map(|(bits, meaning)| {
                    meaning.modifiers().starts_with(&[word]).then_some(bits)
                })
            }
            _ => None,
        }
    }

    /// See [`Slot::after`].
    pub fn place_register(
        &self,
        file: RegFile,
        at: u8,
        after: u8,
        reg: Option<Reg>,
    ) -> Option<Pattern> {
        let first = match reg {
            Some(reg) => Some(Reg::new(reg.file(), reg.number().checked_sub(after.into())?)?),
            None => None,
        };
        self.field(file, at).holding(first)
    }

    /// A field that names one register.
    pub fn field(&self, file: RegFile, at: u8) -> RegisterField {
        RegisterField::new(file, at, Width::Fixed(1), self.generation)
    }

    fn place_constant(&self, layout: ConstantLayout, constant: Constant) -> Option<Pattern> {
        let bank = match (layout.handle, constant.bank) {
            (Some(at), Bank::Bindless(handle)) => {
                self.field(RegFile::Uniform, at).holding(handle)?
            }
            (None, Bank::Numbered(bank)) => CONSTANT_BANK.holding(bank.into())?,
            _ => return None,
        };
        let index = match layout.index {
            Some((file, at)) => self.field(file, at).holding(constant.index)?,
            None => absent(constant.index)?,
        };
        let steps = steps_of(layout.step, constant.offset.into())?;
        let offset = match layout.is_signed() {
            true => layout.offset.holding_signed(steps)?,
            false => layout.offset.holding(steps.try_into().ok()?)?,
        };
        bank.joined(index)?.joined(offset)
    }

    fn place_address(
        &self,
        layout: &AddressLayout,
        after: u8,
        address: Address,
    ) -> Option<Pattern> {
        let base = match layout.base {
            Some((at, _)) => self.field(RegFile::General, at).holding(address.base)?,
            None => absent(address.base)?,
        };
        let uniform = match (layout.uniform, address.uniform, address.descriptor) {
            (UniformPart::None, None, None) => Pattern::ANY,
            (UniformPart::Term(at, _), reg, None) | (UniformPart::Descriptor(at), None, reg) => {
                self.place_register(RegFile::Uniform, at, after, reg)?
            }
            _ => return None,
        };
        let offset = match layout.offset {
            Some(bits) => in_steps(bits, layout.step, address.offset.into())?,
            None => (address.offset == 0).then_some(Pattern::ANY)?,
        };
        base.joined(uniform)?.joined(offset)
    }
}

/// For a register that the encoding has no field for.
fn absent(reg: Option<Reg>) -> Option<Pattern> {
    reg.is_none().then_some(Pattern::ANY)
}

fn steps_of(step: u8, bytes: i64) -> Option<i64> {
    (bytes % i64::from(step) == 0).then(|| bytes / i64::from(step))
}

fn in_steps(bits: Bits, step: u8, bytes: i64) -> Option<Pattern> {
    bits.holding_signed(steps_of(step, bytes)?)
}
