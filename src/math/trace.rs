//! Builds a section's dataflow graph in one pass over its instructions.
//!
//! Forward branches carry the registers to their target. Backward ones carry nothing, as no sequence
//! is told by what goes round a loop. A mistake here can mislabel a site, but never break code.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Input, Magnitude, Node};
use super::idioms::{CORRECTION, is_correction};
use super::operation::Operation;
use super::registers::Registers;
use super::section::Section;
use super::subroutines::Routine;
use super::values::Traced;
use crate::isa::{
    Decoded, Flow, Guard, Modifier, Offset, Op, Program, Reg, RegFile, RegSet, Role,
    SpecialRegister, Value,
};

/// How many of a loop's constants are checked, which keeps deeply nested loops linear.
const MAX_LOOP_CONSTANTS: usize = 1024;

pub fn trace(section: &Section) -> Graph {
    let subroutines = section.routines.iter().skip(1);
    let mut tracer = Tracer {
        section,
        clobbers: subroutines.map(|r| (r.range.start, written_by(section, r))).collect(),
        graph: Graph { nodes: Vec::with_capacity(section.len() / 3), ..Graph::default() },
        registers: Registers::new(section.len()),
        spills: FxHashMap::default(),
        held_constants: Vec::new(),
        at: Offset(0),
    };
    section.routines.iter().filter(|r| r.sequence.is_none()).for_each(|r| tracer.routine(r));
    Graph { forks: tracer.registers.forks, ..tracer.graph }
}

fn written_by(section: &Section, routine: &Routine) -> RegSet {
    let mut written = RegSet::EMPTY;
    section.visit_known_runs(routine, |_, program, run| {
        program.slice(run).for_each(|instr| written |= instr.write_set());
    });
    written
}

struct Tracer<'a> {
    section: &'a Section<'a>,
    /// What the subroutine at each offset writes.
    clobbers: FxHashMap<Offset, RegSet>,
    /// Its forks are with the registers until the end.
    graph: Graph,
    registers: Registers,
    /// By offset from the stack pointer.
    spills: FxHashMap<i32, Traced>,
    held_constants: Vec<HeldConstant>,
    at: Offset,
}

/// A constant input that came from a register, and so may only be the first value of a variable.
struct HeldConstant {
    node: usize,
    input: usize,
    reg: Reg,
    written_at: Offset,
}

