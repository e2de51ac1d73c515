//! `.debug_info`, for the one thing in it that no relocation marks.

use gimli::{DW_AT_stmt_list, DebugAbbrev, DebugInfo, LittleEndian};

use crate::cubin::error::{CubinDamage, Result};
use crate::cubin::{Cubin, SectionId, bytes_at};

/// The `DW_AT_stmt_list` of a compilation unit: a 32-bit position in `.debug_line`.
#[derive(Clone, Copy, Debug)]
pub struct LineReference {
    pub section: SectionId,
    pub position: usize,
    pub target: u32,
}

impl Cubin<'_> {
    pub fn line_references(&self) -> Result<Vec<LineReference>> {
        let (Some(info), Some(abbreviations)) =
            (self.section_named(".debug_info"), self.section_named(".debug_abbrev"))
        else {
            return Ok(Vec::new());
        };
        let positions =
            positions(info.bytes, abbreviations.bytes).map_err(CubinDamage::BrokenDebugInfo)?;
        let reference = |position| {
            let target = u32::from_le_bytes(bytes_at(info.bytes, position)?);
            Some(LineReference { section: info.id, position, target })
        };
        Ok(positions.into_iter().filter_map(reference).collect())
    }
}

fn positions(info: &[u8], abbreviations: &[u8]) -> gimli::Result<Vec<usize>> {
    let abbreviations = DebugAbbrev::new(abbreviations, LittleEndian);
    let mut units = DebugInfo::new(info, LittleEndian).units();
    let mut positions = Vec::new();
    while let Some(unit) = units.next()? {
        let abbreviations = unit.abbreviations(&abbreviations)?;
        let mut entries = unit.entries_raw(&abbreviations, None)?;
        let Some(root) = entries.read_abbreviation()? else { continue };
        for &attribute in root.attributes() {
            if attribute.name() == DW_AT_stmt_list {
                positions.push(unit.offset().0 + entries.next_offset().0);
            }
            entries.skip_attributes(&[attribute])?;
        }
    }
    Ok(positions)
}
