//! What a run printed and left in its result files, against what the first run did.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::OutputDifference;
use super::tokens::{Token, numbers, tokens};
use crate::experiment::change::ulps;
use crate::experiment::error::{CompareError, Result};
use crate::experiment::scale::Scale;
use crate::experiment::{Change, Effect, Options, UNBOUNDED};
use crate::launch::{Buffer, Element, Number};

/// Of stdout, and of each file.
pub const MOST_BYTES: usize = 1 << 30;
/// Two runs seldom show the worst that a third can do.
const MARGIN: f64 = 16.0;
/// A number that varies by more than this share is a time or the like, and not a rounded sum.
const ROUNDING: f64 = 1e-4;
/// A binary file of no known type is compared in pieces of this size.
const PIECE: usize = 8;
const SHOWN_BYTES: usize = 120;

#[derive(PartialEq)]
pub enum Content {
    /// The run did not write it.
    Absent,
    Text(Vec<u8>),
    Array(Buffer),
    Bytes(Vec<u8>),
}

impl Content {
    pub fn of_bytes(bytes: Vec<u8>, name: &str) -> Result<Self> {
        match () {
            () if bytes.len() > MOST_BYTES => Err(CompareError::OutputTooLarge(name.into())),
            () if bytes.contains(&0) => Ok(Self::Bytes(bytes)),
            () => Ok(Self::Text(bytes)),
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let read = || -> io::Result<_> {
            // A pipe would wait for a writer, and the program has ended.
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is no regular file"));
            }
            let mut bytes = Vec::new();
            File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().map_err(|error| CompareError::Output { path: path.into(), error })?;
        let is_array = bytes.starts_with(b"\x93NUMPY") && bytes.len() <= MOST_BYTES;
        let array = is_array.then(|| Buffer::read_npy(path).ok()).flatten();
        let plain = || Self::of_bytes(bytes, &path.display().to_string());
        array.map_or_else(plain, |array| Ok(Self::Array(array)))
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::Text(bytes) | Self::Bytes(bytes) => bytes.trim_ascii().is_empty(),
            Self::Array(array) => array.bytes().is_empty(),
        }
    }

