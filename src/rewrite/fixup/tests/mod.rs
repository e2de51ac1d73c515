//! Moves code about without regard to its meaning, and checks that every record follows.

mod toolkit;

use std::path::Path;

use super::*;
use crate::files;

/// Leaves every instruction where it is.
fn unmoved(code: &Code) -> NewCode {
    let count = code.words().len();
    let offsets = |count| (0..count).map(Offset::of).collect();
    let map = OffsetMap::new(offsets(count + 1), offsets(count), offsets(count));
    NewCode { code: code.id, bytes: code.bytes.to_vec(), map, registers: 0, extra_stack: 0 }
}

/// Puts a copy of each instruction after its successor, as a scheduler sinks half of a site:
/// `a b c d` becomes `a a b a c b d c`.
fn shuffled(code: &Code) -> NewCode {
    let words: Vec<_> = code.words().collect();
    let (mut entries, mut origins) = (Vec::new(), Vec::new());
    for index in 0..words.len() {
        entries.push(Offset::of(origins.len()));
        origins.extend([index, index.saturating_sub(1)].map(Offset::of));
    }
    let bytes = origins.iter().flat_map(|origin| words[origin.index()].to_bytes()).collect();
    let instrs = entries.clone();
    entries.push(Offset::of(origins.len()));
    NewCode { bytes, map: OffsetMap::new(entries, instrs, origins), ..unmoved(code) }
}

fn apply(cubin: &Cubin, new: Vec<NewCode>) -> Vec<u8> {
    let fixups = Fixups::of(cubin).unwrap();
    for new in &new {
        let code = &cubin.code()[new.code.index()];
        assert_eq!(fixups.check(code), Ok(()), "{}", code.name);
    }
    fixups.apply(new, &Stamp::new("all")).unwrap()
}

/// Shuffles the sections that `is_moved` picks, which doubles each of their offsets.
fn check_records_follow(path: &Path, is_moved: impl Fn(CodeId) -> bool) {
    println!("{}", path.display());
    let bytes = files::read(path);
    let old = Cubin::parse(&bytes).unwrap();
    let moved = old.code().iter().filter(|code| is_moved(code.id));
    let bytes = apply(&old, moved.map(shuffled).collect());
    let new = Cubin::parse(&bytes).unwrap();
    let scale = |code| if is_moved(code) { 2 } else { 1 };

    let (old_lines, new_lines) = (old.line_table().unwrap(), new.line_table().unwrap());
    for (before, after) in old.code().iter().zip(new.code()) {
        let scaled = |offset: Offset| Offset(offset.0 * scale(before.id));
        let named = before.named_instructions().map(|(id, offset)| (id, scaled(offset)));
        assert!(named.eq(after.named_instructions()));
        let functions = before.functions.iter().map(|f| (scaled(f.start), scaled(f.end)));
        assert!(functions.eq(after.functions.iter().map(|f| (f.start, f.end))));
        let tables = old.jump_table_entries(before).unwrap().iter();
        let tables = tables.map(|entry| (entry.section, entry.position, scaled(entry.target)));
        let found = new.jump_table_entries(after).unwrap().iter();
        assert!(tables.eq(found.map(|entry| (entry.section, entry.position, entry.target))));

        let map = if is_moved(before.id) { shuffled(before).map } else { unmoved(before).map };
        for (index, &origin) in map.origins().iter().enumerate() {
            let expected: Vec<_> = old_lines.locate(before.id, origin).collect();
            assert_eq!(new_lines.locate(after.id, Offset::of(index)).collect::<Vec<_>>(), expected);
        }
    }
    for (before, after) in old.sections().iter().zip(new.sections()) {
        assert!(
            after.header.sh_offset.get(object::LittleEndian) % after.alignment() == 0
                || after.bytes.is_empty()
        );
        for (was, is) in before.relocations.iter().zip(&after.relocations) {
            if let Some(code) = before.code() {
                assert_eq!(is.offset, was.offset * u64::from(scale(code)));
            }
            if let Some(code) = old.code_at(was.symbol) {
                assert_eq!(is.addend, was.addend * i64::from(scale(code.id)));
            }
        }
    }
    for (was, is) in old.frames().unwrap().iter().zip(new.frames().unwrap()) {
        let scale = scale(was.start.code);
        assert_eq!(
            (is.start.offset, is.length),
            (was.start.offset * scale, was.length * u64::from(scale))
        );
        let steps: Vec<_> = was.steps.iter().map(|step| step.to * scale).collect();
        assert_eq!(is.steps.iter().map(|step| step.to).collect::<Vec<_>>(), steps);
    }
    for (was, is) in old.live_ranges().unwrap().iter().zip(new.live_ranges().unwrap()) {
        assert_eq!(is.bounds, was.bounds.map(|bound| bound * scale(was.code)));
    }
    let units_referred_to = |cubin: &Cubin| -> Vec<_> {
        let programs = cubin.line_programs().unwrap();
        let unit_at = |target| programs[0].units.iter().position(|unit| unit.bytes.start == target);
        cubin.line_references().unwrap().iter().map(|r| unit_at(r.target as usize)).collect()
    };
    assert_eq!(units_referred_to(&new), units_referred_to(&old));
    assert_eq!(new.stamps().unwrap(), [Stamp::new("all")]);
}

