//! Names of GPU architectures.

use std::fmt;
use std::str::FromStr;

use super::IsaError;

/// A GPU architecture as nvcc names it, such as `sm_70` or `sm_90a`. Not every one is supported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u16,
    variant: Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variant {
    Base,
    /// `sm_90a`: runs on that chip alone.
    Specific,
    /// `sm_100f`: runs on that chip's family.
    Family,
}

impl Arch {
    pub(crate) const fn new(number: u16, variant: Variant) -> Self {
        Self { number, variant }
    }

    pub(crate) const fn sm(number: u16) -> Self {
        Self::new(number, Variant::Base)
    }

    /// The compute capability without its point: 90 for `sm_90` and `sm_90a`.
    pub const fn number(self) -> u16 {
        self.number
    }

    /// Whether the driver loads a cubin for this target on `gpu`, whose suffix does not count.
    pub(crate) fn runs_on(self, gpu: Self) -> bool {
        let is_alone = self.variant == Variant::Specific || self.is_jetson() || gpu.is_jetson();
        let is_later_sibling = self.number / 10 == gpu.number / 10 && self.number < gpu.number;
        self.chip() == gpu.chip() || !is_alone && is_later_sibling
    }

    /// A split removes the Mercury sections, from which a cubin is adapted to the family's other
    /// chips. Only sm_121 takes plain sm_120 code as it is.
    pub(crate) fn loads_when_changed_on(self, gpu: Self) -> bool {
        let is_for_this_chip = Self::new(self.number, Variant::Specific).runs_on(gpu);
        is_for_this_chip
            || self == Self::sm(120)
            || !super::Target::of(self).is_ok_and(|t| t.mercury)
    }

    /// Whether the driver compiles PTX for this target on `gpu`.
    pub(crate) fn compiles_for(self, gpu: Self) -> bool {
        self.runs_on(gpu) || self.variant == Variant::Base && self.number < gpu.number
    }

    /// Of the targets of one fatbin's cubins, those that this GPU may load.
    pub(crate) fn best_cubins(self, built: impl IntoIterator<Item = Self>) -> Vec<Self> {
        self.newest(built.into_iter().filter(|arch| arch.runs_on(self)).collect())
    }

    /// Of the targets of one fatbin's PTX, those that this GPU may compile if no cubin fits it.
    pub(crate) fn best_ptx(self, built: impl IntoIterator<Item = Self>) -> Vec<Self> {
        self.newest(built.into_iter().filter(|arch| arch.compiles_for(self)).collect())
    }

    /// NVIDIA does not say which of `sm_90` and `sm_90a` the driver takes, so both count, the more
    /// specific first, unless this names the `a`.
    fn newest(self, mut fitting: Vec<Self>) -> Vec<Self> {
        if self.variant == Variant::Specific && fitting.contains(&self) {
            return vec![self];
        }
        let newest = fitting.iter().map(|arch| arch.chip()).max();
        fitting.retain(|arch| Some(arch.chip()) == newest);
        fitting.sort_by_key(|&arch| (arch.variant != Variant::Specific, arch));
        fitting.dedup();
        fitting
    }

    /// These share no cubins with other chips.
    pub(crate) fn is_jetson(self) -> bool {
        matches!(self.chip(), 32 | 53 | 62 | 72 | 87 | 110)
    }

    /// CUDA 13 renamed sm_101.
    fn chip(self) -> u16 {
        if self.number == 101 { 110 } else { self.number }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Base => "",
            Variant::Specific => "a",
            Variant::Family => "f",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

impl FromStr for Arch {
    type Err = IsaError;

    fn from_str(name: &str) -> Result<Self, IsaError> {
        let lowercase = name.trim().to_lowercase();
        let prefixes = ["sm_", "sm-", "sm", "compute_", "compute"];
        let rest = prefixes.iter().find_map(|prefix| lowercase.strip_prefix(prefix));
        let rest = rest.unwrap_or(&lowercase);
        let (digits, variant) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (rest, Variant::Base),
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => [major, minor].concat(),
            _ => digits.to_owned(),
        };
        // `8` and `12` are more likely half a name than a GPU from before 2010.
        let number = digits.parse().ok().filter(|number| (20..1000).contains(number));
        let number = number.ok_or_else(|| IsaError::NoSuchArch { name: name.into() })?;
        Ok(Self::new(number, variant))
    }
}

impl serde::Serialize for Arch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archs(names: &str) -> Vec<Arch> {
        names.split_whitespace().map(|name| name.parse().unwrap()).collect()
    }

    #[test]
    fn names_are_read_as_people_type_them() {
        let names = archs("sm80 SM_80 compute_80 8.0 80 8.9 12.0 9.0a sm_100F compute_90a");
        let names: Vec<_> = names.iter().map(Arch::to_string).collect();
        assert_eq!(
            names.join(" "),
            "sm_80 sm_80 sm_80 sm_80 sm_80 sm_89 sm_120 sm_90a sm_100f sm_90a"
        );
        for name in ["", "sm_", "8", "12", "8.10", "8.", "sm_80x", "ampere", "-80"] {
            assert!(name.parse::<Arch>().is_err(), "{name}");
        }
    }

    /// What nvlink and ptxas of CUDA 12.9 accept.
    #[test]
    fn code_fits_the_gpus_that_the_toolkit_says() {
        let gpus = archs("70 72 75 80 86 87 89 90 100 101 103 120 121");
        for (built, cubin, ptx) in [
            ("70", "70 75", "70 72 75 80 86 87 89 90 100 101 103 120 121"),
            ("72", "72", "72 75 80 86 87 89 90 100 101 103 120 121"),
            ("80", "80 86 89", "80 86 87 89 90 100 101 103 120 121"),
            ("87", "87", "87 89 90 100 101 103 120 121"),
            ("90a", "90", "90"),
            ("100", "100 103", "100 101 103 120 121"),
            ("100f", "100 103", "100 103"),
            ("100a", "100", "100"),
            ("101", "101", "101 103 120 121"),
            ("101f", "101", "101"),
            ("120f", "120 121", "120 121"),
            ("121", "121", "121"),
        ] {
            let built = archs(built)[0];
            let fitting = |fits: fn(Arch, Arch) -> bool| {
                gpus.iter().copied().filter(|&gpu| fits(built, gpu)).collect::<Vec<_>>()
            };
            assert_eq!(fitting(Arch::runs_on), archs(cubin), "{built}");
            assert_eq!(fitting(Arch::compiles_for), archs(ptx), "{built}");
        }
    }

    #[test]
    fn a_gpu_takes_the_newest_cubin_that_fits() {
        let built = archs("75 80 86 90 90a 100 100a 101 103f 120 120a");
        for (gpu, best) in [
            ("89", "86"),
            ("87", ""),
            ("90", "90a 90"),
            ("90a", "90a"),
            ("103", "103f"),
            ("110", "101"),
            ("121a", "120"),
        ] {
            assert_eq!(archs(gpu)[0].best_cubins(built.clone()), archs(best), "{gpu}");
        }
    }
}
