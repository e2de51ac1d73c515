//! On a GPU: code is swapped as it is loaded, launches are watched, and the driver does the rest.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::call::Parameters;
use super::error::{HostError, Result};
use super::image::{self, Builds, GpuCode};
use super::launches::{LaunchCall, Signature};
use super::link::{Guest, Request, Scope};
use super::watcher::{BufferName, DeviceMemory, Launching, Seen, words_of};
use super::{Halt, Session, names};
use crate::container::Content;
use crate::cubin::Cubin;
use crate::device::{self, Abort, AbortKind, Address, Allocation};
use crate::isa::Arch;

const OUT_OF_RESOURCES: u32 = 701;
const NOT_SUPPORTED: u32 = 801;
/// What is read from the GPU passes through the program's heap in pieces of this size.
const SCRATCH_BYTES: usize = 1 << 20;
/// `CU_STREAM_PER_THREAD`
const THREADS_STREAM: u64 = 2;

struct Function {
    code: GpuCode,
    name: String,
    /// `None` for PTX.
    signature: Option<Signature>,
}

struct Forwarder<'a, 'g> {
    session: &'a Session<'a>,
    driver: Driver<'a, 'g>,
    gpu: Arch,
    /// Modules and libraries, by handle.
    loaded: FxHashMap<u64, GpuCode>,
    /// Functions and kernels, by handle.
    functions: FxHashMap<u64, Rc<Function>>,
    has_aborted: bool,
}

pub(super) fn serve(
    session: &Session,
    guest: &mut Guest,
    first: Request,
    gpu: Arch,
) -> Result<(), Halt> {
    let (scratch, (loaded, functions)) =
        (guest.place(&vec![0; SCRATCH_BYTES])?, Default::default());
    let driver = Driver { guest, scratch, function: 0 };
    let mut forwarder = Forwarder { session, driver, gpu, loaded, functions, has_aborted: false };
    let mut next = Some(first);
    while let Some(request) = next {
        let status = forwarder.call(&request)?;
        forwarder.driver.guest.finish(status.into())?;
        next = forwarder.driver.guest.next_request()?;
    }
    Ok(())
}

