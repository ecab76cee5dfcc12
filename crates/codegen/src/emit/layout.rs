//! The order of blocks in the code, once the allocator's moves are known, and which blocks replace jumps to them.
//!
//! The aim is one taken jump for each round of a loop.

use shoal_ir_graph::Graph;
use smallvec::SmallVec;

use super::frame::Frame;
use super::switch::is_one_table;
use crate::machine::{Function, Kind, Span};

/// A loop's test of up to this many instructions is copied in place of a jump to it.
const MAX_COPIED_TEST: usize = 6;
/// So is the way to a loop's switch, up to this many. Each arm then has its own indirect jump, which predicts better.
const MAX_COPIED_DISPATCH: usize = 28;
/// An arm that runs less often than this, for each run of its branch and of its merge, goes out of line.
const ASIDE: f32 = 0.3;
/// A switch with more cases than this is not copied.
const MAX_COPIED_CASES: usize = 300;

pub(super) struct Layout<'a> {
    graph: &'a Graph,
    function: &'a Function,
    /// For each block, where its moves start among the allocator's.
    pub(super) edits: Vec<u32>,
    fast: bool,
    /// The blocks that have code: the hot ones, the rarer arms, then the cold.
    pub(super) order: Vec<u32>,
    /// For each block, where a jump to it really goes: past any block that only jumps.
    destinations: Vec<u32>,
    /// The first and last place in `order` of the part of each innermost loop that repeats.
    pub(super) loops: Vec<(usize, usize)>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(graph: &'a Graph, function: &'a Function, frame: &Frame, edits: Vec<u32>, fast: bool) -> Self {
        let count = function.blocks.len();
        let mut destinations: Vec<u32> = (0..count as u32).collect();
        for block in (1..count).rev() {
            let insts = function.blocks[block].insts.range();
            let is_empty = insts.len() == 1
                && edits[block] == edits[block + 1]
                && function.insts[insts.start].kind == Kind::Jump
                && !frame.opens_before(block)
                && !frame.opens_after(block);
            // Keeping the targets of back edges keeps a block in every cycle.
            if is_empty && function.predecessors(block).iter().all(|from| from.index() < block) {
                destinations[block] = destinations[function.successors(block)[0].index()];
            }
        }
        let kept = (0..count as u32).filter(|&block| destinations[block as usize] == block);
        let is_cold = |block: &u32| function.blocks[*block as usize].is_cold;
        let mut order = Vec::with_capacity(count);
        // Taking the rarer arm of a diamond out of line makes it jump twice, and the other not at all.
        let is_aside =
            |block: &u32| match (function.predecessors(*block as usize), function.successors(*block as usize)) {
                (&[from], &[to]) if function.successors(from.index()).len() == 2 => {
                    let [from, this, to] =
                        [from.index(), *block as usize, to.index()].map(|block| &function.blocks[block]);
                    this.innermost == from.innermost && this.frequency < ASIDE * from.frequency.min(to.frequency)
                }
                _ => false,
            };
        order.extend(kept.clone().filter(|block| !is_cold(block) && !is_aside(block)));
        let hot = order.len();
        order.extend(kept.clone().filter(|block| !is_cold(block) && is_aside(block)));
        order.extend(kept.filter(is_cold));
        let mut layout = Self { graph, function, edits, fast, order, destinations, loops: Vec::new() };
        let mut start = 0;
        for blocks in function.loops.iter().filter(|each| each.is_leaf && !fast).map(|each| each.blocks) {
            start += layout.order[start..hot].iter().take_while(|&&block| block < blocks.start).count();
            let length = layout.order[start..hot].iter().take_while(|&&block| block < blocks.end).count();
            if length > 0 {
                layout.shape_loop(blocks, start, start + length - 1);
            }
            start += length;
        }
        layout
    }

    /// Where the jump to the successor `index` of `block` goes.
    #[inline]
    pub(super) fn successor(&self, block: usize, index: usize) -> u32 {
        self.destinations[self.function.successors(block)[index].index()]
    }

    fn ending(&self, block: usize) -> Kind {
        self.function.insts[self.function.blocks[block].insts.end as usize - 1].kind
    }

    fn length(&self, block: usize) -> usize {
        self.function.blocks[block].insts.range().len() + (self.edits[block + 1] - self.edits[block]) as usize
    }

    /// The blocks to copy in place of the jump that ends `from`, if any. Each leads to the next.
    pub(super) fn copies(&self, from: usize) -> SmallVec<[u32; 4]> {
        let (blocks, target) = (&self.function.blocks, self.successor(from, 0));
        let innermost = blocks[target as usize].innermost;
        if self.fast || innermost.is_none() || blocks[from].is_cold || blocks[from].innermost != innermost {
            return SmallVec::new();
        }
        let (mut path, mut block, mut length) = (SmallVec::new(), target as usize, 0);
        while blocks[block].innermost == innermost
            && block != from
            && length + self.length(block) <= MAX_COPIED_DISPATCH
        {
            path.push(block as u32);
            length += self.length(block);
            let frequency = |arm: usize| blocks[self.function.successors(block)[arm].index()].frequency;
            block = match self.ending(block) {
                Kind::Switch(table) => {
                    let table = self.graph.switch_table(table);
                    if block < from && table.cases().len() <= MAX_COPIED_CASES && is_one_table(table) {
                        return path;
                    }
                    break;
                }
                Kind::Jump => self.successor(block, 0),
                Kind::Branch if frequency(0) != frequency(1) => {
                    self.successor(block, usize::from(frequency(1) > frequency(0)))
                }
                _ => break,
            } as usize;
        }
        let is_test = self.ending(target as usize) == Kind::Branch && self.length(target as usize) <= MAX_COPIED_TEST;
        let goes_back = || target as usize <= from || (0..2).any(|arm| self.successor(target as usize, arm) <= target);
        SmallVec::from_elem(target, usize::from(is_test && goes_back()))
    }

    /// Sees that the innermost loop at these places in the order ends with a test that may leave it.
    fn shape_loop(&mut self, blocks: Span, mut first: usize, last: usize) {
        let (header, bottom) = (self.order[first], self.order[last] as usize);
        if self.ending(bottom) == Kind::Jump && self.successor(bottom, 0) == header {
            let frequency = |block: usize| self.function.blocks[block].frequency;
            // It must fall into the rest of the loop, or it would need a second jump at the bottom anyway.
            let can_end_it = |&place: &usize| {
                let block = self.order[place] as usize;
                let leaves = |next: u32| {
                    !blocks.range().contains(&(next as usize)) && !self.function.blocks[next as usize].is_cold
                };
                self.ending(block) == Kind::Branch
                    && (0..2).any(|arm| leaves(self.successor(block, arm)))
                    && (0..2).any(|arm| self.successor(block, arm) == self.order[place + 1])
                    && frequency(block) >= frequency(bottom)
            };
            if !self.copies(bottom).is_empty() {
                first += 1;
            } else if let Some(exit) = (first..last).rev().find(can_end_it) {
                self.order[first..=last].rotate_left(exit + 1 - first);
            }
        }
        self.loops.push((first.min(last), last));
    }
}
