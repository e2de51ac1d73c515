//! The GPU device, against `mock_cuda.c`. Only the last test touches hardware.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::json;
use unfuse::launch::{AbortKind, Gpu, Launch, LaunchError};

use super::*;

/// The folders that hold the mock, each built once.
pub static MOCK: LazyLock<PathBuf> = LazyLock::new(|| build("driver", &[]));
static STUB: LazyLock<PathBuf> = LazyLock::new(|| build("stub", &["-DSTUB"]));

fn build(name: &str, flags: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mock-cuda-{name}"));
    std::fs::create_dir_all(&folder).unwrap();
    // Test processes may run side by side, so it comes into place whole.
    let built = tempfile::NamedTempFile::new_in(&folder).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/compare/mock_cuda.c");
    let mut cc = Command::new("cc");
    cc.args(flags).args(["-shared", "-fPIC", source, "-lm", "-ldl", "-o"]).arg(built.path());
    cc.assert().success();
    built.persist(folder.join("libcuda.so.1")).unwrap();
    folder
}

pub(super) fn mocked(mut command: Command, mode: &str) -> Command {
    command.env("LD_LIBRARY_PATH", &*MOCK).env("MOCK_CUDA", mode);
    command
}

/// The library's device, with a script for a worker, which runs in `folder`.
fn open_mock(folder: &TempDir, mode: &str) -> Gpu {
    let (path, unfuse) =
        (folder.path().join(format!("worker-{mode}")), env!("CARGO_BIN_EXE_unfuse"));
    let script = format!(
        "#!/bin/sh\ncd '{}' && LD_LIBRARY_PATH='{}' MOCK_CUDA={mode} exec '{unfuse}' \"$@\"\n",
        folder.path().display(),
        MOCK.display()
    );
    // Another process writes it, since a file that any thread of ours has open cannot be run.
    let mut write = Command::new("sh");
    write.args(["-c", "cat >\"$0\" && chmod +x \"$0\""]).arg(&path);
    write.write_stdin(script).assert().success();
    Gpu::open(path).unwrap()
}

fn launch_of(kernel: &str, args: &[&str], symbols: &[(&str, &str)]) -> Launch {
    let mut launch = Launch::new(kernel, 1, 32, Vec::new());
    let symbols: Vec<_> = symbols.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    launch.parse_inputs(args, &symbols, 0).unwrap();
    launch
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
        ("crash", "60", "SIGABRT"),
        ("hang", "0.3", "--timeout"),
    ] {
        let run = on_gpu(&case, "compare", mode).args(["--timeout", limit]).assert();
        assert_holds(&stderr(run.code(2)), &[cause]);
    }
}

#[test]
fn a_fault_of_the_split_code_alone_is_a_difference() {
    let case = Case::new("wanted_residual");
    let run = on_gpu(&case, "compare", "fault-when-split").arg("--json").assert();
    let report: Value = serde_json::from_str(&stdout(run)).unwrap();
    assert_eq!([&report["verdict"], &report["abort"]["kind"]], ["different", "fault"]);
}

