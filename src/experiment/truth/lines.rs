//! Ranks the lines by the bits that they lose.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::cause::{LossCause, Shadowed, cause, explain};
use super::correctness::rounded;
use crate::emu::shadow::{Case, Place, Record};
use crate::isa::Offset;
use crate::select::demangle;

/// What is left of a loss is not traced further back, once it is less than this.
const LEAST_BITS: f64 = 3.0;
const VARIANTS: [&str; 2] = ["fused", "split"];

/// A source line or, without line tables, an instruction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The innermost that is outside the toolkit's and the system's headers.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// These two stand in for those. The name is mangled, and the offset is in the variant named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<Offset>,
}

impl Location {
    pub(super) fn new(place: &Place) -> Self {
        let unknown = Self { file: None, line: None, kernel: None, offset: None };
        match *place {
            Place::Line(ref file, line) => {
                Self { file: Some(file.to_string()), line: Some(line), ..unknown }
            }
            Place::Instruction(ref name, offset) => {
                Self { kernel: Some(name.clone()), offset: Some(offset), ..unknown }
            }
            Place::Elsewhere => unknown,
        }
    }

    /// What tells it from other places of both variants, in which instructions have other offsets.
    fn key(place: &Place, variant: usize) -> (Self, usize) {
        (Self::new(place), if let Place::Instruction(..) = place { variant } else { 0 })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_ref().zip(self.line), self.kernel.as_ref().zip(self.offset)) {
            (Some((file, line)), _) => write!(f, "{file}:{line}"),
            (_, Some((kernel, offset))) => write!(f, "{}+{offset}", demangle(kernel)),
            _ => f.write_str("elsewhere"),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loss {
    #[serde(flatten)]
    pub location: Location,
    /// The most that any value lacks because of it, in either variant and in each.
    pub bits_lost: f64,
    pub fused_bits_lost: f64,
    pub split_bits_lost: f64,
    /// How many values lack bits because of it, in the variant where more do.
    pub values: u64,
    /// The rest is of the worst case.
    pub cause: LossCause,
    /// `fused` or `split`.
    pub variant: &'static str,
    /// The operation with its operands, and what should have come of it.
    pub explanation: String,
    pub operands: Vec<Shadowed>,
    pub result: Shadowed,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    #[serde(flatten)]
    pub location: Location,
    /// [`LossCause::Branch`] or [`LossCause::Conversion`].
    pub cause: LossCause,
    /// How often, in each variant.
    pub fused: u64,
    pub split: u64,
    /// The rest is of the first time, as for a [`Loss`]. A comparison's result is 0 or 1.
    pub variant: &'static str,
    pub explanation: String,
    pub operands: Vec<Shadowed>,
    pub result: Shadowed,
}

fn operands(case: &Case) -> Vec<Shadowed> {
    case.operands.iter().map(|&own| own.into()).collect()
}

pub fn divergences(records: [&Record; 2]) -> Vec<Divergence> {
    let mut all = BTreeMap::new();
    for (variant, record) in records.into_iter().enumerate() {
        for (&(place, is_branch), (count, case)) in &record.findings.decisions {
            let key = Location::key(record.place(place), variant);
            let own = all.entry((key.clone(), is_branch)).or_insert_with(|| Divergence {
                location: key.0,
                cause: cause(case, 0),
                fused: 0,
                split: 0,
                variant: VARIANTS[variant],
                explanation: explain(case),
                operands: operands(case),
                result: case.result.into(),
            });
            *[&mut own.fused, &mut own.split][variant] += count;
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by_key(|own| std::cmp::Reverse(own.fused.max(own.split)));
    all
}

/// What a place is to blame for. The lists are by variant.
struct Share<'a> {
    bits: [f64; 2],
    values: [u64; 2],
    /// With its variant, and the precision of the value that it reached.
    worst: (&'a Case, usize, u32),
}

pub fn losses(records: [&Record; 2], divergences: &[Divergence]) -> Vec<Loss> {
    let mut shares = BTreeMap::<_, Share>::new();
    for (variant, record) in records.into_iter().enumerate() {
        let mut losses = Vec::from_iter(&record.findings.losses);
        losses.sort_by_key(|&(&(origin, kind, grade), _)| {
            (grade, kind, record.place(origin.place), origin.mark)
        });
        for (&(origin, kind, grade), &count) in losses {
            // By place: a value may have lost bits there several times.
            let mut parts = BTreeMap::new();
            let mut next = Some((origin, f64::from(kind.precision()) - grade.bits()));
            while let Some((origin, lost)) = next.take()
                && let Some(case) = record.findings.cases.get(&origin)
            {
                // What was lost before can have been made up for since, and counts last.
                let before = case.parent.map(|(parent, before)| {
                    (parent, before.min(lost - (case.bits_lost - before).max(1.0)))
                });
                next = before.filter(|&(_, before)| before >= LEAST_BITS);
                let own = lost - next.map_or(0.0, |own| own.1);
                parts.entry(origin.place).or_insert((0.0, case)).0 += own;
            }
            for (place, (bits, case)) in parts {
                let worst = (case, variant, kind.precision());
                let key = Location::key(record.place(place), variant);
                let share =
                    shares.entry(key).or_insert(Share { bits: [0.0; 2], values: [0; 2], worst });
                if bits > share.bits[0].max(share.bits[1]) {
                    share.worst = worst;
                }
                share.bits[variant] = share.bits[variant].max(bits);
                share.values[variant] += count;
            }
        }
    }
    let mut all = Vec::from_iter(shares.into_iter().map(|((location, _), share)| {
        let Share { bits: [fused, split], values, worst: (case, variant, precision) } = share;
        Loss {
            location,
            bits_lost: rounded(fused.max(split)),
            fused_bits_lost: rounded(fused),
            split_bits_lost: rounded(split),
            values: values[0].max(values[1]),
            cause: cause(case, precision),
            variant: VARIANTS[variant],
            explanation: explain(case),
            operands: operands(case),
            result: case.result.into(),
        }
    }));
    for own in divergences.iter().cloned() {
        if all.iter().all(|loss| loss.location != own.location) {
            let Divergence {
                location,
                cause,
                fused,
                split,
                variant,
                explanation,
                operands,
                result,
            } = own;
            let [fused_bits_lost, split_bits_lost] = [fused, split].map(|own| f64::from(own > 0));
            let (bits_lost, values) = (1.0, fused.max(split));
            all.push(Loss {
                location,
                bits_lost,
                fused_bits_lost,
                split_bits_lost,
                values,
                cause,
                variant,
                explanation,
                operands,
                result,
            });
        }
    }
    all.sort_by(|a, b| b.bits_lost.total_cmp(&a.bits_lost).then(b.values.cmp(&a.values)));
    all
}
