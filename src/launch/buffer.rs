//! Typed memory that a kernel is given a pointer to.

use std::sync::Arc;

use super::Element;
use crate::error::{Error, Result};

/// An array in row-major order, little-endian as the GPU sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    element: Element,
    shape: Vec<usize>,
    /// Shared, since a launch is copied into each report.
    bytes: Arc<Vec<u8>>,
}

impl Buffer {
    pub(super) const MAX_BYTES: u64 = 4 << 30;

    /// A one-dimensional array. Fails unless `bytes` is a whole number of elements.
    pub fn new(element: Element, bytes: Vec<u8>) -> Result<Self> {
        if !bytes.len().is_multiple_of(element.size()) {
            let count = bytes.len();
            return Err(Error::input(format!("{count} bytes are no whole number of {element}")));
        }
        Ok(Self::shaped(element, vec![bytes.len() / element.size()], bytes))
    }

    pub(crate) fn shaped(element: Element, shape: Vec<usize>, bytes: Vec<u8>) -> Self {
        debug_assert_eq!(shape.iter().product::<usize>() * element.size(), bytes.len());
        Self { element, shape, bytes: Arc::new(bytes) }
    }

    /// The size of such an array, if it is within the limit.
    pub(super) fn size_of(element: Element, shape: &[usize]) -> Result<usize> {
        // As in NumPy, an empty array's other dimensions must still be of a sane size.
        let size = shape.iter().try_fold(element.size(), |size, &n| size.checked_mul(n.max(1)));
        match size.filter(|&size| size as u64 <= Self::MAX_BYTES) {
            Some(_) if shape.contains(&0) => Ok(0),
            Some(size) => Ok(size),
            None => Err(Error::input(format!(
                "{element}{shape:?} is larger than the limit of {} GiB for a buffer",
                Self::MAX_BYTES >> 30
            ))),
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
}
