//! The observer that notes which instructions ran, and which variables were read.

use std::ops::Range;

use bitvec::prelude::{BitVec, bitvec};

use super::kernel::Image;
use super::lanes::{Mask, Row, each, first, mask, row};
use super::memory::{Addresses, RegionId};
use super::observer::{Event, Observer};
use super::op::{AddressMode, ConstantLoad, Load, MicroOp, Space};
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
    /// From the first of the variables that start as zeros to the last.
    watched: Range<u64>,
}

impl<'a> Tracer<'a> {
    pub fn new(image: Image<'a>, watches_variables: bool) -> Self {
        let variables = &image.placement.variables;
        let mut blank = variables.iter().filter(|own| watches_variables && own.is_blank);
        let ends = blank.clone().next().zip(blank.next_back());
        Self {
            image,
            ran: vec![Vec::new(); image.cubin.code().len()],
            current: (image.kernel.code, Vec::new()),
            read: bitvec![0; variables.len()],
            watched: ends.map_or(0..0, |(first, last)| first.addresses.start..last.addresses.end),
        }
    }

    pub fn finish(mut self, written: Vec<Range<u64>>, has_other_effects: bool) -> Trace {
        self.put_back();
        let mut ran = Coverage::default();
        for (code, ops) in self.ran.iter().enumerate().filter(|(_, ops)| !ops.is_empty()) {
            // Only the last micro-op of an instruction is sure to have its whole guard.
            let ends = &self.image.routine(code).starts[1..];
            ran.insert(code, ends.iter().map(|&end| ops[end as usize - 1]).collect());
        }
        let variables = &self.image.placement.variables;
        Trace {
            ran,
            written,
            has_other_effects,
            loaded: self.read.iter_ones().map(|n| variables[n].name.clone()).collect(),
        }
    }

    #[cold]
    fn take_out(&mut self, code: usize) {
        self.put_back();
        self.current = (code, std::mem::take(&mut self.ran[code]));
        self.current.1.resize(self.image.routine(code).ops.len(), false);
    }

    fn put_back(&mut self) {
        let (code, ops) = &mut self.current;
        if !ops.is_empty() {
            self.ran[*code] = std::mem::take(ops);
        }
    }

    #[inline(never)]
    fn look_for_reads(&mut self, op: &MicroOp, lanes: Mask, registers: &Registers) {
        let mut note = |mode: &AddressMode, lanes, size| {
            let addresses = Addresses::of(mode, registers);
            if addresses.may_reach(&self.watched) {
                self.note(&addresses.whole(), lanes, size);
            }
        };
        match op {
            MicroOp::Load(Load {
                address,
                width,
                wanted,
                space: Space::Global | Space::Generic,
                ..
            }) => {
                note(address, lanes & registers.test(*wanted), width.bytes);
            }
            MicroOp::Atomic(atomic) if may_be_global(atomic.space) => {
                note(&atomic.address, lanes, atomic.kind.bits / 8);
            }
            MicroOp::CopyToShared(copy) => {
                note(&copy.from, lanes & registers.test(copy.wanted), copy.width.bytes);
            }
            MicroOp::LongSwap(swap) if may_be_global(swap.space) => {
                note(&swap.address, lanes, 16);
            }
            &MicroOp::LoadConstant(ConstantLoad { bank, index, offset, width, .. }) => {
                let Some(start) = self.image.kernel.bank_address(bank) else { return };
                let indices = registers.row(index);
                let at = |lane: usize| start + u64::from(indices[lane].wrapping_add_signed(offset));
                let leader = first(lanes);
                if indices.iter().fold(0, |all, index| all | index ^ indices[leader]) == 0 {
                    return self.note_read(at(leader)..at(leader) + u64::from(width.bytes));
                }
                self.note(&row(at), lanes, width.bytes);
            }
            _ => {}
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
        (first..first + count).for_each(|n| self.read.set(n, true));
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
    #[inline]
    fn allows_compiled_code(&self) -> bool {
        self.watched.is_empty()
    }

    fn fork(&self) -> Self {
        Self::new(self.image, !self.watched.is_empty())
    }

    fn join(&mut self, mut fork: Self) {
        self.put_back();
        fork.put_back();
        self.read |= &fork.read;
        for (mine, theirs) in self.ran.iter_mut().zip(fork.ran) {
            mine.resize(mine.len().max(theirs.len()), false);
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine |= theirs);
        }
    }

    fn reaches_memory(&mut self, verb: Verb, range: Range<u64>) {
        if matches!(verb, Verb::Reads) {
            self.note_read(range);
        }
    }

    #[inline]
    fn enter(&mut self, code: usize) {
        if self.current.0 != code || self.current.1.is_empty() {
            self.take_out(code);
        }
    }

    #[inline(always)]
    fn marks(&mut self) -> Option<&mut Vec<bool>> {
        Some(&mut self.current.1)
    }

    #[inline(always)]
    fn reads(&mut self, event: Event, registers: &Registers) {
        if !self.watched.is_empty() {
            self.look_for_reads(&event.guarded.op, event.lanes, registers);
        }
    }
}
