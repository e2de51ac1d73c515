//! Which module may use which. One crate does not enforce that, so this reads the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{files_below, root};

/// A module may use only those in earlier rows.
const LAYERS: [&[&str]; 15] = [
    &["isa", "bulk", "unfinished", "terminal", "cancel"],
    &["cubin"],
    // The verifier would share the rewriter's mistakes if it shared its graph or its liveness.
    &["container", "ir", "verify", "device"],
    &["math", "rewrite"],
    &["select"],
    &["disasm"],
    &["pipeline"],
    &["toolchain"],
    &["emu", "gpu"],
    &["launch", "host"],
    &["experiment", "hardware"],
    &["error"],
    &["jobs", "compare", "programs"],
    &["cli"],
    &["python"],
];

/// What runs code knows nothing of splitting it.
const RUNNING: [&str; 5] = ["device", "emu", "gpu", "launch", "host"];
const SPLITTING: [&str; 6] = ["math", "rewrite", "verify", "select", "pipeline", "toolchain"];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// A file of the library, without its comments and its unit tests.
pub(super) struct Source {
    pub path: String,
    pub module: String,
    pub code: String,
}

pub(super) fn library() -> Vec<Source> {
    let folder = root().join("src");
    let read = |path: PathBuf| {
        let path = path.strip_prefix(&folder).unwrap().to_str().unwrap().to_owned();
        let module = path.split(['/', '.']).next().unwrap().to_owned();
        if !path.ends_with(".rs")
            || is_for_tests(&folder.join(&path))
            || ["bin", "lib", "build"].contains(&&*module)
        {
            return None;
        }
        let text = fs::read_to_string(folder.join(&path)).unwrap();
        let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        Some(Source { path, module, code: lines.collect::<Vec<_>>().join("\n") })
    };
    files_below(&folder).into_iter().filter_map(read).collect()
}

/// Whether the file's module, or one around it, is declared for tests only.
fn is_for_tests(file: &Path) -> bool {
    file.ancestors().take_while(|&module| module != root()).any(|module| {
        let name = module.file_stem().unwrap().display();
        let parent = fs::read_to_string(module.with_file_name("mod.rs")).unwrap_or_default();
        parent.replace("pub mod", "mod").contains(&format!("#[cfg(test)]\nmod {name};"))
    })
}

/// The first name of each path that starts at `crate::`, in groups too.
fn roots(code: &str) -> BTreeSet<&str> {
    let mut starts = Vec::new();
    for (at, prefix) in code.match_indices("crate::") {
        let path = &code[at + prefix.len()..];
        if !path.starts_with('{') {
            starts.push(path);
            continue;
        }
        let mut depth = 0;
        for (at, mark) in path.match_indices(['{', '}', ',']) {
            depth += i32::from(mark == "{") - i32::from(mark == "}");
            match depth {
                0 => break,
                1 if mark != "}" => starts.push(path[at + 1..].trim_start()),
                _ => {}
            }
        }
    }
    let names = starts
        .into_iter()
        .flat_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.filter(|name| !name.is_empty()).collect()
}

/// The module that a name comes from, for those that `lib.rs` exports at the top.
fn home<'a>(name: &'a str, lib: &'a str) -> &'a str {
    let exports =
        lib.split("pub use ").skip(1).flat_map(|rest| rest.split(';').next()?.split_once("::"));
    let mut homes = exports.filter(|(_, items)| {
        items.split(|c: char| !c.is_alphanumeric() && c != '_').any(|item| item == name)
    });
    let is_module = layer(name).is_some();
    homes.next().filter(|_| !is_module).map_or(name, |(module, _)| module)
}

#[test]
fn paths_are_found_in_groups_too() {
    let code = "use crate::{a::{x, y}, b,\n c::z,\n}; let v = crate::d::f(1, e);";
    assert_eq!(roots(code), BTreeSet::from(["a", "b", "c", "d"]));
}

#[test]
fn modules_use_only_the_layers_below() {
    let lib = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    let mut breaches = Vec::new();
    for Source { path, module, code } in library() {
        let own = layer(&module).expect(&path);
        let used = roots(&code).into_iter().map(|name| home(name, &lib));
        let forbidden = used.filter(|&used| {
            used != module && layer(used).is_none_or(|layer| layer >= own)
                || RUNNING.contains(&&*module) && SPLITTING.contains(&used)
        });
        breaches.extend(forbidden.map(|used| format!("{path} uses {used}")));
    }
    assert_eq!(breaches, [""; 0]);
}

#[test]
fn the_verifier_only_reads_cubins() {
    let writes = |source: &Source| source.module == "verify" && source.code.contains("Edits");
    assert_eq!(library().into_iter().find(writes).map(|source| source.path), None);
}

#[test]
fn only_the_command_prints_or_exits() {
    let is_loud = |source: &Source| {
        ["println!", "print!", "dbg!", "process::exit"]
            .iter()
            .any(|call| source.code.contains(call))
    };
    let loud: Vec<_> = library().into_iter().filter(is_loud).map(|source| source.path).collect();
    assert_eq!(loud, [""; 0]);
}

/// The Python package builds it into the library, where `crate::compare` is another module.
#[test]
fn the_command_names_its_own_modules_through_cli() {
    let mut files = files_below(&root().join("src/bin"));
    files.retain(|path| {
        roots(&fs::read_to_string(path).unwrap()).into_iter().any(|name| name != "cli")
    });
    assert_eq!(files, Vec::<PathBuf>::new());
}
