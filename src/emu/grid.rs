//! A grid: the result is that of running its teams of blocks in order, on however many threads.

use std::ops::Range;

use rayon::prelude::*;

use super::block::{Breakdown, Grid};
use super::children::Child;
use super::memory::{Conflict, Contested, Footprint, Global, Speculation, View, Written};
use super::observer::Observer;
use super::stop::Stop;
use super::team::Processor;

/// The grid is cut into about this many runs of teams for each thread.
const RUNS_PER_THREAD: u64 = 16;
/// Bounds the memory that copies of pages take, and the time between reports of progress.
const LONGEST_RUN: u64 = 256;
/// Instructions, for fewer of which it does not pay to wake another thread.
const LEAST_RUN: u64 = 20_000;

/// What blocks leave beside memory, in their order. It is kept when one of them breaks down.
#[derive(Default)]
pub struct Byproducts {
    pub printed: Vec<u8>,
    pub strays: Vec<Breakdown>,
    /// Only blocks that run alone launch any.
    pub launched: Vec<Child>,
}

impl Byproducts {
    fn add(&mut self, printed: &[u8], strays: Vec<Breakdown>) {
        self.printed.extend(printed);
        for stray in strays {
            if self.strays.iter().all(|known| known.halt.0 != stray.halt.0) {
                self.strays.push(stray);
            }
        }
    }
}

impl Grid<'_> {
    /// Gives the most instructions that a block ran. `expected` is what that was for this kernel
    /// before. `progress` is given the blocks done.
    pub fn run<O: Observer>(
        &self,
        global: &mut Global,
        expected: Option<u64>,
        observer: &mut O,
        left: &mut Byproducts,
        progress: &dyn Fn(u64),
    ) -> Result<u64, Breakdown> {
        let (teams, threads) =
            (self.geometry.grid.count() / self.team_size(), rayon::current_num_threads());
        let progress = |done| progress(done * self.team_size());
        let (mut done, mut longest) = (0, 0u64);
        let mut contested = Contested::default();
        while done < teams && threads > 1 {
            let least = LEAST_RUN.checked_div(longest.max(expected.unwrap_or(0))).unwrap_or(1);
            let length =
                teams.div_ceil(threads as u64 * RUNS_PER_THREAD).min(LONGEST_RUN).max(least);
            if teams - done <= length {
                break;
            }
            let starts = (done..teams).step_by(length as usize).take(threads);
            let wave: Vec<_> = starts.map(|start| start..teams.min(start + length)).collect();
            let speculate = |teams: &Range<u64>| {
                let view = Speculation::new(global, &contested, teams.start != done);
                let (mut fork, mut own) = (observer.fork(), Byproducts::default());
                let (ending, view) =
                    self.run_teams(View::Speculative(view), teams.clone(), &mut fork, &mut own);
                let View::Speculative(Speculation { footprint, .. }) = view else { unreachable!() };
                (ending, footprint, fork, own)
            };
            let runs: Vec<(_, Footprint, O, _)> = wave.par_iter().map(speculate).collect();

            let (mut written, mut conflict) = (Written::default(), None);
            for (teams, (ending, footprint, fork, own)) in wave.into_iter().zip(runs) {
                conflict = match &ending {
                    Err(breakdown) if matches!(breakdown.halt.1, Stop::OutOfTurn) => {
                        Some(Conflict::Certain)
                    }
                    _ => written.conflict_with(&footprint),
                };
                if conflict.is_some() {
                    break;
                }
                left.add(&own.printed, own.strays);
                longest = longest.max(ending?);
                footprint.apply(global);
                written.add(&footprint, &mut contested);
                observer.join(fork);
                done = teams.end;
            }
            observer.reunite();
            progress(done);
            // These blocks depend on each other, so the rest are likely to.
            if matches!(conflict, Some(Conflict::Certain)) {
                break;
            }
        }
        while done < teams {
            let end = teams.min(done + teams.div_ceil(RUNS_PER_THREAD).clamp(16, LONGEST_RUN));
            longest = longest.max(self.run_teams(View::Sole(global), done..end, observer, left).0?);
            done = end;
            progress(done);
        }
        Ok(longest)
    }

    fn run_teams<'a>(
        &'a self,
        global: View<'a>,
        mut teams: Range<u64>,
        observer: &mut impl Observer,
        left: &mut Byproducts,
    ) -> (Result<u64, Breakdown>, View<'a>) {
        let mut processor = Processor::new(self, global);
        let longest =
            teams.try_fold(0, |longest, team| Ok(processor.run(team, observer)?.max(longest)));
        left.add(&processor.work.around.printed, std::mem::take(&mut processor.work.strays));
        left.launched.append(&mut processor.work.around.children.launched);
        (longest, processor.finish())
    }
}
