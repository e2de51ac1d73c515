//! The opcode table beside nvdisasm.

pub mod compare;
pub mod nvdisasm;
pub mod statements;
pub mod walk;

use std::ops::Range;

use object::{Object, ObjectSection};

/// The name and the place in the file of each `.text` section.
pub fn code_sections(cubin: &[u8]) -> Vec<(String, Range<usize>)> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(cubin).unwrap();
    let code = file.sections().filter_map(|section| {
        let name = section.name().ok().filter(|name| name.starts_with(".text."))?;
        let (start, size) = section.file_range()?;
        Some((name.to_owned(), start as usize..(start + size) as usize))
    });
    code.collect()
}

pub fn words_in(cubin: &[u8]) -> Vec<super::Word> {
    code_sections(cubin)
        .into_iter()
        .flat_map(|(_, range)| super::Word::all_in(&cubin[range]))
        .collect()
}
