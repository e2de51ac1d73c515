//! Finds the [`Template`] of a word, among those that the thread has met.

use std::cell::RefCell;
use std::rc::Rc;

use wide::u8x16;

use super::encoding::{Encoding, Lane};
use super::table::layout::OPCODE;
use super::{Control, Decoded, Instr, Target, Template, Word, WordBytes};

const SLOT_BITS: u32 = 15;
const SLOTS: usize = 1 << SLOT_BITS;
/// Past this the decoder starts afresh. Most slots stay empty, so that a first try seldom fails.
const MOST_TEMPLATES: usize = SLOTS / 4;

thread_local! {
    static DECODER: RefCell<Option<Decoder>> = const { RefCell::new(None) };
}

/// A hash table with linear probing. The standard one takes twice as long, for every instruction.
pub struct Decoder {
    target: &'static Target,
    /// The target's generation, in the place of the control bits, so that all share one table.
    generation: u8x16,
    /// By opcode, the bits that vary within a template: only the control bits until a word has had it.
    varying: Box<[WordBytes; Word::OPCODES]>,
    /// One more than an index into `known`, or 0.
    slots: Box<[u16; SLOTS]>,
    /// Each with its key: a word without the bits that vary, and its generation.
    known: Vec<(u8x16, Rc<Template>)>,
}

impl Decoder {
    /// Lends the thread's decoder. `job` must not ask for it again.
    #[inline]
    pub fn with<T>(target: &'static Target, job: impl FnOnce(&mut Self) -> T) -> T {
        DECODER.with_borrow_mut(|decoder| {
            let decoder = decoder.get_or_insert_with(|| Self::new(target));
            if decoder.target.generation != target.generation {
                (decoder.target, decoder.generation) = (target, Self::tag(target));
                decoder.varying.fill(Control::MASK.to_le_bytes());
            }
            job(decoder)
        })
    }

    fn new(target: &'static Target) -> Self {
        fn table<T: Clone, const N: usize>(empty: T) -> Box<[T; N]> {
            vec![empty; N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
        }
        Self {
            target,
            generation: Self::tag(target),
            varying: table(Control::MASK.to_le_bytes()),
            slots: table(0),
            known: Vec::with_capacity(1024),
        }
    }

    fn tag(target: &Target) -> u8x16 {
        u8x16::from_array(
            ((target.generation as u128) << Control::MASK.trailing_zeros()).to_le_bytes(),
        )
    }

    /// `None` unless the table explains every bit of the word.
    #[inline]
    pub fn decode<'a>(&'a mut self, bytes: &'a WordBytes) -> Option<Decoded<'a>> {
        self.find(bytes).map(|template| Decoded { bytes, template })
    }

    #[inline]
    pub(super) fn find(&mut self, bytes: &WordBytes) -> Option<&Rc<Template>> {
        match self.look_up(self.key_of(bytes)) {
            Ok(index) => Some(&self.known[index].1),
            Err(_) => self.learn(bytes),
        }
    }

    #[inline]
    fn key_of(&self, bytes: &WordBytes) -> u8x16 {
        const HIGHEST_VARYING: WordBytes = {
            let (mut highest, mut lanes) = ([u8::MAX; _], Lane::ALL.as_slice());
            while let [lane, rest @ ..] = lanes {
                (highest[lane.byte()], lanes) = (Lane::FIRST_FIXED - 1, rest);
            }
            highest
        };
        let varying = self.varying[Word::from_bytes(*bytes).get(OPCODE) as usize];
        let word = u8x16::from_array(*bytes);
        let may_vary = word.min(u8x16::from_array(HIGHEST_VARYING)).simd_eq(word);
        word ^ (word & u8x16::from_array(varying) & may_vary) | self.generation
    }

    /// The index of `key` in `known`, or else the empty slot where it belongs.
    #[inline]
    fn look_up(&self, key: u8x16) -> Result<usize, usize> {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        let bits = Word::from_bytes(key.to_array()).0;
        let hash =
            (bits as u64 ^ ((bits >> u64::BITS) as u64).rotate_left(16)).wrapping_mul(SCATTER);
        let mut slot = (hash >> (u64::BITS - SLOT_BITS)) as usize;
        loop {
            let index = usize::from(self.slots[slot]).wrapping_sub(1);
            match self.known.get(index) {
                Some(&(own, _)) if own == key => return Ok(index),
                Some(_) => slot = (slot + 1) % SLOTS,
                None => return Err(slot),
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, bytes: &WordBytes) -> Option<&Rc<Template>> {
        let word = Word::from_bytes(*bytes);
        let instr = Instr::decode(word, self.target)?;
        let opcode = word.get(OPCODE) as usize;
        let rivals = Encoding::with_opcode(opcode, self.target.generation).iter();
        self.varying[opcode] =
            rivals.fold(u128::MAX, |all, rival| all & rival.varying).to_le_bytes();
        if self.known.len() == MOST_TEMPLATES {
            self.slots.fill(0);
            self.known.clear();
        }
        let key = self.key_of(bytes);
        let index = self.look_up(key).unwrap_or_else(|slot| {
            self.known.push((key, Rc::new(Template::of(&instr))));
            self.slots[slot] = self.known.len() as u16;
            self.known.len() - 1
        });
        Some(&self.known[index].1)
    }
}
