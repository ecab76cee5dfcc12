//! Orders in which a node follows its inputs.

use super::Cfg;
use super::lists::Lists;
use crate::{Graph, NodeId, NodeMap, Op};

/// Every node that the control flow needs, leaves included, each after its inputs except along a loop's back edge.
///
/// Control nodes come in the order of `cfg`, and a value comes just before the first node that needs it.
pub fn inputs_first(graph: &Graph, cfg: &Cfg) -> Vec<NodeId> {
    let (order, path) = (Vec::with_capacity(graph.node_count()), Vec::with_capacity(32));
    let mut walk = Walk { graph, seen: NodeMap::new(graph, false), order, path };
    // Gathered once, since a region may have many predecessors and many other users.
    let mut phis = Lists::with_capacity(cfg.block_count(), cfg.block_count());
    let mut found = Vec::with_capacity(16);
    for head in cfg.blocks().map(|block| cfg.head(block)) {
        if let Op::Region = graph.op(head) {
            found.extend(graph.phis(head));
            found.sort_unstable();
        }
        phis.push(found.drain(..));
    }
    for block in cfg.blocks() {
        walk.emit(cfg.head(block));
        phis[block.index()].iter().for_each(|&phi| walk.emit(phi));
        for &control in cfg.chain(block) {
            walk.visit(control);
            found.extend(graph.faulting_loads(control));
            found.sort_unstable();
            found.drain(..).for_each(|load| walk.visit(load));
        }
        if let [next] = cfg.successors(block) {
            phis[next.index()].iter().for_each(|&phi| walk.visit(graph.phi_values(phi)[cfg.merge_index(block)]));
        }
    }
    walk.order
}

struct Walk<'a> {
    graph: &'a Graph,
    seen: NodeMap<bool>,
    order: Vec<NodeId>,
    path: Vec<(NodeId, &'a [NodeId])>,
}

impl Walk<'_> {
    fn emit(&mut self, node: NodeId) {
        self.seen[node] = true;
        self.order.push(node);
    }

    fn visit(&mut self, root: NodeId) {
        if std::mem::replace(&mut self.seen[root], true) {
            return;
        }
        let (mut node, mut unvisited) = (root, self.graph.inputs(root));
        loop {
            if let Some(&input) = unvisited.split_off_first() {
                if !std::mem::replace(&mut self.seen[input], true) {
                    self.path.push((node, unvisited));
                    (node, unvisited) = (input, self.graph.inputs(input));
                }
            } else {
                self.order.push(node);
                let Some(resumed) = self.path.pop() else { return };
                (node, unvisited) = resumed;
            }
        }
    }
}

/// For each node of `order`, as [`inputs_first`] gives it, the first control node after which all its inputs are there.
///
/// A control node is its own point, and a leaf's is the start. Every node is safe at its earliest point.
pub fn earliest_points(graph: &Graph, cfg: &Cfg, order: &[NodeId]) -> NodeMap<NodeId> {
    let mut points = NodeMap::new(graph, Graph::START);
    for &node in order {
        points[node] = match graph.op(node) {
            Op::Phi => graph.region_of(node),
            op if op.is_control() => node,
            _ => graph.inputs(node).iter().fold(Graph::START, |point, &input| cfg.later(point, points[input])),
        };
    }
    points
}
