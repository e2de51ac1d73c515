//! Splits random fused instructions, and compares the three as a disassembler prints them.

use std::process::Command;

use super::*;
use crate::isa::tests::{assembled, encodings, target};
use crate::isa::{Arch, Control, Instr, Offset, Op};

const PRODUCT: u16 = 40;

struct Sample {
    fma: Fma,
    /// The fused instruction, then what replaces it.
    words: Vec<Word>,
}

fn samples(target: &Target, seed: u64) -> Vec<Sample> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut samples = Vec::new();
    let is_fused = |op| [Op::Ffma, Op::Uffma, Op::Ffma2, Op::Dfma, Op::Hfma2].contains(&op);
    let fused: Vec<_> = encodings(target.generation).filter(|e| is_fused(e.row.op)).collect();
    let registers = [DESTINATION, SOURCE_A, REGISTER_32, REGISTER_64];
    let numbers = registers.iter().fold(CONSTANT_32, |all, field| all | field.mask());
    for encoding in fused.iter().cycle().take(8_000) {
        let mut word = Word(0).with(GUARD, random.u64(..16)).with_control(Control::stalling(1));
        for field in registers {
            word = word.with(field, 2 * random.u64(1..16));
        }
        let pattern = encoding.pattern;
        let marks = !(pattern.mask | numbers | GUARD.mask() | PROFILING_TAG.mask() | Control::MASK);
        let marks: Vec<_> =
            (0..u128::BITS).map(|bit| 1 << bit).filter(|bit| marks & bit != 0).collect();
        for _ in 0..random.u8(..5) {
            word.0 |= random.choice(&marks).unwrap();
        }
        let word = Word(word.0 & !pattern.mask | pattern.value);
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
    let cases = [
        ("sm_80", "HFMA2.MMA R5, -RZ, RZ, 0, 2.384185791015625e-07", Some(Fused::Idiom)),
        ("sm_90", "HFMA2 R2, R4, R6, -RZ", Some(Fused::Idiom)),
        ("sm_90", "HFMA2 R2, R4, 1, 1, R8", Some(Fused::Idiom)),
        ("sm_90", "HFMA2 R2, R4, R6, RZ", Some(Fused::Site(Precision::F16))),
        ("sm_120", "FHFMA R2, R4, R6, R8", Some(Fused::Unsplittable)),
        ("sm_120", "FFMA R2, R4, R6, R8", Some(Fused::Site(Precision::F32))),
        // It has the opcode that HFMA2.MMA had.
        ("sm_120", "IADD.64 R2, R4, R6", None),
    ];
    for (name, text, expected) in cases {
        assert_eq!(classify(assembled(name, text).word(), target(name)), expected, "{text}");
    }
}
