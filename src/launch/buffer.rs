//! Typed memory that a kernel is given a pointer to.

use super::Element;
use super::error::{LaunchError, Result};
use crate::bulk::SharedBytes;

pub(super) const MAX_BYTES: u64 = 4 << 30;
/// Of all the buffers of a launch.
pub(super) const MAX_TOTAL_BYTES: u64 = 16 << 30;
/// NumPy's own limit.
pub(super) const MAX_DIMENSIONS: usize = 64;

/// An array in row-major order, little-endian as the GPU sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    element: Element,
    shape: Vec<usize>,
    bytes: SharedBytes,
}

impl Buffer {
    /// A one-dimensional array. Fails unless `bytes` is a whole number of elements.
    pub fn new(element: Element, bytes: Vec<u8>) -> Result<Self> {
        if !bytes.len().is_multiple_of(element.size()) {
            return Err(LaunchError::PartialElement { bytes: bytes.len(), element });
        }
        Ok(Self::shaped(element, vec![bytes.len() / element.size()], bytes))
    }

    pub(crate) fn shaped(element: Element, shape: Vec<usize>, bytes: Vec<u8>) -> Self {
        debug_assert_eq!(shape.iter().product::<usize>() * element.size(), bytes.len());
        Self { element, shape, bytes: bytes.into() }
    }

    /// The size of such an array, if it is within the limit.
    pub(super) fn size_of(element: Element, shape: &[usize]) -> Result<usize> {
        if shape.len() > MAX_DIMENSIONS {
            return Err(LaunchError::TooManyDimensions);
        }
        // As in NumPy, an empty array's other dimensions must still be of a sane size.
        let size = shape.iter().try_fold(element.size(), |size, &n| size.checked_mul(n.max(1)));
        match size.filter(|&size| size as u64 <= MAX_BYTES) {
            Some(_) if shape.contains(&0) => Ok(0),
            Some(size) => Ok(size),
            None => Err(LaunchError::BufferTooLarge { element, shape: shape.into() }),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes.into()
    }

    pub(super) fn content(&self) -> &SharedBytes {
        &self.bytes
    }
}

pub(crate) fn check_total(sizes: impl Iterator<Item = usize>) -> Result<()> {
    let total = sizes.fold(0, |total: u64, size| total.saturating_add(size as u64));
    if total > MAX_TOTAL_BYTES {
        return Err(LaunchError::TotalTooLarge { bytes: total });
    }
    Ok(())
}

/// Fails where `vec!` would abort. The pages take no memory until they are written.
pub(super) fn zeroed(size: usize) -> Result<Vec<u8>> {
    crate::bulk::zeros(size).ok_or(LaunchError::OutOfMemory { bytes: size })
}
