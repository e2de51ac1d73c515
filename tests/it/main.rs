//! Tests through the public interface and the command: one binary, a module for each promise.

mod cli;
mod compare;
mod containers;
mod files;
mod libraries;
mod malformed;
mod maths;
mod programs;
mod project;
mod rewriting;
mod verifying;
