//! A code section, decoded and cut into basic blocks.

use std::cell::OnceCell;
use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use super::graph::{BlockId, Components, Edge, Graph};
use super::usage::Usage;
use super::{Obstacle, Reason};
use crate::cubin::Code;
use crate::isa::{Decoded, Flow, Offset, Op, Program, RegSet, Target, Unit};

/// Longer straight runs are cut, so that a pass's notes on one block stay in the cache.
const LONGEST_BLOCK: usize = 2048;

pub struct Function<'a> {
    pub target: &'static Target,
    pub is_kernel: bool,
    pub instrs: Program<'a>,
    /// The calls whose callee only its place shows to be a routine: it has no symbol.
    pub unnamed_calls: Vec<usize>,
    /// The first instruction of each block, then the section's end.
    starts: Vec<u32>,
    /// For each block, then each junction.
    usages: Vec<Usage>,
    graph: Graph,
    touched: OnceCell<RegSet>,
}

impl<'a> Function<'a> {
    pub fn lift(code: &'a Code, target: &'static Target) -> Result<Self, Obstacle> {
        let instrs = code.program().map_err(|at| Reason::UnknownInstruction.at(at))?;
        let (starts, blocks) = block_starts(code, &instrs)?;
        let mut edges = Edges {
            code,
            instrs: &instrs,
            starts: &starts,
            blocks,
            nodes: starts.len() - 1,
            list: Vec::with_capacity(2 * starts.len()),
            unnamed_calls: Vec::new(),
        };
        edges.connect()?;
        let (nodes, graph) = (edges.nodes, Graph::new(edges.nodes, &edges.list));
        let (is_kernel, unnamed_calls) = (code.is_kernel, edges.unnamed_calls);
        let (usages, touched) = (Usage::of_blocks(&instrs, &starts, nodes), OnceCell::new());
        Ok(Self { target, is_kernel, instrs, touched, unnamed_calls, starts, usages, graph })
    }

    /// Every register that the section reads or writes.
    pub fn touched(&self) -> RegSet {
        let add = |all, instr: Decoded| all | instr.read_set() | instr.write_set();
        *self.touched.get_or_init(|| self.instrs.iter().fold(RegSet::EMPTY, add))
    }

