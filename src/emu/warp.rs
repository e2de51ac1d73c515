//! A warp: its lanes part into paths, wait for each other and join again.
//!
//! One path runs until it waits, exits or yields. The compiler counts on that much, since all
//! paths share the uniform registers.

use super::image::{self, Callee, Pc};
use super::memory::Memory;
use super::program::Program;
use super::registers::{ALL, LANES, Mask, Registers, Row, Sink, Source, first, lanes, mask, row};
use super::step::{Action, AfterSync, BarrierKind, Control, Gathering};
use super::stop::Stop;
use crate::launch::Coverage;

pub const BARRIERS: usize = 16;
/// Yields after which the lanes that wait to converge stop waiting, as they may hold a lock.
const PATIENCE: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Arrival {
    pub id: u32,
    /// Zero for the whole block.
    pub threads: u32,
    pub kind: BarrierKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Converge(Source, Sink),
    /// Lanes meet only those that list the same members.
    WarpSync(Mask, AfterSync),
    Barrier(Arrival),
}

/// Lanes at the same instruction. A path that waits has `pc` past the instruction that it waits at.
#[derive(Clone, Copy)]
struct Path {
    pc: Pc,
    lanes: Mask,
}

/// Why a warp's turn ended.
pub enum Pause {
    Yielded,
    Arrived(Arrival),
    Exited,
}

/// A stop, and the instruction at which it came.
pub struct Halt(pub Pc, pub Stop);

pub struct Warp {
    pub registers: Box<Registers>,
    /// The lanes that have not exited.
    pub live: Mask,
    /// The last runs first.
    ready: Vec<Path>,
    waiting: Vec<(Path, Wait)>,
    /// Where each lane goes after `ENDCOLLECTIVE`.
    resume: Row<u64>,
    yields: u32,
}

impl Warp {
    pub fn new() -> Self {
        let (ready, waiting) = Default::default();
        Self { registers: Registers::new(), live: 0, ready, waiting, resume: [0; LANES], yields: 0 }
    }

    pub fn start(&mut self, pc: Pc, lanes: Mask) {
        (self.live, self.yields) = (lanes, 0);
        self.ready.push(Path { pc, lanes });
    }

    /// The instruction that some lane runs next, or else waits at, and that lane.
    pub fn position(&self) -> Option<(Pc, usize)> {
        let waiting = self.waiting.first().map(|(path, _)| (before(path.pc), first(path.lanes)));
        self.ready.last().map(|path| (path.pc, first(path.lanes))).or(waiting)
    }

    /// Lets the warp go on from the barrier that it arrived at.
    pub fn pass_barrier(&mut self) {
        self.release(ALL);
    }

    /// Runs at most `fuel` instructions, and counts them off.
    pub fn run(
        &mut self,
        program: &Program,
        memory: &mut Memory,
        ran: &mut Coverage,
        fuel: &mut u64,
    ) -> Result<Pause, Halt> {
        loop {
            if let Some(path) = self.ready.pop() {
                if self.follow(path, program, memory, ran, fuel)? {
                    return Ok(Pause::Yielded);
                }
                self.wake()?;
                continue;
            }
            let Some(&(path, wait)) = self.waiting.first() else { return Ok(Pause::Exited) };
            match wait {
                Wait::Barrier(arrival)
                    if self.waiting_where(|other| other == wait) == self.live =>
                {
                    return Ok(Pause::Arrived(arrival));
                }
                _ if self.give_up_converging() => {}
                _ => {
                    let reason = "deadlock: it waits for threads of its warp that wait elsewhere";
                    return Err(Halt(before(path.pc), Stop::hang(first(path.lanes), reason)));
                }
            }
        }
    }

