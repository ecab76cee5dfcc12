//! Scheduling any IR, by copying its shape into a graph that is never run.

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{
    Access, AliasClass, BinaryOp, Graph, Layout, NodeId, NodeMap, Op, Position, Report, SwitchTable, Symbols, Target,
    Type,
};

use crate::problem::Problem;
use crate::{Error, Solution};

/// A function in SSA form. Nodes and blocks are numbered from zero, in source order if possible; block 0 is the entry.
///
/// A node that is safe only after some test takes as an input a pinned node that follows the test.
pub trait Schedulable {
    /// How many nodes there are.
    fn node_count(&self) -> usize;
    /// How many blocks there are. All must be reachable.
    fn block_count(&self) -> usize;
    /// The blocks that jump to `block`, in the order of its phis' inputs. The entry has none.
    fn predecessors(&self, block: usize) -> &[usize];
    /// The nodes pinned to `block`, in order: phis first, and last the terminator, if it has one.
    fn pinned(&self, block: usize) -> &[usize];
    /// The nodes that must run before `node`. A phi has one for each predecessor of its block.
    fn inputs(&self, node: usize) -> &[usize];
    /// How `node` may be moved.
    fn kind(&self, node: usize) -> Kind;
    /// The processor that the function is for.
    fn target(&self) -> Target {
        Target::default()
    }
}

/// How a node may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Floats: a function of its inputs alone.
    Pure,
    /// Floats, but is too slow to be run on the off chance, like a division.
    Slow,
    /// Floats, and reads memory as it is once its inputs have run. So one of those should be the last write to that
    /// memory, or a phi where such writes merge.
    Read(AliasClass),
    /// Pinned: takes the input that belongs to the predecessor by which its block was entered.
    Phi,
    /// Pinned, and changes no memory that a read sees: a parameter, a label, a check.
    Fixed,
    /// Pinned, and may change this memory.
    Write(AliasClass),
    /// Pinned: ends its block. It changes no memory, and is no node's input.
    Terminator,
    /// Pinned, may change any memory, and leaves few registers alone.
    Call,
}

/// Returns the nodes of each block, in order. Floating nodes that no pinned node needs are left out.
///
/// Takes O(E log B) for E edges and B blocks. [`check`] validates any result.
///
/// # Errors
/// If `ir` breaks a rule of [`Schedulable`], or has no legal schedule.
pub fn schedule(ir: &impl Schedulable) -> Result<Vec<Vec<usize>>, Error> {
    Ok(Mirror::new(ir)?.schedule(ir, 0)?.0)
}

/// Checks that `blocks`, the nodes of each block in order, is a legal schedule of `ir`.
///
/// # Errors
/// The first rule that is broken.
pub fn check(ir: &impl Schedulable, blocks: &[Vec<usize>]) -> Result<(), Error> {
    let mirror = Mirror::new(ir)?;
    if blocks.len() != ir.block_count() {
        return Err(Error::MalformedBlock(blocks.len().min(ir.block_count())));
    }
    let mut order = Vec::new();
    for (block, nodes) in blocks.iter().enumerate() {
        order.push(mirror.heads[block]);
        for &node in nodes {
            let stand_in = *mirror.values.get(node).ok_or(Error::MalformedBlock(block))?;
            if matches!(mirror.graph.op(stand_in), Op::Result) {
                order.push(mirror.graph.effect_of(stand_in));
            }
            order.push(stand_in);
        }
        let end = mirror.ends[block];
        if mirror.originals[end].is_none() {
            // The last pinned node is checked here, as the stand-in for a missing terminator has no number to blame.
            let last = ir.pinned(block).last().filter(|last| !nodes.contains(last));
            last.map_or(Ok(()), |&last| Err(Error::Missing(last)))?;
            order.push(end);
        }
        order.extend(mirror.graph.users(end).filter(|&arm| mirror.blocks[arm] == Some(block)));
    }
    crate::check::order(&mirror.graph, &mirror.problem()?, &Symbols::default(), &order)
        .map_err(|error| mirror.translate(error))
}

/// A graph with the same dependences as a foreign function. Its operations stand only for kinds.
pub(crate) struct Mirror {
    graph: Graph,
    /// For each foreign node, what its users read.
    values: Vec<NodeId>,
    /// For each foreign block, its first control node and its last.
    heads: Vec<NodeId>,
    ends: Vec<NodeId>,
    originals: NodeMap<Option<usize>>,
    /// For each head, the foreign block that gets its nodes. An edge's go to the block that it leaves.
    blocks: NodeMap<Option<usize>>,
}

