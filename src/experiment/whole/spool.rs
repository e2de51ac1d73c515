//! Lists that are kept on disk, so that memory does not grow with the number of launches.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Its file has no name, and so cannot be left behind.
pub struct Spool<T>(BufWriter<File>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?), PhantomData))
    }

    pub fn push(&mut self, item: &T) -> io::Result<()> {
        Ok(serde_json::to_writer(&mut self.0, item)?)
    }

    /// What was pushed can be read only after this.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    pub fn items(&self) -> impl Iterator<Item = io::Result<T>> + Send
    where
        T: Send,
    {
        let reader = BufReader::new(Cursor { file: self.0.get_ref(), at: 0 });
        serde_json::Deserializer::from_reader(reader).into_iter().map(|item| Ok(item?))
    }
}

struct Cursor<'a> {
    file: &'a File,
    at: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(into, self.at).inspect(|&count| self.at += count as u64)
    }
}
