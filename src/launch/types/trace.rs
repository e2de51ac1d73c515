//! Builds the [`Graph`] of a kernel's values from its instructions.

use rustc_hash::FxHashMap;

use super::graph::{Access, Direction, Facts, Graph, Indexing, Link, Node};
use super::kinds::{Kinds, is_zero, named_floats, taken_and_made};
use crate::ir::{BlockId, Edge, Function};
use crate::isa::{
    self, Address, Bank, Constant, Flow, Guard, Instr, Modifier, Offset, Op, Operand, Reg, RegFile,
    Unit, Value,
};

/// Where a function of another section gets its arguments and leaves its result.
const CALL_REGISTERS: std::ops::Range<u16> = 4..24;
/// Keeps the time and the memory small for code with very many blocks.
const MAX_NODES: usize = 4 << 20;

/// `None` if it would be too large.
pub(super) fn trace(function: &Function) -> Option<Graph> {
    let mut graph = Graph::default();
    let [shared, local] = [(); 2].map(|()| graph.add(Facts::default()));
    let mut tracer = Tracer {
        graph,
        shared,
        local,
        block: BlockId::ENTRY,
        guard: Guard::Always,
        held: FxHashMap::default(),
        guarded: Vec::new(),
        inherited: Vec::new(),
        products: FxHashMap::default(),
        parameters: FxHashMap::default(),
    };
    for block in function.blocks() {
        tracer.block = block;
        tracer.guarded.clear();
        for (index, decoded) in function.range(block).zip(function.body(block)) {
            tracer.follow(&decoded.instr(), Offset::of(index));
        }
    }
    while let Some((block, reg, node)) = tracer.inherited.pop() {
        for &(before, edge) in function.predecessors(block) {
            let from = tracer.held_in(before, reg);
            tracer.graph.link(
                from,
                node,
                if edge == Edge::Local { Link::Copy } else { Link::Maybe },
            );
        }
        if tracer.graph.facts.len() > MAX_NODES {
            return None;
        }
    }
    tracer.graph.parameters.extend(tracer.parameters);
    Some(tracer.graph)
}

struct Tracer {
    graph: Graph,
    /// All of each memory counts as one value.
    shared: Node,
    local: Node,
    block: BlockId,
    guard: Guard,
    /// What a register holds at the end of a block, or so far in the current one.
    held: FxHashMap<(BlockId, Reg), Node>,
    /// What a register of the current block holds where that guard is true.
    guarded: Vec<(Reg, Guard, Node)>,
    /// What a register holds as a block starts, yet to be linked to the blocks before.
    inherited: Vec<(BlockId, Reg, Node)>,
    /// The factor of each result that is a product.
    products: FxHashMap<Node, Node>,
    parameters: FxHashMap<i32, Node>,
}

/// An operand that holds numbers: not a predicate or an address.
fn is_data(operand: &Operand) -> bool {
    matches!(
        operand.value,
        Value::Register(RegFile::General | RegFile::Uniform, _)
            | Value::Immediate(_)
            | Value::Constant(_)
    )
}

impl Tracer {
    fn follow(&mut self, instr: &Instr, at: Offset) {
        self.guard = instr.guard();
        if self.guard == Guard::Never {
            return;
        }
        let data = || instr.operands().filter(is_data).filter(|operand| operand.width > 0);
        let sources: Vec<_> = data().filter(|own| own.access != isa::Access::Write).collect();
        let read: Vec<_> = sources.iter().map(|operand| self.read(operand)).collect();
        let results = data().filter(|own| own.access != isa::Access::Read);
        let results: Vec<_> = results.flat_map(|operand| registers(&operand)).collect();
        let addresses = instr.operands().filter_map(|operand| match operand.value {
            Value::Address(address) => Some(address),
            _ => None,
        });
        let addresses: Vec<_> = addresses.collect();
        let written: Vec<_> = results.iter().map(|_| self.graph.add(Facts::default())).collect();

        if !addresses.is_empty() {
            self.access(instr, at, &addresses, &read.concat(), &written);
        } else if let Some(moved) = moved_sources(instr, &sources) {
            for words in &read[moved] {
                for (&from, &to) in words.iter().zip(&written) {
                    self.graph.link(from, to, Link::Copy);
                }
            }
        } else {
            self.compute(instr, &sources, &read, &written);
        }
        for (reg, node) in results.into_iter().zip(written) {
            reg.into_iter().for_each(|reg| self.write(reg, node));
        }
        if instr.flow() == Flow::AbsoluteCall {
            self.call_out();
        }
        let changed = instr.effects().writes;
        self.guarded.retain(|(_, guard, _)| {
            !matches!(guard, Guard::If { predicate, .. } if changed.contains(*predicate))
        });
    }

