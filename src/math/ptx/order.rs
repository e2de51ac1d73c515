//! The order in which a function's blocks are traced. In the text, a block may well come before
//! the one that leads to it.

use std::ops::Range;

use bitvec::bitvec;
use rustc_hash::FxHashMap;

use super::body::{FunctionBody, PtxOperand};

pub struct Block {
    pub instructions: Range<usize>,
    /// The place in the order at which the innermost loop around it starts.
    pub loop_head: Option<usize>,
}

/// Each comes after all that lead to it, but for a loop's way back.
pub fn blocks(function: &FunctionBody) -> Vec<Block> {
    let instructions = &function.instructions;
    let leaves = |index: usize| {
        matches!(instructions[index].opcode, b"bra" | b"brx" | b"ret" | b"exit" | b"trap")
    };
    let after_branches = (0..instructions.len()).filter(|&index| leaves(index)).map(|i| i + 1);
    let labelled = function.labels.iter().map(|&(_, index)| index);
    let mut bounds: Vec<_> =
        after_branches.chain(labelled).chain([0, instructions.len()]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    let count = bounds.len() - 1;

    let block_at = |index| bounds.partition_point(|&start| start < index);
    let targets: FxHashMap<_, _> =
        function.labels.iter().map(|&(label, index)| (label, block_at(index))).collect();
    let successors = |block: usize| {
        let last = bounds[block + 1] - 1;
        let target = match function.destinations(&instructions[last]) {
            [PtxOperand::Name(label)] if leaves(last) => targets.get(label).copied(),
            _ => None,
        };
        let next = (instructions[last].is_guarded || !leaves(last)).then_some(block + 1);
        [target, next].into_iter().flatten().filter(move |&successor| successor < count)
    };

    // Only the targets of an indirect branch need a root of their own.
    let (mut order, mut is_seen, mut path) = (Vec::new(), bitvec![0; count], Vec::new());
    for root in 0..count {
        let before = order.len();
        path.extend((!is_seen.replace(root, true)).then_some(root));
        while let Some(&block) = path.last() {
            match successors(block).find(|&successor| !is_seen[successor]) {
                Some(successor) => {
                    is_seen.set(successor, true);
                    path.push(successor);
                }
                None => order.extend(path.pop()),
            }
        }
        order[before..].reverse();
    }

    let mut places = vec![0; count];
    order.iter().enumerate().for_each(|(place, &block)| places[block] = place);
    let mut loop_ends = vec![None; count];
    for (place, &block) in order.iter().enumerate() {
        let heads = successors(block).map(|successor| places[successor]);
        heads.filter(|&head| head <= place).for_each(|head| loop_ends[head] = Some(place));
    }
    let mut open_loops = Vec::new();
    let in_order = |(place, block): (usize, usize)| {
        while open_loops.pop_if(|&mut (_, end)| end < place).is_some() {}
        open_loops.extend(loop_ends[place].map(|end| (place, end)));
        let loop_head = open_loops.last().map(|&(head, _)| head);
        Block { instructions: bounds[block]..bounds[block + 1], loop_head }
    };
    order.into_iter().enumerate().map(in_order).collect()
}
