//! Cuts PTX text into tokens, leaving out white space and comments.

use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A name, an opcode or a number.
    Word,
    /// A directive, modifier or type, with its dot. `fma.rn` is two tokens, as it is to ptxas.
    Dotted,
    /// With its quotes.
    Quoted,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a [u8],
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 } }
    }
}

fn continues_word(byte: &&u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// A string ends with its line at the latest, so that a stray quote cannot hide code.
fn quoted_len(text: &[u8]) -> usize {
    let mut len = 1;
    loop {
        match text[len..] {
            [] | [b'\n', ..] => return len,
            [b'"', ..] => return len + 1,
            [b'\\', b'"' | b'\\', ..] => len += 2,
            _ => len += 1,
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let start = self.at;
            let rest = &self.text[start..];
            let word_len = || 1 + rest[1..].iter().take_while(continues_word).count();
            let (class, len) = match rest {
                [] => return None,
                [0..=b' ', ..] => (None, 1),
                [b'/', b'/', ..] | [b'#', ..] => (None, memchr(b'\n', rest).unwrap_or(rest.len())),
                [b'/', b'*', comment @ ..] => {
                    (None, memmem::find(comment, b"*/").map_or(rest.len(), |end| end + 4))
                }
                [b'"', ..] => (Some(Class::Quoted), quoted_len(rest)),
                [b'.', ..] => (Some(Class::Dotted), word_len()),
                [first, ..] if *first == b'%' || continues_word(&first) => {
                    (Some(Class::Word), word_len())
                }
                _ => (Some(Class::Punctuation), 1),
            };
            self.at += len;
            if let Some(class) = class {
                return Some(Token { class, text: &rest[..len], start });
            }
        }
    }
}
