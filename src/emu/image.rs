//! What the driver does before a launch: places variables, resolves symbols, fills constant banks.

use std::sync::Arc;

use super::memory::{Global, LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP, Sizes};
use crate::cubin::{
    Code, Cubin, Relocation, RelocationKind, Section, SectionKind, SymbolId, Variable,
};
use crate::error::{Error, Result};
use crate::isa::{Generation, Instr, Offset, Reg, Target};
use crate::launch::{Argument, Launch};

/// A code address is this, plus the section's number in the high word, plus the offset.
const CODE: u64 = 1 << 56;
/// A function that the file does not define is at this plus its symbol's number.
const UNDEFINED: u64 = 2 << 56;
/// The stack where recursion, or a link still to come, leaves its size open.
const OPEN_STACK: u32 = 64 << 10;
const MOST_STACK: u32 = 512 << 10;
const MOST_SHARED: u64 = 228 << 10;
const MOST_CONSTANT: u64 = 64 << 10;
const MOST_VARIABLE_BYTES: u64 = 1 << 30;
const USER_BANK: u8 = 3;

/// Where the driver puts, in constant bank 0, what differs between generations.
struct DriverLayout {
    /// The generic address of bank 0 or, from sm_90, of the parameters in it.
    parameters_address: usize,
    points_past_driver_words: bool,
    /// The generic address of the user's bank.
    user_address: usize,
    /// Words that are zero in an ordinary launch: the workspace of a cooperative one, and the
    /// default cache policy.
    zeros: [usize; 2],
    reserved_shared: u64,
}

const VOLTA: DriverLayout = DriverLayout {
    parameters_address: 0x40,
    points_past_driver_words: false,
    user_address: 0x50,
    zeros: [0x8c, 0x118],
    reserved_shared: 0,
};
const HOPPER: DriverLayout = DriverLayout {
    parameters_address: 0x198,
    points_past_driver_words: true,
    user_address: 0xd0,
    zeros: [0x44, 0x208],
    reserved_shared: 0x400,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pc {
    pub code: usize,
    pub index: usize,
}

impl Pc {
    pub fn offset(self) -> Offset {
        Offset::of(self.index)
    }

    pub fn address(self) -> u64 {
        CODE + ((self.code as u64) << 32) + u64::from(self.offset().bytes())
    }
}

/// What lies at a code address.
pub enum Callee<'a> {
    At(Pc),
    Undefined(&'a str),
    Nothing,
}

pub struct Image<'a> {
    pub cubin: &'a Cubin<'a>,
    pub kernel: &'a Code<'a>,
    pub launch: &'a Launch,
    pub target: &'static Target,
    pub sizes: Sizes,
    /// General registers that a thread has.
    pub registers: u8,
    /// The address of each of the launch's buffers.
    pub buffers: Vec<u64>,
    /// By section: its generic address, if it holds variables.
    addresses: Vec<Option<u64>>,
    /// By section: its bytes after relocation, if it is a constant bank that the kernel can see.
    banks: Vec<Option<Arc<[u8]>>>,
    /// By symbol: where in shared memory a variable that has not been linked yet was put.
    shared: Vec<Option<u64>>,
    parameters: Arc<[u8]>,
    pub driver_words: DriverWords,
}

impl<'a> Image<'a> {
    /// The launch has been checked against the kernel.
    pub fn load(
        cubin: &'a Cubin<'a>,
        kernel: &'a Code<'a>,
        launch: &'a Launch,
    ) -> Result<(Self, Global<'a>)> {
        let target = Target::of(cubin.arch())?;

        let layout = if target.generation >= Generation::Sm90 { HOPPER } else { VOLTA };
        let mut image = Self {
            cubin,
            kernel,
            launch,
            target,
            sizes: Sizes { shared_start: layout.reserved_shared as usize, shared_end: 0, stack: 0 },
            registers: kernel.registers,
            buffers: Vec::new(),
            addresses: vec![None; cubin.sections().len()],
            banks: vec![None; cubin.sections().len()],
            shared: vec![None; cubin.symbols().len()],
            parameters: Arc::default(),
            driver_words: DriverWords::default(),
        };
        let mut global = Global::default();
        image.size_own_memory(&layout)?;
        image.place_variables(&mut global)?;
        image.set_symbols(&mut global)?;
        image.pass_parameters(&layout, &mut global)?;
        Ok((image, global))
    }

