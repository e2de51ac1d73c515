//! Verifying a whole file against its original.

use std::path::Path;

use rayon::prelude::*;

use super::entries;
use super::error::{PipelineError, Result};
use super::files::Input;
use super::progress::{Meter, Progress};
use crate::cancel;
use crate::container::{Container, Content, Entry, EntryError, Kind, ptx};
use crate::cubin::Cubin;
use crate::isa::Offset;
use crate::verify::{Fault, FaultKind, verify_cubins};

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Empty if the second file is the first with sites split.
    pub faults: Vec<Fault>,
    /// Cubins and other entries that differ between the files.
    pub rewritten: usize,
    pub unchanged: usize,
    /// PTX modules that the second file lacks.
    pub dropped: usize,
}

pub fn verify(original: &[u8], rewritten: &[u8]) -> Result<Verification> {
    compare([(original, "the original"), (rewritten, "the rewritten file")], &|_| {})
}

pub fn verify_files(
    original: &Path,
    rewritten: &Path,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Verification> {
    let (old, new) = (Input::open(original)?, Input::open(rewritten)?);
    let names = [original, rewritten].map(Path::to_string_lossy);
    compare([(&old, &names[0]), (&new, &names[1])], progress)
}

/// Each file comes with its name, for errors.
fn compare(
    files: [(&[u8], &str); 2],
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Verification> {
    let [original, rewritten] =
        files.map(|(bytes, name)| Container::parse(bytes).map_err(|e| e.within(name)));
    let (original, rewritten) = (original?, rewritten?);
    let meter = Meter::start(original.entries(), progress);
    let pairs = original.pair_with(&rewritten)?.into_par_iter().with_max_len(1);
    let checks = pairs.map(|(old, new)| {
        cancel::check();
        let check =
            new.map(|new| compare_entries([(old, files[0].1), (new, files[1].1)], original.kind()));
        meter.finish(old);
        check.transpose()
    });

    let mut verification = Verification::default();
    for check in checks.collect::<Vec<_>>() {
        match check? {
            None => verification.dropped += 1,
            Some(EntryCheck { differs, faults }) => {
                *if differs { &mut verification.rewritten } else { &mut verification.unchanged } +=
                    1;
                verification.faults.extend(faults);
            }
        }
    }
    Ok(verification)
}

struct EntryCheck {
    differs: bool,
    faults: Vec<Fault>,
}

/// Makes an error say which entry of which file it is about.
fn blame<E: Into<PipelineError>>((entry, file): (&Entry, &str)) -> impl Fn(E) -> PipelineError {
    move |error| entry.blame(error.into()).within(file)
}

fn compare_entries(sides: [(&Entry, &str); 2], kind: Kind) -> Result<EntryCheck> {
    let (entry, other) = (sides[0].0, sides[1].0);
    let (old, new) =
        (entry.unpack().map_err(blame(sides[0]))?, other.unpack().map_err(blame(sides[1]))?);
    let differs = old != new;
    let mut faults = match entry.content() {
        // A cubin that is given twice is still parsed, so that damage is an error.
        Content::Cubin if differs || kind == Kind::Cubin => {
            let (old, new) = (
                Cubin::parse(&old).map_err(blame(sides[0]))?,
                Cubin::parse(&new).map_err(blame(sides[1]))?,
            );
            let mut faults = verify_cubins(&old, &new).map_err(blame(sides[0]))?;
            if other.claims_mercury() && !new.has_mercury() {
                let message = "has no Mercury sections, but its fatbin says that it has".into();
                let (kernel, kind) = (Content::Cubin.to_string(), FaultKind::Layout);
                faults.push(Fault { kernel, offset: Offset(0), kind, message });
            }
            faults
        }
        _ if !differs => Vec::new(),
        Content::Ptx if ptx::is_split_of(&old, &new).map_err(blame(sides[1]))? => Vec::new(),
        content => vec![Fault {
            kernel: content.to_string(),
            offset: Offset(0),
            kind: FaultKind::Value,
            message: "differs from the original in more than split multiply-adds".into(),
        }],
    };
    entries::locate(&mut faults, entry);
    Ok(EntryCheck { differs, faults })
}
