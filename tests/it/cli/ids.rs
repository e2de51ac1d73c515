//! An ID names one site of its input, and an exact set changes nothing else.

use unfuse::{PtxPolicy, Selection, SplitOptions};

use super::{Folder, assert_says};
use crate::files::fixture;

const CONTAINERS: [&str; 6] =
    ["twins.a", "gpus.fatbin", "lz4.fatbin", "linked.a", "lines.fatbin", "forms.ptx"];

fn ids(folder: &Folder, arguments: &str) -> Vec<String> {
    folder.listed(arguments, "id").iter().map(|id| id.as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_id_selects_its_own_site_and_keeps_no_other() {
    for name in CONTAINERS {
        let input = fixture(&format!("containers/{name}"));
        let all = unfuse::list(&input, &Selection::default()).unwrap();
        assert!(!all.is_empty(), "{name}");
        for site in &all {
            let id = site.id.to_string();
            let (mut only, mut others) = (Selection::default(), Selection::default());
            only.sites.push(id.parse().unwrap());
            others.keep.push(id.parse().unwrap());
            assert_eq!(unfuse::list(&input, &only).unwrap(), std::slice::from_ref(site));
            let others = unfuse::list(&input, &others).unwrap();
            assert!(others.iter().eq(all.iter().filter(|other| *other != site)), "{name} {id}");
        }
    }
}

#[test]
fn an_id_is_qualified_where_needed_whatever_the_flags() {
    let folder = Folder::with("containers/gpus.fatbin");
    let all = ids(&folder, "in");
    let plain = all[0].split('@').next().unwrap();
    assert_eq!(all[..3], ["sm_86.1", "sm_89", "sm_86.2"].map(|place| format!("{plain}@{place}")));
    assert_eq!(ids(&folder, "in --arch sm_89 --kernel twin --ops f32"), all[1..3]);

    let message = folder.fail(&format!("list in --site {plain}"), 2);
    all[..3].iter().for_each(|id| assert_says(&message, id));
    assert_says(&folder.fail(&format!("split in -o out --keep {plain}"), 2), "names 4 sites");
    assert_says(&folder.fail(&format!("list in --site {plain}@sm_86.3"), 2), &all[0]);
}

#[test]
fn a_kernel_of_the_same_name_without_that_site_leaves_an_id_plain() {
    let folder = Folder::with("containers/far_sine.fatbin");
    let alone = ids(&folder, "in");
    let both = [fixture("containers/stamped.fatbin"), folder.read("in")].concat();
    std::fs::write(folder.path("both"), both).unwrap();
    assert_eq!(ids(&folder, "both"), alone);
}

#[test]
fn a_plain_id_serves_where_the_gpu_leaves_one_site() {
    let folder = Folder::with("containers/lz4.fatbin");
    let id = ids(&folder, "in --arch sm_80").into_iter().find(|id| id.contains('@')).unwrap();
    let plain = id.split('@').next().unwrap();
    assert_eq!(ids(&folder, &format!("in --arch sm_80 --site {plain}")), [&*id]);
}

#[test]
fn equal_kernels_of_two_members_are_split_apart() {
    let folder = Folder::with("containers/twins.a");
    assert_eq!(folder.listed("in", "member"), ["one.fatbin", "two.fatbin"]);
    let line = format!("-o out --site {}", ids(&folder, "in")[1]);
    let report = folder.json(&format!("split in {line}"));
    assert_eq!([&report["split"], &report["ptx"]["rewritten"]], [1, 1]);
    assert_eq!(folder.listed("out", "member"), ["one.fatbin"]);
    let once = folder.read("out");
    assert_says(&folder.succeed(&format!("split out {line}")).stderr, "already split");
    assert!(folder.read("out") == once);
}

#[test]
fn a_kernel_counts_once_although_its_link_input_is_split_too() {
    let folder = Folder::with("containers/linked.a");
    assert_eq!(folder.listed("in", "member"), ["link.o"]);
    assert_eq!(folder.succeed("disasm in").stdout.matches("// site").count(), 1);
    let id = ids(&folder, "in").remove(0);
    assert!(!id.contains('@'));
    for selection in [String::new(), format!("--site {id}")] {
        let report = folder.json(&format!("split in -o out {selection}"));
        assert_eq!([&report["split"], &report["kept"], &report["ptx"]["split"]], [1, 0, 1]);
        assert_eq!(folder.json("verify in out")["rewritten"], 3);
    }
}

#[test]
fn an_exact_set_changes_its_own_cubin_alone() {
    for name in CONTAINERS {
        let input = fixture(&format!("containers/{name}"));
        let sites = unfuse::list(&input, &Selection::default()).unwrap();
        for site in [&sites[0], &sites[sites.len() - 1]] {
            let exactly = Selection::exactly([site]);
            assert_eq!(unfuse::list(&input, &exactly).unwrap(), std::slice::from_ref(site));
            let split = unfuse::split(&input, &SplitOptions::new(exactly)).unwrap();
            let changes = unfuse::verify(&input, &split.bytes).unwrap();
            let counts = (split.report.split, changes.rewritten, changes.dropped);
            assert_eq!((counts, changes.faults), ((1, 1, 0), vec![]), "{name}");
        }
    }
}

#[test]
fn an_empty_set_selects_nothing() {
    let containers = CONTAINERS.map(|name| format!("containers/{name}"));
    let others = ["sm_70/divide.cubin", "containers/x86_64.o", "containers/stamped.fatbin"];
    for name in containers.iter().map(String::as_str).chain(others) {
        let (input, mut options) = (fixture(name), SplitOptions::new(Selection::exactly([])));
        assert_eq!(unfuse::list(&input, &options.selection).unwrap(), [], "{name}");
        let drop = (!name.ends_with(".ptx")).then_some(PtxPolicy::Drop);
        for policy in [PtxPolicy::Split, PtxPolicy::Keep].into_iter().chain(drop) {
            options.ptx = policy;
            let split = unfuse::split(&input, &options).unwrap();
            assert!(split.bytes == input && split.report.split == 0, "{name}");
        }
    }
    let flags = Selection::exactly([]).to_flags();
    let flags = shlex::try_join(flags.iter().map(String::as_str)).unwrap();
    let folder = Folder::with("sm_70/divide.cubin");
    assert_says(&folder.fail(&format!("list in {flags}"), 2), "no kernel matches");
}
