//! What each pass did, and how long it took.

use std::time::Duration;

use shoal_ir_graph::Report;

/// One run of one pass, summed over the functions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PassStatistics {
    /// The pass's name, or `codegen`.
    pub name: &'static str,
    /// The time in the pass, summed over the threads, without verifying.
    pub time: Duration,
    /// How many nodes it left.
    pub nodes: usize,
    /// How many functions it changed.
    pub changed: usize,
    /// Its counters.
    pub report: Report,
}

impl PassStatistics {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, time: Duration::ZERO, nodes: 0, changed: 0, report: Report::default() }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.time += other.time;
        self.nodes += other.nodes;
        self.changed += other.changed;
        self.report.absorb(other.report);
    }
}
