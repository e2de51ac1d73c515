//! The instruction set: what a 128-bit word is, reads, writes and how long it takes.

mod arch;
mod assemble;
mod control;
mod decoder;
mod effects;
mod encoding;
mod error;

pub mod fused;
mod instr;
pub mod latency;
mod names;
mod op_filter;
mod operand;
mod peek;
mod program;
mod reg;
mod reg_set;
pub mod sass;
mod special;
mod table;
mod target;
mod template;
#[cfg(test)]
pub mod tests;
mod text;
mod trap;
mod unit;
mod word;

pub use arch::Arch;
pub(crate) use arch::Variant;
pub use assemble::AssemblyError;
pub use control::{Barrier, BarrierSet, Control, Reuse, Role};
pub use decoder::Decoder;
pub use effects::{Effects, Span};
pub use error::IsaError;
pub use instr::{Instr, ReuseFlag};
pub use names::{Modifier, Op};
pub use op_filter::OpFilter;
pub use operand::{Access, Address, Bank, Constant, Guard, Operand, Value};
pub use program::{Decoding, Program};
pub use reg::{Reg, RegFile};
pub use reg_set::{RegSet, Sketch};
use reg_set::{RunSketches, Runs};
pub use special::SpecialRegister;
pub use target::{Generation, Target};
pub use template::{Decoded, Regs, Template};
pub use text::describe;
pub use trap::Trap;
pub use unit::{Flow, Unit, UnitSet};
use word::Field;
pub use word::{Offset, Word, WordBytes};
