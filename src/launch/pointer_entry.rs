//! Pointers as launch files write them, with names in place of indices.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;
use toml::Value as Toml;

use super::error::{LaunchError, PointerError, Result};
use super::file::count;
use super::{Holder, Launch, Pointer};

/// It has one of `arg`, `allocation` and `symbol`, and displays as an inline table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table like { arg = 0, at = 8, to = \"x\" }")]
pub(super) struct PointerEntry {
    arg: Option<usize>,
    allocation: Option<String>,
    symbol: Option<String>,
    #[serde(default, deserialize_with = "count")]
    at: usize,
    to: String,
    #[serde(default, deserialize_with = "count")]
    offset: usize,
}

impl PointerEntry {
    /// The pointer has been checked.
    pub fn of(pointer: &Pointer, launch: &Launch) -> Self {
        let &Pointer { holder, at, target, offset } = pointer;
        let name = |n: usize| launch.allocations[n].name.clone();
        let entry = Self { at, to: name(target), offset, ..Self::default() };
        match holder {
            Holder::Argument(n) => Self { arg: Some(n), ..entry },
            Holder::Allocation(n) => Self { allocation: Some(name(n)), ..entry },
            Holder::Symbol(n) => Self { symbol: Some(launch.symbols[n].name.clone()), ..entry },
        }
    }

    /// Looks their names up in `launch`.
    pub fn resolve_all(entries: &[Self], launch: &Launch) -> Result<Vec<Pointer>> {
        let allocations = launch.allocations.iter().map(|own| own.name.as_str()).zip(0..).collect();
        let symbols = launch.symbols.iter().map(|own| own.name.as_str()).zip(0..).collect();
        let pointers = entries.iter().enumerate().map(|(index, entry)| {
            let pointer = entry.resolve(&allocations, &symbols);
            pointer.map_err(|error| LaunchError::Pointer { index, error })
        });
        pointers.collect()
    }

    fn resolve(
        &self,
        allocations: &HashMap<&str, usize>,
        symbols: &HashMap<&str, usize>,
    ) -> Result<Pointer, PointerError> {
        let allocation = |name: &str| {
            let index = allocations.get(name).copied();
            index.ok_or_else(|| PointerError::UnknownAllocation { name: name.into() })
        };
        let holder = match (self.arg, self.allocation.as_deref(), self.symbol.as_deref()) {
            (Some(position), None, None) => Holder::Argument(position),
            (None, Some(name), None) => Holder::Allocation(allocation(name)?),
            (None, None, Some(name)) => match symbols.get(name) {
                Some(&index) => Holder::Symbol(index),
                None => return Err(PointerError::UnknownSymbol { name: name.into() }),
            },
            _ => return Err(PointerError::NotOneHolder),
        };
        Ok(Pointer::new(holder, self.at, allocation(&self.to)?, self.offset))
    }
}

impl fmt::Display for PointerEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |name: &String| Toml::from(name.as_str());
        f.write_str("{ ")?;
        self.arg.iter().try_for_each(|position| write!(f, "arg = {position}"))?;
        self.allocation.iter().try_for_each(|name| write!(f, "allocation = {}", quoted(name)))?;
        self.symbol.iter().try_for_each(|name| write!(f, "symbol = {}", quoted(name)))?;
        write!(f, ", at = {}, to = {}", self.at, quoted(&self.to))?;
        if self.offset > 0 {
            write!(f, ", offset = {}", self.offset)?;
        }
        f.write_str(" }")
    }
}
