//! What the driver does with a module: it places the variables, and resolves symbols.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::error::{EmulatorError, within};
use super::memory::{Global, Reach};
use super::stop::Undefined;
use crate::cubin::{Code, Cubin, Relocation, RelocationKind, Section, SectionId, SectionKind};
use crate::device::DeviceError;
use crate::isa::Offset;

/// A code address is this, plus the section's number in the high word, plus the offset.
const CODE: u64 = 1 << 56;
/// A function that the file does not define is at this plus its symbol's number.
const UNDEFINED: u64 = 2 << 56;
const MOST_VARIABLE_BYTES: u64 = 1 << 30;

pub fn code_address(code: usize, instruction: usize) -> u64 {
    CODE + ((code as u64) << 32) + u64::from(Offset::of(instruction).bytes())
}

/// What lies at a code address.
pub enum Callee<'a> {
    At { code: usize, instruction: usize },
    Undefined(&'a str),
    Nothing,
}

pub fn callee<'a>(cubin: &Cubin<'a>, address: u64) -> Callee<'a> {
    if let Some(symbol) = cubin.symbols().get(address.wrapping_sub(UNDEFINED) as usize) {
        return Callee::Undefined(symbol.name);
    }
    let offset = Offset(address as u32);
    match cubin.code().get((address.wrapping_sub(CODE) >> 32) as usize) {
        Some(code) if code.has_instruction_at(offset) => {
            Callee::At { code: code.id.index(), instruction: offset.index() }
        }
        _ => Callee::Nothing,
    }
}

pub struct Placed {
    /// The mangled name.
    pub name: String,
    pub addresses: Range<u64>,
    /// Whether it starts as zeros.
    pub is_blank: bool,
}

pub struct Placement {
    /// Of the `__device__` variables.
    reach: Reach,
    /// The generic address of each section of variables or constants.
    pub sections: FxHashMap<SectionId, u64>,
    /// Those that all kernels see, by address.
    pub variables: Vec<Placed>,
}

impl Placement {
    /// Places what belongs to no one kernel.
    pub fn of(cubin: &Cubin, variables: Reach, global: &mut Global) -> Result<Self, DeviceError> {
        let mut placement =
            Self { reach: variables, sections: FxHashMap::default(), variables: Vec::new() };
        let owner = |section: &Section| section.owner.and_then(|owner| cubin.code_in(owner));
        let common =
            cubin.sections().iter().filter(|s| owner(s).is_none_or(|code| !code.is_kernel));
        placement.place(cubin, common, global)?;
        let placed = cubin.variables().filter_map(|variable| {
            let start = placement.sections.get(&variable.section.id)? + variable.symbol.value;
            let addresses = start..start + variable.symbol.size;
            let is_blank = variable.initial_bytes().iter().all(|&byte| byte == 0);
            Some(Placed { name: variable.symbol.name.to_owned(), addresses, is_blank })
        });
        placement.variables = placed.collect();
        placement.variables.sort_by_key(|variable| variable.addresses.start);
        Ok(placement)
    }

    /// Places the kernel's own constants.
    pub fn add(
        &mut self,
        cubin: &Cubin,
        kernel: &Code,
        global: &mut Global,
    ) -> Result<(), DeviceError> {
        self.place(cubin, kernel.companions.iter().map(|&id| cubin.section(id)), global)
    }

    fn place<'a>(
        &mut self,
        cubin: &Cubin,
        sections: impl Iterator<Item = &'a Section<'a>>,
        global: &mut Global,
    ) -> Result<(), DeviceError> {
        let is_memory =
            |s: &&Section| matches!(s.kind, SectionKind::Global | SectionKind::Constant(1..));
        let sections: Vec<_> = sections.filter(is_memory).collect();
        let total = sections.iter().map(|section| section.size).fold(0, u64::saturating_add);
        within(total, MOST_VARIABLE_BYTES, "the cubin's variables")?;
        for section in &sections {
            let (space, reach) = match section.kind {
                SectionKind::Global => ("device", self.reach),
                _ => ("constant", Reach::Device),
            };
            let (name, size) =
                (format!("the __{space}__ variables ({})", section.name), section.size as usize);
            let address =
                global.allocate(&name, size, reach).ok_or(DeviceError::OutOfMemory { size })?;
            self.sections.insert(section.id, address);
        }
        for section in sections {
            let bytes = self.relocated(cubin, section)?;
            global
                .write(self.sections[&section.id], &bytes)
                .expect("a section has room for its bytes");
        }
        Ok(())
    }

    fn relocated(&self, cubin: &Cubin, section: &Section) -> Result<Vec<u8>, EmulatorError> {
        use RelocationKind as Kind;
        let (mut bytes, name) = (section.bytes.to_vec(), || section.name.to_owned());
        for relocation in &section.relocations {
            let size = match relocation.kind {
                Kind::DATA_32 => 4,
                Kind::DATA_64 | Kind::G64 | Kind::UNIFIED | Kind::FUNC_DESC_64 => 8,
                RelocationKind(kind) => {
                    return Err(EmulatorError::Relocation { kind, section: name() });
                }
            };
            let value = self.resolve(cubin, relocation)?;
            let place =
                bytes.get_mut(relocation.offset as usize..).and_then(|rest| rest.get_mut(..size));
            let place =
                place.ok_or_else(|| EmulatorError::RelocationOutside { section: name() })?;
            place.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(bytes)
    }

    /// The symbol's address, in the space that the relocation asks for, plus the addend.
    pub fn resolve(&self, cubin: &Cubin, relocation: &Relocation) -> Result<u64, Undefined> {
        let symbol = cubin.symbol(relocation.symbol);
        let section = symbol.section.map(|id| cubin.section(id));
        let generic = section.and_then(|section| self.sections.get(&section.id));
        let start = match section.map(|section| section.kind) {
            Some(SectionKind::Code(id)) => code_address(id.index(), 0).wrapping_add(symbol.value),
            Some(SectionKind::Constant(_)) if relocation.kind != RelocationKind::G64 => {
                symbol.value
            }
            _ if let Some(address) = generic => address.wrapping_add(symbol.value),
            // With every function pointer an address, the linker's table of them needs no offset.
            _ if symbol.name == "__UFT_OFFSET" => 0,
            _ if symbol.is_function() => UNDEFINED + symbol.id.index() as u64,
            _ => return Err(Undefined(symbol.name.into())),
        };
        Ok(start.wrapping_add_signed(relocation.addend))
    }
}
