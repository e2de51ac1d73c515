//! Moves, logic, shifts and bit fields.

use super::convert::Integer;
use super::parts::{Lowered, Parts, all, unsupported};
use super::{map, map_with, map_words_slowly};
use crate::emu::registers::{ALL, Condition, Sink, Source, has, mask, row};
use crate::emu::step::{Action, Shareable, compute, vector};
use crate::isa::Modifier::*;
use crate::isa::{Reg, RegFile, Value};

const PREDICATES: usize = 7;

pub fn copy(parts: &mut Parts) -> Lowered<Action> {
    const WHOLE_QUAD: Source = Source::immediate(0xf);
    let (result, source) = (parts.result()?, parts.source()?);
    if parts.source_or(WHOLE_QUAD)? != WHOLE_QUAD {
        return unsupported("a move to part of a quad");
    }
    Ok(map(result, [source], |[bits]| bits))
}

pub fn select(parts: &mut Parts) -> Lowered<Action> {
    Ok(map_with(
        parts.condition(Condition::TRUE),
        parts.result()?,
        parts.sources()?,
        |first, [a, b]| if first { a } else { b },
    ))
}

pub fn unary(parts: &mut Parts, each: impl Fn(u32) -> u32 + Shareable) -> Lowered<Action> {
    Ok(map(parts.result()?, parts.sources()?, move |[a]| each(a)))
}

/// A function of three bits, with each entry of its table spread over a word.
#[derive(Clone, Copy)]
struct Table([u32; 8]);

impl Table {
    fn new(bits: u32) -> Self {
        Self(std::array::from_fn(|entry| if has(bits, entry) { ALL } else { 0 }))
    }

    #[inline(always)]
    fn apply(&self, a: u32, b: u32, c: u32) -> u32 {
        let pick = |by: u32, clear: u32, set: u32| clear ^ (clear ^ set) & by;
        let given_a = |at: usize| {
            pick(b, pick(c, self.0[at], self.0[at + 1]), pick(c, self.0[at + 2], self.0[at + 3]))
        };
        pick(a, given_a(0), given_a(4))
    }
}

pub fn logic(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[Lut]);
    let (flag, result, [a, b, c]) = (parts.flag(), parts.result()?, parts.sources()?);
    let (table, other, both) =
        (Table::new(parts.immediate()?), parts.condition(Condition::FALSE), parts.take(Pand));
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b, c) = (registers.read(a), registers.read(b), registers.read(c));
            let values = row(
                #[inline(always)]
                |lane| table.apply(a[lane], b[lane], c[lane]),
            );
            registers.write(result, active, values);
            if flag != Sink::DISCARD {
                let (nonzero, other) = (mask(|lane| values[lane] != 0), registers.test(other));
                registers.set(flag, active, if both { nonzero & other } else { nonzero | other });
            }
        },
    ))
}

pub fn predicate_logic(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[Lut]);
    let inputs = all(|_| parts.condition_or_sign())?;
    let outputs: [_; 2] = all(|_| Ok((parts.flag(), Table::new(parts.immediate()?))))?;
    Ok(compute(move |registers, active| {
        let [a, b, c] = inputs.map(|(condition, value)| {
            if value == Source::ZERO {
                return registers.test(condition);
            }
            let values = registers.read(value);
            mask(|lane| (values[lane] as i32) < 0)
        });
        for (flag, table) in &outputs {
            registers.set(*flag, active, table.apply(a, b, c));
        }
    }))
}

/// One word of `high:low`, shifted.
pub fn funnel_shift(parts: &mut Parts) -> Lowered<Action> {
    let (left, wraps) = (parts.require(&[(L, true), (R, false)])?, parts.take(W));
    let (Integer { bits, signed }, kept) =
        (Integer::or_int(parts), if parts.take(Hi) { 32 } else { 0 });
    parts.allow(&[C, Lo]);
    let (result, sources) = (parts.result()?, parts.sources()?);
    let prepare = move |[low, by, high]: [u32; 3]| {
        (u64::from(high) << 32 | u64::from(low), if wraps { by & (bits - 1) } else { by.min(bits) })
    };
    // Shifting the complement of a negative number brings in its sign.
    let sign = move |value: u64| if signed { (value as i64 >> 63) as u64 } else { 0 };
    Ok(if left {
        map(result, sources, move |operands| {
            let (value, by) = prepare(operands);
            (value.unbounded_shl(by) >> kept) as u32
        })
    } else {
        map(result, sources, move |operands| {
            let (value, by) = prepare(operands);
            (((value ^ sign(value)).unbounded_shr(by) ^ sign(value)) >> kept) as u32
        })
    })
}

