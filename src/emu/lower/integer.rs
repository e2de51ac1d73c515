//! Integer arithmetic. A negated operand is its complement plus one, which shows in the carries.

use super::convert::Integer;
use super::parts::{Lowered, Parts, all};
use super::{map, map_with, map_words_slowly};
use crate::emu::registers::{
    ALL, Condition, LANES, Mask, Registers, Row, Sink, Source, has, mask, row,
};
use crate::emu::step::{Action, vector};
use crate::isa::Modifier::*;

/// What goes into the lowest bit of a sum, and where what comes out of the highest goes.
#[derive(Clone, Copy)]
struct Carries {
    /// One for each negated operand.
    fixed: u32,
    incoming: [Condition; 2],
    outgoing: [Sink; 2],
}

impl Carries {
    fn of(parts: &mut Parts) -> Self {
        parts.allow(&[X]);
        let incoming = [(); 2].map(|()| parts.condition(Condition::FALSE));
        Self { fixed: 0, incoming, outgoing: [parts.flag(), parts.flag()] }
    }

    /// The next operand, as a term of the sum.
    fn term<const N: usize>(&mut self, parts: &mut Parts) -> Lowered<[Source; N]> {
        let (words, negated) = parts.negatable()?;
        self.fixed += u32::from(negated);
        Ok(words.map(|word| word.flipping(if negated { ALL } else { 0 })))
    }

    #[inline(always)]
    fn incoming(self, registers: &Registers) -> Row {
        if self.incoming == [Condition::FALSE; 2] {
            return [self.fixed; LANES];
        }
        let (first, second) = (registers.test(self.incoming[0]), registers.test(self.incoming[1]));
        row(|lane| self.fixed + u32::from(has(first, lane)) + u32::from(has(second, lane)))
    }

    #[inline(always)]
    fn add(self, registers: &mut Registers, active: Mask, result: Sink, [a, b, c]: [&Row; 3]) {
        let carry = self.incoming(registers);
        let sums = row(|lane| {
            a[lane].wrapping_add(b[lane]).wrapping_add(c[lane]).wrapping_add(carry[lane])
        });
        registers.write(result, active, sums);
        if self.outgoing != [Sink::DISCARD; 2] {
            let wide = |row: &Row, lane: usize| u64::from(row[lane]);
            let out = row(|lane| {
                ((wide(a, lane) + wide(b, lane) + wide(c, lane) + wide(&carry, lane)) >> 32) as u32
            });
            registers.set(self.outgoing[0], active, mask(|lane| out[lane] >= 1));
            registers.set(self.outgoing[1], active, mask(|lane| out[lane] >= 2));
        }
    }
}

pub fn add(parts: &mut Parts, terms: usize) -> Lowered<Action> {
    let (mut carries, result) = (Carries::of(parts), parts.result()?);
    let [[a], [b], [c]] =
        all(|n| if n < terms { carries.term(parts) } else { Ok([Source::ZERO]) })?;
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b, c) = (registers.read(a), registers.read(b), registers.read(c));
            carries.add(registers, active, result, [&a, &b, &c]);
        },
    ))
}

pub fn multiply_add(parts: &mut Parts) -> Lowered<Action> {
    let (mut carries, signed, [a, b]) = (Carries::of(parts), parts.signed(), parts.sources()?);

    let result = match parts.choose(&[(Wide, true), (Hi, false)]) {
        Some(true) => parts.results()?,
        Some(false) => [Sink::DISCARD, parts.result()?],
        None => {
            let (result, [c]) = (parts.result()?, carries.term(parts)?);
            return Ok(vector(
                #[inline(always)]
                move |registers, active| {
                    let (a, b, c) = (registers.read(a), registers.read(b), registers.read(c));
                    let products = row(|lane| a[lane].wrapping_mul(b[lane]));
                    carries.add(registers, active, result, [&products, &c, &[0; LANES]]);
                },
            ));
        }
    };
    let c = carries.term(parts)?;
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b, c) = (registers.read(a), registers.read(b), registers.read_wide(c));
            let products = if signed {
                row(|lane| (i64::from(a[lane] as i32) * i64::from(b[lane] as i32)) as u64)
            } else {
                row(|lane| u64::from(a[lane]) * u64::from(b[lane]))
            };
            let carry = carries.incoming(registers);
            let partial = row(|lane| products[lane].wrapping_add(c[lane]));
            let sums = row(|lane| partial[lane].wrapping_add(carry[lane].into()));
            registers.write_wide(result, active, sums);
            if carries.outgoing[0] != Sink::DISCARD {
                let out = mask(|lane| (partial[lane] < c[lane]) | (sums[lane] < partial[lane]));
                registers.set(carries.outgoing[0], active, out);
            }
        },
    ))
}

