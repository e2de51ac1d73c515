//! Tags results with the line that their error is due to, and keeps a case for each.

use arrayvec::ArrayVec;

use crate::emu::lanes::{Mask, Row, each};
use crate::emu::shadow::code::Intent;
use crate::emu::shadow::file::{Cells, Sample, Samples};
use crate::emu::shadow::findings::{Case, Findings, Operation};
use crate::emu::shadow::quick::Quick;
use crate::emu::shadow::rows::Tagging;
use crate::emu::shadow::tag::{
    Kind, NOISE, PlaceId, STEPS, Seal, Stamp, Tag, WORST, culprit, inaccuracy, size,
};

pub struct Ledger {
    /// By place, a bit for each mark that has its case.
    pub known: Vec<u32>,
    pub findings: Findings,
    pub quick: Option<Quick>,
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

impl Ledger {
    pub fn new(known: Vec<u32>) -> Self {
        Self { known, findings: Findings::default(), quick: Quick::detect() }
    }

    pub fn join(&mut self, known: Vec<u32>, findings: Findings) {
        self.known.resize(self.known.len().max(known.len()), 0);
        self.known.iter_mut().zip(known).for_each(|(own, more)| *own |= more);
        self.findings.add(findings);
    }

    #[inline(always)]
    pub fn known_at(&self, PlaceId(place): PlaceId) -> u32 {
        self.known.get(usize::from(place)).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn tagging(&self, stamp: Stamp, intent: Intent, lanes: Mask) -> Tagging {
        let known = self.known_at(stamp.place);
        Tagging { stamp, is_error_term: intent == Intent::ErrorTerm, known, lanes }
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
        let (tagging, own) = (self.tagging(deed.stamp, deed.intent, lanes), &mut *result);
        let addend = operands.last().filter(|_| deed.adds());
        let rare = match self.quick {
            Some(quick) => quick.tag(
                &Seal::new(deed.stamp, tagging.is_error_term),
                tagging.known,
                lanes,
                parents,
                addend,
                own,
            ),
            None => {
                let (errors, Cells { values, tags }) = (own.errors(), &mut own.cells);
                tagging.all([values, &errors], parents, addend, tags)
            }
        };
        let rare = if deed.intent == Intent::LostTerm { lanes } else { rare };
        for n in each(rare) {
            let operands = ArrayVec::<_, 3>::from_iter(operands.iter().map(|own| own.at(n)));
            result.set(n, self.conclude_one(deed, &operands, parents[n], result.at(n)));
        }
    }

    /// As [`Self::conclude_one`], but quick unless something is rare.
    #[inline(always)]
    pub fn conclude_sum(&mut self, deed: Deed, [a, b]: [Sample; 2], sum: Sample) -> Sample {
        let error = size(sum.error());
        let (inaccuracy, parent) = (
            inaccuracy(error, size(sum.truth.high)),
            culprit(error, a.tag, b.tag, size(b.error())),
        );
        match self.tagging(deed.stamp, deed.intent, 1).one(inaccuracy, parent) {
            (tag, 0) if inaccuracy < WORST => Sample { tag, ..sum },
            _ => self.conclude_one(deed, &[a, b], a.tag, sum),
        }
    }

    /// As [`Self::conclude`], for one thread.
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
        let inaccuracy = measure(result);
        let (tag, is_new) = self.tagging(stamp, intent, 1).one(inaccuracy, parent);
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