    /// That element, piece or line, or of a long line what stands around that token.
    fn excerpt(&self, row: Option<usize>, token: Option<u32>) -> String {
        match (self, row) {
            (Self::Absent, _) => "(not written)".into(),
            (Self::Text(text), Some(row)) => {
                let line = lines(text).nth(row).unwrap_or_default().trim_ascii();
                let at = token
                    .and_then(|token| tokens(line).get(token as usize)?.offset_in(line))
                    .unwrap_or(0);
                let start =
                    at.saturating_sub(SHOWN_BYTES / 2).min(line.len().saturating_sub(SHOWN_BYTES));
                let end = line.len().min(start + SHOWN_BYTES);
                let [before, after] =
                    [start > 0, end < line.len()].map(|is_cut| if is_cut { "..." } else { "" });
                format!("{before}{}{after}", String::from_utf8_lossy(&line[start..end]))
            }
            (Self::Text(_), None) => "(no such line)".into(),
            (Self::Array(array), Some(row)) => array.element().read(array.bytes(), row).to_string(),
            (Self::Array(array), None) => format!("{}{:?}", array.element(), array.shape()),
            (Self::Bytes(bytes), Some(row)) => {
                hex::encode(bytes.chunks(PIECE).nth(row).unwrap_or_default())
            }
            (Self::Bytes(bytes), None) => format!("{} bytes", bytes.len()),
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// A place in the first run's outputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spot {
    output: u32,
    /// A line, an element or a piece. `None` for how many there are.
    row: Option<u32>,
    /// `None` for the whole row.
    token: Option<u32>,
}

pub struct Difference {
    pub spot: Spot,
    /// In each of the two runs.
    rows: [Option<u32>; 2],
    numbers: Option<[Number; 2]>,
}

/// `short` is the type of printed numbers with few digits.
pub fn differences(fused: &[Content], other: &[Content], short: Element) -> Vec<Difference> {
    let mut found = Vec::new();
    for (output, pair) in (0..).zip(fused.iter().zip(other)).filter(|(_, (a, b))| a != b) {
        let mut add = |rows: [Option<usize>; 2], token: Option<usize>, numbers| {
            let rows @ [row, other] = rows.map(|row| row.map(|row| row as u32));
            let spot = Spot { output, row: other.and(row), token: token.map(|own| own as u32) };
            found.push(Difference { spot, rows, numbers });
        };
        match pair {
            (Content::Text(a), Content::Text(b)) => in_text(a, b, short, &mut add),
            (Content::Array(a), Content::Array(b))
                if (a.element(), a.shape()) == (b.element(), b.shape()) =>
            {
                let all = a.element().differences(a.bytes(), b.bytes());
                all.for_each(|(index, a, b)| add([Some(index); 2], None, Some([a, b])));
            }
            (Content::Bytes(a), Content::Bytes(b)) if a.len() == b.len() => {
                let pieces = a.chunks(PIECE).zip(b.chunks(PIECE)).enumerate();
                pieces
                    .filter(|(_, (a, b))| a != b)
                    .for_each(|(n, _)| add([Some(n); 2], None, None));
            }
            _ => add([None; 2], None, None),
        }
    }
    found
}

type Add<'a> = dyn FnMut([Option<usize>; 2], Option<usize>, Option<[Number; 2]>) + 'a;

/// Where one has more lines, as when a solver takes another step, the ends are matched up.
fn in_text(fused: &[u8], other: &[u8], short: Element, add: &mut Add) {
    let [a, b] = [fused, other].map(|text| Vec::from_iter(lines(text)));
    if is_wrapped_otherwise(&a, &b) {
        for ((row, token, a), (other, _, b)) in placed(&a).zip(placed(&b)) {
            in_token([a, b], short, |values| add([Some(row), Some(other)], Some(token), values));
        }
        return;
    }
    let shared = a.len().min(b.len());
    let is_alike = |(a, b): &(&&[u8], &&[u8])| a == b || has_same_words(&tokens(a), &tokens(b));
    let mut start = shared;
    if a.len() != b.len() {
        let head = a.iter().zip(&b).take_while(is_alike).count();
        start -= a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(is_alike).count();
        add([&a, &b].map(|lines| (lines.len() > shared).then_some(start)), None, None);
    }
    for n in 0..shared {
        let [row, other] = [&a, &b].map(|own| if n < start { n } else { n + own.len() - shared });
        if a[row] == b[other] {
            continue;
        }
        let (rows, a, b) = ([Some(row), Some(other)], tokens(a[row]), tokens(b[other]));
        if a.len() != b.len() {
            add(rows, None, None);
            continue;
        }
        for (token, (a, b)) in a.into_iter().zip(b).enumerate() {
            in_token([a, b], short, |values| add(rows, Some(token), values));
        }
    }
}

fn in_token(pair: [Token; 2], short: Element, add: impl FnOnce(Option<[Number; 2]>)) {
    let values = match pair {
        [a, b] if a == b => return,
        [Token::Number(a), Token::Number(b)] => numbers([a, b], short),
        _ => None,
    };
    if values.is_none_or(|[a, b]| a != b) {
        add(values);
    }
}

/// Each token, after its line and its place in that.
fn placed<'a>(lines: &[&'a [u8]]) -> impl Iterator<Item = (usize, usize, Token<'a>)> {
    lines.iter().enumerate().flat_map(|(row, line)| {
        tokens(line).into_iter().enumerate().map(move |(place, token)| (row, place, token))
    })
}

/// Whether the words are the same, but numbers of another width have moved the ends of lines, as
/// they do in an array that NumPy or PyTorch prints.
fn is_wrapped_otherwise(a: &[&[u8]], b: &[&[u8]]) -> bool {
    let is_moved = |(a, b): (&&[u8], &&[u8])| a != b && tokens(a).len() != tokens(b).len();
    if !a.iter().zip(b).any(is_moved) {
        return false;
    }
    let (mut others, mut has_other_number) = (placed(b), false);
    let is_alike = placed(a).all(|(.., own)| {
        others.next().is_some_and(|(.., other)| {
            has_other_number |= own != other;
            has_same_words(&[own], &[other])
        })
    });
    is_alike && others.next().is_none() && has_other_number
}

