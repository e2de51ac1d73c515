//! Runs one block of each section on symbols.

use std::ops::Range;

use super::arithmetic::{Arithmetic, Inputs};
use super::explain::Mismatch;
use super::registers::Registers;
use super::spills::Slots;
use super::{Matched, Origins, ValueNumber};
use crate::isa::{Decoded, Op, Reg, RegSet};
use crate::verify::Pair;
use crate::verify::listing::{Listing, Shape};

/// An instruction of the original, once it has run.
#[derive(Clone, Copy)]
struct Record {
    /// Where in `Matcher::inputs` the numbers of its reads start. Unless it overwrites them, those
    /// of the registers that it writes follow.
    inputs: u32,
    /// The number of the first register that it writes. The others count on.
    result: u32,
    /// The next instruction in its [`Chain`].
    next: u32,
}

/// The original's instructions that write one register first, or of those that write none, the
/// pure or the others.
#[derive(Clone, Copy)]
struct Chain {
    /// The first that has no match yet.
    next: u32,
    /// While the original runs, its last; from then on, the last that has a match.
    last: u32,
}

const END: u32 = u32::MAX;
const CHAINS: usize = Reg::COUNT + 2;
const NO_CHAIN: Chain = Chain { next: END, last: END };

/// A rewritten instruction that may turn out to be the first half of a site.
#[derive(Clone, Copy)]
struct Product {
    index: usize,
    overwrites: bool,
    inputs: Inputs,
    result: [ValueNumber; 2],
    /// What its destination keeps if the guard fails.
    beneath: [ValueNumber; 2],
}

/// The multiply of a site, and the move of its addend to a register if there is one.
struct EarlyHalves {
    multiply: usize,
    mover: Option<usize>,
    /// What the site's destination keeps if the guard fails, where one of them has written it.
    beneath: Option<[ValueNumber; 2]>,
}

pub(super) struct Matcher<'a> {
    old: &'a Listing<'a>,
    new: &'a Listing<'a>,
    was: Registers,
    now: Registers,
    fresh: u32,
    /// The original's block, and the first instruction in it with an effect but no match.
    block: Range<usize>,
    next_effect: usize,
    records: Vec<Record>,
    inputs: Vec<ValueNumber>,
    chains: [Chain; CHAINS],
    /// By the register that holds it.
    products: Vec<Option<Product>>,
    /// The registers of the instructions that the original lacks.
    named: RegSet,
    slots: Slots,
    origins: Origins,
}

impl<'a> Matcher<'a> {
    pub fn new(pair: &'a Pair<'a>) -> Self {
        Self {
            old: &pair.old,
            new: &pair.new,
            was: Registers::new(),
            now: Registers::new(),
            fresh: 0,
            block: 0..0,
            next_effect: 0,
            records: Vec::with_capacity(256),
            inputs: Vec::with_capacity(1024),
            chains: [NO_CHAIN; CHAINS],
            products: vec![None; Reg::COUNT],
            named: RegSet::EMPTY,
            slots: Slots::default(),
            origins: Origins(vec![Origins::INSERTED; pair.new.steps.len()]),
        }
    }

    pub fn finish(self, named_before: RegSet) -> Matched {
        Matched {
            origins: self.origins,
            spills: self.slots.into_spills(),
            named_before,
            named_anew: self.named,
        }
    }

    /// Returns the registers that the two leave different.
    #[inline]
    pub fn run(&mut self, was: Range<usize>, now: Range<usize>) -> Result<RegSet, Mismatch> {
        if self.old.same_operations(was.clone(), self.new, now.clone()) {
            self.take_over(was, now);
            return Ok(RegSet::EMPTY);
        }
        // While both do the same they hold the same. But any multiply may be a site's product too.
        let is_alike = |&(old, new): &(usize, usize)| {
            !matches!(Shape::of(self.new.steps.at(new)), Shape::Multiply | Shape::Fused)
                && self.old.same_operation(old, self.new, new)
        };
        let alike = was.clone().zip(now.clone()).take_while(is_alike).count();
        self.take_over(was.start..was.start + alike, now.start..now.start + alike);
        self.run_changed(was.start + alike..was.end, now.start + alike..now.end)
    }

