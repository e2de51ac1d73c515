//! NumPy's `.npy` files, format versions 1 to 3.
//!
//! The header is read here, and not by a crate. Those for `.npy` files parse it with `py_literal`,
//! which refuses Python 2's shapes and takes exponential time on nested braces. `npyz` also
//! allocates the size that a header claims, and lets the product of a shape overflow.

use std::io::{self, Read, Write};

use super::buffer::{MAX_DIMENSIONS, zeroed};
use super::error::{ArrayError, LaunchError, Result};
use super::{Buffer, Element, Kind};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// Far more than the header of any array that is not structured.
const MAX_HEADER: u64 = 1 << 20;

/// NumPy's code for a type. It has no bfloat16, which `ml_dtypes` saves as two bytes of no type.
fn code_of(element: Element) -> String {
    let letter = if element == Element::Bf16 { 'V' } else { element.kind().letter() };
    format!("{letter}{}", element.size())
}

pub(super) fn write(
    mut file: impl Write,
    element: Element,
    shape: &[usize],
    bytes: &[u8],
) -> io::Result<()> {
    let (order, code) = (if element.size() == 1 { '|' } else { '<' }, code_of(element));
    let shape = match shape {
        [length] => format!("{length},"),
        lengths => lengths.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let header =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The data starts at a multiple of 64, after the version, the header's length and its newline.
    let start = MAGIC.len() + 4;
    let width = (start + header.len() + 1).next_multiple_of(64) - start - 1;
    file.write_all(&[MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes()].concat())?;
    file.write_all(format!("{header:width$}\n").as_bytes())?;
    file.write_all(bytes)
}

/// Takes memory only for the bytes that are really there.
fn read_up_to(file: &mut impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// How the data of an array lies in a file. It is within the limit for a buffer.
pub(super) struct ArrayLayout {
    pub element: Element,
    complex: bool,
    big_endian: bool,
    column_major: bool,
    lengths: Vec<usize>,
    /// In bytes.
    size: usize,
}

impl ArrayLayout {
    /// A file of `size` bytes with nothing but little-endian elements in it.
    pub fn raw(element: Element, size: u64) -> Result<Self> {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        if !size.is_multiple_of(element.size()) {
            return Err(ArrayError::PartialElement { bytes: size, element }.into());
        }
        let lengths = vec![size / element.size()];
        Buffer::size_of(element, &lengths)?;
        Ok(Self { element, complex: false, big_endian: false, column_major: false, lengths, size })
    }

    /// A complex number adds a last dimension of 2.
    pub fn shape(&self) -> Vec<usize> {
        self.lengths.iter().copied().chain(self.complex.then_some(2)).collect()
    }

    /// `found` is the number of bytes after the header.
    pub fn check_length(&self, found: u64) -> Result<()> {
        let size = self.size as u64;
        if found < size {
            return Err(ArrayError::ShortData { found, wanted: size }.into());
        }
        if found > size {
            return Err(ArrayError::TrailingData.into());
        }
        Ok(())
    }

    /// The rest of the file as `to`, in row-major order and little-endian.
    pub fn read_data(&self, mut file: impl Read, to: Element) -> Result<Vec<u8>> {
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => ArrayError::EarlyEnd.into(),
            _ => LaunchError::Io(error),
        };
        // bfloat16 also travels as the integers of its bits.
        let is_bits =
            to == Element::Bf16 && self.element.size() == 2 && self.element.kind() != Kind::Float;
        let from = if is_bits { to } else { self.element };
        let mut bytes = zeroed(Buffer::size_of(to, &self.shape())?)?;
        if from == to && !self.big_endian && !self.column_major {
            file.read_exact(&mut bytes).map_err(unreadable)?;
        } else {
            let item = &mut [0; 8][..from.size()];
            for index in 0..self.size / from.size() {
                file.read_exact(item).map_err(unreadable)?;
                if self.big_endian {
                    item.reverse();
                }
                let number = from.read(item, 0);
                let number = if from == to { number } else { number.convert(to)? };
                number.write_to(&mut bytes[self.place_of(index) * to.size()..][..to.size()]);
            }
        }
        self.check_length((self.size + read_up_to(&mut file, 1)?.len()) as u64)?;
        Ok(bytes)
    }

    /// The row-major position of the file's element `index`.
    fn place_of(&self, index: usize) -> usize {
        if !self.column_major {
            return index;
        }
        let parts = if self.complex { 2 } else { 1 };
        let (mut rest, mut place) = (index / parts, 0);
        for &length in &self.lengths {
            (rest, place) = (rest / length, place * length + rest % length);
        }
        place * parts + index % parts
    }

    /// Reads the header of an `.npy` file.
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let start = read_up_to(file, 8)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some(&[major, minor]) => {
                return Err(ArrayError::UnknownVersion { major, minor }.into());
            }
            _ => {
                return Err(ArrayError::NotNpy.into());
            }
        };
        let length = read_up_to(file, length_size)?;
        let length = length.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        let text = read_up_to(file, length.min(MAX_HEADER))?;
        if (text.len() as u64) < length {
            return Err(ArrayError::ShortHeader.into());
        }
        Self::parse(&String::from_utf8_lossy(&text))
    }

    /// The text is a Python dictionary: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}`.
    fn parse(text: &str) -> Result<Self> {
        let text = text.replace(char::is_whitespace, "").replace('"', "'");
        let damaged = |key| ArrayError::BadHeader { key };
        let value = |key, open: &str, close: &[char]| {
            let (_, rest) =
                text.split_once(&format!("'{key}':{open}")).ok_or_else(|| damaged(key))?;
            rest.split_once(close).map(|(value, _)| value).ok_or_else(|| damaged(key))
        };
        if text.contains("'descr':[") {
            return Err(ArrayError::Structured.into());
        }
        let descr = value("descr", "'", &['\''])?;
        let (element, complex) = element_of(descr.trim_start_matches(['<', '>', '|', '=']))?;
        let column_major = match value("fortran_order", "", &[',', '}'])? {
            "True" => true,
            "False" => false,
            _ => return Err(damaged("fortran_order").into()),
        };
        // Python 2 ended long integers with an L.
        let lengths = value("shape", "(", &[')'])?.split_terminator(',');
        let shape: Option<Vec<_>> = lengths.map(|n| n.trim_end_matches('L').parse().ok()).collect();
        let shape = shape.filter(|shape| shape.len() <= MAX_DIMENSIONS);
        let lengths = shape.ok_or_else(|| damaged("shape"))?;
        let big_endian = descr.starts_with('>');
        let layout = Self { element, complex, big_endian, column_major, lengths, size: 0 };
        Ok(Self { size: Buffer::size_of(element, &layout.shape())?, ..layout })
    }
}

