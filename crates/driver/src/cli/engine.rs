//! The two ways to run a module: as machine code in this process, or on the interpreter.
#![allow(unsafe_code)] // The user's program is loaded and called here. Asking to run it is vouching for it.

use std::mem::ManuallyDrop;

use shoal::ir::{Backtrace, FuncId, Module, Position, Symbols, TrapCause};
use shoal_ir_eval::{Imports, Interpreter};

use crate::args::Program;
use crate::failure::{Failure, Outcome};
use crate::session::{Lower, Session};
use crate::{libraries, memory, signals};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Native { perf_map: bool, debug: bool },
    Interpreted { fuel: Option<u64> },
}

/// Calls a function of the loaded module. Addresses are the host's.
pub(crate) type Call<'a> = &'a mut dyn FnMut(FuncId, &[i64]) -> Outcome<Option<i64>>;

/// Compiles and loads the module that `lower` gives, and lets `work` call it. `work` is also given its declarations.
///
/// The program stays loaded until the process ends, since its threads and exit handlers may still run.
pub(crate) fn with_loaded<T>(
    kind: Kind,
    mut session: Session<'_>,
    program: &Program,
    lower: Lower<'_>,
    work: impl FnOnce(&Module, Call<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let fuel = match kind {
        Kind::Native { perf_map, debug } => return native(session, program, perf_map, debug, lower, work),
        Kind::Interpreted { fuel } => fuel,
    };
    let module = session.transform(lower, session.compiler(), |compiler, module| compiler.optimize(module))?;
    let mut imports = Imports::new();
    for (name, address) in libraries::addresses(&module, program)? {
        // SAFETY: see the top of the file.
        imports = unsafe { imports.address(name, address.cast()) };
    }
    // SAFETY: see the top of the file.
    let loaded = session.time("load", || Interpreter::new(&module, unsafe { imports.c_library() }));
    let mut interpreter = ManuallyDrop::new(loaded.map_err(Failure::error)?);
    interpreter.set_fuel(fuel.unwrap_or(u64::MAX));
    session.finish();
    let _running = Running::start();
    work(&module, &mut |func, arguments| {
        interpreter.call(func, arguments).map_err(|error| interpreter_failure(&module, error, &interpreter))
    })
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn native<T>(
    mut session: Session<'_>,
    program: &Program,
    perf_map: bool,
    debug: bool,
    lower: Lower<'_>,
    work: impl FnOnce(&Module, Call<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let mut module = session.time("lower", lower)?;
    let options = libraries::addresses(&module, program)?.into_iter().fold(
        shoal::codegen::LoadOptions::default().exit_on_stray_trap(70).backtraces(true),
        |options, (name, address)| options.symbol(name, address),
    );
    let compiled = session.compile(&mut module, lower, debug)?;
    // SAFETY: the options name no library.
    let loaded = session.time("load", || unsafe { compiled.load(&options) }).map_err(Failure::error)?;
    let loaded = ManuallyDrop::new(loaded);
    drop(compiled);
    if perf_map {
        crate::output::write(
            format!("/tmp/perf-{}.map", std::process::id()).as_ref(),
            loaded.perf_map().as_bytes(),
            &[],
        )?;
    }
    session.finish();
    let _running = Running::start();
    // SAFETY: see the top of the file.
    work(&module, &mut |func, arguments| {
        unsafe { loaded.call(func, arguments) }.map_err(|trap| {
            let backtrace = shoal::codegen::take_backtrace().unwrap_or_default();
            run_time_error(&module, module.trap_message(trap.cause(), trap.code()), trap.position(), &backtrace)
        })
    })
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
fn native<T>(
    _: Session<'_>,
    _: &Program,
    _: bool,
    _: bool,
    _: Lower<'_>,
    _: impl FnOnce(&Module, Call<'_>) -> Outcome<T>,
) -> Outcome<T> {
    Err(Failure::error(
        "shoal's machine code needs Linux on x86-64-v2, which this host is not; `shoal eval` runs programs here",
    ))
}

fn run_time_error(symbols: &Symbols, message: &str, position: Position, backtrace: &Backtrace) -> Failure {
    signals::ignore_broken_pipes();
    flush_c_output();
    let place = symbols.describe(position).map_or(String::new(), |place| format!(" at {place}"));
    Failure::RunTime(format!("{message}{place}{backtrace}"))
}

fn interpreter_failure(symbols: &Symbols, error: shoal_ir_eval::Error, interpreter: &Interpreter<'_>) -> Failure {
    use shoal_ir_eval::Error;
    let (message, position) = match error {
        // Machine code cannot say which call was the one too many.
        Error::Trap { cause: TrapCause::StackOverflow, .. } | Error::OutOfFuel => (error.to_string(), Position::NONE),
        Error::Trap { cause, position } => (symbols.trap_message(cause, interpreter.trap_code()).to_owned(), position),
        Error::Fault { function, position, message, .. } => {
            (format!("{message}, in `{}`", symbols.function(function).name()), position)
        }
        _ => return Failure::error(error),
    };
    run_time_error(symbols, &message, position, interpreter.backtrace())
}

/// Writes out what the program printed through C, so that what we print comes after it.
pub(crate) fn flush_c_output() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// While it lives, the process is the program's.
struct Running;

impl Running {
    fn start() -> Self {
        memory::blame_program();
        signals::end_when_output_is_closed();
        Self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Nothing may change the exit status now.
        signals::ignore_broken_pipes();
        flush_c_output();
    }
}
