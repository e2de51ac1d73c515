//! What watches one run of a program: it hands out the code, and keeps the books.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::codes::{Codes, Variant};
use super::ledger::{Audit, Ledger};
use super::partings::Partings;
use super::{Headway, Supervisor};
use crate::device::Abort;
use crate::experiment::Remark;
use crate::experiment::error::{CompareError, Result};
use crate::host::{DeviceMemory, GpuCode, HostError, Launching, Seen, Watcher, Writer};

/// A program may make the same mistake in a million ways.
const MOST_REMARKS: usize = 30;
/// A slowed run loses this much at each piece of code, and at each of its first launches.
const PAUSE: Duration = Duration::from_millis(12);
const PAUSED_LAUNCHES: u64 = 16;
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

impl From<CompareError> for HostError {
    fn from(error: CompareError) -> Self {
        Self::Watcher(error.into())
    }
}

impl From<HostError> for CompareError {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Watcher(error) => error.downcast().map_or_else(Self::Test, |own| *own),
            other => Self::Host(other),
        }
    }
}

/// Each thing is said once, over all runs.
#[derive(Default)]
pub struct Remarks {
    said: BTreeSet<String>,
    pub untold: Vec<Remark>,
}

impl Remarks {
    pub fn add(&mut self, remark: impl Into<Remark>) {
        let remark = remark.into();
        self.add_about(remark.to_string(), remark);
    }

    fn add_about(&mut self, topic: String, remark: Remark) {
        // A kernel that stays fused must never go unmentioned.
        let has_room = self.said.len() < MOST_REMARKS || matches!(remark, Remark::Skipped(_));
        if has_room && self.said.insert(topic) {
            self.untold.push(remark);
        }
    }
}

/// What is done with the memory that launches write.
pub enum Books<'a> {
    None,
    Recording(&'a mut Ledger),
    Auditing(Audit<'a>),
}

struct State<'a> {
    codes: &'a mut Codes,
    remarks: &'a mut Remarks,
    books: Books<'a>,
    abort: Option<Abort>,
    splitting: Duration,
    launched_at: Instant,
    /// The sleep that a slowed run has yet to take.
    owed: Duration,
    replayed: u64,
}

pub struct Finished {
    /// The first.
    pub abort: Option<Abort>,
    pub launches: u64,
    /// Those of them that did not have to run.
    pub replayed: u64,
    /// The time spent on that.
    pub splitting: Duration,
    pub partings: Option<Partings>,
}

pub struct Attempt<'a> {
    variant: Variant<'a>,
    supervisor: &'a dyn Supervisor,
    state: Mutex<State<'a>>,
    launches: AtomicU64,
    /// Of the first run.
    pub expected_launches: Option<u64>,
    /// Whether remarks go to the supervisor as they come.
    pub tells_at_once: bool,
    /// Makes the run slower than any variant, so that every time which it prints shows as noise. It
    /// is how long splitting took.
    pub slowed_by: Option<Duration>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        variant: Variant<'a>,
        supervisor: &'a dyn Supervisor,
        (codes, remarks, books): (&'a mut Codes, &'a mut Remarks, Books<'a>),
    ) -> Self {
        let (abort, splitting, launched_at) = (None, Duration::ZERO, Instant::now());
        let state = Mutex::new(State {
            codes,
            remarks,
            books,
            abort,
            splitting,
            launched_at,
            owed: Duration::ZERO,
            replayed: 0,
        });
        let (launches, expected_launches, tells_at_once, slowed_by) = Default::default();
        Self { variant, supervisor, state, launches, expected_launches, tells_at_once, slowed_by }
    }

    /// It closes the books.
    pub fn finish(self) -> Result<Finished> {
        let State { books, abort, splitting, replayed, .. } =
            self.state.into_inner().expect("no thread panics");
        let partings = match books {
            Books::None => None,
            Books::Recording(ledger) => ledger.close().map(|()| None)?,
            Books::Auditing(audit) => Some(audit.close()?),
        };
        let splitting = self.slowed_by.unwrap_or(splitting);
        Ok(Finished { abort, launches: self.launches.into_inner(), replayed, splitting, partings })
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no thread panics")
    }

    fn tell(&self, add: impl FnOnce(&mut Remarks)) {
        let remarks = &mut self.state().remarks;
        add(remarks);
        if self.tells_at_once {
            remarks.untold.drain(..).for_each(|remark| self.supervisor.remark(remark));
        }
    }

    fn require_split(&self, launch: Option<&Launching>) -> Result<()> {
        let mut state = self.state();
        let kernel = launch.map(|launch| state.codes.kernel(launch.code, launch.kernel));
        state.launched_at = Instant::now();
        if let Variant::Split = self.variant {
            let news = state.codes.require_split(kernel)?;
            drop(state);
            self.tell(|remarks| news.into_iter().for_each(|remark| remarks.add(remark)));
        }
        Ok(())
    }
}

