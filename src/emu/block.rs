//! A block: its warps take turns, and meet at barriers.

use super::image::{Image, Pc};
use super::memory::{Changes, Global, Memory};
use super::program::Program;
use super::registers::{ALL, Identity, LANES, Row, mask, row};
use super::step::{BarrierKind, Reduction};
use super::stop::Stop;
use super::warp::{Arrival, BARRIERS, Halt, Pause, Warp};
use crate::isa::{Reg, RegFile, RegSet};
use crate::launch::{Coverage, Dimensions};

/// Instructions in one turn of a warp.
const TURN: u64 = 4096;

/// A halt, and the block and warp in which it came.
pub struct Failure {
    pub block: u64,
    pub warp: usize,
    pub halt: Halt,
}

/// Runs blocks one after another on one view of global memory.
pub struct Processor<'a> {
    program: &'a Program<'a>,
    memory: Memory<'a>,
    ran: Coverage,
    warps: Vec<Warp>,
    /// By warp, the three coordinates of its threads.
    threads: Vec<[Row; 3]>,
    registers: Vec<Reg>,
    /// By barrier, a bit for each warp that has arrived.
    arrived: [u32; BARRIERS],
    /// By warp, the barrier that it is held at.
    held: Vec<Option<Arrival>>,
}

impl<'a> Processor<'a> {
    pub fn new(program: &'a Program<'a>, global: &'a Global, ahead_of_turn: bool) -> Self {
        let Image { launch, sizes, registers, .. } = *program.image;
        let count = launch.block.count().div_ceil(LANES as u64) as usize;
        let of_warp = |warp: usize| {
            let threads = row(|lane| coordinates((warp * LANES + lane) as u64, launch.block));
            [0, 1, 2].map(|axis| row(|lane| threads[lane][axis]))
        };
        let registers = RegSet::range(RegFile::General, 0..registers.into())
            | RegSet::whole(RegFile::Uniform)
            | RegSet::whole(RegFile::Convergence);
        Self {
            program,
            memory: Memory::new(global, sizes, count, ahead_of_turn),
            ran: Coverage::default(),
            warps: (0..count).map(|_| Warp::new()).collect(),
            threads: (0..count).map(of_warp).collect(),
            registers: registers.iter().collect(),
            arrived: [0; BARRIERS],
            held: vec![None; count],
        }
    }

    pub fn approximated(&self) -> bool {
        self.warps.iter().any(|warp| warp.registers.approximated)
    }

    pub fn finish(self) -> (Changes, Coverage) {
        (self.memory.global.into_changes(), self.ran)
    }

    fn start(&mut self, block: u64) {
        let Image { launch, kernel, .. } = *self.program.image;
        let [block_x, block_y, block_z] = coordinates(block, launch.grid).map(|at| [at; LANES]);
        self.memory.start_block();
        self.arrived = [0; BARRIERS];
        for (number, (warp, &[x, y, z])) in self.warps.iter_mut().zip(&self.threads).enumerate() {
            use Identity::*;
            warp.registers.clear(&self.registers);
            let identities = [ThreadX, ThreadY, ThreadZ, BlockX, BlockY, BlockZ, Warp];
            let values = [x, y, z, block_x, block_y, block_z, [number as u32; LANES]];
            for (identity, value) in identities.into_iter().zip(values) {
                warp.registers.write(identity.into(), ALL, value);
            }
            let lanes = mask(|lane| ((number * LANES + lane) as u64) < launch.block.count());
            warp.start(Pc { code: kernel.id.index(), index: 0 }, lanes);
        }
    }

    /// `budget` is in instructions of a warp, and for all warps together. Gives what was spent of it.
    pub fn run(&mut self, block: u64, budget: u64) -> Result<u64, Failure> {
        self.start(block);
        let mut left = budget;
        loop {
            let mut stuck = true;
            for warp in 0..self.warps.len() {
                if self.warps[warp].live == 0 || self.held[warp].is_some() {
                    continue;
                }
                stuck = false;
                let turn = left.min(TURN);
                let mut fuel = turn;
                self.memory.warp = warp;
                let pause =
                    self.warps[warp].run(self.program, &mut self.memory, &mut self.ran, &mut fuel);
                left -= turn - fuel;
                match pause.map_err(|halt| Failure { block, warp, halt })? {
                    Pause::Yielded if left == 0 => {
                        return self.hang(block, warp, &out_of_budget(budget));
                    }
                    Pause::Yielded => continue,
                    Pause::Exited => {}
                    Pause::Arrived(arrival) => self.arrive(warp, arrival),
                }
                self.open_barriers();
            }
            if stuck {
                let Some(warp) = self.held.iter().position(Option::is_some) else {
                    return Ok(budget - left);
                };
                return self.hang(block, warp, "deadlock: too few threads ever reach this barrier");
            }
        }
    }

    fn hang(&self, block: u64, warp: usize, reason: &str) -> Result<u64, Failure> {
        let (pc, lane) = self.warps[warp].position().expect("the warp has not exited");
        Err(Failure { block, warp, halt: Halt(pc, Stop::hang(lane, reason)) })
    }

    fn arrive(&mut self, warp: usize, arrival: Arrival) {
        self.arrived[arrival.id as usize] |= 1 << warp;
        if arrival.kind == BarrierKind::Arrive {
            self.warps[warp].pass_barrier();
            self.open_if_full(arrival);
        } else {
            self.held[warp] = Some(arrival);
        }
    }

    /// A warp that exits can fill a barrier too, since the others no longer wait for it.
    fn open_barriers(&mut self) {
        let mut tried = None;
        for warp in 0..self.held.len() {
            if let Some(arrival) = self.held[warp].filter(|&arrival| Some(arrival) != tried) {
                self.open_if_full(arrival);
                tried = Some(arrival);
            }
        }
    }

    fn open_if_full(&mut self, Arrival { id, threads, .. }: Arrival) {
        let arrived = self.arrived[id as usize];
        let live = mask(|warp| self.warps.get(warp).is_some_and(|warp| warp.live != 0));
        let counted = threads != 0 && arrived.count_ones() * LANES as u32 >= threads;
        let everyone =
            live & !arrived == 0 && (threads == 0 || threads as usize == self.warps.len() * LANES);
        if !counted && !everyone {
            return;
        }
        self.arrived[id as usize] = 0;
        let (mut voters, mut ayes) = (0, 0);
        for (warp, held) in self.warps.iter().zip(&self.held) {
            if let Some(Arrival { kind: BarrierKind::Reduce(_, vote), .. }) =
                held.filter(|held| held.id == id)
            {
                voters += warp.live.count_ones();
                ayes += (warp.live & warp.registers.test(vote)).count_ones();
            }
        }
        for (warp, held) in self.warps.iter_mut().zip(&mut self.held) {
            let Some(arrival) = held.take_if(|held| held.id == id) else { continue };
            if let BarrierKind::Reduce(reduction, _) = arrival.kind {
                let result = match reduction {
                    Reduction::Count => ayes,
                    Reduction::All => u32::from(ayes == voters),
                    Reduction::Any => u32::from(ayes != 0),
                };
                warp.registers.write(Identity::Reduction.into(), ALL, [result; LANES]);
            }
            warp.pass_barrier();
        }
    }
}

fn out_of_budget(budget: u64) -> String {
    format!(
        "the block is still running after its budget of {budget} warp instructions; either it \
         loops for ever, or it waits for a later block, or it needs a larger --budget"
    )
}

/// Of a thread in its block, or a block in its grid.
pub fn coordinates(number: u64, Dimensions { x, y, .. }: Dimensions) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|at| at as u32)
}
