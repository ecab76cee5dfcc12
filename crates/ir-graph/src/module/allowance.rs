//! How large a module may be, for shoal to compile it in 8 GB.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::Graph;

/// What is left of the limit on a module's size, for a front end that takes any input. Threads may share one.
#[derive(Debug, Default)]
pub struct Allowance {
    used: AtomicUsize,
}

impl Allowance {
    /// The greatest [size](Graph::size) of one function, for [`crate::Builder::limit_size`].
    pub const FUNCTION: usize = 10_000_000;
    /// The greatest sum of the sizes of all.
    pub const MODULE: usize = 48_000_000;
    /// What each function counts for besides.
    const OVERHEAD: usize = 32;

    /// Counts in one more function. Returns whether all so far fit.
    pub fn admit(&self, graph: &Graph) -> bool {
        let size = graph.size() + Self::OVERHEAD;
        self.used.fetch_add(size, Relaxed) + size <= Self::MODULE
    }

    /// Whether a function has been refused, as all further ones will be.
    pub fn is_spent(&self) -> bool {
        self.used.load(Relaxed) > Self::MODULE
    }

    /// What to say then.
    pub fn refusal() -> String {
        format!("the program needs more than the limit of {} nodes in all", Self::MODULE)
    }
}
