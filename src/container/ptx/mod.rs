//! Splits the multiply-adds of PTX, which the driver compiles when no cubin suits the GPU.
//!
//! Each `fma` becomes a `mul` and an `add` that name their rounding, which forbids ptxas to fuse
//! them. Plain `mul`, `add` and `sub` are pinned the same way. All other text stays as it is.

mod arithmetic;
pub mod lexer;
mod parse;
mod product;
#[cfg(test)]
mod tests;

use arithmetic::{Kind, Operation};
use lexer::Lexer;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::isa::Arch;
use crate::isa::fused::Precision;

pub struct Ptx<'a> {
    text: &'a [u8],
    arch: Arch,
    files: FxHashMap<u32, &'a str>,
    functions: Vec<Function<'a>>,
    /// Functions whose addresses are in initialised data, such as a vtable.
    in_tables: Vec<usize>,
}

#[derive(Default)]
struct Function<'a> {
    name: &'a str,
    has_body: bool,
    /// A kernel, or a function that other modules may call.
    is_entry_point: bool,
    calls_pointers: bool,
    /// The functions that it calls or takes the address of.
    mentions: Vec<usize>,
    operations: Vec<Located<'a>>,
}

struct Located<'a> {
    operation: Operation<'a>,
    /// The file's number and the line.
    source: Option<(u32, u32)>,
}

/// An `fma` or `mad` that [`Ptx::split`] can split.
pub struct Site<'a> {
    pub function: &'a str,
    pub precision: Precision,
    /// In the PTX, from 1.
    pub line: usize,
    pub text: String,
    pub source: Option<(&'a str, u32)>,
}

pub enum Split {
    Unchanged,
    Done {
        text: Vec<u8>,
        split: usize,
    },
    /// Chosen and other kernels share a function, which cannot be both split and fused.
    Inexpressible,
}

/// Every module opens with its version.
pub(super) fn is_ptx(bytes: &[u8]) -> bool {
    Lexer::new(bytes).next().is_some_and(|token| token.text == b".version")
}

/// Whether the two differ only in which of their multiply-adds are split.
pub fn is_split_of(original: &[u8], rewritten: &[u8]) -> Result<bool> {
    let wholly_split = |text: &[u8]| {
        Ptx::parse(text).map(|ptx| match ptx.split(&Precision::ALL, None) {
            Split::Done { text, .. } => text,
            Split::Unchanged | Split::Inexpressible => text.to_vec(),
        })
    };
    Ok(original == rewritten || wholly_split(original)? == wholly_split(rewritten)?)
}

impl<'a> Ptx<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        parse::parse(text)
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Mangled, of kernels and device functions.
    pub fn function_names(&self) -> impl Iterator<Item = &'a str> {
        self.functions.iter().filter(|function| function.has_body).map(|function| function.name)
    }

    /// In the order of the text.
    pub fn sites(&self) -> impl Iterator<Item = Site<'a>> {
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', self.text).collect();
        let mut sites = Vec::new();
        for function in &self.functions {
            for Located { operation, source } in &function.operations {
                let Kind::Product(fma) = &operation.kind else { continue };
                if fma.addend.is_none() {
                    continue;
                }
                let text = String::from_utf8_lossy(&self.text[fma.statement.clone()]);
                sites.push(Site {
                    function: function.name,
                    precision: operation.precision,
                    line: 1 + line_ends.partition_point(|&end| end < fma.statement.start),
                    text: text
                        .trim_end_matches(';')
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" "),
                    source: source.and_then(|(file, line)| Some((*self.files.get(&file)?, line))),
                });
            }
        }
        sites.sort_by_key(|site| site.line);
        sites.into_iter()
    }

    /// Whether ptxas might make fused code of these precisions from the module as it is.
    pub fn may_fuse(&self, precisions: &[Precision]) -> bool {
        self.functions.iter().any(|function| function.operations_in(precisions).next().is_some())
    }

    /// Splits everywhere, or in the functions that `is_chosen` names and all that they call.
    pub fn split(
        &self,
        precisions: &[Precision],
        is_chosen: Option<&dyn Fn(&str) -> bool>,
    ) -> Split {
        let (chosen, others) = match is_chosen {
            Some(is_chosen) => self.divide(is_chosen),
            None => (vec![true; self.functions.len()], vec![false; self.functions.len()]),
        };
        let mut edits = Vec::new();
        for (index, function) in self.functions.iter().enumerate().filter(|&(i, _)| chosen[i]) {
            for operation in function.operations_in(precisions) {
                let edit = match &operation.kind {
                    Kind::Product(product) => (product.statement.clone(), Some(product)),
                    &Kind::Contractible(at) => (at..at, None),
                    Kind::StaysFused => continue,
                };
                if others[index] {
                    return Split::Inexpressible;
                }
                edits.push(edit);
            }
        }
        if edits.is_empty() {
            return Split::Unchanged;
        }

        edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (Vec::with_capacity(self.text.len()), 0);
        for (range, product) in &edits {
            text.extend(&self.text[done..range.start]);
            match product {
                Some(product) => product.write_split(&mut text),
                None => text.extend(b".rn"),
            }
            done = range.end;
        }
        text.extend(&self.text[done..]);
        let split =
            edits.iter().filter(|(_, product)| product.is_some_and(|p| p.addend.is_some())).count();
        Split::Done { text, split }
    }

    /// For each function: whether chosen code may run it, and whether other code may.
    fn divide(&self, is_chosen: &dyn Fn(&str) -> bool) -> (Vec<bool>, Vec<bool>) {
        let named: Vec<bool> = self.functions.iter().map(|f| is_chosen(f.name)).collect();
        let all = || 0..self.functions.len();
        let mut chosen = self.reach(all().filter(|&i| named[i]).collect(), |_| true);
        // A pointer may come from anywhere, so all that cannot be ruled out counts as called.
        if all().any(|i| chosen[i] && self.functions[i].calls_pointers) {
            let mentioned = self.functions.iter().flat_map(|function| &function.mentions);
            let roots =
                mentioned.chain(&self.in_tables).copied().chain(all().filter(|&i| named[i]));
            chosen = self.reach(roots.collect(), |_| true);
        }
        let entry_points = all().filter(|&i| self.functions[i].is_entry_point);
        let others = entry_points.chain(self.in_tables.iter().copied()).collect();
        (chosen, self.reach(others, |i| !named[i]))
    }

    fn reach(&self, mut pending: Vec<usize>, may_enter: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.functions.len()];
        while let Some(index) = pending.pop() {
            if may_enter(index) && !std::mem::replace(&mut reached[index], true) {
                pending.extend(&self.functions[index].mentions);
            }
        }
        reached
    }
}

impl Function<'_> {
    fn operations_in(&self, precisions: &[Precision]) -> impl Iterator<Item = &Operation<'_>> {
        let operations = self.operations.iter().map(|located| &located.operation);
        operations.filter(|operation| precisions.contains(&operation.precision))
    }
}
