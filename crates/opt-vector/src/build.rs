//! The tests and loops that go before the original loop.

use shoal_ir_graph::analysis::{Extent, Loop, Trips};
use shoal_ir_graph::{BinaryOp, Cond, Emit, Graph, Hint, NodeId, Op, Reading, Type};

use crate::expression::Expression;
use crate::plan::Plan;
use crate::refusal::Refusal;
use crate::widen::Widener;

/// No loop that is longer would end, and with this nothing that is computed from its count wraps.
const MAX_TRIPS: i64 = 1 << 56;

/// A way on towards the original loop.
#[derive(Clone)]
struct Edge {
    control: NodeId,
    /// How many trips are made, and then the value of each accumulation.
    values: Vec<NodeId>,
}

/// What the vector loops share.
struct Setting<'a> {
    plan: &'a Plan,
    firsts: Vec<NodeId>,
    passes: NodeId,
    /// A condition that the last loop may make trips again, if it ever may.
    may_repeat: Option<NodeId>,
}

/// Adds the vector loops of `plan`. If it cannot, it leaves only unused nodes.
pub(crate) fn build(graph: &mut Graph, shape: &Loop<'_>, plan: &Plan) -> Result<(), Refusal> {
    let (header, branch) = (shape.header(), plan.counted.exit.branch);
    let (entry, last_lanes) = (graph.input(header, shape.entry()), plan.stages[plan.stages.len() - 1]);
    let starts = plan.accumulations.iter().map(|each| graph.phi_values(each.phi)[shape.entry()]);
    let mut edge = Edge { control: entry, values: [Graph::START].into_iter().chain(starts).collect() };
    edge.values[0] = graph.constant(Type::I64, 0);

    let (firsts, passes, conditions) = emit_conditions(graph, shape, plan).ok_or(Refusal::Uncounted)?;
    let mut refused = Vec::new();
    pass_tests(graph, branch, &mut edge, &conditions, &mut refused);
    let mut emit = graph.at(branch);
    let tests = plan.dependences.emit_tests(&mut emit, &plan.accesses, &firsts, [edge.control, passes], plan.stages[0]);
    let always = emit.constant(Type::I8, 1);
    let leaves_a_rest = emit.graph().as_const(passes).is_none_or(|passes| passes % i64::from(last_lanes) != 0);
    let may_repeat = (leaves_a_rest && plan.may_repeat_trips(last_lanes))
        .then(|| tests.for_repeats.iter().fold(always, |all, &test| emit.binary(BinaryOp::And, all, test)));
    pass_tests(graph, branch, &mut edge, &tests.for_lanes, &mut refused);

    // A short loop must not seem rare, so this test has no hint.
    let mut emit = graph.at(branch);
    let least = emit.constant(Type::I64, last_lanes.into());
    let is_long = emit.compare(Cond::Sle, least, passes);
    let [long, short] = emit.branch(Hint::Unknown, edge.control, is_long);
    refused.push(Edge { control: short, ..edge.clone() });
    edge.control = long;

    let setting = Setting { plan, firsts, passes, may_repeat };
    for &lanes in &plan.stages {
        edge = setting.add_loop(graph, &edge, lanes);
    }
    refused.push(edge);
    let merged = merge(graph, branch, &refused);
    graph.set_input(header, shape.entry(), merged.control);
    for (phi, counter) in &plan.counters {
        let value = counter.emit_after(&mut graph.at(*phi), merged.values[0]);
        graph.set_phi_value(*phi, shape.entry(), value);
    }
    for (each, &value) in plan.accumulations.iter().zip(&merged.values[1..]) {
        graph.set_phi_value(each.phi, shape.entry(), value);
    }
    graph.set_op(branch, Op::Branch(Hint::Even));
    Ok(())
}

/// The first address of each stream, the number of whole trips, and the conditions that these and all guesses are right.
fn emit_conditions(graph: &mut Graph, shape: &Loop<'_>, plan: &Plan) -> Option<(Vec<NodeId>, NodeId, Vec<NodeId>)> {
    let mut trips = plan.counted.emit(&mut graph.at(plan.counted.exit.branch))?;
    let mut conditions = emit_guesses(graph, shape, plan, &mut trips)?;
    let mut emit = graph.at(plan.counted.exit.branch);
    let firsts =
        plan.accesses.streams.iter().map(|stream| stream.emit_first(&mut emit, &mut trips)).collect::<Option<_>>()?;
    let counts_narrowly = plan.accumulations.iter().any(|each| plan.counts_in_narrow_lanes(each));
    conditions.push(emit.compare_const(Cond::Ult, trips.passes(), if counts_narrowly { 1 << 32 } else { MAX_TRIPS }));
    Some((firsts, trips.passes(), [&[trips.is_reached()], trips.conditions(), &conditions].concat()))
}

