//! Gathers what was found in each entry into one report, and words its notes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Note, NoteKind, Report, SelectionNote, Uncovered, UncoveredKind};
use crate::container::{Container, ContainerNote};
use crate::isa::{Arch, Target};
use crate::select::{Selection, Selector, listed};

/// How many kernels a note names.
const NAMED: usize = 5;

#[derive(Default)]
pub struct Findings {
    pub report: Report,
    pub uncovered: Vec<(UncoveredKind, Option<Arch>)>,
    /// Cubins that an earlier split with the same selection has dealt with.
    pub split_alike: usize,
    pub split_otherwise: usize,
    /// A sentence for each kernel whose new registers cost it something.
    pub occupancy: Vec<String>,
    /// Sites of PTX that stay fused as part of a maths sequence.
    pub ptx_math: usize,
    /// Whether PTX has a division or the like that was to be split.
    pub ptx_divides: bool,
}

impl Findings {
    pub fn merge(mut self, other: Self) -> Self {
        let (report, more) = (&mut self.report, other.report);
        report.split += more.split;
        report.kept += more.kept;
        report.math_split += more.math_split;
        report.fused += more.fused;
        report.cubins += more.cubins;
        report.kernels.extend(more.kernels);
        report.ptx.rewritten += more.ptx.rewritten;
        report.ptx.dropped += more.ptx.dropped;
        report.ptx.split += more.ptx.split;
        report.skipped.extend(more.skipped);
        self.uncovered.extend(other.uncovered);
        self.split_alike += other.split_alike;
        self.split_otherwise += other.split_otherwise;
        self.occupancy.extend(other.occupancy);
        self.ptx_math += other.ptx_math;
        self.ptx_divides |= other.ptx_divides;
        self
    }

    pub fn into_report(self, selector: &Selector, repacking: &[ContainerNote]) -> Report {
        let Selector { selection, container, .. } = *selector;
        let mut notes = Vec::from_iter(self.idle_note(container, selection));
        if self.split_otherwise > 0 && selection.has_offsets() {
            let message = "the input was split before, which moved its code; site IDs were read as \
                           `unfuse list` gives them for this file, not for the original";
            notes.push(Note::new(NoteKind::MovedOffsets, message));
        }
        if !selection.sites.is_empty() {
            notes.extend(
                math_note(self.report.math_split).map(|text| Note::new(NoteKind::MathSplit, text)),
            );
        }
        notes.extend(self.orin_note(selection));
        notes
            .extend(mercury_note(&self.report).map(|text| Note::new(NoteKind::Experimental, text)));
        notes.extend(self.occupancy_notes().map(|text| Note::new(NoteKind::Occupancy, text)));
        notes.extend(self.ptx_notes());
        notes.extend(repacking.iter().map(|note| match note {
            ContainerNote::NeedsNewerDriver => {
                Note::new(NoteKind::NeedsNewerDriver, note.to_string())
            }
            _ => Note::new(NoteKind::FatbinsMoved, note.to_string()),
        }));
        Report { uncovered: self.uncovered(container), notes, ..self.report }
    }

    fn uncovered(&self, container: &Container) -> Vec<Uncovered> {
        let mut by_kind = BTreeMap::<_, (usize, BTreeSet<_>)>::new();
        for &(kind, arch) in &self.uncovered {
            let (entries, archs) = by_kind.entry(kind).or_default();
            *entries += 1;
            archs.extend(arch);
        }
        let entries = by_kind.into_iter().map(|(kind, (entries, archs))| Uncovered {
            kind,
            archs: archs.into_iter().collect(),
            entries,
            description: kind.description().into(),
        });
        let out_of_reach = container.blind_spots().iter().map(|spot| Uncovered {
            kind: UncoveredKind::OutOfReach,
            archs: Vec::new(),
            entries: 0,
            description: spot.to_string(),
        });
        entries.chain(out_of_reach).collect()
    }

