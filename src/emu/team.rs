//! A team: the blocks that must run together, which take turns on one thread.
//!
//! That is one block, or a cluster, or the whole grid of a cooperative launch.

use super::block::{Block, Breakdown, Grid, Round, Workplace};
use super::execute::Surroundings;
use super::memory::{Memory, View};
use super::observer::Observer;
use super::stop::Cause;
use crate::cancel;

/// Runs teams one after another on one view of global memory.
pub struct Processor<'a> {
    pub work: Workplace<'a>,
    blocks: Vec<Block>,
}

impl<'a> Processor<'a> {
    pub fn new(grid: &'a Grid<'a>, global: View<'a>) -> Self {
        let blocks = Vec::from_iter((0..grid.team_size()).map(|_| Block::default()));
        let memory = Memory::new(global, grid.sizes, blocks.len());
        let around = Surroundings {
            tolerates_strays: grid.tolerates_strays,
            compiling: grid.compiling,
            ..Surroundings::new(memory, &grid.banks, grid.textures)
        };
        Self { work: Workplace { grid, around, strays: Vec::new(), spare: Vec::new() }, blocks }
    }

    pub fn finish(mut self) -> View<'a> {
        self.work.grid.spare.lock().expect("no thread panics").append(&mut self.work.spare);
        self.work.around.memory.global
    }

    /// Gives the most that one of its blocks spent of the budget.
    pub fn run(&mut self, team: u64, observer: &mut impl Observer) -> Result<u64, Breakdown> {
        cancel::check();
        let grid = self.work.grid;
        self.work.around.memory.shared.clear();
        observer.start_team();
        for (block, number) in self.blocks.iter_mut().zip(team * grid.team_size()..) {
            block.start(grid, number);
        }
        // Blocks that all wait for each other share one budget, or a large team would take an age to stop.
        let mut patience = grid.fuel();
        while !self.blocks.iter().all(Block::has_ended) {
            let (round, spent) = self.round(observer)?;
            patience = if round == Round::Yielded { patience - spent } else { grid.fuel() };
            let cause = match round {
                Round::Stuck => Cause::BarrierDeadlock,
                _ if patience < 0 => Cause::OverBudget(grid.budget),
                _ => continue,
            };
            let blamed = self.blocks.iter().find_map(|block| block.blame(&cause));
            return Err(blamed.expect("a warp has not exited"));
        }
        Ok(self.blocks.iter().map(|block| grid.fuel().abs_diff(block.fuel)).fold(0, u64::max))
    }

    /// Also gives the instructions that ran.
    fn round(&mut self, observer: &mut impl Observer) -> Result<(Round, i64), Breakdown> {
        let size = self.work.grid.cluster_size() as usize;
        let (mut round, mut spent) = (Round::Stuck, 0);
        for (cluster, first) in self.blocks.chunks_mut(size).zip((0..).step_by(size)) {
            for (block, number) in cluster.iter_mut().zip(first..) {
                let before = block.fuel;
                self.work.around.memory.shared.switch_to(number, first..first + size);
                observer.switch_to(number, first);
                round = round.max(block.round(&mut self.work, observer)?);
                spent += before - block.fuel;
            }
            if Block::open_cluster_barrier(cluster) {
                round = Round::Worked;
            }
        }
        Ok((round, spent))
    }
}
