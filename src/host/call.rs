//! The arguments of a call, as the x86-64 convention passes them, and structs in the program's memory.

use crate::cubin::bytes_at;
use crate::device::Dimensions;

const REGISTERS: usize = 6;
/// Of registers and stack, in each request.
pub const WORDS: usize = 22;

/// Hands the arguments out in order. What does not fit in the registers that are left is on the stack.
#[derive(Clone)]
pub struct Parameters<'a> {
    registers: &'a [u64],
    stack: &'a [u64],
}

impl<'a> Parameters<'a> {
    pub fn new(words: &'a [u64; WORDS]) -> Self {
        let (registers, stack) = words.split_at(REGISTERS);
        Self { registers, stack }
    }

    /// A pointer, a size, or a struct of two words at most.
    fn small<const N: usize>(&mut self) -> [u64; N] {
        let Some((words, rest)) = self.registers.split_first_chunk() else { return self.large() };
        self.registers = rest;
        *words
    }

    /// A struct of more than two words.
    pub fn large<const N: usize>(&mut self) -> [u64; N] {
        let (words, rest) = self.stack.split_first_chunk().expect("no call has so many arguments");
        self.stack = rest;
        *words
    }

    pub fn word(&mut self) -> u64 {
        self.small::<1>()[0]
    }

    pub fn words<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| self.word())
    }

    /// The upper half of its register holds anything.
    pub fn int(&mut self) -> u32 {
        self.word() as u32
    }

    pub fn dim3(&mut self) -> Dimensions {
        let [xy, z] = self.small();
        [xy as u32, (xy >> 32) as u32, z as u32].into()
    }

    /// Three integers, as the driver takes a size.
    pub fn three(&mut self) -> Dimensions {
        [self.int(), self.int(), self.int()].into()
    }
}

/// A struct's bytes. Its fields are named by their offsets.
pub struct Record(pub Vec<u8>);

impl Record {
    pub fn word(&self, offset: usize) -> u64 {
        u64::from_le_bytes(bytes_at(&self.0, offset).unwrap_or_default())
    }

    pub fn words<const N: usize>(&self, offset: usize) -> [u64; N] {
        std::array::from_fn(|n| self.word(offset + 8 * n))
    }

    pub fn all_words(&self) -> Vec<u64> {
        bytemuck::pod_collect_to_vec(&self.0)
    }

    pub fn int(&self, offset: usize) -> u32 {
        u32::from_le_bytes(bytes_at(&self.0, offset).unwrap_or_default())
    }

    pub fn dim3(&self, offset: usize) -> Dimensions {
        [0, 4, 8].map(|axis| self.int(offset + axis)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As gcc passes `f(long, long, long, long, long, dim3, long)`.
    #[test]
    fn a_struct_that_does_not_fit_goes_on_the_stack_and_leaves_its_register() {
        let mut words = [0; WORDS];
        words[..8].copy_from_slice(&[1, 2, 3, 4, 5, 99, 7 << 32 | 6, 0xdead << 32 | 8]);
        let mut parameters = Parameters::new(&words);
        assert_eq!(parameters.words(), [1, 2, 3, 4, 5]);
        assert_eq!((parameters.dim3(), parameters.word()), ([6, 7, 8].into(), 99));
    }
}
