//! A grid: the result is that of running its teams of blocks in order, on however many threads.

use std::ops::Range;

use super::block::{Breakdown, Grid};
use super::children::Child;
use super::execute::Reductions;
use super::memory::{Global, View};
use super::observer::Observer;
use super::team::Processor;
use super::waves::{self, Experience};

/// Progress is reported about so often in a launch, and after a number of teams in this range.
const REPORTS: u64 = 16;
const BETWEEN_REPORTS: [u64; 2] = [16, 256];

/// What blocks leave beside memory, in their order. It is kept when one of them breaks down.
#[derive(Default)]
pub struct Byproducts {
    pub printed: Vec<u8>,
    pub strays: Vec<Breakdown>,
    /// Only blocks that run alone launch any.
    pub launched: Vec<Child>,
}

impl Byproducts {
    pub(super) fn add(&mut self, printed: &[u8], strays: Vec<Breakdown>) {
        self.printed.extend(printed);
        for stray in strays {
            if self.strays.iter().all(|known| known.halt.0 != stray.halt.0) {
                self.strays.push(stray);
            }
        }
    }
}

/// Teams that have run, and the instructions of the longest block of each.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub teams: u64,
    pub total: u64,
    pub longest: u64,
}

impl Effort {
    pub fn add(&mut self, other: Self) {
        (self.teams, self.total) = (self.teams + other.teams, self.total + other.total);
        self.longest = self.longest.max(other.longest);
    }

    pub fn mean(self) -> Option<u64> {
        self.total.checked_div(self.teams)
    }
}

impl Grid<'_> {
    pub fn teams(&self) -> u64 {
        self.geometry.grid.count() / self.team_size()
    }

    /// Gives the most instructions that a block ran. `progress` is given the blocks done.
    pub fn run<O: Observer>(
        &self,
        global: &mut Global,
        experience: &mut Experience,
        observer: &mut O,
        left: &mut Byproducts,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<u64, Breakdown> {
        let (teams, progress) = (self.teams(), |done| progress(done * self.team_size()));
        let mut done = Effort::default();
        if experience.favours_waves(teams) {
            done = waves::run(self, global, experience, observer, left, &progress)?;
        }
        let [least, most] = BETWEEN_REPORTS;
        while done.teams < teams {
            let next =
                done.teams..teams.min(done.teams + teams.div_ceil(REPORTS).clamp(least, most));
            let (view, unused) = (View::Sole(global), &mut Reductions::default());
            done.add(self.run_teams(view, next, observer, left, unused).0?);
            progress(done.teams);
        }
        experience.effort = done.mean();
        Ok(done.longest)
    }

    pub(super) fn run_teams<'a>(
        &'a self,
        global: View<'a>,
        mut teams: Range<u64>,
        observer: &mut impl Observer,
        left: &mut Byproducts,
        put_off: &mut Reductions,
    ) -> (Result<Effort, Breakdown>, View<'a>) {
        let (mut processor, mut effort) = (Processor::new(self, global), Effort::default());
        std::mem::swap(put_off, &mut processor.work.around.put_off);
        let ending = teams.try_for_each(|team| {
            let longest = processor.run(team, observer)?;
            effort.add(Effort { teams: 1, total: longest, longest });
            Ok(())
        });
        let around = &mut processor.work.around;
        std::mem::swap(put_off, &mut around.put_off);
        left.add(&around.printed, std::mem::take(&mut processor.work.strays));
        left.launched.append(&mut around.children.launched);
        (ending.map(|()| effort), processor.finish())
    }
}
