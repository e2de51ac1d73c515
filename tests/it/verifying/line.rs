//! One instruction, read and changed as its SASS text. Operands count from 0, as they are printed.

use std::fmt::Display;
use std::ops::Range;

use unfuse::sass::{self, Control, Reuse, Role, Target, Word};

pub const RZ: u64 = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Line {
    pub word: Word,
    pub target: &'static Target,
}

struct Statement {
    /// Empty, or such as `@!P0`.
    guard: String,
    /// With its modifiers.
    mnemonic: String,
    operands: Vec<String>,
}

impl Line {
    /// `None` if the word is no instruction. A branch names its target from its own place.
    pub fn text(self) -> Option<String> {
        sass::text(self.word, self.target)
    }

    fn statement(self) -> Statement {
        let text = self.text().expect("the word is an instruction");
        let (guard, rest) =
            text.split_once(' ').filter(|_| text.starts_with('@')).unwrap_or(("", &text));
        let (mnemonic, operands) = rest.split_once(' ').unwrap_or((rest, ""));
        let operands = operands.split(", ").filter(|operand| !operand.is_empty());
        Statement {
            guard: guard.into(),
            mnemonic: mnemonic.into(),
            operands: operands.map(String::from).collect(),
        }
    }

    /// Another instruction, with this one's control fields unless `text` has its own.
    #[track_caller]
    pub fn replaced(self, text: &str) -> Self {
        match sass::assemble(text, self.target, Some(self.word)) {
            Ok(word) => Self { word, ..self },
            Err(error) => panic!("{text}: {error}"),
        }
    }

    fn edited(self, edit: impl FnOnce(&mut Statement)) -> Self {
        let mut statement = self.statement();
        edit(&mut statement);
        let Statement { guard, mnemonic, operands } = statement;
        self.replaced(&format!("{guard} {mnemonic} {}", operands.join(", ")))
    }

