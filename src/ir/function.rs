//! A code section, decoded and cut into basic blocks.

use std::ops::Range;

use bitvec::prelude::{BitVec, bitvec};
use rustc_hash::FxHashMap;

use super::accesses::{AccessLists, Accesses};
use super::graph::{BlockId, Components, Edge, Graph};
use super::{Obstacle, Reason};
use crate::cubin::Code;
use crate::isa::{Flow, Instr, Offset, Op, Target, Word};

/// Longer straight runs are cut, so that a pass's notes on one block stay in the cache.
const LONGEST_BLOCK: usize = 2048;

pub struct Function {
    pub target: &'static Target,
    pub is_kernel: bool,
    pub instrs: Vec<Instr>,
    accesses: AccessLists,
    /// The first instruction of each block, then the section's end.
    starts: Vec<u32>,
    /// Junctions are numbered after the blocks.
    nodes: usize,
    graph: Graph,
}

impl Function {
    pub fn lift(code: &Code, target: &'static Target) -> Result<Self, Obstacle> {
        let mut instrs = Vec::with_capacity(code.words().len());
        for (index, word) in code.words().enumerate() {
            let unknown = || Reason::UnknownInstruction.at(Offset::of(index));
            instrs.push(Instr::decode(word, target).ok_or_else(unknown)?);
        }
        let starts = block_starts(code, &instrs)?;
        let mut edges = Edges {
            code,
            instrs: &instrs,
            starts: &starts,
            nodes: starts.len() - 1,
            list: Vec::new(),
        };
        edges.connect()?;
        let (nodes, graph) = (edges.nodes, Graph::new(edges.nodes, &edges.list));
        let accesses = AccessLists::of(&instrs);
        Ok(Self { target, is_kernel: code.is_kernel, instrs, accesses, starts, nodes, graph })
    }

    /// The basic blocks, in the order of the code.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = BlockId> + DoubleEndedIterator + use<> {
        (0..self.starts.len() - 1).map(BlockId::new)
    }

    /// The blocks, then the junctions.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = BlockId> + DoubleEndedIterator + use<> {
        (0..self.nodes).map(BlockId::new)
    }

    /// The block's place in `instrs`; empty for a junction.
    pub fn range(&self, block: BlockId) -> Range<usize> {
        match self.starts.get(block.index()..=block.index() + 1) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    pub fn body(&self, block: BlockId) -> &[Instr] {
        &self.instrs[self.range(block)]
    }

    #[inline]
    pub fn accesses(&self, index: usize) -> Accesses<'_> {
        self.accesses.get(index)
    }

    /// The block's instructions with the registers that they use.
    #[inline]
    pub fn walk(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = (&Instr, Accesses<'_>)> + ExactSizeIterator {
        self.range(block).map(|index| (&self.instrs[index], self.accesses(index)))
    }

    /// How the block ends.
    pub fn flow(&self, block: BlockId) -> Flow {
        self.body(block).last().map_or(Flow::Next, Instr::flow)
    }

    pub fn successors(&self, block: BlockId) -> &[(BlockId, Edge)] {
        self.graph.successors(block)
    }

    pub fn predecessors(&self, block: BlockId) -> &[(BlockId, Edge)] {
        self.graph.predecessors(block)
    }

    /// The place that the displacement of instruction `index` names.
    pub fn destination(&self, index: usize) -> Option<Offset> {
        destination(&self.instrs, index)
    }
}

fn destination(instrs: &[Instr], index: usize) -> Option<Offset> {
    let bytes = i64::from(Offset::of(index + 1).bytes()) + instrs[index].displacement()?;
    let offset = Offset(bytes.try_into().ok()?);
    (offset.is_aligned() && offset.index() < instrs.len()).then_some(offset)
}

fn block_starts(code: &Code, instrs: &[Instr]) -> Result<Vec<u32>, Obstacle> {
    let mut starts: BitVec = bitvec![0; instrs.len() + 1];
    let tabled = code.indirect_branches.iter().flat_map(|branch| branch.targets.iter().copied());
    let entries = code.functions.iter().map(|function| function.start);
    for offset in entries.chain(tabled).chain([Offset(0), code.end()]) {
        starts.set(offset.index(), true);
    }
    for (index, instr) in instrs.iter().enumerate() {
        // A redirected call's base is only a number to add to, and may lie anywhere.
        if instr.displacement().is_some() && instr.flow() != Flow::IndirectCall {
            let stray = || Reason::StrayTarget.at(Offset::of(index));
            starts.set(destination(instrs, index).ok_or_else(stray)?.index(), true);
        }
        // The registers that a warp owns change here, so no choice of one may span it.
        if instr.op() == Op::Usetmaxreg {
            starts[index..=index + 1].fill(true);
        } else if instr.flow() != Flow::Next {
            starts.set(index + 1, true);
        }
    }
    let mut list: Vec<u32> = Vec::new();
    for start in starts.iter_ones() {
        let previous = list.last().map_or(start, |&previous| previous as usize);
        list.extend(
            (previous..start).step_by(LONGEST_BLOCK).skip(1).chain([start]).map(|at| at as u32),
        );
    }
    Ok(list)
}

