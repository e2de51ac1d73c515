//! A good rewrite, and ways to damage it.

use std::ops::Range;

use object::{Object, ObjectSection};
use unfuse::sass::{Target, Word};
use unfuse::{FaultKind, Keep, SplitOptions};

pub use super::line::{Line, RZ};
use crate::files;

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

    fn target(&self) -> &'static Target {
        const ABI_VERSION: usize = 8;
        const FLAGS: usize = 0x30;
        let number = self.0[FLAGS + usize::from(self.0[ABI_VERSION] >= 8)];
        Target::of(number.to_string().parse().unwrap()).unwrap()
    }

    pub fn code(&self, section: &str) -> Vec<Line> {
        let target = self.target();
        Word::all_in(&self.0[self.section(section)]).map(|word| Line { word, target }).collect()
    }

    pub fn edit_code(&mut self, section: &str, edit: impl FnOnce(&mut [Line])) {
        let (mut code, range) = (self.code(section), self.section(section));
        edit(&mut code);
        self.0.splice(range, code.iter().flat_map(|line| line.word.to_bytes()));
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

    pub fn edited(&self, edit: impl FnOnce(&mut [Line])) -> File {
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
    pub fn places(&self, applies: impl Fn(&[Line]) -> bool) -> Vec<usize> {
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
        applies: impl Fn(&[Line]) -> bool,
        damage: impl Fn(&mut [Line]),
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
pub fn is_pair(code: &[Line]) -> bool {
    code[0].is("FMUL")
        && code.get(1).is_some_and(|add| add.is("FADD"))
        && code[0].register(0) == code[1].register(1)
}

/// Such a pair with nothing but registers for operands.
pub fn is_register_pair(code: &[Line]) -> bool {
    is_pair(code) && code[..2].iter().all(|half| half.register(2).is_some())
}

/// Whether the add of a pair has an immediate.
pub fn adds_immediate(code: &[Line]) -> bool {
    is_pair(code) && code[1].operand(2).parse::<f32>().is_ok()
}

/// For two of FMUL and FADD: whether neither names the register that the other writes.
pub fn are_independent(first: Line, second: Line) -> bool {
    let names = |line: Line, register| (0..3).any(|position| line.register(position) == register);
    !names(first, second.register(0)) && !names(second, first.register(0))
}

pub fn is_spill(code: &[Line]) -> bool {
    code[0].is("STL") && code[0].operand(0).starts_with("[R1+-")
}

pub fn branch_targets(code: &[Line]) -> Vec<usize> {
    let branches = code.iter().enumerate().filter(|(_, line)| line.is("BRA") || line.is("BSSY"));
    branches
        .map(|(at, line)| at.wrapping_add_signed(line.number().unwrap() as isize / 16))
        .collect()
}

/// Gives a pair another register for its product.
pub fn use_for_product(register: u64) -> impl Fn(&mut [Line]) {
    move |code| {
        (code[0], code[1]) =
            (code[0].with_register(0, register), code[1].with_register(1, register))
    }
}
