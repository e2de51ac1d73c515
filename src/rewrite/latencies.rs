//! When each register may next be read or written, as far as fixed latencies go.
//!
//! Original instructions never come closer together, so only pairs with a half in them are timed.

use super::timeline::Cycle;
use crate::ir::Function;
use crate::isa::latency::Latencies;
use crate::isa::{Decoded, Reg, RegFile, Unit, UnitSet};

/// Cycles, by the unit of the later instruction.
type ByUnit = [u8; Unit::COUNT];

/// From a half to what depends on it.
#[derive(Clone, Copy, Default)]
struct AfterHalf {
    read_after_write: [ByUnit; RegFile::ALL.len()],
    write_after_write: ByUnit,
    write_after_read: ByUnit,
    /// The longest of the last two, among the section's units.
    overwriting: u8,
    reading: u8,
}

/// From an instruction to a half that depends on it.
#[derive(Clone, Copy, Default)]
struct BeforeHalf {
    /// For an FP32 half: of a general register, and of any other.
    read_after_write: [u8; 2],
    /// For a half of any unit.
    write_after_write: u8,
    write_after_read: u8,
}

#[derive(Clone, Copy)]
struct History {
    /// For an FP32 half, after all that was written so far.
    readable: Cycle,
    /// For a half of any unit.
    writable: Cycle,
    half_write: Cycle,
    half_read: Cycle,
    writer: Unit,
    reader: Unit,
    /// Known once a half has written it.
    file: RegFile,
}

pub struct RegisterTimes {
    table: &'static Latencies,
    /// Those of the section and of its halves. They bound what may lie beyond a block's edge.
    units: UnitSet,
    /// The table's figures for those units.
    after_half: [AfterHalf; Unit::COUNT],
    before_half: [BeforeHalf; Unit::COUNT],
    /// From a block's start until a half may read a general register, read any other, and write.
    entry: [u8; 3],
    /// When that is in this block.
    entered: [Cycle; 3],
    /// No half so far holds anything up from then on.
    halves_done: Cycle,
    half_reach: u8,
    registers: Box<[History; Reg::COUNT]>,
}

impl RegisterTimes {
    pub fn new(function: &Function, half_units: UnitSet) -> Self {
        let (table, never) = (Latencies::of(function.target), Cycle::default());
        let history = History {
            readable: never,
            writable: never,
            half_write: never,
            half_read: never,
            writer: Unit::Fp32,
            reader: Unit::Fp32,
            file: RegFile::General,
        };
        let mut times = Self {
            table,
            units: function.instrs.units.iter().chain(half_units.iter()).collect(),
            after_half: Default::default(),
            before_half: Default::default(),
            entry: [0; 3],
            entered: [never; 3],
            halves_done: never,
            half_reach: 0,
            registers: Box::new([history; Reg::COUNT]),
        };
        half_units.iter().for_each(|half| times.learn_after(half));
        times.units.iter().for_each(|unit| times.learn_before(unit, half_units));
        let longest = |latency: fn(&BeforeHalf) -> u8| {
            times.longest(|unit| latency(&times.before_half[unit as usize]))
        };
        // Whatever came before the block issued at least a cycle before it.
        times.entry = [
            longest(|before| before.read_after_write[0]) - 1,
            longest(|before| before.read_after_write[1]) - 1,
            longest(|before| before.write_after_write.max(before.write_after_read)) - 1,
        ];
        times
    }

    fn learn_after(&mut self, half: Unit) {
        let (table, after) = (self.table, &mut self.after_half[half as usize]);
        // A spill's store and load come after halves too.
        for unit in self.units.iter().chain([Unit::Global]) {
            let reads = RegFile::ALL.map(|file| {
                let cycles = table.read_after_write(half, unit, file);
                after.read_after_write[file as usize][unit as usize] = cycles;
                cycles
            });
            let writes = [table.write_after_write(half, unit), table.write_after_read(half, unit)];
            [after.write_after_write[unit as usize], after.write_after_read[unit as usize]] =
                writes;
            self.half_reach = reads.into_iter().chain(writes).fold(self.half_reach, u8::max);
        }
        let longest =
            |by_unit: ByUnit| self.units.iter().map(|unit| by_unit[unit as usize]).fold(1, u8::max);
        [after.overwriting, after.reading] =
            [after.write_after_write, after.write_after_read].map(longest);
    }

    fn learn_before(&mut self, unit: Unit, half_units: UnitSet) {
        let table = self.table;
        let slowest = |latency: fn(&Latencies, Unit, Unit) -> u8| {
            half_units.iter().map(|half| latency(table, unit, half)).fold(1, u8::max)
        };
        self.before_half[unit as usize] = BeforeHalf {
            // A guard and a bank's handle are read earliest, so that figure covers every use.
            read_after_write: [
                table.read_after_write(unit, Unit::Fp32, RegFile::General),
                table.guard(unit),
            ],
            write_after_write: slowest(Latencies::write_after_write),
            write_after_read: slowest(Latencies::write_after_read),
        };
    }

