//! The dominator tree.
//!
//! In reducible flow, a block's parent is the common dominator of its earlier predecessors, so one pass builds the tree.
//! Any other flow takes Semi-NCA (Georgiadis, 2005).

use std::sync::OnceLock;

use super::lists::Lists;
use crate::BlockId;

/// The dominator tree of any control-flow graph whose blocks are all reachable and numbered in reverse postorder.
#[derive(Clone, Debug)]
pub struct Dominators {
    entries: Vec<Entry>,
    children: OnceLock<Lists<BlockId>>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    parent: BlockId,
    /// An ancestor at a skew-binary distance, so that any ancestor is O(log depth) hops away.
    skip: BlockId,
    depth: u32,
    preorder: u32,
    subtree_size: u32,
}

impl Entry {
    const ROOT: Self = Self { parent: BlockId::new(0), skip: BlockId::new(0), depth: 0, preorder: 0, subtree_size: 1 };

    #[inline]
    fn below(parent: BlockId, entries: &[Entry]) -> Self {
        let above = entries[parent.index()];
        let far = entries[above.skip.index()];
        let evenly_spaced = above.depth - far.depth == far.depth - entries[far.skip.index()].depth;
        let skip = std::hint::select_unpredictable(evenly_spaced, far.skip, parent);
        Self { parent, skip, depth: above.depth + 1, ..Self::ROOT }
    }
}

impl Dominators {
    /// Builds the tree of blocks `0..count`, in O(edges * log blocks).
    pub fn new<'a>(count: usize, successors: impl Fn(BlockId) -> &'a [BlockId]) -> Self {
        let mut entries = Vec::with_capacity(count);
        let (mut parents, mut retreating) = (vec![None; count], Vec::new());
        for block in (0..count).map(BlockId::new) {
            entries.push(parents[block.index()].map_or(Entry::ROOT, |parent| Entry::below(parent, &entries)));
            for &next in successors(block) {
                match parents[next.index()] {
                    _ if next <= block => retreating.push((block, next)),
                    None => parents[next.index()] = Some(block),
                    Some(other) => parents[next.index()] = Some(common_ancestor(&entries, other, block)),
                }
            }
        }
        let tree = Self::numbered(entries);
        if retreating.into_iter().all(|(latch, header)| tree.dominates(header, latch)) {
            return tree;
        }

        let mut entries = vec![Entry::ROOT];
        for parent in immediate_dominators(count, &successors).into_iter().skip(1) {
            entries.push(Entry::below(parent, &entries));
        }
        Self::numbered(entries)
    }

    fn numbered(mut entries: Vec<Entry>) -> Self {
        // Each block first learns how many places its later siblings take, and itself.
        for block in (1..entries.len()).rev() {
            let Entry { parent, subtree_size, .. } = entries[block];
            entries[parent.index()].subtree_size += subtree_size;
            entries[block].preorder = entries[parent.index()].subtree_size - 1;
        }
        for block in 1..entries.len() {
            let Entry { preorder, subtree_size, .. } = entries[entries[block].parent.index()];
            entries[block].preorder = preorder + subtree_size - entries[block].preorder;
        }
        Self { entries, children: OnceLock::new() }
    }

    /// How many blocks there are.
    pub fn block_count(&self) -> usize {
        self.entries.len()
    }

    /// The immediate dominator, unless `block` is the entry.
    #[inline]
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        (block.index() != 0).then(|| self.entries[block.index()].parent)
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    #[inline]
    pub fn children(&self, block: BlockId) -> &[BlockId] {
        let group = || {
            let edge = |(block, entry): (usize, &Entry)| (entry.parent.index() as u32, BlockId::new(block));
            Lists::grouped(self.entries.len(), &self.entries.iter().enumerate().skip(1).map(edge).collect::<Vec<_>>())
        };
        &self.children.get_or_init(group)[block.index()]
    }

    /// How many blocks strictly dominate `block`.
    #[inline]
    pub fn depth(&self, block: BlockId) -> u32 {
        self.entries[block.index()].depth
    }

    /// The preorder numbers of the blocks that `block` dominates. The first is its own.
    #[inline]
    pub fn subtree(&self, block: BlockId) -> std::ops::Range<u32> {
        let entry = &self.entries[block.index()];
        entry.preorder..entry.preorder + entry.subtree_size
    }

    /// Whether every path to `b` passes `a`, in O(1). A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let Entry { preorder, subtree_size, .. } = self.entries[a.index()];
        self.entries[b.index()].preorder.wrapping_sub(preorder) < subtree_size
    }

    /// The deepest block that dominates both, in O(log depth).
    #[inline]
    pub fn common(&self, a: BlockId, b: BlockId) -> BlockId {
        self.nearest(a.min(b), |block| self.dominates(block, a.max(b)))
    }

    /// The deepest dominator of `block` that passes `test`, or else the entry, in O(log depth) tests.
    /// A block's dominators must pass if it does.
    #[inline]
    pub fn nearest(&self, mut block: BlockId, mut test: impl FnMut(BlockId) -> bool) -> BlockId {
        while block.index() != 0 && !test(block) {
            let Entry { parent, skip, .. } = self.entries[block.index()];
            block = if skip != parent && !test(skip) { skip } else { parent };
        }
        block
    }
}

/// An ancestor has a lower number, so the higher of the two can climb as long as it does not pass the other.
#[inline]
fn common_ancestor(entries: &[Entry], mut a: BlockId, mut b: BlockId) -> BlockId {
    while a != b {
        let (low, high) = (a.min(b), a.max(b));
        let Entry { parent, skip, .. } = entries[high.index()];
        (a, b) = (low, std::hint::select_unpredictable(skip >= low, skip, parent));
    }
    a
}

fn immediate_dominators<'a>(count: usize, successors: &dyn Fn(BlockId) -> &'a [BlockId]) -> Vec<BlockId> {
    // From here on, blocks go by their number in a depth-first search.
    let mut numbers = vec![u32::MAX; count];
    let (mut blocks, mut parents) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let mut edges = Vec::with_capacity(2 * count);
    let mut pending = Vec::with_capacity(count);
    pending.push((BlockId::new(0), 0));
    while let Some((block, from)) = pending.pop() {
        if numbers[block.index()] == u32::MAX {
            let number = blocks.len() as u32;
            numbers[block.index()] = number;
            blocks.push(block);
            parents.push(from);
            pending.extend(successors(block).iter().map(|&next| (next, number)));
        }
        edges.push((numbers[block.index()], from));
    }
    let predecessors = Lists::grouped(count, &edges);

    let mut semi: Vec<u32> = (0..count as u32).collect();
    let (mut least, mut ancestors, mut path) = (semi.clone(), parents.clone(), Vec::new());
    for block in (1..count).rev() {
        for &predecessor in &predecessors[block] {
            // Compress the path through the blocks already done, keeping the least semidominator on it.
            let mut top = predecessor as usize;
            while top > block && ancestors[top] as usize > block {
                path.push(top);
                top = ancestors[top] as usize;
            }
            while let Some(below) = path.pop() {
                (least[below], ancestors[below]) = (least[below].min(least[top]), ancestors[top]);
                top = below;
            }
            semi[block] = semi[block].min(least[top]);
        }
        least[block] = semi[block];
    }

    let mut result = vec![BlockId::new(0); count];
    for block in 1..count {
        while parents[block] > semi[block] {
            parents[block] = parents[parents[block] as usize];
        }
        result[blocks[block].index()] = blocks[parents[block] as usize];
    }
    result
}
