//! What a context and its worker say to each other: a line of JSON, and then any raw bytes.
//!
//! The worker speaks first, with a [`Model`]. It answers each request with a `Result`.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::device::{Address, Allocation, Geometry, Module};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    /// The compute capability without its point.
    pub capability: u16,
    /// Where the driver was found.
    pub library: std::path::PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// So many bytes follow.
    Load(usize),
    Unload(Module),
    Variable(Module, String),
    Allocate(usize),
    Free(Address),
    /// The bytes follow.
    Write(Allocation),
    /// The bytes follow the answer.
    Read(Allocation),
    /// Apart from `Launch`, so that a slow driver is not taken for a hang.
    Prepare {
        module: Module,
        kernel: String,
        shared: u32,
        has_large_cluster: bool,
    },
    /// Of the kernel that was last prepared.
    Launch(Geometry, Vec<Vec<u8>>),
}

/// What became of a kernel that started.
#[derive(Serialize, Deserialize)]
pub enum Ending {
    Finished(Duration),
    Faulted(String),
    Hung(String),
}

pub fn send(mut to: impl Write, message: &impl Serialize, bytes: &[u8]) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    to.write_all(line.as_bytes()).and_then(|()| to.write_all(bytes))
}

/// `None` once the other side has gone.
pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<Option<T>> {
    let line = from.lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}
