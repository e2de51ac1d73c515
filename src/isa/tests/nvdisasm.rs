//! What NVIDIA's disassembler says about a word: the outside judge of the opcode table.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::process::{Command, Output};

use crate::isa::{Arch, Offset, Op, Target, Word};

/// The names of the registers that an instruction reads and writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
}

impl Marks {
    pub fn includes(&self, other: &Self) -> bool {
        self.reads.is_superset(&other.reads) && self.writes.is_superset(&other.writes)
    }
}

impl std::str::FromStr for Marks {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let names = |list: &str| list.split_whitespace().map(str::to_owned).collect();
        let (writes, reads) = text.split_once("<-").ok_or(())?;
        Ok(Self { reads: names(reads), writes: names(writes) })
    }
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(" ");
        write!(f, "{} <- {}", list(&self.writes), list(&self.reads))
    }
}

/// A word's text, which for a branch depends on where it was.
pub struct Printed {
    pub word: Word,
    pub at: Offset,
    pub text: String,
}

fn run(tool: &str, arguments: &[&str], input: &[u8]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(tool).args(arguments).arg(file.path()).output();
    output.unwrap_or_else(|error| panic!("{tool} must be on PATH: {error}"))
}

fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The cubin that ptxas makes of PTX declarations.
pub fn compile(arch: Arch, optimisation: &str, declarations: &str) -> Vec<u8> {
    let cubin = tempfile::NamedTempFile::new().unwrap();
    let module = format!(".version 8.8\n.target {arch}\n.address_size 64\n{declarations}");
    let arguments =
        [optimisation, "-arch", &arch.to_string(), "-o", cubin.path().to_str().unwrap()];
    succeeded(run("ptxas", &arguments, module.as_bytes()));
    std::fs::read(cubin).unwrap()
}

/// The text of a line such as `/*0010*/ FADD R0, R1, R2 ;`, with single spaces.
fn instruction(line: &str) -> Option<String> {
    let (_, rest) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    let words: Vec<_> = rest.split_once(';')?.0.split_whitespace().collect();
    Some(words.join(" ").replace(" ,", ","))
}

/// A complaint that always names address 0.
const AMBIGUOUS: &str = "More than one pattern matched";

/// The text of the words that are legal.
pub fn texts(arch: Arch, words: &[Word]) -> Vec<Printed> {
    if words.is_empty() {
        return Vec::new();
    }
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_bytes()).collect();
    let output = run("nvdisasm", &["-b", &arch.to_string().replace("sm_", "SM")], &bytes);
    if output.status.success() {
        let printed = |line: &str| {
            let at = offset_of(line)?;
            Some(Printed { word: words[at.index()], at, text: instruction(line)? })
        };
        return succeeded(output).lines().filter_map(printed).collect();
    }
    let complaints = String::from_utf8(output.stderr).unwrap();
    assert!(
        complaints.contains("nvdisasm error") || complaints.contains(AMBIGUOUS),
        "{complaints}"
    );
    let rejected: HashSet<usize> = (complaints.lines())
        .filter(|line| !line.contains(AMBIGUOUS))
        .filter_map(|line| usize::from_str_radix(line.split_once("at address 0x")?.1, 16).ok())
        .collect();
    let is_kept = |(index, _): &(usize, Word)| !rejected.contains(&(index * Word::BYTES));
    let kept: Vec<Word> =
        words.iter().copied().enumerate().filter(is_kept).map(|(_, word)| word).collect();
    match kept.len() {
        fewer if fewer < words.len() => texts(arch, &kept),
        1 => Vec::new(),
        // It did not say which word it dislikes.
        all => kept.chunks(all.div_ceil(2)).flat_map(|half| texts(arch, half)).collect(),
    }
}

fn offset_of(line: &str) -> Option<Offset> {
    let (digits, _) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    u32::from_str_radix(digits, 16).ok().map(Offset)
}

/// The def/use marks of every instruction, for each code section by name.
pub fn life_ranges(cubin: &[u8]) -> HashMap<String, Vec<Marks>> {
    let listing = succeeded(run("nvdisasm", &["-c", "-lrm", "narrow"], cubin));
    listing.split("\t.section\t").skip(1).map(section_marks).collect()
}

fn section_marks(section: &str) -> (String, Vec<Marks>) {
    let name = section.split(',').next().unwrap().to_owned();
    let tables: Vec<_> =
        section.lines().filter_map(|line| Some(line.split_once("// |")?.1)).collect();
    let header_rows =
        tables.iter().position(|table| table.contains('#')).map_or(0, |last| last + 1);
    let columns = column_names(&tables[..header_rows]);
    let marks = section.lines().filter(|line| offset_of(line).is_some()).map(|line| {
        let table = line.split_once("// |").map_or("", |(_, table)| table);
        let marked = |signs: [char; 2]| {
            table.match_indices(signs).filter_map(|(at, _)| columns[at].clone()).collect()
        };
        Marks { reads: marked(['v', 'x']), writes: marked(['^', 'x']) }
    });
    (name, marks.collect())
}

/// The lowest and the highest uniform registers get columns only in some kernels.
pub fn is_always_drawn(name: &str) -> bool {
    name.strip_prefix("UR").is_none_or(|number| (4..63).contains(&number.parse::<u8>().unwrap()))
}

/// The header has each file's title, and below it the registers' numbers, written downwards.
fn column_names(header: &[&str]) -> Vec<Option<String>> {
    let Some((titles, digits)) = header.split_first() else { return Vec::new() };
    let prefixes = titles.split_inclusive('|').flat_map(|cell| {
        let prefix = match cell.trim_matches([' ', '|']) {
            "GPR" => Some("R"),
            "PRED" => Some("P"),
            "UGPR" => Some("UR"),
            "UPRED" => Some("UP"),
            _ => None,
        };
        std::iter::repeat_n(prefix, cell.len())
    });
    let name = |(at, prefix): (usize, Option<&str>)| {
        let number: String = digits.iter().filter_map(|row| row.get(at..=at)).collect();
        Some(format!("{}{}", prefix?, number.trim().parse::<u8>().ok()?))
            .filter(|name| is_always_drawn(name))
    };
    prefixes.enumerate().map(name).collect()
}

/// The def/use marks of legal words that do not branch. nvdisasm only draws them for a cubin, so
/// the words replace the instructions of a kernel that is compiled for the purpose.
pub fn marks(arch: Arch, words: &[Word]) -> Vec<Marks> {
    const PLACEHOLDERS: usize = 500;
    if words.is_empty() {
        return Vec::new();
    }
    let body = "pmevent 0;\n".repeat(PLACEHOLDERS);
    let kernel = |number| format!(".entry k{number}() {{\n{body}}}\n");
    let kernels: String = (0..words.len().div_ceil(PLACEHOLDERS)).map(kernel).collect();
    let mut image = compile(arch, "-O1", &kernels);
    let mut rest = words.iter();
    let mut places = Vec::new();
    for (name, range) in super::code_sections(&image) {
        for (index, bytes) in image[range].as_chunks_mut().0.iter_mut().enumerate() {
            if Op::peek(Word::from_bytes(*bytes), Target::of(arch).unwrap()) == Some(Op::Pmtrig)
                && let Some(word) = rest.next()
            {
                *bytes = word.to_bytes();
                places.push((name.clone(), index));
            }
        }
    }
    assert_eq!(places.len(), words.len());
    let sections = life_ranges(&image);
    places.iter().map(|(name, index)| sections[name][*index].clone()).collect()
}