/// LEA: a word of `c:a << shift`, plus `b`. The sign of `a` applies after the shift.
pub fn shift_add(parts: &mut Parts) -> Lowered<Action> {
    let (mut carries, result) = (Carries::of(parts), parts.result()?);
    let (high, sign_extends) = (parts.take(Hi), parts.take(Sx32));

    let operand = parts.operand()?;
    carries.fixed += u32::from(operand.negated);
    let flip = if operand.negated || operand.inverted { ALL } else { 0 };
    let a = parts.word(crate::isa::Operand { inverted: false, ..operand }, 0)?;
    let [b] = carries.term(parts)?;
    let c = if parts.values_left() > 1 { parts.source()? } else { Source::ZERO };
    let shift = parts.immediate()? % 32;
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b) = (registers.read(a), registers.read(b));
            let shifted = if high {
                let c = if sign_extends {
                    row(|lane| (a[lane] as i32 >> 31) as u32)
                } else {
                    registers.read(c)
                };
                row(|lane| (c[lane] << shift | a[lane] >> 1 >> (31 - shift)) ^ flip)
            } else {
                row(|lane| a[lane] << shift ^ flip)
            };
            carries.add(registers, active, result, [&shifted, &b, &[0; LANES]]);
        },
    ))
}

pub fn absolute(parts: &mut Parts) -> Lowered<Action> {
    Ok(map(parts.result()?, parts.sources()?, |[a]| (a as i32).unsigned_abs()))
}

/// What the first operand of a minimum or maximum is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum First {
    Itself,
    Sum,
    /// The minimum or maximum of two more.
    Extreme,
}

pub fn extreme(parts: &mut Parts, first: First) -> Lowered<Action> {
    let packed = parts.choose(&[(S16x2, true), (U16x2, false)]);
    let bias = if packed.unwrap_or_else(|| parts.signed()) { 1 << 31 } else { 0 };
    let floor = if parts.take(Relu) { bias } else { 0u32 };
    let (result, least, a) = (parts.result()?, parts.condition(Condition::TRUE), parts.source()?);
    let ([b], negated) = if first == First::Itself { ([a], false) } else { parts.negatable()? };
    let c = parts.source()?;
    // With the bias, signed numbers compare as unsigned ones.
    let whole = move |least: bool, [a, b, c]: [u32; 3]| {
        let pick = |x: u32, y: u32| if least { x.min(y) } else { x.max(y) };
        let sum = if negated { a.wrapping_sub(b) } else { a.wrapping_add(b) };
        let first = if first == First::Sum { sum ^ bias } else { pick(a ^ bias, b ^ bias) };
        pick(first, c ^ bias).max(floor) ^ bias
    };
    Ok(if packed.is_some() {
        let halves = move |least, words: [u32; 3]| {
            whole(least, words.map(|word| word & 0xffff_0000))
                | whole(least, words.map(|word| word << 16)) >> 16
        };
        map_with(least, result, [a, b, c], halves)
    } else {
        map_with(least, result, [a, b, c], whole)
    })
}

pub fn add_two(parts: &mut Parts) -> Lowered<Action> {
    if !parts.take(B16x2) {
        return add(parts, 2);
    }
    Ok(map(parts.result()?, parts.sources()?, |[a, b]| {
        (a & 0xffff_0000).wrapping_add(b & 0xffff_0000) | a.wrapping_add(b) & 0xffff
    }))
}

fn element(kind: Integer, word: u32, index: u32) -> i32 {
    kind.value((word >> (index * kind.bits)).into()) as i32
}

pub fn dot_product(parts: &mut Parts) -> Lowered<Action> {
    let terms = parts.require(&[(Dot4a, 4), (Dot2a, 2)])?;
    let skipped = parts.choose(&[(Lo, 0), (Hi, 2)]).unwrap_or(0);
    let (left, right) = (Integer::or_int(parts), Integer::or_int(parts));
    Ok(map_words_slowly(parts.result()?, parts.sources()?, move |[a, b, c]| {
        (0..terms)
            .map(|n| element(left, a, n) * element(right, b, skipped + n))
            .fold(c, u32::wrapping_add_signed)
    }))
}

pub fn difference(parts: &mut Parts) -> Lowered<Action> {
    let bias = if parts.signed() { 1 << 31 } else { 0 };
    Ok(map(parts.result()?, parts.sources()?, move |[a, b, c]| {
        (a ^ bias).abs_diff(b ^ bias).wrapping_add(c)
    }))
}

pub fn byte_differences(parts: &mut Parts) -> Lowered<Action> {
    let kind = Integer::of(parts).unwrap_or(Integer { bits: 8, signed: true });
    let accumulates = parts.take(Acc);
    Ok(map_words_slowly(parts.result()?, parts.sources()?, move |[a, b, c]| {
        let differences =
            [0, 1, 2, 3].map(|n| element(kind, a, n).abs_diff(element(kind, b, n)) as u8);
        if accumulates {
            differences.into_iter().map(u32::from).fold(c, u32::wrapping_add)
        } else {
            u32::from_le_bytes(differences)
        }
    }))
}
