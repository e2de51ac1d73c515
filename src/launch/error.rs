//! Why a launch cannot be read, run or saved, or does not suit its kernel.

use std::path::PathBuf;
use std::{fmt, io};

use super::buffer::{MAX_BYTES, MAX_DIMENSIONS, MAX_TOTAL_BYTES};
use super::file::{FIRST_VERSION, LATEST_VERSION, MAX_FILE_BYTES};
use super::types::TypeMismatch;
use super::{Element, Holder, Number, Value};
use crate::device::{Abort, DeviceError};

pub type Result<T, E = LaunchError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    #[error(transparent)]
    Notation(#[from] NotationError),
    #[error(transparent)]
    Array(#[from] ArrayError),
    #[error(transparent)]
    File(#[from] LaunchFileError),
    /// Of reading a file, which the surrounding [`Self::Within`] names.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot save to {}: {error}", .folder.display())]
    Save { folder: PathBuf, error: SaveError },

    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Aborted(#[from] Abort),

    #[error(
        "it takes {} argument{} (of {sizes:?} bytes), but got {given}",
        .sizes.len(),
        if .sizes.len() == 1 { "" } else { "s" }
    )]
    ArgumentCount { sizes: Vec<usize>, given: usize },
    #[error(
        "argument {position} (counting from 0) must be {wanted} bytes, but {} is {given}",
        .value.as_ref().map_or("a pointer".into(), Value::to_string)
    )]
    ArgumentSize { position: usize, wanted: usize, given: usize, value: Option<Value> },
    #[error("the device finds no variable {name}")]
    NoVariable { name: String },
    #[error("{name} holds {size} bytes, but is given {given}")]
    VariableTooSmall { name: String, size: usize, given: usize },
    #[error("the saved result has {found} bytes, and its buffer {wanted}")]
    OtherResultSize { found: usize, wanted: usize },
    #[error("the symbol `{name}` is given twice")]
    RepeatedSymbol { name: String },
    #[error("the allocation `{name}` is given twice")]
    RepeatedAllocation { name: String },
    #[error("pointer {index} (counting from 0) {error}")]
    Pointer { index: usize, error: PointerError },
    #[error("argument {position} (counting from 0) {mismatch}")]
    WrongType { position: usize, mismatch: TypeMismatch },
    #[error("{} holds {found} elements of {element}, and not {wanted}", .path.display())]
    OtherCount { path: PathBuf, element: Element, found: usize, wanted: usize },
    #[error("{bytes} bytes are no whole number of {element}")]
    PartialElement { bytes: usize, element: Element },
    #[error("a shape has at most {MAX_DIMENSIONS} dimensions")]
    TooManyDimensions,
    #[error("{element}{shape:?} is larger than the limit of {} GiB for a buffer", MAX_BYTES >> 30)]
    BufferTooLarge { element: Element, shape: Vec<usize> },
    #[error(
        "the buffers take {bytes} bytes together, and the limit for a launch is {} GiB",
        MAX_TOTAL_BYTES >> 30
    )]
    TotalTooLarge { bytes: u64 },
    #[error("there is not enough memory for a buffer of {bytes} bytes")]
    OutOfMemory { bytes: usize },

    /// An error about one file or one argument.
    #[error("{place}: {error}")]
    Within { place: String, error: Box<Self> },
}

impl LaunchError {
    /// Whether the launch is valid, but beyond the device.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::Device(error) => error.is_unsupported(),
            Self::Within { error, .. } => error.is_unsupported(),
            _ => false,
        }
    }

    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self::Within { place: place.to_string(), error: Box::new(self) }
    }
}

/// A mistake in the text of a number, a size, a type or an argument.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NotationError {
    #[error("`{text}` is no count; write a whole number, like 4096 or 1e6")]
    NoCount { text: String },
    #[error("{text} is too large")]
    CountTooLarge { text: String },
    #[error("`{text}` is no size; write one to three whole numbers below 2^32, like 256 or 16x16")]
    NoDimensions { text: String },
    #[error("`{text}` is no length; write whole numbers, like 1024, 1e6 or 32x32")]
    NoLength { text: String },
    #[error(
        "`{text}` has a comma; write a number with no thousands comma, and with a point for decimals"
    )]
    CommaInNumber { text: String },
    #[error(
        "`{text}` seems to have a thousands comma, but a comma separates two numbers; write 1024 \
         for 1,024"
    )]
    CommaInList { text: String },
    #[error(
        "`{text}` is no type; the types are {}",
        Element::ALL.map(|element| element.to_string()).join(", ")
    )]
    NoType { text: String },
    #[error("`{text}` is no {element}")]
    NoNumber { text: String, element: Element },
    #[error("{text} is out of the range of {element}")]
    NumberOutOfRange { text: String, element: Element },
    #[error("{0}; write two digits a byte, in memory order")]
    NoHex(hex::FromHexError),
    #[error(
        "write a file (x.npy), a buffer (f32[1024], f32[1024]=normal) or a value with its type \
         (i32:7, f32:2.5, hex:0000803f)"
    )]
    NoArgument,
    #[error("that is a value; write a file (x.npy) or a buffer (f32[1024], f32[1]=2.5)")]
    NoBuffer,
    #[error("`]` is missing")]
    UnclosedShape,
    #[error("`=` must come before `{content}`")]
    MissingEquals { content: String },
    #[error(
        "`{text}` is no content for {element}; write normal, normal(MEAN,DEVIATION), uniform, \
         uniform(LOW,HIGH) or one value"
    )]
    NoContent { text: String, element: Element },
    #[error("for integers, write uniform or uniform(LOW,HIGH)")]
    NormalIntegers,
    #[error("the low end must be below the high end")]
    EmptyRange,
    #[error("that is out of the range of {element}")]
    RangeTooWide { element: Element },
}

