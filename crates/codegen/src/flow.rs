//! From the graph's blocks to the machine's: which vanish, their order, and how often each runs.
//!
//! An arm that only traps becomes one instruction, and a merge that only returns is copied into its predecessors.
//! What is left of a straight run of blocks is one machine block.

use regalloc2::Block;
use shoal_ir_graph::analysis::{Loops, Schedule};
use shoal_ir_graph::{BlockId, Cond, Graph, Hint, NodeId, Op, Type};

use crate::Task;
use crate::machine::{BlockData, Function, Loop, Span};

/// How many times a loop is taken to run.
const TRIPS: f32 = 8.0;
/// How often a cold arm is taken to run.
const RARELY: f32 = 1.0 / 1024.0;
/// How often an arm that needs an address to be null is taken to run, for each run of the other.
const SELDOM: f32 = 1.0 / 3.0;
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
        let estimates = flow.estimate(graph, schedule, &loops);
        flow.arrange(schedule, &loops, &estimates);
        flow.describe(schedule, &loops, &estimates, function);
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

    fn estimate(&self, graph: &Graph, schedule: &Schedule, loops: &Loops) -> Vec<Estimate> {
        let cfg = schedule.cfg();
        let mut doomed = vec![false; cfg.block_count()];
        for block in cfg.blocks().rev() {
            doomed[block.index()] = graph.op(cfg.tail(block)) != Op::Return
                && cfg.successors(block).iter().all(|next| doomed[next.index()]);
        }
        let mut estimates = vec![Estimate { frequency: 0.0, is_cold: true }; cfg.block_count()];
        estimates[0] = Estimate { frequency: 1.0, is_cold: false };
        for block in cfg.blocks() {
            // Several exits from a loop would otherwise add up to more than its entries.
            let around = loops.headed_by(block).map_or(loops.innermost(block), |id| loops.parent(id));
            let ceiling = around.map_or(1.0, |id| estimates[loops.header(id).index()].frequency);
            let trips = if loops.headed_by(block).is_some() { TRIPS } else { 1.0 };
            let here = &mut estimates[block.index()];
            here.frequency = (here.frequency.max(ceiling * 1e-5).min(ceiling) * trips).min(1e25);
            let here = *here;

            let successors = cfg.successors(block);
            let unlikely = match graph.op(cfg.tail(block)) {
                Op::Branch(Hint::Likely) => Some(successors[1]),
                Op::Branch(Hint::Unlikely) => Some(successors[0]),
                _ => None,
            };
            let doubtful = doubtful_arm(graph, cfg.tail(block)).map(|arm| successors[arm]);
            let is_cold = |next: BlockId| Some(next) == unlikely || doomed[next.index()] && !doomed[block.index()];
            let weight = |&next: &BlockId| match loops.innermost(block) {
                _ if is_cold(next) => RARELY,
                Some(id) if !loops.contains(id, next) => 1.0 / (TRIPS - 1.0),
                _ if Some(next) == doubtful
                    && successors.iter().all(|&arm| loops.innermost(arm) == loops.innermost(block)) =>
                {
                    SELDOM
                }
                _ => 1.0,
            };
            let total: f32 = successors.iter().map(weight).sum();
            for next in successors.iter().filter(|&&next| next > block) {
                let estimate = &mut estimates[next.index()];
                estimate.frequency += here.frequency * weight(next) / total;
                // However unlikely a loop's exit is in each round, it is taken in the end.
                let exits =
                    !doomed[next.index()] && loops.innermost(block).is_some_and(|id| !loops.contains(id, *next));
                estimate.is_cold &= here.is_cold || is_cold(*next) && !exits;
                if exits && is_cold(*next) {
                    estimate.frequency = here.frequency / TRIPS;
                }
            }
        }
        estimates
    }

    /// Sorts the blocks topologically, finishing each loop before leaving it and following the likelier arm first.
    fn arrange(&mut self, schedule: &Schedule, loops: &Loops, estimates: &[Estimate]) {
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
                arms @ [a, b] if estimates[a.index()].frequency < estimates[b.index()].frequency => {
                    arms.iter().for_each(&mut release)
                }
                arms => arms.iter().rev().for_each(&mut release),
            }
        }
    }

    fn describe(&self, schedule: &Schedule, loops: &Loops, estimates: &[Estimate], function: &mut Function) {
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
            let Estimate { frequency, is_cold } = estimates[first.index()];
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
    /// For a block that falls into a merge of [`Role::Return`]: the return that it comes to, and the value returned.
    pub fn returned_from(&self, block: BlockId) -> (NodeId, Option<NodeId>) {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let path: Vec<BlockId> =
            std::iter::successors(Some(block), |&at| cfg.successors(at).first().copied()).collect();
        let exit = cfg.tail(path[path.len() - 1]);
        let Some(&(mut value)) = graph.inputs(exit).get(1) else { return (exit, None) };
        for step in path.windows(2).rev() {
            if graph.op(value) == Op::Phi && graph.input(value, 0) == cfg.head(step[1]) {
                value = graph.input(value, 1 + cfg.merge_index(step[0]));
            }
        }
        (exit, Some(value))
    }
}

#[derive(Clone, Copy)]
struct Estimate {
    frequency: f32,
    is_cold: bool,
}

/// The arm of a branch on which two addresses are equal. That is mostly a null test, and mostly fails.
fn doubtful_arm(graph: &Graph, tail: NodeId) -> Option<usize> {
    let (Op::Branch(Hint::Unknown), &[_, condition]) = (graph.op(tail), graph.inputs(tail)) else { return None };
    match graph.op(condition) {
        Op::Compare(cond @ (Cond::Eq | Cond::Ne)) if graph.ty(graph.input(condition, 0)) == Type::Ptr => {
            Some(usize::from(cond == Cond::Ne))
        }
        _ => None,
    }
}

fn roles(graph: &Graph, schedule: &Schedule) -> Vec<Role> {
    let cfg = schedule.cfg();
    let mut roles = vec![Role::Head; cfg.block_count()];
    let only_traps = |arm: BlockId| cfg.chain(arm).len() == 2 && matches!(graph.op(cfg.tail(arm)), Op::Trap(_));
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
