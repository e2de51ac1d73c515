//! Moves code about without regard to its meaning, and checks that every record follows.

use std::path::PathBuf;

use super::*;
use crate::cubin::{AttributeId, Location};
use crate::files;
use crate::isa::Word;

/// Leaves every instruction where it is.
fn unmoved(code: &Code) -> NewCode {
    let count = code.words().len();
    let offsets = |count| (0..count).map(Offset::of).collect();
    let map = OffsetMap::new(offsets(count + 1), offsets(count), offsets(count));
    NewCode { code: code.id, bytes: code.bytes.to_vec(), map, registers: 0, extra_stack: 0 }
}

/// Copies each instruction but the first to a place after its successor, as a scheduler might sink
/// half of a site: `a b c d` becomes `a b c b d c d`, and one more `d` keeps the size aligned.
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
fn check_records_follow(path: &PathBuf, is_moved: impl Fn(CodeId) -> bool) {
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
            let expected: Vec<Location> = old_lines.locate(before.id, origin).collect();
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
