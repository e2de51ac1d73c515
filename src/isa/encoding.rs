//! A row of the table, worked out for one generation and one operand form, so that decoding a word
//! is an index, a mask and a few shifts.

use std::sync::OnceLock;

use super::table::{
    self, Bits, Choice, ConstantLayout, Datapath, Form, Kind, Number, Pattern, Place, Row, Slot,
    UNIFORM_BIT, UniformPart, Width, bits, condition, register_bits, sign_bits,
};
use super::{Access, Control, Field, Generation, Reg, RegFile, Role, Span, Word};

/// Bits that any instruction may carry: the scheduler's, and from sm_80 on the profiler's tags.
const COMMON_BITS: u128 = Control::MASK | Field::bits(102, 103).mask() | Word::GUARD.mask();
const OPCODES: usize = 1 << Word::OPCODE.width;
const GENERATIONS: usize = Generation::Sm120 as usize + 1;
pub const CONSTANT_BANK: Bits = bits(54, 58);

/// A field that names registers.
#[derive(Clone, Copy, Debug)]
pub struct RegisterField {
    at: u8,
    mask: u8,
    /// Numbers from here up name nothing: they are `RZ`, `URZ` or `PT`.
    count: u8,
    first: Reg,
    width: Width,
}

impl RegisterField {
    pub fn new(file: RegFile, at: u8, width: Width, generation: Generation) -> Self {
        let bits = register_bits(file, at, generation >= Generation::Sm100);
        let mask = (bits.mask() >> at) as u8;
        let count = match file {
            RegFile::Convergence => mask + 1,
            RegFile::Uniform => mask.min(UNIFORM_REGISTERS),
            _ => mask,
        };
        Self { at, mask, count, first: Reg::new(file, 0).expect("no file is empty"), width }
    }

    #[inline]
    pub fn number(&self, word: Word) -> u8 {
        (word.0 >> self.at) as u8 & self.mask
    }

    #[inline]
    pub fn reg(&self, word: Word) -> Option<Reg> {
        let number = self.number(word);
        (number < self.count).then(|| self.first.further(number))
    }

    #[inline]
    pub fn span(&self, word: Word) -> Option<Span> {
        let first = self.reg(word)?;
        let count = self.width.of(word).min(self.count - self.number(word));
        (count > 0).then_some(Span { first, count })
    }

    fn bits(&self) -> u128 {
        u128::from(self.mask) << self.at
    }

    /// Whether some numbers are neither a register nor the zero register.
    fn has_gap(&self) -> bool {
        self.count < self.mask
    }

    fn is_in_gap(&self, word: Word) -> bool {
        (self.count..self.mask).contains(&self.number(word))
    }
}

/// From sm_100 on; before, the field's 6 bits allow 63.
const UNIFORM_REGISTERS: u8 = 80;

#[derive(Debug)]
pub struct Encoding {
    pub row: &'static Row,
    pub generation: Generation,
    pub guard: RegisterField,
    /// The row's operands, with no [`Kind::Source`] left.
    pub slots: Vec<Slot>,
    pub reads: Vec<RegisterField>,
    pub writes: Vec<RegisterField>,
    pub roles: [Option<RegisterField>; Role::ALL.len()],
    pub displacement: Option<(Bits, u8)>,
    /// The `PR` operand of P2R and R2P.
    pub predicates: Option<(RegFile, Access)>,
    /// The row's own pattern, and zeros in every bit that it does not explain.
    pattern: Pattern,
    partly_reserved: Vec<Choice>,
    gapped: Vec<RegisterField>,
}

/// One way to fill a row's sources.
#[derive(Clone, Copy)]
struct Variant {
    form: Form,
    /// A constant's bank is `cx[URn]`.
    bindless: bool,
}

