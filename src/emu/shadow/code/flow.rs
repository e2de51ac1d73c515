//! Which value each micro-op reads, from one pass over a section.
//!
//! Forward branches carry the registers to their target. What a loop writes is unknown at its head.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::meaning::{Meaning, results};
use crate::cubin::{SectionKind, bytes_at};
use crate::emu::kernel::Image;
use crate::emu::op::{Diversion, Fixed, Gathering, Guarded, HalfFunction, MicroOp};
use crate::emu::placement::{Callee, callee};
use crate::emu::registers::{Condition, Flag, ROWS, RowId};
use crate::emu::shadow::file::Seat;

const SIGN: u32 = 1 << 31;
/// The constant bank in which the compiler keeps literals.
const LITERALS: SectionKind = SectionKind::Constant(2);
/// A value that was computed within so many micro-ops of a call or a return may be handed over.
const HANDOVER: usize = 64;

pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub node: NodeId,
    pub is_negated: bool,
}

impl From<NodeId> for Value {
    fn from(node: NodeId) -> Self {
        Self { node, is_negated: false }
    }
}

/// A predicate, told apart from earlier ones in the same register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub number: usize,
    pub is_negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Unknown,
    /// What a row held when the routine that starts at that micro-op was entered.
    Passed(usize, RowId),
    /// What that routine left in a row.
    Returned(usize, RowId),
    Constant(u32),
    /// By that micro-op.
    Computed(usize),
    /// The first, where the predicate holds.
    Either([Value; 2], Option<Predicate>),
}

pub struct Node {
    pub shape: Shape,
    /// Those that read it whole, or as the high word of a double.
    pub reads: Vec<Read>,
    /// The nodes that are either it or another.
    pub joins: Vec<NodeId>,
    /// Whether anything reads it, or one of those.
    pub is_live: bool,
    /// What was computed with it as the low word.
    low: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub op: usize,
    pub row: RowId,
    pub value: Value,
    /// Where the low word is, should this be the high word of a double.
    pub low: Option<(RowId, Value)>,
    /// Whether the micro-op itself reads it as that.
    pub is_double: bool,
}

impl Read {
    pub fn seat(&self, is_double: bool) -> Option<Seat> {
        match is_double {
            true => self.low.map(|(low, _)| Seat::Double([low, self.row])),
            false => (!self.is_double).then_some(Seat::Float(self.row)),
        }
    }
}

/// Nodes come after those that they are made of.
#[derive(Default)]
pub struct Flow {
    pub nodes: Vec<Node>,
    /// By micro-op, in the order of [`Meaning::operands`].
    pub reads: Vec<Vec<Read>>,
    /// By micro-op: its last row.
    pub results: Vec<Option<NodeId>>,
    /// By micro-op: a number for each stretch that is only entered at its top.
    pub blocks: Vec<usize>,
}

impl Flow {
    pub fn of(image: Image, code: usize, meanings: &[Meaning], routines: &[Range<usize>]) -> Self {
        let ops = &image.routine(code).ops;
        let mut walk = Walk {
            image,
            code,
            ops,
            routines,
            flow: Self::default(),
            rows: Vec::new(),
            waiting: FxHashMap::default(),
            loops: FxHashMap::default(),
            constants: FxHashMap::default(),
            predicates: FxHashMap::default(),
            clobbers: FxHashMap::default(),
        };
        for (index, guarded) in ops.iter().enumerate() {
            if let MicroOp::Branch { target, .. } = guarded.op
                && target as usize <= index
            {
                walk.loops.insert(target as usize, (index, Vec::new()));
            }
        }
        let (mut falls_in, mut block) = (false, 0);
        for (index, meaning) in meanings.iter().enumerate() {
            block += usize::from(walk.arrive(index, falls_in));
            walk.flow.blocks.push(block);
            falls_in = walk.step(index, meaning);
        }
        let mut flow = walk.flow;
        for id in (0..flow.nodes.len()).rev() {
            let mut joins = std::mem::take(&mut flow.nodes[id].joins);
            joins.retain(|&join| flow.nodes[join].is_live);
            flow.nodes[id].is_live |= !joins.is_empty();
            flow.nodes[id].joins = joins;
        }
        flow
    }

    pub fn op_of(&self, node: NodeId) -> Option<usize> {
        if let Shape::Computed(op) = self.nodes[node].shape { Some(op) } else { None }
    }

