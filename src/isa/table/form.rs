//! The forms of an arithmetic instruction, and where each puts the sources.

use super::bits::bits;
use super::choice::Choice;
use super::layout::{CONSTANT_OFFSET, IMMEDIATE};
use super::slot::{ConstantLayout, Kind, Number, Slot, SourcePlace, sign_bits};
use crate::isa::RegFile;

/// Bits 9 to 11 of an arithmetic opcode: which source is not a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Registers = 1,
    ImmediateC,
    ConstantC,
    ImmediateB,
    ConstantB,
    UniformB,
    UniformC,
}

impl Form {
    pub const VARYING_B: &[Self] =
        &[Self::Registers, Self::ImmediateB, Self::ConstantB, Self::UniformB];
    pub const VARYING_C: &[Self] =
        &[Self::Registers, Self::ImmediateC, Self::ConstantC, Self::UniformC];
    pub const ALL: &[Self] = &[
        Self::Registers,
        Self::ImmediateC,
        Self::ConstantC,
        Self::ImmediateB,
        Self::ConstantB,
        Self::UniformB,
        Self::UniformC,
    ];

    /// By the value of its field.
    #[inline]
    pub const fn numbered(number: u64) -> Option<Self> {
        Some(match number {
            1 => Self::Registers,
            2 => Self::ImmediateC,
            3 => Self::ConstantC,
            4 => Self::ImmediateB,
            5 => Self::ConstantB,
            6 => Self::UniformB,
            7 => Self::UniformC,
            _ => return None,
        })
    }
}

/// Puts a source where the form has it.
pub fn placed(slot: Slot, form: Form, bindless: bool) -> Slot {
    let Kind::Source(place, number) = slot.kind else { return slot };
    let swapped = matches!(form, Form::ImmediateC | Form::ConstantC | Form::UniformC);
    let displaced = if swapped { SourcePlace::B } else { SourcePlace::C };
    let at = if place == displaced { 64 } else { 32 };
    let slot = if at == slot.home() { slot } else { moved(slot, at, number) };
    let kind = match form {
        _ if at == 64 => Kind::Register(RegFile::General, at),
        Form::Registers => Kind::Register(RegFile::General, at),
        Form::UniformB | Form::UniformC => Kind::Register(RegFile::Uniform, at),
        Form::ConstantB | Form::ConstantC => Kind::Constant(ConstantLayout {
            handle: bindless.then_some(at),
            index: None,
            offset: CONSTANT_OFFSET,
            step: 4,
        }),
        Form::ImmediateB | Form::ImmediateC => {
            let kind = Kind::Immediate(IMMEDIATE, number);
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
