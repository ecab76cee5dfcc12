//! Loops that count bits, one trip for each.
//!
//! Such a loop is entered with the values of its last trip, which an instruction or two give, and then has nothing to
//! do.

use shoal_ir_graph::analysis::{Exit, Loop, Nest};
use shoal_ir_graph::{BinaryOp, Comparison, Cond, Emit, Graph, Kinds, NodeId, Op, Report, Type, UnaryOp};

/// What each trip does to the word whose bits are counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// `x & (x - 1)`
    ClearLowest,
    /// A shift by one bit.
    Shift(BinaryOp),
}

/// How long the loop goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum While {
    NotZero,
    /// Signed, and the floor is 0 or 1.
    Above(i64),
    Even,
}

struct Plan {
    exit: Exit,
    word: NodeId,
    step: Step,
    test: While,
}

/// Replaces each loop that only counts the set bits of a word, or its leading or trailing zeros, by that count.
/// Reports `loops made bit counts`.
pub fn count_bits(graph: &mut Graph, report: &mut Report) {
    let is_word = |phi: NodeId| graph.phi_values(phi).iter().take(2).any(|&next| step_of(graph, phi, next).is_some());
    if !graph.nodes_of(Kinds::PHI).any(is_word) {
        return;
    }
    let Some(nest) = Nest::of(graph) else { return };
    let mut finished = Vec::new();
    for shape in nest.innermost() {
        let Some(plan) = plan(graph, &shape) else { continue };
        report.remark(graph, shape.header(), || "the loop only counts bits".into());
        report.count("loops made bit counts", 1);
        skip_to_last_trip(graph, &shape, &plan);
        // These two go on for ever with some words, and must still.
        let may_spin =
            plan.test == While::Even || (plan.test, plan.step) == (While::NotZero, Step::Shift(BinaryOp::Sar));
        finished.extend((!may_spin).then_some(plan.exit));
    }
    for exit in &finished {
        graph.fold_branch(exit.branch, u32::from(matches!(graph.op(exit.leave), Op::Arm(1))));
    }
    if !finished.is_empty() {
        graph.sweep();
    }
}

fn step_of(graph: &Graph, word: NodeId, next: NodeId) -> Option<Step> {
    let Op::Binary(op) = graph.op(next) else { return None };
    let [a, b] = graph.pair(next);
    let is_one_less = |value: NodeId| graph.as_offset(value) == Some((word, -1));
    match op {
        BinaryOp::And if a == word && is_one_less(b) || b == word && is_one_less(a) => Some(Step::ClearLowest),
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Sar if a == word && graph.as_const(b) == Some(1) => {
            Some(Step::Shift(op))
        }
        _ => None,
    }
}

fn plan(graph: &Graph, shape: &Loop<'_>) -> Option<Plan> {
    let exit = shape.exits(graph).next()?;
    let is_bare = shape.control().eq([shape.header(), exit.branch, exit.stay]);
    if !is_bare || shape.control().any(|point| graph.faulting_loads(point).next().is_some()) {
        return None;
    }
    let Comparison { cond, left, right, .. } = graph.comparison_in(exit.stay)?;
    let (word, test) = match (cond, graph.as_const(left), graph.as_const(right)) {
        (Cond::Ne, None, Some(0)) => (left, While::NotZero),
        (Cond::Ne | Cond::Ult, Some(0), None) => (right, While::NotZero),
        (Cond::Slt, Some(floor @ (0 | 1)), None) => (right, While::Above(floor)),
        (Cond::Eq, None, Some(0)) => (low_bit_of(graph, left)?, While::Even),
        (Cond::Eq, Some(0), None) => (low_bit_of(graph, right)?, While::Even),
        _ => return None,
    };
    let next = |phi: NodeId| shape.next_values(graph, phi).next();
    let step = step_of(graph, word, next(Some(word).filter(|&word| graph.is_phi_of(word, shape.header()))?)?)?;
    let shifts_right = matches!(step, Step::Shift(BinaryOp::Shr | BinaryOp::Sar));
    let is_known = shifts_right || test == While::NotZero || (step, test) == (Step::ClearLowest, While::Above(0));
    let sees_every_bit = shifts_right && matches!(test, While::NotZero | While::Above(0));
    let follows = |phi: NodeId| {
        let adds_low_bit = |[a, b]: [NodeId; 2]| a == phi && low_bit_of(graph, b) == Some(word);
        let sum = next(phi).and_then(|next| graph.as_binary(next, BinaryOp::Add)).filter(|_| sees_every_bit);
        phi == word
            || shape.counter(graph, phi).is_some()
            || sum.is_some_and(|[a, b]| adds_low_bit([a, b]) || adds_low_bit([b, a]))
    };
    (is_known && graph.phis(shape.header()).all(follows)).then_some(Plan { exit, word, step, test })
}

fn low_bit_of(graph: &Graph, value: NodeId) -> Option<NodeId> {
    graph.as_binary_const(value, BinaryOp::And).filter(|&(_, mask)| mask == 1).map(|(word, _)| word)
}

fn skip_to_last_trip(graph: &mut Graph, shape: &Loop<'_>, plan: &Plan) {
    let start = |graph: &Graph, phi: NodeId| graph.phi_values(phi)[shape.entry()];
    let (first, ty) = (start(graph, plan.word), graph.ty(plan.word));
    let Course { counted, trips, last } = course(&mut graph.at(plan.exit.branch), plan, first);
    for phi in graph.phis(shape.header()).collect::<Vec<NodeId>>() {
        let (counter, start) = (shape.counter(graph, phi), start(graph, phi));
        let mut emit = graph.at(phi);
        let value = match counter {
            _ if phi == plan.word => last,
            Some(counter) => counter.emit_after(&mut emit, trips),
            None => {
                let ones = emit.unary(UnaryOp::Popcount, ty, counted);
                emit.binary(BinaryOp::Add, start, ones)
            }
        };
        graph.set_phi_value(phi, shape.entry(), value);
    }
}

/// What becomes of the word.
struct Course {
    /// The bits that the trips go through.
    counted: NodeId,
    /// How many trips that takes, as an `i64`.
    trips: NodeId,
    last: NodeId,
}

fn course(emit: &mut impl Emit, plan: &Plan, first: NodeId) -> Course {
    let ty = emit.graph().ty(first);
    let floor = if let While::Above(floor) = plan.test { floor } else { 0 };
    let (mut counted, mut last) = (first, emit.constant(ty, floor));
    if plan.test != While::Even && (plan.test != While::NotZero || plan.step == Step::Shift(BinaryOp::Sar)) {
        let is_above = emit.compare(Cond::Slt, last, first);
        (counted, last) = (emit.select(is_above, first, last), emit.select(is_above, last, first));
    }
    let trips = match (plan.step, plan.test) {
        (Step::ClearLowest, _) => emit.unary(UnaryOp::Popcount, ty, counted),
        (Step::Shift(shift), While::Even) => {
            let zeros = emit.unary(UnaryOp::Ctz, ty, counted);
            last = emit.binary(shift, first, zeros);
            zeros
        }
        (Step::Shift(shift), _) => {
            let zeros = emit.unary(if shift == BinaryOp::Shl { UnaryOp::Ctz } else { UnaryOp::Clz }, ty, counted);
            let width = emit.constant(ty, i64::from(ty.bits()) - floor);
            emit.binary(BinaryOp::Sub, width, zeros)
        }
    };
    Course { counted, trips: emit.resize(UnaryOp::Zext, Type::I64, trips), last }
}
