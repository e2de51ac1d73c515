//! Describing launches, and refusing those that cannot be right.

use std::fs;

use unfuse::launch::{Argument, Emulator, Launch};

use super::*;

#[test]
fn the_launch_file_of_version_1_is_still_read() {
    let case = Case::new("sqrt_negative");
    let mut command = unfuse("compare", case.cubin("sm_90"));
    command.args(["--device=cpu", "--launch"]).arg(fixture_path("launches/sqrt_negative.toml"));
    command.arg("--save").arg(case.path("run")).assert().success();
    case.assert_saved_in("run");
}

#[test]
fn launch_files_are_read_as_people_write_them_or_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let read = |text: &str| {
        fs::write(folder.path().join("launch.toml"), text).unwrap();
        Launch::read(folder.path().join("launch.toml"))
    };
    let clean = "version = 1\ngrid = [2, 3]\nblock = 64\nseed = 5\nargs = ['f32[4]=normal']\n";
    let launch = read(clean).unwrap();
    assert_eq!((launch.grid, launch.block), ([2, 3, 1].into(), 64.into()));
    assert_eq!(read(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))).unwrap(), launch);
    assert_eq!(read(&clean.replace("[2, 3]", "'2,3'")).unwrap(), launch);
    assert_eq!(read(&clean.replace("[2, 3]", "'2x3'")).unwrap(), launch);
    assert_eq!(read(&clean.replace("[2, 3]", "1e6")).unwrap().grid, 1_000_000.into());
    assert_eq!(read(&clean.replace("= 1", "= 2")).unwrap(), launch);
    assert_eq!(read(&clean.replace("= 1", "= '1'").replace('5', "'5'")).unwrap(), launch);
    assert_ne!(read(&clean.replace('5', &u64::MAX.to_string())).unwrap(), launch);
    assert_ne!(read(&clean.replace('5', "6")).unwrap(), launch);
    for (old, new, cause) in [
        ("version = 1", "version = 3\nnovelty = 1", "version 3"),
        ("version = 1", "", "`version = 1`"),
        ("seed", "sead", "unknown field `sead`"),
        ("64", "-64", "no size"),
        ("= 64", "=\u{a0}64", "no-break space"),
        ("64", "1.000", "no size"),
        ("64", "1,024", "thousands comma"),
        ("[2, 3]", "16,384", "thousands comma"),
        ("[2, 3]", "[1,024]", "thousands comma"),
        ("[2, 3]", "'1,000,000'", "thousands comma"),
        ("seed = 5", "shared = 49,152", "thousands comma"),
        ("f32[4]", "f32[1, 024]", "thousands comma"),
        ("seed = 5", "symbols = { a = 'i32:1' }", "`version = 2`"),
        ("f32[4]=normal", "absent.npy", "absent.npy"),
    ] {
        assert_holds(
            &read(&clean.replace(old, new)).unwrap_err().to_string(),
            &["launch.toml", cause],
        );
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let mut text = clean.as_bytes().to_vec();
        text[random.usize(..clean.len())] = random.u8(..128);
        if let Ok(launch) = read(std::str::from_utf8(&text).unwrap()) {
            assert!(launch.args.len() <= 1);
        }
    }
}

#[test]
fn a_launch_that_does_not_suit_the_kernel_is_refused_with_the_cause() {
    let good = "--grid=1 --block=32 --arg=f32[64] --arg=f32[64] --arg=i32:1";
    for (cubin, old, new, code, cause) in [
        ("sm_70/serial_dot", " --arg=i32:1", "", 2, "takes 3 arguments"),
        ("sm_70/serial_dot", "i32:1", "i64:1", 2, "must be 4 bytes, but i64:1 is 8"),
        ("sm_70/serial_dot", "i32:1", "i32[1]", 2, "a pointer is 8"),
        ("sm_70/serial_dot", "--grid=1", "--grid=0", 2, "a grid of 0"),
        ("sm_70/serial_dot", "--block=32", "--block=64,32", 2, "at most 1024"),
        ("sm_70/serial_dot", "--grid=1", "--grid=1,024", 2, "thousands comma"),
        ("sm_70/serial_dot", "--grid=1", "--grid=1x65536", 2, "a grid of 1,65536"),
        ("sm_70/serial_dot", "--grid=1", "--grid=2e9", 2, "the emulator's limit"),
        ("sm_70/serial_dot", "--grid", "--shared=49,152 --grid", 2, "thousands comma"),
        ("sm_70/serial_dot", "--grid", "--symbol=f32[2]=1 --grid", 2, "the variable's name"),
        ("sm_70/serial_dot", "--grid", "--symbol=a=i32:1 --symbol=a=i32:2 --grid", 2, "twice"),
        ("sm_70/serial_dot", "f32[64]", "f64[64]", 2, "reads that buffer as float"),
        ("sm_70/serial_dot", "--block=32", "--block=16,384", 2, "is read as 16x384"),
        ("sm_70/serial_dot", "--grid=1 ", "", 2, "needs `--grid`"),
        ("sm_70/serial_dot", "--grid", "--kernel=q --grid", 2, "no kernel is named `q`"),
        ("sm_70/serial_dot", "--grid", "--arch=sm_80 --grid", 2, "built for sm_70"),
        ("sm_70/indirect_shared", "", "", 2, "indirect_second"),
    ] {
        let mut command = unfuse("compare", fixture_path(&format!("{cubin}.cubin")));
        let run = command.arg("--device=cpu").args(good.replacen(old, new, 1).split(' ')).assert();
        assert_holds(&stderr(run.code(code)), &[cause]);
    }
}

