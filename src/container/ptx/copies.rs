//! Splits a module whose kernels may want a shared device function split in different ways.
//!
//! ptxas gives each kernel its own copy of the functions that it calls, and a cubin is split copy
//! by copy. Here such a function is copied in the text.

use rustc_hash::FxHashMap;

use super::Ptx;
use super::edit::{Splice, apply};

/// A copy's name is its original's, then this and a number.
pub(super) const COPY_MARK: &str = "$unfuse";

#[derive(Default)]
pub struct Plan {
    /// No kernel is in two of them. The first to run a function keeps the original.
    pub variants: Vec<Variant>,
    /// Whether a chosen `mul` is kept from every sum, and not only from the chosen ones.
    pub pins_products: bool,
}

/// Kernels that are split alike.
pub struct Variant {
    /// Those kernels and all that they call.
    pub functions: Vec<usize>,
    /// Indices of operations, ascending.
    pub chosen: Vec<usize>,
}

/// How one variant wants a function.
struct Version {
    variant: usize,
    splices: Vec<Splice>,
}

impl<'a> Ptx<'a> {
    /// The new text, unless nothing changes. Fails with the name of a function that would have to
    /// be copied, and cannot be, as its address or its data would no longer be one.
    pub fn split(&self, plan: &Plan) -> Result<Option<Vec<u8>>, &'a str> {
        let mut versions: Vec<Vec<Version>> = self.functions.iter().map(|_| Vec::new()).collect();
        for (variant, Variant { functions, chosen }) in plan.variants.iter().enumerate() {
            for &function in functions {
                let splices = self.splices(function, chosen, plan.pins_products);
                versions[function].push(Version { variant, splices });
            }
        }
        let mut suffixes = FxHashMap::default();
        for index in self.needing_copies(&versions) {
            let function = &self.functions[index];
            if function.is_address_taken || function.has_own_data {
                return Err(function.name);
            }
            for version in &versions[index][1..] {
                // Each copy adds a function, so no later split repeats a number.
                let number = self.functions.len() + suffixes.len();
                suffixes.insert((index, version.variant), format!("{COPY_MARK}{number}"));
            }
        }

        let mut all = Vec::new();
        for (index, (function, versions)) in self.functions.iter().zip(versions).enumerate() {
            let Some(definition) = &function.definition else { continue };
            for (nth, Version { variant, mut splices }) in versions.into_iter().enumerate() {
                let suffix = |function: usize| suffixes.get(&(function, variant)).cloned();
                let calls = function.mentions.iter().filter(|mention| mention.is_call);
                splices.extend(
                    calls.filter_map(|call| Some(Splice::insert(call.end, suffix(call.function)?))),
                );
                if nth == 0 {
                    all.extend(splices);
                } else if let Some(suffix) = suffix(index) {
                    let rename = Splice::insert(definition.name_end, suffix);
                    if let Some(first) = function.declarations.first() {
                        let head = definition.keyword..definition.brace;
                        let head = apply(self.text, head, vec![rename.clone()]);
                        all.push(Splice::insert(first.start, [&head[..], b";\n"].concat()));
                    }
                    splices.push(rename);
                    let copy = apply(self.text, definition.keyword..definition.whole.end, splices);
                    all.push(Splice::insert(definition.whole.start, [&copy[..], b"\n"].concat()));
                }
            }
        }
        Ok((!all.is_empty()).then(|| apply(self.text, 0..self.text.len(), all)))
    }

    /// The functions whose versions differ, and the shared ones that call those.
    fn needing_copies(&self, versions: &[Vec<Version>]) -> Vec<usize> {
        let all = || 0..self.functions.len();
        let mut callers = vec![Vec::new(); self.functions.len()];
        for index in all().filter(|&index| versions[index].len() > 1) {
            let calls = self.functions[index].mentions.iter().filter(|mention| mention.is_call);
            calls.for_each(|call| callers[call.function].push(index));
        }
        let differs = |&index: &usize| {
            versions[index].windows(2).any(|pair| pair[0].splices != pair[1].splices)
        };
        let mut pending: Vec<_> = all().filter(differs).collect();
        let mut needs_copies = vec![false; self.functions.len()];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut needs_copies[index], true) {
                pending.extend(&callers[index]);
            }
        }
        all().filter(|&index| needs_copies[index]).collect()
    }
}
