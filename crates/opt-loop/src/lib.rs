//! Optimizations of loops, mostly innermost ones, on a floating graph.
//!
//! - [`peel_loops`] runs the first iteration apart, so that invariant checks and the loads they guard leave the loop.
//! - [`version_loops`] tests the ranges of a counted loop once, before a copy without checks, and unrolls small loops.
//! - [`rotate_entry_loop`] lets a tail recursion reach its base case before it sets anything up.
//! - [`reduce_loops`] takes the invariant parts of addresses, and multiplications of counters, out of loops.
//!
//! Code motion hoists invariants, memory forwarding keeps fields in registers, and the back end rotates loops as it lays
//! them out. Run conditional elimination and the peephole before these passes and after them.
//!
//! # Invariants
//! - A check that fails still fails at the same point, after the same effects: the original loop stays, for that case.
//! - Nothing here knows a source language or a processor.
//!
//! # Cost
//! Near-linear. Only loops of bounded size are copied, in functions of up to 50,000 nodes. A pass may copy as many
//! nodes as the function has, but at least 4,000 and at most 20,000.
//!
//! ```
//! use shoal_ir_graph::{Report, text};
//!
//! let mut module = text::parse(
//!     "export fn sum(a: ptr, length: i64, n: i64) -> i64 {
//!      entry:
//!          jump head
//!      head:
//!          i = phi.i64 entry: 0, body: next
//!          total = phi.i64 entry: 0, body: more
//!          go = slt i, n
//!          branch go, check, done
//!      check:
//!          ok = ult i, length
//!          branch ok, body, fail
//!      body:
//!          item = load.i64 [a + i * 8]
//!          more = iadd total, item
//!          next = iadd i, 1
//!          jump head
//!      fail:
//!          trap index
//!      done:
//!          return total
//!      }",
//! )?;
//! let (graph, _) = module.graph_mut(module.find_function("sum").unwrap()).unwrap();
//! let mut report = Report::default();
//! shoal_opt_loop::version_loops(graph, &mut report);
//! assert_eq!(report.counter("checks hoisted"), 1);
//! # Ok::<(), text::ParseError>(())
//! ```
#![forbid(unsafe_code)]

mod body;
mod counted;
mod nest;
mod peel;
mod reassociate;
mod reduce;
mod rotate;
mod version;

pub use peel::peel_loops;
pub use reduce::reduce_loops;
pub use rotate::rotate_entry_loop;
pub use version::version_loops;
