//! The reference interpreter: runs a graph at any stage, and so is the oracle for every pass.
//!
//! Make an [`Interpreter`] from a verified module and its [`Imports`], then [call](Interpreter::call) functions.
//!
//! # Invariants
//! - Arithmetic is `shoal_ir_graph::fold`, and values are held as it holds them: `Type::wrap` of their bits.
//! - A floating graph runs on its plain schedule, where each load runs as early as its inputs allow.
//! - A broken promise is an [`Error`], not a crash: an access outside every object, a write to read-only data, a value
//!   outside its refinement. Memory that C gave out is checked only for being mapped.
//! - Addresses are the host's, so C can use them. C cannot call an interpreted function.
//! - Calls use no host stack, and nothing here knows a source language.
//!
//! # Cost
//! Loading is near-linear in the module. A step takes O(1), or O(log objects) if it touches memory.
//!
//! ```
//! use shoal_ir_eval::{Imports, Interpreter};
//!
//! let module = shoal_ir_graph::text::parse(
//!     "import fn twice(i64) -> i64
//!      export fn f(x: i64) -> i64 {
//!          y = call twice(x)
//!          z = iadd y, 2
//!          return z
//!      }",
//! )?;
//! let mut interpreter = Interpreter::new(&module, Imports::new().function("twice", |args| 2 * args[0]))?;
//! assert_eq!(interpreter.call(module.find_function("f").unwrap(), &[20])?, Some(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod error;
mod foreign;
mod imports;
mod link;
mod machine;
mod memory;
mod vectors;

pub use error::Error;
pub use imports::Imports;
pub use machine::Interpreter;