#[test]
fn records_follow_the_code() {
    for path in files::all_fixtures() {
        check_records_follow(&path, |_| true);
        check_records_follow(&path, |code| code.index() % 2 == 1);
    }
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn records_follow_the_code_of_the_corpus() {
    files::corpus().iter().for_each(|path| check_records_follow(path, |_| true));
}

/// Gives `pick`, which two of three kernels call, more registers and a spill.
fn with_a_hungry_callee(name: &str, check: impl Fn(&Cubin, &Cubin)) {
    let bytes = files::fixture(name);
    let old = Cubin::parse(&bytes).unwrap();
    let hungry = NewCode { registers: 41, extra_stack: 16, ..unmoved(named(&old, "_Z4pickffj")) };
    check(&old, &Cubin::parse(&apply(&old, vec![hungry])).unwrap());
}

fn named<'c>(cubin: &'c Cubin, name: &str) -> &'c Code<'c> {
    cubin.code().iter().find(|code| code.name == name).unwrap()
}

#[test]
fn linked_kernels_get_what_their_callees_need() {
    with_a_hungry_callee("records/linked.cubin", |old, new| {
        let pick = named(new, "_Z4pickffj");
        assert_eq!((pick.registers, pick.header_registers), (41, Some(41)));
        assert_eq!(pick.frame_size, Some(8 + 16));
        for kernel in [named(new, "first"), named(new, "second")] {
            assert_eq!((kernel.registers, kernel.header_registers), (41, Some(24)));
            assert_eq!((kernel.frame_size, kernel.stack_size), (Some(0), Some(8 + 16)));
        }
        for name in ["alone", "_Z11square_plusILi1EEff"] {
            let facts = |code: &Code| (code.registers, code.frame_size, code.stack_size);
            assert_eq!(facts(named(new, name)), facts(named(old, name)));
        }
    });
}

#[test]
fn the_compilers_register_limit_is_raised_too() {
    let bytes = files::fixture("sm_70/launch_bounds.cubin");
    let old = Cubin::parse(&bytes).unwrap();
    let limited = old.code().iter().find(|code| code.max_registers < Some(200)).unwrap();
    let bytes = apply(&old, vec![NewCode { registers: 200, ..unmoved(limited) }]);
    let new = Cubin::parse(&bytes).unwrap();
    assert_eq!(new.code()[limited.id.index()].max_registers, Some(200));
}

#[test]
fn a_second_stamp_follows_the_first() {
    with_a_hungry_callee("records/linked_cuda13.cubin", |_, once| {
        let twice = Fixups::of(once).unwrap().apply(Vec::new(), &Stamp::new("--ops f64")).unwrap();
        let twice = Cubin::parse(&twice).unwrap();
        assert_eq!(twice.sections().len(), once.sections().len());
        assert_eq!(twice.stamps().unwrap(), [Stamp::new("all"), Stamp::new("--ops f64")]);
    });
}

/// Why the first section of a fixture cannot move once `old`, which occurs once, reads `new`.
fn objection(name: &str, old: &[u8], new: &[u8]) -> String {
    let mut bytes = files::fixture(name);
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, old).collect();
    let [place] = places[..] else { panic!("{} matches", places.len()) };
    bytes[place..][..new.len()].copy_from_slice(new);
    let cubin = Cubin::parse(&bytes).unwrap();
    Fixups::of(&cubin).unwrap().check(&cubin.code()[0]).unwrap_err().reason
}

#[test]
fn records_that_cannot_follow_are_named() {
    let (horner, exits) = ("sm_70/horner.cubin", [4, 0x1c]);
    assert!(objection(horner, &exits, &[4, 0xee]).contains("attribute 0xee"));
    assert!(objection(horner, &exits, &[4, 0x03]).contains("EIATTR_JUMPTABLE_RELOCS"));
    assert!(objection(horner, &[4, 0x2f, 8], &[4, 0xee]).contains("the file has attribute 0xee"));

    let bytes = files::fixture(horner);
    let cubin = Cubin::parse(&bytes).unwrap();
    let lines = cubin.section_named(".debug_line").unwrap().bytes;
    // The start address, which is all zeros, becomes 1.
    let start = cubin.line_programs().unwrap()[0].sequences[0].start_position;
    assert!(objection(horner, lines, &[&lines[..start], &[1]].concat()).contains("line table"));

    let bytes = files::fixture("sm_70/switch_table.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let (_, bank) = cubin.constant_banks(&cubin.code()[0]).find(|&(bank, _)| bank == 2).unwrap();
    assert!(objection("sm_70/switch_table.cubin", bank.bytes, &[1]).contains("jump table"));
}

#[test]
fn mercury_sections_before_an_ordinary_one_are_refused() {
    let mut bytes = files::fixture("sm_120/divide.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let table = cubin.file_header().e_shoff.get(object::LittleEndian) as usize;
    let last = table + 64 * (cubin.sections().len() - 1);
    // The top byte of the low word of its flags.
    bytes[last + 11] = 0;
    let cubin = Cubin::parse(&bytes).unwrap();
    let refusal = Fixups::of(&cubin).unwrap().check(&cubin.code()[0]).unwrap_err();
    assert!(refusal.reason.contains("Mercury"), "{refusal:?}");
}
