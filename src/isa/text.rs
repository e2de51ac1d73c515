//! Instructions as nvdisasm prints them.

use std::fmt::{self, Formatter, Write};

use half::{bf16, f16};

use super::table::layout::{EXPLICIT_DESCRIPTOR, GUARD_NEGATED, UNIFORM_BIT};
use super::table::{AddressLayout, Kind, Meaning, Number, Shown, Slot, UniformPart, group_shape};
use super::{
    Address, Bank, Constant, Field, Flow, Generation, Instr, Modifier, Offset, Op, Operand, Reg,
    RegFile, Target, Unit, Value, Word,
};

/// By value, the signs that FSWZADD gives its two sources in one lane.
pub(super) const LANE_SIGNS: [&str; 4] = ["PP", "PN", "NP", "ZP"];

/// The text of any word, for messages.
pub fn describe(word: Word, target: &Target, at: Offset) -> String {
    match Instr::decode(word, target) {
        Some(instr) => instr.text(at).to_string(),
        None => format!("unknown instruction {:#034x}", word.0),
    }
}

impl Instr {
    /// Without the final semicolon. `at` turns displacements into targets.
    pub fn text(&self, at: Offset) -> impl fmt::Display + use<> {
        Text { instr: *self, at }
    }
}

struct Text {
    instr: Instr,
    at: Offset,
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.guard(f)?;
        self.mnemonic(f)?;
        let shown = self.instr.encoding.slots.iter().filter(|slot| self.instr.is_shown(slot));
        for (nth, slot) in shown.enumerate() {
            f.write_str(if nth == 0 || slot.joined { " " } else { ", " })?;
            self.operand(slot, f)?;
        }
        Ok(())
    }
}

impl Text {
    fn guard(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (word, encoding) = (self.instr.word(), self.instr.encoding);
        let (predicate, negated) = (encoding.guard.reg(word), word.is_set(GUARD_NEGATED));
        if predicate.is_none() && !negated {
            return Ok(());
        }
        let name = register(encoding.row.datapath.predicates(), predicate);
        write!(f, "@{}{name} ", if negated { "!" } else { "" })
    }

