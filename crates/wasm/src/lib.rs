//! The WebAssembly front end: all of version 2.0, and tail calls.
//!
//! [`Module::new`] decodes and validates. A [`Translator`] makes IR of a module, which needs only the C library and so
//! serves memory, objects and executables alike. A [`Store`] compiles that IR, links it to the host's functions and to
//! other instances, and calls it. [`script`] runs the specification's tests.
//!
//! # Invariants
//! - It uses only the public builder, and knows no pass, processor or system interface for guests.
//! - One translation is one instance: its globals, and the records of its memory and tables, are data objects.
//! - A memory is a reservation that no address and offset can leave, so an access has no test and may fault.
//! - The IR is the same for any number of threads, and nothing recurses on the input.
//! - Any bytes give a module or an [`Error`]. A module that would grow out of proportion to its size is refused.
//!
//! # Cost
//! Linear in the module. Each function is read twice, on any thread: to validate it and see what it changes, and then to
//! build it, knowing which globals and tables are constant.
//!
//! # Example
//! ```
//! use shoal::wasm::{FuncType, Imports, Module, Store, ValType, Value};
//!
//! let module = Module::new(
//!     r#"(module
//!         (import "host" "twice" (func $twice (param i32) (result i32)))
//!         (func (export "f") (param i32) (result i32) (i32.add (call $twice (local.get 0)) (i32.const 2))))"#,
//! )?;
//! let mut store = Store::new(shoal::Compiler::default());
//! let twice = store.function(FuncType::new([ValType::I32], [ValType::I32]), |_caller, arguments| match arguments {
//!     [Value::I32(x)] => Ok(vec![Value::I32(2 * x)]),
//!     _ => unreachable!("the type says so"),
//! });
//! let instance = store.instantiate(&module, Imports::new().define("host", "twice", twice))?;
//! assert_eq!(store.call(instance.export("f").unwrap(), &[Value::I32(20)])?, [Value::I32(42)]);
//! # Ok::<(), shoal::wasm::Error>(())
//! ```

mod decode;
mod error;
mod module;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod script;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod store;
mod text;
mod translate;
mod trap;
mod types;
mod validate;

pub use error::{Error, ErrorKind};
pub use module::{Export, Import, Module};
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub use store::{Backend, Caller, Extern, FuncRef, Imports, Instance, Store, Value};
pub use translate::{Bodies, Options, Translation, Translator};
pub use trap::Trap;
pub use types::{ExternType, FuncType, Limits, ValType};
