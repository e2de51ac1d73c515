//! A grid: the result is that of running its blocks in order, on however many threads.

use std::ops::Range;

use rayon::prelude::*;

use super::block::{Failure, Processor};
use super::memory::{Changes, Global, Written};
use super::program::Program;
use super::stop::Stop;
use crate::launch::Coverage;

/// The grid is cut into about this many runs of blocks for each thread.
const RUNS_PER_THREAD: u64 = 16;
/// Bounds the memory that copies of pages take, and the time between reports of progress.
const LONGEST_RUN: u64 = 1024;

#[derive(Default)]
pub struct Summary {
    /// Whether an instruction ran that is only approximated.
    pub approximated: bool,
    /// The most instructions that a block ran.
    pub longest: u64,
    pub ran: Coverage,
}

struct Run {
    changes: Changes,
    ending: Result<Summary, Failure>,
}

/// `progress` is given the blocks done so far.
pub fn run(
    program: &Program,
    global: &mut Global,
    budget: u64,
    progress: &dyn Fn(u64),
) -> Result<Summary, Failure> {
    let blocks = program.image.launch.grid.count();
    let mut width = rayon::current_num_threads();
    let length = blocks.div_ceil(width as u64 * RUNS_PER_THREAD).min(LONGEST_RUN);
    let (mut done, mut all) = (0, Summary::default());
    while done < blocks {
        let starts = (done..blocks).step_by(length as usize).take(width);
        let wave: Vec<_> = starts.map(|start| start..blocks.min(start + length)).collect();
        let attempt = |blocks: &Range<u64>| {
            run_blocks(program, global, blocks.clone(), blocks.start != done, budget)
        };
        let runs: Vec<Run> = wave.par_iter().map(attempt).collect();

        let mut written = Written::default();
        for (blocks, run) in wave.into_iter().zip(runs) {
            let out_of_turn =
                matches!(&run.ending, Err(failure) if matches!(failure.halt.1, Stop::OutOfTurn));
            if out_of_turn || written.was_read_by(&run.changes) {
                // These blocks depend on each other, so the rest are likely to.
                width = 1;
                break;
            }
            let Summary { approximated, longest, ran } = run.ending?;
            global.apply(&run.changes);
            written.add(&run.changes);
            all.approximated |= approximated;
            all.longest = all.longest.max(longest);
            all.ran.add(&ran);
            done = blocks.end;
        }
        progress(done);
    }
    Ok(all)
}

fn run_blocks(
    program: &Program,
    global: &Global,
    mut blocks: Range<u64>,
    ahead_of_turn: bool,
    budget: u64,
) -> Run {
    let mut processor = Processor::new(program, global, ahead_of_turn);
    let longest =
        blocks.try_fold(0, |longest, block| Ok(processor.run(block, budget)?.max(longest)));
    let approximated = processor.approximated();
    let (changes, ran) = processor.finish();
    Run { changes, ending: longest.map(|longest| Summary { approximated, longest, ran }) }
}