    fn mnemonic(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.instr.op(), self.instr.alias())?;
        self.instr.meanings().try_for_each(|meaning| self.modifiers(meaning, f))
    }

    fn modifiers(&self, meaning: Meaning, f: &mut Formatter<'_>) -> fmt::Result {
        let Meaning::Shown(modifiers) = meaning else { return Ok(()) };
        modifiers.iter().try_for_each(|modifier| match modifier {
            Modifier::GroupShape => {
                let (columns, depth) = group_shape(self.instr.word()).unwrap_or_default();
                write!(f, ".64x{columns}x{depth}")
            }
            _ => write!(f, ".{modifier}"),
        })
    }

    fn operand(&self, slot: &Slot, f: &mut Formatter<'_>) -> fmt::Result {
        let word = self.instr.word();
        let operand = self.instr.operand(slot);
        let (is_predicate, is_general) = match operand.value {
            Value::Register(file, _) => (file.holds_predicates(), file == RegFile::General),
            _ => (false, false),
        };
        if operand.inverted {
            f.write_char(if is_predicate { '!' } else { '~' })?;
        }
        if operand.negated {
            f.write_char('-')?;
        }
        let bar = if operand.absolute { "|" } else { "" };
        let reused = is_general
            && (slot.role.is_some_and(|role| word.control().reuse.contains(role))
                || slot.reuse.is_some_and(|at| word.is_set(Field::bit(at))));
        let selector = fmt::from_fn(|f| {
            slot.selector.map_or(Ok(()), |choice| self.modifiers(choice.meaning(word), f))
        });
        let value = fmt::from_fn(|f| self.value(slot, &operand, f));
        if is_general && self.instr.unit() != Unit::Transcendental {
            write!(f, "{bar}{value}{bar}{}{selector}", if reused { ".reuse" } else { "" })
        } else {
            write!(f, "{bar}{value}{selector}{bar}")
        }
    }

    fn value(&self, slot: &Slot, operand: &Operand, f: &mut Formatter<'_>) -> fmt::Result {
        match (operand.value, slot.kind) {
            (Value::Register(file, reg), _) => write!(f, "{}", register(file, reg)),
            (Value::Immediate(bits), Kind::Immediate(_, number)) => self.immediate(bits, number, f),
            (Value::Constant(constant), Kind::Constant(layout)) => write_constant(
                constant,
                layout.index.map(|(file, _)| file),
                slot.selector.is_some(),
                f,
            ),
            (Value::Address(address), Kind::Address(layout)) => self.address(address, &layout, f),
            (Value::Special(special), _) => {
                write!(f, "{}", special.name(self.instr.encoding.generation))
            }
            (Value::Displacement(bytes), _) if self.instr.flow() == Flow::IndirectBranch => {
                write!(f, "{}", hex(bytes))
            }
            (Value::Displacement(bytes), _) => {
                write!(f, "{}", hex(bytes + i64::from(self.at.bytes()) + Word::BYTES as i64))
            }
            (Value::Predicates(file), _) => write!(f, "{}R", file.prefix()),
            (Value::Barrier(barrier), _) => write!(f, "SB{}", barrier.index()),
            (Value::Barriers(barriers), _) => {
                let mut numbers: Vec<_> = barriers.iter().map(|b| b.index().to_string()).collect();
                numbers.reverse();
                write!(f, "{{{}}}", numbers.join(","))
            }
            (Value::Keyword(word), _) => write!(f, "{word}"),
            _ => unreachable!("a value has the kind of its slot"),
        }
    }

    fn immediate(&self, bits: u64, number: Number, f: &mut Formatter<'_>) -> fmt::Result {
        let half = |bits: u64| match self.instr.has_bfloat_sources() {
            true => bf16::from_bits(bits as u16).to_f64(),
            false => f16::from_bits(bits as u16).to_f64(),
        };
        match number {
            Number::Unsigned => write!(f, "{bits:#x}"),
            Number::Signed if self.instr.has_unsigned_source() => write!(f, "{:#x}", bits as u32),
            Number::Signed | Number::Location => write!(f, "{}", hex(bits as i64)),
            Number::F32 => write_float(f32::from_bits(bits as u32).into(), f),
            Number::F64 if f64::from_bits(bits).is_nan() && bits >> 51 & 1 == 0 => {
                f.write_str(if bits >> 63 == 0 { "+SNAN" } else { "-SNAN" })
            }
            Number::F64 => write_float(f64::from_bits(bits), f),
            Number::Halves if !self.instr.adds_one_half() => {
                write_float(half(bits >> 16), f)?;
                f.write_str(", ")?;
                write_float(half(bits), f)
            }
            Number::Half | Number::Halves => write_float(half(bits), f),
            Number::Signs => (0..4)
                .rev()
                .try_for_each(|lane| f.write_str(LANE_SIGNS[(bits >> (2 * lane) & 3) as usize])),
        }
    }

    fn address(
        &self,
        address: Address,
        layout: &AddressLayout,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        let word = self.instr.word();
        if let UniformPart::Descriptor(_) = layout.uniform
            && (self.instr.encoding.generation >= Generation::Sm90
                || EXPLICIT_DESCRIPTOR.get(word) != 0)
        {
            write!(f, "desc[{}]", register(RegFile::Uniform, address.descriptor))?;
        }
        layout.space.map_or(Ok(()), |space| write!(f, "{space}"))?;
        let has_term = matches!(layout.uniform, UniformPart::Term(..))
            && (address.uniform.is_some() || !self.instr.omits_zero_term(layout));
        let suffix = layout.suffix.map(|choice| choice.meaning(word));
        let is_alone = !has_term && address.offset == 0;
        let mut separator = "";
        f.write_char('[')?;
        if layout.base.is_some() && (address.base.is_some() || layout.is_marked(word) || is_alone) {
            write!(f, "{}", register(RegFile::General, address.base))?;
            suffix.map_or(Ok(()), |meaning| self.modifiers(meaning, f))?;
            separator = "+";
        }
        if has_term {
            write!(f, "{separator}{}", register(RegFile::Uniform, address.uniform))?;
            separator = "+";
        }
        match (address.offset, separator, layout.offset) {
            (0, ..) => {}
            (_, "", Some(bits)) => write!(f, "{:#x}", bits.get(word))?,
            (offset, ..) => write!(f, "+{}", hex(offset.into()))?,
        }
        f.write_char(']')
    }
}

