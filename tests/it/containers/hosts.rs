//! Host files made by `cc`, whose programs print the fatbins that they would register.

use super::workshop::{Workshop, ffma_count, text};

/// Grown code fits the place of the first of these, but not that of the second.
const ROOMY: &str = "stored.fatbin";
const TIGHT: &str = "zstd.fatbin";

/// Has `one.o` and `two.o`, with a fatbin each, and a `main.o` that needs both.
fn objects(cc: &str, first_fatbin: &str) -> Workshop {
    let shop = Workshop::new();
    shop.write("main.c", "void one(void), two(void); int main(void) { one(); two(); }");
    shop.run(&format!(
        r#"cp "$F/{first_fatbin}" one.fatbin; cp "$F/{ROOMY}" two.fatbin; {cc} -fPIC -c main.c
        for n in one two; do {cc} -fPIC -c "$F/holder.c" -DNAME=$n -DFATBIN=\"$n.fatbin\" -o $n.o; done"#
    ));
    shop
}

/// Splits `file` in place, and checks what `run` then prints. Returns the notes.
#[track_caller]
fn split_and_run(shop: &Workshop, file: &str, run: &str) -> String {
    let before = shop.run(run).stdout;
    let notes = shop.run(&format!("cp {file} original; unfuse split {file} -o {file}")).stderr;
    let after = shop.run(run).stdout;
    assert!(ffma_count(&before) > 0);
    assert_eq!(ffma_count(&after), 0, "{run}");
    assert_eq!(unfuse::verify(&before, &after).unwrap().faults, []);
    shop.run(&format!(
        "unfuse verify original {file}; unfuse split {file} -o again; cmp {file} again"
    ));
    text(&notes)
}

/// Links with each set of flags, splits, runs, strips and runs again.
fn check_linked(cc: &str, strip: &str, runner: &str, flag_sets: &[&str]) {
    for (fatbin, must_move) in [(ROOMY, false), (TIGHT, true)] {
        let shop = objects(cc, fatbin);
        for flags in flag_sets {
            let (file, link) = match flags.contains("-shared") {
                true => {
                    ("lib.so", format!("{cc} {flags} one.o two.o -o lib.so; {cc} main.o ./lib.so"))
                }
                false => ("a.out", format!("{cc} {flags} one.o two.o main.o")),
            };
            shop.run(&link);
            let run = format!("{runner} ./a.out");
            let notes = split_and_run(&shop, file, &run);
            assert_eq!(notes.contains("new segment"), must_move, "{flags}: {notes}");
            assert_eq!(shop.read(file).len() > shop.read("original").len(), must_move);
            assert_eq!(shop.run(&run).stdout, shop.run(&format!("{strip} {file}; {run}")).stdout);
        }
    }
}

#[test]
fn programs_and_libraries_register_the_split_code() {
    check_linked("cc", "strip", "", &["-pie", "-no-pie", "-shared -Wl,--build-id"]);
}

#[test]
#[ignore = "needs gold, lld and a C library with RELR"]
fn every_linker_will_do() {
    let flag_sets = [
        "-fuse-ld=gold -pie",
        "-fuse-ld=gold -no-pie",
        "-fuse-ld=gold -shared",
        "-fuse-ld=lld -pie",
        "-fuse-ld=lld -no-pie",
        "-fuse-ld=lld -shared",
        "-pie -Wl,-z,pack-relative-relocs",
        "-shared -Wl,-z,pack-relative-relocs",
        "-static",
    ];
    check_linked("cc", "strip", "", &flag_sets);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn slow_aarch64_files_run() {
    let (cc, qemu) = ("aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    check_linked(cc, "aarch64-linux-gnu-strip", qemu, &["-pie", "-no-pie", "-shared"]);
    let shop = objects(cc, TIGHT);
    shop.run(&format!("{cc} -r one.o two.o -o both.o"));
    split_and_run(&shop, "both.o", &format!("{cc} main.o both.o; {qemu} ./a.out"));
}

#[test]
fn an_object_of_several_fatbins_links() {
    let shop = objects("cc", TIGHT);
    shop.run("cc -r -nostdlib one.o two.o -o both.o");
    split_and_run(&shop, "both.o", "cc main.o both.o; ./a.out");
}

#[test]
fn an_archive_links_without_a_new_index() {
    let shop = objects("cc", TIGHT);
    shop.run(
        "printf odd >odd.txt; mkdir a b; long=a_name_too_long_for_the_header.o
        mv one.o a/$long; mv two.o b/$long; ar qcs lib.a odd.txt a/$long b/$long",
    );
    split_and_run(&shop, "lib.a", "cc main.o lib.a; ./a.out");
    assert_eq!(shop.run("ar t lib.a").stdout, shop.run("ar t original").stdout);
}

#[test]
fn a_fatbin_in_any_other_section_is_split_where_it_lies_or_refused() {
    let shop = objects("cc", ROOMY);
    let link =
        r#"cc -DSECTION='".rodata"' -DNAME=one -DFATBIN='"one.fatbin"' "$F/holder.c" two.o main.o"#;
    shop.run(link);
    split_and_run(&shop, "a.out", "./a.out");

    shop.run(&format!(r#"cp "$F/{TIGHT}" one.fatbin; {link}"#));
    shop.fails("unfuse split a.out -o out", 3, "does not fit");
    assert!(!shop.path("out").exists());
}

#[test]
fn a_fatbin_that_no_wrapper_leads_to_is_not_moved() {
    let shop = objects("cc", TIGHT);
    shop.run(
        "objcopy --rename-section .nvFatBinSegment=.data two.o; cc -no-pie one.o two.o main.o",
    );
    shop.fails("unfuse split a.out -o out", 3, "no wrapper");
}

#[test]
fn files_that_cannot_be_handled_say_why() {
    let shop = objects("cc", ROOMY);
    shop.fails("ar rcT thin.a one.o; unfuse split thin.a -o out", 3, "thin archive");
    shop.fails("head -c 9000 one.o >cut.o; unfuse split cut.o -o out", 2, "cut short");
    shop.fails("unfuse split main.c -o out", 2, "not a cubin");
}

#[test]
fn a_damaged_program_is_an_error_or_is_split() {
    let shop = objects("cc", TIGHT);
    shop.run("cc -shared -Wl,--build-id one.o -o lib.so");
    let intact = shop.read("lib.so");
    let mut random = fastrand::Rng::with_seed(3);
    let mut errors = 0;
    for _ in 0..300 {
        let mut file = intact.clone();
        // The program headers and relocations are at the start, the other tables at the end.
        let near = random.usize(..2048);
        let at = if random.bool() { near } else { file.len() - 1 - near };
        file[at] ^= 1 << random.u32(..8);
        match unfuse::split(&file, &Default::default()) {
            Ok(split) => assert_eq!(ffma_count(&split.bytes), 0, "a flip at {at}"),
            Err(_) => errors += 1,
        }
    }
    assert!(errors > 0);
}