    fn compute(
        &mut self,
        instr: &Instr,
        sources: &[Operand],
        read: &[Vec<Node>],
        written: &[Node],
    ) {
        use Op::*;
        let (taken, made) = taken_and_made(instr, sources);
        for &node in written {
            self.graph.facts[node.index()] = Facts { made, bits: u32::MAX, ..Facts::default() };
        }
        for &from in read.iter().flatten() {
            self.take(from, taken);
            if taken == Kinds::OTHER {
                written.first().inspect(|&&to| self.graph.link(from, to, Link::Derived));
            }
        }
        if !instr.is_pure() {
            self.graph.lost.extend(read.iter().flatten());
        }

        let Some(&result) = written.first().filter(|_| !instr.has(Modifier::Hi)) else { return };
        let mut power_of_two = |operand: Option<&Operand>| match operand?.value {
            Value::Immediate(shift @ 0..32) => Some(self.constant(1 << shift)),
            _ => None,
        };
        let factors = match instr.op() {
            Imad | Uimad => read.iter().take(2).map(|words| words[0]).collect(),
            Lea | Ulea => Vec::from_iter(power_of_two(sources.last())),
            Shf | Ushf if instr.has(Modifier::L) => Vec::from_iter(power_of_two(sources.get(1))),
            Iadd3 | Uiadd3 | Iadd => {
                read.iter().filter_map(|words| self.products.get(&words[0]).copied()).collect()
            }
            _ => return,
        };
        self.products.extend(factors.last().map(|&factor| (result, factor)));
        self.graph.steps.extend(factors.into_iter().map(|factor| Indexing { result, factor }));
    }

    fn access(
        &mut self,
        instr: &Instr,
        at: Offset,
        to: &[Address],
        read: &[Node],
        written: &[Node],
    ) {
        use Op::*;
        let regs = to.iter().flat_map(|address| [address.base, address.uniform]).flatten();
        let address: Vec<_> = regs.map(|reg| self.read_register(reg)).collect();
        address.iter().for_each(|&node| self.take(node, Kinds::OTHER));
        let op = instr.op();
        if let Lds | Sts | Ldl | Stl = op {
            let memory = if instr.unit() == Unit::Shared { self.shared } else { self.local };
            read.iter().for_each(|&from| self.graph.link(from, memory, Link::Maybe));
            written.iter().for_each(|&to| self.graph.link(memory, to, Link::Maybe));
            return;
        }
        let is_plain = matches!(op, Ld | Ldg | St | Stg);
        let kinds = match named_floats(instr).next() {
            _ if is_plain => Kinds::COPIED,
            named => named.unwrap_or(Kinds::OTHER),
        };
        read.iter().for_each(|&node| self.take(node, kinds));
        self.graph.lost.extend(read);
        for &node in written {
            self.graph.facts[node.index()] =
                Facts { made: kinds, bits: u32::MAX, ..Facts::default() };
        }
        if !matches!(op, Ldg | Stg | Atomg | Red | Redg | Cctl) {
            self.stir(self.shared);
            self.stir(self.local);
        }
        let (words, direction) = match op {
            Ld | Ldg => (written.to_vec(), Direction::Load),
            St | Stg => (read.to_vec(), Direction::Store),
            Atom | Atomg | Red | Redg => {
                let stored = read.iter().map(|&from| {
                    let node = self.graph.add(Facts { made: kinds, ..Facts::default() });
                    self.graph.link(from, node, Link::Maybe);
                    node
                });
                (stored.collect(), Direction::Atomic)
            }
            Cctl => return,
            _ => return self.graph.lost.extend(address),
        };
        let bytes = instr.modifiers().find_map(|modifier| match modifier {
            Modifier::U8 | Modifier::S8 => Some(1),
            Modifier::U16 | Modifier::S16 => Some(2),
            _ => None,
        });
        let (bytes, displacement) = (bytes.unwrap_or(4 * words.len()), to[0].offset);
        self.graph.accesses.push(Access { at, address, displacement, bytes, direction, words });
    }

