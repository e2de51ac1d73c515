//! From nvdisasm's text to a word: the reverse of `text`, by the same table.
//!
//! The text is read against each encoding of its mnemonic. Wherever it can be taken in several
//! ways, as at an operand that may be left out, all are followed, and the first that ends in a
//! word of that encoding counts.

mod address;
mod control;
mod number;
mod operand;
mod reading;

use reading::Reading;

use super::encoding::Encoding;
use super::table::layout::{CONTROL, GUARD_NEGATED, REUSE};
use super::table::{GROUP_SHAPE, Pattern, Shown, group_shape};
use super::{Control, Instr, Offset, Op, Target, Word};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssemblyError {
    #[error("`{field}` is no control field, as those of `[B0-2---:R-:W1:Y:S04]` are")]
    Control { field: String },
    #[error("`{mnemonic}` is no mnemonic")]
    Mnemonic { mnemonic: String },
    #[error("sm_{target} has no {op}")]
    NotOnTarget { op: Op, target: u16 },
    #[error("`{guard}` cannot guard {op}")]
    Guard { op: Op, guard: String },
    #[error("the modifiers of {op} go wrong at `{rest}`")]
    Modifiers { op: Op, rest: String },
    #[error("the operands of {op} go wrong at `{rest}`")]
    Operands { op: Op, rest: String },
    #[error("{op} lacks an operand")]
    MissingOperand { op: Op },
    #[error("no word of {op} has these modifiers and operands together")]
    Combination { op: Op },
}

impl Instr {
    /// Reads `[B0-2---:R-:W1:Y:S04] @!P0 FADD R1, -R2.reuse, 0.5`, to stand at `at`.
    ///
    /// The control fields may be left out, each or all: then it has no barriers, stalls for one
    /// cycle and does not yield. Other bits that the text does not show are as ptxas mostly has them.
    pub fn assemble(text: &str, target: &Target, at: Offset) -> Result<Self, AssemblyError> {
        assemble(text, target, at, None)
    }

    /// As [`Self::assemble`], but what the text leaves open stays as it is in this instruction:
    /// the control fields, and all else if the encoding is still the same.
    pub fn reassembled(
        &self,
        text: &str,
        target: &Target,
        at: Offset,
    ) -> Result<Self, AssemblyError> {
        assemble(text, target, at, Some(*self))
    }
}

fn assemble(
    text: &str,
    target: &Target,
    at: Offset,
    former: Option<Instr>,
) -> Result<Instr, AssemblyError> {
    let (control, text) = control::split_off(text.trim().trim_end_matches(';').trim_end())?;
    let (guard, text) = match text.starts_with('@') {
        true => text.split_once(char::is_whitespace).unwrap_or((text, "")),
        false => ("", text),
    };
    let text = text.trim_start();
    let (mnemonic, text) =
        text.split_at(text.find(|c: char| c == '.' || c.is_whitespace()).unwrap_or(text.len()));
    let op = Op::all().find(|op| reading::strip(mnemonic, op) == Some(""));
    let op = op.ok_or_else(|| AssemblyError::Mnemonic { mnemonic: mnemonic.to_owned() })?;

    let mut encodings: Vec<_> = Encoding::with_op(op, target.generation).collect();
    if encodings.is_empty() {
        return Err(AssemblyError::NotOnTarget { op, target: target.number });
    }
    // Where two print alike, ptxas takes the one with no needless `RZ`, and a descriptor over `URZ`.
    encodings.sort_by_key(|&encoding| {
        let is_former = former.is_some_and(|instr| instr.is_encoded_by(encoding));
        (!is_former, encoding.reads.len(), !encoding.has_descriptor())
    });
    let (alias, text) = ALIASES
        .into_iter()
        .filter(|_| op == Op::Imad)
        .find_map(|alias| Some((Some(alias), text.strip_prefix(alias)?)))
        .unwrap_or((None, text));

    let mut furthest = Stop::Guard;
    for encoding in encodings {
        let start = Reading::new(encoding, control, guard);
        let Some(start) = guarded(start) else { continue };
        let readings = read(Reading { rest: text, ..start }, at, &mut furthest);
        let mut finished = readings.into_iter().filter_map(|reading| finish(reading, former));
        if let Some(instr) = finished.find(|instr| alias.is_none_or(|alias| instr.alias() == alias))
        {
            return Ok(instr);
        }
    }
    Err(match furthest {
        Stop::Guard => AssemblyError::Guard { op, guard: guard.to_owned() },
        Stop::Modifiers(read) => AssemblyError::Modifiers { op, rest: text[read..].to_owned() },
        Stop::Operands(read) if read == text.len() => AssemblyError::MissingOperand { op },
        Stop::Operands(read) => {
            AssemblyError::Operands { op, rest: text[read..].trim_start_matches([',', ' ']).into() }
        }
        Stop::Combination => AssemblyError::Combination { op },
    })
}