    /// Why nothing, or less than one might think, was done.
    fn idle_note(&self, container: &Container, selection: &Selection) -> Option<Note> {
        let report = &self.report;
        let is_unchanged = report.split + report.ptx.rewritten == 0;
        let copy = || Box::new(selection.clone());
        Some(match self.split_alike {
            0 if container.entries().is_empty() => {
                nothing_to_split(&format!("no GPU code was found in this {}", container.kind()))
            }
            0 if is_unchanged && report.skipped.is_empty() => self.why_no_site(selection),
            0 => return None,
            _ if is_unchanged => SelectionNote::AlreadySplit(copy()).into(),
            cubins => SelectionNote::PartlySplit { selection: copy(), cubins }.into(),
        })
    }

    fn why_no_site(&self, selection: &Selection) -> Note {
        let report = &self.report;
        if report.fused.math + self.ptx_math > 0 {
            SelectionNote::OnlyMath.into()
        } else if report.kept > 0 || *selection != Selection::default() {
            SelectionNote::NoMatch(Box::new(selection.clone())).into()
        } else if self.uncovered.is_empty() {
            nothing_to_split("the code has no fused multiply-add that can be split")
        } else {
            nothing_to_split(
                "the code that was covered has no fused multiply-add that can be split",
            )
        }
    }

    /// The documented rule is that it loads no cubin but its own. nvlink 13.2 takes others too.
    fn orin_note(&self, selection: &Selection) -> Option<Note> {
        let is_passed_over = |number| {
            self.uncovered.contains(&(UncoveredKind::UnselectedArch, Some(Arch::sm(number))))
        };
        (selection.archs.contains(&Arch::sm(87)) && [80, 86].into_iter().any(is_passed_over))
            .then(|| SelectionNote::OrinLoadsOthers.into())
    }

    fn occupancy_notes(&self) -> impl Iterator<Item = String> {
        let more = self.occupancy.len().saturating_sub(NAMED);
        let more =
            (more > 0).then(|| format!("more kernels that lose occupancy or block size: {more}"));
        self.occupancy.iter().take(NAMED).cloned().chain(more)
    }

    fn ptx_notes(&self) -> impl Iterator<Item = Note> {
        let dropped = self.report.ptx.dropped;
        let rewritten = self.ptx_divides.then(|| {
            "where the PTX is compiled, division and square root stay fused, as ptxas expands them itself".into()
        });
        let dropped = (dropped > 0).then(|| {
            format!("PTX modules dropped: {dropped}; a GPU that no cubin fits will fail to load the code")
        });
        let notes = [(NoteKind::PtxRewritten, rewritten), (NoteKind::PtxDropped, dropped)];
        notes.into_iter().filter_map(|(kind, message)| Some(Note::new(kind, message?)))
    }
}

fn nothing_to_split(why: &str) -> Note {
    Note::new(NoteKind::NothingToSplit, format!("nothing to split: {why}"))
}

fn mercury_note(report: &Report) -> Option<String> {
    let changed = report.kernels.iter().filter(|kernel| kernel.split > 0).map(|kernel| kernel.arch);
    let archs: BTreeSet<_> =
        changed.filter(|&arch| Target::of(arch).is_ok_and(|t| t.mercury)).collect();
    (!archs.is_empty()).then(|| {
        format!(
            "the result for {} is experimental: it has lost the Mercury sections from which the \
             driver adapts code to the other chips of a family, so count on it only for the chip \
             that it was built for, and no GPU has yet loaded one",
            listed(archs)
        )
    })
}

fn math_note(sites: usize) -> Option<String> {
    let (noun, verb) = if sites == 1 { ("site", "is") } else { ("sites", "are") };
    (sites > 0).then(|| {
        format!(
            "{sites} named {noun} {verb} inside division, square root or the CUDA maths library, \
             which are only accurate when fused"
        )
    })
}
