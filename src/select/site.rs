//! A site, described for people and scripts.

use std::borrow::Cow;
use std::fmt;

use super::{Headers, SiteId, demangle};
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
    /// The member of an archive that holds it.
    pub member: Option<String>,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

/// What tells a site from others of its file with the same symbol and offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// The file is one cubin.
    OnlyCubin,
    /// The index of its cubin among the entries of the file.
    Entry(usize),
    /// The file is PTX, and so many sites precede it on its line.
    OnPtxLine(usize),
}

impl Origin {
    pub fn entry(self) -> usize {
        match self {
            Self::Entry(index) => index,
            Self::OnlyCubin | Self::OnPtxLine(_) => 0,
        }
    }
}

impl Site {
    /// Makes the sites of one kernel, each from its text and its source lines, innermost first.
    /// Their IDs are still plain.
    pub(crate) fn maker(
        kernel: &str,
        arch: Arch,
        member: Option<&str>,
    ) -> impl FnMut(Origin, Offset, Precision, String, Vec<SourceLine>) -> Self {
        let (demangled, mut headers) = (demangle(kernel), Headers::default());
        move |origin, offset, precision, text, lines| {
            let user = lines.iter().find(|at| !headers.contains(&at.file));
            let (user_file, user_line) = user.map(|at| (at.file.clone(), at.line)).unzip();
            let mut lines = lines.into_iter();
            let (file, line) = lines.next().map(|own| (own.file, own.line)).unzip();
            let op = text.split(' ').find(|word| word.starts_with(char::is_alphabetic));
            Self {
                id: SiteId::plain(kernel, offset),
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
                member: member.map(Into::into),
                origin,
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

impl SourceLine {
    /// Whether it is in one of the toolkit's or the system's headers, by its path.
    pub fn is_in_header(&self) -> bool {
        Headers::default().contains(&self.file)
    }

    pub(crate) fn new(recorded_path: &str, line: u32) -> Self {
        Self { file: readable(recorded_path).into_owned(), line }
    }
}

/// nvcc records each byte of a path that is not ASCII as an escape, such as `\303`.
pub(super) fn readable(path: &str) -> Cow<'_, str> {
    if !path.contains('\\') {
        return path.into();
    }
    let (mut bytes, mut rest) = (Vec::new(), path.as_bytes());
    while let [first, after @ ..] = rest {
        let (byte, after) = match rest {
            [b'\\', a @ b'2'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, after)
            }
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = after;
    }
    String::from_utf8(bytes).map_or(path.into(), Cow::Owned)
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
