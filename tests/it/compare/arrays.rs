//! Arrays from files, and the limits on buffers.

use std::fs;

use unfuse::launch::{Argument, Element};

use super::*;

/// `@` stands for the folder of the files that NumPy wrote, whose values count up from 0 to 23.
fn parse(text: &str) -> unfuse::Result<Buffer> {
    let text = text.replace('@', &format!("{}/", fixture_path("launches/npy").display()));
    match Argument::parse_all(&[text], 0)?.remove(0) {
        Argument::Buffer(buffer) => Ok(buffer),
        other => panic!("{other:?} is no buffer"),
    }
}

fn counting<const N: usize>(bytes_of: impl Fn(u8) -> [u8; N]) -> Vec<u8> {
    (0..24).flat_map(bytes_of).collect()
}

fn npy_header(descr: &str, count: u64) -> Vec<u8> {
    let header = format!("{{'descr':'{descr}','fortran_order':False,'shape':({count},)}}\n");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat()
}

#[test]
fn archives_are_read_and_a_type_converts() {
    let floats = counting(|n| f32::from(n).to_le_bytes());
    for (text, shape) in [
        ("@one.npz", &[2, 3, 4][..]),
        ("@several.npz:plain", &[2, 3, 4]),
        ("f32:@several.npz:columns", &[2, 3, 4]),
        ("float[6x4]=@several.npz:counts", &[6, 4]),
        ("f32:@bfloat16.npy", &[2, 3, 4]),
        ("f32:@fortran_complex.npy", &[3, 4, 2]),
    ] {
        let buffer = parse(text).unwrap();
        assert_eq!((buffer.element(), buffer.shape()), (Element::F32, shape), "{text}");
        assert_eq!(buffer.bytes(), floats, "{text}");
    }
    assert_eq!(parse("int:@plain.npy").unwrap().bytes(), counting(|n| i32::from(n).to_le_bytes()));
    assert_eq!(parse("bf16:@plain.npy").unwrap(), parse("@bfloat16.npy").unwrap());
}

#[test]
fn files_are_read_as_raw_bytes_or_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let floats = counting(|n| f32::from(n).to_le_bytes());
    let mut damaged = fixture("launches/npy/one.npz");
    damaged[200] ^= 1;
    for (name, bytes) in [
        ("x.bin", floats.clone()),
        ("x.dat", floats.clone()),
        ("odd.bin", vec![0; 7]),
        ("x.csv", b"1.5,2.5\n".to_vec()),
        ("damaged.npz", damaged),
        ("cut.npz", fixture("launches/npy/several.npz")[..300].to_vec()),
        ("bits.npy", [npy_header("<i2", 1), vec![0xc0, 0x3f]].concat()),
        ("large.npy", [npy_header("<f8", 1), 1e300f64.to_le_bytes().into()].concat()),
        ("promise.npy", npy_header("<f4", 1 << 29)),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let parse = |text: &str| parse(&text.replace('%', &format!("{}/", folder.path().display())));
    assert_eq!(parse("f32[2,3,4]=%x.bin").unwrap(), parse("@plain.npy").unwrap());
    assert_eq!(parse("f32:%x.dat").unwrap(), Buffer::new(Element::F32, floats.clone()).unwrap());
    assert_eq!(parse("%x.bin").unwrap(), Buffer::new(Element::U8, floats).unwrap());
    assert_eq!(parse("bf16:%bits.npy").unwrap(), parse("bf16[1]=1.5").unwrap());
    for (text, cause) in [
        ("f32[12]=%x.bin", "holds 24 elements of f32, and not 12"),
        ("f32:%odd.bin", "7 bytes are no whole number of f32"),
        ("%x.dat", "f32:FILE"),
        ("f32:%x.csv", "it is text"),
        ("%damaged.npz", "checksum"),
        ("%cut.npz:plain", "no readable .npz"),
        ("@several.npz", "its arrays are plain, columns, counts"),
        ("@several.npz:rows", "no array `rows`"),
        ("f32:%large.npy", "1e300, which f32 cannot hold"),
        ("u8:%bits.npy", "which u8 cannot hold"),
        ("%promise.npy", "cut short: 0 of 2147483648 bytes"),
    ] {
        assert_holds(&parse(text).unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn a_damaged_archive_is_refused_or_read_right() {
    let (folder, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(4));
    let (path, right) = (folder.path().join("x.npz"), parse("@plain.npy").unwrap());
    for _ in 0..1000 {
        let mut bytes = fixture("launches/npy/several.npz");
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        fs::write(&path, bytes).unwrap();
        if let Ok(buffer) = Buffer::read_npy(format!("{}:plain", path.display())) {
            assert_eq!(buffer, right, "byte {at}");
        }
    }
}

#[test]
fn a_file_with_no_type_runs_with_a_note() {
    let case = Case::new("scaled_max");
    fs::write(case.path("in.bin"), case.bytes("in")).unwrap();
    let run = |first: &str| {
        let mut command = unfuse("compare", case.cubin("sm_70"));
        command.current_dir(case.path(".")).args(["--grid=1", "--block=32", "--arg", first]);
        command
            .arg(format!("--arg=f32[{}]", case.facts["out_len"]))
            .args(["--device=cpu", "--save=run"]);
        let report = json(command.arg(format!("--arg=i32:{}", case.facts["n"])));
        case.assert_saved_in("run");
        report["notes"].to_string().contains("`f32:in.bin`")
    };
    assert_eq!([run("in.bin"), run("f32:in.bin")], [true, false]);
}

#[test]
fn too_much_memory_ends_in_a_message() {
    let folder = TempDir::new().unwrap();
    let header = npy_header("<f4", 1 << 29);
    fs::write(folder.path().join("sparse.npy"), &header).unwrap();
    let sparse = fs::File::options().write(true).open(folder.path().join("sparse.npy")).unwrap();
    sparse.set_len(header.len() as u64 + (1 << 31)).unwrap();
    let five =
        "--arg=f32[1e9]=normal --arg=f32[1e9] --arg=f32[1e9] --arg=f32[1e9] --symbol=s=f32[1e9]";
    for (args, cause) in [
        ("--arg=f32[2e9]", "limit of 4 GiB"),
        (five, "the limit for a launch is 16 GiB"),
        ("--arg=f32[1e9]=normal", "not enough memory"),
        ("--arg=sparse.npy", "not enough memory"),
    ] {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            "ulimit -v 1500000 && exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_unfuse"),
        ]);
        command.arg("compare").arg(fixture_path("sm_70/serial_dot.cubin")).current_dir(&folder);
        command.args(["--jobs=1", "--device=cpu", "--grid=1", "--block=32"]).args(args.split(' '));
        assert_holds(&stderr(command.assert().code(2)), &[cause]);
    }
}
