//! The cache of split code, which saves time and changes nothing.

use super::*;

const OWN_CACHE: &str = "export XDG_CACHE_HOME=$PWD/cache";
const RUN: &str = "unfuse run --device cpu";
const ENTRIES: &str = "stat -c '%n %i' cache/unfuse/*";

#[test]
fn an_entry_serves_again_for_the_same_code_and_selection_alone() {
    let shop = with_app();
    let run = |flags: &str| shop.sh(&format!("{OWN_CACHE}; {RUN} {flags} -- ./app k errors"));
    let (split, entries) = (run(""), shop.sh(ENTRIES));
    assert!(split.ends_with(" error 0\n") && entries.lines().count() == 1, "{split}{entries}");
    assert_eq!((run(""), shop.sh(ENTRIES)), (split.clone(), entries));

    assert_eq!(printed_pair(&run("--fused")), fused_line(1.0));
    for _ in 0..2 {
        assert_eq!(printed_pair(&run("--ops f64")), fused_line(1.0));
    }
    shop.sh("cp $C/sm_70/wanted_residual.cubin k");
    assert_eq!(run("--arch sm_70"), split);
    assert_eq!(shop.sh(ENTRIES).lines().count(), 3);
}

#[test]
fn a_damaged_or_unusable_cache_and_runs_side_by_side_give_the_same_result() {
    let shop = with_app();
    let run = format!("{RUN} -- ./app k errors");
    let split = shop.sh(&format!("{OWN_CACHE}; UNFUSE_CACHE_MB=0 {run}; test ! -e cache"));
    let together = format!("{OWN_CACHE}; for n in 1 2 3 4; do {run} & done; wait");
    assert_eq!(shop.sh(&together), split.repeat(4));
    let whole = shop.sh("cksum cache/unfuse/*");
    for damage in ["truncate -s 100 cache/unfuse/*", "sed -i s/./x/ cache/unfuse/*"] {
        assert_eq!(shop.sh(&format!("{OWN_CACHE}; {damage}; {run}")), split);
        assert_eq!(shop.sh("cksum cache/unfuse/*"), whole);
    }
    assert_eq!(shop.sh(&format!("{OWN_CACHE}; rm -r cache; touch cache; {run}")), split);
    shop.fails(&format!("UNFUSE_CACHE_MB=big {run}"), 2, "UNFUSE_CACHE_MB");
}

#[test]
fn a_run_leaves_the_cache_within_its_limit() {
    let shop = with_app();
    shop.sh("mkdir -p cache/unfuse; head -c 2M /dev/zero >cache/unfuse/old; touch -d 2001-01-01 cache/unfuse/old");
    shop.sh(&format!("{OWN_CACHE}; UNFUSE_CACHE_MB=1 {RUN} -- ./app k"));
    let entries = shop.sh(ENTRIES);
    assert!(entries.lines().count() == 1 && entries.contains(".split"), "{entries}");
}
