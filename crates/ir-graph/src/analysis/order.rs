//! Orders in which a node follows its inputs.

use super::Cfg;
use crate::{Graph, Kinds, NodeId, NodeMap, Op};

/// Every node that the control flow needs, leaves included, each after its inputs except along a loop's back edge.
///
/// Control nodes come in the order of `cfg`, and a value comes just before the first node that needs it.
pub fn inputs_first(graph: &Graph, cfg: &Cfg) -> Vec<NodeId> {
    let (order, path) = (Vec::with_capacity(graph.node_count()), Vec::with_capacity(32));
    let mut walk = Walk { graph, seen: vec![false; graph.id_bound()], order, path };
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
        let mut next = vec![Graph::START; graph.id_bound()];
        let mut tie = |node: NodeId, control: NodeId| {
            next[node.index()] = std::mem::replace(&mut next[control.index()], node);
        };
        for load in graph.newest_of(Kinds::LOAD).filter(|&load| graph.is_faulting_load(load)) {
            tie(load, graph.guard(load));
        }
        graph.newest_of(Kinds::PHI).for_each(|phi| tie(phi, graph.region_of(phi)));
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
    seen: Vec<bool>,
    order: Vec<NodeId>,
    path: Vec<(NodeId, &'a [NodeId])>,
}

impl Walk<'_> {
    fn emit(&mut self, node: NodeId) {
        self.seen[node.index()] = true;
        self.order.push(node);
    }

    #[inline(always)]
    fn visit(&mut self, root: NodeId) {
        if std::mem::replace(&mut self.seen[root.index()], true) {
            return;
        }
        let (mut node, mut unvisited) = (root, self.graph.inputs(root));
        loop {
            if let Some(&input) = unvisited.split_off_first() {
                if !std::mem::replace(&mut self.seen[input.index()], true) {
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

/// The floating nodes, needed or not, each after its inputs; and the [`earliest_points`] of all nodes.
///
/// They come oldest first as far as they can, which takes a third of the time of [`inputs_first`].
pub fn floating_nodes(graph: &Graph, cfg: &Cfg) -> (Vec<NodeId>, NodeMap<NodeId>) {
    const UNSEEN: NodeId = Graph::ANYWHERE;
    let mut points = vec![Graph::START; graph.id_bound()];
    cfg.control().iter().for_each(|&node| points[node.index()] = node);
    graph
        .nodes_of(Kinds::PHI | Kinds::RESULT)
        .for_each(|node| points[node.index()] = points[graph.control(node).index()]);
    graph.nodes_of(Kinds::FLOATING).for_each(|node| points[node.index()] = UNSEEN);

    let (mut order, mut path) = (Vec::with_capacity(graph.node_count()), Vec::new());
    for root in graph.nodes_of(Kinds::FLOATING) {
        let mut next = (points[root.index()] == UNSEEN).then_some(root);
        'nodes: while let Some(node) = next {
            let mut earliest = Graph::START;
            points[node.index()] = earliest;
            for &input in graph.inputs(node) {
                if points[input.index()] == UNSEEN {
                    path.push(node);
                    next = Some(input);
                    continue 'nodes;
                }
                earliest = cfg.later(earliest, points[input.index()]);
            }
            points[node.index()] = earliest;
            order.push(node);
            next = path.pop();
        }
    }
    (order, NodeMap::from_values(points, Graph::START))
}
