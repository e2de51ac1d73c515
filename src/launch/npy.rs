//! NumPy's `.npy` files, format versions 1 to 3.
//!
//! The header is read here because the `npyz` crate allocates the size that it claims, and overflows on its
//! shape.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::{Buffer, Element};
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_DIMENSIONS: usize = 64;

impl Buffer {
    /// Reads an array that `numpy.save` wrote. Whatever order the file has, the buffer is row-major
    /// and little-endian. Booleans become `u8`, and complex numbers pairs of floats.
    pub fn read_npy(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::input);
        file.and_then(read).map_err(|error| error.within(path.display()))
    }
}

/// Writes `bytes` as an array of the type and shape of `like`.
pub(super) fn write(path: &Path, like: &Buffer, bytes: &[u8]) -> io::Result<()> {
    let size = like.element().size();
    let order = if size == 1 { '|' } else { '<' };
    let letter = like.element().kind().letter();
    let shape = match like.shape() {
        [length] => format!("{length},"),
        lengths => lengths.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let header = format!(
        "{{'descr': '{order}{letter}{size}', 'fortran_order': False, 'shape': ({shape}), }}"
    );
    // The data starts at a multiple of 64, after the version, the header's length and its newline.
    let start = MAGIC.len() + 4;
    let width = (start + header.len() + 1).next_multiple_of(64) - start - 1;
    let mut file = File::create(path)?;
    file.write_all(&[MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes()].concat())?;
    file.write_all(format!("{header:width$}\n").as_bytes())?;
    file.write_all(bytes)
}

fn read(mut file: impl Read) -> Result<Buffer> {
    let Header { element, complex, big_endian, column_major, mut shape } = Header::read(&mut file)?;
    let dimensions = shape.len();
    if complex {
        shape.push(2);
    }
    let size = Buffer::size_of(element, &shape)?;
    let mut bytes = read_up_to(&mut file, size as u64 + 1)?;
    if bytes.len() < size {
        let found = bytes.len();
        return Err(Error::input(format!("it is cut short: {found} of {size} bytes of data")));
    }
    if bytes.len() > size {
        return Err(Error::input("more data follows the array; save one array to a file"));
    }
    if big_endian {
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    if column_major {
        bytes = to_row_major(&bytes, &shape[..dimensions], element.size() << u8::from(complex));
    }
    Ok(Buffer::shaped(element, shape, bytes))
}

/// Takes memory only for the bytes that are really there.
fn read_up_to(file: &mut impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(Error::input)?;
    Ok(bytes)
}

fn to_row_major(bytes: &[u8], shape: &[usize], item: usize) -> Vec<u8> {
    let mut rows = Vec::with_capacity(bytes.len());
    for mut index in 0..bytes.len() / item {
        let mut source = 0;
        for &length in shape.iter().rev() {
            source = source * length + index % length;
            index /= length;
        }
        rows.extend_from_slice(&bytes[source * item..][..item]);
    }
    rows
}

struct Header {
    element: Element,
    complex: bool,
    big_endian: bool,
    column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    fn read(file: &mut impl Read) -> Result<Self> {
        let start = read_up_to(file, 8)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some([major, minor]) => {
                return Err(Error::input(format!(".npy version {major}.{minor} is unknown")));
            }
            _ if start.starts_with(b"PK") => {
                return Err(Error::input("it is an .npz archive; write one array with numpy.save"));
            }
            _ => return Err(Error::input("it is no .npy file; write it with numpy.save")),
        };
        let length = read_up_to(file, length_size)?;
        let length = length.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        let text = read_up_to(file, length)?;
        if (text.len() as u64) < length {
            return Err(Error::input("it is cut short within its header"));
        }
        Self::parse(&String::from_utf8_lossy(&text))
    }

    /// The text is a Python dictionary: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}`.
    fn parse(text: &str) -> Result<Self> {
        let text = text.replace(char::is_whitespace, "").replace('"', "'");
        let damaged = |key: &str| Error::input(format!("its header has no valid `{key}`"));
        let value = |key: &str, open: &str, close: &[char]| {
            let (_, rest) =
                text.split_once(&format!("'{key}':{open}")).ok_or_else(|| damaged(key))?;
            rest.split_once(close).map(|(value, _)| value).ok_or_else(|| damaged(key))
        };
        if text.contains("'descr':[") {
            return Err(Error::input(
                "it is a structured array; save a plain view, such as a.view(numpy.float32)",
            ));
        }
        let descr = value("descr", "'", &['\''])?;
        let (element, complex) = element_of(descr.trim_start_matches(['<', '>', '|', '=']))?;
        let column_major = match value("fortran_order", "", &[',', '}'])? {
            "True" => true,
            "False" => false,
            _ => return Err(damaged("fortran_order")),
        };
        // Python 2 ended long integers with an L.
        let lengths = value("shape", "(", &[')'])?.split_terminator(',');
        let shape: Option<Vec<_>> = lengths.map(|n| n.trim_end_matches('L').parse().ok()).collect();
        let shape = shape.filter(|shape| shape.len() <= MAX_DIMENSIONS);
        let shape = shape.ok_or_else(|| damaged("shape"))?;
        Ok(Self { element, complex, big_endian: descr.starts_with('>'), column_major, shape })
    }
}

/// The type for a NumPy code such as `f4`, and whether an item is a complex pair of it.
fn element_of(code: &str) -> Result<(Element, bool)> {
    let plain =
        |element: &Element| code == format!("{}{}", element.kind().letter(), element.size());
    if let Some(element) = Element::ALL.into_iter().find(plain) {
        return Ok((element, false));
    }
    let content = match code {
        "b1" => return Ok((Element::U8, false)),
        "c8" => return Ok((Element::F32, true)),
        "c16" => return Ok((Element::F64, true)),
        _ if code.starts_with('O') => "pickled Python objects",
        _ if code.starts_with(['S', 'U']) => "strings",
        _ if code.starts_with(['M', 'm']) => "times",
        "f12" | "f16" | "c24" | "c32" => "long doubles",
        _ => "items of an unknown type",
    };
    Err(Error::input(format!(
        "it holds {content} (dtype {code:?}); convert it first, such as by a.astype(numpy.float32)"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::fixture;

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
        let file = tempfile::NamedTempFile::new().unwrap();
        for name in ["plain", "scalar", "empty"] {
            let buffer = read(&by_numpy(name)[..]).unwrap();
            write(file.path(), &buffer, buffer.bytes()).unwrap();
            assert_eq!(std::fs::read(file.path()).unwrap(), by_numpy(name), "{name}");
        }
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let plain = by_numpy("plain");
        let huge = "{'descr':'<f8','fortran_order':False,'shape':(4294967296,4294967296)}";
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
            ([MAGIC, &[1, 0, huge.len() as u8, 0], huge.as_bytes()].concat(), "limit"),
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
