//! Keeps the user's text from steering a terminal.

use std::fmt::Display;

/// A name, path or line from the user's files, with what a terminal would act on spelled out.
pub fn printable(text: impl Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        match is_for_terminal(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// The C0 and C1 controls, DEL, and what reorders or breaks a line of text.
fn is_for_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
