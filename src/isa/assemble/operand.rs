//! Reads one operand with its signs and selector, or takes it to be left out.

use super::reading::Reading;
use crate::isa::table::layout::REUSE;
use crate::isa::table::{Idle, Kind, Meaning, Shown, Slot, Width};
use crate::isa::{Barrier, BarrierSet, Flow, Offset, RegFile, SpecialRegister, Unit, Value, Word};

impl Reading<'_> {
    /// Each way to take the operand at `position`, with those that leave it out last.
    pub fn operand(self, position: usize, at: Offset) -> Vec<Self> {
        let slot = &self.encoding.slots[position];
        let start = self.separator(slot).and_then(|after| after.switched_on(slot));
        let mut readings = start.map_or(Vec::new(), |start| start.marked_value(slot, at));
        readings.iter_mut().for_each(|reading| reading.given[position] = true);
        match slot.kind {
            Kind::Keyword(choice) => readings.extend(self.implied(choice)),
            _ => readings.extend((slot.shown != Shown::Always).then_some(self)),
        }
        readings
    }

    /// Gives an operand that was left out the value with which it is not printed.
    pub fn by_default(self, slot: &Slot) -> Option<Self> {
        let off = match slot.width {
            Width::If(bits, value) => self.guess(bits.holding((value == 0).into())?),
            _ => self,
        };
        let is_used = slot.width.of(off.instr().word()) > 0;
        let say = |value| off.say(self.encoding.place(slot, value)?);
        match (slot.kind, slot.shown) {
            (Kind::Register(file, _) | Kind::Complemented(file, _), _) => {
                let nothing = self.encoding.place(slot, Value::Register(file, None))?;
                match (is_used, slot.idle) {
                    (true, _) => off.say(nothing)?.say_bit(slot.invert, false),
                    (false, Idle::Nothing) => Some(off.guess(nothing)),
                    (false, Idle::False) => Some(off.guess(nothing.and_bit(slot.invert?))),
                    (false, Idle::Zeros) => Some(off),
                }
            }
            (Kind::Immediate(..), Shown::Unless(default)) => say(Value::Immediate(default)),
            (Kind::Displacement(..), Shown::Unless(_)) => say(Value::Displacement(0)),
            (Kind::Barriers(_), Shown::Unless(_)) => say(Value::Barriers(BarrierSet::EMPTY)),
            _ => Some(off),
        }
    }

    fn separator(self, slot: &Slot) -> Option<Self> {
        let after = self.eat_spaces();
        if slot.joined || !self.given.contains(&true) {
            (after.rest.len() < self.rest.len()).then_some(after)
        } else {
            Some(after.eat(',')?.eat_spaces())
        }
    }

    fn switched_on(self, slot: &Slot) -> Option<Self> {
        match slot.width {
            Width::If(bits, value) if slot.shown != Shown::Always => {
                self.say(bits.holding(value.into())?)
            }
            _ => Some(self),
        }
    }

    fn marked_value(self, slot: &Slot, at: Offset) -> Vec<Self> {
        let Some((start, bar)) = self.signs(slot) else { return Vec::new() };
        let is_general = matches!(slot.kind, Kind::Register(RegFile::General, _));
        let selected = |reading: Self| match slot.selector {
            Some(choice) => reading.modifiers(choice).collect(),
            None => vec![reading],
        };
        let values = start.value(slot, at).into_iter();
        if is_general && self.encoding.row.unit != Unit::Transcendental {
            values.filter_map(|after| after.eat(bar)?.reuse(slot)).flat_map(selected).collect()
        } else {
            values.flat_map(selected).filter_map(|after| after.eat(bar)).collect()
        }
    }

    /// Returns the bar that must close `|x|` too, or nothing.
    fn signs(self, slot: &Slot) -> Option<(Self, &'static str)> {
        let is_predicate = matches!(
            slot.kind,
            Kind::Register(file, _) | Kind::Complemented(file, _) if file.holds_predicates()
        );
        let (after, inverted) = self.eat_if(if is_predicate { '!' } else { '~' });
        // Without a bit for it, a minus sign is the number's own.
        let (after, negated) =
            if slot.negate.is_some() { after.eat_if('-') } else { (after, false) };
        let (after, absolute) = after.eat_if('|');
        let after = match slot.carry.filter(|_| slot.negate.is_some() && inverted != negated) {
            Some(carry) => after.say_bit(Some(carry), inverted)?.say_bit(slot.negate, true)?,
            None => after.say_bit(slot.negate, negated)?.say_bit(slot.invert, inverted)?,
        };
        Some((after.say_bit(slot.absolute, absolute)?, if absolute { "|" } else { "" }))
    }

    fn reuse(self, slot: &Slot) -> Option<Self> {
        let (after, is_kept) = self.eat_if(".reuse");
        after.say_bit(slot.reuse.or(slot.role.map(|role| REUSE.low + role as u8)), is_kept)
    }

    fn value(self, slot: &Slot, at: Offset) -> Vec<Self> {
        let say = |(after, value): (Self, Value)| after.say(self.encoding.place(slot, value)?);
        let read = match slot.kind {
            Kind::Register(file, _) | Kind::Complemented(file, _) => {
                self.register(file).map(|(after, reg)| (after, Value::Register(file, reg)))
            }
            Kind::Immediate(_, number) => return Vec::from_iter(self.immediate(slot, number)),
            Kind::Constant(layout) => self.constant(layout),
            Kind::Address(layout) => return self.address(slot, &layout),
            Kind::Special(_) => {
                let named = (0..=u8::MAX).map(SpecialRegister).filter_map(|special| {
                    Some((
                        self.eat(special.name(self.encoding.generation))?,
                        Value::Special(special),
                    ))
                });
                return named.filter_map(say).collect();
            }
            Kind::Displacement(..) => self.displacement(at),
            Kind::Predicates(file) => self
                .eat(format_args!("{}R", file.prefix()))
                .map(|after| (after, Value::Predicates(file))),
            Kind::Barrier(_) => self
                .eat("SB")
                .and_then(Self::barrier)
                .map(|(after, one)| (after, Value::Barrier(one))),
            Kind::Barriers(_) => self.barriers(),
            Kind::Keyword(choice) => {
                let named = choice.values().filter_map(|(bits, meaning)| match meaning {
                    Meaning::Shown([word, ..]) => self.eat(word)?.say(bits),
                    _ => None,
                });
                return named.collect();
            }
            Kind::Source(..) | Kind::Mode => unreachable!("an encoding has filled these in"),
        };
        Vec::from_iter(read.and_then(say))
    }

    fn displacement(self, at: Offset) -> Option<(Self, Value)> {
        let (after, named) = self.integer()?;
        let from = match self.encoding.row.flow {
            Flow::IndirectBranch => 0,
            _ => i128::from(at.bytes()) + Word::BYTES as i128,
        };
        Some((after, Value::Displacement((named - from).try_into().ok()?)))
    }

    fn barrier(self) -> Option<(Self, Barrier)> {
        let (after, number) = self.integer()?;
        Some((after, Barrier::new(number.try_into().ok()?)?))
    }

    /// `{2,0}`
    fn barriers(self) -> Option<(Self, Value)> {
        let (mut reading, mut all) = (self.eat('{')?, BarrierSet::EMPTY);
        while let Some((after, barrier)) = reading.barrier() {
            (reading, all) = (after.eat_if(',').0, all | barrier.into());
        }
        Some((reading.eat('}')?, Value::Barriers(all)))
    }
}
