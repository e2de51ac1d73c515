//! Finds the cause of a mismatch. Nothing here decides whether there is a fault.

use super::matcher::Matcher;
use crate::isa::{Offset, Reg};
use crate::verify::Pair;
use crate::verify::fault::{FaultKind, Finding};
use crate::verify::listing::Shape;

/// The first place at which two blocks disagree.
pub struct Mismatch {
    /// `None` if the block ends without `old`.
    pub new: Option<usize>,
    /// What the instruction had to be, if anything.
    pub old: Option<usize>,
    /// A register that both read, with different values.
    pub input: Option<Reg>,
    /// Whether the two would match but for their relocations.
    pub is_relocation: bool,
    pub block_end: usize,
}

/// Each try takes a matcher as large as the section, so only the first few blocks get one.
pub const TRIES: usize = 16;

/// The label at either end of `block`, if the blocks on its two sides match when run as one.
pub fn stale_label(pair: &Pair, block: usize) -> Option<usize> {
    let blocks = &pair.blocks;
    (block..=block + 1).filter(|&label| blocks.is_label(label)).find(|&label| {
        let [was, now] = [&blocks.old, &blocks.new]
            .map(|starts| starts.range(label - 1).start..starts.range(label).end);
        Matcher::new(pair).run(was, now).is_ok()
    })
}

pub fn mismatch(pair: &Pair, mismatch: &Mismatch, addresses: &[usize]) -> Finding {
    let Pair { old, new, .. } = pair;
    let original = |index| format!("the original's {} at {}", old.text(index), Offset::of(index));
    let (index, expected) = match (mismatch.new, mismatch.old) {
        (Some(index), Some(expected)) => (index, expected),
        (Some(index), None) => return new.blame(index, FaultKind::Value, "is not in the original"),
        (None, missing) => {
            let missing = missing.map(original).unwrap_or_default();
            let message = format!("the block that ends here lacks {missing}");
            return FaultKind::Value.at(Offset::of(mismatch.block_end - 1), message);
        }
    };
    let (step, original) = (new.steps.at(index), original(expected));
    let is_site =
        Shape::of(old.steps.at(expected)) == Shape::Fused && Shape::of(step) == Shape::Add;
    let (kind, what) = if addresses.contains(&expected) && new.loaded_number(index).is_some() {
        (FaultKind::ReturnAddress, format!("is not the new value of the address in {original}"))
    } else if mismatch.is_relocation {
        (FaultKind::Relocation, format!("is not relocated as {original} is"))
    } else if let Some(reg) = mismatch.input {
        (FaultKind::Value, format!("finds another value in {reg} than {original}"))
    } else if is_site {
        (FaultKind::Value, format!("and the multiply before it are not the halves of {original}"))
    } else {
        (FaultKind::Value, format!("is not {original}"))
    };
    new.blame(index, kind, what)
}
