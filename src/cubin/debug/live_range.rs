//! `.nv_debug_info_reg_sass`: where a `-G` build keeps each PTX register.

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use crate::cubin::error::Result;
use crate::cubin::{CodeId, Cubin, SectionId};

/// The stretch of code in which one PTX register has one place.
#[derive(Clone, Copy, Debug)]
pub struct LiveRange {
    pub code: CodeId,
    pub section: SectionId,
    /// Of `bounds`, which are two 32-bit words.
    pub position: usize,
    pub bounds: [u32; 2],
}

impl Cubin<'_> {
    /// In the section's order, without those of functions that a linker dropped.
    pub fn live_ranges(&self) -> Result<Vec<LiveRange>> {
        let Some(section) = self.section_named(".nv_debug_info_reg_sass") else {
            return Ok(Vec::new());
        };
        let by_name: FxHashMap<_, _> =
            self.code().iter().map(|c| (c.name.as_bytes(), c.id)).collect();
        let mut ranges = Vec::new();
        let mut all = Cursor::new(section);
        while !all.is_empty() {
            let code = by_name.get(all.string()?);
            for _ in 0..all.u32()? {
                let (_part, _register, _place) = (all.u32()?, all.string()?, all.u32()?);
                let (position, bounds) = (all.position(), [all.u32()?, all.u32()?]);
                ranges.extend(code.map(|&code| LiveRange {
                    code,
                    section: section.id,
                    position,
                    bounds,
                }));
            }
        }
        Ok(ranges)
    }
}
