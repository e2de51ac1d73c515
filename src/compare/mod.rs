//! How much, and where, splitting changes a kernel's results.
