//! Modules, kernels and variables: those that the runtime registers, and those that the driver loads.

use std::cmp::Reverse;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::kernels::Function;
use super::status::{Refused, Served, Status, ensure};
use super::{Process, can_present};
use crate::container::Content;
use crate::device::{Allocation, Context, Module};
use crate::emu::Reach;
use crate::host::call::Parameters;
use crate::host::image::{self, Builds};
use crate::host::link::Request;
use crate::host::{GpuCode, HostError};
use crate::isa::Arch;

/// For a program that has no code yet, and may well compile some for whatever GPU it finds.
const USUAL_GPU: Arch = Arch::sm(80);

pub fn is_registration(name: &str) -> bool {
    name.starts_with("__cudaRegister") || name.starts_with("__cudaUnregister")
}

#[derive(Clone)]
pub struct Loaded {
    pub module: Module,
    /// As the program has it.
    pub code: GpuCode,
}

struct Image {
    /// Of a fatbin's wrapper, for one that is loaded when first needed.
    wrapper: u64,
    loaded: Option<Loaded>,
    /// Where the host's pointer to each `__managed__` variable is, and its name.
    managed: Vec<(u64, u64)>,
    /// By name, the handles that the driver has given out.
    functions: FxHashMap<String, u64>,
}

/// Nothing is read from the program until it is used, as some register tens of thousands of kernels.
#[derive(Default)]
pub struct Registry {
    images: FxHashMap<u64, Image>,
    /// The handles of the registered ones, in order.
    fatbins: Vec<u64>,
    /// By the host's address for a kernel or a variable: its image, and the address of its name.
    names: FxHashMap<u64, (u64, u64)>,
    /// By handle, which for a registered kernel is the host's address.
    functions: FxHashMap<u64, (u64, Rc<Function>)>,
    variables: FxHashMap<u64, (u64, Allocation)>,
}

impl Registry {
    pub fn register(&mut self, request: &Request) {
        let [handle, host, _, name, ..] = request.words;
        match request.name() {
            "__cudaRegisterFatBinary" => {
                let (wrapper, handle) = (handle, host);
                self.fatbins.push(handle);
                self.images.insert(handle, Image::new(wrapper, None));
            }
            "__cudaRegisterFunction" | "__cudaRegisterVar" => {
                self.names.insert(host, (handle, name));
            }
            "__cudaRegisterManagedVar" => self
                .images
                .get_mut(&handle)
                .into_iter()
                .for_each(|own| own.managed.push((host, name))),
            "__cudaUnregisterFatBinary" => {
                self.forget(handle);
                self.images.remove(&handle);
                self.fatbins.retain(|&own| own != handle);
                self.names.retain(|_, (image, _)| *image != handle);
            }
            _ => {}
        }
    }

    /// All that was found in an image.
    fn forget(&mut self, handle: u64) {
        self.functions.retain(|_, (image, _)| *image != handle);
        self.variables.retain(|_, (image, _)| *image != handle);
    }
}

impl Image {
    fn new(wrapper: u64, loaded: Option<Loaded>) -> Self {
        Self { wrapper, loaded, managed: Vec::new(), functions: FxHashMap::default() }
    }
}

/// The newest before sm_90 or else the oldest, as most of what the emulator lacks came with those.
fn best_emulated(builds: &Builds) -> Option<Arch> {
    builds
        .targets(Content::Cubin)
        .filter(|&arch| can_present(arch))
        .max_by_key(|arch| (arch.number() < 90, Reverse(arch.number().max(89)), *arch))
}

impl Process<'_, '_> {
    /// The GPU that the program sees, which the first of its fatbins with code decides.
    pub(super) fn presented(&mut self) -> Served<Arch> {
        for n in 0..self.code.fatbins.len() {
            if self.arch.is_some() {
                break;
            }
            let image = image::read(self.guest, self.code.images[&self.code.fatbins[n]].wrapper)?;
            let builds = Builds::of(&image).ok().filter(|builds| !builds.is_blank());
            self.arch = builds.as_ref().and_then(best_emulated).map(|arch| Arch::sm(arch.number()));
        }
        Ok(*self.arch.get_or_insert(USUAL_GPU))
    }

