//! The memory that is compared: a launch's buffers and allocations, and the `__device__` variables.

use crate::cubin::{Cubin, Variable};
use crate::launch::{Argument, Buffer, Element, Launch, Number, Outcome};

pub(super) struct Array {
    /// The parameter's position. Allocations and then variables are numbered on from the last.
    pub position: usize,
    pub home: Home,
    pub before: Buffer,
}

pub(super) enum Home {
    /// Its index among the launch's buffers.
    Buffer(usize),
    /// The same, and its name.
    Allocation(usize, String),
    /// Its mangled name.
    Variable(String),
}

impl Array {
    /// `outcome` shows which variables the device gives back.
    pub fn all(launch: &Launch, cubin: &Cubin, outcome: &Outcome) -> Vec<Self> {
        let buffers = launch.buffers().enumerate().map(|(index, (position, buffer))| Self {
            position,
            home: launch
                .allocation_at(position)
                .map_or(Home::Buffer(index), |own| Home::Allocation(index, own.name.clone())),
            before: buffer.clone(),
        });
        // An address of code moves with the code, and is no result.
        let variables = cubin.variables().filter(|variable| {
            let after = outcome.variables.get(variable.symbol.name);
            after.is_some_and(|bytes| bytes.len() == variable.size()) && !variable.is_relocated()
        });
        let positions = launch.args.len() + launch.allocations.len()..;
        let variables = variables.zip(positions).map(|(variable, position)| Self {
            position,
            home: Home::Variable(variable.symbol.name.to_owned()),
            before: content_before(variable, launch),
        });
        buffers.chain(variables).collect()
    }

    pub fn element(&self) -> Element {
        self.before.element()
    }

    pub fn after<'a>(&'a self, outcome: &'a Outcome) -> &'a [u8] {
        match &self.home {
            Home::Buffer(index) | Home::Allocation(index, _) => &outcome.buffers[*index].bytes,
            Home::Variable(name) => (outcome.variables.get(name).map(Vec::as_slice))
                .filter(|bytes| bytes.len() == self.before.bytes().len())
                .unwrap_or(self.before.bytes()),
        }
    }

    pub fn is_written(&self, outcome: &Outcome) -> bool {
        !crate::bulk::are_same(self.after(outcome), self.before.bytes())
    }

    pub fn differences<'a>(
        &'a self,
        a: &'a Outcome,
        b: &'a Outcome,
    ) -> impl Iterator<Item = (usize, Number, Number)> + 'a {
        self.element().differences(self.after(a), self.after(b))
    }
}

/// A cubin records no types, so a variable is plain words unless the launch gave it typed content.
fn content_before(variable: Variable, launch: &Launch) -> Buffer {
    let mut bytes = variable.initial_bytes().to_vec();
    bytes.resize(variable.size(), 0);
    let given = launch.symbols.iter().find(|symbol| symbol.name == variable.symbol.name);
    let mut typed = None;
    if let Some(symbol) = given {
        bytes[..symbol.bytes().len()].copy_from_slice(symbol.bytes());
        typed = match &symbol.content {
            Argument::Buffer(buffer) => Some(buffer.element()),
            Argument::Value(value) => value.element(),
        };
    }
    let fits = |element: &Element| bytes.len().is_multiple_of(element.size());
    let element = typed.into_iter().chain([Element::U32]).find(fits).unwrap_or(Element::U8);
    Buffer::shaped(element, vec![bytes.len() / element.size()], bytes)
}
