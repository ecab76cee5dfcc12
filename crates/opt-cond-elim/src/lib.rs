//! Read fixing, conditional elimination and range-check removal.
//!
//! [`eliminate_conditions`] walks the dominator tree of a schedule, knowing at each point a stamp for every value and
//! orderings between values. It deletes the tests that these decide. [`fix_reads`] readies a graph for the back end.
//!
//! ```
//! use shoal_ir_graph::{Builder, Cond, Linkage, Module, Report, Signature, TrapCause, Type};
//! use shoal_opt_cond_elim::{eliminate_conditions, remaining_checks};
//!
//! let mut module = Module::new();
//! let f = module.declare("f", Signature::new([Type::I64; 2], None), Linkage::Export);
//! let mut b = Builder::new(&mut module, f);
//! let (index, length) = (b.param(0), b.param(1));
//! for cond in [Cond::Ult, Cond::Ule] {
//!     let in_range = b.compare(cond, index, length);
//!     b.trap_unless(in_range, TrapCause::Index);
//! }
//! b.ret(None);
//! b.finish().unwrap();
//!
//! let (graph, _) = module.graph_mut(f).unwrap();
//! eliminate_conditions(graph, &mut Report::default());
//! assert_eq!(remaining_checks(graph).len(), 1);
//! ```
//!
//! # Invariants
//! - Bounds on loop phis are suggested by [`shoal_ir_graph::analysis::Nest`], and proved here.
//! - Every fact holds under wrap-around. A check that may fail stays where it is.
//! - On a floating graph, no load or division can rise above what made it safe: what hung on a deleted test is tied to
//!   the point where it stood, and so is a guarded node whose operands were rewritten with the facts of one path.
//! - The walk only reads the graph. Edits follow once all that it assumed of loops has been proved.
//!
//! # Cost
//! Linear: each query, each merge edge and each loop phi has a fixed budget, and there are at most four walks.
//!
//! # What it cannot prove
//! Relations have the form `a <= b + constant`, so `row * n + col < n * n` is out of reach, as is whatever is known
//! only of memory or only to a caller. Of the relations, a merge keeps just a minimum or maximum and a loop's bounds.
#![forbid(unsafe_code)]

mod checks;
mod edits;
mod facts;
mod fix_reads;
mod induction;
mod merges;
mod reuse;
mod switches;
mod walk;

pub use checks::{Check, remaining_checks};
pub use fix_reads::fix_reads;
pub use reuse::reuse_tested_values;

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{Graph, Kinds, NodeId, Op, Report, TrapCause};

/// What [`eliminate_conditions_with`] may do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Whether a node or an input that is known to be constant becomes that constant. On by default.
    pub substitute_constants: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { substitute_constants: true }
    }
}

/// Deletes the branches, selects and switch keys that earlier tests decide, in a graph at any stage.
///
/// It also substitutes constants, makes a division of non-negative values unsigned, and ties each refinement to the
/// first test that proves it.
pub fn eliminate_conditions(graph: &mut Graph, report: &mut Report) {
    eliminate_conditions_with(graph, Options::default(), report);
}

/// As [`eliminate_conditions`], with a choice of what it may do.
pub fn eliminate_conditions_with(graph: &mut Graph, options: Options, report: &mut Report) {
    if graph.count_of(Kinds::TEST | Kinds::SELECT) == 0 {
        return;
    }
    let schedule = Schedule::by_age(graph);
    let mut range_checks: Vec<NodeId> = graph.nodes_of(Kinds::TRAP).collect();
    range_checks.retain(|&end| matches!(graph.op(end), Op::Trap(TrapCause::Index)));
    let plan = walk::plan(graph, &schedule, options);
    edits::apply(graph, plan, report);
    report.count("range checks before", range_checks.len() as u64);
    report.count("range checks after", range_checks.iter().filter(|&&trap| !graph.is_removed(trap)).count() as u64);
}
