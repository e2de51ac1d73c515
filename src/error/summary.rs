//! Many refusals or faults, told in a screenful.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::isa::Arch;
use crate::rewrite::{Refusal, Remedy};
use crate::verify::Fault;

/// What keeps a whole library's worth of problems to a screenful.
const MOST_GROUPS: usize = 5;
const MOST_EXAMPLES: usize = 3;
const LONGEST_NAME: usize = 60;
const LONGEST_TEXT: usize = 200;

pub struct Refusals<'a>(pub &'a [Refusal]);

impl fmt::Display for Refusals<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0 {
            return write!(f, "{only}");
        }
        writeln!(f, "{} kernels cannot be split safely", self.0.len())?;
        let heading = |group: &[&Refusal]| {
            let Refusal { reason, advice, remedy, .. } = group[0];
            let archs: BTreeSet<_> = group.iter().map(|refusal| refusal.arch).collect();
            let archs: Vec<_> = archs.iter().map(Arch::to_string).collect();
            let mut heading = format!("({}) {}", archs.join(", "), shorten(reason, LONGEST_TEXT));
            let is_shared = group.iter().all(|refusal| refusal.advice == *advice);
            if is_shared && *remedy != Remedy::SkipKernel && advice.len() <= LONGEST_TEXT {
                heading += &format!("; {advice}");
            }
            heading
        };
        let example = |refusal: &Refusal| {
            let Refusal { kernel, arch, offset, instruction, .. } = refusal;
            format!("{}+{offset} ({arch}) `{instruction}`", shorten(kernel, LONGEST_NAME))
        };
        f.write_str(&summarise(self.0, |refusal| &refusal.reason, heading, example))
    }
}

pub struct Faults<'a>(pub &'a [Fault]);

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
    use crate::Error;
    use crate::isa::Offset;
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
            advice: "leave this kernel fused".into(),
            remedy: Remedy::SkipKernel,
        }
    }

    #[test]
    fn many_refusals_are_counted_by_reason_without_the_advice_that_fits_all() {
        let refusals = (0..500).map(|n| refusal(n, if n < 2 { "rare" } else { "common" }));
        let text = Error::Refused(refusals.collect()).to_string();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(
            lines[..2],
            ["500 kernels cannot be split safely", "  498 (sm_80, sm_90) common"]
        );
        assert!(lines[2].starts_with("    _ZNé") && lines[2].ends_with("é2+0x40 (sm_80) `JMX R6`"));
        assert_eq!(lines[5..7], ["    and 495 more", "  2 (sm_80, sm_90) rare"]);
        assert_eq!((text.matches("fused").count(), lines.len()), (0, 9));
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
