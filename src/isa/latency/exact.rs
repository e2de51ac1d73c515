//! Latencies between two known instructions, some of which are quicker than their unit. ptxas
//! relies on that, so a check of its output must know it too.

use std::sync::OnceLock;

use super::{Latencies, Pipe, UNIFORM};
use crate::isa::{Generation, Op, RegFile, Target, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dependence {
    ReadAfterWrite,
    /// A read that is needed to issue at all: of a guard, or of the name of a constant bank.
    Guard,
    WriteAfterWrite,
    WriteAfterRead,
}

/// An instruction's use of a register.
#[derive(Clone, Copy)]
pub struct Use {
    pub op: Op,
    pub unit: Unit,
    /// Only asked of IMAD.WIDE and IMAD.HI, whose result and addend may be pairs.
    pub portion: Portion,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Portion {
    Whole,
    Low,
    High,
}

impl Use {
    /// These only hand a uniform value on, and skip the datapath's arithmetic.
    #[inline]
    fn is_uniform_move(self) -> bool {
        matches!(self.op, Op::Uldc | Op::Umov | Op::Voteu)
    }

    /// These share the figures of loads and stores, but need not have their operands as soon.
    #[inline]
    fn skips_addressing(self) -> bool {
        self.unit == Unit::Texture
            || matches!(self.op, Op::Match | Op::Redux | Op::Credux | Op::R2ur | Op::Syncs)
    }

    #[inline]
    fn is_half_arithmetic(self) -> bool {
        self.unit == Unit::Fp16 && matches!(self.op, Op::Hfma2 | Op::Hmul2 | Op::Hadd2)
    }
}

impl Latencies {
    #[inline]
    pub fn between(&self, dependence: Dependence, earlier: Use, later: Use, file: RegFile) -> u8 {
        let is_uniform = matches!(file, RegFile::Uniform | RegFile::UniformPredicate);
        match dependence {
            _ if is_uniform => self.between_uniform(dependence, earlier, later, file),
            // R2UR has its predicate sooner than its uniform register.
            Dependence::ReadAfterWrite if earlier.op == Op::R2ur && later.unit == Unit::Alu => 8,
            Dependence::WriteAfterWrite if later.op == Op::R2ur && earlier.unit == Unit::Alu => 2,
            Dependence::ReadAfterWrite
                if earlier.is_half_arithmetic() && later.is_half_arithmetic() =>
            {
                self.half_chain
            }
            Dependence::ReadAfterWrite => {
                let reader = match later.unit {
                    // A wide multiply reads only its factors sooner than a narrow one.
                    _ if later.portion != Portion::Whole => Unit::IntMultiply,
                    _ if later.skips_addressing() => Unit::Transcendental,
                    unit => unit,
                };
                let is_soon = earlier.portion == Portion::Low && Pipe::of(reader).is_core();
                let staggers = u8::from(is_soon) + u8::from(later.portion == Portion::High);
                self.read_after_write(earlier.unit, reader, file)
                    .saturating_sub(staggers * self.wide_stagger)
            }
            Dependence::Guard => self.guard(earlier.unit),
            Dependence::WriteAfterWrite => self.write_after_write(earlier.unit, later.unit),
            Dependence::WriteAfterRead if file == RegFile::Predicate => {
                self.write_after_read(earlier.unit, later.unit).min(self.write_after_read_by_float)
            }
            Dependence::WriteAfterRead => self.write_after_read(earlier.unit, later.unit),
        }
    }

    fn between_uniform(
        &self,
        dependence: Dependence,
        earlier: Use,
        later: Use,
        file: RegFile,
    ) -> u8 {
        let is_overtaken = earlier.unit == Unit::Uniform
            && !earlier.is_uniform_move()
            && (later.is_uniform_move() || later.unit != Unit::Uniform);
        let is_early = dependence == Dependence::Guard || later.op == Op::Uldc;
        match dependence {
            Dependence::WriteAfterWrite if is_overtaken => {
                self.write_after_write(earlier.unit, later.unit)
            }
            Dependence::WriteAfterRead if is_overtaken => {
                self.write_after_read(earlier.unit, later.unit)
            }
            Dependence::WriteAfterWrite | Dependence::WriteAfterRead => 1,
            _ if earlier.is_uniform_move() => {
                if is_early {
                    5
                } else {
                    2
                }
            }
            _ if earlier.unit == Unit::ToUniform || earlier.unit.is_scoreboarded() => {
                self.guard(earlier.unit)
            }
            _ if is_early => {
                if file == RegFile::Uniform {
                    12
                } else {
                    11
                }
            }
            _ if later.is_uniform_move() => 7,
            _ if later.unit == Unit::Control && file == RegFile::Uniform => UNIFORM[2],
            _ => self.read_after_write(Unit::Uniform, later.unit, file).min(9),
        }
    }

    /// By the unit of the earlier instruction.
    pub fn bounds(target: &Target) -> &'static [Bounds; Unit::COUNT] {
        static ALL: [OnceLock<[Bounds; Unit::COUNT]>; Generation::COUNT] =
            [const { OnceLock::new() }; _];
        let bounds = || Unit::ALL.map(|unit| Self::of(target).bounds_after(unit));
        ALL[target.generation as usize].get_or_init(bounds)
    }

    fn bounds_after(&self, earlier: Unit) -> Bounds {
        let rows = [&self.read_after_write, &self.write_after_write]
            .map(|table| table.get(Pipe::of(earlier) as usize));
        let reach = rows.into_iter().flatten().flatten().copied().fold(UNIFORM[0], u8::max);
        let reach = reach.max(self.bmov(earlier, Unit::FromControl));
        let reach = match earlier.is_scoreboarded() || earlier == Unit::Control {
            true => [Self::BARRIER; 2],
            false => [reach, reach.max(self.guard(earlier))],
        };
        let general = Unit::ALL.map(|later| {
            // The units that `between` may take the reader for.
            let alias = match later {
                Unit::WideMultiply => Unit::IntMultiply,
                _ if Pipe::of(later) == Pipe::Memory => Unit::Transcendental,
                _ => later,
            };
            let read = |reader| self.read_after_write(earlier, reader, RegFile::General);
            let chain =
                if (earlier, later) == (Unit::Fp16, Unit::Fp16) { self.half_chain } else { 0 };
            [
                read(later).max(read(alias)).max(chain),
                self.write_after_write(earlier, later),
                self.write_after_read(earlier, later),
            ]
        });
        Bounds { reach, general }
    }
}

/// What no figure of [`Latencies::between`] exceeds, for one unit of the earlier instruction.
pub struct Bounds {
    /// Of all: if it writes nothing but general registers, and if it does.
    pub reach: [u8; 2],
    /// By the later unit, on a general register: read after write, write after write, and write after read.
    pub general: [[u8; 3]; Unit::COUNT],
}
