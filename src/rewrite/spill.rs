//! Frees a live register for products by keeping its value below the stack pointer for a while.

use super::emitter::Emitter;
use super::scratch::spans;
use super::step::{Part, Step, Steps};
use super::words;
use crate::cubin::Code;
use crate::ir::{Function, Obstacle, Reason};
use crate::isa::{
    Bank, Barrier, Control, Flow, Instr, Offset, Op, Reg, RegFile, RegSet, Span, Unit, Value,
};

/// The stack grows by this, which keeps it aligned.
const AREA: u16 = 16;
/// Steps that are searched for the register that is needed last.
const LOOKAHEAD: usize = 256;

#[derive(Clone, Copy)]
struct Spill {
    regs: Span,
    barrier: Barrier,
}

pub struct Spills {
    pub count: usize,
    has_frame: bool,
    /// Bytes below the stack pointer that the slot starts at, once the first spill has looked.
    depth: Option<u16>,
    current: Option<Spill>,
}

impl Spills {
    pub fn new(code: &Code) -> Self {
        Self { count: 0, has_frame: code.frame_size.is_some(), depth: None, current: None }
    }

    pub fn extra_stack(&self) -> u32 {
        if self.count == 0 { 0 } else { AREA.into() }
    }

    /// Registers whose value is on the stack.
    #[inline]
    pub fn emptied(&self) -> RegSet {
        self.current.iter().flat_map(|spill| spill.regs.iter()).collect()
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.current.is_some()
    }

    #[inline]
    pub fn must_restore_before(&self, step: &Step) -> bool {
        self.current.is_some_and(|Spill { regs, .. }| {
            matches!(step.role, Part::Fence)
                || step.effects.writes.contains(Reg::STACK_POINTER)
                || regs.iter().any(|reg| {
                    step.effects.reads.contains(reg) || step.effects.writes.contains(reg)
                })
        })
    }
}

/// Where a slot is free, if R1 is a stack pointer. The spills of an earlier split keep theirs.
fn free_depth(function: &Function) -> Option<u16> {
    let loads_stack_top = |instr: &Instr| {
        instr.overwrites() && instr.operands().any(|operand| matches!(operand.value, Value::Constant(constant) if constant.bank == Bank::Numbered(0)))
    };
    let mut prologue = function.instrs.iter().take_while(|instr| instr.flow() == Flow::Next);
    let first_write = prologue.find(|instr| instr.effects().writes.contains(Reg::STACK_POINTER));
    if function.is_kernel && !first_write.is_some_and(loads_stack_top) {
        return None;
    }
    let stores =
        function.instrs.iter().filter(|instr| instr.op() == Op::Stl).flat_map(Instr::operands);
    let lowest = stores.fold(0, |lowest, operand| match operand.value {
        Value::Address(address) if address.base == Some(Reg::STACK_POINTER) => {
            lowest.min(address.offset)
        }
        _ => lowest,
    });
    u16::try_from(lowest.unsigned_abs().next_multiple_of(8) + 8).ok().filter(|&depth| depth <= AREA)
}

impl Emitter<'_> {
    /// Empties `width` registers until the original code needs them again.
    pub(super) fn spill(&mut self, steps: &Steps, at: usize, width: u8) -> Result<Span, Obstacle> {
        let step = &steps.list[at];
        let no_register = || Reason::NoRegister.at(step.offset);
        self.restore(steps, step.offset);
        self.spills.depth = self.spills.depth.or_else(|| free_depth(self.function));
        let depth = self.spills.depth.filter(|_| self.spills.has_frame).ok_or_else(no_register)?;
        let regs = self.needed_last(steps, at, width).ok_or_else(no_register)?;
        let barrier = self.spare_barrier(step)?;

        // The site's own waits come first, since the state in flight already counts on them.
        let read: RegSet = regs.iter().chain([Reg::STACK_POINTER]).collect();
        self.wait_for(step.instr.word().control().wait | self.in_flight.barriers_holding(&read));
        self.unread.wait_out(&mut self.timeline);
        let earliest = self.turn.max(self.timeline.now()) + self.times.arrival_time(Unit::Global);
        let control = Control { read_barrier: Some(barrier), ..Control::stalling(1) };
        self.turn = self.timeline.issue(
            words::store_local(regs, depth).with_control(control),
            step.offset,
            earliest,
            1,
        );
        self.wait_for(barrier.into());
        self.spills.count += 1;
        self.spills.current = Some(Spill { regs, barrier });
        Ok(regs)
    }

    /// Brings back the registers that are on the stack, if any.
    pub(super) fn restore(&mut self, steps: &Steps, origin: Offset) {
        let (Some(Spill { regs, barrier }), Some(depth)) =
            (self.spills.current.take(), self.spills.depth)
        else {
            return;
        };
        self.issue_all_adds(steps);
        self.unread.wait_out(&mut self.timeline);
        let earliest = regs
            .iter()
            .map(|reg| self.times.write_after_halves(reg, Unit::Global))
            .fold(self.turn, Ord::max);
        let control = Control { write_barrier: Some(barrier), ..Control::stalling(1) };
        self.timeline.issue(
            words::load_local(regs, depth).with_control(control),
            origin,
            earliest,
            1,
        );
        self.wait_for(barrier.into());
    }

    /// The registers that the original code leaves alone for longest, from step `at` on.
    fn needed_last(&self, steps: &Steps, at: usize, width: u8) -> Option<Span> {
        let mut candidates = self.scratch.pool(RegFile::General) - self.in_flight.stuck();
        let mut best = None;
        for step in steps.list[at..].iter().take(LOOKAHEAD) {
            candidates -= step.effects.reads.set() | step.effects.writes.set();
            let idle = spans(candidates - self.in_flight.owned(), width).next();
            match idle.or_else(|| spans(candidates, width).next()) {
                Some(span) => best = Some(span),
                None => break,
            }
        }
        best
    }
}
