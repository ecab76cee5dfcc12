//! The stamp of a node, from a bounded look at what it is computed from.

use smallvec::SmallVec;

use super::{Stamp, transfer};
use crate::{Graph, NodeId, NodeMap, Op};

/// How many operations deep [`evaluate_with`] looks. It may meet a node once for each path to it.
const DEPTH: u32 = 3;
/// The same for [`Stamps`], which meets each node once.
const REMEMBERING_DEPTH: u32 = 6;
/// A wider phi counts as unknown.
const MAX_OPERANDS: usize = 5;

/// What `node` can be wherever it runs, in O(1). It looks through a few operations, and through no phi.
pub fn evaluate(graph: &Graph, node: NodeId) -> Stamp {
    evaluate_with(graph, node, |_| None)
}

/// As [`evaluate`], at a point where `known` gives the stamps of some values.
pub fn evaluate_with(graph: &Graph, node: NodeId, known: impl Fn(NodeId) -> Option<Stamp>) -> Stamp {
    descend(graph, node, DEPTH, &mut AtOnePoint(known))
}

/// Stamps that hold wherever their nodes run, each computed when it is first asked for. They look deeper than
/// [`evaluate`], and through phis.
///
/// An edit that keeps the value of every node may leave a remembered stamp blunt, but never wrong.
#[derive(Clone, Debug)]
pub struct Stamps {
    /// One more than the node's index in `known`, or zero.
    places: NodeMap<u32>,
    known: Vec<Stamp>,
}

impl Stamps {
    /// An empty table.
    pub fn new(graph: &Graph) -> Self {
        Self { places: NodeMap::new(graph, 0), known: Vec::new() }
    }

    /// What `node` can be.
    pub fn get(&mut self, graph: &Graph, node: NodeId) -> Stamp {
        descend(graph, node, REMEMBERING_DEPTH, self)
    }

    /// Has the stamp of `node` computed afresh, as is worth doing once its inputs have changed.
    #[inline]
    pub fn forget(&mut self, node: NodeId) {
        self.places[node] = 0;
    }
}

trait Knowledge {
    /// What is known at one point says nothing of a phi's values, which may date from an earlier trip of a loop.
    const HOLDS_EVERYWHERE: bool;

    fn recall(&self, node: NodeId) -> Option<Stamp>;
    fn remember(&mut self, _node: NodeId, _stamp: Stamp) {}
}

struct AtOnePoint<F>(F);

impl<F: Fn(NodeId) -> Option<Stamp>> Knowledge for AtOnePoint<F> {
    const HOLDS_EVERYWHERE: bool = false;

    #[inline]
    fn recall(&self, node: NodeId) -> Option<Stamp> {
        (self.0)(node)
    }
}

impl Knowledge for Stamps {
    const HOLDS_EVERYWHERE: bool = true;

    #[inline]
    fn recall(&self, node: NodeId) -> Option<Stamp> {
        self.known.get((self.places[node] as usize).wrapping_sub(1)).copied()
    }

    #[inline]
    fn remember(&mut self, node: NodeId, stamp: Stamp) {
        match self.places[node] {
            0 => {
                self.known.push(stamp);
                self.places[node] = self.known.len() as u32;
            }
            place => self.known[place as usize - 1] = stamp,
        }
    }
}

fn descend<K: Knowledge>(graph: &Graph, node: NodeId, depth: u32, knowledge: &mut K) -> Stamp {
    if let Some(stamp) = knowledge.recall(node) {
        return stamp;
    }
    let (op, ty, inputs, operands) = (graph.op(node), graph.ty(node), graph.inputs(node), graph.operands(node));
    if operands.is_empty() {
        return transfer(graph, op, ty, inputs, |_| Stamp::full(ty));
    }
    let is_opaque = match op {
        Op::Phi => !K::HOLDS_EVERYWHERE || operands.len() > MAX_OPERANDS,
        Op::Load(_) => true,
        _ => false,
    };
    if is_opaque || depth == 0 {
        return Stamp::full(ty);
    }
    // A cycle that comes back here finds the full stamp.
    if op == Op::Phi {
        knowledge.remember(node, Stamp::full(ty));
    }
    let mut stamps: SmallVec<[Stamp; MAX_OPERANDS]> = SmallVec::new();
    for &operand in operands {
        stamps.push(descend(graph, operand, depth - 1, knowledge));
    }
    let stamp_of = |input: NodeId| stamps[operands.iter().take_while(|&&operand| operand != input).count()];
    let stamp = transfer(graph, op, ty, inputs, stamp_of);
    knowledge.remember(node, stamp);
    stamp
}