impl Forwarder<'_, '_> {
    fn call(&mut self, request: &Request) -> Result<u32, Halt> {
        let (symbol, words) = (request.name(), &request.words);
        let (name, is_per_thread) = names::without_stream_suffix(symbol);
        if let Some(call) =
            LaunchCall::of_call(name, &mut Parameters::new(words), self.driver.guest)?
        {
            let stream =
                if call.stream == 0 && is_per_thread { THREADS_STREAM } else { call.stream };
            return self.launch(request, LaunchCall { stream, ..call });
        }
        if name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad") {
            return Ok(self.load(name, *words)?);
        }
        if name == "cuGraphLaunch" {
            self.session.watcher.launching_unseen()?;
        }
        let status = self.driver.call(symbol, words)?;
        let guest = &mut *self.driver.guest;
        match name {
            _ if status != 0 => {}
            "cuGetProcAddress" | "cuGetProcAddress_v2" => self.divert(words)?,
            "cuModuleGetFunction" | "cuLibraryGetKernel" => {
                let (handle, name) = (guest.read(words[0], 8)?.word(0), guest.text(words[2])?);
                self.functions.remove(&handle);
                let function =
                    self.loaded.get(&words[1]).and_then(|code| Function::of(code, &name));
                self.functions.extend(function.map(|function| (handle, function)));
            }
            "cuLibraryGetModule" => {
                let handle = guest.read(words[0], 8)?.word(0);
                self.loaded.extend(self.loaded.get(&words[1]).cloned().map(|code| (handle, code)));
            }
            "cuKernelGetFunction" => {
                let handle = guest.read(words[0], 8)?.word(0);
                self.functions
                    .extend(self.functions.get(&words[1]).cloned().map(|own| (handle, own)));
            }
            "cuModuleUnload" | "cuLibraryUnload" => drop(self.loaded.remove(&words[0])),
            _ => {}
        }
        Ok(status)
    }

    /// Gives the program our function in place of the driver's, where we have one.
    fn divert(
        &mut self,
        &[name, result, version, flags, ..]: &[u64; super::call::WORDS],
    ) -> Result<()> {
        let guest = &mut *self.driver.guest;
        let Some(symbol) = names::exported(&guest.text(name)?, version as u32, flags) else {
            return Ok(());
        };
        let [ours, real] =
            [guest.symbol(Scope::StandIn, symbol)?, guest.symbol(Scope::RealDriver, symbol)?];
        if ours != real && guest.read(result, 8)?.word(0) != 0 {
            guest.write(result, &ours.to_le_bytes())?;
        }
        Ok(())
    }

    fn load(&mut self, name: &str, mut words: [u64; super::call::WORDS]) -> Result<u32> {
        let guest = &mut *self.driver.guest;
        let (image, from_memory) = match name {
            "cuModuleLoad" | "cuLibraryLoadFromFile" => {
                let image = image::in_file(guest, words[1])?;
                (
                    image,
                    if name == "cuModuleLoad" { "cuModuleLoadData" } else { "cuLibraryLoadData" },
                )
            }
            "cuModuleLoadFatBinary" => (Some(image::read(guest, words[1])?), "cuModuleLoadData"),
            _ => (Some(image::read(guest, words[1])?), name),
        };
        let Some(code) = image.map(|image| self.choose(&image)).transpose()?.flatten() else {
            return self.driver.call(name, &words);
        };
        let mut name = name;
        if let Some(replacement) = self.session.watcher.replace(&code)? {
            // Never freed, since the driver may have been promised that it stays.
            (name, words[1]) = (from_memory, self.driver.guest.place(&replacement)?);
        }
        let status = self.driver.call(name, &words)?;
        if status == 0 {
            self.loaded.insert(self.driver.guest.read(words[0], 8)?.word(0), code);
        }
        Ok(status)
    }

    /// What the GPU would load. `None` if the driver will find nothing either.
    fn choose(&self, image: &[u8]) -> Result<Option<GpuCode>> {
        let (builds, gpu) = (Builds::of(image)?, self.gpu);
        let cubins = gpu.best_cubins(builds.targets(Content::Cubin));
        let cubin = cubins.iter().find(|arch| arch.loads_when_changed_on(gpu));
        let ptx = gpu.best_ptx(builds.targets(Content::Ptx));
        match (cubin, ptx.first()) {
            (Some(&arch), _) => builds.take(Content::Cubin, arch).map(Some),
            (_, Some(&arch)) => builds.take(Content::Ptx, arch).map(Some),
            _ if builds.is_blank()
                || cubins.is_empty() && builds.targets(Content::LtoIr).next().is_none() =>
            {
                Ok(None)
            }
            _ => Err(HostError::NoCodeToSplit { gpu, held: builds.held() }),
        }
    }

    /// By its handle or, where the program got that some other way, by its name.
    fn function(&mut self, handle: u64) -> Result<Rc<Function>> {
        if let Some(function) = self.functions.get(&handle) {
            return Ok(function.clone());
        }
        let scratch = self.driver.scratch;
        for query in ["cuFuncGetName", "cuKernelGetName"] {
            if self.driver.call(query, &[scratch, handle])? == 0 {
                let name = self
                    .driver
                    .guest
                    .read(scratch, 8)
                    .and_then(|name| self.driver.guest.text(name.word(0)))?;
                let function = self.loaded.values().find_map(|code| Function::of(code, &name));
                return Ok(self
                    .functions
                    .entry(handle)
                    .or_insert(function.ok_or(HostError::UnseenCode)?)
                    .clone());
            }
        }
        Err(HostError::UnseenCode)
    }

    fn launch(&mut self, request: &Request, call: LaunchCall) -> Result<u32, Halt> {
        if call.function == 0 || self.has_aborted {
            return Ok(self.driver.call(request.name(), &request.words)?);
        }
        let (function, watcher, driver) =
            (self.function(call.function)?, self.session.watcher, &mut self.driver);
        driver.function = call.function;
        // What is only being captured for a graph must not be waited for.
        let is_watched = watcher.wants_details()
            && driver.call("cuStreamIsCapturing", &[call.stream, driver.scratch])? == 0
            && driver.guest.read(driver.scratch, 4)?.int(0) == 0;
        let signature = function.signature.as_ref().filter(|_| is_watched);
        let arguments =
            signature.map(|own| call.arguments(own, driver.guest)).transpose()?.flatten();
        let launch = Launching {
            code: &function.code,
            kernel: &function.name,
            geometry: call.geometry,
            arguments: arguments.as_deref(),
        };
        if is_watched {
            driver.call("cuStreamSynchronize", &[call.stream])?;
        }
        watcher.before(&launch, driver)?;
        let status = driver.call(request.name(), &request.words)?;
        if status == OUT_OF_RESOURCES && call.geometry.block.count() <= function.most_threads() {
            return Err(HostError::Outgrown { kernel: function.name.clone() }.into());
        } else if status != 0 {
            return Ok(status);
        }
        let mut seen = Seen::default();
        if is_watched && let failure @ 1.. = driver.call("cuStreamSynchronize", &[call.stream])? {
            self.has_aborted = true;
            let message =
                format!("{} on the GPU: it faulted with CUDA error {failure}", function.name);
            watcher.aborted(Abort { kind: AbortKind::Fault, message, limit: None });
            return Ok(status);
        }
        for (position, _, word) in words_of(arguments.as_deref().unwrap_or_default()) {
            let Some(Allocation { address, size }) = driver.allocation_at(word)? else { continue };
            if seen.written.iter().all(|(_, range)| range.start != address.0) {
                seen.written
                    .push((BufferName::Argument(position), address.0..address.0 + size as u64));
            }
        }
        if watcher.after(&launch, seen, driver)?.is_break() { Err(Halt::Ended) } else { Ok(status) }
    }
}

