//! Reductions: each keeps a vector of totals, whose lanes are joined after the loop.

use shoal_ir_graph::{Cond, Emit, Graph, NodeId, Reading, Reduction, Shape, Type, VectorOp};

use super::Widener;
use crate::idioms::extreme_parts;
use crate::plan::Plan;
use crate::reduction::{Accumulation, identity, reduction_by};
use crate::registers::Parts;

/// The totals of one reduction, as a trip of the vector loop leaves them.
pub(crate) struct Totals {
    vector: NodeId,
    shape: Shape,
    reduction: Reduction,
    /// How the joined lanes are extended.
    reading: Reading,
}

impl Plan {
    /// Whether `each` only counts, in lanes of 32 bits. Those do not overflow in fewer than 2^32 trips.
    pub(crate) fn counts_in_narrow_lanes(&self, each: &Accumulation) -> bool {
        let is_count = each.reduction == Reduction::Add && self.expressions[each.term].stamp.umax() <= 1;
        is_count && self.widths.bits(each.term) == 32 && self.expressions.ty(each.term) == Type::I64
    }
}

impl Widener<'_> {
    /// Gives the loop at `header`, whose back edge is still to come, the totals of `each`.
    pub(crate) fn accumulate(&mut self, each: &Accumulation, header: NodeId) -> Totals {
        let (all, bits) = (&self.plan.expressions, self.plan.widths.bits(each.term));
        let reading = match each.reduction.lanewise() {
            VectorOp::Min(own) | VectorOp::Max(own) if all.fits(each.term, bits, own) => own,
            _ => all.reading_at(each.term, bits).unwrap_or(Reading::Signed),
        };
        let is_narrow = bits < all.ty(each.term).bits();
        let (reduction, (parts, lane)) = match each.reduction.lanewise() {
            VectorOp::Min(_) | VectorOp::Max(_) => {
                let (is_min, own) = extreme_parts(each.reduction.lanewise());
                let order = all.order_at([each.term; 2], own, bits).unwrap_or(own);
                let reduction = reduction_by(if is_min { VectorOp::Min(order) } else { VectorOp::Max(order) });
                (reduction.unwrap_or(each.reduction), (self.at(each.term, bits), Type::int(bits)))
            }
            _ if each.reduction == Reduction::Add && is_narrow && !self.plan.counts_in_narrow_lanes(each) => {
                (each.reduction, self.widen_terms(each, reading))
            }
            _ => (each.reduction, (self.at(each.term, bits), Type::int(bits))),
        };
        let shape = Shape::of(lane, self.graph.ty(parts[0])).expect("a vector of integers");
        let mut emit = self.graph.at(each.phi);
        let (terms, nothing) =
            (join_all(&mut emit, reduction, shape, parts), emit.constant(lane, identity(reduction, lane)));
        let start = emit.vector(VectorOp::Splat, shape, &[nothing]);
        let phi = emit.phi(shape.ty(), header, &[start]);
        let vector = emit.vector(reduction.lanewise(), shape, &[phi, terms]);
        self.graph.push_input(phi, vector);
        Totals { vector, shape, reduction, reading }
    }

    /// The terms of a sum in lanes that are wide enough for it. Neighbours may be added on the way.
    fn widen_terms(&mut self, each: &Accumulation, reading: Reading) -> (Parts, Type) {
        let (all, mut bits) = (&self.plan.expressions, self.plan.widths.bits(each.term));
        let are_bytes = all.fits(each.term, 8, Reading::Unsigned);
        if bits == 32 && !are_bytes {
            return (self.at(each.term, 64), Type::I64);
        }
        let mut parts = self.at(each.term, bits);
        let (vector, mut emit) = (self.graph.ty(parts[0]), self.graph.at(each.phi));
        let shape = |bits: u32| Shape::of(Type::int(bits), vector).expect("a vector of integers");
        if are_bytes {
            if all[each.term].stamp.umax() * parts.len() as u64 <= u8::MAX.into() {
                parts = Parts::from_slice(&[join_all(&mut emit, Reduction::Add, shape(8), parts)]);
            }
            return (
                parts.iter().map(|&part| emit.vector(VectorOp::SumBytes, shape(64), &[part])).collect(),
                Type::I64,
            );
        }
        while bits < all.ty(each.term).bits() {
            bits *= 2;
            let pairs =
                parts.iter().map(|&part| emit.vector(VectorOp::AddPairs(reading), shape(bits), &[part])).collect();
            parts = Parts::from_slice(&[join_all(&mut emit, Reduction::Add, shape(bits), pairs)]);
        }
        (parts, Type::int(bits))
    }
}

/// Joins registers in a tree, so that the loop waits for one operation in each trip.
fn join_all(emit: &mut impl Emit, reduction: Reduction, shape: Shape, mut parts: Parts) -> NodeId {
    while parts.len() > 1 {
        parts = parts.chunks(2).map(|pair| emit.vector(reduction.lanewise(), shape, pair)).collect();
    }
    parts[0]
}

impl Totals {
    /// What the phi of `each` is after the vector loop, which has made a trip, if it was `before`.
    pub(crate) fn finish(&self, graph: &mut Graph, plan: &Plan, each: &Accumulation, before: NodeId) -> NodeId {
        let (whole, ty, mut emit) = (graph.ty(each.phi), plan.expressions.ty(each.term), graph.at(each.phi));
        let joined = emit.vector(VectorOp::Reduce(self.reduction), self.shape, &[self.vector]);
        let (joined, before) = (emit.resize(self.reading.extension(), ty, joined), emit.truncate(ty, before));
        let after = match each.reduction.lanewise() {
            VectorOp::Binary(op) => emit.binary(op, before, joined),
            op => {
                let (is_min, reading) = extreme_parts(op);
                let is_less =
                    emit.compare(if reading == Reading::Signed { Cond::Slt } else { Cond::Ult }, joined, before);
                if is_min { emit.select(is_less, joined, before) } else { emit.select(is_less, before, joined) }
            }
        };
        emit.resize(each.reading.extension(), whole, after)
    }
}
