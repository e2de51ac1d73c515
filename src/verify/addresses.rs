//! Code addresses that live in registers: return addresses and function pointers.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Pair;
use super::blocks::Blocks;
use super::fault::{FaultKind, Finding};
use super::graph::{Exit, Graph, is_unnamed_call, pointed_at};
use super::listing::Listing;
use crate::isa::{Access, Flow, Modifier, Offset, Op, Reg, RegFile, RegSet, Unit};

/// Gives each `MOV` of a code address in the original the value that it must have after the move,
/// and returns those instructions. Every other `MOV` must then keep its value.
pub fn move_addresses(pair: &mut Pair) -> Result<Vec<usize>, Finding> {
    let mut moves = Vec::new();
    for index in return_addresses(pair)? {
        let next = pair.old.loaded_number(index).and_then(|to| pair.old.index_at(to.into()));
        let after_call = next.filter(|&next| {
            next > 0 && matches!(pair.old.steps.at(next - 1).flow, Flow::Call | Flow::IndirectCall)
        });
        let moved = after_call.and_then(|next| pair.blocks.moved(next));
        moves.push((index, moved.ok_or_else(|| lost(pair, index))?));
    }
    // Nothing else shows that such a call is one, and comes back.
    let returned_to: FxHashSet<_> = moves.iter().map(|&(_, to)| Some(to)).collect();
    for (call, _) in pair.old.steps.landmarks() {
        if is_unnamed_call(&pair.old, call) && !returned_to.contains(&pair.blocks.moved(call + 1)) {
            return Err(lost(pair, call));
        }
    }
    let lepcs = pair.old.steps.landmarks().filter(|(_, step)| step.op == Op::Lepc);
    let mut blocks: Vec<_> = lepcs.map(|(index, _)| pair.blocks.old.holding(index)).collect();
    blocks.dedup();
    for block in blocks {
        own_addresses(pair, block, &mut moves)?;
    }
    for &(index, to) in &moves {
        let word = pair.old.steps.at(index).word();
        pair.old.steps.renumber(index, word.with_immediate(Offset::of(to).bytes()));
    }
    Ok(moves.into_iter().map(|(index, _)| index).collect())
}

fn lost(pair: &Pair, index: usize) -> Finding {
    let block = pair.blocks.new.range(pair.blocks.old.holding(index));
    let (text, offset) = (pair.old.text(index), Offset::of(index));
    let message = format!("the original's {text} at {offset} makes an unknown return address");
    FaultKind::Unverifiable.at(Offset::of(block.start), message)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Reg),
    /// Bytes from the stack pointer.
    Stack(i32),
    /// A half of `Rpc`.
    Parked(Modifier),
}

/// The `MOV`s whose number can reach a `RET.REL`, found by following its register backwards.
fn return_addresses(pair: &Pair) -> Result<Vec<usize>, Finding> {
    let Pair { old, blocks: Blocks { old: starts, .. }, graph, .. } = pair;
    let mut todo = Vec::new();
    for block in (0..starts.count()).filter(|&block| graph.exits[block] == Exit::Return) {
        let last = starts.range(block).end - 1;
        let step = old.steps.at(last);
        let low_half = step.reads().iter().find(|reg| reg.is_general());
        match low_half {
            Some(reg) if step.flow == Flow::Return => {
                todo.push((block, last, Place::Register(reg)))
            }
            None if step.flow == Flow::Return => return Err(lost(pair, last)),
            _ => {}
        }
    }
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    'paths: while let Some((block, end, place)) = todo.pop() {
        for index in (starts.range(block).start..end).rev() {
            let Some(source) = definition(old, index, place) else { continue };
            match source {
                CameFrom::Number => found.push(index),
                CameFrom::Copy(from) if seen.insert((index, from)) => {
                    todo.push((block, index, from))
                }
                CameFrom::Copy(_) => {}
                CameFrom::Unknown => return Err(lost(pair, index)),
            }
            if old.steps.at(index).overwrites {
                continue 'paths;
            }
        }
        let traps = |node| starts.range(node).last().is_some_and(|at| old.instr(at).always_traps());
        for source in graph.sources.from(block).filter(|&source| !traps(source)) {
            if seen.insert((old.steps.len() + source, place)) {
                todo.push((source, starts.range(source).end, place));
            }
        }
    }
    Ok(found)
}

enum CameFrom {
    Number,
    Copy(Place),
    Unknown,
}

/// `None` if the instruction leaves `place` alone.
#[inline]
fn definition(listing: &Listing, index: usize, place: Place) -> Option<CameFrom> {
    let step = listing.steps.at(index);
    let from = match place {
        Place::Stack(offset) => {
            let store = listing.stack_access(index).filter(|_| step.op == Op::Stl)?;
            store.words().find(|&(at, _)| at == offset)?.1.map(Place::Register)
        }
        Place::Parked(half) => {
            step.instr().rpc_access().filter(|&access| access == (Access::Write, half))?;
            step.reads().iter().find(|reg| reg.is_general()).map(Place::Register)
        }
        Place::Register(reg) if !step.writes().contains(reg) => return None,
        Place::Register(_) if listing.loaded_number(index).is_some() => {
            return Some(CameFrom::Number);
        }
        Place::Register(_) if step.op == Op::Rpcmov => {
            step.instr().rpc_access().map(|(_, half)| Place::Parked(half))
        }
        Place::Register(reg) => match listing.stack_access(index) {
            Some(load) => load.words().find(|&(_, to)| to == Some(reg)).map(|w| Place::Stack(w.0)),
            None => listing.copied(index).map(Place::Register),
        },
    };
    Some(from.map_or(CameFrom::Unknown, CameFrom::Copy))
}

