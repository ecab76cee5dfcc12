//! Dominance frontiers: where definitions meet (Cytron et al., 1991).

use super::Cfg;
use super::lists::Lists;
use crate::BlockId;

/// The dominance frontier of each block, for finding where a variable needs phis.
#[derive(Clone, Debug)]
pub struct Frontiers {
    frontiers: Lists<BlockId>,
    /// For each block, the last search that found it. Searches count from 1.
    found_by: Vec<u32>,
    searches: u32,
}

impl Frontiers {
    /// Takes time in proportion to the frontiers' total size.
    pub fn new(cfg: &Cfg) -> Self {
        let dominators = cfg.dominators();
        let mut last_merge = vec![None; cfg.block_count()];
        let mut pairs = Vec::with_capacity(2 * cfg.block_count());
        for merge in cfg.blocks().filter(|&block| cfg.predecessors(block).len() > 1) {
            for &predecessor in cfg.predecessors(merge) {
                let above = std::iter::successors(Some(predecessor), |&block| dominators.parent(block));
                for block in above.take_while(|&block| Some(block) != dominators.parent(merge)) {
                    if last_merge[block.index()].replace(merge) == Some(merge) {
                        break;
                    }
                    pairs.push((block.index() as u32, merge));
                }
            }
        }
        Self { frontiers: Lists::grouped(cfg.block_count(), &pairs), found_by: vec![0; cfg.block_count()], searches: 0 }
    }

    /// Offers each merge in the iterated frontier of `definitions` to `accept`, once. The search goes on only from
    /// those that it accepts. `definitions` is left empty.
    pub fn iterate(&mut self, definitions: &mut Vec<BlockId>, mut accept: impl FnMut(BlockId) -> bool) {
        self.searches += 1;
        while let Some(block) = definitions.pop() {
            for &merge in &self.frontiers[block.index()] {
                let is_new = std::mem::replace(&mut self.found_by[merge.index()], self.searches) != self.searches;
                if is_new && accept(merge) {
                    definitions.push(merge);
                }
            }
        }
    }
}
