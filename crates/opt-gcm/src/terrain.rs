//! Where in the dominator tree a value can move without running more often.

use shoal_ir_graph::analysis::{Cfg, Frequencies, Loops};
use shoal_ir_graph::{BlockId, Graph, LoopId, NodeId, NodeMap};

/// Blocks whose chances differ by less than this factor run equally often. Neither a check that traps nor a loop's
/// exit makes a step.
const LEVEL: f32 = 1.15;
/// What less than this share of a loop's trips reach is of no account in that loop.
pub(crate) const RARE: f32 = 0.06;
/// How many loops are climbed for one use of a shared value. A deep nest may have a use at every level.
const MAX_LOOPS_LEFT: usize = 8;

pub(crate) struct Terrain {
    pub(crate) loops: Loops,
    pub(crate) frequencies: Frequencies,
    pub(crate) has_calls: bool,
    /// For each loop, about how many blocks of one trip make a call.
    calls: Vec<f32>,
    plateaus: Vec<BlockId>,
    /// For each block, its nearest dominator outside every cycle of several entries. Empty if there is no such cycle.
    untangled: Vec<BlockId>,
}

impl Terrain {
    pub(crate) fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let (loops, frequencies) = (cfg.loops(), Frequencies::new(graph, cfg));
        let untangled = if loops.is_irreducible() { untangle(cfg) } else { Vec::new() };
        let (calls, plateaus) = (vec![0.0; loops.all().len()], Vec::with_capacity(cfg.block_count()));
        let mut found = Self { loops, frequencies, has_calls: false, calls, plateaus, untangled };
        for block in cfg.blocks() {
            found.plateaus.push(found.find_plateau(cfg, block));
        }
        found.count_calls(graph, cfg);
        found
    }

    fn count_calls(&mut self, graph: &Graph, cfg: &Cfg) {
        let Self { loops, frequencies, calls, .. } = self;
        for block in cfg.blocks().filter(|&block| cfg.chain(block).iter().any(|&node| graph.op(node).is_call())) {
            self.has_calls = true;
            if let Some(id) = loops.innermost(block) {
                calls[id.index()] += frequencies.chance(block);
            }
        }
        for (id, parent) in loops.all().filter_map(|id| Some((id, loops.parent(id)?))) {
            let [inner, outer] = [id, parent].map(|id| frequencies.frequency(loops.header(id)));
            calls[parent.index()] += calls[id.index()] * (inner / outer).min(1.0);
        }
    }

    /// Whether the loop often makes a call, which leaves few registers alone.
    #[inline]
    pub(crate) fn often_calls(&self, id: LoopId) -> bool {
        self.calls[id.index()] >= RARE
    }

    /// For each control node, where its *stretch* begins: the code since the last call that is likely to have run.
    pub(crate) fn stretches(&self, graph: &Graph, cfg: &Cfg) -> NodeMap<NodeId> {
        let mut stretches = NodeMap::new(graph, Graph::START);
        for block in cfg.blocks() {
            let is_cold = |block: BlockId| self.frequencies.is_cold(block);
            let ways_in =
                cfg.predecessors(block).iter().filter(|&&from| from < block && is_cold(from) <= is_cold(block));
            let mut before = ways_in.map(|&from| stretches[cfg.tail(from)]);
            let common = before.next().filter(|&first| before.all(|other| other == first));
            let repeats_call = self.loops.headed_by(block).is_some_and(|id| self.often_calls(id));
            let mut stretch = common.filter(|_| !repeats_call).unwrap_or(cfg.head(block));
            for &node in cfg.chain(block) {
                if graph.op(node).is_call() {
                    stretch = node;
                }
                stretches[node] = stretch;
            }
        }
        stretches
    }

    /// The block before the loops that hold `block` but not its dominator `above`, if that runs less often.
    pub(crate) fn before_loops(&self, cfg: &Cfg, block: BlockId, above: BlockId) -> Option<BlockId> {
        let outermost = self.left_loops(block, above).take(MAX_LOOPS_LEFT).last()?;
        let before = cfg.dominators().parent(self.loops.header(outermost))?;
        (self.frequencies.frequency(before) < self.frequencies.frequency(block)).then_some(before)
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
        self.left_loops(from, to).last()
    }

    fn left_loops(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = LoopId> {
        let around = std::iter::successors(self.loops.innermost(from), |&id| self.loops.parent(id));
        around.take_while(move |&id| !self.loops.contains(id, to))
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
