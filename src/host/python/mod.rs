//! What a Python program needs beside the libraries. `docs/python.md` says what the hooks here do.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!($name))),*]
    };
}

const FOLDER: &str = "python";
const HOOKS: [(&str, &str); 6] = files![
    "sitecustomize.py",
    "_unfuse/__init__.py",
    "_unfuse/for_cupy.py",
    "_unfuse/for_numba.py",
    "_unfuse/for_triton.py",
    "_unfuse/lines.py"
];

pub fn write_hooks(stage: &Path) -> io::Result<()> {
    fs::create_dir_all(stage.join(FOLDER).join("_unfuse"))?;
    HOOKS.iter().try_for_each(|(name, text)| fs::write(stage.join(FOLDER).join(name), text))
}

pub fn enter(command: &mut Command, stage: &Path, is_emulated: bool) {
    let given = |variable| env::var_os(variable).filter(|value| !value.is_empty());
    let mut path = stage.join(FOLDER).into_os_string();
    path.extend(given("PYTHONPATH").into_iter().flat_map(|others| [":".into(), others]));
    command.env("PYTHONPATH", path);
    // The order of a set of strings can decide the order of launches, and the code that is generated.
    command.env("PYTHONHASHSEED", given("PYTHONHASHSEED").unwrap_or("0".into()));
    if is_emulated {
        // Triton links a helper with the driver's file.
        command.env("TRITON_LIBCUDA_PATH", stage);
    }
}
