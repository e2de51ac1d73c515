//! Damage to what the rest of the file says about the code.

use unfuse::FaultKind::{self, Attribute, DebugInfo, Layout, Registers, Relocation, Symbol};

use super::case::*;

const REGCOUNT: u8 = 0x2f;
const SYMBOL: usize = 24;

/// Puts back each 32 bits of a section that the split has changed, one at a time.
#[track_caller]
fn names_each_stale_word(case: &Case, section: &str, kinds: &[FaultKind]) {
    let (old, new) = (case.original.section(section), case.good.section(section));
    let changed = old.zip(new).filter(|&(was, now)| case.original.0[was] != case.good.0[now]);
    let changed: Vec<_> = changed.collect();
    assert!(!changed.is_empty(), "{section} has not changed");
    for (was, now) in changed {
        let mut file = case.good.clone();
        file.0[now] = case.original.0[was];
        // A symbol that reaches past its section is refused by the reader already.
        let Some(faults) = case.faults(&file) else { continue };
        assert!(
            faults.iter().any(|fault| kinds.contains(&fault.kind)),
            "{section}, {now:#x}: {faults:#?}"
        );
    }
}

#[test]
fn an_attribute_is_stale() {
    for name in
        ["sm_70/warp_sync", "sm_70/atomics", "sm_70/printf", "sm_80/collective", "sm_90/collective"]
    {
        names_each_stale_word(&Case::plain(name), ".nv.info.", &[Attribute]);
    }
    let kinds = [Attribute, FaultKind::ControlFlow];
    names_each_stale_word(&Case::plain("sm_70/switch_table"), ".nv.info.", &kinds);
}

#[test]
fn an_attribute_without_offsets_has_changed() {
    let case = Case::plain("sm_70/launch_bounds");
    let (max_threads, parameter) = (0x05, 0x17);
    case.names_added(Attribute, case.good.attribute(".nv.info.", max_threads), -32);
    case.names_added(Attribute, case.good.attribute(".nv.info.", parameter) + 4, 1 << 18);
}

#[test]
fn a_symbol_is_stale() {
    for name in ["sm_70/divide", "sm_90/noinline", "records/linked"] {
        names_each_stale_word(&Case::plain(name), ".symtab", &[Symbol]);
    }
    let case = Case::plain("sm_70/horner");
    case.names_added(Symbol, case.good.section(".symtab").start + SYMBOL + 8, 4);
}

#[test]
fn a_relocation_is_stale() {
    names_each_stale_word(&Case::plain("sm_70/rdc_caller"), ".rela.text.", &[Relocation]);
    names_each_stale_word(&Case::plain("sm_90/rdc_caller"), ".rela.text.", &[Relocation]);
    names_each_stale_word(&Case::plain("sm_90/divide"), ".rela.debug_frame", &[Relocation]);
    names_each_stale_word(&Case::plain("records/object_debug"), ".debug_loc", &[Relocation]);
}

#[test]
fn the_relocation_of_a_constant_is_on_the_wrong_half() {
    let case = Case::plain("sm_70/rdc_constant");
    let code = case.good.code(".text.");
    let (table, size) = case
        .good
        .sections()
        .into_iter()
        .find_map(|(name, bytes)| {
            let size = [(".rel.text.", 16), (".rela.text.", 24)]
                .into_iter()
                .find(|(prefix, _)| name.starts_with(prefix))?
                .1;
            Some((bytes, size)).filter(|(bytes, _)| !bytes.is_empty())
        })
        .unwrap();
    for record in table.step_by(size) {
        let is_multiply = code[case.good.u32(record) as usize / 16].is("FMUL");
        case.names_added(Relocation, record, if is_multiply { 16 } else { -16 });
    }
}

#[test]
fn debug_information_is_stale() {
    names_each_stale_word(&Case::plain("sm_70/horner"), ".debug_frame", &[DebugInfo]);
    names_each_stale_word(&Case::plain("sm_70/divide"), ".debug_frame", &[DebugInfo, Relocation]);
    let case = Case::plain("records/object_debug");
    let section = ".nv_debug_info_reg_sass";
    let mut file = case.good.clone();
    file.0[case.good.section(section)]
        .copy_from_slice(&case.original.0[case.original.section(section)]);
    case.names(DebugInfo, &file);
}

#[test]
fn a_line_table_does_not_follow_an_instruction() {
    let case = Case::of(File::fixture("sm_70/sgemm"), true);
    let is_free = |code: &[Line]| {
        code[0].is("FMUL") && code[1].is("FMUL") && are_independent(code[0], code[1])
    };
    case.names_each(DebugInfo, is_free, |code| code.swap(0, 1));
}