fn emit_guesses(graph: &mut Graph, shape: &Loop<'_>, plan: &Plan, trips: &mut Trips) -> Option<Vec<NodeId>> {
    let mut conditions = Vec::new();
    for guess in plan.expressions.guesses.iter().map(|&id| &plan.expressions[id]) {
        let ends = match guess.expression {
            Expression::Counter(index) => {
                let counter = shape.progression(graph, plan.counters[index].0)?;
                trips.span(&mut graph.at(guess.origin), &counter, Reading::Signed, Extent::Passing)?.to_vec()
            }
            Expression::Invariant(node) => vec![node],
            _ => return None,
        };
        let (mut emit, stamp) = (graph.at(plan.counted.exit.branch), guess.stamp);
        for end in ends {
            let above_least = emit.binary_const(BinaryOp::Sub, end, stamp.min());
            conditions.push(emit.compare_const(Cond::Ule, above_least, stamp.max() - stamp.min()));
        }
    }
    Some(conditions)
}

/// Takes `edge` past tests of `conditions`, and adds the ways on for when one fails.
fn pass_tests(graph: &mut Graph, origin: NodeId, edge: &mut Edge, conditions: &[NodeId], refused: &mut Vec<Edge>) {
    for &condition in conditions {
        if graph.as_const(condition).is_none_or(|bits| bits == 0) {
            let [holds, fails] = graph.at(origin).branch(Hint::Likely, edge.control, condition);
            refused.push(Edge { control: fails, ..edge.clone() });
            edge.control = holds;
        }
    }
}

fn merge(graph: &mut Graph, origin: NodeId, edges: &[Edge]) -> Edge {
    let mut emit = graph.at(origin);
    let control = emit.control(Op::Region, &edges.iter().map(|edge| edge.control).collect::<Vec<_>>());
    let mut phi = |index: usize| {
        let values: Vec<NodeId> = edges.iter().map(|edge| edge.values[index]).collect();
        let ty = emit.graph().ty(values[0]);
        emit.phi(ty, control, &values)
    };
    Edge { control, values: (0..edges[0].values.len()).map(&mut phi).collect() }
}

impl Setting<'_> {
    /// Adds a loop that makes `lanes` trips at a time, while there are that many.
    ///
    /// The last may instead go on to the end, with a final vector that overlaps the one before.
    fn add_loop(&self, graph: &mut Graph, before: &Edge, lanes: u32) -> Edge {
        let (plan, origin) = (self.plan, self.plan.counted.exit.branch);
        let is_last = plan.stages.last() == Some(&lanes);
        let may_repeat = self.may_repeat.filter(|_| is_last);
        let mut emit = graph.at(origin);
        let last_start = emit.binary_const(BinaryOp::Sub, self.passes, lanes.into());
        let past_starts = emit.binary_const(BinaryOp::Add, last_start, 1);
        let stop = may_repeat.map_or(past_starts, |may_repeat| emit.select(may_repeat, self.passes, past_starts));
        let has_work = emit.compare(Cond::Slt, before.values[0], stop);
        let [enter, skip] = emit.branch(Hint::Unknown, before.control, has_work);

        let header = emit.control(Op::Region, &[enter]);
        let made = emit.phi(Type::I64, header, &[before.values[0]]);
        let trip = if may_repeat.is_some() { lesser(&mut emit, made, last_start) } else { made };
        let mut body = Widener::new(graph, plan, lanes, &self.firsts, [header, trip]);
        body.make_accesses();
        let totals: Vec<_> = plan.accumulations.iter().map(|each| body.accumulate(each, header)).collect();
        let end = body.control;

        let mut emit = graph.at(origin);
        let next = emit.binary_const(BinaryOp::Add, made, lanes.into());
        let goes_on = emit.compare(Cond::Slt, next, stop);
        let [again, done] = emit.branch(Hint::Unknown, end, goes_on);
        let mut after = Edge {
            control: done,
            values: vec![if may_repeat.is_some() { lesser(&mut emit, next, self.passes) } else { next }],
        };
        graph.push_input(header, again);
        graph.push_input(made, next);
        for ((each, totals), &value) in plan.accumulations.iter().zip(totals).zip(&before.values[1..]) {
            after.values.push(totals.finish(graph, plan, each, value));
        }
        merge(graph, origin, &[Edge { control: skip, ..before.clone() }, after])
    }
}

fn lesser(emit: &mut impl Emit, a: NodeId, b: NodeId) -> NodeId {
    let is_less = emit.compare(Cond::Slt, a, b);
    emit.select(is_less, a, b)
}
