//! An argument whose type the kernel contradicts, with the evidence.

use std::fmt;

use crate::isa::Offset;
use crate::launch::{Element, Value};

/// It displays as the rest of a sentence about the argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeMismatch {
    Value { given: Value, wanted: Element },
    Buffer { given: Element, wanted: Element, evidence: TypeEvidence },
}

/// What shows the type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeEvidence {
    /// The kernel's mangled name.
    Declaration,
    /// An access whose data the code uses as that type.
    Use { at: Offset, is_read: bool },
    /// An access that steps by elements of that size.
    Stride { at: Offset, is_read: bool },
}

impl fmt::Display for TypeMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Value { wanted, .. } | Self::Buffer { wanted, .. }) = self;
        let in_c = format!("{} ({wanted})", wanted.c_names()[0]);
        let (given, evidence) = match self {
            Self::Buffer { given, evidence, .. } => (given, evidence),
            Self::Value { given, .. } => {
                return write!(
                    f,
                    "is {given}, but the kernel takes it as {in_c}; write it with `{wanted}:`"
                );
            }
        };
        let verb = |is_read| if is_read { "reads" } else { "writes" };
        write!(f, "holds {} ({given}), but the kernel ", given.numpy_name())?;
        match *evidence {
            TypeEvidence::Declaration => write!(f, "is declared to take {in_c}"),
            TypeEvidence::Use { at, is_read } => {
                write!(f, "{} that buffer as {in_c} at {at}", verb(is_read))
            }
            TypeEvidence::Stride { at, is_read } => write!(
                f,
                "{} that buffer in elements of {} bytes, such as {in_c}, at {at}",
                verb(is_read),
                wanted.size()
            ),
        }?;
        write!(
            f,
            ". Convert a file by writing `{wanted}:x.npy`, or make a buffer with `{wanted}[N]`. To \
             pass the bytes as they are, give them an unsigned type, as by a.view(numpy.uint8)"
        )
    }
}
