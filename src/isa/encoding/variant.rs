//! Turns a row, with its choice of forms or modes, into rows that have one opcode each.

use crate::isa::table::{
    Choice, ConstantLayout, Datapath, Form, Kind, Mode, Number, Pattern, Place, Row, Slot,
    UNIFORM_BIT, bits, sign_bits,
};
use crate::isa::{Generation, RegFile};

/// One way to fill a row's operands.
#[derive(Clone, Copy)]
pub enum Variant {
    Plain,
    /// With `bindless`, a constant's bank is `cx[URn]`.
    Form {
        form: Form,
        bindless: bool,
    },
    Mode(&'static Mode),
}

impl Variant {
    pub fn all_of(row: &Row, generation: Generation) -> impl Iterator<Item = Self> {
        let plain = (row.forms.is_empty() && row.modes.is_empty()).then_some(Self::Plain);
        let both = |&form| [false, true].map(|bindless| Self::Form { form, bindless });
        let all = row.forms.iter().flat_map(both).chain(row.modes.iter().map(Self::Mode));
        all.chain(plain).filter(move |variant| variant.exists(row, generation))
    }

    fn exists(self, row: &Row, generation: Generation) -> bool {
        let threads = row.datapath != Datapath::Uniform;
        let has_uniform_file = generation >= Generation::Sm75;
        match self {
            Self::Plain => true,
            Self::Mode(mode) => mode.era.contains(generation),
            Self::Form { form: Form::ConstantB | Form::ConstantC, bindless } => {
                threads && generation <= Generation::Sm90 && (has_uniform_file || !bindless)
            }
            Self::Form { bindless: true, .. } => false,
            Self::Form { form: Form::UniformB | Form::UniformC, .. } => threads && has_uniform_file,
            Self::Form { .. } => true,
        }
    }

    pub fn opcode(self, row: &Row) -> u16 {
        match self {
            Self::Plain => row.opcode,
            Self::Form { form, .. } => row.opcode | (form as u16) << 9,
            Self::Mode(mode) => row.opcode + mode.opcode,
        }
    }

    pub fn pattern(self, row: &Row) -> Pattern {
        match self {
            Self::Form { bindless: true, .. }
            | Self::Form { form: Form::UniformB | Form::UniformC, .. } => {
                row.pattern.and(UNIFORM_BIT, 1)
            }
            Self::Mode(mode) => row.pattern.with(mode.pattern),
            _ => row.pattern,
        }
    }

    pub fn ignored(self, row: &Row) -> u128 {
        row.ignored | if let Self::Mode(mode) = self { mode.ignored } else { 0 }
    }

    /// The row's operands, with no [`Kind::Source`] or [`Kind::Mode`] left.
    pub fn slots(self, row: &Row, generation: Generation) -> Vec<Slot> {
        let expand = |slot: &'static Slot| match (slot.kind, self) {
            (Kind::Mode, Self::Mode(mode)) => mode.operands,
            (Kind::Mode, _) => &[],
            _ => std::slice::from_ref(slot),
        };
        let finish = |&slot: &Slot| {
            let slot = match self {
                Self::Form { form, bindless } => placed(slot, form, bindless),
                _ => slot,
            };
            if row.datapath == Datapath::Uniform { slot.to_uniform() } else { slot }
        };
        let slots = row.operands.iter().flat_map(expand);
        slots.filter(|slot| slot.era.contains(generation)).map(finish).collect()
    }
}

/// Puts a source where the form has it.
fn placed(slot: Slot, form: Form, bindless: bool) -> Slot {
    let Kind::Source(place, number) = slot.kind else { return slot };
    let swapped = matches!(form, Form::ImmediateC | Form::ConstantC | Form::UniformC);
    let displaced = if swapped { Place::B } else { Place::C };
    let at = if place == displaced { 64 } else { 32 };
    let slot = if at == slot.home() { slot } else { moved(slot, at, number) };
    let kind = match form {
        _ if at == 64 => Kind::Register(RegFile::General, at),
        Form::Registers => Kind::Register(RegFile::General, at),
        Form::UniformB | Form::UniformC => Kind::Register(RegFile::Uniform, at),
        Form::ConstantB | Form::ConstantC => Kind::Constant(ConstantLayout {
            handle: bindless.then_some(at),
            index: None,
            offset: bits(40, 53),
            step: 4,
        }),
        Form::ImmediateB | Form::ImmediateC => {
            let kind = Kind::Immediate(bits(32, 63), number);
            return Slot {
                kind,
                negate: None,
                absolute: None,
                invert: None,
                selector: None,
                ..slot
            };
        }
    };
    Slot { kind, ..slot }
}

/// The slot with its signs and lane selector in the bits that belong to a source at bit `at`.
fn moved(slot: Slot, at: u8, number: Number) -> Slot {
    let halves = number == Number::Halves;
    let (negate, absolute) = if halves && at == 64 { (84, 83) } else { sign_bits(at) };
    let lanes = if at == 64 { bits(81, 82) } else { bits(60, 61) };
    let selector = slot.selector.map(|choice| match choice.mask().count_ones() {
        _ if !halves => choice,
        2 => Choice { bits: Some(lanes), ..choice },
        _ => Choice { bits: Some(lanes.then(86, 86)), ..choice },
    });
    Slot {
        negate: slot.negate.and(Some(negate)),
        absolute: slot.absolute.and(Some(absolute)),
        invert: slot.invert.and(Some(negate)),
        selector,
        ..slot
    }
}
