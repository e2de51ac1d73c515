//! The instruction set: what a 128-bit word is, reads, writes and how long it takes.

mod arch;
mod control;
pub mod fused;
pub mod latency;
mod reg;
mod target;
mod word;

pub use arch::Arch;
pub(crate) use arch::Variant;
pub use control::{Barrier, BarrierSet, Control, Reuse, Role};
pub use reg::{Reg, RegFile, RegSet};
pub use target::{Generation, Target};
pub use word::{Field, Offset, Word};
