//! Parameters that are passed by value.

use std::fmt;
use std::ops::Deref;

use super::{Argument, Buffer, Element};

/// A parameter's own bytes, in memory order, to which it dereferences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    /// `None` for a struct.
    element: Option<Element>,
    bytes: Vec<u8>,
}

impl Value {
    pub(crate) fn element(&self) -> Option<Element> {
        self.element
    }

    pub(crate) fn scalar(element: Element, bits: u64) -> Self {
        Self { element: Some(element), bytes: bits.to_le_bytes()[..element.size()].to_vec() }
    }
}

impl Deref for Value {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// As an argument is written.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element.map(|element| element.read(&self.bytes, 0)) {
            // A NaN's text would lose its payload.
            Some(number) if !number.to_f64().is_nan() => write!(f, "{}:{number}", number.element),
            _ => write!(f, "hex:{}", hex::encode(&self.bytes)),
        }
    }
}

/// A struct's bytes.
impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self { element: None, bytes }
    }
}

/// One number, or else the bytes of a struct, such as a complex number.
impl From<Buffer> for Value {
    fn from(buffer: Buffer) -> Self {
        let element = Some(buffer.element()).filter(|_| buffer.count() == 1);
        Self { element, bytes: buffer.into_bytes() }
    }
}

macro_rules! arguments_from {
    ($($rust:ty => $element:ident),*) => {$(
        impl From<$rust> for Argument {
            fn from(value: $rust) -> Self {
                let bytes = value.to_le_bytes().to_vec();
                Self::Value(Value { element: Some(Element::$element), bytes })
            }
        }

        impl From<&[$rust]> for Argument {
            fn from(values: &[$rust]) -> Self {
                let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
                Self::Buffer(Buffer::shaped(Element::$element, vec![values.len()], bytes))
            }
        }
    )*};
}

arguments_from!(f32 => F32, f64 => F64, i32 => I32, i64 => I64, u32 => U32, u64 => U64);