#[test]
fn the_register_count_is_too_low_or_too_high() {
    for name in ["sm_70/printf", "sm_90/horner"] {
        let case = Case::plain(name);
        case.names_added(Registers, case.good.attribute(".nv.info", REGCOUNT) + 4, -1);
        let top = u64::from(case.good.u32(case.good.attribute(".nv.info", REGCOUNT) + 4)) - 2;
        case.names_each(Registers, is_pair, |code| use_for_product(top)(code));
    }
    let case = Case::plain("sm_70/horner");
    case.names_added(Registers, case.good.section_header(".text.") + 44, -1 << 24);
    for name in ["sm_70/launch_bounds", "sm_90/setmaxnreg"] {
        let case = Case::plain(name);
        case.names_added(Registers, case.good.attribute(".nv.info", REGCOUNT) + 4, 1);
    }
}

#[test]
fn a_product_lies_above_what_setmaxnreg_leaves() {
    let case = Case::plain("sm_90/setmaxnreg");
    let names = |at: &usize| {
        let file = case.edited(|code| use_for_product(100)(&mut code[*at..]));
        case.faults(&file).unwrap().iter().any(|fault| fault.kind == Registers)
    };
    // One branch of the kernel runs with 40 registers and the other with 232.
    let (low, high): (Vec<_>, Vec<_>) = case.places(is_pair).into_iter().partition(names);
    assert!(!low.is_empty() && !high.is_empty());
}

#[test]
fn a_linked_kernel_lacks_the_registers_of_its_callee() {
    let case = Case::plain("records/linked");
    let texts = case.good.sections().into_iter().filter(|(name, _)| name.starts_with(".text._Z"));
    let is_split = |name: &String| case.good.code(name).windows(2).any(is_pair);
    let callee = texts.map(|(name, _)| name).find(is_split).unwrap();
    let mut file = case.good.clone();
    file.edit_code(&callee, |code| {
        let at = code.windows(2).position(is_pair).unwrap();
        use_for_product(200)(&mut code[at..]);
    });
    let faults = case.faults(&file).unwrap();
    assert!(
        faults.iter().any(|fault| fault.kind == Registers && !callee.ends_with(&fault.kernel)),
        "{faults:#?}"
    );
}

#[test]
fn the_layout_is_wrong() {
    let case = Case::plain("sm_80/horner");
    let (segments, flags) = (case.good.u32(0x20) as usize, 0x30);
    case.names_added(Layout, flags, 1 << 16);
    // The second segment loads the constants and then the code.
    let [permissions, file_size, memory_size] = [4, 32, 40].map(|field| segments + 56 + field);
    case.names_added(Layout, permissions, -1);
    case.names_added(Layout, memory_size, 128);
    let mut file = case.good.clone();
    let code = case.good.section(".text.").len() as i32;
    [file_size, memory_size].into_iter().for_each(|at| file.add(at, -code));
    case.names(Layout, &file);
    case.names_added(Layout, case.good.section_header(".text.") + 8, 1 << 20);
    case.names_added(Layout, case.good.section(".nv.constant0").start, 1);
    let case = Case::plain("sm_70/divide");
    case.names_added(Layout, case.good.section(".nv.constant0").end - 4, 1);
    case.names(Layout, &File::fixture("sm_80/divide"));
    case.names(Layout, &File::fixture("sm_70/divide").without_lines());
}

#[test]
fn stale_mercury_sections_or_their_flag_remain() {
    let flags = 0x30;
    for name in ["sm_100/divide", "sm_120/switch_table"] {
        let case = Case::plain(name);
        for by in [-2, 2, -4] {
            case.names_added(Layout, flags, by);
        }
        // A longer stall is a right change of the code, but for what else the file holds.
        let mut stale = case.original.clone();
        stale.edit_code(".text.", |code| code[0] = code[0].stalling(15));
        case.names(Layout, &stale);
        stale.add(flags, 2);
        case.names(Layout, &stale);
        let count = stale.sections().iter().position(|(name, _)| name.contains("merc")).unwrap();
        stale.0[0x3c] = count as u8 + 1;
        case.accepts(&stale);
        stale.0[0x3c] -= 1;
        assert_ne!(case.faults(&stale), Some(Vec::new()));
    }
}

#[test]
fn the_padding_is_cut() {
    let case = Case::plain("sm_80/horner");
    for by in [-16, -128] {
        let mut file = case.good.clone();
        let size = case.good.section(".text.").len() as u32;
        file.add(case.good.section_header(".text.") + 32, by);
        let sizes = case.good.section(".symtab").step_by(SYMBOL).map(|symbol| symbol + 16);
        sizes.filter(|&at| case.good.u32(at) == size).for_each(|at| file.add(at, by));
        case.names(Layout, &file);
    }
}
