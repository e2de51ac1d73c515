//! Sums, products and comparisons of floats, which are most of what shadows cost.
//!
//! This takes two short cuts: an error is measured from the shadow rounded to a float, and that of
//! an addend is taken from its tag.

use super::blame::{self, only};
use super::bytes::Bytes;
use super::lanes::{Doubles, Floats, Width, Words};
use super::write;
use crate::emu::lanes::{Mask, Row};
use crate::emu::op::{self, Arithmetic};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::{Cells, File, Plane, Samples, Seat};
use crate::emu::shadow::quick::Quick;
use crate::emu::shadow::tag::{Kind, NOISE, STEPS, Seal, WORST};
use crate::emu::vectors::settled;

const FLOOR: i32 = Kind::Float.floor();
/// The bit of the mark of what is rounded once.
const ROUNDED: u32 = 1 << (FLOOR / 8);
/// From the bits of a float to its size.
const SIZE_SHIFT: u32 = 21;
const LEAST_NORMAL: i32 = f32::MIN_POSITIVE.to_bits() as i32;
/// Beside a float below this, an error of zero would not look small.
const SMALL: i32 = (WORST + 1 - FLOOR) << SIZE_SHIFT;

#[derive(Clone, Copy)]
struct Operand<'a> {
    reals: &'a Row,
    /// Without them, it is its own shadow.
    cells: Option<&'a Cells>,
}

