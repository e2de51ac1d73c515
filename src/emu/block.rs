//! A block: its warps take turns, and meet at barriers.

use std::mem;
use std::sync::Mutex;

use multiversion::multiversion;

use super::banks::Banks;
use super::execute::Surroundings;
use super::kernel::{Image, Pc};
use super::lanes::{ALL, LANES, Mask, Row, mask};
use super::memory::{Memory, OwnMemory, View};
use super::observer::Observer;
use super::op::{BarrierKind, Reduction};
use super::registers::Identity;
use super::stop::{Cause, Stop};
use super::texture::Textures;
use super::warp::{Arrival, BARRIERS, Halt, Pause, Warp};
use crate::device::{Dimensions, Geometry};

/// How often a warp may branch back or jump in one turn. Were instructions counted, the warps of
/// split code would take turns in another order, and so would their atomics.
const LAPS: i32 = 256;

/// Warps that no block is using. Each is large, so they are kept from launch to launch.
pub type SpareWarps = Mutex<Vec<Box<Warp>>>;

/// What all blocks of a launch have in common.
pub struct Grid<'a> {
    pub image: Image<'a>,
    pub geometry: Geometry,
    pub banks: Banks<'a>,
    pub sizes: OwnMemory,
    pub textures: &'a Textures,
    pub tolerates_strays: bool,
    pub cluster: Dimensions,
    /// In instructions of a warp, and for all warps of a block together.
    pub budget: u64,
    /// Tells this launch from all others that use the same spare warps. Never 0.
    pub serial: u64,
    pub spare: &'a SpareWarps,
    /// From [`threads_of`].
    pub threads: Vec<Threads>,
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
    pub block: u64,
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

/// Runs blocks one after another on one view of global memory.
pub struct Processor<'a> {
    grid: &'a Grid<'a>,
    pub around: Surroundings<'a>,
    /// The first of each micro-op.
    pub strays: Vec<Breakdown>,
    seats: Vec<Seat>,
    spare: Vec<Box<Warp>>,
    /// A bit for each warp that has not exited.
    live: u32,
    /// By barrier, a bit for each warp that has arrived.
    arrived: [u32; BARRIERS],
}

impl<'a> Processor<'a> {
    pub fn new(grid: &'a Grid<'a>, global: View<'a>) -> Self {
        let (memory, banks) = (Memory::new(global, grid.sizes), &grid.banks);
        let around = Surroundings {
            memory,
            banks,
            textures: grid.textures,
            tolerates_strays: grid.tolerates_strays,
            strays: Vec::new(),
            noted_strays: Vec::new(),
            printed: Vec::new(),
            fuel: 0,
            laps: 0,
        };
        let seats = grid.threads.iter().map(|_| Seat::Exited).collect();
        Self {
            grid,
            around,
            strays: Vec::new(),
            seats,
            spare: Vec::new(),
            live: 0,
            arrived: [0; BARRIERS],
        }
    }

