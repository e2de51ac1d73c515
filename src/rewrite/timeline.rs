//! The new code as it grows. Instructions are given issue times, and their stalls follow from those.

use super::draft::Draft;
use super::words::Words;
use crate::isa::latency::Latencies;
use crate::isa::{BarrierSet, Control, Offset, Reuse, Word};

/// A moment in one warp's issue, with waits for barriers left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cycle(i64);

impl std::ops::Add<u8> for Cycle {
    type Output = Self;

    #[inline]
    fn add(self, cycles: u8) -> Self {
        Self(self.0 + i64::from(cycles))
    }
}

impl std::ops::Sub<u8> for Cycle {
    type Output = Self;

    #[inline]
    fn sub(self, cycles: u8) -> Self {
        Self(self.0 - i64::from(cycles))
    }
}

impl Cycle {
    /// Zero if `earlier` is not; at most 255.
    #[inline]
    pub fn since(self, earlier: Self) -> u8 {
        (self.0 - earlier.0).clamp(0, u8::MAX.into()) as u8
    }
}

pub struct Timeline {
    pub draft: Draft,
    pub words: &'static Words,
    /// When the last instruction issued, if its stall is still to be set.
    last_issue: Option<Cycle>,
    now: Cycle,
    barriers_visible: Cycle,
    owed_waits: BarrierSet,
}

impl Timeline {
    pub fn new(draft: Draft, words: &'static Words) -> Self {
        let now = Cycle::default();
        Self {
            draft,
            words,
            last_issue: None,
            now,
            barriers_visible: now,
            owed_waits: BarrierSet::EMPTY,
        }
    }

    /// Starts a block, so long after the last that nothing of that one's timing carries over.
    pub fn open(&mut self) {
        self.now = self.now + u8::MAX;
        self.barriers_visible = self.now - 1 + Latencies::BARRIER;
    }

    /// The soonest that the next instruction can issue.
    #[inline]
    pub fn now(&self) -> Cycle {
        if self.owed_waits.is_empty() { self.now } else { self.now.max(self.barriers_visible) }
    }

    /// Makes the next instruction, whichever that is, wait for `barriers`.
    pub fn wait_for(&mut self, barriers: BarrierSet) {
        self.owed_waits |= barriers;
    }

    /// Issues `word` at `earliest` or as soon after as possible, with nothing else in the next `gap` cycles.
    #[inline(always)]
    pub fn issue(&mut self, mut word: Word, origin: Offset, earliest: Cycle, gap: u8) -> Cycle {
        let at = earliest.max(self.now());
        self.stall_until(at);
        if !self.owed_waits.is_empty() {
            let control = word.control();
            word = word.with_control(Control {
                wait: control.wait | std::mem::take(&mut self.owed_waits),
                ..control
            });
        }
        if !word.barriers().is_empty() {
            self.barriers_visible = at + Latencies::BARRIER;
        }
        self.draft.push(word, origin);
        self.last_issue = Some(at);
        self.now = at + gap;
        at
    }

    /// Issues an instruction that the original lacks. What follows may wait for its barrier.
    #[inline]
    pub fn insert(&mut self, word: Word, origin: Offset, earliest: Cycle) -> Cycle {
        let gap = if word.barriers().is_empty() { 1 } else { Latencies::BARRIER };
        let at = self.issue(word, origin, earliest, gap);
        self.draft.mark_added();
        at
    }

    /// Ends the block no sooner than `earliest`.
    pub fn close(&mut self, origin: Offset, earliest: Cycle) {
        if !self.owed_waits.is_empty() {
            self.insert(self.words.nop(1), origin, self.now);
        }
        self.now = self.now.max(earliest);
        self.stall_until(self.now);
        self.last_issue = None;
        self.draft.end_block();
    }

    #[inline(always)]
    fn stall_until(&mut self, at: Cycle) {
        let (Some(last_issue), Some(last)) = (self.last_issue, self.draft.words.last_mut()) else {
            return;
        };
        let (word, cycles) = (Word::from_bytes(*last), at.since(last_issue));
        if word.control().stall != 0 && (1..=Control::MAX_STALL_WITHOUT_YIELD).contains(&cycles) {
            *last = word.with_stall(cycles).to_bytes();
        } else if cycles != word.control().stall {
            self.stall_long(cycles);
        }
    }

    fn stall_long(&mut self, mut cycles: u8) {
        let last = self.draft.words.len() - 1;
        let mut control = self.draft.word(last).control();
        // A stall of 0 drains the pipeline, and has to stay. We count it as one cycle.
        if control.stall != 0 {
            control.stall = cycles.min(Control::MAX_STALL);
            if control.stall > Control::MAX_STALL_WITHOUT_YIELD {
                (control.yields, control.reuse) = (true, Reuse::NONE);
            }
            self.draft.set_control(last, control);
        }
        cycles -= control.stall.max(1);
        while cycles > 0 {
            let stall = cycles.min(Control::MAX_STALL);
            self.draft
                .push(self.words.nop(stall), self.draft.origins[self.draft.origins.len() - 1]);
            self.draft.mark_added();
            cycles -= stall;
        }
    }
}
