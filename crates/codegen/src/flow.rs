//! From the graph's blocks to the machine's: which vanish, and their order.
//!
//! An arm that only traps becomes one instruction, and a merge that only returns is copied into its predecessors.
//! What is left of a straight run of blocks is one machine block.

use regalloc2::Block;
use shoal_ir_graph::analysis::{Frequencies, Loops, Schedule};
use shoal_ir_graph::{BlockId, Graph, NodeId, Op};

use crate::Task;
use crate::machine::{BlockData, Function, Loop, Span};

/// How many merges in a row a return is copied up through.
const RETURN_DEPTH: u8 = 4;

/// Which of a graph's blocks make up each machine block.
pub struct Flow {
    /// The graph's blocks that have code, in order.
    order: Vec<BlockId>,
    /// For each machine block, its part of `order`.
    runs: Vec<Span>,
    roles: Vec<Role>,
}

/// What becomes of one of the graph's blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It begins a machine block.
    Head,
    /// It carries on its only predecessor's machine block.
    Continuation,
    /// An arm that only traps.
    Trap,
    /// A merge that only returns, after this many more.
    Return(u8),
}

impl Flow {
    /// Plans the blocks, and fills in their edges, frequencies and loops in `function`.
    pub(crate) fn new(graph: &Graph, schedule: &Schedule, function: &mut Function) -> Self {
        let loops = schedule.cfg().loops();
        let mut flow = Self { order: Vec::new(), runs: Vec::new(), roles: roles(graph, schedule) };
        let frequencies = Frequencies::new(graph, schedule.cfg());
        flow.arrange(schedule, &loops, &frequencies);
        flow.describe(schedule, &loops, &frequencies, function);
        flow
    }

    /// For each machine block, the graph's blocks that it is made of.
    #[inline]
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &[BlockId]> + ExactSizeIterator {
        self.runs.iter().map(|run| &self.order[run.range()])
    }

    /// What becomes of `block`.
    #[inline]
    pub fn role(&self, block: BlockId) -> Role {
        self.roles[block.index()]
    }

    fn has_code(&self, block: BlockId) -> bool {
        matches!(self.role(block), Role::Head | Role::Continuation)
    }

    /// Sorts the blocks topologically, finishing each loop before leaving it and following the likelier arm first.
    fn arrange(&mut self, schedule: &Schedule, loops: &Loops, frequencies: &Frequencies) {
        let cfg = schedule.cfg();
        let forward = |block: BlockId| cfg.predecessors(block).iter().filter(|&&from| from < block).count() as u32;
        let mut waiting: Vec<u32> = cfg.blocks().map(forward).collect();
        // A stack of ready blocks for each loop, and one for the rest, linked through `below`.
        let stack_of = |id: Option<shoal_ir_graph::LoopId>| id.map_or(0, |id| id.index() + 1);
        let mut tops = vec![None; loops.all().len() + 1];
        let mut below = vec![None; cfg.block_count()];
        tops[0] = Some(BlockId::new(0));
        self.order.reserve(cfg.block_count());
        let mut current = None;
        loop {
            let Some(block) = tops[stack_of(current)] else {
                let Some(finished) = current else { break };
                current = loops.parent(finished);
                continue;
            };
            tops[stack_of(current)] = below[block.index()];
            current = loops.innermost(block);
            if self.role(block) == Role::Head {
                self.runs.push(Span::new(self.order.len(), 0));
            }
            self.order.push(block);
            let last = self.runs.len() - 1;
            self.runs[last].end = self.order.len() as u32;

            let mut release = |&next: &BlockId| {
                if next > block && self.has_code(next) {
                    waiting[next.index()] -= 1;
                    if waiting[next.index()] == 0 {
                        let around = loops.headed_by(next).map_or(loops.innermost(next), |id| loops.parent(id));
                        below[next.index()] = tops[stack_of(around)].replace(next);
                    }
                }
            };
            match cfg.successors(block) {
                arms @ [a, b] if frequencies.frequency(*a) < frequencies.frequency(*b) => {
                    arms.iter().for_each(&mut release)
                }
                arms => arms.iter().rev().for_each(&mut release),
            }
        }
    }

