//! A warp: its lanes part into paths, wait for each other and join again.
//!
//! One path runs until it waits, exits or yields. The compiler counts on that much, since all
//! paths share the uniform registers.

use super::execute::{self, Handover, Path, Surroundings};
use super::kernel::{Image, Pc};
use super::lanes::{self, ALL, Mask, Row, first, mask, row};
use super::memory::Stack;
use super::observer::Observer;
use super::op::{AfterSync, BarrierKind, Diversion};
use super::placement::{Callee, callee};
use super::registers::{Registers, RowId};
use super::services::{Caller, Service};
use super::stop::{Cause, Gap, Stop};

pub const BARRIERS: usize = 16;
/// The number by which the barrier of the cluster goes among those of the block.
pub const CLUSTER_BARRIER: usize = BARRIERS;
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
    Converge(RowId),
    /// Lanes meet only those that list the same members.
    WarpSync(Mask, AfterSync),
    Barrier(Arrival),
}

/// Why a warp's turn ended.
pub enum Pause {
    Yielded,
    Arrived(Arrival),
    Exited,
}

/// A stop, and the micro-op at which it came.
pub struct Halt(pub Pc, pub Stop);

pub struct Warp {
    pub registers: Registers,
    pub stack: Stack,
    /// The lanes that have not exited.
    pub live: Mask,
    /// The launch whose constants its registers hold.
    pub launch: u64,
    /// The last runs first.
    ready: Vec<Path>,
    /// A path that waits has its `pc` past the micro-op that it waits at.
    waiting: Vec<(Path, Wait)>,
    /// Where each lane goes after `ENDCOLLECTIVE`.
    resume: Row<u64>,
    /// What each lane's `cudaGetLastError` gives.
    errors: Row,
    yields: u32,
}

impl Warp {
    /// Inlined, it would give its caller a frame of many pages to probe.
    #[inline(never)]
    pub fn new() -> Box<Self> {
        let (stack, ready, waiting, resume, errors, yields) = Default::default();
        let registers = Registers::new();
        Box::new(Self {
            registers,
            stack,
            live: 0,
            launch: 0,
            ready,
            waiting,
            resume,
            errors,
            yields,
        })
    }

    pub fn start(&mut self, pc: Pc, lanes: Mask) {
        (self.live, self.errors, self.yields) = (lanes, Row::default(), 0);
        self.ready.push(Path { pc, lanes });
    }

    /// The micro-op that some lane runs next, or else waits at, and that lane.
    pub fn position(&self) -> Option<(Pc, usize)> {
        let waiting = self.waiting.first().map(|(path, _)| (before(path.pc), first(path.lanes)));
        self.ready.last().map(|path| (path.pc, first(path.lanes))).or(waiting)
    }

    /// Lets the warp go on from the barrier that it arrived at.
    pub fn pass_barrier(&mut self) {
        self.release(ALL);
    }

