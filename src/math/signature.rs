//! The library's sequences, as one graph of steps.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use arrayvec::ArrayVec;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::graph::Magnitude;
use super::operation::Operation;
use super::store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub u16);

pub type StepList = ArrayVec<StepId, 8>;

/// The name of a sequence. A function's label is greater than those of the functions it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub u8);

/// The name for what the compiler left of a call with constant arguments.
pub const OF_A_CONSTANT: &str = "function of a constant";

impl Label {
    pub const OF_A_CONSTANT: Self = Self(0);

    /// Adds the name if it is new.
    pub fn of(name: &str, names: &mut Vec<String>) -> Self {
        let known = names.iter().position(|known| known == name);
        Self(known.unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        }) as u8)
    }
}

/// One operation of a sequence.
#[derive(Clone, Debug, PartialEq)]
pub struct SignatureStep {
    pub operation: Operation,
    pub inputs: [InputPattern; 3],
    pub label: Label,
    pub evidence: Evidence,
    /// Whether it, or a step that leads to it, has an uncommon operation or a constant that is not
    /// round. A bare `x * x + 1` has not.
    pub is_distinctive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Could be the user's own code, until a later step shows otherwise.
    Tentative,
    /// With the steps that lead to it, this can only be the library.
    Conclusive,
    /// Conclusive where a subroutine may deliver the result instead. Without that slow path, a
    /// reciprocal or a square root is just the Newton step that anyone would write.
    Bypassed,
    /// Has a constant that only the library has, and matches whatever its other inputs are.
    Anchor,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputPattern {
    Constant(Magnitude),
    /// Any constant: one that the compiler worked out from a constant argument.
    Folded,
    /// The function's argument, or something else that cannot be followed.
    Any,
    /// A value that integer operations made.
    Bits,
    /// The result of one of these steps. If it is not open, nothing else ever flows in.
    From {
        steps: StepList,
        is_open: bool,
    },
}

impl InputPattern {
    pub fn steps(&self) -> &[StepId] {
        match self {
            Self::From { steps, .. } => steps,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Sass,
    Ptx,
}

#[derive(Clone, Copy)]
struct LinkId(u32);

pub struct Signatures {
    names: Vec<String>,
    steps: Vec<SignatureStep>,
    /// The steps that need no earlier one, by their operation and their most telling constant.
    starts: FxHashMap<(Operation, Option<Magnitude>), Vec<StepId>>,
    /// The others are filed under the steps of their inputs, in a chain of links for each.
    first_links: Vec<Option<LinkId>>,
    links: Vec<(StepId, Option<LinkId>)>,
    constants: FxHashSet<Magnitude>,
    /// The anchors' constants as they lie in code: a float, or the high word of a double.
    constant_words: FxHashSet<u32>,
}

impl Signatures {
    pub fn built_in(language: Language) -> &'static Self {
        static SASS: LazyLock<Signatures> =
            LazyLock::new(|| store::parse(include_str!("signatures/sass.txt")));
        static PTX: LazyLock<Signatures> =
            LazyLock::new(|| store::parse(include_str!("signatures/ptx.txt")));
        match language {
            Language::Sass => &SASS,
            Language::Ptx => &PTX,
        }
    }

    pub fn new(names: Vec<String>, steps: Vec<SignatureStep>) -> Self {
        let mut starts =
            FxHashMap::<_, Vec<_>>::with_capacity_and_hasher(steps.len() / 4, FxBuildHasher);
        let (mut first_links, mut links) =
            (vec![None; steps.len()], Vec::with_capacity(2 * steps.len()));
        let mut constants = FxHashSet::with_capacity_and_hasher(steps.len() / 4, FxBuildHasher);
        let mut constant_words =
            FxHashSet::with_capacity_and_hasher(steps.len() / 4, FxBuildHasher);
        constant_words.insert(super::quad::TELLING_WORD);
        for (id, step) in (0..).map(StepId).zip(&steps) {
            constants.extend(step.constants());
            let constant = step
                .constants()
                .min_by_key(|constant| (constant.is_round(), constant.0.trailing_zeros()));
            let mut sources =
                step.sources().filter(|_| step.evidence != Evidence::Anchor).peekable();
            if sources.peek().is_none() {
                starts.entry((step.operation, constant)).or_default().push(id);
            }
            for source in sources {
                let link = LinkId(links.len() as u32);
                links.push((id, first_links[usize::from(source.0)].replace(link)));
            }
            if let Some(constant) =
                constant.filter(|c| step.evidence == Evidence::Anchor && c.value().is_finite())
            {
                let (single, high) =
                    ((constant.value() as f32).to_bits(), (constant.0 >> 32) as u32);
                constant_words.insert(if step.operation.is_double() { high } else { single });
            }
        }

        Self { names, steps, starts, first_links, links, constants, constant_words }
    }

    pub fn name(&self, label: Label) -> &str {
        &self.names[usize::from(label.0)]
    }

    pub fn step(&self, id: StepId) -> &SignatureStep {
        &self.steps[usize::from(id.0)]
    }

    pub fn starts(&self, operation: Operation, constant: Option<Magnitude>) -> &[StepId] {
        self.starts.get(&(operation, constant)).map_or(&[], Vec::as_slice)
    }

    pub fn followers(&self, source: StepId) -> impl Iterator<Item = StepId> {
        let link = |id: Option<LinkId>| id.map(|id| self.links[id.0 as usize]);
        let first = link(self.first_links[usize::from(source.0)]);
        std::iter::successors(first, move |&(_, next)| link(next)).map(|(step, _)| step)
    }

    /// Whether the first step cannot be worked out without the second.
    pub fn needs(&self, step: StepId, source: StepId) -> bool {
        let mut pending = BTreeSet::from([step]);
        while let Some(id) = pending.pop_last().filter(|&id| id >= source) {
            if id == source {
                return true;
            }
            pending.extend(self.step(id).sources().filter(|&earlier| earlier < id));
        }
        false
    }

    pub fn has(&self, constant: Magnitude) -> bool {
        self.constants.contains(&constant)
    }

    #[inline]
    pub fn has_constant_word(&self, word: u32) -> bool {
        // Where this field names a register or a constant bank, the exponent is zero or nearly so.
        const SMALLEST: u32 = 0x1000_0000;
        let magnitude = word & (u32::MAX >> 1);
        magnitude >= SMALLEST && self.constant_words.contains(&magnitude)
    }
}

impl SignatureStep {
    /// `earlier` holds the steps that lead to it.
    pub fn new(
        operation: Operation,
        inputs: [InputPattern; 3],
        label: Label,
        earlier: &[Self],
    ) -> Self {
        let step =
            Self { operation, inputs, label, evidence: Evidence::Tentative, is_distinctive: false };
        let is_distinctive = operation.is_uncommon()
            || step.has_constant_factors()
            || step.constants().any(|constant| !constant.is_round())
            || step
                .sources()
                .filter_map(|id| earlier.get(usize::from(id.0)))
                .any(|source| source.is_distinctive);
        Self { is_distinctive, ..step }
    }

    pub fn sources(&self) -> impl Iterator<Item = StepId> {
        self.inputs.iter().flat_map(InputPattern::steps).copied()
    }

    pub fn has_constant_factors(&self) -> bool {
        self.inputs[..2]
            .iter()
            .all(|input| matches!(input, InputPattern::Constant(_) | InputPattern::Folded))
    }

    pub fn constants(&self) -> impl Iterator<Item = Magnitude> {
        self.inputs.iter().filter_map(|input| match input {
            InputPattern::Constant(constant) => Some(*constant),
            _ => None,
        })
    }
}
