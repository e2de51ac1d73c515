//! Walks a section block by block, and hands each instruction to whatever deals with it.
//!
//! `issuer` writes the new code and keeps its time. `pair` and `schedule` place the halves, and
//! `allocator` finds room for their products.

use super::allocator::Allocator;
use super::draft::Draft;
use super::issuer::Issuer;
use super::latencies::RegisterTimes;
use super::schedule::Scheduler;
use super::scratch::{Beyond, Cost, Scratch};
use super::spill::Spills;
use super::step::{Steps, Treatment};
use super::{Schedule, pair};
use crate::cubin::Code;
use crate::ir::{BlockId, Function, Liveness, Obstacle, Ownership};
use crate::isa::Offset;

pub struct Emitted {
    pub draft: Draft,
    pub registers: u8,
    pub spills: usize,
    pub extra_stack: u32,
    pub beyond: Beyond,
}

/// The section to rewrite, with all that is known about it.
pub struct Analysed<'a> {
    pub code: &'a Code<'a>,
    pub function: &'a Function<'a>,
    pub liveness: &'a Liveness,
    pub ownership: &'a Ownership,
    pub sites: &'a [Offset],
    pub schedule: Schedule,
}

pub struct Emitter<'a> {
    issuer: Issuer<'a>,
    allocator: Allocator,
    scheduler: Scheduler,
}

impl Emitter<'_> {
    /// Spills rather than add registers that cost more than `affordable`.
    pub fn run(section: &Analysed, affordable: Cost) -> Result<Emitted, Obstacle> {
        let &Analysed { code, function, liveness, ownership, sites, schedule } = section;
        let half_units = pair::half_units(function, sites);
        let times = RegisterTimes::new(function, half_units);
        let draft = Draft::for_code(function.instrs.len(), sites.len());
        let scratch = Scratch::new(code, function, half_units, affordable);
        let mut emitter = Emitter {
            scheduler: Scheduler::new(&times),
            issuer: Issuer::new(function, ownership, times, draft),
            allocator: Allocator { scratch, spills: Spills::new(code) },
        };

        let (mut steps, mut copied) = (Steps::new(), 0);
        for (block, sites) in function.blocks_with(sites) {
            let range = function.range(block);
            emitter.issuer.timeline.draft.copy(&function.instrs.words()[copied..range.start]);
            let may_float = schedule == Schedule::Interleaved;
            steps.survey(function, block, liveness.after(block), sites, may_float);
            emitter.rewrite(block, &steps)?;
            copied = range.end;
        }
        let (mut draft, Allocator { scratch, spills }) =
            (emitter.issuer.timeline.draft, emitter.allocator);
        draft.copy(&function.instrs.words()[copied..]);
        Ok(Emitted {
            draft,
            registers: scratch.count(),
            beyond: scratch.beyond,
            spills: spills.count,
            extra_stack: spills.extra_stack(),
        })
    }

    fn rewrite(&mut self, block: BlockId, steps: &Steps) -> Result<(), Obstacle> {
        let Self { issuer, allocator, scheduler } = self;
        issuer.open(block);
        scheduler.open();
        allocator.scratch.enter(&steps.list);

        for (at, step) in steps.list.iter().enumerate() {
            issuer.timeline.draft.enter();
            let must_restore = allocator.spills.must_restore_before(step);
            if step.is_fence() || must_restore {
                scheduler.issue_all_adds(issuer, steps);
            }
            if must_restore {
                allocator.spills.restore(issuer, step.offset);
            }
            issuer.unread.protect_from(step, &mut issuer.timeline);
            match step.treatment {
                Treatment::Passable => {
                    let turn = scheduler.make_way(issuer, allocator, steps, at)?;
                    issuer.keep(step, turn);
                }
                Treatment::Fence => issuer.keep(step, issuer.turn_of(step)),
                Treatment::Pair => pair::split_in_place(issuer, allocator, steps, at)?,
                Treatment::Floating => scheduler.split_apart(issuer, allocator, steps)?,
            }
        }
        let last = Offset::of(issuer.function.range(block).end - 1);
        scheduler.issue_all_adds(issuer, steps);
        allocator.spills.restore(issuer, last);
        issuer.close(last);
        Ok(())
    }
}
