//! How much of a graph a round looks at. In a large graph that has hardly changed, most of it has nothing new to give.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{Graph, Kinds, NodeId};

/// A graph of up to this many nodes is always looked at whole.
const SMALL: usize = 256;
/// So is one in which more than one node in this many has changed.
const FEW: usize = 4;

/// Where a change to control or memory may have freed a load or a store that has not itself changed.
pub(crate) enum Focus {
    Whole,
    /// For each block, whether it lies directly in a loop whose control has changed, inner loops included. Outside
    /// loops, what a change frees from afar is not worth a search.
    Loops(Vec<bool>),
}

impl Focus {
    /// The focus that suits the changes since the graph was settled.
    pub(crate) fn of(graph: &Graph) -> Self {
        if graph.node_count() <= SMALL || FEW * graph.unsettled().count() > graph.node_count() {
            return Self::Whole;
        }
        let cfg = Cfg::new(graph);
        let loops = cfg.loops();
        let mut has_changed = vec![false; loops.all().len()];
        for control in graph.unsettled().filter(|&node| cfg.contains(node)) {
            let mut around = loops.innermost(cfg.block_of(control));
            while let Some(id) = around.filter(|id| !std::mem::replace(&mut has_changed[id.index()], true)) {
                around = loops.parent(id);
            }
        }
        let is_in_changed_loop = |block| loops.innermost(block).is_some_and(|id| has_changed[id.index()]);
        Self::Loops(cfg.blocks().map(is_in_changed_loop).collect())
    }

    pub(crate) fn covers(&self, cfg: &Cfg, control: NodeId) -> bool {
        match self {
            Self::Whole => true,
            Self::Loops(blocks) => cfg.contains(control) && blocks[cfg.block_of(control).index()],
        }
    }

    /// The loads and other guarded nodes that it covers, or that have changed.
    pub(crate) fn guarded_nodes(&self, graph: &Graph) -> Vec<NodeId> {
        let cfg = Cfg::new(graph);
        let is_covered = |node: NodeId| graph.inputs(node).iter().any(|&input| self.covers(&cfg, input));
        let guarded = graph.nodes_of(Kinds::GUARDED);
        guarded.filter(|&node| !graph.is_settled(node) || is_covered(node)).collect()
    }
}
