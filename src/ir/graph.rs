//! A control-flow graph whose edges can be walked both ways.

/// A node of the graph: a basic block, or an empty junction that calls or returns pass through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);

impl BlockId {
    pub const ENTRY: Self = Self(0);

    pub const fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// Within one routine, which includes stepping over a call.
    Local,
    Call,
    Return,
}

pub struct Graph {
    forward: Adjacency,
    backward: Adjacency,
}

impl Graph {
    pub fn new(nodes: usize, edges: &[(BlockId, BlockId, Edge)]) -> Self {
        Self {
            forward: Adjacency::new(nodes, edges.iter().copied()),
            backward: Adjacency::new(nodes, edges.iter().map(|&(from, to, edge)| (to, from, edge))),
        }
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[(BlockId, Edge)] {
        self.forward.of(block)
    }

    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[(BlockId, Edge)] {
        self.backward.of(block)
    }
}

/// Every node's neighbours in one array.
struct Adjacency {
    starts: Vec<u32>,
    neighbours: Vec<(BlockId, Edge)>,
}

impl Adjacency {
    fn new(nodes: usize, edges: impl Iterator<Item = (BlockId, BlockId, Edge)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 1];
        edges.clone().for_each(|(from, ..)| starts[from.index()] += 1);
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut neighbours = vec![(BlockId::ENTRY, Edge::Local); starts[nodes] as usize];
        for (from, to, edge) in edges {
            starts[from.index()] -= 1;
            neighbours[starts[from.index()] as usize] = (to, edge);
        }
        Self { starts, neighbours }
    }

    #[inline]
    fn of(&self, node: BlockId) -> &[(BlockId, Edge)] {
        &self.neighbours[self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize]
    }
}

/// The nodes that a dataflow analysis has yet to visit. They come in sweeps through the code, so
/// that what a loop adds is carried on in one wave.
pub struct Worklist {
    /// The last node, if the sweeps go backward.
    mirror: Option<usize>,
    /// A bit for each position in a sweep.
    pending: Vec<u64>,
    position: usize,
    /// The first pending position that this sweep has already passed.
    restart: Option<usize>,
}

impl Worklist {
    const BITS: usize = u64::BITS as usize;

    pub fn forward(nodes: usize) -> Self {
        Self {
            mirror: None,
            pending: vec![0; nodes.div_ceil(Self::BITS)],
            position: 0,
            restart: None,
        }
    }

    pub fn backward(nodes: usize) -> Self {
        Self { mirror: nodes.checked_sub(1), ..Self::forward(nodes) }
    }

    #[inline]
    pub fn push(&mut self, block: BlockId) {
        let position = self.mirrored(block.index());
        self.pending[position / Self::BITS] |= 1 << (position % Self::BITS);
        if position < self.position {
            self.restart = Some(self.restart.map_or(position, |first| first.min(position)));
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<BlockId> {
        let position = self.onward().or_else(|| self.restart.take())?;
        self.pending[position / Self::BITS] &= !(1 << (position % Self::BITS));
        self.position = position + 1;
        Some(BlockId::new(self.mirrored(position)))
    }

    /// The next pending position of this sweep.
    #[inline]
    fn onward(&self) -> Option<usize> {
        let mut word = self.position / Self::BITS;
        let mut bits = self.pending.get(word)? & u64::MAX << (self.position % Self::BITS);
        while bits == 0 {
            word += 1;
            bits = *self.pending.get(word)?;
        }
        Some(word * Self::BITS + bits.trailing_zeros() as usize)
    }

    #[inline]
    fn mirrored(&self, index: usize) -> usize {
        self.mirror.map_or(index, |last| last - index)
    }
}

/// Groups nodes by which are joined, directly or not.
pub struct Components(Vec<u32>);

impl Components {
    pub fn new(nodes: usize) -> Self {
        Self((0..nodes as u32).collect())
    }

    pub fn join(&mut self, a: BlockId, b: BlockId) {
        let (a, b) = (self.first_of(a), self.first_of(b));
        self.0[a.max(b).index()] = a.min(b).0;
    }

    /// The lowest node of the component.
    pub fn first_of(&mut self, node: BlockId) -> BlockId {
        let mut at = node.index();
        while self.0[at] as usize != at {
            self.0[at] = self.0[self.0[at] as usize];
            at = self.0[at] as usize;
        }
        BlockId::new(at)
    }
}
