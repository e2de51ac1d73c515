//! When each register may next be read or written, as far as fixed latencies go.
//!
//! Original instructions never come closer together, so only pairs with a half in them are timed.

use super::timeline::Cycle;
use crate::ir::{Accesses, Function};
use crate::isa::latency::Latencies;
use crate::isa::{Reg, RegFile, Unit};

#[derive(Clone, Copy)]
struct Access {
    at: Cycle,
    unit: Unit,
}

#[derive(Clone, Copy)]
struct History {
    /// For an FP32 half, after all that was written so far.
    readable: Cycle,
    /// For a half of any unit.
    writable: Cycle,
    half_write: Access,
    half_read: Access,
}

pub struct RegisterTimes {
    table: &'static Latencies,
    /// Those of the section and of its halves. They bound what may lie beyond a block's edge.
    units: Vec<Unit>,
    half_units: Vec<Unit>,
    /// From a block's start until a half may read a general register, read any other, and write.
    entry: [u8; 3],
    block_start: Cycle,
    last_half: Cycle,
    registers: Box<[History; Reg::COUNT]>,
}

impl RegisterTimes {
    pub fn new(function: &Function, half_units: Vec<Unit>) -> Self {
        let table = Latencies::of(function.target);
        let mut units = half_units.clone();
        let mut listed = units.iter().fold(0u32, |bits, &unit| bits | 1 << unit as u32);
        for unit in function.instrs.iter().map(|instr| instr.unit()) {
            if listed & 1 << unit as u32 == 0 {
                listed |= 1 << unit as u32;
                units.push(unit);
            }
        }
        let never = Access { at: Cycle::default(), unit: Unit::Fp32 };
        let history =
            History { readable: never.at, writable: never.at, half_write: never, half_read: never };
        let mut times = Self {
            table,
            units,
            half_units,
            entry: [0; 3],
            block_start: never.at,
            last_half: never.at,
            registers: Box::new([history; Reg::COUNT]),
        };
        // Whatever came before the block issued at least a cycle before it.
        times.entry = [
            times.longest(|unit| table.read_after_write(unit, Unit::Fp32, RegFile::General)) - 1,
            times.longest(|unit| table.guard(unit)) - 1,
            times.longest(|unit| times.until_overwritable(unit).into_iter().fold(1, u8::max)) - 1,
        ];
        times
    }

    pub fn open(&mut self, block_start: Cycle) {
        self.block_start = block_start;
    }

    /// From one half to the other.
    pub fn product_latency(&self, multiply: Unit, add: Unit, file: RegFile) -> u8 {
        self.table.read_after_write(multiply, add, file)
    }

    /// Until any instruction of the section may read or overwrite what `unit` wrote.
    pub fn settling_time(&self, unit: Unit, file: RegFile) -> u8 {
        self.longest(|next| self.table.read_after_write(unit, next, file))
            .max(self.overwriting_time(unit))
    }

    /// Until any instruction of the section may overwrite what `unit` wrote.
    pub fn overwriting_time(&self, unit: Unit) -> u8 {
        self.longest(|next| self.table.write_after_write(unit, next))
    }

    /// Until any instruction of the section may overwrite what `unit` read.
    pub fn reading_time(&self, unit: Unit) -> u8 {
        self.longest(|next| self.table.write_after_read(unit, next))
    }

    /// Until `reader` may read a general register, whichever instruction of the section wrote it.
    pub fn arrival_time(&self, reader: Unit) -> u8 {
        self.longest(|writer| self.table.read_after_write(writer, reader, RegFile::General))
    }

    /// When an FP32 half may read `reg` ahead of its site.
    #[inline]
    pub fn readable(&self, reg: Reg) -> Cycle {
        let entry = self.entry[usize::from(reg.file() != RegFile::General)];
        self.registers[reg.index()].readable.max(self.block_start + entry)
    }

