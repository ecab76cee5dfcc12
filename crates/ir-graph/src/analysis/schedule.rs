//! Every node in a block, in an order that can be run.

use super::lists::Lists;
use super::{Cfg, earliest_points, floating_nodes, inputs_first};
use crate::{BlockId, Graph, Kinds, NodeId, NodeMap, Op, Stage};

/// The nodes of each block, in order: its head, its phis, the rest, and last the node that ends it, if any.
///
/// A result directly follows its call or allocation. Leaves are in no block.
#[derive(Clone, Debug)]
pub struct Schedule {
    cfg: Cfg,
    nodes: Lists<NodeId>,
    blocks: Vec<BlockId>,
}

const NO_BLOCK: BlockId = BlockId::new(u32::MAX as usize);

impl Schedule {
    /// The places of a scheduled graph, or a plain legal schedule of a floating one.
    ///
    /// The plain schedule runs each load as early as it may and all else as late, with no thought for loops. It is for
    /// printing and evaluating, and it shows up a load that lacks a guard.
    pub fn of(graph: &Graph) -> Self {
        let cfg = Cfg::new(graph);
        if graph.stage() != Stage::Floating {
            return Self::read(graph, cfg);
        }
        let mut floating = inputs_first(graph, &cfg);
        let earliest = earliest_points(graph, &cfg, &floating);
        floating.retain(|&node| graph.op(node).may_reorder());
        Self::plain(graph, cfg, &floating, &earliest)
    }

    /// The same places as [`Self::of`], sooner. Values that float between the same two control nodes come oldest first
    /// as far as they can, rather than in the order in which they are needed.
    pub fn by_age(graph: &Graph) -> Self {
        let cfg = Cfg::new(graph);
        if graph.stage() != Stage::Floating {
            return Self::read(graph, cfg);
        }
        let (floating, earliest) = floating_nodes(graph, &cfg);
        Self::plain(graph, cfg, &floating, &earliest)
    }

    fn read(graph: &Graph, cfg: Cfg) -> Self {
        let order = graph.order();
        let mut stretches = vec![0..0; cfg.block_count()];
        let (mut start, mut open) = (0, None);
        for (index, &node) in order.iter().enumerate() {
            if graph.is_block_head(node) {
                (start, open) = (index, cfg.contains(node).then(|| cfg.block_of(node)));
            }
            if let Some(block) = open {
                stretches[block.index()] = start..index + 1;
            }
        }
        Self::listing(graph, cfg, |block, nodes| {
            nodes.extend(order[stretches[block.index()].clone()].iter().filter(|&&node| !graph.is_removed(node)));
        })
    }

    /// `floating` has each node after its inputs.
    fn plain(graph: &Graph, cfg: Cfg, floating: &[NodeId], earliest: &NodeMap<NodeId>) -> Self {
        let followers = place_plainly(graph, &cfg, floating, earliest);
        Self::listing(graph, cfg.clone(), |block, nodes| {
            for &control in cfg.chain(block) {
                let mut node = control;
                loop {
                    nodes.push(node);
                    node = followers[node.index()];
                    if node == Graph::START {
                        break;
                    }
                }
            }
        })
    }

    fn listing(graph: &Graph, cfg: Cfg, add_nodes: impl Fn(BlockId, &mut Vec<NodeId>)) -> Self {
        let mut nodes = Lists::with_capacity(cfg.block_count(), graph.node_count());
        let mut blocks = vec![NO_BLOCK; graph.id_bound()];
        for block in cfg.blocks() {
            nodes.push_with(|nodes| add_nodes(block, nodes));
            nodes[block.index()].iter().for_each(|node| blocks[node.index()] = block);
        }
        Self { cfg, nodes, blocks }
    }

    /// Every node, block by block, as [`Graph::set_schedule`] takes them.
    pub fn into_order(self) -> Vec<NodeId> {
        self.nodes.into_items()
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
        self.blocks.get(node.index()).copied().filter(|&block| block != NO_BLOCK)
    }
}

/// For each control node, the first value that follows it, and for that value the next. The start ends a list.
fn place_plainly(graph: &Graph, cfg: &Cfg, floating: &[NodeId], earliest: &NodeMap<NodeId>) -> Vec<NodeId> {
    let mut needs = Needs::new(graph, cfg);
    let phis = || graph.newest_of(Kinds::PHI).filter(|&phi| cfg.contains(graph.region_of(phi)));
    for phi in phis() {
        let ends = graph.inputs(graph.region_of(phi));
        graph.phi_values(phi).iter().zip(ends).for_each(|(&value, &end)| needs.add(value, end));
    }
    for node in graph.nodes_of(Kinds::EFFECT | Kinds::TEST | Kinds::RETURN | Kinds::TRAP) {
        if let [point, values @ ..] = graph.inputs(node)
            && cfg.contains(node)
        {
            values.iter().for_each(|&value| needs.add(value, *point));
        }
    }

    let mut followers = vec![Graph::START; graph.id_bound()];
    let mut put_first = |node: NodeId, point: NodeId| {
        followers[node.index()] = std::mem::replace(&mut followers[point.index()], node);
    };
    for &node in floating.iter().rev() {
        let latest = needs.latest[node.index()];
        let point = match graph.op(node) {
            Op::Load(access) if access.may_fault() && cfg.contains(graph.guard(node)) => earliest[node],
            _ if latest == UNNEEDED => continue,
            Op::Load(_) => earliest[node],
            _ => latest,
        };
        put_first(node, point);
        graph.inputs(node).iter().for_each(|&input| needs.add(input, point));
    }
    for result in graph.newest_of(Kinds::RESULT).filter(|result| needs.latest[result.index()] != UNNEEDED) {
        put_first(result, graph.effect_of(result));
    }
    phis().for_each(|phi| put_first(phi, graph.region_of(phi)));
    followers
}

struct Needs<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    /// For each value, the last control node after which it is still in time for the uses seen so far. Those that need
    /// no such point have the start.
    latest: Vec<NodeId>,
}

const UNNEEDED: NodeId = Graph::ANYWHERE;

impl<'a> Needs<'a> {
    fn new(graph: &'a Graph, cfg: &'a Cfg) -> Self {
        let mut latest = vec![Graph::START; graph.id_bound()];
        graph.nodes_of(Kinds::FLOATING | Kinds::RESULT).for_each(|value| latest[value.index()] = UNNEEDED);
        Self { graph, cfg, latest }
    }

    #[inline(always)]
    fn add(&mut self, value: NodeId, point: NodeId) {
        let known = &mut self.latest[value.index()];
        *known = std::hint::select_unpredictable(*known == UNNEEDED, point, *known);
        if (*known != point) & (*known != Graph::START) {
            *known = last_before_both(self.graph, self.cfg, point, *known);
        }
    }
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
