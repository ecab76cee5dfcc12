//! Checks a Simple program: its modules, names, constants and types, and the null and mutability rules.
//!
//! Start at [`check`]. It works in steps: `resolve` turns syntax trees into a [`tree`] in which every name is bound,
//! loading modules as they are named; `constants` evaluates what is constant; `check` infers and checks types; `loans`
//! follows read-only structs into the functions that they are passed to; `lint` warns of mistakes in what is accepted.
//!
//! # Invariants
//! - A [`Program`] exists only for an accepted program, and then every expression and variable in it has a type.
//! - The verdict follows from the language's rules alone. Nothing here optimizes, or knows of the IR.
//! - Walks recurse on nesting only. Chains of modules, constants and functions go through work lists.
//!
//! # Cost
//! Near-linear. A branch costs the null facts that it changes. A function is checked again only when a type that it
//! read has changed, and a nest of loops only when a fact assumed at one of its heads has failed.
//!
//! ```
//! use shoal_sema::{Options, check};
//! use shoal_source::Sources;
//!
//! let mut sources = Sources::new();
//! let root = sources.add("list.smp", "struct Link { Link? next; int n; }; return new Link.next.n;")?;
//! let checked = check(&mut sources, root, &Options::default());
//! assert!(checked.program().is_none());
//! assert_eq!(checked.diagnostics()[0].category(), "maybe-null");
//! # Ok::<(), std::io::Error>(())
//! ```

mod check;
mod constants;
mod lint;
mod loans;
mod program;
mod resolve;
pub mod tree;
mod types;

use std::path::PathBuf;

pub use constants::Constant;
pub use program::Program;
use shoal_source::{Diagnostic, Diagnostics, FileId, Sources, Span};
pub use shoal_syntax::{try_with_deep_stack, with_deep_stack};
pub use types::{Number, Parameters, Shape, Type, Types};

/// Where modules are found. They are always looked for beside the root file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    directories: Vec<PathBuf>,
    library: &'static [(&'static str, &'static str)],
    always_loaded: &'static [&'static str],
}

impl Options {
    /// Also looks under these directories, in order.
    #[must_use]
    pub fn with_directories(mut self, directories: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.directories.extend(directories.into_iter().map(Into::into));
        self
    }

    /// Supplies built-in modules, as dotted names with their text. Only they may use intrinsics.
    ///
    /// Each is parsed and checked when it is first named, except that those in `always_loaded` always are.
    #[must_use]
    pub fn with_library(
        mut self,
        modules: &'static [(&'static str, &'static str)],
        always_loaded: &'static [&'static str],
    ) -> Self {
        self.library = modules;
        self.always_loaded = always_loaded;
        self
    }
}

/// The verdict on a program.
#[derive(Debug)]
pub struct Checked {
    program: Option<Program>,
    diagnostics: Diagnostics,
    files: Vec<FileId>,
}

impl Checked {
    /// The program, if it was accepted.
    pub fn program(&self) -> Option<&Program> {
        self.program.as_ref()
    }

    /// The errors and warnings, in the order of their places.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.diagnostics.as_slice()
    }

    /// The root file, then each module file that was read from disk.
    pub fn files(&self) -> &[FileId] {
        &self.files
    }
}

/// Checks the program whose root file is `root`, adding the modules that it names to `sources`.
pub fn check(sources: &mut Sources, root: FileId, options: &Options) -> Checked {
    let checked = try_with_deep_stack(|| {
        let resolve::Resolved { mut program, mut diagnostics, files, order } = resolve::resolve(sources, root, options);
        if let Some(program) = &mut program {
            constants::evaluate_all(program);
            check::check_all(program, &order, &mut diagnostics);
            loans::check(program, &mut diagnostics);
            if !diagnostics.has_errors() {
                lint::warn(program, sources, &mut diagnostics);
            }
        }
        diagnostics.sort();
        Checked { program: program.filter(|_| !diagnostics.has_errors()), diagnostics, files }
    });
    checked.unwrap_or_else(|error| {
        let mut diagnostics = Diagnostics::new();
        diagnostics.push(Diagnostic::error("limit", Span::new(root, 0, 0), error.to_string()));
        Checked { program: None, diagnostics, files: vec![root] }
    })
}
