//! Strings instructions together with stalls and barriers that are safe on a GPU.

use crate::isa::{Barrier, BarrierSet, Control, Instr, Offset, Op, RegSet, Target, Word};

/// No instruction that is generated has a longer fixed latency.
const LATENCY: u32 = 14;
/// Long enough for a barrier to be set before the next instruction waits for it.
const LEAST_STALL: u8 = 2;

/// An instruction whose results may not be ready.
struct Recent {
    issued: u32,
    writes: RegSet,
}

pub struct Sequencer {
    target: &'static Target,
    pub words: Vec<Word>,
    now: u32,
    recent: Vec<Recent>,
    /// By barrier: the registers that must wait for it to be written, and those to be read.
    owed: [(RegSet, RegSet); Barrier::COUNT],
}

impl Sequencer {
    pub fn new(target: &'static Target, words: Vec<Word>) -> Self {
        Self { target, words, now: 0, recent: Vec::new(), owed: Default::default() }
    }

    /// A branch is to be [aimed](Self::aim) later.
    pub fn assemble(&self, text: &str) -> Instr {
        let instr = Instr::assemble(text, self.target, Offset::default());
        instr.expect("the generator makes only known instructions")
    }

    pub fn push_text(&mut self, text: &str) {
        self.push(self.assemble(text));
    }

    pub fn push(&mut self, instr: Instr) {
        let (reads, writes) = (instr.effects().reads.set(), instr.effects().writes.set());
        let is_branch = instr.op() == Op::Bra;
        let mut control = Control::stalling(if is_branch { 5 } else { LEAST_STALL });
        control.wait = self.settle(if is_branch { None } else { Some((reads, writes)) });
        if instr.unit().is_scoreboarded() || matches!(instr.op(), Op::Dfma) {
            let barrier = Barrier::new((self.words.len() % Barrier::COUNT) as u64);
            *if writes.is_empty() {
                &mut control.read_barrier
            } else {
                &mut control.write_barrier
            } = barrier;
            let owed = &mut self.owed[self.words.len() % Barrier::COUNT];
            *owed = (owed.0 | reads | writes, owed.1 | writes);
        }
        self.recent.retain(|recent| recent.issued + LATENCY > self.now);
        self.recent.push(Recent { issued: self.now, writes });
        self.now += u32::from(control.stall);
        self.words.push(instr.word().with_control(control));
    }

    /// Waits for everything in flight, so that paths can join at the next instruction.
    pub fn drain(&mut self) {
        let (wait, nop) = (self.settle(None), self.assemble("NOP").word());
        self.words.push(nop.with_control(Control { wait, ..Control::stalling(LEAST_STALL) }));
    }

    /// Makes word number `branch` go to number `target`.
    pub fn aim(&mut self, branch: usize, target: usize) {
        let bytes = (target as i64 - branch as i64 - 1) * Word::BYTES as i64;
        let instr = Instr::decode(self.words[branch], self.target);
        let aimed = instr.and_then(|instr| instr.with_displacement(bytes));
        self.words[branch] = aimed.expect("it is a branch in a short kernel");
    }

    /// Lengthens the last stall, and gives the barriers to wait for, so that these reads and
    /// writes are safe. Without any, everything is.
    fn settle(&mut self, access: Option<(RegSet, RegSet)>) -> BarrierSet {
        let (reads, writes) = access.unwrap_or((RegSet::everything(), RegSet::everything()));
        let needed =
            self.recent.iter().filter(|recent| recent.writes.intersects(&(reads | writes)));
        let ready = needed.map(|recent| recent.issued + LATENCY).fold(self.now, u32::max);
        if let Some(last) = self.words.last_mut() {
            let control = last.control();
            *last = last.with_control(Control {
                stall: control.stall + (ready - self.now) as u8,
                ..control
            });
        }
        self.now = ready;

        let mut wait = BarrierSet::EMPTY;
        for barrier in BarrierSet::ALL.iter() {
            let (for_writing, for_reading) = self.owed[barrier.index()];
            if for_writing.intersects(&writes) || for_reading.intersects(&reads) {
                wait |= barrier.into();
                self.owed[barrier.index()] = Default::default();
            }
        }
        wait
    }
}
