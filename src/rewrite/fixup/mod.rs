//! Brings everything outside the instructions in line with code that has moved.
//!
//! Each kind of record has a file here. `docs/cubin.md` lists them.

mod attributes;
mod frames;
mod lines;
mod relocations;
mod resources;

use super::offset_map::OffsetMap;
use crate::cubin::{Code, CodeId, Cubin, Edits, Frame, LineProgram, LiveRange, Stamp};
use crate::isa::Offset;
use crate::rewrite::error::{Result, RewriteError};

/// A rewritten code section, whose instructions are final.
pub struct NewCode {
    pub code: CodeId,
    pub bytes: Vec<u8>,
    pub map: OffsetMap,
    /// The count that the new instructions need. No count is ever lowered.
    pub registers: u8,
    /// Bytes that spills use below the stack pointer.
    pub extra_stack: u32,
}

/// Why the records about a code section cannot follow its instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Immovable {
    pub offset: Offset,
    pub reason: String,
}

/// What a cubin records about its code, read once for all sections.
pub struct Fixups<'c> {
    cubin: &'c Cubin<'c>,
    debug: DebugRecords<'c>,
    /// For each code section, what is wrong with the records that it shares with others.
    objections: Vec<Option<String>>,
}

#[derive(Default)]
struct DebugRecords<'c> {
    frames: Vec<Frame>,
    live_ranges: Vec<LiveRange>,
    lines: Vec<LineProgram<'c>>,
}

/// The map of each code section that has moved.
struct Maps<'n>(Vec<Option<&'n OffsetMap>>);

impl<'n> Maps<'n> {
    fn of(&self, code: CodeId) -> Option<&'n OffsetMap> {
        self.0[code.index()]
    }
}

impl<'c> Fixups<'c> {
    /// Fails only if the cubin is damaged.
    pub fn of(cubin: &'c Cubin<'c>) -> Result<Self> {
        cubin.stamps()?;
        let read = || {
            let (frames, live_ranges) = (cubin.frames()?, cubin.live_ranges()?);
            attributes::check_common(cubin)?;
            cubin.check_mercury_is_removable()?;
            let lines = cubin.line_programs()?;
            lines::check_coverage(cubin, &lines)?;
            Ok::<_, RewriteError>(DebugRecords { frames, live_ranges, lines })
        };
        let (debug, mut objections) = match read() {
            Ok(debug) => (debug, relocations::objections(cubin)),
            Err(error) if error.is_unsupported() => {
                (DebugRecords::default(), vec![Some(error.to_string()); cubin.code().len()])
            }
            Err(damage) => return Err(damage),
        };
        for code in lines::misdescribed(cubin, &debug.lines) {
            objections[code.index()] = Some("the line table does not fit the code".into());
        }
        Ok(Self { cubin, debug, objections })
    }

    /// Whether `code` may be given to [`Self::apply`].
    pub fn check(&self, code: &Code) -> Result<(), Immovable> {
        match &self.objections[code.id.index()] {
            Some(reason) => Err(Immovable { offset: Offset::default(), reason: reason.clone() }),
            None => attributes::check(self.cubin, code),
        }
    }

    /// The cubin with the new code, each section of which has passed [`Self::check`].
    pub fn apply(&self, new: Vec<NewCode>, stamp: &Stamp) -> Result<Vec<u8>> {
        let cubin = self.cubin;
        let mut edits = Edits::new(cubin);
        let mut maps = Maps(vec![None; cubin.code().len()]);
        for new in &new {
            maps.0[new.code.index()] = Some(&new.map);
            attributes::follow(cubin, &cubin.code()[new.code.index()], &new.map, &mut edits);
        }
        resources::raise(cubin, &new, &mut edits)?;
        frames::follow(&self.debug.frames, &self.debug.live_ranges, &maps, &mut edits);
        let splices = lines::follow(cubin, &self.debug.lines, &maps, &mut edits)?;
        relocations::follow(cubin, &maps, &splices, &mut edits);
        for new in new {
            edits.replace(cubin.code()[new.code.index()].section, new.bytes);
        }
        edits.remove_mercury();
        edits.stamp(stamp);
        Ok(edits.write()?)
    }
}

#[cfg(test)]
mod tests;
