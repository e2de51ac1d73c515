//! `compare` and `bisect`: what counts as a difference, and what as evidence.

use serde_json::json;

use super::*;

const COMPARE: &str = "unfuse compare --device cpu --json";
const BISECT: &str = "unfuse bisect --device cpu --json";

#[test]
fn the_first_launch_that_parts_is_named_with_its_buffer() {
    let shop = with_app();
    let found =
        shop.report(&format!("{COMPARE} --html page -- ./app k launches=4 errors '<b>'"), 0);
    assert_eq!([&found["verdict"], &found["device"]], ["different", "cpu"]);
    assert_eq!((&found["launches"], &found["output_differs"]), (&json!(4), &json!(true)));
    let first = &found["first_difference"];
    assert_eq!(
        (&first["launch"], &first["kernel"], &first["buffer"]),
        (&json!(4), &json!("k"), &json!("argument 1"))
    );
    let difference = &found["differences"][0];
    assert_eq!(printed_pair(difference["fused"].as_str().unwrap()), fused_line(1.0));
    assert_eq!(difference["change"], "zero_when_split");
    let page = text(&shop.read("page"));
    assert!(
        page.contains("<title>launch 4:") && page.contains("&lt;b&gt;") && !page.contains("<b>")
    );
}

#[test]
fn launches_that_cannot_differ_are_replayed_and_convict_nothing() {
    let shop = with_app();
    let program = "./app k errors copier=$C/emu/speed.sm_80.cubin";
    let found = shop.report(&format!("{BISECT} -- {program}"), 0);
    assert_eq!((lines(&found), &found["rest_changes"]), (vec![10], &json!(false)));
    assert_eq!(
        found["culprits"].as_array().unwrap().iter().find(|site| site["kernel"] != "k"),
        None
    );
    assert!(found["replayed_launches"].as_u64().unwrap() >= 2, "{found}");
    let printed = found["program"]["differences"][0]["fused"].as_str().unwrap();
    assert_eq!(printed_pair(printed), fused_line(1.0));
}

#[test]
fn one_thread_is_enough() {
    let script = format!("UNFUSE_CACHE_MB=0 timeout 120 {BISECT} --jobs=1 -- ./app k errors");
    assert_eq!(lines(&with_app().report(&script, 0)), [10]);
}

#[test]
fn a_printed_time_is_noise() {
    let shop = with_app();
    let found = shop.report(&format!("{COMPARE} -- ./app k time products"), 0);
    assert_eq!((&found["verdict"], &found["output_differs"]), (&json!("different"), &json!(false)));
    assert_eq!(
        shop.report(&format!("{COMPARE} -- ./app k time errors exact"), 0)["verdict"],
        "same"
    );
    assert_eq!(shop.report(&format!("{BISECT} -- ./app k time products"), 0)["verdict"], "same");
    assert_eq!(lines(&shop.report(&format!("{BISECT} -- ./app k time errors"), 0)), [10]);
}

#[test]
fn a_tolerance_applies_to_printed_numbers_and_to_memory() {
    let shop = with_app();
    for (flags, habit, status) in [
        ("--atol 1e-5", "errors", 0),
        ("--atol 1e-12", "errors", 1),
        ("--atol 1e-12", "products", 1),
        ("--max-ulp 0", "exact", 0),
    ] {
        let found = shop.report(&format!("{COMPARE} {flags} -- ./app k {habit}"), status);
        assert_eq!(found["verdict"], ["same", "different"][status as usize]);
    }
}

#[test]
fn a_run_in_which_nothing_could_differ_is_inconclusive() {
    let shop = with_app();
    for (words, reason) in [
        ("-- echo nothing", "nothing_launched"),
        ("-- ./app k launches=0 errors", "nothing_launched"),
        ("--ops f64 -- ./app k errors", "no_site_selected"),
        ("-- ./app k idle errors", "no_site_ran"),
        ("-- ./app k nan errors", "nothing_finite"),
        ("-- ./app k seed errors", "unrepeatable"),
    ] {
        for command in [COMPARE, BISECT] {
            assert_eq!(
                shop.report(&format!("{command} {words}"), 4)["reason_kind"],
                reason,
                "{words}"
            );
        }
    }
    assert_eq!(shop.report(&format!("{BISECT} -- ./app k"), 4)["reason_kind"], "nothing_printed");
}

#[test]
fn a_bisection_looks_at_what_it_is_told_to() {
    let shop = with_app();
    for (on, habits, wanted) in [
        ("output", "products", &[][..]),
        ("output", "status", &[10]),
        ("memory", "products", &[10]),
        ("status", "errors", &[]),
        ("status", "status", &[10]),
    ] {
        let found = shop.report(&format!("{BISECT} --on {on} -- ./app k {habits}"), 0);
        assert_eq!(lines(&found), wanted, "{on} {habits}");
        assert_eq!(found["verdict"], if wanted.is_empty() { "same" } else { "different" });
    }
}

#[test]
fn only_the_line_that_shows_in_the_output_is_named() {
    let shop = Workshop::new();
    shop.sh("cc $C/programs/rays.c -o rays -ldl");
    let rays = "-- ./rays $C/launches/chord.cubin";
    assert_eq!(lines(&shop.report(&format!("{BISECT} {rays}"), 0)), [7]);
    let in_memory = lines(&shop.report(&format!("{BISECT} --on memory {rays}"), 0));
    assert!(in_memory[0] == 7 && in_memory.len() > 3, "{in_memory:?}");
}

#[test]
fn a_variant_that_hangs_is_a_result() {
    let found = with_app().report(&format!("{COMPARE} --timeout 2 -- ./app k wait"), 0);
    assert_eq!([&found["verdict"], &found["output"]["gravest"]], ["different", "hang_when_split"]);
}

#[test]
fn every_run_gets_the_same_stdin() {
    let shop = with_app();
    shop.write("input", "3\n");
    for script in ["echo 3 | RUN", "RUN <input", "yes 3 | RUN"] {
        let found =
            shop.report(&script.replace("RUN", &format!("{BISECT} -- ./app k stdin errors")), 0);
        let difference = &found["program"]["differences"][0];
        assert_eq!(printed_pair(difference["fused"].as_str().unwrap()), fused_line(3.0));
        assert_eq!((lines(&found), &difference["change"]), (vec![10], &json!("zero_when_split")));
    }
}
