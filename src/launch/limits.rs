//! What a GPU demands of a launch: its grid, block, cluster and shared memory.
//!
//! The figures are those of `cuda::arch_traits` and `cuda_occupancy.h` in the toolkit.

use super::{Dimensions, Launch};
use crate::cubin::{AttributeId, Code, Cubin};
use crate::error::{Error, Result};
use crate::isa::Arch;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;
const WARP: u32 = 32;
/// A block's warps are dealt out to these, each of which has registers of its own.
const PARTITIONS: u32 = 4;
const PARTITION_REGISTERS: u32 = 16 << 10;
/// A thread's registers are allotted in multiples of this.
const REGISTER_STEP: u32 = 8;
/// From sm_90 a linked kernel's shared memory starts with this, which counts against no limit.
const RESERVED_SHARED: u64 = 1 << 10;
const MAX_PORTABLE_CLUSTER: u64 = 8;
const MAX_CLUSTER: u64 = 16;
const EXPLICIT_CLUSTER: AttributeId = AttributeId(0x3e);
/// The grid counts clusters, as with `__block_size__`.
const BLOCKS_ARE_CLUSTERS: AttributeId = AttributeId(0x5b);
/// Many hours of the emulator's time, for the shortest of kernels.
const MAX_EMULATED_THREADS: u64 = 1 << 32;

impl Launch {
    pub(super) fn check_limits(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<()> {
        check_dimensions("grid", self.grid, MAX_GRID)?;
        check_dimensions("block", self.block, MAX_BLOCK)?;
        let problem = self
            .block_problem(kernel)
            .or_else(|| self.shared_problem(cubin, kernel, gpu))
            .or_else(|| self.cluster_problem(kernel));
        problem.map_or(Ok(()), |problem| Err(Error::input(problem)))
    }

    pub(crate) fn check_emulable(&self) -> Result<()> {
        let Self { grid, block, .. } = self;
        let threads = grid.count().saturating_mul(block.count().next_multiple_of(WARP.into()));
        if threads > MAX_EMULATED_THREADS {
            return Err(Error::input(format!(
                "a grid of {grid} with a block of {block} is beyond the emulator's limit of \
                 {MAX_EMULATED_THREADS} threads, counted in whole warps; use a smaller grid, or a GPU"
            )));
        }
        Ok(())
    }

    fn block_problem(&self, kernel: &Code) -> Option<String> {
        let (block, threads, registers) = (self.block, self.block.count(), kernel.registers);
        if let Some(required) = kernel.required_threads.map(Dimensions::from)
            && required != block
        {
            return Some(format!("it must be launched with a block of {required}, not {block}"));
        }
        let per_warp = u32::from(registers).max(1).next_multiple_of(REGISTER_STEP) * WARP;
        let limits = [
            (MAX_THREADS, "a GPU allows".to_owned()),
            (kernel.thread_limit().unwrap_or(u32::MAX), "its launch bounds allow".into()),
            (
                PARTITION_REGISTERS / per_warp * PARTITIONS * WARP,
                format!("with {registers} registers a thread, a GPU has room for"),
            ),
        ];
        let (limit, cause) = limits.into_iter().min_by_key(|(limit, _)| *limit)?;
        (threads > limit.into())
            .then(|| format!("a block of {threads} threads is too large; {cause} at most {limit}"))
    }

    fn shared_problem(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Option<String> {
        let is_reserving = cubin.arch().number() >= 90 && !cubin.is_relocatable();
        let own = kernel.shared_size.saturating_sub(if is_reserving { RESERVED_SHARED } else { 0 });
        let (dynamic, limit) = (self.shared, most_shared_kib(gpu));
        let total = own.saturating_add(dynamic.into());
        (total > limit << 10).then(|| {
            format!(
                "a block would take {total} bytes of shared memory ({own} static and {dynamic} \
                 dynamic), but {gpu} has {limit} KiB ({} bytes) for one",
                limit << 10
            )
        })
    }

    fn cluster_problem(&self, kernel: &Code) -> Option<String> {
        let has = |id| kernel.attributes.iter().any(|attribute| attribute.id == id);
        let Some(cluster) = cluster_of(kernel) else {
            return has(EXPLICIT_CLUSTER).then(|| {
                "its cluster size is left to the launch, which cannot give one; \
                 put the size in its `__cluster_dims__`"
                    .into()
            });
        };
        let mut pairs = <[u32; 3]>::from(self.grid).into_iter().zip(<[u32; 3]>::from(cluster));
        if cluster.count() > MAX_CLUSTER {
            Some(format!(
                "its cluster of {cluster} is too large; a GPU allows {MAX_CLUSTER} blocks"
            ))
        } else if !has(BLOCKS_ARE_CLUSTERS) && pairs.any(|(all, one)| !all.is_multiple_of(one)) {
            Some(format!("a grid of {} is no multiple of its cluster of {cluster}", self.grid))
        } else {
            None
        }
    }
}

/// For one block of a kernel that has asked for more than 48 KiB.
fn most_shared_kib(gpu: Arch) -> u64 {
    match gpu.number() {
        70 | 72 => 96,
        75 => 64,
        80 | 87 => 163,
        86 | 88 | 89 | 120 | 121 => 99,
        _ => 227,
    }
}

fn cluster_of(kernel: &Code) -> Option<Dimensions> {
    let mut attributes = kernel.attributes.iter();
    attributes.find(|own| own.id == AttributeId::CTA_PER_CLUSTER)?.words().map(Dimensions::from)
}

/// Whether every GPU with clusters runs it without being asked to.
pub(crate) fn is_cluster_portable(kernel: &Code) -> bool {
    cluster_of(kernel).is_none_or(|cluster| cluster.count() <= MAX_PORTABLE_CLUSTER)
}

fn check_dimensions(name: &str, sizes: Dimensions, limits: [u32; 3]) -> Result<()> {
    let fits = |(size, limit): (u32, u32)| (1..=limit).contains(&size);
    if <[u32; 3]>::from(sizes).into_iter().zip(limits).all(fits) {
        return Ok(());
    }
    let limits = Dimensions::from(limits);
    Err(Error::input(format!("a {name} of {sizes} is impossible; it runs from 1,1,1 to {limits}")))
}
