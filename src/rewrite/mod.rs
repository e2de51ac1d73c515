//! Splits the chosen sites of a cubin. `docs/rewriting.md` says why each step is safe.

mod allocator;
mod draft;
mod emitter;
mod error;
mod fixup;
mod held;
mod issuer;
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
mod unread;
mod words;

use std::sync::OnceLock;

pub use error::{Refusal, Remedy, RewriteError};
pub use occupancy::Occupancy;
use rayon::prelude::*;

use self::emitter::{Analysed, Emitted, Emitter};
use self::error::Result;
use self::fixup::{Fixups, NewCode};
use self::scratch::{Beyond, Cost};
use crate::cubin::{Code, Cubin, Stamp};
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
}

pub struct Rewritten<'c> {
    /// `None` if nothing changed.
    pub changes: Option<Changes<'c>>,
    /// One for each code section.
    pub figures: Vec<CodeFigures>,
    pub skipped: Vec<Refusal>,
}

/// New code that has yet to be put into its cubin.
pub struct Changes<'c> {
    fixups: Fixups<'c>,
    code: Vec<NewCode>,
}

impl Changes<'_> {
    pub fn apply(self, stamp: &Stamp) -> Result<Vec<u8>> {
        self.fixups.apply(self.code, stamp)
    }
}

/// What a code section comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeFigures {
    pub split: usize,
    pub registers: u8,
    /// Bytes of code.
    pub size: usize,
    pub spills: usize,
}

impl CodeFigures {
    fn unchanged(code: &Code) -> Self {
        Self { split: 0, registers: code.registers, size: code.bytes.len(), spills: 0 }
    }
}

/// What the flow of data shows of a code section, whichever of its sites are split.
pub type Analysis = OnceLock<(Liveness, Ownership)>;

/// `sites` holds, for each code section, the ascending offsets of words that classify as sites.
pub fn rewrite<'c>(
    cubin: &'c Cubin,
    sites: &[Vec<Offset>],
    options: &Options,
) -> Result<Rewritten<'c>> {
    rewrite_again(cubin, sites, options, &[])
}

/// The same, for a cubin that is split in many ways. `known` has a place for each code section.
pub fn rewrite_again<'c>(
    cubin: &'c Cubin,
    sites: &[Vec<Offset>],
    options: &Options,
    known: &[Analysis],
) -> Result<Rewritten<'c>> {
    let target = cubin.target()?;
    let mut figures: Vec<_> = cubin.code().iter().map(CodeFigures::unchanged).collect();
    let chosen: Vec<_> =
        cubin.code().iter().zip(sites).filter(|(_, sites)| !sites.is_empty()).collect();
    if chosen.is_empty() {
        return Ok(Rewritten { changes: None, figures, skipped: Vec::new() });
    }

    let check_all = || {
        let fixups = Fixups::of(cubin)?;
        let checks: Vec<_> = chosen.iter().map(|(code, _)| fixups.check(code)).collect();
        Ok::<_, RewriteError>((fixups, checks))
    };
    let rewrite_one = |&(code, sites): &(&Code, &Vec<Offset>)| {
        crate::cancel::check();
        let fresh = Analysis::new();
        let analysis = known.get(code.id.index()).unwrap_or(&fresh);
        rewrite_code(cubin, code, target, sites, options.schedule, analysis)
    };
    let rewrite_all = || chosen.par_iter().with_max_len(1).map(rewrite_one).collect::<Vec<_>>();
    // This thread goes on to verify, and so had best be the one whose heap a huge kernel grows.
    let (results, checked) = rayon::join(rewrite_all, check_all);
    let (fixups, checks) = checked?;
    let (mut new, mut skipped) = (Vec::with_capacity(chosen.len()), Vec::new());
    for (((code, _), check), result) in chosen.iter().zip(checks).zip(results) {
        let check =
            check.map_err(|immovable| Reason::Metadata(immovable.reason).at(immovable.offset));
        match check.and(result) {
            Ok((code, own_figures)) => {
                figures[code.code.index()] = own_figures;
                new.push(code);
            }
            Err(obstacle) => skipped.push(Refusal::of(&obstacle, code, cubin.arch(), target)),
        }
    }
    if !skipped.is_empty() && !options.skip_unsupported {
        return Err(RewriteError::Refused(skipped));
    }
    let changes = (!new.is_empty()).then_some(Changes { fixups, code: new });
    Ok(Rewritten { changes, figures, skipped })
}

fn rewrite_code(
    cubin: &Cubin,
    code: &Code,
    target: &'static Target,
    sites: &[Offset],
    schedule: Schedule,
    analysis: &Analysis,
) -> Result<(NewCode, CodeFigures), Obstacle> {
    let function = Function::lift(code, target)?;
    let (liveness, ownership) =
        analysis.get_or_init(|| (Liveness::of(&function), Ownership::of(&function)));
    let mut emitted =
        emit(&Analysed { code, function: &function, liveness, ownership, sites, schedule })?;
    reuse::refresh(&function, &mut emitted.draft);
    let (bytes, map) = layout::lay_out(cubin, code, &function, emitted.draft)?;
    let own_figures = CodeFigures {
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
    Ok((new, own_figures))
}

/// Spilling is preferred to losing resident warps while it is no more frequent than this.
const INSTRUCTIONS_PER_SPILL: usize = 64;

fn emit(section: &Analysed) -> Result<Emitted, Obstacle> {
    let is_rare = |spills: usize| spills * INSTRUCTIONS_PER_SPILL <= section.function.instrs.len();
    let spilled = Emitter::run(section, Cost::Nothing);
    let is_settled = |emitted: &Emitted| match emitted.beyond {
        Beyond::Impossible => true,
        Beyond::Harmless => emitted.spills == 0,
        Beyond::LowersOccupancy => is_rare(emitted.spills),
    };
    if spilled.as_ref().is_ok_and(is_settled) {
        return spilled;
    }
    let grown = Emitter::run(section, Cost::Occupancy)?;
    let [before, after] = [section.code.registers, grown.registers.max(section.code.registers)]
        .map(|registers| Occupancy::of(registers, section.function.target));
    // With no declared bounds, the host code may well launch the largest block that fitted.
    let may_fail_to_launch =
        section.code.thread_limit().is_none() && after.largest_block < before.largest_block;
    let is_better =
        |spilled: &Emitted| after != before && (may_fail_to_launch || is_rare(spilled.spills));
    Ok(spilled.ok().filter(is_better).unwrap_or(grown))
}
