//! Builds a section's dataflow graph in one pass over its instructions.
//!
//! Forward branches carry the registers to their target. Backward ones carry nothing, as no sequence
//! is told by what goes round a loop. A mistake here can mislabel a site, but never break code.

use rustc_hash::FxHashMap;

use super::graph::{Graph, Input, Kind, Magnitude, Node, NodeId, Operation};
use super::registers::Registers;
use super::section::Section;
use super::subroutines::Routine;
use super::values::Value;
use crate::isa::{
    self, Access, Flow, Guard, Instr, Offset, Op, Operand, Reg, RegFile, RegList, RegSet,
    SpecialRegister,
};

/// How many of a loop's constants are checked, which keeps deeply nested loops linear.
const MAX_LOOP_CONSTANTS: usize = 1024;

pub fn trace(section: &Section) -> Graph {
    let subroutines = section.routines.iter().skip(1);
    let mut tracer = Tracer {
        section,
        clobbers: subroutines.map(|r| (r.range.start, written_by(section, r))).collect(),
        nodes: Vec::new(),
        registers: Registers::new(),
        spills: FxHashMap::default(),
        held_constants: Vec::new(),
        at: Offset(0),
    };
    section.routines.iter().filter(|r| r.sequence.is_none()).for_each(|r| tracer.routine(r));
    Graph { nodes: tracer.nodes, forks: tracer.registers.forks }
}

fn written_by(section: &Section, routine: &Routine) -> RegSet {
    let mut written = RegSet::EMPTY;
    for instr in section.words(routine).filter_map(|(_, word)| Instr::decode(word, section.target))
    {
        instr.effects().writes.spans().iter().for_each(|span| written.extend(span.iter()));
    }
    written
}