impl Encoding {
    #[inline]
    pub fn of(word: Word, generation: Generation) -> Option<&'static Self> {
        static INDEXES: [OnceLock<Vec<Vec<Encoding>>>; GENERATIONS] =
            [const { OnceLock::new() }; GENERATIONS];
        let index = INDEXES[generation as usize].get_or_init(|| build_index(generation));
        index[word.get(Word::OPCODE) as usize].iter().find(|encoding| encoding.accepts(word))
    }

    #[inline]
    fn accepts(&self, word: Word) -> bool {
        let reserved = |choice: &Choice| matches!(choice.meaning(word), table::Meaning::Reserved);
        self.pattern.matches(word)
            && !self.partly_reserved.iter().any(reserved)
            && !self.gapped.iter().any(|field| field.is_in_gap(word))
    }

    fn new(row: &'static Row, generation: Generation, variant: Option<Variant>) -> Self {
        let guard = match row.datapath {
            Datapath::Threads => condition(Word::GUARD.low),
            _ => condition(Word::GUARD.low).to_uniform(),
        };
        let Kind::Register(guard_file, guard_at) = guard.kind else { unreachable!() };
        let mut encoding = Self {
            row,
            generation,
            guard: RegisterField::new(guard_file, guard_at, guard.width, generation),
            slots: Vec::with_capacity(row.operands.len()),
            reads: Vec::new(),
            writes: Vec::new(),
            roles: [None; Role::ALL.len()],
            displacement: None,
            predicates: None,
            pattern: row.pattern,
            partly_reserved: Vec::new(),
            gapped: Vec::new(),
        };
        if variant.is_some_and(Variant::names_uniform_register) {
            encoding.pattern = encoding.pattern.and(UNIFORM_BIT, 1);
        }
        let mut explained = COMMON_BITS | Word::OPCODE.mask() | row.ignored;
        for choice in row.modifiers {
            explained |= encoding.add_choice(*choice);
        }
        for &slot in row.operands {
            let slot = variant.map_or(slot, |variant| variant.place(slot));
            let uniform = row.datapath == Datapath::Uniform;
            explained |= encoding.add_slot(if uniform { slot.to_uniform() } else { slot });
        }
        encoding.pattern.mask |= !explained;
        encoding
    }

    /// Returns the bits that the choice explains, as the other `add_` functions do.
    fn add_choice(&mut self, choice: Choice) -> u128 {
        if choice.has_reserved_values() {
            self.partly_reserved.push(choice);
        }
        choice.mask()
    }

    fn add_register(&mut self, file: RegFile, at: u8, width: Width, access: Access) -> u128 {
        let field = RegisterField::new(file, at, width, self.generation);
        if access != Access::Write {
            self.reads.push(field);
        }
        if access != Access::Read {
            self.writes.push(field);
        }
        if field.has_gap() {
            self.gapped.push(field);
        }
        field.bits()
    }

    fn add_read(&mut self, file: RegFile, part: Option<(u8, Width)>) -> u128 {
        part.map_or(0, |(at, width)| self.add_register(file, at, width, Access::Read))
    }

    fn add_slot(&mut self, slot: Slot) -> u128 {
        self.slots.push(slot);
        let marks = slot.marks() | slot.selector.map_or(0, |choice| self.add_choice(choice));
        let own = match slot.kind {
            Kind::Register(file, at) => {
                if let (Some(role), RegFile::General) = (slot.role, file) {
                    self.roles[role as usize] =
                        Some(RegisterField::new(file, at, slot.width, self.generation));
                }
                self.add_register(file, at, slot.width, slot.access)
            }
            Kind::Constant(layout) => {
                let bank = match layout.handle {
                    Some(at) => self.add_read(RegFile::Uniform, Some((at, Width::Fixed(2)))),
                    None => CONSTANT_BANK.mask(),
                };
                let index = layout.index.map_or(0, |(file, at)| {
                    self.add_register(file, at, Width::Fixed(1), Access::Read)
                });
                bank | index | layout.offset.mask()
            }
            Kind::Address(layout) => {
                let uniform = match layout.uniform {
                    UniformPart::None => None,
                    UniformPart::Term(at, width) => Some((at, width)),
                    UniformPart::Descriptor(at) => Some((at, Width::Fixed(2))),
                };
                self.add_read(RegFile::General, layout.base)
                    | self.add_read(RegFile::Uniform, uniform)
                    | layout.suffix.map_or(0, |choice| self.add_choice(choice))
                    | layout.offset.map_or(0, Bits::mask)
            }
            Kind::Displacement(bits, step) => {
                self.displacement = Some((bits, step));
                bits.mask()
            }
            Kind::Predicates(file) => {
                self.predicates = Some((file, slot.access));
                0
            }
            Kind::Keyword(choice) => self.add_choice(choice),
            Kind::Immediate(bits, _)
            | Kind::Special(bits)
            | Kind::Barrier(bits)
            | Kind::Barriers(bits) => bits.mask(),
            Kind::Source(..) => unreachable!("{} has a source but no forms", self.row.op),
        };
        marks | own
    }
}

