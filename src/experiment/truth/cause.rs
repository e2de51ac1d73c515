//! What happened in an operation that lost bits, in a numerical analyst's words.

use std::fmt;

use serde::Serialize;

use crate::emu::shadow::{Both, Case, Kind, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LossCause {
    /// Nearly equal numbers were subtracted, which leaves their errors.
    Cancellation,
    /// A term was too small to change a sum.
    Absorption,
    /// Many roundings added up.
    Accumulation,
    /// A function magnified the error of its argument.
    IllConditioning,
    Overflow,
    Underflow,
    /// A NaN came of operands that were only a little off.
    Invalid,
    /// A value was rounded to fewer bits than the result has.
    Narrowing,
    /// A comparison came out the other way.
    Branch,
    /// A value was rounded to another whole number.
    Conversion,
}

impl fmt::Display for LossCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cancellation => "cancellation",
            Self::Absorption => "absorption",
            Self::Accumulation => "accumulated rounding",
            Self::IllConditioning => "ill-conditioning",
            Self::Overflow => "overflow",
            Self::Underflow => "underflow",
            Self::Invalid => "invalid operation",
            Self::Narrowing => "rounding to a narrower format",
            Self::Branch => "another branch",
            Self::Conversion => "another whole number",
        })
    }
}

/// A number of the run, and what it would be in exact arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shadowed {
    pub value: f64,
    pub truth: f64,
}

impl From<Both> for Shadowed {
    fn from(Both { real, truth }: Both) -> Self {
        Self { value: real, truth }
    }
}

/// `precision` is that of the value which the error ended up in.
pub fn cause(case: &Case, precision: u32) -> LossCause {
    use Operation::*;
    let (Both { real, truth }, terms) = (case.result, &case.operands);
    let adds = matches!(case.operation, Sum | Fused | Matrix);
    let addend = terms.last().map_or(0.0, |own| own.real);
    let other = match terms[..] {
        [a, b, _] => a.real * b.real,
        _ => terms[0].real,
    };
    let is_tiny = real.abs() < case.kind.least_normal() && truth != 0.0;
    match case.operation {
        Comparison(_) => LossCause::Branch,
        ToWhole => LossCause::Conversion,
        _ if case.bits_lost <= 2.0
            && (precision > case.kind.precision() || case.operation == Conversion) =>
        {
            LossCause::Narrowing
        }
        _ if real.is_nan() => LossCause::Invalid,
        Function(_) if real.is_infinite() && terms.iter().any(|own| own.real == 0.0) => {
            LossCause::IllConditioning
        }
        _ if real.is_infinite() => LossCause::Overflow,
        _ if adds && addend != 0.0 && real.abs() < 0.5 * addend.abs().max(other.abs()) => {
            LossCause::Cancellation
        }
        Function(_) if is_tiny && truth.abs() < 2.0 * case.kind.least_normal() => {
            LossCause::Underflow
        }
        Function(_) => LossCause::IllConditioning,
        _ if is_tiny => LossCause::Underflow,
        Conversion => LossCause::Narrowing,
        // The products can cancel among themselves.
        Matrix if case.parent.is_none() && case.bits_lost > 4.0 => LossCause::Cancellation,
        _ if adds && addend != 0.0 && other != 0.0 && (real == addend || real == other) => {
            LossCause::Absorption
        }
        _ => LossCause::Accumulation,
    }
}

/// With the digits that tell it from its neighbours, or for a true value all that it has.
fn number(value: f64, kind: Kind) -> String {
    let is_plain = value == 0.0 || !value.is_finite() || (1e-4..1e10).contains(&value.abs());
    match (kind != Kind::Double && f64::from(value as f32) == value, is_plain) {
        (true, true) => format!("{}", value as f32),
        (true, false) => format!("{:e}", value as f32),
        (false, true) => format!("{value}"),
        (false, false) => format!("{value:e}"),
    }
}

/// The operation with its operands, and what should have come of it.
pub fn explain(case: &Case) -> String {
    let real = |n: usize| number(case.operands[n].real, case.kind);
    let truly = |n: usize| number(case.operands[n].truth, Kind::Double);
    let term = |n: usize| {
        let value = case.operands[n].real;
        format!("{} {}", if value < 0.0 { '-' } else { '+' }, number(value.abs(), case.kind))
    };
    let (result, truth) =
        (number(case.result.real, case.kind), number(case.result.truth, Kind::Double));
    let formula = match case.operation {
        Operation::Sum => format!("{} {}", real(0), term(1)),
        Operation::Product => format!("{} * {}", real(0), real(1)),
        Operation::Fused => format!("{} * {} {}", real(0), real(1), term(2)),
        Operation::Matrix => format!("adding products of {} in all to {}", real(0), real(1)),
        Operation::Conversion => format!("converting {}", real(0)),
        Operation::Extreme => format!("choosing between {} and {}", real(0), real(1)),
        Operation::Function("division") => format!("{} / {}", real(0), real(1)),
        Operation::Function("reciprocal") => format!("1 / {}", real(0)),
        Operation::Function(name) => {
            format!("{name}({})", Vec::from_iter((0..case.operands.len()).map(real)).join(", "))
        }
        Operation::Comparison(operator) => {
            let [was, is] = if case.result.real == 1.0 {
                ["holds", "does not"]
            } else {
                ["does not hold", "does"]
            };
            let (real, truth) = (
                format!("{} {operator} {}", real(0), real(1)),
                format!("{} {operator} {}", truly(0), truly(1)),
            );
            return match real == truth {
                true => format!(
                    "{real} {was}, but of the true values, which differ in later digits, it {is}"
                ),
                false => format!("{real} {was}, but of the true values {truth} {is}"),
            };
        }
        Operation::ToWhole => {
            return format!(
                "{} became {result}, but the true value {} becomes {truth}",
                real(0),
                truly(0)
            );
        }
    };
    format!("{formula} gave {result}, where the true value is {truth}")
}
