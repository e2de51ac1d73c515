//! Kernels of shapes that the signatures were not learnt from, held against the compiler. Its line
//! tables tell the user's sites, and `-fmad=false` tells what must be kept and what must come out.

use std::collections::BTreeMap;

use unfuse::Site;
use unfuse::device::Device;
use unfuse::launch::Emulator;

use super::builds::Toolkit;
use super::{by_kernel, results};

/// The library contracts sums of its own in these, and those stay fused.
const OWN_CONTRACTIONS: &str = "jn*__float y0__double y1__double yn*__double";
/// A few of the sites of these functions of `__float128` are missed.
const PARTLY_KNOWN: &str = "sinq* cosq* tanq* powq* fmodq* remainderq* log1pq* asinhq* acoshq*";
/// Of constants alone, too little may be left of these to tell them from the user's arithmetic.
const PARTLY_KNOWN_OF_CONSTANTS: &str = "*norm_of_*__double cbrt__double rsqrt_rn__* jn*__float \
    yn*__float fmod*__float rem*__float asinh__float sincos__float log2__float sqrt_ru__float";

/// As in `sin__float`, or a formula's name from `_Z3runI6lengthfEv...`.
fn short_name(kernel: &str) -> String {
    let Some(rest) = kernel.strip_prefix("_Z3runI") else { return kernel.into() };
    let name = rest.trim_start_matches(char::is_numeric).split("Ev").next().unwrap();
    let (name, letter) = name.split_at(name.len() - 1);
    format!("{name}__{}", if letter == "f" { "float" } else { "double" })
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| wildmatch::WildMatch::new(listed).matches(name))
}

fn is_the_user_s(site: &Site) -> bool {
    let file = site.file.as_deref().unwrap_or_default();
    let mut files = site.inlined_at.iter().map(|call| &*call.file).chain([file]);
    file.ends_with("/user_formulas.cu") || files.any(|file| file.ends_with("/user.h"))
}

/// Gives the faults. Prints them too, and how often the library's own contractions change a result.
fn faults(toolkit: &Toolkit, source: &str, flags: &str, arch: &str, blocks: u32) -> Vec<String> {
    let builds = toolkit.build(source, flags, arch);
    let [original, reference, split, from_ptx] =
        [&builds.original, &builds.reference, &builds.split, &builds.from_split_ptx]
            .map(|cubin| by_kernel(cubin));
    assert!(original.len() > 20);
    let place = format!("{} {source} {flags} {arch}", toolkit.0.display());
    let (mut faults, mut changed) = (Vec::new(), BTreeMap::new());
    for (kernel, sites) in &original {
        let name = short_name(&kernel.0);
        let mut fault = |text: String| faults.push(format!("{place} {name}: {text}"));
        for site in sites.iter().filter(|site| site.math.is_some() && is_the_user_s(site)) {
            fault(format!("{} is the user's", site.offset));
        }
        let is_of_constants = flags.contains("=constants");
        if is_listed(PARTLY_KNOWN, &name)
            || is_of_constants && is_listed(PARTLY_KNOWN_OF_CONSTANTS, &name)
        {
            continue;
        }
        let [needed, left, left_in_ptx] =
            [&reference, &split, &from_ptx].map(|all| all.get(kernel).map_or(0, Vec::len));
        if left < needed {
            fault(format!("{left} kept of {needed}"));
        }
        if left != left_in_ptx {
            fault(format!("{left} kept, but {left_in_ptx} from the PTX"));
        }
        if !is_of_constants {
            for site in
                reference.get(kernel).into_iter().flatten().filter(|site| site.math.is_none())
            {
                fault(format!("{} is missed under -fmad=false", site.offset));
            }
        }

        // Integers would need other inputs.
        if !Emulator::default().supports(kernel.1) || flags.contains("INTEGERS") {
            continue;
        }
        let [expected, got, got_from_ptx] =
            [&builds.reference, &builds.split, &builds.from_split_ptx]
                .map(|cubin| results::run(cubin, &kernel.0, blocks));
        let differences = |other: &[u64]| got.iter().zip(other).filter(|(a, b)| a != b).count();
        match (differences(&expected), differences(&got_from_ptx)) {
            (0, 0) => {}
            (count, 0) if is_listed(OWN_CONTRACTIONS, &name) => {
                _ = changed.insert(name.clone(), count)
            }
            (count, 0) => fault(format!("{count} results differ from -fmad=false")),
            (_, count) => fault(format!("{count} results differ from those of the split PTX")),
        }
    }
    println!(
        "{place}: {} kernels; results changed in {blocks} blocks: {changed:?}",
        original.len()
    );
    faults.iter().for_each(|fault| println!("{fault}"));
    faults
}