    fn call_out(&mut self) {
        for reg in CALL_REGISTERS.filter_map(|number| Reg::new(RegFile::General, number)) {
            let before = self.read_register(reg);
            self.take(before, Kinds::OTHER);
            self.graph.lost.push(before);
            let after = self.graph.add(Facts { made: Kinds::OTHER, bits: !0, ..Facts::default() });
            self.graph.link(before, after, Link::Maybe);
            self.write(reg, after);
        }
        self.stir(self.shared);
        self.stir(self.local);
        self.graph.lost.extend([self.shared, self.local]);
    }

    /// Something unknown may read or write that memory.
    fn stir(&mut self, memory: Node) {
        self.graph.facts[memory.index()] =
            Facts { taken: Kinds::OTHER, made: Kinds::OTHER, bits: !0 };
    }

    fn take(&mut self, node: Node, kinds: Kinds) {
        let facts = &mut self.graph.facts[node.index()];
        facts.taken = facts.taken | kinds;
    }

    fn constant(&mut self, bits: u32) -> Node {
        self.graph.add(Facts { bits, ..Facts::default() })
    }

    /// A node for each of its words.
    fn read(&mut self, operand: &Operand) -> Vec<Node> {
        let unknown = Facts { made: Kinds::COPIED, bits: u32::MAX, ..Facts::default() };
        let words = (0..).zip(registers(operand)).map(|(word, reg)| match (operand.value, reg) {
            (_, Some(reg)) => self.read_register(reg),
            (Value::Constant(Constant { bank: Bank::Numbered(0), index: None, offset }), _) => {
                *self.parameters.entry(offset + 4 * word).or_insert_with(|| self.graph.add(unknown))
            }
            (Value::Constant(Constant { index, .. }), _) => {
                let index = index.map(|reg| self.read_register(reg));
                index.into_iter().for_each(|node| self.take(node, Kinds::OTHER));
                self.graph.add(unknown)
            }
            (Value::Immediate(bits), _) if word == 0 => self.constant(bits as u32),
            _ => self.constant(0),
        });
        words.collect()
    }

    fn read_register(&mut self, reg: Reg) -> Node {
        match self.guarded.iter().find(|(own, guard, _)| (*own, *guard) == (reg, self.guard)) {
            Some(&(.., node)) => node,
            None => self.held_in(self.block, reg),
        }
    }

    fn held_in(&mut self, block: BlockId, reg: Reg) -> Node {
        *self.held.entry((block, reg)).or_insert_with(|| {
            let node = self.graph.add(Facts::default());
            self.inherited.push((block, reg, node));
            node
        })
    }

    fn write(&mut self, reg: Reg, mut node: Node) {
        let earlier = self.guarded.iter().position(|(own, ..)| *own == reg);
        let earlier = earlier.map(|position| self.guarded.swap_remove(position));
        if let Guard::If { predicate, negated } = self.guard {
            self.guarded.push((reg, self.guard, node));
            let (old, link) = match earlier {
                Some((_, guard, other))
                    if guard == (Guard::If { predicate, negated: !negated }) =>
                {
                    (other, Link::Copy)
                }
                _ => (self.held_in(self.block, reg), Link::Maybe),
            };
            let either = self.graph.add(Facts::default());
            self.graph.link(old, either, link);
            self.graph.link(node, either, Link::Copy);
            node = either;
        }
        self.held.insert((self.block, reg), node);
    }
}

/// For each of its words, the register if it is one.
fn registers(operand: &Operand) -> impl Iterator<Item = Option<Reg>> + use<> {
    let first = match operand.value {
        Value::Register(_, first) => first,
        _ => None,
    };
    (0..operand.width.into()).map(move |word| first?.plus(word))
}

/// Which of its sources the result is one of, if the instruction only moves bits.
fn moved_sources(instr: &Instr, sources: &[Operand]) -> Option<std::ops::Range<usize>> {
    use Op::*;
    let is_by_zero = || sources.iter().take(2).any(is_zero);
    let moved = match instr.op() {
        Mov | Umov | R2ur | Shfl | Ldc | Uldc | Ldcu => 0..1,
        Sel | Usel | Fsel | Ufsel => 0..2,
        Imad | Uimad if is_by_zero() && !instr.has(Modifier::X) && !instr.has(Modifier::Hi) => 2..3,
        // How ptxas sets a register when the other pipes are busy.
        Hfma2 if is_by_zero() && matches!(sources.get(2)?.value, Value::Immediate(_)) => 2..3,
        Cs2r => 0..0,
        _ => return None,
    };
    let is_plain = |operand: &Operand| !(operand.negated || operand.absolute || operand.inverted);
    sources.get(moved.clone())?.iter().all(is_plain).then_some(moved)
}
