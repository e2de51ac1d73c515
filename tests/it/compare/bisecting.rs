//! `bisect` with a launch.

use super::*;

fn culprits<'a>(report: &'a Value, key: &str) -> Vec<&'a Value> {
    report["culprits"].as_array().unwrap().iter().map(|site| &site[key]).collect()
}

#[test]
fn compare_confirms_the_culprits_of_every_case_both_ways() {
    for case in CASES.map(Case::new) {
        let report = json(case.command("bisect").arg("--keep=math"));
        let ids: Vec<_> = culprits(&report, "id").iter().map(|id| id.as_str().unwrap()).collect();
        assert!(!ids.is_empty(), "{}", case.name);
        let status = |flag: &str| {
            let mut command = case.command("compare");
            command.args(["--keep=math", "--max-ulp=0"]).args(ids.iter().flat_map(|id| [flag, id]));
            command.assert()
        };
        status("--site").code(1);
        status("--keep").code(0);
    }
}

#[test]
fn the_line_its_text_and_its_fix_are_shown() {
    let mut command = unfuse("bisect", fixture_path("launches/chord.cubin"));
    command.args(["--device=cpu", "--keep=math", "--max-ulp=8", "--launch"]);
    let run = command.arg(fixture_path("launches/chord.toml")).assert();
    let parts =
        ["NaN only when fused", "1 of 6 sites", "chord.cu:7", "sqrtf(r * r - d * d)", "__fmul_rn"];
    assert_holds(&stdout(run.success()), &parts);

    let case = Case::new("sqrt_negative");
    let run = case.command("bisect").arg("--source").arg(fixture_path("src/cases")).assert();
    assert_holds(&stdout(run.success()), &["radicand = pad * gain + offset", "Part of division"]);
    assert_holds(&stdout(Case::new("mirror_stencil").command("bisect").assert()), &["__dmul_rn"]);
}

#[test]
fn unrolled_sites_stand_under_one_line() {
    let case = Case::new("serial_dot");
    assert!(culprits(&json(&mut case.command("bisect")), "line").len() > 3);
    let text = stdout(case.command("bisect").assert());
    assert_eq!(text.matches("serial_dot.cu:8").count(), 1);
    assert_holds(&text, &["2 of these sites matter only together"]);
    let limited = json(case.command("bisect").arg("--limit=2"));
    assert_eq!(limited["sets"].as_array().unwrap().len(), 2);
    assert_eq!(limited["rest_changes"], true);
}

#[test]
fn a_tolerance_clears_the_sites_that_only_move_last_bits() {
    let case = Case::new("range_edges");
    assert_eq!(culprits(&json(&mut case.command("bisect")), "line").len(), 3);
    let report = json(case.command("bisect").arg("--max-ulp=4000000000"));
    assert_eq!(culprits(&report, "line"), [9, 10]);
    let none = json(Case::new("serial_dot").command("bisect").arg("--max-ulp=100000"));
    assert!(culprits(&none, "id").is_empty());
    assert_eq!(none["runs"], 2);
}
