//! The driver's functions that print for a kernel: `vprintf` and `__assertfail`.

use std::ffi::{CString, c_int};

use super::memory::Memory;
use super::op::Space;
use super::stop::Stop;

/// NVIDIA's limit, past which a conversion is printed as it stands.
const MOST_ARGUMENTS: u32 = 32;
/// Of one string or one conversion.
const MOST_BYTES: usize = 1 << 20;

/// One thread's view of memory.
pub struct Reader<'a, 'm> {
    pub memory: &'a mut Memory<'m>,
    pub lane: usize,
}

impl Reader<'_, '_> {
    fn load<const N: usize>(&mut self, address: u64) -> Result<[u8; N], Stop> {
        self.memory.load(Space::Generic, self.lane, address)
    }

    /// The next argument, each being aligned to its size.
    fn next<const N: usize>(&mut self, at: &mut u64) -> Result<[u8; N], Stop> {
        *at = at.wrapping_add(N as u64 - 1) / N as u64 * N as u64 + N as u64;
        self.load(*at - N as u64)
    }

    pub fn string(&mut self, address: u64) -> Result<Vec<u8>, Stop> {
        if address == 0 {
            return Ok(b"(null)".into());
        }
        let bytes = (address..).take(MOST_BYTES).map(|at| self.load(at).map(|[byte]| byte));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }

    /// Adds the text to `out`, and gives the number of arguments that it took.
    pub fn printf(&mut self, format: u64, mut at: u64, out: &mut Vec<u8>) -> Result<u32, Stop> {
        let (format, mut count) = (self.string(format)?, 0);
        let mut rest = format.as_slice();
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            out.extend(&rest[..start]);
            let length =
                rest[start + 1..].iter().position(|byte| !b"-+ #0123456789.*hlzjtL".contains(byte));
            let (whole, after) =
                rest[start..].split_at(length.map_or(rest.len() - start, |length| length + 2));
            rest = after;
            let (&conversion, flags) = whole.split_last().expect("it starts with the percent sign");
            if whole == b"%%" {
                out.push(b'%');
                continue;
            } else if count >= MOST_ARGUMENTS || !b"diouxXcpeEfFgGaAs".contains(&conversion) {
                out.extend(whole);
                continue;
            }
            let (mut spec, is_long) = (Vec::new(), flags.iter().any(|flag| b"lzjt".contains(flag)));
            for &flag in flags {
                match flag {
                    b'*' => {
                        spec.extend(i32::from_le_bytes(self.next(&mut at)?).to_string().bytes())
                    }
                    b'l' | b'z' | b'j' | b't' | b'L' => {}
                    _ => spec.push(flag),
                }
            }
            let value = match conversion {
                b's' => Value::Text(
                    self.next(&mut at).and_then(|to| self.string(u64::from_le_bytes(to)))?,
                ),
                b'p' => Value::Pointer(u64::from_le_bytes(self.next(&mut at)?)),
                _ if b"eEfFgGaA".contains(&conversion) => {
                    Value::Real(f64::from_le_bytes(self.next(&mut at)?))
                }
                _ if is_long && conversion != b'c' => {
                    Value::Long(i64::from_le_bytes(self.next(&mut at)?))
                }
                _ => Value::Int(i32::from_le_bytes(self.next(&mut at)?)),
            };
            out.extend(value.formatted(spec, conversion));
            count += 1;
        }
        out.extend(rest);
        Ok(count)
    }
}

enum Value {
    Int(c_int),
    Long(i64),
    Real(f64),
    Pointer(u64),
    Text(Vec<u8>),
}

impl Value {
    /// By the host's C library, as the driver does. `spec` is a `%` with flags, digits and `h`.
    fn formatted(self, mut spec: Vec<u8>, conversion: u8) -> Vec<u8> {
        if !matches!(self, Self::Int(_)) {
            spec.retain(|&flag| flag != b'h');
        }
        spec.extend(if let Self::Long(_) = self { &b"ll"[..] } else { &[] });
        spec.push(conversion);
        let spec = CString::new(spec).expect("it is a part of a string");
        let print = |into: &mut [u8]| {
            let (to, room, spec) = (into.as_mut_ptr().cast(), into.len(), spec.as_ptr());
            // SAFETY: the format has one conversion at most, which is for a value of this type.
            #[expect(unsafe_code)]
            unsafe {
                match &self {
                    Self::Int(value) => libc::snprintf(to, room, spec, *value),
                    Self::Long(value) => libc::snprintf(to, room, spec, *value),
                    Self::Real(value) => libc::snprintf(to, room, spec, *value),
                    Self::Pointer(value) => libc::snprintf(to, room, spec, *value as usize),
                    Self::Text(text) => {
                        libc::snprintf(to, room, spec, [text, &[0][..]].concat().as_ptr())
                    }
                }
            }
        };
        let mut text = vec![0; usize::try_from(print(&mut [])).unwrap_or(0).min(MOST_BYTES) + 1];
        print(&mut text);
        text.pop();
        text
    }
}
