//! The expected values are those that `cuobjdump -elf`, `nvdisasm -gi` and `readelf` print.

use object::elf::{self, SectionHeader64};
use object::pod;

use super::*;
use crate::files;
use crate::isa::Offset;

fn named<'c>(cubin: &'c Cubin, name: &str) -> &'c Code<'c> {
    cubin.code().iter().find(|code| code.name == name).unwrap()
}

fn assert_written_back(path: &std::path::Path) {
    let bytes = files::read(path);
    let cubin = Cubin::parse(&bytes).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    assert!(Edits::new(&cubin).write().unwrap() == bytes, "{}", path.display());
}

#[test]
fn fixtures_are_written_back_as_they_were_read() {
    files::all_fixtures().iter().for_each(|path| assert_written_back(path));
}

#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn the_corpus_is_written_back_as_it_was_read() {
    files::corpus().iter().for_each(|path| assert_written_back(path));
}

#[test]
fn both_abis_name_their_architecture() {
    for (name, arch) in [
        ("sm_70/divide", "sm_70"),
        ("sm_90/setmaxnreg", "sm_90a"),
        ("sm_120/divide", "sm_120"),
        ("records/linked_cuda13", "sm_90a"),
    ] {
        let bytes = files::fixture(&format!("{name}.cubin"));
        assert_eq!(Cubin::parse(&bytes).unwrap().arch().to_string(), arch, "{name}");
    }
}

