//! The names of CUDA's entry points.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

static ALL: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("shim/names.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
});

/// The CUDA versions that brought `_v2`, `_v3` and so on, where the first is not 3.2 or 4.0.
const LATER_VERSIONS: [(&str, &[u32]); 12] = [
    ("cuCtxCreate", &[3020, 11040, 12050]),
    ("cuCtxGetDevice", &[13000]),
    ("cuCtxSynchronize", &[13000]),
    ("cuDeviceGetUuid", &[11040]),
    ("cuEventElapsedTime", &[12080]),
    ("cuGetProcAddress", &[12000]),
    ("cuGraphExecUpdate", &[12000]),
    ("cuLaunchHostFunc", &[13020]),
    ("cuMemAdvise", &[12020]),
    ("cuMemPrefetchAsync", &[12020]),
    ("cuStreamBeginCapture", &[10010]),
    ("cuStreamGetCaptureInfo", &[11030, 12030]),
];
const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptsz", "_ptds"];
const PER_THREAD_FLAG: u64 = 2;

pub fn is_known(name: &str) -> bool {
    ALL.contains(name)
}

/// The name without its suffix for per-thread streams, and whether it had one.
pub fn without_stream_suffix(name: &str) -> (&str, bool) {
    let plain = PER_THREAD_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
    (plain.unwrap_or(name), plain.is_some())
}

/// The symbol that `cuGetProcAddress` means by a base name, a CUDA version and its flags.
pub fn exported(base: &str, version: u32, flags: u64) -> Option<&'static str> {
    let steps =
        LATER_VERSIONS.iter().find(|(name, _)| *name == base).map_or(&[3020][..], |own| own.1);
    let newest = format!("{base}_v{}", 1 + steps.iter().filter(|&&since| since <= version).count());
    let name = ALL.get(&*newest).or(ALL.get(base))?;
    let suffixes = PER_THREAD_SUFFIXES.iter().filter(|_| flags & PER_THREAD_FLAG != 0);
    Some(suffixes.filter_map(|suffix| ALL.get(&*format!("{name}{suffix}"))).next().unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_name_means_the_symbol_of_its_version() {
        for (base, version, flags, symbol) in [
            ("cuMemAlloc", 3020, 0, Some("cuMemAlloc_v2")),
            ("cuDeviceGetUuid", 9020, 0, Some("cuDeviceGetUuid")),
            ("cuDeviceGetUuid", 11040, 0, Some("cuDeviceGetUuid_v2")),
            ("cuCtxCreate", 12090, 0, Some("cuCtxCreate_v4")),
            ("cuMemcpyHtoD", 12000, 2, Some("cuMemcpyHtoD_v2_ptds")),
            ("cuLaunchKernel", 7000, 2, Some("cuLaunchKernel_ptsz")),
            ("cuNothing", 13020, 0, None),
        ] {
            assert_eq!(exported(base, version, flags), symbol);
        }
    }
}
