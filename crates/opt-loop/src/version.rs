//! Versioning: a loop gets a copy without its checks.
//!
//! ```text
//! if every check holds in the first trip and in the last, and nothing wraps between them:
//!     the loop without those checks
//! else:
//!     the original loop, which fails where it always did
//! ```
//!
//! To the loop around, those tests are checks in turn, so they can leave a whole nest.

use shoal_ir_graph::analysis::{Counted, Extent, Loop, Progression, Reading, Trips};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, BlockId, Comparison, Cond, Emit, Graph, NodeId, Op, Report, Type};

use crate::body::{Body, MAX_SIZE, Reach, all_control, copy_loops, ends, repays_a_copy, values};

/// How many levels of a nest a test may leave, and the most nodes that a nest may have, its copied loops included.
const MAX_LEVELS: usize = 3;
const MAX_NEST_SIZE: usize = 2 * MAX_SIZE;
/// How many operations deep a condition is searched for a load.
const CONDITION_DEPTH: u32 = 4;

struct Plan {
    /// Without a count, only invariant checks can go.
    counted: Option<Counted>,
    checks: Vec<Check>,
    /// Whether the tests before the loop should pass in every trip of the loop around it.
    is_steady: bool,
    /// Whether to pay a division for the last trip's own values. Where the step is no constant, a span reaches up to a
    /// step further, which is just what the inner loop of a blocked nest goes through.
    is_exact: bool,
}

/// A branch with an unlikely arm, of which it can be known beforehand that it is never taken.
struct Check {
    stay: NodeId,
    /// Without one, the whole condition is invariant.
    range: Option<Range>,
}

/// An ordering of two values, of which one or both are progressions.
struct Range {
    sides: Sides,
    cond: Cond,
    reading: Reading,
    extent: Extent,
}

enum Sides {
    Below(Progression, NodeId),
    Above(NodeId, Progression),
    /// Both have the same step.
    Abreast(Progression, Progression),
}

/// The tests that the last round put before loops, each with [`Plan::is_steady`].
type Tests = HashMap<NodeId, bool>;

/// Gives each loop with checks a copy without them, entered if tests beforehand show that all will pass.
/// Reports `checks hoisted`, and `tests hoisted from nests`.
pub fn hoist_checks(graph: &mut Graph, report: &mut Report) {
    let mut tests = Tests::default();
    for level in 0..MAX_LEVELS {
        let inner_tests = std::mem::take(&mut tests);
        let apply = |graph: &mut Graph, report: &mut Report, body: &Body, plan: Plan| {
            let Some(conditions) = conditions(&mut graph.at(body.header()), &plan) else { return };
            for branch in plan.checks.iter().map(|check| graph.test_of(check.stay)) {
                let is_test = inner_tests.contains_key(&branch);
                report.count(if is_test { "tests hoisted from nests" } else { "checks hoisted" }, 1);
                report.remark(graph, branch, || "a copy of the loop makes this check once, beforehand".into());
            }
            tests.extend(add_fast_loop(graph, body, &plan, &conditions).into_iter().map(|test| (test, plan.is_steady)));
        };
        let reach = if level == 0 { Reach::Innermost } else { Reach::Nests };
        copy_loops(graph, report, reach, |graph, shape| plan(graph, shape, &inner_tests), |_| 1, apply);
        if tests.is_empty() {
            return;
        }
    }
}

pub(crate) fn would_hoist(graph: &Graph, shape: &Loop<'_>) -> bool {
    plan(graph, shape, &Tests::default()).is_some()
}