fn check(source: &str, flags: &str, arch: &str) {
    let faults = faults(&Toolkit::default(), source, flags, arch, 6);
    assert_eq!(faults.len(), 0);
}

/// With each toolkit that has the target.
fn check_widely(blocks: u32, cases: &[(&str, &str, &str)]) {
    let mut all = Vec::new();
    for toolkit in Toolkit::all() {
        let possible = cases.iter().filter(|(_, _, arch)| toolkit.has(arch));
        all.extend(
            possible
                .flat_map(|(source, flags, arch)| faults(&toolkit, source, flags, arch, blocks)),
        );
    }
    assert_eq!(all.len(), 0);
}

#[test]
#[ignore = "needs nvcc"]
fn the_user_s_arithmetic_on_argument_and_result_is_split() {
    check("probes.cu", "-DSHAPE=argument", "sm_80");
}

#[test]
#[ignore = "needs nvcc"]
fn the_user_s_arithmetic_on_halves_is_split() {
    check("probes.cu", "-DSHAPE=argument -DHALVES", "sm_90");
}

#[test]
#[ignore = "needs nvcc"]
fn formulas_that_resemble_the_library_are_split() {
    check("user_formulas.cu", "", "sm_90");
}

#[test]
#[ignore = "needs nvcc, or UNFUSE_TOOLKITS"]
fn slow_every_function_gives_the_bits_of_fmad_false() {
    check_widely(
        128,
        &[
            ("probes.cu", "-DSHAPE=plain", "sm_80"),
            ("probes.cu", "-DSHAPE=plain -DHALVES", "sm_80"),
        ],
    );
}

#[test]
#[ignore = "needs nvcc, or UNFUSE_TOOLKITS"]
fn slow_every_shape_agrees_with_the_compiler() {
    check_widely(
        6,
        &[
            ("probes.cu", "-DSHAPE=argument", "sm_120"),
            ("probes.cu", "-DSHAPE=sums", "sm_75"),
            ("probes.cu", "-DSHAPE=uses", "sm_86"),
            ("probes.cu", "-DSHAPE=uniform", "sm_100"),
            ("probes.cu", "-DSHAPE=loop", "sm_70"),
            ("probes.cu", "-DSHAPE=guarded", "sm_90"),
            ("probes.cu", "-DSHAPE=uses -DHALVES", "sm_75"),
            ("probes.cu", "-DSHAPE=sums -DHALVES", "sm_120"),
            ("probes.cu", "-DSHAPE=argument -DQUADS", "sm_100"),
        ],
    );
}

#[test]
#[ignore = "needs nvcc, or UNFUSE_TOOLKITS"]
fn slow_formulas_agree_with_the_compiler() {
    check_widely(
        6,
        &[
            ("user_formulas.cu", "", "sm_75"),
            ("user_formulas.cu", "-use_fast_math", "sm_80"),
            ("user_formulas.cu", "-DINTEGERS", "sm_120"),
        ],
    );
}

#[test]
#[ignore = "needs nvcc, or UNFUSE_TOOLKITS"]
fn slow_functions_of_constants_agree_with_the_compiler() {
    check_widely(
        1,
        &[
            ("probes.cu", "-DSHAPE=constants -DX=0.45 -DY=2.3", "sm_80"),
            ("probes.cu", "-DSHAPE=constants -DX=10 -DY=0.7", "sm_90"),
        ],
    );
}
