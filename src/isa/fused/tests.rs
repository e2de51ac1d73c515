//! Splits random fused instructions, and compares the three as a disassembler prints them.

use std::process::Command;

use super::*;
use crate::isa::{Arch, Control, Instr, Offset};

const PRODUCT: u16 = 40;

struct Sample {
    fma: Fma,
    /// The fused instruction, then what replaces it.
    words: Vec<Word>,
}

fn samples(target: &Target, seed: u64) -> Vec<Sample> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut samples = Vec::new();
    for attempt in 0..24_000 {
        let operation = [0x23, 0x2b, 0x31, 0x35, 0x49, 0x55][attempt % 6];
        let mut word = Word(0).with(OPERATION, operation).with(FORM, random.u64(1..8));
        word = word.with(Word::GUARD, random.u64(..16)).with_control(Control::stalling(1));
        for field in [DESTINATION, SOURCE_A, REGISTER_32, REGISTER_64] {
            word = word.with(field, 2 * random.u64(1..16));
        }
        for _ in 0..random.u8(..5) {
            word = word.with(
                Field::bit(
                    random
                        .choice([60, 61, 62, 63].into_iter().chain(72..89).collect::<Vec<_>>())
                        .unwrap(),
                ),
                1,
            );
        }
        word = word
            .with(UNIFORM, (word.get(FORM) > 5 || operation == 0x55 || random.u8(..8) == 0).into());
        let Some(fma) =
            Fma::parse(word, target).filter(|fma| matches!(fma.classify(), Fused::Site(_)))
        else {
            continue;
        };
        let halves = fma.halves(Reg::new(fma.file(), PRODUCT).unwrap());
        if let Some(Halves { multiply, load_addend, add }) =
            halves.filter(|_| Instr::decode(word, target).is_some())
        {
            let words = [word, multiply].into_iter().chain(load_addend).chain([add]);
            samples.push(Sample {
                fma,
                words: words.map(|w| w.with_control(Control::stalling(1))).collect(),
            });
        }
    }
    samples
}

struct Printed {
    guard: Option<String>,
    name: String,
    modifiers: Vec<String>,
    operands: Vec<String>,
}

impl Printed {
    fn parse(text: &str) -> Self {
        let text = text.replace("] [", "][");
        let mut words = text
            .split([' ', ',', ';'])
            .filter(|word| !word.is_empty())
            .map(String::from)
            .peekable();
        let guard = words.next_if(|word| word.starts_with('@'));
        let mnemonic = words.next().unwrap();
        let mut parts = mnemonic.split('.').filter(|&part| part != "MMA").map(String::from);
        Self {
            guard,
            name: parts.next().unwrap(),
            modifiers: parts.collect(),
            operands: words.collect(),
        }
    }

    fn modifiers_but(&self, left_out: &[&str]) -> Vec<&str> {
        let mut kept: Vec<_> =
            self.modifiers.iter().map(String::as_str).filter(|m| !left_out.contains(m)).collect();
        kept.sort_unstable();
        kept
    }
}