    /// Runs a path as long as it stays whole, and says whether other warps should have a turn.
    fn follow(
        &mut self,
        path: Path,
        program: &Program,
        memory: &mut Memory,
        ran: &mut Coverage,
        fuel: &mut u64,
    ) -> Result<bool, Halt> {
        let Path { mut pc, lanes: active } = path;
        let steps = program.steps(pc.code);
        let ran = ran.section(pc.code, steps.len());
        while *fuel > 0 {
            *fuel -= 1;
            let here = pc;
            let Some(step) = steps.get(pc.index) else {
                return Err(Halt(
                    before(pc),
                    Stop::fault(first(active), "it runs past the end of the code"),
                ));
            };
            pc.index += 1;
            let registers = &mut *self.registers;
            let enabled = active & registers.test(step.guards[0]) & registers.test(step.guards[1]);
            if enabled == 0 {
                continue;
            }
            ran[here.index] = true;
            match &step.action {
                Action::Compute(work) => work(registers, enabled),
                Action::Access(work) => {
                    work(registers, memory, enabled).map_err(|stop| Halt(here, stop))?
                }
                Action::Control(control) => match **control {
                    Control::Branch { target, when } => {
                        let taken = self.branching(when, active, enabled);
                        if taken == active {
                            pc.index = target;
                        } else if taken != 0 {
                            let other = Path { pc: Pc { index: target, ..pc }, lanes: taken };
                            let rest = Path { pc, lanes: active & !taken };
                            self.ready.extend(if target < pc.index {
                                [rest, other]
                            } else {
                                [other, rest]
                            });
                            return Ok(false);
                        }
                    }
                    Control::Converge(members, _)
                        if enabled == active && self.listed(members, active) == active => {}
                    Control::Yield => {
                        self.yield_to_others(Path { pc, lanes: active });
                        return Ok(true);
                    }
                    control => {
                        if enabled != active {
                            self.ready.push(Path { pc, lanes: active & !enabled });
                        }
                        let path = Path { pc, lanes: enabled };
                        return self
                            .divert(path, control, program)
                            .map(|()| false)
                            .map_err(|stop| Halt(here, stop));
                    }
                },
            }
        }
        self.ready.push(Path { pc, lanes: active });
        Ok(true)
    }

    fn branching(&self, when: Gathering, active: Mask, enabled: Mask) -> Mask {
        let taken = match when {
            Gathering::Any => true,
            Gathering::Unanimous => enabled == active,
            Gathering::Converged(members) => {
                enabled == active && self.listed(members, active) == active
            }
            Gathering::Diverged(members, guard) => {
                active & !self.registers.test(guard) != 0 || self.listed(members, active) != active
            }
        };
        if taken { enabled } else { 0 }
    }

    /// The live lanes that any of `askers` has in its `members`.
    fn listed(&self, members: Source, askers: Mask) -> Mask {
        let members = self.registers.read(members);
        lanes(askers).fold(0, |all, lane| all | members[lane]) & self.live
    }

    fn divert(&mut self, path: Path, control: Control, program: &Program) -> Result<(), Stop> {
        match control {
            Control::Exit => self.live &= !path.lanes,
            Control::Jump { base, offset } => {
                let offsets = self.registers.read_wide(offset);
                return self.scatter(path, row(|lane| base.wrapping_add(offsets[lane])), program);
            }
            Control::EndCollective => return self.scatter(path, self.resume, program),
            Control::Converge(members, sink) => {
                self.waiting.push((path, Wait::Converge(members, sink)))
            }
            Control::WarpSync { members, then } => {
                let members = self.registers.read(members);
                for lanes in groups(members, path.lanes) {
                    self.waiting.push((
                        Path { lanes, ..path },
                        Wait::WarpSync(members[first(lanes)], then),
                    ));
                }
            }
            Control::Barrier { id, threads, kind } => {
                let shift = if id == threads && id.as_immediate().is_none() { 16 } else { 0 };
                let [ids, counts] = [id, threads].map(|source| self.registers.read(source));
                for lanes in groups(ids, path.lanes) {
                    let (id, threads) =
                        (ids[first(lanes)] % BARRIERS as u32, counts[first(lanes)] >> shift);
                    self.waiting.push((
                        Path { lanes, ..path },
                        Wait::Barrier(Arrival { id, threads, kind }),
                    ));
                }
            }
            Control::Branch { .. } | Control::Yield => unreachable!("`follow` runs these"),
        }
        Ok(())
    }

    fn scatter(&mut self, path: Path, addresses: Row<u64>, program: &Program) -> Result<(), Stop> {
        for lanes in groups(addresses, path.lanes) {
            let lane = first(lanes);
            let pc = match program.image.callee(addresses[lane]) {
                Callee::At(pc) => pc,
                // What a kernel prints is no part of its result.
                Callee::Undefined("vprintf") => path.pc,
                Callee::Undefined("__assertfail") => {
                    return Err(Stop::fault(lane, "an assert failed"));
                }
                Callee::Undefined(name @ ("malloc" | "free")) => {
                    return Err(Stop::unsupported(lane, name));
                }
                Callee::Undefined(name) => return Err(Stop::fault(lane, image::undefined(name))),
                Callee::Nothing => {
                    let reason =
                        format!("it jumps to {:#x}, where there is no code", addresses[lane]);
                    return Err(Stop::fault(lane, reason));
                }
            };
            self.ready.push(Path { pc, lanes });
        }
        Ok(())
    }

