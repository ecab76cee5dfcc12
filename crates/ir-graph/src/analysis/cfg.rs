//! The blocks that a graph's control nodes form.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::lists::Lists;
use super::{Dominators, Loops};
use crate::{BlockId, Graph, NodeId, Op};

/// The reachable blocks of a graph, numbered in reverse postorder, with their dominator tree.
///
/// Every arm is a block, so no edge is critical. The order follows the arms' order, so it does not depend on node ids.
/// The graph must have no unreachable predecessor of a reachable region: [`Graph::sweep`] sees to that.
#[derive(Clone, Debug)]
pub struct Cfg(Arc<Blocks>);

#[derive(Debug)]
struct Blocks {
    chains: Lists<NodeId>,
    predecessors: Lists<BlockId>,
    successors: Lists<BlockId>,
    /// For a block that falls into a region: which predecessor it is.
    merge_indices: Vec<u32>,
    /// For each control node: its block, and its rank in that block's chain.
    places: Vec<(u32, u32)>,
    must_trap: Vec<bool>,
    dominators: Dominators,
    loops: OnceLock<Loops>,
}

const NONE: u32 = u32::MAX;

impl Cfg {
    /// Finds the blocks and their dominators, in near-linear time. The graph keeps them until its control flow is
    /// edited, so asking again takes O(1).
    pub fn new(graph: &Graph) -> Self {
        graph.cfg_cache().get_or_init(|| Self::find(graph)).clone()
    }

    pub(crate) fn find(graph: &Graph) -> Self {
        let flow = Flow::new(graph);
        let (found, order) = flow.search(graph);
        let mut places = vec![(NONE, 0); graph.id_bound()];
        let mut chains = Lists::with_capacity(order.len(), found.len());
        for (block, chain) in order.into_iter().enumerate() {
            chains.push(found[chain].iter().zip(0..).map(|(&node, rank)| {
                places[node.index()] = (block as u32, rank);
                node
            }));
        }
        let heads: Vec<NodeId> = (0..chains.len()).map(|block| chains[block][0]).collect();

        let block_of = |node: &NodeId| BlockId::new(places[node.index()].0 as usize);
        let mut predecessors = Lists::with_capacity(heads.len(), 2 * heads.len());
        let mut successors = Lists::with_capacity(heads.len(), 2 * heads.len());
        let mut merge_indices = vec![0; heads.len()];
        for (block, &head) in heads.iter().enumerate() {
            predecessors.push(graph.inputs(head).iter().map(block_of));
            successors.push(flow.exits(graph, chains[block][chains[block].len() - 1]).iter().map(block_of));
            for (index, predecessor) in predecessors[block].iter().enumerate() {
                merge_indices[predecessor.index()] = index as u32;
            }
        }
        let dominators = Dominators::new(heads.len(), |block| &successors[block.index()]);
        // A back edge leads to a block that is still marked `false`, since a loop may go on for ever.
        let mut must_trap = vec![false; heads.len()];
        for block in (0..heads.len()).rev() {
            must_trap[block] = match &successors[block] {
                [] => matches!(graph.op(chains[block][chains[block].len() - 1]), Op::Trap(_)),
                successors => successors.iter().all(|next| must_trap[next.index()]),
            };
        }
        let loops = OnceLock::new();
        Self(Arc::new(Blocks { chains, predecessors, successors, merge_indices, places, must_trap, dominators, loops }))
    }

    /// How many blocks there are.
    pub fn block_count(&self) -> usize {
        self.0.chains.len()
    }

    /// The blocks in reverse postorder, the entry first.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.block_count()).map(BlockId::new)
    }

    /// The control nodes of `block`, in order.
    #[inline]
    pub fn chain(&self, block: BlockId) -> &[NodeId] {
        &self.0.chains[block.index()]
    }

    /// The start, region or arm that begins `block`.
    #[inline]
    pub fn head(&self, block: BlockId) -> NodeId {
        self.chain(block)[0]
    }

    /// The last control node of `block`. Unless it ends the block, control falls from it into a region.
    #[inline]
    pub fn tail(&self, block: BlockId) -> NodeId {
        let chain = self.chain(block);
        chain[chain.len() - 1]
    }

    /// The blocks that lead to `block`, in the order of its head's inputs.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.0.predecessors[block.index()]
    }

    /// The blocks that `block` leads to, in the order of the arms.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.0.successors[block.index()]
    }

    /// Which predecessor `block` is of the region that it falls into. A phi's value for it is input `1 +` this.
    #[inline]
    pub fn merge_index(&self, block: BlockId) -> usize {
        self.0.merge_indices[block.index()] as usize
    }

    /// Whether `node` is a reachable control node that was there when the blocks were found.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        self.0.places.get(node.index()).is_some_and(|&(block, _)| block != NONE)
    }

    /// The block of a control node.
    #[inline]
    pub fn block_of(&self, control: NodeId) -> BlockId {
        BlockId::new(self.0.places[control.index()].0 as usize)
    }

    /// The index of a control node in its block's chain.
    #[inline]
    pub fn rank(&self, control: NodeId) -> usize {
        self.0.places[control.index()].1 as usize
    }

    /// The dominator tree.
    #[inline]
    pub fn dominators(&self) -> &Dominators {
        &self.0.dominators
    }

    /// The loops. They are kept with the blocks, so asking again takes O(1).
    pub fn loops(&self) -> Loops {
        self.0.loops.get_or_init(|| Loops::new(&self.0.dominators, |block| self.predecessors(block))).clone()
    }

    /// Whether every path from `block` ends in a trap, perhaps after effects. See also [`Graph::arm_trap`].
    #[inline]
    pub fn must_trap(&self, block: BlockId) -> bool {
        self.0.must_trap[block.index()]
    }

    /// Whether every path to control node `b` passes control node `a`. A node dominates itself.
    #[inline]
    pub fn dominates(&self, a: NodeId, b: NodeId) -> bool {
        let (block_a, block_b) = (self.block_of(a), self.block_of(b));
        if block_a == block_b { self.rank(a) <= self.rank(b) } else { self.0.dominators.dominates(block_a, block_b) }
    }

    /// Of two control nodes of which one dominates the other, the later.
    #[inline]
    pub fn later(&self, a: NodeId, b: NodeId) -> NodeId {
        if self.0.places[a.index()] < self.0.places[b.index()] { b } else { a }
    }

    /// The nearest control node that strictly dominates `control`.
    pub fn previous(&self, control: NodeId) -> Option<NodeId> {
        let block = self.block_of(control);
        match self.rank(control) {
            0 => Some(self.tail(self.0.dominators.parent(block)?)),
            rank => Some(self.chain(block)[rank - 1]),
        }
    }
}

