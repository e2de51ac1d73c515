//! The kernels of `cubins/src/cases` give their recorded bits, fused and split.

mod mercury;

use serde::Deserialize;
use unfuse::launch::{Argument, Buffer, Element, Emulator, Launch};
use unfuse::{Keep, Precision, Selection, SplitOptions};

use crate::files::{self, fixture, fixture_path};

#[derive(Deserialize)]
struct Case {
    dtype: String,
    n: i32,
    #[serde(rename = "in")]
    input: Vec<String>,
    fused: Vec<String>,
    split: Vec<String>,
}

impl Case {
    fn bytes(&self, numbers: &[String]) -> Vec<u8> {
        let bits = numbers.iter().map(|text| u64::from_str_radix(&text[2..], 16).unwrap());
        bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(self.element().size())).collect()
    }

    fn element(&self) -> Element {
        self.dtype.parse().unwrap()
    }

    fn run(&self, cubin: &[u8]) -> Vec<u8> {
        let buffer = |bytes| Argument::Buffer(Buffer::new(self.element(), bytes).unwrap());
        let zeros = vec![0; self.fused.len() * self.element().size()];
        let launch = Launch::new(
            "k",
            1,
            32,
            vec![buffer(self.bytes(&self.input)), buffer(zeros), self.n.into()],
        );
        launch.run(&Emulator::default(), cubin).unwrap().buffers.remove(1).bytes.into()
    }
}

/// Each case with its name and its cubin, for each target.
fn cases() -> Vec<(String, Case, Vec<u8>)> {
    let mut cases = Vec::new();
    for path in fixture_path("src/cases").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let Some(stem) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".json") else {
            continue;
        };
        for name in ["sm_70", "sm_80", "sm_90"].map(|arch| format!("{arch}/{stem}.cubin")) {
            let cubin = fixture(&name);
            cases.push((name, serde_json::from_slice(&files::read(&path)).unwrap(), cubin));
        }
    }
    assert!(!cases.is_empty());
    cases
}

#[test]
fn every_case_gives_its_fused_bits() {
    for (name, case, cubin) in cases() {
        assert_eq!(case.run(&cubin), case.bytes(&case.fused), "{name}");
    }
}

#[test]
fn every_case_gives_its_split_bits_with_and_without_scheduling() {
    let mut selection = Selection::default();
    selection.ops = vec![Precision::F32, Precision::F64];
    selection.keep = vec![Keep::Math];
    let mut options = SplitOptions::new(selection);
    for (name, case, cubin) in cases() {
        for schedule in [false, true] {
            options.schedule = schedule;
            let split = unfuse::split(&cubin, &options).unwrap();
            assert_eq!(
                case.run(&split.bytes),
                case.bytes(&case.split),
                "{name}, scheduled: {schedule}"
            );
        }
    }
}
