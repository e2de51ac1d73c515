//! Reads as much of a PTX module's structure as splitting needs.

use std::iter::Peekable;

use rustc_hash::FxHashMap;

use super::arithmetic::Operation;
use super::lexer::{Class, Lexer, Token};
use super::{Definition, Function, Mention, Place, Ptx};
use crate::container::error::{PtxDamage, Result};

pub(super) fn parse(text: &[u8]) -> Result<Ptx<'_>> {
    let mut parser = Parser {
        text,
        tokens: Lexer::new(text).peekable(),
        by_name: FxHashMap::default(),
        functions: Vec::new(),
        operations: Vec::new(),
        places: Vec::new(),
        latest_places: FxHashMap::default(),
    };
    let (mut arch, mut is_debug, mut files, mut linkage) =
        (None, false, FxHashMap::default(), None);
    while let Some(token) = parser.tokens.next() {
        match token.text {
            b".target" if arch.is_none() => {
                arch = parser.word().and_then(|name| name.parse().ok());
                while parser.skip(b",") {
                    is_debug |= parser.word() == Some("debug");
                }
            }
            b".file" => files.extend(parser.file()),
            b".section" => parser.skip_section(),
            b".alias" => parser.alias(),
            b".entry" | b".func" => parser.function(linkage.unwrap_or(token), token)?,
            // A name in initialised data, such as a vtable.
            _ if let Some(function) = parser.device_function(token) => {
                parser.functions[function].is_address_taken = true
            }
            _ => {}
        }
        linkage = matches!(token.text, b".visible" | b".weak" | b".extern").then_some(token);
    }
    let arch = arch.ok_or(PtxDamage::NoTarget)?;
    let Parser { by_name, functions, operations, places, .. } = parser;
    Ok(Ptx { text, arch, is_debug, functions, operations, by_name, files, places })
}

struct Parser<'a> {
    text: &'a [u8],
    tokens: Peekable<Lexer<'a>>,
    /// PTX declares a function before any mention of it, so one pass finds every reference.
    by_name: FxHashMap<&'a [u8], usize>,
    functions: Vec<Function<'a>>,
    operations: Vec<Operation<'a>>,
    places: Vec<Place>,
    /// By file, line and column, which is how `inlined_at` names a place.
    latest_places: FxHashMap<[u32; 3], usize>,
}

impl<'a> Parser<'a> {
    fn skip(&mut self, text: &[u8]) -> bool {
        self.tokens.next_if(|token| token.text == text).is_some()
    }

