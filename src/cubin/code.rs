//! A code section with all that the rest of the file says about it.

use std::sync::OnceLock;

use super::error::{CubinDamage, CubinError, Result};
use super::section::CODE_PREFIX;
use super::{
    Attribute, AttributeId, Le, Section, SectionId, SectionKind, Symbol, SymbolId, SymbolKind,
    words,
};
use crate::isa::{Arch, Decoding, Offset, Program, Target, Word};

/// An index into [`super::Cubin::code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeId(pub(super) u32);

impl CodeId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A kernel with its subroutines or, under `-rdc` and `-G`, one device function.
#[derive(Debug)]
pub struct Code<'a> {
    pub id: CodeId,
    /// Its relocations are those of this section.
    pub section: SectionId,
    /// The mangled name: the section's, without `.text.`.
    pub name: &'a str,
    /// Whole instructions.
    pub bytes: &'a [u8],
    pub is_kernel: bool,
    /// Every function symbol in the section, its own too, by offset.
    pub functions: Vec<Subroutine<'a>>,
    /// `REGCOUNT`, or else the header's count. For a linked kernel it covers the callees too.
    pub registers: u8,
    /// The count in the section header, before sm_90. It never covers callees.
    pub header_registers: Option<u8>,
    /// `MAXREG_COUNT`, the limit that the compiler was given. Assembled kernels have none.
    pub max_registers: Option<u8>,
    /// From `__launch_bounds__`. Only the product of the three counts.
    pub max_threads: Option<[u32; 3]>,
    /// The only block shape that may be launched.
    pub required_threads: Option<[u32; 3]>,
    /// Whether the kernel uses `setmaxnreg`.
    pub reconfigures_registers: bool,
    /// Bytes of stack of the section's own function.
    pub frame_size: Option<u32>,
    /// Bytes of stack with all callees, for a linked kernel. `u32::MAX` if recursion leaves it open.
    pub stack_size: Option<u32>,
    /// Bytes of static shared memory. From sm_90 that includes the 1024 reserved at its start.
    pub shared_size: u64,
    /// In the order of the signature.
    pub parameters: Vec<Parameter>,
    /// Where in constant bank 0 the parameters start.
    pub parameter_base: u32,
    pub indirect_branches: Vec<IndirectBranch>,
    /// The records of `.nv.info.NAME`.
    pub attributes: Vec<Attribute<'a>>,
    /// The records of `.nv.info` that are about one of `functions`: a symbol and a number each.
    pub function_attributes: Vec<Attribute<'a>>,
    /// Its own attribute, constant and shared sections.
    pub companions: Vec<SectionId>,
    target: &'static Target,
    decoding: OnceLock<Decoding>,
}

/// A function symbol. `start` is an instruction of the section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subroutine<'a> {
    pub symbol: SymbolId,
    pub name: &'a str,
    pub start: Offset,
    pub end: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub ordinal: u16,
    /// From [`Code::parameter_base`].
    pub offset: u32,
    pub size: u32,
}

/// A `BRX` and its jump table. All offsets are instructions of the section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndirectBranch {
    pub offset: Offset,
    /// The table, word for word, so with repeats.
    pub targets: Vec<Offset>,
    /// Where its entry in an attribute starts: the words are `offset`, 0, a count and `targets`.
    pub section: SectionId,
    pub position: usize,
}

impl IndirectBranch {
    pub fn target_positions(&self) -> impl Iterator<Item = usize> {
        (self.position..).step_by(size_of::<u32>()).skip(3)
    }
}

impl<'a> Code<'a> {
    pub fn words(&self) -> impl ExactSizeIterator<Item = Word> + DoubleEndedIterator + Clone {
        Word::all_in(self.bytes)
    }