impl Tracer<'_> {
    fn routine(&mut self, routine: &Routine) {
        self.registers.enter_routine();
        self.section.visit_known_runs(routine, |start, program, run| self.run(start, program, run));
    }

    #[inline(never)]
    fn run(&mut self, start: Offset, program: &Program, run: Range<usize>) {
        let (mut next, mut falls_in) = (start, true);
        for instr in program.slice(run) {
            (self.at, next) = (next, next.next());
            self.registers.arrive(self.at, falls_in);
            falls_in = instr.may_fall_through;
            match instr.guard {
                Guard::Never => continue,
                guard => self.registers.set_guard(guard),
            }
            match instr.flow {
                Flow::Next => self.execute(instr),
                _ => self.control_flow(instr),
            }
        }
    }

    #[inline(never)]
    fn control_flow(&mut self, instr: Decoded) {
        let target = instr.instr().displacement().map(|by| i64::from(self.at.next().bytes()) + by);
        let target = target.and_then(|target| u32::try_from(target).ok()).map(Offset);
        let clobbered = match (instr.flow, target) {
            (Flow::Call, Some(target)) if let Some(&written) = self.clobbers.get(&target) => {
                written
            }
            // A call to a mere label is a far jump.
            (Flow::Branch | Flow::Call, Some(target)) if target > self.at => {
                return self.registers.branch_forwards(target);
            }
            (Flow::Branch, Some(head)) => return self.close_loop(head),
            // The calling convention has the result here.
            (Flow::AbsoluteCall | Flow::IndirectCall, _) => RegSet::range(RegFile::General, 4..8),
            _ => return,
        };
        clobbered.iter().for_each(|reg| self.registers.write(reg, Traced::RETURNED));
    }

    /// Takes back the constants that were set before the loop, in registers that it overwrites.
    fn close_loop(&mut self, head: Offset) {
        for held in self.held_constants.iter().rev().take(MAX_LOOP_CONSTANTS) {
            let node = &mut self.graph.nodes[held.node];
            if node.at < head.bytes() as usize {
                break;
            }
            if held.written_at < head && self.registers.last_write(held.reg) >= head {
                node.inputs[held.input] = Input::Variable(Traced::OPAQUE);
            }
        }
    }

    #[inline]
    fn execute(&mut self, instr: Decoded) {
        use Op::*;
        if instr.writes().len() == 0 {
            if instr.op == Stl && instr.reads().contains(Reg::STACK_POINTER) {
                self.spill(instr);
            }
            return;
        }
        let value = match instr.op {
            Mov | Umov | Cs2r | Ldc | Uldc | Ldcu | Ldl => {
                return self.copy(instr, operand(instr, Role::B, 1));
            }
            // With a factor of zero these are moves too.
            Imad | Hfma2 if instr.register_in(Role::A).is_none() => {
                return self.copy(instr, operand(instr, Role::C, 3));
            }
            Fsetp | Dsetp | Isetp | Uisetp | Plop3 | Fchk => Traced::OPAQUE,
            Fsel | Ufsel | Sel | Usel | Fmnmx | Ufmnmx | F2f | Uf2f | R2ur => {
                self.mix(instr, Traced::NOTHING)
            }
            Hset2 if instr.instr().has(Modifier::Eq) => Traced::TRUTH,
            Hadd2 if instr.instr().has(Modifier::F32) => {
                self.graph.add(Node::start(self.at.bytes() as usize, Operation::WIDEN))
            }
            Prmt if self.only_moves_truths(instr) => Traced::TRUTH,
            Hfma2 if self.is_correction(instr) => {
                self.graph.named.push((self.at.bytes() as usize, CORRECTION));
                Traced::OPAQUE
            }
            Lop3 | Ulop3 if let Some(operation) = self.masking(instr) => {
                self.graph.add(Node::start(self.at.bytes() as usize, operation))
            }
            _ if let Some(operation) = Operation::of(instr) => self.arithmetic(operation, instr),
            _ if instr.is_pure => self.mix(instr, Traced::BITS),
            _ => Traced::OPAQUE,
        };
        instr.writes().iter().for_each(|reg| self.registers.write(reg, value));
    }

    #[inline(always)]
    fn copy(&mut self, instr: Decoded, (from, _): Operand) {
        let last = instr.writes().operand_ends().next();
        for (word, reg) in (0..).zip(instr.writes().iter()) {
            self.registers.write(reg, self.read(from, word));
            if Some(reg) == last {
                break;
            }
        }
    }

    #[inline(never)]
    fn spill(&mut self, instr: Decoded) {
        let [(address, _), (data, width)] =
            [0, 1].map(|position| operand(instr, Role::B, position));
        for word in 0..width {
            self.spills.extend(stack_slot(address, word).zip(Some(self.read(data, word))));
        }
    }

    #[inline(never)]
    fn arithmetic(&mut self, operation: Operation, instr: Decoded) -> Traced {
        let (node, held_before) = (self.graph.nodes.len(), self.held_constants.len());
        let mut inputs = [Input::Variable(Traced::NOTHING); 3];
        for (input, &role) in operation.roles().iter().enumerate() {
            let high = instr
                .register_in(role)
                .map(|(first, width)| first.further(width.saturating_sub(1)));
            inputs[input] = match high.map(|reg| self.registers.read(reg)) {
                Some(Traced::Constant(_)) | None => {
                    self.take_input(operation, operand(instr, role, 1 + input), input)
                }
                Some(value) => Input::Variable(value),
            };
        }
        let at = self.at.bytes() as usize;
        let value = self.graph.add(Node { at, may_fuse: false, operation, inputs });
        if self.graph.nodes.len() == node {
            self.held_constants.truncate(held_before);
        }
        value
    }

    /// Input number `input` of the next node, which may be a constant.
    #[inline(never)]
    fn take_input(&mut self, operation: Operation, operand: Operand, input: usize) -> Input {
        let taken = self.input(operation, operand);
        if let (Input::Constant(_), Value::Register(_, Some(reg))) = (taken, operand.0) {
            let (node, written_at) = (self.graph.nodes.len(), self.registers.last_write(reg));
            self.held_constants.push(HeldConstant { node, input, reg, written_at });
        }
        taken
    }

    fn is_correction(&self, instr: Decoded) -> bool {
        let factor = |role, position| self.read(operand(instr, role, position).0, 0);
        is_correction([factor(Role::A, 1), factor(Role::B, 2)])
    }

    fn only_moves_truths(&self, instr: Decoded) -> bool {
        let read = || instr.reads().operand_ends().map(|reg| self.registers.read(reg));
        read().any(|value| value == Traced::TRUTH)
            && read().all(|value| matches!(value, Traced::TRUTH | Traced::Constant(_)))
    }

    fn masking(&self, instr: Decoded) -> Option<Operation> {
        let immediate = Operation::masking(instr.word().immediate());
        immediate.or_else(|| {
            instr.reads().operand_ends().find_map(|reg| match self.registers.read(reg) {
                Traced::Constant(word) => Operation::masking(word),
                _ => None,
            })
        })
    }

    #[inline]
    fn input(&self, operation: Operation, (operand, width): Operand) -> Input {
        let high = self.read(operand, width.saturating_sub(1));
        let Traced::Constant(high_bits) = high else { return Input::Variable(high) };
        Input::Constant(Magnitude::of(match operand {
            _ if !operation.is_double() => f32::from_bits(high_bits).into(),
            Value::Immediate(bits) => f64::from_bits(bits),
            _ if let Traced::Constant(low) = self.read(operand, 0) => {
                f64::from_bits(u64::from(high_bits) << 32 | u64::from(low))
            }
            _ => return Input::Variable(Traced::OPAQUE),
        }))
    }

    /// The result of a select, a conversion or an integer operation, which adds `own` to its sources.
    #[inline(always)]
    fn mix(&mut self, instr: Decoded, own: Traced) -> Traced {
        let mut mixed = own;
        for high in instr.reads().operand_ends() {
            match self.registers.read(high) {
                Traced::Constant(_) | Traced::RETURNED => {}
                Traced::OPAQUE if own == Traced::BITS || !self.registers.holds_data(high) => {}
                value => mixed = self.registers.forks.join(mixed, value),
            }
        }
        if matches!(mixed, Traced::NOTHING | Traced::TRUTH) { Traced::OPAQUE } else { mixed }
    }

    /// One 32-bit word of an operand.
    #[inline]
    fn read(&self, operand: Value, word: u8) -> Traced {
        match operand {
            Value::Register(_, Some(first)) => self.registers.read(first.further(word)),
            _ => self.read_other(operand, word),
        }
    }

    fn read_other(&self, operand: Value, word: u8) -> Traced {
        let known = match operand {
            Value::Register(_, None) | Value::Special(SpecialRegister::ZERO) => {
                Some(Traced::Constant(0))
            }
            Value::Immediate(bits) => {
                Some(Traced::Constant(bits.unbounded_shr(32 * u32::from(word)) as u32))
            }
            Value::Constant(constant) => {
                self.section.literal(self.at, constant, word).map(Traced::Constant)
            }
            _ => stack_slot(operand, word).and_then(|slot| self.spills.get(&slot).copied()),
        };
        known.unwrap_or(Traced::OPAQUE)
    }
}

/// A value and its width.
type Operand = (Value, u8);

/// Most are general registers, which are quicker to find by their role than by their position.
/// One that the instruction lacks reads as zero.
#[inline]
fn operand(instr: Decoded, role: Role, position: usize) -> Operand {
    match instr.register_in(role) {
        Some((reg, width)) => (Value::Register(RegFile::General, Some(reg)), width),
        None => instr
            .instr()
            .operand_value(position)
            .unwrap_or((Value::Register(RegFile::General, None), 1)),
    }
}

fn stack_slot(operand: Value, word: u8) -> Option<i32> {
    let Value::Address(address) = operand else { return None };
    (address.base == Some(Reg::STACK_POINTER)).then(|| address.offset + 4 * i32::from(word))
}
