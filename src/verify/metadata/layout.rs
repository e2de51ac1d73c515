//! Headers, segments, padding, and the bytes that no other check has a use for.

use std::ops::Range;

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::{LittleEndian as Le, U32, pod};

use super::Audit;
use crate::cubin::{Cubin, Section, SectionKind};
use crate::isa::{Offset, Op};
use crate::verify::Pair;
use crate::verify::fault::{Fault, FaultKind, Finding};
use crate::verify::listing::Listing;

/// Stands for the kernel in a fault of the file as a whole.
const FILE: &str = "(file)";
/// ptxas rounds the size of each code section up to this.
const CODE_GRANULE: usize = 128;

/// The original's sections that the rewritten file must have too, under the same numbers.
pub fn lasting<'c, 'a>(old: &'c Cubin<'a>, new: &Cubin) -> &'c [Section<'a>] {
    if new.has_mercury() { old.sections() } else { old.sections_before_mercury() }
}

/// The other checks take both files to have the same sections and symbols. A stamp may be added,
/// and the Mercury sections must be gone once any code has changed.
pub fn different_contents(old: &Cubin, new: &Cubin) -> Option<Fault> {
    let identity = |section: &Section| (section.kind, section.owner, section.relocations.len());
    let (lasting, others) = old.sections().split_at(lasting(old, new).len());
    let mut sections = lasting.iter().zip(new.sections());
    let changed =
        sections.find(|(was, now)| was.name != now.name || identity(was) != identity(now));
    let mut added = new.sections().iter().skip(lasting.len());
    let needed = others.iter().find(|s| s.kind != SectionKind::Mercury && !is_remark(s));
    let has_new_code =
        || old.code().iter().zip(new.code()).any(|(was, now)| was.bytes != now.bytes);
    let (kind, message) = if old.arch() != new.arch() {
        (FaultKind::Layout, format!("is for {}, not {}", new.arch(), old.arch()))
    } else if new.has_mercury() && has_new_code() {
        (
            FaultKind::Layout,
            "has new code, but keeps the old code's Mercury sections or their flag".into(),
        )
    } else if let Some((was, now)) = changed {
        match was.name == now.name && was.relocations.len() != now.relocations.len() {
            true => (
                FaultKind::Relocation,
                format!("has another number of relocations for {}", was.name),
            ),
            false => (
                FaultKind::Layout,
                format!("has {} in place of the original's {}", now.name, was.name),
            ),
        }
    } else if let Some(lost) = lasting.get(new.sections().len()).or(needed) {
        (FaultKind::Layout, format!("lacks {}", lost.name))
    } else if let Some(added) = added.find(|section| !is_remark(section)) {
        (FaultKind::Layout, format!("has gained {}", added.name))
    } else if old.symbols().len() != new.symbols().len() {
        (FaultKind::Symbol, "has another number of symbols".into())
    } else {
        return None;
    };
    Some(kind.at(Offset::default(), format_args!("the rewritten cubin {message}")).of(FILE))
}

/// Notes and strings that are not loaded: nothing that refers to the original's part sees more.
fn is_remark(section: &Section) -> bool {
    [elf::SHT_NOTE, elf::SHT_STRTAB].contains(&section.header.sh_type.get(Le))
        && section.header.sh_flags.get(Le).0 == 0
}

/// Instruction prefetch may run past the last instruction.
pub fn short_padding(pair: &Pair) -> Option<Finding> {
    let Pair { old, new, .. } = pair;
    let padding = |side: &Listing| side.steps.iter().rev().take_while(|s| s.op == Op::Nop).count();
    let is_whole = |side: &Listing| side.code.bytes.len().is_multiple_of(CODE_GRANULE);
    let needed = padding(old).min(old.target.end_padding.into());
    let message = if padding(new) < needed {
        format!("the code ends in {} NOPs, not {needed}", padding(new))
    } else if is_whole(old) && !is_whole(new) {
        format!("the size of the code is no multiple of {CODE_GRANULE}")
    } else {
        return None;
    };
    Some(FaultKind::Layout.at(new.code.end(), message))
}

fn file_offset(section: &Section) -> u64 {
    section.header.sh_offset.get(Le)
}