    #[inline]
    pub fn open(&mut self, block_start: Cycle) {
        self.entered = self.entry.map(|cycles| block_start + cycles);
    }

    /// From one half to the other.
    pub fn product_latency(&self, multiply: Unit, add: Unit, file: RegFile) -> u8 {
        self.table.read_after_write(multiply, add, file)
    }

    /// Until any instruction of the section may read or overwrite what a half wrote.
    pub fn settling_time(&self, half: Unit, file: RegFile) -> u8 {
        self.longest(|next| self.table.read_after_write(half, next, file))
            .max(self.overwriting_time(half))
    }

    /// Until any instruction of the section may overwrite what a half wrote.
    pub fn overwriting_time(&self, half: Unit) -> u8 {
        self.after_half[half as usize].overwriting
    }

    /// Until any instruction of the section may overwrite what a half read.
    pub fn reading_time(&self, half: Unit) -> u8 {
        self.after_half[half as usize].reading
    }

    /// Until `reader` may read a general register, whichever instruction of the section wrote it.
    pub fn arrival_time(&self, reader: Unit) -> u8 {
        self.longest(|writer| self.table.read_after_write(writer, reader, RegFile::General))
    }

    /// When an FP32 half may read `reg` ahead of its site.
    #[inline]
    pub fn readable(&self, reg: Reg) -> Cycle {
        self.registers[reg.index()].readable.max(self.entered[usize::from(!reg.is_general())])
    }

    /// When a half may put a product into `reg`.
    #[inline]
    pub fn writable(&self, reg: Reg) -> Cycle {
        self.registers[reg.index()].writable.max(self.entered[2])
    }

    /// When the halves so far let an instruction of `unit` read `reg`.
    #[inline]
    pub fn read_after_halves(&self, reg: Reg, unit: Unit) -> Cycle {
        let History { half_write, writer, file, .. } = self.registers[reg.index()];
        half_write + self.after_half[writer as usize].read_after_write[file as usize][unit as usize]
    }

    /// When the halves so far let an instruction of `unit` write `reg`.
    #[inline]
    pub fn write_after_halves(&self, reg: Reg, unit: Unit) -> Cycle {
        let History { half_write, writer, half_read, reader, .. } = self.registers[reg.index()];
        (half_write + self.after_half[writer as usize].write_after_write[unit as usize])
            .max(half_read + self.after_half[reader as usize].write_after_read[unit as usize])
    }

    /// The first moment from `earliest` at which the halves so far let an instruction issue.
    #[inline(always)]
    pub fn after_halves(&self, instr: Decoded, earliest: Cycle) -> Cycle {
        if earliest >= self.halves_done {
            return earliest;
        }
        let reads = instr.reads().iter().map(|reg| self.read_after_halves(reg, instr.unit));
        let writes = instr.writes().iter().map(|reg| self.write_after_halves(reg, instr.unit));
        writes.fold(reads.fold(earliest, Cycle::max), Cycle::max)
    }

    #[inline]
    pub fn record(&mut self, instr: Decoded, at: Cycle) {
        if instr.unit.is_scoreboarded() {
            return;
        }
        let before = self.before_half[instr.unit as usize];
        // The next instruction is a cycle later anyway.
        if before.write_after_read > 1 {
            for reg in instr.reads().iter() {
                self.registers[reg.index()].delay_write(at + before.write_after_read);
            }
        }
        for reg in instr.writes().iter() {
            self.registers[reg.index()].record_write(reg, at, before);
        }
    }

    #[inline]
    pub fn record_half(
        &mut self,
        reads: impl Iterator<Item = Reg>,
        writes: impl Iterator<Item = Reg>,
        unit: Unit,
        at: Cycle,
    ) {
        let before = self.before_half[unit as usize];
        reads.for_each(|reg| {
            let history = &mut self.registers[reg.index()];
            history.delay_write(at + before.write_after_read);
            (history.half_read, history.reader) = (at, unit);
        });
        writes.for_each(|reg| {
            let history = &mut self.registers[reg.index()];
            history.record_write(reg, at, before);
            (history.half_write, history.writer, history.file) = (at, unit, reg.file());
        });
        self.halves_done = at + self.half_reach;
    }

    fn longest(&self, latency: impl Fn(Unit) -> u8) -> u8 {
        self.units.iter().map(latency).fold(1, u8::max)
    }
}

impl History {
    #[inline]
    fn record_write(&mut self, reg: Reg, at: Cycle, before: BeforeHalf) {
        self.readable =
            self.readable.max(at + before.read_after_write[usize::from(!reg.is_general())]);
        self.delay_write(at + before.write_after_write);
    }

    #[inline]
    fn delay_write(&mut self, until: Cycle) {
        self.writable = self.writable.max(until);
    }
}
