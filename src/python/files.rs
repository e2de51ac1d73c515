//! `split`, `sites` and `verify`.

use std::borrow::Cow;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::to_string as json;

use super::waiting;
use crate::cli::advice;
use crate::cli::split::SplitFlags;
use crate::{Input, SplitOptions};

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

impl Source {
    pub fn open(&self) -> crate::Result<Box<dyn Deref<Target = [u8]> + '_>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(&**bytes),
            Self::File(path) => Box::new(Input::open(path)?),
        })
    }

    pub fn name(&self) -> &Path {
        match self {
            Self::Bytes(_) => Path::new("bytes"),
            Self::File(path) => path,
        }
    }
}

/// Gives the new bytes and the report.
#[pyfunction]
pub fn split(
    py: Python,
    source: Source,
    flags: Vec<String>,
) -> PyResult<(Cow<'static, [u8]>, String)> {
    waiting::run(py, flags, move |flags: SplitFlags| {
        let mut split = crate::split(&source.open()?, &flags.into())?;
        advice::reword_report(&mut split.report);
        Ok((split.bytes.into(), json(&split.report)?))
    })
}

#[pyfunction]
pub fn sites(py: Python, source: Source, flags: Vec<String>) -> PyResult<String> {
    waiting::run(py, flags, move |flags: SplitFlags| {
        Ok(json(&crate::list(&source.open()?, &SplitOptions::from(flags).selection)?)?)
    })
}

#[derive(clap::Args)]
struct NoFlags {}

#[pyfunction]
pub fn verify(
    py: Python,
    original: Source,
    rewritten: Source,
    flags: Vec<String>,
) -> PyResult<String> {
    waiting::run(py, flags, move |NoFlags {}| {
        Ok(json(&crate::verify(&original.open()?, &rewritten.open()?)?)?)
    })
}
