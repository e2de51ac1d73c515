//! Telling how far a job has come.

use std::sync::{Mutex, PoisonError};

use crate::container::Entry;

/// How far a job on a file has come, in bytes of unpacked GPU code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

pub(super) struct Meter<'a> {
    /// Locked while it is reported, so that the reports of several threads never go backwards.
    progress: Mutex<Progress>,
    report: &'a (dyn Fn(Progress) + Sync),
}

impl<'a> Meter<'a> {
    pub fn start(entries: &[Entry], report: &'a (dyn Fn(Progress) + Sync)) -> Self {
        let progress = Progress { done: 0, total: entries.iter().map(|e| e.size() as u64).sum() };
        report(progress);
        Self { progress: Mutex::new(progress), report }
    }

    pub fn finish(&self, entry: &Entry) {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.done += entry.size() as u64;
        (self.report)(*progress);
    }
}
