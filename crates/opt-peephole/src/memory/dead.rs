//! Effects that nothing can observe.

use shoal_ir_graph::analysis::{Location, unread_stores};
use shoal_ir_graph::{Graph, Kinds, NodeId, Report};

use super::{Content, Memory};
use crate::focus::Focus;

impl Memory<'_> {
    /// Removes stores that change nothing or that nothing reads, and unused allocations and pure calls.
    /// Returns the nodes that hung on what went, and the start if anything did.
    pub(crate) fn remove_dead_effects(self, graph: &mut Graph, focus: &Focus, report: &mut Report) -> Vec<NodeId> {
        if let Some(writes) = self.writes.get() {
            writes.report(report);
        }
        let in_order =
            |nodes: &mut Vec<NodeId>| nodes.sort_by_key(|&node| (self.cfg.block_of(node), self.cfg.rank(node)));
        let mut changed = Vec::new();
        let mut remove = |graph: &mut Graph, effect: NodeId, why: &str| {
            report.count("dead effects", 1);
            report.remark(graph, effect, || why.into());
            changed.extend(graph.users(effect).filter(|&user| !graph.op(user).is_control()));
            changed.push(Graph::START);
            graph.bypass(effect);
        };

        // These go first, since a store may be unread only because one of them overwrites it.
        let is_covered = |&store: &NodeId| self.cfg.contains(store) && focus.covers(self.cfg, store);
        let mut stores: Vec<NodeId> = graph.nodes_of(Kinds::STORE).filter(is_covered).collect();
        let covers_stores = !stores.is_empty();
        stores.retain(|&store| self.is_needless_store(graph, store));
        in_order(&mut stores);
        for store in stores {
            remove(graph, store, "the store writes what is already there");
        }
        for store in if covers_stores { unread_stores(graph, self.cfg, &self.aliases) } else { Vec::new() } {
            remove(graph, store, "nothing can read what the store writes");
        }
        let may_go = |&effect: &NodeId| self.symbols.may_remove(graph.op(effect)) && self.cfg.contains(effect);
        let mut effects: Vec<NodeId> = graph.nodes_of(Kinds::CALL | Kinds::ALLOC).filter(may_go).collect();
        in_order(&mut effects);
        // Backwards, so that an effect sees what the later ones left.
        for effect in effects.into_iter().rev() {
            if !graph.is_tail_call(effect) && graph.results(effect).all(|result| !graph.is_used(result)) {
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
