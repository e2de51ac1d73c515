//! The text of an argument, as the command and launch files give it.

use std::fmt;
use std::path::Path;

use super::array_file::ArrayFile;
use super::buffer::check_total;
use super::count::parse_sizes;
use super::error::{LaunchError, NotationError, Result};
use super::fill::{Fill, Stream};
use super::pointer::first_repeated;
use super::{Argument, Buffer, Element, Launch, NamedBuffer, Symbol, Value};

impl Argument {
    /// Reads a kernel's arguments, each written like `x.npy`, `f32[1024]`, `f32[32,32]=normal`,
    /// `i32:7` or `hex:0000803f`. Random values depend on `seed` and on the argument's position.
    pub fn parse_all(texts: &[impl AsRef<str>], seed: u64) -> Result<Vec<Self>> {
        Ok(Inputs::parse(Path::new(""), texts, &[], &[], seed)?.args)
    }
}

impl Launch {
    /// Sets the arguments, written as for [`Argument::parse_all`], and the symbols, each a name with
    /// such a text. A symbol's random values depend on `seed` and on its name. Returns what the
    /// user should know of how the texts were read, a sentence each.
    pub fn parse_inputs(
        &mut self,
        args: &[impl AsRef<str>],
        symbols: &[(String, String)],
        seed: u64,
    ) -> Result<Vec<String>> {
        let inputs = Inputs::parse(Path::new(""), args, symbols, &[], seed)?;
        (self.args, self.symbols) = (inputs.args, inputs.symbols);
        Ok(inputs.notes)
    }
}

#[derive(Default)]
pub(super) struct Inputs {
    pub args: Vec<Argument>,
    pub symbols: Vec<Symbol>,
    pub allocations: Vec<NamedBuffer>,
    pub notes: Vec<String>,
}

impl Inputs {
    /// Paths start at `folder`. No memory is taken until all texts and sizes have been checked.
    pub fn parse(
        folder: &Path,
        args: &[impl AsRef<str>],
        symbols: &[(String, String)],
        allocations: &[(String, String)],
        seed: u64,
    ) -> Result<Self> {
        if let Some(name) = first_repeated(symbols.iter().map(|(name, _)| name.as_str())) {
            return Err(LaunchError::RepeatedSymbol { name: name.into() });
        }
        let args = args.iter().enumerate().map(|(n, text)| (Stream::Argument(n), text.as_ref()));
        let symbols = symbols.iter().map(|(name, text)| (Stream::Symbol(name), text.as_str()));
        let allocations =
            allocations.iter().map(|(name, text)| (Stream::Allocation(name), text.as_str()));
        let plans = args.chain(symbols).chain(allocations).map(|(stream, text)| {
            let place = Written { stream, text: text.trim() };
            Ok((place, Pending::parse(folder, place.text).map_err(|error| error.within(place))?))
        });
        let plans = plans.collect::<Result<Vec<_>>>()?;
        check_total(plans.iter().map(|(_, plan)| plan.size()))?;

        let mut inputs = Self::default();
        for (place, plan) in plans {
            inputs.notes.extend(plan.doubts(place));
            let content = plan.load(seed, place.stream).map_err(|error| error.within(place))?;
            match (place.stream, content) {
                (Stream::Argument(_), content) => inputs.args.push(content),
                (Stream::Symbol(name), content) => inputs.symbols.push(Symbol::new(name, content)),
                (Stream::Allocation(name), Argument::Buffer(buffer)) => {
                    inputs.allocations.push(NamedBuffer::new(name, buffer));
                }
                (Stream::Allocation(_), Argument::Value(_)) => {
                    return Err(LaunchError::from(NotationError::NoBuffer).within(place));
                }
            }
        }
        Ok(inputs)
    }
}

/// An argument as the user wrote it, which names it in messages.
#[derive(Clone, Copy)]
struct Written<'a> {
    stream: Stream<'a>,
    text: &'a str,
}

impl fmt::Display for Written<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stream {
            Stream::Argument(position) => write!(f, "argument {position} (`{}`)", self.text),
            Stream::Symbol(name) => write!(f, "symbol {name} (`{}`)", self.text),
            Stream::Allocation(name) => write!(f, "allocation {name} (`{}`)", self.text),
        }
    }
}

/// An argument whose size is known, and whose content is yet to be made.
enum Pending {
    Value(Value),
    Buffer { element: Element, shape: Vec<usize>, size: usize, content: Filling },
}

enum Filling {
    Generated(Fill),
    File(Box<ArrayFile>),
    /// A raw file for which no type was given.
    Untyped(Box<ArrayFile>),
}

