//! What NVIDIA's tools make of the records.

use std::collections::BTreeMap;
use std::process::Command;

use super::*;

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs nvcc, nvlink and cuobjdump"]
fn nvlink_takes_stamped_objects_and_adds_up_what_they_need() {
    let folder = tempfile::tempdir().unwrap();
    let run = |command: &mut Command| output_of(command.current_dir(&folder));
    for name in ["caller", "callee"] {
        let source = files::fixture_path(&format!("records/{name}.cu"));
        run(Command::new("nvcc")
            .args(["-cubin", "-rdc=true", "-lineinfo", "-arch=sm_80", "-o", name])
            .arg(source));
        let object = folder.path().join(name);
        let bytes = files::read(&object);
        let cubin = Cubin::parse(&bytes).unwrap();
        let new = cubin.code().iter().map(|code| match code.name {
            "_Z4pickffj" => NewCode { registers: 41, extra_stack: 4000, ..unmoved(code) },
            _ => unmoved(code),
        });
        std::fs::write(object.with_extension("o"), apply(&cubin, new.collect())).unwrap();
    }
    run(Command::new("nvlink").args(["-arch=sm_80", "caller.o", "callee.o", "-o", "linked.cubin"]));
    let usage = run(Command::new("cuobjdump").args(["-res-usage", "linked.cubin"]));
    assert_eq!(usage.matches("REG:41 STACK:4008").count(), 2, "{usage}");
    let linked = files::read(&folder.path().join("linked.cubin"));
    assert_eq!(Cubin::parse(&linked).unwrap().stamps().unwrap(), []);
}

/// How often each mnemonic occurs in each section at each place, an FFMA counted as its halves.
fn mnemonics_by_place(cubin: &Path, lines_flag: &str) -> BTreeMap<[String; 3], usize> {
    let listing = output_of(Command::new("nvdisasm").args(["-c", lines_flag]).arg(cubin));
    let (mut section, mut place, mut is_place_used) = ("", String::new(), true);
    let mut counts = BTreeMap::new();
    for line in listing.lines().map(str::trim) {
        if line.starts_with(".section\t") {
            (section, place) = (line, String::new());
        } else if line.starts_with("//##") {
            if std::mem::take(&mut is_place_used) {
                place.clear();
            }
            place += line;
        } else if line.starts_with("/*") {
            is_place_used = true;
            let mut words = line.split_whitespace().skip(1).filter(|word| !word.starts_with('@'));
            let halves = match words.next().unwrap().split(['.', ';']).next().unwrap() {
                "FFMA" => vec!["FMUL", "FADD"],
                // Padding, spills and landing pads come and go.
                "NOP" | "STL" | "LDL" | "BRA" => vec![],
                other => vec![other],
            };
            for mnemonic in halves {
                *counts.entry([section, &place, mnemonic].map(str::to_owned)).or_default() += 1;
            }
        }
    }
    counts
}

#[test]
#[ignore = "needs nvdisasm"]
fn nvdisasm_finds_each_instruction_on_its_line_after_a_split() {
    let split = tempfile::NamedTempFile::new().unwrap();
    for name in [
        "records/linked",
        "records/linked_debug",
        "records/object_debug",
        "sm_70/nbody",
        "sm_70/rdc_constant",
        "sm_80/stencil",
        "sm_90/noinline",
        "sm_90/sgemm",
        "sm_120/switch_table",
    ] {
        let original = files::fixture_path(&format!("{name}.cubin"));
        let result = crate::split(&files::read(&original), &Default::default()).unwrap();
        assert!(result.report.split > 0, "{name}");
        std::fs::write(&split, result.bytes).unwrap();
        for lines_flag in ["--print-line-info-inline", "--print-line-info-ptx"] {
            let [before, after] =
                [&original, split.path()].map(|path| mnemonics_by_place(path, lines_flag));
            assert!(before.keys().any(|[_, place, _]| place.contains("line")));
            assert_eq!(after, before, "{name} {lines_flag}");
        }
    }
}
