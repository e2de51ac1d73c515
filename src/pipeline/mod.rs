//! Whole jobs on whole files: unpack, select, rewrite, verify, repack.
