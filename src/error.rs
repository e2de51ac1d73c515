//! The ways in which a job can fail.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::isa::{Arch, Offset};
use crate::verify::Fault;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is unreadable or damaged, the request makes no sense for it, or a kernel faulted.
    #[error("{0}")]
    Input(String),
    /// The input as a whole is valid, but of a kind that cannot be handled safely.
    #[error("{0}")]
    Unsupported(String),
    /// These kernels are valid, but no rewrite of them could be proved right.
    #[error("{}", Refusals(.0))]
    Refused(Vec<Refusal>),
    /// Our own output failed verification, and was thrown away.
    #[error("the rewritten code failed verification, so the input is damaged or unfuse has a bug:\n{}", Faults(.0))]
    Unverified(Vec<Fault>),
}

impl Error {
    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::Input(message.to_string())
    }

    /// Says which file, or which part of one, the error is about.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Unsupported(message) => Self::Unsupported(format!("{place}: {message}")),
            named @ (Self::Refused(_) | Self::Unverified(_)) => named,
        }
    }
}

/// Why one kernel cannot be rewritten safely.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The mangled name.
    pub kernel: String,
    pub arch: Arch,
    pub offset: Offset,
    /// The instruction at `offset`, as text.
    pub instruction: String,
    pub reason: String,
    /// What the user can try.
    pub advice: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, arch, offset, instruction, reason, advice } = self;
        write!(f, "{kernel}+{offset} ({arch}) `{instruction}`: {reason}; {advice}")
    }
}

/// What keeps a whole library's worth of problems to a screenful.
const MOST_GROUPS: usize = 5;
const MOST_EXAMPLES: usize = 3;
const LONGEST_NAME: usize = 60;
const LONGEST_TEXT: usize = 200;

struct Refusals<'a>(&'a [Refusal]);

impl fmt::Display for Refusals<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SKIP: &str = "--skip-unsupported";
        if let [only] = self.0 {
            return write!(f, "{only}");
        }
        writeln!(f, "{} kernels cannot be split safely", self.0.len())?;
        let heading = |group: &[&Refusal]| {
            let Refusal { reason, advice, .. } = group[0];
            let archs: BTreeSet<_> = group.iter().map(|refusal| refusal.arch).collect();
            let archs: Vec<_> = archs.iter().map(Arch::to_string).collect();
            let mut heading = format!("({}) {}", archs.join(", "), shorten(reason, LONGEST_TEXT));
            let is_shared = group.iter().all(|refusal| refusal.advice == *advice);
            if is_shared && !advice.contains(SKIP) && advice.len() <= LONGEST_TEXT {
                heading += &format!("; {advice}");
            }
            heading
        };
        let example = |refusal: &Refusal| {
            let Refusal { kernel, arch, offset, instruction, .. } = refusal;
            format!("{}+{offset} ({arch}) `{instruction}`", shorten(kernel, LONGEST_NAME))
        };
        let summary = summarise(self.0, |refusal| &refusal.reason, heading, example);
        write!(f, "{summary}\n{SKIP} leaves them fused, and with --json lists them all")
    }
}

struct Faults<'a>(&'a [Fault]);

impl fmt::Display for Faults<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0 {
            return write!(f, "{only}");
        }
        let example = |Fault { kernel, offset, message, .. }: &Fault| {
            let kernel = shorten(kernel, LONGEST_NAME);
            format!("{kernel}+{offset}: {}", shorten(message, LONGEST_TEXT))
        };
        let heading = |group: &[&Fault]| format!("of the kind `{}`", group[0].kind);
        f.write_str(&summarise(self.0, |fault| fault.kind, heading, example))
    }
}

/// The largest groups of items, each with its count and its first few.
fn summarise<'a, T, K: Ord>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
    heading: impl Fn(&[&T]) -> String,
    example: impl Fn(&T) -> String,
) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    items.iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut lines = Vec::new();
    for group in groups.iter().take(MOST_GROUPS) {
        lines.push(format!("  {} {}", group.len(), heading(group)));
        lines.extend(group.iter().take(MOST_EXAMPLES).map(|item| format!("    {}", example(item))));
        if group.len() > MOST_EXAMPLES {
            lines.push(format!("    and {} more", group.len() - MOST_EXAMPLES));
        }
    }
    let others: usize = groups.iter().skip(MOST_GROUPS).map(Vec::len).sum();
    if others > 0 {
        lines.push(format!("  {others} for other reasons"));
    }
    lines.join("\n")
}

/// Cuts out the middle, since long names mostly differ in their ends.
fn shorten(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(longest * 2 / 3)];
    format!("{head}...{}", &text[text.ceil_char_boundary(text.len() - longest / 3)..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::FaultKind;

    fn long_name(number: usize) -> String {
        format!("_ZN{}{number}", "é".repeat(1000))
    }

    fn refusal(number: usize, reason: &str) -> Refusal {
        Refusal {
            kernel: long_name(number),
            arch: Arch::sm([80, 90][number % 2]),
            offset: Offset(0x40),
            instruction: "JMX R6".into(),
            reason: reason.into(),
            advice: "--skip-unsupported leaves this kernel fused".into(),
        }
    }

    #[test]
    fn many_refusals_are_counted_by_reason_with_the_advice_once() {
        let refusals = (0..500).map(|n| refusal(n, if n < 2 { "rare" } else { "common" }));
        let text = Error::Refused(refusals.collect()).to_string();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(
            lines[..2],
            ["500 kernels cannot be split safely", "  498 (sm_80, sm_90) common"]
        );
        assert!(lines[2].starts_with("    _ZNé") && lines[2].ends_with("é2+0x40 (sm_80) `JMX R6`"));
        assert_eq!(lines[5..7], ["    and 495 more", "  2 (sm_80, sm_90) rare"]);
        assert_eq!((text.matches("--skip-unsupported").count(), lines.len()), (1, 10));
        assert!(text.len() < 1000, "{text}");
    }

    #[test]
    fn many_reasons_are_cut_short_and_one_refusal_is_whole() {
        let refusals = (0..500).map(|n| refusal(n, &long_name(n)));
        let text = Error::Refused(refusals.collect()).to_string();
        assert!(text.len() < 2000 && text.contains("495 for other reasons"), "{text}");
        assert!(Error::Refused(vec![refusal(7, "why")]).to_string().starts_with(&long_name(7)));
    }

    #[test]
    fn many_faults_are_counted_by_kind() {
        let fault = |n| {
            let kind = if n == 0 { FaultKind::Value } else { FaultKind::Latency };
            Fault { kernel: long_name(n), offset: Offset(0), kind, message: long_name(n) }
        };
        let text = Error::Unverified((0..500).map(fault).collect()).to_string();
        assert!(
            text.contains("499 of the kind `latency`") && text.contains("1 of the kind `value`")
        );
        assert!(text.len() < 2000, "{text}");
    }
}