    pub fn finish(mut self) -> View<'a> {
        self.grid.spare.lock().expect("no thread panics").append(&mut self.spare);
        self.around.memory.global
    }

    /// Gives what was spent of the budget.
    pub fn run(&mut self, block: u64, observer: &mut impl Observer) -> Result<u64, Breakdown> {
        let Grid { image, budget, geometry, .. } = *self.grid;
        self.around.memory.start_block();
        self.seats.fill_with(|| Seat::Unstarted);
        (self.live, self.arrived) = (mask(|warp| warp < self.seats.len()), [0; BARRIERS]);
        let (place, fuel) = (coordinates(block, geometry.grid), budget.min(i64::MAX as u64) as i64);
        self.around.fuel = fuel;
        while self.live != 0 {
            let mut stuck = true;
            for number in 0..self.seats.len() {
                let mut warp = match mem::replace(&mut self.seats[number], Seat::Exited) {
                    Seat::Unstarted => self.start(number, place),
                    Seat::Running(warp) => warp,
                    idle => {
                        self.seats[number] = idle;
                        continue;
                    }
                };
                stuck = false;
                if self.around.fuel <= 0 {
                    return Err(hang(block, number, &warp, Cause::OverBudget(budget)));
                }
                self.around.laps = LAPS;
                mem::swap(&mut self.around.memory.stack, &mut warp.stack);
                let pause = warp.run(image, &mut self.around, observer);
                mem::swap(&mut self.around.memory.stack, &mut warp.stack);
                if !self.around.strays.is_empty() {
                    let strays = self.around.strays.drain(..);
                    self.strays.extend(strays.map(|(pc, stop)| Breakdown {
                        block,
                        warp: number,
                        halt: Halt(pc, stop),
                    }));
                }
                match pause.map_err(|halt| Breakdown { block, warp: number, halt })? {
                    Pause::Yielded => self.seats[number] = Seat::Running(warp),
                    Pause::Arrived(arrival) => self.arrive(number, warp, arrival),
                    Pause::Exited => self.exit(number, warp),
                }
            }
            let mut seats = self.seats.iter().enumerate().filter(|_| stuck);
            if let Some((number, Seat::Held(warp, _))) =
                seats.find(|(_, seat)| matches!(seat, Seat::Held(..)))
            {
                return Err(hang(block, number, warp, Cause::BarrierDeadlock));
            }
        }
        Ok(fuel.abs_diff(self.around.fuel))
    }

    fn start(&mut self, number: usize, block: [u32; 3]) -> Box<Warp> {
        let from_others = || self.grid.spare.lock().expect("no thread panics").pop();
        let mut warp = self.spare.pop().or_else(from_others).unwrap_or_else(Warp::new);
        prepare(&mut warp, self.grid, number, block);
        warp
    }

    fn arrive(&mut self, number: usize, mut warp: Box<Warp>, arrival: Arrival) {
        self.arrived[arrival.id as usize] |= 1 << number;
        self.seats[number] = if arrival.kind == BarrierKind::Arrive {
            warp.pass_barrier();
            Seat::Running(warp)
        } else {
            Seat::Held(warp, arrival)
        };
        self.open_if_full(arrival);
    }

    /// That can fill a barrier too, since the others no longer wait for it.
    fn exit(&mut self, number: usize, warp: Box<Warp>) {
        self.spare.push(warp);
        self.live &= !(1 << number);
        if self.arrived == [0; BARRIERS] {
            return;
        }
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
        if !(counted || is_for_all && self.live & !arrived == 0) {
            return;
        }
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

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
fn prepare(warp: &mut Warp, grid: &Grid, number: usize, block: [u32; 3]) {
    use Identity::*;
    let (code, Threads { lanes, coordinates }) = (grid.image.kernel.code, &grid.threads[number]);
    let (routine, registers) = (grid.image.routine(code), &mut warp.registers);
    if mem::replace(&mut warp.launch, grid.serial) != grid.serial {
        for &(id, constant) in &routine.constants {
            registers.write(id, ALL, [grid.banks.value(constant); LANES]);
        }
    }
    registers.clear(&routine.unset);
    for (identity, values) in [ThreadX, ThreadY, ThreadZ].into_iter().zip(coordinates) {
        registers.write(identity.into(), ALL, *values);
    }
    let ([x, y, z], cluster) = (block, grid.cluster);
    let rank = if cluster.count() == 1 {
        0
    } else {
        (z % cluster.z * cluster.y + y % cluster.y) * cluster.x + x % cluster.x
    };
    for (identity, value) in
        [(BlockX, x), (BlockY, y), (BlockZ, z), (Warp, number as u32), (Rank, rank), (Reduction, 0)]
    {
        registers.write(identity.into(), ALL, [value; LANES]);
    }
    warp.start(Pc { code, op: 0 }, *lanes);
}

fn hang(block: u64, number: usize, warp: &Warp, cause: Cause) -> Breakdown {
    let (pc, lane) = warp.position().expect("the warp has not exited");
    Breakdown { block, warp: number, halt: Halt(pc, Stop::new(lane, cause)) }
}

/// Of a thread in its block, or a block in its grid.
pub fn coordinates(number: u64, Dimensions { x, y, .. }: Dimensions) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|at| at as u32)
}
