//! The innermost loops of a graph, and what varies in them.

use std::cell::RefCell;

use shoal_ir_graph::analysis::{Cfg, Loops};
use shoal_ir_graph::{BinaryOp, BlockId, Graph, LoopId, NodeId, NodeMap, Op};

pub(crate) struct Nest {
    pub(crate) cfg: Cfg,
    loops: Loops,
    /// The earliest points found so far. Most nodes are never asked about.
    points: RefCell<NodeMap<Option<NodeId>>>,
}

/// An innermost loop with one way in.
pub(crate) struct Loop {
    id: LoopId,
    /// In order, the header first.
    pub(crate) blocks: Vec<BlockId>,
    pub(crate) header: NodeId,
    /// Which of the header's predecessors enters the loop.
    pub(crate) entry: usize,
    /// The last block that every iteration passes before it repeats.
    last_common: BlockId,
}

/// A branch with one arm that leaves the loop.
#[derive(Clone, Copy)]
pub(crate) struct Exit {
    pub(crate) branch: NodeId,
    /// The arm that stays.
    pub(crate) stay: NodeId,
    pub(crate) traps: bool,
}

/// A header phi that every iteration advances by an invariant step.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub(crate) start: NodeId,
    pub(crate) step: NodeId,
}

impl Nest {
    /// The analysis and the loops, if there is one. A graph with irreducible flow is left alone.
    pub(crate) fn of(graph: &Graph) -> Option<(Self, Vec<Loop>)> {
        graph.nodes().find(|&node| matches!(graph.op(node), Op::Region))?;
        let cfg = Cfg::new(graph);
        let loops = Some(cfg.loops()).filter(|loops| loops.all().len() > 0 && !loops.is_irreducible())?;
        let mut blocks = vec![Vec::new(); loops.all().len()];
        for block in cfg.blocks() {
            if let Some(id) = loops.innermost(block).filter(|&id| loops.is_leaf(id)) {
                blocks[id.index()].push(block);
            }
        }
        let describe = |(id, blocks): (LoopId, Vec<BlockId>)| {
            let header = *blocks.first()?;
            let predecessors = cfg.predecessors(header);
            let latches = || predecessors.iter().copied().filter(|&block| block >= header);
            let entry = predecessors.iter().position(|&block| block < header)?;
            let last_common = latches().reduce(|a, b| cfg.dominators().common(a, b))?;
            (latches().count() + 1 == predecessors.len()).then(|| Loop {
                id,
                header: cfg.head(header),
                blocks,
                entry,
                last_common,
            })
        };
        let found = loops.all().zip(blocks).rev().filter_map(describe).collect();
        Some((Self { points: RefCell::new(NodeMap::new(graph, None)), cfg, loops }, found))
    }

    /// Whether `node` depends on anything in the loop. Nodes made since the analysis must not.
    pub(crate) fn varies(&self, graph: &Graph, of: &Loop, node: NodeId) -> bool {
        self.loops.contains(of.id, self.cfg.block_of(self.earliest(graph, node)))
    }

    /// The innermost loop that `node` depends on.
    pub(crate) fn home(&self, graph: &Graph, node: NodeId) -> Option<BlockId> {
        self.loops.innermost(self.cfg.block_of(self.earliest(graph, node))).map(|id| self.loops.header(id))
    }

    fn earliest(&self, graph: &Graph, root: NodeId) -> NodeId {
        let mut points = self.points.borrow_mut();
        let known = |points: &NodeMap<Option<NodeId>>, node: NodeId| {
            let control = match graph.op(node) {
                op if op.may_reorder() => return points[node],
                Op::Phi | Op::Result => graph.input(node, 0),
                _ => node,
            };
            Some(if self.cfg.contains(control) { control } else { Graph::START })
        };
        let mut path = Vec::new();
        let mut node = root;
        loop {
            if let Some(point) = known(&points, node) {
                let Some(user) = path.pop() else { return point };
                node = user;
            } else if let Some(&input) = graph.inputs(node).iter().find(|&&input| known(&points, input).is_none()) {
                path.push(std::mem::replace(&mut node, input));
            } else {
                let inputs = graph.inputs(node).iter().filter_map(|&input| known(&points, input));
                points[node] = inputs.reduce(|a, b| self.cfg.later(a, b));
            }
        }
    }

    /// The control nodes of the loop, in order.
    pub(crate) fn control<'a>(&'a self, of: &'a Loop) -> impl Iterator<Item = NodeId> + 'a {
        of.blocks.iter().flat_map(|&block| self.cfg.chain(block)).copied()
    }

    /// Whether every iteration that repeats passes this control node of the loop.
    pub(crate) fn always_runs(&self, of: &Loop, control: NodeId) -> bool {
        self.cfg.dominators().dominates(self.cfg.block_of(control), of.last_common)
    }

    /// The exits that every iteration passes, in order.
    pub(crate) fn exits(&self, graph: &Graph, of: &Loop) -> Vec<Exit> {
        let exit = |&block: &BlockId| {
            let (branch, &[first, second]) = (self.cfg.tail(block), self.cfg.successors(block)) else { return None };
            let (stay, leave) = if self.loops.contains(of.id, first) { (first, second) } else { (second, first) };
            let is_exit = matches!(graph.op(branch), Op::Branch(_)) && !self.loops.contains(of.id, leave);
            let traps = matches!(self.cfg.chain(leave), &[_, end] if matches!(graph.op(end), Op::Trap(_)));
            (is_exit && self.always_runs(of, branch)).then(|| Exit { branch, stay: self.cfg.head(stay), traps })
        };
        of.blocks.iter().filter_map(exit).collect()
    }

    pub(crate) fn counter(&self, graph: &Graph, of: &Loop, phi: NodeId) -> Option<Counter> {
        if graph.op(phi) != Op::Phi || graph.input(phi, 0) != of.header {
            return None;
        }
        let values = &graph.inputs(phi)[1..];
        let mut around = values.iter().enumerate().filter(|&(index, _)| index != of.entry).map(|(_, &value)| value);
        let next = around.next().filter(|&next| around.all(|other| other == next))?;
        let step = match (graph.op(next), graph.inputs(next)) {
            (Op::Binary(BinaryOp::Add), &[a, step] | &[step, a]) if a == phi => step,
            _ => return None,
        };
        (!self.varies(graph, of, step)).then_some(Counter { start: values[of.entry], step })
    }

    /// The floating nodes that each iteration computes, or `None` if the loop has more than `limit` nodes.
    pub(crate) fn values(&self, graph: &Graph, of: &Loop, limit: usize) -> Option<Vec<NodeId>> {
        let mut pending: Vec<NodeId> = self.control(of).take(limit + 1).collect();
        let room = limit.checked_sub(pending.len())?;
        let regions: Vec<NodeId> = pending.iter().copied().filter(|&node| graph.op(node) == Op::Region).collect();
        pending.extend(regions.into_iter().flat_map(|region| graph.phis(region)));
        let mut values = Vec::new();
        while let Some(node) = pending.pop() {
            for &input in graph.inputs(node) {
                if graph.op(input).may_reorder() && self.varies(graph, of, input) && !values.contains(&input) {
                    values.push(input);
                    pending.push(input);
                }
            }
            if values.len() > room {
                return None;
            }
        }
        Some(values)
    }
}
