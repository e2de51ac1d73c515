//! The classes that instructions fall into: by what executes them, and by where control goes next.

/// A latency class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    /// FFMA, FMUL and FADD.
    Fp32,
    /// IMAD and IDP, which share the FP32 multiplier.
    IntMultiply,
    /// IMAD.WIDE and IMAD.HI.
    WideMultiply,
    Alu,
    Fp16,
    /// HFMA2.MMA: half arithmetic on the tensor pipe.
    Fp16Mma,
    /// Fixed latency on some chips and scoreboarded on others: see `Target::fp64_barrier`.
    Fp64,
    Tensor,
    Uniform,
    /// R2UR and VOTEU, which cross from the threads to the uniform datapath.
    ToUniform,
    /// CS2R.
    Clock,
    /// Branches, convergence, barriers, waits and NOP.
    Control,
    /// MUFU, conversions, POPC, FLO and BREV.
    Transcendental,
    /// Shared memory, SHFL and QSPC.
    Shared,
    /// Global, local and generic memory.
    Global,
    Texture,
    Constant,
    /// BMOV into a register.
    FromControl,
    /// Scoreboarded, in no queue that is known to keep order.
    Misc,
}

impl Unit {
    pub const COUNT: usize = Self::Misc as usize + 1;
    pub const ALL: [Self; Self::COUNT] = {
        use Unit::*;
        [
            Fp32,
            IntMultiply,
            WideMultiply,
            Alu,
            Fp16,
            Fp16Mma,
            Fp64,
            Tensor,
            Uniform,
            ToUniform,
            Clock,
            Control,
            Transcendental,
            Shared,
            Global,
            Texture,
            Constant,
            FromControl,
            Misc,
        ]
    };

    /// ptxas marks the first and the last of a run of texture queries with those bits.
    #[inline]
    pub const fn has_reuse_flags(self) -> bool {
        !matches!(self, Self::Texture)
    }

    /// Whether results arrive after a varying time, and are waited for through a barrier.
    #[inline]
    pub const fn is_scoreboarded(self) -> bool {
        self as u8 >= Self::Transcendental as u8
    }
}

// Tables are made from `ALL`, and indexed by a unit's number.
const _: () = {
    let mut index = 0;
    while index < Unit::COUNT {
        assert!(Unit::ALL[index] as usize == index);
        index += 1;
    }
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitSet(u32);

impl UnitSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn insert(&mut self, unit: Unit) {
        self.0 |= 1 << unit as u32;
    }

    #[inline]
    pub fn contains(self, unit: Unit) -> bool {
        self.0 >> unit as u32 & 1 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Unit> {
        Unit::ALL.into_iter().filter(move |&unit| self.contains(unit))
    }
}

impl FromIterator<Unit> for UnitSet {
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        Self(units.into_iter().fold(0, |bits, unit| bits | 1 << unit as u32))
    }
}

/// Where control goes when the instruction takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    Next,
    /// To the displacement.
    Branch,
    /// To the displacement plus a register.
    IndirectBranch,
    Call,
    IndirectCall,
    /// To an address in an immediate, a constant or a register.
    AbsoluteCall,
    /// To the displacement plus a register.
    Return,
    AbsoluteReturn,
    Exit,
    /// Uses code addresses in a way that cannot be followed when the code moves.
    Unsupported,
}