/// An `LEPC` without a label yields its own address, to which the code adds the distance to the
/// end of the block: either as the difference of two `MOV`s, or in a way that must not change.
fn own_addresses(
    pair: &Pair,
    block: usize,
    moves: &mut Vec<(usize, usize)>,
) -> Result<(), Finding> {
    let Pair { old, new, blocks, .. } = pair;
    let (was, now) = (blocks.old.range(block), blocks.new.range(block));
    let is_lepc = |listing: &Listing, index: usize| listing.steps.at(index).op == Op::Lepc;
    let last = was.clone().rfind(|&index| is_lepc(old, index));
    let news = now.clone().filter(|&index| is_lepc(new, index));
    for (from, to) in was.clone().filter(|&index| is_lepc(old, index)).zip(news) {
        if old.destination(from).is_some() {
            continue;
        }
        let operands = match pair.graph.exits[block] {
            Exit::ForeignCall if Some(from) == last => summands(old, was.clone()),
            _ => Vec::new(),
        };
        let holding = |place: usize| {
            let bytes = Offset::of(place).bytes();
            operands.iter().copied().find(|&index| old.loaded_number(index) == Some(bytes))
        };
        let is_kept = |index: usize| {
            new.steps.slice(now.clone()).any(|step| step.word().is_like(old.steps.at(index).word()))
        };
        let is_as_far = was.end - from == now.end - to;
        match (holding(from), holding(was.end)) {
            (Some(own), Some(next)) if is_as_far && is_kept(own) && is_kept(next) => {}
            (Some(own), Some(next)) => moves.extend([(own, to), (next, now.end)]),
            _ if is_as_far => {}
            _ => {
                let what = "is no longer as far from the call whose return address it makes";
                return Err(new.blame(to, FaultKind::ReturnAddress, what));
            }
        }
    }
    Ok(())
}

/// The instructions of a block that R20, the return address of the call at its end, comes from.
fn summands(listing: &Listing, block: std::ops::Range<usize>) -> Vec<usize> {
    let mut wanted = RegSet::range(RegFile::General, 20..21);
    let feeds = |&index: &usize| {
        let step = listing.steps.at(index);
        let feeds = step.write_set().intersects(&wanted);
        if feeds {
            wanted = (wanted - step.write_set()) | step.read_set();
        }
        feeds
    };
    block.rev().filter(feeds).collect()
}

/// `Rpc` is a code address, except where it only gives back what was put into it earlier in the
/// block. What else might change it is unknown, so the instructions in between must be the same.
pub fn check_parking(pair: &Pair) -> Result<(), Finding> {
    let Pair { old, new, blocks, .. } = pair;
    let places = |listing: &Listing| -> Vec<_> {
        let moves = listing.steps.landmarks().filter(|(_, step)| step.op == Op::Rpcmov);
        moves.map(|(index, _)| index).collect()
    };
    let (olds, news) = (places(old), places(new));
    // Where their numbers differ, the check of values names the one that was lost or added.
    let access = |at| old.instr(at).rpc_access().filter(|_| old.steps.at(at).overwrites);
    let mut moves = olds.into_iter().zip(news);
    while let Some((write, start)) = moves.next() {
        // Both halves may be in use at once. The stretch ends when neither is.
        let (mut held, mut next) = (BTreeSet::new(), Some((write, start)));
        let (read, end, is_paired) = loop {
            let Some((was, now)) = next else { break (write, start, false) };
            let is_in_turn = match access(was) {
                Some((Access::Write, half)) => held.insert(half),
                Some((_, half)) => held.remove(&half),
                None => false,
            };
            if held.is_empty() || !is_in_turn {
                break (was, now, is_in_turn);
            }
            next = moves.next();
        };
        if !is_paired
            || blocks.old.holding(write) != blocks.old.holding(read)
            || old.steps.slice(write..read).any(|step| step.unit == Unit::Control)
        {
            let what = "uses code addresses that cannot be followed";
            return Err(new.blame(start, FaultKind::Unverifiable, what));
        }
        if !old.same_operations(write..read, new, start..end) {
            let what = "parks a register across other instructions than it did";
            return Err(new.blame(start, FaultKind::Value, what));
        }
    }
    Ok(())
}

/// Pointers keep their values, so each must lead, from the base of every call through one, to a
/// jump to where its function is now.
pub fn check_pointers(pair: &Pair) -> Result<(), Finding> {
    let Pair { old, new, blocks, graph: Graph { exits, .. } } = pair;
    let mut bases = FxHashSet::default();
    for block in (0..blocks.count()).filter(|&block| matches!(exits[block], Exit::Call { .. })) {
        let (from, to) = (blocks.old.range(block).end - 1, blocks.new.range(block).end - 1);
        let (Some(was), Some(now)) = (old.destination(from), new.destination(to)) else { continue };
        if old.steps.at(from).flow != Flow::IndirectCall || !bases.insert((was, now)) {
            continue;
        }
        // The original has jumps of its own if it was rewritten before.
        let tail = blocks.old.end()..old.steps.len();
        let mut entries: Vec<_> = tail.filter_map(|at| Some((at, old.jump(at)?))).collect();
        if entries.is_empty() {
            entries.extend(pointed_at(old).map(|f| (f.start.index(), f.start.index())));
        }
        for (landing, entry) in entries {
            let pointer = i64::from(Offset::of(landing).bytes()) - was;
            let reached = new.index_at(now + pointer).and_then(|landing| {
                if landing < blocks.new.end() { Some(landing) } else { new.jump(landing) }
            });
            if reached.is_none() || reached != blocks.moved(entry) {
                let what = format!("no longer reaches the function that {pointer:#x} points at");
                return Err(new.blame(to, FaultKind::ControlFlow, what));
            }
        }
    }
    Ok(())
}
