//! Puts a strand's formulas in order, and gives them the host's sixteen vector registers.

use super::formula::{Binary, Formula, Formulas, LaneSet, Precision, Term, Unary};
use super::strand::{Sink, Strand};
use crate::emu::registers::{Flag, RowId};

const VECTORS: usize = 16;
/// On the stack, within one page of it.
pub const SPILLS: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ymm(pub u8);

#[derive(Clone, Copy)]
pub enum Cell {
    Row(RowId),
    Kept(usize),
    Constant(u32),
    Spill(usize),
}

#[derive(Clone, Copy)]
pub enum Place {
    Vector(Ymm),
    Memory(Cell),
}

/// One of the host's instructions. The result comes first.
#[derive(Clone, Copy)]
pub enum Planned {
    Load(Ymm, Place),
    Store(Cell, Ymm),
    Broadcast(Ymm, LaneSet),
    Unary(Unary, Ymm, Ymm),
    Binary(Binary, Ymm, Ymm, Place),
    /// `to += a * b`
    AddProduct(Precision, Ymm, Ymm, Place),
    /// `to = to * a + b`
    ScaleAndAdd(Precision, Ymm, Ymm, Place),
    Blend {
        to: Ymm,
        signs: Ymm,
        set: Place,
        clear: Ymm,
    },
    /// Into the mask of that number.
    Signs(usize, Ymm),
}

#[derive(Default)]
pub struct Plan {
    /// For eight lanes.
    pub instructions: Vec<Planned>,
    /// What each mask is for: a predicate, or else the doubt.
    pub masks: Vec<Option<Flag>>,
    /// What each [`Cell::Kept`] is a copy of.
    pub kept: Vec<RowId>,
}

#[derive(Clone, Copy)]
enum Task {
    Compute(Term),
    Deliver(Sink, Term),
}

struct Planner<'a> {
    formulas: &'a Formulas,
    /// Those still to do.
    tasks: &'a [Task],
    /// These two are by term.
    uses: Vec<u32>,
    cells: Vec<Option<Cell>>,
    held: [Option<Term>; VECTORS],
    /// A bit for each vector that the present task reads.
    pinned: u16,
    spills: usize,
    plan: Plan,
}

impl Plan {
    /// `None` if it holds too many values at once.
    pub fn of(Strand { formulas, outputs, .. }: &Strand) -> Option<Self> {
        let cells = Vec::from_iter((0..formulas.count()).map(|term| match formulas[Term(term)] {
            Formula::Row(id) => Some(Cell::Row(id)),
            Formula::Constant(word) => Some(Cell::Constant(word)),
            _ => None,
        }));
        let (mut tasks, mut is_there) =
            (Vec::new(), Vec::from_iter(cells.iter().map(Option::is_some)));
        for &(sink, term) in outputs {
            schedule(formulas, term, &mut is_there, &mut tasks);
            tasks.extend((sink != Sink::Nowhere).then_some(Task::Deliver(sink, term)));
        }
        let mut uses = vec![0; formulas.count()];
        tasks.iter().flat_map(|task| task.reads(formulas)).for_each(|term| uses[term.0] += 1);
        let (held, plan) = Default::default();
        let mut planner =
            Planner { formulas, tasks: &tasks, uses, cells, held, pinned: 0, spills: 0, plan };
        while let Some(&task) = planner.tasks.split_off_first() {
            planner.pinned = 0;
            task.reads(formulas).iter().for_each(|&term| planner.pin(term));
            match task {
                Task::Compute(term) => planner.compute(term),
                Task::Deliver(sink, term) => planner.deliver(sink, term),
            }
        }
        (planner.spills <= SPILLS).then_some(planner.plan)
    }
}

fn schedule(formulas: &Formulas, term: Term, is_there: &mut [bool], tasks: &mut Vec<Task>) {
    if !std::mem::replace(&mut is_there[term.0], true) {
        formulas[term].operands().iter().for_each(|&own| schedule(formulas, own, is_there, tasks));
        tasks.push(Task::Compute(term));
    }
}

impl Task {
    fn reads<'a>(&'a self, formulas: &'a Formulas) -> &'a [Term] {
        match self {
            Self::Compute(term) => formulas[*term].operands(),
            Self::Deliver(_, term) => std::slice::from_ref(term),
        }
    }
}

