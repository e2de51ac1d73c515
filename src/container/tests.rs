//! Repacking with made-up payloads. `tests/it/containers` links and runs real splits.

use std::process::Command;

use super::codec::Codec;
use super::*;
use crate::files::{fixture, fixture_path, read};

const FIXTURES: [&str; 5] =
    ["stored.fatbin", "lz4.fatbin", "zstd.fatbin", "uncovered.fatbin", "x86_64.o"];

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("containers/{name}"))
}

fn payloads(bytes: &[u8]) -> Vec<Vec<u8>> {
    let container = Container::parse(bytes).unwrap();
    let is_readable = |entry: &&Entry| matches!(entry.content, Content::Cubin | Content::Ptx);
    container.entries().iter().filter(is_readable).map(|e| e.unpack().unwrap().into()).collect()
}

/// Adds `extra` bytes that no codec can shrink to every cubin.
fn grow(bytes: &[u8], extra: usize) -> Result<(Vec<u8>, Vec<ContainerNote>)> {
    let container = Container::parse(bytes)?;
    let repacked = container.repack::<_, ContainerError>(|entry, _| match entry.content() {
        Content::Cubin => Ok((Edit::Replace(grown(&entry.unpack()?, extra)), ())),
        _ => Ok((Edit::Keep, ())),
    })?;
    Ok((repacked.file.to_vec(), repacked.notes))
}