fn plan(graph: &Graph, shape: &Loop<'_>, inner_tests: &Tests) -> Option<Plan> {
    let cfg = shape.nest().cfg();
    let is_test = |stay: NodeId| inner_tests.contains_key(&graph.test_of(stay));
    let arms: Vec<NodeId> =
        shape.blocks().iter().filter_map(|&block| likely_arm(graph, shape, block, inner_tests)).collect();
    if arms.is_empty() || !inner_tests.is_empty() && !arms.iter().copied().any(is_test) {
        return None;
    }
    let limit = if inner_tests.is_empty() { MAX_SIZE } else { MAX_NEST_SIZE };
    // Beside a call, a check costs nothing to speak of.
    let is_call = |&node: &NodeId| graph.op(node).is_call() && access(graph, shape, cfg.block_of(node)) != Access::Rare;
    let counted = shape.counted(graph);
    if all_control(shape, limit)?.iter().any(is_call)
        || counted.as_ref().is_some_and(|counted| !repays_a_copy(graph, counted))
    {
        return None;
    }

    let mut is_steady = counted.as_ref().is_some_and(|counted| has_steady_count(graph, shape, counted));
    let mut checks = Vec::new();
    for stay in arms.into_iter().filter(|&stay| counted.as_ref().is_none_or(|counted| counted.exit.stay != stay)) {
        let branch = graph.test_of(stay);
        let access = access(graph, shape, cfg.block_of(branch));
        if access != Access::Rare && !shape.varies(graph, graph.tested(branch)) {
            checks.push(Check { stay, range: None });
        } else if let Some(counted) = &counted
            && access <= Access::ByData
            && inner_tests.get(&branch) != Some(&false)
            && let Some(range) = range(graph, shape, counted, stay)
        {
            is_steady &= access == Access::Always;
            checks.push(Check { stay, range: Some(range) });
        }
    }
    let pays = checks.iter().any(|check| inner_tests.is_empty() || is_test(check.stay));
    let is_exact =
        !inner_tests.is_empty() && counted.as_ref().is_some_and(|counted| counted.value.step().as_constant().is_none());
    (pays && values(graph, shape, limit).is_some()).then_some(Plan { counted, checks, is_steady, is_exact })
}

/// The arm in which the branch that ends `block` passes, if it is a check or one of `inner_tests`.
fn likely_arm(graph: &Graph, shape: &Loop<'_>, block: BlockId, inner_tests: &Tests) -> Option<NodeId> {
    let cfg = shape.nest().cfg();
    let (Op::Branch(_), &[first, second]) = (graph.op(cfg.tail(block)), cfg.successors(block)) else { return None };
    let (stay, fail) =
        [(first, second), (second, first)].into_iter().find(|&(_, fail)| cfg.is_unlikely(graph, block, fail))?;
    let is_check = !shape.contains(cfg.head(fail)) || inner_tests.contains_key(&cfg.tail(block));
    (is_check && shape.contains(cfg.head(stay))).then(|| cfg.head(stay))
}

/// What decides whether a trip comes to a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Always,
    /// Invariants, and what the trip loads.
    ByData,
    /// Anything else, such as `i > 0`, which may be just what keeps an index in range.
    ByPosition,
    /// It lies against a hint.
    Rare,
}

fn access(graph: &Graph, shape: &Loop<'_>, block: BlockId) -> Access {
    let cfg = shape.nest().cfg();
    let above = std::iter::successors(Some(block), |&block| cfg.dominators().parent(block));
    let on_the_way = above.take_while(|&block| cfg.head(block) != shape.header());
    let through = |arm: BlockId| match (graph.op(cfg.head(arm)), cfg.predecessors(arm)) {
        (Op::Arm(_), &[test]) if !shape.always_runs(cfg.head(arm)) => {
            let (tested, is_unlikely) = (graph.tested(cfg.tail(test)), |next| cfg.is_unlikely(graph, test, next));
            match cfg.successors(test) {
                _ if is_unlikely(arm) => Access::Rare,
                &[first, second] if is_unlikely(first) || is_unlikely(second) => Access::Always,
                _ if !shape.varies(graph, tested) || reads_memory(graph, shape, tested, CONDITION_DEPTH) => {
                    Access::ByData
                }
                _ => Access::ByPosition,
            }
        }
        _ => Access::Always,
    };
    on_the_way.map(through).max().unwrap_or(Access::Always)
}

fn reads_memory(graph: &Graph, shape: &Loop<'_>, value: NodeId, depth: u32) -> bool {
    let through_operands =
        || graph.operands(value).iter().any(|&operand| reads_memory(graph, shape, operand, depth - 1));
    match graph.as_load(value) {
        Some(load) => load.place.index.is_some_and(|index| shape.varies(graph, index)),
        None => depth > 0 && graph.op(value).may_reorder() && through_operands(),
    }
}

/// Whether the loop makes the same number of trips in each trip of the one around it. If it made none in some, the
/// tests would fail in those.
fn has_steady_count(graph: &Graph, shape: &Loop<'_>, counted: &Counted) -> bool {
    let (nest, loops) = (shape.nest(), shape.nest().cfg().loops());
    let around = loops.innermost(shape.blocks()[0]).and_then(|id| nest.headed_by(loops.header(loops.parent(id)?)));
    let (Some(around), Some([start, limit])) = (around, ends(graph, shape, counted)) else { return false };
    let distance = around.linear(graph, limit).minus(&around.linear(graph, start));
    distance.is_some_and(|distance| distance.terms().iter().all(|term| !around.varies(graph, term.node)))
}