fn has_same_words(a: &[Token], b: &[Token]) -> bool {
    let is_alike =
        |pair| matches!(pair, (&Token::Number(_), &Token::Number(_))) || pair.0 == pair.1;
    a.len() == b.len() && a.iter().zip(b).all(is_alike)
}

/// What differs between runs of the same code: for each spot, by how much it may.
#[derive(Default)]
pub struct Noise(FxHashMap<Spot, f64>);

impl Noise {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn widen(&mut self, spot: Spot, numbers: Option<[Number; 2]>) {
        let slight = numbers.map(|[a, b]| (a.distance_to(b), a.to_f64().abs()));
        let slight = slight.filter(|(distance, size)| *distance <= ROUNDING * size);
        let bound = self.0.entry(spot).or_default();
        *bound = slight.map_or(f64::INFINITY, |(distance, _)| bound.max(MARGIN * distance));
    }

    /// From another run of the original.
    pub fn learn(&mut self, differences: &[Difference]) {
        differences.iter().for_each(|own| self.widen(own.spot, own.numbers));
    }

    /// From two runs of one variant, each against the original.
    pub fn learn_between(&mut self, first: &[Difference], second: &[Difference]) {
        let second: FxHashMap<_, _> = second.iter().map(|own| (own.spot, own.numbers)).collect();
        for own in first {
            match (own.numbers, second.get(&own.spot)) {
                (numbers, Some(&again)) if numbers == again => {}
                (Some([_, a]), Some(&Some([_, b]))) if a.element == b.element => {
                    self.widen(own.spot, Some([a, b]));
                }
                _ => self.widen(own.spot, None),
            }
        }
    }

    pub fn explains(&self, difference: &Difference) -> bool {
        let row = Spot { token: None, ..difference.spot };
        let distance = difference.numbers.map(|[a, b]| a.distance_to(b));
        [difference.spot, row].iter().filter_map(|spot| self.0.get(spot)).any(|&bound| {
            bound == f64::INFINITY || distance.is_some_and(|distance| distance <= bound)
        })
    }
}

/// The differences that are beyond the tolerance and the noise, each with what it amounts to.
pub struct Counted(Vec<(Difference, Effect)>);

impl Counted {
    pub fn new(all: Vec<Difference>, noise: &Noise, scale: Scale, options: &Options) -> Self {
        let effect = |numbers: Option<[Number; 2]>| match numbers {
            Some([a, b]) if options.tolerates(a, b, ulps(a, b)) => None,
            Some([a, b]) => {
                let (change, error) = (Change::between(a, b), scale.error(a, b));
                Some(Effect::of_element(change, ulps(a, b), a.distance_to(b), error))
            }
            None => Some(Effect::of_element(Change::Text, UNBOUNDED, 0.0, 2.0)),
        };
        let real = all.into_iter().filter(|own| !noise.explains(own));
        Self(real.filter_map(|own| effect(own.numbers).map(|effect| (own, effect))).collect())
    }

    pub fn effect(&self) -> Option<Effect> {
        self.0.iter().map(|&(_, effect)| effect).reduce(Effect::and)
    }

    pub fn spots(&self) -> FxHashSet<Spot> {
        self.0.iter().map(|(difference, _)| difference.spot).collect()
    }

