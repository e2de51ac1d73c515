//! What a GPU demands of a launch: its grid, block, cluster and shared memory.
//!
//! The figures are those of `cuda::arch_traits` and `cuda_occupancy.h` in the toolkit.

use super::{Dimensions, Geometry};
use crate::cubin::{AttributeId, Code, Cubin};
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

/// Why a GPU would refuse a launch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misfit {
    #[error("it takes arguments of {wanted:?} bytes, but got {given:?}")]
    Arguments { wanted: Vec<usize>, given: Vec<usize> },
    #[error("a grid of {0} is impossible; it runs from 1,1,1 to {most}", most = Dimensions::from(MAX_GRID))]
    Grid(Dimensions),
    #[error("a block of {0} is impossible; it runs from 1,1,1 to {most}", most = Dimensions::from(MAX_BLOCK))]
    Block(Dimensions),
    #[error("it must be launched with a block of {required}, not {given}")]
    OtherBlock { required: Dimensions, given: Dimensions },
    #[error("a block of {threads} threads is too large; {cause} at most {most}")]
    Threads { threads: u64, most: u32, cause: ThreadLimit },
    #[error(
        "a block would take {} bytes of shared memory ({own} static and {dynamic} dynamic), but \
         {gpu} has {} KiB ({most} bytes) for one",
        .own.saturating_add(u64::from(*.dynamic)),
        .most >> 10
    )]
    SharedMemory { own: u64, dynamic: u32, gpu: Arch, most: u64 },
    #[error(
        "its cluster size is left to the launch, which cannot give one; put the size in its \
         `__cluster_dims__`"
    )]
    OpenCluster,
    #[error("its cluster of {0} is too large; a GPU allows {MAX_CLUSTER} blocks")]
    Cluster(Dimensions),
    #[error("a grid of {grid} is no multiple of its cluster of {cluster}")]
    PartialCluster { grid: Dimensions, cluster: Dimensions },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ThreadLimit {
    #[error("a GPU allows")]
    Hardware,
    #[error("its launch bounds allow")]
    LaunchBounds,
    #[error("with {0} registers a thread, a GPU has room for")]
    Registers(u8),
}

impl Geometry {
    pub(crate) fn check(self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<(), Misfit> {
        let problem = ((!is_within(self.grid, MAX_GRID)).then_some(Misfit::Grid(self.grid)))
            .or_else(|| self.block_problem(kernel))
            .or_else(|| self.shared_problem(cubin, kernel, gpu))
            .or_else(|| self.cluster_problem(kernel));
        problem.map_or(Ok(()), Err)
    }

    fn cluster_for(self, kernel: &Code) -> Option<Dimensions> {
        cluster_of(kernel).or(self.cluster)
    }

    /// With the kernel's own cluster, and with a grid that counts blocks.
    pub(crate) fn as_run(self, kernel: &Code) -> Self {
        let (Dimensions { x, y, z }, cluster) = (self.grid, self.cluster_for(kernel));
        let counts_clusters = kernel.attributes.iter().any(|own| own.id == BLOCKS_ARE_CLUSTERS);
        let by = cluster.filter(|_| counts_clusters).unwrap_or(1.into());
        let grid = [x.saturating_mul(by.x), y.saturating_mul(by.y), z.saturating_mul(by.z)];
        Self { grid: grid.into(), cluster, ..self }
    }

    fn block_problem(self, kernel: &Code) -> Option<Misfit> {
        let (block, threads) = (self.block, self.block.count());
        if !is_within(block, MAX_BLOCK) {
            return Some(Misfit::Block(block));
        }
        if let Some(required) = kernel.required_threads.map(Dimensions::from)
            && required != block
        {
            return Some(Misfit::OtherBlock { required, given: block });
        }
        let (most, cause) = most_threads(kernel);
        (threads > most.into()).then_some(Misfit::Threads { threads, most, cause })
    }

    fn shared_problem(self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Option<Misfit> {
        let own = static_shared(cubin, kernel);
        let (dynamic, most) = (self.shared, most_shared(gpu));
        (own.saturating_add(dynamic.into()) > most).then_some(Misfit::SharedMemory {
            own,
            dynamic,
            gpu,
            most,
        })
    }

    fn cluster_problem(self, kernel: &Code) -> Option<Misfit> {
        let has = |id| kernel.attributes.iter().any(|attribute| attribute.id == id);
        let Some(cluster) = self.cluster_for(kernel) else {
            return has(EXPLICIT_CLUSTER).then_some(Misfit::OpenCluster);
        };
        let mut pairs = <[u32; 3]>::from(self.grid).into_iter().zip(<[u32; 3]>::from(cluster));
        if !(1..=MAX_CLUSTER).contains(&cluster.count()) {
            Some(Misfit::Cluster(cluster))
        } else if !has(BLOCKS_ARE_CLUSTERS) && pairs.any(|(all, one)| !all.is_multiple_of(one)) {
            Some(Misfit::PartialCluster { grid: self.grid, cluster })
        } else {
            None
        }
    }
}

pub(crate) fn most_threads(kernel: &Code) -> (u32, ThreadLimit) {
    let limits = [
        (MAX_THREADS, ThreadLimit::Hardware),
        (kernel.thread_limit().unwrap_or(u32::MAX), ThreadLimit::LaunchBounds),
        (warps_by_registers(kernel) * WARP, ThreadLimit::Registers(kernel.registers)),
    ];
    limits.into_iter().min_by_key(|(most, _)| *most).expect("there are three")
}

/// How many of its warps the registers of a multiprocessor hold.
pub(crate) fn warps_by_registers(kernel: &Code) -> u32 {
    let per_warp = u32::from(kernel.registers).max(1).next_multiple_of(REGISTER_STEP) * WARP;
    PARTITION_REGISTERS / per_warp * PARTITIONS
}

pub(crate) fn static_shared(cubin: &Cubin, kernel: &Code) -> u64 {
    let is_reserving = cubin.arch().number() >= 90 && !cubin.is_relocatable();
    kernel.shared_size.saturating_sub(if is_reserving { RESERVED_SHARED } else { 0 })
}

/// The bytes for one block of a kernel that has asked for more than 48 KiB.
pub(crate) fn most_shared(gpu: Arch) -> u64 {
    1024 * match gpu.number() {
        70 | 72 => 96,
        75 => 64,
        80 | 87 => 163,
        86 | 88 | 89 | 120 | 121 => 99,
        _ => 227,
    }
}

pub(crate) fn cluster_of(kernel: &Code) -> Option<Dimensions> {
    let mut attributes = kernel.attributes.iter();
    attributes.find(|own| own.id == AttributeId::CTA_PER_CLUSTER)?.words().map(Dimensions::from)
}

/// Whether every GPU with clusters runs it without being asked to.
pub(crate) fn is_cluster_portable(kernel: &Code) -> bool {
    cluster_of(kernel).is_none_or(|cluster| cluster.count() <= MAX_PORTABLE_CLUSTER)
}

fn is_within(sizes: Dimensions, limits: [u32; 3]) -> bool {
    <[u32; 3]>::from(sizes).into_iter().zip(limits).all(|(size, limit)| (1..=limit).contains(&size))
}
