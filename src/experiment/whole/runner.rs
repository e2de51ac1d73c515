//! Runs a program again and again, each time from the same input and the same files.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Books, Finished, Remarks};
use super::codes::{Codes, Variant};
use super::outputs::Content;
use super::partings::Partings;
use super::streams::Feed;
use super::{Ending, Invocation};
use crate::device::{Abort, AbortKind, Limit};
use crate::emu::Emulator;
use crate::experiment::error::Result;
use crate::experiment::{Run, Tripwire};
use crate::host::{self, Intent, Journal, Platform};
use crate::pipeline::SplitOptions;

/// A run hangs if it takes this many times as long as the first, and the grace on top.
const SLOWDOWN: u32 = 20;
const GRACE: Duration = Duration::from_secs(60);
/// A run with shadows may take so many times as long again.
const SHADOWED_SLOWDOWN: u32 = 20;

pub struct Runner<'a> {
    pub invocation: &'a Invocation<'a>,
    pub codes: Codes,
    pub remarks: Remarks,
    pub runs: usize,
    /// The launches of all runs that did not have to run.
    pub replayed: u64,
    /// One with shadows, in place of the invocation's.
    pub emulator: Option<Emulator>,
    feed: Feed<'a>,
    /// These two follow from the first run.
    time_limit: Option<Duration>,
    launches: Option<u64>,
    /// The longest that a run has spent on splitting.
    splitting: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Full,
    /// So that what depends on time shows as noise, even if it is printed with few digits.
    Slowed,
}

pub struct Results {
    pub ending: Ending,
    pub abort: Option<Abort>,
    /// Stdout, and then the result files.
    pub outputs: Vec<Content>,
    /// The other files that it wrote.
    pub files: Vec<PathBuf>,
    /// Whether it left something in a cache of its own.
    pub has_cached: bool,
    pub launches: u64,
    pub time: Duration,
    /// Where its launches were audited.
    pub partings: Option<Partings>,
}

pub fn late(limit: Duration) -> Abort {
    let message = format!("the program was stopped after {limit:.0?}");
    Abort { kind: AbortKind::Hang, message, limit: Some(Limit::Time) }
}

impl<'a> Runner<'a> {
    pub fn new(invocation: &'a Invocation<'a>, options: &SplitOptions) -> Self {
        let (codes, feed) =
            (Codes::new(options, invocation.cache.clone()), Feed::new(invocation.input.as_ref()));
        let ((remarks, runs, replayed, launches, splitting), time_limit) =
            (Default::default(), invocation.time_limit);
        Self {
            invocation,
            codes,
            remarks,
            runs,
            replayed,
            emulator: None,
            feed,
            time_limit,
            launches,
            splitting,
        }
    }

    /// One for each of [`Results::outputs`].
    pub fn names(&self) -> Vec<String> {
        let files = self.invocation.outputs.iter().map(|path| path.display().to_string());
        ["stdout".into()].into_iter().chain(files).collect()
    }

    /// `split` is how many sites the variant splits.
    pub fn run(
        &mut self,
        variant: Variant,
        split: usize,
        books: Books,
        pace: Pace,
    ) -> Result<Results> {
        let Invocation { platform, supervisor, ref outputs, .. } = *self.invocation;
        let platform = match (platform, &self.emulator) {
            (Platform::Emulator(_, arch), Some(own)) => Platform::Emulator(own, arch),
            _ => platform,
        };
        self.runs += 1;
        let tripwire = matches!(variant, Variant::Trapped(_)).then_some(Tripwire::TrapAtSites);
        supervisor.starting(Run { number: self.runs, split, tripwire });
        let patience = if self.emulator.is_some() { SHADOWED_SLOWDOWN } else { 1 };
        let (is_first, limit) =
            (self.runs == 1, self.time_limit.map(|own| own.saturating_mul(patience)));
        let mut attempt =
            Attempt::new(variant, supervisor, (&mut self.codes, &mut self.remarks, books));
        attempt.expected_launches = self.launches;
        attempt.slowed_by = (pace == Pace::Slowed).then_some(self.splitting);

        let (mut command, journal) = (self.invocation.command(), Journal::new());
        command.stderr(if is_first { Stdio::inherit() } else { Stdio::null() });
        let start = Instant::now();
        let mut observe = || -> Result<_> {
            // However the program writes them, these are put back.
            outputs.iter().try_for_each(|path| journal.note(Intent::Content, path))?;
            let (status, printed) = self.feed.around(&mut command, |command| {
                let wait = |command: &mut _| supervisor.wait(command, limit);
                host::run(command, platform, &attempt, Some(&journal), wait)
            })?;
            let mut contents = vec![Content::of_bytes(printed, "stdout")?];
            let status = status?;
            for path in outputs {
                let is_new = journal.has_changed(path);
                contents.push(if is_new { Content::of_file(path)? } else { Content::Absent });
            }
            Ok((status, contents, journal.written_beside(outputs)))
        };
        let (observed, has_cached) = (observe(), journal.has_cached());
        journal.restore()?;
        let ((status, outputs, files), time) = (observed?, start.elapsed());

        let Finished { abort, launches, replayed, splitting, partings } = attempt.finish()?;
        self.replayed += replayed;
        let abort = abort.or(status.is_none().then(|| late(limit.unwrap_or_default())));
        let hangs = abort.as_ref().is_some_and(|abort| abort.kind == AbortKind::Hang);
        let ending = status.filter(|_| !hangs).map_or(Ending::Stopped, Ending::from);
        self.splitting = self.splitting.max(splitting);
        self.time_limit.get_or_insert(time * SLOWDOWN + GRACE);
        self.launches.get_or_insert(launches);
        Ok(Results { ending, abort, outputs, files, has_cached, launches, time, partings })
    }
}
