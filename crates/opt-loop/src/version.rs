//! Versioning: a counted loop gets a copy without its checks.
//!
//! ```text
//! if every check holds in the first trip and in the last, and nothing wraps between them:
//!     the loop without those checks
//! else:
//!     the original loop, which fails where it always did
//! ```

use shoal_ir_graph::analysis::{Counted, Exit, Extent, Loop, Progression, Reading, Trips};
use shoal_ir_graph::{Comparison, Cond, Emit, Graph, NodeId, Op, Report};

use crate::body::{Body, MAX_SIZE, copy_loops, repays_a_copy, values};

struct Plan {
    counted: Counted,
    checks: Vec<Check>,
}

/// An unlikely exit of which it can be known beforehand that it is never taken.
struct Check {
    exit: Exit,
    /// Without one, the whole condition is invariant.
    range: Option<Range>,
}

/// A progression that must stay on one side of an invariant.
struct Range {
    index: Progression,
    bound: NodeId,
    cond: Cond,
    reading: Reading,
    is_upper_bound: bool,
    extent: Extent,
}

/// Gives each counted loop with checks a copy without them, entered if tests beforehand show that all will pass.
/// Reports `checks hoisted`.
pub fn hoist_checks(graph: &mut Graph, report: &mut Report) {
    copy_loops(
        graph,
        report,
        plan,
        |_| 1,
        |graph, report, body, plan| {
            let Some(conditions) = conditions(&mut graph.at(body.header()), &plan) else { return };
            report.count("checks hoisted", plan.checks.len() as u64);
            for check in &plan.checks {
                report
                    .remark(graph, check.exit.branch, || "a copy of the loop makes this check once, beforehand".into());
            }
            add_fast_loop(graph, body, &plan, &conditions);
        },
    );
}

fn plan(graph: &Graph, shape: &Loop<'_>) -> Option<Plan> {
    // Beside a call, a check costs nothing to speak of.
    if !shape.exits(graph).any(|exit| exit.is_unlikely) || shape.control().any(|node| graph.op(node).is_call()) {
        return None;
    }
    let counted = shape.counted(graph).filter(|counted| repays_a_copy(graph, counted))?;
    values(graph, shape, MAX_SIZE)?;
    let unlikely = shape.exits(graph).filter(|exit| exit.is_unlikely && *exit != counted.exit);
    let checks: Vec<Check> = unlikely.filter_map(|exit| check(graph, shape, &counted, exit)).collect();
    (!checks.is_empty()).then_some(Plan { counted, checks })
}

fn check(graph: &Graph, shape: &Loop<'_>, counted: &Counted, exit: Exit) -> Option<Check> {
    if !shape.varies(graph, graph.tested(exit.branch)) {
        return Some(Check { exit, range: None });
    }
    let Comparison { cond, left, right, .. } = graph.comparison_in(exit.stay)?;
    let reading = Reading::of(cond)?;
    let (index, bound, is_upper_bound) = shape.varying_and_bound(graph, left, right)?;
    let index = shape.progression(graph, index).filter(|_| graph.ty(index).is_int())?;
    let follows_count = shape.nest().cfg().dominates(counted.exit.stay, exit.branch);
    let extent = if follows_count { Extent::Passing } else { Extent::All };
    Some(Check { exit, range: Some(Range { index, bound, cond, reading, is_upper_bound, extent }) })
}

/// What must hold before the loop for none of the checks to fail, unless that can never be.
fn conditions(emit: &mut impl Emit, plan: &Plan) -> Option<Vec<NodeId>> {
    let mut trips = plan.counted.emit(emit)?;
    let verdicts: Vec<NodeId> =
        plan.checks.iter().map(|check| verdict(emit, &mut trips, check)).collect::<Option<_>>()?;
    let all = [&[trips.is_reached()], trips.conditions(), &verdicts].concat();
    all.iter().all(|&condition| emit.graph().as_const(condition) != Some(0)).then_some(all)
}

/// The condition that `check` passes at the end of its range that is nearer to its bound.
fn verdict(emit: &mut impl Emit, trips: &mut Trips, check: &Check) -> Option<NodeId> {
    let Some(range) = &check.range else {
        let condition = emit.graph().tested(check.exit.branch);
        let stays_if_true = emit.graph().op(check.exit.stay) == Op::Arm(0);
        return Some(if stays_if_true { condition } else { emit.compare_const(Cond::Eq, condition, 0) });
    };
    let [least, greatest] = trips.span(emit, &range.index, range.reading, range.extent)?;
    let (left, right) = if range.is_upper_bound { (greatest, range.bound) } else { (range.bound, least) };
    Some(emit.compare(range.cond, left, right))
}

fn add_fast_loop(graph: &mut Graph, body: &Body, plan: &Plan, conditions: &[NodeId]) {
    let (entry, refused) = body.enter_if(graph, conditions);
    let passed: Vec<NodeId> = plan.checks.iter().map(|check| check.exit.stay).collect();
    let header = body.merge(graph, &[entry]);
    let latch = body.iterate(graph, &header, &passed);
    Body::join(graph, &header, &latch);
    body.set_entries(graph, &refused);
}
