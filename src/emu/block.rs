//! A block: its warps take turns, and meet at barriers.

use std::mem;
use std::sync::Mutex;

use super::Compiling;
use super::banks::Banks;
use super::execute::{Sprint, Surroundings};
use super::kernel::{Image, Pc};
use super::lanes::{ALL, LANES, Mask, Row, mask};
use super::lower::Routine;
use super::memory::OwnMemory;
use super::observer::Observer;
use super::op::{BarrierKind, Reduction};
use super::registers::Identity;
use super::stop::{Cause, Stop};
use super::texture::Textures;
use super::vectors::widest;
use super::warp::{Arrival, BARRIERS, CLUSTER_BARRIER, Halt, Pause, Warp};
use crate::device::{Dimensions, Geometry};

/// How often a warp may branch back or jump in one turn. Were instructions counted, the warps of
/// split code would take turns in another order, and so would their atomics.
const LAPS: i32 = 256;
const THREAD: [Identity; 3] = [Identity::ThreadX, Identity::ThreadY, Identity::ThreadZ];

/// Warps that no block is using. Each is large, so they are kept from launch to launch.
pub type SpareWarps = Mutex<Vec<Box<Warp>>>;

/// What all blocks of a launch have in common.
pub struct Grid<'a> {
    pub image: Image<'a>,
    /// Its cluster is the kernel's own, if the kernel has one.
    pub geometry: Geometry,
    pub banks: Banks<'a>,
    pub sizes: OwnMemory,
    pub textures: &'a Textures,
    pub tolerates_strays: bool,
    /// Whether all its blocks run together.
    pub is_cooperative: bool,
    /// In instructions of a warp, and for all warps of a block together.
    pub budget: u64,
    pub compiling: Compiling,
    /// Tells this launch from all others that use the same spare warps. Never 0.
    pub serial: u64,
    pub spare: &'a SpareWarps,
    /// From [`threads_of`].
    pub threads: Vec<Threads>,
}

impl Grid<'_> {
    pub fn fuel(&self) -> i64 {
        self.budget.min(1 << 62) as i64
    }

    pub fn cluster_size(&self) -> u64 {
        self.geometry.cluster.map_or(1, Dimensions::count)
    }

    /// How many blocks run together.
    pub fn team_size(&self) -> u64 {
        if self.is_cooperative { self.geometry.grid.count() } else { self.cluster_size() }
    }
}

/// The threads of one warp of each block.
pub struct Threads {
    lanes: Mask,
    coordinates: [Row; 3],
}

pub fn threads_of(block: Dimensions) -> Vec<Threads> {
    let (count, mut next) = (block.count() as usize, [0; 3]);
    let of_warp = |start: usize| {
        let mut coordinates = [[0; LANES]; 3];
        for lane in 0..LANES {
            coordinates.iter_mut().zip(next).for_each(|(axis, own)| axis[lane] = own);
            next = match next {
                [x, y, z] if x + 1 < block.x => [x + 1, y, z],
                [_, y, z] if y + 1 < block.y => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
        Threads { lanes: mask(|lane| start + lane < count), coordinates }
    };
    (0..count).step_by(LANES).map(of_warp).collect()
}

/// A halt, and the block and warp in which it came.
pub struct Breakdown {
    pub block: [u32; 3],
    pub warp: usize,
    pub halt: Halt,
}

/// A warp gets registers only when it starts. Without barriers, all then use the same ones, which
/// stay in the cache.
enum Seat {
    Unstarted,
    Running(Box<Warp>),
    Held(Box<Warp>, Arrival),
    Exited,
}

/// What came of a turn for each warp.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Round {
    /// All are held at barriers, or have exited.
    Stuck,
    /// Those that ran did so only until they yielded, as they do when they wait for a write.
    Yielded,
    Worked,
}

/// What a block needs of the thread that runs it.
pub struct Workplace<'a> {
    pub grid: &'a Grid<'a>,
    pub around: Surroundings<'a>,
    /// The first of each micro-op.
    pub strays: Vec<Breakdown>,
    pub spare: Vec<Box<Warp>>,
}

#[derive(Default)]
pub struct Block {
    place: [u32; 3],
    /// In its cluster.
    rank: u32,
    seats: Vec<Seat>,
    /// A bit for each warp that has not exited.
    live: u32,
    /// By barrier, a bit for each warp that has arrived.
    arrived: [u32; CLUSTER_BARRIER + 1],
    /// What is left of the budget.
    pub fuel: i64,
}

