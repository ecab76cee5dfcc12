//! The shape of each loop: its way in, its ways out, and what varies in it.

use super::points::Points;
use super::{Cfg, Loops};
use crate::{BlockId, Graph, LoopId, NodeId, Op};

/// The loops of a graph, ready for questions about their values.
///
/// It stays usable while nodes are added and loops are copied, as long as no new node is part of an old loop.
#[derive(Debug)]
pub struct Nest {
    cfg: Cfg,
    loops: Loops,
    points: Points,
}

/// A loop with one way in. Ask it for [counters](Self::counter), [progressions](Self::progression) and its
/// [count](Self::counted).
#[derive(Clone, Copy, Debug)]
pub struct Loop<'a> {
    nest: &'a Nest,
    id: LoopId,
    entry: usize,
    /// The last block that every trip passes before it repeats.
    last_common: BlockId,
}

/// A branch with one arm that leaves a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// The branch.
    pub branch: NodeId,
    /// The arm that stays.
    pub stay: NodeId,
    /// The arm that leaves.
    pub leave: NodeId,
    /// Whether leaving here goes against a hint, or must end in a trap.
    pub is_unlikely: bool,
}

impl Nest {
    /// The analysis, if the graph has a loop. It finds out most things only when asked.
    pub fn of(graph: &Graph) -> Option<Self> {
        let cfg = Cfg::new(graph);
        let loops = cfg.loops();
        loops.all().next()?;
        Some(Self { points: Points::new(graph, &cfg), cfg, loops })
    }

    /// The blocks.
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    /// The loop whose header is `block`, if it has one way in.
    pub fn headed_by(&self, block: BlockId) -> Option<Loop<'_>> {
        let (id, predecessors) = (self.loops.headed_by(block)?, self.cfg.predecessors(block));
        let mut entries = (0..predecessors.len()).filter(|&way| !self.loops.contains(id, predecessors[way]));
        let (Some(entry), None) = (entries.next(), entries.next()) else { return None };
        let latches = predecessors.iter().copied().filter(|&from| self.loops.contains(id, from));
        let last_common = latches.reduce(|a, b| self.cfg.dominators().common(a, b))?;
        Some(Loop { nest: self, id, entry, last_common })
    }

    /// The loops with one way in, each before those around it.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop<'_>> {
        self.loops.all().filter_map(|id| self.headed_by(self.loops.header(id)))
    }

    /// Those that are [innermost](Loop::is_innermost), in the order of their blocks.
    pub fn innermost(&self) -> impl Iterator<Item = Loop<'_>> {
        self.all().rev().filter(Loop::is_innermost)
    }

    /// The first control node after which all that `node` needs is there, in amortized O(1).
    #[inline]
    pub fn earliest(&self, graph: &Graph, node: NodeId) -> NodeId {
        self.points.earliest(graph, node)
    }

    /// The header of the innermost loop that `node` depends on.
    pub fn home(&self, graph: &Graph, node: NodeId) -> Option<NodeId> {
        let id = self.loops.innermost(self.cfg.block_of(self.earliest(graph, node)))?;
        Some(self.cfg.head(self.loops.header(id)))
    }
}

impl<'a> Loop<'a> {
    /// The analysis that it belongs to.
    pub fn nest(&self) -> &'a Nest {
        self.nest
    }

    /// The region through which it is entered.
    #[inline]
    pub fn header(&self) -> NodeId {
        self.nest.cfg.head(self.nest.loops.header(self.id))
    }

    /// Which of the header's predecessors enters it.
    pub fn entry(&self) -> usize {
        self.entry
    }

    /// Its blocks, but for those of inner loops, in order. The first is the header's.
    pub fn blocks(&self) -> &'a [BlockId] {
        self.nest.loops.own_blocks(self.id)
    }

    /// The control nodes of [`Self::blocks`], in order.
    pub fn control(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        let cfg = &self.nest.cfg;
        self.blocks().iter().flat_map(|&block| cfg.chain(block)).copied()
    }

    /// Whether it holds no other loop, and the graph has no irreducible flow.
    pub fn is_innermost(&self) -> bool {
        self.nest.loops.is_leaf(self.id) && !self.nest.loops.is_irreducible()
    }

    /// Whether it holds a control node, at any depth.
    #[inline]
    pub fn contains(&self, control: NodeId) -> bool {
        self.nest.loops.contains(self.id, self.nest.cfg.block_of(control))
    }

    /// Whether `node` depends on anything in the loop.
    #[inline]
    pub fn varies(&self, graph: &Graph, node: NodeId) -> bool {
        !graph.op(node).is_leaf() && self.contains(self.nest.earliest(graph, node))
    }

    /// Whether every trip that repeats passes this control node of the loop.
    pub fn always_runs(&self, control: NodeId) -> bool {
        self.nest.cfg.dominators().dominates(self.nest.cfg.block_of(control), self.last_common)
    }

    /// The values that a phi of the header gets from the loop's own trips.
    pub fn next_values<'g>(&self, graph: &'g Graph, phi: NodeId) -> impl Iterator<Item = NodeId> + use<'g> {
        let (before, after) = graph.phi_values(phi).split_at(self.entry);
        before.iter().chain(&after[1..]).copied()
    }

    /// Every arm by which [`Self::blocks`] leave the loop, in order.
    pub fn ways_out(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        let (this, cfg) = (*self, &self.nest.cfg);
        let arms = self.blocks().iter().flat_map(|&block| cfg.successors(block)).map(|&next| cfg.head(next));
        arms.filter(move |&arm| !this.contains(arm))
    }

    /// The exits that every trip passes, in order.
    pub fn exits<'g>(&self, graph: &'g Graph) -> impl Iterator<Item = Exit> + use<'a, 'g> {
        let this = *self;
        self.blocks().iter().filter_map(move |&block| this.exit_at(graph, block))
    }

    fn exit_at(&self, graph: &Graph, block: BlockId) -> Option<Exit> {
        let Nest { cfg, loops, .. } = self.nest;
        let (branch, &[first, second]) = (cfg.tail(block), cfg.successors(block)) else { return None };
        let (stay, leave) = if loops.contains(self.id, first) { (first, second) } else { (second, first) };
        if !matches!(graph.op(branch), Op::Branch(_)) || loops.contains(self.id, leave) || !self.always_runs(branch) {
            return None;
        }
        let is_unlikely = cfg.is_unlikely(graph, block, leave);
        Some(Exit { branch, stay: cfg.head(stay), leave: cfg.head(leave), is_unlikely })
    }
}
