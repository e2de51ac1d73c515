//! The statements of `cubins/isa` beside nvdisasm, live and as it was recorded.
//!
//! A recorded line is `arch | word | offset | text | writes <- reads`; a branch has no marks.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::compare::{Findings, straight_marks};
use super::nvdisasm::{self, Printed};
use super::{ARCHS, arch, statements};
use crate::files;
use crate::isa::table::layout::OPCODE;
use crate::isa::{Arch, Control, Offset, Word};

const RECORD: &str = "isa/nvdisasm.txt";

fn printed_statements(arch: Arch, optimisation: &str) -> Vec<Printed> {
    let mut seen = HashSet::new();
    let mut words = statements::words(arch, optimisation);
    words.retain(|word| seen.insert(word.0 & !Control::MASK));
    let printed = nvdisasm::texts(arch, &words);
    assert_eq!(printed.len(), words.len());
    printed
}

fn compare_statements(names: &[&str], optimisation: &str) {
    let mut findings = Findings::default();
    for arch in names.iter().map(|name| arch(name)) {
        findings.compare(arch, &printed_statements(arch, optimisation));
    }
    findings.assert_none();
}

#[test]
fn recorded_text_and_marks_match() {
    let mut findings = Findings::default();
    for line in String::from_utf8(files::fixture(RECORD)).unwrap().lines() {
        let columns: Vec<&str> = line.split(" | ").collect();
        let (arch, word) = (arch(columns[0]), Word(u128::from_str_radix(columns[1], 16).unwrap()));
        let at = Offset(u32::from_str_radix(columns[2], 16).unwrap());
        findings.compare_text(arch, &Printed { word, at, text: columns[3].to_owned() });
        if let Some(marks) = columns.get(4) {
            findings.compare_marks(arch, word, &marks.parse().unwrap());
        }
    }
    findings.assert_none();
}

#[test]
#[ignore = "needs nvdisasm and ptxas 12.9"]
fn statements_match() {
    compare_statements(&["sm_70"], "-O3");
}

#[test]
#[ignore = "needs nvdisasm and ptxas 12.9"]
fn slow_statements_match_on_every_generation() {
    compare_statements(&ARCHS, "-O3");
    compare_statements(&ARCHS, "-O0");
}

/// The record has the first instruction with each opcode and mnemonic. `UNFUSE_RECORD=1` renews it.
#[test]
#[ignore = "needs nvdisasm and ptxas 12.9"]
fn slow_the_record_is_what_nvdisasm_says() {
    let (mut record, mut seen) = (String::new(), HashSet::new());
    for arch in ARCHS.map(arch) {
        let mut printed = printed_statements(arch, "-O3");
        printed.retain(|Printed { word, text, .. }| {
            let mnemonic = text.split(' ').find(|part| !part.starts_with('@'));
            seen.insert((word.get(OPCODE), mnemonic.map(str::to_owned)))
        });
        let marks: HashMap<_, _> = straight_marks(arch, &printed).collect();
        for Printed { word, at, text } in &printed {
            let marks = marks.get(word).map_or(String::new(), |marks| format!(" | {marks}"));
            let line = format!("{arch} | {:032x} | {:x} | {text}{marks}", word.0, at.bytes());
            writeln!(record, "{}", line.trim_end()).unwrap();
        }
    }
    if std::env::var_os("UNFUSE_RECORD").is_some() {
        std::fs::write(files::fixture_path(RECORD), &record).unwrap();
    }
    assert!(record.as_bytes() == files::fixture(RECORD), "{RECORD} is out of date");
}
