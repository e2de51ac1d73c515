//! The library's sequences, as one graph of steps, and the file that holds it.

use std::sync::LazyLock;

use arrayvec::ArrayVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Magnitude, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub u16);

pub type StepList = ArrayVec<StepId, 8>;

/// The name of a sequence. A function's label is greater than those of the functions it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub u8);

/// One operation of a sequence.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub operation: Operation,
    pub inputs: [Pattern; 3],
    pub label: Label,
    pub role: Role,
    /// Whether it, or a step that leads to it, has an uncommon operation or a constant that is not
    /// round. A bare `x * x + 1` has not.
    pub is_distinctive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Could be the user's own code, until a later step shows otherwise.
    Tentative,
    /// With the steps that lead to it, this can only be the library.
    Conclusive,
    /// Has a constant that only the library has, and matches whatever its other inputs are.
    Anchor,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pattern {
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

impl Pattern {
    pub fn steps(&self) -> &[StepId] {
        match self {
            Self::From { steps, .. } => steps,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy)]
pub enum Language {
    Sass,
    Ptx,
}

#[derive(Clone, Copy)]
struct LinkId(u32);

pub struct Signatures {
    names: Vec<String>,
    steps: Vec<Step>,
    /// The steps that need no earlier one, by their operation and their most telling constant.
    starts: FxHashMap<(Operation, Option<Magnitude>), Vec<StepId>>,
    /// The others are filed under the steps of one of their inputs, in a chain of links for each.
    first_links: Vec<Option<LinkId>>,
    links: Vec<(StepId, Option<LinkId>)>,
    constants: FxHashSet<Magnitude>,
    /// The anchors' constants as they lie in code: a float, or the high word of a double.
    constant_words: FxHashSet<u32>,
}

impl Signatures {
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Signatures> = LazyLock::new(|| {
            let (names, steps) = super::store::decode(include_bytes!("signatures.bin"));
            Signatures::new(names, steps)
        });
        &BUILT_IN
    }

    pub fn new(names: Vec<String>, steps: Vec<Step>) -> Self {
        let mut starts = FxHashMap::<_, Vec<_>>::default();
        let (mut first_links, mut links) = (vec![None; steps.len()], Vec::new());
        let mut constant_words = FxHashSet::default();
        for (id, step) in (0..).map(StepId).zip(&steps) {
            let constant = step
                .constants()
                .min_by_key(|constant| (constant.is_round(), constant.0.trailing_zeros()));
            // Every input must agree, so one is enough to find the step by.
            let sources = step.inputs.iter().map(Pattern::steps).max_by_key(|steps| steps.last());
            match sources.filter(|sources| !sources.is_empty() && step.role != Role::Anchor) {
                Some(sources) => {
                    for source in sources {
                        let link = LinkId(links.len() as u32);
                        links.push((id, first_links[usize::from(source.0)].replace(link)));
                    }
                }
                None => starts.entry((step.operation, constant)).or_default().push(id),
            }
            if let Some(constant) =
                constant.filter(|c| step.role == Role::Anchor && c.value().is_finite())
            {
                let (single, high) =
                    ((constant.value() as f32).to_bits(), (constant.0 >> 32) as u32);
                constant_words.insert(if step.operation.is_double() { high } else { single });
            }
        }
        let constants = steps.iter().flat_map(Step::constants).collect();
        Self { names, steps, starts, first_links, links, constants, constant_words }
    }

    pub fn name(&self, label: Label) -> &str {
        &self.names[usize::from(label.0)]
    }

    pub fn step(&self, id: StepId) -> &Step {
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

impl Step {
    pub fn constants(&self) -> impl Iterator<Item = Magnitude> {
        self.inputs.iter().filter_map(|input| match input {
            Pattern::Constant(constant) => Some(*constant),
            _ => None,
        })
    }
}