struct Edges<'a> {
    code: &'a Code<'a>,
    instrs: &'a [Instr],
    starts: &'a [u32],
    nodes: usize,
    list: Vec<(BlockId, BlockId, Edge)>,
}

impl Edges<'_> {
    fn connect(&mut self) -> Result<(), Obstacle> {
        let blocks = self.nodes;
        let tables: FxHashMap<_, _> = self
            .code
            .indirect_branches
            .iter()
            .map(|branch| (branch.offset, &branch.targets))
            .collect();
        let (mut calls, mut indirect_calls, mut returns) = (Vec::new(), Vec::new(), Vec::new());
        for block in (0..blocks).map(BlockId::new) {
            let last = self.starts[block.index() + 1] as usize - 1;
            let (instr, offset) = (self.instrs[last], Offset::of(last));
            let named = destination(self.instrs, last);
            match (instr.flow(), named) {
                (Flow::Call, Some(to)) if self.is_true_call(last, to) => {
                    calls.push((block, self.block_at(to)))
                }
                (Flow::Call | Flow::Branch, Some(to)) => {
                    self.list.push((block, self.block_at(to), Edge::Local))
                }
                (Flow::IndirectBranch, _) => {
                    for &to in *tables.get(&offset).ok_or(Reason::UnlistedTargets.at(offset))? {
                        self.list.push((block, self.block_at(to), Edge::Local));
                    }
                }
                (Flow::IndirectCall, _) => indirect_calls.push(block),
                (Flow::Return | Flow::AbsoluteReturn, _) => returns.push(block),
                (Flow::Call | Flow::Branch | Flow::Unsupported, _) => {
                    return Err(Reason::UnsupportedFlow.at(offset));
                }
                (Flow::Next | Flow::AbsoluteCall | Flow::Exit, _) => {}
            }
            if instr.may_fall_through() && block.index() + 1 < blocks {
                self.list.push((block, BlockId::new(block.index() + 1), Edge::Local));
            }
        }
        if !calls.is_empty() || !indirect_calls.is_empty() {
            self.connect_routines(&calls, &indirect_calls, &returns);
        }
        Ok(())
    }

    /// ptxas also leaves long loops by a `CALL.REL` to a plain label, which never returns.
    fn is_true_call(&self, index: usize, to: Offset) -> bool {
        self.code.functions.binary_search_by_key(&to, |function| function.start).is_ok()
            || self.instrs[..index].last().is_some_and(|before| before.op() == Op::Lepc)
    }

    /// A routine's returns meet in one junction, and all calls through pointers in another two,
    /// so that the edges stay linear in the size of the code.
    fn connect_routines(
        &mut self,
        calls: &[(BlockId, BlockId)],
        indirect_calls: &[BlockId],
        returns: &[BlockId],
    ) {
        let blocks = self.nodes;
        let mut routines = Components::new(blocks);
        self.list.iter().for_each(|&(from, to, _)| routines.join(from, to));
        let mut junctions = FxHashMap::default();
        let mut exit_of = |edges: &mut Self, block| {
            *junctions.entry(routines.first_of(block)).or_insert_with(|| edges.junction())
        };
        let call = |edges: &mut Self, from: BlockId, entry, exit| {
            edges.list.push((from, entry, Edge::Call));
            if from.index() + 1 < blocks {
                edges.list.push((exit, BlockId::new(from.index() + 1), Edge::Return));
            }
        };
        for &block in returns {
            let exit = exit_of(self, block);
            self.list.push((block, exit, Edge::Return));
        }
        for &(block, callee) in calls {
            let exit = exit_of(self, callee);
            call(self, block, callee, exit);
        }
        if indirect_calls.is_empty() {
            return;
        }
        let (any_entry, any_exit) = (self.junction(), self.junction());
        for function in self.code.functions.iter().filter(|function| function.start != Offset(0)) {
            let callee = self.block_at(function.start);
            let exit = exit_of(self, callee);
            self.list.extend([(any_entry, callee, Edge::Call), (exit, any_exit, Edge::Return)]);
        }
        indirect_calls.iter().for_each(|&block| call(self, block, any_entry, any_exit));
    }

    fn junction(&mut self) -> BlockId {
        self.nodes += 1;
        BlockId::new(self.nodes - 1)
    }

    fn block_at(&self, offset: Offset) -> BlockId {
        BlockId::new(
            self.starts
                .partition_point(|&start| start as usize * Word::BYTES < offset.bytes() as usize),
        )
    }
}
