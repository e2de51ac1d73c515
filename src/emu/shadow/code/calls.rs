//! Where calls of the maths library end, and which values may be their arguments.
//!
//! The library is inlined, so neither is certain. This only lists what is worth trying, and the
//! values of the run then decide.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::flow::{NodeId, Read, Shape};
use super::meaning::{Decision, Meaning};
use super::{Section, Step};
use crate::emu::op::{Arithmetic, MicroOp, Relation};
use crate::emu::registers::{Condition, RowId};
use crate::emu::shadow::file::Seat;
use crate::emu::shadow::number::{Family, Function};
use crate::emu::shadow::tag::{Kind, PlaceId};

const MOST_VARIABLES: usize = 12;
const MOST_CONSTANTS: usize = 48;
/// These bound the search on either side of a call's last step.
const MOST_BEFORE: usize = 400;
const MOST_AFTER: usize = 48;
/// In micro-ops: how long before a sequence's first step its argument may be tested.
const LEAD: usize = 24;

pub struct Call {
    pub family: Family,
    pub kind: Kind,
    /// The likeliest first.
    pub arguments: Vec<Argument>,
    /// Those from here on may be the library's own values.
    pub doubtful: usize,
    /// Among the slots of its section. Its arguments that are variables have one each.
    pub first_slot: usize,
    /// By variable: its row if that still holds it after the last step, so that no hook captures it.
    pub residents: Vec<Option<RowId>>,
    /// Whether it gives the function's value for all ordinary arguments.
    pub has_one_path: bool,
    /// Whether one variable can be both arguments.
    pub may_repeat: bool,
    /// That of a subroutine is its caller's.
    pub place: PlaceId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    /// Its number among the call's.
    Variable(usize),
    Constant(f64),
}

/// What is done for a call, before a micro-op runs.
#[derive(Clone, Copy, Debug)]
pub enum Hook {
    /// `enters` says that the lanes are now sure to run a sequence that has several paths.
    Capture {
        variable: usize,
        seat: Seat,
        is_negated: bool,
        enters: bool,
    },
    /// The result may be here, in the lanes in which it was not after the last step.
    Retry(Seat),
    Return(Seat),
}

pub struct Finder<'a> {
    section: &'a Section<'a>,
    steps: &'a mut [Step],
    /// By micro-op: whether a call may end there.
    ends: Vec<bool>,
    /// By node: whether it is made of the inner steps of a sequence.
    inside: Vec<bool>,
    calls: Vec<Call>,
    slots: usize,
}

pub fn find(section: &Section, steps: &mut [Step], place: &dyn Fn(usize) -> PlaceId) -> Vec<Call> {
    let mut finder = Finder {
        section,
        steps,
        ends: Vec::new(),
        inside: Vec::new(),
        calls: Vec::new(),
        slots: 0,
    };
    finder.ends = (0..section.ops.len()).map(|op| finder.is_end(op)).collect();
    for node in 0..section.flow.nodes.len() {
        finder.inside.push(finder.is_inside(node));
    }
    for op in 0..section.ops.len() {
        let reads_inside =
            || section.flow.reads[op].iter().any(|read| finder.inside[read.value.node]);
        finder.steps[op].is_quiet |= section.is_library(op) || reads_inside();
        if finder.ends[op] {
            finder.inlined(op, place(op));
        }
    }
    for (range, name) in &section.routines {
        name.inspect(|name| finder.subroutine(range.clone(), name));
    }
    finder.calls
}

