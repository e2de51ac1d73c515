//! What `--save` writes, and what it must leave alone.

use std::collections::BTreeMap;
use std::fs;

use unfuse::launch::{Argument, Launch};

use super::*;

/// Every file below `folder`, with its content.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| match path.is_dir() {
        true => snapshot(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    });
    files.collect()
}

const SOFTENED: &str = "--grid=1 --block=32 --arg=f32[32]=normal --arg=f32[32] \
                        --symbol=softening=f32:0.7 --symbol=last=f32[32]=normal --seed=3";

fn compare_in(folder: &Path, cubin: &str, flags: &str) -> Command {
    let mut command = unfuse("compare", fixture_path(&format!("launches/{cubin}.cubin")));
    command.current_dir(folder).arg("--device=cpu").args(flags.split(' '));
    command
}

#[test]
fn a_saved_launch_replays_from_anywhere() {
    let case = Case::new("mirror_stencil");
    case.command("compare").arg("--save=deep/first").assert().success();
    fs::rename(case.path("deep/first"), case.path("moved")).unwrap();
    fs::remove_file(case.path("in.npy")).unwrap();
    let mut replay = unfuse("compare", case.cubin("sm_70"));
    replay.args(["--device=cpu", "--launch"]).arg(case.path("moved/launch.toml"));
    replay.arg("--save").arg(case.path("second")).assert().success();
    case.assert_saved_in("second");
    let text = fs::read_to_string(case.path("second/launch.toml")).unwrap();
    assert_holds(&text, &["version = 1", "\"i32:12\""]);
}

#[test]
fn symbols_are_saved_as_version_2_and_replayed() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    compare_in(folder, "softened", SOFTENED).arg("--save=run").assert().success();
    let text = fs::read_to_string(folder.join("run/launch.toml")).unwrap();
    assert_holds(&text, &["version = 2", "[symbols]", "softening = \"f32:0.7\""]);
    let mut typed = Launch::new("softened", 1, 32, Vec::new());
    let symbols = [("last", "f32[32]=normal"), ("softening", "f32:0.7")];
    let symbols = symbols.map(|(name, text)| (name.into(), text.into()));
    typed.parse_inputs(&["f32[32]=normal", "f32[32]"], &symbols, 3).unwrap();
    assert_eq!(Launch::read(folder.join("run/launch.toml")).unwrap(), typed);

    let result = || fs::read(folder.join("run/split/arg1.npy")).unwrap();
    let first = result();
    compare_in(folder, "softened", "--launch=run/launch.toml --save=run").assert().success();
    assert_eq!(result(), first);
}

#[test]
fn bf16_is_saved_and_replayed_exactly() {
    let folder = TempDir::new().unwrap();
    let flags =
        "--kernel=reads_bf16 --grid=1 --block=32 --arg=bf16[32]=normal --arg=f32[32] --save=.";
    compare_in(folder.path(), "types.sm_80", flags).output().unwrap();
    let saved = Launch::read(folder.path().join("launch.toml")).unwrap();
    assert_eq!(saved.args, Argument::parse_all(&["bf16[32]=normal", "f32[32]"], 0).unwrap());
    let halves = saved.buffers().next().unwrap().1.bytes().as_chunks().0.iter();
    let tripled = halves.map(|&[low, high]| f32::from_le_bytes([0, 0, low, high]) * 3.0);
    let found = Buffer::read_npy(folder.path().join("fused/arg1.npy")).unwrap();
    assert_eq!(found.bytes(), tripled.flat_map(f32::to_le_bytes).collect::<Vec<_>>());
}

#[test]
fn a_save_replaces_all_of_an_earlier_one_and_nothing_else() {
    let case = Case::new("scaled_max");
    compare_in(&case.path("."), "softened", SOFTENED).arg("--save=.").assert().success();
    assert!(case.path("inputs/symbol1.npy").exists());
    let others = ["split/thesis.tex", "inputs/arg01.npy", "inputs/x.npy"];
    others.iter().for_each(|name| fs::write(case.path(name), "precious").unwrap());
    case.command("compare").arg("--save=.").assert().success();
    case.assert_saved_in(".");
    assert!(!case.path("inputs/symbol1.npy").exists());
    assert!(others.iter().all(|name| fs::read(case.path(name)).unwrap() == b"precious"));
}

#[test]
fn a_file_that_no_save_wrote_stops_the_command_before_it_runs() {
    for name in ["launch.toml", "inputs/arg0.npy", "fused/arg7.npy", "saved.sha256", "split"] {
        for is_saved_before in [false, true] {
            let case = Case::new("scaled_max");
            if is_saved_before {
                case.command("compare").arg("--save=run").assert().success();
                fs::remove_dir_all(case.path("run/split")).unwrap();
            }
            let path = case.path("run").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "precious").unwrap();
            let before = snapshot(case.folder.path());
            let run = case.command("compare").arg("--save=run").assert().code(2).stdout("");
            assert_holds(&stderr(run), &[&format!("run/{name} ")]);
            assert_eq!(snapshot(case.folder.path()), before);
        }
    }
}

#[test]
fn the_library_refuses_too() {
    let (case, folder) = (Case::new("scaled_max"), TempDir::new().unwrap());
    case.command("compare").arg("--save=run").assert().success();
    let launch = Launch::read(case.path("run/launch.toml")).unwrap();
    let (cubin, emulator) =
        (fixture("sm_70/scaled_max.cubin"), unfuse::launch::Emulator::default());
    let options = unfuse::compare::Options::default();
    let comparison = unfuse::compare::compare(&cubin, &launch, &[&emulator], &options, |_| {});
    std::os::unix::fs::symlink(case.path("in.npy"), folder.path().join("launch.toml")).unwrap();
    let message = comparison.unwrap().save(&folder).unwrap_err().to_string();
    assert_holds(&message, &["launch.toml is not on record"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// The launch file is as the first release wrote it.
#[test]
fn a_folder_with_no_record_is_replayed_and_not_replaced() {
    let case = Case::new("mirror_stencil");
    fs::create_dir_all(case.path("old/inputs")).unwrap();
    case.command("compare").arg("--save=new").assert().success();
    fs::rename(case.path("new/inputs"), case.path("old/inputs")).unwrap();
    let text = "version = 1\nkernel = \"k\"\ngrid = [1, 1, 1]\nblock = [32, 1, 1]\nshared = 0\n\
                args = [\"inputs/arg0.npy\", \"inputs/arg1.npy\", \"i32:12\"]\n";
    fs::write(case.path("old/launch.toml"), text).unwrap();
    let replay = |save: &str| {
        let mut command = unfuse("compare", case.cubin("sm_70"));
        command.current_dir(case.path(".")).args([
            "--device=cpu",
            "--launch=old/launch.toml",
            save,
        ]);
        command.assert()
    };
    assert_holds(&stderr(replay("--save=old").code(2)), &["old/inputs/arg0.npy", "another folder"]);
    replay("--save=again").success();
    case.assert_saved_in("again");
}
