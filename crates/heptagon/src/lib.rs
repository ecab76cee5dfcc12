//! The front end for Heptagon's dataflow kernel: it checks programs, minimizes them, prints them, and lowers them to
//! shoal's graph.
//!
//! Start at [`check`], which gives a [`Program`].
//!
//! ```
//! let text = "
//!     node twins(x : int) returns (y : int)
//!     var a, b : int;
//!     let
//!       a = 0 fby (a + x);
//!       b = 0 fby (x + b);
//!       y = a * b;
//!     tel";
//! let mut sources = shoal_source::Sources::new();
//! let file = sources.add("twins.ept", text)?;
//! let mut program = shoal_heptagon::check(&sources, file).expect("the program is valid");
//!
//! let reports = program.minimize();
//! assert_eq!((reports[0].before().delays, reports[0].after().delays), (2, 1));
//! assert!(program.to_string().contains("y = a * a;"));
//!
//! let module = program.lower(&sources, "demo");
//! assert!(module.find_function("demo_twins_step").is_some());
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Invariants
//! - The syntax tree ends at the checks. All that follows sees only the normal form, so a further construct needs only
//!   a translation into it.
//! - A [`Program`] has passed every check and is within the [`limits`], so nothing that is done with one can fail.
//! - Minimizing keeps every signature, every trace, and the order of unsafe calls.
//! - A compiled step cannot trap and allocates nothing.
//! - Graphs are made through the public builder alone. Nothing here knows a pass or a processor.
//!
//! # Cost
//! Each phase is linear in the program, but for a logarithm in scheduling and minimizing. Only nesting recurses.
#![forbid(unsafe_code)]

mod check;
mod constant;
mod elaborate;
mod error;
mod format;
mod header;
mod layout;
pub mod limits;
mod lower;
mod minimize;
mod normal;
mod operator;
mod print;
mod program;
mod report;
mod schedule;
mod syntax;
mod trace;
mod types;

pub use program::{Program, check};
pub use report::{Counts, NodeReport};
pub use trace::{Trace, TraceError};
