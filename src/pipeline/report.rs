//! What a split did, and what it left fused.

use std::fmt;

use serde::Serialize;

use crate::isa::Arch;
use crate::rewrite::Refusal;
use crate::select::{Selection, StillFused, listed};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Sites that were split.
    pub split: usize,
    /// Sites, of any precision, that stay fused.
    pub kept: usize,
    /// Of the sites that were split, those in maths sequences that are only accurate when fused.
    pub math_split: usize,
    /// Why each fused instruction that remains does.
    pub fused: StillFused,
    /// Cubins with code that were looked into.
    pub cubins: usize,
    /// Every kernel and device function with a fused instruction.
    pub kernels: Vec<KernelReport>,
    pub ptx: PtxReport,
    /// The kernels that `skip_unsupported` left as they were.
    pub skipped: Vec<Refusal>,
    /// Code in the input that was not looked into, and may run fused.
    pub uncovered: Vec<Uncovered>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelReport {
    /// The mangled name.
    pub name: String,
    pub arch: Arch,
    pub split: usize,
    pub kept: usize,
    pub registers_before: u8,
    pub registers_after: u8,
    /// Bytes of code.
    pub size_before: usize,
    pub size_after: usize,
    /// How often a register is saved to local memory to make room for a product.
    pub spills: usize,
}

/// What became of the PTX modules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PtxReport {
    pub rewritten: usize,
    pub dropped: usize,
    /// `fma` instructions that were split. Only those of a bare PTX file count as sites too.
    pub split: usize,
}

/// Something that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Note {
    pub kind: NoteKind,
    pub message: String,
    /// The facts behind a note about the selection, for a front end to put in its own words.
    #[serde(skip)]
    pub about_selection: Option<SelectionNote>,
}

impl Note {
    pub(super) fn new(kind: NoteKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), about_selection: None }
    }
}

/// What a split found about its selection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SelectionNote {
    /// It takes no site but those of the maths, which it keeps.
    OnlyMath,
    NoMatch(Box<Selection>),
    /// The whole file was split with it before.
    AlreadySplit(Box<Selection>),
    /// So were some of the file's cubins.
    PartlySplit {
        selection: Box<Selection>,
        cubins: usize,
    },
    /// It names sm_87, and leaves out cubins which that GPU may load.
    OrinLoadsOthers,
}

impl From<SelectionNote> for Note {
    fn from(fact: SelectionNote) -> Self {
        let (kind, message) = match &fact {
            SelectionNote::OnlyMath => (
                NoteKind::NothingToSplit,
                "nothing to split: every site that is otherwise selected is inside division, \
                 square root or the CUDA maths library",
            ),
            SelectionNote::NoMatch(_) => {
                (NoteKind::NothingToSplit, "nothing to split: no site matches the selection")
            }
            SelectionNote::AlreadySplit(_) => {
                (NoteKind::AlreadySplit, "already split with this selection, so nothing changed")
            }
            SelectionNote::PartlySplit { cubins, .. } => (
                NoteKind::AlreadySplit,
                &*format!("cubins already split with this selection, and unchanged: {cubins}"),
            ),
            SelectionNote::OrinLoadsOthers => (
                NoteKind::OtherCode,
                "from CUDA 13.2 on, sm_87 may load cubins for sm_80 and sm_86 where it finds none \
                 of its own",
            ),
        };
        Self { kind, message: message.into(), about_selection: Some(fact) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoteKind {
    NothingToSplit,
    AlreadySplit,
    /// Sites were named by ID in a file whose code an earlier split has moved.
    MovedOffsets,
    /// Sites that were named by ID are in a maths sequence.
    MathSplit,
    Experimental,
    /// A kernel's new register count lowers its occupancy or its largest block.
    Occupancy,
    /// PTX was rewritten, but its division and square root cannot be split.
    PtxRewritten,
    PtxDropped,
    NeedsNewerDriver,
    FatbinsMoved,
    /// The output file lacks something that the input or the file it replaced had.
    OutputFile,
    /// A chosen GPU may load other code than was selected for it.
    OtherCode,
}

impl NoteKind {
    /// Whether a build would get the note for most of its files, and learn nothing from it.
    pub fn is_routine(self) -> bool {
        use NoteKind::*;
        !matches!(self, MovedOffsets | MathSplit | Occupancy | NeedsNewerDriver | OtherCode)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// GPU code that was left as it is, unread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Uncovered {
    pub kind: UncoveredKind,
    pub archs: Vec<Arch>,
    /// How many entries of fatbins it is; none for code that is out of reach.
    pub entries: usize,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UncoveredKind {
    /// Cubins for a target that unfuse cannot read, such as those before sm_70.
    UnsupportedArch,
    /// Cubins for a target that the selection leaves out.
    UnselectedArch,
    Ptx,
    LtoIr,
    /// What a device link was made from, in a file that holds its result too.
    LinkInput,
    /// Entries of a kind that unfuse does not know.
    Unknown,
    /// Code in a host file, but outside its fatbins.
    OutOfReach,
}

impl UncoveredKind {
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::UnsupportedArch => "cubins for targets outside sm_70 to sm_121",
            Self::UnselectedArch => "cubins that no selected GPU would load",
            Self::Ptx => "PTX left as it was, which runs fused where no cubin fits the GPU",
            Self::LtoIr => "LTO-IR, which is compiled later and runs fused",
            Self::LinkInput => {
                "inputs of the device link, which run only on a GPU that its result does not fit"
            }
            Self::Unknown => "entries of an unknown kind",
            Self::OutOfReach => "code outside any fatbin",
        }
    }
}

impl fmt::Display for Uncovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)?;
        match &self.archs[..] {
            [] => Ok(()),
            archs => write!(f, " ({} for {})", self.entries, listed(archs)),
        }
    }
}
