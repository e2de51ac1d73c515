//! Starting up, the one device, its contexts and its limits.

use std::collections::BTreeSet;

use super::status::{Refused, Served, Status, ensure};
use super::{Interface, Process};
use crate::host::call::Parameters;
use crate::host::link::Scope;
use crate::host::{names, objects};

const DRIVER_VERSION: u32 = 13020;
const FOUR_BYTE_BANKS: u32 = 1;
const PRIMARY: u64 = 0x1ffe << 32;
/// By `cudaLimit`: the stack, `printf`, the heap, two of device launches, and two of the L2 cache.
const FIRST_LIMITS: [u64; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];
const HEAP_LIMIT: usize = 2;

pub struct Contexts {
    has_started: bool,
    primary_users: u32,
    is_runtime_active: bool,
    others: BTreeSet<u64>,
    flags: u32,
    limits: [u64; 7],
    cache_preference: u32,
}

impl Default for Contexts {
    fn default() -> Self {
        let (others, limits) = (BTreeSet::new(), FIRST_LIMITS);
        Self {
            has_started: false,
            primary_users: 0,
            is_runtime_active: false,
            others,
            flags: 0,
            limits,
            cache_preference: 0,
        }
    }
}

pub fn only_device(ordinal: u32) -> Served {
    ensure(ordinal == 0, Status::InvalidDevice)
}

impl Process<'_, '_> {
    pub(super) fn require_start(&mut self, name: &str) -> Served {
        self.contexts.has_started |= self.interface != Interface::Driver || name == "cuInit";
        let is_early = ["cuGetProcAddress", "cuDriverGetVersion", "cuGetExportTable"]
            .iter()
            .any(|own| name.starts_with(own));
        ensure(self.contexts.has_started || is_early, Status::NotInitialised)
    }

    /// The runtime makes the primary context current by itself.
    pub(super) fn require_context(&mut self, name: &str) -> Served {
        let is_free = ["cuLibrary", "cuKernel", "cuPointer", "cuGraph"]
            .iter()
            .any(|own| name.starts_with(own));
        if self.interface == Interface::Driver {
            ensure(is_free || self.current().is_some(), Status::InvalidContext)?;
        } else {
            self.activate_runtime();
        }
        if self.sticky.is_some() { self.synchronised() } else { Ok(()) }
    }

    fn activate_runtime(&mut self) {
        self.contexts.is_runtime_active = true;
        if self.current().is_none() {
            self.own().contexts.push(PRIMARY);
        }
    }

    pub(super) fn current(&mut self) -> Option<u64> {
        self.own().contexts.last().copied()
    }

    fn known_context(&self, context: u64) -> Served {
        ensure(
            context == PRIMARY || self.contexts.others.contains(&context),
            Status::InvalidContext,
        )
    }

    /// A fault outlasts this, as it does on a GPU.
    fn reset(&mut self) -> Served {
        self.flush_printed()?;
        self.free_all()?;
        self.forget_textures();
        self.unload_registered()?;
        (self.streams, self.graphs) = Default::default();
        self.threads.values_mut().for_each(|thread| thread.stream = 0);
        self.contexts.limits = FIRST_LIMITS;
        self.machine.reset_heap();
        Ok(())
    }

    fn reset_if_unused(&mut self) -> Served {
        let Contexts { primary_users, is_runtime_active, others, .. } = &self.contexts;
        if *primary_users == 0 && !is_runtime_active && others.is_empty() {
            self.reset()
        } else {
            Ok(())
        }
    }

    fn entry_point(
        &mut self,
        [name, result]: [u64; 2],
        version: u32,
        flags: u64,
        status: u64,
    ) -> Served<bool> {
        let symbol = names::exported(&self.guest.text(name)?, version, flags);
        let address = symbol.map_or(Ok(0), |symbol| self.guest.symbol(Scope::StandIn, symbol))?;
        self.give(result, address)?;
        self.offer(status, u32::from(address == 0)).map(|()| address != 0)
    }

