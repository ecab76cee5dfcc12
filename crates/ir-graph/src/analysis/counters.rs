//! How values step from one trip of a loop to the next.

use super::linear::as_integer;
use super::{Linear, Loop, Reading, Term};
use crate::{BinaryOp, Emit, Graph, NodeId, Op, Stamp, Type, stamp};

/// How many products and extensions a progression may have inside each other.
const MAX_NESTING: u32 = 3;

/// A phi of a loop's header, an integer or an address, that every trip advances by the same invariant step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Counter {
    /// Its value in the first trip.
    pub start: NodeId,
    /// What each trip adds, wrapping.
    pub step: Linear,
}

/// An integer or address that in trip `t` of a loop is `first + t * step`, wrapping.
///
/// If it extends a narrower progression, that is so only until the narrower one wraps; see [`Self::is_unconditional`].
#[derive(Clone, Debug)]
pub struct Progression {
    ty: Type,
    /// The part that is the same in every trip.
    fixed: Linear,
    /// The other parts, each with its coefficient.
    moving: Vec<(Motion, i64)>,
    step: Linear,
}

#[derive(Clone, Debug)]
enum Motion {
    Counter {
        phi: NodeId,
        start: NodeId,
    },
    /// A progression with a constant step, times an invariant.
    Product(Progression, NodeId),
    Extension(Progression, Reading),
}

impl Loop<'_> {
    /// `phi` as a counter of this loop, if it is one.
    pub fn counter(&self, graph: &Graph, phi: NodeId) -> Option<Counter> {
        if !graph.is_phi_of(phi, self.header()) || graph.ty(phi).uses_float_registers() {
            return None;
        }
        let mut values = self.next_values(graph, phi);
        let next = values.next()?;
        let form = self.linear(graph, next);
        let is_once = form.terms().iter().any(|term| (term.node, term.coefficient) == (phi, 1));
        let step = form.filtered(|term| term.node != phi);
        let is_steady = is_once && step.terms().iter().all(|term| !self.varies(graph, term.node));
        let is_counter = is_steady && values.all(|other| other == next || self.linear(graph, other) == form);
        is_counter.then(|| Counter { start: graph.phi_values(phi)[self.entry()], step })
    }

    /// The form of `node` in which each invariant is one term.
    pub fn linear(&self, graph: &Graph, node: NodeId) -> Linear {
        Linear::of_parts(graph, node, |part| !self.varies(graph, part))
    }

    /// `node` as a progression, if it is linear in this loop's counters, as `k * n + j` is. An invariant is one too.
    pub fn progression(&self, graph: &Graph, node: NodeId) -> Option<Progression> {
        self.nested_progression(graph, node, MAX_NESTING)
    }

    fn nested_progression(&self, graph: &Graph, node: NodeId, nesting: u32) -> Option<Progression> {
        let ty = match graph.ty(node) {
            Type::Ptr if !graph.has_moving_objects => Type::I64,
            ty => Some(ty).filter(|ty| ty.is_int())?,
        };
        let form = self.linear(graph, node);
        let fixed = form.filtered(|term| !self.varies(graph, term.node));
        let mut found = Progression { ty, fixed, moving: Vec::new(), step: Linear::zero(ty.bits()) };
        for term in form.terms().iter().filter(|term| !fixed.terms().contains(term)) {
            let (motion, step) = self.motion(graph, term, ty, nesting)?;
            found.step = found.step.plus(&step, term.coefficient.into())?;
            found.moving.push((motion, term.coefficient.into()));
        }
        Some(found)
    }

    /// How the value of a varying term moves in a form of type `ty`, and its step.
    fn motion(&self, graph: &Graph, term: &Term, ty: Type, nesting: u32) -> Option<(Motion, Linear)> {
        let inner = |node: NodeId| self.nested_progression(graph, node, nesting.checked_sub(1)?);
        if graph.ty(term.node).bits() < ty.bits() {
            let narrow = inner(term.node)?;
            let step = narrow.step;
            return Some((Motion::Extension(narrow, term.reading), step));
        }
        if let Op::Phi = graph.op(term.node) {
            let Counter { start, step } = self.counter(graph, term.node)?;
            return Some((Motion::Counter { phi: term.node, start }, step));
        }
        let operands = graph.as_binary(term.node, BinaryOp::Mul)?.map(|operand| graph.unrefined(operand));
        let [varying, factor] = if self.varies(graph, operands[0]) { operands } else { [operands[1], operands[0]] };
        let varying = inner(varying).filter(|_| !self.varies(graph, factor))?;
        let mut step = Linear::zero(ty.bits());
        step.add_term(factor, Reading::Signed, varying.step.as_constant()?)?;
        Some((Motion::Product(varying, factor), step))
    }
}

