//! A code section with what tracing needs from the rest of its cubin.

use std::ops::Range;
use std::sync::OnceLock;

use super::signature::Signatures;
use super::subroutines::{Routine, routines};
use crate::cubin::{self, Code, Cubin, SectionId, SectionKind};
use crate::isa::{
    Bank, Constant, Decoding, Generation, Instr, Modifier, Offset, Op, OpFilter, Program, Target,
};

/// The constant bank in which the compiler keeps literals.
const LITERAL_BANK: u8 = 2;

/// What [`Section::may_hold`] looks for.
const TELLING: [Op; 7] = [Op::Mufu, Op::Fchk, Op::Frnd, Op::Ufrnd, Op::Hset2, Op::Hsetp2, Op::I2f];

fn telling(target: &Target) -> &'static OpFilter {
    static ALL: [OnceLock<Box<OpFilter>>; Generation::COUNT] = [const { OnceLock::new() }; _];
    let is_telling = |word| Op::peek(word, target).is_some_and(|op| TELLING.contains(&op));
    ALL[target.generation as usize].get_or_init(|| Box::new(OpFilter::new(is_telling)))
}

/// For each code section, the bank with its literals.
pub fn literal_banks(cubin: &Cubin) -> Vec<Option<SectionId>> {
    let is_bank = |&id: &SectionId| cubin.section(id).kind == SectionKind::Constant(LITERAL_BANK);
    let own = cubin.code().iter().map(|code| code.companions.iter().copied().find(is_bank));
    let own: Vec<_> = own.collect();
    if cubin.is_relocatable() || cubin.code().iter().all(|code| code.is_kernel) {
        return own;
    }
    // Linking copies a device function's literals into the bank of each kernel that reaches it.
    let callers = cubin.call_graph().most_among_callers(&own);
    own.into_iter().zip(callers).map(|(own, caller)| own.or(caller)).collect()
}

pub struct Section<'a> {
    cubin: &'a Cubin<'a>,
    code: &'a Code<'a>,
    pub target: &'static Target,
    bank: Option<SectionId>,
    pub routines: Vec<Routine>,
}

impl<'a> Section<'a> {
    pub fn new(
        cubin: &'a Cubin,
        code: &'a Code,
        target: &'static Target,
        bank: Option<SectionId>,
    ) -> Self {
        Self { cubin, code, target, bank, routines: routines(code) }
    }

    pub fn len(&self) -> usize {
        self.code.words().len()
    }

    pub fn routine_at(&self, offset: Offset) -> Option<&Routine> {
        self.routines.get(self.routines.partition_point(|routine| routine.range.end <= offset))
    }

    /// A quick test that spares most sections the tracing: every inlined sequence has a MUFU, an
    /// FCHK, an FRND, a comparison of halves or one of the library's own constants.
    pub fn may_hold(&self, signatures: &Signatures) -> bool {
        let telling = telling(self.target);
        let (mut approximations, mut integer_divisions) = (0, 0);
        for word in self.code.words() {
            if signatures.has_constant_word(word.immediate()) {
                return true;
            }
            if !telling.passes(word) {
                continue;
            }
            let rounds_up =
                || Instr::decode(word, self.target).is_some_and(|i| i.has(Modifier::Rp));
            match Op::peek(word, self.target) {
                // Each feeds the MUFU of an integer division, which has no fused operation.
                Some(Op::I2f) => integer_divisions += usize::from(rounds_up()),
                Some(op) if TELLING.contains(&op) => approximations += 1,
                _ => {}
            }
        }
        let literals = self.bank.map_or(&[][..], |bank| self.cubin.section(bank).bytes);
        approximations > integer_divisions
            || cubin::words(literals).any(|word| signatures.has_constant_word(word))
    }

    /// The routine's instructions, in runs between those that the table lacks: where each run
    /// starts, and its place in a program.
    #[inline]
    pub fn visit_known_runs(
        &self,
        routine: &Routine,
        mut visit: impl FnMut(Offset, &Program, Range<usize>),
    ) {
        let Range { mut start, end } = routine.range;
        if let Ok(whole) = self.code.program() {
            return visit(start, &whole, start.index()..end.index());
        }
        while let Some(rest) = self.code.bytes.get(start.bytes() as usize..end.bytes() as usize) {
            let decoding = Decoding::of(rest, self.target);
            let run = decoding.known_part(rest);
            visit(start, &run, 0..run.len());
            start = Offset::of(start.index() + run.len() + 1);
        }
    }

    /// One 32-bit word of the constant operand of the instruction at `at`, if it is a literal.
    pub fn literal(&self, at: Offset, constant: Constant, word: u8) -> Option<u32> {
        let bank = self.bank.filter(|_| constant.index.is_none())?;
        let start = match constant.bank {
            Bank::Numbered(LITERAL_BANK) => 0,
            // In an object the operand is still blank, and a relocation names the literal.
            Bank::Numbered(0) if self.cubin.is_relocatable() => {
                let relocations = &self.cubin.section(self.code.section).relocations;
                let found = relocations.binary_search_by_key(&at, |r| r.instruction()).ok()?;
                let symbol = self.cubin.symbol(relocations[found].symbol);
                symbol
                    .value
                    .checked_add_signed(relocations[found].addend)
                    .filter(|_| symbol.section == Some(bank))?
            }
            _ => return None,
        };
        let position =
            start.checked_add_signed(i64::from(constant.offset) + 4 * i64::from(word))?;
        cubin::bytes_at(self.cubin.section(bank).bytes, position.try_into().ok()?)
            .map(u32::from_le_bytes)
    }
}
