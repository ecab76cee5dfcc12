//! One function's graph: nodes, and the links between them.

mod audit;
mod calls;
mod control;
mod edit;
mod fragment;
mod kinds;
mod leaves;
mod numbering;
mod rest;
mod settled;
mod sweep;
mod tables;
pub(crate) mod vectors;

use std::sync::OnceLock;

use la_arena::Arena;

pub use fragment::Fragment;
pub use kinds::Kinds;
pub use numbering::ValueTable;
pub use tables::{Slot, SwitchTable};

use crate::analysis::Cfg;
use crate::{NodeId, Op, Position, Type};
use kinds::{Kind, Row};
use leaves::Leaves;
use tables::Tables;

/// The nodes of one function.
///
/// Methods panic on an id from another graph. [`crate::verify`] finds all other misuse.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Arena<Node>,
    /// The node that each edge reads. A node's inputs are neighbours here.
    defs: Vec<NodeId>,
    /// For each edge, its place in the list of its definition's uses. Empty while the graph [rests](Self::rest).
    links: Vec<Link>,
    /// The links of a resting graph, once a reader has needed them.
    relisted: OnceLock<Vec<Link>>,
    positions: Vec<Position>,
    /// Which nodes are of each kind.
    rows: Vec<Row>,
    /// The front end's call that had the builder add each node, until the graph is compacted.
    pub(crate) callers: Vec<Option<&'static std::panic::Location<'static>>>,
    leaves: Leaves,
    /// Most graphs have none.
    tables: Option<Box<Tables>>,
    removed: usize,
    revision: u64,
    /// Its revision and [`Self::id_bound`] after the last sweep, which spares it another until one of them grows.
    swept_at: (u64, usize),
    /// Whether it has ever had a load that may fault, which spares other graphs the search for them.
    has_faulting_loads: bool,
    /// Whether its module has stack maps. An address is then no number to count with, as a call may change it.
    pub(crate) has_moving_objects: bool,
    /// Dropped by any edit to the control flow. Most passes leave that alone, and nearly all need this.
    cfg: OnceLock<Cfg>,
    stage: Stage,
    /// Once scheduled: the placed nodes, block by block. Removed ones are skipped when it is read.
    order: Vec<NodeId>,
    /// Once scheduled: the first node of each node's block.
    block_heads: Vec<NodeId>,
}

/// How much of the order of a graph's nodes is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Only edges order the nodes.
    Floating,
    /// Every node but the leaves has a place in a block. No other node may be added.
    Scheduled,
    /// Scheduled, with no refinement left and every guard and state [`Op::Anywhere`]: the places alone give the order.
    /// Only a load that may fault keeps its guard.
    Fixed,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    op: Op,
    ty: Type,
    /// The base-2 logarithm of the edges reserved, or 0 if they are just those in use.
    room: u8,
    kind: Kind,
    first_edge: u32,
    edge_count: u32,
    first_use: u32,
}

impl Node {
    #[inline]
    fn edges(&self) -> std::ops::Range<u32> {
        self.first_edge..self.first_edge + self.edge_count
    }
}

#[derive(Clone, Copy, Debug)]
struct Link {
    user: NodeId,
    previous: u32,
    next: u32,
}

impl Link {
    const fn new(user: NodeId) -> Self {
        Self { user, previous: NO_EDGE, next: NO_EDGE }
    }
}

/// The first edge belongs to no node. Its link may be written and is never heeded, so the end of a list needs no test.
const NO_EDGE: u32 = 0;