fn check(sample: &Sample, texts: &[String]) {
    let printed: Vec<_> = texts.iter().map(|text| Printed::parse(text)).collect();
    let (fused, multiply, add) = (&printed[0], &printed[1], &printed[printed.len() - 1]);
    assert!(printed.iter().all(|one| one.guard == fused.guard), "{texts:?}");
    assert_eq!(multiply.modifiers_but(&[]), fused.modifiers_but(&["SAT", "RELU"]), "{texts:?}");
    let mut flushing: Vec<_> = fused.modifiers.iter().map(|m| m.replace("FMZ", "FTZ")).collect();
    flushing.sort_unstable();
    assert_eq!(add.modifiers_but(&[]), flushing, "{texts:?}");

    let product = format!("{}{PRODUCT}", sample.fma.file().prefix());
    assert_eq!(multiply.operands[0], product, "{texts:?}");
    assert_eq!(add.operands[1].trim_end_matches(".F32x2.HI_LO"), product, "{texts:?}");
    let mut factors = multiply.operands[1..].to_vec();
    if multiply.name == fused.name {
        assert_eq!(factors.pop().unwrap(), "-RZ", "{texts:?}");
    } else {
        assert_eq!(multiply.name, fused.name.replacen("FMA", "MUL", 1), "{texts:?}");
    }
    let mut addend = add.operands[2..].to_vec();
    if add.name == fused.name {
        assert_eq!(addend.drain(..2).collect::<Vec<_>>(), ["1", "1"], "{texts:?}");
    } else {
        assert_eq!(add.name, fused.name.replacen("FMA", "ADD", 1), "{texts:?}");
    }
    if let [_, _, load, _] = &printed[..] {
        assert_eq!(load.operands[..3], [&addend[0], "-RZ", "RZ"], "{texts:?}");
        addend.splice(..1, load.operands[3..].iter().cloned());
    }
    assert_eq!([&add.operands[..1], &factors, &addend].concat(), fused.operands, "{texts:?}");
}

fn check_all(disassemble: impl Fn(&[Word], &Target) -> Vec<String>) {
    for number in [70, 75, 80, 86, 89, 90, 100, 120] {
        let target = Target::of(Arch::sm(number)).unwrap();
        let samples = samples(target, number.into());
        assert!(samples.len() > 1000, "sm_{number} has only {} samples", samples.len());
        let words: Vec<_> = samples.iter().flat_map(|sample| sample.words.clone()).collect();
        let mut texts = disassemble(&words, target).into_iter();
        for sample in &samples {
            check(sample, &texts.by_ref().take(sample.words.len()).collect::<Vec<_>>());
        }
    }
}

#[test]
fn halves_hold_the_operands_and_modifiers_of_the_fused_instruction() {
    check_all(|words, target| {
        words.iter().map(|&word| crate::isa::describe(word, target, Offset(0))).collect()
    });
}

#[test]
#[ignore = "needs nvdisasm"]
fn nvdisasm_reads_the_halves_as_intended() {
    check_all(|words, target| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, words.iter().flat_map(|word| word.to_bytes()).collect::<Vec<_>>())
            .unwrap();
        let run = Command::new("nvdisasm")
            .args(["-b", &format!("SM{}", target.number)])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(run.status.success(), "{target:?}: {}", String::from_utf8_lossy(&run.stderr));
        let listing = String::from_utf8(run.stdout).unwrap();
        listing
            .lines()
            .filter_map(|line| Some(line.split_once("*/")?.1.trim().to_owned()))
            .collect()
    });
}

#[test]
fn idioms_and_mixed_precision_are_no_sites() {
    // Each word is as nvdisasm prints it in the comment.
    let cases = [
        (80, 0x000fe200000001ff_00000004ff057435, Some(Fused::Idiom)), // HFMA2.MMA R5, -RZ, RZ, 0, 2.4e-07
        (90, 0x000fe200001000ff_0000000604027231, Some(Fused::Idiom)), // HFMA2 R2, R4, R6, -RZ
        (90, 0x000fe20000000008_3c003c0004027831, Some(Fused::Idiom)), // HFMA2 R2, R4, 1, 1, R8
        (90, 0x000fe200000000ff_0000000604027231, Some(Fused::Site(Precision::F16))), // HFMA2 R2, R4, R6, RZ
        (120, 0x000fe20000020008_0000000604027223, Some(Fused::Unsplittable)), // FHFMA R2, R4, R6, R8
        (120, 0x000fe20000000008_0000000604027223, Some(Fused::Site(Precision::F32))), // FFMA R2, R4, R6, R8
        (120, 0x000fe200078e0200_0000000604027235, None), // IADD.64 R2, R4, R6
    ];
    for (number, word, expected) in cases {
        assert_eq!(
            classify(Word(word), Target::of(Arch::sm(number)).unwrap()),
            expected,
            "{word:x}"
        );
    }
}
