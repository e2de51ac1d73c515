//! The changes to one function's text that keep chosen operations from being fused.

use std::cell::LazyCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Ptx;
use super::arithmetic::Kind;
use super::lexer::{Class, Lexer};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Splice {
    pub old: Range<usize>,
    pub new: Vec<u8>,
}

impl Splice {
    pub fn insert(at: usize, new: impl Into<Vec<u8>>) -> Self {
        Self { old: at..at, new: new.into() }
    }

    pub fn delete(old: Range<usize>) -> Self {
        Self { old, new: Vec::new() }
    }
}

/// A span of `text` with the splices made. Those at one place keep their order, and one that lies
/// within another is lost with it.
pub(super) fn apply(text: &[u8], span: Range<usize>, mut splices: Vec<Splice>) -> Vec<u8> {
    splices.sort_by_key(|splice| (splice.old.start, splice.old.end));
    let (mut out, mut done) = (Vec::with_capacity(span.len()), span.start);
    for Splice { old, new } in splices {
        if old.start >= done {
            out.extend(&text[done..old.start]);
            out.extend(new);
            done = old.end;
        }
    }
    out.extend(&text[done..span.end]);
    out
}

/// For each register, the sums that read it: an index of an operation, and where the name lies.
pub(super) type Readers<'a> = FxHashMap<&'a [u8], Vec<(usize, Range<usize>)>>;

impl<'a> Ptx<'a> {
    /// `chosen` are indices of operations, ascending. A chosen `mul` is only pinned with
    /// `pins_products`, as that also reaches sums that were not chosen.
    pub(super) fn splices(
        &self,
        function: usize,
        chosen: &[usize],
        pins_products: bool,
    ) -> Vec<Splice> {
        let own = self.functions[function].operations.clone();
        let chosen = &chosen[chosen.partition_point(|&index| index < own.start)..];
        let chosen = &chosen[..chosen.partition_point(|&index| index < own.end)];
        let (Some(definition), [_, ..]) = (&self.functions[function].definition, chosen) else {
            return Vec::new();
        };
        let is_chosen = |index: usize| chosen.binary_search(&index).is_ok();
        let readers = LazyCell::new(|| self.readers(function));
        let counts = LazyCell::new(|| self.word_counts(function));
        let (mut declarations, mut splices) = (Vec::new(), Vec::new());
        for index in own {
            let operation = &self.operations[index];
            let pin =
                || (!operation.is_rounded).then(|| Splice::insert(operation.opcode.end, ".rn"));
            let product = match &operation.kind {
                Kind::Multiply(product) => product,
                Kind::Fma(fma) if is_chosen(index) => {
                    splices.push(Splice { old: fma.statement.clone(), new: fma.split() });
                    continue;
                }
                Kind::Sum { .. } if is_chosen(index) => {
                    splices.extend(pin());
                    continue;
                }
                _ => continue,
            };
            let is_pair = product.format.is_float_pair();
            if !is_pair && (operation.is_rounded || pins_products && is_chosen(index)) {
                splices.extend(pin());
                continue;
            }
            let sums = readers.get(product.destination).map_or(&[][..], Vec::as_slice);
            let (apart, fused): (Vec<_>, Vec<_>) = sums.iter().partition(|sum| is_chosen(sum.0));
            if is_pair {
                if !apart.is_empty() || is_chosen(index) && (pins_products || fused.is_empty()) {
                    splices.push(Splice { old: product.statement.clone(), new: product.split() });
                }
                continue;
            }
            // ptxas fuses a product into all of its sums or none, so the chosen get a twin of it.
            let may_fuse = |sum: &(usize, _)| !self.operations[sum.0].is_rounded;
            if !apart.is_empty()
                && !fused.is_empty()
                && sums.iter().all(may_fuse)
                && counts.get(product.destination) == Some(&(1 + sums.len()))
            {
                let twin = product.twin();
                let rename =
                    |(_, old): &(_, Range<_>)| Splice { old: old.clone(), new: twin.name.clone() };
                splices.extend(apart.into_iter().map(rename));
                if !counts.contains_key(&twin.name[..]) {
                    declarations.push(Splice::insert(definition.brace + 1, twin.declaration));
                    splices.push(Splice::insert(product.statement.start, twin.statement));
                }
            }
        }
        declarations.extend(splices);
        declarations
    }

    pub(super) fn readers(&self, function: usize) -> Readers<'a> {
        let mut readers = Readers::default();
        for index in self.functions[function].operations.clone() {
            let Kind::Sum { sources, .. } = &self.operations[index].kind else { continue };
            for source in sources {
                readers
                    .entry(&self.text[source.clone()])
                    .or_default()
                    .push((index, source.clone()));
            }
        }
        readers
    }

    /// How often each name occurs in a body, apart from the declarations of registers.
    pub(super) fn word_counts(&self, function: usize) -> FxHashMap<&'a [u8], usize> {
        let (mut counts, mut tokens) = (FxHashMap::default(), Lexer::new(self.body_of(function)));
        while let Some(token) = tokens.next() {
            match token.text {
                b".reg" => _ = tokens.find(|token| token.text == b";"),
                word if token.class == Class::Word => *counts.entry(word).or_default() += 1,
                _ => {}
            }
        }
        counts
    }
}
