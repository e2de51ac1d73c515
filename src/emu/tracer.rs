//! The observer that notes which instructions ran, which variables were read, and where was written.

use std::ops::Range;

use bitvec::prelude::{BitVec, bitvec};
use rustc_hash::FxHashMap;

use super::kernel::Image;
use super::lanes::{Mask, Row, each, mask, row};
use super::memory::{Addresses, RegionId, resolve};
use super::observer::{Event, Observer};
use super::op::{AddressMode, ConstantLoad, Load, MicroOp, Space, Store};
use super::registers::Registers;
use super::stop::Verb;
use crate::device::{Coverage, Trace};

pub struct Tracer<'a> {
    image: Image<'a>,
    /// By code section and micro-op. A byte each, since one is set for every micro-op that runs.
    ran: Vec<Vec<bool>>,
    /// The section that was last entered, and its part of `ran`, which is taken out meanwhile.
    current: (usize, Vec<bool>),
    /// By variable of the module.
    read: BitVec,
    /// From the first of the variables to the last.
    watched: Range<u64>,
    written: FxHashMap<RegionId, Range<u64>>,
}

impl<'a> Tracer<'a> {
    pub fn new(image: Image<'a>) -> Self {
        let variables = &image.placement.variables;
        let ends = variables.first().zip(variables.last());
        Self {
            image,
            ran: vec![Vec::new(); image.cubin.code().len()],
            current: (image.kernel.code, Vec::new()),
            written: FxHashMap::default(),
            read: bitvec![0; variables.len()],
            watched: ends.map_or(0..0, |(first, last)| first.addresses.start..last.addresses.end),
        }
    }

    pub fn finish(mut self) -> Trace {
        self.put_back();
        let mut ran = Coverage::default();
        for (code, ops) in self.ran.iter().enumerate().filter(|(_, ops)| !ops.is_empty()) {
            // Only the last micro-op of an instruction is sure to have its whole guard.
            let ends = &self.image.routine(code).starts[1..];
            ran.insert(code, ends.iter().map(|&end| ops[end as usize - 1]).collect());
        }
        let variables = &self.image.placement.variables;
        let mut written = Vec::from_iter(self.written.into_values());
        written.sort_by_key(|range| range.start);
        Trace {
            ran,
            written,
            loaded: self.read.iter_ones().map(|n| variables[n].name.clone()).collect(),
        }
    }

    fn put_back(&mut self) {
        let (code, ops) = &mut self.current;
        if !ops.is_empty() {
            self.ran[*code] = std::mem::take(ops);
        }
    }

    #[inline(never)]
    fn look_for_reads(&mut self, op: &MicroOp, lanes: Mask, registers: &Registers) {
        let at = |mode: &AddressMode| Addresses::of(mode, registers).whole();
        match op {
            MicroOp::Load(Load {
                address,
                width,
                wanted,
                space: Space::Global | Space::Generic,
                ..
            }) => {
                self.note(&at(address), lanes & registers.test(*wanted), width.bytes);
            }
            MicroOp::Atomic(atomic) if may_be_global(atomic.space) => {
                self.note(&at(&atomic.address), lanes, atomic.kind.bits / 8);
            }
            MicroOp::CopyToShared(copy) => {
                self.note(&at(&copy.from), lanes & registers.test(copy.wanted), copy.width.bytes);
            }
            MicroOp::LongSwap(swap) if may_be_global(swap.space) => {
                self.note(&at(&swap.address), lanes, 16);
            }
            &MicroOp::LoadConstant(ConstantLoad { bank, index, offset, width, .. }) => {
                let Some(start) = self.image.kernel.bank_address(bank) else { return };
                let indices = registers.row(index);
                let at = |lane: usize| start + u64::from(indices[lane].wrapping_add_signed(offset));
                self.note(&row(at), lanes, width.bytes);
            }
            _ => {}
        }
    }

    fn note_written(&mut self, own: Range<u64>) {
        if resolve(Space::Generic, own.start).0 == Space::Global {
            let all = self.written.entry(RegionId::of(own.start).0).or_insert(own.clone());
            *all = all.start.min(own.start)..all.end.max(own.end);
        }
    }

