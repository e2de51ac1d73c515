//! How much splitting changes a kernel's results, and which sites are responsible.
//!
//! ```
//! use unfuse::compare::{self, Options};
//! use unfuse::launch::{Argument, Emulator, Launch};
//!
//! let cubin = std::fs::read("cubins/sm_70/serial_dot.cubin")?;
//! let args = Argument::parse_all(&["f32[200]=normal", "f32[32]", "i32:100"], 0)?;
//! let launch = Launch::new("k", 1, 32, args);
//! let comparison = compare::compare(&cubin, &launch, &[&Emulator::default()], &Options::default(), |_| {})?;
//! assert!(comparison.buffers[1].differing > 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod bisect;
mod change;
mod comparison;
mod diff;
mod experiment;
#[doc(hidden)]
pub mod hardware;
mod locate;
mod reference;
mod search;

pub use baseline::Effect;
pub use bisect::{Bisection, CulpritSet, bisect, bisect_with};
pub use change::{Change, UNBOUNDED};
pub use comparison::{Comparison, compare};
pub use diff::{Bin, BufferDiff, Pair};
pub use reference::{Accuracy, Errors, Nearer};

use crate::launch::Buffer;
use crate::pipeline::SplitOptions;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which sites to split, and how. Where there is a launch, it names the kernel.
    pub split: SplitOptions,
    /// The largest difference in an element that counts as none.
    pub max_ulp: u64,
    /// Known answers, each with its parameter's position.
    pub references: Vec<(usize, Buffer)>,
    /// Stops a bisection after this many sets of culprits.
    pub max_sets: Option<usize>,
}

/// A run that is about to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// From 1.
    pub number: usize,
    /// How many sites are split in it; 0 for the original.
    pub split: usize,
}
