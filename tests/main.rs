//! End-to-end tests: of the `shoal` binary, of the library, and of each pass on text IR.

mod filetests;
mod simple_examples;
mod simple_library;
mod support;
