//! Inlining a function into itself.

use std::collections::VecDeque;

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{FuncId, Graph, Module, NodeId, Op, Report};

use crate::splice::splice;
use crate::{calls_of, floating};

/// The size up to which a function takes in copies of itself.
const UNROLLED_SIZE: usize = 160;
/// The most levels of a recursion that one frame serves.
const LEVELS: usize = 4;

/// Inlines each small recursive function into itself, a level at a time, so that one call does the work of several.
///
/// Most calls of a branching recursion only find their base case, and those vanish.
pub fn unroll_recursion(module: &mut Module, report: &mut Report) {
    let mut inlined = 0;
    let count = module.functions().len();
    for func in (0..count).map(FuncId::new) {
        let is_small =
            |graph: &&Graph| graph.node_count() <= 2 * UNROLLED_SIZE && calls_of(graph, func).next().is_some();
        let Some(body) = floating(module, func).filter(is_small) else { continue };
        let copies = affordable_copies(body.total_instructions(), calls_of(body, func).count());
        if copies == 0 || has_own_loop(body) {
            continue;
        }
        let Some(body) = module.take_graph(func) else { continue };
        let mut graph = body.clone();
        let mut pending: VecDeque<NodeId> = calls_of(&body, func).collect();
        report.enter(func);
        for _ in 0..copies {
            let Some(call) = pending.pop_front().filter(|&call| !graph.is_removed(call)) else { break };
            report.remark_inlined(&graph, call, || "inlined this recursive call".into());
            let copied = splice(module, &mut graph, call, func, &body);
            pending.extend(copied.into_iter().filter(|&call| graph.op(call) == Op::Call(func)));
            inlined += 1;
        }
        module.define(func, graph);
    }
    report.count("recursive calls inlined", inlined);
}

/// Whether there is a loop other than the one that tail calls make. Nesting its copies would only spill its variables.
fn has_own_loop(graph: &Graph) -> bool {
    let cfg = Cfg::new(graph);
    let loops = cfg.loops();
    loops.all().any(|id| !graph.inputs(cfg.head(loops.header(id))).contains(&Graph::START))
}

/// How many copies make up the whole levels that fit.
fn affordable_copies(size: usize, calls: usize) -> usize {
    let totals = std::iter::successors(Some(0), |&copies: &usize| Some(calls * (copies + 1)));
    totals.take(LEVELS).take_while(|copies| size * (copies + 1) <= UNROLLED_SIZE).last().unwrap_or(0)
}
