//! What can be known of a code section before it runs.

mod action;
mod calls;
mod constants;
mod flow;
mod intent;
mod meaning;

use std::ops::Range;
use std::sync::atomic::AtomicBool;

pub use action::{Action, Results};
pub use calls::{Argument, Call, Hook};
pub use intent::Intent;
pub use meaning::{Clamp, Computation, Decision, Meaning, Rule};

use super::file::Seat;
use super::findings::Place;
use super::quick::Quick;
use super::tag::{Kind, PlaceId, Seal, Stamp};
use super::{Shadowing, follow};
use crate::emu::kernel::Image;
use crate::emu::op::{Arithmetic, Diversion, Guarded, MicroOp};
use crate::emu::registers::RowId;
use crate::isa::Offset;
use flow::{Flow, NodeId};

/// What the emulator cannot tell of a section by itself.
#[derive(Default)]
pub struct Outline {
    /// By instruction: the user's file and line.
    pub lines: Vec<Option<(std::sync::Arc<str>, u32)>>,
    /// The arithmetic of the inlined maths sequences.
    pub labels: Vec<(Offset, Label)>,
    /// They cover the section. Those of the maths library have its name for them.
    pub routines: Vec<(Range<Offset>, Option<&'static str>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub name: &'static str,
    /// Whether no later step of the sequence is known.
    pub is_last: bool,
}

/// What is done for one micro-op.
pub struct Step {
    pub meaning: Meaning,
    pub results: Vec<RowId>,
    pub place: PlaceId,
    pub intent: Intent,
    /// Whether it is the library's, whose decisions are not reported.
    pub is_quiet: bool,
    /// What is tried before the general way.
    pub shortcut: Option<follow::Hook>,
    /// Whether it may put the exponent into a function's result.
    pub may_rescale: bool,
    /// Each with its call, as are the next two.
    pub hooks: Vec<(usize, Hook)>,
    pub ends: Option<(usize, Seat)>,
    /// Once that is understood, this needs no shadow.
    pub inner_to: Option<usize>,
    /// Whether an operand of an [`Action::MayClear`] has had a shadow so far.
    pub has_met_shadows: AtomicBool,
}

impl Step {
    fn seal(&self) -> Seal {
        let kind = self.meaning.computation().map_or(Kind::Nothing, |own| own.to.kind());
        Seal::new(Stamp::new(self.place, kind), self.intent == Intent::ErrorTerm)
    }
}

pub struct Plan {
    /// These three are by micro-op.
    pub actions: Vec<Action>,
    pub seals: Vec<Seal>,
    pub steps: Vec<Step>,
    pub calls: Vec<Call>,
}

/// A section under study. Its lists are by micro-op.
struct Section<'a> {
    ops: &'a [Guarded],
    meanings: Vec<Meaning>,
    labels: Vec<Option<Label>>,
    lines: Vec<Option<&'a (std::sync::Arc<str>, u32)>>,
    routines: Vec<(Range<usize>, Option<&'static str>)>,
    flow: Flow,
}

impl<'a> Section<'a> {
    fn new(image: Image<'a>, code: usize, outline: &'a Outline) -> Self {
        let routine = image.routine(code);
        let (ops, start) = (&routine.ops[..], |at: Offset| routine.starts[at.index()] as usize);
        let meanings = Vec::from_iter(ops.iter().map(|own| Meaning::of(&own.op)));
        let mut labels = vec![None; ops.len()];
        for &(at, label) in &outline.labels {
            labels[start(at.next()) - 1] = Some(label);
        }
        let lines = ops.iter().map(|own| outline.lines.get(own.instruction as usize)?.as_ref());
        let routines =
            outline.routines.iter().map(|(own, name)| (start(own.start)..start(own.end), *name));
        let routines = Vec::from_iter(routines);
        let ranges = Vec::from_iter(routines.iter().map(|(own, _)| own.clone()));
        let flow = Flow::of(image, code, &meanings, &ranges);
        Self { ops, meanings, labels, lines: lines.collect(), routines, flow }
    }

    fn is_library(&self, op: usize) -> bool {
        let routine = self.routines.get(self.routines.partition_point(|(own, _)| own.end <= op));
        self.labels[op].is_some() || routine.is_some_and(|(_, name)| name.is_some())
    }

    fn is_return(&self, op: usize) -> bool {
        matches!(&self.ops[op].op, MicroOp::Divert(own)
            if matches!(**own, Diversion::Jump { offset, .. } if offset != [RowId::ZERO; 2]))
    }

    /// With its micro-op.
    fn computation_of(&self, node: NodeId) -> Option<(usize, &Computation)> {
        let op = self.flow.op_of(node).filter(|&op| self.flow.results[op] == Some(node))?;
        Some((op, self.meanings[op].computation()?))
    }

    fn arithmetic_of(&self, node: NodeId) -> Option<Arithmetic> {
        self.computation_of(node)?.1.as_arithmetic()
    }

    /// That operand of a computation, if it is one.
    fn constant(&self, op: usize, operand: usize) -> Option<f64> {
        let seat = self.meanings[op].computation()?.operands.get(operand)?.seat;
        self.flow.constant(&self.flow.reads[op][operand], seat)
    }
}

impl Plan {
    pub fn new(image: Image, code: usize, shadowing: &Shadowing) -> Self {
        let own = &image.cubin.code()[code];
        let outline = (shadowing.outline)(image.cubin, own);
        let section = Section::new(image, code, &outline);
        let place = |op: usize, is_inner| {
            let at = Offset::of(section.ops[op].instruction as usize);
            let line = section.lines[op].map(|(file, line)| Place::Line(file.clone(), *line));
            shadowing
                .place(line.unwrap_or_else(|| Place::Instruction(own.name.into(), at)), is_inner)
        };
        let step = |(op, intent): (usize, Intent)| {
            let (guarded, mut meaning) = (&section.ops[op], section.meanings[op].clone());
            if let Meaning::Computes(all) = &mut meaning {
                all[0].constant = section.true_constant(op);
            }
            let can_be_blamed = match guarded.op {
                MicroOp::Atomic(_)
                | MicroOp::Matrix(_)
                | MicroOp::TensorCopy(_)
                | MicroOp::BulkCopy(_) => true,
                _ => matches!(meaning, Meaning::Computes(_) | Meaning::Decides(_) | Meaning::Jump),
            };
            Step {
                results: meaning::results(&guarded.op),
                place: if can_be_blamed {
                    place(op, section.is_library(op))
                } else {
                    PlaceId::default()
                },
                shortcut: None,
                meaning,
                intent,
                is_quiet: false,
                may_rescale: false,
                hooks: Vec::new(),
                ends: None,
                inner_to: None,
                has_met_shadows: AtomicBool::new(false),
            }
        };
        let mut steps = Vec::from_iter(intent::intents(&section).into_iter().enumerate().map(step));
        let calls = calls::find(&section, &mut steps, &|op| place(op, false));
        let (mut actions, quick) = (Vec::new(), Quick::detect());
        for (op, step) in steps.iter_mut().enumerate() {
            step.shortcut = quick.and_then(|quick| action::shortcut(&section, op, step, quick));
            actions.push(Action::of(&section, op, step, &calls));
        }
        Self { actions, seals: steps.iter().map(Step::seal).collect(), steps, calls }
    }
}
