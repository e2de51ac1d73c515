//! What hands a value on unchanged, or with another sign: copies, selects, shuffles, and the integer
//! instructions that come to one of those.

use arrayvec::ArrayVec;

use super::Follower;
use crate::emu::lanes::{ALL, LANES, Mask, Row, each, first, mask, row};
use crate::emu::number::power_of_two;
use crate::emu::observer::Event;
use crate::emu::op::{Collective, Fold, MicroOp, Partner, WordFunction};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::code::Step;
use crate::emu::shadow::file::{Cells, File, PLANES, Plane};
use crate::emu::shadow::tag::Kind;
use crate::emu::vectors::widest;

const SIGN: u32 = 1 << 31;

/// What a word can hold, each with its plane and its bits.
const CONTENTS: [(Kind, Plane, u32); 7] = [
    (Kind::Float, Plane::Lower, ALL),
    (Kind::Double, Plane::Lower, ALL),
    (Kind::Low, Plane::Lower, ALL),
    (Kind::Half, Plane::Lower, 0xffff),
    (Kind::Half, Plane::Upper, 0xffff_0000),
    (Kind::Bfloat, Plane::Lower, 0xffff),
    (Kind::Bfloat, Plane::Upper, 0xffff_0000),
];

/// Those of them that a row may hold.
#[inline(always)]
fn contents(file: &File, id: RowId) -> &'static [(Kind, Plane, u32)] {
    match file.kind(id, Plane::Lower) {
        _ if file.lanes(id, Plane::Upper) != 0 => &CONTENTS,
        Kind::Float => &CONTENTS[..1],
        Kind::Double | Kind::Low => &CONTENTS[1..3],
        _ => &CONTENTS,
    }
}

/// The highest of those bits, unless they are a low word, which has no sign.
fn sign_in(kind: Kind, bits: u32) -> u32 {
    if kind == Kind::Low { 0 } else { bits & !(bits >> 1) }
}

/// Gives the bits of `sign` what `change` makes of the shadow's sign, which it is given there too.
#[inline(always)]
fn resign(cells: &mut Cells, sign: u32, change: impl Fn(usize, u32) -> u32) {
    for n in (0..LANES).filter(|_| sign != 0) {
        let bits = cells.values[n].to_bits();
        let is_negative = change(n, (bits as i64 >> 63) as u32) & sign != 0;
        cells.values[n] = f64::from_bits(bits << 1 >> 1 | u64::from(is_negative) << 63);
    }
}

#[inline(always)]
pub fn modify(file: &mut File, to: RowId, lanes: Mask, keep: u32, flip: u32) {
    for &(kind, plane, bits) in contents(file, to) {
        let (lanes, sign) = (file.lanes_of(to, plane, kind, lanes), sign_in(kind, bits));
        if lanes == 0 {
        } else if (!keep | flip) & bits & !sign != 0 {
            file.clear_plane(to, plane, lanes);
        } else {
            let mut cells = file.cells(to, plane).clone();
            resign(&mut cells, sign, |_, own| own & keep ^ flip);
            file.put(to, plane, lanes, &cells, kind);
        }
    }
}

fn operands(op: &MicroOp) -> [RowId; 3] {
    use MicroOp::*;
    match *op {
        Add { terms: rows, .. } | AddCarrying { terms: rows, .. } => rows,
        Logic { operands, .. } | Lanewise { operands, .. } => operands,
        MultiplyAdd { a, b, c, .. } => [a, b, c],
        ShiftAdd { a, b, .. } | Funnel { low: a, high: b, .. } => [a, b, RowId::ZERO],
        ShiftSigned { from, .. } => [from, RowId::ZERO, RowId::ZERO],
        _ => [RowId::ZERO; 3],
    }
}

