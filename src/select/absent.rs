//! The error for a selection that names something which is not there, with the nearest names.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use super::error::{Result, SelectError};
use super::in_cubin::sites_of;
use super::names::likeness;
use super::site::readable;
use super::{LineRange, Selector, SiteId, demangle, kernel_likeness};
use crate::container::ptx::{Ptx, Role};
use crate::cubin::Cubin;
use crate::isa::describe;

const SUGGESTIONS: usize = 5;

/// A term that nothing matched, and the things of its kind that the input does have.
pub enum Absent {
    Kernel {
        wanted: String,
        present: BTreeSet<String>,
    },
    Line {
        wanted: LineRange,
        present: BTreeSet<(String, u32)>,
    },
    Site {
        wanted: SiteId,
        kernels: BTreeSet<String>,
        nearest: Vec<SiteId>,
        instruction: Option<String>,
    },
}

impl Selector<'_> {
    /// The first term that matched nothing, once the whole input has been through the selector.
    pub fn absent(&self) -> Option<Absent> {
        if self.selection.allow_absent {
            return None;
        }
        if let Some(glob) = self.kernels.absent().next() {
            return Some(Absent::Kernel { wanted: glob.to_string(), present: BTreeSet::new() });
        }
        if self.was_applied.load(Relaxed) || self.ids_were_applied {
            return None;
        }
        if let Some(&range) = self.lines.absent().chain(self.kept_lines.absent()).next() {
            return Some(Absent::Line { wanted: range.clone(), present: BTreeSet::new() });
        }
        let (wanted, nearest) = self.absent_site.clone()?;
        Some(Absent::Site { wanted, kernels: BTreeSet::new(), nearest, instruction: None })
    }
}

impl Absent {
    /// `names` are those of its functions that a kernel's glob can match.
    pub fn see_ptx(&mut self, ptx: &Ptx, names: &[&str]) {
        names.iter().for_each(|name| self.see_kernel(name));
        if let Self::Line { present, .. } = self {
            let sites = ptx.operations.iter().filter(|operation| operation.role() == Role::Site);
            let places = sites.flat_map(|site| ptx.locate(site));
            present.extend(places.map(|(file, line)| (readable(file).into(), line)));
        }
    }

    fn see_kernel(&mut self, name: &str) {
        if let Self::Kernel { present: kernels, .. } | Self::Site { kernels, .. } = self {
            kernels.insert(name.to_owned());
        }
    }

    pub fn see_cubin(&mut self, cubin: &Cubin) -> Result<()> {
        let target = cubin.target()?;
        cubin.code().iter().for_each(|code| self.see_kernel(code.name));
        match self {
            Self::Kernel { .. } => {}
            Self::Line { present, .. } => {
                let lines = cubin.line_table()?;
                for code in cubin.code() {
                    let places =
                        sites_of(code, target).flat_map(|site| lines.locate(code.id, site.offset));
                    present.extend(places.map(|place| (readable(place.file).into(), place.line)));
                }
            }
            Self::Site { wanted, .. }
                if wanted.copy.is_some()
                    || wanted.arch.is_some_and(|arch| arch != cubin.arch()) => {}
            Self::Site { wanted, instruction, .. } => {
                for code in cubin.code().iter().filter(|code| code.name == wanted.symbol) {
                    let word = code
                        .words()
                        .nth(wanted.offset.index())
                        .filter(|_| wanted.offset.is_aligned());
                    *instruction = word.map(|word| describe(word, target, wanted.offset));
                }
            }
        }
        Ok(())
    }

    pub fn into_error(self) -> SelectError {
        match self {
            Self::Kernel { wanted, present } => {
                let kernels = nearest(present, |name| -kernel_likeness(&wanted, name));
                let nearest = kernels.iter().map(|name| demangle(name)).collect();
                SelectError::NoSuchKernel { glob: wanted, nearest }
            }
            Self::Line { wanted, present } => no_such_line(wanted, present),
            Self::Site { wanted, kernels, nearest: ids, .. }
                if ids.is_empty() && !kernels.contains(&wanted.symbol) =>
            {
                let nearest = nearest(kernels, |name| -kernel_likeness(&wanted.symbol, name));
                SelectError::NoSuchSymbol { wanted, nearest }
            }
            Self::Site { wanted, mut nearest, instruction, .. } => {
                nearest.truncate(SUGGESTIONS);
                SelectError::NoSuchSite { wanted, instruction, nearest }
            }
        }
    }
}

fn no_such_line(wanted: LineRange, present: BTreeSet<(String, u32)>) -> SelectError {
    if present.is_empty() {
        return SelectError::NoLines { wanted };
    }
    let (same_file, others): (Vec<_>, _) =
        present.into_iter().partition(|(file, _)| wanted.is_in_file(file));
    if same_file.is_empty() {
        let files: BTreeSet<_> = others.into_iter().map(|(file, _)| file).collect();
        let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
        let nearest = nearest(files, |file| -likeness(&name(&wanted.file), &name(file)));
        return SelectError::NoSuchFile { file: wanted.file, nearest };
    }
    let lines: BTreeSet<_> = same_file.into_iter().map(|(_, line)| line).collect();
    let (first, last) = (*wanted.lines.start(), *wanted.lines.end());
    let nearest = nearest(lines, |&line| line.abs_diff(line.clamp(first, last)).into());
    SelectError::NoSuchLine { wanted, nearest }
}

fn nearest<T>(all: BTreeSet<T>, distance: impl Fn(&T) -> f64) -> Vec<T> {
    let mut measured: Vec<_> = all.into_iter().map(|item| (distance(&item), item)).collect();
    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    measured.into_iter().take(SUGGESTIONS).map(|(_, item)| item).collect()
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
