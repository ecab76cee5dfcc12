//! The body of a vector loop: each expression for many trips at once.

mod memory;
mod totals;

use shoal_ir_graph::Reading::{Signed, Unsigned};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, Cond, Emit, Graph, NodeId, Reading, Type, UnaryOp, VectorOp, fold};

use crate::expression::{Expression, Id};
use crate::idioms::extreme_parts;
use crate::plan::Plan;
use crate::registers::{Parts, Registers};

pub(crate) struct Widener<'a> {
    graph: &'a mut Graph,
    plan: &'a Plan,
    registers: Registers,
    /// The address of each stream in the loop's first trip.
    firsts: &'a [NodeId],
    /// The number of the first trip that the lanes make.
    trip: NodeId,
    /// The last control node so far.
    pub(crate) control: NodeId,
    /// For each load that has been passed, the point after which it reads.
    points: HashMap<usize, NodeId>,
    /// By expression and width of lane.
    made: HashMap<(Id, u32), Parts>,
}

impl<'a> Widener<'a> {
    pub(crate) fn new(
        graph: &'a mut Graph,
        plan: &'a Plan,
        lanes: u32,
        firsts: &'a [NodeId],
        [control, trip]: [NodeId; 2],
    ) -> Self {
        let (registers, (points, made)) = (Registers::new(plan.register_bytes, lanes), Default::default());
        Self { graph, plan, registers, firsts, trip, control, points, made }
    }

    /// The type of lanes that hold `bits` bits of `id`.
    fn lane(&self, id: Id, bits: u32) -> Type {
        Some(self.plan.expressions.ty(id)).filter(|ty| ty.is_float()).unwrap_or(Type::int(bits))
    }

    /// `id` in lanes of `bits` bits. Only for a mask may that be more than its users said they need.
    fn at(&mut self, id: Id, bits: u32) -> Parts {
        if let Some(known) = self.made.get(&(id, bits)) {
            return known.clone();
        }
        let (lane, own) = (self.lane(id, bits), self.plan.widths.bits(id));
        let parts = match self.plan.expressions[id].expression {
            Expression::Constant(_) | Expression::Invariant(_) => {
                let number = self.scalar(id, lane);
                self.registers.splat(&mut self.graph.at(number), number)
            }
            Expression::Counter(index) => self.counter(index, lane),
            _ if bits == own => self.compute(id, lane),
            _ if bits > own => self.extend(id, lane),
            _ => self.narrow(id, lane),
        };
        self.made.insert((id, bits), parts.clone());
        parts
    }

    /// A constant or an invariant, cut or extended to `ty`.
    fn scalar(&mut self, id: Id, ty: Type) -> NodeId {
        match self.plan.expressions[id].expression {
            Expression::Constant(bits) => self.graph.constant(ty, bits),
            Expression::Invariant(node) => self.graph.at(node).resize(UnaryOp::Sext, ty, node),
            _ => unreachable!("it is not the same in all trips"),
        }
    }

    fn counter(&mut self, index: usize, lane: Type) -> Parts {
        let ((phi, counter), registers) = (self.plan.counters[index], self.registers);
        let (mut emit, shape, lanes_fall) = (self.graph.at(phi), registers.shape(lane), self.plan.accesses.lanes_fall);
        let first = counter.emit_after(&mut emit, self.trip);
        let [first, step] = [emit.truncate(lane, first), counter.step.emit(&mut emit, lane)];
        let [firsts, steps] = [first, step].map(|number| registers.splat(&mut emit, number));
        let mut trips = Parts::new();
        for start in (0..registers.lanes).step_by(shape.count() as usize) {
            let trip =
                |index: u32| if lanes_fall { registers.lanes.wrapping_sub(start + index + 1) } else { start + index };
            trips.push(emit.constant_words(shape.ty(), fold::from_lanes(shape, |index| trip(index).into())));
        }
        let moves = registers.apply(&mut emit, VectorOp::Binary(BinaryOp::Mul), lane, &[&trips, &steps]);
        registers.apply(&mut emit, VectorOp::Binary(BinaryOp::Add), lane, &[&firsts, &moves])
    }