    fn describe(&self, schedule: &Schedule, loops: &Loops, frequencies: &Frequencies, function: &mut Function) {
        let cfg = schedule.cfg();
        let mut machine_blocks = vec![Block::invalid(); cfg.block_count()];
        for (index, run) in self.runs.iter().enumerate() {
            self.order[run.range()].iter().for_each(|block| machine_blocks[block.index()] = Block::new(index));
        }
        let mut loop_numbers = vec![0; loops.all().len()];
        for (index, run) in self.runs.iter().enumerate() {
            let (first, last) = (self.order[run.start as usize], self.order[run.end as usize - 1]);
            if let Some(id) = loops.headed_by(first) {
                loop_numbers[id.index()] = function.loops.len() as u32;
                let parent = loops.parent(id).map(|parent| loop_numbers[parent.index()]);
                function.loops.push(Loop { blocks: Span::new(index, index), parent, is_leaf: loops.is_leaf(id) });
            }
            let innermost = loops.innermost(first).map(|id| loop_numbers[id.index()]);
            if let Some(number) = innermost {
                function.loops[number as usize].blocks.end = index as u32 + 1;
            }
            let mut list = |blocks: &[BlockId]| {
                let start = function.edges.len();
                let kept = blocks.iter().filter(|&&block| self.has_code(block));
                function.edges.extend(kept.map(|block| machine_blocks[block.index()]));
                Span::new(start, function.edges.len())
            };
            let (successors, predecessors) = (list(cfg.successors(last)), list(cfg.predecessors(first)));
            let (frequency, is_cold) = (frequencies.frequency(first), frequencies.is_cold(first));
            let block = BlockData { successors, predecessors, frequency, is_cold, innermost, ..BlockData::default() };
            function.blocks.push(block);
        }
        for inner in (0..function.loops.len()).rev() {
            if let Loop { parent: Some(parent), blocks, .. } = function.loops[inner] {
                let end = &mut function.loops[parent as usize].blocks.end;
                *end = blocks.end.max(*end);
            }
        }
        function.is_irreducible = loops.is_irreducible();
    }
}

impl Task<'_> {
    /// For a block that falls into a merge of [`Role::Return`]: the return that it comes to, and the values returned.
    pub fn returned_from(&self, block: BlockId) -> (NodeId, Vec<NodeId>) {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let path: Vec<BlockId> =
            std::iter::successors(Some(block), |&at| cfg.successors(at).first().copied()).collect();
        let exit = cfg.tail(path[path.len() - 1]);
        let mut values = graph.operands(exit).to_vec();
        for step in path.windows(2).rev() {
            for value in values.iter_mut().filter(|value| graph.is_phi_of(**value, cfg.head(step[1]))) {
                *value = graph.phi_values(*value)[cfg.merge_index(step[0])];
            }
        }
        (exit, values)
    }
}

fn roles(graph: &Graph, schedule: &Schedule) -> Vec<Role> {
    let cfg = schedule.cfg();
    let mut roles = vec![Role::Head; cfg.block_count()];
    // An arm that must first compute its trap's details is an ordinary block.
    let only_traps = |arm: BlockId| schedule.nodes(arm).len() == 2 && graph.arm_trap(cfg.head(arm)).is_some();
    for block in cfg.blocks().rev() {
        match (graph.op(cfg.tail(block)), cfg.successors(block)) {
            (Op::Branch(_), &[a, b]) if only_traps(a) || only_traps(b) => {
                let (trap, rest) = if only_traps(b) { (b, a) } else { (a, b) };
                (roles[trap.index()], roles[rest.index()]) = (Role::Trap, Role::Continuation);
            }
            (Op::Switch(_), _) => {}
            (_, &[next]) if roles[next.index()] == Role::Head && cfg.predecessors(next).len() == 1 => {
                roles[next.index()] = Role::Continuation;
            }
            _ => {}
        }
        if schedule.nodes(block).iter().all(|&node| matches!(graph.op(node), Op::Region | Op::Phi | Op::Return)) {
            match cfg.successors(block).first().map(|next| roles[next.index()]) {
                None => roles[block.index()] = Role::Return(0),
                Some(Role::Return(depth)) if depth < RETURN_DEPTH => roles[block.index()] = Role::Return(depth + 1),
                _ => {}
            }
        }
    }
    roles
}