/// One edge, seen from the node that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    /// The node that reads.
    pub user: NodeId,
    /// Which of its inputs this is.
    pub index: usize,
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl Graph {
    /// The [`Op::Start`] of every graph.
    pub const START: NodeId = NodeId::new(0);
    /// The [`Op::Anywhere`] of every graph.
    pub const ANYWHERE: NodeId = NodeId::new(1);

    pub(crate) const FIRST_CAPACITY: usize = 64;
    /// So many inputs take as much memory to compile as a node does.
    pub(crate) const INPUTS_A_NODE: usize = 8;
    /// How many edges to make room for with each node.
    const EDGES_A_NODE: usize = 2;

    /// A graph of only [`Self::START`] and [`Self::ANYWHERE`].
    pub fn new() -> Self {
        Self::with_capacity(Self::FIRST_CAPACITY)
    }

    fn with_capacity(nodes: usize) -> Self {
        let mut graph = Self {
            nodes: Arena::with_capacity(nodes),
            defs: Vec::with_capacity(Self::EDGES_A_NODE * nodes),
            links: Vec::with_capacity(Self::EDGES_A_NODE * nodes),
            relisted: OnceLock::new(),
            positions: Vec::with_capacity(nodes),
            rows: Vec::with_capacity(nodes.div_ceil(Row::LENGTH)),
            callers: Vec::new(),
            leaves: Leaves::with_room_for(8),
            tables: None,
            removed: 0,
            revision: 0,
            swept_at: (0, 0),
            has_faulting_loads: false,
            has_moving_objects: false,
            cfg: OnceLock::new(),
            stage: Stage::Floating,
            order: Vec::new(),
            block_heads: Vec::new(),
        };
        graph.defs.push(Self::START);
        graph.links.push(Link::new(Self::START));
        graph.add(Op::Start, Type::Control, &[], Position::NONE);
        graph.leaf(Op::Anywhere, Type::Control);
        graph
    }

    /// A number above the index of every node, for sizing side tables.
    #[inline]
    pub fn id_bound(&self) -> usize {
        self.nodes.len()
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> usize {
        self.nodes.len() - self.removed
    }

    /// What compiling it takes, in nodes: [`Self::id_bound`], and one more for every eight inputs.
    #[inline]
    pub fn size(&self) -> usize {
        self.nodes.len() + self.defs.len() / Self::INPUTS_A_NODE
    }

    /// A number that grows with every edit to an edge, an operation or the stage. Compacting leaves it alone.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Every node, oldest first.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + '_ {
        self.nodes.iter().filter(|(_, node)| !matches!(node.op, Op::Removed)).map(|(id, _)| NodeId(id))
    }

    /// What `node` does.
    #[inline]
    pub fn op(&self, node: NodeId) -> Op {
        self.nodes[node.0].op
    }

    /// What `node` yields.
    #[inline]
    pub fn ty(&self, node: NodeId) -> Type {
        self.nodes[node.0].ty
    }

    /// Where `node` came from.
    #[inline]
    pub fn position(&self, node: NodeId) -> Position {
        self.positions[node.index()]
    }

    /// Whether `node` has been removed.
    #[inline]
    pub fn is_removed(&self, node: NodeId) -> bool {
        matches!(self.op(node), Op::Removed)
    }

    /// The inputs of `node`, in the order that its [`Op`] gives.
    #[inline]
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        let node = &self.nodes[node.0];
        &self.defs[node.first_edge as usize..][..node.edge_count as usize]
    }

    /// One input of `node`.
    #[inline]
    pub fn input(&self, node: NodeId, index: usize) -> NodeId {
        self.inputs(node)[index]
    }

    /// The edges that read `node`, in no set order.
    #[inline]
    pub fn uses(&self, node: NodeId) -> impl Iterator<Item = Use> + '_ {
        self.use_edges(node).map(|(edge, user)| Use { user, index: (edge - self.nodes[user.0].first_edge) as usize })
    }

    /// The nodes that read `node`, once for each edge.
    #[inline]
    pub fn users(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.use_edges(node).map(|(_, user)| user)
    }

    #[inline]
    fn use_edges(&self, node: NodeId) -> impl Iterator<Item = (u32, NodeId)> + '_ {
        let (links, mut next) = (self.links(), self.nodes[node.0].first_use);
        std::iter::from_fn(move || {
            let edge = Some(next).filter(|&edge| edge != NO_EDGE)?;
            let link = &links[edge as usize];
            next = link.next;
            Some((edge, link.user))
        })
    }

    /// Whether anything reads `node`.
    #[inline]
    pub fn is_used(&self, node: NodeId) -> bool {
        self.nodes[node.0].first_use != NO_EDGE
    }

    /// The reader of `node`, if exactly one edge reads it.
    #[inline]
    pub fn sole_user(&self, node: NodeId) -> Option<NodeId> {
        let edge = self.nodes[node.0].first_use;
        let link = &self.links()[edge as usize];
        ((edge != NO_EDGE) & (link.next == NO_EDGE)).then_some(link.user)
    }

    /// The bits of `node`, if it is a constant.
    #[inline]
    pub fn as_const(&self, node: NodeId) -> Option<i64> {
        match self.op(node) {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The value that `node` is an alias of, looking through a bounded number of refinements.
    #[inline]
    pub fn unrefined(&self, mut node: NodeId) -> NodeId {
        if let Op::Refine(_) = self.op(node) {
            node = self.beneath_refinements(node);
        }
        node
    }

    #[inline(never)]
    fn beneath_refinements(&self, mut node: NodeId) -> NodeId {
        for _ in 0..8 {
            let Op::Refine(_) = self.op(node) else { break };
            node = self.operand(node);
        }
        node
    }

    /// How much of the order is settled.
    #[inline]
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The first node of the block of `node`, once the graph is scheduled. Leaves have none.
    #[inline]
    pub fn block_head(&self, node: NodeId) -> Option<NodeId> {
        self.block_heads.get(node.index()).copied().filter(|&head| head != Self::ANYWHERE && !self.is_removed(node))
    }

    /// Whether `node` was placed as the first of a block, though it may since have been removed.
    #[inline]
    pub(crate) fn is_block_head(&self, node: NodeId) -> bool {
        self.block_heads[node.index()] == node
    }

    /// Schedules the graph. `order` lists every node but the leaves, block by block, each block starting with its
    /// first control node. [`crate::analysis::Schedule::of`] reads it back, and [`crate::verify`] checks it.
    pub fn set_schedule(&mut self, order: Vec<NodeId>) {
        self.block_heads = vec![Self::ANYWHERE; self.id_bound()];
        let mut head = Self::START;
        for &node in &order {
            head = std::hint::select_unpredictable(self.op(node).begins_block(), node, head);
            self.block_heads[node.index()] = head;
        }
        self.order = order;
        self.revision += 1;
        self.stage = self.stage.max(Stage::Scheduled);
    }

    /// Declares that a scheduled graph now meets the rules of [`Stage::Fixed`].
    pub fn mark_fixed(&mut self) {
        self.stage = Stage::Fixed;
        self.revision += 1;
    }

    /// Makes a graph of any stage float again. Each guarded node is tied to the control point where it was placed.
    pub fn unschedule(&mut self) {
        if self.stage == Stage::Floating {
            return;
        }
        let mut here = Self::START;
        for node in std::mem::take(&mut self.order) {
            match self.op(node) {
                op if op.is_control() => here = node,
                op if op.is_guarded() => self.pin(node, here),
                _ => {}
            }
        }
        self.block_heads.clear();
        self.stage = Stage::Floating;
        self.revision += 1;
        self.sweep();
    }

    pub(crate) fn cfg_cache(&self) -> &OnceLock<Cfg> {
        &self.cfg
    }

    /// The order that was given to [`Self::set_schedule`]. Some of its nodes may since have been removed.
    pub(crate) fn order(&self) -> &[NodeId] {
        &self.order
    }

    /// The placed nodes, as given to [`Self::set_schedule`].
    pub(crate) fn placed(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.order.iter().copied().filter(|&node| !self.is_removed(node))
    }
}
