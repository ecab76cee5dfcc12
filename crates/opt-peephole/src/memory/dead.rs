//! Effects that nothing can observe.

use shoal_ir_graph::analysis::{Location, unread_stores};
use shoal_ir_graph::{Graph, NodeId, Op, Report};

use super::{Content, Memory};
use crate::focus::Focus;

impl Memory<'_> {
    /// Removes stores that change nothing or that nothing reads, and unused allocations and pure calls.
    /// Returns the nodes that hung on what went, and the start if anything did.
    pub(crate) fn remove_dead_effects(self, graph: &mut Graph, focus: &Focus, report: &mut Report) -> Vec<NodeId> {
        if let Some(writes) = self.writes.get() {
            writes.report(report);
        }
        let mut effects = Vec::with_capacity(graph.node_count() / 4);
        for block in self.cfg.blocks() {
            effects.extend(self.cfg.chain(block)[1..].iter().filter(|&&node| graph.op(node).is_effect()));
        }
        let mut changed = Vec::new();
        let mut remove = |graph: &mut Graph, effect: NodeId, why: &str| {
            report.count("dead effects", 1);
            report.remark(graph, effect, || why.into());
            changed.extend(graph.users(effect).filter(|&user| !graph.op(user).is_control()));
            changed.push(Graph::START);
            graph.bypass(effect);
        };

        // These go first, since a store may be unread only because one of them overwrites it.
        let mut stores = effects.clone();
        stores.retain(|&effect| matches!(graph.op(effect), Op::Store(_)) && focus.covers(self.cfg, effect));
        let covers_stores = !stores.is_empty();
        stores.retain(|&store| self.is_needless_store(graph, store));
        for store in stores {
            remove(graph, store, "the store writes what is already there");
        }
        for store in if covers_stores { unread_stores(graph, self.cfg, &self.aliases) } else { Vec::new() } {
            remove(graph, store, "nothing can read what the store writes");
        }
        // Backwards, so that an effect sees what the later ones left.
        for effect in effects.into_iter().rev() {
            let op = graph.op(effect);
            let is_unused =
                || !graph.is_tail_call(effect) && graph.results(effect).all(|result| !graph.is_used(result));
            if op.is_effect() && self.symbols.may_remove(op) && is_unused() {
                remove(graph, effect, "nothing uses its result");
            }
        }
        changed
    }

    /// Whether `node` stores a zero, or a loaded value, where it already is.
    fn is_needless_store(&self, graph: &Graph, node: NodeId) -> bool {
        let Some(store) = graph.as_store(node) else { return false };
        let load = graph.as_load(store.value).filter(|load| load.place.access.class() == store.place.access.class());
        if load.is_none() && graph.as_const(store.value) != Some(0) {
            return false;
        }
        let Some(location) = Location::of(graph, node) else { return false };
        if load.is_some() && Location::of(graph, store.value) != Some(location) {
            return false;
        }
        match self.content(graph, &location, store.control) {
            Content::Stored(part) => part.value == store.value,
            Content::Zero => load.is_none(),
            Content::LeftBy(write) => load.is_some_and(|load| load.state == write),
        }
    }
}
