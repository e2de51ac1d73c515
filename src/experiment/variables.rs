//! `__constant__` and `__device__` variables: those that the user sets, and those that nobody did.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::UnsetVariable;
use super::error::{CompareError, LISTED, Result};
use crate::cubin::{Code, Cubin, RelocationKind, Variable};
use crate::isa::{Bank, Constant, Instr, Value};
use crate::launch::{Launch, Outcome, Symbol};
use crate::select::{Spellings, demangle, kernel_likeness};

/// Gives each symbol its mangled name, and a note for each that fills only part of its variable.
pub(super) fn resolve(symbols: &mut [Symbol], cubin: &Cubin) -> Result<Vec<String>> {
    let (mut notes, mut taken) = (Vec::new(), BTreeSet::new());
    for symbol in symbols {
        let variable = find(&symbol.name, cubin)?;
        let (name, given, size) = (&symbol.name, symbol.bytes().len(), variable.size());
        if given > size {
            return Err(CompareError::VariableTooSmall { name: name.clone(), size, given });
        }
        if !taken.insert(variable.symbol.id) {
            return Err(CompareError::RepeatedVariable { name: name.clone() });
        }
        if given < size {
            notes.push(format!("only the first {given} of the {size} bytes of `{name}` were set"));
        }
        symbol.name = variable.symbol.name.to_owned();
    }
    Ok(notes)
}

fn find<'a>(wanted: &str, cubin: &'a Cubin) -> Result<Variable<'a>> {
    // The compiler's own, such as the text of a `printf`, start so.
    let is_users = |variable: &Variable| !variable.symbol.name.starts_with(['$', '.']);
    let mut all: Vec<_> = cubin.variables().filter(is_users).collect();
    let glob = WildMatch::new(wanted);
    let exact = all.iter().filter(|v| v.symbol.name == wanted || source_name(v) == wanted);
    let mut matching: Vec<_> = exact.collect();
    if matching.is_empty() {
        matching.extend(all.iter().filter(|v| Spellings::of(v.symbol.name).matches(&glob)));
    }
    let (wanted, name) = (wanted.to_owned(), |variable: &Variable| variable.symbol.name.to_owned());
    Err(match matching[..] {
        [&one] => return Ok(one),
        [] => {
            let likeness = |variable: &Variable| kernel_likeness(&wanted, variable.symbol.name);
            all.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            CompareError::NoSuchVariable {
                wanted,
                nearest: all.iter().take(LISTED).map(name).collect(),
            }
        }
        _ => CompareError::SeveralVariables {
            wanted,
            names: matching.into_iter().take(LISTED).map(name).collect(),
        },
    })
}

fn source_name(variable: &Variable) -> String {
    demangle(variable.symbol.name)
}

/// The variables that the kernel read, and that hold only zeros before and after the run.
///
/// Without a trace, as on a GPU, it is the `__constant__` ones that its code could read.
pub(super) fn unset(
    cubin: &Cubin,
    launch: &Launch,
    outcome: &Outcome,
) -> Result<Vec<UnsetVariable>> {
    let is_zero = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
    let is_blank = |variable: &Variable| {
        let name = variable.symbol.name;
        is_zero(variable.initial_bytes())
            && !variable.is_relocated()
            && launch.symbols.iter().all(|symbol| symbol.name != name)
            && outcome.variables.get(name).is_none_or(|after| is_zero(after))
    };
    let blank: Vec<_> = cubin.variables().filter(is_blank).collect();
    let mut is_read: Vec<_> = (blank.iter())
        .map(|v| {
            outcome
                .completion
                .trace
                .as_ref()
                .is_some_and(|trace| trace.loaded.contains(v.symbol.name))
        })
        .collect();

    let target = cubin.target()?;
    let kernels = cubin.code().iter().filter(|code| code.name == launch.kernel);
    let graph = cubin.call_graph();
    let reached =
        kernels.flat_map(|kernel| graph.reached_from(kernel.id).into_iter().chain([kernel.id]));
    for code in reached.collect::<BTreeSet<_>>().into_iter().map(|id| &cubin.code()[id.index()]) {
        let ran = |index| {
            outcome.completion.trace.as_ref().is_none_or(|t| t.ran.holds(code.id.index(), index))
        };
        let operands = code.words().enumerate().filter(|&(index, _)| ran(index));
        let operands =
            operands.filter_map(|(_, word)| Instr::decode(word, target)).flat_map(|i| i.operands());
        let constants: Vec<_> = operands
            .filter_map(|operand| match operand.value {
                Value::Constant(constant) => Some((constant, operand.width)),
                _ => None,
            })
            .filter(|(constant, _)| constant.index.is_none() || outcome.completion.trace.is_none())
            .collect();
        for (variable, is_read) in blank.iter().zip(&mut is_read).filter(|(v, _)| v.is_constant()) {
            *is_read |= is_named_by(variable, &constants, code, cubin)
                || is_named_by_relocation(variable, code, cubin, ran);
        }
    }
    let read = blank.iter().zip(is_read).filter(|&(_, is_read)| is_read);
    Ok(read.map(|(v, _)| UnsetVariable { name: source_name(v), bytes: v.size() }).collect())
}

/// Each constant comes with its width in words. One with an index could be anywhere in its bank.
fn is_named_by(
    variable: &Variable,
    constants: &[(Constant, u8)],
    code: &Code,
    cubin: &Cubin,
) -> bool {
    let mut banks = cubin.constant_banks(code);
    let Some((bank, _)) = banks.find(|(_, section)| section.id == variable.section.id) else {
        return false;
    };
    let own = variable.range();
    constants.iter().any(|&(constant, words)| {
        let start = constant.offset as usize;
        let overlaps = start < own.end && own.start < start + 4 * usize::from(words);
        constant.bank == Bank::Numbered(bank) && (overlaps || constant.index.is_some())
    })
}

/// In an object, the linker has yet to fill in a constant's bank and offset.
fn is_named_by_relocation(
    variable: &Variable,
    code: &Code,
    cubin: &Cubin,
    ran: impl Fn(usize) -> bool,
) -> bool {
    cubin.section(code.section).relocations.iter().any(|relocation| {
        use RelocationKind as Kind;
        matches!(relocation.kind, Kind::CONST_FIELD19_40 | Kind::CONST_FIELD21_38)
            && relocation.symbol == variable.symbol.id
            && ran(relocation.instruction().index())
    })
}
