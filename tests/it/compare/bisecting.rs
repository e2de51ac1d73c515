//! `bisect` with a launch.

use super::verdicts::{launch, lines};
use super::*;

fn culprits<'a>(report: &'a Value, key: &str) -> Vec<&'a Value> {
    report["culprits"].as_array().unwrap().iter().map(|site| &site[key]).collect()
}

#[test]
fn compare_confirms_the_culprits_of_every_case_both_ways() {
    for case in CASES.map(Case::new) {
        let report = json(case.command("bisect").arg("--by=site"));
        let ids: Vec<_> = culprits(&report, "id").iter().map(|id| id.as_str().unwrap()).collect();
        assert!(!ids.is_empty(), "{}", case.name);
        let status = |flag: &str| {
            let mut command = case.command("compare");
            command.arg("--max-ulp=0").args(ids.iter().flat_map(|id| [flag, id]));
            command.assert()
        };
        status("--site").code(1);
        let rest = if report["candidates"] == ids.len() { 4 } else { 0 };
        status("--keep").code(rest);
    }
}

#[test]
fn the_line_its_text_and_its_fix_are_shown() {
    let mut command = unfuse("bisect", fixture_path("launches/chord.cubin"));
    command.args(["--device=cpu", "--max-ulp=8", "--launch"]);
    let run = command.arg(fixture_path("launches/chord.toml")).assert();
    let parts =
        ["NaN only when fused", "1 of 6 sites", "chord.cu:7", "sqrtf(r * r - d * d)", "__fmul_rn"];
    assert_holds(&stdout(run.success()), &parts);

    let case = Case::new("sqrt_negative");
    let run = case
        .command("bisect")
        .args(["--keep=none", "--source"])
        .arg(fixture_path("src/cases"))
        .assert();
    assert_holds(&stdout(run.success()), &["radicand = pad * gain + offset", "Part of division"]);
    assert_holds(&stdout(Case::new("mirror_stencil").command("bisect").assert()), &["__dmul_rn"]);
}

#[test]
fn unrolled_sites_stand_under_one_line() {
    let case = Case::new("serial_dot");
    let by_line = json(&mut case.command("bisect"));
    assert!(culprits(&by_line, "line").len() > 3);
    assert_eq!((&by_line["lines"], &by_line["runs"]), (&lines("serial_dot.cu", &[8]), &2.into()));
    let text = stdout(case.command("bisect").arg("--by=site").assert());
    assert_eq!(text.matches("serial_dot.cu:8").count(), 1);
    assert_holds(&text, &["of these sites matter only together"]);
    let limited = json(case.command("bisect").args(["--by=site", "--limit=2"]));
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

#[test]
fn on_ordinary_code_the_gravest_line_comes_first_and_each_other_takes_about_a_run() {
    let words = "--kernel=ordinary f32[64]=uniform(1,2) f32[6400]";
    let report = json(&mut launch("bisect", "gravity", words));
    let found = report["lines"].as_array().unwrap();
    assert_eq!((found.len(), &found[0]), (200, &lines("ordinary.inc", &[137])[0]));
    assert!(report["sets"][0]["found_in_run"].as_u64().unwrap() <= 12);
    assert!(report["runs"].as_u64().unwrap() < 250, "{}", report["runs"]);
    // Variants that run side by side change neither the answer nor the count.
    for jobs in ["--jobs=1", "--jobs=3"] {
        let other = json(launch("bisect", "gravity", words).arg(jobs));
        assert_eq!([&other["sets"], &other["runs"]], [&report["sets"], &report["runs"]]);
    }

    for narrower in ["--limit=1", "--rtol=1e-6"] {
        let run = launch("bisect", "gravity", words).args([narrower, "--json"]).assert();
        let report: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        assert_eq!(report["lines"], lines("ordinary.inc", &[137]));
        assert!(report["runs"].as_u64().unwrap() <= 13);
        assert_holds(&stderr(run), &["found ordinary.inc:137 after"]);
    }
}

#[test]
fn a_tiny_difference_near_zero_does_not_outrank_a_real_one() {
    let words = "--kernel=near_zero f32[32]=1.1 f32[32]=1.1 f32[32] f32[32]";
    assert_eq!(
        json(&mut launch("bisect", "gravity", words))["lines"],
        lines("gravity.cu", &[9, 7])
    );
    let text = stdout(launch("compare", "gravity", words).assert());
    assert!(text.find("arg 3, f32").unwrap() < text.find("arg 2, f32").unwrap(), "{text}");
    assert!(!text.contains("zero only when split: "), "{text}");
}
