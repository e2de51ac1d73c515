//! The flags that choose sites.

use super::{Folder, assert_says};

/// Its four sites are at 0xc0, 0xe0, 0xf0 and 0x100, on lines 12 to 15.
const DOUBLE_WORD: &str = "sm_70/double_word.cubin";

#[test]
fn flags_narrow_one_another_and_widen_themselves() {
    let folder = Folder::with(DOUBLE_WORD);
    for (selection, lines) in [
        ("--line double_word.cu:15", &[15][..]),
        ("--line double_word.cu:13-14", &[13, 14]),
        ("--line double_word.cu:12 --line ./double_word.cu:15", &[12, 15]),
        ("--site k+0xe0 --site k+0x0100", &[13, 15]),
        ("--site k+0xe0 --site k+0x100 --line double_word.cu:14-20", &[15]),
        ("--keep double_word.cu:12 --keep k+0xf0", &[13, 15]),
        ("--kernel k --arch sm_70 --keep math", &[12, 13, 14, 15]),
        ("--site k+0xe0 --line double_word.cu:15", &[]),
        ("--ops f64", &[]),
    ] {
        assert_eq!(folder.listed(&format!("in {selection}"), "line"), lines, "{selection}");
        let report = folder.json(&format!("split in -o out {selection}"));
        assert_eq!(
            [&report["split"], &report["kept"]],
            [lines.len(), 4 - lines.len()],
            "{selection}"
        );
        let left = folder.listed("out", "line");
        assert!(
            left.len() == 4 - lines.len()
                && lines.iter().all(|line| !left.contains(&(*line).into()))
        );
    }
}

#[test]
fn a_name_that_is_not_there_is_an_error_with_the_nearest() {
    let folder = Folder::with(DOUBLE_WORD);
    for (selection, message) in [
        ("--kernel kk", "no kernel matches `kk`; the nearest: k"),
        ("--kernel k --kernel z*", "no kernel matches `z*`"),
        ("--arch sm_80", "no code for sm_80; it has code for sm_70"),
        ("--line double_word.cu:17", "the nearest: double_word.cu:15, double_word.cu:14"),
        ("--line word.cu:15", "the nearest: double_word.cu"),
        ("--keep double_word.cu:10", "the nearest: double_word.cu:12"),
        ("--site k+0xb0", "the nearest: k+0xc0"),
        ("--site k+0xc8", "no site at k+0xc8"),
        ("--keep q+0xc0", "nor a kernel of that mangled name; the nearest: k"),
        ("--site k+192", "SYMBOL+0xOFFSET"),
        ("--keep everything", "write `math`"),
        ("--ops f128", "f32, f64, f16"),
    ] {
        assert_says(&folder.fail(&format!("list in {selection}"), 2), message);
        assert_says(&folder.fail(&format!("split in -o out {selection}"), 2), message);
    }
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn lines_need_line_tables() {
    assert_says(
        &Folder::with("containers/stored.fatbin").fail("list in --line kernels.cu:3", 2),
        "-lineinfo",
    );
}

#[test]
fn an_id_names_its_site_whatever_the_precision() {
    let folder = Folder::with("containers/zstd.fatbin");
    let id = folder.listed("in --ops f64", "id").remove(0);
    assert_eq!(folder.listed(&format!("in --site {id}"), "op"), ["DFMA"]);
    assert!(folder.listed(&format!("in --site {id} --ops f32"), "op").is_empty());
}

#[test]
fn a_device_function_brings_what_it_calls() {
    let folder = Folder::with("sm_70/rdc_callee.cubin");
    let takes_leaf = |glob: &str| {
        folder.listed(&format!("in --kernel {glob}"), "kernel").contains(&"_Z8rdc_leafff".into())
    };
    assert!(takes_leaf("rdc_middle"));
    assert_eq!(folder.listed("in --kernel rdc_leaf", "demangled"), ["rdc_leaf(float, float)"; 2]);
}
