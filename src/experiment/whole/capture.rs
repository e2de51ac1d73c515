//! Takes one launch out of a running program, with all the memory that it can reach.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use serde::Serialize;
use wildmatch::WildMatch;

use super::attempt::{Attempt, Books, Remarks};
use super::codes::{Codes, Variant};
use super::snapshot::Snapshot;
use super::{Ending, Invocation};
use crate::device::{Abort, Dimensions};
use crate::experiment::Remark;
use crate::experiment::error::{CompareError, LISTED, Result};
use crate::host::{self, DeviceMemory, GpuCode, HostError, Journal, Launching, Seen, Watcher};
use crate::launch::Launch;
use crate::pipeline::SplitOptions;
use crate::select::{Spellings, demangle};

/// A launch that was saved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Capture {
    /// The mangled name.
    pub kernel: String,
    pub demangled: String,
    /// Among all of the program's, from 1.
    pub launch: u64,
    pub grid: Dimensions,
    pub block: Dimensions,
    pub buffers: usize,
    pub variables: usize,
    /// Of the buffers.
    pub bytes: usize,
    /// What the user should know, a sentence each.
    pub notes: Vec<Remark>,
}

#[derive(Default)]
struct Progress {
    /// By mangled name: whether it matches, and how often it was launched.
    kernels: BTreeMap<String, (bool, u64)>,
    launches: u64,
    matches: u64,
    taken: Option<(u64, Snapshot)>,
    is_finished: bool,
}

struct Catcher<'a> {
    plain: Attempt<'a>,
    glob: WildMatch,
    nth: u64,
    progress: Mutex<Progress>,
}

/// Saves the `nth` launch, from 1, of the kernels that match `glob`. The program ends there.
pub fn capture(invocation: &Invocation, glob: &str, nth: u64, folder: &Path) -> Result<Capture> {
    let Invocation { platform, supervisor, time_limit, .. } = *invocation;
    Launch::check_save(folder)?;
    let (mut codes, mut remarks) =
        (Codes::new(&SplitOptions::default(), invocation.cache.clone()), Remarks::default());
    let plain = Attempt::new(Variant::Fused, supervisor, (&mut codes, &mut remarks, Books::None));
    let catcher = Catcher { plain, glob: WildMatch::new(glob), nth, progress: Mutex::default() };
    let (mut command, journal) = (invocation.command(), Journal::new());
    let wait = |command: &mut _| supervisor.wait(command, time_limit);
    // Stdout is for the report.
    let status =
        host::run(command.stdout(std::io::stderr()), platform, &catcher, Some(&journal), wait);
    journal.restore()?;
    let ending = status?.map_or(Ending::Stopped, Ending::from);

    let (progress, abort) = catcher.finish()?;
    let Progress { kernels, matches, taken, .. } = progress;
    let Some((number, snapshot)) = taken else {
        abort.map_or(Ok(()), Err)?;
        let launched = kernels.into_iter().take(LISTED).map(|(name, (_, count))| (name, count));
        let (glob, launched) = (glob.into(), launched.collect());
        return Err(CompareError::NoSuchLaunch { glob, nth, matches, launched, ending });
    };
    abort.into_iter().for_each(|abort| remarks.add(abort.message));
    let code = snapshot.code.clone();
    let launch = snapshot.into_launch(&mut remarks)?;
    launch.save_with_cubin(folder, &code.bytes)?;
    Ok(Capture {
        demangled: demangle(&launch.kernel),
        launch: number,
        grid: launch.grid,
        block: launch.block,
        buffers: launch.buffers().count(),
        variables: launch.symbols.len(),
        bytes: launch.buffers().map(|(_, buffer)| buffer.bytes().len()).sum(),
        kernel: launch.kernel,
        notes: remarks.untold,
    })
}

impl Catcher<'_> {
    fn finish(self) -> Result<(Progress, Option<Abort>)> {
        Ok((self.progress.into_inner().expect("no thread panics"), self.plain.finish()?.abort))
    }

    fn state(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().expect("no thread panics")
    }
}

impl Watcher for Catcher<'_> {
    fn replace(&self, _: &GpuCode) -> Result<Option<Vec<u8>>, HostError> {
        Ok(None)
    }

    fn wants_details(&self) -> bool {
        self.state().matches + 1 >= self.nth
    }

    fn before(&self, launch: &Launching, memory: &mut dyn DeviceMemory) -> Result<(), HostError> {
        self.plain.before(launch, memory)?;
        let Progress { kernels, launches, matches, taken, .. } = &mut *self.state();
        let is_wanted = || (Spellings::of(launch.kernel).matches(&self.glob), 0);
        let (is_wanted, count) = kernels.entry(launch.kernel.into()).or_insert_with(is_wanted);
        (*count, *launches, *matches) =
            (*count + 1, *launches + 1, *matches + u64::from(*is_wanted));
        if *is_wanted && *matches == self.nth {
            *taken = Some((*launches, Snapshot::take(launch, memory)?));
        }
        Ok(())
    }

    fn after(
        &self,
        _: &Launching,
        _: Seen,
        memory: &mut dyn DeviceMemory,
    ) -> Result<ControlFlow<()>, HostError> {
        let Progress { taken: Some((_, snapshot)), is_finished, .. } = &mut *self.state() else {
            return Ok(ControlFlow::Continue(()));
        };
        if !std::mem::replace(is_finished, true) {
            snapshot.see_results(memory)?;
        }
        Ok(ControlFlow::Break(()))
    }

    fn launching_unseen(&self) -> Result<(), HostError> {
        self.remark("on a GPU, the launches of a graph are neither counted nor captured".into());
        Ok(())
    }

    fn aborted(&self, abort: Abort) {
        self.plain.aborted(abort);
    }

    fn strayed(&self, line: String, what: String) {
        self.plain.strayed(line, what);
        self.remark("in a replay, a read outside an allocation is a fault".into());
    }

    fn remark(&self, sentence: String) {
        self.plain.remark(sentence);
    }

    fn progress(&self, done: u64, blocks: u64) {
        self.plain.progress(done, blocks);
    }
}
