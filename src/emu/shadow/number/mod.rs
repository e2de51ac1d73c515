//! Numbers of higher precision, and the maths library's functions of them.

mod elementary;
mod extended;
mod function;
mod special;

pub use extended::Extended;
pub use function::{Family, Function};

#[cfg(test)]
mod tests;
