//! The little that we read of the option syntax that nvcc and ptxas share.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Options files may name others, even themselves.
const MAX_OPTIONS_FILES: usize = 64;

pub(super) fn has_any(args: &[OsString], flags: &[&str]) -> bool {
    args.iter().any(|arg| flags.iter().any(|flag| arg == flag))
}

/// The last `-o` counts.
pub(super) fn named_output(args: &[OsString]) -> Option<PathBuf> {
    let mut pending: Vec<Vec<u8>> = args.iter().rev().map(|arg| arg.as_bytes().to_vec()).collect();
    let (mut output, mut files_read) = (None, 0);
    while let Some(arg) = pending.pop() {
        let mut halves = arg.splitn(2, |&byte| byte == b'=');
        let (flag, joined) = (halves.next().unwrap_or_default(), halves.next());
        let mut value = || joined.map(<[u8]>::to_vec).or_else(|| pending.pop()).unwrap_or_default();
        match flag {
            b"-o" | b"--output-file" => output = Some(OsStr::from_bytes(&value()).into()),
            b"-optf" | b"--options-file" if files_read < MAX_OPTIONS_FILES => {
                for file in value().rsplit(|&byte| byte == b',') {
                    files_read += 1;
                    // ptxas itself will complain of a file that it cannot read.
                    let text = std::fs::read(OsStr::from_bytes(file)).unwrap_or_default();
                    pending.extend(shlex::bytes::split(&text).into_iter().flatten().rev());
                }
            }
            _ => {}
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output_of(args: &str) -> String {
        let args: Vec<OsString> = args.split(' ').map(OsString::from).collect();
        named_output(&args).unwrap_or_default().display().to_string()
    }

    #[test]
    fn finds_the_output_in_every_spelling() {
        assert_eq!(output_of("-lineinfo -v --gpu-name=sm_80 in.ptx -o in.ptx.o"), "in.ptx.o");
        assert_eq!(output_of("-o=a --output-file=b=c in.ptx"), "b=c");
        assert_eq!(output_of("-O3 in.ptx"), "");
    }

    #[test]
    fn reads_options_files_even_one_that_names_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().display();
        std::fs::write(&file, format!("-optf {path}\n--output-file \"a b.cubin\"\n")).unwrap();
        assert_eq!(output_of(&format!("-o first -optf={path} in.ptx")), "a b.cubin");
    }
}
