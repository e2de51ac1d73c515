//! NumPy's arrays and scalars as the arguments of a launch. They come as the bytes of `.npy` files, and
//! so are read by the same rules.

use anyhow::Context;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::launch::{Argument, Buffer, Launch, LaunchError, check_total};

/// The position of an argument or a symbol, or of the argument that a reference is for.
#[derive(FromPyObject)]
pub struct Given {
    pub position: usize,
    npy: PyBackedBytes,
    by_value: bool,
}

impl Given {
    pub fn buffer(&self) -> crate::Result<Buffer> {
        Ok(Buffer::from_npy(&self.npy)?)
    }

    fn argument(&self) -> crate::Result<Argument> {
        let buffer = self.buffer()?;
        Ok(if self.by_value { Argument::Value(buffer.into()) } else { Argument::Buffer(buffer) })
    }
}

#[derive(FromPyObject)]
pub struct Arrays {
    args: Vec<Given>,
    symbols: Vec<Given>,
    pub references: Vec<Given>,
}

impl Arrays {
    /// Puts them in place of the stand-ins that the flags gave.
    pub fn fill(&self, launch: &mut Launch) -> anyhow::Result<()> {
        for given in &self.args {
            let place = || format!("argument {}", given.position);
            *launch.args.get_mut(given.position).with_context(place)? =
                given.argument().with_context(place)?;
        }
        for given in &self.symbols {
            let symbol = launch.symbols.get_mut(given.position).context("no such symbol")?;
            symbol.content = given.argument().with_context(|| format!("symbol {}", symbol.name))?;
        }
        let sizes = launch.buffers().map(|(_, buffer)| buffer.bytes().len());
        Ok(check_total(sizes).map_err(<crate::Error as From<LaunchError>>::from)?)
    }
}
