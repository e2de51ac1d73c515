//! A piece of code with the user's selection split, fresh or from the cache.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::cache::{Cache, Key};
use crate::experiment::Remark;
use crate::experiment::error::Result;
use crate::pipeline::{NoteKind, Report, Split, SplitOptions, split};

/// What most runs need of a report. Functions go by their mangled names.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub split: BTreeSet<String>,
    pub refused: BTreeSet<String>,
    pub has_remarks: bool,
}

pub struct Replacement {
    /// Empty if the split has changed nothing.
    pub bytes: Vec<u8>,
    pub outline: Outline,
    /// The cache does not hold it.
    report: Option<Report>,
}

impl Replacement {
    pub fn of(code: &[u8], options: &SplitOptions, cache: Option<&Cache>) -> Result<Self> {
        let place = cache.map(|cache| (cache, Key::new(code, options)));
        if let Some(known) = place.as_ref().and_then(|(cache, key)| Self::unpack(cache.read(key)?))
        {
            return Ok(known);
        }
        let Split { bytes, report } = split(code, options)?;
        let changed = report.kernels.iter().filter(|own| own.split > 0);
        let outline = Outline {
            split: changed.map(|own| own.name.clone()).collect(),
            refused: report.skipped.iter().map(|own| own.kernel.clone()).collect(),
            has_remarks: remarks(&report).next().is_some(),
        };
        let bytes = if bytes == code { Vec::new() } else { bytes };
        let fresh = Self { bytes, outline, report: Some(report) };
        if let Some((cache, key)) = place {
            // A full disk costs the next run a split, and this one nothing.
            let _ = cache.write(&key, &fresh.pack());
        }
        Ok(fresh)
    }

    /// The code, and then the outline as one line.
    fn pack(&self) -> Vec<u8> {
        let outline = serde_json::to_vec(&self.outline).expect("it is only names");
        [&self.bytes[..], b"\n", &outline].concat()
    }

    fn unpack(mut bytes: Vec<u8>) -> Option<Self> {
        let end = memchr::memrchr(b'\n', &bytes)?;
        let outline = serde_json::from_slice(&bytes[end..]).ok()?;
        bytes.truncate(end);
        Some(Self { bytes, outline, report: None })
    }

    /// For the same code and options, which may have to be split again.
    pub fn report(&mut self, code: &[u8], options: &SplitOptions) -> Result<&Report> {
        let report = match self.report.take() {
            Some(report) => report,
            None => split(code, options)?.report,
        };
        Ok(self.report.insert(report))
    }
}

/// What the user should know of a split whose code is launched.
pub fn remarks(report: &Report) -> impl Iterator<Item = Remark> {
    let notes = report.notes.iter();
    let notes = notes.filter(|note| !note.kind.is_routine() && note.kind != NoteKind::Occupancy);
    let uncovered = report.uncovered.iter().map(|own| format!("not covered: {own}").into());
    notes.cloned().map(Remark::Split).chain(uncovered)
}