    fn load(&mut self, image: &[u8], variables: Reach) -> Served<Loaded> {
        let builds = match Builds::of(image) {
            Err(error) if !error.is_unsupported() => return Err(Status::InvalidImage.into()),
            builds => builds?,
        };
        let gpu = self.presented()?;
        // A library that comes later may be built for another GPU than the first code was.
        let fitting = gpu.best_cubins(builds.targets(Content::Cubin)).first().copied();
        let arch = fitting.or(best_emulated(&builds).filter(|_| self.wanted_arch.is_none()));
        let arch =
            arch.ok_or_else(|| HostError::NoCode { gpu: self.wanted_arch, held: builds.held() })?;
        let code = builds.take(Content::Cubin, arch)?;
        let replacement = self.session.watcher.replace(&code)?;
        let module =
            self.machine.load_with(replacement.as_deref().unwrap_or(&code.bytes), variables)?;
        self.share_new_memory().map(|()| Loaded { module, code })
    }

    fn loaded(&mut self, handle: u64) -> Served<Loaded> {
        let image = self.code.images.get(&handle).ok_or(Status::InvalidHandle)?;
        if let Some(loaded) = &image.loaded {
            return Ok(loaded.clone());
        }
        let variables = if image.managed.is_empty() { Reach::Device } else { Reach::Shared };
        let image = image::read(self.guest, image.wrapper)?;
        let loaded = self.load(&image, variables)?;
        self.code.images.entry(handle).and_modify(|image| image.loaded = Some(loaded.clone()));
        Ok(loaded)
    }

    fn variable_in(&mut self, handle: u64, name: u64) -> Served<Option<Allocation>> {
        let (loaded, name) = (self.loaded(handle)?, self.guest.text(name)?);
        Ok(self.machine.variable(loaded.module, &name)?)
    }

    pub(super) fn place_managed_variables(&mut self, handle: u64) -> Served {
        for (pointer, name) in
            self.code.images.get(&handle).map_or(Vec::new(), |image| image.managed.clone())
        {
            let variable = self
                .variable_in(handle, name)?
                .ok_or(Refused::Unserved("for a variable that its code lacks"))?;
            self.give(pointer, variable.address.0)?;
            // The program names it by that address from now on.
            self.code.variables.insert(variable.address.0, (handle, variable));
        }
        Ok(())
    }

    /// They are loaded afresh when next needed, unless the program holds pointers into them.
    pub(super) fn unload_registered(&mut self) -> Served {
        for handle in self.code.fatbins.clone() {
            let image = self.code.images.get_mut(&handle).filter(|image| image.managed.is_empty());
            if let Some(loaded) = image.and_then(|image| image.loaded.take()) {
                self.code.forget(handle);
                self.machine.unload(loaded.module)?;
            }
        }
        Ok(())
    }

    pub(super) fn registered_variable(&mut self, host: u64) -> Served<Allocation> {
        if let Some(&(_, variable)) = self.code.variables.get(&host) {
            return Ok(variable);
        }
        let (handle, name) = *self.code.names.get(&host).ok_or(Status::InvalidSymbol)?;
        let variable = self.variable_in(handle, name)?.ok_or(Status::InvalidSymbol)?;
        self.code.variables.insert(host, (handle, variable));
        Ok(variable)
    }

    /// By a handle of the driver's or of the runtime's, or by the host's address for it.
    pub(super) fn function(&mut self, handle: u64) -> Served<Rc<Function>> {
        if let Some((_, function)) = self.code.functions.get(&handle) {
            return Ok(function.clone());
        }
        let absent = if self.interface == super::Interface::Driver {
            Status::InvalidHandle
        } else {
            Status::InvalidFunction
        };
        let (image, name) = *self.code.names.get(&handle).ok_or(absent)?;
        let name = self.guest.text(name)?;
        Ok(self.add_function(handle, image, &name)?.ok_or(absent)?)
    }

