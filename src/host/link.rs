//! The line to one process of the user's program: its calls come in, and it does as it is told.
//! `shim/wire.h` and `shim/calls.c` are the other side.

use std::ffi::{CStr, OsString};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use bytemuck::{bytes_of, cast_slice};
use rustc_hash::FxHashMap;

use super::call::{Record, WORDS};

pub const NAME_BYTES: usize = 64;
/// The words that a function of the program's can be given.
pub const INVOKED_WORDS: usize = 12;
/// The most that a kernel's parameters can take.
pub const MOST_PARAMETER_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
enum Order {
    Return = 1,
    Read,
    Write,
    String,
    Gather,
    Invoke,
    Symbol,
}

/// Where a symbol of the program's is looked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Program,
    StandIn,
    RealDriver,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Request {
    /// Its first byte says what kind of request it is.
    name: [u8; NAME_BYTES],
    pub thread: u64,
    /// The address that the call returns to.
    pub caller: u64,
    /// The six registers, and then the stack.
    pub words: [u64; WORDS],
}

impl Request {
    pub fn kind(&self) -> u8 {
        self.name[0]
    }

    pub fn name(&self) -> &str {
        CStr::from_bytes_until_nul(&self.name[1..])
            .ok()
            .and_then(|name| name.to_str().ok())
            .unwrap_or_default()
    }
}

pub fn padded(name: &str) -> [u8; NAME_BYTES] {
    let mut bytes = [0; NAME_BYTES];
    bytes[..NAME_BYTES - 1].iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
    bytes
}

pub struct Guest<'a> {
    input: BufReader<&'a UnixStream>,
    output: BufWriter<&'a UnixStream>,
    symbols: FxHashMap<(Scope, String), u64>,
    /// Strings that were put into its memory for good.
    strings: FxHashMap<String, u64>,
}

impl<'a> Guest<'a> {
    pub fn new(socket: &'a UnixStream) -> Self {
        let (symbols, strings) = Default::default();
        Self { input: BufReader::new(socket), output: BufWriter::new(socket), symbols, strings }
    }

    /// `None` once the process has ended.
    pub fn next_request(&mut self) -> io::Result<Option<Request>> {
        self.output.flush()?;
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let ([thread, caller], mut name) = (self.words()?, [0; NAME_BYTES]);
        self.input.read_exact(&mut name)?;
        Ok(Some(Request { name, thread, caller, words: self.words()? }))
    }

    fn words<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let mut words = [0; N];
        self.receive(bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    }

    fn receive(&mut self, into: &mut [u8]) -> io::Result<()> {
        self.output.flush()?;
        self.input.read_exact(into)
    }

    /// Takes memory only for the bytes that really come.
    fn following(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.output.flush()?;
        let came = self.input.by_ref().take(count).read_to_end(&mut bytes)?;
        if came as u64 == count { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// The file that a request is about.
    pub fn path_of(&mut self, request: &Request) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(self.following(request.words[0])?).into())
    }

    /// To such a request.
    pub fn answer(&mut self, word: u64, bytes: &[u8]) -> io::Result<()> {
        self.output.write_all(bytes_of(&word)).and_then(|()| self.output.write_all(bytes))
    }

    fn order(&mut self, order: Order, address: u64, count: u64, bytes: &[u8]) -> io::Result<()> {
        self.output.write_all(cast_slice(&[order as u64, address, count]))?;
        self.output.write_all(bytes)
    }

    /// Ends the call that is under way.
    pub fn finish(&mut self, result: u64) -> io::Result<()> {
        self.order(Order::Return, result, 0, &[])
    }

    pub fn read_into(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.order(Order::Read, address, into.len() as u64, &[])?;
        self.receive(into)
    }

    pub fn read(&mut self, address: u64, count: u64) -> io::Result<Record> {
        self.order(Order::Read, address, count, &[])?;
        self.following(count).map(Record)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.order(Order::Write, address, bytes.len() as u64, bytes)
    }

    pub fn string(&mut self, address: u64) -> io::Result<Vec<u8>> {
        self.order(Order::String, address, 0, &[])?;
        let [length] = self.words()?;
        self.following(length)
    }

