//! The text of the files in `signatures/`, which `LEGEND` explains.

use super::graph::Magnitude;
use super::operation::Operation;
use super::signature::{
    Evidence, InputPattern, Label, OF_A_CONSTANT, SignatureStep, Signatures, StepId, StepList,
};

#[cfg(test)]
const LEGEND: &str = "\
# Made by cubins/math/build. Each line is a step of the function in brackets above it:
#   NUMBER ROLE OPERATION INPUT...
# Roles:  .  could be the user's     !  conclusive     ?  conclusive beside a slow path
#         *  an anchor, known by its constants alone
# Inputs: 0.5  that constant, of either sign     folded  any constant     _  anything
#         bits  made by integer operations       @3,7  the result of step 3 or 7
#         @3,7+  the same, where other values flow in too
";

const ROLES: [(Evidence, &str); 4] = [
    (Evidence::Tentative, "."),
    (Evidence::Conclusive, "!"),
    (Evidence::Bypassed, "?"),
    (Evidence::Anchor, "*"),
];

/// Panics on a damaged file, which is part of the program and no input.
pub fn parse(text: &str) -> Signatures {
    let ends = || memchr::memchr_iter(b'\n', text.as_bytes());
    let (mut names, mut label) = (vec![OF_A_CONSTANT.to_owned()], Label(0));
    let (mut steps, mut start) = (Vec::with_capacity(ends().count()), 0);
    for end in ends() {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        match line.as_bytes() {
            [b'#', ..] => {}
            [b'[', .., b']'] => label = Label::of(&line[1..line.len() - 1], &mut names),
            _ => steps.push(parse_step(line, label, &steps).expect(line)),
        }
    }
    Signatures::new(names, steps)
}

fn parse_step(line: &str, label: Label, earlier: &[SignatureStep]) -> Option<SignatureStep> {
    let mut words = line.as_bytes().split(|&byte| byte == b' ');
    let (number, evidence, operation) = (words.next()?, words.next()?, words.next()?);
    let (evidence, _) = ROLES.into_iter().find(|&(_, mark)| mark.as_bytes() == evidence)?;
    let operation = Operation::named(operation)?;
    let mut inputs = [InputPattern::Any, InputPattern::Any, InputPattern::Any];
    for (input, word) in inputs.iter_mut().zip(words) {
        *input = parse_pattern(word, operation)?;
    }
    (step_id(number) == Some(StepId(earlier.len() as u16))).then(|| SignatureStep {
        evidence,
        ..SignatureStep::new(operation, inputs, label, earlier)
    })
}

fn parse_pattern(word: &[u8], operation: Operation) -> Option<InputPattern> {
    Some(match word {
        b"_" => InputPattern::Any,
        b"bits" => InputPattern::Bits,
        b"folded" => InputPattern::Folded,
        [b'@', list @ ..] => {
            let mut steps = StepList::new();
            for number in list.strip_suffix(b"+").unwrap_or(list).split(|&byte| byte == b',') {
                steps.push(step_id(number)?);
            }
            InputPattern::From { steps, is_open: list.ends_with(b"+") }
        }
        _ => InputPattern::Constant(Magnitude::of(match str::from_utf8(word).ok()? {
            number if operation.is_double() => number.parse().ok()?,
            number => number.parse::<f32>().ok()?.into(),
        })),
    })
}

fn step_id(digits: &[u8]) -> Option<StepId> {
    str::from_utf8(digits).ok()?.parse().ok().map(StepId)
}

#[cfg(test)]
pub fn print(names: &[String], steps: &[SignatureStep]) -> String {
    let (mut text, mut label) = (LEGEND.to_owned(), None);
    for (number, step) in steps.iter().enumerate() {
        if label.replace(step.label) != Some(step.label) {
            text += &format!("[{}]\n", names[usize::from(step.label.0)]);
        }
        let (_, evidence) =
            ROLES.into_iter().find(|&(evidence, _)| evidence == step.evidence).unwrap();
        let inputs = step.inputs[..step.operation.roles().len()].iter().map(|input| match input {
            InputPattern::Any => "_".to_owned(),
            InputPattern::Bits => "bits".to_owned(),
            InputPattern::Folded => "folded".to_owned(),
            InputPattern::Constant(c) if step.operation.is_double() => format!("{:?}", c.value()),
            InputPattern::Constant(c) => format!("{:?}", c.value() as f32),
            InputPattern::From { steps, is_open } => {
                let numbers: Vec<_> = steps.iter().map(|step| step.0.to_string()).collect();
                format!("@{}{}", numbers.join(","), if *is_open { "+" } else { "" })
            }
        });
        let inputs: Vec<_> = inputs.collect();
        text += &format!("{number} {evidence} {} {}\n", step.operation, inputs.join(" "));
    }
    text
}
