//! Phis and refinements.

use shoal_ir_graph::rules::Context;
use shoal_ir_graph::{Emit, NodeId, StampId, Type};

use crate::rewriter::Rewriter;

pub(super) fn phi(cx: &mut Rewriter<'_>, phi: NodeId) -> Option<NodeId> {
    // A phi that only goes round a loop refined keeps its first value.
    let is_itself = |value: &&NodeId| cx.graph.unrefined(**value) == phi;
    let mut values = cx.graph.phi_values(phi).iter().filter(|value| !is_itself(value));
    let first = *values.next()?;
    values.all(|&value| value == first).then_some(first)
}

/// A refinement that says nothing new goes. One that cannot hold stays, to keep what reads it in the dead code.
pub(super) fn refinement(cx: &mut Rewriter<'_>, node: NodeId, id: StampId) -> Option<NodeId> {
    let (value, promised) = (cx.graph.operand(node), cx.graph.stamp(id));
    let known = cx.stamp(value);
    if !known.is_empty() && known.is_subset_of(promised) && !promised.is_full() {
        return Some(value);
    }
    let bits = known.intersect(promised).as_constant().filter(|_| promised.ty() != Type::Ptr)?;
    Some(cx.constant(promised.ty(), bits))
}
