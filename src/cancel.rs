//! Ends a job early without ending the process.
//!
//! Such a job has threads of its own, which share a flag. Its long loops look at that, and unwind.

use std::cell::OnceCell;
use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static FLAG: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// What a cancelled job unwinds with.
pub struct Cancelled;

/// From now on, this thread gives up its work once `flag` is set.
#[cfg(feature = "python")]
pub fn heed(flag: Arc<AtomicBool>) {
    FLAG.with(|own| drop(own.set(flag)));
}

pub fn check() {
    if FLAG.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed))) {
        // Unlike a panic, this prints nothing.
        panic::resume_unwind(Box::new(Cancelled));
    }
}
