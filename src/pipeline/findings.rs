//! Gathers what was found in each entry into one report, and words its notes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Note, NoteKind, PtxPolicy, PtxReport, Report, SplitOptions, Uncovered, UncoveredKind};
use crate::container::{self, Container};
use crate::isa::{Arch, Target};
use crate::select::listed;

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
}

impl Findings {
    pub fn merge(mut self, other: Self) -> Self {
        let (report, more) = (&mut self.report, other.report);
        report.split += more.split;
        report.kept += more.kept;
        report.math_split += more.math_split;
        report.fused += more.fused;
        report.kernels.extend(more.kernels);
        report.ptx.rewritten += more.ptx.rewritten;
        report.ptx.dropped += more.ptx.dropped;
        report.ptx.split += more.ptx.split;
        report.skipped.extend(more.skipped);
        self.uncovered.extend(other.uncovered);
        self.split_alike += other.split_alike;
        self.split_otherwise += other.split_otherwise;
        self.occupancy.extend(other.occupancy);
        self
    }

    pub fn into_report(
        self,
        container: &Container,
        repacking: &[container::Note],
        options: &SplitOptions,
    ) -> Report {
        let mut notes = Vec::from_iter(self.idle_note(container, options));
        if self.split_otherwise > 0 && options.selection.has_offsets() {
            let message = "the input was split before, which moved its code; site IDs were read as \
                           `unfuse list` gives them for this file, not for the original";
            notes.push((NoteKind::MovedOffsets, message.into()));
        }
        notes.extend(math_note(self.report.math_split).map(|text| (NoteKind::MathSplit, text)));
        notes.extend(mercury_note(&self.report).map(|text| (NoteKind::Experimental, text)));
        notes.extend(self.occupancy_notes().map(|text| (NoteKind::Occupancy, text)));
        notes.extend(self.ptx_notes(options));
        notes.extend(repacking.iter().map(|note| match note {
            container::Note::NeedsNewerDriver => (NoteKind::NeedsNewerDriver, note.to_string()),
            _ => (NoteKind::FatbinsMoved, note.to_string()),
        }));
        let notes = notes.into_iter().map(|(kind, message)| Note { kind, message }).collect();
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
    fn idle_note(
        &self,
        container: &Container,
        options: &SplitOptions,
    ) -> Option<(NoteKind, String)> {
        let (report, selection) = (&self.report, &options.selection);
        let is_unchanged = report.split + report.ptx.rewritten == 0;
        let message = match self.split_alike {
            0 if container.entries().is_empty() => {
                format!("nothing to split: no GPU code was found in this {}", container.kind())
            }
            0 if is_unchanged && report.skipped.is_empty() => {
                format!("nothing to split: no site matches `{selection}`")
            }
            0 => return None,
            _ if is_unchanged => format!("already split with `{selection}`, so nothing changed"),
            cubins => format!("cubins already split with `{selection}`, and unchanged: {cubins}"),
        };
        Some((
            if self.split_alike == 0 { NoteKind::NothingToSplit } else { NoteKind::AlreadySplit },
            message,
        ))
    }

    fn occupancy_notes(&self) -> impl Iterator<Item = String> {
        let more = self.occupancy.len().saturating_sub(NAMED);
        let more =
            (more > 0).then(|| format!("more kernels that lose occupancy or block size: {more}"));
        self.occupancy.iter().take(NAMED).cloned().chain(more)
    }

    fn ptx_notes(&self, options: &SplitOptions) -> impl Iterator<Item = (NoteKind, String)> {
        let PtxReport { rewritten, dropped, .. } = self.report.ptx;
        let why = match options.ptx {
            PtxPolicy::Split => ", as the selection cannot be expressed in PTX",
            _ => "",
        };
        let rewritten = (rewritten > 0).then(|| {
            format!("PTX modules rewritten: {rewritten}; where PTX is compiled, division and square root stay fused")
        });
        let dropped = (dropped > 0).then(|| {
            format!("PTX modules dropped{why}: {dropped}; a GPU that no cubin fits will fail to load the code")
        });
        let notes = [(NoteKind::PtxRewritten, rewritten), (NoteKind::PtxDropped, dropped)];
        notes.into_iter().filter_map(|(kind, message)| Some((kind, message?)))
    }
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
            "{sites} split {noun} {verb} inside division, square root or the CUDA maths library, \
             which are only accurate when fused; `--keep math` leaves them fused"
        )
    })
}