    pub fn inputs(&self, node: NodeId) -> Vec<NodeId> {
        match self.nodes[node].shape {
            Shape::Computed(op) => self.reads[op].iter().map(|read| read.value.node).collect(),
            Shape::Either(values, _) => values.map(|own| own.node).into(),
            _ => Vec::new(),
        }
    }

    /// Those that are made of it.
    pub fn outputs(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let Node { reads, joins, .. } = &self.nodes[node];
        reads.iter().filter_map(|read| self.results[read.op]).chain(joins.iter().copied())
    }

    pub fn word(&self, value: Value) -> Option<u32> {
        let Shape::Constant(bits) = self.nodes[value.node].shape else { return None };
        Some(bits ^ if value.is_negated { SIGN } else { 0 })
    }

    /// The number that is read at that seat, if it is a constant.
    pub fn constant(&self, read: &Read, seat: Seat) -> Option<f64> {
        let word = self.word(read.value)?;
        Some(match seat {
            Seat::Float(_) => f32::from_bits(word).into(),
            Seat::Short(kind, _, plane) => kind.widen(word >> (16 * plane as u32)),
            Seat::Double(_) => {
                f64::from_bits(u64::from(word) << 32 | u64::from(self.word(read.low?.1)?))
            }
        })
    }
}

struct Walk<'a> {
    image: Image<'a>,
    code: usize,
    ops: &'a [Guarded],
    routines: &'a [Range<usize>],
    flow: Flow,
    /// By row, with its name.
    rows: Vec<Value>,
    /// What forward branches bring, by their target.
    waiting: FxHashMap<usize, Vec<Value>>,
    /// By head: the last branch back, and what the rows that it writes hold at the head.
    loops: FxHashMap<usize, (usize, Vec<(RowId, NodeId)>)>,
    constants: FxHashMap<Fixed, NodeId>,
    /// By register: the micro-op that last wrote it.
    predicates: FxHashMap<usize, usize>,
    /// By the start of a routine.
    clobbers: FxHashMap<usize, Vec<RowId>>,
}

fn general_rows() -> impl Iterator<Item = RowId> {
    (0..u16::from(u8::MAX)).map(RowId::general)
}

