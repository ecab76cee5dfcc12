//! Optimizations of loops, mostly innermost ones, on a floating graph.
//!
//! - [`count_bits`] replaces a loop that counts the bits of a word by that count.
//! - [`replace_exit_values`] computes what counters are after their loop, and deletes loops that did nothing else.
//! - [`flatten_loops`] writes out all trips of a small loop, or nest, of a constant count.
//! - [`peel_loops`] runs the first trip apart, so that invariant checks and the loads they guard leave the loop.
//! - [`hoist_checks`] tests the ranges of a loop or a nest once, before a copy without checks.
//! - [`fill_and_copy`] makes one operation of a long loop that fills or copies an array.
//! - [`sink_stores`] makes a store to one place once, as the loop is left.
//! - [`unroll_loops`] makes the trips of a small counted loop several at a time.
//! - [`rotate_entry_loop`] lets a tail recursion reach its base case before it sets anything up.
//! - [`reduce_loops`] takes the invariant parts of addresses, and multiplications of counters, out of loops.
//!
//! What a counter or a count is, all of them learn from [`shoal_ir_graph::analysis::Nest`]. Code motion hoists
//! invariants, memory forwarding keeps fields in registers, and the back end rotates loops as it lays them out. Run
//! conditional elimination and the peephole before these passes and after them.
//!
//! # Invariants
//! - A check that fails still fails at the same point, after the same effects: the original loop stays, for that case.
//! - Nothing here knows a source language. Of the processor, [`reduce_loops_for`] knows what its target says.
//!
//! # Cost
//! Near-linear. Only loops of bounded size that are not cold are copied, in functions of up to 50,000 nodes. A pass may
//! copy as many nodes as the function has, but at least 4,000 and at most 20,000.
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
//! shoal_opt_loop::hoist_checks(graph, &mut report);
//! assert_eq!(report.counter("checks hoisted"), 1);
//! # Ok::<(), text::ParseError>(())
//! ```
#![forbid(unsafe_code)]

mod bits;
mod body;
mod bulk;
mod exit_values;
mod flatten;
mod peel;
mod reassociate;
mod reduce;
mod rotate;
mod sink;
mod unroll;
mod version;

use shoal_ir_graph::{Graph, Report};

pub use bits::count_bits;
pub use bulk::fill_and_copy;
pub use exit_values::replace_exit_values;
pub use flatten::flatten_loops;
pub use peel::peel_loops;
pub use reduce::{reduce_loops, reduce_loops_for};
pub use rotate::rotate_entry_loop;
pub use sink::sink_stores;
pub use unroll::unroll_loops;
pub use version::hoist_checks;

/// [`hoist_checks`], and then [`unroll_loops`].
pub fn version_loops(graph: &mut Graph, report: &mut Report) {
    hoist_checks(graph, report);
    unroll_loops(graph, report);
}
