//! The special registers that S2R, CS2R and S2UR read.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecialRegister(pub(super) u8);

impl SpecialRegister {
    pub const LANE_ID: Self = Self(0x00);
    pub const TID_X: Self = Self(0x21);
    pub const TID_Y: Self = Self(0x22);
    pub const TID_Z: Self = Self(0x23);
    pub const CTAID_X: Self = Self(0x25);
    pub const CTAID_Y: Self = Self(0x26);
    pub const CTAID_Z: Self = Self(0x27);
    pub const EQ_MASK: Self = Self(0x38);
    pub const LT_MASK: Self = Self(0x39);
    pub const LE_MASK: Self = Self(0x3a);
    pub const GT_MASK: Self = Self(0x3b);
    pub const GE_MASK: Self = Self(0x3c);
    pub const CLOCK_LO: Self = Self(0x50);
    pub const CLOCK_HI: Self = Self(0x51);
    pub const GLOBAL_TIMER_LO: Self = Self(0x52);
    pub const GLOBAL_TIMER_HI: Self = Self(0x53);
    pub const CGA_CTA_ID: Self = Self(0x88);
    pub const ZERO: Self = Self(0xff);

    pub const fn number(self) -> u8 {
        self.0
    }
}

impl fmt::Display for SpecialRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SR{}", self.0)
    }
}
