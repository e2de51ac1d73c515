//! The floating-point arithmetic of a section, as a dataflow graph.

use bitvec::prelude::{BitVec, bitvec};

use super::operation::{Kind, Operation};
use super::values::{Forks, Sources, Traced};

#[derive(Default)]
pub struct Graph {
    /// A node's sources come before it.
    pub nodes: Vec<Node>,
    pub forks: Forks,
    /// Where the fused operations of halves are that need no signature, with their labels.
    pub named: Vec<(usize, &'static str)>,
}

impl Graph {
    /// Gives the node's result.
    #[inline]
    pub fn add(&mut self, node: Node) -> Traced {
        // Changes of sign and rescalings come and go with what the compiler knows of the argument.
        if let [Input::Variable(value), Input::Constant(constant), _]
        | [Input::Constant(constant), Input::Variable(value), _] = node.inputs
            && (node.operation.is(Kind::Add) && constant == Magnitude::ZERO
                || node.operation.is(Kind::Multiply) && constant.is_rescaling())
        {
            return value;
        }
        self.nodes.push(node);
        Traced::Result(NodeId(self.nodes.len() as u32 - 1))
    }

    /// The nodes that flow into an input.
    #[inline]
    pub fn sources(&self, input: Input) -> impl Iterator<Item = NodeId> + use<> {
        let mut nodes = Sources::default().nodes;
        match input {
            Input::Variable(Traced::Result(node)) => nodes.push(node),
            Input::Variable(value @ Traced::Either(_)) => nodes = self.forks.sources(value).nodes,
            _ => {}
        }
        nodes.into_iter()
    }

    /// For each node, whether it is computed from constants alone.
    pub fn constant_nodes(&self) -> Vec<bool> {
        let mut constant = Vec::with_capacity(self.nodes.len());
        let mut is_any = false;
        for node in &self.nodes {
            let is_constant = node.operands().iter().all(|input| match *input {
                Input::Constant(_) => true,
                Input::Variable(Traced::Result(source)) => constant[source.index()],
                Input::Variable(value @ Traced::Either(_)) if is_any => {
                    let Sources { nodes, has_opaque, .. } = self.forks.sources(value);
                    !has_opaque && !nodes.is_empty() && nodes.iter().all(|n| constant[n.index()])
                }
                Input::Variable(_) => false,
            });
            is_any |= is_constant;
            constant.push(is_constant);
        }
        constant
    }

    /// For each node, whether a subroutine may deliver its result instead.
    pub fn bypassed_nodes(&self) -> BitVec {
        let mut bypassed = bitvec![0; self.nodes.len()];
        let values = self.forks.beside_calls.iter().map(|&value| Input::Variable(value));
        values
            .flat_map(|value| self.sources(value))
            .for_each(|node| bypassed.set(node.index(), true));
        bypassed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct NodeId(pub u32);

impl NodeId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Node {
    /// In bytes, from the start of the section or of the PTX.
    pub at: usize,
    /// Whether ptxas is free to contract it.
    pub may_fuse: bool,
    pub operation: Operation,
    /// Without their signs, which the compiler moves about freely. Those that the operation lacks
    /// hold `Traced::NOTHING`.
    pub inputs: [Input; 3],
}

impl Node {
    /// One whose input does not matter.
    pub fn start(at: usize, operation: Operation) -> Self {
        Self { at, may_fuse: false, operation, inputs: [Input::Variable(Traced::OPAQUE); 3] }
    }

    #[cfg(test)]
    pub fn constants(&self) -> impl Iterator<Item = Magnitude> {
        self.inputs.iter().filter_map(|input| match *input {
            Input::Constant(constant) => Some(constant),
            Input::Variable(_) => None,
        })
    }

    pub fn operands(&self) -> &[Input] {
        &self.inputs[..self.operation.roles().len()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Constant(Magnitude),
    /// Of a double, this is what its high word holds.
    Variable(Traced),
}

/// The absolute value of a constant of either precision, as the bits of a double.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Magnitude(pub u64);

impl Magnitude {
    pub const ZERO: Self = Self(0);
    /// Stands for any constant that no signature has. Its sign bit keeps it from being a real one.
    pub const OTHER: Self = Self(u64::MAX);
    const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

    pub fn of(value: f64) -> Self {
        Self(if value.is_nan() { f64::NAN } else { value }.abs().to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// Whether it has a short mantissa, as 0.5, 3 and 360 do.
    pub fn is_round(self) -> bool {
        self.value().is_finite() && self.0.trailing_zeros() >= Self::MANTISSA_BITS - 8
    }

    /// A power of two far from 1, by which subnormal numbers are brought into range and back.
    pub fn is_rescaling(self) -> bool {
        let is_power_of_two =
            self.value().is_normal() && self.0.trailing_zeros() >= Self::MANTISSA_BITS;
        is_power_of_two && !(1.0 / 256.0..=256.0).contains(&self.value())
    }
}
