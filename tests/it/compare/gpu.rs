//! The GPU back end, against `mock_cuda.c`. Only the last test touches hardware.

use std::sync::LazyLock;

use serde_json::json;

use super::*;

/// The folder that holds the mock, built once.
static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-cuda");
    std::fs::create_dir_all(&folder).unwrap();
    // Test processes may run side by side, so it comes into place whole.
    let built = tempfile::NamedTempFile::new_in(&folder).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/compare/mock_cuda.c");
    Command::new("cc")
        .args(["-shared", "-fPIC", source, "-lm", "-o"])
        .arg(built.path())
        .assert()
        .success();
    built.persist(folder.join("libcuda.so")).unwrap();
    folder
});

fn mocked(mut command: Command, mode: &str) -> Command {
    command.env("LD_LIBRARY_PATH", &*MOCK).env("MOCK_CUDA", mode);
    command
}

fn on_gpu(case: &Case, subcommand: &str, mode: &str) -> Command {
    mocked(case.command_on(subcommand, &case.cubin("sm_80"), "gpu"), mode)
}

#[test]
fn buffers_and_times_come_back_and_the_original_runs_twice() {
    let case = Case::new("wanted_residual");
    let report = json(on_gpu(&case, "compare", "").arg("--save=run"));
    case.assert_saved_in("run");
    let facts = ["device", "fused_seconds", "split_seconds"].map(|key| report[key].clone());
    assert_eq!(facts, [json!("gpu"), json!(0.25), json!(0.5)]);
    assert_eq!(std::fs::read(case.path("launches")).unwrap().len(), 3);
}

#[test]
fn noise_is_not_blamed_on_splitting() {
    let case = Case::new("wanted_residual");
    let report = json(on_gpu(&case, "compare", "noise").arg("--max-ulp=0"));
    let counts = ["differing", "within_noise", "noise_ulp"].map(|key| &report["buffers"][1][key]);
    assert_eq!(counts, [0, 1, 1]);
    assert_eq!(json(&mut on_gpu(&case, "bisect", "noise"))["culprits"], json!([]));
    assert_ne!(json(&mut on_gpu(&case, "bisect", ""))["culprits"], json!([]));
}

#[test]
fn whatever_goes_wrong_ends_in_a_message() {
    let case = Case::new("wanted_residual");
    for (mode, limit, cause) in [
        ("no-device", "60", "CUDA_ERROR_NO_DEVICE"),
        ("fault", "60", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("fault-when-split", "60", "the original ran"),
        ("crash", "60", "SIGABRT"),
        ("hang", "0.3", "--timeout"),
    ] {
        let run = on_gpu(&case, "compare", mode).args(["--timeout", limit]).assert();
        assert_holds(&stderr(run.code(2)), &[cause]);
    }
}

#[test]
fn auto_takes_the_gpu_only_if_it_can_run_the_code() {
    let case = Case::new("wanted_residual");
    for (arch, mode, device) in
        [("sm_80", "", "gpu"), ("sm_90", "", "cpu"), ("sm_80", "no-device", "cpu")]
    {
        let command = case.command_on("compare", &case.cubin(arch), "auto");
        assert_eq!(json(&mut mocked(command, mode))["device"], device);
    }
    let forced = mocked(case.command_on("compare", &case.cubin("sm_70"), "gpu"), "").assert();
    assert_holds(&stderr(forced.code(3)), &["the gpu cannot run sm_70"]);
}

#[test]
fn the_hardware_check_fails_on_a_gpu_that_faults() {
    let folder = TempDir::new().unwrap();
    let mut command = mocked(unfuse("hardware-check", "--generated=1"), "fault");
    let text = stdout(command.current_dir(&folder).assert().code(1));
    assert_holds(
        &text,
        &["FAILED  range_edges.scheduled", "generated-0.split", "0 of 63", "Mock (sm_80)"],
    );
}

#[test]
fn an_interrupt_leaves_no_temporary_files() {
    let (case, temporary) = (Case::new("wanted_residual"), TempDir::new().unwrap());
    on_gpu(&case, "compare", "interrupt").env("TMPDIR", temporary.path()).assert().code(130);
    assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_agrees_with_the_emulator() {
    unfuse("hardware-check", "--json").assert().success();
}
