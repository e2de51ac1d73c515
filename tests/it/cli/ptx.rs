//! PTX gets the selection that the cubin gets. `containers::toolkit` asks ptxas about the same.

use super::{Folder, assert_says};

/// The PTX of a fatbin whose last entry that is, as a file of its own.
fn extract(folder: &Folder, fatbin: &str) -> String {
    let bytes = folder.read(fatbin);
    let number = |at: usize| u32::from_le_bytes(bytes[at..][..4].try_into().unwrap()) as usize;
    let entry = 16 + number(16 + 4) + number(16 + 8);
    let packed = &bytes[entry + number(entry + 4)..][..number(entry + 0x10)];
    let text = lz4::block::decompress(packed, Some(number(entry + 0x38) as i32)).unwrap();
    let text = String::from_utf8(text).unwrap().replace('\0', "");
    std::fs::write(folder.path(&format!("{fatbin}.ptx")), &text).unwrap();
    text
}

fn id_on(folder: &Folder, selection: &str, nth: usize) -> String {
    folder.listed(&format!("in {selection}"), "id")[nth].as_str().unwrap().to_owned()
}

#[test]
fn the_sine_stays_fused_in_the_cubin_and_in_its_ptx() {
    let folder = Folder::with("containers/far_sine.fatbin");
    let run = folder.succeed("split in -o out");
    assert_eq!(run.stderr, "");
    assert_says(&run.stdout, "Rewrote 1 PTX module");
    let (old, new) = (extract(&folder, "in"), extract(&folder, "out"));
    let changed: Vec<_> = old.lines().zip(new.lines()).filter(|(old, new)| old != new).collect();
    assert_eq!(changed.len(), 1, "{changed:?}");
    for file in ["in", "in.ptx"] {
        assert_eq!(folder.listed(file, "line"), [4]);
    }
    for file in ["out", "out.ptx"] {
        let left = folder.listed(&format!("{file} --keep none"), "line");
        assert!(left.len() > 5 && left.iter().all(|line| line == 3), "{file}");
    }
}

#[test]
fn lines_kernels_and_ids_reach_the_ptx() {
    let folder = Folder::with("containers/lines.fatbin");
    extract(&folder, "in");
    // Those of its `fma`. The sums of lines 12, 13, 15 and 16 are fused by ptxas.
    assert_eq!(folder.listed("in.ptx", "line"), [6, 4, 4, 18, 18, 23]);
    let one_of_two = id_on(&folder, "--line lines.cu:18", 0);
    let in_leaf = id_on(&folder, "--line lines.cu:6 --kernel second", 0);
    for (selection, left) in [
        ("--line lines.cu:18".to_owned(), &[6, 4, 4, 23][..]),
        ("--line lines.cu:14".into(), &[6, 4, 18, 18, 23]),
        ("--line lines.cu:5".into(), &[6, 18, 18, 23]),
        ("--keep lines.cu:15".into(), &[4]),
        ("--kernel second".into(), &[6, 4, 4, 18, 18]),
        (format!("--site {one_of_two}"), &[6, 4, 4, 18, 23]),
        (format!("--keep {one_of_two}"), &[18]),
        (format!("--keep {in_leaf}"), &[6]),
    ] {
        let line = format!("-o out {selection}");
        folder.succeed(&format!("split in {line}"));
        let text = extract(&folder, "out");
        assert_eq!(folder.listed("out.ptx", "line"), left, "{selection}");
        folder.succeed("verify in out");
        folder.succeed(&format!("split out {line}"));
        assert!(extract(&folder, "out") == text, "{selection}");
    }
}

#[test]
fn a_bare_file_takes_every_flag() {
    let folder = Folder::with("containers/forms.ptx");
    for (selection, split) in [
        ("--line forms.cu:7", 4),
        ("--keep forms.cu:7-8", 2),
        ("--kernel forms", 10),
        ("--kernel helper", 1),
        ("--site forms+0x1f@sm_100.2", 1),
        ("--keep forms+0x1e --arch sm_120", 10),
    ] {
        assert_eq!(folder.listed(&format!("in {selection}"), "id").len(), split, "{selection}");
        let report = folder.json(&format!("split in -o out {selection}"));
        assert_eq!([&report["split"], &report["kept"]], [split, 11 - split], "{selection}");
        assert_eq!(folder.listed("out", "id").len(), 11 - split, "{selection}");
        folder.succeed("verify in out");
    }
    assert_says(&folder.fail("list in --line forms.cu:9", 2), "the nearest: forms.cu:8");
}

#[test]
fn an_id_that_cannot_be_carried_over_is_refused_with_ways_that_work() {
    let folder = Folder::with("containers/lz4.fatbin");
    for flag in ["--site", "--keep"] {
        let id = id_on(&folder, "--kernel mix --arch sm_80", 0);
        let line = format!("split in -o out {flag} {id}");
        let message = folder.fail(&line, 3);
        assert_says(&message, "`--line`");
        for way in ["--arch sm_80", "--ptx keep", "--ptx drop"] {
            assert_says(&message, way);
            assert_eq!(folder.json(&format!("{line} {way}"))["ptx"]["rewritten"], 0);
        }
    }
}

#[test]
fn without_lines_ids_carry_over_if_they_are_all_of_a_kernels() {
    let folder = Folder::with("containers/lz4.fatbin");
    let id = id_on(&folder, "--kernel axpy --ops f64 --arch sm_70", 0);
    assert_eq!(folder.json(&format!("split in -o out --site {id}"))["ptx"]["split"], 1);
}
