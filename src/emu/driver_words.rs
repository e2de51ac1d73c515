//! What the driver keeps in constant bank 0, before the parameters.
//!
//! Each offset is where ptxas looks for the PTX special register, or the window, of that meaning.

use super::MULTIPROCESSORS;
use super::kernel::Kernel;
use super::memory::{GROUP_SCRATCH, LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};
use super::stop::Gap;
use crate::device::{Dimensions, Geometry};
use crate::isa::Generation;

#[derive(Clone, Copy)]
enum Fact {
    BlockSize,
    GridSize,
    SharedWindow,
    LocalWindow,
    StackPointer,
    DynamicShared,
    GridId,
    Multiprocessors,
    /// The generic address of bank 0.
    BankAddress,
    ParametersAddress,
    UserBankAddress,
    /// The default one, which is zero.
    CachePolicy,
    /// Where `grid.sync()` counts, with the high word first. Zero unless the launch is cooperative.
    Workspace,
    /// Where in shared memory cooperative groups keep their own data.
    GroupScratch,
    HasClusters,
    ClusterSize,
    /// Floats, by which code multiplies where it would divide.
    ClusterReciprocals,
    Clusters,
    BlocksInCluster,
}

impl Fact {
    const fn bytes(self) -> usize {
        use Fact::*;
        match self {
            BlockSize | GridSize | ClusterSize | ClusterReciprocals | Clusters => 12,
            SharedWindow | LocalWindow | GridId | BankAddress | ParametersAddress
            | UserBankAddress | CachePolicy | Workspace => 8,
            StackPointer | DynamicShared | Multiprocessors | GroupScratch | HasClusters
            | BlocksInCluster => 4,
        }
    }
}

#[rustfmt::skip]
mod layouts {
    use super::Fact::{self, *};

    pub type Facts = &'static [(usize, Fact)];

    pub const BEFORE_SM_100: Facts = &[
        (0x0, BlockSize), (0xc, GridSize), (0x18, SharedWindow), (0x20, LocalWindow),
        (0x28, StackPointer), (0x2c, DynamicShared), (0x30, GridId), (0x10c, Multiprocessors),
    ];
    pub const BEFORE_SM_90: Facts =
        &[(0x40, BankAddress), (0x50, UserBankAddress), (0x8c, Workspace), (0x118, CachePolicy)];
    pub const SM_80: Facts = &[(0x124, GroupScratch)];
    pub const SM_90: Facts = &[
        (0x44, Workspace), (0x6c, GroupScratch), (0xd0, UserBankAddress), (0x140, HasClusters),
        (0x144, ClusterSize), (0x150, ClusterReciprocals), (0x15c, Clusters),
        (0x188, BlocksInCluster), (0x198, ParametersAddress), (0x208, CachePolicy),
    ];
    pub const SM_100: Facts = &[
        (0x120, UserBankAddress), (0x140, GridId), (0x254, Workspace), (0x27c, GroupScratch),
        (0x2a0, ClusterSize), (0x2ac, DynamicShared), (0x2b0, ClusterReciprocals),
        (0x2c0, Clusters), (0x2cc, BlocksInCluster), (0x2d0, Multiprocessors), (0x2f8, LocalWindow),
        (0x348, ParametersAddress), (0x358, CachePolicy), (0x360, BlockSize), (0x36c, HasClusters),
        (0x370, GridSize), (0x37c, StackPointer),
    ];
}

/// What differs between the launches of a kernel, beside its arguments.
#[derive(Clone, Copy)]
pub struct Occasion {
    /// Its cluster is the kernel's own, if the kernel has one.
    pub geometry: Geometry,
    pub serial: u64,
    /// Where a copy of bank 0 lies.
    pub bank: u64,
    pub workspace: Option<u64>,
}

pub struct DriverWords {
    parts: &'static [layouts::Facts],
    /// Shared memory starts with so many bytes of the system's.
    pub reserved_shared: u64,
}

