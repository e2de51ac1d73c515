//! Which sites the user means.

mod absent;
mod choice;
mod names;
mod selection;
mod selector;
mod site;
mod terms;

pub use absent::listed;
pub use choice::{Choice, StillFused};
pub use names::{Spellings, demangle, kernel_likeness};
pub use selection::Selection;
pub use selector::{History, Selector};
pub use site::{Site, SourceLine};
pub use terms::{Keep, LineRange, SiteId};