    /// Runs until its turn is over, if not before.
    pub fn run(
        &mut self,
        image: Image,
        around: &mut Surroundings,
        observer: &mut impl Observer,
    ) -> Result<Pause, Halt> {
        loop {
            if let Some(path) = self.ready.pop() {
                if self.follow(path, image, around, observer)? {
                    return Ok(Pause::Yielded);
                }
                if around.is_turn_over() && !self.ready.is_empty() {
                    return Ok(Pause::Yielded);
                }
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
                    return Err(Halt(
                        before(path.pc),
                        Stop::new(first(path.lanes), Cause::WarpDeadlock),
                    ));
                }
            }
        }
    }

    /// Runs a path as long as it stays whole, and says whether other warps should have a turn.
    fn follow(
        &mut self,
        mut path: Path,
        image: Image,
        around: &mut Surroundings,
        observer: &mut impl Observer,
    ) -> Result<bool, Halt> {
        observer.enter(path.pc.code);
        let handover =
            execute::run(image, &mut path, self.live, &mut self.registers, around, observer);
        let halt = |stop| Halt(before(path.pc), stop);
        match handover {
            Handover::TurnEnds => {
                self.ready.push(path);
                return Ok(true);
            }
            Handover::Diverts { diversion: Diversion::Yield, .. } => {
                self.yield_to_others(path);
                return Ok(true);
            }
            Handover::Parts { taken, target } => {
                around.laps -= i32::from(target < path.pc.op);
                let other = Path { pc: Pc { op: target, ..path.pc }, lanes: taken };
                let rest = Path { lanes: path.lanes & !taken, ..path };
                self.ready.extend(if target < path.pc.op { [rest, other] } else { [other, rest] });
                return Ok(false);
            }
            Handover::Converges { lanes, members } => {
                let path = self.part(path, lanes);
                self.waiting.push((path, Wait::Converge(members)));
            }
            Handover::Diverts { lanes, diversion } => {
                around.laps -= i32::from(matches!(diversion, Diversion::Jump { .. }));
                let path = self.part(path, lanes);
                self.divert(path, diversion, image, around).map_err(halt)?;
            }
            Handover::Stops(stop) => return Err(halt(stop)),
        }
        if !self.waiting.is_empty() {
            self.wake()?;
        }
        Ok(false)
    }

    /// Takes `lanes` out of the path, and lets the rest go on.
    fn part(&mut self, path: Path, lanes: Mask) -> Path {
        if lanes != path.lanes {
            self.ready.push(Path { lanes: path.lanes & !lanes, ..path });
        }
        Path { lanes, ..path }
    }

    fn divert(
        &mut self,
        path: Path,
        diversion: &Diversion,
        image: Image,
        around: &mut Surroundings,
    ) -> Result<(), Stop> {
        match *diversion {
            Diversion::Exit => self.live &= !path.lanes,
            Diversion::Jump { base, offset } => {
                let offsets = self.registers.wide(offset);
                return self.scatter(
                    path,
                    row(|lane| base.wrapping_add(offsets[lane])),
                    image,
                    around,
                );
            }
            Diversion::EndCollective => return self.scatter(path, self.resume, image, around),
            Diversion::WarpSync { members, then } => {
                let members = self.registers.row(members);
                for lanes in groups(members, path.lanes) {
                    let wait = Wait::WarpSync(members[first(lanes)], then);
                    self.waiting.push((Path { lanes, ..path }, wait));
                }
            }
            Diversion::Barrier { id, threads, shift, kind } => {
                let (ids, counts) = (self.registers.row(id), self.registers.row(threads));
                for lanes in groups(ids, path.lanes) {
                    let (id, threads) =
                        (ids[first(lanes)] % BARRIERS as u32, counts[first(lanes)] >> shift);
                    let wait = Wait::Barrier(Arrival { id, threads, kind });
                    self.waiting.push((Path { lanes, ..path }, wait));
                }
            }
            Diversion::ClusterBarrier(kind) => {
                let arrival = Arrival { id: CLUSTER_BARRIER as u32, threads: 0, kind };
                self.waiting.push((path, Wait::Barrier(arrival)));
            }
            Diversion::Yield => unreachable!("`follow` runs it"),
        }
        Ok(())
    }

    fn scatter(
        &mut self,
        path: Path,
        addresses: Row<u64>,
        image: Image,
        around: &mut Surroundings,
    ) -> Result<(), Stop> {
        for lanes in groups(&addresses, path.lanes) {
            let address = addresses[first(lanes)];
            let pc: Result<_, Cause> = match callee(image.cubin, address) {
                Callee::At { code, instruction } => {
                    Ok(Pc { code, op: image.routine(code).starts[instruction] as usize })
                }
                Callee::Undefined(name) => match Service::named(name) {
                    Ok(service) => {
                        let (registers, errors) = (&mut self.registers, &mut self.errors);
                        Caller { lanes, registers, errors }.call(service, image, around)?;
                        Ok(path.pc)
                    }
                    Err(cause) => Err(cause),
                },
                Callee::Nothing => Err(Cause::NoCode(address)),
            };
            self.ready
                .push(Path { pc: pc.map_err(|cause| Stop::new(first(lanes), cause))?, lanes });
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

    #[inline]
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
    #[inline]
    fn company(&self, path: Path, wait: Wait) -> Mask {
        let (members, present) = match wait {
            Wait::Converge(members) => {
                // One lane's list mostly shows that it waits for some that still run.
                let own = self.registers.word(members, first(path.lanes));
                if self.ready.iter().any(|other| other.lanes & own != 0) {
                    return 0;
                }
                let is_same = |other| matches!(other, Wait::Converge(same) if same == members);
                let listed = execute::listed(&self.registers, members, path.lanes);
                (listed & self.live, self.waiting_where(is_same))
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
                |&(digest, _): &(u64, u64)| collective(own).is_some_and(|(own, _)| own == digest);
            let Some((_, resume)) = collective(wait).filter(same) else {
                let gap = Gap::Named("threads that meet in different collective instructions");
                return Err(Halt(before(path.pc), Stop::new(first(path.lanes), gap)));
            };
            lanes::each(path.lanes).for_each(|lane| self.resume[lane] = resume);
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
        let Some(&(_, wait @ Wait::Converge(members))) = latest else { return false };
        let leaving = self.waiting_where(|other| other == wait);
        execute::leave(&mut self.registers, members, leaving);
        self.release(leaving);
        true
    }
}

fn before(pc: Pc) -> Pc {
    Pc { op: pc.op.saturating_sub(1), ..pc }
}

/// Parts `lanes` by their value.
fn groups<T: Copy + PartialEq>(values: &Row<T>, mut lanes: Mask) -> impl Iterator<Item = Mask> {
    std::iter::from_fn(move || {
        let value = (lanes != 0).then(|| values[first(lanes)])?;
        let group = lanes & mask(|lane| values[lane] == value);
        lanes &= !group;
        Some(group)
    })
}
