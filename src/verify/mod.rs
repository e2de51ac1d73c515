//! Shows, from two cubins alone, that the second is the first with sites split.

mod fault;

pub use fault::{Fault, FaultKind};

use crate::cubin::Cubin;
use crate::error::{Error, Result};

pub fn verify_cubins(_original: &Cubin, _rewritten: &Cubin) -> Result<Vec<Fault>> {
    Err(Error::Unsupported("the verifier is not written yet; pass --no-verify".into()))
}
