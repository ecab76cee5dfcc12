//! The text form: IR as readable blocks, for files, dumps and tests. `docs/ir.md` is its reference.
//!
//! Printing what was parsed from printed text gives that text again. Every version of the format stays readable.
//!
//! ```
//! use shoal_ir_graph::text;
//!
//! let module = text::parse(
//!     "export fn max(a: i64, b: i64) -> i64 {
//!          less = slt a, b
//!          most = select less, b, a
//!          return most
//!      }",
//! )?;
//! assert!(text::print(&module).contains("v2 = slt v0, v1"));
//!
//! let error = text::parse("fn f(a: i32) -> i64 {\n    return a\n}").unwrap_err();
//! assert_eq!(error.to_string(), "2:5: the function returns i64, not i32");
//! # Ok::<(), text::ParseError>(())
//! ```

mod parse;
mod print;
mod spelling;

pub use parse::{ParseError, parse, parse_as_source, parse_named};
pub use print::{Line, Printer, print};

use crate::hash::HashMap;
use crate::{FuncId, NodeId};

/// The version of the format that [`print()`] writes, and the newest that [`parse()`] reads.
pub const VERSION: u32 = 1;

/// What a text called its values and blocks, so that a [`Printer`] can call them the same after some passes.
///
/// It holds node ids, so it is of no use once a graph has been compacted.
#[derive(Clone, Debug, Default)]
pub struct Names(HashMap<(FuncId, NodeId), Box<str>>);

impl Names {
    /// The name that `node` of `func` was given.
    pub fn get(&self, func: FuncId, node: NodeId) -> Option<&str> {
        self.0.get(&(func, node)).map(|name| &**name)
    }
}
