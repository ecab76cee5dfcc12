//! What is known at one point of the walk, with an undo log that restores it on leaving a block.

mod assume;
mod prove;
mod relations;

pub(crate) use prove::Term;
pub(crate) use relations::Side;

use relations::Relations;
use shoal_ir_graph::{BinaryOp, Graph, NodeId, Op, Stamp, Type, stamp};

/// How many operations deep a value is evaluated again, when its inputs may have been narrowed since it was defined.
const REFRESH_DEPTH: u32 = 3;

/// The best stamp of each value, and the relations between values. No stamp here is empty.
pub(crate) struct Facts<'a> {
    graph: &'a Graph,
    slots: Vec<Slot>,
    /// Every stamp found so far, with the control node from which on it holds. The first is a dummy.
    stamps: Vec<(Stamp, NodeId)>,
    /// The values that were narrowed on the way here, with what each had before.
    log: Vec<(NodeId, Slot)>,
    relations: Relations,
    /// The last control node passed.
    pub point: NodeId,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// An index into the stamps, or 0 if nothing is known. A later stamp has a higher index.
    stamp: u32,
    /// The stamps below this index existed when the value was last evaluated.
    evaluated: u32,
}

/// A state to go back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    log: u32,
    relations: u32,
}

impl<'a> Facts<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        let mut stamps = Vec::with_capacity(graph.id_bound() / 2 + 1);
        stamps.push((Stamp::full(Type::I64), Graph::START));
        let slots = vec![Slot::default(); graph.id_bound()];
        Self {
            graph,
            slots,
            stamps,
            log: Vec::with_capacity(64),
            relations: Relations::new(graph),
            point: Graph::START,
        }
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { log: self.log.len() as u32, relations: self.relations.len() }
    }

    pub(crate) fn undo(&mut self, mark: Mark) {
        for (value, slot) in self.log.drain(mark.log as usize..).rev() {
            self.slots[value.index()] = slot;
        }
        self.relations.truncate(mark.relations);
    }

    /// The first and the last `limit` values that were narrowed since `mark`.
    pub(crate) fn narrowed_since(&self, mark: Mark, limit: usize) -> impl Iterator<Item = NodeId> {
        let all = &self.log[mark.log as usize..];
        let (first, rest) = all.split_at(all.len().min(limit));
        first.iter().chain(&rest[rest.len().saturating_sub(limit)..]).map(|&(value, _)| value)
    }

    #[inline]
    pub(crate) fn stamp(&self, value: NodeId) -> Stamp {
        match self.slots[value.index()].stamp {
            0 => match self.graph.op(value) {
                Op::Const(bits) => Stamp::constant(self.graph.ty(value), bits),
                Op::FuncAddr(_) | Op::DataAddr(_) | Op::SlotAddr(_) => Stamp::non_null(),
                _ => Stamp::full(self.graph.ty(value)),
            },
            index => self.stamps[index as usize].0,
        }
    }

    /// The stamp that the walk found for `value`, if any. Constants have none.
    #[inline]
    pub(crate) fn learnt(&self, value: NodeId) -> Option<&Stamp> {
        let index = self.slots[value.index()].stamp as usize;
        (index != 0).then(|| &self.stamps[index].0)
    }

    /// The control node from which on the stamp of `value` holds.
    pub(crate) fn known_since(&self, value: NodeId) -> NodeId {
        self.stamps[self.slots[value.index()].stamp as usize].1
    }

    /// Gives an operation its stamp, where the schedule has it. That dominates its uses, so there is nothing to undo.
    #[inline]
    pub(crate) fn evaluate(&mut self, node: NodeId) {
        if !self.is_surely_full(node) {
            self.define(node, self.transfer(node));
        }
        self.slots[node.index()].evaluated = self.stamps.len() as u32;
    }

    /// Most arithmetic is on values of which nothing is known. This saves making their stamps.
    #[inline]
    fn is_surely_full(&self, node: NodeId) -> bool {
        let (Op::Binary(op), &[a, b]) = (self.graph.op(node), self.graph.inputs(node)) else { return false };
        let unknown = |input: NodeId| self.learnt(input).is_none() && !matches!(self.graph.op(input), Op::Const(_));
        match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor => unknown(a) || unknown(b),
            BinaryOp::Mul => unknown(a) && self.stamp(b).known_zeros() & 1 == 0,
            _ => self.graph.ty(node).is_float() && (unknown(a) || unknown(b)),
        }
    }

    fn transfer(&self, node: NodeId) -> Stamp {
        let graph = self.graph;
        stamp::transfer(graph, graph.op(node), graph.ty(node), graph.inputs(node), |input| self.stamp(input))
    }

    /// Records a stamp that `value` has at all its uses.
    #[inline]
    pub(crate) fn define(&mut self, value: NodeId, stamp: Stamp) {
        let stamp = self.learnt(value).map_or(stamp, |known| known.intersect(stamp));
        if !stamp.is_empty() && !stamp.is_full() {
            self.slots[value.index()].stamp = self.stamps.len() as u32;
            self.stamps.push((stamp, self.point));
        }
    }

    /// Records that `value` lies in `stamp` from here on. Returns its new stamp, if that is news.
    ///
    /// A contradiction is dropped: the code is dead, so any stamp is right.
    pub(crate) fn narrow(&mut self, value: NodeId, stamp: Stamp) -> Option<Stamp> {
        let old = self.stamp(value);
        if old.is_subset_of(stamp) {
            return None;
        }
        let new = Some(old.intersect(stamp)).filter(|new| !new.is_empty())?;
        let slot = &mut self.slots[value.index()];
        self.log.push((value, *slot));
        slot.stamp = self.stamps.len() as u32;
        self.stamps.push((new, self.point));
        Some(new)
    }

    /// The stamp of `value`, taking in what has been learnt of its inputs since it was defined.
    #[inline]
    pub(crate) fn best(&mut self, value: NodeId) -> Stamp {
        self.refresh(value, REFRESH_DEPTH);
        self.stamp(value)
    }

    fn refresh(&mut self, node: NodeId, depth: u32) {
        let graph = self.graph;
        if !graph.op(node).may_reorder() || matches!(graph.op(node), Op::Load(_)) {
            return;
        }
        let mut newest = 0;
        for &operand in graph.operands(node) {
            if depth > 1 {
                self.refresh(operand, depth - 1);
            }
            newest = newest.max(self.slots[operand.index()].stamp);
        }
        if newest >= self.slots[node.index()].evaluated && self.narrow(node, self.transfer(node)).is_some() {
            self.slots[node.index()].evaluated = self.stamps.len() as u32;
        }
    }
}
