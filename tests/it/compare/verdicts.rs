//! `same` needs evidence, and a variant that does not finish is a result.

use serde_json::json;

use super::*;

/// One block of 32 threads on the emulator. `words` are arguments, or flags where they start so.
pub fn launch(subcommand: &str, cubin: &str, words: &str) -> Command {
    let mut command = unfuse(subcommand, fixture_path(&format!("verdicts/{cubin}.cubin")));
    command.args(["--device=cpu", "--grid=1", "--block=32"]);
    let flag =
        |word: &str| if word.starts_with("--") { word.into() } else { format!("--arg={word}") };
    command.args(words.split(' ').map(flag));
    command
}

/// Checks that `compare` and `bisect` agree, in their JSON, their text and their exit status.
#[track_caller]
fn assert_verdict(cubin: &str, words: &str, verdict: &str, reason: &str) {
    for subcommand in ["compare", "bisect"] {
        let status = if verdict == "inconclusive" { 4 } else { 0 };
        let run = launch(subcommand, cubin, words).arg("--json").assert().code(status);
        let report: Value = serde_json::from_str(&stdout(run)).unwrap();
        assert_eq!(report["verdict"], verdict, "{subcommand} {words}");
        assert_holds(report["reason"].as_str().unwrap_or_default(), &[reason]);
        let text = stdout(launch(subcommand, cubin, words).assert().code(status));
        let says_same = text.contains("\nNo element differs") || text.contains("No culprit");
        assert!(!says_same || verdict == "same", "{text}");
        assert_eq!(text.contains("Inconclusive"), status == 4, "{text}");
    }
}

#[test]
fn doubles_are_split_unless_they_are_left_out() {
    assert_verdict("double_only", "f64[96]=normal f64[32]", "different", "");
    assert_verdict(
        "double_only",
        "f64[96]=normal f64[32] --ops=f32",
        "inconclusive",
        "no site was",
    );
}

#[test]
fn the_maths_library_stays_fused_unless_it_is_asked_for() {
    let words = "f32[34]=uniform(1000,9000) f32[64]";
    assert_eq!(json(&mut launch("bisect", "far_sine", words))["lines"], lines("far_sine.cu", &[4]));
    let all = json(launch("bisect", "far_sine", words).arg("--keep=none"));
    assert_eq!(all["lines"], lines("far_sine.cu", &[3, 4]));
    assert_verdict("far_sine", &format!("{words} --keep=far_sine.cu:4"), "inconclusive", "no site");
}

pub fn lines(file: &str, numbers: &[u32]) -> Value {
    numbers.iter().map(|line| json!({"file": file, "line": line})).collect()
}

#[test]
fn a_run_in_which_nothing_could_differ_is_inconclusive() {
    for (words, verdict, reason) in [
        ("f32[96]=normal f32[32] i32:0 f32:0.7", "inconclusive", "no site ran"),
        ("f32[96]=nan f32[32] i32:5 f32:0.7", "inconclusive", "NaN"),
        ("f32[96]=inf f32[32] i32:5 f32:0.7", "inconclusive", "infinite"),
        ("f32[96] f32[32] i32:5 f32:0.7", "inconclusive", "nothing was written"),
        ("f32[96]=normal f32[32] i32:0 f32:0.7 --max-ulp=4", "inconclusive", "no site ran"),
        ("f32[96]=normal f32[32] i32:5 f32:0.5", "same", ""),
        ("f32[96]=normal f32[32] i32:5 f32:0.7", "different", ""),
        ("f32[96]=normal f32[32] i32:5 f32:0.7 --atol=1e-3", "same", ""),
    ] {
        assert_verdict("guarded", words, verdict, reason);
    }
}

#[test]
fn same_names_the_sites_that_it_does_not_speak_for() {
    let run = launch("compare", "guarded", "f32[96]=normal f32[32] i32:1 f32:0.5").assert();
    assert_holds(&stderr(run.success()), &["sites never ran", "guarded.cu:3"]);
}

#[test]
fn a_kernel_that_prints_another_number_is_not_the_same() {
    assert_verdict(
        "prints_residual",
        "f32[32]=normal f32[32]",
        "inconclusive",
        "prints other text",
    );
    assert_verdict("prints_residual", "f32[32]=3 f32[32]", "same", "");
}

