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
        Dadd, Dfma, Dmul, Dsetp, Fadd, Fadd2, Fchk, Ffma, Ffma2, Fhadd, Fhfma, Fmnmx, Fmnmx3, Fmul,
        Fmul2, Fsel, Fset, Fsetp, Fswzadd, Hadd2, Hfma2, Hmnmx2, Hmul2, Hset2, Hsetp2, Mufu, Vhmnmx,
        // Integers, bits and predicates.
        Bmsk, Brev, Flo, Iabs, Iadd, Iadd3, Idp, Imad, Imnmx, Isetp, Lea, Lop3, Mov, P2r, Plop3,
        Popc, Prmt, R2p, Sel, Sgxt, Shf, Vabsdiff, Vabsdiff4, Viadd, Viaddmnmx, Vimnmx, Vimnmx3,
        // Conversions.
        F2f, F2fp, F2i, F2ip, Frnd, I2f, I2fp, I2i, I2ip,
        // The uniform datapath.
        Credux, Cs2ur, Ldcu, R2ur, Redux, S2ur, Ubmsk, Ubrev, Uf2f, Uf2fp, Uf2i, Uf2ip, Ufadd,
        Uffma, Ufhadd, Ufhfma, Uflo, Ufmnmx, Ufmul, Ufrnd, Ufsel, Ufset, Ufsetp, Ui2f, Ui2fp, Ui2i,
        Ui2ip, Uiabs, Uiadd3, Uimad, Uimnmx, Uisetp, Uldc, Ulea, Ulepc, Ulop3, Umov, Up2ur, Uplop3,
        Upopc, Uprmt, Ur2up, Usel, Usgxt, Ushf, Uviadd, Uvimnmx, Voteu,
        // Memory.
        Atom, Atomg, Atoms, Cctl, Cctll, Cgaerrbar, Errbar, Fence, Getlmembase, Ld, Ldc, Ldg,
        Ldgdepbar, Ldgmc, Ldgsts, Ldl, Lds, Ldsm, Membar, Qspc, Red, Redg, Setlmembase, St, Stg,
        Stl, Sts, Stsm, Syncs,
        // Textures and surfaces.
        Suatom, Suld, Sured, Sust, Tex, Tld, Tld4, Tmml, Txd, Txq,
        // Matrices.
        Bgmma, Bmma, Dmma, Hgmma, Hmma, Igmma, Imma, Movm, Omma, Qgmma, Qmma, Warpgroup,
        // Asynchronous copies and tensor memory.
        Arrives, Ldtm, Redas, Stas, Sttm, Ublkcp, Ublkpf, Ublkred, Ugetnextworkid, Umemsets,
        Utcatomsws, Utcbar, Utccp, Utchmma, Utcimma, Utcomma, Utcqmma, Utcshift, Utmacctl,
        Utmacmdflush, Utmaldg, Utmapf, Utmaredg, Utmastg, Uvirtcount,
        // Control flow.
        Bmov, Bpt, Bra, Break, Brx, Brxu, Bssy, Bsync, Call, Endcollective, Exit, Jmp, Jmx, Jmxu,
        Kill, Lepc, Nanosleep, Ret, Rpcmov, Rtt, Warpsync, Yield,
        // Warps, blocks and the machine.
        Acqbulk, Acqshminit, B2r, Bar, Cs2r, Depbar, Elect, Match, Nop, Pmtrig, Preexit, R2b, S2r,
        Shfl, UcgabarArv, UcgabarWait, Usetmaxreg, Usetshmsz, Vote,
    }
}

