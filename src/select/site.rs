//! A site, described for people and scripts.

use std::fmt;

use super::{SiteId, demangle};
use crate::isa::fused::Precision;
use crate::isa::{Arch, Offset};

/// One fused multiply-add that can be split.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Site {
    pub id: SiteId,
    /// The mangled name of the kernel or device function.
    pub kernel: String,
    pub demangled: String,
    pub arch: Arch,
    pub offset: Offset,
    pub precision: Precision,
    /// The mnemonic, such as `FFMA`.
    pub op: String,
    /// The whole instruction.
    pub text: String,
    /// `None` without line tables.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The innermost of that line and its inlining calls that is outside the toolkit's and the
    /// system's headers.
    pub user_file: Option<String>,
    pub user_line: Option<u32>,
    /// The calls through which that line was inlined, innermost first.
    pub inlined_at: Vec<SourceLine>,
    /// The maths sequence that the site is part of, such as `exp` or `division`.
    pub math: Option<String>,
}

impl Site {
    /// Makes the sites of one kernel, each from its text and its source lines, innermost first.
    pub(crate) fn maker(
        kernel: &str,
        arch: Arch,
    ) -> impl Fn(Offset, Precision, String, Vec<SourceLine>) -> Self {
        let demangled = demangle(kernel);
        move |offset, precision, text, lines| {
            let user = lines.iter().find(|at| !at.file.contains("/include/"));
            let (user_file, user_line) = user.map(|at| (at.file.clone(), at.line)).unzip();
            let mut lines = lines.into_iter();
            let (file, line) = lines.next().map(|own| (own.file, own.line)).unzip();
            let op = text.split(' ').find(|word| !word.starts_with('@'));
            Self {
                id: SiteId { symbol: kernel.to_owned(), offset },
                kernel: kernel.to_owned(),
                demangled: demangled.clone(),
                arch,
                offset,
                precision,
                op: op.and_then(|op| op.split('.').next()).unwrap_or_default().to_owned(),
                text,
                file,
                line,
                user_file,
                user_line,
                inlined_at: lines.collect(),
                math: None,
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Site {
    /// The line that a report shows first: the user's own, or else the site's.
    pub fn reported_line(&self) -> Option<SourceLine> {
        let users = self.user_file.as_ref().zip(self.user_line);
        let (file, line) = users.or(self.file.as_ref().zip(self.line))?;
        Some(SourceLine { file: file.clone(), line })
    }
}