    fn word(&mut self) -> Option<&'a str> {
        str::from_utf8(self.tokens.next_if(|token| token.class == Class::Word)?.text).ok()
    }

    fn number(&mut self) -> Option<u32> {
        let is_number = |token: &Token| token.text[0].is_ascii_digit();
        str::from_utf8(self.tokens.next_if(is_number)?.text).ok()?.parse().ok()
    }

    fn device_function(&self, token: Token) -> Option<usize> {
        let name = Some(token.text).filter(|name| token.class == Class::Word && name[0] != b'%');
        self.by_name.get(name?).copied().filter(|&index| !self.functions[index].is_kernel)
    }

    /// Debug data names functions, but calls none.
    fn skip_section(&mut self) {
        self.tokens.next_if(|name| name.class == Class::Dotted);
        if self.skip(b"{") {
            self.tokens.find(|token| token.text == b"}");
        }
    }

    fn file(&mut self) -> Option<(u32, &'a str)> {
        let index = self.number()?;
        let path = self.tokens.next_if(|token| token.class == Class::Quoted)?.text;
        Some((index, str::from_utf8(path).ok()?.trim_matches('"')))
    }

    /// An alias is as good as a pointer. The name that follows then counts as an address.
    fn alias(&mut self) {
        if let Some(alias) = self.tokens.next().and_then(|name| self.device_function(name)) {
            self.functions[alias].calls_pointers = true;
        }
    }

    /// Reads `1 4 5, function_name $L0, inlined_at 1 12 5`.
    fn place(&mut self) -> Option<usize> {
        let own = self.position()?;
        let mut inlined_at = None;
        while self.skip(b",") {
            if self.word() == Some("inlined_at") {
                let call = self.position()?;
                let known = self.latest_places.get(&call).copied();
                inlined_at = Some(known.unwrap_or_else(|| self.add_place(call, None)));
            } else if self.word().is_some() && self.skip(b"+") {
                self.number();
            }
        }
        Some(self.add_place(own, inlined_at))
    }

    fn position(&mut self) -> Option<[u32; 3]> {
        Some([self.number()?, self.number()?, self.number().unwrap_or(0)])
    }

    fn add_place(&mut self, position: [u32; 3], inlined_at: Option<usize>) -> usize {
        self.latest_places.insert(position, self.places.len());
        self.places.push(Place { file: position[0], line: position[1], inlined_at });
        self.places.len() - 1
    }

    /// Reads a declaration or a definition, from after `.entry` or `.func`.
    fn function(&mut self, first: Token, keyword: Token) -> Result<()> {
        let (mut name, mut parentheses, mut in_pragma) = (None, 0, false);
        let last = loop {
            let token = self.tokens.next().ok_or(PtxDamage::CutShort)?;
            match token.text {
                b"(" => parentheses += 1,
                b")" => parentheses -= 1,
                b".pragma" => in_pragma = true,
                b";" if in_pragma => in_pragma = false,
                b";" | b"{" => break token,
                _ if token.class == Class::Word && parentheses == 0 => name = name.or(Some(token)),
                _ => {}
            }
        };
        let name = name.ok_or(PtxDamage::NamelessFunction)?;
        let index = *self.by_name.entry(name.text).or_insert_with(|| {
            let name = str::from_utf8(name.text).unwrap_or_default();
            let is_kernel = keyword.text == b".entry";
            self.functions.push(Function { name, is_kernel, ..Function::default() });
            self.functions.len() - 1
        });
        if last.text == b";" {
            self.functions[index].declarations.push(first.start..last.end());
            return Ok(());
        }
        if self.functions[index].definition.is_some() {
            let name = self.functions[index].name;
            return Err(PtxDamage::DefinedTwice { function: name.into() }.into());
        }
        let first_operation = self.operations.len();
        let end = self.body(index)?.ok_or(PtxDamage::CutShort)?;
        let function = &mut self.functions[index];
        function.is_exported = first.text == b".visible";
        function.operations = first_operation..self.operations.len();
        function.definition = Some(Definition {
            whole: first.start..end,
            keyword: keyword.start,
            name_end: name.end(),
            brace: last.start,
        });
        Ok(())
    }

    /// Gives the end of the body, or `None` if the text ends first.
    fn body(&mut self, function: usize) -> Result<Option<usize>> {
        let (mut depth, mut place, mut guard) = (1, None, None);
        let (mut in_call, mut starts_statement) = (false, true);
        self.latest_places = FxHashMap::default();
        while let Some(token) = self.tokens.next() {
            let guard_start = guard.take().unwrap_or(token.start);
            let is_first = std::mem::replace(
                &mut starts_statement,
                matches!(token.text, b";" | b"{" | b"}" | b":" | b".loc"),
            );
            match token.text {
                b"{" => depth += 1,
                b"}" if depth == 1 => return Ok(Some(token.end())),
                b"}" => depth -= 1,
                b";" => in_call = false,
                b"call" => in_call = true,
                b"@" => {
                    self.skip(b"!");
                    self.tokens.next();
                    guard = Some(token.start);
                }
                b".loc" => place = self.place(),
                b".global" | b".const" if is_first => self.functions[function].has_own_data = true,
                b".callprototype" | b".calltargets" => {
                    self.functions[function].calls_pointers = true
                }
                _ if token.class == Class::Word => {
                    let guard = guard_start..token.start;
                    let tokens = &mut self.tokens;
                    if let Some(found) = Operation::parse(self.text, guard, token, place, tokens)? {
                        self.operations.push(found);
                        starts_statement = true;
                    } else if let Some(callee) = self.device_function(token) {
                        let is_call = std::mem::take(&mut in_call);
                        self.functions[callee].is_address_taken |= !is_call;
                        let mention = Mention { function: callee, end: token.end(), is_call };
                        self.functions[function].mentions.push(mention);
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
