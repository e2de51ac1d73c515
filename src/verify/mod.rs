//! Shows, from two cubins alone, that the second is the first with sites split.

mod fault;

pub use fault::Fault;
