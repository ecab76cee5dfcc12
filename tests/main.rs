//! End-to-end tests: of the `shoal` binary, of the library, and of each pass on text IR.

mod filetests;
mod support;
