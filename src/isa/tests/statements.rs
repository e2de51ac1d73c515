//! Compiles `cubins/isa/statements.txt`, whose header explains its notation.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::nvdisasm;
use crate::isa::{Arch, Word};

/// Every word of the kernels for `arch`.
pub fn words(arch: Arch, optimisation: &str) -> Vec<Word> {
    let file = String::from_utf8(crate::files::fixture("isa/statements.txt")).unwrap();
    let mut applies = false;
    let mut module = String::from(".global .texref picture;\n.global .surfref surface;\n");
    let mut count = 0;
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(targets) = line.strip_prefix("= ") {
            applies = targets.split(' ').any(|name| {
                let named: Arch = name.parse().unwrap();
                named == arch || name.parse().is_ok_and(|least: u16| arch.number() >= least)
            });
        } else if applies {
            for statement in alternatives(line) {
                module += &kernel(count, &with_ranges(&statement.replace('~', "|")));
                count += 1;
            }
        }
    }
    super::words_in(&nvdisasm::compile(arch, optimisation, &module))
}

fn alternatives(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('(') else { return vec![line.to_owned()] };
    let (choices, after) = rest.split_once(')').unwrap();
    let choose = |choice: &str| match choice.split_once('@') {
        Some((here, later)) => format!("{before}{here}{}", after.replace('$', later)),
        None => format!("{before}{choice}{after}"),
    };
    choices.split('|').flat_map(|choice| alternatives(&choose(choice))).collect()
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

fn with_ranges(statement: &str) -> String {
    let Some((before, after)) = statement.split_once("..") else { return statement.to_owned() };
    let (_, name) = before.rsplit_once('%').unwrap();
    let (kind, first) = (&name[..1], leading_number(&name[1..]).unwrap().0);
    let (last, after) = leading_number(after).unwrap();
    let further: String = (first + 1..=last).map(|number| format!(", %{kind}{number}")).collect();
    with_ranges(&format!("{before}{further}{after}"))
}

fn kernel(number: usize, statement: &str) -> String {
    let registers: BTreeSet<(&str, u32)> = (statement.split('%').skip(1))
        .filter_map(|name| Some((&name[..1], leading_number(&name[1..])?.0)))
        .collect();
    let (mut before, mut after) = (String::new(), String::new());
    for (place, (kind, number)) in registers.into_iter().enumerate() {
        let (name, offset) = (format!("%{kind}{number}"), 16 * place);
        let size = match kind {
            "p" => {
                writeln!(
                    before,
                    ".reg .pred {name}; ld.global.b32 t, [own+{offset}]; setp.ne.b32 {name}, t, 0;"
                )
                .unwrap();
                writeln!(after, "@{name} st.global.b32 [own+{offset}], 1;").unwrap();
                continue;
            }
            "h" => 16,
            "r" | "u" => 32,
            "l" | "w" => 64,
            _ => 128,
        };
        writeln!(before, ".reg .b{size} {name};").unwrap();
        if matches!(kind, "u" | "w") {
            writeln!(before, "ld.param.b{size} {name}, [shared+{offset}];").unwrap();
        } else {
            writeln!(before, "ld.global.b{size} {name}, [own+{offset}];").unwrap();
            writeln!(after, "st.global.b{size} [own+{offset}], {name};").unwrap();
        }
    }
    format!(
        ".entry k{number}(.param .u64 data, .param .align 16 .b8 shared[512]) {{
        .reg .b32 t; .reg .b64 own;
        ld.param.u64 own, [data]; mov.u32 t, %tid.x; mad.wide.u32 own, t, 512, own;
        {before}{statement}\n{after}}}\n"
    )
}