    /// Decoded once for all who ask. Fails with the first word that the table lacks.
    pub fn program(&self) -> Result<Program<'_>, Offset> {
        self.decoding.get_or_init(|| Decoding::of(self.bytes, self.target)).program(self.bytes)
    }

    pub fn end(&self) -> Offset {
        Offset(self.bytes.len() as u32)
    }

    pub fn has_instruction_at(&self, offset: Offset) -> bool {
        offset.is_aligned() && offset < self.end()
    }

    /// The most threads that a block may have, if the kernel says.
    pub fn thread_limit(&self) -> Option<u32> {
        let shapes = self.max_threads.into_iter().chain(self.required_threads);
        shapes.map(|shape| shape.into_iter().fold(1, u32::saturating_mul)).min()
    }

    /// Every instruction that an attribute names, indirect branches apart. The offsets are as the
    /// file gives them, unchecked.
    pub fn named_instructions(&self) -> impl Iterator<Item = (AttributeId, Offset)> {
        self.attributes.iter().flat_map(|attribute| {
            attribute.instructions().map(|(_, offset)| (attribute.id, offset))
        })
    }

    fn new(id: CodeId, section: &Section<'a>, target: &'static Target) -> Self {
        let header_registers = section.header.sh_info.get(Le).to_be_bytes()[0];
        Self {
            id,
            section: section.id,
            name: &section.name[CODE_PREFIX.len()..],
            bytes: section.bytes,
            is_kernel: false,
            functions: Vec::new(),
            registers: header_registers,
            header_registers: (header_registers != 0).then_some(header_registers),
            max_registers: None,
            max_threads: None,
            required_threads: None,
            reconfigures_registers: false,
            frame_size: None,
            stack_size: None,
            shared_size: 0,
            parameters: Vec::new(),
            parameter_base: 0,
            indirect_branches: Vec::new(),
            attributes: Vec::new(),
            function_attributes: Vec::new(),
            companions: Vec::new(),
            target,
            decoding: OnceLock::new(),
        }
    }

    fn add_function(&mut self, symbol: &Symbol<'a>) -> Result<()> {
        let (start, end) =
            (Offset(symbol.value as u32), Offset((symbol.value + symbol.size) as u32));
        if !self.has_instruction_at(start) {
            return Err(CubinDamage::MisplacedFunction { function: symbol.name.into() }.into());
        }
        self.is_kernel |= symbol.kind == SymbolKind::Kernel;
        self.functions.push(Subroutine { symbol: symbol.id, name: symbol.name, start, end });
        Ok(())
    }

    /// `None` if the value makes no sense.
    fn add_attribute(&mut self, attribute: Attribute<'a>) -> Option<()> {
        match attribute.id {
            AttributeId::MAX_THREADS => self.max_threads = Some(attribute.words()?),
            AttributeId::REQNTID => self.required_threads = Some(attribute.words()?),
            AttributeId::MAXREG_COUNT => {
                self.max_registers = Some(attribute.number()?.try_into().unwrap_or(u8::MAX));
            }
            AttributeId::REG_RECONFIG => self.reconfigures_registers = true,
            AttributeId::PARAM_CBANK => self.parameter_base = attribute.words::<2>()?[1] & 0xffff,
            AttributeId::KPARAM_INFO | AttributeId::KPARAM_INFO_V2 => {
                let [_, place, shape] = attribute.words()?;
                let is_first_version = attribute.id == AttributeId::KPARAM_INFO;
                let size = if is_first_version { shape >> 18 } else { shape & 0xffff };
                self.parameters.push(Parameter {
                    ordinal: place as u16,
                    offset: place >> 16,
                    size,
                });
            }
            AttributeId::INDIRECT_BRANCH_TARGETS => self.add_indirect_branches(attribute)?,
            _ => {}
        }
        self.attributes.push(attribute);
        Some(())
    }

    fn add_indirect_branches(&mut self, attribute: Attribute) -> Option<()> {
        let Attribute { section, value, .. } = attribute;
        let mut words = words(value);
        while let Some(offset) = words.next().map(Offset) {
            let position = attribute.position + 4 * (value.len() / 4 - words.len() - 1);
            let count = words.nth(1)? as usize;
            let targets: Vec<_> = words.by_ref().take(count).map(Offset).collect();
            let are_code = targets.iter().chain([&offset]).all(|&at| self.has_instruction_at(at));
            (are_code && targets.len() == count).then_some(())?;
            self.indirect_branches.push(IndirectBranch { offset, targets, section, position });
        }
        Some(())
    }

    fn add_function_attribute(
        &mut self,
        attribute: Attribute<'a>,
        symbol: &Symbol,
        value: u32,
    ) -> Option<()> {
        self.function_attributes.push(attribute);
        match attribute.id {
            _ if symbol.value != 0 => {}
            AttributeId::REGCOUNT => self.registers = value.try_into().ok()?,
            AttributeId::FRAME_SIZE => self.frame_size = Some(value),
            AttributeId::MIN_STACK_SIZE => self.stack_size = Some(value),
            _ => {}
        }
        Some(())
    }
}