pub fn permute(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[Idx]);
    let patterns = parts.choose(&[
        (F4e, [0x3210, 0x4321, 0x5432, 0x6543]),
        (B4e, [0x5670, 0x6701, 0x7012, 0x0123]),
        (Rc8, [0x0000, 0x1111, 0x2222, 0x3333]),
        (Ecl, [0x3210, 0x3211, 0x3222, 0x3333]),
        (Ecr, [0x0000, 0x1110, 0x2210, 0x3210]),
        (Rc16, [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    let (result, sources) = (parts.result()?, parts.sources()?);
    let byte = |low: u32, high: u32, nibble: u32| {
        let byte = (if nibble & 4 == 0 { low } else { high } >> (8 * (nibble & 3))) as i8;
        u32::from(if nibble & 8 == 0 { byte } else { byte >> 7 } as u8)
    };
    let word = move |[low, nibbles, high]: [u32; 3]| {
        let at = |n: u32| byte(low, high, nibbles >> (4 * n)) << (8 * n);
        at(0) | at(1) | at(2) | at(3)
    };
    Ok(match patterns {
        None => map(result, sources, word),
        Some(patterns) => map_words_slowly(result, sources, move |[low, n, high]| {
            word([low, patterns[n as usize % 4], high])
        }),
    })
}

pub fn leading_one(parts: &mut Parts) -> Lowered<Action> {
    let (signed, as_shift) = (parts.signed(), parts.take(Sh));
    unary(parts, move |bits| match if signed && (bits as i32) < 0 { !bits } else { bits } {
        0 => u32::MAX,
        bits if as_shift => bits.leading_zeros(),
        bits => bits.ilog2(),
    })
}

/// How a count of bits above 31 is taken.
fn bit_count(parts: &mut Parts) -> impl Fn(u32) -> u32 + use<> {
    let wraps = parts.choose(&[(W, true), (C, false)]) == Some(true);
    move |count| if wraps { count % 32 } else { count.min(32) }
}

pub fn field_mask(parts: &mut Parts) -> Lowered<Action> {
    let count = bit_count(parts);
    Ok(map(parts.result()?, parts.sources()?, move |[start, width]| {
        (!u32::MAX.unbounded_shl(count(width))).unbounded_shl(count(start))
    }))
}

pub fn extend(parts: &mut Parts) -> Lowered<Action> {
    let (count, signed) = (bit_count(parts), parts.signed());
    Ok(map(parts.result()?, parts.sources()?, move |[bits, width]| {
        let spare = 32 - count(width);
        let top = bits.unbounded_shl(spare);
        if signed { (top as i32).unbounded_shr(spare) as u32 } else { top.unbounded_shr(spare) }
    }))
}

fn predicate_file(parts: &mut Parts) -> [Option<Reg>; PREDICATES] {
    let file =
        parts.find(|value| if let Value::Predicates(file) = value { Some(file) } else { None });
    std::array::from_fn(|number| Reg::new(file.unwrap_or(RegFile::Predicate), number as u16))
}

pub fn pack_predicates(parts: &mut Parts) -> Lowered<Action> {
    let predicates = predicate_file(parts).map(|reg| Condition::new(reg, false));
    let shift = parts.choose(&[(B0, 0), (B1, 8), (B2, 16), (B3, 24)]).unwrap_or(0);
    let (result, sources) = (parts.result()?, parts.sources()?);
    Ok(compute(move |registers, active| {
        let ([rest, wanted], held) =
            (sources.map(|source| registers.read(source)), predicates.map(|p| registers.test(p)));
        let values = row(|lane| {
            let packed = held
                .iter()
                .rev()
                .fold(0, |packed, &lanes| packed << 1 | u32::from(has(lanes, lane)));
            let wanted = (wanted[lane] & 0xff) << shift;
            rest[lane] & !wanted | packed << shift & wanted
        });
        registers.write(result, active, values);
    }))
}

pub fn unpack_predicates(parts: &mut Parts) -> Lowered<Action> {
    let predicates = predicate_file(parts).map(|reg| (Sink::from(reg), Condition::new(reg, false)));
    let (([packed, _], shift), wanted) = (parts.selected()?, parts.source()?);
    Ok(compute(move |registers, active| {
        let (packed, wanted) = (registers.read(packed), registers.read(wanted));
        for (number, (sink, old)) in predicates.into_iter().enumerate() {
            let (new, wanted) = (
                mask(|lane| has(packed[lane] >> shift, number)),
                mask(|lane| has(wanted[lane], number)),
            );
            registers.set(sink, active, registers.test(old) & !wanted | new & wanted);
        }
    }))
}
