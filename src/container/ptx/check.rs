//! Shows that one PTX module is another with some of its multiply-adds split.

use std::ops::Range;

use memchr::memmem;

use super::Ptx;
use super::arithmetic::Kind;
use super::copies::COPY_MARK;
use super::edit::{Splice, apply};
use super::product::TWIN;
use crate::container::error::Result;

pub fn is_split_of(original: &[u8], rewritten: &[u8]) -> Result<bool> {
    let [original, rewritten] = [original, rewritten].map(without_twins);
    let (original, rewritten) = (original?, rewritten?);
    let (old, new) = (Ptx::parse(&original)?, Ptx::parse(&rewritten)?);

    // What the original calls a function, which may be a copy of a copy.
    let source_of = |function: usize| {
        let name = new.functions[function].name;
        let mut names =
            std::iter::successors(Some(name), |name| Some(name.rsplit_once(COPY_MARK)?.0));
        let source = names.find_map(|source| old.defined_as(source))?;
        Some((source, name.len() - old.functions[source].name.len()))
    };
    let mut outside_copies = Vec::new();
    for (index, function) in new.defined() {
        let (Some(definition), Some((source, suffix))) = (&function.definition, source_of(index))
        else {
            return Ok(false);
        };
        let calls = function.mentions.iter().filter(|mention| mention.is_call);
        let suffixes =
            calls.filter_map(|call| Some(call.end - source_of(call.function)?.1..call.end));
        let mut renames: Vec<_> = suffixes.map(Splice::delete).collect();
        if suffix == 0 {
            outside_copies.extend(renames);
            continue;
        }
        let source = &old.functions[source];
        let Some(theirs) =
            source.definition.as_ref().filter(|_| !source.has_own_data && !source.is_kernel)
        else {
            return Ok(false);
        };
        renames.push(Splice::delete(definition.name_end - suffix..definition.name_end));
        let copy = apply(new.text, definition.whole.clone(), renames);
        let declaration = [&new.text[definition.keyword..definition.brace], b";"].concat();
        let is_own = |span: &Range<usize>| new.text[span.clone()] == declaration;
        if !old.becomes(theirs.keyword..theirs.whole.end, source.operations.clone(), &copy)
            || !function.declarations.iter().all(is_own)
        {
            return Ok(false);
        }
        let spans = function.declarations.iter().chain([&definition.whole]);
        outside_copies.extend(spans.map(|span| {
            Splice::delete(
                span.start..span.end + usize::from(new.text[span.end..].starts_with(b"\n")),
            )
        }));
    }
    let rest = apply(new.text, 0..new.text.len(), outside_copies);
    Ok(old.becomes(0..old.text.len(), 0..old.operations.len(), &rest))
}

impl Ptx<'_> {
    /// Whether `new` is this span, which holds these operations, with some of them split or pinned.
    fn becomes(&self, span: Range<usize>, operations: Range<usize>, mut new: &[u8]) -> bool {
        let mut done = span.start;
        for operation in &self.operations[operations] {
            let split = match &operation.kind {
                Kind::Fma(product) => Some(product),
                Kind::Multiply(product) if product.format.is_float_pair() => Some(product),
                Kind::Multiply(_) | Kind::Sum { .. } if !operation.is_rounded => None,
                _ => continue,
            };
            let Splice { old, new: change } = match split {
                Some(product) => Splice { old: product.statement.clone(), new: product.split() },
                None => Splice::insert(operation.opcode.end, ".rn"),
            };
            let Some(rest) = new.strip_prefix(&self.text[done..old.start]) else { return false };
            (new, done) =
                rest.strip_prefix(&change[..]).map_or((rest, old.start), |rest| (rest, old.end));
        }
        new == &self.text[done..span.end]
    }
}

/// The module with each sum reading its plain product again, where a twin is sure to equal that.
fn without_twins(text: &[u8]) -> Result<Vec<u8>> {
    if memmem::find(text, TWIN).is_none() {
        return Ok(text.to_vec());
    }
    let (ptx, mut splices) = (Ptx::parse(text)?, Vec::new());
    for (index, function) in ptx.defined() {
        let (Some(definition), body) = (&function.definition, ptx.body_of(index)) else { continue };
        let (readers, counts) = (ptx.readers(index), ptx.word_counts(index));
        let sums = |name: &[u8]| readers.get(name).map_or(&[][..], Vec::as_slice);
        let is_set_once = |name: &[u8]| counts.get(name) == Some(&(1 + sums(name).len()));
        for operation in &ptx.operations[function.operations.clone()] {
            let Kind::Multiply(product) = &operation.kind else { continue };
            let (twin, start) = (product.twin(), product.statement.start);
            if text[..start].ends_with(&twin.statement)
                && is_set_once(product.destination)
                && is_set_once(&twin.name)
                && let Some(declared) = memmem::find(body, &twin.declaration)
            {
                let declared = definition.brace + declared;
                splices.push(Splice::delete(declared..declared + twin.declaration.len()));
                splices.push(Splice::delete(start - twin.statement.len()..start));
                splices.extend(sums(&twin.name).iter().map(|(_, old)| Splice {
                    old: old.clone(),
                    new: product.destination.to_vec(),
                }));
            }
        }
    }
    Ok(apply(text, 0..text.len(), splices))
}