impl Block {
    /// Makes it the grid's block of that number, counted cluster by cluster.
    pub fn start(&mut self, grid: &Grid, number: u64) {
        (self.place, self.rank) = match grid.geometry.cluster {
            None => (coordinates(number, grid.geometry.grid), 0),
            Some(cluster) => {
                let (rank, sizes) = (number % cluster.count(), <[u32; 3]>::from(cluster));
                let outer = coordinates(number / cluster.count(), grid.geometry.clusters());
                let inner = coordinates(rank, cluster);
                ([0, 1, 2].map(|axis| outer[axis] * sizes[axis] + inner[axis]), rank as u32)
            }
        };
        self.seats.clear();
        self.seats.resize_with(grid.threads.len(), || Seat::Unstarted);
        (self.live, self.arrived) = (mask(|warp| warp < self.seats.len()), Default::default());
        self.fuel = grid.fuel();
    }

    pub fn has_ended(&self) -> bool {
        self.live == 0
    }

    pub fn round(
        &mut self,
        work: &mut Workplace,
        observer: &mut impl Observer,
    ) -> Result<Round, Breakdown> {
        let mut round = Round::Stuck;
        work.around.fuel = self.fuel;
        let mut next = 0;
        while next < self.seats.len() {
            work.around.laps = LAPS;
            if let Seat::Unstarted = self.seats[next] {
                let (own, place, seen) = (&mut *self, &mut *work, &mut *observer);
                let exited = widest!(own.start_warps(next, place, seen));
                round = if exited > 0 { Round::Worked } else { round };
                next += exited;
            }
            if let Some(Seat::Running(_)) = self.seats.get(next) {
                round = round.max(self.turn(next, work, observer)?);
            }
            next += 1;
        }
        self.fuel = work.around.fuel;
        Ok(round)
    }

    #[inline]
    fn turn(
        &mut self,
        number: usize,
        work: &mut Workplace,
        observer: &mut impl Observer,
    ) -> Result<Round, Breakdown> {
        let Seat::Running(mut warp) = mem::replace(&mut self.seats[number], Seat::Exited) else {
            unreachable!("only a warp that runs has a turn")
        };
        let (&Grid { image, budget, .. }, block) = (work.grid, self.place);
        let (around, at) = (&mut work.around, |halt| Breakdown { block, warp: number, halt });
        if around.fuel <= 0 {
            return Err(at(hang(&warp, Cause::OverBudget(budget))));
        }
        observer.turn(block, number);
        mem::swap(&mut around.memory.stack, &mut warp.stack);
        let pause = warp.run(image, around, observer);
        mem::swap(&mut around.memory.stack, &mut warp.stack);
        if !around.strays.is_empty() {
            work.strays.extend(around.strays.drain(..).map(|(pc, stop)| at(Halt(pc, stop))));
        }
        let has_yielded = matches!(pause, Ok(Pause::Yielded)) && around.laps > 0;
        match pause.map_err(at)? {
            Pause::Yielded => self.seats[number] = Seat::Running(warp),
            Pause::Arrived(arrival) => self.arrive(number, warp, arrival),
            Pause::Exited => {
                observer.exit();
                work.spare.push(warp);
                self.exit(number);
            }
        }
        Ok(if has_yielded { Round::Yielded } else { Round::Worked })
    }

    /// From that one on, until one has more to do than a [`Sprint`]. Gives how many have exited.
    #[inline(always)]
    fn start_warps(
        &mut self,
        first: usize,
        work: &mut Workplace,
        observer: &mut impl Observer,
    ) -> usize {
        let Workplace { grid, around, spare, .. } = work;
        let from_others = || grid.spare.lock().expect("no thread panics").pop();
        let mut warp = spare.pop().or_else(from_others).unwrap_or_else(Warp::new);
        let (code, sprint) = (grid.image.kernel.code, Sprint::of(grid.image, observer));
        let routine = grid.image.routine(code);
        self.prepare(&mut warp, grid, routine);
        for (number, threads) in grid.threads.iter().enumerate().skip(first) {
            let registers = &mut warp.registers;
            registers.clear(&routine.unset);
            for (identity, values) in THREAD.into_iter().zip(&threads.coordinates) {
                registers.write(identity.into(), ALL, *values);
            }
            registers.write(Identity::Warp.into(), ALL, [number as u32; LANES]);
            around.memory.stack.clear();
            around.laps = LAPS;
            let next = match sprint.filter(|_| threads.lanes == ALL && around.fuel > 0) {
                Some(sprint) => {
                    observer.turn(self.place, number);
                    sprint.run(registers, around, observer)
                }
                None => Some(0),
            };
            if let Some(op) = next {
                mem::swap(&mut around.memory.stack, &mut warp.stack);
                warp.start(Pc { code, op }, threads.lanes);
                self.seats[number] = Seat::Running(warp);
                return number - first;
            }
            self.seats[number] = Seat::Exited;
            self.exit(number);
        }
        spare.push(warp);
        self.seats.len() - first
    }