#[test]
fn a_kernel_has_its_launch_facts() {
    let bytes = files::fixture("records/linked.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let kernel = named(&cubin, "alone");
    let parameters: Vec<_> = kernel.parameters.iter().map(|p| (p.offset, p.size)).collect();
    assert_eq!((kernel.parameter_base, parameters), (0x160, vec![(0, 8), (8, 1), (16, 8)]));
    assert_eq!((kernel.registers, kernel.shared_size, kernel.thread_limit()), (11, 400, Some(256)));
    assert!(kernel.is_kernel && !named(&cubin, "_Z4pickffj").is_kernel);
}

#[test]
fn a_line_comes_with_the_calls_that_it_was_inlined_at() {
    let bytes = files::fixture("records/linked.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let lines = cubin.line_table().unwrap();
    let found: Vec<_> =
        lines.locate(named(&cubin, "first").id, Offset(0xc0)).map(|l| (l.file, l.line)).collect();
    let (header, source) = ("/tmp/records/shared_inline.cuh", "/tmp/records/caller.cu");
    assert_eq!(found, [(header, 4), (header, 5), (source, 6)]);
}

#[test]
fn a_linked_functions_jump_table_is_in_each_callers_bank() {
    let bytes = files::fixture("records/linked.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let entries = cubin.jump_table_entries(named(&cubin, "_Z4pickffj")).unwrap();
    let mut found: Vec<_> =
        entries.iter().map(|e| (cubin.section(e.section).name, e.target.0)).collect();
    found.sort();
    let table = |bank| [0xd0, 0xf0, 0x110].map(|target| (bank, target));
    assert_eq!(found, [table(".nv.constant2.first"), table(".nv.constant2.second")].concat());
}

#[test]
fn a_call_through_a_pointer_reaches_every_function_whose_address_is_taken() {
    let bytes = files::fixture("records/pointers.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let reached = cubin.call_graph().reached_from(named(&cubin, "through_table").id);
    let mut names: Vec<_> = reached.iter().map(|id| cubin.code()[id.index()].name).collect();
    names.sort();
    assert_eq!(names, ["cube", "leaf", "square", "through_table"]);
}

/// Each segment's sections by name, and the memory that it has beyond them.
fn coverage<'c>(cubin: &Cubin<'c>) -> Vec<(Vec<&'c str>, u64)> {
    let cover = |segment: &elf::ProgramHeader64<Le>| {
        let (start, size) = (segment.p_offset.get(Le), segment.p_filesz.get(Le));
        let within = |section: &&Section| {
            let offset = section.file_offset();
            !section.bytes.is_empty() && start <= offset && offset + section.size <= start + size
        };
        let names = cubin.sections().iter().filter(within).map(|section| section.name);
        (names.collect(), segment.p_memsz.get(Le) - size)
    };
    cubin.segments().iter().map(cover).collect()
}

#[test]
fn segments_cover_the_same_sections_after_growth() {
    for path in files::all_fixtures() {
        let bytes = files::read(&path);
        let old = Cubin::parse(&bytes).unwrap();
        let mut edits = Edits::new(&old);
        for code in old.code() {
            edits.replace(code.section, code.bytes.repeat(2));
        }
        edits.stamp(&Stamp::new("odd length"));
        let bytes = edits.write().unwrap();
        let new = Cubin::parse(&bytes).unwrap();
        assert_eq!(coverage(&new), coverage(&old), "{}", path.display());
        if let Some(table) = new.segments().first() {
            assert_eq!(table.p_offset, new.file_header().e_phoff);
        }
    }
}

#[test]
fn a_stamp_can_take_the_section_count_past_the_headers_limit() {
    let mut bytes = files::fixture("sm_70/rdc_callee.cubin");
    let limit = usize::from(elf::SHN_LORESERVE);
    let missing = limit - 1 - Cubin::parse(&bytes).unwrap().sections().len();
    bytes.resize(bytes.len() + missing * size_of::<SectionHeader64<Le>>(), 0);
    let header: &mut FileHeader64<Le> = pod::from_bytes_mut(&mut bytes).unwrap().0;
    header.e_shnum.set(Le, limit as u16 - 1);

    let full = Cubin::parse(&bytes).unwrap();
    let mut edits = Edits::new(&full);
    edits.stamp(&Stamp::new(""));
    let bytes = edits.write().unwrap();
    let stamped = Cubin::parse(&bytes).unwrap();
    assert_eq!((stamped.file_header().e_shnum.get(Le), stamped.sections().len()), (0, limit));
    assert_eq!(stamped.stamps().unwrap().len(), 1);
}

#[test]
fn every_cut_is_named_as_one() {
    let bytes = files::fixture("sm_70/horner.cubin");
    for length in 4..bytes.len() {
        let message = Cubin::parse(&bytes[..length]).unwrap_err().to_string();
        assert!(message.contains(&format!("cut short at {length} bytes")), "{message}");
    }
}

#[test]
fn headers_that_contradict_the_file_are_named() {
    let bytes = files::fixture("sm_70/horner.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let message = |field: &[u8], index: usize, byte| {
        let mut damaged = bytes.clone();
        damaged[field.as_ptr().addr() - bytes.as_ptr().addr() + index] = byte;
        Cubin::parse(&damaged).unwrap_err().to_string()
    };
    let (segment, frames) = (&cubin.segments()[1], cubin.section_named(".debug_frame").unwrap());
    assert!(
        message(pod::bytes_of(&segment.p_filesz), 3, 1).contains("segment 1 reaches past the end")
    );
    assert!(message(pod::bytes_of(&segment.p_filesz), 1, 2).contains("within .text.horner"));
    assert!(message(pod::bytes_of(&frames.header.sh_size), 0, 0xff).contains("overlap"));
    assert!(message(pod::bytes_of(&frames.header.sh_flags), 0, 6).contains("whether it is code"));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let message = |position: usize, byte| {
        let mut bytes = files::fixture("sm_70/horner.cubin");
        bytes[position] = byte;
        Cubin::parse(&bytes).unwrap_err().to_string()
    };
    assert!(message(0, b'#').contains("does not start with an ELF header"));
    assert!(message(4, 1).contains("32-bit"));
    assert!(message(8, 9).contains("ABI version 9"));
    assert!(message(18, 62).contains("another processor"));
    assert!(message(48, 61).contains("sm_61 is not supported"));
}