impl Function {
    /// In a block, for the code as the program has it. 0 if that is not known.
    fn most_threads(&self) -> u64 {
        let Ok(cubin) = Cubin::parse(&self.code.bytes) else { return 0 };
        device::kernel_named(&cubin, &self.name).map_or(0, |own| device::most_threads(own).0.into())
    }

    fn of(code: &GpuCode, name: &str) -> Option<Rc<Self>> {
        let signature = match Cubin::parse(&code.bytes) {
            Ok(cubin) => Some(Signature::of(cubin.code().iter().find(|own| own.name == name)?)),
            Err(_) => memchr::memmem::find(&code.bytes, name.as_bytes()).map(|_| None)?,
        };
        Some(Rc::new(Self { code: code.clone(), name: name.into(), signature }))
    }
}

/// The real one, in the program's process.
struct Driver<'a, 'g> {
    guest: &'a mut Guest<'g>,
    scratch: u64,
    /// That is being launched.
    function: u64,
}

impl Driver<'_, '_> {
    fn call(&mut self, name: &str, arguments: &[u64]) -> Result<u32> {
        Ok(match self.guest.symbol(Scope::RealDriver, name)? {
            0 => NOT_SUPPORTED,
            function => self.guest.invoke(function, arguments)? as u32,
        })
    }

    /// The answer of a call that gives an address and a size through its first two arguments.
    fn range(&mut self, name: &str, rest: [u64; 2]) -> Result<Option<Allocation>> {
        if self.call(name, &[self.scratch, self.scratch + 8, rest[0], rest[1]])? != 0 {
            return Ok(None);
        }
        let [address, size] = self.guest.read(self.scratch, 16)?.words(0);
        Ok(Some(Allocation { address: Address(address), size: size as usize }))
    }
}

impl DeviceMemory for Driver<'_, '_> {
    fn allocation_at(&mut self, address: Address) -> Result<Option<Allocation>> {
        // Most words are plainly no addresses, and each question takes microseconds.
        const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 49;
        if !ADDRESSES.contains(&address.0) {
            return Ok(None);
        }
        match self.range("cuMemGetAddressRange_v2", [address.0, 0])? {
            None => self.range("cuMemGetAddressRange_v2", [address.0 - 1, 0]),
            found => Ok(found),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Option<Allocation>> {
        let (name, scratch, function) = (self.guest.lasting(name)?, self.scratch, self.function);
        for (owner, lookup) in [
            ("cuFuncGetModule", "cuModuleGetGlobal_v2"),
            ("cuKernelGetLibrary", "cuLibraryGetGlobal"),
        ] {
            if self.call(owner, &[scratch, function])? == 0 {
                let handle = self.guest.read(scratch, 8)?.word(0);
                return self.range(lookup, [handle, name]);
            }
        }
        Err(HostError::Driver { call: "cuFuncGetModule", status: NOT_SUPPORTED })
    }

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<()> {
        const COPY: &str = "cuMemcpyDtoH_v2";
        for (piece, from) in
            into.chunks_mut(SCRATCH_BYTES).zip((address.0..).step_by(SCRATCH_BYTES))
        {
            match self.call(COPY, &[self.scratch, from, piece.len() as u64])? {
                0 => self.guest.read_into(self.scratch, piece)?,
                status => return Err(HostError::Driver { call: COPY, status }),
            }
        }
        Ok(())
    }
}