impl Watcher for Attempt<'_> {
    fn replace(&self, code: &GpuCode) -> Result<Option<Vec<u8>>, HostError> {
        let (mut state, start) = (self.state(), Instant::now());
        let replacement = state.codes.load(code, self.variant)?;
        state.splitting += start.elapsed();
        if let Some(splitting) = self.slowed_by {
            // All of it at first, since it is not known which timer runs.
            thread::sleep((2 * splitting).saturating_sub(state.splitting) + PAUSE);
            state.splitting += 2 * splitting;
        }
        Ok(replacement)
    }

    fn wants_details(&self) -> bool {
        match &self.state().books {
            Books::None => false,
            Books::Recording(_) => true,
            Books::Auditing(audit) => audit.is_open(),
        }
    }

    fn before(&self, launch: &Launching, _: &mut dyn DeviceMemory) -> Result<(), HostError> {
        self.launches.fetch_add(1, Relaxed);
        self.progress(0, 0);
        Ok(self.require_split(Some(launch))?)
    }

    fn replay(&self, launch: &Launching, write: Writer) -> Result<bool, HostError> {
        let State { codes, books, replayed, .. } = &mut *self.state();
        let (Variant::Only(chosen), Books::Auditing(audit)) = (self.variant, books) else {
            return Ok(false);
        };
        let kernel = codes.kernel(launch.code, launch.kernel);
        let is_alike =
            audit.replays && self.slowed_by.is_none() && codes.has_avoided(kernel, chosen);
        let is_replayed = is_alike && audit.replay(kernel, launch, write)?;
        *replayed += u64::from(is_replayed);
        Ok(is_replayed)
    }

    fn after(
        &self,
        launch: &Launching,
        seen: Seen,
        memory: &mut dyn DeviceMemory,
    ) -> Result<ControlFlow<()>, HostError> {
        let State { codes, books, launched_at, owed, .. } = &mut *self.state();
        let kernel = codes.kernel(launch.code, launch.kernel);
        match books {
            Books::Recording(ledger) => {
                ledger.record(kernel, launch, &seen, memory)?;
                codes.note_launch(kernel, ledger.launches, seen.trace.map(|trace| &trace.ran));
            }
            Books::Auditing(audit) if audit.is_open() => audit.check(kernel, &seen, memory)?,
            _ => {}
        }
        if self.slowed_by.is_some() {
            let is_early = self.launches.load(Relaxed) <= PAUSED_LAUNCHES;
            *owed += launched_at.elapsed() * 3 / 4 + PAUSE * u32::from(is_early);
            if *owed >= SHORTEST_SLEEP {
                thread::sleep(std::mem::take(owed));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn launching_unseen(&self) -> Result<(), HostError> {
        if !std::mem::replace(&mut self.state().codes.has_unseen_launches, true)
            && self.wants_details()
        {
            self.remark("on a GPU, what the kernels of a graph write is not compared".into());
        }
        Ok(self.require_split(None)?)
    }

    fn aborted(&self, abort: Abort) {
        if self.tells_at_once {
            self.remark(abort.message.clone());
        }
        self.state().abort.get_or_insert(abort);
    }

    fn strayed(&self, line: String, what: String) {
        self.tell(|remarks| {
            remarks.add_about(line, format!("{what}; it got zeros, and went on").into())
        });
    }

    fn remark(&self, sentence: String) {
        self.tell(|remarks| remarks.add(sentence));
    }

    fn progress(&self, blocks_done: u64, blocks: u64) {
        let (launch, launches) = (self.launches.load(Relaxed), self.expected_launches);
        self.supervisor.progress(Headway { launch, launches, blocks_done, blocks });
    }
}
