//! Reads as much of a PTX module's structure as splitting needs.

use std::iter::Peekable;

use rustc_hash::FxHashMap;

use super::arithmetic::Operation;
use super::lexer::{Class, Lexer, Token};
use super::{Function, Located, Ptx};
use crate::error::{Error, Result};
use crate::isa::Arch;

pub(super) fn parse(text: &[u8]) -> Result<Ptx<'_>> {
    let mut parser = Parser {
        text,
        tokens: Lexer::new(text).peekable(),
        defined: FxHashMap::default(),
        functions: Vec::new(),
    };
    let (mut arch, mut files, mut in_tables) = (None, FxHashMap::default(), Vec::new());
    let mut is_exported = false;
    while let Some(token) = parser.tokens.next() {
        match token.text {
            b".target" if arch.is_none() => arch = parser.word().and_then(target),
            b".file" => files.extend(parser.file()),
            b".section" => parser.skip_section(),
            b".entry" | b".func" => parser.function(token.text == b".entry", is_exported)?,
            _ if token.class == Class::Word => in_tables.extend(parser.defined.get(token.text)),
            _ => {}
        }
        is_exported = token.text == b".visible";
    }
    let arch = arch.ok_or_else(|| Error::input("the PTX names no .target"))?;
    Ok(Ptx { text, arch, files, in_tables, functions: parser.functions })
}

fn target(name: &str) -> Option<Arch> {
    name.strip_prefix("compute_").unwrap_or(name).parse().ok()
}

struct Parser<'a> {
    text: &'a [u8],
    tokens: Peekable<Lexer<'a>>,
    /// PTX declares a function before any mention of it, so one pass finds every reference.
    defined: FxHashMap<&'a [u8], usize>,
    functions: Vec<Function<'a>>,
}

impl<'a> Parser<'a> {
    fn word(&mut self) -> Option<&'a str> {
        str::from_utf8(self.tokens.next_if(|token| token.class == Class::Word)?.text).ok()
    }

    fn number(&mut self) -> Option<u32> {
        self.word()?.parse().ok()
    }

    /// Debug data names functions, but calls none.
    fn skip_section(&mut self) {
        self.tokens.next_if(|name| name.class == Class::Dotted);
        if self.tokens.next_if(|token| token.text == b"{").is_some() {
            self.tokens.find(|token| token.text == b"}");
        }
    }

    fn file(&mut self) -> Option<(u32, &'a str)> {
        let index = self.number()?;
        let path = self.tokens.next_if(|token| token.class == Class::Quoted)?.text;
        Some((index, str::from_utf8(path).ok()?.trim_matches('"')))
    }

    /// Reads a declaration or a definition, from after `.entry` or `.func`.
    fn function(&mut self, is_kernel: bool, is_exported: bool) -> Result<()> {
        let cut_short = || Error::input("the PTX is cut short: it ends inside a function");
        let (mut name, mut parentheses, mut in_pragma) = (None, 0, false);
        let has_body = loop {
            let Token { class, text, .. } = self.tokens.next().ok_or_else(cut_short)?;
            match text {
                b"(" => parentheses += 1,
                b")" => parentheses -= 1,
                b".pragma" => in_pragma = true,
                b";" if in_pragma => in_pragma = false,
                b";" => break false,
                b"{" => break true,
                _ if class == Class::Word && parentheses == 0 => name = name.or(Some(text)),
                _ => {}
            }
        };
        let name = name.ok_or_else(|| Error::input("the PTX has a function without a name"))?;
        let index = *self.defined.entry(name).or_insert_with(|| {
            let name = str::from_utf8(name).unwrap_or_default();
            self.functions.push(Function { name, ..Function::default() });
            self.functions.len() - 1
        });
        if has_body {
            self.functions[index].has_body = true;
            self.functions[index].is_entry_point = is_kernel || is_exported;
            self.body(index)?.ok_or_else(cut_short)?;
        }
        Ok(())
    }

    /// Gives `None` if the text ends first.
    fn body(&mut self, function: usize) -> Result<Option<()>> {
        let (mut depth, mut source, mut guard) = (1, None, None);
        while let Some(token) = self.tokens.next() {
            let guard_start = guard.take().unwrap_or(token.start);
            match token.text {
                b"{" => depth += 1,
                b"}" if depth == 1 => return Ok(Some(())),
                b"}" => depth -= 1,
                b"@" => {
                    self.tokens.next_if(|token| token.text == b"!");
                    self.tokens.next();
                    guard = Some(token.start);
                }
                b".loc" => source = self.number().zip(self.number()),
                b".callprototype" | b".calltargets" => {
                    self.functions[function].calls_pointers = true
                }
                _ if token.class == Class::Word => {
                    let guard = guard_start..token.start;
                    let function = &mut self.functions[function];
                    match Operation::parse(self.text, guard, token, &mut self.tokens)? {
                        Some(operation) => function.operations.push(Located { operation, source }),
                        None if token.text.starts_with(b"%") => {}
                        None => function.mentions.extend(self.defined.get(token.text)),
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
