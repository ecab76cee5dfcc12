//! Versioning and unrolling of counted loops.
//!
//! ```text
//! if every check holds in the first iteration and in the last:
//!     while k more iterations will run: k iterations, with no test or check
//! the original loop, from where that left off
//! ```
//! Where `k` is 1, the fast loop keeps its own test and exit, and the original is left cold.

use shoal_ir_graph::{BinaryOp, Cond, DivideOp, Graph, Hint, NodeId, Op, Position, Report, Type};

use crate::body::{Body, Edge, MAX_SIZE, growth_budget};
use crate::counted::{Check, Counted, MAX_FACTOR, staying_test};
use crate::nest::{Loop, Nest};
use crate::peel::FEW_TRIPS;

/// The most operations that an unrolled loop may have, and the most copies of its body.
const UNROLLED_SIZE: usize = 32;
const MAX_COPIES: usize = 8;

struct Plan {
    counted: Counted,
    checks: Vec<Check>,
    copies: usize,
}

/// Gives each counted loop with range checks a copy without them, entered if one test beforehand shows that all will
/// pass, and unrolls that copy if it is small. Reports `checks hoisted` and `loops unrolled`.
pub fn version_loops(graph: &mut Graph, report: &mut Report) {
    let Some(mut budget) = growth_budget(graph, report) else { return };
    let Some((nest, mut loops)) = Nest::of(graph) else { return };
    loops.retain(|of| plan(graph, &nest, of).is_some());
    if loops.is_empty() {
        return;
    }
    // Enclosing a loop renames the values that leave it, so the others' plans are made after that.
    for (body, of) in Body::enclose_all(graph, loops.iter()).iter().zip(&loops) {
        let Some(plan) = plan(graph, &nest, of) else { continue };
        let Some(left) = budget.checked_sub(body.size() * plan.copies) else { continue };
        budget = left;
        report.count("checks hoisted", plan.checks.len() as u64);
        report.count("loops unrolled", u64::from(plan.copies > 1));
        for check in &plan.checks {
            report.remark(graph, check.exit.branch, || "a copy of the loop makes this check once, beforehand".into());
        }
        let (entry, position) = (body.entry(graph), graph.position(of.header));
        FastLoop { graph, nest: &nest, of, body, plan: &plan, entry, position, failures: Vec::new() }.build();
    }
    graph.sweep();
}

fn plan(graph: &Graph, nest: &Nest, of: &Loop) -> Option<Plan> {
    let exits = nest.exits(graph, of);
    let counted = Counted::find(graph, nest, of, &exits)?;
    let (trips, is_exact) = counted.trips;
    if trips <= if is_exact { FEW_TRIPS / 4 } else { FEW_TRIPS } {
        return None;
    }
    // Beside a call, a check costs nothing to speak of.
    if nest.control(of).take(MAX_SIZE).any(|node| graph.op(node).is_call()) {
        return None;
    }
    let checks = counted.checks(graph, nest, of, &exits);
    let values = nest.values(graph, of, MAX_SIZE)?;

    let count = |test: fn(Op) -> bool| nest.control(of).filter(|&node| test(graph.op(node))).count();
    let is_straight = count(|op| op.ends_block() || matches!(op, Op::Alloc(_))) == 1 + checks.len();
    let accesses =
        count(Op::is_effect) + values.iter().filter(|&&value| matches!(graph.op(value), Op::Load(_))).count();
    let size = (count(Op::is_effect) + values.len()).saturating_sub(1 + checks.len()).max(1);
    let fitting = (UNROLLED_SIZE / size).clamp(1, MAX_COPIES);
    let copies =
        if is_straight && accesses > 0 && graph.as_const(counted.step).is_some() { 1 << fitting.ilog2() } else { 1 };
    (copies > 1 || !checks.is_empty()).then_some(Plan { counted, checks, copies })
}

struct FastLoop<'a> {
    graph: &'a mut Graph,
    nest: &'a Nest,
    of: &'a Loop,
    body: &'a Body,
    plan: &'a Plan,
    /// The way in. Its control moves down as tests are added.
    entry: Edge,
    position: Position,
    /// The arms in which a test failed.
    failures: Vec<NodeId>,
}

/// How far the tested counter moves from the first iteration to the last.
#[derive(Clone, Copy)]
struct Travel {
    distance: NodeId,
    /// That in iterations, for a constant step.
    steps: Option<NodeId>,
}

