//! The back end's tests. They start from IR text.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)] // They run the code that they compile.

mod allocation;
mod c_structs;
mod calls;
mod code;
mod layout;
mod levels;
mod memory;
mod objects;
mod operations;
mod scale;
mod threads;
mod vectors;

use expect_test::Expect;
use shoal_codegen_x86::{Cpu, LoadOptions, Loaded, Options, Program, Trap, compile_module};
use shoal_ir_graph::{Module, Report, Stage, text, verify};

/// Parses `source`, and schedules and fixes the functions that are still floating.
fn fixed(source: &str) -> Module {
    let mut module = text::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let (graphs, symbols) = module.graphs_mut();
    for (_, graph) in graphs.into_iter().filter(|(_, graph)| graph.stage() == Stage::Floating) {
        shoal_opt_gcm::gcm(graph, symbols, &mut Report::default());
        shoal_opt_cond_elim::fix_reads(graph);
    }
    verify(&module).unwrap();
    module
}

fn checked() -> Options {
    Options::default().checked(true)
}

/// Each way to compile.
fn all_options() -> [Options; 4] {
    [checked(), checked().fast(true), checked().ion(true), checked().cpu(Cpu::native())]
}

fn link<'a>(module: &'a Module, options: &Options) -> Program<'a> {
    Program::link(module, compile_module(module, options).unwrap()).unwrap()
}

struct Native<'a> {
    module: &'a Module,
    loaded: Loaded,
}

impl<'a> Native<'a> {
    fn new(module: &'a Module, options: &Options) -> Self {
        Self::with(module, options, LoadOptions::default())
    }

    fn with(module: &'a Module, options: &Options, imports: LoadOptions) -> Self {
        Self { module, loaded: unsafe { link(module, options).load(&imports.stack_bytes(16 << 20)) }.unwrap() }
    }

    fn call(&mut self, name: &str, arguments: &[i64]) -> Result<Option<i64>, Trap> {
        unsafe { self.loaded.call(self.module.find_function(name).unwrap(), arguments) }
    }

    fn value(&mut self, name: &str, arguments: &[i64]) -> i64 {
        self.call(name, arguments).unwrap().unwrap()
    }
}

fn check_listing(source: &str, expected: Expect) {
    expected.assert_eq(&link(&fixed(source), &checked()).assembly(|_| None));
}
