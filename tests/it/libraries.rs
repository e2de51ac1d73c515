//! Code that nobody here wrote.

use unfuse::{NoteKind, Precision, Selection, SplitOptions};

use crate::files::{corpus, read};

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn the_corpus_splits_whole_and_keeps_its_occupancy() {
    let mut selection = Selection::default();
    selection.ops = vec![Precision::F32, Precision::F64];
    let mut sites = 0;
    for path in corpus() {
        let (cubin, name) = (read(&path), path.display());
        for schedule in [true, false] {
            let mut options = SplitOptions::new(selection.clone());
            options.schedule = schedule;
            let split = unfuse::split(&cubin, &options).unwrap_or_else(|e| panic!("{name}: {e}"));
            assert_eq!(unfuse::list(&split.bytes, &selection).unwrap().len(), 0, "{name}");
            let lost = split.report.notes.iter().filter(|note| note.kind == NoteKind::Occupancy);
            assert!(lost.count() <= split.report.kernels.len().div_ceil(100), "{name}");
            sites += split.report.split;
        }
    }
    assert!(sites > 0);
}
