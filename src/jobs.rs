//! The jobs of `pipeline`, with the crate's error in place of that module's.

use std::ops::ControlFlow;
use std::path::Path;

use crate::error::Result;
use crate::pipeline::{
    self, DisasmOptions, Input, Listing, Note, Progress, Report, Split, SplitOptions, Verification,
};
use crate::select::{Selection, Site};

/// The sites that [`split`] would split, in the order of the file.
///
/// PTX that is embedded in a fatbin is not listed. The offset of a site in a bare PTX file is its
/// line there.
pub fn list(input: &[u8], selection: &Selection) -> Result<Vec<Site>> {
    Ok(pipeline::list(input, selection)?)
}

/// As [`list`], holding only one cubin's sites at a time. Any fault of the file or the selection is
/// found before the first part.
pub fn list_in_parts<'a>(
    input: &'a [u8],
    selection: &Selection,
) -> Result<impl Iterator<Item = Result<Vec<Site>>> + use<'a>> {
    Ok(Listing::of(input, selection)?.into_parts().map(|part| Ok(part?)))
}

/// Splits the selected sites of a cubin, fatbin, PTX module, object, archive, shared library or
/// executable. The result is the same at any number of threads.
pub fn split(input: &[u8], options: &SplitOptions) -> Result<Split> {
    Ok(pipeline::split(input, options)?)
}

/// As [`split`], without holding either file in memory. `output` may be `input`; it appears whole
/// or not at all, with the file mode of `input`.
pub fn split_file(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &SplitOptions,
    progress: impl Fn(Progress) + Sync,
) -> Result<Report> {
    Ok(pipeline::split_file(input.as_ref(), output.as_ref(), options, &progress)?)
}

/// Shows, from the two files alone, that the GPU code of the second is that of the first with
/// some sites split. Host code is not compared.
pub fn verify(original: &[u8], rewritten: &[u8]) -> Result<Verification> {
    Ok(pipeline::verify(original, rewritten)?)
}

/// As [`verify`], without holding either file in memory.
pub fn verify_files(
    original: impl AsRef<Path>,
    rewritten: impl AsRef<Path>,
    progress: impl Fn(Progress) + Sync,
) -> Result<Verification> {
    Ok(pipeline::verify_files(original.as_ref(), rewritten.as_ref(), &progress)?)
}

/// Gives `take` the listing of each kernel and device function in turn, until it asks to stop.
pub fn disassemble(
    input: &[u8],
    options: &DisasmOptions,
    mut take: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    Ok(pipeline::disassemble(input, options, &mut take)?)
}

/// Writes `path` whole or not at all, through symbolic links, with the file mode of `like` if
/// one is given. The notes tell what a replaced file has lost, such as its hard links.
pub fn write_output<'a>(
    path: impl AsRef<Path>,
    bytes: &[u8],
    like: impl Into<Option<&'a Input>>,
) -> Result<Vec<Note>> {
    Ok(pipeline::write_output(path.as_ref(), bytes, like.into())?)
}