    /// Gives it what all warps of the block start with, and no sprint changes.
    #[inline(always)]
    fn prepare(&self, warp: &mut Warp, grid: &Grid, routine: &Routine) {
        use Identity::*;
        if mem::replace(&mut warp.launch, grid.serial) != grid.serial {
            for &(id, constant) in &routine.constants {
                warp.registers.write(id, ALL, [grid.banks.value(constant); LANES]);
            }
        }
        let [x, y, z] = self.place;
        for (identity, value) in
            [(BlockX, x), (BlockY, y), (BlockZ, z), (Rank, self.rank), (Reduction, 0)]
        {
            warp.registers.write(identity.into(), ALL, [value; LANES]);
        }
    }

    /// Blames the first warp that is held at a barrier or, for any cause but a deadlock, that runs.
    pub fn blame(&self, cause: &Cause) -> Option<Breakdown> {
        self.seats.iter().enumerate().find_map(|(number, seat)| {
            let warp = match (seat, cause) {
                (Seat::Held(warp, _), Cause::BarrierDeadlock) | (Seat::Running(warp), _) => warp,
                _ => return None,
            };
            Some(Breakdown { block: self.place, warp: number, halt: hang(warp, cause.clone()) })
        })
    }

    /// Opens the barrier of a cluster if all its warps have arrived or exited, and says whether it did.
    pub fn open_cluster_barrier(cluster: &mut [Self]) -> bool {
        let is_full = cluster.iter().any(|block| block.arrived[CLUSTER_BARRIER] != 0)
            && cluster.iter().all(|block| block.live & !block.arrived[CLUSTER_BARRIER] == 0);
        if is_full {
            cluster.iter_mut().for_each(|block| block.open(CLUSTER_BARRIER as u32));
        }
        is_full
    }

    fn arrive(&mut self, number: usize, mut warp: Box<Warp>, arrival: Arrival) {
        let arrived = &mut self.arrived[arrival.id as usize];
        // To wait at the cluster's barrier is not to arrive at it.
        if arrival.kind == BarrierKind::Arrive || arrival.id != CLUSTER_BARRIER as u32 {
            *arrived |= 1 << number;
        }
        self.seats[number] = if arrival.kind == BarrierKind::Arrive || *arrived >> number & 1 == 0 {
            warp.pass_barrier();
            Seat::Running(warp)
        } else {
            Seat::Held(warp, arrival)
        };
        self.open_if_full(arrival);
    }

    /// That can fill a barrier too, since the others no longer wait for it.
    #[inline(always)]
    fn exit(&mut self, number: usize) {
        self.live &= !(1 << number);
        if self.arrived[..BARRIERS].iter().fold(0, |any, own| any | own) != 0 {
            self.open_all_that_are_full();
        }
    }

    fn open_all_that_are_full(&mut self) {
        for other in 0..self.seats.len() {
            if let Seat::Held(_, arrival) = self.seats[other] {
                self.open_if_full(arrival);
            }
        }
    }

    fn open_if_full(&mut self, Arrival { id, threads, .. }: Arrival) {
        let arrived = self.arrived[id as usize];
        let counted = threads != 0 && arrived.count_ones() * LANES as u32 >= threads;
        let is_for_all = threads == 0 || threads as usize == self.seats.len() * LANES;
        if id != CLUSTER_BARRIER as u32 && (counted || is_for_all && self.live & !arrived == 0) {
            self.open(id);
        }
    }

    fn open(&mut self, id: u32) {
        self.arrived[id as usize] = 0;
        let (mut voters, mut ayes) = (0, 0);
        for seat in &self.seats {
            if let Seat::Held(warp, Arrival { id: own, kind: BarrierKind::Reduce(_, vote), .. }) =
                seat
                && *own == id
            {
                voters += warp.live.count_ones();
                ayes += (warp.live & warp.registers.test(*vote)).count_ones();
            }
        }
        for seat in &mut self.seats {
            *seat = match mem::replace(seat, Seat::Exited) {
                Seat::Held(mut warp, arrival) if arrival.id == id => {
                    if let BarrierKind::Reduce(reduction, _) = arrival.kind {
                        let result = match reduction {
                            Reduction::Count => ayes,
                            Reduction::All => u32::from(ayes == voters),
                            Reduction::Any => u32::from(ayes != 0),
                        };
                        warp.registers.write(Identity::Reduction.into(), ALL, [result; LANES]);
                    }
                    warp.pass_barrier();
                    Seat::Running(warp)
                }
                other => other,
            };
        }
    }
}

fn hang(warp: &Warp, cause: Cause) -> Halt {
    let (pc, lane) = warp.position().expect("the warp has not exited");
    Halt(pc, Stop::new(lane, cause))
}

/// Of a thread in its block, or a block in its grid.
pub fn coordinates(number: u64, Dimensions { x, y, .. }: Dimensions) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|at| at as u32)
}