impl Pending {
    fn parse(folder: &Path, text: &str) -> Result<Self> {
        if ArrayFile::exists(&folder.join(text)) {
            return Self::of_file(&folder.join(text), None, None);
        }
        let (name, rest) = text.split_at(text.find(['[', ':']).unwrap_or(text.len()));
        if name.trim().eq_ignore_ascii_case("hex") && rest.starts_with(':') {
            let bytes =
                hex::decode(rest[1..].replace([' ', '_'], "")).map_err(NotationError::NoHex)?;
            return Ok(Self::Value(bytes.into()));
        }
        if is_file_name(name) {
            return Self::of_file(&folder.join(text), None, None);
        }
        if rest.is_empty() {
            return Err(NotationError::NoArgument.into());
        }
        let element: Element = name.parse()?;
        match rest.strip_prefix(':').map(str::trim) {
            None => Self::of_shape(folder, element, &rest[1..]),
            Some(value) => match element.parse(value) {
                Ok(number) => Ok(Self::Value(Value::scalar(element, number.bits))),
                Err(_) if means_file(folder, value) => {
                    Self::of_file(&folder.join(value), Some(element), None)
                }
                Err(error) => Err(error.into()),
            },
        }
    }

    /// `text` is what follows the opening bracket.
    fn of_shape(folder: &Path, element: Element, text: &str) -> Result<Self> {
        let (brackets, content) = match text.split_once('=') {
            Some((brackets, content)) => (brackets, Some(content.trim())),
            None => (text, None),
        };
        let (lengths, rest) = brackets.rsplit_once(']').ok_or(NotationError::UnclosedShape)?;
        if !rest.trim().is_empty() {
            return Err(NotationError::MissingEquals { content: rest.trim().into() }.into());
        }
        let shape = parse_sizes::<u128>(&lengths.replace("][", ","))?
            .ok_or_else(|| NotationError::NoLength { text: lengths.into() })?;
        let shape = shape.into_iter().map(|n| n.try_into().unwrap_or(usize::MAX)).collect();
        let fill = match content.map(|text| (text, Fill::parse(element, text))) {
            None => Fill::Zeros,
            Some((name, Err(_))) if means_file(folder, name) => {
                return Self::of_file(&folder.join(name), Some(element), Some(shape));
            }
            Some((_, fill)) => fill?,
        };
        Self::buffer(element, shape, Filling::Generated(fill))
    }

    fn of_file(path: &Path, element: Option<Element>, shape: Option<Vec<usize>>) -> Result<Self> {
        let raw = element.or(ArrayFile::has_raw_ending(path).then_some(Element::U8));
        let file = Box::new(ArrayFile::open(path, raw)?);
        let own = file.layout.shape();
        let (is_untyped, element) = match element {
            Some(element) => (false, element),
            None => (file.is_raw, file.layout.element),
        };
        let shape = shape.unwrap_or_else(|| own.clone());
        let wanted = Buffer::size_of(element, &shape)? / element.size();
        let found: usize = own.iter().product();
        if wanted != found {
            let (path, element) = (path.into(), file.layout.element);
            return Err(LaunchError::OtherCount { path, element, found, wanted });
        }
        let content = if is_untyped { Filling::Untyped(file) } else { Filling::File(file) };
        Self::buffer(element, shape, content)
    }

    fn buffer(element: Element, shape: Vec<usize>, content: Filling) -> Result<Self> {
        Ok(Self::Buffer { element, size: Buffer::size_of(element, &shape)?, shape, content })
    }

    fn size(&self) -> usize {
        match self {
            Self::Value(_) => 0,
            Self::Buffer { size, .. } => *size,
        }
    }

    fn doubts(&self, place: Written) -> Vec<String> {
        match self {
            Self::Buffer { content: Filling::Untyped(_), .. } => vec![format!(
                "{place} has no type, so any change in it is counted in bytes; \
                 to compare numbers, give their type, as in `f32:{}`",
                place.text
            )],
            _ => super::comma_doubts(place.text),
        }
    }

    fn load(self, seed: u64, stream: Stream) -> Result<Argument> {
        Ok(match self {
            Self::Value(value) => Argument::Value(value),
            Self::Buffer { element, shape, size, content } => Argument::Buffer(match content {
                Filling::File(file) | Filling::Untyped(file) => file.load(element, shape)?,
                Filling::Generated(fill) => {
                    let bytes = fill.generate(element, size / element.size(), seed, stream)?;
                    Buffer::shaped(element, shape, bytes)
                }
            }),
        })
    }
}

