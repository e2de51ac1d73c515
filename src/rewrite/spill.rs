//! Frees a live register for products by keeping its value below the stack pointer for a while.

use super::issuer::Issuer;
use super::scratch::spans;
use super::step::{Step, Treatment};
use crate::cubin::Code;
use crate::ir::{Function, Obstacle, Reason};
use crate::isa::{
    Bank, Barrier, Control, Decoded, Flow, Offset, Op, Reg, RegSet, Span, Unit, Value,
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

#[derive(Clone, Copy)]
struct Stack {
    /// Bytes below the stack pointer that the slot starts at.
    depth: u16,
    /// The instruction that loads a kernel's stack pointer.
    set_up: Option<usize>,
}

pub struct Spills {
    pub count: usize,
    has_frame: bool,
    /// Found at the first spill.
    stack: Option<Stack>,
    current: Option<Spill>,
}

impl Spills {
    pub fn new(code: &Code) -> Self {
        Self { count: 0, has_frame: code.frame_size.is_some(), stack: None, current: None }
    }

    pub fn extra_stack(&self) -> u32 {
        if self.count == 0 { 0 } else { AREA.into() }
    }

    /// Registers whose value is on the stack.
    #[inline]
    pub fn emptied(&self) -> RegSet {
        self.current.map_or(RegSet::EMPTY, |spill| spill.regs.iter().collect())
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        self.current.is_some()
    }

    #[inline]
    pub fn must_restore_before(&self, step: &Step) -> bool {
        self.current.is_some_and(|Spill { regs, .. }| {
            matches!(step.treatment, Treatment::Fence)
                || step.instr.writes().contains(Reg::STACK_POINTER)
                || regs.iter().any(|reg| {
                    step.instr.reads().contains(reg) || step.instr.writes().contains(reg)
                })
        })
    }

    /// Empties `width` registers of `pool` for the first of the steps `ahead`, until the original
    /// code needs them again.
    pub fn spill(
        &mut self,
        issuer: &mut Issuer,
        pool: RegSet,
        ahead: &[Step],
        width: u8,
    ) -> Result<Span, Obstacle> {
        let step = &ahead[0];
        let no_register = || Reason::NoRegister.at(step.offset);
        self.restore(issuer, step.offset);
        self.stack = self.stack.or_else(|| find_stack(issuer.function));
        let Stack { depth, set_up } =
            self.stack.filter(|_| self.has_frame).ok_or_else(no_register)?;
        let regs = needed_last(issuer, pool, ahead, width).ok_or_else(no_register)?;
        let barrier = issuer.spare_barrier(step)?;

        if let Some(load) = set_up.filter(|_| issuer.in_flight.stuck().contains(Reg::STACK_POINTER))
        {
            wait_for_stack_pointer(issuer, load, barrier);
        }

        // The site's own waits come first, since the state in flight already counts on them.
        let read: RegSet = regs.iter().chain([Reg::STACK_POINTER]).collect();
        issuer.wait_for(step.instr.control().wait | issuer.in_flight.barriers_holding(&read));
        issuer.wait_for_unread();
        let earliest = issuer.next_turn() + issuer.times.arrival_time(Unit::Global);
        let control = Control { read_barrier: Some(barrier), ..Control::stalling(1) };
        issuer.turn = issuer.timeline.insert(
            issuer.timeline.words.store_local(regs, depth).with_control(control),
            step.offset,
            earliest,
        );
        issuer.wait_for(barrier.into());
        self.count += 1;
        self.current = Some(Spill { regs, barrier });
        Ok(regs)
    }

    /// Brings back the registers that are on the stack, if any. No product may be held in them.
    #[inline]
    pub fn restore(&mut self, issuer: &mut Issuer, origin: Offset) {
        let (Some(Spill { regs, barrier }), Some(Stack { depth, .. })) =
            (self.current.take(), self.stack)
        else {
            return;
        };
        issuer.wait_for_unread();
        let earliest = regs
            .iter()
            .map(|reg| issuer.times.write_after_halves(reg, Unit::Global))
            .fold(issuer.turn, Ord::max);
        let control = Control { write_barrier: Some(barrier), ..Control::stalling(1) };
        issuer.timeline.insert(
            issuer.timeline.words.load_local(regs, depth).with_control(control),
            origin,
            earliest,
        );
        issuer.wait_for(barrier.into());
    }
}

/// Where a slot is free, if R1 is a stack pointer. The spills of an earlier split keep theirs.
fn find_stack(function: &Function) -> Option<Stack> {
    let loads_stack_top = |instr: Decoded| {
        instr.overwrites && instr.instr().operands().any(|operand| matches!(operand.value, Value::Constant(constant) if constant.bank == Bank::Numbered(0)))
    };
    let mut prologue = function.instrs.iter().take_while(|instr| instr.flow == Flow::Next);
    let first_write = prologue.position(|instr| instr.writes().contains(Reg::STACK_POINTER));
    let set_up = first_write.filter(|&index| loads_stack_top(function.instrs.at(index)));
    if function.is_kernel && set_up.is_none() {
        return None;
    }
    let stores = function
        .instrs
        .iter()
        .filter(|instr| instr.op == Op::Stl)
        .flat_map(|store| store.instr().operands());
    let lowest = stores.fold(0, |lowest, operand| match operand.value {
        Value::Address(address) if address.base == Some(Reg::STACK_POINTER) => {
            lowest.min(address.offset)
        }
        _ => lowest,
    });
    let depth = u16::try_from(lowest.unsigned_abs().next_multiple_of(8) + 8).ok()?;
    (depth <= AREA).then_some(Stack { depth, set_up })
}

/// From sm_90 a kernel that has no use for its stack pointer loads it with no barrier.
fn wait_for_stack_pointer(issuer: &mut Issuer, load: usize, spare: Barrier) {
    let original = issuer.function.instrs.at(load);
    if original.unit.is_scoreboarded() && original.control().write_barrier.is_none() {
        let draft = &mut issuer.timeline.draft;
        let at = draft.instrs[load].index();
        let control = draft.word(at).control();
        let barrier = control.write_barrier.unwrap_or(spare);
        draft.set_control(at, Control { write_barrier: Some(barrier), ..control });
        issuer.wait_for(barrier.into());
    }
}

/// The registers of `pool` that the steps `ahead` leave alone for longest.
fn needed_last(issuer: &Issuer, pool: RegSet, ahead: &[Step], width: u8) -> Option<Span> {
    let mut candidates = pool - issuer.in_flight.stuck();
    let mut best = None;
    for step in ahead.iter().take(LOOKAHEAD) {
        candidates -= step.instr.read_set() | step.instr.write_set();
        let idle = spans(candidates - issuer.in_flight.owned(), width).next();
        match idle.or_else(|| spans(candidates, width).next()) {
            Some(span) => best = Some(span),
            None => break,
        }
    }
    best
}
