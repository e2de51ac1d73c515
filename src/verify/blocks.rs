//! Cuts both sections into the same basic blocks, and shows that every branch leads to the same one.
//!
//! Instructions that end a block or name a place cannot be added, dropped or reordered, so the
//! n-th of the original is the n-th of the rewritten code. Each such pair says where one or more
//! places have moved. The branches are right if all of them agree on one increasing map.

use std::ops::Range;

use super::fault::{FaultKind, Finding};
use super::listing::{Listing, ends_block};
use crate::isa::{Flow, Offset};

/// Where each block starts in one of the two sections, and where the last one ends.
pub struct Starts(Vec<u32>);

impl Starts {
    #[inline]
    pub fn count(&self) -> usize {
        self.0.len() - 1
    }

    /// Empty for the junctions that the graph numbers after the blocks.
    #[inline]
    pub fn range(&self, block: usize) -> Range<usize> {
        match self.0.get(block..block + 2) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    pub fn end(&self) -> usize {
        self.0[self.count()] as usize
    }

    /// [`Self::count`] for what lies after the last block.
    pub fn holding(&self, index: usize) -> usize {
        self.0.partition_point(|&start| start as usize <= index) - 1
    }

    #[inline]
    pub fn starting_at(&self, index: usize) -> Option<usize> {
        self.0.binary_search(&index.try_into().ok()?).ok()
    }
}

pub struct Blocks {
    pub old: Starts,
    pub new: Starts,
    /// For a block that is only told from the one before by a reference to it: such a reference.
    labels: Vec<Option<Label>>,
}

#[derive(Clone, Copy)]
enum Label {
    /// The index of an instruction of the rewritten code.
    Branch(u32),
    Symbol,
}

/// A place that both sections have.
#[derive(Clone, Copy)]
struct Cut {
    old: u32,
    new: u32,
    label: Option<Label>,
}

impl Cut {
    #[inline]
    fn at(old: usize, new: usize, label: Option<Label>) -> Self {
        Self { old: old as u32, new: new as u32, label }
    }
}

/// Those after an instruction come in order. Those that a reference makes are sorted in later.
struct Cuts {
    plain: Vec<Cut>,
    labelled: Vec<Cut>,
}

impl Cuts {
    /// By place, and at each the plain one first.
    fn in_order(mut self) -> Vec<Cut> {
        self.labelled.sort_by_key(|cut| cut.old);
        let mut cuts = Vec::with_capacity(self.plain.len() + self.labelled.len());
        let mut labelled = self.labelled.into_iter().peekable();
        for plain in self.plain {
            while let Some(before) = labelled.next_if(|cut| cut.old < plain.old) {
                cuts.push(before);
            }
            cuts.push(plain);
        }
        cuts.extend(labelled);
        cuts
    }
}

impl Blocks {
    /// Also gives the original's branches the displacements of the rewritten code.
    pub fn pair(old: &mut Listing, new: &Listing) -> Result<Self, Finding> {
        let (old_end, new_end) = (old.body_end(), new.body_end());
        let (old_anchors, new_anchors) = (anchors(old, old_end), anchors(new, new_end));
        let room = || Vec::with_capacity(old_anchors.len() + 2);
        let mut cuts = Cuts { plain: room(), labelled: room() };
        cuts.plain.push(Cut::at(0, 0, None));
        for (&from, &to) in old_anchors.iter().zip(&new_anchors) {
            pair_anchors(old, new, from, to, &mut cuts)?;
        }
        if old_anchors.len() != new_anchors.len() {
            let (was, now) = (old_anchors.len(), new_anchors.len());
            let message =
                format!("there are {now} branches, calls and exits where there were {was}");
            return Err(FaultKind::ControlFlow.at(Offset::of(new_end), message));
        }
        if let Some(cut) = cuts.labelled.iter().find(|cut| cut.old as usize > old_end) {
            let message = "the original branches into the padding after its code";
            return Err(FaultKind::Unverifiable.at(Offset::of(cut.new as usize), message));
        }
        cuts.plain.push(Cut::at(old_end, new_end, None));
        let mut cuts = cuts.in_order();
        add_functions(old, new, &mut cuts);
        Self::from_cuts(&cuts, new)
    }

    fn from_cuts(cuts: &[Cut], new: &Listing) -> Result<Self, Finding> {
        let starts = || Starts(Vec::with_capacity(cuts.len()));
        let mut blocks =
            Self { old: starts(), new: starts(), labels: Vec::with_capacity(cuts.len()) };
        let mut last: Option<&Cut> = None;
        for cut in cuts {
            if let Some(last) = last.filter(|last| last.old.cmp(&cut.old) != last.new.cmp(&cut.new))
            {
                let wrong = if cut.label.is_some() { cut } else { last };
                return Err(misplaced(wrong, new));
            }
            if last.is_none_or(|last| last.old != cut.old) {
                blocks.old.0.push(cut.old);
                blocks.new.0.push(cut.new);
                blocks.labels.push(cut.label);
                last = Some(cut);
            }
        }
        Ok(blocks)
    }

    pub fn count(&self) -> usize {
        self.old.count()
    }

