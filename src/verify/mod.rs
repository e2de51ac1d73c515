//! Shows, from two cubins alone, that the second is the first with sites split.
//!
//! The argument is an induction over the blocks that a thread runs. [`blocks`] shows that both
//! files branch alike. [`values`] shows that a block which starts with the same values in all live
//! registers has the same effects, in the same order, and ends so too. That takes each instruction
//! to finish before the next begins, and [`hazards`] shows that the hardware will make it seem so.
//! [`metadata`] shows that the rest of the file describes the new code as it did the old.
//!
//! Only the decoder, the latency table and the cubin reader are shared with the rewriter.

mod addresses;
mod blocks;
mod convention;
mod fault;
mod graph;
mod hazards;
mod listing;
mod liveness;
mod metadata;
mod moves;
mod resources;
mod values;

use rayon::prelude::*;

pub use fault::{Fault, FaultKind};

use crate::cubin::{Code, Cubin, Result};
use crate::isa::{self, Decoding, Offset, Target};
use blocks::Blocks;
use fault::Finding;
use graph::Graph;
use listing::Listing;
use moves::Moves;
use resources::Needs;

/// A code section of both files, cut into the same blocks.
struct Pair<'a> {
    old: Listing<'a>,
    new: Listing<'a>,
    blocks: Blocks,
    graph: Graph,
}

/// What the rest of the file must agree with.
struct Checked<'a> {
    moves: Moves<'a>,
    needs: Needs,
}

/// The faults are in the order of the file. An error means that the original is unreadable.
pub fn verify_cubins(original: &Cubin, rewritten: &Cubin) -> Result<Vec<Fault>> {
    let target = original.target()?;
    if let Some(fault) = metadata::different_contents(original, rewritten) {
        return Ok(vec![fault]);
    }
    let largest_count = original.code().iter().map(|code| code.registers).max().unwrap_or(0);
    let files = Files { old: original, new: rewritten, target, largest_count };
    let check = |(old, new)| {
        let mut findings = Vec::new();
        let section = files.check_code(old, new, &mut findings);
        findings.sort_by_key(|finding| finding.offset);
        let faults: Vec<_> = findings.into_iter().map(|finding| finding.of(old.name)).collect();
        (section, faults)
    };
    let sections = original.code().par_iter().zip(rewritten.code()).with_max_len(1);
    let (checked, faults): (Vec<_>, Vec<_>) = sections.map(check).unzip();
    let mut faults = faults.concat();
    resources::check(&files, &checked, &mut faults);
    metadata::check(&files, &checked, &mut faults)?;
    Ok(faults)
}

struct Files<'a> {
    old: &'a Cubin<'a>,
    new: &'a Cubin<'a>,
    target: &'static Target,
    /// Of registers, among the original's functions.
    largest_count: u8,
}

impl<'a> Files<'a> {
    fn check_code(&self, old: &'a Code, new: &'a Code, findings: &mut Vec<Finding>) -> Checked<'a> {
        if old.bytes == new.bytes {
            return Checked { moves: Moves::None, needs: Needs::default() };
        }
        let decoding = Decoding::of(new.bytes, self.target);
        let paired = self.pair(old, new, &decoding).map_err(|finding| vec![finding]);
        let matched = paired.and_then(|(pair, addresses)| {
            Ok((values::check(&pair, &addresses, self.largest_count)?, pair))
        });
        match matched {
            Ok((matched, pair)) => {
                hazards::check(&pair, &matched.origins, findings);
                findings.extend(metadata::short_padding(&pair));
                let needs = Needs::of(&pair, &matched, findings);
                let moves = Moves::of([old, new], self.target, pair.blocks, matched.origins);
                Checked { moves, needs }
            }
            Err(found) => {
                findings.extend(found);
                Checked { moves: Moves::Unknown, needs: Needs::default() }
            }
        }
    }

    /// Also returns the original's `MOV`s of code addresses.
    fn pair<'p>(
        &self,
        old: &'p Code,
        new: &'p Code,
        of_new: &'p Decoding,
    ) -> Result<(Pair<'p>, Vec<usize>), Finding> {
        let unknown = |code: &Code, at: Offset| {
            let word = code.words().nth(at.index()).unwrap_or_default();
            isa::describe(word, self.target, at)
        };
        let old_steps = old.program().map_err(|at| {
            let message =
                format!("the original has an unknown instruction at {at}: {}", unknown(old, at));
            FaultKind::Unverifiable.at(Offset::default(), message)
        })?;
        let new_steps = of_new.program(new.bytes).map_err(|at| {
            FaultKind::Encoding.at(at, format_args!("this is no instruction: {}", unknown(new, at)))
        })?;
        let mut old = Listing::new(old, self.target, old_steps);
        let mut new = Listing::new(new, self.target, new_steps);
        metadata::tag_relocated(self, &mut old, &mut new)?;
        old.drop_index_flags_as_in(&new);
        let blocks = Blocks::pair(&mut old, &new)?;
        let graph = Graph::of(&old, &blocks.old);
        let mut pair = Pair { old, new, blocks, graph };
        addresses::check_pointers(&pair)?;
        addresses::check_parking(&pair)?;
        let addresses = addresses::move_addresses(&mut pair)?;
        Ok((pair, addresses))
    }
}
