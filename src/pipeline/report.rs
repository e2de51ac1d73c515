//! What a split did, and what it left fused.

use std::fmt;
use std::ops::AddAssign;

use serde::Serialize;

use crate::error::Refusal;
use crate::isa::Arch;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Sites that were split.
    pub split: usize,
    /// Sites, of any precision, that stay fused.
    pub kept: usize,
    /// Of the sites that were split, those in maths sequences that are only accurate when fused.
    pub math_split: usize,
    /// Why each fused instruction that remains does.
    pub fused: StillFused,
    /// Every kernel and device function with a fused instruction.
    pub kernels: Vec<KernelReport>,
    /// The kernels that `skip_unsupported` left as they were.
    pub skipped: Vec<Refusal>,
    /// Code in the input that was not looked into, and may run fused.
    pub uncovered: Vec<Uncovered>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelReport {
    /// The mangled name.
    pub name: String,
    pub arch: Arch,
    pub split: usize,
    pub kept: usize,
    pub registers_before: u16,
    pub registers_after: u16,
    /// Bytes of code.
    pub size_before: usize,
    pub size_after: usize,
    /// How often a register is saved to local memory to make room for a product.
    pub spills: usize,
}

/// Counts of the fused instructions that remain, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StillFused {
    /// Sites that the selection leaves out, for a reason not counted below.
    pub unselected: usize,
    /// Sites of a precision that was not selected.
    pub f32: usize,
    pub f64: usize,
    pub f16: usize,
    /// Sites that were kept as part of a maths sequence.
    pub math: usize,
    /// Selected sites in kernels that were skipped, by this split or an earlier one.
    pub skipped: usize,
    /// Fused forms that no pair of instructions can replace. They are no sites.
    pub unsplittable: usize,
    /// Floating-point matrix instructions of the tensor cores. They are no sites.
    pub tensor: usize,
}

impl StillFused {
    pub(super) fn sites(&self) -> usize {
        self.unselected + self.f32 + self.f64 + self.f16 + self.math + self.skipped
    }
}

impl AddAssign for StillFused {
    fn add_assign(&mut self, other: Self) {
        self.unselected += other.unselected;
        self.f32 += other.f32;
        self.f64 += other.f64;
        self.f16 += other.f16;
        self.math += other.math;
        self.skipped += other.skipped;
        self.unsplittable += other.unsplittable;
        self.tensor += other.tensor;
    }
}

/// Entries of a container that were left as they are, unread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Uncovered {
    pub kind: UncoveredKind,
    pub archs: Vec<Arch>,
    pub entries: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum UncoveredKind {
    /// Cubins for a target that unfuse cannot read, such as those before sm_70.
    UnsupportedArch,
    /// Cubins for a target that the selection leaves out.
    UnselectedArch,
    Ptx,
    LtoIr,
    /// Entries of a kind that unfuse does not know.
    Unknown,
}

impl fmt::Display for Uncovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            UncoveredKind::UnsupportedArch => "cubins for targets outside sm_70 to sm_121",
            UncoveredKind::UnselectedArch => "cubins for targets that were not selected",
            UncoveredKind::Ptx => {
                "PTX left as it was, which runs fused where no cubin fits the GPU"
            }
            UncoveredKind::LtoIr => "LTO-IR, which is compiled later and runs fused",
            UncoveredKind::Unknown => "entries of an unknown kind",
        };
        let archs: Vec<String> = self.archs.iter().map(Arch::to_string).collect();
        write!(f, "{what}: {} ({})", self.entries, archs.join(", "))
    }
}
