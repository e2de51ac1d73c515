//! `list` and `disasm`. The expected sites are nvdisasm's.

use serde_json::{Value, json};

use super::{Folder, assert_says};

#[test]
fn a_site_has_the_keys_that_scripts_rely_on() {
    let listing = Folder::with("sm_70/double_word.cubin").json("list in");
    let site = &listing["sites"][3];
    let expected = json!({
        "id": "k+0x100", "kernel": "k", "arch": "sm_70", "offset": 256, "op": "FFMA",
        "text": "FFMA R9, R0, -R5, R7", "file": "double_word.cu", "line": 15, "math": null,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(site.get(key), Some(value), "{key}");
    }
    assert_eq!(listing["sites"].as_array().unwrap().len(), 4);
}

#[test]
fn the_text_form_gives_ids_lines_and_maths() {
    let run = Folder::with("sm_70/divide.cubin").succeed("list in --keep none");
    let row = |id: &str| run.stdout.lines().find(|line| line.contains(id)).unwrap();
    assert_says(row("divide+0x100 "), "FFMA R5, -R3, R10, 1");
    assert_says(row("divide+0x100 "), "divide.cu:5  math: division");
    assert!(!row("divide+0xe0 ").contains("math"));
    assert_eq!(run.stderr, "");
}

#[test]
fn a_container_lists_each_architecture() {
    let folder = Folder::with("containers/lz4.fatbin");
    let mut archs = folder.listed("in", "arch");
    archs.dedup();
    assert_eq!(archs, ["sm_70", "sm_80"]);
    assert!(folder.listed("in --arch sm_80", "arch").iter().all(|arch| arch == "sm_80"));
    assert_eq!(folder.listed("in", "line")[0], Value::Null);
}

#[test]
fn a_listing_shows_control_bits_and_on_request_more() {
    let folder = Folder::with("sm_70/double_word.cubin");
    let row = |line: &str| {
        let listing = folder.succeed(line).stdout;
        assert_says(&listing, "// double_word.cu:15");
        listing.lines().find(|row| row.contains("/*0100*/")).unwrap().to_owned()
    };
    assert_says(&row("disasm in"), "FFMA R9, R0, -R5, R7 ;");
    assert_says(&row("disasm in"), "B------:R-:W-:");
    assert_says(&row("disasm in --hex"), "0x8000000500097223");
    assert!(!row("disasm in").contains("live"));
    let live = row("disasm in --live");
    assert_says(&live, "R0");
    assert!(!live.split("live").nth(1).unwrap().contains("R9"), "{live}");
}

#[test]
fn disasm_wants_a_kernel_that_is_there() {
    let folder = Folder::with("sm_70/divide.cubin");
    assert_says(
        &folder.succeed("disasm in --kernel 'div*'").stdout,
        "__cuda_sm20_rcp_rn_f32_slowpath:",
    );
    assert_says(&folder.fail("disasm in --kernel devide", 2), "the nearest: divide");
}

#[test]
fn an_empty_listing_names_the_code_that_could_not_be_read() {
    let folder = Folder::with("containers/uncovered.fatbin");
    let run = folder.succeed("list in --ops f16");
    assert_says(&run.stderr, "no site matches");
    assert_says(&run.stderr, "(1 for sm_52)");
    assert!(!folder.succeed("list in").stderr.contains("sm_52"));
}

#[test]
fn the_users_own_line_comes_before_the_headers() {
    let folder = Folder::with("containers/lines.fatbin");
    let site = &folder.json("list in --ops f16")["sites"][0];
    assert_eq!([&site["user_file"], &site["user_line"]], [&json!("lines.cu"), &json!(16)]);
    assert_says(site["file"].as_str().unwrap(), "/include/cuda_fp16.hpp");
    let shown = "lines.cu:16 via /usr/local/cuda/targets/x86_64-linux/include/cuda_fp16.hpp:";
    assert_says(&folder.succeed("list in").stdout, shown);
    assert_says(&folder.succeed("disasm in").stdout, shown);
    assert_says(&folder.succeed("list in").stdout, "lines.cu:4 inlined at lines.cu:14");
}

#[test]
fn an_empty_listing_says_why() {
    let folder = Folder::with("containers/far_sine.fatbin");
    let notes = folder.succeed("list in --line far_sine.cu:3").stderr;
    assert_says(&notes, "in maths sequences");
    assert!(!notes.contains("-arch"), "{notes}");
    for command in ["list", "disasm"] {
        assert_says(&folder.succeed(&format!("{command} in --arch 9.0")).stderr, "`-arch=sm_90`");
    }
    folder.succeed("split in -o out");
    assert_says(&folder.succeed("list out").stderr, "already split");
}

#[test]
fn control_characters_in_names_are_spelled_out() {
    let folder = Folder::with("sm_70/divide_once.cubin");
    let mut bytes = folder.read("in");
    let names: Vec<_> = memchr::memmem::find_iter(&bytes, b"divide_once").collect();
    names.iter().for_each(|&at| bytes[at..][..6].copy_from_slice(b"\x1bc\n\r\x07e"));
    std::fs::write(folder.path("in"), &bytes).unwrap();
    // The low byte of a site's opcode, which turns it into an FMUL.
    let site = memchr::memmem::find_iter(&bytes, b"\x23\x72").find(|at| at % 16 == 0).unwrap();
    bytes[site] = 0x20;
    std::fs::write(folder.path("wrong"), bytes).unwrap();
    for line in ["list in", "disasm in", "split in -o out", "verify in wrong"] {
        let stdout = folder.run(line).stdout;
        assert_says(&stdout, r"\u{1b}c\n\r\u{7}e_once");
        assert!(!stdout.contains(['\x1b', '\r', '\x07']), "{line}");
    }
}
