//! Tags results with the line that their error is due to, and keeps a case for each.

use arrayvec::ArrayVec;

use crate::emu::lanes::{LANES, Mask, Row, each, row, spread};
use crate::emu::shadow::code::Intent;
use crate::emu::shadow::file::{Sample, Samples};
use crate::emu::shadow::findings::{Case, Findings, Operation};
use crate::emu::shadow::tag::{
    Kind, NOISE, PlaceId, STEPS, Stamp, Tag, WORST, culprit, inaccuracy, size,
};
use crate::emu::vectors::widest;

pub struct Ledger {
    /// By place, a bit for each mark that has its case.
    pub known: Vec<u32>,
    pub findings: Findings,
}

/// An operation, as far as blame goes.
#[derive(Clone, Copy)]
pub struct Deed {
    pub stamp: Stamp,
    pub operation: Operation,
    pub intent: Intent,
}

impl Deed {
    pub fn new(place: PlaceId, kind: Kind, operation: Operation) -> Self {
        Self { stamp: Stamp::new(place, kind), operation, intent: Intent::Plain }
    }

    /// Whether its last operand is added to the rest.
    fn adds(self) -> bool {
        matches!(self.operation, Operation::Sum | Operation::Fused | Operation::Matrix)
    }
}

/// The tag of a result, and a bit that is set if it has no case yet.
#[inline(always)]
pub fn tagged(
    stamp: Stamp,
    is_error_term: bool,
    known: u32,
    inaccuracy: i32,
    parent: Tag,
) -> (Tag, u32) {
    let (own, is_wrong) = (stamp.own(inaccuracy), inaccuracy > stamp.floor + NOISE);
    let is_own = is_error_term | stamp.takes_over(inaccuracy, parent);
    let tag = match is_own {
        true if is_error_term & is_wrong => own.as_error_term(),
        true => own,
        false => stamp.inherited(inaccuracy, parent),
    };
    (tag, u32::from(is_own & (inaccuracy != 0)) & !known >> own.mark())
}

impl Ledger {
    pub fn new(known: Vec<u32>) -> Self {
        Self { known, findings: Findings::default() }
    }

    pub fn join(&mut self, known: Vec<u32>, findings: Findings) {
        self.known.resize(self.known.len().max(known.len()), 0);
        self.known.iter_mut().zip(known).for_each(|(own, more)| *own |= more);
        self.findings.add(findings);
    }

    #[inline(always)]
    pub fn known_at(&self, place: PlaceId) -> u32 {
        self.known.get(usize::from(place.0)).copied().unwrap_or(0)
    }

    /// Fills in the tags of `result`. `parents` are those of all operands but an addend.
    #[inline(never)]
    pub fn conclude(
        &mut self,
        deed: Deed,
        lanes: Mask,
        operands: &[Samples],
        parents: &Row<Tag>,
        result: &mut Samples,
    ) {
        let (known, is_error_term) =
            (self.known_at(deed.stamp.place), deed.intent == Intent::ErrorTerm);
        let (addend, own) = (operands.last().filter(|_| deed.adds()), &mut *result);
        let (rare, any) = widest!({
            let errors = row(|n| size(own.at(n).error()));
            let parents = match addend {
                Some(addend) => row(|n| {
                    culprit(errors[n], parents[n], addend.cells.tags[n], size(addend.at(n).error()))
                }),
                None => *parents,
            };
            let (mut rare, mut any) = ([0; LANES], 0);
            for n in 0..LANES {
                let inaccuracy = inaccuracy(errors[n], size(own.cells.values[n]));
                let (tag, is_new) =
                    tagged(deed.stamp, is_error_term, known, inaccuracy, parents[n]);
                own.cells.tags[n] = tag;
                rare[n] = (is_new | u32::from((inaccuracy == WORST) & !tag.is_error_term()))
                    & spread(lanes, n);
                any |= rare[n];
            }
            (rare, any)
        });
        let is_lost = deed.intent == Intent::LostTerm;
        if any != 0 || is_lost {
            for n in each(lanes).filter(|&n| rare[n] != 0 || is_lost) {
                let operands = ArrayVec::<_, 3>::from_iter(operands.iter().map(|own| own.at(n)));
                result.set(n, self.conclude_one(deed, &operands, parents[n], result.at(n)));
            }
        }
    }

    /// The same for one thread.
    pub fn conclude_one(
        &mut self,
        deed: Deed,
        operands: &[Sample],
        mut parent: Tag,
        mut result: Sample,
    ) -> Sample {
        let Deed { stamp, operation, intent } = deed;
        let measure = |own: Sample| match own.truth.high {
            truth
                if !truth.is_finite()
                    && (own.real == truth || own.real.is_nan() && truth.is_nan()) =>
            {
                0
            }
            truth => inaccuracy(size(own.error()), size(truth)),
        };
        if let Some(addend) = operands.last().filter(|_| deed.adds()) {
            // What is left where all the shadow's own bits cancel is its rounding, and no value.
            let noise = if stamp.kind == Kind::Double { 2f64.powi(-102) } else { 2f64.powi(-50) };
            if measure(result) == WORST
                && result.truth.high.abs() < noise * addend.truth.high.abs()
                && addend.truth.high.is_finite()
            {
                result.truth = 0.0.into();
            }
            parent = culprit(size(result.error()), parent, addend.tag, size(addend.error()));
        }
        let (inaccuracy, known) = (measure(result), self.known_at(stamp.place));
        let (tag, is_new) = tagged(stamp, intent == Intent::ErrorTerm, known, inaccuracy, parent);
        if is_new != 0 {
            let place = usize::from(stamp.place.0);
            self.known.resize(self.known.len().max(place + 1), 0);
            self.known[place] |= 1 << tag.mark();
            let lost = |inaccuracy: i32| f64::from(inaccuracy - stamp.floor) / f64::from(STEPS);
            // Where the loss is one of many, all that came since the last mark is laid at this door.
            let before = parent.inaccuracy().min(8 * parent.mark() as i32 + 8).min(inaccuracy);
            let before = if inaccuracy - parent.inaccuracy() < 3 * STEPS {
                before
            } else {
                parent.inaccuracy()
            };
            let case = Case {
                operation,
                kind: stamp.kind,
                operands: operands.iter().map(|&own| own.into()).collect(),
                result: result.into(),
                bits_lost: lost(inaccuracy),
                parent: (before > stamp.floor + NOISE && !parent.is_error_term())
                    .then(|| (parent.origin(), lost(before))),
            };
            self.findings.cases.entry(tag.origin()).or_insert(case);
        }
        let is_lost =
            intent == Intent::LostTerm && result.real == 0.0 && operands[0].error() != 0.0;
        Sample { tag: if is_lost { tag.as_lost_term() } else { tag }, ..result }
    }
}
