//! A reader that knows its position in its section.

use std::ops::Range;

use object::Bytes;

use crate::cubin::Section;
use crate::cubin::error::{CubinDamage, CubinError, DwarfFeature, Result};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    section: &'a str,
    rest: Bytes<'a>,
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(section: &Section<'a>) -> Self {
        Self { section: section.name, rest: Bytes(section.bytes), end: section.bytes.len() }
    }

    /// A cursor over `range` of the section, which an earlier pass has found to be there.
    pub fn over(section: &Section<'a>, range: Range<usize>) -> Self {
        Self { section: section.name, end: range.end, rest: Bytes(&section.bytes[range]) }
    }

    pub fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Splits off the next `length` bytes.
    pub fn take(&mut self, length: u64) -> Result<Self> {
        let rest = self.read(|rest| rest.read_bytes(usize::try_from(length).map_err(drop)?))?;
        Ok(Self { section: self.section, rest, end: self.position() })
    }

    /// Splits off a DWARF entry, which starts with its length, and says how wide its offsets are.
    pub fn take_entry(&mut self) -> Result<(Self, u64)> {
        let (length, width) = match self.u32()? {
            u32::MAX => (self.u64()?, 8),
            length => (length.into(), 4),
        };
        Ok((self.take(length)?, width))
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest.0
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.read(|rest| rest.read().copied())
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.read(|rest| rest.read().copied()).map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.read(|rest| rest.read().copied()).map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.read(|rest| rest.read().copied()).map(u64::from_le_bytes)
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        self.read(Bytes::read_uleb128)
    }

    pub fn signed(&mut self) -> Result<i64> {
        self.read(Bytes::read_sleb128)
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        self.read(Bytes::read_string)
    }

    #[cold]
    pub fn broken(&self) -> CubinError {
        CubinDamage::BrokenDwarf { section: self.section.into(), position: self.position() }.into()
    }

    #[cold]
    pub fn unknown(&self, feature: DwarfFeature) -> CubinError {
        let (section, position) = (self.section.into(), self.position());
        CubinError::UnknownDwarf { section, position, feature }
    }

    #[inline]
    fn read<T>(&mut self, read: impl FnOnce(&mut Bytes<'a>) -> Result<T, ()>) -> Result<T> {
        let mut rest = self.rest;
        let value = read(&mut rest).map_err(|()| self.broken())?;
        self.rest = rest;
        Ok(value)
    }
}
