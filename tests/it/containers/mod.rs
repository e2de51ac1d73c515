//! Fatbins, host files and builds: what is split still links and runs, and holds the new code.

mod builds;
mod hosts;
mod stand_in;
mod toolkit;
pub mod workshop;