impl Counter {
    /// Adds the nodes that compute what it is after an `i64` number of trips.
    pub fn emit_after(&self, emit: &mut impl Emit, trips: NodeId) -> NodeId {
        let (add, ty) = match emit.graph().ty(self.start) {
            Type::Ptr => (BinaryOp::PtrAdd, Type::I64),
            ty => (BinaryOp::Add, ty),
        };
        let (trips, step) = (emit.truncate(ty, trips), self.step.emit(emit, ty));
        let distance = emit.binary(BinaryOp::Mul, trips, step);
        emit.binary(add, self.start, distance)
    }
}

impl Progression {
    /// What each trip adds.
    pub fn step(&self) -> &Linear {
        &self.step
    }

    /// Whether it holds for any number of trips, because it extends no narrower progression.
    pub fn is_unconditional(&self) -> bool {
        self.extended().is_empty()
    }

    /// It as a counter's phi plus a constant, if it is no more than that.
    pub fn as_counter(&self, graph: &Graph) -> Option<(NodeId, i64)> {
        let [(Motion::Counter { phi, .. }, 1)] = self.moving[..] else { return None };
        Some((phi, self.fixed.as_constant().filter(|_| graph.ty(phi).bits() == self.ty.bits())?))
    }

    /// The phi of the one counter that it depends on, if there is just one.
    pub fn sole_counter(&self) -> Option<NodeId> {
        match &self.moving[..] {
            [(Motion::Counter { phi, .. }, _)] => Some(*phi),
            [(Motion::Product(inner, _) | Motion::Extension(inner, _), _)] => inner.sole_counter(),
            _ => None,
        }
    }

    /// Adds the nodes that compute it, as an integer, for the trip with this `i64` index. They need nothing of the loop.
    pub fn emit_at(&self, emit: &mut impl Emit, trip: NodeId) -> NodeId {
        let (first, step) = (self.emit_first(emit), self.step.emit(emit, self.ty));
        let trip = emit.truncate(self.ty, trip);
        let moved = emit.binary(BinaryOp::Mul, trip, step);
        let sum = emit.binary(BinaryOp::Add, first, moved);
        cancel(emit, sum)
    }

    pub(super) fn ty(&self) -> Type {
        self.ty
    }

    pub(super) fn emit_first(&self, emit: &mut impl Emit) -> NodeId {
        let mut sum = self.fixed.emit(emit, self.ty);
        for (motion, coefficient) in &self.moving {
            let (value, reading) = match motion {
                Motion::Counter { start, .. } => (as_integer(emit, *start), Reading::Signed),
                Motion::Extension(narrow, reading) => (narrow.emit_first(emit), *reading),
                Motion::Product(varying, factor) => {
                    let first = varying.emit_first(emit);
                    (emit.binary(BinaryOp::Mul, first, *factor), Reading::Signed)
                }
            };
            let value = emit.resize(reading.extension(), self.ty, value);
            let scaled = emit.binary_const(BinaryOp::Mul, value, *coefficient);
            sum = emit.binary(BinaryOp::Add, scaled, sum);
        }
        sum
    }

    /// What it can be in the first trip.
    pub(super) fn first_stamp(&self, graph: &Graph) -> Stamp {
        let first = match &self.moving[..] {
            [(Motion::Counter { start, .. }, 1)] if graph.ty(*start) == self.ty => stamp::evaluate(graph, *start),
            [(Motion::Extension(narrow, reading), 1)] => {
                stamp::unary(reading.extension(), self.ty, narrow.first_stamp(graph))
            }
            _ => Stamp::full(self.ty),
        };
        let added = self.fixed.as_constant().map_or(Stamp::full(self.ty), |added| Stamp::constant(self.ty, added));
        stamp::binary(BinaryOp::Add, first, added)
    }

    /// The narrower progressions in it, each with the reading in which it must not wrap.
    pub(super) fn extended(&self) -> Vec<(&Progression, Reading)> {
        let (mut found, mut pending) = (Vec::new(), vec![self]);
        while let Some(outer) = pending.pop() {
            for (motion, _) in &outer.moving {
                match motion {
                    Motion::Counter { .. } => {}
                    Motion::Product(inner, _) => pending.push(inner),
                    Motion::Extension(inner, reading) => {
                        found.push((inner, *reading));
                        pending.push(inner);
                    }
                }
            }
        }
        found
    }
}

/// `sum`, or a shorter way to compute it if all its terms but one cancel, as in `start + (limit - start)`.
pub(super) fn cancel(emit: &mut impl Emit, sum: NodeId) -> NodeId {
    let graph = emit.graph();
    let has_two_values = matches!(graph.op(sum), Op::Binary(BinaryOp::Add | BinaryOp::Sub))
        && graph.pair(sum).iter().all(|&operand| graph.as_const(operand).is_none());
    let (form, ty) = (Linear::of(graph, sum), graph.ty(sum));
    if has_two_values && form.terms().len() <= 1 { form.emit(emit, ty) } else { sum }
}
