//! `unfuse nvcc` and `unfuse ptxas` around a script that plays the tool.

use unfuse::{Keep, SplitOptions};

use super::workshop::{Workshop, ffma_count, text};
use crate::files::{fixture_path, read};

/// Copies `$RESULT` to `out`, talks on both streams and ends with `$STATUS`.
const TOOL: &str = r#"#!/bin/sh
case "$1" in
--dryrun) echo '#$ ptxas "in.ptx" -o "out"' >&2; exit ;;
--version|-V) echo 'release 12.9'; exit ;;
esac
cp "${RESULT:-$F/lz4.fatbin}" out; echo "said $*"; echo warned >&2; exit ${STATUS:-0}
"#;

fn toolkit() -> Workshop {
    let shop = Workshop::new();
    shop.write("tool", TOOL);
    shop.run("chmod +x tool; mkdir bin; cp tool bin/nvcc; cp tool bin/ptxas");
    shop
}

#[test]
fn streams_and_arguments_pass_through_and_the_output_is_split() {
    let shop = toolkit();
    for command in ["nvcc", "nvcc --", "nvcc bin/nvcc", "nvcc --ops f32,f64 -- nvcc", "ptxas"] {
        let output = shop.run(&format!("unfuse {command} -o out -j 'a b'"));
        assert_eq!(text(&output.stdout), "said -o out -j a b\n");
        assert_eq!(text(&output.stderr), "warned\n");
        assert_eq!(ffma_count(&shop.read("out")), 0);
    }
}

#[test]
fn a_failing_tool_keeps_its_status_and_leaves_nothing_fused() {
    let shop = toolkit();
    shop.fails("STATUS=42 unfuse nvcc -c a.cu b.cu", 42, "warned");
    assert_eq!(ffma_count(&shop.read("out")), 0);
}

#[test]
fn an_output_that_cannot_be_split_is_removed() {
    let shop = toolkit();
    shop.fails(r#"head -c 999 "$F/lz4.fatbin" >cut; RESULT=cut unfuse nvcc -c a.cu"#, 2, "out: ");
    assert!(!shop.path("out").exists());
}

#[test]
fn a_selection_that_misses_this_file_is_no_error() {
    let shop = toolkit();
    for selection in ["--kernel elsewhere", "--line other.cu:3", "--site f+0x10", "--arch sm_61"] {
        shop.run(&format!(r#"unfuse nvcc {selection} -- -c a.cu; cmp out "$F/lz4.fatbin""#));
    }
}

#[test]
fn the_version_of_ptxas_changes_with_all_that_changes_the_code() {
    let shop = toolkit();
    let flags = [
        "",
        "--ops f64",
        "--keep none",
        "--no-schedule",
        "--kernel 'a --kernel b'",
        "--kernel a --kernel b",
    ];
    let mut versions =
        flags.map(|f| text(&shop.run(&format!("unfuse ptxas {f} -- --version")).stdout));
    let start = format!("release 12.9\nunfuse {}", env!("CARGO_PKG_VERSION"));
    assert!(versions.iter().all(|version| version.starts_with(&start)), "{versions:?}");
    versions.sort();
    assert!(versions.windows(2).all(|pair| pair[0] != pair[1]), "{versions:?}");
}

#[test]
fn a_link_or_script_of_the_tools_name_finds_the_real_one_behind_it() {
    let shop = toolkit();
    shop.write("wrapper", "#!/bin/sh\nexec unfuse ptxas \"$@\"\n");
    shop.run(r#"mkdir link script; ln -s "$(command -v unfuse)" link/ptxas; install wrapper script/ptxas"#);
    for folder in ["link", "script"] {
        let ptxas = format!("PATH=$PWD/{folder}:$PATH UNFUSE_FLAGS='--kernel mix' ptxas");
        assert_eq!(text(&shop.run(&format!("{ptxas} --version")).stdout).lines().count(), 2);
        shop.run(&format!("{ptxas} -o out in.ptx"));
        let left = unfuse::list(&shop.read("out"), &Default::default()).unwrap();
        assert!(!left.is_empty() && left.iter().all(|site| site.kernel == "axpy"));
    }
}

#[test]
fn an_nvcc_that_lists_no_steps_has_its_named_output_split() {
    let shop = toolkit();
    shop.run("sed -i 's/echo .#.*>&2;//' bin/nvcc; unfuse nvcc -c a.cu -o out");
    assert_eq!(ffma_count(&shop.read("out")), 0);
    shop.fails("unfuse nvcc -c a.cu", 0, "nothing was split");
}

#[test]
fn what_cannot_be_stood_in_for_says_why() {
    let shop = toolkit();
    shop.fails("unfuse nvcc missing/nvcc -c a.cu", 2, "cannot find missing/nvcc");
    shop.fails("unfuse ptxas in.ptx -o /dev/stdout", 3, "stream");
    shop.fails("RESULT=tool unfuse nvcc -optix-ir a.cu", 0, "not covered: out");
}

#[test]
fn a_selection_printed_as_flags_means_the_same_to_a_stand_in() {
    let shop = toolkit();
    let input = fixture_path("sm_70/divide.cubin");
    let mut results = Vec::new();
    for keep in [vec![], vec![Keep::None], vec![Keep::None, Keep::Math]] {
        let mut options = SplitOptions::default();
        options.selection.keep = keep;
        let flags = options.selection.to_flags().join(" ");
        let expected = unfuse::split(&read(&input), &options).unwrap().bytes;
        for command in [
            format!("unfuse nvcc {flags} --"),
            format!("UNFUSE_FLAGS='{flags}' unfuse ptxas"),
            format!("unfuse ptxas $(unfuse ptxas {flags} -- -V | sed -n 's/^unfuse [^ ]*//p') --"),
        ] {
            shop.run(&format!("export RESULT='{}'; {command} -o out", input.display()));
            assert!(shop.read("out") == expected, "{command}");
        }
        results.push(expected);
    }
    assert!(results[0] != results[1] && results[0] == results[2]);
}

#[test]
fn a_cache_may_stand_behind_but_not_in_front() {
    let shop = toolkit();
    shop.write("script", "#!/bin/sh\necho \"cached ${1##*/} $2\" >>log; exec \"$@\"\n");
    shop.run("install script bin/ccache; unfuse nvcc -- ccache nvcc -c a.cu");
    assert_eq!(
        (text(&shop.read("log")).trim(), ffma_count(&shop.read("out"))),
        ("cached nvcc -c", 0)
    );

    shop.run("rm out; mkdir front; cp /bin/sh front/ccache; cp /bin/sh front/sccache");
    for front in [
        "front/ccache",
        "front/sccache",
        "SCCACHE_START_SERVER=1 sh",
        "exec 7>log; UNCACHED_ERR_FD=7 sh",
    ] {
        for command in ["nvcc -c a.cu", "nvcc --dryrun a.cu", "ptxas -o out", "-E a.c"] {
            shop.fails(&format!("{front} -c 'unfuse {command}; exit $?'"), 3, "put it behind");
        }
    }
    assert!(!shop.path("out").exists());
}
