//! Makes every code address within the code itself point where its instruction went.

use super::draft::Draft;
use super::offset_map::OffsetMap;
use super::words::Words;
use crate::cubin::{Code, Cubin};
use crate::ir::{Function, Obstacle, Reason, ReturnAddresses};
use crate::isa::{Flow, Instr, Offset, Op, Word};

/// A code section's size is a multiple of this many instructions.
const ALIGNMENT: usize = 8;

pub fn lay_out(
    cubin: &Cubin,
    code: &Code,
    function: &Function,
    mut draft: Draft,
) -> Result<(Vec<u8>, OffsetMap), Obstacle> {
    let addresses = ReturnAddresses::of(function)?;
    for span in &addresses.rigid {
        let (first, last) = (*span.start(), *span.end());
        if draft.instrs[last].index() - draft.instrs[first].index() != last - first {
            return Err(Reason::UnsupportedFlow.at(Offset::of(first)));
        }
    }
    for relocation in &cubin.section(code.section).relocations {
        let relocated = function.instrs.get(relocation.instruction().index());
        if relocated.is_some_and(|instr| instr.has_displacement) {
            return Err(Reason::RelocatedTarget.at(relocation.instruction()));
        }
    }

    let call_base = add_call_pad(code, function, &mut draft)?;
    let last = Offset::of(function.instrs.len() - 1);
    let padding = Words::of(function.target).nop(0);
    while !draft.words.len().is_multiple_of(ALIGNMENT) {
        draft.push(padding, last);
    }
    draft.entries.push(draft.end());

    for &(index, loaded) in &addresses.moves {
        let at = draft.instrs[index].index();
        // A MOV beside an LEPC names that very instruction; all others name the start of a block.
        let names_lepc =
            function.instrs.get(loaded.index()).is_some_and(|instr| instr.op == Op::Lepc)
                && loaded.index() < index;
        let new = if names_lepc { &draft.instrs } else { &draft.entries }[loaded.index()];
        draft.set(at, draft.word(at).with_immediate(new.bytes()));
    }
    for (index, instr) in function.instrs.landmarks().filter(|(_, instr)| instr.has_displacement) {
        let old = function.destination(index);
        let to = match (instr.flow, old) {
            (Flow::IndirectCall, Some(Offset(0))) => call_base,
            (Flow::IndirectCall, _) => return Err(Reason::AlreadyRedirected.at(Offset::of(index))),
            // The register holds an offset from the section's start, which we map where it is loaded.
            (Flow::Return | Flow::IndirectBranch, Some(Offset(0))) => Offset(0),
            (Flow::Return | Flow::IndirectBranch, _) | (_, None) => {
                return Err(Reason::UnsupportedFlow.at(Offset::of(index)));
            }
            (_, Some(old)) => draft.entries[old.index()],
        };
        let at = draft.instrs[index];
        let word =
            aimed(instr.instr(), at, to).ok_or_else(|| Reason::OutOfReach.at(Offset::of(index)))?;
        draft.set(at.index(), word.with_control_of(draft.word(at.index())));
    }

    let bytes = draft.words.into_flattened();
    Ok((bytes, OffsetMap::new(draft.entries, draft.instrs, draft.origins)))
}

#[inline]
fn aimed(instr: Instr, at: Offset, to: Offset) -> Option<Word> {
    let displacement = i64::from(to.bytes()) - i64::from(at.next().bytes());
    instr.with_displacement(displacement)
}

/// A function pointer is a bare offset that nothing tells from an integer, so pointers stay as they
/// are and the base that calls add them to moves. At base + old entry lies a branch to the new entry.
/// Returns that base.
fn add_call_pad(code: &Code, function: &Function, draft: &mut Draft) -> Result<Offset, Obstacle> {
    let mut entries = code
        .functions
        .iter()
        .map(|function| function.start)
        .filter(|&start| start != Offset(0))
        .peekable();
    let calls_through_pointer = || function.ending_in(Flow::IndirectCall).next().is_some();
    let Some(&first) = entries.peek().filter(|_| calls_through_pointer()) else {
        return Ok(Offset(0));
    };
    // The pad goes before the NOPs that end the section.
    let padding = function.instrs.iter().rev().take_while(|instr| instr.op == Op::Nop).count();
    let (code_end, last) =
        (function.instrs.len() - padding, Offset::of(function.instrs.len() - padding - 1));
    let pad_start = draft.words.len() - padding;
    let base = pad_start.checked_sub(first.index()).ok_or(Reason::UnsupportedFlow.at(first))?;
    let end_words = draft.words.split_off(pad_start);
    draft.origins.truncate(pad_start);
    let words = Words::of(function.target);
    for entry in entries {
        let at = Offset::of(base + entry.index());
        draft.words.resize(at.index(), words.nop(1).to_bytes());
        let branch = aimed(words.branch, at, draft.entries[entry.index()]);
        draft.words.push(branch.ok_or(Reason::OutOfReach.at(entry))?.to_bytes());
    }
    draft.origins.resize(draft.words.len(), last);
    for (index, word) in (code_end..).zip(end_words) {
        (draft.entries[index], draft.instrs[index]) = (draft.end(), draft.end());
        draft.push(Word::from_bytes(word), Offset::of(index));
    }
    Ok(Offset::of(base))
}