    #[inline]
    fn take_over(&mut self, was: Range<usize>, now: Range<usize>) {
        let origins = self.origins.0[now.clone()].iter_mut();
        for ((origin, old), step) in origins.zip(was).zip(self.new.steps.slice(now)) {
            *origin = if step.op == Op::Nop { Origins::INSERTED } else { old as u32 };
        }
    }

    #[inline(never)]
    fn run_changed(&mut self, was: Range<usize>, now: Range<usize>) -> Result<RegSet, Mismatch> {
        self.run_original(was);
        let mut steps = self.new.steps.indexed(now.clone());
        let matched = steps.try_for_each(|(index, step)| self.run_rewritten(index, step));
        let (different, missing) = self.reset();
        let (new, old) = match (matched, missing) {
            (Ok(()), None) => return Ok(different),
            (Ok(()), Some(old)) => (None, Some(old)),
            (Err(mismatch), _) => return Err(Mismatch { block_end: now.end, ..mismatch }),
        };
        Err(Mismatch { new, old, input: None, is_relocation: false, block_end: now.end })
    }

    fn run_original(&mut self, block: Range<usize>) {
        let old = self.old;
        self.fresh = Reg::COUNT as u32;
        self.records.clear();
        self.inputs.clear();
        self.records.reserve(block.len());
        self.inputs.reserve(3 * block.len());
        for (position, step) in (0..).zip(old.steps.slice(block.clone())) {
            self.records.push(Record {
                inputs: self.inputs.len() as u32,
                result: self.fresh,
                next: END,
            });
            if step.op == Op::Nop {
                continue;
            }
            self.inputs.extend(step.reads().iter().map(|reg| self.was.get(reg)));
            for reg in step.writes().iter() {
                if !step.overwrites {
                    self.inputs.push(self.was.get(reg));
                }
                let number = self.fresh_number();
                self.was.set(reg, number);
            }
            let chain = &mut self.chains[chain_of(step)];
            match self.records.get_mut(std::mem::replace(&mut chain.last, position) as usize) {
                Some(last) => last.next = position,
                None => chain.next = position,
            }
        }
        self.next_effect = block.start;
        self.block = block;
        self.find_effect();
    }

    #[inline]
    fn fresh_number(&mut self) -> ValueNumber {
        self.fresh += 1;
        ValueNumber(self.fresh - 1)
    }

    #[inline]
    fn find_effect(&mut self) {
        let rest = self.old.steps.slice(self.next_effect..self.block.end);
        self.next_effect += rest.take_while(|step| step.is_pure || step.op == Op::Nop).count();
    }

    #[inline]
    fn run_rewritten(&mut self, index: usize, step: Decoded) -> Result<(), Mismatch> {
        let shape = Shape::of(step);
        if shape == Shape::Nop {
            return Ok(());
        }
        let chain = chain_of(step);
        let Chain { next, last } = self.chains[chain];
        let may_multiply = matches!(shape, Shape::Multiply | Shape::Fused);
        let product = may_multiply.then(|| self.product(index, step));
        if self.is_same(index, step, next)
            && (step.is_pure || self.original(next) == self.next_effect)
        {
            if matches!(step.op, Op::Ldl | Op::Stl) && !self.slots.allow(self.new, index) {
                return Err(self.mismatch(index, next));
            }
            self.take_result(index, step, next, None);
            self.advance(chain);
        } else {
            self.named |= step.read_set() | step.write_set();
            let may_add = matches!(shape, Shape::Add | Shape::Fused) && next != END;
            if let Some(parts) = may_add.then(|| self.earlier_parts(index, step, next)).flatten() {
                let site = self.original(next);
                self.origins.set(parts.multiply, site);
                parts.mover.into_iter().for_each(|mover| self.origins.set(mover, site));
                self.take_result(index, step, next, parts.beneath);
                self.advance(chain);
                return Ok(());
            } else if shape == Shape::Multiply && self.is_same(index, step, last) {
                // The one before was a site's product, which happened to be this very instruction.
                self.take_result(index, step, last, None);
            } else if shape == Shape::Multiply || may_multiply && self.rounds_once(index) {
                for reg in step.writes().iter() {
                    let number = self.fresh_number();
                    self.now.set(reg, number);
                }
            } else if !self.moves_value(index, step) {
                return Err(self.mismatch(index, next));
            }
        }
        if let (Some(product), Some(slot)) = (product, self.products.get_mut(chain)) {
            *slot = Some(Product { result: self.now.pair(step.writes()), ..product });
        }
        Ok(())
    }

