//! A context on the GPU, which lives in a worker.

use serde::de::DeserializeOwned;

use super::link::Link;
use super::protocol::{Ending, Request};
use super::{DRIVER_LIMIT, Gpu, GpuError};
use crate::cubin::Cubin;
use crate::device::{
    Abort, AbortKind, Address, Allocation, Call, Completion, Context, DeviceError, Limit, Module,
    is_cluster_portable, kernel_named,
};

type Result<T, E = DeviceError> = std::result::Result<T, E>;

pub struct Remote<'a> {
    gpu: &'a Gpu,
    link: Link,
    /// By module, while it is loaded.
    cubins: Vec<Option<Vec<u8>>>,
}

impl<'a> Remote<'a> {
    pub fn new(gpu: &'a Gpu) -> Result<Self, GpuError> {
        let (link, _) = gpu.worker.start(gpu.time_limit.max(DRIVER_LIMIT))?;
        Ok(Self { gpu, link, cubins: Vec::new() })
    }

    fn exchange<T: DeserializeOwned>(
        &mut self,
        request: Request,
        bytes: &[u8],
        into: &mut [u8],
    ) -> Result<T> {
        Ok(self.link.ask(&request, (bytes, into), self.gpu.time_limit.max(DRIVER_LIMIT))?)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.exchange(request, &[], &mut [])
    }

    fn cubin(&self, module: Module) -> Result<&[u8]> {
        self.cubins.get(module.0).and_then(Option::as_deref).ok_or(DeviceError::NoModule)
    }
}

impl Context for Remote<'_> {
    fn load(&mut self, cubin: &[u8]) -> Result<Module> {
        Cubin::parse(cubin)?;
        let module = self.exchange(Request::Load(cubin.len()), cubin, &mut [])?;
        self.cubins.push(Some(cubin.into()));
        Ok(module)
    }

    fn unload(&mut self, module: Module) -> Result<()> {
        self.cubins.get_mut(module.0).and_then(Option::take).ok_or(DeviceError::NoModule)?;
        self.ask(Request::Unload(module))
    }

    fn variable(&mut self, module: Module, name: &str) -> Result<Option<Allocation>> {
        self.cubin(module)?;
        self.ask(Request::Variable(module, name.into()))
    }

    fn allocate(&mut self, size: usize, _name: &str) -> Result<Allocation> {
        self.ask(Request::Allocate(size))
    }

    fn free(&mut self, allocation: Allocation) -> Result<()> {
        self.ask(Request::Free(allocation.address))
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()> {
        self.exchange(Request::Write(Allocation { address, size: bytes.len() }), bytes, &mut [])
    }

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<()> {
        self.exchange(Request::Read(Allocation { address, size: into.len() }), &[], into)
    }

    fn launch(&mut self, call: &Call) -> Result<Result<Completion, Abort>> {
        let Call { module, kernel, geometry, .. } = *call;
        let cubin = Cubin::parse(self.cubin(module)?)?;
        let code = kernel_named(&cubin, kernel)?;
        call.check(&cubin, code, self.gpu.arch())?;
        let (shared, has_large_cluster) = (geometry.shared, !is_cluster_portable(code));
        self.ask::<()>(Request::Prepare {
            module,
            kernel: kernel.into(),
            shared,
            has_large_cluster,
        })?;

        let launch =
            Request::Launch(geometry, call.arguments.iter().map(|bytes| bytes.to_vec()).collect());
        let abort = |kind, what: String, limit| Abort {
            kind,
            message: format!("{kernel} on the GPU: {what}"),
            limit,
        };
        let limit = self.gpu.time_limit;
        Ok(match self.link.ask(&launch, (&[], &mut []), limit) {
            Ok(Ending::Finished(time)) => {
                let is_near_limit = time > limit / Completion::HEADROOM as u32;
                Ok(Completion { time, is_near_limit, ..Completion::default() })
            }
            Ok(Ending::Faulted(cause)) => {
                Err(abort(AbortKind::Fault, format!("it faulted: {cause}"), None))
            }
            Ok(Ending::Hung(cause)) => {
                Err(abort(AbortKind::Hang, format!("the driver stopped it: {cause}"), None))
            }
            Err(GpuError::Silent(_)) => Err(abort(
                AbortKind::Hang,
                format!("it was stopped after {limit:?}"),
                Some(Limit::Time),
            )),
            Err(error) => return Err(error.into()),
        })
    }
}
