//! What a kernel's code does with each parameter.

use std::collections::BTreeSet;

use super::graph::{Direction, Graph, Link, Node};
use super::kinds::Kinds;
use super::trace::trace;
use crate::cubin::Code;
use crate::ir::Function;
use crate::isa::{Offset, Target};
use crate::launch::Element;

/// What one word is to the code.
#[derive(Clone, Copy)]
pub(super) struct Meaning {
    /// Holds all that it really is.
    pub possible: Kinds,
    pub certain: Kinds,
}

/// A load or a store through a pointer.
pub(super) struct Touch {
    pub at: Offset,
    pub direction: Direction,
    pub bytes: usize,
    /// Whether it is through this pointer for certain, and through no other.
    pub is_own: bool,
    pub words: Vec<Meaning>,
    displacement: i32,
}

#[derive(Default)]
pub(super) struct Usage {
    /// Of the parameter's own words, as far as they are read.
    pub value: Vec<Meaning>,
    pub touches: Vec<Touch>,
    /// The least factor of an index that is added to the pointer.
    pub stride: Option<usize>,
    /// Whether there may be other touches.
    pub is_lost: bool,
}

impl Meaning {
    /// The one floating-point type that it is for certain, if that fits in `bytes`.
    pub fn float(self, bytes: usize) -> Option<Element> {
        let known = if self.possible.is_one_float() { self.possible } else { self.certain };
        let mut floats = known.floats();
        floats.next().filter(|only| floats.next().is_none() && only.size() <= bytes)
    }
}

impl Usage {
    /// For each parameter. `None` for code that cannot be followed.
    pub fn of_all(kernel: &Code, target: &'static Target) -> Option<Vec<Self>> {
        let graph = trace(&Function::lift(kernel, target).ok()?)?;
        let spread = Spread::of(&graph);
        let starts = kernel.parameters.iter().map(|parameter| {
            let start = i64::from(kernel.parameter_base) + i64::from(parameter.offset);
            start..start + i64::from(parameter.size)
        });
        let words: Vec<Vec<_>> = starts
            .map(|range| {
                let own = graph.parameters.iter().filter(|(at, _)| range.contains(&(*at).into()));
                own.map(|&(at, node)| (i64::from(at) - range.start, node)).collect()
            })
            .collect();

        // A bit for each parameter whose first word an address may come from. The last is shared.
        let bit = |position: usize| 1u128 << position.min(127);
        let mut origins = vec![0; graph.facts.len()];
        for (position, words) in words.iter().enumerate() {
            let first = words.iter().find(|(at, _)| *at == 0);
            if let Some((_, node)) = first.filter(|_| kernel.parameters[position].size == 8) {
                origins[node.index()] = bit(position);
            }
        }
        let certain = graph.forward(origins.clone(), |link| link != Link::Maybe);
        let possible = graph.forward(origins, |_| true);
        let any =
            |sets: &[u128], nodes: &[Node]| nodes.iter().fold(0, |all, n| all | sets[n.index()]);
        let lost = any(&possible, &graph.lost);

        let usage = |(position, words): (usize, &Vec<(i64, Node)>)| {
            let bit = bit(position);
            let own = graph.accesses.iter().filter(|own| any(&possible, &own.address) & bit != 0);
            let touches = own.map(|access| Touch {
                at: access.at,
                direction: access.direction,
                bytes: access.bytes,
                is_own: any(&certain, &access.address) & bit != 0,
                words: access.words.iter().map(|&n| spread.meaning(n, access.direction)).collect(),
                displacement: access.displacement,
            });
            let steps = graph.steps.iter().filter(|step| certain[step.result.index()] & bit != 0);
            let factors = steps.map(|step| spread.bits[step.factor.index()]);
            Self {
                value: words
                    .iter()
                    .map(|&(_, node)| spread.meaning(node, Direction::Load))
                    .collect(),
                touches: touches.collect(),
                stride: factors.filter(|&n| n != 0 && n != u32::MAX).min().map(|n| n as usize),
                is_lost: lost & bit != 0 || position >= 127,
            }
        };
        Some(words.iter().enumerate().map(usage).collect())
    }

    /// How many bytes of each stride nothing touches, as with the other fields of a struct.
    pub fn untouched(&self) -> usize {
        let Some(stride) = self.stride else { return 0 };
        let places = self
            .touches
            .iter()
            .map(|touch| (i64::from(touch.displacement).rem_euclid(stride as i64), touch.bytes));
        stride.saturating_sub(BTreeSet::from_iter(places).iter().map(|(_, bytes)| bytes).sum())
    }
}

/// Each node's facts, joined with those of its copies.
struct Spread {
    /// The certain ones, then the possible ones.
    taken: [Vec<Kinds>; 2],
    made: [Vec<Kinds>; 2],
    bits: Vec<u32>,
}

impl Spread {
    fn of(graph: &Graph) -> Self {
        let facts = || graph.facts.iter();
        let weakest = [Link::Copy, Link::Maybe];
        let taken = || facts().map(|facts| facts.taken).collect();
        let made = || facts().map(|facts| facts.made).collect();
        Self {
            taken: weakest.map(|weakest| graph.backward(taken(), |link| link <= weakest)),
            made: weakest.map(|weakest| graph.forward(made(), |link| link <= weakest)),
            bits: graph.forward(facts().map(|own| own.bits).collect(), |link| link <= Link::Maybe),
        }
    }

    fn meaning(&self, node: Node, direction: Direction) -> Meaning {
        let [certain, possible] =
            if direction == Direction::Load { &self.taken } else { &self.made };
        Meaning { possible: possible[node.index()], certain: certain[node.index()] }
    }
}
