//! Checked Simple to graphs: layout, range checks, the program's entry, and the `sys` library.
//!
//! [`check`] a root file, then [`lower`] its program to a module, or write its [`c_header`].
//!
//! # Invariants
//! - Only what the entry or an export can reach is given a body. That holds for `sys` too, which is written in Simple.
//! - The module is the same for any number of threads.
//! - Every integer expression is an `i64` and every float an `f64`. Narrow types exist in memory and at conversions.
//! - Each index, length and divisor is tested by an ordinary branch to a trap. Removing tests is the optimizer's work.
//! - A reference that may be null passes through a refinement before anything is loaded from it.
//! - The module calls nothing but libc, libm and the program's own externs.
//!
//! # Cost
//! One walk over each function, recursing on nesting only.
//!
//! ```
//! use shoal_lower::{Entry, check, lower};
//! use shoal_source::Sources;
//!
//! let mut sources = Sources::new();
//! let root = sources.add("squares.smp", "val square = { int x -> x * x; };")?;
//! let checked = check(&mut sources, root, &[]);
//! let module = lower(checked.program().expect("it is valid"), &sources, Entry::Object)?;
//! assert!(module.find_function("square").is_some() && module.find_function("main").is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ahead;
mod body;
mod callbacks;
mod entry;
mod header;
mod layout;
mod numbers;
mod source_types;
mod unit;

use std::path::PathBuf;

pub use header::c_header;
use shoal_ir_graph::{BuildError, Module};
pub use shoal_sema::{Checked, Program, try_with_deep_stack};
use shoal_source::{FileId, Sources};

/// The exported function `(i32 argc, ptr argv) -> i32` that runs a program and returns its exit status.
pub const MAIN: &str = "main";
/// The exported function, of the same signature, that runs a program, prints its result and returns 0.
pub const PRINTING_MAIN: &str = "main.print";

/// How a module is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// By [`MAIN`], even if the program has only declarations.
    Main,
    /// By [`PRINTING_MAIN`].
    PrintingMain,
    /// By either, for IR that is saved before it is known how it will run. A library also exports its functions.
    Any,
    /// As an object file is: a library by its top-level functions, and any other program by [`MAIN`].
    Object,
}

/// How to lower a program. By default that takes one thread, and describes no variables.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    entry: Entry,
    describes_variables: bool,
    threads: usize,
}

impl Options {
    /// For a module that is entered in this way.
    pub fn new(entry: Entry) -> Self {
        Self { entry, describes_variables: false, threads: 1 }
    }

    /// Whether to do as [`lower_with_variables`] does.
    #[must_use]
    pub fn variables(self, describes_variables: bool) -> Self {
        Self { describes_variables, ..self }
    }

    /// Uses at most this many threads; 0 means one for each processor.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

/// From this many bytes of source on, graphs [rest](Module::rests_graphs).
const HUGE_PROGRAM: usize = 4 << 20;

const LIBRARY: &[(&str, &str)] = &[
    ("sys", include_str!("../sys/sys.smp")),
    ("sys._runtime", include_str!("../sys/_runtime.smp")),
    ("sys.ary", include_str!("../sys/ary.smp")),
    ("sys.io", include_str!("../sys/io.smp")),
    ("sys.libc", include_str!("../sys/libc.smp")),
    ("sys.math", include_str!("../sys/math.smp")),
    ("sys.str", include_str!("../sys/str.smp")),
    ("sys.time", include_str!("../sys/time.smp")),
];

/// Checks the program whose root file is `root`, with `sys` at hand.
///
/// Modules are looked for beside the root file, then under each of `directories`, and are added to `sources`.
pub fn check(sources: &mut Sources, root: FileId, directories: &[PathBuf]) -> Checked {
    let options = shoal_sema::Options::default().with_directories(directories).with_library(LIBRARY, &["sys._runtime"]);
    shoal_sema::check(sources, root, &options)
}

/// Builds the graphs of a program that [`check`] accepted.
///
/// # Errors
/// If the program [is too large](BuildError::is_too_large) for an [`Allowance`](shoal_ir_graph::Allowance). Any other
/// is a bug in this crate: the builder's report of how it was misused.
///
/// # Panics
/// If the program was checked without `sys`, by a direct call of [`shoal_sema::check`], and has an entry.
pub fn lower(program: &Program, sources: &Sources, entry: Entry) -> Result<Module, BuildError> {
    lower_with(program, sources, &Options::new(entry))
}

/// As [`lower`], and describes each parameter and local variable to debuggers. They then live in memory, which is slow.
///
/// # Errors
/// As for [`lower`].
pub fn lower_with_variables(program: &Program, sources: &Sources, entry: Entry) -> Result<Module, BuildError> {
    lower_with(program, sources, &Options::new(entry).variables(true))
}

/// As [`lower`], with more choices.
///
/// # Errors
/// As for [`lower`].
pub fn lower_with(program: &Program, sources: &Sources, options: &Options) -> Result<Module, BuildError> {
    shoal_sema::with_deep_stack(|| {
        let mut module = Module::new();
        module.set_rests_graphs(sources.files().map(|(_, file)| file.text().len()).sum::<usize>() > HUGE_PROGRAM);
        entry::build(&mut unit::Unit::new(program, sources, options.describes_variables), &mut module, options)?;
        Ok(module)
    })
}

/// The arm for variants that `sema` may gain. The manifest pins its version, so there are none.
fn from_newer_sema() -> ! {
    unreachable!("`shoal-lower` and `shoal-sema` differ in version")
}
