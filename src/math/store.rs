//! The format of `signatures.bin`: a version, a line of names, then the steps, all little-endian.

use super::graph::{Magnitude, Operation};
use super::signature::{Label, Pattern, Role, Step, StepId};

const VERSION: u8 = 1;
const ROLES: [Role; 3] = [Role::Tentative, Role::Conclusive, Role::Anchor];
const ROLE: u8 = 3;
const DISTINCTIVE: u8 = 4;

const ANY: u8 = 0;
const BITS: u8 = 1;
const FOLDED: u8 = 2;
const CONSTANT: u8 = 3;
/// With the number of steps in the bits below `OPEN`.
const FROM: u8 = 0x80;
const OPEN: u8 = 0x40;

/// Panics on a damaged file, which is part of the program and no input.
pub fn decode(mut bytes: &[u8]) -> (Vec<String>, Vec<Step>) {
    assert_eq!(take(&mut bytes), [VERSION]);
    let line_end = memchr::memchr(b'\n', bytes).expect("the names end");
    let names = String::from_utf8_lossy(&bytes[..line_end]).split(' ').map(Into::into).collect();
    bytes = &bytes[line_end + 1..];
    let mut steps = Vec::with_capacity(bytes.len() / 10);
    while !bytes.is_empty() {
        let [operation, label, flags] = take(&mut bytes);
        steps.push(Step {
            operation: Operation(operation),
            inputs: std::array::from_fn(|_| decode_pattern(&mut bytes)),
            label: Label(label),
            role: ROLES[usize::from(flags & ROLE)],
            is_distinctive: flags & DISTINCTIVE != 0,
        });
    }
    (names, steps)
}

fn decode_pattern(bytes: &mut &[u8]) -> Pattern {
    match take(bytes) {
        [ANY] => Pattern::Any,
        [BITS] => Pattern::Bits,
        [FOLDED] => Pattern::Folded,
        [CONSTANT] => Pattern::Constant(Magnitude(u64::from_le_bytes(take(bytes)))),
        [tag] => Pattern::From {
            steps: (0..tag & !(FROM | OPEN))
                .map(|_| StepId(u16::from_le_bytes(take(bytes))))
                .collect(),
            is_open: tag & OPEN != 0,
        },
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (taken, rest) = bytes.split_first_chunk().expect("the last step is whole");
    *bytes = rest;
    *taken
}

#[cfg(test)]
pub fn encode(names: &[String], steps: &[Step]) -> Vec<u8> {
    let flag = |is_set, bit| if is_set { bit } else { 0 };
    let mut bytes = [&[VERSION], names.join(" ").as_bytes(), b"\n"].concat();
    for step in steps {
        let flags = step.role as u8 | flag(step.is_distinctive, DISTINCTIVE);
        bytes.extend([step.operation.0, step.label.0, flags]);
        for input in &step.inputs {
            match input {
                Pattern::Any => bytes.push(ANY),
                Pattern::Bits => bytes.push(BITS),
                Pattern::Folded => bytes.push(FOLDED),
                Pattern::Constant(constant) => {
                    bytes.push(CONSTANT);
                    bytes.extend(constant.0.to_le_bytes());
                }
                Pattern::From { steps, is_open } => {
                    bytes.push(FROM | flag(*is_open, OPEN) | steps.len() as u8);
                    bytes.extend(steps.iter().flat_map(|step| step.0.to_le_bytes()));
                }
            }
        }
    }
    bytes
}