fn grown(cubin: &[u8], extra: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    cubin.iter().copied().chain((0..extra).map(|_| random.u8(..))).collect()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, content) in members {
        archive.extend(format!("{name:<48}{:<10}`\n", content.len()).bytes());
        archive.extend(*content);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

/// A fatbin amid other data, where it must keep its length.
fn boxed_in(fatbin: &str) -> Vec<u8> {
    archive(&[("data/", &[b"before..", &file(fatbin)[..], b"after"].concat())])
}

#[test]
fn entries_are_those_that_cuobjdump_lists() {
    let listing = |name| {
        let bytes = file(name);
        let container = Container::parse(&bytes).unwrap();
        let entries = container.entries().iter();
        entries.map(|e| format!("{} {}", e.arch.unwrap(), e.content)).collect::<Vec<_>>()
    };
    assert_eq!(listing("lz4.fatbin"), ["sm_70 cubin", "sm_80 cubin", "sm_80 PTX"]);
    assert_eq!(listing("uncovered.fatbin"), ["sm_52 cubin", "sm_80 cubin", "sm_80 LTO-IR"]);
}

#[test]
fn every_codec_unpacks_to_the_same_code() {
    let stored = payloads(&file("stored.fatbin"));
    assert_eq!(payloads(&file("lz4.fatbin")), stored);
    assert_eq!(payloads(&file("zstd.fatbin")), stored[1..2]);
}

#[test]
fn keeping_everything_gives_the_same_bytes() {
    for bytes in FIXTURES.map(file) {
        let container = Container::parse(&bytes).unwrap();
        let repacked = container.repack::<_, ContainerError>(|_, _| Ok((Edit::Keep, ()))).unwrap();
        assert!(!repacked.changed);
        assert_eq!(repacked.file.to_vec(), bytes);
    }
}

#[test]
fn grown_cubins_come_back_out_beside_untouched_neighbours() {
    let members =
        archive(&[("odd/", b"odd"), ("a.o/", &file("x86_64.o")), ("a.o/", &file("lz4.fatbin"))]);
    for bytes in FIXTURES.map(file).into_iter().chain([members]) {
        let mut expected = payloads(&bytes);
        for cubin in expected.iter_mut().filter(|payload| kind::is_cubin(payload)) {
            *cubin = grown(cubin, 5000);
        }
        let (new, notes) = grow(&bytes, 5000).unwrap();
        assert_eq!((payloads(&new), notes), (expected, vec![]));
    }
}

#[test]
fn a_boxed_in_fatbin_is_compressed_no_harder_than_it_must_be() {
    let codecs = |bytes: &[u8]| -> Vec<Codec> {
        Container::parse(bytes).unwrap().entries().iter().map(|e| e.payload.codec).collect()
    };
    let stored = boxed_in("stored.fatbin");
    let (new, notes) = grow(&stored, 400).unwrap();
    assert_eq!((new.len(), notes), (stored.len(), vec![]));
    assert_eq!(codecs(&new), [Codec::Lz4, Codec::Lz4, Codec::Stored]);

    let lz4 = boxed_in("lz4.fatbin");
    let (new, notes) = grow(&lz4, 400).unwrap();
    assert_eq!((new.len(), notes), (lz4.len(), vec![ContainerNote::NeedsNewerDriver]));
    assert_eq!(payloads(&new)[1], grown(&payloads(&lz4)[1], 400));

    let error = grow(&lz4, 5000).unwrap_err();
    assert!(
        matches!(&error, ContainerError::NoRoom { fatbin, .. } if fatbin.contains("at 0x8 of data")),
        "{error}"
    );
}

#[test]
fn fatbins_can_move_more_often_than_there_are_notes_to_give_up() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    let mut cc = Command::new("cc");
    cc.current_dir(fixture_path("containers"));
    cc.args(["holder.c", "-DNAME=main", r#"-DFATBIN="zstd.fatbin""#, "-w", "-o"]).arg(&program);
    assert!(cc.status().unwrap().success());

    let (mut bytes, mut expected) = (read(&program), payloads(&file("zstd.fatbin")).remove(0));
    for extra in [1000, 3000, 9000, 27000] {
        let notes;
        (bytes, notes) = grow(&bytes, extra).unwrap();
        expected = grown(&expected, extra);
        assert_eq!(notes, [ContainerNote::Moved]);
    }
    // Through `cp`, as a file that this process has open for writing may be busy for a while.
    std::fs::write(folder.path().join("moved"), bytes).unwrap();
    let mut run = Command::new("sh");
    run.args(["-c", "cp moved program; ./program"]).current_dir(&folder);
    assert_eq!(payloads(&run.output().unwrap().stdout), [expected]);
}

#[test]
fn only_ptx_may_be_missing_from_a_rewrite() {
    let bytes = file("lz4.fatbin");
    let original = Container::parse(&bytes).unwrap();
    let without = |index: usize| {
        let edit = |entry: &Entry, _| match std::ptr::eq(entry, &original.entries()[index]) {
            true => Ok((Edit::Drop, ())),
            false => Ok((Edit::Keep, ())),
        };
        let new = original.repack::<_, ContainerError>(edit).unwrap().file.to_vec();
        let new = Container::parse(&new).unwrap();
        original
            .pair_with(&new)
            .map(|pairs| pairs.iter().map(|p| p.1.is_some()).collect::<Vec<_>>())
    };
    assert_eq!(without(2).unwrap(), [true, true, false]);
    assert!(without(0).unwrap_err().to_string().contains("lacks the sm_70 cubin"));
}

#[test]
fn code_outside_fatbins_is_noticed() {
    let cubin = &payloads(&file("zstd.fatbin"))[0];
    let bytes = archive(&[("data/", &[b"x", &cubin[..], &file("forms.ptx")].concat())]);
    assert_eq!(
        Container::parse(&bytes).unwrap().blind_spots(),
        [ContainerNote::LooseCubins, ContainerNote::LoosePtx]
    );
}

#[test]
fn a_claimed_size_is_not_believed() {
    const FIRST_UNPACKED_LEN: usize = 16 + 0x38;
    for (name, claim, cause) in [
        ("lz4.fatbin", 1u64 << 40, "the limit is 1 GiB"),
        ("lz4.fatbin", 1 << 29, "cannot hold"),
        ("zstd.fatbin", 1 << 29, "does not unpack"),
        ("zstd.fatbin", 100, "does not unpack"),
    ] {
        let mut bytes = file(name);
        bytes[FIRST_UNPACKED_LEN..][..8].copy_from_slice(&claim.to_le_bytes());
        let error = grow(&bytes, 0).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_total_size_is_limited_by_the_headers_alone() {
    let mut one = file("zstd.fatbin");
    one[16 + 0x38..][..8].copy_from_slice(&(1u64 << 30).to_le_bytes());
    assert!(Container::parse(&one.repeat(32)).is_ok());
    let error = Container::parse(&one.repeat(33)).err().unwrap().to_string();
    assert!(error.contains("33 GiB in all, and the limit is 32 GiB"), "{error}");
}

#[test]
fn a_cut_file_is_an_error() {
    for bytes in FIXTURES.map(file).into_iter().chain([boxed_in("zstd.fatbin")]) {
        // An archive of no members is eight bytes long.
        for len in (0..bytes.len() - 1).step_by(7) {
            assert!(Container::parse(&bytes[..len]).is_err(), "{len} of {}", bytes.len());
        }
    }
}

#[test]
fn a_damaged_file_is_an_error_or_repacks_to_a_readable_one() {
    let mut random = fastrand::Rng::with_seed(7);
    let index = [0, 0, 0, 1, 0, 0, 0, 78, b'f', 0];
    let library = archive(&[("/", &index), ("a.fatbin/", &file("zstd.fatbin"))]);
    for intact in FIXTURES.map(file).into_iter().chain([library]) {
        for _ in 0..500 {
            let mut bytes = intact.clone();
            // The tables are at the two ends.
            let near = random.usize(..bytes.len()) >> random.u32(..8);
            let at = if random.bool() { near } else { bytes.len() - 1 - near };
            bytes[at] ^= 1 << random.u32(..8);
            if let Ok((new, _)) = grow(&bytes, 64) {
                assert!(Container::parse(&new).is_ok(), "a flip at {at} of {}", bytes.len());
            }
        }
    }
}

#[test]
fn damaged_ptx_is_an_error_or_splits_for_good() {
    let mut random = fastrand::Rng::with_seed(7);
    let intact = file("forms.ptx");
    for _ in 0..2000 {
        let mut text = intact.clone();
        text[random.usize(..intact.len())] = random.choice(*b"{}();,@./*\"% \xff").unwrap();
        if let Ok(ptx) = ptx::Ptx::parse(&text)
            && let Some(text) = ptx::tests::wholly_split(&ptx)
            && let Ok(split) = ptx::Ptx::parse(&text)
        {
            assert_eq!(ptx::tests::sites(&split).count(), 0, "{}", String::from_utf8_lossy(&text));
        }
    }
}
