//! Which steps of the signatures a node could be, given what its inputs could be.
//!
//! That is a pure function of the node's shape, and the same few shapes recur all through a file,
//! so each answer is worked out once and kept. A node then costs one look-up.

use std::rc::Rc;

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;

use super::graph::Magnitude;
use super::operation::{Kind, Operation};
use super::signature::{Evidence, InputPattern, Label, SignatureStep, Signatures, StepId};

/// A node as far as the signatures can tell it from others.
#[derive(Clone, Copy)]
pub struct NodeShape {
    pub operation: Operation,
    pub inputs: [Seen; 3],
    /// Whether it is computed from constants alone.
    pub is_constant: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    Constant(Magnitude),
    /// The steps that any of its sources could be.
    Variable {
        steps: SetId,
        has_bits: bool,
    },
}

/// A [`NodeShape`] as plain numbers, which are quicker to hash and to compare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShapeKey(u64, u64, u64, Operation, bool);

impl NodeShape {
    #[inline(always)]
    fn key(self) -> ShapeKey {
        const SIGN: u64 = 1 << 63;
        let number = |input| match input {
            Seen::Constant(Magnitude(bits)) => bits,
            Seen::Variable { steps, has_bits } => {
                SIGN | u64::from(steps.0) << 1 | u64::from(has_bits)
            }
        };
        let [a, b, c] = self.inputs;
        ShapeKey(number(a), number(b), number(c), self.operation, self.is_constant)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SetId(u32);

impl SetId {
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Copy)]
pub struct StateId(u32);

/// All that a node of one shape could be.
pub struct State {
    pub shape: NodeShape,
    pub steps: SetId,
    /// By step.
    fits: Box<[Fit]>,
    /// The fits that prove the node to be the library's, those of the outermost function first.
    pub conclusive: Box<[(Label, Fit)]>,
}

#[derive(Clone, Copy)]
pub struct Fit {
    pub step: StepId,
    /// Whether the node has the step's first two inputs the other way round.
    pub is_swapped: bool,
    /// How many of its inputs come from where the step's do.
    pub agreeing: u8,
    /// Whether a constant stands in for the result of a step.
    is_folded: bool,
}

impl State {
    pub fn fit(&self, step: StepId) -> Option<Fit> {
        self.fits.binary_search_by_key(&step, |fit| fit.step).ok().map(|index| self.fits[index])
    }
}

pub struct Automaton<'a> {
    pub signatures: &'a Signatures,
    /// Each is sorted.
    sets: Vec<Rc<[StepId]>>,
    set_ids: FxHashMap<Rc<[StepId]>, SetId>,
    unions: FxHashMap<(SetId, SetId), SetId>,
    states: Vec<State>,
    state_ids: FxHashMap<ShapeKey, StateId>,
}

impl<'a> Automaton<'a> {
    pub fn new(signatures: &'a Signatures) -> Self {
        let mut automaton = Self {
            signatures,
            sets: Vec::new(),
            set_ids: FxHashMap::default(),
            unions: FxHashMap::default(),
            states: Vec::new(),
            state_ids: FxHashMap::default(),
        };
        automaton.intern(Vec::new());
        automaton
    }

    /// Forgets all that it has worked out, once that has become much.
    pub fn trim(&mut self) {
        const MAX_ENTRIES: usize = 1 << 15;
        if self.state_ids.len() + self.unions.len() > MAX_ENTRIES {
            *self = Self::new(self.signatures);
        }
    }

    #[inline]
    pub fn state(&self, id: StateId) -> &State {
        &self.states[id.0 as usize]
    }

    #[inline(always)]
    pub fn state_of(&mut self, shape: NodeShape) -> StateId {
        self.state_ids.get(&shape.key()).copied().unwrap_or_else(|| self.learn_shape(shape))
    }

