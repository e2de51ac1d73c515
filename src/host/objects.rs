//! The program's executables and libraries: where they hold a static runtime.

use std::fs::File;
use std::path::Path;

use goblin::elf::Elf;
use memmap2::Mmap;

use super::error::HostError;
use super::link::padded;
use super::names;

/// A runtime holds this message, with or without its symbols.
const RUNTIME_MARK: &[u8] = b"CUDA driver version is insufficient";
const CLOSED_LIBRARIES: [&str; 10] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvjpeg",
];

fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: the program runs from this file, and would fare no better if it changed.
    #[expect(unsafe_code)]
    unsafe {
        Mmap::map(&File::open(path).ok()?).ok()
    }
}

/// What `shim/audit.c` is to patch: for each function its address in the file and its name, by address.
pub fn patches(path: &Path, is_our_library: bool) -> Vec<Vec<u8>> {
    let Some(bytes) = map(path) else { return Vec::new() };
    let Ok(elf) = Elf::parse(&bytes) else { return Vec::new() };
    let functions = elf.syms.iter().filter(|symbol| symbol.is_function() && symbol.st_shndx != 0);
    let named =
        functions.filter_map(|symbol| Some((symbol.st_value, elf.strtab.get_at(symbol.st_name)?)));
    let is_wanted = |name: &str| match is_our_library {
        true => name == "unfuse_enter",
        false => name.trim_start_matches('_').starts_with("cuda") && names::is_known(name),
    };
    let mut functions: Vec<_> = named.filter(|(_, name)| is_wanted(name)).collect();
    functions.sort_unstable();
    let has = |wanted| functions.iter().any(|&(_, name)| name == wanted);
    let kind = match () {
        () if is_our_library => '>',
        // Else it only has functions of the same names, as a tracer does.
        () if !has("__cudaRegisterFatBinary") => return Vec::new(),
        () if has("cudaGetDeviceProperties_v2") => '2',
        () if has("__cudaGetKernel") => '3',
        () => return Vec::new(),
    };
    let patch = |(address, name): &(u64, &str)| {
        [&address.to_le_bytes()[..], &padded(&format!("{kind}{name}"))].concat()
    };
    functions.iter().map(patch).collect()
}

/// Why a file that asks for the driver's private tables cannot do without them. NVRTC and nvJitLink can.
pub fn needs_real_driver(path: &Path) -> Option<HostError> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if CLOSED_LIBRARIES.iter().any(|library| name.starts_with(library)) {
        return Some(HostError::ClosedLibrary(name.into_owned().into()));
    }
    let is_runtime =
        map(path).is_none_or(|bytes| memchr::memmem::find(&bytes, RUNTIME_MARK).is_some());
    is_runtime.then(|| HostError::ClosedRuntime(path.into()))
}
