//! From sm_100, a split cubin is the split code or nothing on each chip of its family.

use object::{Object, ObjectSection};
use unfuse::{FaultKind, SplitOptions};

use crate::containers::workshop::{Workshop, text};
use crate::files::{fixture, fixture_path};

const E_TYPE: usize = 16;
const E_FLAGS: usize = 48;
/// The byte of a fatbin that holds bit 24 of its first entry's flags.
const ENTRY_MERCURY: usize = 16 + 0x2b;

fn sections(cubin: &[u8], prefix: &str) -> Vec<(String, Vec<u8>)> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(cubin).unwrap();
    let mut found: Vec<_> = (file.sections())
        .filter(|section| section.name().unwrap().starts_with(prefix))
        .map(|section| (section.name().unwrap().to_owned(), section.data().unwrap().to_vec()))
        .collect();
    found.sort();
    found
}

fn split(file: &[u8]) -> Vec<u8> {
    let split = unfuse::split(file, &SplitOptions::default()).unwrap();
    assert!(split.report.split > 0);
    split.bytes
}

/// With the header that `fatbinary` gives an uncompressed cubin for sm_100.
fn fatbin_of(cubin: &[u8]) -> Vec<u8> {
    let size = cubin.len() as u64;
    let fields =
        [0x0010_0001_ba55_ed50, 64 + size, 0x40_0101_0002, size, 0, 100 << 32, 0, 0x100_0011, 0, 0];
    [fields.map(u64::to_le_bytes).as_flattened(), cubin].concat()
}

#[test]
fn a_split_cubin_has_machine_code_alone() {
    for name in ["sm_100/divide", "sm_100/switch_table", "sm_120/range_edges"] {
        let original = fixture(&format!("{name}.cubin"));
        let new = split(&original);
        for prefix in [".nv.merc", ".nv.capmerc"] {
            assert!(!sections(&original, prefix).is_empty());
            assert_eq!(sections(&new, prefix), [], "{name}");
        }
        assert_eq!((original[E_FLAGS], new[E_FLAGS]), (2, 4), "{name}");
    }
}

#[test]
fn a_fatbin_entry_agrees_with_its_cubin() {
    let original = fatbin_of(&fixture("sm_100/range_edges.cubin"));
    let mut new = split(&original);
    assert_eq!((original[ENTRY_MERCURY], new[ENTRY_MERCURY]), (1, 0));
    assert_eq!(unfuse::verify(&original, &new).unwrap().faults, []);
    new[ENTRY_MERCURY] = 1;
    let faults = unfuse::verify(&original, &new).unwrap().faults;
    assert_eq!(faults.iter().map(|fault| fault.kind).collect::<Vec<_>>(), [FaultKind::Layout]);
}

/// The code that `nvlink` makes of a cubin for a chip, unless it says that the two do not match.
fn finalised(shop: &Workshop, cubin: &[u8], chip: &str) -> Option<Vec<(String, Vec<u8>)>> {
    let mut object = cubin.to_vec();
    object[E_TYPE] = 1;
    std::fs::write(shop.path("object.cubin"), object).unwrap();
    let link = shop.attempt(&format!("nvlink -arch={chip} object.cubin -o final.cubin"));
    let is_refused = link.status.code() == Some(1) && text(&link.stderr).contains("does not match");
    assert!(link.status.success() || is_refused, "{chip}: {link:?}");
    link.status.success().then(|| sections(&shop.read("final.cubin"), ".text."))
}

#[test]
#[ignore = "needs nvlink"]
fn nvlink_finalises_the_split_code_or_refuses() {
    let shop = Workshop::new();
    for kernel in ["divide", "range_edges", "switch_table"] {
        for (own, other, is_taken) in [("sm_100", "sm_103", false), ("sm_120", "sm_121", true)] {
            let original = fixture(&format!("{own}/{kernel}.cubin"));
            let new = split(&original);
            let code = Some(sections(&new, ".text."));
            assert!(finalised(&shop, &new, own) == code, "{kernel} on {own}");
            let expected = code.filter(|_| is_taken);
            assert!(finalised(&shop, &new, other) == expected, "{kernel} on {other}");
            // Code may be taken as it is only where the finaliser would have changed nothing.
            let adapted = finalised(&shop, &original, other).unwrap();
            assert!(!is_taken || adapted == sections(&original, ".text."), "{kernel} on {other}");
        }
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn another_chip_turns_from_a_split_cubin_to_the_ptx() {
    let shop = Workshop::new();
    let source = fixture_path("src/cases/range_edges.cu");
    shop.run(&format!("nvcc -arch=sm_100f -ptx '{}' -o k.ptx", source.display()));
    shop.run(
        "ptxas -arch=sm_100f -c k.ptx -o k.cubin
        cubin=--image3=kind=elf,sm=100f,file=k.cubin
        fatbinary -64 --device-c --create=alone.fatbin $cubin
        fatbinary -64 --device-c --create=both.fatbin $cubin --image3=kind=ptx,sm=100f,file=k.ptx
        for file in k.cubin alone.fatbin both.fatbin; do unfuse split $file -o $file; done
        fatbinary -64 --device-c --create=theirs.fatbin $cubin",
    );
    // The pointer to the copy of `.nv.compat`, and the flags.
    let marks = |name| [0x24..0x28, 0x38..0x40].map(|at| shop.read(name)[at].to_vec());
    assert_eq!(marks("alone.fatbin"), marks("theirs.fatbin"));
    for (file, chip, has_code) in
        [("alone", "sm_100", true), ("alone", "sm_103", false), ("both", "sm_103", true)]
    {
        let script =
            format!("nvlink -arch={chip} {file}.fatbin -o l.cubin; cuobjdump -sass l.cubin");
        let listing = text(&shop.run(&script).stdout);
        assert_eq!(listing.contains(" FMUL "), has_code, "{file} on {chip}");
        assert!(!listing.contains("FFMA"), "{file} on {chip}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn split_objects_link_with_each_other_and_with_unsplit_ones() {
    let shop = Workshop::new();
    for name in ["caller", "callee"] {
        let source = fixture_path(&format!("records/{name}.cu"));
        shop.run(&format!(
            "nvcc -arch=sm_100 -rdc=true -lineinfo -cubin '{}' -o {name}.cubin
            unfuse split {name}.cubin -o {name}.split.cubin",
            source.display()
        ));
    }
    let opcodes = |cubin: &[u8], name: &str| -> Vec<_> {
        let [(_, code)] = &sections(cubin, name)[..] else { panic!("no one {name}") };
        code.chunks(16).map(|word| [word[0], word[1]]).collect()
    };
    for [caller, callee] in [[".split", ".split"], [".split", ""], ["", ".split"]] {
        let inputs = [format!("caller{caller}.cubin"), format!("callee{callee}.cubin")];
        shop.run(&format!("nvlink -arch=sm_100 {} -o linked.cubin", inputs.join(" ")));
        let linked = shop.read("linked.cubin");
        assert_eq!((linked[E_FLAGS], sections(&linked, ".nv.capmerc")), (4, Vec::new()));
        for (input, name) in inputs.iter().zip([".text.second", ".text._Z4pickffj"]) {
            assert_eq!(opcodes(&linked, name), opcodes(&shop.read(input), name), "{input}");
        }
    }
}
