//! The worklist, and what rules use to match and build.

use std::collections::VecDeque;

use shoal_ir_graph::{BinaryOp, Cond, Graph, NodeId, NodeMap, Op, Position, Report, Stamp, Type, UnaryOp};
use shoal_ir_graph::{ValueTable, fold};

use crate::stamps::Stamps;

pub(crate) struct Rewriter<'g> {
    pub(crate) graph: &'g mut Graph,
    values: ValueTable,
    stamps: Stamps,
    /// Nodes that are new or have changed. They go before the rest, which may read them.
    woken: VecDeque<NodeId>,
    is_pending: NodeMap<bool>,
    /// The position of the node being rewritten, which new nodes take.
    position: Position,
    visits: u64,
    rewrites: u64,
}

/// Hashing a wider phi on each change of an input would be quadratic.
const MAX_NUMBERED_INPUTS: usize = 8;

impl<'g> Rewriter<'g> {
    pub(crate) fn new(graph: &'g mut Graph) -> Self {
        Self {
            values: ValueTable::with_capacity(graph.node_count() / 2),
            stamps: Stamps::new(graph),
            woken: VecDeque::new(),
            is_pending: NodeMap::new(graph, false),
            position: Position::NONE,
            visits: 0,
            rewrites: 0,
            graph,
        }
    }

    /// Offers `nodes`, and whatever their changes wake, to `rule`. It returns a replacement for the node, or the node
    /// itself if it changed it in place.
    pub(crate) fn drain(&mut self, nodes: &[NodeId], mut rule: impl FnMut(&mut Self, NodeId) -> Option<NodeId>) {
        nodes.iter().for_each(|&node| self.is_pending[node] = true);
        let mut nodes = nodes.iter().copied();
        while let Some(node) = self.woken.pop_front().or_else(|| nodes.next()) {
            let op = self.graph.op(node);
            if !std::mem::take(&mut self.is_pending[node]) || !has_rules(op) {
                continue;
            }
            if op.may_remove() && !self.graph.is_used(node) {
                self.graph.remove(node);
                continue;
            }
            self.visits += 1;
            self.position = self.graph.position(node);
            match rule(self, node) {
                Some(same) if same == node => self.wake_edited(node),
                Some(better) => self.replace(node, better),
                None => self.number(node),
            }
        }
    }

    pub(crate) fn report(&self, report: &mut Report) {
        report.count("visits", self.visits);
        report.count("rewrites", self.rewrites);
    }

    fn number(&mut self, node: NodeId) {
        let (op, inputs) = (self.graph.op(node), self.graph.inputs(node));
        if op.may_remove() && inputs.len() <= MAX_NUMBERED_INPUTS {
            let equal = self.values.find_or_insert(self.graph, op, self.graph.ty(node), inputs, node);
            if equal != node {
                self.replace(node, equal);
            }
        }
    }

    pub(crate) fn replace(&mut self, old: NodeId, new: NodeId) {
        self.rewrites += 1;
        let Self { graph, woken, is_pending, stamps, .. } = self;
        let mut wake = |node: NodeId| {
            let is_new = !std::mem::replace(&mut is_pending[node], true);
            woken.extend(is_new.then_some(node));
            is_new
        };
        for user in graph.users(old) {
            stamps.forget(user);
            // Rules look two levels down, but never through a phi.
            if wake(user) && graph.op(user).may_reorder() {
                graph.users(user).for_each(|above| _ = wake(above));
            }
        }
        graph.replace(old, new);
    }

    fn wake_edited(&mut self, node: NodeId) {
        self.rewrites += 1;
        self.wake(node);
    }