impl Variant {
    fn all_of(row: &'static Row, generation: Generation) -> impl Iterator<Item = Self> {
        let both = |&form| [false, true].map(|bindless| Self { form, bindless });
        row.forms.iter().flat_map(both).filter(move |variant| variant.exists(row, generation))
    }

    fn exists(self, row: &Row, generation: Generation) -> bool {
        let threads = row.datapath != Datapath::Uniform;
        let has_uniform_file = generation >= Generation::Sm75;
        match self.form {
            Form::ConstantB | Form::ConstantC => {
                threads && generation <= Generation::Sm90 && (has_uniform_file || !self.bindless)
            }
            Form::UniformB | Form::UniformC => threads && has_uniform_file && !self.bindless,
            _ => !self.bindless,
        }
    }

    fn names_uniform_register(self) -> bool {
        self.bindless || matches!(self.form, Form::UniformB | Form::UniformC)
    }

    /// Puts a source where this form has it. Its signs and its selector move with it.
    fn place(self, slot: Slot) -> Slot {
        let Kind::Source(place, number) = slot.kind else { return slot };
        let swapped = matches!(self.form, Form::ImmediateC | Form::ConstantC | Form::UniformC);
        let at = if place == if swapped { Place::B } else { Place::C } { 64 } else { 32 };
        let slot = if at == slot.home() { slot } else { moved(slot, at, number) };
        let kind = match self.form {
            _ if at == 64 => Kind::Register(RegFile::General, at),
            Form::Registers => Kind::Register(RegFile::General, at),
            Form::UniformB | Form::UniformC => Kind::Register(RegFile::Uniform, at),
            Form::ConstantB | Form::ConstantC => Kind::Constant(ConstantLayout {
                handle: self.bindless.then_some(at),
                index: None,
                offset: bits(40, 53),
                step: 4,
            }),
            Form::ImmediateB | Form::ImmediateC => {
                let kind = Kind::Immediate(bits(32, 63), number);
                let plain = Slot { negate: None, absolute: None, invert: None, ..slot };
                return Slot { kind, selector: None, ..plain };
            }
        };
        Slot { kind, ..slot }
    }
}

/// The slot with its marks in the bits that belong to a source at bit `at`.
fn moved(slot: Slot, at: u8, number: Number) -> Slot {
    let halves = matches!(number, Number::F16Pair | Number::Bf16Pair);
    let (negate, absolute) = if halves && at == 64 { (84, 83) } else { sign_bits(at) };
    let lanes = if at == 64 { bits(81, 82) } else { bits(60, 61) };
    let selector = slot.selector.map(|choice| match choice.mask().count_ones() {
        _ if !halves => choice,
        2 => Choice { bits: Some(lanes), ..choice },
        _ => Choice { bits: Some(lanes.then(86, 86)), ..choice },
    });
    Slot {
        negate: slot.negate.and(Some(negate)),
        absolute: slot.absolute.and(Some(absolute)),
        invert: slot.invert.and(Some(negate)),
        selector,
        ..slot
    }
}

fn build_index(generation: Generation) -> Vec<Vec<Encoding>> {
    let mut index: Vec<Vec<Encoding>> = (0..OPCODES).map(|_| Vec::new()).collect();
    for row in table::rows().filter(|row| (row.first..=row.last).contains(&generation)) {
        if row.forms.is_empty() {
            index[usize::from(row.opcode)].push(Encoding::new(row, generation, None));
        }
        for variant in Variant::all_of(row, generation) {
            let opcode = usize::from(row.opcode) | (variant.form as usize) << 9;
            index[opcode].push(Encoding::new(row, generation, Some(variant)));
        }
    }
    index
}
