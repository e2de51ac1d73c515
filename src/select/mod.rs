//! Which sites the user means.

mod names;
mod precision;
mod selection;
mod site;
mod terms;

pub use names::demangle;
pub use precision::Precision;
pub use selection::Selection;
pub use site::{Site, SourceLine};
pub use terms::{Keep, LineRange, SiteId};