#[test]
fn hangs_and_faults_are_results_and_other_failures_are_errors() {
    let (folder, cubin) = (TempDir::new().unwrap(), fixture("launches/softened.cubin"));
    let launch = launch_of("softened", &["f32[32]", "f32[32]"], &[]);
    for (mode, ending, cause) in [
        ("hang", Some(AbortKind::Hang), "stopped after 300ms"),
        ("watchdog", Some(AbortKind::Hang), "CUDA_ERROR_LAUNCH_TIMEOUT"),
        ("fault", Some(AbortKind::Fault), "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("full", None, "CUDA_ERROR_OUT_OF_MEMORY"),
        ("bad-image", None, "CUDA_ERROR_INVALID_IMAGE"),
        ("no-resources", None, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
        ("crash", None, "SIGABRT"),
    ] {
        let mut gpu = open_mock(&folder, mode);
        if mode == "hang" {
            gpu.time_limit = Duration::from_millis(300);
        }
        let (kind, message) = match launch.run(&gpu, &cubin).unwrap_err() {
            LaunchError::Aborted(abort) => (Some(abort.kind), abort.message),
            error => (None, error.to_string()),
        };
        assert_eq!(kind, ending, "{mode}");
        assert_holds(&message, &[cause]);
    }
    let mut slow = open_mock(&folder, "slow-load");
    slow.time_limit = Duration::from_millis(900);
    launch.run(&slow, &cubin).unwrap();
}

#[test]
fn symbols_are_filled_and_device_variables_come_back() {
    let (folder, cubin) = (TempDir::new().unwrap(), fixture("launches/softened.cubin"));
    let gpu = open_mock(&folder, "");
    let run = |symbols| launch_of("softened", &["f32[32]=3", "f32[32]"], symbols).run(&gpu, &cubin);
    let all = |value: f32| value.to_le_bytes().repeat(32);
    let outcome = run(&[("softening", "f32:0.5"), ("last", "f32[32]=10")]).unwrap();
    assert_eq!(outcome.buffers[1].bytes, all(11.5));
    assert_eq!(outcome.variables, [("last".into(), all(3.0))].into());
    assert_holds(&run(&[("softening", "f32[3]")]).unwrap_err().to_string(), &["holds 8 bytes"]);
    assert_holds(&run(&[("absent", "f32[3]")]).unwrap_err().to_string(), &["no variable absent"]);
}

#[test]
fn the_host_asks_for_large_shared_memory_and_clusters() {
    let (folder, cubin) = (TempDir::new().unwrap(), fixture("launches/softened.cubin"));
    let mut launch = launch_of("softened", &["f32[32]", "f32[32]"], &[]);
    launch.shared = 150 << 10;
    launch.run(&open_mock(&folder, ""), &cubin).unwrap();
    let refused = launch.run(&open_mock(&folder, "sm_86"), &cubin).unwrap_err();
    assert_holds(&refused.to_string(), &["sm_86 has 99 KiB"]);

    let mut launch = launch_of("large_cluster", &["f32[2]"], &[]);
    launch.grid = 16.into();
    launch.run(&open_mock(&folder, "sm_90"), &fixture("launches/limits.cubin")).unwrap();
}

/// Under both of its names, `stub` must neither hide the driver nor pass for one.
fn check_stub(stub: &Path) {
    let case = Case::new("wanted_residual");
    for name in ["libcuda.so", "libcuda.so.1"] {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(stub, folder.path().join(name)).unwrap();
        let run = |folders: &[&Path]| {
            let mut command = case.command_on("compare", &case.cubin("sm_80"), "auto");
            command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
            json(&mut command)
        };
        assert_holds(&run(&[folder.path(), &MOCK])["notes"].to_string(), &["ran on the GPU, Mock"]);
        let alone = run(&[folder.path()]);
        // This machine may have a driver of its own.
        if !Path::new("/dev/nvidiactl").exists() && alone["device"] == "cpu" {
            assert_holds(&alone["notes"].to_string(), &[&format!("{name} is the toolkit's stub")]);
        }
    }
}

#[test]
fn a_stub_does_not_hide_the_driver() {
    check_stub(&STUB.join("libcuda.so.1"));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_toolkits_stub_does_not_hide_the_driver() {
    let folders = std::env::var_os("PATH").unwrap();
    let toolkit = std::env::split_paths(&folders).find(|bin| bin.join("nvcc").exists()).unwrap();
    let stubs = ["../lib64", "../lib"].map(|lib| toolkit.join(lib).join("stubs/libcuda.so"));
    check_stub(stubs.iter().find(|stub| stub.exists()).unwrap());
}

#[test]
fn auto_takes_the_gpu_only_if_it_can_run_the_code_and_says_why() {
    let case = Case::new("wanted_residual");
    for (subcommand, flag, arch, mode, note) in [
        ("compare", "auto", "sm_80", "", "ran on the GPU, Mock (sm_80)"),
        ("compare", "auto", "sm_80", "sm_86", "ran on the GPU, Mock (sm_86)"),
        ("compare", "auto", "sm_90", "", "on the CPU, since the GPU, Mock (sm_80), cannot run"),
        ("compare", "auto", "sm_80", "no-device", "CUDA_ERROR_NO_DEVICE"),
        ("bisect", "cpu", "sm_80", "", "on the CPU, since `--device cpu`"),
    ] {
        let command = || mocked(case.command_on(subcommand, &case.cubin(arch), flag), mode);
        assert_holds(&json(&mut command())["notes"].to_string(), &[note]);
        assert_holds(&stderr(command().assert()), &[note]);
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
        &[
            "FAILED  range_edges.scheduled",
            "generated-0.split",
            "matrix-f16_f32.fused",
            "0 of 121",
            "Mock (sm_80)",
        ],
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
