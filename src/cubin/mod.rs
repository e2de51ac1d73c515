//! Reads and writes cubins.