impl Finder<'_> {
    /// Whether it only hands values on, or works on their bits.
    fn is_clear(&self, node: NodeId) -> bool {
        match self.section.flow.nodes[node].shape {
            Shape::Computed(op) => {
                matches!(self.section.meanings[op], Meaning::Bits | Meaning::Move)
            }
            shape => matches!(shape, Shape::Either(..)),
        }
    }

    fn is_end(&self, op: usize) -> bool {
        let Section { flow, labels, meanings, .. } = self.section;
        let (Some(label), Some(node)) = (labels[op], flow.results[op]) else { return false };
        if meanings[op].computation().is_none() || self.steps[op].intent.rounder().is_some() {
            return false;
        }
        // The reduction of an angle has a signature of its own, and leaves a small one much like its sine.
        let is_scaling = |n| self.section.constant(op, n).is_some_and(|own| own.abs() < 1e-6);
        if matches!(Family::named(label.name).0, [Function::Sin | Function::Tan, ..])
            && (0..2).any(is_scaling)
        {
            return false;
        }
        // A last step for rare arguments can hide the usual one, whose value is used outside.
        let is_scaled = Family::named(label.name).0.iter().any(|own| own.is_scaled_last());
        let (mut work, mut seen) = (vec![node], FxHashSet::default());
        while let Some(node) = work.pop().filter(|_| seen.len() < MOST_AFTER && !label.is_last) {
            let mut readers = flow.nodes[node].reads.iter().map(|read| read.op);
            let escapes = |op: usize| match meanings[op] {
                Meaning::Bits => {
                    is_scaled && meanings[flow.op_of(node).unwrap_or(op)].computation().is_some()
                }
                Meaning::Move | Meaning::Decides(_) | Meaning::Jump => false,
                Meaning::Opaque => matches!(self.section.ops[op].op, MicroOp::Branch { .. }),
                _ => labels[op].is_none(),
            };
            if readers.any(escapes) {
                return true;
            }
            work.extend(flow.outputs(node).filter(|&own| self.is_clear(own) && seen.insert(own)));
        }
        label.is_last
    }

    fn is_inner_step(&self, node: NodeId) -> bool {
        let op = self.section.flow.op_of(node);
        op.is_some_and(|op| self.section.labels[op].is_some() && !self.ends[op])
    }

    /// Whether an operand of it is made by another step of a sequence, or by integer code.
    fn follows_steps(&self, node: NodeId) -> bool {
        let is_step = |own: NodeId| self.inside[own] || self.is_bits(own, 2);
        self.section.flow.inputs(node).into_iter().any(is_step)
    }

    fn is_inside(&self, node: NodeId) -> bool {
        let flow = &self.section.flow;
        let is_result = |&own: &NodeId| flow.op_of(own).is_some_and(|op| self.ends[op]);
        let inputs = if self.is_clear(node) { flow.inputs(node) } else { Vec::new() };
        let has_result = |own: &NodeId| {
            is_result(own) || self.is_clear(*own) && flow.inputs(*own).iter().any(is_result)
        };
        self.is_inner_step(node)
            || inputs.iter().any(|&own| self.inside[own]) && !inputs.iter().any(has_result)
    }

    /// Whether integer code made it, so that it has lost any shadow.
    fn is_bits(&self, node: NodeId, steps: usize) -> bool {
        let flow = &self.section.flow;
        match flow.nodes[node].shape {
            Shape::Computed(op) => matches!(self.section.meanings[op], Meaning::Bits),
            Shape::Either(values, _) => {
                steps > 0 && values.iter().any(|own| self.is_bits(own.node, steps - 1))
            }
            _ => false,
        }
    }

    fn is_rescaling(&self, node: NodeId) -> bool {
        let Some(op) = self.section.flow.op_of(node) else { return false };
        let mut factors = (0..2).filter_map(|n| self.section.constant(op, n));
        self.section.arithmetic_of(node) == Some(Arithmetic::Multiply)
            && factors.any(|own| libm::frexp(own.abs()).0 == 0.5)
    }

    fn hook(&mut self, op: usize, hook: Hook) {
        self.steps[op].hooks.push((self.calls.len(), hook));
    }

    fn inlined(&mut self, end: usize, place: PlaceId) {
        let (section, flow) = (self.section, &self.section.flow);
        let (Some(label), Some(own)) = (section.labels[end], section.meanings[end].computation())
        else {
            return;
        };
        let (family, to) = (Family::named(label.name), own.to);
        if family.0.is_empty() || to.kind().is_short() {
            return;
        }
        let most_depth = if family.has_one_path() { 1 } else { 4 };
        let (mut nodes, mut constants, mut first) = (Vec::new(), Vec::new(), end);
        let (mut work, mut seen) =
            (VecDeque::from_iter(flow.results[end].map(|own| (own, 0))), FxHashSet::default());
        while let Some((node, depth)) = work.pop_front().filter(|_| seen.len() < MOST_BEFORE) {
            let op = flow.op_of(node);
            let name = op.and_then(|op| section.labels[op]).map(|own| own.name);
            // The user's last operation can pass for the first of a sequence.
            let is_first = !family.is_algebraic() && !self.follows_steps(node);
            let is_step = seen.is_empty() || self.is_inner_step(node) && !is_first;
            if !seen.insert(node) || matches!(flow.nodes[node].shape, Shape::Constant(_)) {
                continue;
            }
            if let Some(op) = op.filter(|_| is_step && depth == 0) {
                first = first.min(op);
                constants.extend((0..3).filter_map(|n| section.constant(op, n)));
                self.steps[op].inner_to.get_or_insert(self.calls.len());
            } else if let Some(op) = op.filter(|_| self.is_inner_step(node) && depth == 0) {
                first = first.min(op);
                constants.extend((0..3).filter_map(|n| section.constant(op, n)));
            }
            nodes.extend((!is_step).then_some(node));
            let inputs = flow.inputs(node).into_iter();
            if is_step || !family.is_algebraic() && (self.is_clear(node) || self.is_rescaling(node))
            {
                inputs.rev().for_each(|own| work.push_front((own, depth)));
            } else if !family.is_algebraic()
                && (name == Some(label.name) || self.is_inner_step(node))
            {
                // It may be an earlier part of the same call.
                work.extend(inputs.map(|own| (own, depth)));
            } else if !family.is_algebraic() && depth < most_depth {
                work.extend(inputs.map(|own| (own, depth + 1)));
            }
        }
        // A lone step may be that of another function, which several share.
        let is_own = |&&node: &&NodeId| {
            flow.op_of(node)
                .and_then(|op| section.labels[op])
                .is_some_and(|own| own.name == label.name)
        };
        let is_whole = !family.has_one_path() && seen.iter().filter(is_own).count() > 3;
        let (entry, is_double) = (is_whole.then(|| flow.blocks[first]), to.kind() == Kind::Double);
        let reads_of = |node: NodeId| {
            let reads = flow.nodes[node].reads.iter().filter(move |read| read.op <= end);
            reads.filter(move |read| read.seat(is_double).is_some())
        };
        nodes.retain(|&node| reads_of(node).next().is_some());
        let (mut sure, doubtful): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|&node| {
            let is_foreign = flow
                .op_of(node)
                .and_then(|op| section.labels[op])
                .is_some_and(|own| own.name != label.name);
            (!self.inside[node] || is_foreign) && (family.is_algebraic() || !self.is_bits(node, 2))
        });
        sure.truncate(MOST_VARIABLES);
        let doubtful = &doubtful[..doubtful.len().min(MOST_VARIABLES / 2)];
        let (mut residents, is_quick) = (Vec::new(), family.is_algebraic() && !is_double);
        for (variable, &node) in sure.iter().chain(doubtful).enumerate() {
            // Later reads may find another word beside it.
            let low = |read: &Read| read.low.filter(|_| is_double).map(|own| own.1);
            let own_low =
                reads_of(node).find(|read| read.is_double).or(reads_of(node).next()).and_then(low);
            let reads = Vec::from_iter(reads_of(node).filter(|read| low(read) == own_low).copied());
            let near =
                reads.iter().position(|read| read.op + LEAD >= first).unwrap_or(reads.len() - 1);
            let row = reads.last().filter(|_| is_quick).and_then(|read| self.resident(read, end));
            residents.push(row);
            if row.is_none() {
                self.capture(variable, &reads[near..], is_double, entry);
            }
            if !family.is_algebraic() {
                self.hush_tests(node, first.saturating_sub(2 * LEAD)..end + 3 * LEAD, end);
            }
        }
        self.steps[end].ends = Some((self.calls.len(), to));
        if !family.is_algebraic() {
            self.follow_result(end, &seen, is_double);
        }
        self.add(label.name, to.kind(), (residents, sure.len()), constants, Some(place));
    }

    /// The row of a float that is read there, if it is unchanged once `end` has run.
    fn resident(&self, read: &Read, end: usize) -> Option<RowId> {
        let (Section { flow, ops, .. }, Seat::Float(row)) = (self.section, read.seat(false)?)
        else {
            return None;
        };
        let is_plain = !read.value.is_negated && ops[read.op].guard == Condition::TRUE;
        let keeps = |op: usize| {
            let may_call = matches!(ops[op].op, MicroOp::Branch { .. } | MicroOp::Divert(_));
            !may_call && !self.steps[op].results.contains(&row)
        };
        let stays = flow.blocks[read.op] == flow.blocks[end] && (read.op..=end).all(keeps);
        (is_plain && stays).then_some(row)
    }

    /// The first `sure` of the variables are not doubtful. `place` is that of an inlined call.
    fn add(
        &mut self,
        name: &'static str,
        kind: Kind,
        (residents, sure): (Vec<Option<RowId>>, usize),
        mut constants: Vec<f64>,
        place: Option<PlaceId>,
    ) -> &mut Call {
        let takes_two = Family::named(name).0.iter().any(|own| own.is_binary());
        let mut seen = FxHashSet::default();
        constants.retain(|own| takes_two && own.is_normal() && seen.insert(own.to_bits()));
        // Those of a polynomial have all their bits.
        constants.sort_by_key(|own| std::cmp::Reverse(own.to_bits().trailing_zeros()));
        constants.truncate(MOST_CONSTANTS);
        let mut arguments = Vec::from_iter((0..sure).map(Argument::Variable));
        arguments.extend(constants.into_iter().map(Argument::Constant));
        let (family, first_doubtful) = (Family::named(name), arguments.len());
        arguments.extend((sure..residents.len()).map(Argument::Variable));
        let first_slot = self.slots;
        self.slots += residents.len();
        self.calls.push_mut(Call {
            family,
            kind,
            arguments,
            doubtful: first_doubtful,
            first_slot,
            residents,
            has_one_path: family.has_one_path() || place.is_none() && family.0 == [Function::Pow],
            may_repeat: true,
            place: place.unwrap_or_default(),
        })
    }

    /// Once on each path is enough. `entry` is the block where a sequence with several paths starts.
    fn capture(&mut self, variable: usize, reads: &[Read], is_double: bool, entry: Option<usize>) {
        let (section, mut done_in) = (self.section, None);
        // A low word that the micro-op does not name may be no part of it, so those that do come first.
        let is_certain = |read: &Read| {
            read.is_double == is_double && section.ops[read.op].guard == Condition::TRUE
        };
        for read in reads {
            let block = Some(section.flow.blocks[read.op]);
            let has_better = || {
                reads
                    .iter()
                    .any(|own| is_certain(own) && Some(section.flow.blocks[own.op]) == block)
            };
            if let Some(seat) = read
                .seat(is_double)
                .filter(|_| done_in != block && (is_certain(read) || !has_better()))
            {
                self.hook(
                    read.op,
                    Hook::Capture {
                        variable,
                        seat,
                        is_negated: read.value.is_negated,
                        enters: entry.is_some_and(|own| section.flow.blocks[read.op] >= own),
                    },
                );
                if section.ops[read.op].guard == Condition::TRUE {
                    done_in = block;
                }
            }
        }
    }

    /// The library tests its argument for the edges of its paths, which are no decisions of the user's.
    fn hush_tests(&mut self, argument: NodeId, around: Range<usize>, end: usize) {
        let (section, flow) = (self.section, &self.section.flow);
        let magnitudes = flow.outputs(argument).filter(|&own| self.is_clear(own));
        let reads = magnitudes.chain([argument]).flat_map(|own| &flow.nodes[own].reads);
        for op in Vec::from_iter(reads.map(|read| read.op).filter(|op| around.contains(op))) {
            let Meaning::Decides(decisions) = &section.meanings[op] else { continue };
            let tests_sign = match decisions[0] {
                Decision::Comparison(Relation(orders), seats) => {
                    let is_zero =
                        |n: usize| flow.constant(&flow.reads[op][n], seats[n]) == Some(0.0);
                    (is_zero(0) || is_zero(1))
                        && (orders & Relation::LESS == 0) != (orders & Relation::GREATER == 0)
                }
                Decision::ToWhole(..) => false,
            };
            let is_same_line =
                section.lines[op].is_none() || section.lines[op] == section.lines[end];
            self.steps[op].is_quiet |= is_same_line && !tests_sign;
        }
    }

    /// Goes through what is computed from the result, the arguments and constants alone.
    fn follow_result(&mut self, end: usize, before: &FxHashSet<NodeId>, is_double: bool) {
        let (section, flow) = (self.section, &self.section.flow);
        let mut work = VecDeque::from_iter(flow.results[end]);
        let mut after = FxHashSet::from_iter(flow.results[end]);
        while let Some(node) = work.pop_front().filter(|_| after.len() < MOST_AFTER) {
            for read in &flow.nodes[node].reads {
                match section.meanings[read.op] {
                    Meaning::Bits => self.steps[read.op].may_rescale = true,
                    Meaning::Move => {}
                    _ if flow.op_of(node) == Some(end) => {}
                    _ => read
                        .seat(is_double)
                        .into_iter()
                        .for_each(|own| self.hook(read.op, Hook::Retry(own))),
                }
            }
            for next in flow.outputs(node) {
                let is_own = |own: NodeId| {
                    after.contains(&own)
                        || before.contains(&own)
                        || self.is_clear(own)
                        || matches!(flow.nodes[own].shape, Shape::Constant(_))
                };
                let is_part = section.computation_of(next).is_some_and(|(op, _)| {
                    !self.ends[op] && flow.inputs(next).into_iter().all(is_own)
                });
                if (self.is_clear(next) || is_part) && after.insert(next) {
                    work.push_back(next);
                }
            }
        }
    }

    fn subroutine(&mut self, ops: Range<usize>, name: &'static str) {
        let (section, flow, family) = (self.section, &self.section.flow, Family::named(name));
        let kinds = || {
            section.meanings[ops.clone()]
                .iter()
                .filter_map(|own| Some(own.computation()?.to.kind()))
        };
        let count = |kind| kinds().filter(|&own| own == kind).count();
        let is_double = count(Kind::Double) > count(Kind::Float);
        let live = |is_it: &dyn Fn(Shape) -> Option<RowId>| {
            let mut rows = Vec::from_iter(
                flow.nodes.iter().filter(|own| own.is_live).filter_map(|own| is_it(own.shape)),
            );
            rows.sort_by_key(|row| row.index());
            rows.dedup();
            rows
        };
        let passed = |shape| {
            if let Shape::Passed(start, row) = shape {
                (start == ops.start).then_some(row)
            } else {
                None
            }
        };
        let returned = |shape| {
            if let Shape::Returned(start, row) = shape {
                (start == ops.start).then_some(row)
            } else {
                None
            }
        };
        let seats = |rows: Vec<RowId>| -> Vec<Seat> {
            let pairs = rows
                .windows(2)
                .filter(|own| own[0].index() % 2 == 0 && own[0].index() + 1 == own[1].index());
            match rows[..] {
                _ if !is_double => rows.into_iter().map(Seat::Float).collect(),
                [a, b] if pairs.clone().next().is_none() => {
                    vec![Seat::Double([a, b]), Seat::Double([b, a])]
                }
                _ => pairs.map(|own| Seat::Double([own[0], own[1]])).collect(),
            }
        };
        let by_convention =
            |count: u16| (4..4 + (count << u16::from(is_double))).map(RowId::general).collect();
        let is_conventional = ops.start == 0;
        let (mut arguments, results) = match is_conventional {
            true => (seats(by_convention(2)), seats(by_convention(1))),
            false => (seats(live(&passed)), seats(live(&returned))),
        };
        for read in flow.reads[ops.clone()].iter().flatten().filter(|read| read.is_double) {
            let row = |node: NodeId| passed(flow.nodes[node].shape);
            let pair = read
                .low
                .and_then(|(_, low)| Some(Seat::Double([row(low.node)?, row(read.value.node)?])));
            arguments.extend(pair.filter(|own| !arguments.contains(own)));
        }
        arguments.truncate(MOST_VARIABLES);
        let first_sure =
            ops.clone().find(|&op| section.ops[op].guard == Condition::TRUE).unwrap_or(ops.start);
        for &result in results.iter().take(if family.0.is_empty() { 0 } else { 4 }) {
            for (op, (variable, &seat)) in (ops.start..=first_sure)
                .flat_map(|op| arguments.iter().enumerate().map(move |own| (op, own)))
            {
                self.hook(op, Hook::Capture { variable, seat, is_negated: false, enters: false });
            }
            for op in ops.clone() {
                if section.is_return(op) {
                    self.hook(op, Hook::Return(result));
                } else if results.len() == 1 {
                    self.steps[op].inner_to = Some(self.calls.len());
                }
            }
            // The compiler puts a constant argument into a subroutine that is the kernel's own.
            let constants = ops.clone().filter(|_| !is_conventional);
            let constants =
                constants.flat_map(|op| (0..3).filter_map(move |n| section.constant(op, n)));
            let variables = (vec![None; arguments.len()], arguments.len());
            self.add(name, result.kind(), variables, constants.collect(), None).may_repeat =
                !is_conventional;
        }
    }
}
