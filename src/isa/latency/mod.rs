//! Cycles that must lie between the issue of two instructions that share a register.
//!
//! Each figure holds for the slowest instruction of its unit. `docs/verify.md` says where they
//! come from. What a scoreboarded instruction reads and writes is guarded by barriers instead.

mod tables;

use super::{Generation, Reg, RegFile, Target, Unit};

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
            Unit::Shared | Unit::Global | Unit::Constant => Self::Memory,
            _ => Self::Other,
        }
    }
}

/// By the earlier instruction's pipe, then by the later one's.
type Table = [[u8; Pipe::COUNT]; Pipe::WRITERS];

pub struct Latencies {
    read_after_write: Table,
    write_after_write: Table,
    /// A tensor instruction goes on reading its sources for this long.
    write_after_tensor_read: u8,
    /// From a comparison to an instruction that it guards, for the ALU, FP16 and FP64.
    guard: [u8; 3],
    /// From the uniform datapath to itself, to the threads' fixed pipes, and to all else.
    uniform: [u8; 3],
}

impl Latencies {
    /// No figure is larger.
    pub const LONGEST: u8 = 36;
    /// From an instruction that sets a barrier to one that waits for it.
    pub const BARRIER: u8 = 2;

    pub fn of(target: &Target) -> &'static Self {
        match target.generation {
            Generation::Sm70 | Generation::Sm75 => &tables::VOLTA,
            Generation::Sm80 | Generation::Sm86 | Generation::Sm89 => &tables::AMPERE,
            Generation::Sm90 | Generation::Sm100 | Generation::Sm120 => &tables::HOPPER,
        }
    }

    /// For a predicate this is its use as an operand: see [`Self::guard`].
    #[inline]
    pub fn read_after_write(&self, writer: Unit, reader: Unit, file: RegFile) -> u8 {
        match file {
            _ if writer.is_scoreboarded() => 1,
            RegFile::Convergence => 1,
            RegFile::Predicate
                if !matches!(Pipe::of(reader), Pipe::Alu | Pipe::Fma | Pipe::Wide) =>
            {
                self.guard(writer)
            }
            RegFile::General | RegFile::Predicate => {
                look_up(&self.read_after_write, writer, reader)
            }
            RegFile::Uniform | RegFile::UniformPredicate => {
                let [to_itself, to_threads, to_others] = self.uniform;
                match (writer, reader) {
                    (Unit::ToUniform, _) => self.guard(writer),
                    (_, Unit::Uniform) => to_itself,
                    _ if matches!(Pipe::of(reader), Pipe::Memory | Pipe::Other | Pipe::Fp64) => {
                        to_others
                    }
                    _ => to_threads,
                }
            }
        }
    }

    /// From the write of a predicate, uniform or not, to an instruction that it guards.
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

    /// The largest figure with an instruction of `unit`, which writes `writes`, as the earlier one.
    #[inline]
    pub fn reach(&self, unit: Unit, writes: &[Reg]) -> u8 {
        let pipe = Pipe::of(unit) as usize;
        match self.read_after_write.get(pipe) {
            _ if unit.is_scoreboarded() => Self::BARRIER,
            Some(row) if writes.iter().all(|reg| reg.file() == RegFile::General) => {
                row.iter().chain(&self.write_after_write[pipe]).copied().fold(0, u8::max)
            }
            _ if writes.is_empty() => Self::BARRIER,
            _ => self.guard(unit),
        }
    }

    #[inline]
    pub fn write_after_write(&self, first: Unit, second: Unit) -> u8 {
        look_up(&self.write_after_write, first, second)
    }

    #[inline]
    pub fn write_after_read(&self, reader: Unit, writer: Unit) -> u8 {
        match (Pipe::of(reader), Pipe::of(writer)) {
            (reader, writer) if reader == writer => 1,
            (Pipe::Tensor, _) => self.write_after_tensor_read,
            (Pipe::Memory | Pipe::Other, _)
            | (_, Pipe::Alu | Pipe::Fma | Pipe::Wide | Pipe::Clock) => 1,
            _ => 2,
        }
    }
}

#[inline]
fn look_up(table: &Table, earlier: Unit, later: Unit) -> u8 {
    table.get(Pipe::of(earlier) as usize).map_or(1, |row| row[Pipe::of(later) as usize])
}
