//! Unrolling: a small counted loop makes most of its trips several at a time.
//!
//! ```text
//! while k more trips will pass the test: k trips, without the test
//! the original loop, from where that left off
//! ```

use shoal_ir_graph::analysis::{Counted, Loop, Progression};
use shoal_ir_graph::{BinaryOp, Cond, Emit, Graph, Hint, NodeId, Op, Report, Type, UnaryOp};

use crate::body::{Body, Edge, Reach, copy_loops, repays_a_copy, values};

/// The most operations that an unrolled loop may have, and the most copies of its body.
const UNROLLED_SIZE: usize = 32;
const MAX_COPIES: usize = 8;

struct Plan {
    counted: Counted,
    /// The counter that the test is of. No two trips find the same value in it.
    phi: NodeId,
    counter: Progression,
    /// A power of two.
    copies: usize,
}

/// Unrolls each small counted loop that touches memory and has no other branch. Reports `loops unrolled`.
pub fn unroll_loops(graph: &mut Graph, report: &mut Report) {
    copy_loops(
        graph,
        report,
        Reach::Innermost,
        plan,
        |plan| plan.copies,
        |graph, report, body, plan| {
            if add_unrolled_loop(graph, body, &plan).is_some() {
                report.count("loops unrolled", 1);
                report.remark(graph, body.header(), || {
                    format!("a copy of the loop makes {} trips at a time", plan.copies)
                });
            }
        },
    );
}

fn plan(graph: &Graph, shape: &Loop<'_>) -> Option<Plan> {
    let count = |is_kind: fn(Op) -> bool| shape.control().filter(|&node| is_kind(graph.op(node))).count();
    let stores = count(|op| matches!(op, Op::Store(_)));
    let stores_vector = |node: NodeId| graph.as_place(node).is_some_and(|place| place.ty.is_vector());
    let is_straight = count(Op::ends_block) == 1 && count(Op::is_effect) == stores;
    let counted = is_straight.then(|| shape.counted(graph))?.filter(|counted| repays_a_copy(graph, counted))?;
    let values = values(graph, shape, UNROLLED_SIZE)?;

    // Whoever made a loop of vectors has chosen how much a trip does.
    if values.iter().any(|&value| graph.ty(value).is_vector()) || shape.control().any(stores_vector) {
        return None;
    }
    let touches_memory = stores > 0 || values.iter().any(|&value| matches!(graph.op(value), Op::Load(_)));
    // The comparison is not copied.
    let size = (stores + values.len()).saturating_sub(1).max(1);
    let copies = 1 << (UNROLLED_SIZE / size).clamp(1, MAX_COPIES).ilog2();
    let phi = counted.value.sole_counter().filter(|_| touches_memory && copies > 1)?;
    Some(Plan { counter: shape.progression(graph, phi)?, counted, phi, copies })
}

fn add_unrolled_loop(graph: &mut Graph, body: &Body, plan: &Plan) -> Option<()> {
    let mut emit = graph.at(body.header());
    let trips = plan.counted.emit(&mut emit)?;
    let whole_groups = emit.binary_const(BinaryOp::And, trips.passes(), -(plan.copies as i64));
    let end = plan.counter.emit_at(&mut emit, whole_groups);

    let (entry, mut to_original) = body.enter_if(graph, &[&[trips.is_reached()], trips.conditions()].concat());
    let header = body.merge(graph, &[entry]);
    let mut counter = body.value(&header, plan.phi);
    let mut emit = graph.at(body.header());
    if emit.graph().ty(counter) == Type::Ptr {
        counter = emit.unary(UnaryOp::PtrToInt, Type::I64, counter);
    }
    let goes_on = emit.compare(Cond::Ne, counter, end);
    let [more, done] = emit.branch(Hint::Unknown, header.control, goes_on);

    let mut edge = Edge { control: more, ..header.clone() };
    for _ in 0..plan.copies {
        (edge, _) = body.copy_trip(graph, &edge, &[plan.counted.exit.stay]);
    }
    Body::join(graph, &header, &edge);
    to_original.push(Edge { control: done, ..header });
    body.set_entries(graph, &to_original);
    Some(())
}
