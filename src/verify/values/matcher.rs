//! Runs one block of each section on symbols.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::arithmetic::{Arithmetic, Memo};
use super::explain::Mismatch;
use super::registers::Registers;
use super::spills::Slots;
use super::{Matched, Number, Origins};
use crate::isa::{Op, Reg, RegSet};
use crate::verify::Pair;
use crate::verify::listing::{Listing, RelocationTag, Shape, Step};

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
#[derive(Clone)]
struct Product {
    index: usize,
    inputs: ArrayVec<Number, 8>,
    result: [Number; 2],
    /// What its destination keeps if the guard fails.
    beneath: [Number; 2],
}

/// The multiply of a site, and the move of its addend to a register if there is one.
struct Parts {
    indices: [Option<usize>; 2],
    /// What the site's destination keeps if the guard fails, where one of them has written it.
    beneath: Option<[Number; 2]>,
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
    inputs: Vec<Number>,
    chains: [Chain; CHAINS],
    /// By the register that holds it.
    products: Vec<Option<Product>>,
    memo: Memo,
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
            records: Vec::new(),
            inputs: Vec::new(),
            chains: [NO_CHAIN; CHAINS],
            products: vec![None; Reg::COUNT],
            memo: Memo::new(),
            slots: Slots::default(),
            origins: Origins(vec![Origins::INSERTED; pair.new.steps.len()]),
        }
    }

    pub fn finish(self) -> Matched {
        Matched { origins: self.origins, spills: self.slots.into_spills() }
    }

    /// Returns the registers that the two leave different.
    pub fn run(&mut self, was: Range<usize>, now: Range<usize>) -> Result<RegSet, Mismatch> {
        let (old_steps, new_steps) = (&self.old.steps[was.clone()], &self.new.steps[now.clone()]);
        if was.len() == now.len()
            && old_steps.iter().zip(new_steps).all(|(a, b)| a.same_operation(b))
        {
            for ((new, old), step) in now.zip(was).zip(new_steps) {
                if step.shape != Shape::Nop {
                    self.origins.set(new, old);
                }
            }
            return Ok(RegSet::EMPTY);
        }
        self.run_original(was);
        let matched = now.clone().try_for_each(|index| self.run_rewritten(index));
        let missing = self.first_unmatched();
        let different = self.reset();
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
        for (position, step) in (0..).zip(&old.steps[block.clone()]) {
            self.records.push(Record {
                inputs: self.inputs.len() as u32,
                result: self.fresh,
                next: END,
            });
            if step.shape == Shape::Nop {
                continue;
            }
            self.inputs.extend(old.reads(step).iter().map(|&reg| self.was.get(reg)));
            for &reg in old.writes(step) {
                if !step.overwrites {
                    self.inputs.push(self.was.get(reg));
                }
                let number = self.fresh_number();
                self.was.set(reg, number);
            }
            let chain = &mut self.chains[chain_of(old, step)];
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
    fn fresh_number(&mut self) -> Number {
        self.fresh += 1;
        Number(self.fresh - 1)
    }

    fn find_effect(&mut self) {
        let rest = &self.old.steps[self.next_effect..self.block.end];
        self.next_effect += rest.iter().take_while(|s| s.is_pure || s.shape == Shape::Nop).count();
    }

    fn run_rewritten(&mut self, index: usize) -> Result<(), Mismatch> {
        let step = &self.new.steps[index];
        if step.shape == Shape::Nop {
            return Ok(());
        }
        let chain = chain_of(self.new, step);
        let Chain { next, last } = self.chains[chain];
        let may_multiply = matches!(step.shape, Shape::Multiply | Shape::Fused);
        let product = may_multiply.then(|| self.product(index));
        if self.is_same(step, next) && (step.is_pure || self.original(next) == self.next_effect) {
            if matches!(step.op, Op::Ldl | Op::Stl) && !self.slots.allow(self.new, index) {
                return Err(self.mismatch(index, next));
            }
            self.take_result(index, next, None);
            self.advance(chain);
        } else if let Some(parts) = self.earlier_parts(index, next) {
            let site = self.original(next);
            parts.indices.into_iter().flatten().for_each(|part| self.origins.set(part, site));
            self.take_result(index, next, parts.beneath);
            self.advance(chain);
            return Ok(());
        } else if step.shape == Shape::Multiply && self.is_same(step, last) {
            // The one before was a site's product, which happened to be this very instruction.
            self.take_result(index, last, None);
        } else if step.shape == Shape::Multiply
            || may_multiply && Arithmetic::rounds_once(self.new, index)
        {
            for &reg in self.new.writes(step) {
                let number = self.fresh_number();
                self.now.set(reg, number);
            }
        } else if !self.moves_value(index) {
            return Err(self.mismatch(index, next));
        }
        if let (Some(product), Some(slot)) = (product, self.products.get_mut(chain)) {
            *slot = Some(Product { result: self.now.pair(self.new.writes(step)), ..product });
        }
        Ok(())
    }

    #[inline]
    fn original(&self, position: u32) -> usize {
        self.block.start + position as usize
    }

    #[inline]
    fn inputs_of(&self, position: u32) -> &[Number] {
        &self.inputs[self.records[position as usize].inputs as usize..]
    }

    /// Whether `step` is the original's instruction at `position`, and reads the same values.
    #[inline]
    fn is_same(&self, step: &Step, position: u32) -> bool {
        position != END
            && self.old.steps[self.original(position)].same_operation(step)
            && self.different_input(step, position).is_none()
    }

    #[inline]
    fn different_input(&self, step: &Step, position: u32) -> Option<Reg> {
        let mut reads = self.new.reads(step).iter().zip(self.inputs_of(position));
        reads.find(|&(&reg, &number)| self.now.get(reg) != number).map(|(&reg, _)| reg)
    }

    #[inline]
    fn product(&self, index: usize) -> Product {
        let step = &self.new.steps[index];
        let beneath = self.now.pair(self.new.writes(step));
        Product { index, inputs: self.read(step), result: beneath, beneath }
    }

    #[inline]
    fn read(&self, step: &Step) -> ArrayVec<Number, 8> {
        self.new.reads(step).iter().take(8).map(|&reg| self.now.get(reg)).collect()
    }

    /// What the add at `index` completes the original's site at `position` from, if it does.
    #[inline]
    fn earlier_parts(&mut self, index: usize, position: u32) -> Option<Parts> {
        let (old, new) = (self.old, self.new);
        let step = &new.steps[index];
        if position == END || !matches!(step.shape, Shape::Add | Shape::Fused) {
            return None;
        }
        let site = self.original(position);
        if old.steps[site].shape != Shape::Fused || old.writes(&old.steps[site]) != new.writes(step)
        {
            return None;
        }
        let inputs = &self.inputs[self.records[position as usize].inputs as usize..];
        let site = self.memo.get(old, site, inputs)?;
        let inputs = self.read(step);
        let add = self.memo.get(new, index, &inputs)?;
        let held = new.reads(step).iter().filter_map(|&reg| {
            self.products[reg.index()].as_ref().filter(|held| held.result[0] == self.now.get(reg))
        });
        let parts = held.clone().find_map(|product| {
            let multiply = self.memo.get(new, product.index, &product.inputs)?;
            let (addend, term) = site.after(&multiply, product.result, &add)?;
            if addend == term {
                return Some([Some(product), None]);
            }
            let moved = held.clone().find(|moved| {
                let mover = Arithmetic::of(new, moved.index, &moved.inputs);
                mover.is_some_and(|mover| site.moves(&mover, moved.result, addend, term))
            })?;
            Some([Some(product), Some(moved)])
        })?;
        // Under the site's own guard, what they wrote is not there if the guard fails.
        let is_shadow = |part: &&Product| {
            !new.steps[part.index].overwrites && part.result == self.now.pair(new.writes(step))
        };
        let beneath = parts.iter().flatten().copied().find(is_shadow).map(|part| part.beneath);
        let [multiply, mover] = parts;
        Some(Parts { indices: [multiply.map(|it| it.index), mover.map(|it| it.index)], beneath })
    }

    /// Gives the instruction's writes the numbers of the original's. Where a write may not happen,
    /// that also takes the register to have held the same value before.
    #[inline]
    fn take_result(&mut self, index: usize, position: u32, beneath: Option<[Number; 2]>) {
        let (step, original) = (&self.new.steps[index], self.original(position));
        self.origins.set(index, original);
        let Record { inputs, result, .. } = self.records[position as usize];
        let before = inputs as usize + self.old.reads(&self.old.steps[original]).len();
        let is_certain = self.old.steps[original].overwrites;
        for (part, &reg) in self.new.writes(step).iter().enumerate() {
            let held = beneath.map_or(self.now.get(reg), |beneath| beneath[part]);
            let number = match is_certain || self.inputs[before + part] == held {
                true => Number(result + part as u32),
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
    fn moves_value(&mut self, index: usize) -> bool {
        let step = &self.new.steps[index];
        if step.tag != RelocationTag::default() {
            return false;
        }
        match self.new.copied(index).filter(|_| step.overwrites) {
            Some(source) => self.now.set(self.new.writes(step)[0], self.now.get(source)),
            None => return self.slots.run(self.new, index, &mut self.now),
        }
        true
    }

    #[cold]
    fn mismatch(&self, index: usize, position: u32) -> Mismatch {
        let step = &self.new.steps[index];
        let effect =
            (!step.is_pure && self.next_effect < self.block.end).then_some(self.next_effect);
        let old = effect.or((position != END).then(|| self.original(position)));
        let position = old.map(|old| (old - self.block.start) as u32);
        let is_same_word = old.is_some_and(|old| self.old.steps[old].same_word(step));
        let input = position.filter(|_| is_same_word).and_then(|at| self.different_input(step, at));
        let is_relocation = old.is_some_and(|old| {
            let site = &self.old.steps[old];
            let halves =
                self.new.reads(step).iter().filter_map(|reg| self.products[reg.index()].as_ref());
            let halves = halves.map(|product| self.new.steps[product.index].tag).chain([step.tag]);
            match site.shape {
                Shape::Fused if step.shape == Shape::Add => {
                    halves.chain([site.tag]).any(|tag| tag != RelocationTag::default())
                }
                _ => is_same_word && site.tag != step.tag,
            }
        });
        Mismatch { new: Some(index), old, input, is_relocation, block_end: 0 }
    }

    fn used_chains(&self) -> impl Iterator<Item = usize> + use<> {
        self.was.written.iter().map(Reg::index).chain(Reg::COUNT..CHAINS)
    }

    fn first_unmatched(&self) -> Option<usize> {
        let first = self.used_chains().map(|chain| self.chains[chain].next).min();
        first.filter(|&position| position != END).map(|position| self.original(position))
    }

    /// Makes ready for the next block, and returns the registers that this one leaves different.
    fn reset(&mut self) -> RegSet {
        self.used_chains().for_each(|chain| self.chains[chain] = NO_CHAIN);
        let mut different = RegSet::EMPTY;
        for reg in (self.was.written | self.now.written).iter() {
            if self.was.get(reg) != self.now.get(reg) {
                different.insert(reg);
            }
            self.products[reg.index()] = None;
        }
        self.was.reset();
        self.now.reset();
        self.slots.clear();
        different
    }
}

#[inline]
fn chain_of(listing: &Listing, step: &Step) -> usize {
    listing.writes(step).first().map_or(Reg::COUNT + usize::from(step.is_pure), |reg| reg.index())
}
