//! Device, pinned and managed memory.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering;

use super::pool::{DEFAULT_POOL, Pool};
use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use super::{Interface, Process};
use crate::device::{Address, Allocation, Context};
use crate::emu::Reach;
use crate::host::call::Parameters;
use crate::host::{BufferName, HostError};

pub const TOTAL_BYTES: u64 = 16 << 30;
const PITCH_STEP: u64 = 512;

/// Numbered as `cudaMemoryType` is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Pinned = 1,
    Device,
    Managed,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub allocation: Allocation,
    pub kind: MemoryKind,
    pub serial: u64,
    flags: u32,
}

#[derive(Default)]
pub struct Blocks {
    by_address: BTreeMap<u64, Block>,
    used: u64,
    /// The program's own memory that it has pinned, by its start and its end.
    registered: BTreeMap<u64, u64>,
    /// Those of graphs. Each launch of a graph has the same addresses, so only a reset frees them.
    lasting: BTreeSet<u64>,
    pub pool: Pool,
}

impl Blocks {
    /// The one that the address lies in, or at the end of.
    pub fn at(&self, address: u64) -> Option<Block> {
        let (start, block) = self.by_address.range(..=address).next_back()?;
        (address - start <= block.allocation.size as u64).then_some(*block)
    }

    fn is_registered(&self, start: u64, end: u64) -> bool {
        self.registered.range(..end).next_back().is_some_and(|(_, &own_end)| own_end > start)
    }
}

impl Process<'_, '_> {
    fn allocate(&mut self, result: u64, size: u64, kind: MemoryKind, flags: u32) -> Served {
        self.allocate_at(result, size, kind, flags).map(drop)
    }

    /// The same, and gives the address too.
    fn allocate_at(&mut self, result: u64, size: u64, kind: MemoryKind, flags: u32) -> Served<u64> {
        ensure(
            result != 0 && (size != 0 || self.interface != Interface::Driver),
            Status::InvalidValue,
        )?;
        self.forbid_during_capture()?;
        let address = if size == 0 { 0 } else { self.reserve(size, kind, flags)? };
        self.give(result, address).map(|()| address)
    }

    /// Gives its address.
    pub(super) fn reserve(&mut self, size: u64, kind: MemoryKind, flags: u32) -> Served<u64> {
        ensure(size <= TOTAL_BYTES - self.memory.used, Status::OutOfMemory)?;
        let serial = self.session.allocations.fetch_add(1, Ordering::Relaxed) + 1;
        let reach = if kind == MemoryKind::Device { Reach::Device } else { Reach::Shared };
        let allocation = self.machine.allocate_with(
            size as usize,
            &BufferName::Allocation(serial).to_string(),
            reach,
        )?;
        self.share_new_memory()?;
        self.memory
            .by_address
            .insert(allocation.address.0, Block { allocation, kind, serial, flags });
        self.memory.used += size;
        Ok(allocation.address.0)
    }

    pub(super) fn allocate_for_graph(&mut self, size: u64) -> Served<u64> {
        ensure(size != 0, Status::InvalidValue)?;
        self.reserve(size, MemoryKind::Device, 0)
            .inspect(|&address| _ = self.memory.lasting.insert(address))
    }

    pub(super) fn free_in_graph(&mut self, address: u64) -> Served<Work> {
        ensure(self.memory.lasting.contains(&address), Status::InvalidValue).map(|()| Work::Free)
    }

    /// Has the program map what the emulator has allocated for both.
    pub(super) fn share_new_memory(&mut self) -> Served {
        const PROTECTION: u64 = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        const FLAGS: u64 = (libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE) as u64;
        for mapping in self.machine.take_mappings().into_iter().filter(|mapping| mapping.size > 0) {
            let path = self.guest.lasting(&format!(
                "/proc/{}/fd/{}",
                std::process::id(),
                mapping.file.as_raw_fd()
            ))?;
            let file = self.guest.libc("open", &[path, (libc::O_RDWR | libc::O_CLOEXEC) as u64])?;
            let mapped = self.guest.libc(
                "mmap",
                &[mapping.address, mapping.size as u64, PROTECTION, FLAGS, file, 0],
            )?;
            self.guest.libc("close", &[file])?;
            if mapped != mapping.address {
                return Err(HostError::Mapping(mapping.address).into());
            }
        }
        Ok(())
    }

