//! Runs teams side by side, for as long as that gives what running them in order would.
//!
//! In a wave, threads take runs of teams one after another, all on the memory as it was before the
//! wave. The runs are then merged in order, up to the first that read what an earlier one wrote.
//! Atomics whose result is not used are only listed, and done in order beside the next wave.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::block::{Breakdown, Grid};
use super::execute::Reductions;
use super::grid::{Byproducts, Effort};
use super::memory::{
    Conflict, Contested, Footprint, Global, Loan, Merger, PAGE, RegionId, Speculation, View,
};
use super::observer::Observer;
use super::stop::Stop;

/// The instructions in a run, and those in a launch for fewer of which waking threads does not pay.
const RUN: u64 = 8_000;
const LEAST_LAUNCH: u64 = 3 * RUN;
/// For each thread. The first wave is short, in case it is in vain.
const MOST_RUNS: u64 = 64;
/// For each thread: a wave ends once it holds so much, which is then still in the cache.
const WAVE_BYTES: usize = 1 << 20;
/// After each launch whose teams had to run in order, twice as many do not try, up to so many.
const LONGEST_REST: u32 = 64;
const MOST_CONTESTED: usize = 4096;

/// What earlier launches of a kernel have shown. It changes only how fast the next one runs.
#[derive(Default)]
pub struct Experience {
    /// The instructions of a team.
    pub effort: Option<u64>,
    contested: Contested,
    rest: u32,
    rested: u32,
}

impl Experience {
    pub fn favours_waves(&mut self, teams: u64) -> bool {
        let is_long = self.effort.is_none_or(|each| each.saturating_mul(teams) >= LEAST_LAUNCH);
        self.rested = self.rested.saturating_add(1);
        teams > 1 && is_long && self.rested > self.rest && rayon::current_num_threads() > 1
    }
}

/// What a run writes to, whose memory the next wave uses again.
#[derive(Default)]
struct Notes {
    footprint: Footprint,
    put_off: Reductions,
}

struct Run<O> {
    number: u64,
    ending: Result<Effort, Breakdown>,
    notes: Notes,
    toil: u64,
    observer: O,
    left: Byproducts,
}

struct Waves<'a, O> {
    grid: &'a Grid<'a>,
    global: &'a mut Global,
    experience: &'a mut Experience,
    observer: &'a mut O,
    left: &'a mut Byproducts,
    done: Effort,
    /// Of the last wave, with their atomics still to be done.
    merged: Vec<Notes>,
    /// The allocations that those change.
    loans: FxHashMap<RegionId, Loan>,
    spare: Mutex<Vec<Notes>>,
}

