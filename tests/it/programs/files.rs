//! A program's files: compared, never fed to the next run, and left as they were.

use super::*;

const STATE: &str = "find . | sort; cat result.txt notes; stat -c '%i %y' result.txt";

fn with_files() -> Workshop {
    let shop = with_app();
    shop.sh("mkdir tmp; echo earlier >result.txt; echo mine >notes");
    shop
}

#[test]
fn a_result_file_is_compared_and_all_is_put_back() {
    let shop = with_files();
    let before = shop.sh(STATE);
    let script =
        "TMPDIR=$PWD/tmp unfuse bisect --device cpu --json --output result.txt -- ./app k file";
    let found = shop.report(script, 0);
    assert_eq!(lines(&found), [10]);
    // The program appends, so each run has found the user's one line and no more.
    let differences = found["program"]["differences"].as_array().unwrap();
    assert!(differences.len() == 1 && differences[0]["line"] == 2, "{differences:?}");
    assert_eq!(shop.sh(STATE), before);

    let found = shop.report("unfuse compare --device cpu --json -- ./app k file", 0);
    assert!(has_note(&found, "also wrote result.txt"), "{found}");
    assert_eq!(shop.sh(STATE), before);
}

#[test]
fn a_stale_result_file_is_no_result() {
    let script = "unfuse compare --device cpu --output result.txt -- ./app k errors";
    with_files().fails(script, 2, "exits with 0 without writing result.txt");
}

#[test]
fn an_interrupt_leaves_no_process_and_no_file() {
    let shop = with_files();
    let before = shop.sh(STATE);
    let script = "TMPDIR=$PWD/tmp unfuse compare --device cpu -- $PWD/app k file interrupt";
    shop.fails(script, 130, "");
    assert_eq!(shop.sh(STATE), before);
    assert_eq!(shop.sh("readlink /proc/*/exe | grep -c \"^$PWD/app\" || true"), "0\n");
}
