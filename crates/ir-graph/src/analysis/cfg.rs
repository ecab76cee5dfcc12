//! The blocks that a graph's control nodes form.

use std::sync::{Arc, OnceLock};

use super::flow::{Chain, Flow};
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
    blocks: Vec<Block>,
    /// The pool of the chains.
    control: Vec<NodeId>,
    /// The pool of the predecessors and successors.
    neighbours: Vec<BlockId>,
    places: Vec<Place>,
    dominators: Dominators,
    loops: OnceLock<Loops>,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    head: NodeId,
    tail: NodeId,
    /// Where its chain starts and ends.
    chain: [u32; 2],
    /// Where its predecessors start, where its successors do, and where those end.
    neighbours: [u32; 3],
    /// If it falls into a region: which predecessor it is.
    merge_index: u32,
    must_trap: bool,
}

/// A control node's block, above its rank in that block's chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64);

impl Place {
    const NONE: Self = Self(u64::MAX << 32);

    #[inline]
    fn block(self) -> BlockId {
        BlockId::new((self.0 >> 32) as usize)
    }
}

impl Block {
    #[inline]
    fn successors<'a>(&self, neighbours: &'a [BlockId]) -> &'a [BlockId] {
        &neighbours[self.neighbours[1] as usize..self.neighbours[2] as usize]
    }
}

impl Cfg {
    /// Finds the blocks and their dominators, in near-linear time. The graph keeps them until its control flow is
    /// edited, so asking again takes O(1).
    pub fn new(graph: &Graph) -> Self {
        graph.cfg_cache().get_or_init(|| Self::find(graph)).clone()
    }

    pub(crate) fn find(graph: &Graph) -> Self {
        let flow = Flow::new(graph);
        let (control, chains) = flow.search();

        let mut places = vec![Place::NONE; graph.id_bound()];
        for (block, chain) in (0u64..).zip(&chains) {
            for (place, node) in (block << 32..).zip(&control[chain.start as usize..chain.end as usize]) {
                places[node.index()] = Place(place);
            }
        }

        let block_of = |node: &NodeId| places[node.index()].block();
        let mut neighbours = Vec::with_capacity(3 * chains.len());
        let describe = |&Chain { start, end, exits }: &Chain| {
            let (head, tail, first) = (control[start as usize], control[end as usize - 1], neighbours.len() as u32);
            neighbours.extend(graph.inputs(head).iter().map(block_of));
            let middle = neighbours.len() as u32;
            neighbours.extend(flow.exits(exits).iter().map(block_of));
            let neighbours = [first, middle, neighbours.len() as u32];
            Block { head, tail, chain: [start, end], neighbours, merge_index: 0, must_trap: false }
        };
        let mut blocks: Vec<Block> = chains.iter().map(describe).collect();

        for block in (0..blocks.len()).rev() {
            let Block { tail, neighbours: [first, middle, _], .. } = blocks[block];
            for (index, predecessor) in (1..).zip(neighbours[first as usize..middle as usize].iter().skip(1)) {
                blocks[predecessor.index()].merge_index = index;
            }
            // A back edge leads to a block that is still marked `false`, since a loop may go on for ever.
            blocks[block].must_trap = match blocks[block].successors(&neighbours) {
                [] => matches!(graph.op(tail), Op::Trap(_)),
                successors => successors.iter().all(|next| blocks[next.index()].must_trap),
            };
        }
        let dominators = Dominators::new(blocks.len(), |block| blocks[block.index()].successors(&neighbours));
        Self(Arc::new(Blocks { blocks, control, neighbours, places, dominators, loops: OnceLock::new() }))
    }

    /// Every control node that is reached, in no set order.
    pub(crate) fn control(&self) -> &[NodeId] {
        &self.0.control
    }

    /// How many blocks there are.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.0.blocks.len()
    }

    /// The blocks in reverse postorder, the entry first.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.block_count()).map(BlockId::new)
    }

    /// The control nodes of `block`, in order.
    #[inline]
    pub fn chain(&self, block: BlockId) -> &[NodeId] {
        let [start, end] = self.0.blocks[block.index()].chain;
        &self.0.control[start as usize..end as usize]
    }

    /// The start, region or arm that begins `block`.
    #[inline]
    pub fn head(&self, block: BlockId) -> NodeId {
        self.0.blocks[block.index()].head
    }

    /// The last control node of `block`. Unless it ends the block, control falls from it into a region.
    #[inline]
    pub fn tail(&self, block: BlockId) -> NodeId {
        self.0.blocks[block.index()].tail
    }

    /// The blocks that lead to `block`, in the order of its head's inputs.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        let [start, end, _] = self.0.blocks[block.index()].neighbours;
        &self.0.neighbours[start as usize..end as usize]
    }

    /// The blocks that `block` leads to, in the order of the arms.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.0.blocks[block.index()].successors(&self.0.neighbours)
    }

    /// Which predecessor `block` is of the region that it falls into. A phi's value for it is input `1 +` this.
    #[inline]
    pub fn merge_index(&self, block: BlockId) -> usize {
        self.0.blocks[block.index()].merge_index as usize
    }

    /// Whether `node` is a reachable control node that was there when the blocks were found.
    #[inline]
    pub fn contains(&self, node: NodeId) -> bool {
        self.0.places.get(node.index()).is_some_and(|&place| place != Place::NONE)
    }

    /// The block of a control node.
    #[inline]
    pub fn block_of(&self, control: NodeId) -> BlockId {
        self.0.places[control.index()].block()
    }

    /// The index of a control node in its block's chain.
    #[inline]
    pub fn rank(&self, control: NodeId) -> usize {
        self.0.places[control.index()].0 as u32 as usize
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
        self.0.blocks[block.index()].must_trap
    }

    /// Whether every path to control node `b` passes control node `a`. A node dominates itself.
    #[inline]
    pub fn dominates(&self, a: NodeId, b: NodeId) -> bool {
        let (a, b) = (self.0.places[a.index()], self.0.places[b.index()]);
        (a <= b) & self.0.dominators.dominates(a.block(), b.block())
    }

    /// Of two control nodes of which one dominates the other, the later.
    #[inline]
    pub fn later(&self, a: NodeId, b: NodeId) -> NodeId {
        std::hint::select_unpredictable(self.0.places[a.index()] < self.0.places[b.index()], b, a)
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
