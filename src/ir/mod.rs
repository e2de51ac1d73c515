//! Control flow and dataflow of one code section.

mod function;
mod graph;
mod in_flight;
mod liveness;
mod obstacle;
mod ownership;
mod return_address;
mod usage;

pub use function::Function;
pub use graph::{BlockId, Edge};
pub use in_flight::InFlight;
pub use liveness::Liveness;
pub use obstacle::{Obstacle, Reason};
pub use ownership::Ownership;
pub use return_address::ReturnAddresses;
