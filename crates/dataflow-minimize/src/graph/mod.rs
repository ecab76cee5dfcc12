//! The pass over shoal's graph.

mod slice;
mod suspects;

use shoal_ir_graph::{Graph, NodeId, Op, Report};

use crate::{Partition, partition};
use slice::Slice;

/// Merges the phis of a region that are always equal, such as twin counters, and all that follows from them.
///
/// Phis of different regions never merge, nor do effects, nor loads with different guards or memory states. Refinements
/// of numbers are looked through, and a merged node keeps only those that both twins had. `graph` must be floating.
///
/// Most graphs are dismissed after a glance at each phi. The rest take O(m log n), for the part of the graph around the
/// phis that could be twins.
pub fn minimize(graph: &mut Graph, report: &mut Report) {
    let suspects = suspects::find(graph);
    if suspects.is_empty() {
        return;
    }
    let slice = Slice::around(graph, &suspects);
    let classes = partition(&slice.equations(graph));
    let mut merger = Merger { graph, report, keepers: vec![None; slice.nodes().len()], slice: &slice, classes };
    if merger.merge_phis(suspects) {
        merger.merge_followers();
    }
}

struct Merger<'a> {
    graph: &'a mut Graph,
    report: &'a mut Report,
    slice: &'a Slice,
    classes: Partition,
    /// The node that stands for each class so far.
    keepers: Vec<Option<NodeId>>,
}

impl Merger<'_> {
    /// Returns whether any were twins.
    fn merge_phis(&mut self, mut phis: Vec<NodeId>) -> bool {
        // The twin that is tested stays, since later passes learn from the refinements on its cycle.
        let is_tested = |phi| self.graph.users(phi).any(|user| matches!(self.graph.op(user), Op::Refine(_)));
        phis.sort_by_cached_key(|&phi| (!is_tested(phi), phi));
        let mut merged = 0;
        for phi in phis {
            if let Some(keeper) = self.keeper_for(phi) {
                self.replace(phi, keeper, "both start alike and take the same steps");
                merged += 1;
            }
        }
        self.report.count("merged phis", merged);
        merged > 0
    }

    /// Much has died with the phis. What is left merges inputs first, so that twins differ only in refinements.
    fn merge_followers(&mut self) {
        let mut merged = 0;
        for &node in self.slice.nodes() {
            let Some(keeper) = self.keeper_for(node) else { continue };
            // The keeper must be usable wherever its twin was, so it cannot wait for a test that the twin did not.
            for (position, &child) in self.slice.children(self.slice.index_of(keeper)).iter().enumerate() {
                let input = self.graph.input(keeper, position);
                if !self.graph.inputs(node).contains(&input) {
                    let plain = self.keepers[self.classes.representative(child as usize)];
                    self.graph.set_input(keeper, position, plain.expect("inputs come first"));
                    self.graph.remove_if_unused(input);
                }
            }
            self.replace(node, keeper, "both compute the same from equal values");
            merged += 1;
        }
        self.report.count("merged followers", merged);
    }

    /// The other node that `node` should become. If its class has none, `node` now stands for the class.
    fn keeper_for(&mut self, node: NodeId) -> Option<NodeId> {
        if self.graph.is_removed(node) {
            return None;
        }
        let keeper = &mut self.keepers[self.classes.representative(self.slice.index_of(node))];
        keeper.take_if(|keeper| self.graph.is_removed(*keeper));
        Some(*keeper.get_or_insert(node)).filter(|&keeper| keeper != node)
    }

    fn replace(&mut self, node: NodeId, keeper: NodeId, reason: &str) {
        self.report.remark(self.graph, node, || format!("merged into {keeper:?}: {reason}"));
        self.graph.replace(node, keeper);
    }
}
