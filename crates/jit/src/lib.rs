//! Loads a linked program into this process, and calls it.
//!
//! # Invariants
//! - No page is ever both writable and executable.
//! - A trap or a stack overflow ends the call with an error, and the program may be called again.
//!
//! # Cost
//! Loading is linear in the size of the program.
//!
//! # Example
//! ```
//! use shoal_codegen_x86::{Options, Program, compile_module};
//!
//! let module = shoal_ir_graph::text::parse("export fn same(x: i64) -> i64 fixed {\n return x\n}")?;
//! let program = Program::link(&module, compile_module(&module, &Options::default())?)?;
//! // SAFETY: no library is opened, and the function only computes.
//! let mut loaded = unsafe { shoal_jit::load(program.as_ref(), &Default::default())? };
//! assert_eq!(unsafe { loaded.call(module.find_function("same").unwrap(), &[7])? }, Some(7));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code)] // Running machine code is this crate's job.

mod imports;
mod loaded;
mod perf;
mod stack;

pub use imports::LoadOptions;
pub use loaded::{Loaded, Trap, load};

const PAGE: usize = 4096;
