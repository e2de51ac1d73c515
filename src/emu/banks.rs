//! The constant banks of a launch.

use super::kernel::Kernel;
use super::op::{BankId, Fixed};
use super::stop::{Cause, Verb, Whereabouts};
use crate::cubin::bytes_at;

/// As they were when the launch began.
pub struct Banks<'a> {
    pub kernel: &'a Kernel,
    /// By [`BankId`].
    pub bytes: Vec<Vec<u8>>,
}

impl Banks<'_> {
    pub fn value(&self, constant: Fixed) -> u32 {
        match constant {
            Fixed::Immediate(bits) => bits,
            Fixed::InBank { bank, offset, keep, flip } => {
                let word = bytes_at(&self.bytes[usize::from(bank.0)], offset.into());
                u32::from_le_bytes(word.expect("lowering checked the offset")) & keep ^ flip
            }
        }
    }

    #[inline]
    pub fn fetch<const N: usize>(&self, bank: BankId, offset: u32) -> Result<[u8; N], Cause> {
        let (bytes, at) = (&self.bytes[usize::from(bank.0)], offset as usize);
        let is_aligned = at.is_multiple_of(N);
        let fetched = bytes_at(bytes, at).filter(|_| is_aligned).ok_or_else(|| {
            let place = Whereabouts::Bank { byte: offset as i32, size: bytes.len() };
            Cause::Access { verb: Verb::Reads, size: N, is_aligned, place }
        })?;
        if bank == BankId::PARAMETERS {
            self.kernel.driver.check(self.kernel.parameter_base, at, N)?;
        }
        Ok(fetched)
    }
}
