//! What every step needs to know of the graph.
//!
//! A *point* is a control node that does not end its block, and stands for the gap after it.

use shoal_ir_graph::analysis::{Cfg, earliest_points, floating_nodes, inputs_first};
use shoal_ir_graph::{BlockId, Graph, Kinds, NodeId, NodeMap, Op, UnaryOp};

/// A value with more users than this is taken to be live anyway.
const FEW_USERS: usize = 4;

pub(crate) struct Problem {
    pub(crate) cfg: Cfg,
    /// The last point of each block.
    ends: Vec<NodeId>,
    /// The phis, and the results that are needed.
    pub(crate) pinned: Vec<NodeId>,
    /// The needed nodes that float, each after its inputs.
    pub(crate) floating: Vec<NodeId>,
    pub(crate) pinned_uses: Vec<PinnedUse>,
    /// The first point at which each node's inputs are all there.
    pub(crate) earliest: NodeMap<NodeId>,
}

/// A value that a phi or a control node needs by some point.
#[derive(Clone, Copy)]
pub(crate) struct PinnedUse {
    pub(crate) user: NodeId,
    index: u32,
    pub(crate) point: NodeId,
}

impl PinnedUse {
    #[inline]
    pub(crate) fn value(&self, graph: &Graph) -> NodeId {
        graph.input(self.user, self.index as usize)
    }
}

impl Problem {
    pub(crate) fn new(graph: &Graph, cfg: Cfg) -> Self {
        let mut floating = inputs_first(graph, &cfg);
        let earliest = earliest_points(graph, &cfg, &floating);
        let is_pinned = |&node: &NodeId| matches!(graph.op(node), Op::Phi) || graph.op(node).is_result();
        let pinned = floating.iter().copied().filter(is_pinned).collect();
        floating.retain(|&node| graph.op(node).may_reorder());
        Self::with(graph, cfg, pinned, floating, earliest)
    }

    /// As [`Self::new`], but sooner, since every node is needed.
    pub(crate) fn of_swept(graph: &Graph) -> Self {
        let cfg = Cfg::new(graph);
        let (floating, earliest) = floating_nodes(graph, &cfg);
        Self::with(graph, cfg, graph.nodes_of(Kinds::PHI | Kinds::RESULT).collect(), floating, earliest)
    }

    fn with(graph: &Graph, cfg: Cfg, pinned: Vec<NodeId>, floating: Vec<NodeId>, earliest: NodeMap<NodeId>) -> Self {
        let mut pinned_uses = Vec::with_capacity(graph.node_count());
        for &user in pinned.iter().filter(|&&node| matches!(graph.op(node), Op::Phi)) {
            let ends = graph.inputs(graph.region_of(user)).iter().zip(1..);
            pinned_uses.extend(ends.map(|(&point, index)| PinnedUse { user, index, point }));
        }
        for user in graph.nodes_of(Kinds::EFFECT | Kinds::TEST | Kinds::RETURN | Kinds::TRAP) {
            let (point, indexes) = (graph.control(user), 1..graph.inputs(user).len() as u32);
            pinned_uses.extend(indexes.map(|index| PinnedUse { user, index, point }));
        }
        let last_point = |tail: NodeId| if graph.op(tail).ends_block() { graph.control(tail) } else { tail };
        let ends = cfg.blocks().map(|block| last_point(cfg.tail(block))).collect();
        Self { cfg, ends, pinned, floating, pinned_uses, earliest }
    }

    /// The last point of `block`.
    #[inline]
    pub(crate) fn end_of(&self, block: BlockId) -> NodeId {
        self.ends[block.index()]
    }

    /// The last point that dominates both.
    #[inline]
    pub(crate) fn meet(&self, a: NodeId, b: NodeId) -> NodeId {
        if a == b || self.cfg.dominates(a, b) {
            a
        } else if self.cfg.dominates(b, a) {
            b
        } else {
            self.end_of(self.cfg.dominators().common(self.cfg.block_of(a), self.cfg.block_of(b)))
        }
    }
}

/// Whether `node` is a comparison that only a branch or select tests, so that the two can be fused.
#[inline]
pub(crate) fn is_fused_test(graph: &Graph, node: NodeId) -> bool {
    let tests = |user| match graph.op(user) {
        Op::Branch(_) => true,
        Op::Select => graph.as_select(user).is_some_and(|select| select.condition == node),
        _ => false,
    };
    is_comparison(graph.op(node)) && graph.sole_user(node).is_some_and(tests)
}

#[inline]
pub(crate) fn is_widely_used(graph: &Graph, node: NodeId) -> bool {
    readers(graph, node).nth(FEW_USERS).is_some()
}

/// The one node that needs `node` in a register, if there is just one.
#[inline]
pub(crate) fn sole_reader(graph: &Graph, node: NodeId) -> Option<NodeId> {
    graph.sole_user(node).or_else(|| {
        let mut readers = readers(graph, node);
        readers.next().filter(|_| readers.next().is_none())
    })
}

/// The first users of `node` but traps, which take their details from wherever their tests found them.
#[inline]
fn readers(graph: &Graph, node: NodeId) -> impl Iterator<Item = NodeId> {
    graph.users(node).take(2 * FEW_USERS + 2).filter(|&user| !matches!(graph.op(user), Op::Trap(_)))
}

#[inline]
pub(crate) fn is_comparison(op: Op) -> bool {
    matches!(op, Op::Compare(_) | Op::FloatCompare(_))
}

/// Whether the node yields a value that must be kept somewhere until it is used.
#[inline]
pub(crate) fn takes_register(op: Op) -> bool {
    op.may_remove() || matches!(op, Op::Param(_) | Op::Load(_))
}

pub(crate) const MAX_AFFINITY: u8 = 2;

/// How much it is worth that nothing comes between `node` and its only user.
#[inline]
pub(crate) fn affinity(graph: &Graph, node: NodeId) -> u8 {
    let is_load = |node| matches!(graph.op(node), Op::Load(_));
    match graph.op(node) {
        _ if sole_reader(graph, node).is_none() => 0,
        Op::Compare(_) | Op::FloatCompare(_) => MAX_AFFINITY,
        Op::Unary(UnaryOp::Zext | UnaryOp::Sext) => is_load(graph.operand(node)).into(),
        _ => is_load(node).into(),
    }
}
