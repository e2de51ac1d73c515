//! The instruction set: what a 128-bit word is, reads, writes and how long it takes.

mod arch;
mod control;
mod effects;
mod encoding;
pub mod fused;
mod instr;
pub mod latency;
mod names;
mod operand;
mod reg;
mod special;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod unit;
mod word;

pub use arch::Arch;
pub(crate) use arch::Variant;
pub use control::{Barrier, BarrierSet, Control, Reuse, Role};
pub use effects::{Effects, RegList, Span};
pub use instr::Instr;
pub use names::{Modifier, Op};
pub use operand::{Access, Address, Bank, Constant, Guard, Operand, Value};
pub use reg::{Reg, RegFile, RegSet};
pub use special::SpecialRegister;
pub use target::{Generation, Target};
pub use text::describe;
pub use unit::{Flow, Unit};
pub use word::{Field, Offset, Word};