    /// The basic blocks, in the order of the code.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = BlockId> + DoubleEndedIterator + use<> {
        (0..self.starts.len() - 1).map(BlockId::new)
    }

    /// The blocks, then the junctions.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = BlockId> + DoubleEndedIterator + use<> {
        (0..self.usages.len()).map(BlockId::new)
    }

    /// The block's place in `instrs`; empty for a junction.
    #[inline]
    pub fn range(&self, block: BlockId) -> Range<usize> {
        match self.starts.get(block.index()..block.index() + 2) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    #[inline]
    pub fn body(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = Decoded<'_>> + ExactSizeIterator {
        self.instrs.slice(self.range(block))
    }

    #[inline]
    pub(super) fn usage(&self, block: BlockId) -> &Usage {
        &self.usages[block.index()]
    }

    /// The blocks that hold any of `offsets`, which ascend, each with those that it holds.
    pub fn blocks_with<'o>(
        &self,
        mut offsets: &'o [Offset],
    ) -> impl Iterator<Item = (BlockId, &'o [Offset])> {
        let mut ends = self.starts.iter().skip(1).enumerate();
        std::iter::from_fn(move || {
            let first = offsets.first()?.index();
            let (block, &end) = ends.find(|&(_, &end)| end as usize > first)?;
            let count = offsets.iter().take_while(|offset| offset.index() < end as usize).count();
            Some((BlockId::new(block), offsets.split_off(..count)?))
        })
    }

    /// The blocks that end in `flow`, which is not [`Flow::Next`], each with its last instruction.
    pub fn ending_in(&self, flow: Flow) -> impl Iterator<Item = (BlockId, usize)> {
        let ends = self.instrs.landmarks().filter(move |(_, instr)| instr.flow == flow);
        ends.map(|(last, _)| {
            (BlockId::new(self.starts.partition_point(|&start| start as usize <= last) - 1), last)
        })
    }

    /// Whether control can neither enter `span` past its start nor leave it, nor the warp diverge.
    pub fn is_straight(&self, span: RangeInclusive<usize>) -> bool {
        let starts_before = |index| self.starts.partition_point(|&start| start as usize <= index);
        let mut entered =
            (starts_before(*span.start())..starts_before(*span.end())).map(BlockId::new);
        entered.all(|block| self.predecessors(block).len() == 1)
            && span.into_iter().all(|index| self.instrs.at(index).unit != Unit::Control)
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

#[inline]
fn destination(instrs: &Program, index: usize) -> Option<Offset> {
    let bytes =
        i64::from(Offset::of(index + 1).bytes()) + instrs.at(index).instr().displacement()?;
    let offset = Offset(bytes.try_into().ok()?);
    (offset.is_aligned() && offset.index() < instrs.len()).then_some(offset)
}

/// Also gives, for each instruction that starts a block, the number of that.
fn block_starts(code: &Code, instrs: &Program) -> Result<(Vec<u32>, Vec<u32>), Obstacle> {
    let mut starts = vec![0; instrs.len() + 1];
    let tabled = code.indirect_branches.iter().flat_map(|branch| branch.targets.iter().copied());
    let entries = code.functions.iter().map(|function| function.start);
    for offset in entries.chain(tabled).chain([Offset(0), code.end()]) {
        starts[offset.index()] = 1;
    }
    for (index, instr) in instrs.landmarks() {
        // A redirected call's base is only a number to add to, and may lie anywhere.
        if instr.has_displacement && instr.flow != Flow::IndirectCall {
            let stray = || Reason::StrayTarget.at(Offset::of(index));
            starts[destination(instrs, index).ok_or_else(stray)?.index()] = 1;
        }
        // The registers that a warp owns change here, so no choice of one may span it. And no
        // half may stray between the two RPCMOVs that park a register.
        if matches!(instr.op, Op::Usetmaxreg | Op::Rpcmov) {
            starts[index..=index + 1].fill(1);
        } else if instr.flow != Flow::Next {
            starts[index + 1] = 1;
        }
    }
    let (mut list, mut previous) = (Vec::with_capacity(instrs.len() / 4), 0);
    for (index, start) in starts.iter_mut().enumerate() {
        if *start != 0 || index - previous == LONGEST_BLOCK {
            (*start, previous) = (list.len() as u32, index);
            list.push(index as u32);
        }
    }
    Ok((list, starts))
}

struct Edges<'a> {
    code: &'a Code<'a>,
    instrs: &'a Program<'a>,
    starts: &'a [u32],
    /// By the instruction that starts it.
    blocks: Vec<u32>,
    nodes: usize,
    list: Vec<(BlockId, BlockId, Edge)>,
    unnamed_calls: Vec<usize>,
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
            let (instr, offset) = (self.instrs.at(last), Offset::of(last));
            let named = instr.has_displacement.then(|| destination(self.instrs, last)).flatten();
            match (instr.flow, named) {
                (Flow::Call, Some(to)) if self.is_true_call(last, to) => {
                    calls.push((block, self.block_at(to)))
                }
                (Flow::Call, Some(to)) if self.leaves_function(offset, to) => {
                    self.unnamed_calls.push(last);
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
            if instr.may_fall_through && block.index() + 1 < blocks {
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
            || index > 0 && self.instrs.at(index - 1).op == Op::Lepc
    }

    /// A routine's second copy, for uniform operands, follows the first under the same symbol.
    fn leaves_function(&self, from: Offset, to: Offset) -> bool {
        let owner = |offset| self.code.functions.partition_point(|f| f.start <= offset);
        owner(from) != owner(to)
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

    /// The block that starts at `offset`.
    fn block_at(&self, offset: Offset) -> BlockId {
        BlockId::new(self.blocks[offset.index()] as usize)
    }
}
