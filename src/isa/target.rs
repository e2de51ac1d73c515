//! What differs between the supported architectures, apart from encodings and latencies.

use super::Arch;
use super::IsaError;

/// Architectures that share one instruction set, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Sm70,
    Sm72,
    Sm75,
    Sm80,
    /// Also sm_87 and sm_88.
    Sm86,
    Sm89,
    Sm90,
    /// sm_100 to sm_110.
    Sm100,
    Sm120,
}

impl Generation {
    pub const COUNT: usize = Self::Sm120 as usize + 1;
}

#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    pub number: u16,
    pub generation: Generation,
    /// Cycles between two FP32 instructions of one warp at full rate.
    pub fp32_interval: u8,
    /// Cycles from a DMUL to the DADD that reads it.
    pub fp64_stall: u8,
    /// Whether an FP64 result must also be waited for through a barrier.
    pub fp64_barrier: bool,
    /// `NOP`s that ptxas leaves, at the least, after a section's last instruction.
    pub end_padding: u8,
    pub resident_warps: u8,
    /// Whether cubins hold a second, Mercury, description of the code, which a split removes.
    pub mercury: bool,
}

const VOLTA: Target = Target {
    number: 70,
    generation: Generation::Sm70,
    fp32_interval: 2,
    fp64_stall: 8,
    fp64_barrier: true,
    end_padding: 0,
    resident_warps: 64,
    mercury: false,
};
const AMPERE: Target =
    Target { number: 80, generation: Generation::Sm80, fp64_stall: 6, end_padding: 8, ..VOLTA };
const AMPERE_GRAPHICS: Target = Target {
    number: 86,
    generation: Generation::Sm86,
    fp32_interval: 1,
    resident_warps: 48,
    ..AMPERE
};
const HOPPER: Target = Target {
    number: 90,
    generation: Generation::Sm90,
    fp32_interval: 1,
    fp64_stall: 8,
    fp64_barrier: false,
    ..AMPERE
};
const BLACKWELL: Target =
    Target { number: 100, generation: Generation::Sm100, mercury: true, ..HOPPER };
const BLACKWELL_GRAPHICS: Target = Target {
    number: 120,
    generation: Generation::Sm120,
    fp64_stall: 64,
    fp64_barrier: true,
    resident_warps: 48,
    ..BLACKWELL
};

#[rustfmt::skip]
static TARGETS: [Target; 15] = [
    VOLTA,
    Target { number: 72, generation: Generation::Sm72, ..VOLTA },
    Target { number: 75, generation: Generation::Sm75, resident_warps: 32, ..VOLTA },
    AMPERE,
    AMPERE_GRAPHICS,
    Target { number: 87, ..AMPERE_GRAPHICS },
    Target { number: 88, ..AMPERE_GRAPHICS },
    Target { number: 89, generation: Generation::Sm89, ..AMPERE_GRAPHICS },
    HOPPER,
    BLACKWELL,
    Target { number: 101, generation: Generation::Sm100, ..BLACKWELL_GRAPHICS },
    Target { number: 103, generation: Generation::Sm100, resident_warps: 64, ..BLACKWELL_GRAPHICS },
    Target { number: 110, generation: Generation::Sm100, ..BLACKWELL_GRAPHICS },
    BLACKWELL_GRAPHICS,
    Target { number: 121, ..BLACKWELL_GRAPHICS },
];

impl Target {
    pub fn of(arch: Arch) -> Result<&'static Target, IsaError> {
        let known = TARGETS.iter().find(|target| target.number == arch.number());
        known.ok_or(IsaError::UnsupportedArch(arch))
    }
}
