//! The observer that does to the shadows what each micro-op does to the real values.

mod access;
mod arithmetic;
mod atomic;
mod blame;
mod decisions;
mod library;
mod matrix;
mod moves;
mod reduction;
mod spaces;

use std::mem;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use library::Learnt;

use super::Shadowing;
use super::code::{Action, Meaning, Plan, Results, Step};
use super::file::{File, Samples};
use super::findings::Findings;
use super::global::GlobalShadows;
use super::pages::Scratch;
use super::tag::{PlaceId, Seal};
use crate::emu::kernel::{Image, Pc};
use crate::emu::lanes::{ALL, LANES, Mask, Row, each};
use crate::emu::memory::Memory;
use crate::emu::observer::{Event, Observer};
use crate::emu::op::{Guarded, MicroOp};
use crate::emu::registers::Registers;
use blame::Ledger;
use library::Calls;
use spaces::Spaces;

/// They are large, and so are kept from launch to launch.
pub type SpareWarps = Mutex<Vec<Box<Warp>>>;

/// What outlasts a launch: memory, what has been learnt of calls, and which cases are known.
pub type Lasting = (GlobalShadows, FxHashMap<usize, Vec<Learnt>>, Vec<u32>);

/// What all forks of a launch share.
pub struct Common<'a> {
    pub image: Image<'a>,
    pub shadowing: &'a Shadowing,
    pub plans: &'a [OnceLock<Box<Plan>>],
    pub spare: &'a SpareWarps,
    /// Never 0.
    pub serial: u64,
}

#[derive(Default)]
pub struct Warp {
    file: File,
    stack: Scratch,
    /// By code section.
    calls: FxHashMap<usize, Calls>,
    /// Where each lane last made a call from the user's code.
    callers: Row<PlaceId>,
    /// The launch that it was last used in.
    serial: u64,
}

pub struct Follower<'a> {
    common: &'a Common<'a>,
    /// These four are of the section that runs.
    code: usize,
    plan: &'a Plan,
    actions: &'a [Action],
    learnt: Vec<Learnt>,
    learnt_elsewhere: FxHashMap<usize, Vec<Learnt>>,
    /// The one whose turn it is, and its number in the team until it exits.
    warp: Box<Warp>,
    seat: Option<usize>,
    seats: Vec<Option<Box<Warp>>>,
    spare: Vec<Box<Warp>>,
    spaces: Spaces,
    ledger: Ledger,
    /// What the micro-op that runs has read, by computation, if there is more to do after it.
    operands: Box<[[Samples; 3]; 2]>,
    result: Box<Samples>,
    words: [Row; 3],
    sums: Option<matrix::Sums>,
    is_pending: bool,
}

impl<'a> Common<'a> {
    fn plan(&self, code: usize) -> &'a Plan {
        self.plans[code].get_or_init(|| Plan::new(self.image, code, self.shadowing).into())
    }

    fn spare_warp(&self) -> Box<Warp> {
        let spare = self.spare.lock().expect("no thread panics").pop();
        spare.unwrap_or_default()
    }
}

impl<'a> Follower<'a> {
    pub fn new(common: &'a Common<'a>, (global, mut learnt, known): Lasting) -> Self {
        let (code, (operands, result, words)) = (common.image.kernel.code, Default::default());
        let plan = common.plan(code);
        Self {
            common,
            code,
            plan,
            actions: &plan.actions,
            learnt: learnt.remove(&code).unwrap_or_else(|| Learnt::for_each_call(plan)),
            learnt_elsewhere: learnt,
            warp: common.spare_warp(),
            seat: None,
            seats: Vec::new(),
            spare: Vec::new(),
            spaces: Spaces::new(global, common.image.kernel.stack),
            ledger: Ledger::new(known),
            operands,
            result,
            words,
            sums: None,
            is_pending: false,
        }
    }

    pub fn finish(mut self) -> (Lasting, Findings) {
        let warps = self.seats.into_iter().flatten().chain(self.spare).chain([self.warp]);
        self.common.spare.lock().expect("no thread panics").extend(warps);
        self.spaces.global.reunite();
        self.learnt_elsewhere.insert(self.code, self.learnt);
        ((self.spaces.global, self.learnt_elsewhere, self.ledger.known), self.ledger.findings)
    }