impl Walk<'_> {
    fn add(&mut self, shape: Shape) -> NodeId {
        let (reads, joins) = Default::default();
        self.flow.nodes.push(Node { shape, reads, joins, is_live: false, low: None });
        self.flow.nodes.len() - 1
    }

    fn either(&mut self, values: [Value; 2], predicate: Option<Predicate>) -> Value {
        if values[0] == values[1] {
            return values[0];
        }
        let node = self.add(Shape::Either(values, predicate));
        values.iter().for_each(|own| self.flow.nodes[own.node].joins.push(node));
        node.into()
    }

    fn constant(&mut self, constant: Fixed) -> Value {
        if let Some(&known) = self.constants.get(&constant) {
            return known.into();
        }
        let Image { cubin, kernel, .. } = self.image;
        let word = match constant {
            Fixed::Immediate(bits) => Some(bits),
            Fixed::InBank { bank, offset, keep, flip } => usize::from(bank.0)
                .checked_sub(1)
                .map(|index| cubin.section(kernel.banks[index].0))
                .filter(|section| section.kind == LITERALS)
                .and_then(|section| bytes_at(section.bytes, offset.into()))
                .map(|bytes| u32::from_le_bytes(bytes) & keep ^ flip),
        };
        let node = self.add(word.map_or(Shape::Unknown, Shape::Constant));
        self.constants.insert(constant, node);
        node.into()
    }

    fn predicate(&self, condition: Condition) -> Predicate {
        let (register, is_negated) = condition.parts();
        let written = self.predicates.get(&register).copied().unwrap_or(0);
        Predicate { number: written << 8 | register, is_negated }
    }

    fn written_in(&self, ops: Range<usize>) -> Vec<RowId> {
        let mut rows = Vec::from_iter(self.ops[ops].iter().flat_map(|own| results(&own.op)));
        rows.sort_by_key(|row| row.index());
        rows.dedup();
        rows
    }

    fn merged(&mut self, mut own: Vec<Value>, other: &[Value]) -> Vec<Value> {
        for (own, &other) in own.iter_mut().zip(other) {
            *own = self.either([*own, other], None);
        }
        own
    }

    /// Says whether a block starts here.
    fn arrive(&mut self, index: usize, falls_in: bool) -> bool {
        let is_entry = self.routines.binary_search_by_key(&index, |own| own.start).is_ok();
        let brought = self.waiting.remove(&index).filter(|_| !is_entry);
        let starts_block = brought.is_some() || !falls_in || self.loops.contains_key(&index);
        let own = std::mem::take(&mut self.rows);
        self.rows = match brought {
            Some(brought) if falls_in => self.merged(own, &brought),
            Some(brought) => brought,
            None if falls_in && !is_entry => own,
            None => {
                let mut rows = vec![Value::from(self.add(Shape::Unknown)); ROWS];
                for row in general_rows().take(self.image.kernel.registers.into()) {
                    let shape = if is_entry { Shape::Passed(index, row) } else { Shape::Unknown };
                    rows[row.index()] = self.add(shape).into();
                }
                rows[RowId::ZERO.index()] = self.constant(Fixed::Immediate(0));
                for &(row, constant) in &self.image.routine(self.code).constants {
                    rows[row.index()] = self.constant(constant);
                }
                rows
            }
        };
        if let Some(&(end, _)) = self.loops.get(&index) {
            let rows = self.written_in(index..end).into_iter();
            let heads = Vec::from_iter(rows.map(|row| (row, self.add(Shape::Unknown))));
            heads.iter().for_each(|&(row, node)| self.rows[row.index()] = node.into());
            self.loops.insert(index, (end, heads));
        }
        starts_block
    }

    /// What a micro-op with that guard finds in a row.
    fn find(&self, row: RowId, guard: Predicate) -> Value {
        let mut value = self.rows[row.index()];
        while let Shape::Either(values, Some(own)) = self.flow.nodes[value.node].shape
            && own.number == guard.number
        {
            let chosen = values[usize::from(own != guard)];
            value = Value { is_negated: chosen.is_negated != value.is_negated, ..chosen };
        }
        value
    }

    fn read(&mut self, op: usize, seat: Seat, guard: Predicate) -> Read {
        let (row, low) = match seat {
            Seat::Double([low, high]) => (high, Some(low)),
            Seat::Float(row) | Seat::Short(_, row, _) => (row, None),
        };
        let (value, is_double) = (self.find(row, guard), low.is_some());
        let below = (row.index() % 2 == 1 && row.index() < u8::MAX.into())
            .then(|| RowId::general(row.index() as u16 - 1));
        let partner = self.flow.nodes[value.node].low.map_or(below, |partner| {
            below.into_iter().chain(general_rows()).find(|&own| self.find(own, guard) == partner)
        });
        let low = low.or(partner).map(|low| (low, self.find(low, guard)));
        if let Some((_, low)) = low.filter(|_| is_double) {
            self.flow.nodes[low.node].is_live = true;
        }
        let (read, node) =
            (Read { op, row, value, low, is_double }, &mut self.flow.nodes[value.node]);
        node.reads.push(read);
        node.is_live = true;
        read
    }

    fn write(&mut self, row: RowId, value: Value, guard: Option<Predicate>) {
        self.rows[row.index()] = match guard {
            None => value,
            Some(guard) => {
                let old = self.find(row, Predicate { is_negated: !guard.is_negated, ..guard });
                self.either([value, old], Some(guard))
            }
        };
    }

    /// Says whether the next micro-op can follow it.
    fn step(&mut self, index: usize, meaning: &Meaning) -> bool {
        let Guarded { guard: condition, ref op, .. } = self.ops[index];
        let (guard, is_sure) = (self.predicate(condition), condition == Condition::TRUE);
        let mut seats = meaning.operands(op);
        seats.extend(self.handed_over(index, op).into_iter().map(Seat::Float));
        let reads = Vec::from_iter(seats.into_iter().map(|seat| self.read(index, seat, guard)));
        let moved = match *op {
            MicroOp::Copy { .. } => Some(reads[0].value),
            MicroOp::Modify { keep: u32::MAX, flip: SIGN | 0x8000_8000, .. } => {
                Some(Value { is_negated: !reads[0].value.is_negated, ..reads[0].value })
            }
            MicroOp::Select { first, .. } => {
                Some(self.either([reads[0].value, reads[1].value], Some(self.predicate(first))))
            }
            MicroOp::Fetch { constant, .. } => Some(self.constant(constant)),
            _ => None,
        };
        let (mut last, is_pair) =
            (None, matches!(meaning.computation(), Some(own) if matches!(own.to, Seat::Double(_))));
        for row in results(op) {
            let value = moved.unwrap_or_else(|| self.add(Shape::Computed(index)).into());
            if is_pair {
                self.flow.nodes[value.node].low = last.map(Value::from);
            }
            last = Some(value.node).filter(|_| moved.is_none());
            self.write(row, value, Some(guard).filter(|_| !is_sure));
        }
        self.flow.reads.push(reads);
        self.flow.results.push(last);
        for flag in flags(op) {
            self.predicates.insert(Condition::from(flag).parts().0, index + 1);
        }
        match *op {
            MicroOp::Branch { target, when } => {
                self.branch(index, target as usize);
                !is_sure || !matches!(when, Gathering::Any)
            }
            MicroOp::Divert(ref diversion) => match **diversion {
                Diversion::Jump { base, offset } => self.jump(index, base, offset) || !is_sure,
                Diversion::Exit => !is_sure,
                _ => true,
            },
            _ => true,
        }
    }

    /// The rows that are read where the micro-op leads, out of sight.
    fn handed_over(&self, index: usize, op: &MicroOp) -> Vec<RowId> {
        match *op {
            MicroOp::Branch { target, .. } if target as usize <= index => {
                let heads = self.loops[&(target as usize)].1.iter();
                let used = heads.filter(|&&(_, node)| {
                    let node = &self.flow.nodes[node];
                    node.is_live || !node.joins.is_empty()
                });
                used.map(|&(row, _)| row).filter(|row| row.index() < u8::MAX.into()).collect()
            }
            MicroOp::Divert(ref own) if matches!(**own, Diversion::Jump { .. }) => {
                let is_recent = |row: &RowId| {
                    self.flow
                        .op_of(self.rows[row.index()].node)
                        .is_some_and(|op| op + HANDOVER > index)
                };
                general_rows().filter(is_recent).collect()
            }
            _ => Vec::new(),
        }
    }

    fn branch(&mut self, index: usize, target: usize) {
        if target > index {
            let own = self.rows.clone();
            let all = match self.waiting.remove(&target) {
                Some(others) => self.merged(own, &others),
                None => own,
            };
            self.waiting.insert(target, all);
        }
    }

    /// Says whether it comes back.
    fn jump(&mut self, index: usize, base: u64, offset: [RowId; 2]) -> bool {
        let target = match callee(self.image.cubin, base) {
            Callee::At { code, instruction } if code == self.code => {
                Some(self.image.routine(code).starts[instruction] as usize)
            }
            _ => None,
        };
        let routine = self.routines.iter().find(|own| Some(own.start) == target);
        match (routine, target) {
            _ if offset != [RowId::ZERO; 2] => return false,
            (Some(routine), _) => {
                let rows = self.clobbers.remove(&routine.start);
                let rows = rows.unwrap_or_else(|| self.written_in(routine.clone()));
                for &row in &rows {
                    self.rows[row.index()] = self.add(Shape::Returned(routine.start, row)).into();
                }
                self.clobbers.insert(routine.start, rows);
            }
            (None, Some(target)) => {
                self.branch(index, target);
                return false;
            }
            // The calling convention lets it change these.
            (None, None) => general_rows()
                .take(16)
                .for_each(|row| self.rows[row.index()] = self.add(Shape::Unknown).into()),
        }
        true
    }
}

/// The predicates that a micro-op sets by a test.
fn flags(op: &MicroOp) -> Vec<Flag> {
    use MicroOp::*;
    match op {
        CompareIntegers { test, .. } | CompareFloats { test, .. } => test.join.flags.into(),
        CompareDoubles(test) => test.join.flags.into(),
        PickDouble { join, .. } => join.flags.into(),
        PredicateLogic { outputs, .. } => outputs.map(|(flag, _)| flag).into(),
        UnpackPredicates { predicates, .. } => predicates.into(),
        CheckDivision { flag, .. } => vec![*flag],
        Half(op) => match op.function {
            HalfFunction::Compare { join, .. } => join.flags.into(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