/// The operands that may turn up in the result, each with how far it moves up: 0, 16 or -16 bits.
/// `words` are the operands of one lane. Each comes with the bits of the result that it can be in.
#[inline]
fn routes(op: &MicroOp, words: [u32; 3]) -> ArrayVec<(usize, i32, u32), 4> {
    use MicroOp::*;
    const LOW: u32 = 0xffff;
    let shifted = |operand, by: i32| match by {
        0 => Some((operand, 0, ALL)),
        16 => Some((operand, 16, !LOW)),
        -16 => Some((operand, -16, LOW)),
        _ => None,
    };
    let scaled = |operand, factor: u32| {
        shifted(operand, factor.trailing_zeros() as i32).filter(|_| factor.is_power_of_two())
    };
    let routes = match *op {
        Add { .. } | AddCarrying { .. } => [shifted(0, 0), shifted(1, 0), shifted(2, 0)],
        MultiplyAdd { .. } => [scaled(0, words[1]), scaled(1, words[0]), shifted(2, 0)],
        ShiftAdd { by, .. } => [shifted(0, by.into()), shifted(1, 0), None],
        Funnel { by, .. } => [shifted(0, -i32::from(by)), shifted(1, 32 - i32::from(by)), None],
        ShiftSigned { by, .. } => [shifted(0, -i32::from(by)), None, None],
        Logic { table, .. } => [0, 1, 2].map(|operand| {
            let given = |own| {
                let mut words = words;
                words[operand] = own;
                table.apply(words[0], words[1], words[2])
            };
            Some((operand, 0, given(ALL) & !given(0)))
        }),
        Lanewise { function: WordFunction::Permute(None), .. } => {
            let half = |to: u32| match words[1] >> (8 * to) & 0xff {
                own @ (0x10 | 0x32 | 0x54 | 0x76) => {
                    Some((own as usize >> 1 & 2, 16 * (to as i32 - (own >> 1 & 1) as i32)))
                }
                _ => None,
            };
            match [half(0), half(1)] {
                [Some((a, 0)), Some((b, 0))] if a == b => [shifted(a, 0), None, None],
                [low, high] => [
                    low.map(|(own, by)| (own, by, LOW)),
                    high.map(|(own, by)| (own, by, !LOW)),
                    None,
                ],
            }
        }
        Lanewise { function: WordFunction::Flush | WordFunction::Extend { .. }, .. } => {
            [shifted(0, 0), None, None]
        }
        Lanewise { function: WordFunction::MinMax { .. } | WordFunction::Extreme(_), .. } => {
            [shifted(0, 0), shifted(1, 0), shifted(2, 0)]
        }
        _ => [None; 3],
    };
    routes.into_iter().flatten().collect()
}

