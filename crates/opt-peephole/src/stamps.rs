//! Stamps, computed only for the nodes that a rule asks about.

use shoal_ir_graph::{Graph, NodeId, NodeMap, Op, Stamp, stamp};

/// A rewrite keeps its node's value, so a remembered stamp may grow blunt but never wrong.
pub(crate) struct Stamps {
    /// One more than the node's index in `known`, or zero.
    places: NodeMap<u32>,
    known: Vec<Stamp>,
}

/// How far below a node to look for inputs whose stamps are not yet known.
const DEPTH: u32 = 6;
const MAX_INPUTS: usize = 6;

impl Stamps {
    pub(crate) fn new(graph: &Graph) -> Self {
        Self { places: NodeMap::new(graph, 0), known: Vec::new() }
    }

    pub(crate) fn get(&mut self, graph: &Graph, node: NodeId) -> Stamp {
        self.compute(graph, node, DEPTH);
        self.recall(graph, node)
    }

    pub(crate) fn forget(&mut self, node: NodeId) {
        self.places[node] = 0;
    }

    fn recall(&self, graph: &Graph, node: NodeId) -> Stamp {
        match (self.places[node], graph.op(node)) {
            (0, op) if op.is_leaf() => stamp::transfer(graph, op, graph.ty(node), &[], |_| Stamp::non_null()),
            (0, _) => Stamp::full(graph.ty(node)),
            (place, _) => self.known[place as usize - 1],
        }
    }

    fn compute(&mut self, graph: &Graph, node: NodeId, depth: u32) {
        let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
        let is_opaque = !op.may_remove() || matches!(op, Op::Load(_)) || inputs.len() > MAX_INPUTS;
        if self.places[node] != 0 || depth == 0 || is_opaque {
            return;
        }
        // A cycle that comes back here finds the full stamp.
        self.known.push(Stamp::full(ty));
        let place = self.known.len();
        self.places[node] = place as u32;
        inputs.iter().for_each(|&input| self.compute(graph, input, depth - 1));
        self.known[place - 1] = stamp::transfer(graph, op, ty, inputs, |input| self.recall(graph, input));
    }
}