/// Gives the first teams, which it has run. `progress` is given their number.
pub fn run<O: Observer>(
    grid: &Grid,
    global: &mut Global,
    experience: &mut Experience,
    observer: &mut O,
    left: &mut Byproducts,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Effort, Breakdown> {
    if experience.contested.len() > MOST_CONTESTED {
        experience.contested.clear();
    }
    let (done, merged, loans, spare) = Default::default();
    let mut waves = Waves { grid, global, experience, observer, left, done, merged, loans, spare };
    // Within the pool, no thread falls asleep between the steps.
    let ending = rayon::scope(|_| waves.run(progress));
    waves.merged.iter().for_each(|notes| notes.put_off.apply(&mut waves.loans));
    waves.loans.into_iter().for_each(|(id, loan)| waves.global.give_back(id, loan));
    let rest = &mut waves.experience.rest;
    *rest = if ending? { 0 } else { (2 * *rest).clamp(1, LONGEST_REST) };
    waves.experience.rested = 0;
    Ok(waves.done)
}

impl<O: Observer> Waves<'_, O> {
    /// Says whether it was worth going on to the end.
    fn run(&mut self, progress: &(dyn Fn(u64) + Sync)) -> Result<bool, Breakdown> {
        let (threads, mut width) = (rayon::current_num_threads(), 1);
        while self.done.teams < self.grid.teams() {
            let effort = self.done.mean().or(self.experience.effort);
            let length = effort.map_or(1, |each| RUN.div_ceil(each.max(1)));
            let runs = self.wave(threads, width * threads as u64, length);
            let is_worth_it = self.merge(runs, threads as u64)?;
            progress(self.done.teams);
            if !is_worth_it {
                return Ok(false);
            }
            width = MOST_RUNS.min(4 * width);
        }
        Ok(true)
    }

    /// Up to `count` runs of `length` teams, in order.
    fn wave(&mut self, threads: usize, count: u64, length: u64) -> Vec<Run<O>> {
        let Self { grid, global, experience, observer, done, merged, loans, spare, .. } = self;
        let (global, observer, spare) = (&**global, &**observer, &*spare);
        let (next, held, most) = (AtomicU64::new(0), AtomicUsize::new(0), threads * WAVE_BYTES);
        let take_run = || {
            let number = (held.load(Relaxed) < most).then(|| next.fetch_add(1, Relaxed))?;
            let start = done.teams + number * length;
            if number >= count || start >= grid.teams() {
                return None;
            }
            let used = spare.lock().expect("no thread panics").pop();
            let Notes { footprint, mut put_off } = used.unwrap_or_default();
            put_off.clear();
            let view = Speculation::new(global, &experience.contested, number != 0, footprint);
            let (mut observer, mut left) = (observer.fork(), Byproducts::default());
            let (view, teams) = (View::Speculative(view), start..grid.teams().min(start + length));
            let (ending, view) =
                grid.run_teams(view, teams, &mut observer, &mut left, &mut put_off);
            let View::Speculative(view) = view else { unreachable!() };
            let (toil, footprint) = (view.toil(), view.footprint);
            let bytes = footprint.pages() * PAGE + put_off.bytes() + left.printed.len();
            held.fetch_add(if ending.is_ok() { bytes } else { most }, Relaxed);
            Some(Run { number, ending, notes: Notes { footprint, put_off }, toil, observer, left })
        };
        let (_, mut runs): (_, Vec<_>) = rayon::join(
            || {
                for notes in merged.drain(..) {
                    notes.put_off.apply(loans);
                    spare.lock().expect("no thread panics").push(notes);
                }
            },
            || {
                (0..threads)
                    .into_par_iter()
                    .flat_map_iter(|_| std::iter::from_fn(take_run))
                    .collect()
            },
        );
        runs.sort_by_key(|run| run.number);
        runs
    }

    /// Says whether another wave is likely to pay.
    fn merge(&mut self, runs: Vec<Run<O>>, threads: u64) -> Result<bool, Breakdown> {
        let (mut notes, mut results) = (Vec::new(), Vec::new());
        for Run { notes: own, ending, toil, observer, left, .. } in runs {
            notes.push(own);
            results.push((ending, toil, observer, left));
        }
        let (mut merger, mut accepted, mut conflict) = (Merger::default(), 0, None);
        let (before, mut all_toil) = (self.done.total, 0);
        for (own, (ending, toil, observer, left)) in notes.iter().zip(results) {
            conflict = match &ending {
                Err(breakdown) if matches!(breakdown.halt.1, Stop::OutOfTurn) => {
                    Some(Conflict::Certain)
                }
                _ => merger.add(&own.footprint).err(),
            };
            if conflict.is_some() {
                break;
            }
            self.left.add(&left.printed, left.strays);
            self.done.add(ending?);
            self.observer.join(observer);
            (accepted, all_toil) = (accepted + 1, all_toil + toil);
        }
        self.observer.reunite();
        merger.apply(self.global);
        for hull in merger.reduced() {
            let (id, _) = RegionId::of(hull.start);
            self.global.note_written(hull);
            self.loans.entry(id).or_insert_with(|| self.global.lend(id));
        }
        self.spare.get_mut().expect("no thread panics").extend(notes.drain(accepted..));
        self.merged = notes;
        Ok(match conflict {
            // These blocks depend on each other, so the rest are likely to.
            Some(Conflict::Certain) => false,
            Some(Conflict::Possible(regions)) => {
                self.experience.contested.extend(regions);
                true
            }
            None => {
                self.done.total - before < RUN || all_toil < (self.done.total - before) * threads
            }
        })
    }
}
