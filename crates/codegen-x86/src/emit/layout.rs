//! The order of blocks in the code, once the allocator's moves are known.

use super::frame::Frame;
use crate::machine::{Form, Function};

pub(super) struct Layout {
    /// The blocks that have code: the hot ones, then the cold.
    pub(super) order: Vec<u32>,
    /// For each block, where a jump to it really goes: past any block that only jumps.
    pub(super) destinations: Vec<u32>,
    /// The first and last place in `order` of each innermost loop.
    pub(super) loops: Vec<(usize, usize)>,
}

impl Layout {
    pub(super) fn new(function: &Function, frame: &Frame, edits: &[u32], fast: bool) -> Self {
        let count = function.blocks.len();
        let mut destinations: Vec<u32> = (0..count as u32).collect();
        for block in (1..count).rev() {
            let insts = function.blocks[block].insts.range();
            let is_empty = insts.len() == 1
                && function.insts[insts.start].form == Form::Jump
                && edits[block] == edits[block + 1]
                && !frame.opens_before(function, block)
                && !frame.opens_after(function, block);
            // Keeping the targets of back edges keeps a block in every cycle.
            if is_empty && function.predecessors(block).iter().all(|from| from.index() < block) {
                destinations[block] = destinations[function.successors(block)[0].index()];
            }
        }
        let kept = (0..count as u32).filter(|&block| destinations[block as usize] == block);
        let is_cold = |block: &u32| function.blocks[*block as usize].is_cold;
        let mut order = Vec::with_capacity(count);
        order.extend(kept.clone().filter(|block| !is_cold(block)));
        let hot = order.len();
        order.extend(kept.filter(is_cold));
        let mut layout = Self { order, destinations, loops: Vec::new() };
        if !fast {
            layout.rotate_loops(function, hot);
        }
        layout
    }

    /// Turns each innermost loop so that it ends with a test that may leave it: a round then takes one jump, not two.
    fn rotate_loops(&mut self, function: &Function, hot: usize) {
        let mut start = 0;
        for blocks in function.loops.iter().filter(|each| each.is_leaf).map(|each| each.blocks) {
            start += self.order[start..hot].iter().take_while(|&&block| block < blocks.start).count();
            let length = self.order[start..hot].iter().take_while(|&&block| block < blocks.end).count();
            let body = &mut self.order[start..start + length];
            let (Some(&header), Some(&last)) = (body.first(), body.last()) else { continue };
            let goes_to =
                |block: u32| function.successors(block as usize).iter().map(|next| self.destinations[next.index()]);
            // It must fall into the rest of the loop, or its test would need a second jump at the bottom anyway.
            let exits = |(place, &block): (usize, &u32)| {
                let leaves =
                    |next: u32| !blocks.range().contains(&(next as usize)) && !function.blocks[next as usize].is_cold;
                goes_to(block).len() == 2
                    && goes_to(block).any(leaves)
                    && goes_to(block).any(|next| Some(&next) == body.get(place + 1))
                    && function.blocks[block as usize].frequency >= function.blocks[last as usize].frequency
            };
            if goes_to(last).eq([header])
                && let Some(exit) = body.iter().enumerate().rposition(exits)
            {
                body.rotate_left(exit + 1);
            }
            self.loops.push((start, start + length - 1));
            start += length;
        }
    }
}