    fn extend(&mut self, id: Id, to: Type) -> Parts {
        let (all, own) = (&self.plan.expressions, self.plan.widths.bits(id));
        // If it fits in neither reading, no user needs the new bits.
        let op = all.reading_at(id, own).unwrap_or(Unsigned).extension();
        self.extend_from_memory(id, op, to).unwrap_or_else(|| {
            let parts = self.at(id, own);
            self.registers.convert(&mut self.graph.at(all[id].origin), op, [Type::int(own), to], &parts)
        })
    }

    fn narrow(&mut self, id: Id, to: Type) -> Parts {
        let (all, widths, wider) = (&self.plan.expressions, &self.plan.widths, 2 * to.bits());
        if let Expression::Truncate(inner) | Expression::Extend(_, inner) = all[id].expression {
            return self.at(inner, to.bits());
        }
        let readings = || [Unsigned, Signed].into_iter().filter(|_| to != Type::I32);
        let is_exact = |id: Id, bits: u32, reading: Reading| widths.is_whole(id) && all.fits(id, bits, reading);
        let unclamped = |reading: Reading| {
            let inner = all.as_saturation(id, to, reading)?;
            (widths.bits(inner) <= wider && is_exact(inner, wider, Signed))
                .then_some((VectorOp::Narrow(reading), inner))
        };
        let fitting = || readings().find(|&reading| is_exact(id, to.bits(), reading)).map(VectorOp::Narrow);
        let (op, source) = readings().find_map(unclamped).unwrap_or_else(|| (fitting().unwrap_or(VectorOp::Pack), id));
        let parts = self.at(source, wider);
        self.registers.narrow(&mut self.graph.at(all[id].origin), op, to, &parts)
    }

    /// `id` in its own lanes.
    fn compute(&mut self, id: Id, lane: Type) -> Parts {
        use Expression::*;
        let (all, bits) = (&self.plan.expressions, lane.bits());
        let order = |reading: Reading, a: Id, b: Id| all.order_at([a, b], reading, bits).unwrap_or(reading);
        match all[id].expression {
            Load(index) => self.load(index),
            Extend(_, a) | Truncate(a) | Unary(UnaryOp::Bitcast, a) => self.at(a, bits),
            Binary(BinaryOp::Mul, a, b) => self.apply(id, self.multiplication(a, b, bits), lane, &[a, b]),
            Binary(op, a, b) => self.apply(id, VectorOp::Binary(op), lane, &[a, b]),
            Shift(op, a, count) => self.shift(
                id,
                self.plan.widths.right_shift_at(all, id, bits).filter(|_| op != BinaryOp::Shl).unwrap_or(op),
                [a, count],
                lane,
            ),
            Unary(op, a) => self.apply(id, VectorOp::Unary(op), lane, &[a]),
            Convert(op, int, a) => {
                let from = Some(all.ty(a)).filter(|ty| ty.is_float()).unwrap_or(int);
                self.convert(id, op, [from, lane], a)
            }
            Extreme(op, a, b) => {
                let (is_min, reading) = extreme_parts(op);
                self.apply(id, if is_min { VectorOp::Min } else { VectorOp::Max }(order(reading, a, b)), lane, &[a, b])
            }
            Abs(a) => self.apply(id, VectorOp::Abs, lane, &[a]),
            InLanes(op, _, a, b) => self.apply(id, op, lane, &[a, b]),
            Equal(a, b) => self.apply(id, VectorOp::Compare(Cond::Eq), lane, &[a, b]),
            Less(reading, a, b) => {
                let cond = if order(reading, a, b) == Signed { Cond::Slt } else { Cond::Ult };
                self.apply(id, VectorOp::Compare(cond), lane, &[a, b])
            }
            FloatTest(cond, a, b) => self.apply(id, VectorOp::FloatCompare(cond), all.ty(a), &[a, b]),
            Select(mask, yes, no) => self.select(id, [mask, yes, no], bits),
            Constant(_) | Invariant(_) | Counter(_) | Carried(_) => unreachable!("it has no lanes of its own"),
        }
    }

