//! Runs a launch once, in a context of its own.

use std::collections::BTreeMap;

use super::addresses::Addresses;
use super::error::{LaunchError, Result};
use super::{Argument, Holder, Launch};
use crate::bulk::SharedBytes;
use crate::cubin::Cubin;
use crate::device::{
    Abort, Allocation, Call, Completion, Context, Device, DeviceError, Module, kernel_named,
};

/// What a run left behind. A [`Pointer`](super::Pointer) that it did not change has its holder's
/// original bytes, and no address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// In the order of [`Launch::buffers`].
    pub buffers: Vec<Output>,
    /// The cubin's `__device__` variables, by mangled name.
    pub variables: BTreeMap<String, Vec<u8>>,
    pub completion: Completion,
}

/// One buffer after a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    pub bytes: SharedBytes,
}

impl From<Vec<u8>> for Output {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into() }
    }
}

/// A launch of which all is on the device.
pub(crate) struct Staged<'a> {
    launch: &'a Launch,
    module: Module,
    /// In the order of [`Launch::buffers`].
    pub buffers: Vec<Allocation>,
    addresses: Addresses<'a>,
    arguments: Vec<Vec<u8>>,
}

impl Staged<'_> {
    pub fn with_call<T>(&self, job: impl FnOnce(Call) -> T) -> T {
        let arguments: Vec<_> = self.arguments.iter().map(Vec::as_slice).collect();
        job(Call::new(self.module, &self.launch.kernel, self.launch.geometry(), &arguments))
    }

    /// Frees the buffers one by one, and gives their contents.
    fn take_results(&self, context: &mut dyn Context) -> impl Iterator<Item = Result<SharedBytes>> {
        self.launch.buffers().zip(&self.buffers).map(move |((position, _), &buffer)| {
            let (content, holder) = (context.take(buffer)?, self.launch.holder_at(position));
            if !self.addresses.are_in(holder) {
                return Ok(content);
            }
            let mut bytes = Vec::from(content);
            self.addresses.remove(holder, &mut bytes);
            Ok(bytes.into())
        })
    }
}

impl Launch {
    /// Runs it on a fresh copy of its buffers and of the cubin's variables. A kernel that faults or
    /// hangs is [`LaunchError::Aborted`].
    pub fn run(&self, device: &dyn Device, cubin: &[u8]) -> Result<Outcome> {
        Ok(self.attempt(device, cubin, false)??)
    }

    pub(crate) fn attempt(
        &self,
        device: &dyn Device,
        cubin: &[u8],
        is_traced: bool,
    ) -> Result<Result<Outcome, Abort>> {
        let parsed = Cubin::parse(cubin).map_err(DeviceError::from)?;
        self.check_inputs(kernel_named(&parsed, &self.kernel)?)?;
        let mut context = device.start()?;
        let staged = self.stage(&mut *context, cubin)?;
        let completion =
            match staged.with_call(|call| context.launch(&Call { is_traced, ..call }))? {
                Ok(completion) => completion,
                Err(abort) => return Ok(Err(abort)),
            };
        let mut outcome = Outcome { completion, ..Outcome::default() };
        for result in staged.take_results(&mut *context) {
            outcome.buffers.push(Output { bytes: result? });
        }
        for name in parsed.variables().filter(|v| !v.is_constant()).map(|v| v.symbol.name) {
            // A driver need not know the compiler's own tables and strings by name.
            if let Some(variable) = context.variable(staged.module, name)? {
                outcome.variables.insert(name.to_owned(), context.content(variable)?);
            }
        }
        for (n, symbol) in self.symbols.iter().enumerate() {
            if let Some(bytes) = outcome.variables.get_mut(&symbol.name) {
                staged.addresses.remove(Holder::Symbol(n), bytes);
            }
        }
        Ok(Ok(outcome))
    }

    /// The pointers have been checked.
    pub(crate) fn stage(&self, context: &mut dyn Context, cubin: &[u8]) -> Result<Staged<'_>> {
        let module = context.load(cubin)?;
        let mut buffers = Vec::new();
        for (position, buffer) in self.buffers() {
            let name = match self.allocation_at(position) {
                Some(own) => format!("allocation `{}`", own.name),
                None => format!("argument {position}"),
            };
            buffers.push(context.allocate_copy(buffer.content(), &name)?);
        }
        let (passed, targets) = buffers.split_at(buffers.len() - self.allocations.len());
        let addresses = Addresses::new(self, targets.to_vec());
        for ((position, _), own) in self.buffers().zip(&buffers) {
            let holder = self.holder_at(position);
            if addresses.are_in(holder) {
                context.write(own.address, &addresses.filled(holder))?;
            }
        }
        for (n, symbol) in self.symbols.iter().enumerate() {
            let (name, given) = (symbol.name.clone(), symbol.bytes().len());
            match context.variable(module, &name)? {
                None => return Err(LaunchError::NoVariable { name }),
                Some(Allocation { size, .. }) if size < given => {
                    return Err(LaunchError::VariableTooSmall { name, size, given });
                }
                Some(variable) => {
                    context.write(variable.address, &addresses.filled(Holder::Symbol(n)))?
                }
            }
        }
        let mut passed = passed.iter();
        let arguments = self.args.iter().enumerate().filter_map(|(n, argument)| match argument {
            Argument::Value(_) => Some(addresses.filled(Holder::Argument(n)).into_owned()),
            Argument::Buffer(_) => passed.next().map(|own| own.address.0.to_le_bytes().to_vec()),
        });
        let arguments = arguments.collect();
        Ok(Staged { launch: self, module, buffers, addresses, arguments })
    }
}
