//! End-to-end tests: of the `shoal` binary, of the library, and of each pass on text IR.

mod cli;
mod cli_failures;
mod debugging;
mod explore;
mod filetests;
mod heap;
mod heptagon;
mod kernels;
mod large_inputs;
mod library;
mod manual;
mod ninja;
mod pipeline;
mod released;
mod scale;
mod simple_examples;
mod simple_failures;
mod simple_library;
mod support;
mod wasi;
mod wasm_commands;
