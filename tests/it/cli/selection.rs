//! The flags that choose sites.

use serde_json::json;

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
        ("--ops f128", "f32, f64 and f16"),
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

#[test]
fn precisions_are_read_as_people_type_them() {
    let folder = Folder::with("containers/lines.fatbin");
    let listed = |ops: &str| folder.listed(&format!("in --ops {ops}"), "id");
    assert_eq!(listed("'f32, f64'"), listed("float"));
    assert_eq!(listed("half,Double"), listed("bf16"));
    assert_eq!([listed("f16").len(), listed("double").len()], [1, 0]);
}

#[test]
fn an_id_names_its_site_in_the_maths_library_too() {
    let folder = Folder::with("sm_70/divide.cubin");
    for keep in ["", "--keep math"] {
        let selection = format!("in --site divide+0x100 {keep}");
        assert_eq!(folder.listed(&selection, "math"), ["division"]);
        assert_eq!(folder.json(&format!("split {selection} -o out"))["split"], 1);
    }
}

/// Its fatbins are for sm_86 and sm_89; for sm_86; and for sm_70 with PTX. The kernel in the Nth
/// adds N.
#[test]
fn a_gpu_takes_from_each_fatbin_what_it_would_load() {
    let folder = Folder::with("containers/gpus.fatbin");
    for (gpus, archs, ptx) in [
        ("sm_89", &["sm_89", "sm_86"][..], 1),
        ("8.6", &["sm_86", "sm_86"], 1),
        ("sm_75", &["sm_70"], 0),
        ("sm75 --arch compute_89", &["sm_89", "sm_86", "sm_70"], 1),
        ("sm_80", &[], 1),
        ("sm_87", &[], 1),
        ("sm_72", &[], 1),
        ("12.0a", &[], 1),
    ] {
        assert_eq!(folder.listed(&format!("in --arch {gpus}"), "arch"), archs, "{gpus}");
        let report = folder.json(&format!("split in -o out --arch {gpus}"));
        assert_eq!(
            json!([report["split"], report["ptx"]["split"]]),
            json!([archs.len(), ptx]),
            "{gpus}"
        );
        assert_eq!(folder.listed("out", "id").len(), 4 - archs.len());
    }
    assert_says(&folder.succeed("split in -o out --arch 8.7").stderr, "add `--arch sm_86`");
    assert_says(&folder.fail("list in --arch sm_61", 2), "it has code for sm_70, sm_86, sm_89");
}

#[test]
fn a_bare_cubin_serves_the_gpus_that_it_runs_on() {
    let folder = Folder::with("sm_80/double_word.cubin");
    assert_eq!(folder.listed("in --arch sm_89", "id").len(), 4);
    for gpu in ["sm_75", "sm_87", "sm_90"] {
        assert_says(&folder.fail(&format!("list in --arch {gpu}"), 2), "no code for");
    }
}

#[test]
fn a_gpu_that_cannot_load_the_split_cubin_gets_split_ptx_or_a_refusal() {
    let folder = Folder::with("containers/family.fatbin");
    for (gpu, ptx) in [("sm_100", 0), ("sm_103", 1)] {
        let report = folder.json(&format!("split in -o out --arch {gpu}"));
        assert_eq!([&report["split"], &report["ptx"]["split"]], [1, ptx], "{gpu}");
    }
    let folder = Folder::with("sm_100/range_edges.cubin");
    assert_says(&folder.fail("split in -o out --arch sm_103", 3), "`-arch=sm_103`");
    assert_eq!(folder.json("split in -o out --arch sm_103 --skip-unsupported")["split"], 0);
    assert!(folder.read("in") == folder.read("out"));
    Folder::with("sm_120/range_edges.cubin").succeed("split in -o out --arch sm_121");
}
