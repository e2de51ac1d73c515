//! Static libraries. Members keep their order, headers and symbols; only sizes and offsets change.

use std::ops::Range;

use goblin::archive::{MAGIC, Member, SIZEOF_HEADER};

use super::error::{ContainerError, Result};
use super::pieces::{Patches, Pieces, Replacement, Shifts};

/// Where a member's header gives its size, in decimal.
const SIZE_FIELD: Range<usize> = 48..58;
const HEADER_END: &[u8] = b"`\n";
const MAX_NAME_LEN: usize = 4096;

pub(super) struct Archive<'a> {
    bytes: &'a [u8],
    /// The symbol index, and how many bytes each of its numbers takes.
    index: Option<(Range<usize>, usize)>,
    pub members: Vec<File>,
}

pub(super) struct File {
    pub name: String,
    pub range: Range<usize>,
}

impl<'a> Archive<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut archive = Self { bytes, index: None, members: Vec::new() };
        let (mut next, mut long_names) = (MAGIC.len(), &[][..]);
        while next < bytes.len() {
            let header = next;
            let bad_header = || ContainerError::DamagedMember { at: header };
            let member = Member::parse(bytes, &mut next).map_err(|_| bad_header())?;
            let name = member.raw_name().trim_end();
            if name.starts_with("#1/") || name.starts_with("__.SYMDEF") {
                return Err(ContainerError::BsdArchive);
            }
            let range = next..next + member.size();
            if range.end > bytes.len() || !bytes[..range.start].ends_with(HEADER_END) {
                return Err(bad_header());
            }
            next = range.end.next_multiple_of(2);
            match name {
                "/" => archive.index = Some((range, 4)),
                "/SYM64/" => archive.index = Some((range, 8)),
                "//" => long_names = &bytes[range],
                _ => archive.members.push(File { name: full_name(name, long_names), range }),
            }
        }
        Ok(archive)
    }

    /// `contents` has a new content, or none, for each member.
    pub fn rebuild(&self, contents: Vec<Option<Pieces<'a>>>) -> Result<Pieces<'a>> {
        let mut patches = Patches::to(self.bytes);
        let mut replacements = Vec::new();
        for (File { range, .. }, content) in self.members.iter().zip(contents) {
            let Some(mut new) = content else { continue };
            let size = format!("{:<width$}", new.len(), width = SIZE_FIELD.len());
            patches.overwrite(range.start - SIZEOF_HEADER + SIZE_FIELD.start, size.as_bytes());
            if new.len() % 2 == 1 {
                new.append(Pieces::of(&b"\n"[..]));
            }
            let end = range.end.next_multiple_of(2).min(self.bytes.len());
            replacements.push(Replacement { old: range.start..end, new });
        }
        if let Some((range, width)) = &self.index {
            let shifts = Shifts::after(&replacements);
            let offsets = shift_index(&self.bytes[range.clone()], *width, &shifts)?;
            patches.overwrite(range.start + width, &offsets);
        }
        patches.extend(replacements);
        patches.apply()
    }
}

/// A name such as `/120` is an offset into the table of long names.
fn full_name(name: &str, long_names: &[u8]) -> String {
    let long = name.strip_prefix('/').and_then(|offset| long_names.get(offset.parse().ok()?..));
    let name = long.unwrap_or(name.as_bytes());
    let len = name.iter().take(MAX_NAME_LEN).take_while(|&&byte| byte != b'\n').count();
    String::from_utf8_lossy(&name[..len]).trim_end_matches('/').to_owned()
}

/// The index is a count, then for each symbol the offset of its member, all big-endian.
fn shift_index(index: &[u8], width: usize, shifts: &Shifts) -> Result<Vec<u8>> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let offsets = index
        .split_at_checked(width)
        .and_then(|(count, rest)| rest.get(..number(count).checked_mul(width)?))
        .ok_or(ContainerError::ShortSymbolIndex)?;
    let mut shifted = Vec::with_capacity(offsets.len());
    for offset in offsets.chunks(width) {
        let bytes = (shifts.of(number(offset)) as u64).to_be_bytes();
        let (lost, kept) = bytes.split_at(bytes.len() - width);
        if number(lost) != 0 {
            return Err(ContainerError::SymbolIndexOverflow);
        }
        shifted.extend(kept);
    }
    Ok(shifted)
}
