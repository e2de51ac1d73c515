//! Flips bits at random, and accounts for every flip that the verifier lets pass.

use unfuse::sass::Word;

use super::case::*;

/// Why a flip that passes does no harm, if that is known.
fn excuse(case: &Case, at: usize, bit: u32) -> Option<&'static str> {
    let sections = case.good.sections();
    let Some((name, bytes)) = sections.iter().find(|(_, bytes)| bytes.contains(&at)) else {
        return layout_excuse(case, at);
    };
    let position = at - bytes.start;
    match name.as_str() {
        _ if name.starts_with(".text.") => {
            code_excuse(case.good.code(name)[position / 16], 8 * (position % 16) as u32 + bit)
        }
        ".unfuse" => Some("the stamp"),
        ".shstrtab" if position >= case.original.section(name).len() => Some("the stamp"),
        ".nv.info" if case.good.0[at] >> bit & 1 == 0 => Some("more registers or stack"),
        ".debug_frame" => Some("a frame's rule moves among the halves, or within the padding"),
        ".debug_line" | ".nv_debug_line_sass" => Some("a row that no instruction has"),
        _ if name.starts_with(".nv.info.") && at == case.good.attribute(name, 0x1b) => {
            Some("another register limit")
        }
        _ => None,
    }
}

fn code_excuse(line: Line, bit: u32) -> Option<&'static str> {
    let is_half = ["FMUL", "FADD", "DMUL", "DADD"].into_iter().any(|operation| line.is(operation));
    let flipped = Line { word: Word(line.word.0 ^ 1 << bit), ..line };
    match () {
        _ if flipped.word.is_like(line.word) => Some("control bits that leave no hazard"),
        _ if is_half && flipped.text() == line.text() => Some("a profiler's tag"),
        _ if line.is("NOP") => Some("still a NOP"),
        _ if line.is("BRA") && line.control().stall == 0 => {
            Some("an unused jump for a function pointer")
        }
        _ => None,
    }
}

fn layout_excuse(case: &Case, at: usize) -> Option<&'static str> {
    let table = |offset: usize, count: usize, size: usize| {
        let start = case.good.u32(offset) as usize;
        let index = at.checked_sub(start)? / size;
        (index < case.good.u32(count) as usize & 0xffff).then_some((index, (at - start) % size))
    };
    match (table(0x28, 0x3c, 64), table(0x20, 0x38, 56)) {
        (Some((index, _)), _) if index == case.good.sections().len() => Some("the stamp"),
        (Some((_, 47)), _) => Some("more registers"),
        (Some((index, 24..32)), _)
            if case
                .good
                .sections()
                .get(index.wrapping_sub(1))
                .is_none_or(|section| section.1.is_empty()) =>
        {
            Some("the place of a section without bytes")
        }
        (Some((_, 32..40)), _) if at.abs_diff(case.good.section_header(".shstrtab")) < 64 => {
            Some("the stamp")
        }
        (_, Some((_, 8..16))) if case.good.u32(at - at % 8 + 24) == 0 => {
            Some("the place of an empty segment")
        }
        (None, None) if at >= 64 => Some("between sections"),
        _ => None,
    }
}

#[test]
fn only_harmless_flips_pass() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut excuses = std::collections::BTreeMap::new();
    let mut unexplained = Vec::new();
    for name in [
        "sm_70/divide",
        "sm_70/indirect",
        "sm_80/switch_table",
        "sm_90/rdc_caller",
        "sm_120/range_edges",
    ] {
        let case = Case::of(File::fixture(name), true);
        for _ in 0..1000 {
            let (at, bit) = (random.usize(..case.good.0.len()), random.u32(..8));
            let mut file = case.good.clone();
            file.0[at] ^= 1 << bit;
            if case.faults(&file).is_some_and(|faults| faults.is_empty()) {
                match excuse(&case, at, bit) {
                    Some(excuse) => *excuses.entry(excuse).or_insert(0) += 1,
                    None => unexplained.push(format!(
                        "{name}: bit {bit} of byte {at:#x} {:?}",
                        case.good.sections().iter().find(|s| s.1.contains(&at))
                    )),
                }
            }
        }
    }
    println!("{excuses:#?}");
    assert!(unexplained.is_empty(), "{unexplained:#?}");
}