impl Planner<'_> {
    fn push(&mut self, planned: Planned) {
        self.plan.instructions.push(planned);
    }

    fn holder(&self, term: Term) -> Option<Ymm> {
        self.held.iter().position(|&own| own == Some(term)).map(|number| Ymm(number as u8))
    }

    /// Counts the use, and keeps the term where it is until the task is done.
    fn pin(&mut self, term: Term) {
        self.uses[term.0] -= 1;
        self.pinned |= self.holder(term).map_or(0, |Ymm(number)| 1 << number);
    }

    fn is_spent(&self, number: usize) -> bool {
        self.held[number].is_none_or(|term| self.uses[term.0] == 0)
    }

    /// A vector that the task does not read. If none is free, it frees the one that is needed last.
    fn vacant(&mut self) -> Ymm {
        let mut candidates = (0..VECTORS).filter(|number| self.pinned >> number & 1 == 0);
        let next_use = |&number: &usize| {
            let term = self.held[number].expect("none is free");
            self.tasks.iter().position(|task| task.reads(self.formulas).contains(&term))
        };
        let free = candidates.clone().find(|&number| self.is_spent(number));
        let number = free.or_else(|| candidates.by_ref().max_by_key(next_use));
        let vector = Ymm(number.expect("a task reads three at most") as u8);
        if let Some(term) = self.held[usize::from(vector.0)].take()
            && free.is_none()
            && self.cells[term.0].is_none()
        {
            self.cells[term.0] = Some(Cell::Spill(self.spills));
            self.push(Planned::Store(Cell::Spill(self.spills), vector));
            self.spills += 1;
        }
        self.pinned |= 1 << vector.0;
        vector
    }

    fn hold(&mut self, term: Term, vector: Ymm) -> Ymm {
        self.held[usize::from(vector.0)] = Some(term);
        vector
    }

    fn place(&self, term: Term) -> Place {
        let cell = || Place::Memory(self.cells[term.0].expect("it has been computed"));
        self.holder(term).map_or_else(cell, Place::Vector)
    }

    fn in_vector(&mut self, term: Term) -> Ymm {
        self.holder(term).unwrap_or_else(|| {
            let (from, vector) = (self.place(term), self.vacant());
            self.push(Planned::Load(vector, from));
            self.hold(term, vector)
        })
    }

    /// It stays in memory if this is its last use.
    fn anywhere(&mut self, term: Term) -> Place {
        if self.uses[term.0] == 0 { self.place(term) } else { Place::Vector(self.in_vector(term)) }
    }

    /// For the result, once all operands have their places.
    fn result(&mut self, term: Term) -> Ymm {
        let spent = (0..VECTORS).find(|&number| self.is_spent(number));
        let vector = spent.map_or_else(|| self.vacant(), |number| Ymm(number as u8));
        self.hold(term, vector)
    }

    /// If only one of them is in a vector, that one comes first.
    fn ordered(&self, [a, b]: [Term; 2]) -> [Term; 2] {
        let stays_in_memory = |term: Term| self.holder(term).is_none() && self.uses[term.0] == 0;
        if stays_in_memory(a) { [b, a] } else { [a, b] }
    }

    fn compute(&mut self, term: Term) {
        let planned = match self.formulas[term] {
            Formula::Row(_) | Formula::Constant(_) => unreachable!("they lie in memory"),
            Formula::Lanes(lanes) => Planned::Broadcast(self.result(term), lanes),
            Formula::Unary(op, [a]) => {
                let a = self.in_vector(a);
                Planned::Unary(op, self.result(term), a)
            }
            Formula::Binary(op, operands) => {
                let [a, b] = if op.commutes() { self.ordered(operands) } else { operands };
                let (a, b) = (self.in_vector(a), self.anywhere(b));
                Planned::Binary(op, self.result(term), a, b)
            }
            Formula::Blend([signs, set, clear]) => {
                let (signs, clear) = (self.in_vector(signs), self.in_vector(clear));
                let set = self.anywhere(set);
                Planned::Blend { to: self.result(term), signs, set, clear }
            }
            Formula::Fused(precision, operands) => self.fused(term, precision, operands),
        };
        self.push(planned);
    }

    /// The host's instruction replaces one of its operands.
    fn fused(&mut self, term: Term, precision: Precision, [a, b, c]: [Term; 3]) -> Planned {
        let spent = |own: Term| self.holder(own).filter(|_| self.uses[own.0] == 0);
        let by_factor =
            [(a, b), (b, a)].into_iter().find_map(|(own, other)| spent(own).zip(Some(other)));
        let replaced = spent(c);
        if let Some((to, other)) = by_factor.filter(|_| replaced.is_none()) {
            let (other, c) = (self.in_vector(other), self.anywhere(c));
            return Planned::ScaleAndAdd(precision, self.hold(term, to), other, c);
        }
        let [a, b] = self.ordered([a, b]);
        let (a, b) = (self.in_vector(a), self.anywhere(b));
        let to = replaced.unwrap_or_else(|| {
            let (from, to) = (self.place(c), self.vacant());
            self.push(Planned::Load(to, from));
            to
        });
        Planned::AddProduct(precision, self.hold(term, to), a, b)
    }

    fn deliver(&mut self, sink: Sink, term: Term) {
        let from = self.in_vector(term);
        let planned = match sink {
            Sink::Row(id) => {
                let old = self.formulas.find(Formula::Row(id));
                if let Some(old) = old.filter(|old| self.uses[old.0] > 0) {
                    self.in_vector(old);
                    self.cells[old.0] = None;
                }
                Planned::Store(Cell::Row(id), from)
            }
            Sink::Kept(id) => {
                self.plan.kept.push(id);
                Planned::Store(Cell::Kept(self.plan.kept.len() - 1), from)
            }
            Sink::Flag(_) | Sink::Doubt | Sink::Nowhere => {
                self.plan.masks.push(if let Sink::Flag(flag) = sink { Some(flag) } else { None });
                Planned::Signs(self.plan.masks.len() - 1, from)
            }
        };
        self.push(planned);
    }
}
