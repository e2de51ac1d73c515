//! Splits the chosen sites of a cubin. `docs/rewriting.md` says why each step is safe.

mod emitter;
mod fixup;
mod latencies;
mod layout;
mod occupancy;
mod offset_map;
mod pair;
mod reuse;
mod schedule;
mod scratch;
mod spill;
mod step;
#[cfg(test)]
mod tests;
mod timeline;
mod words;

pub use occupancy::Occupancy;
use rayon::prelude::*;

use self::emitter::{Emitted, Emitter, Job};
use self::fixup::{Fixups, NewCode};
use self::scratch::Cost;
use crate::cubin::{Code, Cubin, Stamp};
use crate::error::{Error, Refusal, Result};
use crate::ir::{Function, Liveness, Obstacle, Ownership, Reason};
use crate::isa::{Offset, Target};

/// Where the two halves of a site go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Side by side in the site's place.
    InPlace,
    /// Among their neighbours, so that neither waits for the other.
    Interleaved,
}

pub struct Options {
    pub schedule: Schedule,
    pub skip_unsupported: bool,
    pub stamp: Stamp,
}

pub struct Rewritten {
    /// `None` if nothing changed.
    pub bytes: Option<Vec<u8>>,
    /// One for each code section.
    pub outcomes: Vec<Outcome>,
    pub skipped: Vec<Refusal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub split: usize,
    pub registers: u8,
    /// Bytes of code.
    pub size: usize,
    pub spills: usize,
}

impl Outcome {
    fn unchanged(code: &Code) -> Self {
        Self { split: 0, registers: code.registers, size: code.bytes.len(), spills: 0 }
    }
}

/// `sites` holds, for each code section, the ascending offsets of words that classify as sites.
pub fn rewrite(cubin: &Cubin, sites: &[Vec<Offset>], options: &Options) -> Result<Rewritten> {
    let target = Target::of(cubin.arch())?;
    let mut outcomes: Vec<_> = cubin.code().iter().map(Outcome::unchanged).collect();
    let chosen: Vec<_> =
        cubin.code().iter().zip(sites).filter(|(_, sites)| !sites.is_empty()).collect();
    if chosen.is_empty() {
        return Ok(Rewritten { bytes: None, outcomes, skipped: Vec::new() });
    }

    let fixups = Fixups::of(cubin)?;
    let rewrite_one = |(code, sites): (&Code, &Vec<Offset>)| {
        fixups
            .check(code)
            .map_err(|immovable| Reason::Metadata(immovable.reason).at(immovable.offset))
            .and_then(|()| rewrite_code(cubin, code, target, sites, options.schedule))
            .map_err(|obstacle| obstacle.refusal(code, cubin.arch(), target))
    };
    let (mut new, mut skipped) = (Vec::new(), Vec::new());
    for result in chosen.into_par_iter().with_max_len(1).map(rewrite_one).collect::<Vec<_>>() {
        match result {
            Ok((code, outcome)) => {
                outcomes[code.code.index()] = outcome;
                new.push(code);
            }
            Err(refusal) => skipped.push(refusal),
        }
    }
    if !skipped.is_empty() && !options.skip_unsupported {
        return Err(Error::Refused(skipped));
    }
    let bytes = (!new.is_empty()).then(|| fixups.apply(new, &options.stamp)).transpose()?;
    Ok(Rewritten { bytes, outcomes, skipped })
}

fn rewrite_code(
    cubin: &Cubin,
    code: &Code,
    target: &'static Target,
    sites: &[Offset],
    schedule: Schedule,
) -> Result<(NewCode, Outcome), Obstacle> {
    let function = Function::lift(code, target)?;
    let (liveness, ownership) = (Liveness::of(&function), Ownership::of(&function));
    let mut emitted =
        emit(&Job { code, function: &function, liveness, ownership, sites, schedule })?;
    reuse::refresh(&function, sites, &mut emitted.draft);
    let (bytes, map) = layout::lay_out(cubin, code, &function, emitted.draft)?;
    let outcome = Outcome {
        split: sites.len(),
        registers: emitted.registers.max(code.registers),
        size: bytes.len(),
        spills: emitted.spills,
    };
    let new = NewCode {
        code: code.id,
        bytes,
        map,
        registers: emitted.registers,
        extra_stack: emitted.extra_stack,
    };
    Ok((new, outcome))
}

/// Spilling is preferred to losing resident warps while it is no more frequent than this.
const INSTRUCTIONS_PER_SPILL: usize = 64;

fn emit(job: &Job) -> Result<Emitted, Obstacle> {
    let grown = Emitter::run(job, Cost::Occupancy)?;
    let [before, after] = [job.code.registers, grown.registers.max(job.code.registers)]
        .map(|registers| Occupancy::of(registers, job.function.target));
    if after == before {
        return Ok(grown);
    }
    // With no declared bounds, the host code may well launch the largest block that fitted.
    let may_fail_to_launch =
        job.code.thread_limit().is_none() && after.largest_block < before.largest_block;
    let is_better = |spilled: &Emitted| {
        may_fail_to_launch || spilled.spills * INSTRUCTIONS_PER_SPILL <= job.function.instrs.len()
    };
    Ok(Emitter::run(job, Cost::Nothing).ok().filter(is_better).unwrap_or(grown))
}
