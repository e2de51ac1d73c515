//! Splits the chosen sites of a cubin.

mod fixup;
mod offset_map;
