//! Control flow and dataflow of one code section.
