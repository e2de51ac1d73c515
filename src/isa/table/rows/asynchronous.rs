//! x

use super::notation::*;

pub const ROWS: &[Row] = &[];
