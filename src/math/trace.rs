//! Builds a section's dataflow graph in one pass over its instructions.
//!
//! Forward branches carry the registers to their target, and backward ones are ignored: no sequence
//! is told by what a loop carries round. Mistakes here can only mislabel a site, never break code.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Input, Kind, Magnitude, Node, NodeId, Operation};
use super::signature::Signatures;
use super::subroutines::{Routine, routines};
use super::values::{Condition, Value};
use crate::cubin::{self, Code, Cubin, SectionKind};
use crate::isa::{
    self, Access, Bank, Field, Flow, Guard, Instr, Modifier, Offset, Op, Operand, Reg, RegFile,
    RegSet, SpecialRegister, Target, Word,
};

/// The constant bank in which the compiler keeps literals.
const LITERAL_BANK: u8 = 2;
const IMMEDIATE: Field = Field::bits(32, 63);
/// Bounds the memory that a section with very many open branches takes.
const MAX_OPEN_BRANCHES: usize = 256;

pub struct Section<'a> {
    code: &'a Code<'a>,
    target: &'a Target,
    literals: &'a [u8],
    routines: Vec<Routine>,
}

impl<'a> Section<'a> {
    pub fn new(cubin: &'a Cubin, code: &'a Code, target: &'a Target) -> Self {
        let mut companions = code.companions.iter().map(|&id| cubin.section(id));
        let literals =
            companions.find(|section| section.kind == SectionKind::Constant(LITERAL_BANK));
        let literals = literals.map_or(&[][..], |section| section.bytes);
        Self { code, target, literals, routines: routines(code) }
    }

    pub fn routine_at(&self, offset: Offset) -> Option<&Routine> {
        self.routines.get(self.routines.partition_point(|routine| routine.range.end <= offset))
    }

    /// A quick test that spares most sections the tracing: every inlined sequence has a MUFU, an
    /// FCHK, an FRND or one of the library's own constants.
    pub fn may_hold(&self, signatures: &Signatures) -> bool {
        let (mut approximations, mut integer_divisions) = (0, 0);
        for word in self.code.words() {
            if signatures.has_constant_word(word.get(IMMEDIATE) as u32) {
                return true;
            }
            let rounds_up =
                || Instr::decode(word, self.target).is_some_and(|i| i.has(Modifier::Rp));
            match Op::peek(word, self.target) {
                Some(Op::Mufu | Op::Fchk | Op::Frnd | Op::Ufrnd) => approximations += 1,
                // Each feeds the MUFU of an integer division, which has no fused operation.
                Some(Op::I2f) if rounds_up() => integer_divisions += 1,
                _ => {}
            }
        }
        approximations > integer_divisions
            || cubin::words(self.literals).any(|word| signatures.has_constant_word(word))
    }

    pub fn trace(&self) -> Graph {
        let mut tracer = Tracer {
            section: self,
            clobbers: self
                .routines
                .iter()
                .skip(1)
                .map(|r| (r.range.start, self.writes(r)))
                .collect(),
            graph: Graph::default(),
            registers: Registers::new(self.code.registers),
            predicate_versions: [0; Reg::COUNT],
            condition: None,
            spills: FxHashMap::default(),
            open_branches: BTreeMap::new(),
        };
        self.routines.iter().filter(|r| r.sequence.is_none()).for_each(|r| tracer.routine(r));
        tracer.graph
    }

    fn words(&self, routine: &Routine) -> impl Iterator<Item = (Offset, Word)> {
        let (start, end) = (routine.range.start, routine.range.end);
        let words = Word::all_in(&self.code.bytes[start.bytes() as usize..end.bytes() as usize]);
        (start.index()..).map(Offset::of).zip(words)
    }

    fn writes(&self, routine: &Routine) -> RegSet {
        let instrs = self.words(routine).filter_map(|(_, word)| Instr::decode(word, self.target));
        instrs.fold(RegSet::EMPTY, |all, instr| all | instr.effects().writes.set())
    }
}

/// The uniform registers, then as many general ones as the section has.
#[derive(Clone)]
struct Registers(Box<[Value]>);

impl Registers {
    const UNIFORM: usize = 96;

    fn new(general: u8) -> Self {
        Self(vec![Value::Opaque; Self::UNIFORM + usize::from(general)].into())
    }

