//! Builds a PTX function's dataflow graph in one pass over its instructions.
//!
//! Compilers write a register twice only to join two paths. So outside the block that wrote it
//! last, a register holds all that any block has left in it.

use rustc_hash::FxHashMap;

use super::body::{Format, FunctionBody, Instruction, Name, PtxOperand, Rounding};
use super::order;
use crate::math::graph::{Graph, Input, Magnitude, Node};
use crate::math::idioms::{CORRECTION, is_correction};
use crate::math::operation::{Kind, Operation};
use crate::math::values::Traced;

/// The label for what a cubin holds as no site at all: before sm_90, bfloat16 has only `fma`.
const DISGUISED: &str = "only a sum or a product";

pub fn trace(function: &FunctionBody) -> Graph {
    let unwritten =
        Register { block: 0, last: Traced::NOTHING, earlier: Traced::NOTHING, writes_left: 0 };
    let mut tracer = Tracer {
        function,
        graph: Graph::default(),
        registers: vec![unwritten; function.names()],
        literals: Vec::new(),
        literal_ids: FxHashMap::default(),
        block: 0,
        loop_head: 0,
    };
    for instr in &function.instructions {
        written_by(function, instr).for_each(|name| tracer.registers[name.0].writes_left += 1);
    }
    for block in order::blocks(function) {
        tracer.block += 1;
        tracer.loop_head = block.loop_head.map_or(0, |place| place + 1);
        function.instructions[block.instructions].iter().for_each(|instr| tracer.execute(instr));
    }
    tracer.graph
}

fn written_by(function: &FunctionBody, instr: &Instruction) -> impl Iterator<Item = Name> {
    function.destinations(instr).iter().filter_map(|operand| match operand {
        PtxOperand::Name(name) => Some(*name),
        _ => None,
    })
}

#[derive(Clone, Copy)]
struct Register {
    /// The one that wrote it last, counted from 1.
    block: usize,
    last: Traced,
    /// What the blocks before that one left in it.
    earlier: Traced,
    writes_left: usize,
}

struct Tracer<'a> {
    function: &'a FunctionBody<'a>,
    graph: Graph,
    registers: Vec<Register>,
    /// A register here is as wide as its value, so a `Traced::Constant` is an index into these.
    literals: Vec<u64>,
    literal_ids: FxHashMap<u64, u32>,
    block: usize,
    loop_head: usize,
}