    pub(super) fn free(&mut self, address: u64, is_pinned: bool) -> Served {
        if address == 0 || self.memory.lasting.contains(&address) {
            return Ok(());
        }
        self.forbid_during_capture()?;
        self.flush_printed()?;
        let block = self
            .memory
            .by_address
            .get(&address)
            .filter(|block| (block.kind == MemoryKind::Pinned) == is_pinned);
        let Block { allocation, kind, .. } = *block.ok_or(Status::InvalidValue)?;
        if kind != MemoryKind::Device {
            self.guest.libc("munmap", &[address, allocation.size as u64])?;
        }
        self.memory.by_address.remove(&address);
        self.memory.pool.remove(address);
        self.memory.used -= allocation.size as u64;
        Ok(self.machine.free(allocation)?)
    }

    pub(super) fn free_all(&mut self) -> Served {
        (self.streams, self.memory.registered, self.memory.lasting) = Default::default();
        while let Some((&address, block)) = self.memory.by_address.first_key_value() {
            self.free(address, block.kind == MemoryKind::Pinned)?;
        }
        Ok(())
    }

    /// Gives the pitch.
    fn allocate_rows(&mut self, result: u64, width: u64, rows: u64) -> Served<u64> {
        let pitch = width.checked_next_multiple_of(PITCH_STEP).ok_or(Status::OutOfMemory)?;
        self.allocate(result, pitch.saturating_mul(rows), MemoryKind::Device, 0).map(|()| pitch)
    }

    /// Of memory that CUDA knows, a module's variables too, with whether the device can reach it.
    fn kind_of(&mut self, address: u64) -> Option<(MemoryKind, bool)> {
        let block = self.memory.at(address).map(|block| block.kind);
        let variable = if Reach::of(address) == Reach::Shared {
            MemoryKind::Managed
        } else {
            MemoryKind::Device
        };
        match self.machine.bytes_from(address).filter(|bytes| !bytes.is_empty()) {
            Some(_) => Some((block.unwrap_or(variable), true)),
            None => self
                .memory
                .is_registered(address, address.saturating_add(1))
                .then_some((MemoryKind::Pinned, false)),
        }
    }

    /// By `CUpointer_attribute`. Gives whether CUDA knows the pointer.
    fn pointer_attribute(&mut self, result: u64, number: u32, address: u64) -> Served<bool> {
        let (known, block) = (self.kind_of(address), self.memory.at(address));
        let (kind, only_if) =
            (known.map(|(kind, _)| kind), |holds: bool| if holds { address } else { 0 });
        let Allocation { address: Address(start), size } =
            block.map_or(Allocation { address: Address(0), size: 0 }, |own| own.allocation);
        match number {
            1 => self.current().map_or(Ok(()), |context| self.give(result, context)),
            2 => self.give(result, kind.map_or(0, |kind| (kind as u32).min(2))),
            3 => self.give(result, only_if(known.is_some_and(|(_, is_reached)| is_reached))),
            4 => self.give(result, only_if(kind.is_some_and(|kind| kind != MemoryKind::Device))),
            7 => self.give(result, block.map_or(0, |own| own.serial)),
            8 => self.give(result, u32::from(kind == Some(MemoryKind::Managed))),
            9 => self.give(result, 0u32),
            11 => self.give(result, start),
            12 => self.give(result, size as u64),
            _ => Err(Refused::Unserved("for this attribute")),
        }?;
        Ok(known.is_some())
    }