impl Mirror {
    pub(crate) fn new(ir: &dyn Schedulable) -> Result<Self, Error> {
        let successors = successors(ir)?;
        let graph = Graph::new();
        let (originals, blocks) = (NodeMap::new(&graph, None), NodeMap::new(&graph, None));
        let mut mirror = Self { graph, values: Vec::new(), heads: Vec::new(), ends: Vec::new(), originals, blocks };
        for node in 0..ir.node_count() {
            mirror.add_node(ir.kind(node), node);
        }
        for (block, successors) in successors.iter().enumerate() {
            mirror.add_block(ir, block, successors.len())?;
        }
        mirror.add_edges(ir);
        for node in 0..ir.node_count() {
            mirror.add_inputs(ir, node)?;
        }
        Ok(mirror)
    }

    /// Returns the nodes of each block, and the originals of the copies among them.
    pub(crate) fn schedule(
        &mut self,
        ir: &dyn Schedulable,
        most_copies: usize,
    ) -> Result<(Vec<Vec<usize>>, Vec<usize>), Error> {
        let (problem, symbols) = (self.problem()?, Symbols::default());
        let Solution { order, copies } =
            crate::solve(&mut self.graph, problem, &symbols, &ir.target(), most_copies, &mut Report::default());
        let mut originals = Vec::with_capacity(copies.len());
        for (copy, original) in copies {
            originals.extend(self.originals[original]);
            self.originals[copy] = Some(self.values.len());
            self.values.push(copy);
        }
        let mut blocks = vec![Vec::new(); ir.block_count()];
        let mut block = 0;
        for node in order {
            block = self.blocks[node].unwrap_or(block);
            if !matches!(self.graph.op(node), Op::Result | Op::Switch(_) | Op::Return) {
                blocks[block].extend(self.originals[node]);
            }
        }
        // Terminators come last, so that what was placed on an edge runs before the jump.
        blocks.iter_mut().zip(&self.ends).for_each(|(nodes, &end)| nodes.extend(self.originals[end]));
        Ok((blocks, originals))
    }

    /// The inputs that a foreign node or a copy now has.
    pub(crate) fn inputs(&self, node: usize) -> Vec<usize> {
        self.graph.operands(self.stand_in(node)).iter().filter_map(|&input| self.originals[input]).collect()
    }

    fn add(&mut self, op: Op, inputs: &[NodeId], original: Option<usize>) -> NodeId {
        let node = self.graph.add(op, Type::I64, inputs, Position::NONE);
        self.originals[node] = original;
        node
    }

    /// A pinned node hangs on [`Graph::ANYWHERE`] until its block is known.
    fn add_node(&mut self, kind: Kind, node: usize) {
        let (op, inputs): (Op, &[NodeId]) = match kind {
            Kind::Pure => (Op::Binary(BinaryOp::Add), &[]),
            Kind::Slow => (Op::Binary(BinaryOp::FDiv), &[]),
            Kind::Read(class) => (Op::Load(Access::new(class)), &[Graph::ANYWHERE, Graph::START]),
            Kind::Phi => (Op::Phi, &[Graph::ANYWHERE]),
            Kind::Fixed => (Op::Alloc(Layout::object(0)), &[Graph::ANYWHERE]),
            Kind::Write(class) => (Op::Copy(class), &[Graph::ANYWHERE]),
            Kind::Call => (Op::CallIndirect { variadic: false }, &[Graph::ANYWHERE]),
            Kind::Terminator => (Op::Return, &[Graph::ANYWHERE]),
        };
        let stand_in = self.add(op, inputs, Some(node));
        let value = if op.is_effect() { self.add(Op::Result, &[stand_in], Some(node)) } else { stand_in };
        self.values.push(value);
    }

    /// The node that holds the inputs of a foreign node.
    fn stand_in(&self, node: usize) -> NodeId {
        let value = self.values[node];
        if matches!(self.graph.op(value), Op::Result) { self.graph.effect_of(value) } else { value }
    }

    fn add_block(&mut self, ir: &dyn Schedulable, block: usize, successors: usize) -> Result<(), Error> {
        let head = if block == 0 { Graph::START } else { self.add(Op::Region, &[], None) };
        let mut control = head;
        for &node in ir.pinned(block) {
            let stand_in = (node < ir.node_count()).then(|| self.stand_in(node)).ok_or(Error::MalformedBlock(block))?;
            let fits = match self.graph.op(stand_in) {
                Op::Phi => control == head && block != 0 && ir.inputs(node).len() == ir.predecessors(block).len(),
                op => op.is_control() && !matches!(self.graph.op(control), Op::Return),
            };
            if !fits || self.graph.control(stand_in) != Graph::ANYWHERE {
                return Err(Error::MalformedNode(node));
            }
            self.graph.set_control(stand_in, control);
            if ir.kind(node) != Kind::Phi {
                control = stand_in;
            }
        }
        let end =
            if matches!(self.graph.op(control), Op::Return) { control } else { self.add(Op::Return, &[control], None) };
        if successors > 0 {
            let table = self.graph.add_switch_table(SwitchTable::new(Vec::new(), successors as u32));
            self.graph.set_op(end, Op::Switch(table));
        }
        self.blocks[head] = Some(block);
        self.heads.push(head);
        self.ends.push(end);
        Ok(())
    }