fn range(graph: &Graph, shape: &Loop<'_>, counted: &Counted, stay: NodeId) -> Option<Range> {
    let Comparison { cond, left, right, .. } = graph.comparison_in(stay)?;
    let reading = Reading::of(cond).filter(|_| graph.ty(left).is_int())?;
    let sides = match shape.varying_and_bound(graph, left, right) {
        Some((index, bound, true)) => Sides::Below(shape.progression(graph, index)?, bound),
        Some((index, bound, false)) => Sides::Above(bound, shape.progression(graph, index)?),
        None => {
            let (left, right) = (shape.progression(graph, left)?, shape.progression(graph, right)?);
            (left.step() == right.step()).then_some(Sides::Abreast(left, right))?
        }
    };
    let follows_count = shape.nest().cfg().dominates(counted.exit.stay, graph.test_of(stay));
    Some(Range { sides, cond, reading, extent: if follows_count { Extent::Passing } else { Extent::All } })
}

/// What must hold before the loop for none of the checks to fail, unless that can never be.
fn conditions(emit: &mut impl Emit, plan: &Plan) -> Option<Vec<NodeId>> {
    let mut trips = match &plan.counted {
        Some(counted) if plan.checks.iter().any(|check| check.range.is_some()) => Some(counted.emit(emit)?),
        _ => None,
    };
    let mut verdicts = Vec::new();
    for check in &plan.checks {
        let Some(range) = &check.range else {
            verdicts.push(condition_of(emit, check.stay));
            continue;
        };
        let trips = trips.as_mut()?;
        match verdict(emit, trips, range)? {
            _ if plan.is_exact => verdicts.extend(verdicts_at_ends(emit, trips, range)),
            by_span => verdicts.push(by_span),
        }
    }
    let mut all = trips.map(|trips| [&[trips.is_reached()], trips.conditions()].concat()).unwrap_or_default();
    all.extend(verdicts);
    all.iter().all(|&condition| emit.graph().as_const(condition) != Some(0)).then_some(all)
}

fn condition_of(emit: &mut impl Emit, arm: NodeId) -> NodeId {
    let graph = emit.graph();
    let condition = graph.tested(graph.test_of(arm));
    if matches!(graph.op(arm), Op::Arm(0)) { condition } else { emit.compare_const(Cond::Eq, condition, 0) }
}

/// The condition that the ordering holds where its sides are nearest.
fn verdict(emit: &mut impl Emit, trips: &mut Trips, range: &Range) -> Option<NodeId> {
    let mut span = |side: &Progression| trips.span(emit, side, range.reading, range.extent);
    let (left, right) = match &range.sides {
        Sides::Below(index, bound) => (span(index)?[1], *bound),
        Sides::Above(bound, index) => (*bound, span(index)?[0]),
        // Neither wraps, so they stay equally far apart.
        Sides::Abreast(left, right) => (span(left)?[0], span(right)?[0]),
    };
    Some(emit.compare(range.cond, left, right))
}

/// The conditions that the ordering holds in the first trip and in the last. With those that [`verdict`] has added to
/// `trips`, it then holds in all.
fn verdicts_at_ends(emit: &mut impl Emit, trips: &Trips, range: &Range) -> [NodeId; 2] {
    let last = emit.binary_const(BinaryOp::Sub, trips.passes(), (range.extent == Extent::Passing).into());
    [emit.constant(Type::I64, 0), last].map(|trip| {
        let (left, right) = match &range.sides {
            Sides::Below(index, bound) => (index.emit_at(emit, trip), *bound),
            Sides::Above(bound, index) => (*bound, index.emit_at(emit, trip)),
            Sides::Abreast(left, right) => (left.emit_at(emit, trip), right.emit_at(emit, trip)),
        };
        emit.compare(range.cond, left, right)
    })
}

/// Returns the branches that test `conditions`.
fn add_fast_loop(graph: &mut Graph, body: &Body, plan: &Plan, conditions: &[NodeId]) -> Vec<NodeId> {
    let (entry, refused) = body.enter_if(graph, conditions);
    let header = body.merge(graph, &[entry]);
    let (latch, names) = body.copy_trip(graph, &header, &[]);
    Body::join(graph, &header, &latch);
    for check in &plan.checks {
        graph.fold_branch(names[&graph.test_of(check.stay)], u32::from(matches!(graph.op(check.stay), Op::Arm(1))));
    }
    body.set_entries(graph, &refused);
    refused.iter().map(|edge| graph.test_of(edge.control)).collect()
}