    /// When a half may put a product into `reg`.
    #[inline]
    pub fn writable(&self, reg: Reg) -> Cycle {
        self.registers[reg.index()].writable.max(self.block_start + self.entry[2])
    }

    /// When the halves so far let an instruction of `unit` read `reg`.
    #[inline]
    pub fn read_after_halves(&self, reg: Reg, unit: Unit) -> Cycle {
        let write = self.registers[reg.index()].half_write;
        if write.at < self.block_start {
            return write.at;
        }
        write.at + self.table.read_after_write(write.unit, unit, reg.file())
    }

    /// When the halves so far let an instruction of `unit` write `reg`.
    #[inline]
    pub fn write_after_halves(&self, reg: Reg, unit: Unit) -> Cycle {
        let History { half_write: write, half_read: read, .. } = self.registers[reg.index()];
        (write.at + self.table.write_after_write(write.unit, unit))
            .max(read.at + self.table.write_after_read(read.unit, unit))
    }

    /// The first moment from `earliest` at which the halves so far let an instruction issue.
    #[inline]
    pub fn after_halves(&self, accesses: Accesses, unit: Unit, earliest: Cycle) -> Cycle {
        if earliest >= self.last_half + Latencies::LONGEST {
            return earliest;
        }
        let reads = accesses.reads.iter().map(|reg| self.read_after_halves(reg, unit));
        let writes = accesses.writes.iter().map(|reg| self.write_after_halves(reg, unit));
        writes.fold(reads.fold(earliest, Cycle::max), Cycle::max)
    }

    #[inline]
    pub fn record(&mut self, accesses: Accesses, unit: Unit, at: Cycle) {
        if unit.is_scoreboarded() {
            return;
        }
        let [after_write, after_read] = self.until_overwritable(unit);
        // The next instruction is a cycle later anyway.
        if after_read > 1 {
            accesses.reads.iter().for_each(|reg| self.delay_write(reg, at + after_read));
        }
        accesses.writes.iter().for_each(|reg| self.record_write(reg, unit, at, after_write));
    }

    #[inline]
    pub fn record_half(
        &mut self,
        reads: impl Iterator<Item = Reg>,
        writes: impl Iterator<Item = Reg>,
        unit: Unit,
        at: Cycle,
    ) {
        let [after_write, after_read] = self.until_overwritable(unit);
        for reg in reads {
            self.delay_write(reg, at + after_read);
            self.registers[reg.index()].half_read = Access { at, unit };
        }
        for reg in writes {
            self.record_write(reg, unit, at, after_write);
            self.registers[reg.index()].half_write = Access { at, unit };
        }
        self.last_half = at;
    }

    #[inline]
    fn record_write(&mut self, reg: Reg, unit: Unit, at: Cycle, until_overwritable: u8) {
        let latency = match reg.file() {
            RegFile::General => self.table.read_after_write(unit, Unit::Fp32, RegFile::General),
            // A guard and a bank's handle are read earliest, so this covers every use.
            _ => self.table.guard(unit),
        };
        let readable = &mut self.registers[reg.index()].readable;
        *readable = (*readable).max(at + latency);
        self.delay_write(reg, at + until_overwritable);
    }

    #[inline]
    fn delay_write(&mut self, reg: Reg, until: Cycle) {
        let writable = &mut self.registers[reg.index()].writable;
        *writable = (*writable).max(until);
    }

    /// After a write, and after a read, by `unit`.
    #[inline]
    fn until_overwritable(&self, unit: Unit) -> [u8; 2] {
        self.half_units.iter().fold([1, 1], |[write, read], &half| {
            [
                write.max(self.table.write_after_write(unit, half)),
                read.max(self.table.write_after_read(unit, half)),
            ]
        })
    }

    fn longest(&self, latency: impl Fn(Unit) -> u8) -> u8 {
        self.units.iter().map(|&unit| latency(unit)).fold(1, u8::max)
    }
}
