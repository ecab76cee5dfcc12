//! Optimizations across calls. Each is a pass over a module whose graphs float; other graphs are left as they are.
//!
//! In the order that suits them: [`recognize_libm`], [`mark_cold_paths`], [`propagate_arguments`], [`specialize`],
//! [`make_calls_direct`], [`loop_tail_calls`], [`inline`], [`inline_sole_callees`], [`unroll_recursion`],
//! [`drop_dead_functions`] and [`summarize_effects`]. Simplifying the graphs shows more constants and callees, so most
//! are worth a second run.
//!
//! ```
//! use shoal_ir_graph::{Report, text};
//!
//! let mut module = text::parse(
//!     "fn square(x: i64) -> i64 {
//!          y = imul x, x
//!          return y
//!      }
//!      export fn f(x: i64) -> i64 {
//!          y = call square(x)
//!          return y
//!      }",
//! )?;
//! let mut report = Report::default();
//! shoal_opt_inline::inline(&mut module, &mut report, |_, _, _| {});
//! shoal_opt_inline::drop_dead_functions(&mut module, &mut report);
//! assert!(!text::print(&module).contains("square"));
//! # Ok::<(), text::ParseError>(())
//! ```
//!
//! # Invariants
//! - An exported function keeps its signature and may have callers that the module does not show.
//! - Of all that a program does, only whether it overflows its stack can change.
//! - Nothing here simplifies a graph. [`inline`] takes a clean-up from its caller, which may do nothing.
//!
//! # Cost
//! Linear in the module. Growth is capped for each function and in all, so the passes run on one thread.
#![forbid(unsafe_code)]

mod arguments;
mod call_graph;
mod cold;
mod cost;
mod direct;
mod effects;
mod inline;
mod libm;
mod recursion;
mod specialize;
mod splice;
mod tail_calls;

pub use arguments::propagate_arguments;
pub use call_graph::drop_dead_functions;
pub use cold::mark_cold_paths;
pub use direct::make_calls_direct;
pub use effects::summarize_effects;
pub use inline::{inline, inline_sole_callees};
pub use libm::recognize_libm;
pub use recursion::unroll_recursion;
pub use specialize::specialize;
pub use tail_calls::loop_tail_calls;

use shoal_ir_graph::{FuncId, Graph, Kinds, Module, NodeId, Op, Stage};

/// The body of `func`, if it has one that may take new nodes or be copied.
fn floating(module: &Module, func: FuncId) -> Option<&Graph> {
    module.graph(func).filter(|graph| graph.stage() == Stage::Floating)
}

fn calls_of(graph: &Graph, callee: FuncId) -> impl Iterator<Item = NodeId> {
    graph.nodes_of(Kinds::CALL).filter(move |&node| matches!(graph.op(node), Op::Call(called) if called == callee))
}

/// The returns, those after tail calls included.
fn returns(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.nodes_of(Kinds::RETURN)
}
