//! What `split` and `verify` report.

use unfuse::sass::{self, Target, Word};

use super::{Folder, assert_says};
use crate::files::fixture_path;

#[test]
fn the_report_accounts_for_every_fused_instruction() {
    let folder = Folder::with("sm_70/divide.cubin");
    let count = |arguments| folder.listed(arguments, "id").len();
    let (floats, doubles) = (count("in --ops f32 --keep none"), count("in --ops f64 --keep none"));

    // The source has six fmaf.
    let report = folder.json("split in -o out --ops f32");
    assert_eq!([&report["split"], &report["kept"]], [6, floats + doubles - 6]);
    assert_eq!([&report["fused"]["math"], &report["fused"]["f64"]], [floats - 6, doubles]);
    assert_eq!(count("out --ops f32 --keep none"), floats - 6);
    for key in ["name", "arch", "split", "kept", "registers_before", "registers_after", "spills"] {
        assert!(report["kernels"][0].get(key).is_some(), "{key}");
    }

    let run = folder.succeed("split in -o out --keep none");
    assert_says(&run.stdout, &format!("Split {} sites in 1 kernel, verified.", floats + doubles));
    assert_says(&run.stdout, "No fused multiply-add remains.");
    assert_eq!(run.stderr, "");
}

#[test]
fn the_same_selection_again_changes_nothing() {
    let folder = Folder::with("sm_70/double_word.cubin");
    for (first, again) in [
        ("", "--ops f16,f32,f64 --keep math"),
        ("--site k+0xc0", "--site k+0x00c0"),
        ("--keep k+0x100", "--keep k+0x100"),
        (
            "--line double_word.cu:15 --line double_word.cu:12",
            "--line double_word.cu:12 --line double_word.cu:15",
        ),
    ] {
        folder.succeed(&format!("split in -o once {first}"));
        assert_says(
            &folder.succeed(&format!("split once -o twice {again}")).stderr,
            "already split",
        );
        assert!(folder.read("once") == folder.read("twice"), "{first}");
        assert!(folder.listed(&format!("once {again}"), "id").is_empty());
    }
}

#[test]
fn another_selection_splits_more() {
    let folder = Folder::with("sm_70/double_word.cubin");
    folder.succeed("split in -o once --line double_word.cu:12");
    assert_eq!(folder.json("split once -o twice")["split"], 3);
    let id = folder.listed("once", "id").remove(0);
    assert_says(
        &folder.succeed(&format!("split once -o twice --site {id}")).stderr,
        "moved its code",
    );
}

#[test]
fn nothing_to_split_is_a_copy_and_a_note() {
    let folder = Folder::with("sm_70/double_word.cubin");
    assert_says(&folder.succeed("split in -o out --ops f16").stderr, "nothing to split");
    assert!(folder.read("in") == folder.read("out"));
}

#[test]
fn where_all_sites_are_maths_that_is_the_reason_given() {
    let folder = Folder::with("containers/far_sine.fatbin");
    let line = "split in -o out --line far_sine.cu:3";
    assert_says(&folder.succeed(line).stderr, "only `--keep none` splits");
    assert!(folder.read("in") == folder.read("out"));
    assert!(folder.json(&format!("{line} --keep none"))["split"].as_u64() > Some(0));
}

/// The default that it was split with took every FFMA, and no DFMA.
#[test]
fn a_stamp_of_the_first_release_keeps_its_meaning() {
    let folder = Folder::with("containers/stamped.fatbin");
    assert_says(&folder.succeed("split in -o out --ops f32 --keep none").stderr, "already split");
    assert!(folder.read("in") == folder.read("out"));
    for other in ["", "--ops f32", "--keep none"] {
        assert!(!folder.succeed(&format!("split in -o out {other}")).stderr.contains("already"));
    }
    std::fs::copy(fixture_path("containers/far_sine.fatbin"), folder.path("original")).unwrap();
    folder.succeed("verify original in");
}

#[test]
fn mercury_targets_are_called_experimental() {
    let note = |fixture| Folder::with(fixture).succeed("split in -o out").stderr;
    assert_says(&note("sm_120/range_edges.cubin"), "sm_120 is experimental");
    assert_eq!(note("sm_90/range_edges.cubin"), "");
}

#[test]
fn embedded_ptx_is_split_dropped_or_reported() {
    let folder = Folder::with("containers/lz4.fatbin");
    for (flags, rewritten, dropped, uncovered) in
        [("", 1, 0, 0), ("--ptx drop", 0, 1, 0), ("--keep none", 1, 0, 0), ("--ptx keep", 0, 0, 1)]
    {
        let report = folder.json(&format!("split in -o out {flags}"));
        assert_eq!(
            [&report["ptx"]["rewritten"], &report["ptx"]["dropped"]],
            [rewritten, dropped],
            "{flags}"
        );
        assert_eq!(report["uncovered"].as_array().unwrap().len(), uncovered, "{flags}");
        assert_eq!(folder.json("verify in out")["dropped"], dropped);
    }
}

#[test]
fn what_stays_fused_in_a_ptx_file_is_counted_by_reason() {
    const PTX: &str = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry k() {
        .reg .f32 x; .reg .f64 y;
        fma.rn.f32 x, x, x, x;
        fma.rn.f64 y, y, y, y;
        ret;\n}\n";
    let folder = Folder::with("containers/forms.ptx");
    std::fs::write(folder.path("in"), PTX).unwrap();
    for (line, split) in [("split in -o out --ops f32", 1), ("split out -o again --ops f32", 0)] {
        let report = folder.json(line);
        let counts = [
            &report["split"],
            &report["kept"],
            &report["fused"]["f64"],
            &report["fused"]["unselected"],
        ];
        assert_eq!(counts, [split, 1, 1, 0], "{line}");
    }
}

#[test]
fn code_that_is_not_covered_is_named() {
    let run = Folder::with("containers/uncovered.fatbin").succeed("split in -o out");
    assert_says(&run.stderr, "(1 for sm_52)");
    assert_says(&run.stderr, "not covered: LTO-IR");
    assert!(!run.stdout.contains("remains."));
}

#[test]
fn verify_exits_with_one_on_a_fault() {
    let folder = Folder::with("sm_70/double_word.cubin");
    folder.succeed("split in -o out");
    assert_says(&folder.succeed("verify in out").stdout, "No faults");

    let (mut bytes, target) = (folder.read("in"), Target::of("sm_70".parse().unwrap()).unwrap());
    let is_site = |word| sass::text(word, target).as_deref() == Some("FFMA R9, R0, -R5, R7");
    let site = bytes.as_chunks_mut().0.iter_mut().find(|word| is_site(Word::from_bytes(**word)));
    let site = site.unwrap();
    let positive = sass::assemble("FFMA R9, R0, R5, R7", target, Some(Word::from_bytes(*site)));
    *site = positive.unwrap().to_bytes();
    std::fs::write(folder.path("wrong"), bytes).unwrap();
    let run = folder.run("verify in wrong --json");
    assert_eq!(run.status, 1);
    let fault = &serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["faults"][0];
    assert_eq!([&fault["kernel"], &fault["kind"]], ["k", "value"]);
    assert!(fault["offset"].is_u64() && fault["message"].is_string());
}

#[test]
fn the_output_is_the_same_at_any_number_of_threads() {
    let folder = Folder::with("containers/lz4.fatbin");
    folder.succeed("split in -o one --jobs 1");
    folder.succeed("split in -o five --jobs 5");
    assert!(folder.read("one") == folder.read("five"));
}
