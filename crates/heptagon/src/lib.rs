//! The front end for Heptagon: it checks programs, translates them to the dataflow kernel, minimizes them, prints them,
//! and lowers them to shoal's graph.
//!
//! Start at [`check`] or [`check_with_modules`], which give a [`Program`].
//!
//! ```text
//! modules -> syntax -> elaborate -> causality, initialization -> translate -> clocks -> resets -> schedule
//!           (as written)  (a tree of blocks)                       (the normal form: minimize, print, lower)
//! ```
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
//! - Control structures end at the translation. All that follows sees only the normal form.
//! - Errors name only what the source does.
//! - A [`Program`] has passed every check and is within the [`limits`].
//! - Minimizing keeps every signature, every trace, and the order of effects.
//! - A compiled step allocates nothing, and only `assert` can make it trap.
//! - Graphs are made through the public builder alone. Nothing here knows a pass, and of a processor only how its C
//!   passes a struct by value.
//!
//! # Cost
//! Each phase is linear in the program and its instances, but for a logarithm in scheduling and minimizing. A variable
//! costs an equation for each level of branches that it is read or defined through. Only nesting recurses.
#![forbid(unsafe_code)]

mod c;
mod check;
mod constant;
mod elaborate;
mod error;
mod format;
mod layout;
pub mod limits;
mod lower;
mod minimize;
mod modules;
mod normal;
mod operator;
mod print;
mod program;
mod report;
mod schedule;
mod standard;
mod structured;
mod syntax;
mod trace;
mod translate;
mod types;

pub use c::heptc::{Heptc, HeptcFile};
pub use program::{Program, check, check_with_modules};
pub use report::{Counts, Merge, NodeReport, Stream};
pub use trace::{Trace, TraceError, TraceReader, Waveform};
