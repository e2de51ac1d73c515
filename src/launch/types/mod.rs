//! Whether each argument has the type that the kernel takes it for.
//!
//! A cubin records no types, so the evidence is the mangled name and what the code does. Only
//! positive evidence refuses a launch, and any sign that the given type is right outweighs it.

mod graph;
mod kinds;
mod mismatch;
mod signature;
mod trace;
mod usage;

use self::graph::Direction;
use self::kinds::Kinds;
pub use self::mismatch::{TypeEvidence, TypeMismatch};
use self::signature::Declared;
use self::usage::{Touch, Usage};
use super::{Argument, Element, Kind, Launch, Value};
use crate::cubin::Code;
use crate::isa::Target;
use crate::launch::error::{LaunchError, Result};

impl Launch {
    /// The count and the sizes of the arguments have been checked.
    pub(super) fn check_types(&self, kernel: &Code, target: &'static Target) -> Result<()> {
        let declared = signature::parameters(kernel.name);
        let declared = declared.filter(|types| types.len() == self.args.len()).unwrap_or_default();
        let (usages, unknown) =
            (Usage::of_all(kernel, target).unwrap_or_default(), Usage::default());
        for (position, argument) in self.args.iter().enumerate() {
            let declared = declared.get(position).copied().unwrap_or(Declared::Unknown);
            let usage = usages.get(position).unwrap_or(&unknown);
            let problem = match argument {
                Argument::Buffer(buffer) if buffer.count() == 0 => None,
                Argument::Buffer(buffer) => buffer_problem(buffer.element(), declared, usage),
                Argument::Value(value) => value_problem(value, declared, usage),
            };
            if let Some(mismatch) = problem {
                return Err(LaunchError::WrongType { position, mismatch });
            }
        }
        Ok(())
    }
}

fn value_problem(value: &Value, declared: Declared, usage: &Usage) -> Option<TypeMismatch> {
    let given = value.element().filter(|given| given.kind() != Kind::Unsigned)?;
    let wanted = match declared {
        _ if value.iter().all(|&byte| byte == 0) => return None,
        Declared::Value(own) if own.size() != given.size() => return None,
        Declared::Value(own) => own,
        _ if value.len() < 4 || usage.value.iter().any(|own| own.possible.has(Kinds::OTHER)) => {
            return None;
        }
        _ => usage.value.iter().find_map(|word| word.float(value.len()))?,
    };
    (wanted != given && wanted.size() == given.size() && (wanted.is_float() || given.is_float()))
        .then(|| TypeMismatch::Value { given: value.clone(), wanted })
}

fn buffer_problem(given: Element, declared: Declared, usage: &Usage) -> Option<TypeMismatch> {
    if given.kind() == Kind::Unsigned || given.size() == 1 {
        return None;
    }
    let (wanted, evidence) = match declared {
        Declared::Pointer { element, .. } if element == given => return None,
        Declared::Pointer { element, lanes } if contradicts(element, lanes, given, usage) => {
            (element, TypeEvidence::Declaration)
        }
        // Nothing tells how much of a single struct the kernel leaves alone.
        Declared::Record if usage.stride.is_none() => return None,
        _ => mismatch_in_code(given, usage)?,
    };
    Some(TypeMismatch::Buffer { given, wanted, evidence })
}

fn may_be(float: Element, usage: &Usage) -> bool {
    let mut words = usage.touches.iter().flat_map(|touch| &touch.words);
    words.any(|word| word.possible.floats().any(|own| own == float))
}

/// Whether a pointer to `declared` rules out `given`, which is another type.
fn contradicts(declared: Element, lanes: usize, given: Element, usage: &Usage) -> bool {
    if !given.is_float() {
        return ![declared.size(), declared.size() * lanes].contains(&given.size());
    }
    // Kernels cast pointers, above all to move narrow numbers in wide words.
    let may_be_packed = match declared.kind() {
        Kind::Float => {
            given.size() < declared.size() && !usage.touches.is_empty() && !may_be(declared, usage)
        }
        // Floats have no atomic maximum of their own.
        Kind::Signed if usage.touches.iter().all(|own| own.direction != Direction::Atomic) => {
            given.size() < declared.size()
        }
        _ => given.size() <= declared.size(),
    };
    !may_be_packed && !may_be(given, usage)
}

fn mismatch_in_code(given: Element, usage: &Usage) -> Option<(Element, TypeEvidence)> {
    let size = given.size();
    let supports = |touch: &Touch| {
        touch.words.iter().any(|word| match given.is_float() {
            true => word.possible.floats().any(|own| own == given),
            false => {
                touch.bytes >= size && word.possible.has(Kinds::OTHER)
                    || word.possible.floats().any(|own| own.size() == size)
            }
        })
    };
    if usage.is_lost || usage.touches.iter().any(supports) || usage.untouched() >= size {
        return None;
    }
    let own = || usage.touches.iter().filter(|touch| touch.is_own);
    let is_read = |touch: &Touch| touch.direction == Direction::Load;
    let float_of = |touch: &Touch| touch.words.iter().find_map(|word| word.float(touch.bytes));
    if let Some((touch, wanted)) = own().find_map(|touch| Some((touch, float_of(touch)?))) {
        // No other touch may be one of whole elements of the given type.
        let agrees = |other: &Touch| {
            let tells_nothing = |word: &usage::Meaning| word.possible == Kinds::NONE;
            other.bytes < size
                || other.bytes == wanted.size() && wanted.size() != size
                || float_of(other).is_some_and(|own| own.size() < size)
                || other.words.iter().all(|w| tells_nothing(w) || w.float(other.bytes).is_some())
        };
        let evidence = TypeEvidence::Use { at: touch.at, is_read: is_read(touch) };
        return usage.touches.iter().all(agrees).then_some((wanted, evidence));
    }

    // A compiler may load just a part of an element, but it then steps by whole ones.
    let stride = usage.stride.filter(|stride| (2..size).contains(stride))?;
    let is_used = |touch: &&Touch| {
        let mut kinds = touch.words.iter().map(|word| word.possible);
        touch.bytes == stride && kinds.any(|own| own != Kinds::NONE && own != Kinds::COPIED)
    };
    let touch = own().find(is_used).filter(|_| usage.touches.iter().all(|own| own.bytes < size))?;
    let floats = touch.words.iter().flat_map(|word| word.possible.floats());
    let alike = Element::ALL.into_iter().filter(|own| own.kind() == given.kind());
    // Code widens bfloat16 by a mere shift, whereas half has instructions of its own.
    let wanted = floats.chain(alike.rev()).find(|own| own.size() == stride)?;
    Some((wanted, TypeEvidence::Stride { at: touch.at, is_read: is_read(touch) }))
}

#[cfg(test)]
mod tests;
