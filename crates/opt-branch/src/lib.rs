//! Reshaping branches, on a floating graph.
//!
//! - [`thread_jumps`] sends each path into a merge straight to the arm that it will take.
//! - [`form_switches`] turns chains of equality tests into switches, and two tests of a range into one.
//! - [`form_selects`] turns a branch around a little arithmetic, or between two like arms, into selects.
//!
//! # Invariants
//! - No load, store or check that hangs on an arm is ever made on a path that did not make it.
//! - Nothing here knows a source language. Of the processor, [`form_selects_for`] knows what its target says.
//!
//! # Cost
//! Near-linear. Each pass returns at once if it finds no candidate.
//!
//! ```
//! use shoal_ir_graph::{Builder, Cond, Linkage, Module, Op, Report, Signature, Type};
//!
//! let mut module = Module::new();
//! let max = module.declare("max", Signature::new([Type::I64; 2], Some(Type::I64)), Linkage::Export);
//! let mut b = Builder::new(&mut module, max);
//! let (x, y) = (b.param(0), b.param(1));
//! let (larger, is_less) = (b.variable_with("larger", x), b.compare(Cond::Slt, x, y));
//! b.begin_if(is_less);
//! b.assign(larger, y);
//! b.end_if();
//! let result = b.read(larger);
//! b.ret(Some(result));
//! b.finish()?;
//!
//! let (graph, _) = module.graph_mut(max).unwrap();
//! shoal_opt_branch::form_selects(graph, &mut Report::default());
//! assert!(graph.nodes().any(|node| graph.op(node) == Op::Select));
//! # Ok::<(), shoal_ir_graph::BuildError>(())
//! ```
#![forbid(unsafe_code)]

mod select;
mod switch;
mod thread;
mod zip;

pub use select::{form_selects, form_selects_for};
pub use switch::form_switches;
pub use thread::thread_jumps;

use shoal_ir_graph::{Graph, NodeId, Op};

/// The region that `arm` leads straight into, and which predecessor it is, if nothing else hangs on the arm.
fn empty_arm(graph: &Graph, arm: NodeId) -> Option<(NodeId, usize)> {
    let region = graph.sole_user(arm).filter(|&next| matches!(graph.op(next), Op::Region))?;
    Some((region, graph.uses(arm).next()?.index))
}
