//! Learns what an nvcc command will write from the steps that `--dryrun` prints.
//!
//! Asking nvcc spares us its option syntax, options files, environment and default names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

const STEP_PREFIX: &[u8] = b"#$ ";
/// How the names of nvcc's own temporary files start.
const TEMPORARY_PREFIX: &[u8] = b"tmpxft_";

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// The files that no later step reads.
    pub outputs: Vec<PathBuf>,
    pub compiles_gpu_code: bool,
    /// Whether it compiles a source without recording its lines.
    pub omits_lines: bool,
    /// Whether it makes relocatable code, and no device link follows.
    pub leaves_code_unlinked: bool,
    /// The shell command with which `-run` starts the program.
    run: Option<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl Plan {
    /// `None` if the listing has no steps.
    pub fn parse(listing: &[u8]) -> Option<Self> {
        let mut plan = Self::default();
        let lines = listing.split(|&byte| byte == b'\n');
        let mut steps = lines.filter_map(|line| line.strip_prefix(STEP_PREFIX)).peekable();
        steps.peek()?;
        for line in steps {
            if let Some(variable) = assignment(line) {
                plan.environment.push(variable);
            } else if let Some([program, args @ ..]) = shlex::bytes::split(line).as_deref() {
                plan.add_step(line, path(program), args);
            }
        }
        plan.outputs.retain(|output| {
            !output.file_name().is_some_and(|name| name.as_bytes().starts_with(TEMPORARY_PREFIX))
        });
        Some(plan)
    }

    fn add_step(&mut self, line: &[u8], program: &Path, args: &[Vec<u8>]) {
        let is_program =
            |output: &PathBuf| Path::new(".").join(output) == Path::new(".").join(program);
        if program.components().count() > 1 && self.outputs.iter().any(is_program) {
            self.run = Some(OsStr::from_bytes(line).to_owned());
            return;
        }
        self.compiles_gpu_code |= program.ends_with("cicc") || program.ends_with("ptxas");
        self.omits_lines |= program.ends_with("cicc")
            && !args.iter().any(|arg| arg == b"-generate-line-info" || arg == b"-g");
        if program.ends_with("ptxas") || program.ends_with("nvlink") {
            self.leaves_code_unlinked = args.iter().any(|arg| arg == b"--compile-only");
        }
        self.outputs.retain(|output| !args.iter().any(|arg| names(arg, output)));
        self.outputs.extend(written_by(args).map(|output| path(output).to_owned()));
    }

    pub fn run_command(&self) -> Option<Command> {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(self.run.as_ref()?).envs(self.environment.iter().cloned());
        Some(command)
    }
}

fn path(word: &[u8]) -> &Path {
    OsStr::from_bytes(word).as_ref()
}

fn assignment(line: &[u8]) -> Option<(OsString, OsString)> {
    let name_len = line.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'_').count();
    let value = line[name_len..].strip_prefix(b"=").filter(|_| name_len > 0)?;
    Some((OsString::from_vec(line[..name_len].to_vec()), OsString::from_vec(value.to_vec())))
}

/// Whether an argument is the file, or an option such as `--image3=kind=elf,file=FILE`.
fn names(arg: &[u8], file: &Path) -> bool {
    let before = arg.strip_suffix(file.as_os_str().as_bytes());
    before.is_some_and(|before| before.is_empty() || before.ends_with(b"file="))
}

fn written_by(args: &[Vec<u8>]) -> Option<&[u8]> {
    match args {
        [operation, rest @ ..] if operation == b"cr" => {
            rest.iter().map(Vec::as_slice).find(|arg| !arg.starts_with(b"-"))
        }
        _ => match args.iter().rposition(|arg| arg == b"-o") {
            Some(flag) => args.get(flag + 1).map(Vec::as_slice),
            // With `--embedded-fatbin` the fatbin goes on into an object.
            None if args.iter().any(|arg| arg.starts_with(b"--embedded-fatbin")) => None,
            None => args.iter().find_map(|arg| arg.strip_prefix(b"--create=")),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs(steps: &[&str]) -> Vec<String> {
        let listing: String = steps.iter().map(|step| format!("#$ {step}\n")).collect();
        Plan::parse(listing.as_bytes())
            .unwrap()
            .outputs
            .iter()
            .map(|o| o.display().to_string())
            .collect()
    }

    #[test]
    fn kept_intermediates_are_no_outputs() {
        let steps = [
            r#"LIBRARIES=  "-L/cuda/lib" -o x"#,
            r#""$CICC_PATH/cicc" "a.cpp1.ii" -o "a.ptx""#,
            r#"ptxas -arch=sm_80 "a.ptx"  -o "a.sm_80.cubin" > out 2>err"#,
            r#"fatbinary --create="a.fatbin" "--image3=kind=elf,sm=80,file=a.sm_80.cubin" --embedded-fatbin="a.fatbin.c""#,
            r#"gcc -c "a.cudafe1.cpp" -o "out dir/a \"1\".o""#,
            r#"gcc -c "b.cpp" -o "b.o""#,
        ];
        assert_eq!(outputs(&steps), ["out dir/a \"1\".o", "b.o"]);
    }

    #[test]
    fn archives_and_fatbins_are_named_without_dash_o() {
        let archive =
            [r#"gcc -c a.cpp -o "a.o""#, r#""`gcc -print-prog-name=ar`" cr -v "q.a" "a.o""#];
        assert_eq!(outputs(&archive), ["q.a"]);
        assert_eq!(outputs(&[r#"fatbinary --create="a.fatbin" -64"#]), ["a.fatbin"]);
    }

    #[test]
    fn listing_dependencies_writes_nothing_to_split() {
        let steps =
            [r#"gcc -E "a.cu" -o "/tmp/tmpxft_1-6_a.cpp4.ii""#, "-- Filter Dependencies --"];
        assert!(outputs(&steps).is_empty());
    }

    #[test]
    fn the_program_that_is_run_stays_an_output() {
        let plan = Plan::parse(b"#$ g++ \"a.o\" -o \"a.out\"\n#$ ./\"a.out\" x\\ y\n").unwrap();
        assert_eq!(plan.outputs, [Path::new("a.out")]);
        assert_eq!(plan.run.unwrap(), r#"./"a.out" x\ y"#);
    }
}
