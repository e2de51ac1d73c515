//! Tests of maths.
