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
fn a_packages_bytecode_stays_and_the_run_that_made_it_is_not_the_one_to_compare_with() {
    let shop = with_app();
    shop.sh("mkdir -p site-packages/__pycache__");
    let compile = "test -e a.pyc || { echo compiling; touch new; mv new a.pyc; }";
    let program = format!("sh -c '(cd site-packages/__pycache__; {compile}); ./app k errors'");
    let found = shop.report(&format!("unfuse compare --device cpu --json -- {program}"), 0);
    assert!(found["noisy"] == 0 && found["output"]["elements"] == 1, "{found}");
    assert_eq!(shop.sh("ls site-packages/__pycache__"), "a.pyc\n");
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
