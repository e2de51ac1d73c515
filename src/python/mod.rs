//! `unfuse._native`, on which the Python package in `unfuse/` is built.
//!
//! Its functions take the command's own flags and give the command's own JSON, so that a keyword means
//! in Python what it means there. `unfuse/_native.pyi` has their types.

mod arrays;
mod errors;
mod experiments;
mod files;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pyo3::prelude::*;

use crate::cli;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::experiments::{Experiment, bisect, compare};
    #[pymodule_export]
    use super::files::{sites, split, verify};
    #[pymodule_export]
    use super::{command, set_launcher};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Runs the command, and gives its exit status. It takes over the process's signals for good.
#[pyfunction]
fn command(py: Python, words: Vec<OsString>) -> u8 {
    let status = py.detach(|| cli::start(words));
    (0..=u8::MAX).find(|&own| ExitCode::from(own) == status).expect("a status is one byte")
}

/// Says how to start the command, which a GPU's worker is.
#[pyfunction]
fn set_launcher(interpreter: PathBuf, script: PathBuf) {
    cli::device_args::INTERPRETED.get_or_init(|| (interpreter, script));
}
