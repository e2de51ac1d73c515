//! Reads the control fields that may stand before an instruction, as [`Control`] prints them.
//!
//! [`Control`]: crate::isa::Control

use super::AssemblyError;
use crate::isa::Barrier;
use crate::isa::control::NO_BARRIER;
use crate::isa::table::layout::{READ_BARRIER, STALL, STAY, WAIT, WRITE_BARRIER};
use crate::isa::table::{Bits, Pattern};

/// The fields in brackets at the start of `text`, if there are any, and the text after them.
pub fn split_off(text: &str) -> Result<(Pattern, &str), AssemblyError> {
    let wrong = |field: &str| AssemblyError::Control { field: field.to_owned() };
    let Some(text) = text.strip_prefix('[') else { return Ok((Pattern::ANY, text)) };
    let (fields, rest) = text.split_once(']').ok_or_else(|| wrong(text))?;
    let control = fields.split(':').try_fold(Pattern::ANY, |control, text| {
        field(text).and_then(|field| control.joined(field)).ok_or_else(|| wrong(text))
    })?;
    Ok((control, rest.trim_start()))
}

fn field(text: &str) -> Option<Pattern> {
    let barrier = |digit: char| Some(Barrier::new(digit.to_digit(10)?.into())?.index() as u64);
    let set = |number: &str| match number {
        "-" => Some(NO_BARRIER),
        _ => barrier(number.parse().ok()?),
    };
    let (field, value) = match text.split_at_checked(1)? {
        ("B", waits) => {
            let mut digits = waits.chars().filter(|&digit| digit != '-');
            (WAIT, digits.try_fold(0, |all, digit| Some(all | 1 << barrier(digit)?))?)
        }
        ("R", number) => (READ_BARRIER, set(number)?),
        ("W", number) => (WRITE_BARRIER, set(number)?),
        ("Y", "") => (STAY, 0),
        ("-", "") => (STAY, 1),
        ("S", cycles) => (STALL, cycles.parse().ok()?),
        _ => return None,
    };
    Bits::of(field).holding(value)
}