impl Tracer<'_> {
    fn execute(&mut self, instr: &Instruction) {
        let sources = self.function.sources(instr);
        let is_unpacking = self.function.destinations(instr).len() > 1;
        let value = match (instr.opcode, sources) {
            _ if let Some(operation) = operation(instr) => self.arithmetic(operation, instr),
            (b"fma", &[a, b, c]) => {
                let inputs = [a, b, c].map(|source| self.read(source));
                self.graph
                    .named
                    .extend(self.half_fma(instr, inputs).map(|name| (instr.start, name)));
                Traced::OPAQUE
            }
            (b"cvt", _) if instr.format == Some(Format::Half) => {
                self.graph.add(Node::start(instr.start, Operation::WIDEN))
            }
            (b"set", _) if instr.tests_equality => Traced::TRUTH,
            (b"and", &[_, PtxOperand::Literal(mask)])
                if let Some(operation) = Operation::masking(mask as u32) =>
            {
                self.graph.add(Node::start(instr.start, operation))
            }
            (b"mov", &[source]) if is_unpacking => self.mix(&[source], Traced::NOTHING),
            (b"mov", &[source]) => self.read(source),
            (b"neg" | b"abs", &[source]) if instr.format.is_some() => self.read(source),
            // Of a double, only the high word is followed.
            (b"mov", &[_, high]) => self.mix(&[high], Traced::NOTHING),
            (b"selp", &[a, b, _]) | (b"slct", &[a, b, _]) => self.mix(&[a, b], Traced::NOTHING),
            (b"cvt" | b"min" | b"max", _)
                if matches!(instr.format, Some(Format::Single | Format::Double)) =>
            {
                self.mix(sources, Traced::NOTHING)
            }
            (b"ld", [PtxOperand::Returned]) | (b"setp" | b"testp", _) => Traced::NOTHING,
            (b"shfl" | b"ld" | b"ldu" | b"atom" | b"tex" | b"mma" | b"wgmma" | b"call", _) => {
                Traced::OPAQUE
            }
            _ => self.mix(sources, Traced::BITS),
        };
        for name in written_by(self.function, instr) {
            self.write(name, value, instr.is_guarded);
        }
    }

    fn arithmetic(&mut self, operation: Operation, instr: &Instruction) -> Traced {
        let mut inputs = [Input::Variable(Traced::NOTHING); 3];
        // The compiler turns `1 / x` into this.
        let given = usize::from(instr.opcode == b"rcp" && operation.is(Kind::Divide));
        inputs[..given].fill(Input::Constant(Magnitude::of(1.0)));
        let wanted = &mut inputs[given..operation.roles().len()];
        for (input, &source) in wanted.iter_mut().zip(self.function.sources(instr)) {
            let value = self.read(source);
            *input = match self.literal(value) {
                Some(bits) if operation.is_double() => {
                    Input::Constant(Magnitude::of(f64::from_bits(bits)))
                }
                Some(bits) => Input::Constant(Magnitude::of(f32::from_bits(bits as u32).into())),
                None => Input::Variable(value),
            };
        }
        let may_fuse = instr.rounding == Rounding::Unnamed && instr.is_arithmetic();
        self.graph.add(Node { at: instr.start, may_fuse, operation, inputs })
    }

    fn half_fma(&self, instr: &Instruction, [a, b, c]: [Traced; 3]) -> Option<&'static str> {
        const SIGN: u64 = 0x8000;
        let one = if instr.format == Some(Format::Bfloat) { 0x3f80 } else { 0x3c00 };
        let is = |value, lane: u64| {
            self.literal(value)
                .is_some_and(|bits| bits == lane << 16 | lane || !instr.is_pair && bits == lane)
        };
        match () {
            () if is_correction([a, b]) => Some(CORRECTION),
            () if is(b, one) || is(b, SIGN | one) || is(c, SIGN) => Some(DISGUISED),
            () => None,
        }
    }

    fn literal(&self, value: Traced) -> Option<u64> {
        let Traced::Constant(id) = value else { return None };
        Some(self.literals[id as usize])
    }

    /// The result of a select, a conversion or an integer operation, which adds `own` to its sources.
    fn mix(&mut self, sources: &[PtxOperand], own: Traced) -> Traced {
        let mut mixed = own;
        for &source in sources {
            match self.read(source) {
                Traced::Constant(_) => {}
                Traced::OPAQUE if own == Traced::BITS => {}
                value => mixed = self.graph.forks.join(mixed, value),
            }
        }
        if matches!(mixed, Traced::NOTHING | Traced::TRUTH) { Traced::OPAQUE } else { mixed }
    }

    fn read(&mut self, operand: PtxOperand) -> Traced {
        match operand {
            PtxOperand::Literal(bits) => {
                Traced::Constant(*self.literal_ids.entry(bits).or_insert_with(|| {
                    self.literals.push(bits);
                    self.literals.len() as u32 - 1
                }))
            }
            PtxOperand::Name(name) => self.read_register(name),
            PtxOperand::Returned | PtxOperand::Other => Traced::OPAQUE,
        }
    }

    fn read_register(&mut self, name: Name) -> Traced {
        let register = &mut self.registers[name.0];
        match register.block {
            0 => Traced::OPAQUE,
            block if block == self.block => register.last,
            _ => {
                let earlier = std::mem::replace(&mut register.earlier, Traced::NOTHING);
                register.last = self.graph.forks.join(earlier, register.last);
                match register.last {
                    // It may only be the first value of a loop's variable.
                    Traced::Constant(_)
                        if register.writes_left > 0 && register.block < self.loop_head =>
                    {
                        Traced::OPAQUE
                    }
                    value => value,
                }
            }
        }
    }

    fn write(&mut self, name: Name, mut value: Traced, is_guarded: bool) {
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

/// Of floats and doubles only.
fn operation(instr: &Instruction) -> Option<Operation> {
    let is_double = match instr.format? {
        Format::Single => false,
        Format::Double => true,
        Format::Half | Format::Bfloat => return None,
    };
    let kind = match instr.opcode {
        b"fma" | b"mad" => Kind::Fma,
        b"mul" => Kind::Multiply,
        b"add" | b"sub" => Kind::Add,
        b"cvt" if instr.rounding == Rounding::ToWholeNumber => Kind::Round,
        b"rcp" if instr.rounding == Rounding::Unnamed => Kind::Reciprocal,
        b"div" if instr.rounding == Rounding::Unnamed => Kind::ApproximateDivide,
        b"div" | b"rcp" => Kind::Divide,
        b"sqrt" => Kind::Root,
        b"rsqrt" => Kind::ReciprocalRoot,
        b"ex2" => Kind::Exponential,
        b"lg2" => Kind::Logarithm,
        b"sin" | b"cos" | b"tanh" => Kind::OtherApproximation,
        _ => return None,
    };
    Some(Operation::new(kind, is_double, instr.rounding == Rounding::Directed, instr.saturates))
}