impl<'a> Operand<'a> {
    /// If all the lanes have the shadow of a float, or none has any.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new(file: &'a File, id: RowId, lanes: Mask, r: &'a Registers) -> Option<Self> {
        let reals = r.row(id);
        if file.is_bare(id, lanes) {
            Some(Self { reals, cells: None })
        } else if file.is_all(id, Kind::Float, lanes) {
            Some(Self { reals, cells: Some(file.cells(id, Plane::Lower)) })
        } else {
            None
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(file: &File, id: RowId, lanes: Mask, r: &'a Registers, room: &'a mut Samples) -> Self {
        file.read(Seat::Float(id), lanes, r, room);
        Self { reals: r.row(id), cells: Some(&room.cells) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reals<V: Width>(self, v: V) -> Floats<V> {
        Floats::load(v, self.reals)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn truths<V: Width>(self, v: V) -> Doubles<V> {
        match self.cells {
            Some(cells) => Doubles::load(v, &cells.values),
            None => Floats::load(v, self.reals).widened(),
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute<V: Width, const MULTIPLIES: bool, const ADDS: bool>(
    v: V,
    op: &op::Floats,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    let arithmetic = match (MULTIPLIES, ADDS) {
        (true, true) => Arithmetic::Fused,
        (true, false) => Arithmetic::Multiply,
        (false, _) => Arithmetic::Add,
    };
    if let Some(a) = Operand::new(file, op.a, lanes, r)
        && let Some(b) = if MULTIPLIES { Operand::new(file, op.b, lanes, r) } else { Some(a) }
        && let Some(c) = if ADDS { Operand::new(file, op.c, lanes, r) } else { Some(a) }
    {
        let formula = Formula { op, arithmetic, operands: [a, b, c] };
        let Some((values, tags)) = formula.cells(v, seal, known, lanes) else { return false };
        write(v, file, op.to, lanes, Kind::Float, values, tags);
        return true;
    }
    std::hint::cold_path();
    let quick = Quick::detect().expect("it runs now");
    quick.mixed((op, arithmetic), seal, known, lanes, file, r)
}

/// As [`compute`], where the lanes of an operand differ in what they hold.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute_mixed<V: Width>(
    v: V,
    (op, arithmetic): (&op::Floats, Arithmetic),
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    let [a, b, c] = &mut <[Samples; 3]>::default();
    let operands = [(op.a, a), (op.b, b), (op.c, c)].map(|(id, room)| {
        Operand::new(file, id, lanes, r).unwrap_or_else(|| Operand::read(file, id, lanes, r, room))
    });
    let formula = Formula { op, arithmetic, operands };
    let Some((values, tags)) = formula.cells(v, seal, known, lanes) else { return false };
    write(v, file, op.to, lanes, Kind::Float, values, tags);
    true
}

/// `a * b + c`, or a part of it.
#[derive(Clone, Copy)]
struct Formula<'a> {
    op: &'a op::Floats,
    arithmetic: Arithmetic,
    operands: [Operand<'a>; 3],
}

impl Formula<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn truths<V: Width>(self, v: V) -> Doubles<V> {
        let Self { op, arithmetic, operands: [a, b, c] } = self;
        let mut values = a.truths(v);
        if op.flips[0] != 0 {
            values = -values;
        }
        if arithmetic != Arithmetic::Add {
            values = values * b.truths(v);
        }
        match arithmetic {
            Arithmetic::Multiply => values,
            _ if op.flips[1] == 0 => values + c.truths(v),
            _ => values - c.truths(v),
        }
    }

    /// What the micro-op is about to give.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn results<V: Width>(self, v: V) -> Floats<V> {
        let Self { op, arithmetic, operands: [a, b, c] } = self;
        let x = (a.reals(v).bits() ^ Words::splat(v, op.flips[0] as i32)).as_floats();
        let z = (c.reals(v).bits() ^ Words::splat(v, op.flips[1] as i32)).as_floats();
        let results = match arithmetic {
            Arithmetic::Fused => x.mul_add(b.reals(v), z),
            Arithmetic::Multiply => x * b.reals(v),
            Arithmetic::Add => x + z,
        };
        if op.flush {
            let is_normal = results.magnitude().above(Words::splat(v, LEAST_NORMAL - 1));
            return (results.bits() & is_normal).as_floats();
        }
        results
    }

    /// The shadows and the tags of the results, unless one needs a closer look.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cells<V: Width>(
        self,
        v: V,
        seal: &Seal,
        known: u32,
        lanes: Mask,
    ) -> Option<(Doubles<V>, Words<V>)> {
        let values = self.truths(v);
        let (rounded, results) = (values.narrowed(), self.results(v));
        let (errors, sizes) = ((results - rounded).magnitude(), rounded.magnitude());
        // A byte that is negative as a signed one is 256 more as an unsigned one.
        let relative = ((errors - sizes) >> SIZE_SHIFT).signed_bytes();
        let mut inaccuracies = only(v, lanes, relative.min_signed(Bytes::splat(v, WORST as u8)));
        if sizes.is_any_below(SMALL) {
            std::hint::cold_path();
            let is_tiny = Words::splat(v, LEAST_NORMAL).above(sizes)
                & values.differs_from(Doubles::splat(v, 0.0));
            if !only(v, lanes, is_tiny.signed_bytes()).is_zero() {
                return None;
            }
            inaccuracies = inaccuracies & errors.above(Words::splat(v, 0)).signed_bytes();
        }
        let excess = inaccuracies - Bytes::splat(v, (FLOOR + NOISE) as u8);
        if known & ROUNDED == 0 {
            // The first that is rounded, and no worse, is to be kept as a case.
            let is_inexact = results.widened().differs_from(values).signed_bytes();
            if !only(v, lanes, is_inexact & excess.equals(Bytes::splat(v, 0))).is_zero() {
                return None;
            }
        }
        if excess.is_zero() {
            return Some((values, Words::splat(v, seal.tag().0 as i32)));
        }
        let inaccuracies = inaccuracies.max(Bytes::splat(v, FLOOR as u8));
        let (tags, is_new) =
            blame::tags(v, seal, known | ROUNDED, inaccuracies, self.parents(v, errors));
        let is_lost = inaccuracies.equals(Bytes::splat(v, WORST as u8));
        let is_rare = if seal.is_error_term { is_new } else { is_new | is_lost };
        match is_rare.is_zero() {
            true => Some((values, Words::joined(tags))),
            false => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn parents<V: Width>(self, v: V, errors: Words<V>) -> [Bytes<V>; 4] {
        let Self { arithmetic, operands: [a, b, c], .. } = self;
        let factors = match (a.cells, b.cells.filter(|_| arithmetic != Arithmetic::Add)) {
            (Some(a), Some(b)) => {
                Some(Words::load(v, &a.tags).max_unsigned(Words::load(v, &b.tags)).split())
            }
            (Some(own), None) | (None, Some(own)) => Some(Words::load(v, &own.tags).split()),
            (None, None) => None,
        };
        let Some(addend) = c.cells.filter(|_| arithmetic != Arithmetic::Multiply) else {
            return factors.unwrap_or([Bytes::splat(v, 0); 4]);
        };
        // AVX2 lacks the registers to hold them till now.
        let (addend, reals) =
            if V::IS_512 { (addend, c.reals) } else { (settled(addend), settled(c.reals)) };
        let truths = Doubles::load(v, &addend.values).narrowed();
        let sizes = Floats::load(v, reals).magnitude().max(truths.magnitude());
        // By how much the addend is larger than the error, less by how much it is larger than its own.
        let above = ((sizes - errors + Words::splat(v, STEPS << SIZE_SHIFT)) >> SIZE_SHIFT).bytes();
        let tags = Words::load(v, &addend.tags).split();
        blame::culprits(v, factors, tags, above - (Bytes::splat(v, WORST as u8) - tags[3]))
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn agree<V: Width>(v: V, [a, b]: [RowId; 2], lanes: Mask, file: &File, r: &Registers) -> bool {
    let (Some(a), Some(b)) = (Operand::new(file, a, lanes, r), Operand::new(file, b, lanes, r))
    else {
        return false;
    };
    if a.cells.is_none() && b.cells.is_none() {
        return true;
    }
    let agreements = (a.truths(v) - b.truths(v)).narrowed() * (a.reals(v) - b.reals(v));
    lanes & !agreements.above(Words::splat(v, 0).as_floats()).signed_bytes().mask() == 0
}
