//! Splits the multiply-adds of PTX, which the driver compiles when no cubin suits the GPU.
//!
//! An `fma` becomes a `mul` and an `add` that name their rounding, which forbids ptxas to fuse
//! them. A plain `add` or `sub` is pinned the same way.

mod arithmetic;
mod check;
mod copies;
mod edit;
pub mod lexer;
mod parse;
mod product;
#[cfg(test)]
pub mod tests;

use std::ops::Range;

use arithmetic::Kind;
pub use arithmetic::{Operation, Role};
pub use check::is_split_of;
pub use copies::{Plan, Variant};
use lexer::Lexer;
use rustc_hash::FxHashMap;

use crate::container::error::Result;
use crate::isa::Arch;

/// Compilers stay far below this, and it keeps the work for each instruction bounded.
const DEEPEST_INLINING: usize = 1000;

pub struct Ptx<'a> {
    pub text: &'a [u8],
    pub arch: Arch,
    /// Whether it was built with `-G`.
    pub is_debug: bool,
    pub functions: Vec<Function<'a>>,
    /// In the order of the text.
    pub operations: Vec<Operation<'a>>,
    by_name: FxHashMap<&'a [u8], usize>,
    files: FxHashMap<u32, &'a str>,
    places: Vec<Place>,
}

#[derive(Default)]
pub struct Function<'a> {
    /// Mangled.
    pub name: &'a str,
    pub is_kernel: bool,
    /// Whether other modules may call it.
    pub is_exported: bool,
    /// Indices into [`Ptx::operations`].
    pub operations: Range<usize>,
    /// Those without a body.
    declarations: Vec<Range<usize>>,
    definition: Option<Definition>,
    is_address_taken: bool,
    calls_pointers: bool,
    /// Whether it declares a variable that outlives a launch.
    has_own_data: bool,
    mentions: Vec<Mention>,
}

/// Positions in the text.
#[derive(Clone)]
struct Definition {
    /// From its linkage, if it has one.
    whole: Range<usize>,
    /// Of `.func` or `.entry`.
    keyword: usize,
    name_end: usize,
    brace: usize,
}

/// A device function's name in a body.
struct Mention {
    function: usize,
    end: usize,
    is_call: bool,
}

/// A `.loc`.
struct Place {
    file: u32,
    line: u32,
    /// An earlier place.
    inlined_at: Option<usize>,
}

/// Every module opens with its version.
pub(super) fn is_ptx(bytes: &[u8]) -> bool {
    Lexer::new(bytes).next().is_some_and(|token| token.text == b".version")
}

impl<'a> Ptx<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        parse::parse(text)
    }

    /// Those with a body, each with its index.
    pub fn defined(&self) -> impl Iterator<Item = (usize, &Function<'a>)> {
        self.functions.iter().enumerate().filter(|(_, function)| function.definition.is_some())
    }

    pub fn defined_as(&self, name: &str) -> Option<usize> {
        let index = self.by_name.get(name.as_bytes()).copied();
        index.filter(|&index| self.functions[index].definition.is_some())
    }

    /// The operation's own file and line, then those of each call that it was inlined at.
    pub fn locate(&self, operation: &Operation) -> impl Iterator<Item = (&'a str, u32)> {
        let places = std::iter::successors(operation.place, |&at| self.places[at].inlined_at);
        places.take(DEEPEST_INLINING).filter_map(|at| {
            let Place { file, line, .. } = self.places[at];
            Some((*self.files.get(&file)?, line))
        })
    }

    /// For each operation, its line in the text, from 1.
    pub fn lines(&self) -> Vec<u32> {
        let (mut line, mut counted) = (1_u32, 0);
        let lines = self.operations.iter().map(|operation| {
            let passed = &self.text[counted..operation.opcode.start];
            line = line.saturating_add(memchr::memchr_iter(b'\n', passed).count() as u32);
            counted = operation.opcode.start;
            line
        });
        lines.collect()
    }

    /// A site as one line of text.
    pub fn describe(&self, operation: &Operation) -> String {
        let span = match &operation.kind {
            Kind::Fma(product) => product.statement.clone(),
            _ => operation.opcode.clone(),
        };
        let text = String::from_utf8_lossy(&self.text[span]);
        text.trim_end_matches(';').split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// `roots` and all that they may call, ascending. A call through a pointer counts as one to
    /// every function whose address is taken.
    pub fn reach(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let all = || 0..self.functions.len();
        let mut pending = Vec::from_iter(roots);
        let (mut reached, mut calls_pointers) = (vec![false; self.functions.len()], false);
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let function = &self.functions[index];
            pending.extend(function.mentions.iter().map(|mention| mention.function));
            if function.calls_pointers && !std::mem::replace(&mut calls_pointers, true) {
                pending.extend(all().filter(|&index| self.functions[index].is_address_taken));
            }
        }
        all().filter(|&index| reached[index]).collect()
    }

    /// Whether a function is, instruction for instruction, one of another module.
    pub fn has_same_code(&self, function: usize, other: &Ptx, theirs: usize) -> bool {
        self.code_of(function).eq(other.code_of(theirs))
    }

    /// The tokens of a body, without its `.loc` lines.
    fn code_of(&self, function: usize) -> impl Iterator<Item = &'a [u8]> {
        let body = self.body_of(function);
        let mut resumes_at = 0;
        Lexer::new(body).filter_map(move |token| {
            if token.text == b".loc" {
                let rest = &body[token.start..];
                resumes_at = token.start + memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            }
            (token.start >= resumes_at).then_some(token.text)
        })
    }

    fn body_of(&self, function: usize) -> &'a [u8] {
        let definition = self.functions[function].definition.as_ref();
        definition.map_or(&[], |definition| &self.text[definition.brace..definition.whole.end])
    }
}
