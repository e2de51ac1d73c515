//! A good rewrite, and ways to damage it that owe nothing to our own decoder.

use std::ops::Range;

use object::{Object, ObjectSection};
use unfuse::{FaultKind, Keep, SplitOptions};

use crate::files;

/// Bits of an instruction, both ends included.
#[derive(Clone, Copy)]
pub struct Bits(pub u32, pub u32);

pub const OPERATION: Bits = Bits(0, 8);
pub const FORM: Bits = Bits(9, 11);
pub const GUARD: Bits = Bits(12, 15);
pub const D: Bits = Bits(16, 23);
pub const A: Bits = Bits(24, 31);
pub const B: Bits = Bits(32, 39);
pub const IMMEDIATE: Bits = Bits(32, 63);
pub const C: Bits = Bits(64, 71);
pub const STALL: Bits = Bits(105, 108);
pub const STAY: Bits = Bits(109, 109);
pub const WRITE_BARRIER: Bits = Bits(110, 112);
pub const READ_BARRIER: Bits = Bits(113, 115);
pub const WAIT: Bits = Bits(116, 121);
pub const REUSE: Bits = Bits(122, 124);

pub const MOV: u64 = 0x002;
pub const ISETP: u64 = 0x00c;
pub const FMUL: u64 = 0x020;
pub const FADD: u64 = 0x021;
pub const FFMA: u64 = 0x023;
pub const IMAD: u64 = 0x024;
pub const DMUL: u64 = 0x028;
pub const DADD: u64 = 0x029;
pub const NOP: u64 = 0x118;
pub const BAR: u64 = 0x11d;
pub const CALL: u64 = 0x144;
pub const BSSY: u64 = 0x145;
pub const BRA: u64 = 0x147;
pub const BRX: u64 = 0x149;
pub const EXIT: u64 = 0x14d;
pub const LEPC: u64 = 0x14e;
pub const RET: u64 = 0x150;
pub const LDG: u64 = 0x181;
pub const LDL: u64 = 0x183;
pub const STG: u64 = 0x186;
pub const STL: u64 = 0x187;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word(pub u128);

impl Word {
    pub fn get(self, Bits(low, high): Bits) -> u64 {
        (self.0 >> low & ((2 << (high - low)) - 1)) as u64
    }

    pub fn with(self, bits: Bits, value: u64) -> Self {
        let mask = ((2 << (bits.1 - bits.0)) - 1) << bits.0;
        Self(self.0 & !mask | u128::from(value) << bits.0 & mask)
    }

    pub fn plus(self, bits: Bits, by: i64) -> Self {
        self.with(bits, self.get(bits).wrapping_add_signed(by))
    }

    pub fn flip(self, bit: u32) -> Self {
        Self(self.0 ^ 1 << bit)
    }

    pub fn is(self, operation: u64) -> bool {
        self.get(OPERATION) == operation
    }

    /// Stalls for so long, with nothing kept for reuse.
    pub fn stalling(self, cycles: u64) -> Self {
        self.with(STALL, cycles).with(STAY, 0).with(REUSE, 0)
    }

    pub fn to_nop(self) -> Self {
        Self(self.0 >> 105 << 105 | 0x7918).with(REUSE, 0)
    }
}

#[derive(Clone)]
pub struct File(pub Vec<u8>);

impl File {
    pub fn fixture(name: &str) -> Self {
        Self(files::fixture(&format!("{name}.cubin")))
    }

    /// Each section's name and bytes.
    pub fn sections(&self) -> Vec<(String, Range<usize>)> {
        let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*self.0).unwrap();
        let placed = |section: object::read::elf::ElfSection64<_>| {
            let (start, size) = section.file_range().unwrap_or_default();
            (section.name().unwrap().to_owned(), start as usize..(start + size) as usize)
        };
        file.sections().map(placed).collect()
    }

    /// The section of that name, or else the first whose name starts so.
    pub fn section(&self, name: &str) -> Range<usize> {
        let sections = self.sections();
        let exact = sections.iter().find(|(own, _)| own == name);
        exact
            .or_else(|| sections.iter().find(|(own, _)| own.starts_with(name)))
            .expect(name)
            .1
            .clone()
    }

    pub fn section_header(&self, name: &str) -> usize {
        let bytes = self.section(name);
        let index = self.sections().iter().position(|(_, own)| *own == bytes).unwrap() + 1;
        self.u32(0x28) as usize + 64 * index
    }

    /// The position of the value of the first record of attribute `id`.
    pub fn attribute(&self, section: &str, id: u8) -> usize {
        let Range { mut start, end } = self.section(section);
        while self.0[start + 1] != id {
            start += 4 + if self.0[start] == 4 { self.u32(start) as usize >> 16 } else { 0 };
            assert!(start < end, "{section} has no attribute {id:#x}");
        }
        start + if self.0[start] == 4 { 4 } else { 2 }
    }

    pub fn u32(&self, at: usize) -> u32 {
        u32::from_le_bytes(*self.0[at..].first_chunk().unwrap())
    }

    pub fn add(&mut self, at: usize, by: i32) {
        let sum = self.u32(at).wrapping_add_signed(by);
        self.0[at..at + 4].copy_from_slice(&sum.to_le_bytes());
    }

    pub fn code(&self, section: &str) -> Vec<Word> {
        let words = self.0[self.section(section)].as_chunks().0.iter();
        words.map(|bytes| Word(u128::from_le_bytes(*bytes))).collect()
    }

    pub fn edit_code(&mut self, section: &str, edit: impl FnOnce(&mut [Word])) {
        let (mut code, range) = (self.code(section), self.section(section));
        edit(&mut code);
        self.0.splice(range, code.iter().flat_map(|word| word.0.to_le_bytes()));
    }

    /// Hides the line tables, which an edit by hand does not keep up.
    pub fn without_lines(mut self) -> Self {
        let places: Vec<_> = memchr::memmem::find_iter(&self.0, b"debug_line").collect();
        places.into_iter().for_each(|at| self.0[at] = b'x');
        self
    }
}