/// The control edges, turned forward.
struct Flow {
    /// For a control node: the next one. For a branch or switch: where its arms start in `arms`.
    next: Vec<NodeId>,
    arms: Vec<NodeId>,
}

impl Flow {
    fn new(graph: &Graph) -> Self {
        let mut next = vec![Graph::START; graph.id_bound()];
        let (mut arm_nodes, mut arms) = (Vec::with_capacity(graph.id_bound() / 4), 0);
        for node in (0..graph.id_bound()).map(NodeId::new) {
            match graph.op(node) {
                Op::Arm(index) => arm_nodes.push((node, index)),
                Op::Region => graph.inputs(node).iter().for_each(|input| next[input.index()] = node),
                Op::Start => {}
                op if op.is_control() => {
                    next[graph.control(node).index()] = node;
                    if op.ends_block() {
                        next[node.index()] = NodeId::new(arms);
                        arms += arm_count(graph, op);
                    }
                }
                _ => {}
            }
        }
        let mut arms = vec![Graph::START; arms];
        for (arm, index) in arm_nodes {
            // An arm of a test that has been folded stays until the next sweep.
            if let Some(&test) = graph.inputs(arm).first().filter(|&&test| graph.op(test).ends_block()) {
                arms[next[test.index()].index() + index as usize] = arm;
            }
        }
        Self { next, arms }
    }

    /// Adds the control nodes of the block at `head` to `found`, and returns where they are.
    #[inline]
    fn gather(&self, graph: &Graph, head: NodeId, found: &mut Vec<NodeId>) -> Range<usize> {
        let (start, mut node) = (found.len(), head);
        loop {
            found.push(node);
            if graph.op(node).ends_block() || matches!(graph.op(self.next[node.index()]), Op::Region | Op::Start) {
                return start..found.len();
            }
            node = self.next[node.index()];
        }
    }

    /// The heads of the blocks that follow the one ending in `tail`.
    fn exits(&self, graph: &Graph, tail: NodeId) -> &[NodeId] {
        let (op, next) = (graph.op(tail), &self.next[tail.index()]);
        if op.ends_block() { &self.arms[next.index()..][..arm_count(graph, op)] } else { std::slice::from_ref(next) }
    }

    /// The reachable control nodes, and where among them each block is, in reverse postorder.
    fn search(&self, graph: &Graph) -> (Vec<NodeId>, Vec<Range<usize>>) {
        let mut found = Vec::with_capacity(graph.node_count() / 2);
        let mut enter = |head: NodeId| {
            let chain = self.gather(graph, head, &mut found);
            (self.exits(graph, found[chain.end - 1]), chain)
        };
        let mut seen = vec![false; graph.id_bound()];
        seen[Graph::START.index()] = true;
        let (mut order, mut path) = (Vec::with_capacity(2 * self.arms.len() + 1), Vec::with_capacity(64));
        path.push(enter(Graph::START));
        while let Some((unvisited, _)) = path.last_mut() {
            // The last arm is searched first, so that the first comes first in the result.
            match unvisited.split_off_last() {
                Some(&next) if !std::mem::replace(&mut seen[next.index()], true) => path.push(enter(next)),
                Some(_) => {}
                None => order.extend(path.pop().map(|(_, chain)| chain)),
            }
        }
        order.reverse();
        (found, order)
    }
}

fn arm_count(graph: &Graph, op: Op) -> usize {
    match op {
        Op::Branch(_) => 2,
        Op::Switch(table) => graph.switch_table(table).arm_count() as usize,
        _ => 0,
    }
}