    pub(super) fn memory_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        use MemoryKind::*;
        match name {
            "cudaMalloc" | "cuMemAlloc_v2" => self.allocate(p.word(), p.word(), Device, 0),
            "cudaMallocHost" | "cuMemAllocHost_v2" => self.allocate(p.word(), p.word(), Pinned, 0),
            "cudaHostAlloc" | "cuMemHostAlloc" => {
                self.allocate(p.word(), p.word(), Pinned, p.int())
            }
            "cudaMallocManaged" | "cuMemAllocManaged" => {
                self.allocate(p.word(), p.word(), Managed, 0)
            }
            "cudaMallocPitch" | "cuMemAllocPitch_v2" => {
                let [result, pitch, width, rows] = p.words();
                self.allocate_rows(result, width, rows).and_then(|own| self.give(pitch, own))
            }
            "cudaMalloc3D" => {
                let (result, [width, height, depth]) = (p.word(), p.large());
                let pitch = self.allocate_rows(result, width, height.saturating_mul(depth))?;
                self.give(result + 8, [pitch, width, height])
            }
            "cudaMallocAsync"
            | "cuMemAllocAsync"
            | "cudaMallocFromPoolAsync"
            | "cuMemAllocFromPoolAsync" => {
                let [result, size] = p.words();
                ensure(!name.contains("Pool") || p.word() == DEFAULT_POOL, Status::InvalidValue)?;
                let stream = p.word();
                if !self.is_captured(stream)? {
                    return self.despite_captures(|this| {
                        let address = this.allocate_at(result, size, Device, 0)?;
                        this.memory.pool.add(address, size);
                        Ok(())
                    });
                }
                let address = self.allocate_for_graph(size)?;
                self.give(result, address).and_then(|()| self.submit(stream, Work::Allocate))
            }
            "cudaFreeAsync" | "cuMemFreeAsync" => {
                let [address, stream] = p.words();
                match self.is_captured(stream)? {
                    true => self.free_in_graph(address).and_then(|work| self.submit(stream, work)),
                    false => self.despite_captures(|this| this.free(address, false)),
                }
            }
            "cudaFree" | "cuMemFree_v2" => self.free(p.word(), false),
            "cudaFreeHost" | "cuMemFreeHost" => self.free(p.word(), true),
            "cudaMemGetInfo" | "cuMemGetInfo_v2" => self
                .offer(p.word(), TOTAL_BYTES - self.memory.used)
                .and_then(|()| self.offer(p.word(), TOTAL_BYTES)),

            "cudaHostRegister" | "cuMemHostRegister_v2" => {
                let [start, size] = p.words();
                let end = start
                    .checked_add(size)
                    .filter(|_| start != 0 && size != 0)
                    .ok_or(Status::InvalidValue)?;
                ensure(self.memory.at(start).is_none(), Status::InvalidValue)?;
                ensure(!self.memory.is_registered(start, end), Status::AlreadyRegistered)?;
                self.memory.registered.insert(start, end);
                Ok(())
            }
            "cudaHostUnregister" | "cuMemHostUnregister" => {
                ensure(self.memory.registered.remove(&p.word()).is_some(), Status::NotRegistered)
            }
            "cudaHostGetDevicePointer" | "cuMemHostGetDevicePointer_v2" => {
                let [result, address] = p.words();
                match self.kind_of(address) {
                    Some((Pinned | Managed, true)) => self.give(result, address),
                    Some((Pinned, false)) => {
                        Err(Refused::Unserved("for memory that it registered itself"))
                    }
                    _ => Err(Status::InvalidValue.into()),
                }
            }
            "cudaHostGetFlags" | "cuMemHostGetFlags" => {
                let (result, block) =
                    (p.word(), self.memory.at(p.word()).filter(|block| block.kind == Pinned));
                self.give(result, block.ok_or(Status::InvalidValue)?.flags)
            }
            // Managed memory is always where it is needed.
            "cudaMemAdvise"
            | "cudaMemAdvise_v2"
            | "cuMemAdvise"
            | "cuMemAdvise_v2"
            | "cudaMemPrefetchAsync"
            | "cudaMemPrefetchAsync_v2"
            | "cuMemPrefetchAsync"
            | "cuMemPrefetchAsync_v2" => {
                ensure(self.kind_of(p.word()) == Some((Managed, true)), Status::InvalidValue)
            }
            "cudaStreamAttachMemAsync" | "cuStreamAttachMemAsync" => {
                self.stream_key(p.word())?;
                ensure(self.kind_of(p.word()) == Some((Managed, true)), Status::InvalidValue)
            }

            "cudaPointerGetAttributes" => {
                const NO_DEVICE: u64 = -2i32 as u32 as u64;
                let [result, address] = p.words();
                let only_if = |holds: bool| if holds { address } else { 0 };
                let fields = self.kind_of(address).map_or(
                    [NO_DEVICE << 32, 0, address],
                    |(kind, is_reached)| {
                        [kind as u64, only_if(is_reached), only_if(kind != Device)]
                    },
                );
                self.give(result, fields)
            }
            "cuPointerGetAttribute" => {
                let is_known = self.pointer_attribute(p.word(), p.int(), p.word())?;
                ensure(is_known, Status::InvalidValue)
            }
            "cuPointerGetAttributes" => {
                let (count, [numbers, results, address]) = (u64::from(p.int()), p.words());
                let (numbers, results) =
                    (self.guest.read(numbers, 4 * count)?, self.guest.read(results, 8 * count)?);
                (0..count as usize).try_for_each(|n| {
                    self.pointer_attribute(results.word(8 * n), numbers.int(4 * n), address)
                        .map(drop)
                })
            }
            "cuMemGetAddressRange_v2" => {
                let [start, size, address] = p.words();
                let Block { allocation, .. } = self.memory.at(address).ok_or(Status::NotFound)?;
                self.offer(start, allocation.address.0)
                    .and_then(|()| self.offer(size, allocation.size as u64))
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
