//! Comparisons that set predicates.

use super::parts::{Lowered, Parts};
use crate::emu::number::Format;
use crate::emu::number::narrow::Mode;
use crate::emu::registers::{Condition, Mask, Registers, Row, Sink, has, mask, row};
use crate::emu::step::{Action, compute, vector};
use crate::isa::Modifier::{self, *};

/// A comparison, as the outcomes for which it holds.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub fn of(parts: &mut Parts) -> Lowered<Self> {
        // In this order, the bits of a comparison's position are its outcomes.
        const ALL: [Modifier; 16] =
            [F, Lt, Eq, Le, Gt, Ne, Ge, Num, Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T];
        let position = parts.require(&std::array::from_fn::<_, 16, _>(|at| (ALL[at], at)))?;
        let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| position & bit != 0);
        Ok(Self { less, equal, greater, unordered })
    }

    #[inline(always)]
    pub fn test<N: Copy + PartialOrd>(self, a: &Row<N>, b: &Row<N>) -> Mask {
        let (at_most, at_least) =
            (mask(|lane| a[lane] <= b[lane]), mask(|lane| a[lane] >= b[lane]));
        let only_if = |wanted: bool, lanes: Mask| if wanted { lanes } else { 0 };
        only_if(self.less, at_most & !at_least)
            | only_if(self.equal, at_most & at_least)
            | only_if(self.greater, at_least & !at_most)
            | only_if(self.unordered, !at_most & !at_least)
    }
}

/// How an outcome is joined with a further predicate, and where it goes.
#[derive(Clone, Copy)]
pub struct Verdict {
    join: Modifier,
    other: Condition,
    flags: [Sink; 2],
}

impl Verdict {
    pub fn of(parts: &mut Parts) -> Self {
        let join = parts.choose(&[And, Or, Xor].map(|join| (join, join))).unwrap_or(And);
        Self { join, other: parts.condition(Condition::TRUE), flags: [parts.flag(), parts.flag()] }
    }

    #[inline(always)]
    pub fn joined(self, registers: &Registers, outcome: Mask) -> Mask {
        let other = registers.test(self.other);
        match self.join {
            And => outcome & other,
            Or => outcome | other,
            _ => outcome ^ other,
        }
    }

    #[inline(always)]
    pub fn record(self, registers: &mut Registers, active: Mask, [first, second]: [Mask; 2]) {
        let (first, second) = (self.joined(registers, first), self.joined(registers, second));
        registers.set(self.flags[0], active, first);
        registers.set(self.flags[1], active, second);
    }
}

pub fn integers(parts: &mut Parts) -> Lowered<Action> {
    let (relation, verdict, extended) = (Relation::of(parts)?, Verdict::of(parts), parts.take(Ex));
    let low_words = parts.condition(Condition::TRUE);
    let sign = if parts.signed() { 0 } else { 1 << 31 };
    let [a, b] = parts.sources()?.map(|source| source.flipping(sign));
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b) = (registers.read(a), registers.read(b));
            let mut holds = relation.test(&row(|lane| a[lane] as i32), &row(|lane| b[lane] as i32));
            if extended {
                let tied = mask(|lane| a[lane] == b[lane]);
                holds = holds & !tied | registers.test(low_words) & tied;
            }
            verdict.record(registers, active, [holds, !holds]);
        },
    ))
}

/// FSET writes 1 or 0 to a register where FSETP writes predicates.
pub fn floats(parts: &mut Parts) -> Lowered<Action> {
    let (relation, verdict, flush) = (Relation::of(parts)?, Verdict::of(parts), parts.take(Ftz));
    let (result, [a, b]) = (parts.result()?, parts.floats()?);
    let truth = if parts.take(Bf) { Format::F32.one() } else { u32::MAX };
    parts.allow(&[Bm]);
    Ok(vector(
        #[inline(always)]
        move |registers, active| {
            let value =
                |bits| f32::from_bits(Mode { flush, ..Mode::plain(Format::F32) }.flushed(bits));
            let (a, b) = (registers.read(a), registers.read(b));
            let holds = relation.test(&row(|lane| value(a[lane])), &row(|lane| value(b[lane])));
            if result == Sink::DISCARD {
                verdict.record(registers, active, [holds, !holds]);
            } else {
                let holds = verdict.joined(registers, holds);
                registers.write(
                    result,
                    active,
                    row(|lane| if has(holds, lane) { truth } else { 0 }),
                );
            }
        },
    ))
}

pub fn doubles(parts: &mut Parts) -> Lowered<Action> {
    let (verdict, sources) = (Verdict::of(parts), parts.doubles()?);
    let read = move |registers: &Registers| {
        sources.map(|source| registers.read_wide(source).map(f64::from_bits))
    };
    if let Some(least) = parts.choose(&[(Min, true), (Max, false)]) {
        // The first predicate picks `a`; the second says that both are NaN.
        return Ok(compute(move |registers, active| {
            let [a, b] = read(registers);
            let (a_nan, b_nan) = (mask(|lane| a[lane].is_nan()), mask(|lane| b[lane].is_nan()));
            let better = mask(|lane| a[lane].total_cmp(&b[lane]).is_lt() == least);
            verdict.record(registers, active, [!a_nan & (better | b_nan), a_nan & b_nan]);
        }));
    }
    let relation = Relation::of(parts)?;
    Ok(compute(move |registers, active| {
        let [a, b] = read(registers);
        let holds = relation.test(&a, &b);
        verdict.record(registers, active, [holds, !holds]);
    }))
}
