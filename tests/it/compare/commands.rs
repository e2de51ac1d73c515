//! `bisect` with the user's own test.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use unfuse::compare::{Doubt, Granularity, Options, Run, Verdict, bisect_with};
use unfuse::{Selection, list};

use super::*;

#[test]
fn one_culprit_among_hundreds_of_real_sites_takes_at_most_16_runs() {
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
    let mut options = Options::default();
    options.by = Granularity::Site;
    let bisection = bisect_with(&cubin, &options, is_fused).unwrap();
    assert_eq!(bisection.culprits, std::slice::from_ref(culprit));
    assert!(bisection.runs <= 16 && bisection.culprits_change && !bisection.rest_changes);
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

fn report(run: Assert) -> Value {
    serde_json::from_str(&stdout(run)).unwrap()
}

/// A test that runs `out` in the emulator with this `n`, and passes unless that faults.
fn runs_the_kernel(n: u32) -> String {
    format!(
        "\"$UNFUSE\" compare out --device cpu --grid 1 --block 32 --arg 'f32[96]=normal' \
         --arg 'f32[32]' --arg i32:{n} --arg f32:0.5; [ $? != 2 ]"
    )
}

#[test]
fn no_culprit_needs_a_test_that_runs_the_sites() {
    let folder = TempDir::new().unwrap();
    let input = fixture_path("verdicts/guarded.cubin");
    for (script, status, kind) in [
        ("true".into(), 4, "not_loaded".into()),
        (format!("\"$UNFUSE\" list '{}'", input.display()), 4, "not_loaded".into()),
        (runs_the_kernel(0), 4, "no_site_ran".into()),
        (runs_the_kernel(5), 0, Value::Null),
    ] {
        let mut command = unfuse("bisect", &input);
        command.current_dir(&folder).env("UNFUSE", env!("CARGO_BIN_EXE_unfuse"));
        let run = command.args(["-o", "out", "--json", "--", "sh", "-c", &script]).assert();
        let report = report(run.code(status));
        assert_eq!(report["verdict"], if status == 0 { "same" } else { "inconclusive" });
        assert_eq!(report["reason_kind"], kind, "{script}");
        assert!(fs::read(folder.path().join("out")).unwrap() == fs::read(&input).unwrap());
    }
}

#[test]
fn a_test_that_fails_once_by_chance_convicts_nobody() {
    let cubin = fixture("sm_70/range_edges.cubin");
    for culprit in [None, Some(10)] {
        for fluke in 1..14 {
            let test = |variant: &[u8], run: Run| {
                let fused = list(variant, &Selection::default())?;
                let passes = culprit.is_none() || fused.iter().any(|site| site.line == culprit);
                Ok(passes && run.number != fluke && run.tripwire.is_none())
            };
            let bisection = bisect_with(&cubin, &Options::default(), test).unwrap();
            assert_eq!(
                Vec::from_iter(bisection.lines.iter().map(|at| at.line)),
                Vec::from_iter(culprit)
            );
            let verdict = if culprit.is_some() { Verdict::Different } else { Verdict::Same };
            assert_eq!(bisection.verdict, verdict, "run {fluke}");
        }
    }
}

#[test]
fn a_test_that_breaks_for_good_is_inconclusive() {
    let cubin = fixture("sm_70/range_edges.cubin");
    let bisection = bisect_with(&cubin, &Options::default(), |_, run| Ok(run.number == 1)).unwrap();
    assert_eq!(bisection.verdict, Verdict::Inconclusive(Doubt::Unrepeatable));
    assert!(bisection.culprits.is_empty());
}

#[test]
fn a_test_that_hangs_is_stopped_and_names_its_line() {
    let folder = TempDir::new().unwrap();
    let mut command = unfuse("bisect", fixture_path("verdicts/spins_when_split.cubin"));
    command.current_dir(&folder).env("UNFUSE", env!("CARGO_BIN_EXE_unfuse"));
    let script = "\"$UNFUSE\" list out | grep -q split.cu:4 || sleep 600";
    let run = command.args(["-o", "out", "--timeout=1.5", "--", "sh", "-c", script]).assert();
    assert_holds(&stdout(run.success()), &["1 of 2 sites", "split.cu:4", "makes it hang"]);
}

#[test]
fn a_variant_differs_in_the_chosen_sites_alone() {
    let fatbin = fixture("containers/stored.fatbin");
    let all = list(&fatbin, &Selection::default()).unwrap();
    let mut options = Options::default();
    options.by = Granularity::Site;
    let test = |variant: &[u8], run: Run| {
        let entries = unfuse::verify(&fatbin, variant)?;
        let fused = list(variant, &Selection::default())?;
        assert_eq!((fused.len() + run.split, entries.dropped), (all.len(), 0));
        assert!(entries.rewritten <= run.split, "{entries:?}");
        Ok(fused.iter().any(|site| (site.arch, &site.kernel) == (all[0].arch, &all[0].kernel)))
    };
    let culprits = bisect_with(&fatbin, &options, test).unwrap().culprits;
    assert!(!culprits.is_empty() && culprits.iter().all(|site| site.arch == all[0].arch));
}

#[test]
fn a_bisection_in_place_keeps_the_files_other_names() {
    let folder = TempDir::new().unwrap();
    let mut command = bisect(&folder, "app", "\"$UNFUSE\" list app | grep range_edges.cu:11");
    let [app, other] = ["app", "other"].map(|name| folder.path().join(name));
    fs::hard_link(&app, &other).unwrap();
    assert_eq!(lines(command.assert()), [11]);
    assert_eq!(fs::metadata(app).unwrap().ino(), fs::metadata(other).unwrap().ino());
}