/// The type for a NumPy code such as `f4`, and whether an item is a complex pair of it.
fn element_of(code: &str) -> Result<(Element, bool)> {
    if let Some(element) = Element::ALL.into_iter().find(|&element| code == code_of(element)) {
        return Ok((element, false));
    }
    match code {
        "b1" => Ok((Element::U8, false)),
        "c8" => Ok((Element::F32, true)),
        "c16" => Ok((Element::F64, true)),
        _ => Err(ArrayError::NotNumbers { dtype: code.into() }.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::fixture;

    fn read(bytes: &[u8]) -> Result<Buffer> {
        let mut file = tempfile::Builder::new().suffix(".npy").tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Buffer::read_npy(file.path())
    }

    /// NumPy 2 wrote these files. The numeric ones count up from 0 in row-major order.
    fn by_numpy(name: &str) -> Vec<u8> {
        fixture(&format!("launches/npy/{name}.npy"))
    }

    #[test]
    fn every_layout_gives_row_major_little_endian_values() {
        for (name, element, shape) in [
            ("plain", Element::F32, &[2, 3, 4][..]),
            ("fortran_big_endian_v2", Element::F32, &[2, 3, 4]),
            ("half_v3", Element::F16, &[2, 3, 4]),
            ("bfloat16", Element::Bf16, &[2, 3, 4]),
            ("fortran_complex", Element::F64, &[3, 4, 2]),
            ("scalar", Element::I64, &[]),
            ("empty", Element::U16, &[0, 3]),
            ("booleans", Element::U8, &[2]),
        ] {
            let buffer = read(&by_numpy(name)[..]).unwrap();
            assert_eq!((buffer.element(), buffer.shape()), (element, shape), "{name}");
            for index in 0..buffer.count() {
                assert_eq!(element.read(buffer.bytes(), index).to_f64(), index as f64, "{name}");
            }
        }
    }

    #[test]
    fn what_is_written_is_what_numpy_writes() {
        for name in ["plain", "scalar", "empty", "bfloat16"] {
            let (buffer, mut written) = (read(&by_numpy(name)).unwrap(), Vec::new());
            write(&mut written, buffer.element(), buffer.shape(), buffer.bytes()).unwrap();
            assert_eq!(written, by_numpy(name), "{name}");
        }
    }

    fn with_shape(shape: &str) -> Vec<u8> {
        let header = format!("{{'descr':'<f8','fortran_order':False,'shape':{shape}}}");
        [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat()
    }

    #[test]
    fn a_shape_of_python_2_is_read() {
        assert_eq!(read(&with_shape("(0L, 3L)")).unwrap().shape(), [0, 3]);
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let plain = by_numpy("plain");
        for (bytes, cause) in [
            (by_numpy("structured"), "structured array"),
            (by_numpy("objects"), "pickled"),
            (by_numpy("strings"), "strings"),
            (by_numpy("long_double"), "long doubles"),
            (b"PK\x03\x04".to_vec(), ".npz"),
            (b"1.0,2.0\n".to_vec(), "no .npy file"),
            (plain[..plain.len() - 1].to_vec(), "95 of 96 bytes"),
            (plain.repeat(2), "more data follows"),
            ([MAGIC, &[2, 0, 255, 255, 255, 255]].concat(), "within its header"),
            (with_shape("(4294967296,4294967296)"), "limit"),
            (with_shape(&format!("{}1{}", "{".repeat(100), "}".repeat(100))), "no valid `shape`"),
        ] {
            let message = read(&bytes[..]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_consistent() {
        let mut random = fastrand::Rng::with_seed(2);
        for name in ["fortran_complex", "empty"].repeat(2000) {
            let mut bytes = by_numpy(name);
            bytes[random.usize(..80)] = random.choice(*b"019,()'{}:<>cfT \0\xff").unwrap();
            if let Ok(buffer) = read(&bytes[..]) {
                assert_eq!(buffer.shape().iter().product::<usize>(), buffer.count());
            }
        }
    }
}