    fn add_edges(&mut self, ir: &dyn Schedulable) {
        let mut arms = vec![0; ir.block_count()];
        for block in 1..ir.block_count() {
            let head = self.heads[block];
            let is_plain_arm = ir.predecessors(block).len() == 1 && self.graph.phis(head).next().is_none();
            for &from in ir.predecessors(block) {
                let op = Op::Arm(arms[from]);
                arms[from] += 1;
                if is_plain_arm {
                    self.graph.set_op(head, op);
                    self.graph.push_input(head, self.ends[from]);
                } else {
                    let edge = self.add(op, &[self.ends[from]], None);
                    self.blocks[edge] = Some(from);
                    self.graph.push_input(head, edge);
                }
            }
        }
    }

    fn add_inputs(&mut self, ir: &dyn Schedulable, node: usize) -> Result<(), Error> {
        let stand_in = self.stand_in(node);
        let is_loose = !self.graph.op(stand_in).may_reorder() && self.graph.control(stand_in) == Graph::ANYWHERE;
        if is_loose
            || ir.inputs(node).iter().any(|&input| input >= ir.node_count() || ir.kind(input) == Kind::Terminator)
        {
            return Err(Error::MalformedNode(node));
        }
        ir.inputs(node).iter().for_each(|&input| self.graph.push_input(stand_in, self.values[input]));
        Ok(())
    }

    /// The problem, if every node's inputs can be there in time.
    fn problem(&self) -> Result<Problem, Error> {
        let graph = &self.graph;
        let problem = Problem::new(graph, Cfg::new(graph));
        let mut pending = NodeMap::new(graph, false);
        problem.floating.iter().for_each(|&node| pending[node] = true);
        let mut fault = None;
        let mut require = |user: NodeId, input: NodeId, point: NodeId| {
            if !problem.cfg.dominates(problem.earliest[input], point) {
                fault.get_or_insert(Error::InputTooLate { node: user.index(), input: input.index() });
            }
        };
        for &node in &problem.floating {
            if graph.inputs(node).iter().any(|&input| pending[input]) {
                return Err(self.translate(Error::FloatingCycle(node.index())));
            }
            pending[node] = false;
        }
        problem.pinned_uses.iter().for_each(|edge| require(edge.user, edge.value(graph), edge.point));
        // An input that comes too late in the order has had no say in its users' earliest points, so all are checked.
        for &node in &problem.floating {
            graph.inputs(node).iter().for_each(|&input| require(node, input, problem.earliest[node]));
        }
        fault.map_or(Ok(problem), |error| Err(self.translate(error)))
    }

    fn translate(&self, error: Error) -> Error {
        let original = |index: usize| self.originals[NodeId::new(index)].unwrap_or(usize::MAX);
        match error {
            Error::MalformedBlock(_) | Error::MalformedNode(_) | Error::FalseCopy(_) => error,
            Error::FloatingCycle(node) => Error::FloatingCycle(original(node)),
            Error::Missing(node) => Error::Missing(original(node)),
            Error::Misplaced(node) => Error::Misplaced(original(node)),
            Error::InputTooLate { node, input } => Error::InputTooLate { node: original(node), input: original(input) },
            Error::Overwritten { load, write } => Error::Overwritten { load: original(load), write: original(write) },
        }
    }
}

/// The successors of each block, if the entry has no predecessor and reaches every block.
fn successors(ir: &dyn Schedulable) -> Result<Vec<Vec<usize>>, Error> {
    let mut successors = vec![Vec::new(); ir.block_count()];
    if successors.is_empty() || !ir.predecessors(0).is_empty() {
        return Err(Error::MalformedBlock(0));
    }
    for block in 0..ir.block_count() {
        for &from in ir.predecessors(block) {
            successors.get_mut(from).ok_or(Error::MalformedBlock(block))?.push(block);
        }
    }
    let mut reached = vec![false; ir.block_count()];
    let mut pending = vec![0];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(&successors[block]);
        }
    }
    reached.iter().position(|reached| !reached).map_or(Ok(successors), |block| Err(Error::MalformedBlock(block)))
}