    /// Does `op` to `operands`, for the sake of `id`.
    fn apply(&mut self, id: Id, op: VectorOp, lane: Type, operands: &[Id]) -> Parts {
        let parts: Vec<Parts> = operands.iter().map(|&operand| self.at(operand, lane.bits())).collect();
        let mut emit = self.graph.at(self.plan.expressions[id].origin);
        self.registers.apply(&mut emit, op, lane, &parts.iter().collect::<Vec<_>>())
    }

    /// Small factors have cheaper products.
    fn multiplication(&self, a: Id, b: Id, bits: u32) -> VectorOp {
        let (all, widths) = (&self.plan.expressions, &self.plan.widths);
        let both_fit = |bits: u32, reading: Reading| all.fits(a, bits, reading) && all.fits(b, bits, reading);
        let is_clear_above = |id: Id| all.fits(id, 16, Unsigned) && widths.needed(id) >= 32;
        match bits {
            64 if let Some(reading) = [Signed, Unsigned].into_iter().find(|&it| both_fit(32, it)) => {
                VectorOp::MulHalves(reading)
            }
            32 if both_fit(16, Signed) && (is_clear_above(a) || is_clear_above(b)) => VectorOp::DotPairs,
            _ => VectorOp::Binary(BinaryOp::Mul),
        }
    }

    fn shift(&mut self, id: Id, op: BinaryOp, [a, count]: [Id; 2], lane: Type) -> Parts {
        let count = match self.plan.expressions.as_constant(count) {
            Some(count) => self.graph.constant(Type::I32, count.min(i64::from(lane.bits()) - 1)),
            None => self.scalar(count, Type::I32),
        };
        let parts = self.at(a, lane.bits());
        let (counts, mut emit) =
            (parts.iter().map(|_| count).collect(), self.graph.at(self.plan.expressions[id].origin));
        self.registers.apply(&mut emit, VectorOp::Shift(op), lane, &[&parts, &counts])
    }

    fn convert(&mut self, id: Id, op: UnaryOp, [from, to]: [Type; 2], a: Id) -> Parts {
        let is_as_loaded = self.plan.widths.bits(a) == from.bits() && from.bits() < to.bits();
        is_as_loaded.then(|| self.extend_from_memory(a, op, to)).flatten().unwrap_or_else(|| {
            let parts = self.at(a, from.bits());
            self.registers.convert(&mut self.graph.at(self.plan.expressions[id].origin), op, [from, to], &parts)
        })
    }

    fn select(&mut self, id: Id, [mask, yes, no]: [Id; 3], bits: u32) -> Parts {
        let (all, lane, and) = (&self.plan.expressions, Type::int(bits), VectorOp::Binary(BinaryOp::And));
        match (all.as_constant(yes), all.as_constant(no)) {
            (_, Some(0)) => self.apply(id, and, lane, &[mask, yes]),
            (Some(0), _) => {
                let (mask, no, ones) = (self.at(mask, bits), self.at(no, bits), self.graph.constant(lane, -1));
                let mut emit = self.graph.at(all[id].origin);
                let ones = self.registers.splat(&mut emit, ones);
                let opposite = self.registers.apply(&mut emit, VectorOp::Binary(BinaryOp::Xor), lane, &[&mask, &ones]);
                self.registers.apply(&mut emit, and, lane, &[&opposite, &no])
            }
            _ => self.apply(id, VectorOp::Blend, lane, &[mask, yes, no]),
        }
    }
}
