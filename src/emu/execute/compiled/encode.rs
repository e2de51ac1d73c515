//! The host's instruction for each step of a plan.

use iced_x86::Code::{self, *};
use iced_x86::MemoryOperand;
use iced_x86::Register::{
    self, AL, CL, DIL, DL, EAX, ECX, EDI, EDX, R8D, R8L, R9D, R9L, R10D, R10L, R11D, R11L, RBX,
    RSP, XMM0, YMM0,
};

use super::formula::{Binary, LaneSet, Precision, Unary};
use super::listing::{Listing, VECTOR_BYTES, past, x64};
use super::plan::{Cell, Place, Planned, SPILLS, Ymm};
use super::strand::MOST_FLAGS;
use crate::emu::number::Rounding;
use crate::emu::registers::{Condition, Registers};

/// It points to the warp's [`Registers`].
pub const REGISTERS: Register = RBX;
/// Where a strand's masks are put together, each with its lowest byte.
pub const MASKS: [[Register; 2]; MOST_FLAGS + 1] =
    [[ECX, CL], [EDX, DL], [EDI, DIL], [R8D, R8L], [R9D, R9L], [R10D, R10L], [R11D, R11L]];

/// The stack holds the spilled vectors, and then the active, the live and the saved lanes.
const SPILL_BYTES: i32 = SPILLS as i32 * VECTOR_BYTES;
pub const FRAME_BYTES: i32 = SPILL_BYTES + VECTOR_BYTES;

/// `vcmpps` has a code for each set of orders.
const RELATIONS: [u32; 16] = [
    0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f,
];

/// Where eight lanes of the first row are: a register, and the bytes from it.
pub type EightLanes = (Register, i32);

pub fn mask_of(set: LaneSet) -> MemoryOperand {
    match set {
        LaneSet::Where(condition) => test_of(condition),
        LaneSet::Active => past(RSP, SPILL_BYTES),
        LaneSet::Live => past(RSP, SPILL_BYTES + 4),
    }
}

pub fn saved_lanes() -> MemoryOperand {
    past(RSP, SPILL_BYTES + 8)
}

pub fn test_of(condition: Condition) -> MemoryOperand {
    past(REGISTERS, Registers::offset_of_test(condition))
}

fn ymm(Ymm(number): Ymm) -> Register {
    YMM0 + u32::from(number)
}

fn locate(out: &mut Listing, cell: Cell, (base, skipped): EightLanes) -> MemoryOperand {
    match cell {
        Cell::Row(id) => past(base, Registers::offset_of_row(id) + skipped),
        Cell::Kept(number) => past(base, Registers::offset_of_kept(number) + skipped),
        Cell::Constant(word) => out.constant(word),
        Cell::Spill(number) => past(RSP, number as i32 * VECTOR_BYTES),
    }
}

pub fn encode(out: &mut Listing, planned: Planned, lanes: EightLanes) {
    /// An instruction with a vector or memory between those operands.
    macro_rules! around {
        ($code:expr, [$($before:expr),*], $place:expr $(, $last:expr)?) => {{
            let instruction = match $place {
                Place::Vector(own) => x64!(@with $code, $(ymm($before),)* ymm(own) $(, $last)?),
                Place::Memory(cell) => {
                    x64!(@with $code, $(ymm($before),)* locate(out, cell, lanes) $(, $last)?)
                }
            };
            out.push(instruction)
        }};
    }
    match planned {
        Planned::Load(to, from) => around!(VEX_Vmovdqa_ymm_ymmm256, [to], from),
        Planned::Store(cell, from) => {
            x64!(out; VEX_Vmovdqa_ymmm256_ymm locate(out, cell, lanes), ymm(from))
        }
        Planned::Broadcast(to, set) => x64!(out; VEX_Vpbroadcastd_ymm_xmmm32 ymm(to), mask_of(set)),
        Planned::Unary(op, to, from) => unary(out, op, to, from),
        Planned::Binary(op, to, a, b) => match binary(op) {
            (code, None) => around!(code, [to, a], b),
            (code, Some(last)) => around!(code, [to, a], b, last),
        },
        Planned::AddProduct(precision, to, a, b) => {
            let codes = [VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256];
            around!(of(precision, codes), [to, a], b)
        }
        Planned::ScaleAndAdd(precision, to, a, b) => {
            let codes = [VEX_Vfmadd213ps_ymm_ymm_ymmm256, VEX_Vfmadd213pd_ymm_ymm_ymmm256];
            around!(of(precision, codes), [to, a], b)
        }
        Planned::Blend { to, signs, set, clear } => {
            around!(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, [to, clear], set, ymm(signs))
        }
        // After four turns, the first byte is the lowest again.
        Planned::Signs(number, from) => {
            let [mask, lowest] = MASKS[number];
            x64!(out; VEX_Vmovmskps_r32_ymm EAX, ymm(from); Mov_r8_rm8 lowest, AL; Ror_rm32_imm8 mask, 8)
        }
    }
}

