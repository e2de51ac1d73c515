//! A kernel made ready to launch, once: its memory, its banks, and its code, which is lowered a
//! section at a time when first reached.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::driver_words::DriverWords;
use super::error::{EmulatorError, within};
use super::lower::{self, Routine};
use super::memory::OwnMemory;
use super::op::BankId;
use super::placement::Placement;
use super::stop::Undefined;
use crate::cubin::{Code, Cubin, Relocation, RelocationKind, SectionId, SectionKind, SymbolId};
use crate::isa::{Instr, Reg, Target};

/// The stack where recursion, or a link still to come, leaves its size open.
const OPEN_STACK: u32 = 64 << 10;
const MOST_STACK: u64 = 512 << 10;
const MOST_SHARED: u64 = 228 << 10;
const MOST_CONSTANT: u64 = 64 << 10;
const USER_BANK: u8 = 3;

/// A micro-op, by its code section and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pc {
    pub code: usize,
    pub op: usize,
}

pub struct Kernel {
    /// The index of its code section.
    pub code: usize,
    pub target: &'static Target,
    pub driver: &'static DriverWords,
    /// General registers that a thread has.
    pub registers: u8,
    pub stack: usize,
    static_shared: u64,
    /// Where in shared memory the variables were put that have not been linked yet.
    shared_variables: FxHashMap<SymbolId, u64>,
    /// These three are in bank 0.
    pub parameter_base: usize,
    pub parameter_offsets: Vec<usize>,
    pub parameters_end: usize,
    /// The banks after the first, each with its generic address.
    pub banks: Vec<(SectionId, u64)>,
    pub user_bank: Option<u64>,
    /// By code section. Most are other kernels, and stay empty.
    routines: Vec<OnceLock<Box<Routine>>>,
}

impl Kernel {
    pub fn new(
        cubin: &Cubin,
        code: &Code,
        target: &'static Target,
        placement: &Placement,
    ) -> Result<Self, EmulatorError> {
        let driver = DriverWords::of(target.generation);
        let functions = || cubin.code().iter().filter(|own| own.id == code.id || !own.is_kernel);
        let (mut registers, mut shared_variables) = (code.registers, FxHashMap::default());
        let mut static_shared = code.shared_size.max(driver.reserved_shared);
        if cubin.is_relocatable() {
            registers = functions().map(|code| code.registers).fold(0, u8::max);
            static_shared =
                driver.reserved_shared + link_shared(cubin, functions(), &mut shared_variables);
        }
        let is_open = cubin.is_relocatable() || has_subroutine_with_frame(code, target);
        let declared = code.stack_size.filter(|&size| size != u32::MAX && !is_open);
        let stack = declared.unwrap_or(code.frame_size.unwrap_or(0).saturating_add(OPEN_STACK));

        let in_bank = |bytes: u32| within(bytes.into(), MOST_CONSTANT, "the parameters");
        let parameter_base = in_bank(code.parameter_base)?;
        let (mut parameter_offsets, mut parameters_end) =
            (Vec::new(), parameter_base.max(driver.end()));
        for parameter in &code.parameters {
            let start = parameter_base + in_bank(parameter.offset)?;
            // Loads are widened past the last parameter.
            parameters_end =
                parameters_end.max((start + in_bank(parameter.size)?).next_multiple_of(16));
            parameter_offsets.push(start);
        }

        let placed = |id: SectionId| Some((id, *placement.sections.get(&id)?));
        let own_banks = functions().flat_map(|code| &code.companions).map(|&id| cubin.section(id));
        let constants = own_banks.chain(cubin.constant_banks(code).map(|(_, section)| section));
        let constants =
            constants.filter(|section| matches!(section.kind, SectionKind::Constant(1..)));
        let mut banks: Vec<_> = constants.filter_map(|section| placed(section.id)).collect();
        banks.sort_by_key(|&(_, address)| address);
        banks.dedup();
        let user_bank = cubin.constant_banks(code).find(|(number, _)| *number == USER_BANK);
        Ok(Self {
            code: code.id.index(),
            target,
            driver,
            registers,
            stack: within(stack.into(), MOST_STACK, "a thread's stack")?,
            static_shared,
            shared_variables,
            parameter_base,
            parameter_offsets,
            parameters_end,
            banks,
            user_bank: user_bank.and_then(|(_, section)| Some(placed(section.id)?.1)),
            routines: cubin.code().iter().map(|_| OnceLock::new()).collect(),
        })
    }

