//! The library's sequences, as one graph of steps, and the file that holds it.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Magnitude, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub u16);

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
    /// Whether it is looked for wherever its constant or its operation occurs.
    pub is_seed: bool,
    /// Whether it is a seed or follows from one. Other steps, such as a bare `x * x`, are too
    /// common to track, and are only checked when a later step asks for them.
    pub is_tracked: bool,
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
        steps: Vec<StepId>,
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

/// What a seed is looked up by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Constant(Operation, Magnitude),
    /// An uncommon operation, or one on two constants.
    Operation(Operation),
}

pub struct Signatures {
    names: Vec<String>,
    steps: Vec<Step>,
    /// For each step, those that take its result.
    followers: Vec<Vec<StepId>>,
    seeds: FxHashMap<Key, Vec<StepId>>,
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
        let mut followers = vec![Vec::new(); steps.len()];
        let mut seeds = FxHashMap::<Key, Vec<StepId>>::default();
        let mut constant_words = FxHashSet::default();
        for (id, step) in (0..).map(StepId).zip(&steps) {
            for source in step.inputs.iter().flat_map(Pattern::steps) {
                let followers = &mut followers[usize::from(source.0)];
                if followers.last() != Some(&id) {
                    followers.push(id);
                }
            }
            if step.is_seed {
                seeds.entry(step.key()).or_default().push(id);
            }
            if let (Role::Anchor, Key::Constant(operation, constant)) = (step.role, step.key())
                && constant.value().is_finite()
            {
                let single = (constant.value() as f32).to_bits();
                constant_words.insert(if operation.is_double() {
                    (constant.0 >> 32) as u32
                } else {
                    single
                });
            }
        }
        Self { names, steps, followers, seeds, constant_words }
    }

    pub fn name(&self, label: Label) -> &str {
        &self.names[usize::from(label.0)]
    }

    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[usize::from(id.0)]
    }

    pub fn followers(&self, id: StepId) -> &[StepId] {
        &self.followers[usize::from(id.0)]
    }

    pub fn seeds(&self, key: Key) -> &[StepId] {
        self.seeds.get(&key).map_or(&[], Vec::as_slice)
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

    /// The constant with the longest mantissa is the most telling.
    fn key(&self) -> Key {
        let constant = self.constants().min_by_key(|constant| constant.0.trailing_zeros());
        match constant.filter(|constant| !constant.is_round()) {
            Some(constant) => Key::Constant(self.operation, constant),
            None => Key::Operation(self.operation),
        }
    }
}
