//! Loads machine code into this process and calls it, for hosts that live long and compile much.
//!
//! A [`Jit`] takes program after program, and links each against the earlier ones and the host. [`load`] is for a
//! program that stands alone. Either gives a [`Loaded`], with plain function pointers and a guarded [`Loaded::call`].
//!
//! # Invariants
//! - No page is ever both writable and executable, though small programs share pages and other threads may be running.
//! - A trap ends the innermost guarded call of its own thread. With none under way, it ends the process.
//! - A stack overflow is reported only from compiled code: a host function that is running has 2 MiB more to finish in.
//! - Panics, C++ exceptions, backtraces and gdb all pass through compiled code.
//! - The process has one handler of `SIGSEGV`, one list for gdb and one code space for [`load`]. Nothing else is global.
//! - Only the module `host` knows the processor.
//!
//! # Cost
//! Loading and dropping are linear in the program, however many others are loaded. A guarded call takes no lock and
//! makes no system call, but for the first on each thread.
//!
//! # Example
//! ```
//! use shoal_codegen_x86::{Options, Program, compile_module};
//! use shoal_jit::{Jit, LoadOptions};
//!
//! let jit = Jit::new();
//! let load = |source: &str| {
//!     let module = shoal_ir_graph::text::parse(source).unwrap();
//!     let program = Program::link(&module, compile_module(&module, &Options::default())?)?;
//!     // SAFETY: no library is opened.
//!     unsafe { jit.load(&program, &LoadOptions::default()) }.map(|loaded| (module.find_function("f"), loaded))
//! };
//! let (_, _first) = load("export fn twice(x: i64) -> i64 fixed {\n y = iadd x, x\n return y\n}")?;
//! let (f, second) = load("import fn twice(i64) -> i64\nexport fn f() -> i64 fixed {\n y = call twice(21)\n return y\n}")?;
//! // SAFETY: the functions only compute.
//! assert_eq!(unsafe { second.call(f.unwrap(), &[])? }, Some(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)] // Running machine code is this crate's job.

mod backtrace;
mod call;
mod debugger;
mod faults;
mod host;
mod imports;
mod link;
mod loaded;
mod pages;
mod perf;
mod place;
mod signals;
mod space;
mod stack;
mod stack_maps;
mod thread_locals;
mod trap;
mod unwind;

pub use backtrace::take_backtrace;
pub use imports::LoadOptions;
pub use link::{Jit, load};
pub use loaded::{Loaded, ProgramId};
pub use stack_maps::for_each_reference;
pub use trap::{Trap, raise, raise_with};