/// What [`Instr::alias`] can be.
const ALIASES: [&str; 3] = [".MOV", ".IADD", ".SHL"];

/// How far a reading came, with the bytes after the mnemonic that it took.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Guard,
    Modifiers(usize),
    Operands(usize),
    Combination,
}

/// Reads all of the rest as the guard.
fn guarded(reading: Reading) -> Option<Reading> {
    let (reading, predicate, negated) = match reading.eat('@') {
        Some(reading) => {
            let (reading, negated) = reading.eat_if('!');
            let (reading, predicate) =
                reading.register(reading.encoding.row.datapath.predicates())?;
            (reading, predicate, negated)
        }
        None => (reading, None, false),
    };
    let reading = reading.say(reading.encoding.guard.holding(predicate)?)?;
    reading.say_bit(Some(GUARD_NEGATED.low), negated).filter(|reading| reading.rest.is_empty())
}

/// Every way to take all of the modifiers and operands.
fn read<'t>(start: Reading<'t>, at: Offset, furthest: &mut Stop) -> Vec<Reading<'t>> {
    let mut note = |readings: &[Reading], stop: fn(usize) -> Stop| {
        let stops = readings.iter().map(|reading| stop(start.rest.len() - reading.rest.len()));
        *furthest = stops.fold(*furthest, Stop::max);
    };
    let mut readings = vec![start];
    note(&readings, Stop::Modifiers);
    for &choice in start.encoding.choices() {
        readings = readings.into_iter().flat_map(|reading| reading.modifiers(choice)).collect();
        note(&readings, Stop::Modifiers);
    }
    readings.retain(|reading| reading.rest.chars().next().is_none_or(char::is_whitespace));
    note(&readings, Stop::Operands);
    for position in 0..start.encoding.slots.len() {
        readings = readings.into_iter().flat_map(|reading| reading.operand(position, at)).collect();
        note(&readings, Stop::Operands);
    }
    readings.retain(|reading| reading.rest.is_empty());
    note(&readings, |_| Stop::Combination);
    readings
}

/// Fills in what the text left out, if a word of the reading's encoding can be made so.
fn finish(reading: Reading, former: Option<Instr>) -> Option<Instr> {
    let encoding = reading.encoding;
    let mut reading = match reading.shape {
        Some(shape) => (0..1 << GROUP_SHAPE.mask().count_ones())
            .filter_map(|value| reading.say(GROUP_SHAPE.holding(value)?))
            .find(|reading| group_shape(reading.instr().word()) == Some(shape))?,
        None => reading,
    };
    let slots = encoding.slots.iter().zip(reading.given);
    for (slot, _) in slots.clone().filter(|(_, is_given)| !is_given) {
        reading = reading.by_default(slot)?;
    }
    let kept = former.map_or(Pattern::ANY, |former| {
        let mask = if former.is_encoded_by(encoding) { !0 } else { CONTROL.mask() & !REUSE.mask() };
        Pattern::of(former.word(), mask)
    });
    let plain = Word(0).with_control(Control { yields: false, ..Control::stalling(1) });
    let usual = Pattern::of(plain, CONTROL.mask()).with(reading.usual);
    [usual.with(kept), usual.with(kept.within(CONTROL.mask()))].into_iter().find_map(|open| {
        let instr = Instr::decode_for(Word(open.with(reading.said).value), encoding.generation)?;
        let shows_as_given = |(slot, is_given)| match (instr.is_shown(slot), is_given) {
            (false, true) => slot.shown != Shown::IfUsed,
            (is_shown, _) => is_shown == is_given,
        };
        (instr.is_encoded_by(encoding) && slots.clone().all(shows_as_given)).then_some(instr)
    })
}
