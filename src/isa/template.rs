//! What all words have in common that differ only in their general registers, their numbers and
//! their control bits. A large file has a few thousand such templates, so the passes that visit
//! every instruction work each one out once, and keep no more than a pointer for an instruction.

use std::any::Any;
use std::ops::Deref;
use std::sync::OnceLock;

use wide::u8x16;

use super::encoding::{Encoding, Lane, RegisterField};
use super::{
    Access, BarrierSet, Control, Flow, Guard, Instr, Op, Reg, RegSet, Role, RunSketches, Runs,
    Sketch, Span, Unit, Word, WordBytes,
};

/// The public fields mean what [`Instr`]'s methods of the same names do. What most passes ask for
/// comes first, to share cache lines.
#[repr(C)]
pub struct Template {
    pub op: Op,
    pub unit: Unit,
    pub flow: Flow,
    pub is_pure: bool,
    pub overwrites: bool,
    pub runs_on: bool,
    pub may_fall_through: bool,
    pub has_displacement: bool,
    /// Whether it bears on control flow, on code addresses, or on what the warp waits for or owns.
    pub is_landmark: bool,
    pub guard: Guard,
    /// What the decoder knows it by: any of its words, without the bits that vary.
    pub(super) key: u8x16,
    /// By [`Lane`], the registers that each number in it would stand for.
    lanes: [Runs; Lane::ALL.len()],
    /// The registers that are the same in all words of the template.
    fixed_reads: RegSet,
    fixed_writes: RegSet,
    reads: Vec<RegisterByte>,
    writes: Vec<RegisterByte>,
    roles: [RegisterByte; Role::ALL.len()],
    /// 0 for a role that no general register has.
    role_widths: [u8; Role::ALL.len()],
    lane_sketches: [RunSketches; Lane::ALL.len()],
    fixed_sketches: [Sketch; 2],
    encoding: &'static Encoding,
    note: OnceLock<Box<dyn Any + Send + Sync>>,
    fixed_sources: RegSet,
}

/// One register of an instruction: a byte of the word, plus a number.
#[derive(Clone, Copy, Default)]
struct RegisterByte {
    byte: BytePlace,
    ends_operand: bool,
    plus: u16,
}

/// As an enum, it needs no check of bounds.
#[derive(Clone, Copy, Default)]
#[repr(u8)]
enum BytePlace {
    #[default]
    Opcode = 0,
    Destination = Lane::Destination.byte() as u8,
    A = Lane::A.byte() as u8,
    B = Lane::B.byte() as u8,
    C = Lane::C.byte() as u8,
}

impl RegisterByte {
    /// `reg` as it lies in `word`. One that no lane holds is counted from the opcode's first byte.
    fn of(reg: Reg, word: Word, lane: Option<Lane>, ends_operand: bool) -> Self {
        let byte = match lane {
            None => BytePlace::Opcode,
            Some(Lane::Destination) => BytePlace::Destination,
            Some(Lane::A) => BytePlace::A,
            Some(Lane::B) => BytePlace::B,
            Some(Lane::C) => BytePlace::C,
        };
        let plus = (reg.index() as u16).wrapping_sub(word.to_bytes()[byte as usize].into());
        Self { byte, ends_operand, plus }
    }

    #[inline]
    fn reg(self, bytes: &WordBytes) -> Reg {
        Reg::at(self.plus.wrapping_add(bytes[self.byte as usize].into()))
    }
}

impl Template {
    pub(super) fn of(instr: &Instr, key: u8x16) -> Self {
        let (word, encoding, op) = (instr.word(), instr.encoding, instr.op());
        let mut widths = [0; Lane::ALL.len()];
        let mut operands = |fields: &[RegisterField], access, places: &mut Vec<_>| {
            let mut fixed = RegSet::EMPTY;
            for (span, lane) in fields.iter().filter_map(|field| placed(field, word, access)) {
                match lane {
                    Some(lane) => widths[lane as usize] = span.count.max(widths[lane as usize]),
                    None => fixed.extend(span.iter()),
                }
                let last = span.first.further(span.count - 1);
                places
                    .extend(span.iter().map(|reg| RegisterByte::of(reg, word, lane, reg == last)));
            }
            for reg in instr.masked_predicates(access) {
                fixed.insert(reg);
                places.push(RegisterByte::of(reg, word, None, true));
            }
            fixed
        };
        let predicate = encoding.guard.reg(word);
        let (mut reads, mut writes) = (Vec::with_capacity(6), Vec::new());
        reads.extend(predicate.map(|reg| RegisterByte::of(reg, word, None, true)));
        let fixed_sources = operands(&encoding.reads, Access::Read, &mut reads);
        let fixed_writes = operands(&encoding.writes, Access::Write, &mut writes);
        let fixed_reads = fixed_sources | predicate.into_iter().collect();
        let role = |field: Option<RegisterField>| {
            let (span, lane) = placed(&field?, word, Access::Read)?;
            Some((RegisterByte::of(span.first, word, lane, true), span.count))
        };
        let roles = encoding.roles.map(|field| role(field).unwrap_or_default());
        let has_displacement = encoding.displacement.is_some();
        Self {
            note: OnceLock::new(),
            op,
            unit: instr.unit(),
            flow: instr.flow(),
            guard: instr.guard(),
            is_pure: instr.is_pure(),
            overwrites: instr.overwrites(),
            runs_on: instr.runs_on(),
            may_fall_through: instr.may_fall_through(),
            has_displacement,
            is_landmark: has_displacement
                || instr.flow() != Flow::Next
                || matches!(
                    op,
                    Op::Lepc | Op::Rpcmov | Op::Usetmaxreg | Op::Warpgroup | Op::Depbar
                ),
            encoding,
            key,
            fixed_reads,
            fixed_writes,
            fixed_sources,
            fixed_sketches: [fixed_reads.sketch(), fixed_writes.sketch()],
            lanes: widths.map(Runs::of_width),
            lane_sketches: widths.map(RunSketches::of_width),
            reads,
            writes,
            roles: roles.map(|(place, _)| place),
            role_widths: roles.map(|(_, width)| width),
        }
    }
}

