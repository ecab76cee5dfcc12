//! From which point on a value is available. Nothing is remembered, since the rules keep moving these points up.

use shoal_ir_graph::analysis::{Cfg, Location};
use shoal_ir_graph::{Graph, NodeId, Op};

/// How many nodes one question looks at. This also bounds the recursion.
const BUDGET: u32 = 40;

/// The control nodes that a value must come after.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// The last of those that were found.
    pub(super) point: NodeId,
    budget: u32,
}

/// What a load or a phi needs, besides the parts of the location whose value it holds.
pub(super) fn needs(graph: &Graph, cfg: &Cfg, value: NodeId, location: &Location) -> Needs {
    let mut needs = Needs { point: Graph::START, budget: BUDGET };
    needs.add(graph, cfg, value, &|node| node != value && location.parts().any(|part| part == node));
    needs
}

/// Whether all of `nodes` are surely available before `region`.
pub(super) fn are_above(graph: &Graph, cfg: &Cfg, nodes: impl IntoIterator<Item = NodeId>, region: NodeId) -> bool {
    let mut needs = Needs { point: Graph::START, budget: BUDGET };
    nodes.into_iter().for_each(|node| needs.add(graph, cfg, node, &|_| false));
    needs.point != region && needs.are_met_at(cfg, region)
}

impl Needs {
    /// Whether the value is surely available just after `point`.
    pub(super) fn are_met_at(self, cfg: &Cfg, point: NodeId) -> bool {
        self.budget > 0 && cfg.dominates(self.point, point)
    }

    fn add(&mut self, graph: &Graph, cfg: &Cfg, node: NodeId, is_given: &dyn Fn(NodeId) -> bool) {
        let control = match graph.op(node) {
            op if op.is_control() => node,
            op if op.is_leaf() || self.budget == 0 || is_given(node) => return,
            Op::Phi => graph.region_of(node),
            op if op.is_result() => graph.effect_of(node),
            _ => {
                self.budget -= 1;
                return graph.inputs(node).iter().for_each(|&input| self.add(graph, cfg, input, is_given));
            }
        };
        self.point = cfg.later(self.point, control);
    }
}