    fn rounds_once(&self, index: usize) -> bool {
        Arithmetic::of(self.new, index, &Inputs::NONE).as_ref().is_some_and(Arithmetic::rounds_once)
    }

    #[inline]
    fn original(&self, position: u32) -> usize {
        self.block.start + position as usize
    }

    /// Whether `step` is the original's instruction at `position`, and reads the same values.
    #[inline(always)]
    fn is_same(&self, index: usize, step: Decoded, position: u32) -> bool {
        position != END
            && self.old.same_operation(self.original(position), self.new, index)
            && self.different_input(step, position).is_none()
    }

    #[inline]
    fn different_input(&self, step: Decoded, position: u32) -> Option<Reg> {
        let inputs = &self.inputs[self.records[position as usize].inputs as usize..];
        let mut reads = step.reads().iter().zip(inputs);
        reads.find(|&(reg, &number)| self.now.get(reg) != number).map(|(reg, _)| reg)
    }

    #[inline]
    fn product(&self, index: usize, step: Decoded) -> Product {
        let beneath = self.now.pair(step.writes());
        Product {
            index,
            overwrites: step.overwrites,
            inputs: self.read(step),
            result: beneath,
            beneath,
        }
    }

    #[inline]
    fn read(&self, step: Decoded) -> Inputs {
        Inputs::starting_with(step.reads().iter().map(|reg| self.now.get(reg)))
    }

    /// What the add at `index` completes the original's site at `position` from, if it does.
    #[inline(never)]
    fn earlier_parts(&self, index: usize, step: Decoded, position: u32) -> Option<EarlyHalves> {
        let (old, new, site) = (self.old, self.new, self.original(position));
        let original = old.steps.at(site);
        if Shape::of(original) != Shape::Fused || original.write_set() != step.write_set() {
            return None;
        }
        let inputs = &self.inputs[self.records[position as usize].inputs as usize..];
        let inputs = Inputs::starting_with(inputs.iter().copied());
        let site = Arithmetic::of(old, site, &inputs)?;
        let inputs = self.read(step);
        let add = Arithmetic::of(new, index, &inputs)?;
        let held = step.reads().iter().filter_map(|reg| {
            self.products[reg.index()].as_ref().filter(|held| held.result[0] == self.now.get(reg))
        });
        let (multiply, mover) = held.clone().find_map(|product| {
            let multiply = Arithmetic::of(new, product.index, &product.inputs)?;
            let (addend, term) = site.after(&multiply, product.result, &add)?;
            if addend.is(term) {
                return Some((product, None));
            }
            let moved = held.clone().find(|moved| {
                let mover = Arithmetic::of(new, moved.index, &moved.inputs);
                mover.is_some_and(|mover| site.moves(&mover, moved.result, addend, term))
            })?;
            Some((product, Some(moved)))
        })?;
        // Under the site's own guard, what they wrote is not there if the guard fails.
        let is_shadow =
            |part: &&Product| !part.overwrites && part.result == self.now.pair(step.writes());
        let shadow = if is_shadow(&multiply) { Some(multiply) } else { mover.filter(is_shadow) };
        let beneath = shadow.map(|part| part.beneath);
        Some(EarlyHalves { multiply: multiply.index, mover: mover.map(|it| it.index), beneath })
    }

