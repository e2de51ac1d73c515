//! Brings what a cubin records about its code up to date.
