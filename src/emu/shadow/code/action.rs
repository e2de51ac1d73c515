//! What the observer does first for a micro-op, which for most is all that it does.

use super::{Intent, Meaning, Step};
use crate::emu::number::Rounding;
use crate::emu::op::{Doubles, MicroOp};
use crate::emu::registers::RowId;
use crate::emu::shadow::quick::Quick;
use crate::emu::shadow::tag::{Seal, Stamp};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Action {
    /// It touches no shadow.
    Idle,
    /// Its results start afresh.
    Clears(Results),
    /// So they do where none of these operands has a shadow.
    MayClear([RowId; 3], Results),
    /// So they do once that call is understood.
    Inner(u16, Results),
    /// These five are tried before the general way. The first three are of floats.
    Sum(Quick, Seal),
    Product(Quick, Seal),
    Fused(Quick, Seal),
    Comparison(Quick),
    Doubles(Quick, Seal),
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

impl Action {
    /// The quick way to what the step means, if there is one.
    pub(super) fn shortcut(step: &Step, op: &MicroOp) -> Option<Self> {
        let quick = Quick::detect()?;
        if let MicroOp::CompareFloats { .. } | MicroOp::CompareDoubles(_) = op {
            return (!step.is_quiet).then_some(Self::Comparison(quick));
        }
        let own = step.meaning.computation()?;
        let is_plain = own.to.row().written(0) == 0
            && own.constant.is_none()
            && matches!(step.intent, Intent::Plain | Intent::ErrorTerm)
            && step.ends.is_none();
        let seal =
            Seal::new(Stamp::new(step.place, own.to.kind()), step.intent == Intent::ErrorTerm);
        match op {
            _ if !is_plain => None,
            MicroOp::FloatAdd(_) => Some(Self::Sum(quick, seal)),
            MicroOp::FloatMultiply(_) => Some(Self::Product(quick, seal)),
            MicroOp::FloatFused(_) => Some(Self::Fused(quick, seal)),
            MicroOp::Double(Doubles { rounding: Rounding::Nearest, .. }) => {
                Some(Self::Doubles(quick, seal))
            }
            _ => None,
        }
    }

    pub(super) fn of(step: &Step, op: &MicroOp) -> Self {
        let is_plain = step.hooks.is_empty() && step.ends.is_none();
        is_plain.then(|| Self::without_hooks(step, op)).flatten().unwrap_or(Self::Other)
    }

    fn without_hooks(step: &Step, op: &MicroOp) -> Option<Self> {
        let results = || {
            let are_uniform = step.results.first().is_some_and(|own| own.written(0) != 0);
            Some(Results { rows: padded(&step.results, RowId::DISCARD)?, are_uniform })
        };
        let clears =
            || if step.results.is_empty() { Some(Self::Idle) } else { results().map(Self::Clears) };
        match (&step.meaning, step.inner_to, step.shortcut) {
            (Meaning::Computes(_), Some(call), _) => {
                Some(Self::Inner(call.try_into().ok()?, results()?))
            }
            (_, _, Some(shortcut)) => Some(shortcut),
            (Meaning::Access, ..) => matches!(op, MicroOp::Load(_)).then_some(Self::Load),
            (Meaning::Jump | Meaning::Computes(_), ..) => None,
            (Meaning::Opaque, ..) => clears(),
            (Meaning::Decides(_), ..) if step.is_quiet => clears(),
            (meaning, ..) => {
                let mut rows = Vec::from_iter(meaning.operands(op).iter().map(|own| own.row()));
                rows.dedup();
                Some(Self::MayClear(padded(&rows, RowId::ZERO)?, results()?))
            }
        }
    }
}
