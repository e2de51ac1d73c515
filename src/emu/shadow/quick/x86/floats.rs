//! Sums, products and comparisons of floats, which are most of what shadows cost.
//!
//! This takes two short cuts: an error is measured from the shadow rounded to a float, and that of
//! an addend is mostly taken from its tag.

use std::mem::MaybeUninit;

use super::blame::{self, INACCURACY_SHIFT, Tagging, Tags};
use super::lanes::{Doubles, Floats, Width, Words};
use super::shorts::Shorts;
use super::{write, write_real};
use crate::emu::lanes::{ALL, Mask, Row};
use crate::emu::op::{self, Arithmetic};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::{Cells, File, Plane, Samples, Seat};
use crate::emu::shadow::tag::{Kind, NOISE, STEPS, Seal, Tag, WORST};
use crate::emu::vectors::settled;

const FLOOR: i32 = Kind::Float.floor();
/// A magnitude is the high half of a float without its sign, and has so many steps to a bit.
const BIT: u16 = 128;
const STEP: u16 = BIT / STEPS as u16;
const TO_INACCURACY: i32 = INACCURACY_SHIFT - STEP.ilog2() as i32;
const LEAST_NORMAL: u16 = BIT;
const INFINITE: u16 = 255 * BIT;
/// An error that is this far below its value counts as one rounding.
const ROUNDING: u16 = (WORST - FLOOR) as u16 * STEP;

#[cfg_attr(not(debug_assertions), inline(always))]
fn magnitudes<V: Width>(v: V, values: Floats<V>) -> Shorts<V> {
    values.bits().highs() & Shorts::splat(v, i16::MAX as u16)
}

