//! Runs a job beside the interpreter, which stays free for other threads and for Ctrl-C.

use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use clap::Parser;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use super::errors;
use crate::cancel;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Call<F: clap::Args> {
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    flags: F,
}

fn parse<F: clap::Args>(words: Vec<String>) -> PyResult<Call<F>> {
    Call::try_parse_from(words).map_err(|error| {
        // What follows the first paragraph is about the command's help.
        let text = error.to_string();
        let problem = text.split("\n\n").next().unwrap_or_default();
        PyValueError::new_err(problem.trim_start_matches("error: ").to_owned())
    })
}

/// `job` is given the flags in `words`. After Ctrl-C this returns at once, and the job ends at its
/// next [`cancel::check`].
pub fn run<F: clap::Args + Send + 'static, T: Send + 'static>(
    py: Python,
    words: Vec<String>,
    job: impl FnOnce(F) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let Call { jobs, flags } = parse(words)?;
    let is_cancelled = Arc::<AtomicBool>::default();
    let flag = is_cancelled.clone();
    // A pool that outlived the call would have no threads in a child of `multiprocessing`.
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.map_or(0, NonZeroUsize::get))
        .stack_size(8 << 20)
        .start_handler(move |_| cancel::heed(flag.clone()))
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    let (sender, receiver) = mpsc::channel();
    pool.spawn(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(|| job(flags))))));
    let ending = py.detach(move || {
        loop {
            if let Ok(ending) = receiver.recv_timeout(BETWEEN_LOOKS) {
                return Ok(ending);
            }
            Python::attach(|py| py.check_signals())?;
        }
    });
    let ending = ending.inspect_err(|_: &PyErr| is_cancelled.store(true, Ordering::Relaxed))?;
    ending.unwrap_or_else(|bug| panic::resume_unwind(bug)).map_err(|error| errors::raise(py, error))
}