fn of(precision: Precision, [single, double]: [Code; 2]) -> Code {
    if precision == Precision::Single { single } else { double }
}

/// With its immediate, if it has one.
fn binary(op: Binary) -> (Code, Option<u32>) {
    use Binary::*;
    let code = match op {
        Add => VEX_Vpaddd_ymm_ymm_ymmm256,
        Subtract => VEX_Vpsubd_ymm_ymm_ymmm256,
        Multiply => VEX_Vpmulld_ymm_ymm_ymmm256,
        And => VEX_Vpand_ymm_ymm_ymmm256,
        NotAnd => VEX_Vpandn_ymm_ymm_ymmm256,
        Or => VEX_Vpor_ymm_ymm_ymmm256,
        Xor => VEX_Vpxor_ymm_ymm_ymmm256,
        Equal => VEX_Vpcmpeqd_ymm_ymm_ymmm256,
        GreaterSigned => VEX_Vpcmpgtd_ymm_ymm_ymmm256,
        Least => VEX_Vpminud_ymm_ymm_ymmm256,
        Most => VEX_Vpmaxud_ymm_ymm_ymmm256,
        LeastSigned => VEX_Vpminsd_ymm_ymm_ymmm256,
        MostSigned => VEX_Vpmaxsd_ymm_ymm_ymmm256,
        LeftBy => VEX_Vpsllvd_ymm_ymm_ymmm256,
        RightBy => VEX_Vpsrlvd_ymm_ymm_ymmm256,
        FloatAdd => VEX_Vaddps_ymm_ymm_ymmm256,
        FloatSubtract => VEX_Vsubps_ymm_ymm_ymmm256,
        FloatMultiply => VEX_Vmulps_ymm_ymm_ymmm256,
        FloatLeast => VEX_Vminps_ymm_ymm_ymmm256,
        FloatMost => VEX_Vmaxps_ymm_ymm_ymmm256,
        DoubleAdd => VEX_Vaddpd_ymm_ymm_ymmm256,
        DoubleMultiply => VEX_Vmulpd_ymm_ymm_ymmm256,
        LongAdd => VEX_Vpaddq_ymm_ymm_ymmm256,
        LongProduct => VEX_Vpmuludq_ymm_ymm_ymmm256,
        LongProductSigned => VEX_Vpmuldq_ymm_ymm_ymmm256,
        MixEarly => VEX_Vpunpckldq_ymm_ymm_ymmm256,
        MixLate => VEX_Vpunpckhdq_ymm_ymm_ymmm256,
        Compare(precision, orders) => {
            let codes = [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8];
            return (of(precision, codes), Some(RELATIONS[usize::from(orders.0)]));
        }
        LowWords => return (VEX_Vshufps_ymm_ymm_ymmm256_imm8, Some(0x88)),
        HighWords => return (VEX_Vshufps_ymm_ymm_ymmm256_imm8, Some(0xdd)),
        Join => return (VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, Some(0x20)),
    };
    (code, None)
}

fn unary(out: &mut Listing, op: Unary, to: Ymm, from: Ymm) {
    let ([to, from], [half_to, half_from]) =
        ([to, from].map(ymm), [to, from].map(|Ymm(number)| XMM0 + u32::from(number)));
    match op {
        Unary::Left(by) => x64!(out; VEX_Vpslld_ymm_ymm_imm8 to, from, u32::from(by)),
        Unary::Right(by) => x64!(out; VEX_Vpsrld_ymm_ymm_imm8 to, from, u32::from(by)),
        Unary::RightSigned(by) => x64!(out; VEX_Vpsrad_ymm_ymm_imm8 to, from, u32::from(by)),
        Unary::Absolute => x64!(out; VEX_Vpabsd_ymm_ymmm256 to, from),
        Unary::Integral(precision, rounding) => {
            let codes = [VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8];
            let mode = match rounding {
                Rounding::Nearest => 8,
                Rounding::Down => 9,
                Rounding::Up => 10,
                Rounding::Zero => 11,
            };
            out.push(x64!(@with of(precision, codes), to, from, mode))
        }
        Unary::IntegersToFloats => x64!(out; VEX_Vcvtdq2ps_ymm_ymmm256 to, from),
        Unary::FloatsToIntegers => x64!(out; VEX_Vcvttps2dq_ymm_ymmm256 to, from),
        Unary::FloatsToDoubles => x64!(out; VEX_Vcvtps2pd_ymm_xmmm128 to, half_from),
        Unary::IntegersToDoubles => x64!(out; VEX_Vcvtdq2pd_ymm_xmmm128 to, half_from),
        Unary::DoublesToFloats => x64!(out; VEX_Vcvtpd2ps_xmm_ymmm256 half_to, from),
        Unary::DoublesToIntegers => x64!(out; VEX_Vcvttpd2dq_xmm_ymmm256 half_to, from),
        Unary::Quarters(order) => x64!(out; VEX_Vpermq_ymm_ymmm256_imm8 to, from, u32::from(order)),
    }
}
