//! A file told as a list of runs, so that what did not change is never copied in memory.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::ops::Range;

use super::error::{ContainerError, Result};

#[derive(Default)]
pub struct Pieces<'a> {
    runs: Vec<Piece<'a>>,
    len: usize,
}

enum Piece<'a> {
    Bytes(Cow<'a, [u8]>),
    Zeros(usize),
}

impl<'a> Pieces<'a> {
    pub(super) fn of(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self { len: bytes.len(), runs: vec![Piece::Bytes(bytes)] }
    }

    pub(super) fn zeros(len: usize) -> Self {
        Self { len, runs: vec![Piece::Zeros(len)] }
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.len += other.len;
        self.runs.append(&mut other.runs);
    }

    pub(super) fn pad_to_multiple_of(&mut self, alignment: usize) {
        self.append(Self::zeros(self.len.next_multiple_of(alignment) - self.len));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        self.runs.iter().try_for_each(|run| match run {
            Piece::Bytes(bytes) => out.write_all(bytes),
            Piece::Zeros(len) => io::copy(&mut io::repeat(0).take(*len as u64), out).map(drop),
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len);
        self.write_to(&mut bytes).expect("writing to memory cannot fail");
        bytes
    }
}

/// Changes to a file, given in any order, by their places in the original.
pub(super) struct Patches<'a> {
    original: &'a [u8],
    patches: Vec<Replacement<'a>>,
}

impl<'a> Patches<'a> {
    pub fn to(original: &'a [u8]) -> Self {
        Self { original, patches: Vec::new() }
    }

    pub fn replace(&mut self, old: Range<usize>, new: Pieces<'a>) {
        self.patches.push(Replacement { old, new });
    }

    pub fn extend(&mut self, replacements: Vec<Replacement<'a>>) {
        self.patches.extend(replacements);
    }

    pub fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.replace(at..at + bytes.len(), Pieces::of(bytes.to_vec()));
    }

    pub fn set_u64(&mut self, at: usize, value: u64) {
        self.overwrite(at, &value.to_le_bytes());
    }

    pub fn apply(mut self) -> Result<Pieces<'a>> {
        self.patches.sort_by_key(|patch| patch.old.start);
        let kept = |range| {
            self.original.get(range).map(Pieces::of).ok_or(ContainerError::OverlappingTables)
        };
        let (mut file, mut done) = (Pieces::default(), 0);
        for Replacement { old, new } in self.patches {
            file.append(kept(done..old.start)?);
            file.append(new);
            done = old.end;
        }
        file.append(kept(done..self.original.len())?);
        Ok(file)
    }
}

/// A fatbin, member or other stretch of a file, and what takes its place.
pub(super) struct Replacement<'a> {
    pub old: Range<usize>,
    pub new: Pieces<'a>,
}

/// Where a file's offsets end up once some stretches of it have changed in length.
pub(super) struct Shifts {
    /// The old and the new end of each stretch, in rising order.
    ends: Vec<(usize, usize)>,
}

impl Shifts {
    /// `replacements` must be in the order of the file.
    pub fn after(replacements: &[Replacement]) -> Self {
        let mut shifts = Self { ends: Vec::new() };
        for Replacement { old, new } in replacements {
            shifts.ends.push((old.end, shifts.of(old.start) + new.len()));
        }
        shifts
    }

    /// Meaningful for any offset that is not strictly inside a replaced stretch.
    pub fn of(&self, offset: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= offset)];
        before.last().map_or(offset, |&(old, new)| new.saturating_add(offset - old))
    }
}

/// The `N` bytes at `at`, for `from_le_bytes`.
pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