    fn wake(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.is_pending[node], true) {
            self.woken.push_back(node);
        }
    }

    /// What `node` can be, wherever it runs.
    pub(crate) fn stamp(&mut self, node: NodeId) -> Stamp {
        self.stamps.get(self.graph, node)
    }

    pub(crate) fn as_const(&self, node: NodeId) -> Option<i64> {
        self.graph.as_const(node)
    }

    /// The operands of `node`, if it is this operation.
    #[inline]
    pub(crate) fn operands(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        matches!(self.graph.op(node), Op::Binary(found) if found == op).then(|| self.pair(node))
    }

    /// The operands of `node`, if it is this operation with a constant on the right.
    #[inline]
    pub(crate) fn with_const(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        let [x, constant] = self.operands(node, op)?;
        Some((x, self.as_const(constant)?))
    }

    /// The operand of `node`, if it is this operation.
    #[inline]
    pub(crate) fn operand(&self, node: NodeId, op: UnaryOp) -> Option<NodeId> {
        matches!(self.graph.op(node), Op::Unary(found) if found == op).then(|| self.graph.input(node, 0))
    }

    /// The first two inputs of `node`.
    #[inline]
    pub(crate) fn pair(&self, node: NodeId) -> [NodeId; 2] {
        let inputs = self.graph.inputs(node);
        [inputs[0], inputs[1]]
    }

    /// Whether `node` dies with its one reader.
    pub(crate) fn is_used_once(&self, node: NodeId) -> bool {
        self.graph.sole_user(node).is_some()
    }

    /// A floating node with these parts: a constant, one that is there, or a new one that will be visited.
    pub(crate) fn build(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        if let Some(bits) = fold::node(self.graph, op, ty, inputs, |input| self.as_const(input)) {
            return self.graph.constant(ty, bits);
        }
        let fresh = NodeId::new(self.graph.id_bound());
        let node = self.values.find_or_insert(self.graph, op, ty, inputs, fresh);
        if node == fresh { self.add(op, ty, inputs) } else { node }
    }

    /// A new node that will be visited.
    pub(crate) fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let node = self.graph.add(op, ty, inputs, self.position);
        self.wake(node);
        node
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.build(Op::Binary(op), self.graph.ty(a), &[a, b])
    }

    pub(crate) fn binary_const(&mut self, op: BinaryOp, a: NodeId, b: i64) -> NodeId {
        let b = self.graph.constant(self.graph.ty(a), b);
        self.binary(op, a, b)
    }

    pub(crate) fn negate(&mut self, x: NodeId) -> NodeId {
        let zero = self.graph.constant(self.graph.ty(x), 0);
        self.binary(BinaryOp::Sub, zero, x)
    }

    pub(crate) fn compare_const(&mut self, cond: Cond, a: NodeId, b: i64) -> NodeId {
        let b = self.graph.constant(self.graph.ty(a), b);
        self.build(Op::Compare(cond), Type::I8, &[a, b])
    }

    /// `x` at the width of `ty`: itself, truncated, or widened by `extension`.
    pub(crate) fn resize(&mut self, extension: UnaryOp, ty: Type, x: NodeId) -> NodeId {
        match ty.bits().cmp(&self.graph.ty(x).bits()) {
            std::cmp::Ordering::Equal => x,
            std::cmp::Ordering::Less => self.build(Op::Unary(UnaryOp::Trunc), ty, &[x]),
            std::cmp::Ordering::Greater => self.build(Op::Unary(extension), ty, &[x]),
        }
    }

    pub(crate) fn truncate(&mut self, ty: Type, x: NodeId) -> NodeId {
        self.resize(UnaryOp::Zext, ty, x)
    }

    /// Changes an input of `node` in place, and returns `node`, as a rule then should.
    pub(crate) fn set_input(&mut self, node: NodeId, index: usize, def: NodeId) -> NodeId {
        let old = self.graph.input(node, index);
        self.graph.set_input(node, index, def);
        self.graph.remove_if_unused(old);
        node
    }
}

fn has_rules(op: Op) -> bool {
    op.may_reorder() || matches!(op, Op::Phi | Op::Store(_) | Op::Branch(_))
}
