//! Tests of the opcode table. One wrong row would fool the rewriter, the verifier and the emulator
//! alike, so the expected values come from nvdisasm.

mod assembling;
mod compare;
mod corpus;
mod meaning;
mod nvdisasm;
mod recorded;
mod statements;
mod templates;
mod walk;

use std::ops::Range;

use object::{Object, ObjectSection};
pub use walk::encodings;

use super::{Arch, Instr, Offset, Target, Word};

/// One architecture of each generation, with all of its instructions.
const ARCHS: [&str; 9] =
    ["sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"];

fn arch(name: &str) -> Arch {
    name.parse().unwrap()
}

pub fn target(name: &str) -> &'static Target {
    Target::of(arch(name)).unwrap()
}

/// At offset 0.
#[track_caller]
pub fn assembled(name: &str, text: &str) -> Instr {
    Instr::assemble(text, target(name), Offset(0)).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn arch_of(cubin: &[u8]) -> Arch {
    crate::cubin::Cubin::parse(cubin).unwrap().arch()
}

/// The name and the place in the file of each `.text` section.
fn code_sections(cubin: &[u8]) -> Vec<(String, Range<usize>)> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(cubin).unwrap();
    let code = file.sections().filter_map(|section| {
        let name = section.name().ok().filter(|name| name.starts_with(".text."))?;
        let (start, size) = section.file_range()?;
        Some((name.to_owned(), start as usize..(start + size) as usize))
    });
    code.collect()
}

fn words_in(cubin: &[u8]) -> Vec<Word> {
    code_sections(cubin).into_iter().flat_map(|(_, range)| Word::all_in(&cubin[range])).collect()
}
