//! From an opcode to the rows that have it.

use std::sync::{LazyLock, OnceLock};

use super::{Encoding, Variant};
use crate::isa::table::{self, Row};
use crate::isa::{Generation, Op, Target, Word};

/// The opcodes of one generation.
struct Opcodes {
    /// Each one's place in `candidates`, whose first is empty.
    places: [u16; Word::OPCODES],
    candidates: Vec<Candidates>,
}

/// The rows that have an opcode, and their encodings once a word has needed them.
#[derive(Default)]
struct Candidates {
    variants: Vec<(&'static Row, Variant)>,
    encodings: OnceLock<Box<[Encoding]>>,
}

impl Opcodes {
    #[inline]
    fn of(generation: Generation) -> &'static Self {
        static ALL: [OnceLock<Box<Opcodes>>; Generation::COUNT] = [const { OnceLock::new() }; _];
        ALL[generation as usize].get_or_init(|| Self::new(generation))
    }

    fn new(generation: Generation) -> Box<Self> {
        static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| table::rows().collect());
        let (mut places, mut candidates) = ([0; _], vec![Candidates::default()]);
        for row in ROWS.iter().filter(|row| row.era.contains(generation)) {
            for variant in Variant::all_of(row, generation) {
                let place = &mut places[usize::from(variant.opcode(row))];
                if *place == 0 {
                    *place = candidates.len() as u16;
                    candidates.push(Candidates::default());
                }
                candidates[usize::from(*place)].variants.push((row, variant));
            }
        }
        Box::new(Self { places, candidates })
    }

    #[inline]
    fn candidates(&self, opcode: usize) -> &Candidates {
        &self.candidates[usize::from(self.places[opcode])]
    }
}

impl Op {
    /// What the opcode alone says, for scans that only count.
    #[inline]
    pub fn peek(word: Word, target: &Target) -> Option<Self> {
        let candidates = Opcodes::of(target.generation).candidates(word.get(Word::OPCODE) as usize);
        candidates.variants.first().map(|(row, _)| row.op)
    }
}

impl Encoding {
    #[inline(always)]
    pub fn of(word: Word, generation: Generation) -> Option<&'static Self> {
        let candidates = Self::with_opcode(word.get(Word::OPCODE) as usize, generation);
        candidates.iter().find(|encoding| encoding.accepts(word))
    }

    #[inline]
    pub fn with_opcode(opcode: usize, generation: Generation) -> &'static [Self] {
        let Candidates { variants, encodings } = Opcodes::of(generation).candidates(opcode);
        let encode = |&(&row, variant)| Self::new(row, variant, generation);
        encodings.get_or_init(|| variants.iter().map(encode).collect())
    }
}
