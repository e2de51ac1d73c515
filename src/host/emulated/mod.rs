//! One process's CUDA, served by the emulator. The runtime and the driver share one state.
//!
//! Work is done at once, in the order in which it is given, which is one of the orders that
//! streams allow. Each file serves one area of the interface.

mod arrays;
mod code;
mod contexts;
mod copies;
mod graph;
mod graphs;
mod kernels;
mod memory;
mod nodes;
mod pool;
mod properties;
mod status;
mod streams;
mod tensor_maps;
mod textures;

use bytemuck::NoUninit;
use rustc_hash::FxHashMap;

pub use code::is_registration;
use status::{Refused, Served, Status};

use super::call::Parameters;
use super::link::{Guest, Request, Stream as Output};
use super::{Halt, HostError, Session, names};
use crate::device::Device;
use crate::emu::{Emulator, Machine};
use crate::isa::Arch;

pub fn can_present(arch: Arch) -> bool {
    Emulator::default().supports(arch)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interface {
    Runtime12,
    Runtime13,
    Driver,
}

/// What each of the program's threads has of its own.
#[derive(Default)]
struct ThreadState {
    last_error: Status,
    /// The top is current.
    contexts: Vec<u64>,
    /// Made when first used.
    stream: u64,
    capture_mode: u32,
}

struct Process<'a, 'g> {
    session: &'a Session<'a>,
    guest: &'a mut Guest<'g>,
    machine: Machine<'a>,
    /// What the user asked it to present.
    wanted_arch: Option<Arch>,
    arch: Option<Arch>,
    /// These four are of the call that is under way.
    interface: Interface,
    thread: u64,
    is_per_thread: bool,
    caller: u64,
    threads: FxHashMap<u64, ThreadState>,
    /// From a kernel that faulted. Nearly every call returns it from then on.
    sticky: Option<Status>,
    /// By kernels, and not yet handed to the program.
    printed: Vec<u8>,
    handles: u64,
    contexts: contexts::Contexts,
    code: code::Registry,
    memory: memory::Blocks,
    streams: streams::Streams,
    graphs: graphs::Graphs,
    arrays: arrays::Arrays,
    origins: textures::Origins,
}

type Area<'a, 'g> = fn(&mut Process<'a, 'g>, &str, &mut Parameters) -> Served;

pub(super) fn serve(
    session: &Session,
    guest: &mut Guest,
    first: Request,
    emulator: &Emulator,
    wanted_arch: Option<Arch>,
) -> Result<(), Halt> {
    let progress = |done, blocks| session.watcher.progress(done, blocks);
    let (threads, printed, contexts, code, memory, streams, graphs) = Default::default();
    let (arrays, origins) = Default::default();
    #[rustfmt::skip]
    let mut process = Process {
        session, guest, machine: Machine::for_program(emulator, &progress), wanted_arch, arch: wanted_arch,
        interface: Interface::Driver, thread: 0, is_per_thread: false, caller: 0,
        threads, sticky: None, printed, handles: 0, contexts, code, memory, streams, graphs,
        arrays, origins,
    };
    let mut next = Some(first);
    while let Some(request) = next {
        if is_registration(request.name()) {
            process.code.register(&request);
        } else {
            let result = process.call(&request)?;
            process.guest.finish(result)?;
        }
        next = process.guest.next_request()?;
    }
    Ok(())
}

impl<'a, 'g> Process<'a, 'g> {
    fn call(&mut self, request: &Request) -> Result<u64, Halt> {
        let (name, parameters);
        (name, self.is_per_thread) = names::without_stream_suffix(request.name());
        (self.thread, self.caller, parameters) =
            (request.thread, request.caller, Parameters::new(&request.words));
        self.interface = match request.kind() {
            b'2' => Interface::Runtime12,
            b'3' => Interface::Runtime13,
            _ => Interface::Driver,
        };
        let answer = match self.special_call(name, &mut parameters.clone()) {
            Err(Refused::Elsewhere) => self.plain_call(name, &parameters).map(|()| 0),
            answer => answer,
        };
        let call = || request.name().to_owned();
        match answer {
            Ok(result) => Ok(result),
            Err(Refused::With(status)) => {
                if self.interface != Interface::Driver {
                    self.own().last_error = status;
                }
                Ok(status as u64)
            }
            Err(Refused::Elsewhere) => Err(HostError::NotServed { call: call() }.into()),
            Err(Refused::Unserved(detail)) => {
                Err(HostError::NotServedSo { call: call(), detail }.into())
            }
            Err(Refused::Halt(halt)) => {
                self.flush_printed()?;
                Err(halt)
            }
        }
    }

    /// Those that give no status, or one that is not their own.
    fn special_call(&mut self, name: &str, p: &mut Parameters) -> Served<u64> {
        const LAST_CODE: u32 = 999;
        Ok(match name {
            "cudaGetLastError" => {
                self.sticky.unwrap_or(std::mem::take(&mut self.own().last_error)) as u64
            }
            "cudaPeekAtLastError" => self.sticky.unwrap_or(self.own().last_error) as u64,
            "cudaGetErrorName" | "cudaGetErrorString" | "cuGetErrorName" | "cuGetErrorString" => {
                let (code, in_driver) = (p.int(), self.interface == Interface::Driver);
                let text = match status::describe(code, in_driver) {
                    Some((own, _)) if name.ends_with("Name") => own,
                    Some((_, text)) => text,
                    None if code <= LAST_CODE => {
                        return Err(Refused::Unserved("for an error that no call gave"));
                    }
                    None if in_driver => {
                        return self.give(p.word(), 0u64).and(Err(Status::InvalidValue.into()));
                    }
                    None => "unrecognized error code",
                };
                let text = self.guest.lasting(text)?;
                if in_driver { self.give(p.word(), text).map(|()| 0)? } else { text }
            }
            // Its result is a struct of its five arguments, for which the caller gives the room.
            "cudaCreateChannelDesc" => {
                let result = p.word();
                self.give(result, [(); 5].map(|()| p.int())).map(|()| result)?
            }
            "__cudaInitModule" => self.place_managed_variables(p.word()).map(|()| 1)?,
            _ => return Err(Refused::Elsewhere),
        })
    }

    fn plain_call(&mut self, name: &str, parameters: &Parameters) -> Served {
        let without_context: [Area<'a, 'g>; 3] =
            [Self::contexts_call, Self::properties_call, Self::tensor_maps_call];
        let in_context: [Area<'a, 'g>; 9] = [
            Self::kernels_call,
            Self::copies_call,
            Self::memory_call,
            Self::pool_call,
            Self::streams_call,
            Self::code_call,
            Self::graphs_call,
            Self::arrays_call,
            Self::textures_call,
        ];
        let first_of = |this: &mut Self, areas: &[Area<'a, 'g>]| {
            let mut answers = areas.iter().map(|area| area(this, name, &mut parameters.clone()));
            answers
                .find(|answer| !matches!(answer, Err(Refused::Elsewhere)))
                .unwrap_or(Err(Refused::Elsewhere))
        };
        self.require_start(name)?;
        match first_of(self, &without_context) {
            Err(Refused::Elsewhere) => {}
            answer => return answer,
        }
        self.require_context(name)?;
        first_of(self, &in_context)
    }

    fn own(&mut self) -> &mut ThreadState {
        self.threads.entry(self.thread).or_default()
    }

    /// It looks like a pointer, and is the same in every run.
    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        (0x1fff << 32) + 16 * self.handles
    }

    /// Writes a result to where the program wants it.
    fn give<T: NoUninit>(&mut self, to: u64, value: T) -> Served {
        status::ensure(to != 0, Status::InvalidValue)?;
        Ok(self.guest.write(to, bytemuck::bytes_of(&value))?)
    }

    /// The same for a result that the program need not want.
    fn offer<T: NoUninit>(&mut self, to: u64, value: T) -> Served {
        if to == 0 { Ok(()) } else { self.give(to, value) }
    }

    /// NVIDIA's driver does this at a launch, a wait, a blocking copy and a callback.
    fn flush_printed(&mut self) -> std::io::Result<()> {
        self.guest.print(Output::Stdout, &std::mem::take(&mut self.printed))
    }

    /// Ends a call that waits for the device, and so learns of a fault.
    fn synchronised(&mut self) -> Served {
        self.flush_printed()?;
        self.sticky.map_or(Ok(()), |status| Err(status.into()))
    }
}