pub struct Case {
    pub original: File,
    pub good: File,
    /// The code section that edits go to.
    pub text: &'static str,
}

impl Case {
    /// With each multiply right before its add.
    pub fn plain(name: &str) -> Self {
        Self::of(File::fixture(name), false)
    }

    pub fn of(original: File, schedule: bool) -> Self {
        let mut options = SplitOptions::default();
        options.selection.keep = vec![Keep::None];
        options.schedule = schedule;
        let good = File(unfuse::split(&original.0, &options).unwrap().bytes);
        Self { original, good, text: ".text." }
    }

    pub fn within(self, text: &'static str) -> Self {
        Self { text, ..self }
    }

    /// `None` if the file is no longer even readable.
    pub fn faults(&self, file: &File) -> Option<Vec<unfuse::Fault>> {
        Some(unfuse::verify(&self.original.0, &file.0).ok()?.faults)
    }

    pub fn edited(&self, edit: impl FnOnce(&mut [Word])) -> File {
        let mut file = self.good.clone();
        file.edit_code(self.text, edit);
        file
    }

    #[track_caller]
    pub fn accepts(&self, file: &File) {
        assert!(file.0 != self.good.0, "the edit changes nothing");
        assert_eq!(self.faults(file), Some(Vec::new()));
    }

    #[track_caller]
    pub fn names(&self, kind: FaultKind, file: &File) {
        let faults = self.faults(file).expect("the file is readable");
        assert!(faults.iter().any(|fault| fault.kind == kind), "no {kind} among {faults:#?}");
    }

    /// Adds to the 32 bits at a position in the file.
    #[track_caller]
    pub fn names_added(&self, kind: FaultKind, at: usize, by: i32) {
        let mut file = self.good.clone();
        file.add(at, by);
        self.names(kind, &file);
    }

    /// The indices at which `applies` holds of the code from there on. There is at least one.
    #[track_caller]
    pub fn places(&self, applies: impl Fn(&[Word]) -> bool) -> Vec<usize> {
        let code = self.good.code(self.text);
        let places: Vec<_> = (0..code.len() - 1).filter(|&at| applies(&code[at..])).collect();
        assert!(!places.is_empty(), "the damage applies nowhere");
        places
    }

    /// Does the damage at each place in turn, or at an even sample of them.
    #[track_caller]
    pub fn names_each(
        &self,
        kind: FaultKind,
        applies: impl Fn(&[Word]) -> bool,
        damage: impl Fn(&mut [Word]),
    ) {
        let places = self.places(applies);
        for &at in places.iter().step_by(places.len().div_ceil(12)) {
            let faults = self.faults(&self.edited(|code| damage(&mut code[at..]))).unwrap();
            let is_named = faults.iter().any(|fault| fault.kind == kind);
            assert!(is_named, "damage at {:#x} gives no {kind}, but {faults:#?}", 16 * at);
        }
    }
}

/// A multiply with the add that reads its product after it.
pub fn is_pair(code: &[Word]) -> bool {
    code[0].is(FMUL)
        && code.get(1).is_some_and(|add| add.is(FADD))
        && code[0].get(D) == code[1].get(A)
}

/// Such a pair with nothing but registers for operands.
pub fn is_register_pair(code: &[Word]) -> bool {
    is_pair(code) && code[0].get(FORM) == 1 && code[1].get(FORM) == 1
}

/// `name` tells the target, and so the encoding.
pub fn branch_targets(code: &[Word], name: &str) -> Vec<usize> {
    let branches = code.iter().enumerate().filter(|(_, word)| word.is(BRA) || word.is(BSSY));
    let target = |(at, word): (usize, &Word)| {
        let is_split_field = name.starts_with("sm_90") && word.is(BRA);
        let words = if is_split_field {
            word.get(Bits(34, 57)) << 8 | word.get(D)
        } else {
            word.get(Bits(34, 63))
        };
        (at + 1).wrapping_add_signed(isize::from(words as i16) / 4)
    };
    branches.map(target).collect()
}

/// Gives a pair another register for its product.
pub fn use_for_product(register: u64) -> impl Fn(&mut [Word]) {
    move |code| (code[0], code[1]) = (code[0].with(D, register), code[1].with(A, register))
}
