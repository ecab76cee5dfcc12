//! Every node in a block, in an order that can be run.

use super::lists::Lists;
use super::{Cfg, earliest_points, inputs_first};
use crate::{BlockId, Graph, NodeId, NodeMap, Op, Stage};

/// The nodes of each block, in order: its head, its phis, the rest, and last the node that ends it, if any.
///
/// A result directly follows its call or allocation. Leaves are in no block.
#[derive(Clone, Debug)]
pub struct Schedule {
    cfg: Cfg,
    nodes: Lists<NodeId>,
    blocks: NodeMap<Option<BlockId>>,
}

impl Schedule {
    /// The places of a scheduled graph, or a plain legal schedule of a floating one.
    ///
    /// The plain schedule runs each load as early as it may and all else as late, with no thought for loops. It is for
    /// printing and evaluating, and it shows up a load that lacks a guard.
    pub fn of(graph: &Graph) -> Self {
        let cfg = Cfg::new(graph);
        let placed = match graph.stage() {
            Stage::Floating => place_plainly(graph, &cfg),
            _ => places(graph, &cfg),
        };
        let mut blocks = NodeMap::new(graph, None);
        placed.iter().for_each(|&(block, node)| blocks[node] = Some(BlockId::new(block as usize)));
        Self { nodes: Lists::grouped(cfg.block_count(), &placed), cfg, blocks }
    }

    /// The blocks.
    #[inline]
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    /// The nodes of `block`, in order.
    #[inline]
    pub fn nodes(&self, block: BlockId) -> &[NodeId] {
        &self.nodes[block.index()]
    }

    /// The block of `node`, unless it is a leaf or is not needed.
    #[inline]
    pub fn block_of(&self, node: NodeId) -> Option<BlockId> {
        self.blocks[node]
    }
}

/// The `(block, node)` pairs of a scheduled graph, in order.
fn places(graph: &Graph, cfg: &Cfg) -> Vec<(u32, NodeId)> {
    let mut placed = Vec::with_capacity(graph.node_count());
    for node in graph.placed() {
        if let Some(head) = graph.block_head(node).filter(|&head| cfg.contains(head)) {
            placed.push((cfg.block_of(head).index() as u32, node));
        }
    }
    placed
}

/// Returns `(block, node)` pairs, in order within each block.
fn place_plainly(graph: &Graph, cfg: &Cfg) -> Vec<(u32, NodeId)> {
    let order = inputs_first(graph, cfg);
    let mut points = earliest_points(graph, cfg, &order);
    // For each value, the last control node after which it is still in time for the uses seen so far.
    let mut latest: NodeMap<Option<NodeId>> = NodeMap::new(graph, None);
    let need = |latest: &mut NodeMap<Option<NodeId>>, value: NodeId, point: NodeId| {
        if graph.op(value).may_reorder() {
            latest[value] = Some(latest[value].map_or(point, |other| last_before_both(graph, cfg, point, other)));
        }
    };
    for &phi in order.iter().filter(|&&node| graph.op(node) == Op::Phi) {
        let predecessors = graph.inputs(graph.region_of(phi));
        graph.phi_values(phi).iter().zip(predecessors).for_each(|(&value, &end)| need(&mut latest, value, end));
    }
    for &node in order.iter().rev() {
        let op = graph.op(node);
        if op.may_reorder() && !matches!(op, Op::Load(_)) {
            points[node] = latest[node].unwrap_or(points[node]);
        }
        if op.may_reorder() || op.is_effect() || op.ends_block() {
            let point = if op.is_control() { graph.control(node) } else { points[node] };
            graph.inputs(node).iter().for_each(|&input| need(&mut latest, input, point));
        }
    }

    // A counting sort by rank, in which what floats follows the control node or phi that it shares a rank with.
    let mut keyed = Vec::with_capacity(order.len());
    for node in order.into_iter().filter(|&node| !graph.op(node).is_leaf()) {
        let key = 2 * cfg.rank(points[node]) as u32 + u32::from(graph.op(node).may_reorder());
        keyed.push((key, (cfg.block_of(points[node]).index() as u32, node)));
    }
    let keys = keyed.iter().map(|&(key, _)| key as usize + 1).max().unwrap_or(0);
    Lists::grouped(keys, &keyed).into_items()
}

/// The last point that dominates both, short of any branch.
fn last_before_both(graph: &Graph, cfg: &Cfg, a: NodeId, b: NodeId) -> NodeId {
    if cfg.dominates(a, b) {
        a
    } else if cfg.dominates(b, a) {
        b
    } else {
        graph.control(cfg.tail(cfg.dominators().common(cfg.block_of(a), cfg.block_of(b))))
    }
}
