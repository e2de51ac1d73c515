//! Which sites the user means.
