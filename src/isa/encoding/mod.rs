//! A row of the table, worked out for one generation and one opcode, so that decoding a word is an
//! index, a mask and a few shifts.

mod field;
mod filling;
mod index;
mod place;

use field::Allowed;
pub use field::{Lane, RegisterField};
use filling::Filling;

use super::table::layout::{CONSTANT_BANK, EXPLICIT_DESCRIPTOR, GUARD, OPCODE, PROFILING_TAG};
use super::table::{AddressLayout, Bits, Choice, Kind, Pattern, Row, Slot, UniformPart, Width};
use super::{Access, Control, Generation, RegFile, Role, Word};

/// Bits that any instruction may carry.
const COMMON_BITS: u128 = Control::MASK | PROFILING_TAG.mask() | GUARD.mask();

#[derive(Debug)]
pub struct Encoding {
    pub row: Row,
    pub generation: Generation,
    pub guard: RegisterField,
    pub slots: Vec<Slot>,
    pub reads: Vec<RegisterField>,
    pub writes: Vec<RegisterField>,
    pub roles: [Option<RegisterField>; Role::ALL.len()],
    pub displacement: Option<Displacement>,
    /// The `PR` operand of P2R and R2P.
    pub predicates: Option<(RegFile, Access)>,
    /// The opcode, the row's own pattern, and zeros in every bit that the row does not explain.
    pub pattern: Pattern,
    pub ignored: Pattern,
    /// The bits that may vary within a [`Template`](super::Template).
    pub varying: u128,
    partly_reserved: Vec<Allowed>,
    gapped: Vec<RegisterField>,
}

#[derive(Clone, Copy, Debug)]
pub struct Displacement {
    pub bits: Bits,
    /// In bytes.
    pub step: u8,
    pub mask: u128,
}

impl Encoding {
    #[inline]
    fn accepts(&self, word: Word) -> bool {
        self.pattern.matches(word)
            && self.partly_reserved.iter().all(|allowed| allowed.holds(word))
            && !self.gapped.iter().any(|field| field.is_in_gap(word))
            && self.row.rule.is_none_or(|rule| rule(word))
    }

    pub fn has_descriptor(&self) -> bool {
        self.slots.iter().any(|slot| {
            matches!(
                slot.kind,
                Kind::Address(AddressLayout { uniform: UniformPart::Descriptor(_), .. })
            )
        })
    }

    pub fn choices(&self) -> impl Iterator<Item = &'static Choice> + use<> {
        let generation = self.generation;
        self.row.modifiers.iter().filter(move |choice| choice.era.contains(generation))
    }

    fn new(row: Row, filling: Filling, generation: Generation) -> Self {
        let guard_file = row.datapath.predicates();
        let mut encoding = Self {
            row,
            generation,
            guard: RegisterField::new(guard_file, GUARD.low, Width::Fixed(1), generation),
            slots: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            roles: [None; Role::ALL.len()],
            displacement: None,
            predicates: None,
            pattern: filling.pattern(&row).and(Bits::of(OPCODE), filling.opcode(&row).into()),
            ignored: filling.ignored(&row),
            varying: 0,
            partly_reserved: Vec::new(),
            gapped: Vec::new(),
        };
        let mut explained = COMMON_BITS | encoding.ignored.mask;
        for choice in encoding.choices() {
            explained |= encoding.add_choice(*choice);
        }
        let slots = filling.slots(&row, generation);
        for slot in &slots {
            explained |= encoding.add_slot(slot);
        }
        encoding.slots = slots;
        encoding.pattern.mask |= !explained;
        encoding.varying = encoding.varying_bits();
        encoding
    }

    /// The control bits, numbers and lanes, less any bit that has a second meaning.
    fn varying_bits(&self) -> u128 {
        let mut varying = 0;
        let mut telling = self.pattern.mask | self.row.certain.map_or(0, |certain| certain.mask);
        telling |= self.choices().fold(0, |bits, choice| bits | choice.mask());
        // A rule, a computed width and P2R may each depend on any of the numbers.
        let numbers_tell = self.row.rule.is_some()
            || self.predicates.is_some()
            || self.reads.iter().chain(&self.writes).any(RegisterField::has_computed_width);
        for slot in &self.slots {
            telling |= slot.marks();
            varying |= match slot.kind {
                Kind::Displacement(bits, _) => bits.mask(),
                _ if numbers_tell => 0,
                Kind::Immediate(bits, _) => bits.mask(),
                Kind::Constant(layout) => layout.offset.mask(),
                Kind::Address(layout) => layout.offset.map_or(0, Bits::mask),
                _ => 0,
            };
        }
        for (fields, access) in [(&self.reads, Access::Read), (&self.writes, Access::Write)] {
            for field in fields {
                telling |= field.width_bits();
                *if field.lane(access).is_some() { &mut varying } else { &mut telling } |=
                    field.bits();
            }
        }
        varying & !telling | Control::MASK
    }

    /// Returns the bits that the choice explains, as the other `add_` functions do.
    fn add_choice(&mut self, choice: Choice) -> u128 {
        if choice.has_reserved_values() {
            self.partly_reserved.push(Allowed::by(&choice));
        }
        choice.mask()
    }

    fn add_register(&mut self, field: RegisterField, access: Access) -> u128 {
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

    fn add_read(&mut self, file: RegFile, at: u8, width: Width) -> u128 {
        self.add_register(RegisterField::new(file, at, width, self.generation), Access::Read)
    }

    fn add_slot(&mut self, slot: &Slot) -> u128 {
        let marks = slot.marks() | slot.selector.map_or(0, |choice| self.add_choice(choice));
        let own = match slot.kind {
            Kind::Register(..) if slot.after > 0 => 0,
            Kind::Register(file, at) => {
                let field = RegisterField::new(file, at, slot.width, self.generation);
                if let Some(role) = slot.role
                    && file == RegFile::General
                    && !self.row.unit.is_scoreboarded()
                {
                    self.roles[role as usize] = Some(field);
                }
                self.add_register(field, slot.access)
            }
            Kind::Complemented(file, at) => {
                let field = RegisterField::new(file, at, slot.width, self.generation);
                self.add_register(field.complemented(), slot.access)
            }
            Kind::Constant(layout) => {
                let bank = match layout.handle {
                    Some(at) => self.add_read(RegFile::Uniform, at, Width::Fixed(2)),
                    None => CONSTANT_BANK.mask(),
                };
                let index = layout.index.map(|(file, at)| self.add_read(file, at, Width::Fixed(1)));
                bank | index.unwrap_or(0) | layout.offset.mask()
            }
            Kind::Address(layout) => {
                let base =
                    layout.base.map(|(at, width)| self.add_read(RegFile::General, at, width));
                let uniform = match layout.uniform {
                    UniformPart::None => 0,
                    UniformPart::Term(..) | UniformPart::Descriptor(_) if slot.after > 0 => 0,
                    UniformPart::Term(at, width) => self.add_read(RegFile::Uniform, at, width),
                    UniformPart::Descriptor(at) => {
                        self.add_read(RegFile::Uniform, at, Width::Fixed(2))
                            | EXPLICIT_DESCRIPTOR.mask()
                    }
                };
                base.unwrap_or(0)
                    | uniform
                    | layout.suffix.map_or(0, |choice| self.add_choice(choice))
                    | layout.offset.map_or(0, Bits::mask)
            }
            Kind::Displacement(bits, step) => {
                self.displacement = Some(Displacement { bits, step, mask: bits.mask() });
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
            Kind::Source(..) | Kind::Mode => unreachable!("{} lacks its forms", self.row.op),
        };
        marks | own
    }
}
