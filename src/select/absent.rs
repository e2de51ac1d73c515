//! The error for a selection that names something which is not there, with the nearest names.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;

use super::in_cubin::sites_of;
use super::names::likeness;
use super::site::readable;
use super::{LineRange, Selector, SiteId, demangle, kernel_likeness};
use crate::container::ptx::{Ptx, Role};
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::isa::{Target, describe};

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
    /// `names` are those of its functions that `--kernel` can match.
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
        let target = Target::of(cubin.arch())?;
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

    pub fn into_error(self) -> Error {
        Error::input(match self {
            Self::Kernel { wanted, present } => {
                let kernels = nearest(present, |name| -kernel_likeness(&wanted, name));
                let kernels = listed(kernels.map(|name| demangle(&name)));
                format!("no kernel matches `{wanted}`; the nearest: {kernels}")
            }
            Self::Line { wanted, present } => no_such_line(&wanted, present),
            Self::Site { wanted, kernels, nearest: ids, .. }
                if ids.is_empty() && !kernels.contains(&wanted.symbol) =>
            {
                let kernels =
                    listed(nearest(kernels, |name| -kernel_likeness(&wanted.symbol, name)));
                format!(
                    "there is no site {wanted}, nor a kernel of that mangled name; the nearest: {kernels}"
                )
            }
            Self::Site { wanted, nearest, instruction, .. } => {
                let ids = listed(nearest.iter().take(SUGGESTIONS));
                let instead = instruction.map(|text| format!(", but `{text}`")).unwrap_or_default();
                format!("there is no site at {wanted}{instead}; the nearest: {ids}")
            }
        })
    }
}

fn no_such_line(wanted: &LineRange, present: BTreeSet<(String, u32)>) -> String {
    if present.is_empty() {
        return format!(
            "no site has a source line, so none is at {wanted}; compile with -lineinfo"
        );
    }
    let (same_file, others): (Vec<_>, _) =
        present.into_iter().partition(|(file, _)| wanted.is_in_file(file));
    if same_file.is_empty() {
        let files: BTreeSet<_> = others.into_iter().map(|(file, _)| file).collect();
        let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
        let files = listed(nearest(files, |file| -likeness(&name(&wanted.file), &name(file))));
        return format!("no site is in a file named `{}`; the nearest: {files}", wanted.file);
    }
    let lines: BTreeSet<_> = same_file.into_iter().map(|(_, line)| line).collect();
    let (first, last) = (*wanted.lines.start(), *wanted.lines.end());
    let lines = nearest(lines, |&line| line.abs_diff(line.clamp(first, last)).into());
    let lines = listed(lines.map(|line| format!("{}:{line}", wanted.file)));
    format!("there is no site at {wanted}; the nearest: {lines}")
}

fn nearest<T>(all: BTreeSet<T>, distance: impl Fn(&T) -> f64) -> impl Iterator<Item = T> {
    let mut measured: Vec<_> = all.into_iter().map(|item| (distance(&item), item)).collect();
    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    measured.into_iter().take(SUGGESTIONS).map(|(_, item)| item)
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
