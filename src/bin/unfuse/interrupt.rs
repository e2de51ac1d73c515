//! Ends the command on a signal, with no temporary file and no child process left.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use crate::cli::children;

pub const SIGNALS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const EXIT_STATUS: i32 = 130;

static UNDER_WAY: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// `last` runs once the children have ended and the temporary files are gone.
pub fn watch(last: fn()) -> io::Result<()> {
    children::note_inherited();
    // A write past `ulimit -f` then fails as one to a full disk does.
    if !is_ignored(SIGXFSZ) {
        flag::register(SIGXFSZ, Arc::default())?;
    }
    let heeded = Vec::from_iter(SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)));
    let mut signals = Signals::new(&heeded)?;
    for signal in heeded {
        flag::register(signal, UNDER_WAY.clone())?;
    }
    thread::Builder::new().spawn(move || {
        signals.forever().next();
        UNDER_WAY.store(true, Ordering::SeqCst);
        unfuse::halt_jobs();
        children::stop_all();
        unfuse::remove_unfinished_outputs(|| {
            last();
            std::process::exit(EXIT_STATUS)
        });
    })?;
    Ok(())
}

/// Never returns if an interrupt is under way: what a job found since then means nothing.
pub fn give_way() {
    while UNDER_WAY.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// As `nohup` has SIGHUP, and a script's background jobs have SIGINT.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads the old.
    #[expect(unsafe_code)]
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
