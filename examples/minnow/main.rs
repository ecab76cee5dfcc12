//! Minnow: a small dynamic language, compiled by shoal. `docs/tutorial.md` walks through it.
//!
//! `cargo run --release --example minnow` starts the REPL, and `... -- FILE` runs a program.

mod compile;
mod emit;
mod reader;
mod runtime;
#[cfg(test)]
mod tests;

use std::cell::UnsafeCell;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use shoal::Compiler;
use shoal::codegen::{Jit, LoadOptions, Loaded, Trap};

use compile::Outcome;
use reader::{Form, Place};
use runtime::{FAULTS, Heap, NIL, Value};

/// The words that may be allocated between collections, at the least.
const ROOM: usize = 1 << 17;

fn main() -> ExitCode {
    let mut minnow = Minnow::new(Compiler::default(), ROOM);
    let outcome = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read_to_string(path).map_err(Into::into).and_then(|text| minnow.run(&text).map(drop)),
        None => repl(&mut minnow),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn repl(minnow: &mut Minnow) -> Outcome<()> {
    let mut text = String::new();
    loop {
        if io::stdin().is_terminal() {
            eprint!("{}", if text.is_empty() { "> " } else { "  " });
        }
        let has_ended = io::stdin().read_line(&mut text)? == 0;
        if has_ended || !reader::is_unfinished(&text) {
            match minnow.run(&std::mem::take(&mut text)) {
                Ok(shown) => shown.into_iter().for_each(|shown| println!("{shown}")),
                Err(error) => eprintln!("error: {error}"),
            }
        }
        if has_ended {
            return Ok(());
        }
    }
}

struct Minnow {
    compiler: Compiler<'static>,
    jit: Jit,
    /// Compiled code holds its address, and changes it.
    heap: Box<UnsafeCell<Heap>>,
    globals: Vec<String>,
    /// A closure may outlive the form that made it, so every module stays loaded.
    modules: Vec<Loaded>,
}

impl Minnow {
    fn new(compiler: Compiler<'static>, room: usize) -> Self {
        let heap = Box::new(UnsafeCell::new(Heap::new(room)));
        Self { compiler, jit: Jit::new(), heap, globals: Vec::new(), modules: Vec::new() }
    }

    /// Evaluates each form, and shows the last one's value unless that is `()`.
    fn run(&mut self, text: &str) -> Outcome<Option<String>> {
        let last = reader::read(text)?.iter().try_fold(NIL, |_, form| self.evaluate(form))?;
        Ok((last != NIL).then(|| last.to_string()))
    }

    /// The value is good until the next collection.
    #[allow(unsafe_code)]
    fn evaluate(&mut self, form: &Form<'_>) -> Outcome<Value> {
        let (mut module, entry) = compile::compile(form, &mut self.globals)?;
        let imports = LoadOptions::default()
            .symbol("heap", self.heap.get() as *const ())
            .symbol("allocate", runtime::allocate as *const ())
            .symbol("calculate", runtime::calculate as *const ())
            .symbol("print", runtime::print as *const ());
        // SAFETY: no library is named, so loading runs no code.
        let loaded = unsafe { self.jit.load(&self.compiler.compile(&mut module)?, &imports) }?;
        // SAFETY: the imports are as `emit` declares them, and the code tests each tag before it follows an address.
        let result = unsafe { loaded.call(entry, &[]) };
        self.modules.push(loaded);
        Ok(result.map_err(explain)?.map_or(NIL, Value))
    }
}

fn explain(trap: Trap) -> String {
    let message = trap.code().map_or(trap.cause().message(), |code| FAULTS[code as usize]);
    let place = Place { line: trap.position().line(), column: trap.position().column() };
    if trap.position().is_known() { place.error(message) } else { message.to_owned() }
}
