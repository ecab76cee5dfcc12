//! Effects that nothing can observe.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{Graph, NodeId, Op, Report, Symbols};

use super::location::Location;

/// How many effects back a store looks for one that it overwrites.
const WINDOW: usize = 8;

/// Removes `needless_stores`, stores that are overwritten unread, and unused allocations and pure calls.
/// Returns the nodes that hung on what went, and the start if anything did.
pub(crate) fn remove_dead_effects(
    graph: &mut Graph,
    symbols: &Symbols,
    cfg: &Cfg,
    needless_stores: &[NodeId],
    report: &mut Report,
) -> Vec<NodeId> {
    let mut changed = Vec::new();
    let mut remove = |graph: &mut Graph, effect: NodeId, why: &str| {
        report.count("dead effects", 1);
        report.remark(graph, effect, || why.into());
        changed.extend(graph.users(effect));
        changed.push(Graph::START);
        graph.bypass(effect);
    };
    for &store in needless_stores {
        remove(graph, store, "the store writes what is already there");
    }
    // Backwards, so that an effect sees what the later ones left.
    for &effect in cfg.blocks().rev().flat_map(|block| cfg.chain(block).iter().rev()) {
        let op = graph.op(effect);
        if let Some(earlier) = overwritten_store(graph, symbols, effect) {
            remove(graph, earlier, "the store is overwritten before anything reads it");
        } else if op.is_effect() && symbols.may_remove(op) && graph.result(effect).is_none_or(|r| !graph.is_used(r)) {
            remove(graph, effect, "nothing uses its result");
        }
    }
    changed
}

fn overwritten_store(graph: &Graph, symbols: &Symbols, store: NodeId) -> Option<NodeId> {
    let location = Location::of(graph, store)?;
    let chain = || std::iter::successors(Some(store), |&effect| Some(graph.input(effect, 0))).skip(1);
    let is_silent =
        |effect: &NodeId| graph.op(*effect).is_effect() && !symbols.may_read(graph.op(*effect), location.class);
    let mut distance = 0;
    let mut earlier = graph.input(store, 0);
    while !Location::of(graph, earlier).is_some_and(|other| other == location) {
        if distance == WINDOW || !is_silent(&earlier) {
            return None;
        }
        (earlier, distance) = (graph.input(earlier, 0), distance + 1);
    }
    let may_see = |load: NodeId| {
        matches!(graph.op(load), Op::Load(_))
            && Location::of(graph, load).is_some_and(|read| !read.is_apart(graph, &location))
    };
    chain().take(distance + 1).all(|point| !graph.users(point).any(may_see)).then_some(earlier)
}
