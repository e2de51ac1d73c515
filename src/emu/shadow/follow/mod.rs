//! The observer that does to the shadows what each micro-op does to the real values.

mod access;
mod arithmetic;
mod atomic;
mod blame;
mod decisions;
mod duties;
mod library;
mod matrix;
mod moves;
mod reduction;
mod spaces;

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use duties::Hook;
pub use library::Lessons;

use super::Shadowing;
use super::code::{Action, Meaning, Plan, Results, Step};
use super::file::{File, Samples};
use super::findings::Findings;
use super::global::GlobalShadows;
use super::pages::Scratch;
use super::tag::{PlaceId, Seal};
use crate::emu::escort::{Duty, Escort};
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
pub type Lasting = (GlobalShadows, FxHashMap<usize, Lessons>, Vec<u32>);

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
    calls: Vec<Calls>,
    /// Where each lane last made a call from the user's code.
    callers: Row<PlaceId>,
    /// The launch that it was last used in.
    serial: u64,
}

pub struct Follower<'a> {
    common: &'a Common<'a>,
    /// These five are of the section that runs.
    code: usize,
    plan: &'a Plan,
    actions: &'a [Action],
    seals: &'a [Seal],
    learnt: Lessons,
    learnt_elsewhere: FxHashMap<usize, Lessons>,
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
    firsts: Box<reduction::Firsts>,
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
            seals: &plan.seals,
            learnt: learnt.remove(&code).unwrap_or_else(|| Lessons::new(plan)),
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
            firsts: Box::default(),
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

    /// What the shortcut of that micro-op works on: the file, its seal, and the marks that are known.
    #[inline(always)]
    pub(super) fn for_shortcut(&mut self, op: usize) -> Option<(&mut File, &'a Seal, u32)> {
        let seal = self.seals.get(op)?;
        Some((&mut self.warp.file, seal, self.ledger.known_at(seal.place)))
    }

    /// Says whether it has done the micro-op.
    #[inline(always)]
    fn try_shortcut(
        &mut self,
        hook: Hook,
        event: Event,
        r: &mut Registers,
        memory: &mut Memory,
    ) -> bool {
        // SAFETY: it comes from a `Quick`, which proves that the processor has its instructions.
        #[expect(unsafe_code)]
        unsafe {
            hook(r, memory, event.lanes, event.guarded, self, event.pc.op)
        }
    }

    /// Says whether it has done the micro-op too.
    ///
    /// This and [`Self::complete`] take an event in pieces, or the executor would build each in memory.
    #[inline(never)]
    fn prepare(
        &mut self,
        op: usize,
        guarded: &Guarded,
        lanes: Mask,
        registers: &mut Registers,
        memory: &mut Memory,
    ) -> bool {
        let (step, event) =
            (&self.plan.steps[op], Event { pc: Pc { code: self.code, op }, guarded, lanes });
        if !step.hooks.is_empty() {
            self.run_hooks(step, event.lanes, registers);
        }
        let is_skipped = step.inner_to.is_some_and(|call| self.learnt.settled[call]);
        let untried = match self.actions[op] {
            Action::Quick(_) => None,
            Action::MayClear(..) if !step.has_met_shadows.load(Relaxed) => {
                step.has_met_shadows.store(true, Relaxed);
                None
            }
            _ => step.shortcut,
        };
        self.is_pending = step.ends.is_some();
        match &step.meaning {
            Meaning::Computes(_) if is_skipped => self.clear_results(step, event),
            _ if untried.is_some_and(|own| self.try_shortcut(own, event, registers, memory)) => {
                return true;
            }
            Meaning::Computes(all) if Self::is_exact(&all[0], registers) => {
                self.clear_results(step, event)
            }
            Meaning::Computes(all) => self.read_operands(all, event.lanes, registers),
            Meaning::Access => self.access(step, event, registers, memory),
            Meaning::Move => self.carry(event, registers),
            Meaning::AcrossLanes => self.carry_across(step, event, registers),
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
        false
    }

    #[inline(never)]
    fn complete(&mut self, op: usize, guarded: &Guarded, lanes: Mask, registers: &Registers) {
        let (step, event) =
            (&self.plan.steps[op], Event { pc: Pc { code: self.code, op }, guarded, lanes });
        self.is_pending = false;
        match &step.meaning {
            _ if step.inner_to.is_some_and(|call| self.learnt.settled[call])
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
    const HAS_DUTIES: bool = true;

    #[inline]
    fn allows_compiled_code(&self) -> bool {
        true
    }

    fn duties(&self) -> Option<Vec<Duty>> {
        let ops = self.common.image.routine(self.code).ops.iter().enumerate();
        Some(ops.map(|(op, guarded)| self.duty(op, guarded).with_addresses()).collect())
    }

    #[inline(always)]
    fn escort(&mut self) -> Option<Escort<'_>> {
        Some(Escort::new(self, |own| (own.warp.file.held(), &own.learnt.settled)))
    }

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
                _ if code == self.code => self.learnt.join(theirs),
                Some(own) => own.join(theirs),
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
            let own =
                self.learnt_elsewhere.remove(&code).unwrap_or_else(|| Lessons::new(self.plan));
            self.learnt_elsewhere.insert(self.code, mem::replace(&mut self.learnt, own));
            (self.code, self.actions, self.seals) = (code, &self.plan.actions, &self.plan.seals);
        }
    }

    #[inline(always)]
    fn inspect(&mut self, event: Event, r: &mut Registers, memory: &mut Memory) -> bool {
        let (Event { pc, guarded, lanes }, actions) = (event, self.actions);
        match &actions[pc.op] {
            Action::Idle => {}
            Action::Clears(results) => self.clear(results, lanes),
            Action::MayClear(operands, results) if self.warp.file.are_bare(*operands, lanes) => {
                self.clear(results, lanes)
            }
            Action::Inner(call, results) if self.learnt.settled[usize::from(*call)] => {
                self.clear(results, lanes)
            }
            Action::Ends(call, results) if self.learnt.settled[usize::from(*call)] => {
                self.clear(results, lanes);
                self.is_pending = true;
            }
            Action::Quick(hook) if self.try_shortcut(*hook, event, r, memory) => return true,
            Action::Load if let MicroOp::Load(op) = &guarded.op => self.load_apart(op, lanes, r),
            _ => return self.prepare(pc.op, guarded, lanes, r, memory),
        }
        false
    }

    #[inline(always)]
    fn after(&mut self, event: Event, registers: &mut Registers) {
        if self.is_pending {
            self.complete(event.pc.op, event.guarded, event.lanes, registers);
        }
    }
}
