//! Runs a user's program, and serves its CUDA calls from the emulator or passes them on to a GPU.
//!
//! The program gets small libraries (`shim`) that hand each call over a socket to a thread of ours,
//! which reaches back into its memory through the same socket. `docs/programs.md` says what is served.
//! It knows nothing of splitting: a [`Watcher`] says what code to load.

mod call;
mod emulated;
mod error;
mod forwarded;
mod image;
mod journal;
mod launches;
mod link;
mod names;
mod objects;
mod python;
mod stage;
mod watcher;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

pub use error::HostError;
pub use image::{CodeKey, GpuCode};
pub use journal::{Intent, Journal};
pub use watcher::{BufferName, DeviceMemory, Launching, Seen, Watcher, Writer};

use crate::emu::Emulator;
use crate::gpu::Gpu;
use crate::isa::Arch;
use error::Result;
use link::Guest;
use stage::Stage;

/// The status of a process that we end.
const STOPPED: u8 = 3;

/// What runs a program's kernels.
#[derive(Clone, Copy)]
pub enum Platform<'a> {
    /// With the GPU that it is to present, or else one that the program's code fits.
    Emulator(&'a Emulator, Option<Arch>),
    Gpu(&'a Gpu),
}

/// Why a process is not served any further.
enum Halt {
    Failed(HostError),
    /// A kernel hangs, or the watcher has seen enough.
    Ended,
}

impl<E: Into<HostError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// One run of a program, with all the processes that it starts.
struct Session<'a> {
    stage: Stage,
    platform: Platform<'a>,
    watcher: &'a dyn Watcher,
    journal: Option<&'a Journal>,
    /// The first, after which every process that calls CUDA is ended.
    halt: Mutex<Option<Halt>>,
    was_entered: AtomicBool,
    /// How many allocations its processes have made.
    allocations: AtomicU64,
}

/// `wait` starts the command and waits for it. With a journal, that is told of each file that changes.
pub fn run<T>(
    command: &mut Command,
    platform: Platform,
    watcher: &dyn Watcher,
    journal: Option<&Journal>,
    wait: impl FnOnce(&mut Command) -> io::Result<T>,
) -> Result<T> {
    let real_driver = match platform {
        Platform::Emulator(_, Some(arch)) if !emulated::can_present(arch) => {
            return Err(HostError::Arch(arch));
        }
        Platform::Emulator(..) => None,
        Platform::Gpu(gpu) => Some(gpu.driver()),
    };
    let stage = Stage::new(real_driver, journal.is_some())?;
    stage.enter(command);
    python::enter(command, &stage.path, real_driver.is_none());
    let (halt, was_entered, allocations) = Default::default();
    let session = Session { stage, platform, watcher, journal, halt, was_entered, allocations };
    let is_over = AtomicBool::new(false);
    let ending = thread::scope(|scope| {
        let (session, is_over) = (&session, &is_over);
        scope.spawn(move || {
            let mut open = Vec::<Weak<UnixStream>>::new();
            for socket in session
                .stage
                .listener
                .incoming()
                .take_while(|_| !is_over.load(Ordering::SeqCst))
                .flatten()
            {
                let socket = Arc::new(socket);
                open.retain(|socket| socket.strong_count() > 0);
                open.push(Arc::downgrade(&socket));
                scope.spawn(move || session.serve(&socket));
            }
            // Of processes that the program left running.
            open.iter()
                .filter_map(Weak::upgrade)
                .for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        });
        let ending = wait(command);
        is_over.store(true, Ordering::SeqCst);
        session.stage.knock().and(ending)
    });
    let ending = ending
        .map_err(|error| HostError::Spawn { program: command.get_program().into(), error })?;
    match session.halt.into_inner().expect("no thread panics") {
        Some(Halt::Failed(error)) => Err(error),
        _ if !session.was_entered.into_inner() => Err(HostError::NotEntered),
        _ => Ok(ending),
    }
}

impl Session<'_> {
    fn serve(&self, socket: &UnixStream) {
        let mut guest = Guest::new(socket);
        match self.converse(&mut guest) {
            // A process that dies is the program's own affair, which its status shows.
            Ok(()) | Err(Halt::Failed(HostError::Link(_))) => {}
            Err(halt) => {
                self.record(halt);
                guest.end_process(STOPPED);
            }
        }
    }

    fn record(&self, halt: Halt) {
        self.halt.lock().expect("no thread panics").get_or_insert(halt);
    }

    fn converse(&self, guest: &mut Guest) -> Result<(), Halt> {
        let Some(first) = guest.next_request()? else { return Ok(()) };
        if first.kind() == b'o' {
            self.was_entered.store(true, Ordering::Relaxed);
            let path = guest.path_of(&first)?;
            let is_ours = path == self.stage.path.join(stage::CALLS);
            let is_wanted = matches!(self.platform, Platform::Emulator(..));
            let patches = if is_wanted { objects::patches(&path, is_ours) } else { Vec::new() };
            guest.answer(patches.len() as u64, &patches.concat())?;
        } else if let Some(intent) = Intent::of(first.kind()) {
            let path = guest.path_of(&first)?;
            let noted = self.journal.map_or(Ok(()), |journal| journal.note(intent, &path));
            let refusal = noted.err().map(|error| self.record(error.into()));
            guest.answer(refusal.is_some().into(), &[])?;
        } else if self.halt.lock().expect("no thread panics").is_some() {
            // It takes orders only once it waits for a call's result.
            let mut request = Some(first);
            while request.is_some_and(|request| emulated::is_registration(request.name())) {
                request = guest.next_request()?;
            }
            return Err(Halt::Ended);
        } else {
            return match self.platform {
                Platform::Emulator(emulator, arch) => {
                    emulated::serve(self, guest, first, emulator, arch)
                }
                Platform::Gpu(gpu) => forwarded::serve(self, guest, first, gpu.arch()),
            };
        }
        Ok(guest.next_request().map(drop)?)
    }
}
