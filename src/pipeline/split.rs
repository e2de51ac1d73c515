//! Splitting a whole file.

use std::path::Path;

use super::{Progress, Report, SplitOptions};
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    pub bytes: Vec<u8>,
    pub report: Report,
}

pub fn split(_input: &[u8], _options: &SplitOptions) -> Result<Split> {
    Err(Error::Unsupported("splitting is not built yet".into()))
}

pub fn split_file(
    _input: impl AsRef<Path>,
    _output: impl AsRef<Path>,
    _options: &SplitOptions,
    _progress: impl Fn(Progress) + Sync,
) -> Result<Report> {
    Err(Error::Unsupported("splitting is not built yet".into()))
}
