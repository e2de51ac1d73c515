//! With no flags the library's fused operations are kept, and none of the user's.

mod builds;
mod oracle;
mod results;

use std::collections::BTreeMap;

use unfuse::{Arch, Selection, Site, SplitOptions};

use crate::files::fixture;

/// `y = f(x); out = y * a + b` for each function in both precisions, for sm_70 and sm_90 and as PTX.
const PLAIN: &str = "math/plain.fatbin";
/// The same for half and bfloat16, one lane and two, for sm_80 and as PTX.
const HALVES: &str = "math/halves.fatbin";

fn by_kernel(input: &[u8]) -> BTreeMap<(String, Arch), Vec<Site>> {
    let mut kernels = BTreeMap::<_, Vec<_>>::new();
    for site in unfuse::list(input, &builds::every_site()).unwrap() {
        kernels.entry((site.kernel.clone(), site.arch)).or_default().push(site);
    }
    kernels
}

#[test]
fn beside_each_function_only_the_user_s_site_is_left() {
    let kernels = by_kernel(&fixture(PLAIN));
    assert!(kernels.len() > 2 * 2 * 100);
    for (kernel, sites) in kernels {
        let own: Vec<_> = sites.iter().filter(|site| site.math.is_none()).collect();
        assert_eq!(own.len(), 1, "{kernel:?}: {own:#?}");
        // On sm_70 it takes `a` or `b` straight from the parameters, as no site of the library does.
        assert!(kernel.1.number() != 70 || own[0].text.contains("c[0x0]"), "{own:#?}");
    }
}

#[test]
fn beside_each_function_of_halves_only_the_user_s_site_is_left() {
    let kernels = by_kernel(&fixture(HALVES));
    assert!(kernels.len() > 2 * 16);
    for ((kernel, _), sites) in kernels {
        let own: Vec<_> = sites.iter().filter(|site| site.math.is_none()).collect();
        assert_eq!(own.len(), 1, "{kernel}: {own:#?}");
        assert!(own[0].text.contains("c[0x0]"), "{own:#?}");
    }
}

#[test]
fn sites_are_labelled_with_their_function() {
    let kernels = by_kernel(&fixture(PLAIN));
    for (function, label) in [
        ("div", "division"),
        ("div_x3", "division"),
        ("div_rz", "division"),
        ("rcp", "reciprocal"),
        ("sqrt", "sqrt"),
        ("exp", "exp"),
        ("log", "log"),
        ("cos", "sin/cos"),
        ("erf", "erf"),
    ] {
        for precision in ["float", "double"] {
            let sites = &kernels[&(format!("{function}__{precision}"), "sm_90".parse().unwrap())];
            let mut labels: Vec<_> = sites.iter().filter_map(|site| site.math.as_deref()).collect();
            labels.dedup();
            assert_eq!(labels, [label], "{function} of {precision}");
        }
    }
}

#[test]
fn both_paths_are_kept_on_every_target() {
    for arch in [70, 75, 80, 86, 90, 100, 120] {
        let input = fixture(&format!("sm_{arch}/divide.cubin"));
        let report =
            unfuse::split(&input, &SplitOptions::new(Selection::default())).unwrap().report;
        // The source has six fmaf, each on the way into a sequence or out of one.
        assert_eq!((report.split, report.math_split), (6, 0), "sm_{arch}");
        assert_eq!(report.fused.math, report.kept);
    }
}

#[test]
fn ordinary_numerical_code_is_not_taken_for_the_library() {
    for arch in [70, 80, 90] {
        for kernel in ["horner", "nbody", "sgemm", "stencil", "double_word", "serial_dot"] {
            let kernels = by_kernel(&fixture(&format!("sm_{arch}/{kernel}.cubin")));
            assert!(!kernels.is_empty(), "{kernel}");
            assert!(kernels.values().flatten().all(|site| site.math.is_none()), "{kernel}");
        }
    }
}