    pub fn own_memory(&self, dynamic_shared: u32) -> Result<OwnMemory, EmulatorError> {
        let shared = self.static_shared.saturating_add(dynamic_shared.into());
        Ok(OwnMemory {
            shared_start: self.driver.reserved_shared as usize,
            shared_end: within(shared, MOST_SHARED, "a block's shared memory")?,
            stack: self.stack,
        })
    }

    /// Of any bank but the first.
    pub fn bank_address(&self, BankId(bank): BankId) -> Option<u64> {
        Some(self.banks[usize::from(bank).checked_sub(1)?].1)
    }
}

/// Recursive functions and those called through a pointer make their own frames, which the kernel's
/// declared stack leaves out.
fn has_subroutine_with_frame(kernel: &Code, target: &Target) -> bool {
    let starts = kernel.functions.iter().map(|function| function.start.index());
    let Some(start) = starts.filter(|&start| start != 0).min() else { return false };
    let mut instrs = kernel.words().skip(start).filter_map(|word| Instr::decode(word, target));
    instrs.any(|instr| instr.effects().writes.contains(Reg::STACK_POINTER))
}

/// Lays out the shared variables of an object, and gives the bytes that they take.
fn link_shared<'a>(
    cubin: &Cubin,
    functions: impl Iterator<Item = &'a Code<'a>>,
    places: &mut FxHashMap<SymbolId, u64>,
) -> u64 {
    let mut variables: Vec<_> = functions
        .flat_map(|code| &cubin.section(code.section).relocations)
        .filter(|r| matches!(r.kind, RelocationKind::ABS24_40 | RelocationKind::ABS32_32))
        .map(|relocation| cubin.symbol(relocation.symbol))
        .filter(|symbol| {
            symbol.section.is_none_or(|id| cubin.section(id).kind == SectionKind::Shared)
        })
        .collect();
    variables.sort_by_key(|symbol| (symbol.size == 0, symbol.id));
    variables.dedup();
    variables.into_iter().fold(0u64, |end, symbol| {
        let place = end.next_multiple_of(16);
        places.insert(symbol.id, place);
        place + symbol.size.min(MOST_SHARED + 1)
    })
}

/// A kernel together with its module.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub cubin: &'a Cubin<'a>,
    pub placement: &'a Placement,
    pub kernel: &'a Kernel,
}

impl<'a> Image<'a> {
    pub fn routine(self, code: usize) -> &'a Routine {
        self.kernel.routines[code]
            .get_or_init(|| lower::section(self, &self.cubin.code()[code]).into())
    }

    pub fn resolve(self, relocation: &Relocation) -> Result<u64, Undefined> {
        match self.kernel.shared_variables.get(&relocation.symbol) {
            Some(place) => Ok(place.wrapping_add_signed(relocation.addend)),
            None => self.placement.resolve(self.cubin, relocation),
        }
    }

    /// With its size. A device function sees its kernel's banks where it has none of its own.
    pub fn bank(self, code: &Code, number: u8) -> Option<(BankId, usize)> {
        let Self { cubin, kernel, .. } = self;
        if number == 0 {
            return Some((BankId::PARAMETERS, kernel.parameters_end));
        }
        let mut banks =
            cubin.constant_banks(code).chain(cubin.constant_banks(&cubin.code()[kernel.code]));
        let (_, section) = banks.find(|(own, _)| *own == number)?;
        let index = kernel.banks.iter().position(|&(id, _)| id == section.id)?;
        Some((BankId(u16::try_from(index + 1).ok()?), section.size as usize))
    }
}