#[test]
fn a_variable_that_nobody_set_is_named_until_it_is_set() {
    let words = "f32[96]=normal f32[32]";
    assert_verdict("unset_constant", words, "inconclusive", "`softening`");
    let set = json(launch("bisect", "unset_constant", words).arg("--symbol=softening=f32[2]=0.7"));
    assert_eq!(set["lines"], lines("unset_constant.cu", &[4]));
    assert_verdict("unset_constant", &format!("{words} --symbol=softening=f32[2]"), "same", "");

    for cubin in ["variables", "variables.sm_90", "variables.object"] {
        for (kernel, name, content) in [
            ("direct", "model::gain", "f32:0.7"),
            ("indexed", "weights", "f32[8]=normal"),
            ("global", "bias", "f32[32]=normal"),
        ] {
            let words = format!("{words} --kernel={kernel}");
            assert_verdict(cubin, &words, "inconclusive", &format!("read `{name}`, which"));
            assert_verdict(cubin, &format!("{words} --symbol={name}={content}"), "different", "");
        }
        assert_verdict(cubin, "f32[96]=1 f32[32] --kernel=counted", "same", "");
    }
}

#[test]
fn a_symbol_that_does_not_fit_is_refused() {
    for (symbols, cause) in [
        ("--symbol=wieghts=f32[8]", "the nearest: weights"),
        ("--symbol=weights=f32[9]", "has 32 bytes, but was given 36"),
        ("--symbol=gain=f32:1 --symbol=model::gain=f32:2", "given twice"),
    ] {
        let words = format!("f32[96]=normal f32[32] --kernel=direct {symbols}");
        assert_holds(&stderr(launch("compare", "variables", &words).assert().code(2)), &[cause]);
    }
}

#[test]
fn a_result_in_a_device_variable_counts() {
    let words = "f32[96]=normal f32[32] --kernel=into_variable";
    assert_verdict("variables", words, "different", "");
    let report = json(launch("compare", "variables", words).arg("--symbol=result=f32[32]"));
    let [variable] = &report["variables"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&variable["variable"], &variable["type"]), (&json!("result"), &json!("f32")));
}

#[test]
fn an_indexed_read_of_a_driver_word_stops() {
    let table = format!("hex:{}", "0000803f".repeat(64));
    for cubin in ["variables", "variables.sm_90"] {
        let read = |index: i32| {
            launch("compare", cubin, &format!("--kernel=driver_word {table} f32[32]=3 i32:{index}"))
        };
        read(5).assert().success();
        assert_holds(&stderr(read(-8).assert().code(3)), &["what the driver keeps at c[0x0]"]);
    }
}

#[test]
fn a_variant_that_hangs_or_faults_is_a_result() {
    let folder = TempDir::new().unwrap();
    let input = folder.path().join("in.bin");
    std::fs::write(&input, [1.1f32, 1.3, 1.0, 1.0, 1.0, 1.3].map(f32::to_le_bytes).concat())
        .unwrap();
    let spins = format!("f32:{} f32[2]", input.display());
    for (cubin, words, line, change, said) in [
        ("spins_when_split", &*spins, 4, "hang_when_split", "makes it hang"),
        (
            "gravity",
            "--kernel=faults_when_split f32[3]=1.1 f32[2]",
            14,
            "fault_when_split",
            "makes it fault",
        ),
        (
            "gravity",
            "--kernel=hangs_when_fused f32[3]=1.1 f32[2]",
            20,
            "hang_when_fused",
            "ends the hang",
        ),
    ] {
        let words = format!("{words} --budget=100000");
        assert_verdict(cubin, &words, "different", "");
        let report = json(&mut launch("bisect", cubin, &words));
        assert_eq!(report["lines"], lines(&format!("{cubin}.cu"), &[line]));
        assert_eq!(report["sets"][0]["effect"]["gravest"], change);
        assert_holds(&stdout(launch("bisect", cubin, &words).assert()), &[said]);
        launch("compare", cubin, &words).arg("--rtol=1").assert().code(1);
    }
}

#[test]
fn split_code_that_is_only_slower_is_not_said_to_hang() {
    // Fused, each step takes one instruction and a little; split, two.
    let words = "f32[96]=normal f32[32] i32:10000 f32:0.5 --budget=15000";
    assert_holds(&stderr(launch("bisect", "guarded", words).assert().code(2)), &["only be slow"]);
}
