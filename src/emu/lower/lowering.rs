//! One instruction on its way to micro-ops: its operands and modifiers, handed out one by one.
//!
//! Whatever a lowering does not take is left over, and makes the instruction unsupported. So
//! nothing that the opcode table knows can be ignored by oversight.

use std::collections::VecDeque;

use super::output::{Output, Source};
use super::relocate::relocate;
use crate::cubin::Code;
use crate::emu::kernel::Image;
use crate::emu::lanes::ALL;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Integer, Rounding};
use crate::emu::op::BankId;
use crate::emu::registers::{Condition, Flag, RowId};
use crate::emu::stop::{Cause, Gap, Verb, Whereabouts};
use crate::isa::{Access, Bank, Constant, Instr, Modifier, Operand, Reg, RegFile, Value};

pub type Lowered<T> = Result<T, Cause>;

pub fn unmodelled<T>(feature: &'static str) -> Lowered<T> {
    Err(Gap::Named(feature).into())
}

pub fn unusual<T>() -> Lowered<T> {
    Err(Gap::Form.into())
}

pub struct Lowering<'a> {
    pub image: Image<'a>,
    pub code: &'a Code<'a>,
    /// Of the instruction in its section.
    pub index: usize,
    /// Takes the micro-ops that come before the instruction's last.
    pub out: &'a mut Output,
    modifiers: Vec<Modifier>,
    results: VecDeque<Operand>,
    flags: VecDeque<Operand>,
    conditions: VecDeque<Operand>,
    values: VecDeque<Operand>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        image: Image<'a>,
        code: &'a Code<'a>,
        index: usize,
        instr: Instr,
        out: &'a mut Output,
    ) -> Lowered<Self> {
        let mut operands: Vec<_> = instr.operands().filter(|operand| operand.width != 0).collect();
        relocate(&mut operands, image, code, index)?;
        let [results, flags, conditions, values] = Default::default();
        let modifiers = instr.modifiers().collect();
        let mut own =
            Self { image, code, index, out, modifiers, results, flags, conditions, values };
        for operand in operands {
            let is_predicate = matches!(
                operand.value,
                Value::Register(RegFile::Predicate | RegFile::UniformPredicate, _)
            );
            let queue = match operand.access {
                _ if matches!(operand.value, Value::Address(_) | Value::Predicates(_)) => {
                    &mut own.values
                }
                Access::Read if is_predicate || operand.selector == Some(Modifier::Sign) => {
                    &mut own.conditions
                }
                Access::Write if is_predicate => &mut own.flags,
                Access::Write => &mut own.results,
                Access::Read | Access::ReadWrite => &mut own.values,
            };
            queue.push_back(operand);
        }
        Ok(own)
    }

    pub fn finish(self) -> Lowered<()> {
        if let Some(&modifier) = self.modifiers.first() {
            return Err(Gap::Modifier(modifier).into());
        }
        let mut written = self.results.iter().chain(&self.flags);
        let discarded = written.all(|operand| matches!(operand.value, Value::Register(_, None)));
        if discarded && self.values.is_empty() && self.conditions.is_empty() {
            Ok(())
        } else {
            unusual()
        }
    }

    pub fn take(&mut self, modifier: Modifier) -> bool {
        self.choose(&[(modifier, ())]).is_some()
    }

    /// The meaning of the first modifier that is among `choices`.
    pub fn choose<T: Copy>(&mut self, choices: &[(Modifier, T)]) -> Option<T> {
        let meaning = |own: &Modifier| choices.iter().find(|(choice, _)| choice == own);
        let at = self.modifiers.iter().position(|own| meaning(own).is_some())?;
        meaning(&self.modifiers.remove(at)).map(|&(_, meaning)| meaning)
    }

    pub fn require<T: Copy>(&mut self, choices: &[(Modifier, T)]) -> Lowered<T> {
        self.choose(choices).map_or_else(unusual, Ok)
    }

    /// For modifiers that change only timing or caching, or that name the default.
    pub fn allow(&mut self, harmless: &[Modifier]) {
        self.modifiers.retain(|own| !harmless.contains(own));
    }

    /// For instructions that have no effect here, whatever their operands.
    pub fn discard(&mut self) {
        self.modifiers.clear();
        self.values.clear();
        self.conditions.clear();
    }

    pub fn rounding(&mut self) -> Rounding {
        use {Modifier::*, Rounding::*};
        let exact = [(Rn, Nearest), (Rm, Rounding::Down), (Rp, Rounding::Up), (Rz, Zero)];
        let integral =
            [(Round, Nearest), (Floor, Rounding::Down), (Ceil, Rounding::Up), (Trunc, Zero)];
        self.choose(&exact).or_else(|| self.choose(&integral)).unwrap_or_default()
    }

    /// Whether a 32-bit integer operation is signed.
    pub fn signed(&mut self) -> bool {
        self.choose(&[(Modifier::S32, true), (Modifier::U32, false)]).unwrap_or(true)
    }

    pub fn integer(&mut self) -> Option<Integer> {
        use Modifier::*;
        let sizes = [(U8, S8, 8), (U16, S16, 16), (U32, S32, 32), (U64, S64, 64)];
        let kinds = sizes.map(|(unsigned, signed, bits)| {
            [(unsigned, Integer { bits, signed: false }), (signed, Integer { bits, signed: true })]
        });
        self.choose(kinds.as_flattened())
    }

    pub fn integer_or_int(&mut self) -> Integer {
        self.integer().unwrap_or(Integer::INT)
    }

    pub fn mode(&mut self, format: Format) -> Mode {
        let zero_wins = self.take(Modifier::Fmz);
        let flush = self.take(Modifier::Ftz) || zero_wins;
        Mode {
            format,
            rounding: self.rounding(),
            flush,
            zero_wins,
            saturate: self.take(Modifier::Sat),
        }
    }

    /// The `by`th register from `first`.
    pub fn register(&self, first: Option<Reg>, by: usize) -> Lowered<Option<RowId>> {
        let declared = self.image.kernel.registers;
        match first.and_then(|first| first.plus(by as u16)) {
            Some(reg) if reg.is_general() && reg.number() >= declared.into() => {
                Err(Cause::UndeclaredRegister { reg, declared })
            }
            reg => Ok(reg.map(RowId::of)),
        }
    }

    /// The registers of the next result, and nothing for the words past its width.
    pub fn results<const N: usize>(&mut self) -> Lowered<[RowId; N]> {
        let mut sinks = [RowId::DISCARD; N];
        match self.results.pop_front() {
            Some(Operand { value: Value::Register(_, first), width, selector: None, .. })
                if usize::from(width) <= N =>
            {
                for (word, sink) in sinks.iter_mut().enumerate().take(width.into()) {
                    *sink = self.register(first, word)?.unwrap_or(RowId::DISCARD);
                }
            }
            Some(_) => return unusual(),
            None => {}
        }
        Ok(sinks)
    }

    pub fn result(&mut self) -> Lowered<RowId> {
        self.results().map(|[sink]| sink)
    }

    /// The next predicate that is written, if the instruction has one.
    pub fn flag(&mut self) -> Flag {
        match self.flags.pop_front() {
            Some(Operand { value: Value::Register(_, reg), .. }) => Flag::of(reg),
            _ => Flag::DISCARD,
        }
    }

    /// The next predicate that is read, if the instruction has one.
    pub fn condition(&mut self, otherwise: Condition) -> Condition {
        match self.conditions.pop_front_if(|operand| operand.selector.is_none()) {
            Some(Operand { value: Value::Register(_, reg), inverted, .. }) => {
                Condition::new(reg, inverted)
            }
            _ => otherwise,
        }
    }

    /// The value whose sign stands in place of the next predicate, if one does.
    pub fn sign(&mut self) -> Lowered<Option<Source>> {
        let operand = self.conditions.pop_front_if(|operand| operand.selector.is_some());
        operand.map(|operand| self.word(operand, 0)).transpose()
    }

    pub fn values_left(&self) -> usize {
        self.values.len()
    }

    pub fn next_selector(&self) -> Option<Modifier> {
        self.values.front()?.selector
    }

    /// The caller must honour its sign and selector.
    pub fn operand(&mut self) -> Lowered<Operand> {
        self.values.pop_front().map_or_else(unusual, Ok)
    }

    pub fn has(&self, is_wanted: impl Fn(Value) -> bool) -> bool {
        self.values.iter().any(|operand| is_wanted(operand.value))
    }

    /// Takes the first operand left for which `pick` gives something.
    pub fn find<T>(&mut self, pick: impl Fn(Value) -> Option<T>) -> Option<T> {
        [&mut self.values, &mut self.results].into_iter().find_map(|queue| {
            let at = queue.iter().position(|operand| pick(operand.value).is_some())?;
            pick(queue.remove(at)?.value)
        })
    }

    /// One 32-bit word of an operand as it is stored, but for `~`.
    pub fn word(&self, operand: Operand, word: usize) -> Lowered<Source> {
        let source = match operand.value {
            Value::Immediate(bits) if word < 2 => Source::immediate((bits >> (32 * word)) as u32),
            _ if word >= operand.width.into() => Source::ZERO,
            Value::Register(_, first) => {
                self.register(first, word)?.map_or(Source::ZERO, Source::from)
            }
            Value::Constant(Constant { bank, index: None, offset }) => {
                self.constant(bank, offset.wrapping_add(4 * word as i32))?
            }
            _ => return unusual(),
        };
        Ok(source.flipping(if operand.inverted { ALL } else { 0 }))
    }

    /// The word at that offset.
    pub fn constant(&self, bank: Bank, byte: i32) -> Lowered<Source> {
        let ((bank, size), kernel) = (self.bank(bank)?, self.image.kernel);
        let Some(offset) = u16::try_from(byte).ok().filter(|&at| usize::from(at) + 4 <= size)
        else {
            let place = Whereabouts::Bank { byte, size };
            return Err(Cause::Access { verb: Verb::Reads, size: 4, is_aligned: true, place });
        };
        if bank == BankId::PARAMETERS {
            kernel.driver.check(kernel.parameter_base, offset.into(), 4)?;
        }
        Ok(Source::in_bank(bank, offset))
    }

    /// With its size.
    pub fn bank(&self, bank: Bank) -> Lowered<(BankId, usize)> {
        match bank {
            Bank::Numbered(number) => {
                Ok(self.image.bank(self.code, number).ok_or(Gap::MissingBank(number))?)
            }
            Bank::Bindless(_) => unmodelled("bindless constant banks"),
        }
    }

    /// The next operand's words, and whether it is to be negated as an integer.
    pub fn negatable<const N: usize>(&mut self) -> Lowered<([Source; N], bool)> {
        let operand = self.operand()?;
        if operand.absolute || operand.selector.is_some() || usize::from(operand.width) > N {
            return unusual();
        }
        Ok((all(|word| self.word(operand, word))?, operand.negated))
    }

    pub fn words<const N: usize>(&mut self) -> Lowered<[Source; N]> {
        match self.negatable()? {
            (words, false) => Ok(words),
            _ => unusual(),
        }
    }

    pub fn source(&mut self) -> Lowered<Source> {
        self.words().map(|[source]| source)
    }

    pub fn sources<const N: usize>(&mut self) -> Lowered<[Source; N]> {
        all(|_| self.source())
    }

    /// The next operands, each in a row.
    pub fn rows<const N: usize>(&mut self) -> Lowered<[RowId; N]> {
        self.sources().map(|sources| self.out.rows(sources))
    }

    pub fn source_or(&mut self, otherwise: Source) -> Lowered<Source> {
        if self.values.is_empty() { Ok(otherwise) } else { self.source() }
    }

    pub fn immediate(&mut self) -> Lowered<u32> {
        self.source()?.as_immediate().map_or_else(unusual, Ok)
    }

    /// The next operand, low word first, with `-` and `|x|` applied to the `signs` of its last.
    pub fn real<const N: usize>(&mut self, signs: u32) -> Lowered<([Source; N], Option<Modifier>)> {
        let operand = self.operand()?;
        let mut words = all(|word| self.word(operand, word))?;
        let [cleared, flipped] =
            [operand.absolute, operand.negated].map(|set| if set { signs } else { 0 });
        words[N - 1] = words[N - 1].clearing(cleared).flipping(flipped);
        Ok((words, operand.selector))
    }

    /// A float, or a double if `N` is 2.
    fn whole_real<const N: usize>(&mut self) -> Lowered<[Source; N]> {
        match self.real(1 << 31)? {
            (words, None) => Ok(words),
            _ => unusual(),
        }
    }

    /// A number of that format, and the bit at which it starts.
    pub fn narrow_real(&mut self, format: Format) -> Lowered<(Source, u8)> {
        let signs = if format == Format::F32 { format.sign() } else { 0x8000_8000 };
        match self.real(signs)? {
            ([source], None | Some(Modifier::H0 | Modifier::H0H0)) => Ok((source, 0)),
            ([source], Some(Modifier::H1 | Modifier::H1H1)) => Ok((source, 16)),
            _ => unusual(),
        }
    }

    /// An integer, and the bit at which its selector says that it starts.
    pub fn selected(&mut self) -> Lowered<([Source; 2], u8)> {
        use Modifier::*;
        let operand = self.operand()?;
        let shift = match operand.selector {
            _ if operand.negated || operand.absolute => return unusual(),
            None | Some(B0 | H0) => 0,
            Some(B1) => 8,
            Some(B2 | H1) => 16,
            Some(B3) => 24,
            Some(_) => return unusual(),
        };
        Ok((all(|word| self.word(operand, word))?, shift))
    }

    pub fn floats<const N: usize>(&mut self) -> Lowered<[Source; N]> {
        all(|_| self.whole_real().map(|[source]| source))
    }

    /// The high word of a double, which a register holds alone and an immediate holds whole.
    pub fn high_word(&mut self) -> Lowered<Source> {
        let operand = self.operand()?;
        let word = self.word(operand, usize::from(matches!(operand.value, Value::Immediate(_))))?;
        let [cleared, flipped] =
            [operand.absolute, operand.negated].map(|set| u32::from(set) << 31);
        Ok(word.clearing(cleared).flipping(flipped))
    }

    pub fn doubles<const N: usize>(&mut self) -> Lowered<[[Source; 2]; N]> {
        all(|_| self.whole_real())
    }
}

pub fn all<T, const N: usize>(each: impl FnMut(usize) -> Lowered<T>) -> Lowered<[T; N]> {
    let items: arrayvec::ArrayVec<T, N> = (0..N).map(each).collect::<Lowered<_>>()?;
    items.into_inner().or_else(|_| unusual())
}
