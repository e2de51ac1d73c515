//! Cycles that must lie between the issue of two instructions that share a register.
//!
//! A figure for two units holds for the slowest of their instructions. `docs/verify.md` says where
//! the figures come from. What a scoreboarded instruction reads and writes is guarded by barriers.

mod exact;
mod tables;

pub use exact::{Bounds, Dependence, Portion, Use};

use super::{Generation, RegFile, Target, Unit};

/// Units that have the same latencies. The tables have a row for each of the first
/// [`Self::WRITERS`], whose results take a fixed time, and a column for each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipe {
    Alu,
    Fma,
    Wide,
    Fp16,
    Fp64,
    Clock,
    Tensor,
    Memory,
    Other,
}

impl Pipe {
    const WRITERS: usize = Self::Tensor as usize + 1;
    const COUNT: usize = Self::Other as usize + 1;

    #[inline]
    const fn of(unit: Unit) -> Self {
        match unit {
            Unit::Alu => Self::Alu,
            Unit::Fp32 | Unit::IntMultiply => Self::Fma,
            Unit::WideMultiply => Self::Wide,
            Unit::Fp16 => Self::Fp16,
            Unit::Fp64 | Unit::Fp16Mma => Self::Fp64,
            Unit::Clock => Self::Clock,
            Unit::Tensor => Self::Tensor,
            Unit::Shared
            | Unit::Global
            | Unit::Texture
            | Unit::FromControl
            | Unit::Misc
            | Unit::ToUniform => Self::Memory,
            Unit::Uniform | Unit::Control | Unit::Transcendental | Unit::Constant => Self::Other,
        }
    }

    /// The others fetch their operands through a queue, and their predicates as early as a guard.
    #[inline]
    const fn is_core(self) -> bool {
        matches!(self, Self::Alu | Self::Fma | Self::Wide)
    }
}

/// By the earlier instruction's pipe, then by the later one's.
type Table = [[u8; Pipe::COUNT]; Pipe::WRITERS];

pub struct Latencies {
    read_after_write: Table,
    write_after_write: Table,
    /// From a read to a write by FP16 or FP64.
    write_after_read_by_float: u8,
    /// A tensor instruction goes on reading its sources for this long.
    write_after_tensor_read: u8,
    /// From any use of a register that takes a fixed time, to a BMOV into it.
    overwrite_by_bmov: u8,
    /// From a comparison to an instruction that it guards: for the ALU, FP16 and FP64.
    guard: [u8; 3],
    /// From an FP64 comparison to an operand of the ALU or of FP64.
    fp64_predicate: [u8; 2],
    /// How much sooner IMAD.WIDE writes its low word, and how much later it reads its addend's high one.
    wide_stagger: u8,
    /// From HFMA2, HMUL2 or HADD2 to another of them.
    half_chain: u8,
}

/// From the uniform datapath to itself, to the threads' own pipes, and to all else.
const UNIFORM: [u8; 3] = [4, 6, 10];
/// From the uniform datapath to a move of its own, which writes sooner: after a write, and a read.
const UNIFORM_OVERWRITE: [u8; 2] = [7, 3];

impl Latencies {
    /// No figure is larger.
    pub const LONGEST: u8 = 40;
    /// From an instruction that sets a barrier to one that waits for it.
    pub const BARRIER: u8 = 2;

    pub fn of(target: &Target) -> &'static Self {
        match target.generation {
            Generation::Sm70 | Generation::Sm72 => &tables::VOLTA,
            Generation::Sm75 => &tables::TURING,
            Generation::Sm80 | Generation::Sm86 | Generation::Sm89 => &tables::AMPERE,
            Generation::Sm90 => &tables::HOPPER,
            Generation::Sm100 => &tables::BLACKWELL,
            Generation::Sm120 => &tables::BLACKWELL_GRAPHICS,
        }
    }

    /// For a predicate this is its use as an operand: see [`Self::guard`].
    #[inline]
    pub fn read_after_write(&self, writer: Unit, reader: Unit, file: RegFile) -> u8 {
        let (from, to) = (Pipe::of(writer), Pipe::of(reader));
        let [to_itself, to_threads, to_others] = UNIFORM;
        match file {
            RegFile::General => look_up(&self.read_after_write, writer, reader),
            _ if writer.is_scoreboarded() => 1,
            RegFile::Convergence => 1,
            RegFile::Predicate => match (from, to) {
                (Pipe::Fp64, Pipe::Fp64) => self.fp64_predicate[1],
                (Pipe::Fp64, _) if to.is_core() => self.fp64_predicate[0],
                _ if to.is_core() && from != Pipe::Memory => {
                    look_up(&self.read_after_write, writer, reader)
                }
                _ => self.guard(writer),
            },
            RegFile::Uniform | RegFile::UniformPredicate => match (writer, reader) {
                (Unit::Uniform, Unit::Uniform) => to_itself,
                (Unit::Uniform, _) if to.is_core() || to == Pipe::Fp16 => to_threads,
                (Unit::Uniform, _) => to_others,
                _ => self.guard(writer),
            },
        }
    }

    /// From the write of a predicate to an instruction that it guards, and from that of a uniform
    /// register to one whose constant bank it names.
    #[inline]
    pub fn guard(&self, writer: Unit) -> u8 {
        let [usual, fp16, fp64] = self.guard;
        match Pipe::of(writer) {
            _ if writer.is_scoreboarded() => 1,
            Pipe::Fp16 => fp16,
            Pipe::Fp64 => fp64,
            _ => usual,
        }
    }

    #[inline]
    pub fn write_after_write(&self, first: Unit, second: Unit) -> u8 {
        match (first, second) {
            (Unit::Uniform, Unit::Uniform | Unit::ToUniform | Unit::Constant | Unit::Misc) => {
                UNIFORM_OVERWRITE[0]
            }
            _ => look_up(&self.write_after_write, first, second).max(self.bmov(first, second)),
        }
    }

    #[inline]
    pub fn write_after_read(&self, reader: Unit, writer: Unit) -> u8 {
        let usual = match (Pipe::of(reader), Pipe::of(writer)) {
            _ if (reader, writer) == (Unit::Uniform, Unit::Uniform) => UNIFORM_OVERWRITE[1],
            (from, to) if from == to || writer == Unit::Uniform => 1,
            (Pipe::Tensor, _) => self.write_after_tensor_read,
            (Pipe::Memory | Pipe::Other, _) => 1,
            (_, Pipe::Alu | Pipe::Fma | Pipe::Wide | Pipe::Clock) => 1,
            (Pipe::Fp64, _) | (_, Pipe::Fp16 | Pipe::Fp64) => self.write_after_read_by_float,
            _ => 2,
        };
        usual.max(self.bmov(reader, writer))
    }

    #[inline]
    fn bmov(&self, earlier: Unit, later: Unit) -> u8 {
        let is_fixed = (Pipe::of(earlier) as usize) < Pipe::WRITERS;
        if is_fixed && later == Unit::FromControl { self.overwrite_by_bmov } else { 1 }
    }
}

#[inline]
fn look_up(table: &Table, earlier: Unit, later: Unit) -> u8 {
    table.get(Pipe::of(earlier) as usize).map_or(1, |row| row[Pipe::of(later) as usize])
}
