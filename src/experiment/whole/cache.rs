//! Split code on the disk, so that a program's next run need not split it again.
//!
//! An entry is one file, which appears by a rename and starts with a checksum of its name and its
//! content. So runs need no lock, and what is damaged or cannot be written only costs a split.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::pipeline::SplitOptions;

/// Builds of one version can differ, so the sources that split code are part of it.
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), " ", env!("SPLITTER_FINGERPRINT"));
const COMPRESSION: i32 = 1;

/// A folder that is unfuse's alone, in which split code is kept between runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cache {
    pub folder: PathBuf,
    /// In bytes. Past it, the files in the folder that have gone unused for longest are removed.
    pub limit: u64,
}

/// What an entry is of.
pub(super) struct Key(String);

impl Key {
    pub fn new(code: &[u8], options: &SplitOptions) -> Self {
        let request = format!("{BUILD} {options:?} {:x}", xxh3_128(code));
        Self(format!("{:032x}.split", xxh3_128(request.as_bytes())))
    }

    fn checksum(&self, packed: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3::new();
        hasher.update(self.0.as_bytes());
        hasher.update(packed);
        hasher.digest128().to_le_bytes()
    }
}

impl Cache {
    pub const DEFAULT_LIMIT: u64 = 1 << 30;

    /// `unfuse` in the user's cache folder, if there is one.
    pub fn of_user() -> Option<Self> {
        Some(Self { folder: dirs::cache_dir()?.join("unfuse"), limit: Self::DEFAULT_LIMIT })
    }

    pub(super) fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let (file, mut bytes) = (File::open(self.folder.join(&key.0)).ok()?, Vec::new());
        (&file).take(self.limit).read_to_end(&mut bytes).ok()?;
        let (checksum, packed) = bytes.split_first_chunk()?;
        let packed = (*checksum == key.checksum(packed)).then_some(packed)?;
        let size = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
        // A folder that cannot be written still serves.
        let _ = file.set_modified(SystemTime::now());
        zstd::bulk::decompress(packed, size.try_into().ok()?).ok()
    }

    pub(super) fn write(&self, key: &Key, content: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let packed = zstd::bulk::compress(content, COMPRESSION)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&key.checksum(&packed))?;
        file.write_all(&packed)?;
        Ok(file.persist(self.folder.join(&key.0)).map(drop)?)
    }

    pub(super) fn trim(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.filter_map(|entry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len().max(512 * file.blocks()), entry.path()))
        }));
        files.sort_unstable();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > self.limit {
                // Another run may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(code: u8) -> Key {
        Key::new(&[code], &SplitOptions::default())
    }

    #[test]
    fn an_entry_that_is_changed_cut_short_or_anothers_is_absent() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("new"), limit: 1 << 20 };
        cache.write(&key(0), b"the split code").unwrap();
        assert_eq!(cache.read(&key(0)).unwrap(), b"the split code");
        let path = cache.folder.join(key(0).0);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&changed[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.read(&key(0)), None);
            }
        }
        fs::write(cache.folder.join(key(1).0), whole).unwrap();
        assert_eq!(cache.read(&key(1)), None);
    }

    #[test]
    fn what_has_gone_unused_for_longest_goes_first() {
        const SIZE: u64 = 64 << 10;
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into(), limit: 5 * SIZE / 2 };
        let mut random = fastrand::Rng::with_seed(0);
        for code in 0..3 {
            cache.write(&key(code), &Vec::from_iter((0..SIZE).map(|_| random.u8(..)))).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(code.into());
            File::open(cache.folder.join(key(code).0)).unwrap().set_modified(time).unwrap();
        }
        cache.read(&key(0)).unwrap();
        cache.trim();
        assert_eq!([0, 1, 2].map(|code| cache.read(&key(code)).is_some()), [true, false, true]);
    }
}