    #[inline(always)]
    fn clear_results(&mut self, step: &Step, event: Event) {
        step.results.iter().for_each(|&row| self.warp.file.clear(row, row.written(event.lanes)));
    }

    #[inline(always)]
    fn clear(&mut self, &Results { rows: [first, second], are_uniform }: &Results, lanes: Mask) {
        let lanes = if are_uniform { ALL } else { lanes };
        self.warp.file.clear(first, lanes);
        self.warp.file.clear(second, lanes);
    }

    /// Says whether that is all.
    #[inline(always)]
    fn act(&mut self, action: &Action, op: &MicroOp, lanes: Mask, r: &Registers) -> bool {
        let (file, known) =
            (&mut self.warp.file, |seal: &Seal| self.ledger.known_at(seal.tag().origin().place));
        match action {
            Action::Idle => {}
            Action::Clears(results) => self.clear(results, lanes),
            Action::MayClear(operands, results) if file.are_bare(*operands) => {
                self.clear(results, lanes)
            }
            Action::Inner(call, results) if self.learnt[usize::from(*call)].is_settled => {
                self.clear(results, lanes)
            }
            Action::Sum(quick, seal) if let MicroOp::FloatAdd(op) = op => {
                return quick.sum(op, seal, known(seal), lanes, file, r);
            }
            Action::Product(quick, seal) if let MicroOp::FloatMultiply(op) = op => {
                return quick.product(op, seal, known(seal), lanes, file, r);
            }
            Action::Fused(quick, seal) if let MicroOp::FloatFused(op) = op => {
                return quick.fused(op, seal, known(seal), lanes, file, r);
            }
            Action::Doubles(quick, seal) if let MicroOp::Double(op) = op => {
                return quick.doubles(op, seal, known(seal), lanes, file, r);
            }
            Action::Comparison(quick) if let MicroOp::CompareFloats { test, .. } = op => {
                return quick.agree([test.a, test.b], lanes, file, r);
            }
            Action::Comparison(quick) if let MicroOp::CompareDoubles(test) = op => {
                return quick.doubles_agree([test.a, test.b], lanes, file, r);
            }
            Action::Load if let MicroOp::Load(op) = op => self.load(op, lanes, r),
            _ => return false,
        }
        true
    }

    /// This and [`Self::complete`] take an event in pieces, or the executor would build each in memory.
    #[inline(never)]
    fn prepare(
        &mut self,
        op: usize,
        guarded: &Guarded,
        lanes: Mask,
        registers: &Registers,
        memory: &mut Memory,
    ) {
        let (step, event) =
            (&self.plan.steps[op], Event { pc: Pc { code: self.code, op }, guarded, lanes });
        if !step.hooks.is_empty() {
            self.run_hooks(step, event.lanes, registers);
        }
        let is_skipped = step.inner_to.is_some_and(|call| self.learnt[call].is_settled);
        let untried = step
            .shortcut
            .as_ref()
            .filter(|_| matches!(self.actions[op], Action::Other | Action::Inner(..)));
        self.is_pending = step.ends.is_some();
        match &step.meaning {
            Meaning::Computes(_) if is_skipped => self.clear_results(step, event),
            _ if untried.is_some_and(|own| self.act(own, &guarded.op, lanes, registers)) => {}
            Meaning::Computes(all) if Self::is_exact(&all[0], registers) => {
                self.clear_results(step, event)
            }
            Meaning::Computes(all) => self.read_operands(all, event.lanes, registers),
            Meaning::Access => self.access(step, event, registers, memory),
            Meaning::Move => self.carry(event, registers),
            Meaning::AcrossLanes => self.carry_across(event, registers),
            Meaning::Bits => self.read_words(step, event, registers),
            Meaning::Decides(all) => {
                if !step.is_quiet {
                    all.iter()
                        .for_each(|&own| self.decide(step.place, own, event.lanes, registers));
                }
                self.clear_results(step, event);
            }
            Meaning::Jump => {
                if !step.is_quiet {
                    each(event.lanes).for_each(|lane| self.warp.callers[lane] = step.place);
                }
                self.look_at_printing(event, registers, memory);
            }
            Meaning::Opaque => self.clear_results(step, event),
        }
    }

