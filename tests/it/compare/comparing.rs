//! What `compare` finds, and how it reports it.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn every_case_gives_the_bits_of_the_host_model() {
    for case in CASES.map(Case::new) {
        for arch in ["sm_70", "sm_80", "sm_90"] {
            let mut command = case.command_on("compare", &case.cubin(arch), "cpu");
            let report = json(command.args(["--save", arch]));
            case.assert_saved_in(arch);
            let (input, output) = (&report["buffers"][0], &report["buffers"][1]);
            assert_eq!((&report["device"], &report["arch"]), (&json!("cpu"), &json!(arch)));
            assert_eq!(
                (&input["arg"], &input["differing"], &input["max_ulp"]),
                (&json!(0), &json!(0), &json!(0))
            );
            assert_eq!(output["elements"], case.facts["out_len"]);
            assert_eq!(output["differing"], case.differing());
            assert_eq!(output["approximate"], 0, "{} {arch}", case.name);
        }
    }
}

#[test]
fn max_ulp_decides_the_exit_status() {
    let case = Case::new("serial_dot");
    let pairs = case.bits("fused").into_iter().zip(case.bits("split"));
    let largest = pairs.map(|(a, b)| a.abs_diff(b)).max().unwrap();
    assert_eq!(json(&mut case.command("compare"))["buffers"][1]["max_ulp"], largest);
    case.command("compare").arg(format!("--max-ulp={largest}")).assert().code(0);
    case.command("compare").arg(format!("--max-ulp={}", largest - 1)).assert().code(1);
    let nan = Case::new("range_edges");
    nan.command("compare").arg(format!("--max-ulp={}", u64::MAX)).assert().code(1);
}

#[test]
fn the_gravest_changes_are_reported_first() {
    let text = stdout(Case::new("range_edges").command("compare").assert().success());
    let parts = [
        "NaN only when split: 2 elements of arg 1",
        "infinite only when split",
        "elements differ",
        "0x7fffffff",
    ];
    let places = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}:\n{text}")));
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_reference_names_the_nearer_variant() {
    let case = Case::new("scaled_max");
    for variant in ["fused", "split"] {
        let report = json(case.command("compare").arg(format!("--reference=1={variant}.npy")));
        let accuracy = &report["buffers"][1]["reference"];
        assert_eq!(accuracy["nearer"], variant);
        assert_eq!(accuracy[variant]["max_abs_error"], 0.0);
        assert_eq!(accuracy[variant]["nearer_elements"], case.differing());
    }
    for (reference, cause) in [("1=in.npy", "has 33 elements"), ("2=in.npy", "names no buffer")] {
        let run = case.command("compare").args(["--reference", reference]).assert();
        assert_holds(&stderr(run.code(2)), &[cause]);
    }
}

#[test]
fn the_page_stands_alone_and_keeps_paths_as_text() {
    let case = Case::new("range_edges");
    let input = case.path("<script>&.cubin");
    fs::copy(case.cubin("sm_80"), &input).unwrap();
    case.command_on("compare", &input, "cpu").arg("--html=page.html").assert().success();
    let page = fs::read_to_string(case.path("page.html")).unwrap();
    assert_holds(
        &page,
        &["&lt;script&gt;&amp;.cubin", "<svg", "NaN only when split", "range_edges.cu:9"],
    );
    assert!(["<script", "src=", "href=", "url("].iter().all(|fetch| !page.contains(fetch)));
}

#[test]
fn a_kernel_that_faults_ends_in_a_message_and_no_files() {
    let folder = TempDir::new().unwrap();
    let mut command = unfuse("compare", fixture_path("sm_70/serial_dot.cubin"));
    command.args(
        "--device=cpu --grid=1 --block=32 --arg=f32[8] --arg=f32[32] --arg=i32:999".split(' '),
    );
    let run = command.current_dir(&folder).args(["--save=run", "--html=page.html"]).assert();
    assert_holds(&stderr(run.code(2)), &["thread", "serial_dot.cu:"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn absolute_and_relative_tolerances_add_and_any_tolerance_will_do() {
    let case = Case::new("serial_dot");
    let values =
        |key| case.bits(key).into_iter().map(|bits| f64::from(f32::from_bits(bits as u32)));
    let pairs: Vec<_> = values("fused").zip(values("split")).filter(|(a, b)| a != b).collect();
    let most = |error: &dyn Fn(f64, f64) -> f64| {
        pairs.iter().map(|&(a, b)| error((a - b).abs(), a.abs())).fold(0.0, f64::max)
    };
    let absolute = most(&|error, _| error);
    let relative = most(&|error, size| error / size);
    let rest = most(&|error, size| (error - absolute / 2.0) / size);
    let (more, less) = (1.001, 0.999);
    for (flags, status) in [
        (format!("--atol={absolute}"), 0),
        (format!("--atol={}", absolute * less), 1),
        (format!("--rtol={}", relative * more), 0),
        (format!("--rtol={}", relative * less), 1),
        (format!("--atol={} --rtol={}", absolute / 2.0, rest * more), 0),
        (format!("--atol={} --rtol={}", absolute / 2.0, rest * less), 1),
        (format!("--max-ulp=0 --atol={absolute}"), 0),
        ("--max-ulp=100000 --atol=0".into(), 0),
        ("--atol=-1".into(), 2),
        ("--rtol=nan".into(), 2),
    ] {
        case.command("compare").args(flags.split(' ')).assert().code(status);
    }
    Case::new("range_edges").command("compare").arg("--atol=1e300").assert().code(1);
}

#[test]
fn a_page_replaces_only_a_page() {
    let case = Case::new("range_edges");
    let input = case.path("k.cubin");
    fs::copy(case.cubin("sm_80"), &input).unwrap();
    for name in ["k.cubin", "in.npy"] {
        let before = fs::read(case.path(name)).unwrap();
        let run = case.command_on("compare", &input, "cpu").args(["--html", name]).assert();
        assert_holds(&stderr(run.code(2)), &["would overwrite", name]);
        assert_eq!(fs::read(case.path(name)).unwrap(), before);
    }
    for _ in 0..2 {
        case.command("compare").arg("--html=page.html").assert().success();
    }
    assert!(stdout(case.command("compare").arg("--html=-").assert()).starts_with("<!DOCTYPE"));
}

#[test]
fn arch_picks_the_build_that_such_a_gpu_would_run() {
    let case = Case::new("serial_dot");
    let on = |arch| {
        let mut command = case.command_on("compare", &case.cubin("sm_80"), "cpu");
        command.args(["--arch", arch]);
        command
    };
    assert_eq!(json(&mut on("8.9"))["arch"], "sm_80");
    for other in ["sm_75", "sm_87", "sm_90"] {
        assert_holds(&stderr(on(other).assert().code(2)), &["is built for sm_80", other]);
    }
}
