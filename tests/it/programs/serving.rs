//! `run`: what a program gets from the emulator, and when it is stopped.

use super::*;

#[test]
fn a_run_has_the_programs_streams_and_status() {
    let shop = with_app();
    let fused = shop.sh("echo 3 | unfuse run --device cpu --fused -- ./app k stdin errors");
    assert_eq!(printed_pair(&fused), fused_line(3.0));
    let split = shop.sh("unfuse run --device cpu -- sh -c './app k lookup errors status'");
    assert!(split.ends_with(" error 0\n"), "{split}");
    shop.fails("unfuse run --device cpu --fused -- ./app k status", 5, "in the emulator");
    shop.fails("unfuse run --device cpu -- sh -c 'kill -9 $$'", 137, "launched no kernel");
}

#[test]
fn what_is_not_served_stops_the_run_by_its_name() {
    let shop = with_app();
    for command in ["run", "compare", "bisect", "capture -o out"] {
        let script =
            format!("unfuse {command} --device cpu -- sh -c './app k unserved errors; true'");
        shop.fails(&script, 3, "calls cuMemAddressReserve, which is not served");
        assert_eq!(shop.attempt(&script).stdout, b"");
    }
    shop.fails("unfuse run --device cpu --arch sm_90 -- ./app k", 3, "it holds sm_80 cubin");
    shop.fails("unfuse run --device cpu -- ./absent", 2, "cannot run ./absent");
    shop.fails("unfuse compare --device cpu app k", 2, "unexpected argument");
}

#[test]
fn a_selection_that_splits_nothing_does_not_pass_in_silence() {
    let shop = with_app();
    for (flags, cause) in
        [("--ops f64", "leaves out all 1"), ("--line wanted_residual.cu:9", "the nearest")]
    {
        shop.fails(&format!("unfuse run --device cpu {flags} -- ./app k status"), 5, cause);
    }
    shop.fails("unfuse compare --device cpu --kernel kk -- ./app k", 2, "no kernel matches `kk`");
}

#[test]
fn a_slight_stray_read_is_reported_once_and_a_stray_write_is_a_fault() {
    let shop = with_app();
    let output = shop.run("unfuse run --device cpu --fused -- ./app k halo busy launches=3 errors");
    assert_eq!(printed_pair(&text(&output.stdout)), fused_line(1.0));
    assert_eq!(text(&output.stderr).matches("wanted_residual.cu:8").count(), 1, "{output:?}");

    let script = "unfuse run --device cpu -- ./app k overrun";
    shop.fails(script, 9, "wanted_residual.cu:10");
    assert_eq!(text(&shop.attempt(script).stdout), "cuMemcpyDtoH_v2 gave 700\n");
    shop.fails("unfuse compare --device cpu -- ./app k overrun", 2, "wanted_residual.cu:10");
}
