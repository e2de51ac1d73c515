//! `compare --truth`.

use super::*;

const TRUTH: &str = "unfuse compare --truth --json";

#[test]
fn a_program_learns_that_splitting_loses_its_error_terms() {
    let shop = with_app();
    let found = shop.report(&format!("{TRUTH} --html page -- ./app k launches=3 errors"), 0);
    assert_eq!([&found["device"], &found["truth"]["nearer"]], ["cpu", "fused"]);
    assert_eq!(lines(&found["truth"]), [0; 0]);
    assert!(has_note(&found, "wanted_residual.cu:10 computes the rounding error"));
    assert!(text(&shop.read("page")).contains("Correct bits, split"));
}

#[test]
fn a_variant_that_hangs_has_no_truth() {
    let found = with_app().report(&format!("{TRUTH} --timeout 2 -- ./app k wait"), 0);
    assert!(found.get("truth").is_none() && has_note(&found, "one did not finish"));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_programs_get_the_verdicts_of_their_models() {
    let shop = Workshop::new();
    for (name, arch, nearer, line) in [
        ("attention_scale", "sm_70", "split", Some(36)),
        ("attention_scale", "sm_90", "split", Some(36)),
        ("complex_power", "sm_80", "split", Some(25)),
        ("mhd_transverse", "sm_80", "split", Some(19)),
        ("membrane_grid", "sm_80", "neither", None),
        ("rope_half2", "sm_80", "neither", Some(18)),
        ("texture_warp", "sm_80", "neither", Some(17)),
    ] {
        shop.sh(&format!("nvcc -arch={arch} -lineinfo $C/programs/{name}.cu -o app"));
        let truth = &shop.report(&format!("{TRUTH} -- ./app"), 0)["truth"];
        assert_eq!(truth["nearer"], nearer, "{name}");
        assert!(line.is_none_or(|line| lines(truth)[0] == line), "{name}: {truth}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn shadows_follow_copies_on_the_device_and_not_what_the_host_writes() {
    let shop = Workshop::new();
    shop.sh("nvcc -arch=sm_80 -lineinfo $T/carried.cu -o app");
    let truth = &shop.report(&format!("{TRUTH} -- ./app"), 0)["truth"];
    let mut found = lines(truth);
    found.sort_unstable();
    assert_eq!(found, [8, 10, 11], "{truth}");
    let counts = truth["lines"].as_array().unwrap().iter().map(|own| own["values"].as_u64());
    assert!(counts.into_iter().all(|own| (16..=32).contains(&own.unwrap())), "{truth}");
}