    /// All constants that no signature has are alike, so their shapes share a state.
    #[cold]
    fn learn_shape(&mut self, shape: NodeShape) -> StateId {
        let inputs = shape.inputs.map(|input| match input {
            Seen::Constant(constant) if !self.signatures.has(constant) => {
                Seen::Constant(Magnitude::OTHER)
            }
            _ => input,
        });
        let general = NodeShape { inputs, ..shape };
        let state =
            self.state_ids.get(&general.key()).copied().unwrap_or_else(|| self.add_state(general));
        self.state_ids.extend([(general.key(), state), (shape.key(), state)]);
        state
    }

    pub fn union(&mut self, a: SetId, b: SetId) -> SetId {
        if a == SetId::EMPTY || a == b {
            return b;
        }
        self.unions.get(&(a, b)).copied().unwrap_or_else(|| {
            let union = self.intern([self.set(a), self.set(b)].concat());
            self.unions.insert((a, b), union);
            union
        })
    }

    fn set(&self, id: SetId) -> &[StepId] {
        &self.sets[id.0 as usize]
    }

    fn intern(&mut self, mut steps: Vec<StepId>) -> SetId {
        steps.sort();
        steps.dedup();
        *self.set_ids.entry(steps.into()).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            SetId(self.sets.len() as u32 - 1)
        })
    }

    fn add_state(&mut self, shape: NodeShape) -> StateId {
        let signatures = self.signatures;
        let mut fits: Vec<_> =
            self.candidates(shape).filter_map(|step| self.fit(shape, step)).collect();
        fits.sort_unstable_by_key(|fit| fit.step);
        fits.dedup_by_key(|fit| fit.step);
        // A node that is one step of a function as it stands is not another with a constant folded in.
        let plain = fits.iter().filter(|fit| !fit.is_folded).map(|fit| signatures.step(fit.step));
        let settled: Vec<_> = plain
            .filter(|step| step.evidence == Evidence::Conclusive)
            .map(|step| step.label)
            .collect();
        fits.retain(|fit| !fit.is_folded || !settled.contains(&signatures.step(fit.step).label));

        let labelled = fits.iter().map(|&fit| (signatures.step(fit.step), fit));
        let conclusive = labelled.filter(|&(step, fit)| is_conclusive(step, fit));
        let mut conclusive: Vec<_> = conclusive.map(|(step, fit)| (step.label, fit)).collect();
        conclusive.sort_by_key(|&(label, _)| std::cmp::Reverse(label));

        let steps = fits.iter().map(|fit| fit.step).chain(self.contracted_additions(shape));
        let steps = self.intern(steps.collect());
        self.states.push(State { shape, steps, fits: fits.into(), conclusive: conclusive.into() });
        StateId(self.states.len() as u32 - 1)
    }

    fn candidates(
        &self,
        NodeShape { operation, inputs, .. }: NodeShape,
    ) -> impl Iterator<Item = StepId> {
        let signatures = self.signatures;
        let starts = inputs.into_iter().filter_map(move |input| match input {
            Seen::Constant(constant) => Some(signatures.starts(operation, Some(constant))),
            _ => None,
        });
        let followers = inputs.into_iter().flat_map(|input| self.steps_of(input));
        let followers = followers.flat_map(|&step| signatures.followers(step));
        let followers = followers.filter(move |&step| signatures.step(step).operation == operation);
        starts.chain([signatures.starts(operation, None)]).flatten().copied().chain(followers)
    }

    /// The steps `x + constant` that the node is too, if its product is the user's `x`. It then
    /// leads into the sequence as the step would, but stays the user's.
    fn contracted_additions(&self, shape: NodeShape) -> impl Iterator<Item = StepId> {
        let additions = match shape.inputs[2] {
            Seen::Constant(addend) => {
                self.signatures.starts(shape.operation.with(Kind::Add), Some(addend))
            }
            _ => &[],
        };
        additions
            .iter()
            .copied()
            .filter(|&step| self.signatures.step(step).inputs[1] == InputPattern::Any)
    }

    fn steps_of(&self, input: Seen) -> &[StepId] {
        match input {
            Seen::Constant(_) => &[],
            Seen::Variable { steps, .. } => self.set(steps),
        }
    }

    fn fit(&self, shape: NodeShape, id: StepId) -> Option<Fit> {
        let step = self.signatures.step(id);
        let is_anchor = step.evidence == Evidence::Anchor;
        let fits = self.alignments(shape, id).filter(|&(_, is_exact)| is_exact || is_anchor);
        fits.map(|(fit, _)| fit).max_by_key(|fit| fit.agreeing)
    }

    /// The ways in which the shape has the step's operation and constants, each with whether all
    /// else agrees too.
    pub fn alignments(&self, shape: NodeShape, id: StepId) -> impl Iterator<Item = (Fit, bool)> {
        let step = self.signatures.step(id);
        let align = move |is_swapped| {
            let (mut agreeing, mut is_exact) = (0, true);
            let (mut folded, mut under_way) = (ArrayVec::<_, 3>::new(), None);
            for (input, pattern) in
                swapped_if(is_swapped, shape.inputs).into_iter().zip(&step.inputs)
            {
                match (pattern, input) {
                    (InputPattern::Any, _) | (InputPattern::Folded, Seen::Constant(_)) => {}
                    (InputPattern::Constant(own), Seen::Constant(seen)) if *own == seen => {}
                    (InputPattern::Constant(_) | InputPattern::Folded, _) => return None,
                    (InputPattern::Bits, Seen::Constant(_)) if shape.is_constant => {}
                    (_, Seen::Constant(_)) if shape.is_constant => folded.push(pattern.steps()),
                    (InputPattern::Bits, _) => {
                        is_exact &= matches!(input, Seen::Variable { has_bits: true, .. })
                    }
                    (InputPattern::From { steps, .. }, _) => {
                        let seen = self.steps_of(input);
                        let mut found =
                            steps.iter().filter(|step| seen.binary_search(step).is_ok()).peekable();
                        let agrees = found.peek().is_some();
                        (agreeing, is_exact) = (agreeing + u8::from(agrees), is_exact && agrees);
                        let is_proved = |source: &SignatureStep| {
                            source.label == step.label && source.evidence != Evidence::Tentative
                        };
                        under_way =
                            under_way.max(found.rfind(|&&id| is_proved(self.signatures.step(id))));
                    }
                }
            }
            // The compiler may have worked out an input of a function that is under way. From one
            // function to the next, the same would take the user's `log(c) * 2 + 1` for `lgamma`.
            is_exact &= step.label != Label::OF_A_CONSTANT || folded.is_empty();
            is_exact &= folded.iter().all(|steps| {
                under_way
                    .is_some_and(|&left| steps.iter().all(|&id| !self.signatures.needs(id, left)))
            });
            Some((Fit { step: id, is_swapped, agreeing, is_folded: !folded.is_empty() }, is_exact))
        };
        let orders = [(false, true), (true, shape.operation.commutes())].into_iter();
        let orders =
            orders.filter(move |&(_, is_allowed)| is_allowed && shape.operation == step.operation);
        orders.filter_map(move |(is_swapped, _)| align(is_swapped))
    }
}

/// A user may well have one of the library's constants, but hardly two in a row.
fn is_conclusive(step: &SignatureStep, fit: Fit) -> bool {
    let telling = || step.constants().filter(|constant| !constant.is_round()).count();
    match step.evidence {
        Evidence::Tentative => false,
        Evidence::Conclusive | Evidence::Bypassed => true,
        Evidence::Anchor => usize::from(fit.agreeing) + telling() >= 2,
    }
}

#[inline]
pub fn swapped_if<T>(is_swapped: bool, [a, b, c]: [T; 3]) -> [T; 3] {
    if is_swapped { [b, a, c] } else { [a, b, c] }
}
