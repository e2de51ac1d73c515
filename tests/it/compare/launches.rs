//! Describing, saving and replaying launches.

use std::fs;

use unfuse::launch::Launch;

use super::*;

#[test]
fn a_saved_launch_replays_from_anywhere() {
    let case = Case::new("mirror_stencil");
    case.command("compare").arg("--save=deep/first").assert().success();
    fs::rename(case.path("deep/first"), case.path("moved")).unwrap();
    fs::remove_file(case.path("in.npy")).unwrap();
    let mut replay = unfuse("compare", case.cubin("sm_70"));
    replay.args(["--ops=f64", "--device=cpu", "--launch"]).arg(case.path("moved/launch.toml"));
    replay.arg("--save").arg(case.path("second")).assert().success();
    case.assert_saved_in("second");
    let text = fs::read_to_string(case.path("second/launch.toml")).unwrap();
    assert_holds(&text, &["version = 1", "\"i32:12\""]);
}

#[test]
fn the_launch_file_of_version_1_is_still_read() {
    let case = Case::new("sqrt_negative");
    let mut command = unfuse("compare", case.cubin("sm_90"));
    command
        .args(["--device=cpu", "--keep=math", "--launch"])
        .arg(fixture_path("launches/sqrt_negative.toml"));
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
    assert_ne!(read(&clean.replace('5', "6")).unwrap(), launch);
    for (old, new, cause) in [
        ("version = 1", "version = 3\nnovelty = 1", "version 3"),
        ("version = 1", "", "`version = 1`"),
        ("seed", "sead", "unknown field `sead`"),
        ("64", "-64", "no size"),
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
        ("sm_70/serial_dot", "--grid=1 ", "", 2, "needs `--grid`"),
        ("sm_70/serial_dot", "--grid", "--kernel=q --grid", 2, "no kernel is named `q`"),
        ("sm_70/serial_dot", "--grid", "--arch=sm_80 --grid", 2, "built for sm_70"),
        ("sm_70/indirect_shared", "", "", 2, "indirect_second"),
        ("sm_120/range_edges", "", "", 3, "cannot run sm_120"),
    ] {
        let mut command = unfuse("compare", fixture_path(&format!("{cubin}.cubin")));
        let run = command.arg("--device=cpu").args(good.replacen(old, new, 1).split(' ')).assert();
        assert_holds(&stderr(run.code(code)), &[cause]);
    }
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