impl Follower<'_> {
    pub(super) fn carry(&mut self, event: Event, registers: &Registers) {
        let (file, active) = (&mut self.warp.file, event.lanes);
        widest!(match event.guarded.op {
            MicroOp::Copy { to, from } => file.copy(to, from, to.written(active)),
            MicroOp::Modify { to, from, keep, flip } => {
                file.copy(to, from, to.written(active));
                modify(file, to, to.written(active), keep, flip);
            }
            MicroOp::Select { to, a, b, first } => {
                let (lanes, first) = (to.written(active), registers.test(first));
                file.copy(to, a, lanes & first);
                file.copy(to, b, lanes & !first);
            }
            _ => {}
        })
    }

    #[inline(never)]
    pub(super) fn carry_across(&mut self, step: &Step, event: Event, r: &Registers) {
        let (MicroOp::AcrossLanes(op), active) = (&event.guarded.op, event.lanes) else { return };
        if let Collective::Shuffle { values, .. } = *op
            && self.warp.file.any(values) == 0
        {
            return self.clear_results(step, event);
        }
        let (to, from, sources): (_, _, Row<usize>) = match *op {
            Collective::Shuffle { to, values, by, shape, partner, .. } => {
                let (by, shape) = (r.row(by), r.row(shape));
                (to, values, row(|lane| partner_of(partner, lane as i32, by[lane], shape[lane])))
            }
            Collective::MakeUniform { to, values, .. } => (to, values, [first(active); LANES]),
            Collective::Reduce { to, values, fold, signed } => {
                let rank = |&lane: &usize| r.row(values)[lane] ^ if signed { SIGN } else { 0 };
                let chosen = match fold {
                    Fold::Min => each(active).min_by_key(rank),
                    Fold::Max => each(active).max_by_key(rank),
                    _ => None,
                };
                (
                    to,
                    if chosen.is_some() { values } else { RowId::ZERO },
                    [chosen.unwrap_or(0); LANES],
                )
            }
            _ => return,
        };
        let (file, lanes) = (&mut self.warp.file, to.written(active));
        widest!(for plane in PLANES {
            let held = file.lanes(from, plane);
            let arriving =
                if held == ALL { ALL } else { mask(|n| held >> sources[n] & 1 != 0) } & lanes;
            if arriving != 0 {
                let old = file.cells(from, plane);
                let cells = Cells {
                    values: row(|n| old.values[sources[n] % LANES]),
                    tags: row(|n| old.tags[sources[n] % LANES]),
                };
                let kind = file.kind(from, plane);
                file.clear_plane(to, plane, lanes);
                file.put(to, plane, arriving, &cells, kind);
            } else {
                file.clear_plane(to, plane, lanes);
            }
        })
    }

    pub(super) fn read_words(&mut self, step: &Step, event: Event, registers: &Registers) {
        let rows = operands(&event.guarded.op);
        if rows.iter().all(|&own| self.warp.file.any(own) & event.lanes == 0) {
            return self.clear_results(step, event);
        }
        self.is_pending = true;
        for (words, own) in self.words.iter_mut().zip(rows) {
            *words = *registers.row(own);
        }
    }

    /// Whatever turns up in the result with its magnitude keeps its shadow.
    #[inline(never)]
    pub(super) fn follow_words(&mut self, step: &Step, event: Event, registers: &Registers) {
        let Some(&to) = step.results.first() else { return };
        let (op, file, words) = (&event.guarded.op, &mut self.warp.file, &self.words);
        let (rows, results, lanes, leader) =
            (operands(op), registers.row(to), to.written(event.lanes), first(event.lanes));
        let mut found = ArrayVec::<(Plane, Kind, Mask, Cells), 8>::new();
        for (operand, by, room) in routes(op, [0, 1, 2].map(|n| words[n][leader])) {
            if file.any(rows[operand]) & lanes == 0 {
                continue;
            }
            for &(kind, plane, bits) in contents(file, rows[operand]) {
                let held = file.lanes_of(rows[operand], plane, kind, lanes);
                let moved = move |word: u32| if by < 0 { word >> 16 } else { word << by };
                let (bits, sign) = (moved(bits), sign_in(kind, moved(bits)));
                if held == 0
                    || by != 0 && !kind.is_short()
                    || bits == 0
                    || bits & !sign & !room != 0
                    || found.is_full()
                {
                    continue;
                }
                let (old, file) = (&words[operand], &*file);
                let exponent = match kind {
                    Kind::Float if step.may_rescale => 0x7f80_0000,
                    Kind::Double if step.may_rescale => 0x7ff0_0000,
                    _ => 0,
                };
                let kept = held
                    & widest!(mask(
                        |n| (moved(old[n]) ^ results[n]) & bits & !(sign | exponent) == 0
                    ));
                if kept == 0 {
                    continue;
                }
                let mut cells = file.cells(rows[operand], plane).clone();
                let own = &mut cells;
                widest!({
                    match *op {
                        MicroOp::Logic { table, .. } => resign(own, sign, |n, own| {
                            let word =
                                |which: usize| if which == operand { own } else { words[which][n] };
                            table.apply(word(0), word(1), word(2))
                        }),
                        _ => resign(own, sign, |n, own| own ^ moved(old[n]) ^ results[n]),
                    }
                    for n in (0..LANES).filter(|_| exponent != 0) {
                        let by = ((results[n] & exponent) as i32 - (old[n] & exponent) as i32)
                            >> exponent.trailing_zeros();
                        own.values[n] *= power_of_two(by.clamp(-1022, 1023));
                    }
                });
                found.push((PLANES[usize::from(bits == 0xffff_0000)], kind, kept, cells));
            }
        }
        file.clear(to, lanes);
        for (plane, kind, lanes, cells) in found.iter().rev() {
            file.put(to, *plane, *lanes, cells, *kind);
        }
    }
}

fn partner_of(partner: Partner, own: i32, by: u32, shape: u32) -> usize {
    let (by, clamp, segment) = (by as i32 & 31, shape as i32 & 31, shape as i32 >> 8 & 31);
    let limit = own & segment | clamp & !segment;
    let other = match partner {
        Partner::Up => own - by,
        Partner::Down => own + by,
        Partner::Butterfly => own ^ by,
        Partner::Indexed => own & segment | by & !segment,
    };
    let is_within = if partner == Partner::Up { other >= limit } else { other <= limit };
    (if is_within { other } else { own }) as usize % LANES
}