    /// Whether its mnemonic starts so, as `CALL.REL.NOINC` does with `CALL` and `CALL.REL`.
    pub fn is(self, name: &str) -> bool {
        let mnemonic = self.statement().mnemonic;
        mnemonic.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub fn guard(self) -> String {
        self.statement().guard
    }

    pub fn with_guard(self, guard: &str) -> Self {
        self.edited(|statement| statement.guard = guard.into())
    }

    /// Empty if it has no such operand.
    pub fn operand(self, position: usize) -> String {
        self.statement().operands.get(position).cloned().unwrap_or_default()
    }

    /// Replaces an operand, or adds one at the end.
    pub fn with_operand(self, position: usize, text: impl Display) -> Self {
        self.edited(|Statement { operands, .. }| {
            operands.splice(position..operands.len().min(position + 1), [text.to_string()]);
        })
    }

    /// The number of the general register in an operand.
    pub fn register(self, position: usize) -> Option<u64> {
        let operand = self.operand(position);
        Some(operand[register_in(&operand)?].parse().unwrap_or(RZ))
    }

    /// The operand keeps its signs and the rest.
    pub fn with_register(self, position: usize, number: u64) -> Self {
        let mut operand = self.operand(position);
        let name = if number == RZ { "Z".into() } else { number.to_string() };
        operand.replace_range(register_in(&operand).expect("it has a register"), &name);
        self.with_operand(position, operand)
    }

    pub fn with_next_register(self, position: usize) -> Self {
        self.with_register(position, (self.register(position).unwrap() + 1) % (RZ + 1))
    }

    /// The integer that it ends in: an immediate, or a branch's target.
    pub fn number(self) -> Option<i64> {
        let last = self.statement().operands.pop()?;
        last_number(&last).filter(|(place, _)| place.end == last.len()).map(|(_, number)| number)
    }

    pub fn with_number(self, number: i64) -> Self {
        self.number_plus(number - self.number().unwrap())
    }

    pub fn number_plus(self, by: i64) -> Self {
        self.operand_plus(self.statement().operands.len() - 1, by)
    }

    /// Adds to an integer, or to the offset of an address or a constant.
    pub fn operand_plus(self, position: usize, by: i64) -> Self {
        let mut operand = self.operand(position);
        match last_number(&operand) {
            Some((place, number)) => operand.replace_range(place, &(number + by).to_string()),
            None => operand = format!("{}+{by}]", operand.strip_suffix(']').unwrap()),
        }
        self.with_operand(position, operand)
    }

    pub fn negated(self, position: usize) -> Self {
        let operand = self.operand(position);
        self.with_operand(
            position,
            operand.strip_prefix('-').map_or(format!("-{operand}"), Into::into),
        )
    }

    /// A mark is a modifier such as `.SAT`, or the `-` or `|` of the first source.
    pub fn has(self, mark: &str) -> bool {
        match mark.strip_prefix('.') {
            Some(modifier) => self.statement().mnemonic.split('.').any(|own| own == modifier),
            None => self.operand(1).contains(mark),
        }
    }

    pub fn with(self, mark: &str) -> Self {
        if self.has(mark) { self } else { self.toggled(mark) }
    }

    pub fn toggled(self, mark: &str) -> Self {
        match (mark, self.has(mark)) {
            ("-", _) => self.negated(1),
            ("|", true) => self.with_operand(1, self.operand(1).replace('|', "")),
            ("|", false) => {
                let mut operand = self.operand(1);
                let number = register_in(&operand).unwrap();
                operand.insert(number.end, '|');
                operand.insert(number.start - 1, '|');
                self.with_operand(1, operand)
            }
            (_, true) => self.edited(|own| own.mnemonic = own.mnemonic.replacen(mark, "", 1)),
            // Only one place among the modifiers is right.
            (_, false) => {
                let text = self.text().unwrap() + " ";
                let mut places = text.match_indices(['.', ' ']).map(|(at, _)| text.split_at(at));
                let word = places.find_map(|(before, after)| {
                    sass::assemble(&[before, mark, after].concat(), self.target, Some(self.word))
                        .ok()
                });
                Self { word: word.unwrap_or_else(|| panic!("{text}takes no {mark}")), ..self }
            }
        }
    }

    pub fn control(self) -> Control {
        self.word.control()
    }

    pub fn with_control(self, control: Control) -> Self {
        Self { word: self.word.with_control(control), ..self }
    }

    /// With other control fields, such as `B-:W5`. The rest stay.
    pub fn controlled(self, fields: &str) -> Self {
        self.replaced(&format!("[{fields}] {}", self.text().unwrap()))
    }

    /// Stalls for so long and yields, with nothing kept for reuse.
    pub fn stalling(self, stall: u8) -> Self {
        self.with_control(Control { stall, yields: true, reuse: Reuse::NONE, ..self.control() })
    }

    /// With the reuse flag of `role` alone, whether or not it has an operand in that role.
    pub fn reusing(self, role: Role) -> Self {
        self.with_control(Control { reuse: Reuse::NONE.with(role, true), ..self.control() })
    }
}

/// Where the `2` of `R2` or the `Z` of `RZ` lies.
fn register_in(operand: &str) -> Option<Range<usize>> {
    let mut starts = operand.match_indices('R').filter(|&(at, _)| !operand[..at].ends_with('U'));
    starts.find_map(|(at, _)| {
        let digits = operand[at + 1..].chars().take_while(|&c| c.is_ascii_digit() || c == 'Z');
        Some(at + 1..at + 1 + digits.count()).filter(|place| !place.is_empty())
    })
}

fn last_number(operand: &str) -> Option<(Range<usize>, i64)> {
    let start = operand.rfind("0x")?;
    let end = start + 2 + operand[start + 2..].chars().take_while(char::is_ascii_hexdigit).count();
    let size = i64::from_str_radix(&operand[start + 2..end], 16).ok()?;
    Some(if operand[..start].ends_with('-') { (start - 1..end, -size) } else { (start..end, size) })
}
