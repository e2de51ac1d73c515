//! What the observer does first for a micro-op, which for most is all that it does.

use super::flow::{Node, Read};
use super::{Call, Intent, Meaning, Section, Step};
use crate::emu::op::MicroOp;
use crate::emu::registers::RowId;
use crate::emu::shadow::follow::Hook;
use crate::emu::shadow::quick::{Care, Quick};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Action {
    /// It touches no shadow.
    Idle,
    /// Its results start afresh.
    Clears(Results),
    /// So they do where the lanes have no shadow in these operands.
    MayClear([RowId; 3], Results),
    /// So they do once that call is understood.
    Inner(u16, Results),
    /// The same for its last step, after which its result gets a shadow.
    Ends(u16, Results),
    /// It is tried before the general way.
    Quick(Hook),
    Load,
    /// Its [`Step`] says what to do.
    Other,
}

#[derive(Clone, Copy)]
pub struct Results {
    pub rows: [RowId; 2],
    /// Whether idle lanes are written too.
    pub are_uniform: bool,
}

/// `None` if there are more.
fn padded<const N: usize>(rows: &[RowId], with: RowId) -> Option<[RowId; N]> {
    (rows.len() <= N).then(|| std::array::from_fn(|n| rows.get(n).copied().unwrap_or(with)))
}

/// The quick way to what a step means, which does its micro-op too.
pub(super) fn shortcut(section: &Section, at: usize, step: &Step, quick: Quick) -> Option<Hook> {
    let is_plain = match step.meaning.computation() {
        Some(own) => {
            let is_meant = matches!(step.intent, Intent::Plain | Intent::ErrorTerm);
            own.to.row().is_by_lane() && own.constant.is_none() && is_meant && step.ends.is_none()
        }
        None => !step.is_quiet,
    };
    let care = match step.intent {
        Intent::ErrorTerm => Care::ErrorTerm,
        _ if is_light(section, at) => Care::Light,
        _ => Care::Usual,
    };
    quick.shortcut(&section.ops[at].op, care).filter(|_| is_plain)
}

/// Whether the error of a result need not be measured. Doubling adds none. That of a product which
/// is only added to something is measured with the sum, just as where the two are fused.
fn is_light(section: &Section, at: usize) -> bool {
    let is_added = |read: &Read| match section.ops[read.op].op {
        MicroOp::FloatAdd(_) => true,
        MicroOp::FloatFused(op) => op.a != read.row && op.b != read.row,
        _ => false,
    };
    match section.ops[at].op {
        MicroOp::FloatAdd(op) => op.a == op.c && op.flips[0] == op.flips[1],
        MicroOp::FloatMultiply(_) => section.flow.results[at].is_some_and(|node| {
            let Node { reads, joins, .. } = &section.flow.nodes[node];
            joins.is_empty() && !reads.is_empty() && reads.iter().all(is_added)
        }),
        _ => false,
    }
}

/// Whether integer code makes something that is only compared as an integer, as in the library's
/// tests of range.
fn is_only_tested(section: &Section, at: usize) -> bool {
    section.flow.results[at].is_some_and(|node| {
        let Node { reads, joins, .. } = &section.flow.nodes[node];
        let is_test =
            |read: &Read| matches!(section.ops[read.op].op, MicroOp::CompareIntegers { .. });
        joins.is_empty() && !reads.is_empty() && reads.iter().all(is_test)
    })
}

impl Action {
    pub(super) fn of(section: &Section, at: usize, step: &Step, calls: &[Call]) -> Self {
        let own = step.hooks.is_empty().then(|| Self::without_hooks(section, at, step, calls));
        match (own.flatten(), step.ends) {
            (Some(own), None) => own,
            (Some(Self::Inner(call, results)), Some(_)) => Self::Ends(call, results),
            _ => Self::Other,
        }
    }

    fn without_hooks(section: &Section, at: usize, step: &Step, calls: &[Call]) -> Option<Self> {
        // No other is ever settled.
        let (op, inner_to) =
            (&section.ops[at].op, step.inner_to.filter(|&own| calls[own].has_one_path));
        let results = || {
            let are_uniform = step.results.first().is_some_and(|own| own.written(0) != 0);
            Some(Results { rows: padded(&step.results, RowId::DISCARD)?, are_uniform })
        };
        let clears =
            || if step.results.is_empty() { Some(Self::Idle) } else { results().map(Self::Clears) };
        match (&step.meaning, inner_to, step.shortcut) {
            (Meaning::Computes(_), Some(call), _) => {
                Some(Self::Inner(call.try_into().ok()?, results()?))
            }
            (_, _, Some(shortcut)) => Some(Self::Quick(shortcut)),
            (Meaning::Access, ..) => matches!(op, MicroOp::Load(_)).then_some(Self::Load),
            (Meaning::Jump | Meaning::Computes(_) | Meaning::AcrossLanes, ..) => None,
            (Meaning::Opaque, ..) => clears(),
            (Meaning::Decides(_), ..) if step.is_quiet => clears(),
            (Meaning::Bits, ..) if is_only_tested(section, at) => clears(),
            (meaning, ..) => {
                let mut rows = Vec::from_iter(meaning.operands(op).iter().map(|own| own.row()));
                rows.dedup();
                Some(Self::MayClear(padded(&rows, RowId::ZERO)?, results()?))
            }
        }
    }
}
