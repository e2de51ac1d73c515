//! The library gives the facts, and the command adds the flags to try.

use unfuse::error::{PipelineError, SelectError};
use unfuse::{Cause, Error, PtxPolicy, Remedy, SelectionNote, SplitOptions};

use super::{Folder, assert_says};
use crate::files::fixture;

#[test]
fn a_refusal_names_its_flag_only_in_the_command() {
    let name = "sm_100/range_edges.cubin";
    let (gpu, mut options) = ("sm_103".parse().unwrap(), SplitOptions::default());
    options.selection.archs.push(gpu);
    let Err(Error::Refused(refusals)) = unfuse::split(&fixture(name), &options) else {
        panic!("it was not refused");
    };
    assert_eq!(refusals[0].remedy, Remedy::BuildFor(gpu));
    assert!(!refusals[0].to_string().contains("--"));

    let (folder, line) = (Folder::with(name), "split in -o out --arch sm_103");
    let advice = "build it with `-arch=sm_103`, or split it for its own chip with `--arch sm_100`";
    assert_says(&folder.fail(line, 3), advice);
    let skipped = &folder.json(&format!("{line} --skip-unsupported"))["skipped"][0];
    assert_eq!((skipped["advice"].as_str(), skipped.get("remedy")), (Some(advice), None));
}

#[test]
fn many_refusals_get_the_advice_to_skip_them_once() {
    let folder = Folder::with("verify/forms.sm_100.cubin");
    let message = folder.fail("split in -o out --arch sm_103", 3);
    assert_says(&message, "kernels cannot be split safely");
    assert_eq!(message.matches("--skip-unsupported").count(), 1, "{message}");
}

#[test]
fn a_note_shows_the_selection_only_in_the_command() {
    let name = "sm_70/horner.cubin";
    let mut options = SplitOptions::default();
    options.selection.ops.push("f16".parse().unwrap());
    let note = &unfuse::split(&fixture(name), &options).unwrap().report.notes[0];
    assert_eq!(note.message, "nothing to split: no site matches the selection");
    assert_eq!(note.about_selection, Some(SelectionNote::NoMatch(options.selection.into())));

    let message = "nothing to split: no site matches `--ops f16`";
    assert_eq!(
        Folder::with(name).json("split in -o out --ops f16")["notes"][0],
        serde_json::json!({ "kind": "nothing_to_split", "message": message })
    );
}

#[test]
fn advice_follows_an_error_that_names_its_file() {
    let name = "containers/forms.ptx";
    let mut options = SplitOptions::default();
    options.ptx = PtxPolicy::Drop;
    let folder = Folder::with(name);
    let error = unfuse::split_file(folder.path("in"), folder.path("out"), &options, |_| {});
    let Err(Error::Input(cause @ Cause::Within { .. })) = error else { panic!("{error:?}") };
    assert!(matches!(cause.innermost(), Cause::Pipeline(PipelineError::DropsEverything)));

    assert_eq!(
        folder.fail("split in -o out --ptx drop", 2),
        "error: in: the file is PTX, so dropping PTX would leave nothing; leave out `--ptx drop`\n"
    );
}

#[test]
fn a_cause_is_the_error_of_the_module_where_it_arose() {
    let mut options = SplitOptions::default();
    options.selection.kernels.push("hornet".into());
    let error = unfuse::list(&fixture("sm_70/horner.cubin"), &options.selection);
    let Err(Error::Input(Cause::Select(SelectError::NoSuchKernel { glob, nearest }))) = error
    else {
        panic!("{error:?}");
    };
    assert_eq!((&*glob, &*nearest[0]), ("hornet", "horner"));
}
