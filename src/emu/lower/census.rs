//! How many kernels of real libraries hold nothing that is not modelled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::output::Output;
use crate::container::{Container, Content};
use crate::cubin::{AttributeId, Code, Cubin};
use crate::emu::kernel::Image;
use crate::emu::memory::{Global, Reach};
use crate::emu::module::LoadedModule;
use crate::emu::services::Service;
use crate::emu::stop::{Cause, Gap};
use crate::files;
use crate::isa::{self, Bank, Control, Instr, Offset, Value, Word};

#[derive(Default)]
struct Tally {
    kernels: usize,
    whole: usize,
    /// Those that call a function which their user supplies, which is no gap of ours.
    unlinked: usize,
}

#[derive(Default)]
struct Census {
    /// By library and target.
    tallies: BTreeMap<(String, u16), Tally>,
    /// By what is missing: how many kernels have it on each target, and an example.
    gaps: BTreeMap<String, (BTreeMap<u16, usize>, String)>,
    /// The gap of each word of the present target, where that depends on nothing else.
    known: FxHashMap<Word, Option<Box<(String, Word)>>>,
}

impl Census {
    fn add(&mut self, library: &str, bytes: &[u8]) {
        let cubin = Cubin::parse(bytes).unwrap();
        let (mut global, calls, arch) =
            (Global::default(), cubin.call_graph(), cubin.arch().number());
        let mut module = LoadedModule::new(bytes, Reach::Device, &mut global).unwrap();
        for kernel in cubin.code().iter().filter(|code| code.is_kernel) {
            let (image, _) = module.kernel(kernel.name, &mut global).unwrap();
            let mut gaps = BTreeMap::new();
            for code in calls.reached_from(kernel.id) {
                self.look_at(image, &image.cubin.code()[code.index()], &mut gaps);
            }
            let tally = self.tallies.entry((library.into(), arch)).or_default();
            tally.kernels += 1;
            let is_open = |name| matches!(Service::named(name), Err(Cause::Undefined(_)));
            tally.unlinked += usize::from(imports(&cubin, kernel).any(is_open));
            tally.whole += usize::from(gaps.is_empty());
            for (gap, word) in gaps {
                let example = || {
                    let text = word.map(|word| isa::describe(word, image.kernel.target, Offset(0)));
                    let text = text.unwrap_or_default();
                    (BTreeMap::new(), format!("`{text}` in {library}, {:.80}", kernel.name))
                };
                *self.gaps.entry(gap).or_insert_with(example).0.entry(arch).or_default() += 1;
            }
        }
    }

    fn look_at(&mut self, image: Image, code: &Code, gaps: &mut BTreeMap<String, Option<Word>>) {
        let relocations = &image.cubin.section(code.section).relocations;
        let relocated =
            BTreeSet::from_iter(relocations.iter().map(|own| own.instruction().index()));
        for (index, word) in code.words().enumerate() {
            let (key, is_plain) =
                (word.with_control(Control::stalling(0)), !relocated.contains(&index));
            let gap = match self.known.get(&key) {
                Some(known) if is_plain => known.clone(),
                _ => {
                    let instr = Instr::decode(word, image.kernel.target);
                    let gap = gap_of(image, code, index, instr).map(|gap| Box::new((gap, word)));
                    if is_plain && !instr.is_some_and(reads_own_bank) {
                        self.known.insert(key, gap.clone());
                    }
                    gap
                }
            };
            gaps.extend(gap.map(|gap| (gap.0, Some(gap.1))));
        }
        let unserved = imports(image.cubin, code).filter_map(|name| match Service::named(name) {
            Err(Cause::Unmodelled(gap)) => Some((described(&gap), None)),
            _ => None,
        });
        gaps.extend(unserved);
    }
}

/// The functions that it calls and that the cubin lacks.
fn imports<'a>(cubin: &'a Cubin, code: &'a Code) -> impl Iterator<Item = &'a str> {
    let externs = code.attributes.iter().filter(|own| own.id == AttributeId::EXTERNS);
    (externs.flat_map(|attribute| attribute.value.as_chunks().0))
        .map(|&index| &cubin.symbols()[u32::from_le_bytes(index) as usize])
        .filter_map(|symbol| symbol.section.is_none().then_some(symbol.name))
}

fn described(gap: &Gap) -> String {
    gap.to_string().replace("the emulator does not model ", "")
}

fn reads_own_bank(instr: Instr) -> bool {
    let is_own = |value| matches!(value, Value::Constant(own) if own.bank != Bank::Numbered(0));
    instr.operands().any(|operand| is_own(operand.value))
}

fn gap_of(image: Image, code: &Code, index: usize, instr: Option<Instr>) -> Option<String> {
    let mut out = Output::new(Vec::new());
    let op = instr.map_or("?".into(), |instr| instr.op().to_string());
    match super::instruction(image, code, index, instr, &[], &mut out) {
        Err(Cause::Unmodelled(gap)) => Some(format!("{op}: {}", described(&gap))),
        Err(Cause::Undefined(undefined)) => Some(format!("{op}: {undefined}")),
        _ => None,
    }
}

/// Each entry of `UNFUSE_CORPUS` is a library, or a folder of cubins.
fn take_census(targets: &[u16]) -> Census {
    let (mut census, corpus) = (Census::default(), std::env::var_os("UNFUSE_CORPUS").unwrap());
    for &target in targets {
        census.known.clear();
        for path in std::env::split_paths(&corpus) {
            let name = path.file_name().unwrap().to_string_lossy();
            let mut add = |file: &Path| {
                let bytes = files::read(file);
                for entry in Container::parse(&bytes).unwrap().entries() {
                    if entry.content() == Content::Cubin {
                        let is_wanted = |arch: isa::Arch| arch.number() == target;
                        let unpacked =
                            entry.arch().is_none_or(is_wanted).then(|| entry.unpack().unwrap());
                        let cubin =
                            unpacked.filter(|own| is_wanted(Cubin::parse(own).unwrap().arch()));
                        cubin.inspect(|cubin| census.add(&name, cubin));
                    }
                }
            };
            if path.is_dir() {
                files::cubins_below(&path).iter().for_each(|file| add(file));
            } else {
                add(&path);
            }
        }
    }
    census
}

#[test]
#[ignore = "needs UNFUSE_CORPUS, and takes minutes for large libraries"]
fn slow_census_finds_no_gap_in_99_kernels_of_100() {
    let Census { tallies, gaps, .. } = take_census(&[70, 80, 90, 120]);
    let mut gaps = Vec::from_iter(gaps);
    gaps.sort_by_key(|(_, (counts, _))| std::cmp::Reverse(counts.values().sum::<usize>()));
    for (gap, (counts, example)) in gaps {
        println!("{counts:?} {gap}, as {example}");
    }
    for ((library, target), Tally { kernels, whole, unlinked }) in &tallies {
        println!("{library} sm_{target}: {whole} of {kernels} kernels; {unlinked} need a link");
    }
    let sum = |count: fn(&Tally) -> usize| tallies.values().map(count).sum::<usize>();
    let (whole, kernels) = (sum(|tally| tally.whole), sum(|tally| tally.kernels));
    assert!(kernels > 0 && 100 * whole >= 99 * kernels, "{whole} of {kernels}");
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn the_corpus_holds_no_instruction_that_is_not_modelled() {
    let Census { tallies, gaps, .. } = take_census(&[70, 80, 90]);
    assert!(!tallies.is_empty() && gaps.is_empty(), "{gaps:#?}");
}
