//! The text of the files in `signatures/`, which `LEGEND` explains.

use super::graph::Magnitude;
use super::operation::Operation;
use super::signature::{
    Evidence, InputPattern, Label, OF_A_CONSTANT, SignatureStep, Signatures, StepId,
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
    let (mut names, mut steps, mut label) = (vec![OF_A_CONSTANT.to_owned()], Vec::new(), Label(0));
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(name) => label = Label::of(name, &mut names),
            None => steps.push(parse_step(line, label, &steps).expect(line)),
        }
    }
    Signatures::new(names, steps)
}

fn parse_step(line: &str, label: Label, earlier: &[SignatureStep]) -> Option<SignatureStep> {
    let mut words = line.split_ascii_whitespace();
    let (number, evidence, operation) = (words.next()?, words.next()?, words.next()?);
    let (evidence, _) = ROLES.into_iter().find(|&(_, mark)| mark == evidence)?;
    let operation = Operation::named(operation)?;
    let mut inputs = [InputPattern::Any, InputPattern::Any, InputPattern::Any];
    for (input, word) in inputs.iter_mut().zip(words) {
        *input = parse_pattern(word, operation)?;
    }
    (number.parse() == Ok(earlier.len())).then(|| SignatureStep {
        evidence,
        ..SignatureStep::new(operation, inputs, label, earlier)
    })
}

fn parse_pattern(word: &str, operation: Operation) -> Option<InputPattern> {
    Some(match word {
        "_" => InputPattern::Any,
        "bits" => InputPattern::Bits,
        "folded" => InputPattern::Folded,
        _ if let Some(list) = word.strip_prefix('@') => {
            let numbers = list.strip_suffix('+').unwrap_or(list).split(',');
            let steps = numbers.map(|number| number.parse().ok().map(StepId));
            InputPattern::From {
                steps: steps.collect::<Option<_>>()?,
                is_open: list.ends_with('+'),
            }
        }
        _ if operation.is_double() => InputPattern::Constant(Magnitude::of(word.parse().ok()?)),
        _ => InputPattern::Constant(Magnitude::of(word.parse::<f32>().ok()?.into())),
    })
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
