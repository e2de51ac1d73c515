//! What a selection comes to in a PTX module.

use std::collections::{BTreeMap, BTreeSet};

use super::census::ptx_addresses;
use super::error::Result;
use super::named::{Named, SiteAddress};
use super::{Selector, Site, SourceLine, StillFused};
use crate::container::ptx::{Operation, Plan, Ptx, Role, Variant};
use crate::container::{Content, Kind};
use crate::isa::Target;
use crate::math::{PtxSequences, ptx_sequences};

pub struct PtxChoice {
    pub plan: Plan,
    /// Indices of the operations that are chosen for some kernel, of any role.
    pub chosen: BTreeSet<usize>,
    /// Of the sites.
    pub fused: StillFused,
    math: PtxSequences,
}

/// For a function that has machine code of its own, the operations that IDs name in that code.
pub(super) type Carried = BTreeMap<usize, BTreeSet<usize>>;

/// A module with what its place in the file says about it.
pub(super) struct PtxEntry<'a> {
    pub entry: usize,
    pub ptx: &'a Ptx<'a>,
    /// Whether ptxas compiles a device function once, and not once for each kernel that calls it.
    pub shares_functions: bool,
    is_bare: bool,
}

impl Selector<'_> {
    fn module<'p>(&self, entry: usize, ptx: &'p Ptx<'p>) -> PtxEntry<'p> {
        let own = &self.container.entries()[entry];
        let is_separate = match own.arch() {
            Some(_) => own.is_compiled_separately(),
            None => ptx.defined().any(|(_, function)| function.is_exported && !function.is_kernel),
        };
        let is_bare = self.container.kind() == Kind::Ptx;
        PtxEntry { entry, ptx, shares_functions: is_separate || ptx.is_debug, is_bare }
    }

    /// Lets the kernels and lines of the selection learn whether they occur.
    pub fn see_ptx(&self, entry: usize, ptx: &Ptx) {
        let module = self.module(entry, ptx);
        self.named_functions(&module);
        self.on_chosen_lines(&module);
    }

    /// The names that a kernel's glob can match.
    pub fn function_names<'p>(&self, entry: usize, ptx: &'p Ptx<'p>) -> Vec<&'p str> {
        self.module(entry, ptx).nameable().map(|index| ptx.functions[index].name).collect()
    }

    fn named_functions(&self, module: &PtxEntry) -> BTreeSet<usize> {
        let name = |index: usize| module.ptx.functions[index].name;
        module.nameable().filter(|&index| self.takes_function(module.entry, name(index))).collect()
    }

    fn on_chosen_lines(&self, &PtxEntry { entry, ptx, .. }: &PtxEntry) -> Vec<bool> {
        if !self.selection.has_lines() {
            return vec![true; ptx.operations.len()];
        }
        // A cubin knows better which sums are fused.
        let is_cubin = |n: usize| self.container.entries()[n].content() == Content::Cubin;
        let is_read = |n: usize| {
            let arch = self.container.entries()[n].arch();
            self.takes_entry(n) && arch.is_some_and(|arch| Target::of(arch).is_ok())
        };
        let has_cubin = self.container.fatbin_of(entry).any(|n| is_cubin(n) && is_read(n));
        let is_on = |operation: &Operation| {
            let role = operation.role();
            self.takes_lines(
                || ptx.locate(operation),
                role == Role::Site || role == Role::Sum && !has_cubin,
            )
        };
        ptx.operations.iter().map(is_on).collect()
    }

    /// Fails where an ID cannot be carried over from its cubin.
    pub fn choose_in_ptx(&self, entry: usize, ptx: &Ptx) -> Result<PtxChoice> {
        let (module, selection) = (self.module(entry, ptx), self.selection);
        let named = self.named_functions(&module);
        let mut wanted = self.on_chosen_lines(&module);
        for (is_wanted, operation) in wanted.iter_mut().zip(&ptx.operations) {
            *is_wanted &= selection.takes(operation.precision) && operation.role() != Role::Pinned;
        }
        let is_idle = named.is_empty() || !wanted.contains(&true);
        let math = if is_idle { PtxSequences::default() } else { ptx_sequences(ptx.text) };

        let (mut sites, mut kept) = (None, Carried::new());
        if module.is_bare {
            self.apply_ids(ptx, &mut wanted);
        } else if selection.exactly.is_some() {
            wanted.fill(false);
        } else if !is_idle {
            let carry = |named| self.carry(named, &module, &math);
            sites = (!selection.sites.is_empty()).then(|| carry(&self.sites)).transpose()?;
            kept = carry(&self.kept_sites)?;
        }

        let is_math =
            |n: usize| selection.keeps_math() && math.at(ptx.operations[n].opcode.start).is_some();
        let (mut variants, mut in_chosen_code) = (Vec::new(), BTreeSet::new());
        let with_ids = sites.iter().flatten().chain(&kept).map(|(&function, _)| function).collect();
        for Class { functions, taken } in module.classes(&named, &with_ids) {
            let named_by = |carried: &Carried| -> BTreeSet<usize> {
                functions.iter().filter_map(|index| carried.get(index)).flatten().copied().collect()
            };
            let (sites, kept) = (sites.as_ref().map(named_by), named_by(&kept));
            let operations =
                taken.iter().flat_map(|&index| ptx.functions[index].operations.clone());
            let mut chosen: Vec<_> = operations.collect();
            chosen.retain(|n| {
                wanted[*n]
                    && sites.as_ref().is_none_or(|sites| sites.contains(n))
                    && !kept.contains(n)
            });
            in_chosen_code.extend(chosen.iter().copied());
            chosen.retain(|&n| !is_math(n));
            chosen.sort_unstable();
            variants.push(Variant { functions, chosen });
        }

        let chosen: BTreeSet<_> = variants.iter().flat_map(|v| &v.chosen).copied().collect();
        let mut fused = StillFused::default();
        for (n, site) in ptx.operations.iter().enumerate().filter(|(_, o)| o.role() == Role::Site) {
            match () {
                () if chosen.contains(&n) => {}
                () if !selection.takes(site.precision) => *fused.of_precision(site.precision) += 1,
                () if in_chosen_code.contains(&n) => fused.math += 1,
                () => fused.unselected += 1,
            }
        }
        let pins_products = !selection.has_lines() && !selection.has_offsets();
        Ok(PtxChoice { plan: Plan { variants, pins_products }, chosen, fused, math })
    }

    /// In a bare file the IDs are the PTX's own.
    fn apply_ids(&self, ptx: &Ptx, wanted: &mut [bool]) {
        let addresses = ptx_addresses(ptx);
        let sites = Some(&self.sites).filter(|_| !self.selection.sites.is_empty());
        for (_, function) in ptx.defined() {
            for n in function.operations.clone() {
                let address = addresses[n].map(|(offset, origin)| SiteAddress {
                    offset,
                    arch: ptx.arch,
                    origin,
                });
                let holds = |named: &Named| {
                    let own = named.0.get(function.name);
                    own.zip(address).is_some_and(|(own, address)| own.contains(&address))
                };
                wanted[n] &= self.selection.exactly.iter().chain(sites).all(holds)
                    && !holds(&self.kept_sites);
            }
        }
    }

    /// Whether the module holds code whose cubin these IDs have split before, and so have moved.
    pub fn has_spent_ids(&self, ptx: &Ptx) -> bool {
        let mut ids = self.selection.sites.iter().chain(self.selection.kept_sites());
        self.ids_were_applied && ids.any(|id| ptx.defined_as(&id.symbol).is_some())
    }
}