    fn yield_to_others(&mut self, path: Path) {
        self.yields += 1;
        if self.yields.is_multiple_of(PATIENCE) {
            self.give_up_converging();
        }
        self.ready.insert(0, path);
    }

    fn waiting_where(&self, wanted: impl Fn(Wait) -> bool) -> Mask {
        self.waiting
            .iter()
            .filter(|(_, wait)| wanted(*wait))
            .fold(0, |all, (path, _)| all | path.lanes)
    }

    /// Lets go the paths whose wait for other lanes is over.
    fn wake(&mut self) -> Result<(), Halt> {
        let mut at = 0;
        while let Some(&(path, wait)) = self.waiting.get(at) {
            let over = self.company(path, wait);
            match wait {
                _ if over == 0 => at += 1,
                Wait::WarpSync(_, AfterSync::Collective { .. }) => {
                    self.start_collective(path, wait, over)?
                }
                Wait::WarpSync(_, AfterSync::Together) => {
                    let syncing = self
                        .waiting
                        .iter()
                        .filter(|(_, wait)| matches!(wait, Wait::WarpSync(_, AfterSync::Together)));
                    self.release(
                        syncing.fold(0, |all, &(path, wait)| all | self.company(path, wait)),
                    );
                }
                _ => self.release(over),
            }
        }
        Ok(())
    }

    /// The path's lanes and all that it waits for, if those have come. Else none.
    fn company(&self, path: Path, wait: Wait) -> Mask {
        let (members, present) = match wait {
            Wait::Converge(members, _) => {
                (self.listed(members, path.lanes), self.waiting_where(|other| other == wait))
            }
            Wait::WarpSync(members, _) => (
                members & self.live,
                self.waiting_where(
                    |other| matches!(other, Wait::WarpSync(same, _) if same == members),
                ),
            ),
            Wait::Barrier(_) => return 0,
        };
        let wanted = members | path.lanes;
        if wanted & !present == 0 { wanted } else { 0 }
    }

    fn start_collective(&mut self, leader: Path, own: Wait, lanes: Mask) -> Result<(), Halt> {
        let collective = |wait| match wait {
            Wait::WarpSync(_, AfterSync::Collective { digest, resume }) => Some((digest, resume)),
            _ => None,
        };
        let mut gathered = 0;
        for (path, wait) in self.waiting.extract_if(.., |(path, _)| path.lanes & lanes != 0) {
            let same =
                |&(digest, _): &(u64, usize)| collective(own).is_some_and(|(own, _)| own == digest);
            let Some((_, index)) = collective(wait).filter(same) else {
                let what = "threads that meet in different collective instructions";
                return Err(Halt(before(path.pc), Stop::unsupported(first(path.lanes), what)));
            };
            self::lanes(path.lanes)
                .for_each(|lane| self.resume[lane] = Pc { index, ..path.pc }.address());
            gathered |= path.lanes;
        }
        self.ready.push(Path { lanes: gathered, ..leader });
        Ok(())
    }

    /// Readies the waiting paths that hold any of `lanes`, and joins those at the same instruction.
    fn release(&mut self, lanes: Mask) {
        let others = self.ready.len();
        for (path, _) in self.waiting.extract_if(.., |(path, _)| path.lanes & lanes != 0) {
            match self.ready[others..].iter_mut().find(|released| released.pc == path.pc) {
                Some(released) => released.lanes |= path.lanes,
                None => self.ready.push(path),
            }
        }
    }

    /// Convergence is only a wish: it gives way where it would stop the warp.
    fn give_up_converging(&mut self) -> bool {
        let latest = self.waiting.iter().rfind(|(_, wait)| matches!(wait, Wait::Converge(..)));
        let Some(&(_, wait @ Wait::Converge(members, sink))) = latest else { return false };
        let leaving = self.waiting_where(|other| other == wait);
        self.registers.write(sink, ALL, self.registers.read(members.clearing(leaving)));
        self.release(leaving);
        true
    }
}

fn before(pc: Pc) -> Pc {
    Pc { index: pc.index.saturating_sub(1), ..pc }
}

/// Parts `lanes` by their value.
fn groups<T: Copy + PartialEq>(values: Row<T>, mut lanes: Mask) -> impl Iterator<Item = Mask> {
    std::iter::from_fn(move || {
        let group = lanes & mask(|lane| values[lane] == values[first(lanes)]);
        lanes &= !group;
        (group != 0).then_some(group)
    })
}