impl DriverWords {
    pub fn of(generation: Generation) -> &'static Self {
        use {Generation::*, layouts::*};
        match generation {
            Sm70 | Sm72 | Sm75 => {
                &Self { parts: &[BEFORE_SM_100, BEFORE_SM_90], reserved_shared: 0 }
            }
            Sm80 | Sm86 | Sm89 => {
                &Self { parts: &[BEFORE_SM_100, BEFORE_SM_90, SM_80], reserved_shared: 0 }
            }
            Sm90 => &Self { parts: &[BEFORE_SM_100, SM_90], reserved_shared: 0x400 },
            Sm100 | Sm120 => &Self { parts: &[SM_100], reserved_shared: 0x400 },
        }
    }

    fn facts(&self) -> impl Iterator<Item = (usize, Fact)> {
        self.parts.iter().copied().flatten().copied()
    }

    /// The offset of that word, where there are clusters.
    pub fn blocks_in_cluster(&self) -> Option<usize> {
        self.facts()
            .find(|(_, fact)| matches!(fact, Fact::BlocksInCluster))
            .map(|(offset, _)| offset)
    }

    pub fn end(&self) -> usize {
        self.facts().map(|(offset, fact)| offset + fact.bytes()).fold(0, usize::max)
    }

    /// Fails if we do not know what the driver puts in one of those bytes before `parameters`.
    #[inline]
    pub fn check(&self, parameters: usize, offset: usize, size: usize) -> Result<(), Gap> {
        let is_known = |at: &usize| {
            self.facts().any(|(start, fact)| (start..start + fact.bytes()).contains(at))
        };
        let mut words = (offset / 4 * 4..parameters.min(offset.saturating_add(size))).step_by(4);
        words.find(|at| !is_known(at)).map_or(Ok(()), |at| Err(Gap::DriverWord(at)))
    }
}

/// Bank 0.
pub fn parameter_bank(kernel: &Kernel, occasion: Occasion, arguments: &[&[u8]]) -> Vec<u8> {
    let mut bank = vec![0; kernel.parameters_end];
    let mut put =
        |offset: usize, bytes: &[u8]| bank[offset..][..bytes.len()].copy_from_slice(bytes);
    for (offset, fact) in kernel.driver.facts() {
        let words = words(fact, kernel, occasion).map(u32::to_le_bytes);
        put(offset, &words.as_flattened()[..fact.bytes()]);
    }
    kernel.parameter_offsets.iter().zip(arguments).for_each(|(&offset, bytes)| put(offset, bytes));
    bank
}

fn words(fact: Fact, kernel: &Kernel, occasion: Occasion) -> [u32; 3] {
    let Occasion { geometry, serial, bank, workspace } = occasion;
    let cluster = geometry.cluster.unwrap_or(Dimensions::from(1));
    let number = |value: u64| [value as u32, (value >> 32) as u32, 0];
    match fact {
        Fact::BlockSize => geometry.block.into(),
        Fact::GridSize => geometry.grid.into(),
        Fact::SharedWindow => number(SHARED_WINDOW),
        Fact::LocalWindow => number(LOCAL_WINDOW),
        Fact::StackPointer => number(STACK_TOP.into()),
        Fact::DynamicShared => number(geometry.shared.into()),
        Fact::GridId => number(serial),
        Fact::Multiprocessors => number(MULTIPROCESSORS),
        Fact::BankAddress => number(bank),
        Fact::ParametersAddress => number(bank + kernel.parameter_base as u64),
        Fact::UserBankAddress => number(kernel.user_bank.unwrap_or(0)),
        Fact::CachePolicy => number(0),
        Fact::Workspace => number(workspace.unwrap_or(0).rotate_left(32)),
        Fact::GroupScratch => number(GROUP_SCRATCH),
        Fact::HasClusters => number(geometry.cluster.is_some().into()),
        Fact::ClusterSize => cluster.into(),
        Fact::ClusterReciprocals => <[u32; 3]>::from(cluster).map(reciprocal),
        Fact::Clusters => geometry.clusters().into(),
        Fact::BlocksInCluster => number(cluster.count()),
    }
}

/// Rounded up, so that a multiple of `size` times it is not cut down to the number below.
fn reciprocal(size: u32) -> u32 {
    let nearest = 1.0 / size as f32;
    nearest.to_bits() + u32::from(f64::from(nearest) * f64::from(size) < 1.0)
}
