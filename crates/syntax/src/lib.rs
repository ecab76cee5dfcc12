//! Simple text to a lossless syntax tree.
//!
//! Start at [`parse`]. Read the tree through the typed accessors of [`ast`], which borrow one flat array and
//! allocate nothing, or take rowan's own cursor from [`SyntaxTree::syntax`].
//!
//! # Invariants
//! - Any text gives a tree, and the tree gives the text back. Bad input adds diagnostics.
//! - No tree is deeper than [`MAX_DEPTH`]. Chains of operators, of `else if` and of `?:` are flat, so long is not deep.
//! - Nothing here knows what a name means. Where the grammar depends on that, the tree is neutral: see
//!   [`ast::Declaration::may_be_conditional`] and [`ast::NewExpr`].
//!
//! # Cost
//! Linear in the text, except that look-ahead after `do` or `switch` may read a token once for each of those around it.
//!
//! ```
//! use shoal_source::Sources;
//! use shoal_syntax::ast::{Expr, Stmt};
//!
//! let mut sources = Sources::new();
//! let file = sources.add("sum.smp", "return 1 + 2 + 3; // six")?;
//! let tree = shoal_syntax::parse(&sources, file);
//! assert!(tree.diagnostics().is_empty());
//! assert_eq!(tree.syntax().to_string(), sources[file].text());
//!
//! let Some(Stmt::Return(statement)) = tree.root().statements().next() else { panic!() };
//! let Some(Expr::Chain(sum)) = statement.value() else { panic!() };
//! assert_eq!(sum.rest().count(), 2);
//! # Ok::<(), std::io::Error>(())
//! ```

pub mod ast;
mod builder;
mod grammar;
mod green;
mod kind;
mod lexer;
mod literal;
mod parser;
mod tree;

use std::io;

pub use kind::{Simple, SyntaxKind};
pub use rowan::TextRange;
use shoal_source::{FileId, Sources};
pub use tree::{Element, Node, SyntaxTree, Token};

/// The depth of the deepest tree. A level of parentheses takes one; an `if` with its braces takes two.
pub const MAX_DEPTH: usize = 2048;

/// The most tokens that a file may hold, not counting white space and comments.
///
/// Ordinary code has fewer in 100 MiB. Checking takes up to 120 bytes a token; the graphs have limits of their own.
pub const MAX_TOKENS: usize = 36_000_000;

/// Parses one file.
pub fn parse(sources: &Sources, file: FileId) -> SyntaxTree {
    let mut parser = parser::Parser::new(&sources[file], file);
    with_deep_stack(|| grammar::file(&mut parser));
    parser.finish()
}

/// The stack that a walk over the deepest tree needs. Twice as much is taken, so that walks can nest.
const DEEP_STACK_BYTES: usize = MAX_DEPTH * (16 << 10);

/// Runs `walk` with enough stack to recurse over a tree of [`MAX_DEPTH`] levels, on any thread and in any build.
///
/// # Panics
/// If the system refuses the memory. It is not asked again inside [`try_with_deep_stack`].
pub fn with_deep_stack<R>(walk: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(DEEP_STACK_BYTES, 2 * DEEP_STACK_BYTES, walk)
}

/// As [`with_deep_stack`].
///
/// # Errors
/// If the system refuses the memory.
pub fn try_with_deep_stack<R>(walk: impl FnOnce() -> R) -> io::Result<R> {
    if stacker::remaining_stack().is_none_or(|bytes| bytes < DEEP_STACK_BYTES) {
        // `stacker` panics if it is refused, so ask first, with room for its guard pages.
        memmap2::MmapMut::map_anon(2 * DEEP_STACK_BYTES + (1 << 20)).map_err(|error| {
            let mebibytes = (2 * DEEP_STACK_BYTES) >> 20;
            io::Error::new(error.kind(), format!("memory is short: there is no room for a stack of {mebibytes} MiB"))
        })?;
    }
    Ok(with_deep_stack(walk))
}
