//! The stamp of a node, from a bounded look at what it is computed from.

use std::cell::RefCell;

use super::{Stamp, transfer};
use crate::{Graph, NodeId, NodeMap, Op};

/// How many operations deep [`evaluate_with`] looks. It may meet a node once for each path to it.
const DEPTH: u32 = 3;
/// The same for [`Stamps`], which meets each node once.
const REMEMBERING_DEPTH: u32 = 6;
/// A wider phi counts as unknown.
const MAX_PHI_VALUES: usize = 5;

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
        Self { places: NodeMap::new(graph, 0), known: Vec::with_capacity(graph.node_count() / 4) }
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

#[inline]
fn descend<K: Knowledge>(graph: &Graph, node: NodeId, depth: u32, knowledge: &mut K) -> Stamp {
    match graph.op(node) {
        Op::Const(bits) => Stamp::constant(graph.ty(node), bits),
        _ => knowledge.recall(node).unwrap_or_else(|| compute(graph, node, depth, knowledge)),
    }
}

fn compute<K: Knowledge>(graph: &Graph, node: NodeId, depth: u32, knowledge: &mut K) -> Stamp {
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
    let stamp = match (op, graph.operands(node)) {
        (_, []) => return transfer(graph, op, ty, inputs, |_| Stamp::full(ty)),
        (Op::Load(_), _) => return Stamp::full(ty),
        _ if depth == 0 => return Stamp::full(ty),
        (Op::Phi, values) if !K::HOLDS_EVERYWHERE || values.len() > MAX_PHI_VALUES => return Stamp::full(ty),
        (Op::Phi, values) => {
            // A cycle that comes back here finds the full stamp.
            knowledge.remember(node, Stamp::full(ty));
            let mut union = Stamp::empty(ty);
            for &value in values {
                union = union.union(descend(graph, value, depth - 1, knowledge));
            }
            union
        }
        _ => {
            let knowledge = RefCell::new(&mut *knowledge);
            transfer(graph, op, ty, inputs, |input| descend(graph, input, depth - 1, &mut **knowledge.borrow_mut()))
        }
    };
    knowledge.remember(node, stamp);
    stamp
}
