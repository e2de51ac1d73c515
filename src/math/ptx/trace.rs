//! Builds a PTX function's dataflow graph in one pass over its instructions.
//!
//! Compilers write a register twice only to join two paths. So outside the block that wrote it
//! last, a register holds all that any block has left in it.

use rustc_hash::FxHashMap;

use super::body::{Function, Instruction, Name, Operand, Rounding};
use super::order;
use crate::math::graph::{Format, Graph, Input, Kind, Node, NodeId, Operation};
use crate::math::values::Value;

pub fn trace(function: &Function) -> Graph {
    let unwritten =
        Register { block: 0, last: Value::NOTHING, earlier: Value::NOTHING, writes_left: 0 };
    let mut tracer = Tracer {
        function,
        graph: Graph::default(),
        registers: vec![unwritten; function.names()],
        literals: Vec::new(),
        literal_ids: FxHashMap::default(),
        block: 0,
    };
    for instr in &function.instructions {
        written_by(function, instr).for_each(|name| tracer.registers[name.0].writes_left += 1);
    }
    for block in order::blocks(function) {
        tracer.block += 1;
        function.instructions[block].iter().for_each(|instr| tracer.execute(instr));
    }
    tracer.graph
}

fn written_by(function: &Function, instr: &Instruction) -> impl Iterator<Item = Name> {
    function.destinations(instr).iter().filter_map(|operand| match operand {
        Operand::Name(name) => Some(*name),
        _ => None,
    })
}

#[derive(Clone, Copy)]
struct Register {
    /// The one that wrote it last, counted from 1.
    block: usize,
    last: Value,
    /// What the blocks before that one left in it.
    earlier: Value,
    writes_left: usize,
}

struct Tracer<'a> {
    function: &'a Function<'a>,
    graph: Graph,
    registers: Vec<Register>,
    /// A register here is as wide as its value, so a `Value::Constant` is an index into these.
    literals: Vec<u64>,
    literal_ids: FxHashMap<u64, u32>,
    block: usize,
}

impl Tracer<'_> {
    fn execute(&mut self, instr: &Instruction) {
        let sources = self.function.sources(instr);
        let is_unpacking = self.function.destinations(instr).len() > 1;
        let value = match (instr.opcode, sources) {
            _ if let Some(operation) = operation(instr) => self.arithmetic(operation, instr),
            (b"mov", &[source]) if is_unpacking => self.mix(&[source], Value::NOTHING),
            (b"mov", &[source]) => self.read(source),
            (b"neg" | b"abs", &[source]) if instr.format.is_some() => self.read(source),
            // Of a double, only the high word is followed.
            (b"mov", &[_, high]) => self.mix(&[high], Value::NOTHING),
            (b"selp", &[a, b, _]) | (b"slct", &[a, b, _]) => self.mix(&[a, b], Value::NOTHING),
            (b"cvt" | b"min" | b"max", _) if instr.format.is_some() => {
                self.mix(sources, Value::NOTHING)
            }
            (b"ld", [Operand::Returned]) | (b"setp" | b"testp", _) => Value::NOTHING,
            (b"shfl" | b"ld" | b"ldu" | b"atom" | b"tex" | b"mma" | b"wgmma" | b"call", _) => {
                Value::OPAQUE
            }
            _ => self.mix(sources, Value::BITS),
        };
        for name in written_by(self.function, instr) {
            self.write(name, value, instr.is_guarded);
        }
    }

    fn arithmetic(&mut self, operation: Operation, instr: &Instruction) -> Value {
        let mut inputs = [Input::Variable(Value::NOTHING); 3];
        let sources = self.function.sources(instr).iter().take(operation.roles().len());
        for (input, &source) in inputs.iter_mut().zip(sources) {
            *input = match self.read(source) {
                Value::Constant(id) => {
                    Input::Constant(operation.format().magnitude(self.literals[id as usize]))
                }
                value => Input::Variable(value),
            };
        }
        let may_fuse = instr.rounding == Rounding::Unnamed && instr.is_arithmetic();
        let node = Node { at: instr.start, operation, inputs, may_fuse };
        self.graph.nodes.push(node);
        Value::Result(NodeId(self.graph.nodes.len() as u32 - 1))
    }

    /// The result of a select, a conversion or an integer operation, which adds `own` to its sources.
    fn mix(&mut self, sources: &[Operand], own: Value) -> Value {
        let mut mixed = own;
        for &source in sources {
            match self.read(source) {
                Value::Constant(_) => {}
                Value::OPAQUE if own == Value::BITS => {}
                value => mixed = self.graph.forks.join(mixed, value),
            }
        }
        if mixed == Value::NOTHING { Value::OPAQUE } else { mixed }
    }

    fn read(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Literal(bits) => {
                Value::Constant(*self.literal_ids.entry(bits).or_insert_with(|| {
                    self.literals.push(bits);
                    self.literals.len() as u32 - 1
                }))
            }
            Operand::Name(name) => self.read_register(name),
            Operand::Returned | Operand::Other => Value::OPAQUE,
        }
    }

    fn read_register(&mut self, name: Name) -> Value {
        let register = &mut self.registers[name.0];
        match register.block {
            0 => Value::OPAQUE,
            block if block == self.block => register.last,
            _ => {
                let earlier = std::mem::replace(&mut register.earlier, Value::NOTHING);
                register.last = self.graph.forks.join(earlier, register.last);
                match register.last {
                    // It may only be the first value of a loop's variable.
                    Value::Constant(_) if register.writes_left > 0 => Value::OPAQUE,
                    value => value,
                }
            }
        }
    }

    fn write(&mut self, name: Name, mut value: Value, is_guarded: bool) {
        let forks = &mut self.graph.forks;
        let register = &mut self.registers[name.0];
        if register.block != self.block {
            register.earlier = forks.join(register.earlier, register.last);
            register.last = register.earlier;
        }
        if is_guarded {
            value = forks.join(register.last, value);
        }
        (register.block, register.last) = (self.block, value);
        register.writes_left -= 1;
    }
}

fn operation(instr: &Instruction) -> Option<Operation> {
    let kind = match instr.opcode {
        b"fma" | b"mad" => Kind::Fma,
        b"mul" => Kind::Multiply,
        b"add" | b"sub" => Kind::Add,
        b"cvt" if instr.rounding == Rounding::ToWholeNumber => Kind::Round,
        b"rcp" => Kind::Reciprocal,
        b"rsqrt" => Kind::ReciprocalRoot,
        b"ex2" => Kind::Exponential,
        b"lg2" => Kind::Logarithm,
        b"sqrt" | b"sin" | b"cos" | b"tanh" => Kind::OtherApproximation,
        b"div" => Kind::Divide,
        b"set" if instr.format == Some(Format::Half) => Kind::Compare,
        _ => return None,
    };
    let is_directed = instr.rounding == Rounding::Directed;
    Some(Operation::new(kind, instr.format?, is_directed, instr.saturates))
}
