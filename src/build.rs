//! Builds the small libraries that `host` puts into a user's program. They are embedded in the crate.
//! It also takes a fingerprint of the splitter, for the cache of split code.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

const SHIM: &str = "src/host/shim";
const LIBRARIES: [&str; 6] = ["calls", "audit", "runtime_12", "runtime_13", "driver", "forwarder"];
/// The driver's functions that load, find or launch code.
const FORWARDED: [&str; 12] = [
    "cuGetProcAddress",
    "cuModuleLoad",
    "cuModuleGetFunction",
    "cuLibraryLoad",
    "cuLibraryGetKernel",
    "cuLibraryGetModule",
    "cuKernelGetFunction",
    "cuLaunchKernel",
    "cuLaunchCooperativeKernel",
    "cuGraphLaunch",
    "cuModuleUnload",
    "cuLibraryUnload",
];

/// The modules that decide what split code looks like.
const SPLITTER: [&str; 9] =
    ["isa", "cubin", "container", "ir", "verify", "math", "select", "rewrite", "pipeline"];

fn hash_sources(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = fs::read_dir(path) else { return fs::read(path).ok().hash(hasher) };
    let paths = BTreeSet::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.iter().for_each(|path| hash_sources(path, hasher));
}

fn main() {
    let mut hasher = DefaultHasher::new();
    for module in SPLITTER {
        println!("cargo::rerun-if-changed=src/{module}");
        hash_sources(&Path::new("src").join(module), &mut hasher);
    }
    println!("cargo::rustc-env=SPLITTER_FINGERPRINT={:x}", hasher.finish());
    println!("cargo::rerun-if-changed={SHIM}");
    // So that the tests of host code show as skipped where they cannot run.
    println!("cargo::rustc-check-cfg=cfg(host_avx2)");
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        println!("cargo::rustc-cfg=host_avx2");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let target = env::var("TARGET").expect("cargo sets it");
    if !(target.starts_with("x86_64-") && target.ends_with("-linux-gnu")) {
        // `host` says that it cannot run programs here.
        return LIBRARIES.iter().for_each(|name| fs::write(out.join(name), []).unwrap());
    }
    let link = |name: &str, soname: &str, inputs: &[&Path], flags: &[&str]| {
        let mut compiler =
            cc::Build::new().opt_level(1).debug(false).warnings(false).get_compiler().to_command();
        compiler.args(["-shared", "-fPIC", "-Wl,-z,noexecstack,-z,noseparate-code,--no-as-needed"]);
        compiler
            .arg(format!("-Wl,-soname,{soname}"))
            .arg("-o")
            .arg(out.join(name))
            .args(inputs)
            .args(flags);
        assert!(compiler.status().expect("a C compiler is needed").success(), "{compiler:?}");
    };
    let source = |name| Path::new(SHIM).join(name);
    link(
        "calls",
        "libunfuse-calls.so",
        &[&source("calls.c"), &source("files.c")],
        &["-ldl", "-pthread"],
    );
    link("audit", "libunfuse-audit.so", &[&source("audit.c")], &["-s"]);

    let names = fs::read_to_string(source("names.txt")).unwrap();
    let names: Vec<_> = names
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::split_whitespace)
        .collect();
    let stubs = |file: &str, kind: char, wanted: &dyn Fn(&str) -> bool| {
        let mut text = String::new();
        for name in names.iter().filter(|name| wanted(name)) {
            writeln!(text, ".globl {name}\n.type {name}, @function\n{name}: lea 1f(%rip), %r11")
                .unwrap();
            writeln!(text, "jmp *unfuse_enter@GOTPCREL(%rip)\n1: .asciz \"{kind}{name}\"").unwrap();
        }
        fs::write(out.join(file), text).map(|()| out.join(file)).unwrap()
    };
    let (is_runtime, calls) =
        (|name: &str| name.trim_start_matches('_').starts_with("cuda"), out.join("calls"));
    for (major, kind) in [(12, '2'), (13, '3')] {
        // Programs ask for each symbol in a version that is named as the library is.
        let (soname, flags) = (format!("libcudart.so.{major}"), ["-s", "-Wl,--default-symver"]);
        link(
            &format!("runtime_{major}"),
            &soname,
            &[&stubs("runtime.s", kind, &is_runtime), &calls],
            &flags,
        );
    }
    link(
        "driver",
        "libcuda.so.1",
        &[&stubs("driver.s", 'd', &|name| !is_runtime(name)), &calls],
        &["-s"],
    );

    // All that the forwarder lacks is found in the real driver, which it needs under this name.
    link("placeholder", "libunfuse-driver.so", &[&stubs("placeholder.s", 'g', &|_| false)], &[]);
    let hooks =
        stubs("forwarder.s", 'g', &|name| FORWARDED.iter().any(|start| name.starts_with(start)));
    link(
        "forwarder",
        "libcuda.so.1",
        &[&hooks, &calls, &out.join("placeholder")],
        &["-s", "-Wl,-rpath,$ORIGIN"],
    );
}
