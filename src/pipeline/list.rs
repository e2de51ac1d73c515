//! Listing the sites of a whole file.

use crate::error::{Error, Result};
use crate::select::{Selection, Site};

pub fn list(_input: &[u8], _selection: &Selection) -> Result<Vec<Site>> {
    Err(Error::Unsupported("listing is not built yet".into()))
}
