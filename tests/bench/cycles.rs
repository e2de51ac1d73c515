//! One warp's static issue cycles on sm_70 to sm_80, read from the bare words, without the library.
//!
//! Stall counts are summed, and FP32 instructions issue at most every second cycle. Waits for
//! barriers are left out.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, SHF_EXECINSTR};
use object::read::elf::{FileHeader, SectionHeader};

const FP32_INTERVAL: u64 = 2;

pub type Word = [u8; 16];

pub fn code_sections(cubin: &[u8]) -> Vec<&[Word]> {
    let sections = FileHeader64::<Le>::parse(cubin).unwrap().section_headers(Le, cubin).unwrap();
    let code = sections.iter().filter(|section| section.sh_flags(Le).0 & SHF_EXECINSTR.0 != 0);
    code.map(|section| section.data(Le, cubin).unwrap().as_chunks().0).collect()
}

fn bits(word: &Word, low: u32, width: u32) -> u64 {
    (u128::from_le_bytes(*word) >> low) as u64 & ((1 << width) - 1)
}

/// Bits 9 to 11 are the operand form.
pub fn is_ffma(word: &Word) -> bool {
    bits(word, 0, 9) == 0x23
}

fn is_fp32(word: &Word) -> bool {
    const FMUL_AND_FADD: [u64; 2] = [0x20, 0x21];
    is_ffma(word) || FMUL_AND_FADD.contains(&bits(word, 0, 9))
}

pub fn count(code: &[Word]) -> u64 {
    let (mut clock, mut pipe_free) = (0, 0);
    for word in code {
        if is_fp32(word) {
            clock = u64::max(clock, pipe_free);
            pipe_free = clock + FP32_INTERVAL;
        }
        clock += bits(word, 105, 4).max(1);
    }
    clock
}

/// Without the endless loop and the `NOP`s that end a section, which never run.
pub fn without_padding(code: &[Word]) -> &[Word] {
    let end = (0..code.len()).rfind(|&index| branch_target(code, index) == Some(index));
    &code[..end.unwrap_or(code.len())]
}

/// The innermost loop with the most FP32 instructions.
pub fn busiest_loop(code: &[Word]) -> &[Word] {
    let backward = |end| Some((branch_target(code, end).filter(|&start| start < end)?, end));
    let loops: Vec<_> = (0..code.len()).filter_map(backward).collect();
    let innermost = loops
        .iter()
        .filter(|outer| !loops.iter().any(|inner| outer.0 <= inner.0 && inner.1 < outer.1));
    let bodies = innermost.map(|&(start, end)| &code[start..=end]);
    bodies.max_by_key(|body| body.iter().filter(|word| is_fp32(word)).count()).expect("a loop")
}

fn branch_target(code: &[Word], index: usize) -> Option<usize> {
    const BRA: u64 = 0x947;
    let instructions = bits(&code[index], 36, 32) as i32;
    (bits(&code[index], 0, 12) == BRA)
        .then(|| (index + 1).wrapping_add_signed(instructions as isize))
}