    #[inline]
    fn slot(&mut self, reg: Reg) -> Option<&mut Value> {
        let number = usize::from(reg.number());
        match reg.file() {
            RegFile::General => self.0.get_mut(Self::UNIFORM + number),
            RegFile::Uniform => self.0.get_mut(number),
            _ => None,
        }
    }
}

struct Tracer<'a> {
    section: &'a Section<'a>,
    /// What the subroutine at each offset writes.
    clobbers: FxHashMap<Offset, RegSet>,
    graph: Graph,
    registers: Registers,
    /// Where each predicate was last written.
    predicate_versions: [u32; Reg::COUNT],
    /// The guard of the current instruction.
    condition: Option<Condition>,
    /// By offset from the stack pointer.
    spills: FxHashMap<i32, Value>,
    open_branches: BTreeMap<Offset, Registers>,
}

impl Tracer<'_> {
    fn routine(&mut self, routine: &Routine) {
        self.registers.0.fill(Value::Opaque);
        self.open_branches.clear();
        let mut falls_through = true;
        for (offset, word) in self.section.words(routine) {
            if let Some(entry) = self.open_branches.first_entry().filter(|e| *e.key() <= offset) {
                let before = std::mem::replace(&mut self.registers, entry.remove());
                if falls_through {
                    merge(&mut self.graph, &mut self.registers, &before);
                }
            }
            let instr = Instr::decode(word, self.section.target);
            falls_through = instr.is_none_or(|instr| instr.may_fall_through());
            if let Some(instr) = instr {
                self.instruction(offset, &instr);
            }
        }
    }

    fn instruction(&mut self, offset: Offset, instr: &Instr) {
        self.condition = match instr.guard() {
            Guard::Always => None,
            Guard::Never => return,
            Guard::If { predicate, negated } => {
                Some(Condition { version: self.predicate_versions[predicate.index()], negated })
            }
        };
        if instr.flow() != Flow::Next {
            return self.control_flow(offset, instr);
        }
        if self.copy(instr).is_some() {
            return;
        }
        let effects = instr.effects();
        let value = match Operation::of(instr) {
            Some(operation) => self.arithmetic(offset, operation, instr),
            None if instr.is_pure() || instr.op() == Op::R2ur => self.mix(instr, &effects.reads),
            None => Value::Opaque,
        };
        for (nth, reg) in (0..).zip(effects.writes.spans().iter().flat_map(|span| span.iter())) {
            self.predicate_versions[reg.index()] = offset.bytes().wrapping_add(nth);
            self.write(reg, value);
        }
    }

    fn control_flow(&mut self, offset: Offset, instr: &Instr) {
        let target = instr.displacement().map(|by| i64::from(offset.next().bytes()) + by);
        let target = target.and_then(|target| u32::try_from(target).ok()).map(Offset);
        match (instr.flow(), target) {
            (Flow::Call, Some(target)) if let Some(&writes) = self.clobbers.get(&target) => {
                writes.iter().for_each(|reg| self.write(reg, Value::Nothing));
            }
            // A call to a mere label is a far jump.
            (Flow::Branch | Flow::Call, Some(target)) if target > offset => {
                if let Some(there) = self.open_branches.get_mut(&target) {
                    merge(&mut self.graph, there, &self.registers);
                } else if self.open_branches.len() < MAX_OPEN_BRANCHES {
                    self.open_branches.insert(target, self.registers.clone());
                }
            }
            (Flow::AbsoluteCall | Flow::IndirectCall, _) => {
                let results = RegSet::range(RegFile::General, 4..8);
                results.iter().for_each(|reg| self.write(reg, Value::Nothing));
            }
            _ => {}
        }
    }

    /// Carries out a move, a load of a literal, a spill or a refill. `None` if it is none of them.
    fn copy(&mut self, instr: &Instr) -> Option<()> {
        let is_zero = |operand: Operand| matches!(operand.value, isa::Value::Register(_, None));
        let mut operands = instr.operands();
        let (to, from) = match instr.op() {
            Op::Mov | Op::Umov | Op::Cs2r | Op::Ldc | Op::Uldc | Op::Ldcu | Op::Ldl | Op::Stl => {
                (operands.next()?, operands.next()?)
            }
            Op::Imad | Op::Hfma2 => {
                let to = operands.next()?;
                let mut sources = operands.filter(is_data);
                sources.next().filter(|&factor| is_zero(factor))?;
                (to, sources.nth(1)?)
            }
            _ => return None,
        };
        let width = if instr.op() == Op::Stl { from.width } else { to.width };
        for word in 0..width {
            let value = self.read(from, word);
            match to.value {
                isa::Value::Register(_, Some(first)) => self.write(first.plus(word.into())?, value),
                _ => drop(self.spills.insert(stack_slot(to, word)?, value)),
            }
        }
        Some(())
    }

    fn arithmetic(&mut self, offset: Offset, operation: Operation, instr: &Instr) -> Value {
        let mut inputs = [Input::Variable(Value::Nothing); 3];
        for (input, operand) in inputs.iter_mut().zip(instr.operands().filter(is_data)) {
            let (low, high) = (self.read(operand, 0), self.read(operand, operand.width - 1));
            *input = match (operand.value, low, high) {
                (isa::Value::Immediate(bits), ..) if operation.is_double() => {
                    Input::Constant(Magnitude::of(f64::from_bits(bits)))
                }
                (_, Value::Constant(low), Value::Constant(high)) if operation.is_double() => {
                    let bits = u64::from(high) << 32 | u64::from(low);
                    Input::Constant(Magnitude::of(f64::from_bits(bits)))
                }
                (_, Value::Constant(_), Value::Constant(bits)) => {
                    Input::Constant(Magnitude::of(f32::from_bits(bits).into()))
                }
                _ => Input::Variable(high),
            };
        }
        // Changes of sign and rescalings come and go with what the compiler knows of the argument.
        if let [Input::Variable(value), Input::Constant(constant), _]
        | [Input::Constant(constant), Input::Variable(value), _] = inputs
            && (operation.is(Kind::Add) && constant == Magnitude::ZERO
                || operation.is(Kind::Multiply) && constant.is_rescaling())
        {
            return value;
        }
        self.graph.nodes.push(Node { offset, operation, inputs });
        Value::Result(NodeId(self.graph.nodes.len() as u32 - 1))
    }

    /// The result of a select, a conversion or an integer operation.
    fn mix(&mut self, instr: &Instr, reads: &isa::RegList) -> Value {
        use Op::*;
        let mut mixed = match instr.op() {
            Fsel | Ufsel | Sel | Usel | Fmnmx | Ufmnmx | F2f | Uf2f | R2ur => Value::Nothing,
            _ => Value::Bits,
        };
        for span in reads.spans() {
            match span.iter().last().and_then(|high| self.register(high)) {
                None | Some(Value::Constant(_)) => {}
                Some(value) => mixed = self.graph.forks.join(mixed, value),
            }
        }
        if mixed == Value::Nothing { Value::Opaque } else { mixed }
    }

    /// One 32-bit word of an operand.
    #[inline]
    fn read(&mut self, operand: Operand, word: u8) -> Value {
        let known = match operand.value {
            isa::Value::Register(_, None) | isa::Value::Special(SpecialRegister::ZERO) => {
                Some(Value::Constant(0))
            }
            isa::Value::Register(_, Some(first)) => {
                first.plus(word.into()).and_then(|reg| self.register(reg))
            }
            isa::Value::Immediate(bits) => {
                Some(Value::Constant(bits.unbounded_shr(32 * u32::from(word)) as u32))
            }
            isa::Value::Constant(isa::Constant {
                bank: Bank::Numbered(LITERAL_BANK),
                index: None,
                offset,
            }) => usize::try_from(offset + 4 * i32::from(word))
                .ok()
                .and_then(|at| cubin::bytes_at(self.section.literals, at))
                .map(|bytes| Value::Constant(u32::from_le_bytes(bytes))),
            _ => stack_slot(operand, word).and_then(|slot| self.spills.get(&slot).copied()),
        };
        known.unwrap_or(Value::Opaque)
    }

    #[inline]
    fn register(&mut self, reg: Reg) -> Option<Value> {
        let value = *self.registers.slot(reg)?;
        Some(self.condition.map_or(value, |condition| self.graph.forks.under(condition, value)))
    }

    #[inline]
    fn write(&mut self, reg: Reg, value: Value) {
        let Some(slot) = self.registers.slot(reg) else { return };
        *slot = match self.condition {
            Some(condition) => self.graph.forks.guarded(condition, value, *slot),
            None => value,
        };
    }
}

fn merge(graph: &mut Graph, into: &mut Registers, other: &Registers) {
    for (value, &other) in into.0.iter_mut().zip(&other.0) {
        *value = graph.forks.join(*value, other);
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
