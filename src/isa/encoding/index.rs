//! From an opcode to the rows that have it.

use std::sync::{LazyLock, OnceLock};

use super::{Encoding, Filling};
use crate::isa::table::layout::OPCODE;
use crate::isa::table::{self, Row};
use crate::isa::{Generation, Op, Target, Word};

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| table::rows().collect());

/// The opcodes of one generation.
struct Opcodes {
    /// Each one's place in `candidates`, whose first is empty.
    places: [u16; Word::OPCODES],
    candidates: Vec<Candidates>,
}

/// The rows that have an opcode, and their encodings once a word has needed them.
#[derive(Default)]
struct Candidates {
    fillings: Vec<(&'static Row, Filling)>,
    encodings: OnceLock<Box<[Encoding]>>,
}

impl Candidates {
    #[inline]
    fn encodings(&self, generation: Generation) -> &[Encoding] {
        let encode = |&(&row, filling)| Encoding::new(row, filling, generation);
        self.encodings.get_or_init(|| self.fillings.iter().map(encode).collect())
    }
}

impl Opcodes {
    #[inline]
    fn of(generation: Generation) -> &'static Self {
        static ALL: [OnceLock<Box<Opcodes>>; Generation::COUNT] = [const { OnceLock::new() }; _];
        ALL[generation as usize].get_or_init(|| Self::new(generation))
    }

    fn new(generation: Generation) -> Box<Self> {
        let (mut places, mut candidates) = ([0; _], vec![Candidates::default()]);
        for row in ROWS.iter().filter(|row| row.era.contains(generation)) {
            for filling in Filling::all_of(row, generation) {
                let place = &mut places[usize::from(filling.opcode(row))];
                if *place == 0 {
                    *place = candidates.len() as u16;
                    candidates.push(Candidates::default());
                }
                candidates[usize::from(*place)].fillings.push((row, filling));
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
    /// Once for each of its rows.
    pub(in crate::isa) fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().map(|row| row.op)
    }

    /// What the opcode alone says, for scans that only count.
    #[inline]
    pub fn peek(word: Word, target: &Target) -> Option<Self> {
        let candidates = Opcodes::of(target.generation).candidates(word.get(OPCODE) as usize);
        candidates.fillings.first().map(|(row, _)| row.op)
    }
}

impl Encoding {
    #[inline]
    pub fn of(word: Word, generation: Generation) -> Option<&'static Self> {
        let candidates = Self::with_opcode(word.get(OPCODE) as usize, generation);
        candidates.iter().find(|encoding| encoding.accepts(word))
    }

    #[inline]
    pub fn with_opcode(opcode: usize, generation: Generation) -> &'static [Self] {
        Opcodes::of(generation).candidates(opcode).encodings(generation)
    }

    pub fn with_op(op: Op, generation: Generation) -> impl Iterator<Item = &'static Self> {
        let all = Opcodes::of(generation).candidates.iter();
        all.filter(move |candidates| candidates.fillings.iter().any(|(row, _)| row.op == op))
            .flat_map(move |candidates| candidates.encodings(generation))
            .filter(move |encoding| encoding.row.op == op)
    }
}
