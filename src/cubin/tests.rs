use super::*;
use crate::files;

#[test]
fn fixtures_are_for_the_architecture_of_their_folder() {
    for path in files::all_fixtures() {
        let bytes = files::read(&path);
        let cubin = Cubin::parse(&bytes).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        if let Ok(arch) = folder.parse::<Arch>() {
            assert_eq!(cubin.arch().number(), arch.number(), "{}", path.display());
        }
    }
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn the_corpus_is_written_back_as_it_was_read() {
    for path in files::corpus() {
        let bytes = files::read(&path);
        let cubin = Cubin::parse(&bytes).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
        assert!(Edits::new(&cubin).write().unwrap() == bytes, "{}", path.display());
    }
}
