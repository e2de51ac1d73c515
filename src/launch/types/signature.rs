//! What a kernel's mangled name says of its parameters.

use crate::launch::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Declared {
    Value(Element),
    /// To `lanes` numbers at a time, as `float4`.
    Pointer {
        element: Element,
        lanes: usize,
    },
    /// To a struct or a class.
    Record,
    /// Also the pointers that are commonly cast: to `void`, to bytes, and to `int4` and its kin.
    Unknown,
}

/// `None` for an `extern "C"` kernel.
pub(super) fn parameters(name: &str) -> Option<Vec<Declared>> {
    let mangled = name.starts_with("_Z").then_some(name)?;
    let text = cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok()?;
    let mut rest = text.strip_suffix(')')?;
    let (mut types, mut depth) = (Vec::new(), 0);
    for (at, mark) in text[..rest.len()].rmatch_indices(['(', ')', '<', '>', ',']) {
        match (mark, depth) {
            (")" | ">", _) => depth += 1,
            ("," | "(", 0) => {
                types.insert(0, declared(&rest[at + 1..]));
                rest = &rest[..at];
                if mark == "(" {
                    return Some(types);
                }
            }
            ("(" | "<", _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn declared(text: &str) -> Declared {
    let spaced = text.replace('*', " * ");
    let qualifiers = ["const", "volatile", "restrict", "__restrict"];
    let words: Vec<_> =
        spaced.split_whitespace().filter(|word| !qualifiers.contains(word)).collect();
    let Some((&"*", pointee)) = words.split_last() else {
        return scalar(&words.join(" ")).map_or(Declared::Unknown, Declared::Value);
    };
    let pointee = pointee.join(" ");
    let vector = |name: &str| {
        let (lane, lanes) = name.split_at_checked(name.len().checked_sub(1)?)?;
        Some((lane.to_owned(), lanes.parse::<usize>().ok()?))
    };
    let (lane, lanes) =
        vector(&pointee).filter(|_| scalar(&pointee).is_none()).unwrap_or((pointee, 1));
    let is_cast =
        |lane: &str| ["void", "uint", "ulong", "longlong", "ulonglong", "uchar"].contains(&lane);
    match scalar(&lane) {
        Some(element) if element.size() == 1 => Declared::Unknown,
        Some(element) if lanes > 1 && !element.is_float() => Declared::Unknown,
        Some(element) => Declared::Pointer { element, lanes },
        None if is_cast(&lane) => Declared::Unknown,
        None => Declared::Record,
    }
}

fn scalar(name: &str) -> Option<Element> {
    use Element::*;
    Some(match name {
        "__half" | "c10::Half" | "cutlass::half_t" => F16,
        "__nv_bfloat16" | "c10::BFloat16" | "cutlass::bfloat16_t" => Bf16,
        "float" => F32,
        "double" => F64,
        "char" | "signed char" => I8,
        "short" => I16,
        "int" => I32,
        "long" | "long long" => I64,
        "unsigned char" | "bool" => U8,
        "unsigned short" => U16,
        "unsigned int" => U32,
        "unsigned long" | "unsigned long long" => U64,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::Declared::*;
    use super::Element::*;
    use super::*;

    #[test]
    fn types_are_read_from_mangled_names() {
        let to = |element, lanes| Pointer { element, lanes };
        for (name, types) in [
            ("_Z1kPKfPdif", &[to(F32, 1), to(F64, 1), Value(I32), Value(F32)][..]),
            ("_ZN2ns1kIdLi4EEEvPKT_PS1_S1_", &[to(F64, 1), to(F64, 1), Value(F64)]),
            ("_Z1kP6float4P7__half2P14__nv_bfloat162", &[to(F32, 4), to(F16, 2), to(Bf16, 2)]),
            ("_Z1kPvPhP4int4P4PairIfdEPFfffE", &[Unknown, Unknown, Unknown, Record, Unknown]),
        ] {
            assert_eq!(parameters(name).unwrap(), types, "{name}");
        }
        assert_eq!(parameters("k"), None);
    }
}
