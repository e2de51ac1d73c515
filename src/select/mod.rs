//! Which sites the user means.

mod absent;
mod carry;
mod census;
mod choice;
mod error;
mod fit;
mod flags;
mod headers;
mod in_cubin;
mod in_ptx;
mod named;
mod names;
mod pytorch;
mod selection;
mod selector;
mod site;
mod terms;

pub use absent::listed;
pub use census::Census;
pub use choice::{Choice, StillFused};
pub use error::SelectError;
pub use headers::Headers;
pub use in_cubin::History;
pub use names::{Spellings, demangle, kernel_likeness};
pub use pytorch::{is_pytorchs, pytorch_title};
pub use selection::Selection;
pub use selector::Selector;
pub(crate) use site::Origin;
pub use site::{Site, SourceLine};
pub use terms::{Keep, LineRange, SiteId};