/// What is wrong with a pointer. It displays as the rest of a sentence about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PointerError {
    #[error("must have just one of `arg`, `allocation` and `symbol`, to say what it lies in")]
    NotOneHolder,
    #[error("names `{name}`, which is not among the launch's `allocations`")]
    UnknownAllocation { name: String },
    #[error(
        "lies in `{name}`, which is not among the launch's `symbols`; give it content there, such as u64:0"
    )]
    UnknownSymbol { name: String },
    #[error("lies in {}, which the launch does not have", numbered(*.0))]
    NoHolder(Holder),
    #[error("points at allocation {0}, which the launch does not have")]
    NoTarget(usize),
    #[error("takes 8 bytes from byte {at}, but what it lies in has only {size}")]
    PastHolder { at: usize, size: usize },
    #[error("points at byte {offset} of `{name}`, which has only {size}")]
    PastTarget { offset: usize, name: String, size: usize },
    #[error("overlaps pointer {other}; each takes 8 bytes")]
    Overlap { other: usize },
}

fn numbered(holder: Holder) -> String {
    match holder {
        Holder::Argument(n) => format!("argument {n}"),
        Holder::Allocation(n) => format!("allocation {n}"),
        Holder::Symbol(n) => format!("symbol {n}"),
    }
}

/// Why a file holds no array that a kernel can be given.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArrayError {
    #[error(
        "it is text, and no .npy file; convert it, such as by \
         numpy.save('x.npy', numpy.loadtxt(FILE, dtype='float32'))"
    )]
    Text,
    #[error(
        "it is no .npy file; write it with numpy.save or, if it is raw data, give its type, as in \
         f32:FILE"
    )]
    NotNpy,
    #[error("raw data must be a regular file")]
    RawStream,
    #[error("its {bytes} bytes are no whole number of {element}")]
    PartialElement { bytes: usize, element: Element },
    #[error(".npy version {major}.{minor} is unknown")]
    UnknownVersion { major: u8, minor: u8 },
    #[error("it is cut short or damaged within its header")]
    ShortHeader,
    #[error("its header has no valid `{key}`")]
    BadHeader { key: &'static str },
    #[error("it is a structured array; save a plain view, such as a.view(numpy.float32)")]
    Structured,
    #[error(
        "it holds {} (dtype {dtype:?}); convert it first, such as by a.astype(numpy.float32)",
        items_of(.dtype)
    )]
    NotNumbers { dtype: String },
    #[error("it is cut short: {found} of {wanted} bytes of data")]
    ShortData { found: u64, wanted: u64 },
    /// Of a file whose length was not known beforehand.
    #[error("it is cut short within its data")]
    EarlyEnd,
    #[error("more data follows the array; save one array to a file")]
    TrailingData,
    #[error("it holds {}, which {to} cannot hold", Number { element: *.from, bits: *.bits })]
    Inconvertible { bits: u64, from: Element, to: Element },
    #[error("it is no readable .npz archive: {0}")]
    DamagedArchive(Box<zip::result::ZipError>),
    #[error("it is a zip archive with no NumPy array in it")]
    EmptyArchive,
    #[error(
        "it holds several arrays; name one after a colon, as in x.npz:{}; its arrays are {}",
        .arrays.first().map_or("name", String::as_str),
        first_few(.arrays)
    )]
    SeveralArrays { arrays: Vec<String> },
    #[error("it holds no array `{wanted}`; its arrays are {}", first_few(.arrays))]
    NoSuchArray { wanted: String, arrays: Vec<String> },
}

fn items_of(dtype: &str) -> &'static str {
    match dtype {
        _ if dtype.starts_with('O') => "pickled Python objects",
        _ if dtype.starts_with(['S', 'U']) => "strings",
        _ if dtype.starts_with(['M', 'm']) => "times",
        "f12" | "f16" | "c24" | "c32" => "long doubles",
        _ => "items of an unknown type",
    }
}

fn first_few(names: &[String]) -> String {
    const LISTED: usize = 12;
    let more = if names.len() > LISTED { " and more" } else { "" };
    names[..names.len().min(LISTED)].join(", ") + more
}

/// Why a file is no launch file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchFileError {
    #[error("it is larger than the limit of {} MiB for a launch file", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Toml(Box<toml::de::Error>),
    #[error("{0}that line has a no-break space or the like; type plain spaces")]
    OddSpace(Box<toml::de::Error>),
    #[error("{0}{1}")]
    Comma(Box<toml::de::Error>, NotationError),
    #[error("it lacks the line `version = {FIRST_VERSION}`")]
    NoVersion,
    #[error(
        "it is a launch file of version {0}, and this unfuse reads versions {FIRST_VERSION} and \
         {LATEST_VERSION}"
    )]
    UnknownVersion(u32),
    #[error("`{key}` needs `version = {LATEST_VERSION}`")]
    TooEarly { key: &'static str },
}

/// Why a launch is not saved to a folder.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(
        "its launch file would take {bytes} bytes, and the limit is {} MiB",
        MAX_FILE_BYTES >> 20
    )]
    FileTooLarge { bytes: usize },
    #[error("{} is no folder", .0.display())]
    NoFolder(PathBuf),
    #[error("{} is not from an earlier save{WOULD_BE_LOST}", .0.display())]
    ForeignManifest(PathBuf),
    #[error("{} is not on record as part of an earlier save{WOULD_BE_LOST}", .0.display())]
    Unrecorded(PathBuf),
    #[error("{} has changed since it was saved{WOULD_BE_LOST}", .0.display())]
    Changed(PathBuf),
}

const WOULD_BE_LOST: &str = ", and would be lost; move it away, or save to another folder";
