//! Asks whether a set of candidates changes the result, and does not believe what chance said.

use rustc_hash::FxHashMap;

use super::error::Result;
use super::subject::Finding;

/// Positions in the list of candidates, ascending.
pub type Set = Vec<usize>;

/// How often a change must come again, once the subject has contradicted itself.
const WARY_REPEATS: usize = 4;
/// With more contradictions than this, no answer of the subject is worth having.
const MOST_FLUKES: usize = 3;

/// Runs the subject with a set split; the empty set is the original. It is also told of sets that
/// are likely to follow.
pub type Runner<'a> = &'a mut dyn FnMut(&[usize], &[&[usize]]) -> Result<Option<Finding>>;

pub struct Oracle<'a> {
    run: Runner<'a>,
    is_deterministic: bool,
    known: FxHashMap<Set, Option<Finding>>,
    /// How often the same code gave another answer.
    pub flukes: usize,
}

impl<'a> Oracle<'a> {
    pub fn new(run: Runner<'a>, is_deterministic: bool) -> Self {
        Self { run, is_deterministic, known: FxHashMap::from_iter([(Set::new(), None)]), flukes: 0 }
    }

    pub fn record(&mut self, set: Set, finding: Option<Finding>) {
        self.known.insert(set, finding);
    }

    /// Runs a set only once.
    pub fn finding(&mut self, set: &[usize]) -> Result<Option<&Finding>> {
        self.finding_before(set, &[])
    }

    /// The same, where `later` are likely to be asked about next.
    pub fn finding_before(
        &mut self,
        set: &[usize],
        later: &[&[usize]],
    ) -> Result<Option<&Finding>> {
        if !self.known.contains_key(set) {
            let finding = (self.run)(set, later)?;
            self.record(set.into(), finding);
        }
        Ok(self.known[set].as_ref())
    }

    pub fn changes(&mut self, set: &[usize]) -> Result<bool> {
        Ok(self.finding(set)?.is_some())
    }

    /// Whether a set changes the result, does so again, and the original meanwhile does not.
    pub fn surely_changes(&mut self, set: &[usize]) -> Result<bool> {
        if !self.changes(set)? || self.is_deterministic {
            return self.changes(set);
        }
        let mut repeats = 0;
        while repeats < if self.flukes == 0 { 1 } else { WARY_REPEATS } {
            repeats += 1;
            if (self.run)(set, &[])?.is_none() {
                self.flukes += 1;
                self.record(set.into(), None);
                return Ok(false);
            }
            if (self.run)(&[], &[])?.is_some() {
                self.flukes += if (self.run)(&[], &[])?.is_some() { 1 + MOST_FLUKES } else { 1 };
            }
            if self.is_unreliable() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a set changes the result, given a second chance to.
    pub fn ever_changes(&mut self, set: &[usize]) -> Result<bool> {
        if self.changes(set)? || self.is_deterministic || set.is_empty() {
            return self.changes(set);
        }
        self.known.remove(set);
        let changes = self.changes(set)?;
        self.flukes += usize::from(changes);
        Ok(changes)
    }

    pub fn is_unreliable(&self) -> bool {
        self.flukes > MOST_FLUKES
    }
}
