//! What type a piece of device memory has. No program says, so its values must tell.

use crate::isa::fused::Precision;
use crate::launch::Element;
use crate::select::Site;

const SAMPLES: usize = 1024;
/// The share of values that must look like numbers of a type. Random bits pass as floats about
/// half of the time.
const MOST: f64 = 0.8;

/// The floating-point types that a program is known to compute in.
#[derive(Clone, Default)]
pub struct Floats(Vec<Element>);

impl Floats {
    pub fn of<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let mut floats = Vec::new();
        for site in sites {
            let element = match site.precision {
                Precision::F64 => Element::F64,
                Precision::F16 if site.text.contains("BF16") => Element::Bf16,
                Precision::F16 => Element::F16,
                _ => Element::F32,
            };
            floats.extend((!floats.contains(&element)).then_some(element));
        }
        Self(floats)
    }

    /// In which a printed number with few digits is measured.
    pub fn printed(&self) -> Element {
        if self.0 == [Element::F64] { Element::F64 } else { Element::F32 }
    }

    pub fn guess(&self, bytes: &[u8]) -> Element {
        use Element::*;
        let fits = |element: &Element| bytes.len().is_multiple_of(element.size());
        // Of every second element that is not zero, the share that has an ordinary size.
        let ordinary = |element: Element, first: usize| {
            let pairs = bytes.len().div_ceil(2 * element.size());
            let indices =
                (first..bytes.len() / element.size()).step_by(2 * ((pairs / SAMPLES) | 1));
            let numbers = indices.map(|n| element.read(bytes, n)).filter(|own| own.bits != 0);
            let (count, ordinary) = numbers.fold((0, 0), |(count, ordinary), number| {
                (count + 1, ordinary + u32::from(is_ordinary(element, number.to_f64())))
            });
            (count > 0).then(|| f64::from(ordinary) / f64::from(count))
        };
        let looks = |element, first| ordinary(element, first).map(|share| share >= MOST);
        let is_meant = |element: &Element| match (element, looks(*element, 0), looks(*element, 1)) {
            (_, Some(false), _) | (_, _, Some(false)) => false,
            // The low words of doubles are zeros or random.
            (F64, ..) => looks(F32, 0) != Some(true) || self.0 == [F64],
            (F32, ..) => true,
            (_, low, _) => low.is_some(),
        };
        let known = [F16, Bf16, F64, F32].into_iter().filter(|own| self.0.contains(own));
        let floats = known.chain([F32, F64]).filter(fits).filter(is_meant);
        floats.chain([U32].into_iter().filter(fits)).next().unwrap_or(U8)
    }
}

fn is_ordinary(element: Element, value: f64) -> bool {
    let sizes = match element {
        Element::F16 => 1e-3..1e3,
        Element::Bf16 => 1e-6..1e6,
        Element::F32 => 1e-30..1e12,
        _ => 1e-100..1e60,
    };
    sizes.contains(&value.abs()) || value == 0.0 || !value.is_finite()
}

#[cfg(test)]
mod tests {
    use super::Element::*;
    use super::*;

    #[test]
    fn ordinary_arrays_show_their_type() {
        let mut random = fastrand::Rng::with_seed(1);
        for (known, element) in [
            (&[F32][..], F32),
            (&[F32], F64),
            (&[F64], F64),
            (&[F32, F64], F32),
            (&[F32, F64], F64),
            (&[F16, F32], F16),
            (&[F16, F32], F32),
            (&[Bf16, F32], Bf16),
            (&[Bf16, F32], F32),
        ] {
            let values = (0..500).map(|_| element.round(20.0 * random.f64() - 10.0).bits);
            let bytes = values.flat_map(|bits| bits.to_le_bytes()[..element.size()].to_vec());
            assert_eq!(Floats(known.into()).guess(&Vec::from_iter(bytes)), element, "{known:?}");
        }
        let indices = Vec::from_iter((0..500u32).flat_map(u32::to_le_bytes));
        assert_eq!(Floats(vec![F32, F64, F16]).guess(&indices), U32);
        assert_eq!(Floats(vec![F32]).guess(&[1, 0, 1]), U8);
    }
}
