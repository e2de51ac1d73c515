//! `bisect` with the user's own test.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use unfuse::compare::{Options, bisect_with};
use unfuse::{Selection, list};

use super::*;

#[test]
fn one_culprit_among_hundreds_of_real_sites_takes_at_most_15_runs() {
    let cubin = fixture("sm_80/sgemm.cubin");
    let sites = list(&cubin, &Selection::default()).unwrap();
    assert!(sites.len() > 500);
    // Offsets move, so the test knows the site by operands that no other has.
    let culprit = sites
        .iter()
        .rfind(|a| sites.iter().filter(|b| operands(b) == operands(a)).count() == 1)
        .unwrap();
    let is_fused = |variant: &[u8], _| {
        Ok(list(variant, &Selection::default())?
            .iter()
            .any(|site| operands(site) == operands(culprit)))
    };
    let bisection = bisect_with(&cubin, &Options::default(), is_fused).unwrap();
    assert_eq!(bisection.culprits, std::slice::from_ref(culprit));
    assert!(bisection.runs <= 15 && bisection.culprits_change && !bisection.rest_changes);
}

fn operands(site: &unfuse::Site) -> String {
    site.text.replace(".reuse", "")
}

/// Bisects a copy of `range_edges`, named `app`, with a shell script that has `$UNFUSE`.
fn bisect(folder: &TempDir, output: &str, script: &str) -> Command {
    let input = folder.path().join("app");
    fs::write(&input, fixture("sm_70/range_edges.cubin")).unwrap();
    fs::set_permissions(&input, fs::Permissions::from_mode(0o751)).unwrap();
    let mut command = unfuse("bisect", "app");
    command.current_dir(folder).env("UNFUSE", env!("CARGO_BIN_EXE_unfuse"));
    command.args(["-o", output, "--json", "--", "sh", "-c", script]);
    command
}

fn lines(run: Assert) -> Vec<u64> {
    let report: Value = serde_json::from_str(&stdout(run.success())).unwrap();
    report["culprits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|site| site["line"].as_u64().unwrap())
        .collect()
}

#[track_caller]
fn assert_only_the_original_is_left(folder: &TempDir) {
    let input = folder.path().join("app");
    assert!(fs::read(&input).unwrap() == fixture("sm_70/range_edges.cubin"));
    assert_eq!(fs::metadata(input).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_test_may_turn_either_way_and_need_several_sites() {
    let folder = TempDir::new().unwrap();
    let fused = |line| format!("\"$UNFUSE\" list out | grep range_edges.cu:{line}");
    assert_eq!(lines(bisect(&folder, "out", &fused(10)).assert()), [10]);
    assert_eq!(lines(bisect(&folder, "out", &format!("! {}", fused(10))).assert()), [10]);
    let either = format!("{} || {}", fused(9), fused(11));
    assert_eq!(lines(bisect(&folder, "out", &either).assert()), [9, 11]);
    let left = list(&fs::read(folder.path().join("out")).unwrap(), &Selection::default()).unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|site| site.line)), [Some(10)]);
}

#[test]
fn the_input_comes_back_however_a_bisection_in_place_ends() {
    let folder = TempDir::new().unwrap();
    let fused = "\"$UNFUSE\" list app | grep range_edges.cu:11";
    assert_eq!(lines(bisect(&folder, "./app", fused).assert()), [11]);
    assert_only_the_original_is_left(&folder);
    let failing = bisect(&folder, "app", ": > app; false").assert().code(2);
    assert_holds(&stderr(failing), &["fails both"]);
    assert_only_the_original_is_left(&folder);
    bisect(&folder, "app", &format!("{fused} || {{ kill $PPID; sleep 0.5; }}")).assert().code(130);
    assert_only_the_original_is_left(&folder);
}

#[test]
fn a_killed_bisection_leaves_the_original_beside_the_input() {
    let folder = TempDir::new().unwrap();
    bisect(&folder, "app", "cmp -s app app.unfuse-original || kill -9 $PPID")
        .assert()
        .interrupted();
    let again = bisect(&folder, "app", "true").assert().code(2);
    assert_holds(&stderr(again), &["app.unfuse-original", "move it back"]);
    fs::rename(folder.path().join("app.unfuse-original"), folder.path().join("app")).unwrap();
    assert_only_the_original_is_left(&folder);
}