fn means_file(folder: &Path, text: &str) -> bool {
    ArrayFile::exists(&folder.join(text)) || is_file_name(text)
}

/// Whether a file is meant, though there may be none of that name.
fn is_file_name(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    [".npy", ".npz", ".bin", ".raw", ".dat"].iter().any(|ending| text.contains(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Argument> {
        Argument::parse_all(&[text], 0).map(|mut args| args.remove(0))
    }

    #[test]
    fn every_form_is_read() {
        assert_eq!(parse("i32:-7").unwrap(), Argument::from(-7));
        assert_eq!(parse(" F64: 2.5").unwrap(), Argument::from(2.5));
        assert_eq!(parse("hex:0000803f").unwrap(), Argument::Value(vec![0, 0, 0x80, 0x3f].into()));
        assert_eq!(parse("u32[3]").unwrap(), Argument::from(&[0u32; 3][..]));
        assert_eq!(parse("f32[2] = 1.5").unwrap(), Argument::from(&[1.5f32; 2][..]));
        let matrix = Buffer::shaped(Element::F16, vec![2, 3], vec![0; 12]);
        assert_eq!(parse("f16[2, 3]").unwrap(), Argument::Buffer(matrix));
        let brains = Buffer::shaped(Element::Bf16, vec![2], vec![0xc0, 0x3f, 0xc0, 0x3f]);
        assert_eq!(parse("bf16[2]=1.5").unwrap(), Argument::Buffer(brains));
    }

    #[test]
    fn other_spellings_mean_the_same() {
        for (typed, plain) in [
            ("float:2.5", "f32:2.5"),
            ("double:2.5", "f64:2.5"),
            ("half[4]=Normal", "f16[4]=normal"),
            ("int:1e6", "i32:1000000"),
            ("unsigned  int:7", "u32:7"),
            ("size_t:7", "u64:7"),
            ("int64_t:7", "i64:7"),
            ("bool:true", "u8:1"),
            ("np.float32[1e3]", "f32[1000]"),
            ("torch.bfloat16[4]", "bf16[4]"),
            ("float32[2x3]=UNIFORM (-1, 1)", "f32[2,3]=uniform(-1,1)"),
            ("float[2][3]=ones", "f32[2,3]=1"),
            ("f32[4]=randn", "f32[4]=normal()"),
        ] {
            assert_eq!(parse(typed).unwrap(), parse(plain).unwrap(), "{typed}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("7", "a value with its type"),
            ("real[4]", "`real` is no type"),
            ("np.float[4]", "`np.float` is no type"),
            ("f32[4", "`]` is missing"),
            ("f32[-4]", "no length"),
            ("f32[1,024]", "thousands comma"),
            ("f32[1, 024]", "thousands comma"),
            ("i32:16,384", "thousands comma"),
            ("f32[4]=1,500", "thousands comma"),
            ("f32[4]=normal(1,000)", "thousands comma"),
            ("f32[4]=uniform(0,1,500)", "thousands comma"),
            ("f32[4]normal", "`=` must come"),
            ("f32[4]=poisson", "no content"),
            ("i32[4]=normal", "uniform"),
            ("u8[4]=uniform(0,300)", "range of u8"),
            ("f32[4]=uniform(2,1)", "below"),
            ("f64[99999999999,99999999999]", "limit of 4 GiB"),
            ("f32[1e30]", "limit of 4 GiB"),
            ("f32:2,5", "a point for decimals"),
            ("hex:123", "two digits a byte"),
            ("absent.npy", "No such file"),
            ("absent.npz:x", "No such file"),
            ("f32:absent.bin", "No such file"),
            ("f32[4]=absent.bin", "No such file"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(text), "{message}");
        }
    }

    #[test]
    fn a_symbol_has_a_stream_of_its_own() {
        let random = "f32[4]=normal";
        let launch = |names: &[&str], seed| {
            let symbols: Vec<_> = names.iter().map(|&name| (name.into(), random.into())).collect();
            Inputs::parse(Path::new(""), &[random], &symbols, &[], seed).unwrap()
        };
        let both = launch(&["a", "b"], 0);
        assert_eq!(both.args, [parse(random).unwrap()]);
        assert_eq!(both.symbols[1], launch(&["b"], 0).symbols[0]);
        assert_ne!(both.symbols[1], launch(&["b"], 1).symbols[0]);
        assert_ne!(both.symbols[0].content, both.symbols[1].content);
        assert_ne!(both.symbols[0].content, both.args[0]);
    }
}
