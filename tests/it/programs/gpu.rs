//! Programs on a GPU, against `mock_cuda.c`. Only the last test touches hardware.

use super::capturing::assert_gather_replays;
use super::*;
use crate::compare::gpu::MOCK;

fn mocked(mode: &str, command: &str) -> String {
    format!("LD_LIBRARY_PATH={} MOCK_CUDA={mode} unfuse {command}", MOCK.display())
}

#[test]
fn the_driver_is_given_the_split_code_and_all_else_as_it_is() {
    let shop = with_app();
    shop.sh("unfuse split k -o k.split");
    for habit in ["", "lookup"] {
        let printed = shop.sh(&mocked("record", &format!("run -- ./app k errors {habit}")));
        assert!(
            printed.starts_with("printed by the kernel\n") && printed.ends_with(" error 0\n"),
            "{printed}"
        );
        let (loaded, split) = (shop.read("loaded"), shop.read("k.split"));
        assert!(loaded.len() > split.len() / 2 && split.starts_with(&loaded));
    }
    let printed = shop.sh(&mocked("record", "run --fused -- ./app k errors"));
    assert_eq!(printed_pair(&printed), fused_line(1.0));
    assert!(shop.read("k").starts_with(&shop.read("loaded")));
    shop.fails(&mocked("full", "run -- ./app k"), 9, "this runs on the GPU, Mock (sm_80)");
    shop.fails(&mocked("", "run --device gpu --arch sm_70 -- ./app k"), 2, "is no sm_70");
}

#[test]
fn differences_noise_and_doubts_are_told_apart() {
    let shop = with_app();
    let found = shop.report(&mocked("", "bisect --json -- ./app k launches=2 errors"), 0);
    let (program, first) = (&found["program"], &found["program"]["first_difference"]);
    assert!(
        program["device"] == "gpu" && first["launch"] == 2 && first["buffer"] == "argument 1",
        "{found}"
    );
    assert_eq!(lines(&found), [10]);
    assert_eq!(
        shop.report(&mocked("", "compare --json -- ./app k exact errors"), 0)["verdict"],
        "same"
    );

    let found = shop.report(&mocked("jitter", "compare --json -- ./app k errors"), 0);
    assert!(found["verdict"] == "same" && has_note(&found, "as with atomics"), "{found}");
    let found = shop.report(&mocked("fault-when-split", "compare --json -- ./app k errors"), 0);
    assert_eq!(found["output"]["gravest"], "fault_when_split");
}

#[test]
fn a_captured_launch_replays_in_the_emulator() {
    let shop = with_app();
    shop.sh(&mocked("", "capture --device gpu -o out -- ./app $C/launches/pointers.cubin gather"));
    assert_gather_replays(&shop);
}

#[test]
#[ignore = "needs a GPU and the CUDA toolkit"]
fn gpu_programs_print_what_their_models_do_even_when_stripped() {
    super::toolkit::assert_programs_match_their_models("-arch=native -Xlinker -s", "gpu");
}
