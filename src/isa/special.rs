//! The special registers that S2R, CS2R and S2UR read.

use std::fmt;

use super::Generation::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecialRegister(pub(super) u8);

impl SpecialRegister {
    pub const LANE_ID: Self = Self(0x00);
    pub const VIRTUAL_ID: Self = Self(0x03);
    pub const TID_X: Self = Self(0x21);
    pub const TID_Y: Self = Self(0x22);
    pub const TID_Z: Self = Self(0x23);
    pub const CTAID_X: Self = Self(0x25);
    pub const CTAID_Y: Self = Self(0x26);
    pub const CTAID_Z: Self = Self(0x27);
    pub const LOCAL_WINDOW_HI: Self = Self(0x2e);
    pub const SHARED_WINDOW_HI: Self = Self(0x2f);
    pub const EQ_MASK: Self = Self(0x38);
    pub const LT_MASK: Self = Self(0x39);
    pub const LE_MASK: Self = Self(0x3a);
    pub const GT_MASK: Self = Self(0x3b);
    pub const GE_MASK: Self = Self(0x3c);
    pub const VIRTUAL_SM_ID: Self = Self(0x43);
    pub const CLOCK_LO: Self = Self(0x50);
    pub const CLOCK_HI: Self = Self(0x51);
    pub const GLOBAL_TIMER_LO: Self = Self(0x52);
    pub const GLOBAL_TIMER_HI: Self = Self(0x53);
    pub const CGA_CTA_ID: Self = Self(0x88);
    pub const ZERO: Self = Self(0xff);

    pub const fn number(self) -> u8 {
        self.0
    }

    pub(super) fn name(self, generation: Generation) -> impl fmt::Display {
        let named = NAMES.iter().rev().find_map(|&(first, since, names)| {
            let name = names.split(' ').nth(self.0.checked_sub(first)?.into());
            name.filter(|_| generation >= since)
        });
        fmt::from_fn(move |f| match (named, self.0) {
            (Some(name), _) => write!(f, "SR_{name}"),
            (None, 0xff) => f.write_str("SRZ"),
            (None, number @ 0x64..0x84) => {
                let (counter, is_high) = ((number - 0x64) / 2, number % 2 == 1);
                let snapshot = if counter >= 8 { "SNAP_" } else { "" };
                write!(f, "SR_{snapshot}PM{}{}", if is_high { "_HI" } else { "" }, counter % 8)
            }
            (None, number) => write!(f, "SR{number}"),
        })
    }
}

impl fmt::Display for SpecialRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name(Sm120).fmt(f)
    }
}

/// Runs of names: the first one's number, and the generation that brought them. Later runs count.
const NAMES: &[(u8, Generation, &str)] = &[
    (0x00, Sm70, "LANEID CLOCK VIRTCFG VIRTID"),
    (0x0f, Sm70, "ORDERING_TICKET PRIM_TYPE INVOCATION_ID Y_DIRECTION THREAD_KILL"),
    (0x18, Sm70, "MACHINE_ID_0 MACHINE_ID_1 MACHINE_ID_2 MACHINE_ID_3 AFFINITY INVOCATION_INFO"),
    (0x18, Sm80, "SW_SCRATCH"),
    (0x20, Sm70, "TID TID.X TID.Y TID.Z"),
    (0x25, Sm70, "CTAID.X CTAID.Y CTAID.Z NTID CirQueueIncrMinusOne NLATC"),
    (0x2c, Sm70, "SM_SPA_VERSION MULTIPASSSHADERINFO LWINHI SWINHI"),
    (0x30, Sm70, "SWINLO SWINSZ SMEMSZ SMEMBANKS LWINLO LWINSZ LMEMLOSZ LMEMHIOFF"),
    (0x38, Sm70, "EQMASK LTMASK LEMASK GTMASK GEMASK REGALLOC BARRIERALLOC"),
    (0x40, Sm70, "GLOBALERRORSTATUS"),
    (0x41, Sm90, "CGAERRORSTATUS"),
    (0x42, Sm70, "WARPERRORSTATUS VIRTUALSMID VIRTUALENGINEID"),
    (0x50, Sm70, "CLOCKLO CLOCKHI GLOBALTIMERLO GLOBALTIMERHI ESR_PC ESR_PC_HI"),
    (0x60, Sm70, "HWTASKID"),
    (0x88, Sm90, "CgaCtaId GpcLocalCgaId"),
    (0x8a, Sm100, "CgaSize"),
    (0x8b, Sm90, "CTARegPoolSz"),
    (0x8d, Sm100, "TMemSz"),
];
