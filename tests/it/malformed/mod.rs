//! Tests of malformed.
