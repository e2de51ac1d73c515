//! Typed memory that a kernel is given a pointer to.

use super::Element;
use crate::error::{Error, Result};

/// An array, little-endian as the GPU sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    element: Element,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Buffer {
    /// A one-dimensional array. Fails unless `bytes` is a whole number of elements.
    pub fn new(element: Element, bytes: Vec<u8>) -> Result<Self> {
        if !bytes.len().is_multiple_of(element.size()) {
            let count = bytes.len();
            return Err(Error::input(format!("{count} bytes are no whole number of {element}")));
        }
        Ok(Self { element, shape: vec![bytes.len() / element.size()], bytes })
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
