//! Turns a row, with its choice of forms or modes, into rows that have one opcode each.

use crate::isa::Generation;
use crate::isa::table::layout::{FORM, UNIFORM_BIT};
use crate::isa::table::{Datapath, Form, Kind, Mode, Pattern, Row, Slot, placed};

/// One way to fill a row's operands.
#[derive(Clone, Copy)]
pub enum Filling {
    Plain,
    /// With `bindless`, a constant's bank is `cx[URn]`.
    Form {
        form: Form,
        bindless: bool,
    },
    Mode(&'static Mode),
}

impl Filling {
    pub fn all_of(row: &Row, generation: Generation) -> impl Iterator<Item = Self> {
        let plain = (row.forms.is_empty() && row.modes.is_empty()).then_some(Self::Plain);
        let both = |&form| [false, true].map(|bindless| Self::Form { form, bindless });
        let all = row.forms.iter().flat_map(both).chain(row.modes.iter().map(Self::Mode));
        all.chain(plain).filter(move |filling| filling.exists(row, generation))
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
            Self::Form { form, .. } => row.opcode | (form as u16) << FORM.low,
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

    pub fn ignored(self, row: &Row) -> Pattern {
        if let Self::Mode(mode) = self { row.ignored.with(mode.ignored) } else { row.ignored }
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