    pub(super) fn contexts_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let runtime_version =
            if self.interface == Interface::Runtime12 { 12090u32 } else { DRIVER_VERSION };
        let stream_flag = |flags: u64| if flags == 0 && self.is_per_thread { 2 } else { flags };
        match name {
            "cuInit" => ensure(p.int() == 0, Status::InvalidValue),
            "cudaDriverGetVersion" | "cuDriverGetVersion" => self.give(p.word(), DRIVER_VERSION),
            "cudaRuntimeGetVersion" => self.give(p.word(), runtime_version),
            "cuGetProcAddress" => {
                let found = self.entry_point(p.words(), p.int(), p.word(), 0)?;
                ensure(found, Status::NotFound)
            }
            "cuGetProcAddress_v2" | "cudaGetDriverEntryPointByVersion" => {
                let (pointers, version, flags) = (p.words(), p.int(), stream_flag(p.word()));
                self.entry_point(pointers, version, flags, p.word()).map(drop)
            }
            "cudaGetDriverEntryPoint" => {
                let (pointers, flags) = (p.words(), stream_flag(p.word()));
                self.entry_point(pointers, runtime_version, flags, p.word()).map(drop)
            }
            "cuGetExportTable" | "cudaGetExportTable" => {
                let caller = self.guest.file_at(self.caller)?.unwrap_or_default();
                let stop = objects::needs_real_driver(&caller);
                Err(stop.map_or(Status::NotSupported.into(), Refused::from))
            }
            // They tell a profiler, and none is there.
            "cudaProfilerStart" | "cudaProfilerStop" | "cuProfilerStart" | "cuProfilerStop" => {
                Ok(())
            }

            "cudaGetDeviceCount" | "cuDeviceGetCount" => self.give(p.word(), 1u32),
            "cudaGetDevice" | "cudaChooseDevice" => self.give(p.word(), 0u32),
            "cuDeviceGet" => {
                let device = p.word();
                only_device(p.int()).and_then(|()| self.give(device, 0u32))
            }
            "cudaSetDevice" | "cudaInitDevice" => {
                only_device(p.int()).map(|()| self.activate_runtime())
            }
            "cudaDeviceCanAccessPeer" | "cuDeviceCanAccessPeer" => {
                let answer = p.word();
                only_device(p.int() | p.int()).and_then(|()| self.give(answer, 0u32))
            }
            "cudaDeviceEnablePeerAccess" | "cudaDeviceDisablePeerAccess" => {
                Err(Status::InvalidDevice.into())
            }
            "cudaSetDeviceFlags" | "cuCtxSetFlags" => {
                self.contexts.flags = p.int();
                Ok(())
            }
            "cudaGetDeviceFlags" | "cuCtxGetFlags" => self.give(p.word(), self.contexts.flags),
            "cudaDeviceReset"
            | "cudaThreadExit"
            | "cuDevicePrimaryCtxReset"
            | "cuDevicePrimaryCtxReset_v2" => self.reset(),

            "cuDevicePrimaryCtxRetain" => {
                let context = p.word();
                only_device(p.int())?;
                self.contexts.primary_users += 1;
                self.give(context, PRIMARY)
            }
            "cuDevicePrimaryCtxRelease" | "cuDevicePrimaryCtxRelease_v2" => {
                self.contexts.primary_users =
                    self.contexts.primary_users.checked_sub(1).ok_or(Status::InvalidContext)?;
                self.reset_if_unused()
            }
            "cuDevicePrimaryCtxSetFlags" | "cuDevicePrimaryCtxSetFlags_v2" => {
                only_device(p.int()).map(|()| self.contexts.flags = p.int())
            }
            "cuDevicePrimaryCtxGetState" => {
                only_device(p.int())?;
                self.give(p.word(), self.contexts.flags)?;
                self.give(
                    p.word(),
                    u32::from(self.contexts.primary_users > 0 || self.contexts.is_runtime_active),
                )
            }
            "cuCtxCreate_v2" | "cuCtxCreate_v3" | "cuCtxCreate_v4" => {
                let (result, context) = (p.word(), self.new_handle());
                let skipped =
                    usize::from(name.ends_with('4')) + 2 * usize::from(name.ends_with('3'));
                let [flags, device] =
                    p.words::<4>()[skipped..][..2].try_into().expect("there are two");
                only_device(device as u32)?;
                self.contexts.flags = flags as u32;
                self.contexts.others.insert(context);
                self.own().contexts.push(context);
                self.give(result, context)
            }
            "cuCtxDestroy_v2" => {
                let context = p.word();
                ensure(self.contexts.others.remove(&context), Status::InvalidContext)?;
                self.threads
                    .values_mut()
                    .for_each(|thread| thread.contexts.retain(|&own| own != context));
                self.flush_printed()?;
                self.reset_if_unused()
            }
            "cuCtxGetCurrent" => {
                let current = self.current().unwrap_or(0);
                self.give(p.word(), current)
            }
            "cuCtxSetCurrent" | "cuCtxPushCurrent_v2" => {
                let (context, is_set) = (p.word(), name == "cuCtxSetCurrent");
                if context != 0 || !is_set {
                    self.known_context(context)?;
                }
                let stack = &mut self.own().contexts;
                stack.truncate(stack.len().saturating_sub(is_set.into()));
                stack.extend((context != 0).then_some(context));
                Ok(())
            }
            "cuCtxPopCurrent_v2" => {
                let context = self.own().contexts.pop().ok_or(Status::InvalidContext)?;
                self.offer(p.word(), context)
            }
            "cuCtxGetDevice" | "cuCtxGetDevice_v2" => {
                let device = p.word();
                let is_named = name.ends_with("v2") && p.word() != 0;
                ensure(is_named || self.current().is_some(), Status::InvalidContext)?;
                self.give(device, 0u32)
            }
            "cuCtxGetId" => {
                let context =
                    Some(p.word()).filter(|&own| own != 0).or(self.current()).unwrap_or(0);
                self.known_context(context).and_then(|()| self.give(p.word(), context))
            }
            "cuCtxGetApiVersion" => self.give(p.words::<2>()[1], 3020u32),

            "cudaDeviceSetLimit" | "cudaThreadSetLimit" | "cuCtxSetLimit" => {
                let limit = self.contexts.limits.get_mut(p.int() as usize);
                *limit.ok_or(Status::UnsupportedLimit)? = p.word();
                self.machine.limit_heap(self.contexts.limits[HEAP_LIMIT]);
                Ok(())
            }
            "cudaDeviceGetLimit" | "cudaThreadGetLimit" | "cuCtxGetLimit" => {
                let result = p.word();
                self.give(
                    result,
                    *self.contexts.limits.get(p.int() as usize).ok_or(Status::UnsupportedLimit)?,
                )
            }
            "cudaDeviceSetCacheConfig" | "cudaThreadSetCacheConfig" | "cuCtxSetCacheConfig" => {
                self.contexts.cache_preference = p.int();
                Ok(())
            }
            "cudaDeviceGetCacheConfig" | "cudaThreadGetCacheConfig" | "cuCtxGetCacheConfig" => {
                self.give(p.word(), self.contexts.cache_preference)
            }
            // From Maxwell on, banks have one width.
            "cudaDeviceSetSharedMemConfig" | "cuCtxSetSharedMemConfig" => Ok(()),
            "cudaDeviceGetSharedMemConfig" | "cuCtxGetSharedMemConfig" => {
                self.give(p.word(), FOUR_BYTE_BANKS)
            }
            "cudaCtxResetPersistingL2Cache" | "cuCtxResetPersistingL2Cache" => Ok(()),
            _ => Err(Refused::Elsewhere),
        }
    }
}
