//! Kernel names: demangling them, matching them, and finding the nearest to a mistyped one.

use cpp_demangle::{DemangleOptions, Symbol};
use wildmatch::WildMatch;

/// A kernel's C++ name with its parameters, or the name as it is if it is not mangled.
pub fn demangle(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new()).unwrap_or_else(|| name.to_owned())
}

fn demangle_with(name: &str, options: &DemangleOptions) -> Option<String> {
    if let Some(own) = without_file_prefix(name) {
        return Some(demangle_with(own, options).unwrap_or_else(|| own.to_owned()));
    }
    // Without this test a kernel named `f` or `d` would be read as the type `float` or `double`.
    let mangled = name.starts_with("_Z").then_some(name)?;
    Symbol::new(mangled).ok()?.demangle_with_options(options).ok().map(without_numba_tags)
}

/// Numba follows a name with a serial number and its encoded flags, as `[abi:v1][abi:cw51cX]`.
fn without_numba_tags(name: String) -> String {
    let stripped = || {
        let (own, rest) = name.split_once("[abi:v")?;
        let (serial, rest) = rest.split_once("][abi:")?;
        serial.parse::<u64>().ok()?;
        Some(format!("{own}{}", rest.split_once(']')?.1))
    };
    stripped().unwrap_or(name)
}

/// Under `-rdc`, a `static` name follows `__nv_static_LENGTH_FILE_`.
fn without_file_prefix(name: &str) -> Option<&str> {
    let (length, rest) = name.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?
        .strip_prefix('_')
        .filter(|own| !own.starts_with("__nv_static_"))
}

/// The ways in which a user may write a kernel's name: mangled, then as in
/// `void ns::f<int>(int*)`, `ns::f<int>(int*)`, `ns::f<int>`, `f<int>`, `ns::f` and `f`.
pub struct Spellings(Vec<String>);

impl Spellings {
    pub fn of(name: &str) -> Self {
        let full = DemangleOptions::new();
        let options = [full, full.no_return_type(), full.no_return_type().no_params()];
        let mut spellings = vec![name.to_owned()];
        spellings.extend(options.iter().map_while(|options| demangle_with(name, options)));
        let qualified = spellings[spellings.len() - 1].clone();
        let bare = without_template_arguments(&qualified);
        let own = bare.rsplit("::").next().unwrap_or(&bare).to_owned();
        let instance =
            qualified.find(&format!("::{own}<")).map(|at| qualified[at + 2..].to_owned());
        spellings.extend(instance.into_iter().chain([bare, own]));
        Self(spellings)
    }

    pub fn matches(&self, glob: &WildMatch) -> bool {
        self.0.iter().any(|spelling| glob.matches(spelling))
    }

    fn shortest(&self) -> &str {
        &self.0[self.0.len() - 1]
    }
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let outside = |&character: &char| {
        depth += usize::from(character == '<');
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(character == '>'));
        outside
    };
    name.chars().filter(outside).collect()
}

/// How alike two names are, from 0 to 2. One that holds the other is always the better guess.
pub fn likeness(wanted: &str, name: &str) -> f64 {
    // The measure is quadratic, and mangled names run to kilobytes.
    const COMPARED: usize = 200;
    let start = |text: &str| text.chars().take(COMPARED).collect::<String>().to_lowercase();
    let (wanted, name) = (start(wanted.trim_matches('*')), start(name));
    strsim::jaro_winkler(&wanted, &name) + f64::from(name.contains(&wanted))
}

/// How well a mistyped kernel name fits a mangled one, in its best spelling.
pub fn kernel_likeness(wanted: &str, name: &str) -> f64 {
    likeness(wanted, name).max(likeness(wanted, Spellings::of(name).shortest()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_answers_to_each_spelling_of_its_name() {
        let spellings = Spellings::of("_ZN2ns4axpyIfEEvPT_");
        let matches = |glob| spellings.matches(&WildMatch::new(glob));
        for glob in [
            "_ZN2ns*",
            "void ns::axpy<float>(float*)",
            "ns::axpy<float>",
            "axpy<float>",
            "ns::axpy",
            "axpy",
            "*xp?",
        ] {
            assert!(matches(glob), "{glob}");
        }
        for glob in ["ax", "ns", "axpy<double>*", "float"] {
            assert!(!matches(glob), "{glob}");
        }
    }

    #[test]
    fn a_static_name_loses_the_prefix_that_rdc_gives_it() {
        assert_eq!(demangle("__nv_static_32__69b6a87b_12_variables_cu_preset_bias"), "bias");
        assert_eq!(demangle("__nv_static_5__a_cu__Z1fPf"), "f(float*)");
    }

    #[test]
    fn numbas_tags_are_no_part_of_a_name() {
        let name = "_ZN8__main__4stepB2v1B6cw51cXEf";
        assert_eq!(demangle(name), "__main__::step(float)");
        assert!(Spellings::of(name).matches(&WildMatch::new("step")));
    }

    #[test]
    fn a_c_name_that_looks_like_a_type_is_left_alone() {
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Z1fPf"), "f(float*)");
    }
}