    /// Gives the instruction's writes the numbers of the original's. Where a write may not happen,
    /// that also takes the register to have held the same value before.
    #[inline(always)]
    fn take_result(
        &mut self,
        index: usize,
        step: Decoded,
        position: u32,
        beneath: Option<[ValueNumber; 2]>,
    ) {
        self.origins.set(index, self.original(position));
        let original = self.old.steps.at(self.original(position));
        let Record { inputs, result, .. } = self.records[position as usize];
        let before = inputs as usize + original.reads().len();
        for (part, reg) in step.writes().iter().enumerate() {
            let held = || beneath.map_or(self.now.get(reg), |beneath| beneath[part]);
            let number = match original.overwrites || self.inputs[before + part] == held() {
                true => ValueNumber(result + part as u32),
                false => self.fresh_number(),
            };
            self.now.set(reg, number);
        }
    }

    #[inline]
    fn advance(&mut self, chain: usize) {
        let position = self.chains[chain].next;
        self.chains[chain] = Chain { next: self.records[position as usize].next, last: position };
        if self.original(position) == self.next_effect {
            self.next_effect += 1;
            self.find_effect();
        }
    }

    /// Runs an inserted copy, spill or refill.
    fn moves_value(&mut self, index: usize, step: Decoded) -> bool {
        if self.new.is_relocated(index) {
            return false;
        }
        match self.new.copied(index).filter(|_| step.overwrites).zip(step.writes().first()) {
            Some((source, copy)) => self.now.set(copy, self.now.get(source)),
            None => return self.slots.run(self.new, index, &mut self.now),
        }
        true
    }

    #[cold]
    fn mismatch(&self, index: usize, position: u32) -> Mismatch {
        let step = self.new.steps.at(index);
        let effect =
            (!step.is_pure && self.next_effect < self.block.end).then_some(self.next_effect);
        let old = effect.or((position != END).then(|| self.original(position)));
        let position = old.map(|old| (old - self.block.start) as u32);
        let is_same_word =
            old.is_some_and(|old| self.old.steps.at(old).word().is_like(step.word()));
        let input = position.filter(|_| is_same_word).and_then(|at| self.different_input(step, at));
        let is_relocation = old.is_some_and(|old| {
            let products = step.reads().iter().filter_map(|reg| self.products[reg.index()]);
            let mut halves = products.map(|product| product.index).chain([index]);
            match Shape::of(self.old.steps.at(old)) {
                Shape::Fused if Shape::of(step) == Shape::Add => {
                    halves.any(|half| self.new.is_relocated(half)) || self.old.is_relocated(old)
                }
                _ => is_same_word && self.old.tag(old) != self.new.tag(index),
            }
        });
        Mismatch { new: Some(index), old, input, is_relocation, block_end: 0 }
    }

    /// Makes ready for the next block. Returns the registers that this one leaves different, and
    /// the first instruction of the original that has no match.
    fn reset(&mut self) -> (RegSet, Option<usize>) {
        let (mut different, mut unmatched) = (RegSet::EMPTY, END);
        let mut clear =
            |chain: &mut Chain| unmatched = unmatched.min(std::mem::replace(chain, NO_CHAIN).next);
        self.chains[Reg::COUNT..].iter_mut().for_each(&mut clear);
        let written = std::mem::take(&mut self.was.written) | std::mem::take(&mut self.now.written);
        for reg in written.descending() {
            if self.was.reset(reg) != self.now.reset(reg) {
                different.insert(reg);
            }
            clear(&mut self.chains[reg.index()]);
            self.products[reg.index()] = None;
        }
        self.slots.clear();
        (different, (unmatched != END).then(|| self.original(unmatched)))
    }
}

#[inline]
fn chain_of(step: Decoded) -> usize {
    step.writes().first().map_or(Reg::COUNT + usize::from(step.is_pure), Reg::index)
}
