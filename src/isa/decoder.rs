//! Finds the [`Template`] of a word, among those that any thread has met.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use wide::u8x16;

use super::encoding::{Encoding, Lane};
use super::table::layout::OPCODE;
use super::{Decoded, Generation, Instr, Target, Template, Word, WordBytes};

const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;
/// Past this another decoder takes over. Most slots stay empty, so that a first try seldom fails.
const MOST_TEMPLATES: usize = SLOTS / 2;

/// A hash table with linear probing, which only grows, and so is read without a lock.
pub struct Decoder {
    generation: Generation,
    /// By opcode, the bits that vary within a template.
    varying: Box<[OnceLock<WordBytes>; Word::OPCODES]>,
    slots: Box<[OnceLock<Box<Template>>; SLOTS]>,
    count: AtomicUsize,
    /// For those who still use this one once it is full.
    overflow: OnceLock<Box<Self>>,
}

impl Decoder {
    pub fn of(target: &Target) -> Arc<Self> {
        static CURRENT: [Mutex<Option<Arc<Decoder>>>; Generation::COUNT] =
            [const { Mutex::new(None) }; _];
        let current = CURRENT[target.generation as usize].lock();
        let mut current = current.unwrap_or_else(PoisonError::into_inner);
        current.take_if(|decoder| decoder.is_full());
        Arc::clone(current.get_or_insert_with(|| Arc::new(Self::new(target.generation))))
    }

    fn new(generation: Generation) -> Self {
        fn table<T, const N: usize>() -> Box<[OnceLock<T>; N]> {
            let cells = Vec::from_iter(std::iter::repeat_with(OnceLock::new).take(N));
            cells.try_into().unwrap_or_else(|_| unreachable!("the length is N"))
        }
        let (count, overflow) = Default::default();
        Self { generation, varying: table(), slots: table(), count, overflow }
    }

    /// `None` unless the table explains every bit of the word.
    #[inline]
    pub fn decode<'a>(&'a self, bytes: &'a WordBytes) -> Option<Decoded<'a>> {
        let template = self.known(bytes).or_else(|| self.with_room().learn(bytes))?;
        Some(Decoded { bytes, template })
    }

    /// Ends before the first word that the table lacks.
    pub(super) fn templates_of(&self, words: &[WordBytes]) -> Vec<&Template> {
        let mut decoder = self.with_room();
        let Some(first) = words.first().and_then(|bytes| decoder.learn(bytes)) else {
            return Vec::new();
        };
        let (mut templates, mut done) = (vec![first; words.len()], 0);
        loop {
            done += decoder.fill_in(&words[done..], &mut templates[done..]);
            decoder = decoder.with_room();
            let Some(new) = words.get(done).and_then(|bytes| decoder.learn(bytes)) else { break };
            templates[done] = new;
            done += 1;
        }
        templates.truncate(done);
        templates
    }

    /// Returns how many words came before the first whose template is still to be learnt.
    #[inline(never)]
    fn fill_in<'a>(&'a self, words: &[WordBytes], templates: &mut [&'a Template]) -> usize {
        for (count, (bytes, template)) in words.iter().zip(templates).enumerate() {
            let Some(known) = self.known(bytes) else { return count };
            *template = known;
        }
        words.len()
    }

    #[inline]
    fn known(&self, bytes: &WordBytes) -> Option<&Template> {
        let key = key_of(bytes, *self.varying[opcode_of(bytes)].get()?);
        let mut slot = first_slot(key);
        loop {
            let template = self.slots[slot].get()?;
            if template.key == key {
                return Some(template);
            }
            slot = (slot + 1) % SLOTS;
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&self, bytes: &WordBytes) -> Option<&Template> {
        let instr = Instr::decode_for(Word::from_bytes(*bytes), self.generation)?;
        let varying = self.varying[opcode_of(bytes)].get_or_init(|| {
            let rivals = Encoding::with_opcode(opcode_of(bytes), self.generation).iter();
            rivals.fold(u128::MAX, |all, rival| all & rival.varying).to_le_bytes()
        });
        let key = key_of(bytes, *varying);
        let new = || {
            self.count.fetch_add(1, Relaxed);
            Box::new(Template::of(&instr, key))
        };
        let mut templates =
            (first_slot(key)..).map(|slot| self.slots[slot % SLOTS].get_or_init(new));
        templates.find(|template| template.key == key).map(Box::as_ref)
    }

    fn is_full(&self) -> bool {
        self.count.load(Relaxed) >= MOST_TEMPLATES
    }

    fn with_room(&self) -> &Self {
        let mut decoder = self;
        while decoder.is_full() {
            decoder = decoder.overflow.get_or_init(|| Box::new(Self::new(self.generation)));
        }
        decoder
    }
}

#[inline]
fn opcode_of(bytes: &WordBytes) -> usize {
    Word::from_bytes(*bytes).get(OPCODE) as usize
}

#[inline]
fn key_of(bytes: &WordBytes, varying: WordBytes) -> u8x16 {
    const HIGHEST_VARYING: WordBytes = {
        let (mut highest, mut lanes) = ([u8::MAX; _], Lane::ALL.as_slice());
        while let [lane, rest @ ..] = lanes {
            (highest[lane.byte()], lanes) = (Lane::FIRST_FIXED - 1, rest);
        }
        highest
    };
    let word = u8x16::from_array(*bytes);
    let may_vary = word.min(u8x16::from_array(HIGHEST_VARYING)).simd_eq(word);
    word ^ (word & u8x16::from_array(varying) & may_vary)
}

#[inline]
fn first_slot(key: u8x16) -> usize {
    const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    let bits = Word::from_bytes(key.to_array()).0;
    let hash = (bits as u64 ^ ((bits >> u64::BITS) as u64).rotate_left(16)).wrapping_mul(SCATTER);
    (hash >> (u64::BITS - SLOT_BITS)) as usize
}
