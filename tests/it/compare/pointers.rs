//! Launches that reach their memory through pointers.

use std::fs;

use serde_json::json;
use unfuse::launch::{Argument, Element, Emulator, Holder, Launch, NamedBuffer, Pointer};

use super::*;

fn example() -> String {
    String::from_utf8(fixture("launches/pointers.toml")).unwrap()
}

/// Runs in `folder`, with `text` as its launch file.
fn command(subcommand: &str, folder: &TempDir, text: &str, device: &str) -> Command {
    fs::write(folder.path().join("given.toml"), text).unwrap();
    let mut command = unfuse(subcommand, fixture_path("launches/pointers.cubin"));
    command.current_dir(folder).args(["--launch=given.toml", "--device", device]);
    if device == "gpu" { gpu::mocked(command, "") } else { command }
}

/// What `gather` leaves in `even` (row 0) or `odd` (row 1).
fn model(launch: &Launch, row: usize, is_fused: bool) -> Vec<u8> {
    let [x, biases] = [0, 1].map(|n| {
        let words = launch.allocations[n].buffer.bytes().as_chunks().0.iter();
        words.map(|&word| f32::from_le_bytes(word)).collect::<Vec<_>>()
    });
    let result = |i: usize| match is_fused {
        true => x[i].mul_add(x[32 + i], biases[i]),
        false => x[i] * x[32 + i] + biases[i],
    };
    (row..32).step_by(2).map(result).flat_map(f32::to_le_bytes).collect()
}

#[test]
fn allocations_are_compared_saved_and_replayed_and_addresses_never_show() {
    let launch = Launch::read(fixture_path("launches/pointers.toml")).unwrap();
    for device in ["cpu", "gpu"] {
        let folder = TempDir::new().unwrap();
        let report = json(command("compare", &folder, &example(), device).arg("--save=run"));
        assert_eq!(report["verdict"], "different");
        let facts = |own: &Value| json!([own["arg"], own["allocation"], own["written"]]);
        let found: Value = report["buffers"].as_array().unwrap().iter().map(facts).collect();
        let expected = json!([
            [1, "x", false],
            [2, "biases", false],
            [3, "rows", false],
            [4, "even", true],
            [5, "odd", true]
        ]);
        assert_eq!(found, expected);
        let cursors = ["arg", "differing", "noise_ulp"].map(|key| &report["variables"][0][key]);
        assert_eq!(cursors, [6, 0, 0]);

        let run = folder.path().join("run");
        for variant in ["fused", "split"] {
            let saved = |name| Buffer::read_npy(run.join(variant).join(name)).unwrap();
            assert_eq!(saved("arg4.npy").bytes(), model(&launch, 0, variant == "fused"));
            assert_eq!(saved("arg5.npy").bytes(), model(&launch, 1, variant == "fused"));
            let moved = (1 << 63) + (5 << 40) + 12;
            assert_eq!(saved("variables.npz").bytes(), [9, moved].map(u64::to_le_bytes).concat());
        }
        assert_eq!(Launch::read(run.join("launch.toml")).unwrap(), launch);
    }
}

#[test]
fn reports_name_allocations_and_a_reference_finds_them_by_position() {
    let folder = TempDir::new().unwrap();
    let compare = || command("compare", &folder, &example(), "cpu");
    // A cubin of the user's is in the way of no comparison.
    fs::write(folder.path().join("kernel.cubin"), "precious").unwrap();
    let text = stdout(compare().args(["--save=.", "--html=page.html"]).assert().success());
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    for report in [text, page] {
        assert_holds(&report, &["odd, f32[16]", "rows, u64[2]"]);
    }
    let report = json(compare().arg("--reference=5=split/arg5.npy"));
    assert_eq!(report["buffers"][4]["reference"]["nearer"], "split");
}

#[test]
fn allocations_alone_decide_the_verdict() {
    let folder = TempDir::new().unwrap();
    let run = |subcommand, content: &str| {
        let mut command =
            command(subcommand, &folder, &example().replace("=normal", content), "cpu");
        serde_json::from_slice::<Value>(&command.arg("--json").output().unwrap().stdout).unwrap()
    };
    assert_eq!(run("compare", "=2")["verdict"], "same");
    assert_eq!(run("compare", "=inf")["reason_kind"], "nothing_finite");
    assert_eq!(run("bisect", "=normal")["culprits"].as_array().unwrap().len(), 1);
}

#[test]
fn a_kernel_changes_an_allocation_and_not_the_buffer_that_points_at_it() {
    let mut launch = Launch::new("wave", 1, 2, vec![Argument::from(&[7u64][..])]);
    let angles = Buffer::new(Element::F32, 0.7f32.to_le_bytes().repeat(4)).unwrap();
    let name = |n| format!("angles{n}");
    launch.allocations = (0..3000).map(|n| NamedBuffer::new(name(n), angles.clone())).collect();
    launch.pointers.push(Pointer::new(Holder::Argument(0), 0, 2999, 4));
    let run =
        |launch: &Launch| launch.run(&Emulator::default(), &fixture("launches/pointers.cubin"));
    let outputs = run(&launch).unwrap().buffers;
    assert_eq!(outputs[0], 7u64.to_le_bytes().to_vec().into());
    let is_changed = |angle: &[u8]| *angle != 0.7f32.to_le_bytes();
    assert!(outputs[3000].bytes.chunks(4).map(is_changed).eq([false, true, true, false]));

    launch.pointers[0].offset = 16;
    assert_holds(&run(&launch).unwrap_err().to_string(), &["allocation `angles2999`"]);
    launch.pointers[0].at = 1;
    assert_holds(&run(&launch).unwrap_err().to_string(), &["pointer 0", "has only 8"]);
}

#[test]
fn mistakes_in_allocations_and_pointers_are_named() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("launch.toml");
    let huge: String = (0..5).map(|n| format!("huge{n} = 'u8[4e9]'\n")).collect();
    for (old, new, cause) in [
        ("version = 2", "version = 1", "needs `version = 2`"),
        ("to = \"rows\"", "to = \"row\"", "pointer 3 (counting from 0) names `row`"),
        (
            "allocation = \"rows\"",
            "allocation = \"row\"",
            "pointer 4 (counting from 0) names `row`",
        ),
        ("symbol = \"bias\"", "symbol = \"x\"", "not among the launch's `symbols`"),
        ("symbol = \"bias\",", "", "just one of"),
        ("symbol = \"bias\"", "symbol = \"bias\", arg = 0", "just one of"),
        ("arg = 0", "arg = 1", "argument 1, which the launch does not have"),
        ("at = 24", "at = 25", "from byte 25, but what it lies in has only 32"),
        ("at = 24", "at = 23", "pointer 3 (counting from 0) overlaps pointer 2"),
        ("at = 24", "at = -8", "no count"),
        ("offset = 256", "offset = 257", "byte 257 of `x`, which has only 256"),
        ("offset = 256", "ofset = 256", "unknown field `ofset`"),
        ("odd =", "even =", "duplicate key"),
        ("u64[2]=7", "u64:7", "allocation rows (`u64:7`): that is a value"),
        ("u64[2]=7", "u64[1e9]", "limit of 4 GiB"),
        ("odd =", &format!("{huge}odd ="), "limit for a launch"),
    ] {
        fs::write(&path, example().replace(old, new)).unwrap();
        assert_holds(&Launch::read(&path).unwrap_err().to_string(), &["launch.toml", cause]);
    }
}
