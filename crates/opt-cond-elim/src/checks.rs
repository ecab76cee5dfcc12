//! Listing the run-time checks that a graph still makes.

use shoal_ir_graph::analysis::{Cfg, Frequencies};
use shoal_ir_graph::{Graph, Op, Position, TrapCause};

/// A check that may fail at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Check {
    /// Where it came from.
    pub position: Position,
    /// The error that it reports.
    pub cause: TrapCause,
    /// How many loops hold it, or `None` if it is on a cold path, such as the loop that runs when hoisted checks fail.
    pub loops: Option<u32>,
}

/// The checks of indices, lengths and divisors in `graph`, by position. A check that was copied is listed once a copy.
pub fn remaining_checks(graph: &Graph) -> Vec<Check> {
    let cfg = Cfg::new(graph);
    let (frequencies, loops) = (Frequencies::new(graph, &cfg), cfg.loops());
    let check = |block| match graph.op(cfg.tail(block)) {
        Op::Trap(cause @ (TrapCause::Index | TrapCause::Length | TrapCause::DivideByZero)) => {
            let test = cfg.dominators().parent(block).unwrap_or(block);
            let loops = (!frequencies.is_cold(test)).then(|| loops.depth(test));
            Some(Check { position: graph.position(cfg.tail(block)), cause, loops })
        }
        _ => None,
    };
    let mut checks: Vec<Check> = cfg.blocks().filter_map(check).collect();
    checks.sort_unstable();
    checks
}
