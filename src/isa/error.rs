//! What can be wrong with the name of an architecture or a precision.

use super::Arch;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IsaError {
    #[error("`{name}` is no architecture; write it like sm_80, sm_90a or 8.9")]
    NoSuchArch { name: String },
    #[error("`{name}` is no precision; choose from f32, f64 and f16")]
    NoSuchPrecision { name: String },
    #[error(
        "{0} is not supported: unfuse reads code for sm_70 (Volta) to sm_121; build it for one of \
         those, as with `nvcc -arch=sm_80`"
    )]
    UnsupportedArch(Arch),
}

impl IsaError {
    /// Whether the input is valid, but of a kind that cannot be handled.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::UnsupportedArch(_))
    }
}
