//! The vocabulary of the instruction set: mnemonics and the modifiers that follow them.

use std::fmt::{self, Write};

/// An enum that prints as nvdisasm spells it: `PackAb` as `PACK_AB`, unless a spelling is given.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $(= $spelling:literal)?),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($variant),* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => spell(stringify!($variant), &[$($spelling)?], f)),*
                }
            }
        }
    };
}

fn spell(variant: &str, given: &[&str], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if let [spelling] = given {
        return f.write_str(spelling);
    }
    variant.char_indices().try_for_each(|(at, letter)| {
        if at > 0 && letter.is_ascii_uppercase() {
            f.write_char('_')?;
        }
        f.write_char(letter.to_ascii_uppercase())
    })
}

vocabulary! {
    /// A mnemonic. What one opcode means can differ between generations; an `Op` does not.
    Op {
        // Floating point.
        Fadd, Fadd2, Fchk, Ffma, Ffma2, Fhadd, Fhfma, Fmnmx, Fmnmx3, Fmul, Fmul2, Fsel, Fset, Fsetp,
        Fswzadd, Mufu, Dadd, Dfma, Dmul, Dsetp, Hadd2, Hfma2, Hmnmx2, Hmul2, Hset2, Hsetp2,
        // Integers, bits and predicates.
        Bmsk, Brev, Flo, Iabs, Iadd, Iadd3, Idp, Imad, Imnmx, Isetp, Lea, Lop3, Mov, P2r, Plop3,
        Popc, Prmt, R2p, Sel, Sgxt, Shf, Vabsdiff, Vabsdiff4, Viadd, Viaddmnmx, Vimnmx, Vimnmx3,
        // Conversions.
        F2f, F2fp, F2i, F2ip, Frnd, I2f, I2fp, I2i, I2ip,
        // The uniform datapath.
        R2ur, Redux, S2ur, Ubmsk, Ubrev, Uflo, Uiadd3, Uimad, Uisetp, Uldc, Ulea, Ulop3, Umov,
        Up2ur, Uplop3, Upopc, Uprmt, Ur2up, Usel, Usgxt, Ushf, Voteu, Uffma, Ufmul, Ufadd, Ldcu,
        // Memory.
        Atom, Atomg, Atoms, Cctl, Errbar, Ld, Ldc, Ldg, Ldgdepbar, Ldgsts, Ldl, Lds, Ldsm, Membar,
        Qspc, Red, Redg, St, Stg, Stl, Sts, Stsm, Syncs, Fence, Cgaerrbar,
        // Textures and surfaces.
        Tex, Tld, Tld4, Tmml, Txd, Txq, Suatom, Suld, Sured, Sust,
        // Matrices.
        Bmma, Dmma, Hgmma, Hmma, Imma, Movm, Qmma,
        // Control flow.
        Bmov, Bpt, Bra, Break, Brx, Brxu, Bssy, Bsync, Call, Endcollective, Exit, Jmp, Jmx, Jmxu,
        Kill, Lepc, Nanosleep, Ret, Rpcmov, Rtt, Warpsync, Yield,
        // Warps, blocks and the machine.
        B2r, Bar, Cs2r, Depbar, Elect, Match, Nop, Pmtrig, R2b, S2r, Shfl, Usetmaxreg, Vote,
    }
}

vocabulary! {
    /// A word after the mnemonic or after an operand, or an operand that is a mere word.
    Modifier {
        // Rounding and range.
        Rn, Rm, Rp, Rz, Round, Floor, Ceil, Trunc, Ftz, Fmz, Sat, Ntz, Relu, Satfinite,
        D8, D4, D2, M2, M4, M8,
        // Comparisons and the way that their result joins a predicate.
        F, Lt, Eq, Le, Gt, Ne, Ge, Num, Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T, Min, Max,
        And, Or, Xor, Ex, Bf, Bm,
        // Types and sizes.
        U8, S8, U16, S16, U32, S32, U64, S64, F16, F32, F64, Bf16, Bf16V2, Tf32, F16x2 = "F16x2",
        B32 = "32", B64 = "64", B128 = "128",
        // Parts of a register.
        B0, B1, B2, B3, H0, H1, H1H0, H0H0, H1H1, H0Nh1, MrgH0, MrgH1, PackAb,
        // Integer operations.
        X, Hi, Lo, Wide, Sx32, Lut, Pand, L, R, W, C, Sh, Sign, Mma,
        F4e, B4e, Rc8, Ecl, Ecr, Rc16, Dot4a = "4A", Dot2a = "2A",
        // The functions of MUFU.
        Cos, Sin, Ex2, Lg2, Rcp, Rsq, Rcp64h, Rsq64h, Sqrt, Tanh,
        // Memory: address width, eviction, ordering and scope.
        E, U, Ef, El, Lu, Eu, Na, Constant, Strong, Mmio, Private, Cta, Sm, Gpu, Sys, Sc,
        Il, Is, Isl, G, S, X4, X8, X16,
        // Atomic operations and reductions.
        Add, Inc, Dec, Exch, Cas, Cast, Spin, Sum, Popc,
        // Warps and barriers.
        All, Any, Idx, Up, Down, Bfly, Sync, Arv, Red, Scan, Syncall, DeferBlocking, Result, Warp,
        // Control flow.
        Abs, Rel, Noinc, Nodec, Div, Conv, Collective, Clear, Trap,
    }
}
