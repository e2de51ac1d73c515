//! Finds jump tables. The file says what each one holds, but not where it lies.
//!
//! A table is in constant bank 2 of its own section or, once linked, of each kernel that reaches it.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Code, CodeId, Cubin, IndirectBranch, Section, SectionId, SectionKind, words};
use crate::isa::Offset;

/// A constant bank holds 64 KiB.
const BANK_WORDS: usize = 1 << 14;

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

/// For each code section.
pub(super) type JumpTables = Vec<Result<Vec<JumpTableEntry>, LostTable>>;

impl Cubin<'_> {
    /// Every copy of every table of `code`.
    pub fn jump_table_entries(&self, code: &Code) -> Result<&[JumpTableEntry], LostTable> {
        if code.indirect_branches.is_empty() {
            return Ok(&[]);
        }
        let tables = self.jump_tables.get_or_init(|| self.find_jump_tables());
        tables[code.id.index()].as_deref().map_err(|&lost| lost)
    }

    fn find_jump_tables(&self) -> JumpTables {
        let calls = (!self.is_relocatable()).then(|| self.call_graph());
        let mut tables: JumpTables = vec![Ok(Vec::new()); self.code().len()];
        for bank in self.sections().iter().filter(|s| s.kind == SectionKind::Constant(2)) {
            let Some(owner) = bank.owner.and_then(|owner| self.code_in(owner)) else { continue };
            let users = calls.as_ref().map_or(vec![owner.id], |calls| calls.reached_from(owner.id));
            let users = users.into_iter().map(|id| &self.code()[id.index()]);
            search(bank, owner.id, users, &mut tables);
        }
        for (code, entries) in self.code().iter().zip(&mut tables) {
            if let Some(branch) = code.indirect_branches.first()
                && entries.as_ref().is_ok_and(Vec::is_empty)
            {
                *entries = Err(LostTable(branch.offset));
            }
        }
        tables
    }
}

fn search<'c>(
    bank: &Section,
    owner: CodeId,
    users: impl Iterator<Item = &'c Code<'c>>,
    tables: &mut JumpTables,
) {
    let contents: Vec<_> = words(bank.bytes).take(BANK_WORDS).map(Offset).collect();
    let mut branches: Vec<(CodeId, &IndirectBranch)> = users
        .flat_map(|code| code.indirect_branches.iter().map(|branch| (code.id, branch)))
        .filter(|(_, branch)| !branch.targets.is_empty())
        .collect();
    // Longer tables go first, since a short one may also occur within a long one.
    branches.sort_by_key(|&(_, branch)| (Reverse(branch.targets.len()), &branch.targets));

    let mut claims = vec![None; contents.len()];
    for alike in branches.chunk_by(|a, b| a.1.targets == b.1.targets) {
        let (first, table) = (alike[0].0, &alike[0].1.targets);
        let outcome = claim(&contents, &mut claims, table, alike.len(), first);
        let is_contested = alike.iter().any(|&(code, _)| code != first);
        for &(code, branch) in alike {
            let is_settled = match outcome {
                Lookup::Found => !is_contested,
                // Our call graph may hold calls that the linker knew to be impossible.
                Lookup::Absent => code != owner,
                Lookup::Ambiguous => false,
            };
            if !is_settled {
                tables[code.index()] = Err(LostTable(branch.offset));
            }
        }
    }
    for (index, (claim, &target)) in claims.into_iter().zip(&contents).enumerate() {
        if let Some(Ok(entries)) = claim.map(|code| &mut tables[code.index()]) {
            entries.push(JumpTableEntry { section: bank.id, position: 4 * index, target });
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lookup {
    Found,
    Absent,
    Ambiguous,
}

/// Marks the places of `table`, which `uses` branches have, as belonging to `code`.
fn claim(
    bank: &[Offset],
    claims: &mut [Option<CodeId>],
    table: &[Offset],
    uses: usize,
    code: CodeId,
) -> Lookup {
    let places = bank.windows(table.len()).enumerate().filter(|(_, words)| *words == table);
    let places: Vec<_> = places.map(|(start, _)| start..start + table.len()).collect();
    if places.is_empty() {
        return Lookup::Absent;
    }
    let is_all = |place: &Range<usize>, claim| claims[place.clone()].iter().all(|&c| c == claim);
    let fresh: Vec<_> = places.iter().filter(|place| is_all(place, None)).collect();
    let is_within_own = places.iter().any(|place| is_all(place, Some(code)));
    if fresh.len() > uses || fresh.is_empty() && !is_within_own {
        return Lookup::Ambiguous;
    }
    fresh.into_iter().for_each(|place| claims[place.clone()].fill(Some(code)));
    Lookup::Found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome for each table in turn, and then which words are claimed.
    fn find(bank: &[u32], tables: &[(&[u32], usize)]) -> (Vec<Lookup>, Vec<bool>) {
        let offsets = |words: &[u32]| words.iter().copied().map(Offset).collect::<Vec<_>>();
        let mut claims = vec![None; bank.len()];
        let outcomes = (tables.iter())
            .map(|(table, uses)| {
                claim(&offsets(bank), &mut claims, &offsets(table), *uses, CodeId(0))
            })
            .collect();
        (outcomes, claims.iter().map(Option::is_some).collect())
    }

    #[test]
    fn a_short_table_may_also_lie_within_a_long_one() {
        let (outcomes, claimed) =
            find(&[16, 32, 48, 7, 32, 48], &[(&[16, 32, 48], 1), (&[32, 48], 1)]);
        assert_eq!(outcomes, [Lookup::Found; 2]);
        assert_eq!(claimed, [true, true, true, false, true, true]);
    }

    #[test]
    fn more_copies_than_branches_could_be_data() {
        assert_eq!(find(&[16, 32, 16, 32], &[(&[16, 32], 1)]).0, [Lookup::Ambiguous]);
        assert_eq!(find(&[16, 32, 16, 32], &[(&[16, 32], 2)]).0, [Lookup::Found]);
        assert_eq!(find(&[16, 32], &[(&[32, 16], 1)]).0, [Lookup::Absent]);
    }
}
