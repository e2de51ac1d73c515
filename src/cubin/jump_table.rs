//! Finds jump tables. The file says what each one holds, but not where it lies.

use std::cmp::Reverse;

use super::{Code, Cubin, IndirectBranch, SectionId, SectionKind, words};
use crate::isa::Offset;

/// A word of a constant bank that is a jump target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JumpTableEntry {
    pub section: SectionId,
    pub position: usize,
    pub target: Offset,
}

/// The branch whose table is missing, or cannot be told from other data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LostTable(pub Offset);

/// A constant bank holds 64 KiB.
const BANK_WORDS: usize = 1 << 14;

impl Cubin<'_> {
    pub fn jump_table_entries(&self, code: &Code) -> Result<Vec<JumpTableEntry>, LostTable> {
        let Some(first) = code.indirect_branches.first() else { return Ok(Vec::new()) };
        let mut companions = code.companions.iter().map(|&id| self.section(id));
        let bank = companions.find(|section| section.kind == SectionKind::Constant(2));
        let bank = bank.ok_or(LostTable(first.offset))?;
        let contents: Vec<_> = words(bank.bytes).take(BANK_WORDS).map(Offset).collect();
        let is_target = mark_tables(&contents, &code.indirect_branches)?;
        let entry = |index| JumpTableEntry {
            section: bank.id,
            position: 4 * index,
            target: contents[index],
        };
        Ok((0..contents.len()).filter(|&index| is_target[index]).map(entry).collect())
    }
}

/// Longer tables go first, since a short one may also occur within a long one.
fn mark_tables(bank: &[Offset], branches: &[IndirectBranch]) -> Result<Vec<bool>, LostTable> {
    let mut branches: Vec<_> = branches.iter().filter(|b| !b.targets.is_empty()).collect();
    branches.sort_by_key(|branch| (Reverse(branch.targets.len()), &branch.targets));
    let mut is_target = vec![false; bank.len()];
    for alike in branches.chunk_by(|a, b| a.targets == b.targets) {
        let table = &alike[0].targets[..];
        let (mut is_found, mut fresh) = (false, Vec::new());
        for (start, _) in bank.windows(table.len()).enumerate().filter(|(_, words)| *words == table)
        {
            let marks = &is_target[start..][..table.len()];
            is_found |= !marks.contains(&false);
            fresh.extend((!marks.contains(&true)).then_some(start));
        }
        if fresh.len() > alike.len() || fresh.is_empty() && !is_found {
            return Err(LostTable(alike[0].offset));
        }
        for start in fresh {
            is_target[start..][..table.len()].fill(true);
        }
    }
    Ok(is_target)
}
