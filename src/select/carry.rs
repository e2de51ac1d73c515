//! Carries the sites that IDs name in a cubin over to the PTX that it was compiled from.
//!
//! ptxas unrolls, inlines and fuses, so sites and PTX instructions are not one to one. They can be
//! matched in groups: those of a kernel, of a source line, or of a line of the PTX. An ID carries
//! over if its site is in a group whose sites are all named.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Result, SelectError};
use super::in_cubin::sites_of;
use super::in_ptx::{Carried, PtxEntry};
use super::named::Named;
use super::{Selector, SiteId};
use crate::container::Content;
use crate::container::ptx::{Ptx, Role};
use crate::cubin::{Code, Cubin};
use crate::isa::Offset;
use crate::isa::fused::Precision;
use crate::math::{PtxSequences, Recogniser};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Group<'a> {
    /// With whether it is of the maths library.
    Kernel(Precision, bool),
    /// With the calls that it was inlined at.
    SourceLine(Precision, bool, Vec<(&'a str, u32)>),
    PtxLine(Precision, u32),
}

fn groups<'a>(
    precision: Precision,
    is_math: bool,
    places: Vec<(&'a str, u32)>,
    ptx_line: Option<u32>,
) -> Vec<Group<'a>> {
    let source = (!places.is_empty()).then_some(Group::SourceLine(precision, is_math, places));
    let ptx_line = ptx_line.map(|line| Group::PtxLine(precision, line));
    [Some(Group::Kernel(precision, is_math)), source, ptx_line].into_iter().flatten().collect()
}

impl Selector<'_> {
    pub(super) fn carry(
        &self,
        named: &Named,
        module: &PtxEntry,
        math: &PtxSequences,
    ) -> Result<Carried> {
        if named.0.is_empty() {
            return Ok(Carried::new());
        }
        let entries = self.container.entries();
        let fatbin = self.container.fatbin_of(module.entry);
        // The result of a device link has no PTX beside it, but its inputs do.
        let is_source_of = |cubin: usize| {
            fatbin.contains(&cubin)
                || entries[module.entry].is_link_leftover() && !entries[cubin].is_link_leftover()
        };
        let mut by_cubin = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (symbol, sites) in &named.0 {
            let Some(function) = module.ptx.defined_as(symbol) else { continue };
            for site in sites.iter().filter(|site| is_source_of(site.origin.entry())) {
                let functions = by_cubin.entry(site.origin.entry()).or_default();
                functions.entry(function).or_default().insert(site.offset);
            }
        }

        let mut carried = Carried::new();
        for (entry, functions) in by_cubin {
            let bytes = entries[entry].unpack()?;
            let cubin = Cubin::parse(&bytes)?;
            let carrier = Carrier { selector: self, module, math, cubin: &cubin };
            for code in cubin.code() {
                let function = module.ptx.defined_as(code.name);
                if let Some((&function, offsets)) =
                    function.and_then(|f| functions.get_key_value(&f))
                {
                    carried
                        .entry(function)
                        .or_default()
                        .extend(carrier.carry(code, function, offsets)?);
                }
            }
        }
        Ok(carried)
    }
}

struct Carrier<'a> {
    selector: &'a Selector<'a>,
    module: &'a PtxEntry<'a>,
    math: &'a PtxSequences,
    cubin: &'a Cubin<'a>,
}

impl Carrier<'_> {
    /// The operations that the `named` sites of `code` come from.
    fn carry(&self, code: &Code, function: usize, named: &BTreeSet<Offset>) -> Result<Vec<usize>> {
        let (cubin, selection) = (self.cubin, self.selector.selection);
        let target = cubin.target()?;
        let sites: Vec<_> = sites_of(code, target).collect();
        let math = Recogniser::new(cubin, target).sequences(code, sites.iter().map(|s| s.offset));
        let (lines, ptx_lines) = (cubin.line_table()?, cubin.ptx_line_table()?);
        let (mut is_all_named, mut to_carry) = (FxHashMap::default(), Vec::new());
        let mut compiled_from = None;
        for site in sites.iter().filter(|site| selection.takes(site.precision)) {
            let is_math = math.at(site.offset).is_some();
            let places = lines.locate(code.id, site.offset).map(|at| (at.file, at.line)).collect();
            let in_ptx = ptx_lines.locate_in_ptx(code.id, site.offset);
            compiled_from = compiled_from.or(in_ptx.map(|at| at.file));
            let groups = groups(site.precision, is_math, places, in_ptx.map(|at| at.line));
            let is_named = named.contains(&site.offset);
            for group in &groups {
                *is_all_named.entry(group.clone()).or_insert(true) &= is_named;
            }
            if is_named && !(is_math && selection.keeps_math()) {
                to_carry.push((site.offset, groups));
            }
        }

        let copy = compiled_from.and_then(|name| cubin.section_named(name));
        let members = self.members(function, copy.map_or(&[], |section| section.bytes));
        let mut whole = FxHashSet::default();
        for (offset, groups) in to_carry {
            let is_exact = |group: &Group| is_all_named[group] && members.contains_key(group);
            let group = groups.into_iter().find(is_exact);
            whole.insert(group.ok_or_else(|| self.inexact(code, offset, compiled_from.is_some()))?);
        }
        Ok(whole.iter().flat_map(|group| &members[group]).copied().collect())
    }

    /// The operations of each group, in a function and in those that its machine code includes.
    /// `copy` is the cubin's own record of its PTX, with a zero for each end of line.
    fn members(&self, function: usize, copy: &[u8]) -> FxHashMap<Group<'_>, Vec<usize>> {
        let PtxEntry { ptx, shares_functions, .. } = *self.module;
        let copy: Vec<_> = copy.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
        let copy = Ptx::parse(&copy).ok();
        let lines = copy.as_ref().map(Ptx::lines).unwrap_or_default();
        let mut members = FxHashMap::<_, Vec<_>>::default();
        for index in if shares_functions { vec![function] } else { ptx.reach([function]) } {
            let own = &ptx.functions[index];
            let same = copy.as_ref().and_then(|copy| {
                let theirs = copy.defined_as(own.name)?;
                ptx.has_same_code(index, copy, theirs)
                    .then(|| copy.functions[theirs].operations.clone())
            });
            let mut lines = lines[same.unwrap_or_default()].iter().copied();
            for n in own.operations.clone() {
                let (operation, line) = (&ptx.operations[n], lines.next());
                if matches!(operation.role(), Role::Site | Role::Sum) {
                    let is_math = self.math.at(operation.opcode.start).is_some();
                    let places = ptx.locate(operation).collect();
                    for group in groups(operation.precision, is_math, places, line) {
                        members.entry(group).or_default().push(n);
                    }
                }
            }
        }
        members
    }

    fn inexact(&self, code: &Code, offset: Offset, has_lines: bool) -> SelectError {
        let (id, arch) = (SiteId::plain(code.name, offset), self.cubin.arch());
        let container = self.selector.container;
        let mut beside = container.entries()[container.fatbin_of(self.module.entry)].iter();
        let has_cubin = beside.any(|entry| entry.content() == Content::Cubin);
        SelectError::InexactInPtx { id, arch, has_cubin, has_lines }
    }
}