struct Tracer<'a> {
    section: &'a Section<'a>,
    /// What the subroutine at each offset writes.
    clobbers: FxHashMap<Offset, RegSet>,
    nodes: Vec<Node>,
    registers: Registers,
    /// By offset from the stack pointer.
    spills: FxHashMap<i32, Value>,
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
        let mut falls_in = true;
        for (offset, word) in self.section.words(routine) {
            self.at = offset;
            self.registers.arrive(offset, falls_in);
            falls_in = true;
            let instr = Instr::decode(word, self.section.target);
            let Some(instr) = instr.filter(|instr| instr.guard() != Guard::Never) else { continue };
            self.registers.set_guard(instr.guard());
            if instr.flow() != Flow::Next {
                falls_in = instr.may_fall_through();
                self.control_flow(&instr);
            } else if self.copy(&instr).is_none() {
                self.compute(&instr);
            }
        }
    }

    fn control_flow(&mut self, instr: &Instr) {
        let target = instr.displacement().map(|by| i64::from(self.at.next().bytes()) + by);
        let target = target.and_then(|target| u32::try_from(target).ok()).map(Offset);
        let clobbered = match (instr.flow(), target) {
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
        clobbered.iter().for_each(|reg| self.registers.write(reg, Value::Nothing));
    }

    /// Takes back the constants that were set before the loop, in registers that it overwrites.
    fn close_loop(&mut self, head: Offset) {
        for held in self.held_constants.iter().rev().take(MAX_LOOP_CONSTANTS) {
            let node = &mut self.nodes[held.node];
            if node.offset < head {
                break;
            }
            if held.written_at < head && self.registers.last_write(held.reg) >= head {
                node.inputs[held.input] = Input::Variable(Value::Opaque);
            }
        }
    }

    /// Carries out a move, a load of a literal, a spill or a refill. `None` if it is none of them.
    #[inline]
    fn copy(&mut self, instr: &Instr) -> Option<()> {
        let mut operands = instr.operands();
        let (to, from) = match instr.op() {
            Op::Mov | Op::Umov | Op::Cs2r | Op::Ldc | Op::Uldc | Op::Ldcu | Op::Ldl | Op::Stl => {
                (operands.next()?, operands.next()?)
            }
            // With a factor of zero.
            Op::Imad | Op::Hfma2 if instr.register_in(isa::Role::A).is_none() => {
                (operands.next()?, operands.rfind(is_data)?)
            }
            _ => return None,
        };
        let width = if instr.op() == Op::Stl { from.width } else { to.width };
        for word in 0..width {
            let value = self.read(from, word);
            match to.value {
                isa::Value::Register(_, Some(first)) => {
                    self.registers.write(first.plus(word.into())?, value);
                }
                _ => drop(self.spills.insert(stack_slot(to, word)?, value)),
            }
        }
        Some(())
    }

    #[inline]
    fn compute(&mut self, instr: &Instr) {
        let effects = instr.effects();
        let Some(first) = effects.writes.spans().first() else { return };
        let value = match Operation::of(instr) {
            Some(operation) => self.arithmetic(operation, instr),
            None if effects.writes.spans().len() == 1
                && !self.registers.holds_data(first.first) =>
            {
                Value::Opaque
            }
            None if instr.is_pure() || instr.op() == Op::R2ur => self.mix(instr, &effects.reads),
            None => Value::Opaque,
        };
        for span in effects.writes.spans() {
            span.iter().for_each(|reg| self.registers.write(reg, value));
        }
    }

    fn arithmetic(&mut self, operation: Operation, instr: &Instr) -> Value {
        let (node, held_before) = (self.nodes.len(), self.held_constants.len());
        let mut inputs = [Input::Variable(Value::Nothing); 3];
        for (input, operand) in instr.operands().skip(1).filter(is_data).take(3).enumerate() {
            inputs[input] = self.input(operation, operand);
            if let (Input::Constant(_), isa::Value::Register(_, Some(reg))) =
                (inputs[input], operand.value)
            {
                let written_at = self.registers.last_write(reg);
                self.held_constants.push(HeldConstant { node, input, reg, written_at });
            }
        }
        // Changes of sign and rescalings come and go with what the compiler knows of the argument.
        if let [Input::Variable(value), Input::Constant(constant), _]
        | [Input::Constant(constant), Input::Variable(value), _] = inputs
            && (operation.is(Kind::Add) && constant == Magnitude::ZERO
                || operation.is(Kind::Multiply) && constant.is_rescaling())
        {
            self.held_constants.truncate(held_before);
            return value;
        }
        self.nodes.push(Node { offset: self.at, operation, inputs });
        Value::Result(NodeId(node as u32))
    }

    #[inline]
    fn input(&self, operation: Operation, operand: Operand) -> Input {
        let high = self.read(operand, operand.width - 1);
        let Value::Constant(high_bits) = high else { return Input::Variable(high) };
        let double = |low: u32| f64::from_bits(u64::from(high_bits) << 32 | u64::from(low));
        Input::Constant(Magnitude::of(match (operand.value, self.read(operand, 0)) {
            _ if !operation.is_double() => f32::from_bits(high_bits).into(),
            (isa::Value::Immediate(bits), _) => f64::from_bits(bits),
            (_, Value::Constant(low)) => double(low),
            _ => return Input::Variable(Value::Opaque),
        }))
    }

    /// The result of a select, a conversion or an integer operation.
    #[inline]
    fn mix(&mut self, instr: &Instr, reads: &RegList) -> Value {
        use Op::*;
        let mut mixed = match instr.op() {
            Fsel | Ufsel | Sel | Usel | Fmnmx | Ufmnmx | F2f | Uf2f | R2ur => Value::Nothing,
            _ => Value::Bits,
        };
        for high in reads.spans().iter().filter_map(|span| span.iter().last()) {
            match self.registers.read(high) {
                Value::Constant(_) => {}
                _ if !self.registers.holds_data(high) => {}
                value => mixed = self.registers.forks.join(mixed, value),
            }
        }
        if mixed == Value::Nothing { Value::Opaque } else { mixed }
    }

    /// One 32-bit word of an operand.
    #[inline]
    fn read(&self, operand: Operand, word: u8) -> Value {
        let known = match operand.value {
            isa::Value::Register(_, Some(first)) => isa::Span { first, count: operand.width }
                .iter()
                .nth(word.into())
                .map(|reg| self.registers.read(reg)),
            isa::Value::Register(_, None) | isa::Value::Special(SpecialRegister::ZERO) => {
                Some(Value::Constant(0))
            }
            isa::Value::Immediate(bits) => {
                Some(Value::Constant(bits.unbounded_shr(32 * u32::from(word)) as u32))
            }
            isa::Value::Constant(constant) => {
                self.section.literal(self.at, constant, word).map(Value::Constant)
            }
            _ => stack_slot(operand, word).and_then(|slot| self.spills.get(&slot).copied()),
        };
        known.unwrap_or(Value::Opaque)
    }
}

/// Whether it is a source, and no predicate.
fn is_data(operand: &Operand) -> bool {
    use RegFile::{Predicate, UniformPredicate};
    operand.access == Access::Read
        && operand.width > 0
        && !matches!(operand.value, isa::Value::Register(Predicate | UniformPredicate, _))
}

fn stack_slot(operand: Operand, word: u8) -> Option<i32> {
    let isa::Value::Address(address) = operand.value else { return None };
    (address.base == Some(Reg::STACK_POINTER)).then(|| address.offset + 4 * i32::from(word))
}
