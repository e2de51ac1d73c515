//! The verifier passes what is right, and names each kind of damage to it.

mod accepts;
mod case;
mod flow;
mod hazards;
mod idioms;
mod line;
mod metadata;
mod sweep;
mod values;
