//! The loop vectorizer: has a counted loop over arrays make many trips at a time, in the lanes of vectors.
//!
//! Start at [`vectorize`]. Run it once range checks are hoisted and small inner loops unrolled, and the peephole after.
//!
//! ```text
//! if the loop is long enough, no trip needs what an earlier one writes, and each guess about an invariant holds:
//!     a loop of many lanes, then one of few
//! the original loop, from where those left off
//! ```
//!
//! A plan is made in steps, any of which may refuse: `read` turns a trip into expressions without branches, `reduction`
//! finds what the loop sums up, `widths` gives each expression the narrowest lanes that do, `dependence` finds what must
//! be tested, and `cost` chooses how many lanes. Then `build` adds the loops, and `widen` their bodies.
//!
//! # Invariants
//! - Every result is the same to the bit. Sums of floats keep their order, and so are left alone.
//! - No byte is read or written that the original loop would not touch: an access under a condition is masked.
//! - A loop that can still fail a check is left alone. One that may fault is taken only if no trap can see its stores.
//! - Nothing here knows a source language, and of the processor only what its [`Target`] says.
//!
//! # Cost
//! Near-linear. Only loops of bounded size that are not cold are taken, in functions of up to 50,000 nodes, which may
//! grow by 20,000.
//!
//! ```
//! use shoal_ir_graph::{Feature, Report, Target, text};
//!
//! let mut module = text::parse(
//!     "export fn double(a: ptr, n: i64) {
//!      entry:
//!          jump head
//!      head:
//!          i = phi.i64 entry: 0, body: next
//!          go = slt i, n
//!          branch go, body, done
//!      body:
//!          item = load.f32 [a + i * 4]
//!          twice = fadd item, item
//!          store [a + i * 4], twice
//!          next = iadd i, 1
//!          jump head
//!      done:
//!          return
//!      }",
//! )?;
//! let (graph, symbols) = module.graph_mut(module.find_function("double").unwrap()).unwrap();
//! let target = Target::default().with_features(&[Feature::Vectors]);
//! shoal_opt_vector::vectorize(graph, symbols, &target, &mut Report::default());
//! assert!(text::print(&module).contains("fadd.f32x4"));
//! # Ok::<(), text::ParseError>(())
//! ```
#![forbid(unsafe_code)]

mod access;
mod build;
mod cost;
mod dependence;
mod expression;
mod idioms;
mod plan;
mod read;
mod reduction;
mod refusal;
mod registers;
mod widen;
mod widths;

use std::cell::LazyCell;

use shoal_ir_graph::analysis::{Frequencies, Loop, Nest};
use shoal_ir_graph::{Feature, Graph, NodeId, Op, Report, Symbols, Target};

use plan::Plan;
use refusal::Refusal;

const MAX_FUNCTION_SIZE: usize = 50_000;
const MAX_GROWTH: usize = 20_000;

/// Vectorizes each loop that can be, where that pays. Reports `loops vectorized`, and remarks on each loop but those that
/// seldom run.
pub fn vectorize(graph: &mut Graph, symbols: &Symbols, target: &Target, report: &mut Report) {
    if !target.has(Feature::Vectors) {
        return;
    } else if graph.node_count() > MAX_FUNCTION_SIZE {
        return report.count("functions too large to vectorize", 1);
    }
    let Some(nest) = Nest::of(graph) else { return };
    let plans = plan_all(graph, &nest, symbols, target, report);
    let size_limit = graph.node_count() + MAX_GROWTH;
    for (shape, plan) in &plans {
        let outcome =
            if graph.node_count() > size_limit { Err(Refusal::Large) } else { build::build(graph, shape, plan) };
        report.count("loops vectorized", outcome.is_ok().into());
        report.remark(graph, plan.counted.exit.branch, || match outcome {
            Ok(()) => format!("this loop is vectorized, {} trips at a time", plan.stages[0]),
            Err(refusal) => refusal.to_string(),
        });
    }
    if !plans.is_empty() {
        graph.sweep();
    }
}

fn plan_all<'a>(
    graph: &Graph,
    nest: &'a Nest,
    symbols: &Symbols,
    target: &Target,
    report: &mut Report,
) -> Vec<(Loop<'a>, Plan)> {
    let frequencies = LazyCell::new(|| Frequencies::new(graph, nest.cfg()));
    let mut plans = Vec::new();
    for shape in nest.all().rev() {
        let is_cold = || frequencies.is_cold(shape.blocks()[0]);
        match plan::check_control(graph, &shape).and_then(|counted| match is_cold() {
            true => Err(Refusal::Short),
            false => Plan::new(graph, &shape, counted, symbols, target),
        }) {
            Ok(plan) => plans.push((shape, plan)),
            Err(refusal) if report.keeps_remarks() && !is_cold() => {
                report.remark(graph, main_test(graph, &shape), || refusal.to_string());
            }
            Err(_) => {}
        }
    }
    plans
}

/// The node that stands for a loop in the source.
fn main_test(graph: &Graph, shape: &Loop<'_>) -> NodeId {
    let ending = shape.counted(graph).map(|counted| counted.exit).or_else(|| shape.endings(graph).next());
    let any_test = || shape.control().find(|&node| matches!(graph.op(node), Op::Branch(_) | Op::Switch(_)));
    ending.map(|exit| exit.branch).or_else(any_test).unwrap_or(shape.header())
}
