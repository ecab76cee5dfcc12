//! A static guess at how often each block runs.

use shoal_ir_graph::analysis::{Cfg, Loops};
use shoal_ir_graph::{BlockId, Graph, Hint, LoopId, Op};

/// The odds of an arm that is hinted against, or only traps.
const COLD: f32 = 1e-6;
/// Keeps long chains of tests clear of subnormal numbers.
const NEVER: f32 = 1e-20;

pub(crate) struct Frequencies {
    pub(crate) loops: Loops,
    chances: Vec<f32>,
    plateaus: Vec<BlockId>,
    /// For each block, its nearest dominator outside every cycle of several entries. Empty if there is no such cycle.
    untangled: Vec<BlockId>,
}

impl Frequencies {
    pub(crate) fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let loops = cfg.loops();
        let untangled = if loops.is_irreducible() { untangle(cfg) } else { Vec::new() };
        let mut found = Self { loops, chances: vec![0.0; cfg.block_count()], plateaus: Vec::new(), untangled };
        found.chances[0] = 1.0;
        // For each loop, the chance of entering it.
        let mut entries = vec![0.0; found.loops.all().len()];
        for block in cfg.blocks() {
            let chance = &mut found.chances[block.index()];
            *chance = chance.clamp(NEVER, 1.0);
            if let Some(id) = found.loops.headed_by(block) {
                entries[id.index()] = std::mem::replace(chance, 1.0);
            }
            found.plateaus.push(found.find_plateau(cfg, block));
            found.spread(graph, cfg, block, &entries);
        }
        found
    }

    /// The chance that `block` runs in one trip of its innermost loop, or in one call if it is in none.
    #[inline]
    pub(crate) fn chance(&self, block: BlockId) -> f32 {
        self.chances[block.index()]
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

    /// Shares the chance of `block` among its successors. A loop is taken to go on, and then to leave by each exit.
    fn spread(&mut self, graph: &Graph, cfg: &Cfg, block: BlockId, entries: &[f32]) {
        let successors = cfg.successors(block);
        let odds = |arm: usize| match (graph.op(cfg.tail(block)), arm) {
            (Op::Branch(Hint::Likely), 1) | (Op::Branch(Hint::Unlikely), 0) => COLD,
            _ if matches!(graph.op(cfg.tail(successors[arm])), Op::Trap(_)) => COLD,
            _ => 1.0,
        };
        let stays =
            |arm: &usize| self.loops.innermost(block).is_none_or(|id| self.loops.contains(id, successors[*arm]));
        let total: f32 = (0..successors.len()).filter(stays).map(odds).sum();
        for (arm, &next) in successors.iter().enumerate().filter(|&(_, &next)| next > block) {
            self.chances[next.index()] += match self.left_loop(block, next) {
                Some(id) => entries[id.index()] * odds(arm),
                None => self.chance(block) * odds(arm) / total,
            };
        }
    }

    fn find_plateau(&self, cfg: &Cfg, block: BlockId) -> BlockId {
        let dominators = cfg.dominators();
        let Some(parent) = dominators.parent(block) else { return block };
        let before_loop = self.left_loop(parent, block).and_then(|id| dominators.parent(self.loops.header(id)));
        let above = before_loop.unwrap_or(parent);
        let is_level = self.loops.innermost(above) == self.loops.innermost(block)
            && self.chance(above) <= 1.01 * self.chance(block)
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