impl FastLoop<'_> {
    fn build(mut self) {
        let Plan { counted, checks, copies } = self.plan;
        let start = self.body.value(&self.entry, counted.phi).unwrap_or(counted.phi);
        let travel = self.require_short_run(start);
        checks.iter().for_each(|check| self.require_check(check, travel));

        let mut taken: Vec<NodeId> = checks.iter().map(|check| check.exit.stay).collect();
        let header = self.body.merge(self.graph, std::slice::from_ref(&self.entry));
        let mut edge = header.clone();
        let mut to_original: Vec<Edge> =
            self.failures.iter().map(|&control| Edge { control, ..self.entry.clone() }).collect();
        if *copies > 1 {
            let counter = self.body.value(&header, counted.phi).unwrap_or(counted.phi);
            let [more, done] = self.test_room(header.control, counter, start, travel);
            to_original.push(Edge { control: done, ..header.clone() });
            edge.control = more;
            taken.push(counted.exit.stay);
        }
        for _ in 0..*copies {
            edge = self.body.iterate(self.graph, &edge, &taken);
        }
        Body::join(self.graph, &header, &edge);
        let original = self.body.merge(self.graph, &to_original);
        self.body.set_entry(self.graph, &original);
    }

    /// Tests that the loop runs at least once and under 2^32 times, and that its counter does not wrap.
    fn require_short_run(&mut self, start: NodeId) -> Travel {
        let Counted { offset, step, limit, counts_up, is_inclusive, .. } = self.plan.counted;
        let first = self.with_const(BinaryOp::Add, start, offset);
        let (low, high) = if counts_up { (first, limit) } else { (limit, first) };
        self.require(if is_inclusive { Cond::Sle } else { Cond::Slt }, low, high);
        let gap = self.binary(BinaryOp::Sub, high, low);
        let mut distance = self.with_const(BinaryOp::Add, gap, i64::from(is_inclusive) - 1);
        self.require_below(distance, 1 << 32);

        let stride = self.graph.as_const(step).map(i64::abs);
        if stride != Some(1) || is_inclusive || self.plan.copies > 1 {
            let centred = self.with_const(BinaryOp::Add, limit, 1 << 61);
            self.require_below(centred, 1 << 62);
        }
        let Some(stride) = stride else {
            let less = self.with_const(BinaryOp::Add, step, -1);
            self.require_below(less, 1 << 31);
            return Travel { distance, steps: None };
        };
        let divisor = self.graph.constant(Type::I64, stride);
        let steps = self.add(Op::Divide(DivideOp::UnsignedDiv), Type::I64, &[Graph::ANYWHERE, distance, divisor]);
        distance = self.binary(BinaryOp::Mul, steps, divisor);
        Travel { distance, steps: Some(steps) }
    }

    fn require_check(&mut self, check: &Check, travel: Travel) {
        let Some((_, index, bound)) = staying_test(self.graph, check.exit).filter(|_| check.is_range) else {
            let holds = self.graph.op(check.exit.stay) == Op::Arm(0);
            return self.require_truth(self.graph.input(check.exit.branch, 1), holds);
        };
        self.require_below(bound, 1 << 62);
        check.factors.iter().for_each(|&factor| self.require_below(factor, MAX_FACTOR));
        for travel in [None, Some(travel)] {
            let end = self.index_after(index, travel);
            self.require(Cond::Ult, end, bound);
        }
    }

    /// The value of `index` in the first iteration, or after `travel`. Recurses as deep as a linear index may be.
    fn index_after(&mut self, index: NodeId, travel: Option<Travel>) -> NodeId {
        if !self.nest.varies(self.graph, self.of, index) {
            return index;
        }
        let Some(counter) = self.nest.counter(self.graph, self.of, index) else {
            let operands = [0, 1].map(|side| self.index_after(self.graph.input(index, side), travel));
            return self.add(self.graph.op(index), Type::I64, &operands);
        };
        let moved = match travel {
            None => return counter.start,
            Some(Travel { steps: Some(steps), .. }) => self.binary(BinaryOp::Mul, steps, counter.step),
            Some(Travel { distance, .. }) => distance,
        };
        self.binary(BinaryOp::Add, counter.start, moved)
    }

    /// Branches on whether all the copies will run, from `counter` on.
    fn test_room(&mut self, control: NodeId, counter: NodeId, start: NodeId, travel: Travel) -> [NodeId; 2] {
        let Plan { counted, copies, .. } = self.plan;
        let [counter, start] = [counter, start].map(|value| self.with_const(BinaryOp::Add, value, counted.offset));
        let last = self.binary(if counted.counts_up { BinaryOp::Add } else { BinaryOp::Sub }, start, travel.distance);
        let step = self.graph.as_const(counted.step).unwrap_or(0);
        let last_group = self.with_const(BinaryOp::Add, last, -step * (*copies as i64 - 1));
        let operands = if counted.counts_up { [counter, last_group] } else { [last_group, counter] };
        let has_room = self.add(Op::Compare(Cond::Sle), Type::I8, &operands);
        self.branch(Hint::Unknown, control, has_room)
    }

    fn require_below(&mut self, value: NodeId, bound: i64) {
        let bound = self.graph.constant(Type::I64, bound);
        self.require(Cond::Ult, value, bound);
    }

    fn require(&mut self, cond: Cond, a: NodeId, b: NodeId) {
        let condition = self.add(Op::Compare(cond), Type::I8, &[a, b]);
        self.require_truth(condition, true);
    }

    /// Goes on if `condition` is as wanted, and otherwise to the original loop.
    fn require_truth(&mut self, condition: NodeId, wanted: bool) {
        let arms = self.branch(if wanted { Hint::Likely } else { Hint::Unlikely }, self.entry.control, condition);
        self.entry.control = arms[usize::from(!wanted)];
        self.failures.push(arms[usize::from(wanted)]);
    }

    fn branch(&mut self, hint: Hint, control: NodeId, condition: NodeId) -> [NodeId; 2] {
        let branch = self.add(Op::Branch(hint), Type::Control, &[control, condition]);
        [0, 1].map(|arm| self.add(Op::Arm(arm), Type::Control, &[branch]))
    }

    fn with_const(&mut self, op: BinaryOp, a: NodeId, b: i64) -> NodeId {
        let b = self.graph.constant(Type::I64, b);
        self.binary(op, a, b)
    }

    fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.add(Op::Binary(op), Type::I64, &[a, b])
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.graph.add(op, ty, inputs, self.position)
    }
}