    #[inline(never)]
    fn look_for_writes(
        &mut self,
        mode: &AddressMode,
        size: u8,
        lanes: Mask,
        registers: &Registers,
    ) {
        let addresses = Addresses::of(mode, registers);
        match addresses.stretch(lanes, size.into()) {
            Some(stretch) => {
                self.note_written(stretch.start..stretch.start.wrapping_add(stretch.bytes as u64))
            }
            None => each(lanes)
                .map(|lane| addresses.at(lane))
                .for_each(|at| self.note_written(at..at.wrapping_add(size.into()))),
        }
    }

    fn note(&mut self, addresses: &Row<u64>, lanes: Mask, size: u8) {
        let size = u64::from(size);
        let Range { start, end } = self.watched;
        let near = mask(|lane| addresses[lane] < end && addresses[lane] + size > start);
        each(lanes & near).for_each(|lane| self.note_read(addresses[lane]..addresses[lane] + size));
    }

    fn note_read(&mut self, Range { start, end }: Range<u64>) {
        let variables = &self.image.placement.variables;
        let first = variables.partition_point(|variable| variable.addresses.end <= start);
        let count = variables[first..].iter().take_while(|own| own.addresses.start < end).count();
        self.read[first..first + count].fill(true);
    }
}

fn may_be_global(space: Space) -> bool {
    matches!(space, Space::Global | Space::Generic)
}

/// Adds what a child kernel did.
pub fn merge(trace: &mut Trace, child: Trace) {
    trace.ran.add(&child.ran);
    trace.loaded.extend(child.loaded);
    trace.written.extend(child.written);
    trace.written.sort_by_key(|range| range.start);
    trace.written.dedup_by(|later, kept| {
        let is_same = RegionId::of(later.start).0 == RegionId::of(kept.start).0;
        kept.end = if is_same { kept.end.max(later.end) } else { kept.end };
        is_same
    });
}

impl Observer for Tracer<'_> {
    fn fork(&self) -> Self {
        Self::new(self.image)
    }

    fn join(&mut self, mut fork: Self) {
        self.put_back();
        fork.put_back();
        self.read |= &fork.read;
        fork.written.drain().for_each(|(_, range)| self.note_written(range));
        for (mine, theirs) in self.ran.iter_mut().zip(fork.ran) {
            mine.resize(mine.len().max(theirs.len()), false);
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine |= theirs);
        }
    }

    fn reaches_memory(&mut self, verb: Verb, range: Range<u64>) {
        match verb {
            Verb::Reads => self.note_read(range),
            Verb::Writes => self.note_written(range),
        }
    }

    fn enter(&mut self, code: usize) {
        if self.current.0 != code || self.current.1.is_empty() {
            self.put_back();
            self.current = (code, std::mem::take(&mut self.ran[code]));
            self.current.1.resize(self.image.routine(code).ops.len(), false);
        }
    }

    #[inline]
    fn before(&mut self, event: Event, registers: &Registers) {
        self.current.1[event.pc.op] = true;
        match &event.guarded.op {
            MicroOp::Store(Store {
                address, width, space: Space::Global | Space::Generic, ..
            }) => {
                self.look_for_writes(address, width.bytes, event.lanes, registers);
            }
            MicroOp::Atomic(atomic) if may_be_global(atomic.space) => {
                self.look_for_writes(&atomic.address, atomic.kind.bits / 8, event.lanes, registers);
            }
            MicroOp::LongSwap(swap) if may_be_global(swap.space) => {
                self.look_for_writes(&swap.address, 16, event.lanes, registers);
            }
            _ => {}
        }
        if !self.watched.is_empty()
            && matches!(
                event.guarded.op,
                MicroOp::Load(_)
                    | MicroOp::Atomic(_)
                    | MicroOp::LongSwap(_)
                    | MicroOp::CopyToShared(_)
                    | MicroOp::LoadConstant(_)
            )
        {
            self.look_for_reads(&event.guarded.op, event.lanes, registers);
        }
    }
}