    #[inline(never)]
    fn complete(&mut self, op: usize, guarded: &Guarded, lanes: Mask, registers: &Registers) {
        let (step, event) =
            (&self.plan.steps[op], Event { pc: Pc { code: self.code, op }, guarded, lanes });
        self.is_pending = false;
        match &step.meaning {
            _ if step.inner_to.is_some_and(|call| self.learnt[call].is_settled)
                && step.ends.is_some() => {}
            Meaning::Computes(all) => self.compute(step, all, event, registers),
            Meaning::Access => self.finish_sums(step, registers),
            _ => self.follow_words(step, event, registers),
        }
        if let Some((call, seat)) = step.ends {
            self.end_call(call, seat, event.lanes, registers);
        }
    }
}

impl Observer for Follower<'_> {
    const LETS_ATOMICS_WAIT: bool = false;

    fn fork(&self) -> Self {
        let mut learnt = self.learnt_elsewhere.clone();
        learnt.insert(self.code, self.learnt.clone());
        Self::new(self.common, (self.spaces.global.fork(), learnt, self.ledger.known.clone()))
    }

    fn join(&mut self, fork: Self) {
        let ((global, learnt, known), findings) = fork.finish();
        self.spaces.global.join(global);
        self.ledger.join(known, findings);
        for (code, theirs) in learnt {
            match self.learnt_elsewhere.get_mut(&code) {
                _ if code == self.code => Learnt::join(&mut self.learnt, theirs),
                Some(own) => Learnt::join(own, theirs),
                None => drop(self.learnt_elsewhere.insert(code, theirs)),
            }
        }
    }

    fn reunite(&mut self) {
        self.spaces.global.reunite();
    }

    fn start_team(&mut self) {
        self.spaces.start_team();
    }

    fn switch_to(&mut self, block: usize, cluster: usize) {
        self.spaces.switch_to(block, cluster);
    }

    fn turn(&mut self, _: [u32; 3], warp: usize) {
        let seat = self.spaces.block * LANES + warp;
        if self.seats.len() <= seat {
            self.seats.resize_with(seat + 1, || None);
        }
        match (self.seat.replace(seat), self.seats[seat].take()) {
            (Some(last), _) if last == seat => {}
            (Some(last), own) => {
                let own =
                    own.or_else(|| self.spare.pop()).unwrap_or_else(|| self.common.spare_warp());
                self.seats[last] = Some(mem::replace(&mut self.warp, own));
            }
            (None, Some(own)) => self.spare.push(mem::replace(&mut self.warp, own)),
            (None, None) => {}
        }
        if mem::replace(&mut self.warp.serial, self.common.serial) != self.common.serial {
            self.warp.file.clear_all();
            self.fetch_constants();
        }
    }

    fn exit(&mut self) {
        self.seat = None;
    }

    #[inline]
    fn enter(&mut self, code: usize) {
        if code != self.code {
            self.plan = self.common.plan(code);
            let own = self
                .learnt_elsewhere
                .remove(&code)
                .unwrap_or_else(|| Learnt::for_each_call(self.plan));
            self.learnt_elsewhere.insert(self.code, mem::replace(&mut self.learnt, own));
            (self.code, self.actions) = (code, &self.plan.actions);
        }
    }

    #[inline(always)]
    fn inspect(&mut self, event: Event, registers: &Registers, memory: &mut Memory) {
        let (Event { pc, guarded, lanes }, actions) = (event, self.actions);
        if !self.act(&actions[pc.op], &guarded.op, lanes, registers) {
            self.prepare(pc.op, guarded, lanes, registers, memory);
        }
    }

    #[inline(always)]
    fn after(&mut self, event: Event, registers: &mut Registers) {
        if self.is_pending {
            self.complete(event.pc.op, event.guarded, event.lanes, registers);
        }
    }
}