/// These two take by how much an error is below its value.
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_unclean<V: Width>(v: V, correct: Shorts<V>) -> Shorts<V> {
    Shorts::splat(v, ROUNDING - NOISE as u16 * STEP - 1).at_least(correct)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn inaccuracies<V: Width>(v: V, correct: Shorts<V>) -> Shorts<V> {
    blame::steps(v, WORST).unless(correct.up(TO_INACCURACY))
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    reals: &'a Row,
    /// Without them, it is its own shadow.
    pub cells: Option<&'a Cells>,
}

impl<'a> Operand<'a> {
    /// If all the lanes have the shadow of a float, or none has any.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(file: &'a File, id: RowId, lanes: Mask, r: &'a Registers) -> Option<Self> {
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
    fn any(
        file: &'a File,
        id: RowId,
        lanes: Mask,
        r: &'a Registers,
        room: &'a mut MaybeUninit<Samples>,
    ) -> Self {
        if let Some(own) = Self::new(file, id, lanes, r) {
            return own;
        }
        let room = room.write(Samples::default());
        file.read(Seat::Float(id), lanes, r, room);
        Self { reals: r.row(id), cells: Some(&room.cells) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn reals<V: Width>(self, v: V) -> Floats<V> {
        Floats::load(v, self.reals)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn truths<V: Width>(self, v: V) -> Doubles<V> {
        match self.cells {
            Some(cells) => Doubles::load(v, &cells.values),
            None => Floats::load(v, self.reals).widened(),
        }
    }
}

/// Where all is as usual: no value is near zero, lost or an error term. It writes the real results
/// too unless the micro-op flushes, as none is then a NaN.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn usual<V: Width, const MULTIPLIES: bool, const ADDS: bool, const IS_LIGHT: bool>(
    v: V,
    op: &op::Floats,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &mut Registers,
) -> bool {
    let tagging = Tagging { is_error_term: false, ..Tagging::new(v, seal, FLOOR, known, lanes) };
    // Each form of the operands gets code of its own, in which nothing asks for their form again.
    macro_rules! with {
        ($name:ident = $id:expr, $body:expr) => {
            if file.is_all($id, Kind::Float, lanes) {
                let $name =
                    Operand { reals: r.row($id), cells: Some(file.cells($id, Plane::Lower)) };
                $body
            } else if file.is_bare($id, lanes) {
                let $name = Operand { reals: r.row($id), cells: None };
                $body
            } else {
                None
            }
        };
    }
    macro_rules! of {
        ($($operand:ident),*) => {
            Formula { op, arithmetic: Arithmetic::of(MULTIPLIES, ADDS), operands: [$($operand),*] }
                .usual::<V, IS_LIGHT>(tagging)
        };
    }
    let found = match (MULTIPLIES, ADDS) {
        (true, true) => with!(a = op.a, with!(b = op.b, with!(c = op.c, of!(a, b, c)))),
        (true, false) => with!(a = op.a, with!(b = op.b, of!(a, b, a))),
        (false, _) if IS_LIGHT => with!(a = op.a, of!(a, a, a)),
        (false, _) => with!(a = op.a, with!(c = op.c, of!(a, a, c))),
    };
    let Some((results, values, tags)) = found else { return false };
    // The first of these needs much less code.
    if lanes == ALL {
        write(file, op.to, ALL, Kind::Float, values, tags);
    } else {
        write(file, op.to, lanes, Kind::Float, values, tags);
    }
    if !op.flush {
        write_real(r, op.to, lanes, results.bits());
    }
    true
}

/// For all but what needs a closer look. The lanes of an operand may differ in what they hold.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute<V: Width>(
    v: V,
    (op, arithmetic): (&op::Floats, Arithmetic),
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    let [a, b, c] = &mut [const { MaybeUninit::uninit() }; 3];
    let operands = [
        Operand::any(file, op.a, lanes, r, a),
        Operand::any(file, op.b, lanes, r, b),
        Operand::any(file, op.c, lanes, r, c),
    ];
    let formula = Formula { op, arithmetic, operands };
    let (tagging, values) = (Tagging::new(v, seal, FLOOR, known, lanes), formula.truths(v));
    let Some(tags) = formula.tags(tagging, values) else { return false };
    write(file, op.to, lanes, Kind::Float, values, tags);
    true
}

/// `a * b + c`, or a part of it.
#[derive(Clone, Copy)]
struct Formula<'a> {
    op: &'a op::Floats,
    arithmetic: Arithmetic,
    operands: [Operand<'a>; 3],
}

impl<'a> Formula<'a> {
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

    /// What the micro-op is about to give, unless it flushes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn results<V: Width>(self, v: V) -> Floats<V> {
        let Self { op, arithmetic, operands: [a, b, c] } = self;
        let x = (a.reals(v).bits() ^ Words::splat(v, op.flips[0] as i32)).as_floats();
        let z = (c.reals(v).bits() ^ Words::splat(v, op.flips[1] as i32)).as_floats();
        match arithmetic {
            Arithmetic::Fused => x.mul_add(b.reals(v), z),
            Arithmetic::Multiply => x * b.reals(v),
            Arithmetic::Add => x + z,
        }
    }

    /// The real results, their shadows and their tags.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn usual<V: Width, const IS_LIGHT: bool>(
        self,
        tagging: Tagging<V>,
    ) -> Option<(Floats<V>, Doubles<V>, Words<V>)> {
        let (values, results) = (self.truths(tagging.v), self.results(tagging.v));
        let tags = match IS_LIGHT {
            // Until a case of rounding has been kept here, only exact results are usual.
            _ if !tagging.knows_rounding() => {
                if self.op.flush || tagging.any(results.widened().differs_from(values).highs()) {
                    return None;
                }
                tagging.rounded()
            }
            true => self.passed_on(tagging, results)?,
            false => self.usual_tags(tagging, values, results)?,
        };
        Some((results, values, tags))
    }

    /// The tags of results that are taken to be no worse than their operands, if all are normal.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn passed_on<V: Width>(self, tagging: Tagging<V>, results: Floats<V>) -> Option<Words<V>> {
        let (v, rounded) = (tagging.v, tagging.rounded());
        let sizes = magnitudes(v, results);
        let is_odd = Shorts::splat(v, LEAST_NORMAL).at_least(sizes)
            | sizes.at_least(Shorts::splat(v, INFINITE));
        if tagging.any(is_odd) {
            return None;
        }
        let Some(worst) = self.factors(v) else { return Some(rounded) };
        let is_unclean =
            worst.shifted_unsigned(Tag::INACCURACY_SHIFT).above(Words::splat(v, FLOOR + NOISE));
        Some(is_unclean.select(worst, rounded))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn usual_tags<V: Width>(
        self,
        tagging: Tagging<V>,
        values: Doubles<V>,
        results: Floats<V>,
    ) -> Option<Words<V>> {
        let (v, rounded) = (tagging.v, values.narrowed());
        let (errors, sizes) = (magnitudes(v, rounded - results), magnitudes(v, rounded));
        let correct = (sizes - errors).min(Shorts::splat(v, ROUNDING));
        if !tagging.any(is_unclean(v, correct)) {
            return Some(tagging.rounded());
        }
        let mut parents = self.factor_tags(v);
        let (mut any, mut is_rare) = (
            parents[1],
            Shorts::splat(v, STEP - 1).at_least(correct.min(sizes - Shorts::splat(v, ROUNDING))),
        );
        if let Some((addend, reals)) = self.addend::<V>() {
            let own = Words::load(v, &addend.tags).split();
            // An inaccuracy counts up to an error that is as large as the value.
            let error = magnitudes(v, Floats::load(v, reals)) + own[1].down(TO_INACCURACY);
            let is_second =
                error.at_least(errors + Shorts::splat(v, (WORST as u16 + 1) * STEP - BIT));
            parents = [is_second.select(own[0], parents[0]), is_second.select(own[1], parents[1])];
            (any, is_rare) =
                (any | own[1], is_rare | own[1].at_least(blame::steps(v, WORST + 1 - STEPS)));
        }
        let all = Shorts::splat(v, u16::MAX);
        let (tags, is_new) = tagging.tags_where(inaccuracies(v, correct), parents, all);
        match tagging.any(is_new | is_rare | all.unless(blame::is_plain(v, any))) {
            true => None,
            false => Some(Words::joined(tags)),
        }
    }

    /// The tags of the results that have those shadows, unless one needs a closer look.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tags<V: Width>(self, tagging: Tagging<V>, values: Doubles<V>) -> Option<Words<V>> {
        let v = tagging.v;
        macro_rules! all {
            ($short:expr) => {
                Shorts::splat(v, $short)
            };
        }
        let (rounded, mut results) = (values.narrowed(), self.results(v));
        if self.op.flush {
            let is_normal =
                results.magnitude().above(Words::splat(v, f32::MIN_POSITIVE.to_bits() as i32 - 1));
            results = (results.bits() & is_normal).as_floats();
        }
        let (errors, sizes) = (magnitudes(v, rounded - results), magnitudes(v, rounded));
        let mut correct = (sizes - errors).min(all!(ROUNDING));
        // Beside so small a value, an error of zero would not look small.
        if tagging.any(all!(ROUNDING).at_least(sizes)) {
            std::hint::cold_path();
            let is_zero =
                all!(u16::MAX).unless(values.differs_from(Doubles::splat(v, 0.0)).highs());
            if tagging.any(all!(LEAST_NORMAL - 1).at_least(sizes).unless(is_zero)) {
                return None;
            }
            let is_wrong = (rounded - results).magnitude().above(Words::splat(v, 0));
            correct = is_wrong.highs().select(correct, all!(ROUNDING));
        }
        let is_unclean = is_unclean(v, correct);
        if !tagging.knows_rounding() {
            // The first that is rounded, and no worse, is to be kept as a case.
            let is_inexact = results.widened().differs_from(values).highs();
            if tagging.any(is_inexact.unless(is_unclean)) {
                return None;
            }
        }
        if !tagging.any(is_unclean) {
            return Some(tagging.rounded());
        }
        let (worst, inaccuracies) = (blame::steps(v, WORST), inaccuracies(v, correct));
        let tagging = Tagging { known: tagging.known | 1 << (FLOOR / 8), ..tagging };
        let (tags, is_new) = tagging.tags(inaccuracies, self.parents(v, errors));
        let is_lost = inaccuracies.equals(worst);
        if tagging.any(is_new | is_lost) {
            std::hint::cold_path();
            let is_odd = !tagging.is_error_term
                && tagging.any(is_lost & self.may_mean_nothing(v, [errors, sizes]));
            if is_odd || tagging.any(is_new) {
                return None;
            }
        }
        Some(Words::joined(tags))
    }

    /// A test for errors that are not finite, and for shadows that may be only their own rounding.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn may_mean_nothing<V: Width>(self, v: V, [errors, sizes]: [Shorts<V>; 2]) -> Shorts<V> {
        let addends = magnitudes(v, self.operands[2].truths(v).narrowed());
        let has_cancelled = addends.at_least(sizes + Shorts::splat(v, 48 * BIT));
        errors.at_least(Shorts::splat(v, INFINITE))
            | has_cancelled.unless(sizes.equals(Shorts::splat(v, 0)))
    }

    /// The worse tag of the factors, or that of a sum's first term.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn factors<V: Width>(self, v: V) -> Option<Words<V>> {
        let Self { arithmetic, operands: [a, b, _], .. } = self;
        match (a.cells, b.cells.filter(|_| arithmetic != Arithmetic::Add)) {
            (Some(a), Some(b)) => {
                Some(Words::load(v, &a.tags).max_unsigned(Words::load(v, &b.tags)))
            }
            (Some(own), None) | (None, Some(own)) => Some(Words::load(v, &own.tags)),
            (None, None) => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn factor_tags<V: Width>(self, v: V) -> Tags<V> {
        match self.factors(v) {
            Some(tags) => tags.split(),
            None => [Shorts::splat(v, 0); 2],
        }
    }

    /// If it has a shadow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn addend<V: Width>(self) -> Option<(&'a Cells, &'a Row)> {
        let Self { arithmetic, operands: [.., c], .. } = self;
        let cells = c.cells.filter(|_| arithmetic != Arithmetic::Multiply)?;
        // AVX2 lacks the registers to hold them till now.
        Some(if V::IS_512 { (cells, c.reals) } else { (settled(cells), settled(c.reals)) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn parents<V: Width>(self, v: V, errors: Shorts<V>) -> Tags<V> {
        let factors = self.factor_tags(v);
        let Some((addend, reals)) = self.addend::<V>() else { return factors };
        let own =
            magnitudes(v, Doubles::load(v, &addend.values).narrowed() - Floats::load(v, reals));
        blame::culprits(
            v,
            [factors, Words::load(v, &addend.tags).split()],
            [errors, own],
            BIT.into(),
        )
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
    lanes & !v.float_less(v.splat(0), bytemuck::cast(agreements.bits().1)) == 0
}
