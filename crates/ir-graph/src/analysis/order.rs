//! Orders in which a node follows its inputs.

use super::Cfg;
use crate::{Graph, NodeId, NodeMap, Op};

/// Every node that the control flow needs, leaves included, each after its inputs except along a loop's back edge.
///
/// Control nodes come in the order of `cfg`, and a value comes just before the first node that needs it.
pub fn inputs_first(graph: &Graph, cfg: &Cfg) -> Vec<NodeId> {
    let (order, path) = (Vec::with_capacity(graph.node_count()), Vec::with_capacity(32));
    let mut walk = Walk { graph, seen: NodeMap::new(graph, false), order, path };
    let tied = Tied::new(graph);
    let phis = |block| tied.to(cfg.head(block)).take_while(|&node| matches!(graph.op(node), Op::Phi));
    for block in cfg.blocks() {
        walk.emit(cfg.head(block));
        phis(block).for_each(|phi| walk.emit(phi));
        for &control in cfg.chain(block) {
            walk.visit(control);
            tied.to(control).for_each(|load| walk.visit(load));
        }
        if let &[next] = cfg.successors(block) {
            phis(next).for_each(|phi| walk.visit(graph.phi_values(phi)[cfg.merge_index(block)]));
        }
    }
    walk.order
}

/// For each control node, its phis and then its faulting loads, each oldest first. They are gathered once, since a
/// region may have many predecessors and many other users.
struct Tied {
    /// For a control node the first of its list, and for a member the next. The start ends a list.
    next: Vec<NodeId>,
}

impl Tied {
    fn new(graph: &Graph) -> Self {
        let (mut next, mut phis) = (vec![Graph::START; graph.id_bound()], Vec::new());
        let mut tie = |node: NodeId, control: NodeId| {
            next[node.index()] = std::mem::replace(&mut next[control.index()], node);
        };
        for node in (0..graph.id_bound()).rev().map(NodeId::new) {
            if graph.is_faulting_load(node) {
                tie(node, graph.guard(node));
            } else if let Op::Phi = graph.op(node) {
                phis.push(node);
            }
        }
        phis.into_iter().for_each(|phi| tie(phi, graph.region_of(phi)));
        Self { next }
    }

    #[inline]
    fn to(&self, mut node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::from_fn(move || {
            node = self.next[node.index()];
            (node != Graph::START).then_some(node)
        })
    }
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

    #[inline(always)]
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