    fn add_function(
        &mut self,
        handle: u64,
        image: u64,
        name: &str,
    ) -> Served<Option<Rc<Function>>> {
        let loaded = self.loaded(image)?;
        let function =
            Function::new(self.machine.cubin(loaded.module)?, loaded, name)?.map(Rc::new);
        self.code.functions.extend(function.clone().map(|function| (handle, (image, function))));
        Ok(function)
    }

    fn load_for_program(&mut self, result: u64, image: &[u8]) -> Served {
        self.flush_printed()?;
        // Its `__managed__` variables are not known, so all are where the program can reach them.
        let (loaded, handle) = (self.load(image, Reach::Shared)?, self.new_handle());
        self.code.images.insert(handle, Image::new(0, Some(loaded)));
        self.give(result, handle)
    }

    pub(super) fn code_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        match name {
            "cudaGetSymbolAddress" | "cudaGetSymbolSize" => {
                let (result, Allocation { address, size }) =
                    (p.word(), self.registered_variable(p.word())?);
                self.give(result, if name.ends_with("Size") { size as u64 } else { address.0 })
            }
            // One handle serves as a kernel and as a function, and one as a library and as a module.
            "__cudaGetKernel" | "cudaGetKernel" | "cudaGetFuncBySymbol" | "cuKernelGetFunction" => {
                let [result, handle] = p.words();
                let is_known = self.code.names.contains_key(&handle)
                    || self.code.functions.contains_key(&handle);
                ensure(is_known, Status::InvalidFunction).and_then(|()| self.give(result, handle))
            }
            "cuLibraryGetModule" => {
                let [result, handle] = p.words();
                self.loaded(handle).and_then(|_| self.give(result, handle))
            }
            "cuFuncGetModule" | "cuKernelGetLibrary" => {
                let [result, handle] = p.words();
                self.function(handle)
                    .and_then(|_| self.give(result, self.code.functions[&handle].0))
            }
            "cuModuleLoadData"
            | "cuModuleLoadDataEx"
            | "cuModuleLoadFatBinary"
            | "cuLibraryLoadData"
            | "cudaLibraryLoadData" => {
                let [result, address] = p.words();
                ensure(address != 0, Status::InvalidValue)?;
                let image = image::read(self.guest, address)?;
                self.load_for_program(result, &image)
            }
            "cuModuleLoad" | "cuLibraryLoadFromFile" | "cudaLibraryLoadFromFile" => {
                let (result, image) = (p.word(), image::in_file(self.guest, p.word())?);
                self.load_for_program(result, &image.ok_or(Status::FileNotFound)?)
            }
            "cuModuleUnload" | "cuLibraryUnload" | "cudaLibraryUnload" => {
                let handle = p.word();
                let loaded = self.loaded(handle)?;
                self.flush_printed()?;
                self.code.forget(handle);
                self.code.images.remove(&handle);
                for (address, size) in self.machine.shared_sections(loaded.module)? {
                    self.guest.libc("munmap", &[address, size])?;
                }
                Ok(self.machine.unload(loaded.module)?)
            }
            "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel" => {
                let ([result, image], name) = (p.words(), self.guest.text(p.word())?);
                let fresh = self.new_handle();
                let functions =
                    &mut self.code.images.get_mut(&image).ok_or(Status::InvalidHandle)?.functions;
                let handle = *functions.entry(name.clone()).or_insert(fresh);
                if !self.code.functions.contains_key(&handle) {
                    self.add_function(handle, image, &name)?.ok_or(Status::NotFound)?;
                }
                self.give(result, handle)
            }
            "cuModuleGetGlobal_v2"
            | "cuLibraryGetGlobal"
            | "cudaLibraryGetGlobal"
            | "cuLibraryGetManaged"
            | "cudaLibraryGetManaged" => {
                let [address, size, image, name] = p.words();
                let variable = self.variable_in(image, name)?.ok_or(Status::NotFound)?;
                self.offer(address, variable.address.0)
                    .and_then(|()| self.offer(size, variable.size as u64))
            }
            "cuModuleGetLoadingMode" => self.give(p.word(), 2u32),
            _ => Err(Refused::Elsewhere),
        }
    }
}