    /// The kernel, and the device functions that it might call.
    fn functions(&self) -> impl Iterator<Item = &'a Code<'a>> + use<'a> {
        let kernel = self.kernel.id;
        self.cubin.code().iter().filter(move |code| code.id == kernel || !code.is_kernel)
    }

    fn size_own_memory(&mut self, layout: &DriverLayout) -> Result<()> {
        let declared = self.kernel.stack_size.filter(|&size| size != u32::MAX);
        let mut is_open = self.has_subroutine_with_frame();
        let mut shared = self.kernel.shared_size.max(layout.reserved_shared);
        if self.cubin.is_relocatable() {
            self.registers = self.functions().map(|code| code.registers).fold(0, u8::max);
            shared = layout.reserved_shared + self.link_shared();
            is_open = true;
        }
        let open = self.kernel.frame_size.unwrap_or(0).saturating_add(OPEN_STACK);
        let stack = declared.filter(|_| !is_open).unwrap_or(open);
        let shared = shared.saturating_add(self.launch.shared.into());
        self.sizes.stack = within(stack.into(), MOST_STACK.into(), "a thread's stack")?;
        self.sizes.shared_end = within(shared, MOST_SHARED, "a block's shared memory")?;
        Ok(())
    }

    /// Recursive functions and those called through a pointer make their own frames, which the
    /// kernel's declared stack leaves out.
    fn has_subroutine_with_frame(&self) -> bool {
        let starts = self.kernel.functions.iter().map(|function| function.start.index());
        let Some(start) = starts.filter(|&start| start != 0).min() else { return false };
        let mut instrs =
            self.kernel.words().skip(start).filter_map(|word| Instr::decode(word, self.target));
        instrs.any(|instr| instr.effects().writes.contains(Reg::STACK_POINTER))
    }

    /// Lays out the shared variables of an object, and gives the bytes that they take.
    fn link_shared(&mut self) -> u64 {
        let cubin = self.cubin;
        let relocations =
            self.functions().flat_map(|code| &cubin.section(code.section).relocations);
        let mut variables: Vec<_> = relocations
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
            self.shared[symbol.id.index()] = Some(place);
            place + symbol.size.min(MOST_SHARED + 1)
        })
    }

    fn place_variables(&mut self, global: &mut Global) -> Result<()> {
        let cubin = self.cubin;
        let visible = |section: &&Section| {
            let owner = section.owner.and_then(|owner| cubin.code_in(owner));
            matches!(section.kind, SectionKind::Global | SectionKind::Constant(1..))
                && owner.is_none_or(|code| code.id == self.kernel.id || !code.is_kernel)
        };
        let sections: Vec<_> = cubin.sections().iter().filter(visible).collect();
        let total = sections.iter().map(|section| section.size).fold(0, u64::saturating_add);
        within(total, MOST_VARIABLE_BYTES, "the cubin's variables")?;
        for section in &sections {
            let name = match section.kind {
                SectionKind::Global => format!("the __device__ variables ({})", section.name),
                _ => format!("the __constant__ variables ({})", section.name),
            };
            let address = global.allocate(name, vec![0; section.size as usize]);
            global.watch_reads(address);
            self.addresses[section.id.index()] = Some(address);
        }
        for section in sections {
            let bytes = self.relocated(section)?;
            self.addresses[section.id.index()].inspect(|&address| global.fill(address, &bytes));
        }
        Ok(())
    }

    /// Each variable that the kernel can see, with its generic address.
    pub fn variables(&self) -> impl Iterator<Item = (Variable<'a>, u64)> {
        self.cubin.variables().filter_map(|variable| {
            let start = self.addresses[variable.section.id.index()]?;
            Some((variable, start + variable.symbol.value))
        })
    }

    /// The constant banks are final after this.
    fn set_symbols(&mut self, global: &mut Global) -> Result<()> {
        for symbol in &self.launch.symbols {
            let (name, bytes) = (&symbol.name, symbol.bytes());
            let found = self.variables().find(|(variable, _)| variable.symbol.name == name);
            let (_, address) =
                found.filter(|(variable, _)| bytes.len() <= variable.size()).ok_or_else(|| {
                    Error::input(format!("no variable {name} has room for {} bytes", bytes.len()))
                })?;
            global.fill(address, bytes);
        }
        for section in self.cubin.sections().iter().filter(|s| s.kind != SectionKind::Global) {
            let address = self.addresses[section.id.index()];
            self.banks[section.id.index()] = address.map(|address| global.content(address).into());
        }
        Ok(())
    }

    fn relocated(&self, section: &Section) -> Result<Vec<u8>> {
        let mut bytes = section.bytes.to_vec();
        for relocation in &section.relocations {
            let size = match relocation.kind {
                RelocationKind::DATA_32 => 4,
                RelocationKind::DATA_64
                | RelocationKind::G64
                | RelocationKind::UNIFIED
                | RelocationKind::FUNC_DESC_64 => 8,
                RelocationKind(other) => {
                    return Err(Error::unsupported(format!(
                        "the emulator does not model relocation {other} in {}; run it on a GPU (--device gpu)",
                        section.name
                    )));
                }
            };
            let value = self.resolve(relocation).map_err(Error::input)?;
            let place =
                bytes.get_mut(relocation.offset as usize..).and_then(|rest| rest.get_mut(..size));
            let damaged =
                || Error::input(format!("damaged cubin: a relocation ends past {}", section.name));
            place.ok_or_else(damaged)?.copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Ok(bytes)
    }

    fn pass_parameters(&mut self, layout: &DriverLayout, global: &mut Global<'a>) -> Result<()> {
        let (kernel, launch) = (self.kernel, self.launch);

        let base = within(kernel.parameter_base.into(), MOST_CONSTANT, "the parameters")?;
        let mut bank = vec![0; base.max(layout.zeros[1] + 8)];
        for (position, (argument, parameter)) in
            launch.args.iter().zip(&kernel.parameters).enumerate()
        {
            let bytes = match argument {
                Argument::Value(value) => value.to_vec(),
                Argument::Buffer(buffer) => {
                    let address = global.allocate(format!("argument {position}"), buffer.bytes());
                    self.buffers.push(address);
                    address.to_le_bytes().to_vec()
                }
            };

            let start = base + within(parameter.offset.into(), MOST_CONSTANT, "the parameters")?;
            // Loads are widened past the last parameter.
            bank.resize(bank.len().max((start + bytes.len()).next_multiple_of(16)), 0);
            bank[start..][..bytes.len()].copy_from_slice(&bytes);
        }

        let own_address = global.allocate("the kernel's parameters".into(), bank.clone());
        let user_bank = self.cubin.constant_banks(kernel).find(|(number, _)| *number == USER_BANK);
        let user_address = user_bank.and_then(|(_, section)| self.addresses[section.id.index()]);
        let skipped = if layout.points_past_driver_words { base as u64 } else { 0 };
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let words = [
            (0x00, <[u32; 3]>::from(launch.block).to_vec()),
            (0x0c, <[u32; 3]>::from(launch.grid).to_vec()),
            (0x18, pair(SHARED_WINDOW)),
            (0x20, pair(LOCAL_WINDOW)),
            (0x28, vec![STACK_TOP, launch.shared]),
            (layout.parameters_address, pair(own_address + skipped)),
            (layout.user_address, pair(user_address.unwrap_or(0))),
            (layout.zeros[0], pair(0)),
            (layout.zeros[1], pair(0)),
        ];
        let mut known = vec![false; base / 4];
        for (start, words) in words {
            for ((known, place), word) in
                known.iter_mut().zip(bank.as_chunks_mut().0).skip(start / 4).zip(words)
            {
                (*known, *place) = (true, word.to_le_bytes());
            }
        }
        self.driver_words = DriverWords(known.into());
        global.fill(own_address, &bank);
        self.parameters = bank.into();
        Ok(())
    }

    /// The symbol's address, in the space that the relocation asks for, plus the addend.
    pub fn resolve(&self, relocation: &Relocation) -> Result<u64, String> {
        let symbol = self.cubin.symbol(relocation.symbol);
        let section = symbol.section.map(|id| self.cubin.section(id));
        let generic = section.and_then(|section| self.addresses[section.id.index()]);
        let start = match (self.shared[symbol.id.index()], section.map(|section| section.kind)) {
            (Some(place), _) => Ok(place),
            (_, Some(SectionKind::Code(id))) => {
                Ok(Pc { code: id.index(), index: 0 }.address() + symbol.value)
            }
            (_, Some(SectionKind::Constant(_))) if relocation.kind != RelocationKind::G64 => {
                Ok(symbol.value)
            }
            _ if let Some(address) = generic => Ok(address.wrapping_add(symbol.value)),
            // With every function pointer an address, the linker's table of them needs no offset.
            _ if symbol.name == "__UFT_OFFSET" => Ok(0),
            _ if symbol.is_function() => Ok(UNDEFINED + symbol.id.index() as u64),
            _ => Err(undefined(symbol.name)),
        };
        Ok(start?.wrapping_add_signed(relocation.addend))
    }

    pub fn bank_of(&self, symbol: SymbolId) -> Option<u8> {
        match self.cubin.section(self.cubin.symbol(symbol).section?).kind {
            SectionKind::Constant(bank) => Some(bank),
            _ => None,
        }
    }

    pub fn callee(&self, address: u64) -> Callee<'a> {
        if let Some(symbol) = self.cubin.symbols().get(address.wrapping_sub(UNDEFINED) as usize) {
            return Callee::Undefined(symbol.name);
        }
        let offset = Offset(address as u32);
        match self.cubin.code().get((address.wrapping_sub(CODE) >> 32) as usize) {
            Some(code) if code.has_instruction_at(offset) => {
                Callee::At(Pc { code: code.id.index(), index: offset.index() })
            }
            _ => Callee::Nothing,
        }
    }

    /// A device function sees its kernel's banks where it has none of its own.
    pub fn bank(&self, code: &Code, number: u8) -> Option<&Arc<[u8]>> {
        if number == 0 {
            return Some(&self.parameters);
        }
        self.banks[self.bank_section(code, number)?.id.index()].as_ref()
    }

    /// The generic address of a bank that the cubin holds.
    pub fn bank_address(&self, code: &Code, number: u8) -> Option<u64> {
        self.addresses[self.bank_section(code, number)?.id.index()]
    }

    fn bank_section(&self, code: &Code, number: u8) -> Option<&'a Section<'a>> {
        let mut banks =
            self.cubin.constant_banks(code).chain(self.cubin.constant_banks(self.kernel));
        banks.find(|(own, _)| *own == number).map(|(_, section)| section)
    }
}

/// By word of bank 0 before the parameters: whether we know what the driver puts there.
#[derive(Clone, Default)]
pub struct DriverWords(Arc<[bool]>);

impl DriverWords {
    /// Names the first word among those bytes whose meaning we do not know.
    pub fn unknown(&self, offset: usize, size: usize) -> Option<String> {
        let mut words = offset / 4..offset.saturating_add(size).div_ceil(4);
        let word = words.find(|&word| self.0.get(word) == Some(&false))?;
        Some(format!("what the driver keeps at c[0x0][{:#x}]", 4 * word))
    }
}

pub fn undefined(name: &str) -> String {
    format!("{name} is not defined in this cubin; link it first, as with nvcc -dlink -cubin")
}

fn within(bytes: u64, limit: u64, what: &str) -> Result<usize> {
    if bytes > limit {
        return Err(Error::input(format!(
            "{what} would take {bytes} bytes, and the limit is {limit}"
        )));
    }
    Ok(bytes as usize)
}