vocabulary! {
    /// A word after the mnemonic or after an operand, or an operand that is a mere word.
    Modifier {
        // Rounding and range.
        Rn, Rm, Rp, Rz, Round, Floor, Ceil, Trunc, Ftz, Fmz, Sat, Ntz, Relu, Satfinite, D8, D4, D2,
        M2, M4, M8, Oob, Isat, Satrelu, Ndv,
        // Comparisons and the way that their result joins a predicate.
        F, Lt, Eq, Le, Gt, Ne, Ge, Num, Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T, Min, Max, And, Or,
        Xor, Ex, Bf, Bm, HAnd, IsA, Xorsign, Maxabs, Minabs,
        // Types and sizes.
        U8, S8, U16, S16, U32, S32, U64, S64, F16, F32, F64, Bf16, Bf16V2, Tf32, F16x2 = "F16x2",
        B32 = "32", B64 = "64", B128 = "128", B8 = "8", B16 = "16", B256 = "256", U2, S2, U4, S4,
        E8, Ue4m3, E2m1, E2m3, E3m2, E4m3, E5m2, B16x2 = "16x2", U16x2 = "U16x2", S16x2 = "S16x2",
        U8x4 = "U8x4", S8x4 = "S8x4", F16x4 = "F16x4", F16x8 = "F16x8", Bf16x2 = "BF16x2",
        Bf16x4 = "BF16x4", Bf16x8 = "BF16x8", F32x2 = "F32x2", F32x4 = "F32x4",
        // Parts of a register.
        B0, B1, B2, B3, H0, H1, H1H0, H0H0, H1H1, H0Nh1, Bit24 = "24", Bit28 = "28",
        Pair = "F32x2.HI_LO", PairSwapped = "F32x2.LO_HI", PairNp = "F32x2.HI_LO.NP",
        PairSwappedNp = "F32x2.LO_HI.NP", F32Np = "F32.NP", PackAb, PackB, MergeC, UnpackB,
        PackAbMergeC, UnpackBMergeC,
        // Integer operations.
        X, Hi, Lo, Wide, Sx32, Lut, Pand, L, R, W, C, Sh, Sign, Mma, Acc, Spill, Fill, Broadcast, F4e, B4e,
        Rc8, Ecl, Ecr, Rc16, Dot4a = "4A", Dot2a = "2A",
        // The functions of MUFU.
        Cos, Sin, Ex2, Lg2, Rcp, Rsq, Rcp64h, Rsq64h, Sqrt, Tanh,
        // Memory: address width, eviction, ordering and scope.
        E, U, Ef, El, Lu, Eu, Na, Constant, Strong, Mmio, Private, Cta, Sm, Gpu, Sys, Sc, Il, Is,
        Isl, G, S, D, I, X4, X8, X16, Vc, Partial, View, Async, Texunpack, Hdrunpack, Ltc64b,
        Ltc128b, Ltc256b, Efl2, Enl2, Ell2,
        // Textures and surfaces.
        Dim1 = "1D", Dim2 = "2D", Dim3 = "3D", Dim4 = "4D", Dim5 = "5D", Cube, Array1d = "ARRAY_1D",
        Array2d = "ARRAY_2D", ArrayCube, Dim1Buffer = "1D_BUFFER", Dim1Array = "1D_ARRAY",
        Dim2Array = "2D_ARRAY", Bindless = "B", Scr, Nodep, Lz, Lb, Ll, Lc, Ulb, Ull, Ulc, Lod, Fdv,
        Dxy, Aoffi, Uaoffi, Ptp, Dc, Ms, Ums, Cl, Uai, A, B, P, Rg, Rgba, Ba, Ign, Sd32, Sd64,
        NoOffset = "0x0", TexHeaderDimension, TexHeaderTextureType, TexHeaderSamplerPos,
        // Asynchronous copies and their barriers.
        Bypass, Zfill, Ldgstsbar, Arvcnt, Transcnt, Phasechk, Trans64, Trywait, Tmask, Optout, A1t0,
        A0t1, A0tr, A0tx, Art0, Ld, Watch, Cctl, Multicast, TwoCta = "2CTA", Im2col, W128, Gather4,
        Scatter4, L2, Pf, DstGByteMask, Selfcast, Desc = "desc",
        // Tensor memory.
        Tmem = "tmem", Idesc = "idesc", Smpool, Stat, FindAndSet, Align, Ws, Ashift, AKeep, AReuse,
        BKeep, BReuse, Buffer1, Buffer2, Buffer3, Scale4x = "4X", Expand16bit, Pack16bit,
        U4x16p64 = "U4x16P64", U6x16p32 = "U6x16P32", Lanes16x64 = "16dp64bit",
        Lanes16x128 = "16dp128bit", Lanes16x256 = "16dp256bit", Lanes16x32Low = "16dp32bit_t0_t15",
        Lanes16x32High = "16dp32bit_t16_t31", Times2 = "x2", Times4 = "x4", Times8 = "x8",
        Times16 = "x16", Times32 = "x32", Times64 = "x64", Times128 = "x128",
        Copy4x256 = "4dp256bit", Copy128x128 = "128dp128bit", Copy32 = "4x32dp128bit",
        Copy64Apart = "2x64dp128bit_lw02_lw13", Copy64Together = "2x64dp128bit_lw01_lw23",
        // Cache control.
        Pf1, Pf2, Wb, Iv, Rs, Pml2, Dml2, Rml2, Ivall, Ivallp, Wball, Wballp, Ldcu, Deep,
        // Matrices. A shape lists m, n and k; the printer works out `GroupShape`.
        N2 = "2", N4 = "4", M88, Mt88, M816, M832, M864, U4to8, Sf, Urz, Mt168, Mt1616,
        U4x16p64to8 = "U4x16P64TO8", U6x16p32to8 = "U6x16P32TO8", Row, Col, Sp, Step0, Step1, Step2,
        Step3, S884 = "884", S1684 = "1684", S1688 = "1688", S8816 = "8816", S8832 = "8832",
        S8864 = "8864", S16816 = "16816", S16832 = "16832", S16864 = "16864", S88128 = "88128",
        S168128 = "168128", S168256 = "168256", S8x8x4 = "8x8x4", S16x8x4 = "16x8x4",
        S16x8x8 = "16x8x8", S16x8x16 = "16x8x16", GroupShape, Gdesc = "gdesc", Gsb0 = "gsb0", NoGsb,
        NegA = "negA", NegB = "negB", TnspA = "tnspA", TnspB = "tnspB", Wait, Depbar,
        // Atomic operations and reductions.
        Add, Inc, Dec, Exch, Cas, Cast, Spin, Sum, Popc, Safeadd, F32add, Hpadd, Arrive,
        // Warps and barriers.
        All, Any, Idx, Up, Down, Bfly, Sync, Arv, Red, Scan, Syncall, DeferBlocking, Result, Warp,
        Ignorekill, Dealloc, TryAlloc, Ctapool, Flush, Rand, Syncs,
        // Control flow.
        Abs, Rel, Noinc, Nodec, Div, Conv, Collective, Clear, Trap, Pause, PauseQuiet, Int, Drain,
        Exclusive, Reliable, Reconvergent, Keeprefcount, Preempted, NoAtexit, Pquad,
        // The state of a warp.
        ThreadState0 = "THREAD_STATE_ENUM.0", ThreadState1 = "THREAD_STATE_ENUM.1",
        ThreadState2 = "THREAD_STATE_ENUM.2", ThreadState3 = "THREAD_STATE_ENUM.3",
        ThreadState4 = "THREAD_STATE_ENUM.4", Mexited, Mkill, Mactive, Matexit, Mcollective,
        OptStack, ApiCallDepth, RpcLo = "Rpc.LO", RpcHi = "Rpc.HI",
    }
}