/// What the assembler must know about the text too.
impl Instr {
    /// nvdisasm names the IMADs that only move, add or shift.
    pub(super) fn alias(&self) -> &'static str {
        if self.op() != Op::Imad || self.unit() != Unit::IntMultiply || self.has(Modifier::X) {
            return "";
        }
        let values: arrayvec::ArrayVec<_, 3> =
            self.operands().skip(1).take(3).map(|operand| operand.value).collect();
        const ZERO: Value = Value::Register(RegFile::General, None);
        match values[..] {
            _ if UNIFORM_BIT.get(self.word()) != 0 => "",
            [ZERO, _, _] | [_, ZERO | Value::Immediate(0), _] | [_, Value::Immediate(1), ZERO] => {
                ".MOV"
            }
            [_, Value::Immediate(1), _] => ".IADD",
            [_, Value::Immediate(factor), ZERO]
                if factor.is_power_of_two() && factor != 1 << 16 =>
            {
                ".SHL"
            }
            _ => "",
        }
    }

    pub(super) fn is_shown(&self, slot: &Slot) -> bool {
        let operand = self.operand(slot);
        let holds = |default: u64| match operand.value {
            Value::Register(_, reg) => {
                operand.width == 0 || default == 0 && reg.is_none() && !operand.inverted
            }
            Value::Immediate(number) => number == default,
            Value::Displacement(bytes) => bytes == 0,
            Value::Barriers(barriers) => barriers.is_empty(),
            _ => false,
        };
        match (slot.shown, slot.kind) {
            (_, Kind::Keyword(choice)) => {
                matches!(choice.meaning(self.word()), Meaning::Shown(_))
            }
            (Shown::Always, _) => true,
            (Shown::Unless(default), _) => !holds(default),
            (Shown::IfUsed, _) => operand.width > 0,
        }
    }

    /// Whether `URZ` goes unprinted as a term of the address.
    pub(super) fn omits_zero_term(&self, layout: &AddressLayout) -> bool {
        let has_size = |size| layout.has_suffix(self.word(), size);
        (has_size(Modifier::U32) || has_size(Modifier::B64)) && self.op() != Op::Ldgmc
    }

    /// A conversion names its source's type last.
    fn last_type_among(&self, types: &[Modifier]) -> Option<Modifier> {
        self.modifiers().filter(|modifier| types.contains(modifier)).last()
    }

    pub(super) fn has_bfloat_sources(&self) -> bool {
        use Modifier::{Bf16, Bf16V2, F16};
        matches!(self.last_type_among(&[F16, Bf16, Bf16V2]), Some(Bf16 | Bf16V2))
    }

    pub(super) fn adds_one_half(&self) -> bool {
        self.op() == Op::Hadd2
            && self.has(Modifier::F32)
            && self.encoding.generation >= Generation::Sm86
    }

    pub(super) fn has_unsigned_source(&self) -> bool {
        use Modifier::{U8, U16, U32, U64};
        matches!(self.op(), Op::I2f | Op::I2fp | Op::Ui2f | Op::Ui2fp)
            && self.last_type_among(&[U8, U16, U32, U64]).is_some()
    }
}

fn register(file: RegFile, reg: Option<Reg>) -> impl fmt::Display {
    fmt::from_fn(move |f| match reg {
        Some(reg) => write!(f, "{reg}"),
        None => write!(f, "{}{}", file.prefix(), file.zero_letter()),
    })
}

fn hex(number: i64) -> impl fmt::Display {
    let sign = if number < 0 { "-" } else { "" };
    fmt::from_fn(move |f| write!(f, "{sign}{:#x}", number.unsigned_abs()))
}

fn write_constant(
    constant: Constant,
    index: Option<RegFile>,
    has_lanes: bool,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    match constant.bank {
        Bank::Numbered(bank) => write!(f, "c[{bank:#x}]")?,
        Bank::Bindless(handle) => write!(f, "cx[{}]", register(RegFile::Uniform, handle))?,
    }
    f.write_str(if has_lanes { " " } else { "" })?;
    match (constant.index, constant.offset, index) {
        (reg, 0, Some(file)) => write!(f, "[{}]", register(file, reg)),
        (Some(reg), offset, _) => write!(f, "[{reg}+{}]", hex(offset.into())),
        (None, offset, _) => write!(f, "[{}]", hex(offset.into())),
    }
}

/// As C's `%.20g`, but `%.20e` from 1e9 up.
fn write_float(value: f64, f: &mut Formatter<'_>) -> fmt::Result {
    let sign = if value.is_sign_negative() { '-' } else { '+' };
    match value.abs() {
        size if size.is_nan() => write!(f, "{sign}QNAN"),
        f64::INFINITY => write!(f, "{sign}INF"),
        0.0 => f.write_str(if sign == '-' { "-0.0" } else { "0" }),
        size => {
            let is_large = size >= 1e9;
            let scientific = format!("{value:.*e}", if is_large { 20 } else { 19 });
            let (digits, exponent) =
                scientific.split_once('e').expect("the format has an exponent");
            let exponent: i32 = exponent.parse().expect("the exponent is a number");
            match exponent {
                _ if is_large => write!(f, "{digits}e{exponent:+03}"),
                ..-4 => write!(f, "{}e{exponent:+03}", trimmed(digits)),
                _ => f.write_str(trimmed(&format!("{value:.*}", (19 - exponent) as usize))),
            }
        }
    }
}

fn trimmed(digits: &str) -> &str {
    digits.trim_end_matches('0').trim_end_matches('.')
}
