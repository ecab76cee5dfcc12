//! The tree of natural loops.

use std::sync::{Arc, OnceLock};

use super::Dominators;
use super::lists::Lists;
use crate::{BlockId, LoopId};

/// The natural loops of a control-flow graph. A cycle with several entries is no loop, though it may lie in one.
#[derive(Clone, Debug)]
pub struct Loops(Arc<Tree>);

#[derive(Debug)]
struct Tree {
    loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
    irreducible: bool,
    own_blocks: OnceLock<Lists<BlockId>>,
}

#[derive(Clone, Copy, Debug)]
struct Loop {
    header: BlockId,
    parent: Option<LoopId>,
    depth: u32,
    preorder: u32,
    subtree_size: u32,
}

impl Tree {
    fn new<'a>(dominators: &Dominators, predecessors: impl Fn(BlockId) -> &'a [BlockId]) -> Self {
        let count = dominators.block_count();
        let mut found =
            Self { loops: Vec::new(), innermost: vec![None; count], irreducible: false, own_blocks: OnceLock::new() };
        // A union-find from each loop to the outermost one yet found around it.
        let mut outermost: Vec<LoopId> = Vec::new();
        let mut pending = Vec::new();
        for header in (0..count).rev().map(BlockId::new) {
            for &latch in predecessors(header).iter().filter(|&&latch| latch >= header) {
                if dominators.dominates(header, latch) { pending.push(latch) } else { found.irreducible = true }
            }
            if pending.is_empty() {
                continue;
            }
            let id = LoopId::new(found.loops.len());
            found.loops.push(Loop { header, parent: None, depth: 1, preorder: 0, subtree_size: 1 });
            found.innermost[header.index()] = Some(id);
            outermost.push(id);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = found.innermost[block.index()] else {
                    found.innermost[block.index()] = Some(id);
                    pending.extend(predecessors(block));
                    continue;
                };
                while outermost[inner.index()] != inner {
                    outermost[inner.index()] = outermost[outermost[inner.index()].index()];
                    inner = outermost[inner.index()];
                }
                if inner != id {
                    outermost[inner.index()] = id;
                    found.loops[inner.index()].parent = Some(id);
                    found.loops[id.index()].subtree_size += found.loops[inner.index()].subtree_size;
                    pending.extend(predecessors(found.loops[inner.index()].header));
                }
            }
        }
        found.number();
        found
    }

    fn number(&mut self) {
        let mut next_root = 0;
        let mut next_child = vec![0; self.loops.len()];
        for index in (0..self.loops.len()).rev() {
            let Loop { parent, subtree_size, .. } = self.loops[index];
            let next = parent.map_or(&mut next_root, |parent| &mut next_child[parent.index()]);
            self.loops[index].preorder = std::mem::replace(next, *next + subtree_size);
            self.loops[index].depth = 1 + parent.map_or(0, |parent| self.loops[parent.index()].depth);
            next_child[index] = self.loops[index].preorder + 1;
        }
    }
}

impl Loops {
    /// Finds the loops of the graph that `dominators` describes, in near-linear time.
    pub fn new<'a>(dominators: &Dominators, predecessors: impl Fn(BlockId) -> &'a [BlockId]) -> Self {
        Self(Arc::new(Tree::new(dominators, predecessors)))
    }

    /// Every loop, each before those around it.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        (0..self.0.loops.len()).map(LoopId::new)
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.0.innermost[block.index()]
    }

    /// How many loops hold `block`.
    #[inline]
    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.0.loops[id.index()].depth)
    }

    /// The block through which the loop is entered.
    #[inline]
    pub fn header(&self, id: LoopId) -> BlockId {
        self.0.loops[id.index()].header
    }

    /// The loop that `block` is the header of.
    #[inline]
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    /// The loop directly around this one.
    #[inline]
    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.0.loops[id.index()].parent
    }

    /// Whether the loop holds no other.
    pub fn is_leaf(&self, id: LoopId) -> bool {
        self.0.loops[id.index()].subtree_size == 1
    }

    /// Whether the loop holds `block`, at any depth, in O(1).
    #[inline]
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let Loop { preorder, subtree_size, .. } = self.0.loops[id.index()];
        self.innermost(block)
            .is_some_and(|inner| self.0.loops[inner.index()].preorder.wrapping_sub(preorder) < subtree_size)
    }

    /// The blocks that are in the loop and in no inner one, in order.
    pub(super) fn own_blocks(&self, id: LoopId) -> &[BlockId] {
        let group = || {
            let mut homes = Vec::with_capacity(self.0.innermost.len());
            for (block, home) in self.0.innermost.iter().enumerate() {
                homes.extend(home.map(|home| (home.index() as u32, BlockId::new(block))));
            }
            Lists::grouped(self.0.loops.len(), &homes)
        };
        &self.0.own_blocks.get_or_init(group)[id.index()]
    }

    /// Whether some cycle has several entries.
    pub fn is_irreducible(&self) -> bool {
        self.0.irreducible
    }
}