pub(super) fn read_all<'a>(
    sections: &[Section<'a>],
    symbols: &[Symbol<'a>],
    arch: Arch,
) -> Result<Vec<Code<'a>>> {
    // Older code has shorter instructions, so that it would pass for damaged.
    let target = Target::of(arch)?;
    let mut code: Vec<_> =
        sections.iter().filter_map(|s| Some(Code::new(s.code()?, s, target))).collect();
    if let Some(cut) = code.iter().find(|code| !code.end().is_aligned()) {
        return Err(CubinDamage::PartialInstruction { function: cut.name.into() }.into());
    }
    let index_of = |section: Option<SectionId>| Some(sections[section?.index()].code()?.index());
    for symbol in symbols.iter().filter(|symbol| symbol.is_function()) {
        if let Some(index) = index_of(symbol.section) {
            code[index].add_function(symbol)?;
        }
    }
    for section in sections {
        match (index_of(section.owner), section.kind) {
            (Some(index), _) => add_companion(&mut code[index], section)?,
            (None, SectionKind::Attributes) if section.name != ".nv.info" => {
                return Err(CubinDamage::StrayAttributes { section: section.name.into() }.into());
            }
            (None, SectionKind::Attributes) => {
                for attribute in section.attributes() {
                    let attribute = attribute?;
                    let Some((symbol, value)) = about_function(&attribute, section, symbols)?
                    else {
                        continue;
                    };
                    if let Some(index) = index_of(symbol.section) {
                        code[index]
                            .add_function_attribute(attribute, symbol, value)
                            .ok_or_else(|| senseless(&attribute, section))?;
                    }
                }
            }
            _ => {}
        }
    }
    for code in &mut code {
        code.functions.sort_by_key(|function| function.start);
        code.parameters.sort_by_key(|parameter| parameter.ordinal);
    }
    Ok(code)
}

fn add_companion<'a>(code: &mut Code<'a>, section: &Section<'a>) -> Result<()> {
    const PARAMETER_RECORD: usize = 16;
    code.companions.push(section.id);
    match section.kind {
        SectionKind::Shared => code.shared_size = section.size,
        SectionKind::Attributes => {
            // Most records describe a parameter.
            let records = section.bytes.len() / PARAMETER_RECORD;
            code.parameters.reserve(records);
            code.attributes.reserve(records + records / 2);
            for attribute in section.attributes() {
                let attribute = attribute?;
                code.add_attribute(attribute).ok_or_else(|| senseless(&attribute, section))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The function and the number of a record that gives a register count or a stack size.
fn about_function<'s, 'a>(
    attribute: &Attribute,
    section: &Section,
    symbols: &'s [Symbol<'a>],
) -> Result<Option<(&'s Symbol<'a>, u32)>> {
    use AttributeId as Id;
    if ![Id::REGCOUNT, Id::FRAME_SIZE, Id::MIN_STACK_SIZE, Id::MAX_STACK_SIZE]
        .contains(&attribute.id)
    {
        return Ok(None);
    }
    let pair =
        attribute.words().and_then(|[index, value]| Some((symbols.get(index as usize)?, value)));
    pair.map(Some).ok_or_else(|| senseless(attribute, section))
}

fn senseless(attribute: &Attribute, section: &Section) -> CubinError {
    CubinDamage::ImpossibleValue { attribute: attribute.id, section: section.name.into() }.into()
}