    pub fn text(&mut self, address: u64) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.string(address)?).into_owned())
    }

    /// What an array of pointers leads to. The sizes come to at most [`MOST_PARAMETER_BYTES`].
    pub fn gather(&mut self, pointers: u64, sizes: &[u64]) -> io::Result<Vec<Vec<u8>>> {
        self.order(Order::Gather, pointers, sizes.len() as u64, cast_slice(sizes))?;
        sizes.iter().map(|&size| self.following(size)).collect()
    }

    pub fn invoke(&mut self, function: u64, arguments: &[u64]) -> io::Result<u64> {
        let words: [u64; INVOKED_WORDS] =
            std::array::from_fn(|n| arguments.get(n).copied().unwrap_or(0));
        self.order(Order::Invoke, function, 0, cast_slice(&words))?;
        self.words().map(|[result]| result)
    }

    /// 0 if there is none.
    pub fn symbol(&mut self, scope: Scope, name: &str) -> io::Result<u64> {
        let key = (scope, name.to_owned());
        if let Some(&address) = self.symbols.get(&key) {
            return Ok(address);
        }
        let library = match scope {
            Scope::Program => "",
            Scope::StandIn => super::stage::DRIVER,
            Scope::RealDriver => super::stage::REAL_DRIVER,
        };
        self.order(Order::Symbol, 0, 0, [library, name].map(padded).as_flattened())?;
        let [address] = self.words()?;
        Ok(*self.symbols.entry(key).or_insert(address))
    }

    /// Calls a function of its C library.
    pub fn libc(&mut self, name: &str, arguments: &[u64]) -> io::Result<u64> {
        let function = self.symbol(Scope::Program, name)?;
        self.invoke(function, arguments)
    }

    /// Puts the bytes and a zero into its heap.
    pub fn place(&mut self, bytes: &[u8]) -> io::Result<u64> {
        match self.libc("calloc", &[bytes.len() as u64 + 1, 1])? {
            0 => Err(io::ErrorKind::OutOfMemory.into()),
            address => self.write(address, bytes).map(|()| address),
        }
    }

    /// The address of a string that it can keep.
    pub fn lasting(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&address) = self.strings.get(text) {
            return Ok(address);
        }
        let address = self.place(text.as_bytes())?;
        Ok(*self.strings.entry(text.into()).or_insert(address))
    }

    /// Through its own buffer, so that the text stands between its own lines.
    pub fn print(&mut self, stream: Stream, text: &[u8]) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let variable = self.symbol(
            Scope::Program,
            if let Stream::Stdout = stream { "stdout" } else { "stderr" },
        )?;
        let (file, bytes) = (self.read(variable, 8)?.word(0), self.place(text)?);
        self.libc("fwrite", &[bytes, 1, text.len() as u64, file])?;
        self.libc("free", &[bytes]).map(drop)
    }

    /// The file that the code at that address came from.
    pub fn file_at(&mut self, code: u64) -> io::Result<Option<PathBuf>> {
        let found = self.place(&[0; size_of::<libc::Dl_info>()])?;
        self.libc("dladdr", &[code, found])?;
        let name = self.read(found, 8)?.word(0);
        // An executable is known by what it was called as, which need be no path.
        match self.real_path(name)? {
            None => self.lasting("/proc/self/exe").and_then(|own| self.real_path(own)),
            path => Ok(path),
        }
    }

    /// The absolute form of the path at that address, if there is such a file.
    pub fn real_path(&mut self, path: u64) -> io::Result<Option<PathBuf>> {
        let real @ 1.. = self.libc("realpath", &[path, 0])? else { return Ok(None) };
        let path = OsString::from_vec(self.string(real)?);
        self.libc("free", &[real]).map(|_| Some(path.into()))
    }

    /// What it has printed is not lost. It does not answer the second of these.
    pub fn end_process(&mut self, status: u8) {
        let _ = self.libc("fflush", &[0]).and_then(|_| self.libc("_exit", &[status.into()]));
    }
}