/// The registers of a field, and its lane if they vary within the template.
fn placed(field: &RegisterField, word: Word, access: Access) -> Option<(Span, Option<Lane>)> {
    let lane = field.lane(access).filter(|lane| word.to_bytes()[lane.byte()] < Lane::FIRST_FIXED);
    Some((field.span(word)?, lane))
}

/// A word with its template.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub(super) bytes: &'a WordBytes,
    pub(super) template: &'a Template,
}

impl Deref for Decoded<'_> {
    type Target = Template;

    #[inline]
    fn deref(&self) -> &Template {
        self.template
    }
}

impl<'a> Decoded<'a> {
    #[inline]
    pub fn word(self) -> Word {
        Word::from_bytes(*self.bytes)
    }

    #[inline(always)]
    pub fn control(self) -> Control {
        self.word().control()
    }

    #[inline]
    pub fn barriers(self) -> BarrierSet {
        self.word().barriers()
    }

    /// What `work_out` makes of the template, which is kept with it. There is room for one type.
    #[inline]
    pub fn note<T: Any + Send + Sync>(self, work_out: fn(Decoded) -> T) -> &'a T {
        let note = self.template.note.get_or_init(|| Box::new(work_out(self)));
        note.downcast_ref().expect("all notes are of one type")
    }

    /// For what only the table knows, such as operands and modifiers.
    #[inline]
    pub fn instr(self) -> Instr {
        self.renumbered(self.word())
    }

    /// A word that has the same template.
    #[inline]
    pub fn renumbered(self, word: Word) -> Instr {
        Instr::known(word, self.template.encoding)
    }

    /// As in [`Instr::effects`].
    #[inline]
    pub fn reads(self) -> Regs<'a> {
        Regs { bytes: self.bytes, places: &self.template.reads }
    }

    #[inline]
    pub fn writes(self) -> Regs<'a> {
        Regs { bytes: self.bytes, places: &self.template.writes }
    }

    #[inline]
    pub fn read_set(self) -> RegSet {
        self.fixed_reads | self.varying_reads()
    }

    /// [`Self::read_set`] without the guard.
    #[inline]
    pub fn source_set(self) -> RegSet {
        self.fixed_sources | self.varying_reads()
    }

    #[inline]
    pub fn write_set(self) -> RegSet {
        self.fixed_writes | self.lane_set(Lane::Destination)
    }

    /// All that it writes if it [overwrites](Instr::overwrites), or else nothing.
    #[inline]
    pub fn overwritten_set(self) -> RegSet {
        self.write_set() & RegSet::all_if(self.overwrites)
    }

    #[inline]
    pub fn read_sketch(self) -> Sketch {
        let [fixed, _] = self.fixed_sketches;
        fixed | self.lane_sketch(Lane::A) | self.lane_sketch(Lane::B) | self.lane_sketch(Lane::C)
    }

    #[inline]
    pub fn write_sketch(self) -> Sketch {
        let [_, fixed] = self.fixed_sketches;
        fixed | self.lane_sketch(Lane::Destination)
    }

    /// The general register, and its width, that a reuse flag of `role` would keep.
    #[inline]
    pub fn register_in(self, role: Role) -> Option<(Reg, u8)> {
        let width = self.role_widths[role as usize];
        (width > 0).then(|| (self.roles[role as usize].reg(self.bytes), width))
    }

    #[inline]
    fn varying_reads(self) -> RegSet {
        self.lane_set(Lane::A) | self.lane_set(Lane::B) | self.lane_set(Lane::C)
    }

    #[inline]
    fn lane_set(self, lane: Lane) -> RegSet {
        self.template.lanes[lane as usize].set(self.bytes[lane.byte()])
    }

    #[inline]
    fn lane_sketch(self, lane: Lane) -> Sketch {
        self.template.lane_sketches[lane as usize].sketch(self.bytes[lane.byte()])
    }
}

/// Registers in operand order, after the guard. One that two operands name appears twice.
#[derive(Clone, Copy)]
pub struct Regs<'a> {
    bytes: &'a WordBytes,
    places: &'a [RegisterByte],
}

impl<'a> Regs<'a> {
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Reg> + DoubleEndedIterator + Clone + 'a {
        self.places.iter().map(move |place| place.reg(self.bytes))
    }

    /// The highest register of each operand.
    #[inline]
    pub fn operand_ends(self) -> impl Iterator<Item = Reg> + 'a {
        self.places.iter().filter(|place| place.ends_operand).map(move |end| end.reg(self.bytes))
    }

    #[inline]
    pub fn len(self) -> usize {
        self.places.len()
    }

    #[inline]
    pub fn get(self, position: usize) -> Option<Reg> {
        self.places.get(position).map(|place| place.reg(self.bytes))
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        self.get(0)
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.iter().any(|own| own == reg)
    }
}
