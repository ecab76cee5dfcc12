//! Where in the dominator tree a value can move without running more often.

use shoal_ir_graph::analysis::{Cfg, Frequencies, Loops};
use shoal_ir_graph::{BlockId, Graph, LoopId};

/// Blocks whose chances differ by less than this factor run equally often. Neither a check that traps nor a loop's
/// exit makes a step.
const LEVEL: f32 = 1.15;

pub(crate) struct Terrain {
    pub(crate) loops: Loops,
    pub(crate) frequencies: Frequencies,
    plateaus: Vec<BlockId>,
    /// For each block, its nearest dominator outside every cycle of several entries. Empty if there is no such cycle.
    untangled: Vec<BlockId>,
}

impl Terrain {
    pub(crate) fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let (loops, frequencies) = (cfg.loops(), Frequencies::new(graph, cfg));
        let untangled = if loops.is_irreducible() { untangle(cfg) } else { Vec::new() };
        let mut found = Self { loops, frequencies, plateaus: Vec::with_capacity(cfg.block_count()), untangled };
        for block in cfg.blocks() {
            found.plateaus.push(found.find_plateau(cfg, block));
        }
        found
    }

    /// The highest dominator of `block` that runs just as often.
    #[inline]
    pub(crate) fn plateau(&self, block: BlockId) -> BlockId {
        self.plateaus[block.index()]
    }

    /// The nearest dominator of `block` that lies in no cycle of several entries.
    #[inline]
    pub(crate) fn untangled(&self, block: BlockId) -> BlockId {
        self.untangled.get(block.index()).copied().unwrap_or(block)
    }

    /// The outermost loop that holds `from` but not `to`.
    pub(crate) fn left_loop(&self, from: BlockId, to: BlockId) -> Option<LoopId> {
        let around = std::iter::successors(self.loops.innermost(from), |&id| self.loops.parent(id));
        around.take_while(|&id| !self.loops.contains(id, to)).last()
    }

    fn find_plateau(&self, cfg: &Cfg, block: BlockId) -> BlockId {
        let dominators = cfg.dominators();
        let Some(parent) = dominators.parent(block) else { return block };
        let before_loop = self.left_loop(parent, block).and_then(|id| dominators.parent(self.loops.header(id)));
        let above = before_loop.unwrap_or(parent);
        let is_level = self.loops.innermost(above) == self.loops.innermost(block)
            && self.frequencies.chance(above) <= LEVEL * self.frequencies.chance(block)
            && self.untangled(above) == above;
        if is_level { self.plateau(above) } else { block }
    }
}

/// A cycle of several entries is taken to span the blocks between the ends of the edge that closes it.
fn untangle(cfg: &Cfg) -> Vec<BlockId> {
    let dominators = cfg.dominators();
    let mut untangled: Vec<BlockId> = Vec::with_capacity(cfg.block_count());
    let mut cycle_end = None;
    for block in cfg.blocks() {
        let closes_cycle = |&from: &BlockId| from > block && !dominators.dominates(block, from);
        cycle_end = cycle_end.max(cfg.predecessors(block).iter().copied().filter(closes_cycle).max());
        let parent = dominators.parent(block).filter(|_| Some(block) <= cycle_end);
        untangled.push(parent.map_or(block, |parent| untangled[parent.index()]));
    }
    untangled
}
