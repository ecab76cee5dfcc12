//! Listing the run-time checks that a graph still makes.

use shoal_ir_graph::{Graph, Op, Position, TrapCause};

/// A check that may fail at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Check {
    /// Where it came from.
    pub position: Position,
    /// The error that it reports.
    pub cause: TrapCause,
}

/// The checks of indices, lengths and divisors in `graph`, by position. A check that was copied is listed once a copy.
pub fn remaining_checks(graph: &Graph) -> Vec<Check> {
    let check = |node| match graph.op(node) {
        Op::Trap(cause @ (TrapCause::Index | TrapCause::Length | TrapCause::DivideByZero)) => {
            Some(Check { position: graph.position(node), cause })
        }
        _ => None,
    };
    let mut checks: Vec<Check> = graph.nodes().filter_map(check).collect();
    checks.sort_unstable();
    checks
}
