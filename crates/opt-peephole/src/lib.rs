//! Local rewriting of a floating graph, to a fixed point.
//!
//! - [`peephole`] folds constants, applies identities, numbers values, removes dead control and useless phis, splits
//!   memory by alias class, forwards stores to loads and removes dead stores.
//! - [`propagate_constants`] finds what is constant only if assumed so.
//! - [`reduce_strength`] turns operations into cheaper ones that later analyses would understand less well.
//!
//! # Invariants
//! - Each rule keeps the value of its node, at every point where that node could run.
//! - A rule gives a replacement for its node, or edits that node in place; a branch's rule may also swap its arms. The
//!   engine moves uses, collects the dead, and adds or removes control only between rounds.
//! - When it ends, no two nodes are alike, and no rule matches on shapes alone. Debug builds assert that.
//! - Nothing here knows a source language. Of the processor, [`reduce_strength_for`] knows what the [`Target`] says.
//!
//! # Cost
//! Near-linear: inputs are visited before their uses, so most nodes are visited once. Every search has a fixed budget.
//!
//! ```
//! use shoal_ir_graph::{BinaryOp, Builder, Linkage, Module, Op, Report, Signature, Type};
//!
//! let mut module = Module::new();
//! let f = module.declare("f", Signature::new([Type::I64], Some(Type::I64)), Linkage::Export);
//! let mut b = Builder::new(&mut module, f);
//! let x = b.param(0);
//! let nothing = b.binary(BinaryOp::Xor, x, x);
//! b.ret(Some(nothing));
//! b.finish()?;
//!
//! let (graph, symbols) = module.graph_mut(f).unwrap();
//! shoal_opt_peephole::peephole(graph, symbols, &mut Report::default());
//! assert!(graph.nodes().all(|node| graph.op(node) != Op::Binary(BinaryOp::Xor)));
//! # Ok::<(), shoal_ir_graph::BuildError>(())
//! ```
#![forbid(unsafe_code)]

mod constants;
mod divisions;
mod engine;
mod focus;
mod memory;
mod rewriter;
mod rules;

use shoal_ir_graph::{Graph, Report, Symbols, Target};

pub use constants::propagate_constants;
use focus::Focus;

/// Rewrites `graph` until no rule applies, within a fixed number of rounds. Reports `visits`, `rewrites`,
/// and `rule NAME` for each rule that fired.
pub fn peephole(graph: &mut Graph, symbols: &Symbols, report: &mut Report) {
    engine::run(graph, symbols, report, Focus::Whole, None);
}

/// As [`peephole`], for a graph that has been through it before. If the graph is large and has changed little since,
/// only what has changed is visited, and the loads and stores of the loops around it.
pub fn peephole_again(graph: &mut Graph, symbols: &Symbols, report: &mut Report) {
    engine::run(graph, symbols, report, Focus::of(graph), None);
}

/// As [`peephole`], visiting nodes in an order drawn from `seed`. It is for tests: the meaning must not depend on it.
pub fn peephole_shuffled(graph: &mut Graph, symbols: &Symbols, report: &mut Report, seed: u64) {
    engine::run(graph, symbols, report, Focus::Whole, Some(seed));
}

/// As [`reduce_strength_for`] the default target.
pub fn reduce_strength(graph: &mut Graph, report: &mut Report) {
    reduce_strength_for(graph, &Target::default(), report);
}

/// Turns division by a constant into multiplication and some selects into arithmetic, finds byte swaps, and moves
/// constants from indexes into offsets, as far as `target` gains by it. Run it last.
pub fn reduce_strength_for(graph: &mut Graph, target: &Target, report: &mut Report) {
    engine::run_late_rules(graph, target, report);
}