/// On the emulator, with zeros for arguments. `None` if it is not refused.
fn refusal(
    cubin: &str,
    kernel: &str,
    args: &[&str],
    change: impl Fn(&mut Launch),
) -> Option<String> {
    let mut launch = Launch::new(kernel, 1, 32, Argument::parse_all(args, 0).unwrap());
    change(&mut launch);
    let outcome = launch.run(&Emulator::default(), &fixture(&format!("{cubin}.cubin")));
    outcome.err().map(|error| error.to_string())
}

#[test]
fn shared_memory_ends_where_that_architectures_does() {
    let dot = ["f32[64]", "f32[64]", "i32:1"];
    for (cubin, kernel, args, kib, own) in [
        ("sm_70/serial_dot", "k", &dot[..], 96, 0),
        ("sm_75/range_edges", "k", &dot, 64, 0),
        ("sm_80/serial_dot", "k", &dot, 163, 0),
        ("sm_86/range_edges", "k", &dot, 99, 0),
        ("sm_90/serial_dot", "k", &dot, 227, 0),
        ("launches/limits", "tiled", &dot[..1], 227, 1024),
    ] {
        let with = |bytes: u32| refusal(cubin, kernel, args, |launch| launch.shared = bytes);
        assert_eq!(with(kib * 1024 - own), None, "{cubin}");
        let causes = [&format!("has {kib} KiB")[..], &format!("({own} static")];
        assert_holds(&with(kib * 1024 - own + 1).unwrap(), &causes);
    }
}

#[test]
fn blocks_and_clusters_are_held_to_what_the_kernel_allows() {
    for (kernel, grid, block, cause) in [
        ("bounded", [1, 1, 1], 96, None),
        ("bounded", [1, 1, 1], 97, Some("its launch bounds allow at most 96")),
        ("clustered", [4, 3, 1], 1, None),
        ("clustered", [4, 2, 1], 1, Some("no multiple of its cluster of 2,3")),
        ("open_cluster", [2, 1, 1], 1, Some("__cluster_dims__")),
    ] {
        let sizes = |launch: &mut Launch| (launch.grid, launch.block) = (grid.into(), block.into());
        match (refusal("launches/limits", kernel, &["f32[2]"], sizes), cause) {
            (Some(message), Some(cause)) => assert_holds(&message, &[cause]),
            (message, cause) => assert_eq!(message.as_deref(), cause),
        }
    }
}

/// 256 threads of 256 registers fill it.
#[test]
fn a_block_must_fit_the_register_file() {
    let args = ["f32[1e5]", "f32[1024]", "i32:0"];
    let with = |threads: u32| {
        refusal("sm_80/pressure", "pressure", &args, |launch| launch.block = threads.into())
    };
    assert_eq!(with(256), None);
    assert_holds(&with(257).unwrap(), &["255 registers", "at most 256"]);
}

#[test]
fn a_float64_file_for_a_float_kernel_is_refused_with_advice_that_works() {
    let compare = |first: &str| {
        let mut command = unfuse("compare", fixture_path("launches/types.sm_70.cubin"));
        command.current_dir(fixture_path("launches/npy")).args(["--device=cpu", "--arg", first]);
        command.args("--kernel=reads_float4 --grid=1 --block=6".split(' ')).assert()
    };
    let message = stderr(compare("several.npz:columns").code(2));
    assert_holds(&message, &["argument 0", "float64", "reads that buffer as float", "`f32:x.npy`"]);
    compare("f32:several.npz:columns").success();
}

#[test]
fn the_kernel_and_the_architecture_are_picked_out_of_a_container() {
    let compare = |container: &str, flags: &[&str]| {
        let mut command = unfuse("compare", fixture_path(&format!("containers/{container}")));
        let launch =
            "--device=cpu --kernel=mi* --grid=1 --block=32 --arg=f32[256]=uniform(-0.5,0.5)";
        json(command.args(launch.split(' ')).args(flags))
    };
    let newest = compare("lz4.fatbin", &[]);
    assert_eq!([&newest["kernel"], &newest["arch"]], ["mix", "sm_80"]);
    assert!(newest["sites"].as_array().unwrap().iter().all(|site| site["kernel"] == "mix"));
    assert_ne!(newest["buffers"][0]["differing"], 0);
    assert_eq!(compare("x86_64.o", &[])["buffers"], newest["buffers"]);
    assert_eq!(compare("stored.fatbin", &["--arch=sm_70"])["arch"], "sm_70");
}
