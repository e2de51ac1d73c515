//! Whether a launch suits a kernel and a GPU.

use super::buffer::check_total;
use super::{Argument, Launch};
use crate::cubin::{Code, Cubin};
use crate::error::{Error, Result};
use crate::isa::Arch;

const POINTER_SIZE: usize = 8;

impl Launch {
    /// All that can be told before a run on a GPU of that architecture.
    pub(crate) fn check(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<()> {
        self.check_fit(cubin, kernel, gpu)?;
        Ok(self.check_types(kernel, cubin.target()?)?)
    }

    /// What a back end relies on, which is quick enough for every run.
    pub(crate) fn check_fit(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<()> {
        self.check_arguments(kernel)?;
        let buffers = self.buffers().map(|(_, buffer)| buffer.bytes().len());
        check_total(buffers.chain(self.symbols.iter().map(|symbol| symbol.bytes().len())))?;
        self.check_limits(cubin, kernel, gpu)
    }

    fn check_arguments(&self, kernel: &Code) -> Result<()> {
        let sizes: Vec<usize> = kernel.parameters.iter().map(|p| p.size as usize).collect();
        if sizes.len() != self.args.len() {
            return Err(Error::input(format!(
                "it takes {} {} (of {sizes:?} bytes), but got {}",
                sizes.len(),
                if sizes.len() == 1 { "argument" } else { "arguments" },
                self.args.len()
            )));
        }
        for (position, (argument, size)) in self.args.iter().zip(sizes).enumerate() {
            let (given, what) = match argument {
                Argument::Buffer(_) => (POINTER_SIZE, "a pointer".to_owned()),
                Argument::Value(value) => (value.len(), value.to_string()),
            };
            if given != size {
                return Err(Error::input(format!(
                    "argument {position} (counting from 0) must be {size} bytes, but {what} is {given}"
                )));
            }
        }
        Ok(())
    }
}