    /// The gravest of each of so many rows. `names` has one for each output.
    pub fn gravest(
        mut self,
        count: usize,
        names: &[String],
        runs: [&[Content]; 2],
    ) -> Vec<OutputDifference> {
        self.0.sort_by(|(_, a), (_, b)| b.gravity().total_cmp(&a.gravity()));
        let mut seen = FxHashSet::default();
        let rows = self.0.iter().filter(|(own, _)| seen.insert((own.spot.output, own.spot.row)));
        let describe = |(own, effect): &(Difference, Effect)| {
            let (output, rows) =
                (own.spot.output as usize, own.rows.map(|row| Some(row? as usize)));
            let (content, row) = (&runs[0][output], rows[0].or(rows[1]));
            let [fused, split] =
                [0, 1].map(|run| runs[run][output].excerpt(rows[run], own.spot.token));
            OutputDifference {
                output: names[output].clone(),
                line: row.filter(|_| matches!(content, Content::Text(_))).map(|row| row + 1),
                element: row.filter(|_| matches!(content, Content::Array(_))),
                byte: row.filter(|_| matches!(content, Content::Bytes(_))).map(|row| row * PIECE),
                change: effect.gravest,
                ulp: own.numbers.map(|_| effect.gravest_ulp),
                abs_error: own.numbers.map(|_| effect.gravest_abs_error),
                fused,
                split,
            }
        };
        rows.take(count).map(describe).collect()
    }
}

/// The size of a typical number among those that differ.
pub fn scale_of(differences: &[Difference]) -> Scale {
    Scale::among(differences.iter().filter_map(|own| own.numbers.map(|[a, b]| (a, b))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(a: &str, b: &str) -> Vec<Difference> {
        let [a, b] = [a, b].map(|text| [Content::Text(text.into())]);
        differences(&a, &b, Element::F32)
    }

    fn counted([fused, again, split]: [&str; 3], rtol: Option<f64>) -> Vec<(usize, Change)> {
        let mut noise = Noise::default();
        noise.learn(&between(fused, again));
        let options = Options { rtol, ..Options::default() };
        let counted = Counted::new(between(fused, split), &noise, Scale(1.0), &options);
        let [a, b] = [fused, split].map(|text| [Content::Text(text.into())]);
        let shown = counted.gravest(9, &["stdout".into()], [&a, &b]);
        shown.into_iter().map(|own| (own.line.unwrap(), own.change)).collect()
    }

    #[test]
    fn a_time_is_noise_and_the_result_beside_it_is_not() {
        let runs = ["sum 1.5 in 12 ms\n", "sum 1.5 in 31 ms\n", "sum 1.75 in 900 ms\n"];
        assert_eq!(counted(runs, None), [(1, Change::Value)]);
        assert_eq!(counted(runs, Some(0.2)), []);
        assert_eq!(counted([runs[0], runs[1], "sum   1.50 in 7 ms\r\n"], None), []);
    }

    #[test]
    fn the_noise_of_rounding_hides_only_what_is_as_small() {
        assert_eq!(counted(["1.000001", "1.000002", "1.000004"], None), []);
        assert_eq!(counted(["1.000001", "1.000002", "1.001"], None), [(1, Change::Value)]);
        assert_eq!(counted(["1.000001", "1.000002", "nan"], None), [(1, Change::NanWhenSplit)]);
    }

    #[test]
    fn an_array_that_is_wrapped_otherwise_is_compared_by_its_numbers() {
        let (fused, split) = ("tensor([1.0001, 2.0001,\n  3.5000])\n", "tensor([1., 2., 3.])\n");
        assert_eq!(counted([fused, fused, split], Some(1e-3)), [(2, Change::Value)]);
        assert_eq!(counted([fused, fused, split], Some(0.2)), []);
        assert!(!between("1 2\n3\n", "1\n2 3\n").is_empty());
    }

    #[test]
    fn one_more_step_does_not_shift_the_lines_after_it() {
        let fused = "step 1\nstep 2\ntook 5 s\nerror 0.5\nPASS\n";
        let again = "step 1\nstep 2\ntook 9 s\nerror 0.5\nPASS\n";
        let split = "step 1\nstep 2\nstep 3\ntook 7 s\nerror 0.25\nPASS\n";
        assert_eq!(counted([fused, again, split], None), [(3, Change::Text), (4, Change::Value)]);
        assert_eq!(
            counted([fused, again, &fused.replace("PASS", "FAIL")], Some(1e9)),
            [(5, Change::Text)]
        );
    }
}
