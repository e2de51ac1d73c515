//! What to run a kernel with.
