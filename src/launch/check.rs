//! Whether a launch suits a kernel and a GPU.

use super::buffer::check_total;
use super::error::{LaunchError, Result};
use super::pointer::POINTER_SIZE;
use super::{Argument, Launch};
use crate::cubin::{Code, Cubin};
use crate::device::DeviceError;
use crate::isa::Arch;

impl Launch {
    /// All that can be told before a run on a GPU of that architecture.
    pub(crate) fn check(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<()> {
        self.check_inputs(kernel)?;
        self.geometry().check(cubin, kernel, gpu).map_err(DeviceError::from)?;
        self.check_types(kernel, cubin.target().map_err(DeviceError::from)?)
    }

    /// What is quick enough for every run, and comes before any copying.
    pub(super) fn check_inputs(&self, kernel: &Code) -> Result<()> {
        let sizes: Vec<usize> = kernel.parameters.iter().map(|p| p.size as usize).collect();
        if sizes.len() != self.args.len() {
            return Err(LaunchError::ArgumentCount { sizes, given: self.args.len() });
        }
        for (position, (argument, wanted)) in self.args.iter().zip(sizes).enumerate() {
            let value = if let Argument::Value(value) = argument { Some(value) } else { None };
            let given = value.map_or(POINTER_SIZE, |value| value.len());
            if given != wanted {
                return Err(LaunchError::ArgumentSize {
                    position,
                    wanted,
                    given,
                    value: value.cloned(),
                });
            }
        }
        self.check_memory()
    }

    /// What holds whatever the kernel is.
    pub(super) fn check_memory(&self) -> Result<()> {
        self.check_pointers()?;
        let buffers = self.buffers().map(|(_, buffer)| buffer.bytes().len());
        check_total(buffers.chain(self.symbols.iter().map(|symbol| symbol.bytes().len())))
    }
}
