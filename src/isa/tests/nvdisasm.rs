//! What NVIDIA's disassembler says about a word: the outside judge of the opcode table.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::process::{Command, Output};

use crate::isa::{Arch, Offset, Word};

/// The names of the registers that an instruction reads and writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(" ");
        write!(f, "{} <- {}", list(&self.writes), list(&self.reads))
    }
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

/// The text of each word and the offset that it was printed at; `None` if it is illegal.
pub fn texts(arch: Arch, words: &[Word]) -> Vec<Option<(Offset, String)>> {
    let machine = arch.to_string().replace("sm_", "SM");
    let mut legal: Vec<usize> = (0..words.len()).collect();
    let listing = loop {
        let bytes: Vec<u8> = legal.iter().flat_map(|&index| words[index].to_bytes()).collect();
        let output = run("nvdisasm", &["-b", &machine], &bytes);
        let complaints = String::from_utf8_lossy(&output.stderr);
        let rejected: HashSet<usize> = (complaints.split("at address 0x").skip(1))
            .map(|rest| legal[usize::from_str_radix(&rest[..8], 16).unwrap() / Word::BYTES])
            .collect();
        if rejected.is_empty() {
            break succeeded(output);
        }
        legal.retain(|index| !rejected.contains(index));
    };
    let mut texts = vec![None; words.len()];
    for (offset, line) in listing.lines().filter_map(|line| Some((offset_of(line)?, line))) {
        texts[legal[offset.index()]] = instruction(line).map(|text| (offset, text));
    }
    texts
}

fn offset_of(line: &str) -> Option<Offset> {
    let (digits, _) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    u32::from_str_radix(digits, 16).ok().map(Offset)
}

/// The def/use marks of every instruction, for each code section by name.
pub fn life_ranges(cubin: &[u8]) -> Vec<(String, Vec<Marks>)> {
    let listing = succeeded(run("nvdisasm", &["-c", "-lrm", "narrow"], cubin));
    listing.split("\t.section\t").skip(1).map(section_marks).collect()
}

fn section_marks(section: &str) -> (String, Vec<Marks>) {
    let name = section.split(',').next().unwrap().to_owned();
    let tables = section.lines().filter_map(|line| line.split_once("// |"));
    let mut header = Vec::new();
    for (_, table) in tables {
        header.push(table);
        if table.contains('#') {
            break;
        }
    }
    let columns = column_names(&header);
    let marks = section.lines().filter(|line| offset_of(line).is_some()).map(|line| {
        let table = line.split_once("// |").map_or("", |(_, table)| table);
        let marked = |signs: [char; 2]| {
            table.match_indices(signs).filter_map(|(at, _)| columns[at].clone()).collect()
        };
        Marks { reads: marked(['v', 'x']), writes: marked(['^', 'x']) }
    });
    (name, marks.collect())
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
    };
    prefixes.enumerate().map(name).collect()
}

/// The def/use marks of legal words that do not branch. nvdisasm only draws them for a cubin, so
/// the words replace the instructions of a kernel that is compiled for the purpose.
pub fn marks(arch: Arch, words: &[Word]) -> Vec<Marks> {
    const PLACEHOLDERS: usize = 500;
    const PLACEHOLDER: u64 = 0x801;
    let body = "pmevent 0;\n".repeat(PLACEHOLDERS);
    let kernel = |number| format!(".entry k{number}() {{\n{body}}}\n");
    let kernels: String = (0..words.len().div_ceil(PLACEHOLDERS)).map(kernel).collect();
    let mut image = compile(arch, "-O1", &kernels);
    let mut rest = words.iter();
    let mut places = Vec::new();
    for (name, range) in super::code_sections(&image) {
        for (index, bytes) in image[range].as_chunks_mut().0.iter_mut().enumerate() {
            if Word(u128::from_le_bytes(*bytes)).get(Word::OPCODE) == PLACEHOLDER
                && let Some(word) = rest.next()
            {
                *bytes = word.to_bytes();
                places.push((name.clone(), index));
            }
        }
    }
    assert_eq!(places.len(), words.len());
    let sections: std::collections::HashMap<_, _> = life_ranges(&image).into_iter().collect();
    places.iter().map(|(name, index)| sections[name][*index].clone()).collect()
}
