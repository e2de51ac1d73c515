//! The constant banks of a launch, and what the driver keeps in the first of them.

use super::kernel::Kernel;
use super::memory::{LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};
use super::op::{BankId, Fixed};
use super::stop::{Cause, Gap, Verb, Whereabouts};
use crate::cubin::bytes_at;
use crate::device::Geometry;
use crate::isa::Generation;

/// The dimensions, the windows, the stack pointer and the size of dynamic shared memory.
const COMMON_BYTES: usize = 0x30;

/// Where the driver puts, in bank 0, what differs between generations.
pub struct DriverWords {
    /// The generic address of bank 0 or, from sm_90, of the parameters in it.
    parameters_address: usize,
    points_past_driver_words: bool,
    /// The generic address of the user's bank.
    user_address: usize,
    /// Pairs that are zero in an ordinary launch: the workspace of a cooperative one, and the
    /// default cache policy.
    zeros: [usize; 2],
    pub reserved_shared: u64,
}

impl DriverWords {
    pub fn of(generation: Generation) -> &'static Self {
        if generation >= Generation::Sm90 {
            &Self {
                parameters_address: 0x198,
                points_past_driver_words: true,
                user_address: 0xd0,
                zeros: [0x44, 0x208],
                reserved_shared: 0x400,
            }
        } else {
            &Self {
                parameters_address: 0x40,
                points_past_driver_words: false,
                user_address: 0x50,
                zeros: [0x8c, 0x118],
                reserved_shared: 0,
            }
        }
    }

    pub fn end(&self) -> usize {
        self.zeros[1] + size_of::<u64>()
    }

    /// Fails if we do not know what the driver puts in one of those bytes before `parameters`.
    pub fn check(&self, parameters: usize, offset: usize, size: usize) -> Result<(), Gap> {
        let pairs = [self.parameters_address, self.user_address, self.zeros[0], self.zeros[1]];
        let is_known = |at: &usize| {
            *at < COMMON_BYTES || pairs.iter().any(|&pair| (pair..pair + 8).contains(at))
        };
        let mut words = (offset / 4 * 4..parameters.min(offset.saturating_add(size))).step_by(4);
        words.find(|at| !is_known(at)).map_or(Ok(()), |at| Err(Gap::DriverWord(at)))
    }
}

/// Bank 0, given the generic address at which a copy of it lies.
pub fn parameter_bank(
    kernel: &Kernel,
    geometry: Geometry,
    arguments: &[&[u8]],
    address: u64,
) -> Vec<u8> {
    let (driver, Geometry { grid, block, shared, .. }) = (kernel.driver, geometry);
    let mut bank = vec![0; kernel.parameters_end];
    let mut put =
        |offset: usize, bytes: &[u8]| bank[offset..][..bytes.len()].copy_from_slice(bytes);
    let skipped = if driver.points_past_driver_words { kernel.parameter_base as u64 } else { 0 };
    let pairs = [
        (0x18, SHARED_WINDOW),
        (0x20, LOCAL_WINDOW),
        (0x28, u64::from(shared) << 32 | u64::from(STACK_TOP)),
        (driver.parameters_address, address + skipped),
        (driver.user_address, kernel.user_bank.unwrap_or(0)),
    ];
    for (n, size) in [block.x, block.y, block.z, grid.x, grid.y, grid.z].into_iter().enumerate() {
        put(4 * n, &size.to_le_bytes());
    }
    pairs.into_iter().for_each(|(offset, value)| put(offset, &value.to_le_bytes()));
    kernel.parameter_offsets.iter().zip(arguments).for_each(|(&offset, bytes)| put(offset, bytes));
    bank
}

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