/// Functions that are split alike.
struct Class {
    functions: Vec<usize>,
    /// Those of them that the kernels' globs take.
    taken: Vec<usize>,
}

impl PtxEntry<'_> {
    /// Those that have a code section in a cubin. In a bare file, all have sites of their own.
    fn nameable(&self) -> impl Iterator<Item = usize> {
        let is_any = self.shares_functions || self.is_bare;
        self.ptx.defined().filter(move |(_, f)| is_any || f.is_kernel).map(|(index, _)| index)
    }

    /// Without copies there is one. Else there are the kernels left out, the chosen ones, and
    /// each that an ID is about.
    fn classes(&self, named: &BTreeSet<usize>, with_ids: &BTreeSet<usize>) -> Vec<Class> {
        let ptx = self.ptx;
        if self.shares_functions {
            let functions = (0..ptx.functions.len()).collect();
            return vec![Class { functions, taken: ptx.reach(named.iter().copied()) }];
        }
        let mut kernels = BTreeMap::<_, Vec<_>>::new();
        for (index, _) in ptx.defined().filter(|(_, function)| function.is_kernel) {
            let is_named = named.contains(&index);
            let own_class = Some(index).filter(|index| is_named && with_ids.contains(index));
            kernels.entry((is_named, own_class)).or_default().push(index);
        }
        let for_all = ptx.reach(named.iter().copied().filter(|&n| !ptx.functions[n].is_kernel));
        let mut uncalled = BTreeSet::from_iter(for_all.iter().copied());
        let mut classes = Vec::new();
        for ((is_named, _), kernels) in kernels {
            let functions = ptx.reach(kernels);
            let mut taken = functions.clone();
            taken.retain(|index| is_named || for_all.binary_search(index).is_ok());
            functions.iter().for_each(|index| _ = uncalled.remove(index));
            classes.push(Class { functions, taken });
        }
        let taken = Vec::from_iter(uncalled);
        classes.push(Class { functions: taken.clone(), taken });
        classes
    }
}

impl PtxChoice {
    pub fn sites_in<'p>(&self, ptx: &'p Ptx) -> impl Iterator<Item = &'p Operation<'p>> {
        self.chosen.iter().map(|&n| &ptx.operations[n]).filter(|site| site.role() == Role::Site)
    }

    pub fn math_of(&self, operation: &Operation) -> Option<&'static str> {
        self.math.at(operation.opcode.start)
    }

    /// As the sites of a bare file, in its order.
    pub fn describe(&self, ptx: &Ptx) -> Vec<Site> {
        let (addresses, mut sites) = (ptx_addresses(ptx), Vec::new());
        for (_, function) in ptx.defined() {
            let mut make = Site::maker(function.name, ptx.arch, None);
            for &n in self.chosen.range(function.operations.clone()) {
                let (Some((offset, origin)), site) = (addresses[n], &ptx.operations[n]) else {
                    continue;
                };
                let lines = ptx.locate(site).map(|(file, line)| SourceLine::new(file, line));
                let made =
                    make(origin, offset, site.precision, ptx.describe(site), lines.collect());
                sites.push(Site { math: self.math_of(site).map(Into::into), ..made });
            }
        }
        sites.sort_by_key(|site| site.offset);
        sites
    }
}