    /// Where a place that starts a block, or ends the last, has moved.
    pub fn moved(&self, old: usize) -> Option<usize> {
        Some(self.new.0[self.old.starting_at(old)?] as usize)
    }

    pub fn is_label(&self, block: usize) -> bool {
        self.labels[block].is_some()
    }

    /// The finding that the reference which starts `block` is stale.
    pub fn blame_label(&self, block: usize, listing: &Listing) -> Finding {
        let (old, new) = (self.old.0[block], self.new.0[block]);
        misplaced(&Cut { old, new, label: self.labels[block] }, listing)
    }
}

fn anchors(listing: &Listing, end: usize) -> Vec<usize> {
    let mut anchors = Vec::with_capacity(listing.steps.landmarks().len());
    anchors.extend(listing.anchors().take_while(|&index| index < end));
    anchors
}

fn misplaced(cut: &Cut, listing: &Listing) -> Finding {
    let (was, now) = (Offset::of(cut.old as usize), Offset::of(cut.new as usize));
    let what = format!("leads to {now}, which is not where the original's {was} has moved");
    match cut.label {
        Some(Label::Branch(index)) => listing.blame(index as usize, FaultKind::ControlFlow, what),
        Some(Label::Symbol) => FaultKind::Symbol.at(now, format!("a function symbol {what}")),
        None => FaultKind::ControlFlow.at(now, "the code ends elsewhere than the original's"),
    }
}

fn pair_anchors(
    old: &mut Listing,
    new: &Listing,
    from: usize,
    to: usize,
    cuts: &mut Cuts,
) -> Result<(), Finding> {
    let unverifiable = |why: &str| new.blame(to, FaultKind::Unverifiable, why);
    let is_relocated = old.is_relocated(from);
    let moved = old.instr(from).with_displacement_of(new.instr(to).word());
    if let Some(moved) = moved.filter(|_| !is_relocated) {
        old.steps.renumber(from, moved);
    }
    if !old.same_operation(from, new, to) {
        let kind = match old.tag(from) == new.tag(to) {
            true => FaultKind::ControlFlow,
            false => FaultKind::Relocation,
        };
        let (text, offset) = (old.text(from), Offset::of(from));
        return Err(new.blame(to, kind, format_args!("is not the original's {text} at {offset}")));
    }
    let step = old.steps.at(from);
    if ends_block(step) {
        cuts.plain.push(Cut::at(from + 1, to + 1, None));
    }
    let label = Some(Label::Branch(to as u32));
    let (was, now) = (old.destination(from), new.destination(to));
    match step.flow {
        Flow::Unsupported => {
            return Err(unverifiable("uses code addresses that cannot be followed"));
        }
        Flow::IndirectCall | Flow::AbsoluteCall | Flow::AbsoluteReturn => {}
        _ if was.is_none() => {}
        _ if is_relocated => return Err(unverifiable("has a relocated displacement")),
        Flow::Return | Flow::IndirectBranch if was != Some(0) => {
            return Err(unverifiable("does not count from the start of the original's section"));
        }
        Flow::Return | Flow::IndirectBranch if now != Some(0) => {
            let what = "no longer counts from the start of the section";
            return Err(new.blame(to, FaultKind::ControlFlow, what));
        }
        Flow::Return => {}
        Flow::IndirectBranch => {
            let was =
                jump_table(old, from).ok_or_else(|| unverifiable("has no list of targets"))?;
            let now =
                jump_table(new, to).filter(|now| now.len() == was.len()).ok_or_else(|| {
                    new.blame(to, FaultKind::Attribute, "has lost its list of targets")
                })?;
            let pairs = was.iter().zip(now);
            cuts.labelled.extend(pairs.map(|(was, now)| Cut::at(was.index(), now.index(), label)));
        }
        _ => {
            let old = was.and_then(|bytes| old.index_at(bytes));
            let old = old.ok_or_else(|| unverifiable("leads to no instruction in the original"))?;
            let new = now.and_then(|bytes| new.index_at(bytes)).ok_or_else(|| {
                new.blame(to, FaultKind::ControlFlow, "leads to no instruction of the section")
            })?;
            cuts.labelled.push(Cut::at(old, new, label));
        }
    }
    Ok(())
}

pub fn jump_table<'a>(listing: &Listing<'a>, branch: usize) -> Option<&'a [Offset]> {
    let (tables, offset) = (&listing.code.indirect_branches, Offset::of(branch));
    // They are in order, as a rule.
    let found = tables.binary_search_by_key(&offset, |table| table.offset).ok();
    let found = found.or_else(|| tables.iter().position(|table| table.offset == offset))?;
    Some(&tables[found].targets)
}

/// Makes a block of each function that does not start one already.
fn add_functions(old: &Listing, new: &Listing, cuts: &mut Vec<Cut>) {
    let (known, end) = (cuts.len(), cuts[cuts.len() - 1].old);
    for (was, now) in old.code.functions.iter().zip(&new.code.functions) {
        let (old, new) = (was.start.index() as u32, now.start.index() as u32);
        if old < end && cuts[..known].binary_search_by_key(&old, |cut| cut.old).is_err() {
            cuts.push(Cut { old, new, label: Some(Label::Symbol) });
        }
    }
    if cuts.len() > known {
        cuts.sort_by_key(|cut| cut.old);
    }
}