impl Audit<'_> {
    #[cold]
    fn report_file(&mut self, message: impl std::fmt::Display) {
        self.faults.push(FaultKind::Layout.at(Offset::default(), message).of(FILE));
    }

    pub(super) fn headers(&mut self) {
        let new = self.new.file_header();
        let old = &match self.new.has_mercury() {
            true => *self.old.file_header(),
            false => self.old.file_header_without_mercury(),
        };
        let FileHeader64 { e_shoff, e_shnum, .. } = *new;
        let e_phoff = if self.old.segments().is_empty() { old.e_phoff } else { new.e_phoff };
        let is_aligned =
            |was: u64, now: u64, to: u64| !was.is_multiple_of(to) || now.is_multiple_of(to);
        if pod::bytes_of(&FileHeader64 { e_phoff, e_shoff, e_shnum, ..*old }) != pod::bytes_of(new)
            || !is_aligned(old.e_shoff.get(Le), e_shoff.get(Le), 8)
            || !is_aligned(old.e_phoff.get(Le), e_phoff.get(Le), 8)
        {
            self.report_file("the ELF header has changed");
        }
        for (old, new) in self.sections() {
            let SectionHeader64 { sh_name, sh_offset, sh_size, sh_info, .. } = *new.header;
            // With too many sections for the ELF header, the null section holds their number.
            let holds_count = old.id.index() == 0 && e_shnum.get(Le) == 0;
            let sh_size =
                if old.bytes.is_empty() && !holds_count { old.header.sh_size } else { sh_size };
            // Before sm_90 the top byte is the register count, which `resources` judges.
            let count = if old.code().is_some() { 0xff00_0000 } else { 0 };
            let sh_info =
                U32::new(Le, old.header.sh_info.get(Le) & !count | sh_info.get(Le) & count);
            let expected = SectionHeader64 { sh_name, sh_offset, sh_size, sh_info, ..*old.header };
            if pod::bytes_of(&expected) != pod::bytes_of(new.header) {
                self.report_file(format_args!("the header of {} has changed", old.name));
            }
            if !old.bytes.is_empty()
                && !is_aligned(file_offset(old), file_offset(new), old.alignment())
            {
                self.report_file(format_args!(
                    "{} is not aligned to {} bytes",
                    old.name,
                    old.alignment()
                ));
            }
        }
    }

    pub(super) fn segments(&mut self) {
        let (olds, news) = (self.old.segments(), self.new.segments());
        let count = lasting(self.old, self.new).len();
        let (was, now) = (Contents::of(self.old, count), Contents::of(self.new, count));
        for (index, (old, new)) in olds.iter().zip(news).enumerate() {
            let ProgramHeader64 { p_offset, p_filesz, mut p_memsz, .. } = *new;
            let beyond = old.p_memsz.get(Le).wrapping_sub(old.p_filesz.get(Le));
            p_memsz.set(Le, p_filesz.get(Le).wrapping_add(beyond));
            let expected = ProgramHeader64 { p_offset, p_filesz, p_memsz, ..*old };
            if pod::bytes_of(&expected) != pod::bytes_of(new)
                || was.within(old) != now.within(new)
                || is_sound(self.old, old) && !is_sound(self.new, new)
            {
                self.report_file(format_args!("segment {index} no longer covers what it did"));
            }
        }
    }

    pub(super) fn other_bytes(&mut self) {
        let mut vouched = std::mem::take(&mut self.vouched);
        vouched.sort_by_key(|(section, range)| (*section, range.start));
        let mut vouched = vouched.into_iter().peekable();
        for (old, new) in self.sections() {
            let (mut start, mut changed) = (0, None);
            let mut compare = |mut range: Range<usize>| {
                if changed.is_none() && old.bytes.get(range.clone()) != new.bytes.get(range.clone())
                {
                    changed = range.find(|&at| old.bytes.get(at) != new.bytes.get(at));
                }
            };
            while let Some((_, range)) = vouched.next_if(|(section, _)| *section == old.id) {
                compare(start..range.start.max(start));
                start = start.max(range.end);
            }
            if old.code().is_some() || self.lines.covers(old.id) {
                continue;
            }
            compare(start..old.bytes.len().max(start));
            let has_grown = old.bytes.len() < new.bytes.len() && !is_remark(old);
            if let Some(at) = changed.or(has_grown.then_some(old.bytes.len())) {
                self.report(
                    kind_of(old),
                    old.id,
                    at as u64,
                    "this has changed, though no split needs it to",
                );
            }
        }
    }
}

fn is_sound(cubin: &Cubin, segment: &ProgramHeader64<Le>) -> bool {
    let start = segment.p_offset.get(Le);
    start.saturating_add(segment.p_filesz.get(Le)) <= cubin.bytes().len() as u64
        && start.is_multiple_of(segment.p_align.get(Le).max(1))
}

fn kind_of(section: &Section) -> FaultKind {
    match section.kind {
        SectionKind::Attributes | SectionKind::CallGraph => FaultKind::Attribute,
        SectionKind::Symbols => FaultKind::Symbol,
        SectionKind::Relocations => FaultKind::Relocation,
        _ if section.name.contains("debug") => FaultKind::DebugInfo,
        _ => FaultKind::Layout,
    }
}

/// The sections that have bytes, and the table of segments, in the order of the file: each with
/// its start, its end and its index.
struct Contents(Vec<(u64, u64, usize)>);

impl Contents {
    fn of(cubin: &Cubin, count: usize) -> Self {
        let sections = cubin.sections()[..count].iter().filter(|section| !section.bytes.is_empty());
        let mut parts: Vec<_> =
            sections.map(|s| (file_offset(s), file_offset(s) + s.size, s.id.index())).collect();
        let table = cubin.file_header().e_phoff.get(Le);
        parts.push((table, table.saturating_add(size_of_val(cubin.segments()) as u64), count));
        parts.sort_unstable();
        Self(parts)
    }

    /// The first and last part that a segment covers and how many, with the slack at both ends; or
    /// its size if it covers none. Less slack than an alignment is the layout's own business.
    fn within(&self, segment: &ProgramHeader64<Le>) -> Result<[u64; 5], u64> {
        let (start, size) = (segment.p_offset.get(Le), segment.p_filesz.get(Le));
        let end = start.saturating_add(size);
        let rest = &self.0[self.0.partition_point(|part| part.0 < start)..];
        let covered = &rest[..rest.partition_point(|part| part.1 <= end)];
        let (Some(first), Some(last)) = (covered.first(), covered.last()) else { return Err(size) };
        let slack = end.saturating_sub(last.1) / CODE_GRANULE as u64;
        Ok([first.2 as u64, last.2 as u64, covered.len() as u64, first.0 - start, slack])
    }
}
