//! Loops that fill or copy an array.
//!
//! ```text
//! if the loop is long, and a copy reads nothing that it has written: one fill or copy for all its whole trips
//! the original loop, from where that left off
//! ```

use shoal_ir_graph::analysis::{Counted, Counter, Extent, Loop, Progression, Reading, Trips};
use shoal_ir_graph::{BinaryOp, Cond, Emit, Graph, Hint, NodeId, Op, Place, Report, Type};

use crate::body::{Body, Edge, Reach, copy_loops};

/// Fewer trips are quicker than a call of the C library.
const LEAST_TRIPS: u64 = 32;

struct Plan {
    counted: Counted,
    counters: Vec<(NodeId, Counter)>,
    store: NodeId,
    destination: Run,
    source: Source,
}

enum Source {
    /// The low byte of this value.
    Byte(NodeId),
    Run(Run),
}

/// An access that goes to the next element, or the one before, in each trip.
struct Run {
    place: Place,
    motion: Motion,
    rises: bool,
}

enum Motion {
    Index(Progression),
    Base(Counter),
}

/// Has each long counted loop that only stores one byte over an array, or copies an array, do so in one operation.
/// Reports `loops made fills` and `loops made copies`.
pub fn fill_and_copy(graph: &mut Graph, report: &mut Report) {
    let apply = |graph: &mut Graph, report: &mut Report, body: &Body, plan: Plan| {
        if add_shortcut(graph, body, &plan).is_some() {
            report.count(if let Source::Byte(_) = plan.source { "loops made fills" } else { "loops made copies" }, 1);
            report.remark(graph, body.header(), || "when it is long, the loop is one fill or copy".into());
        }
    };
    copy_loops(graph, report, Reach::Innermost, plan, |_| 0, apply);
}

fn plan(graph: &Graph, shape: &Loop<'_>) -> Option<Plan> {
    let mut steps = shape.control().filter(|&node| !graph.op(node).begins_block());
    let ([Some(a), Some(b)], None) = ([steps.next(), steps.next()], steps.next()) else { return None };
    let (store, stored) = [a, b].into_iter().find_map(|node| Some((node, graph.as_store(node)?)))?;
    if stored.place.access.may_fault() || shape.control().any(|point| graph.faulting_loads(point).next().is_some()) {
        return None;
    }
    let destination = Run::of(graph, shape, stored.place)?;
    let source = match graph.as_load(stored.value) {
        _ if !shape.varies(graph, stored.value) => {
            Source::Byte(Some(stored.value).filter(|&value| is_one_byte(graph, value))?)
        }
        Some(load) if load.place.access.class() == stored.place.access.class() => {
            Source::Run(Run::of(graph, shape, load.place).filter(|source| source.rises == destination.rises)?)
        }
        _ => return None,
    };
    let counted = shape.counted(graph).filter(|counted| counted.likely_passes(graph) >= LEAST_TRIPS)?;
    let counters =
        graph.phis(shape.header()).map(|phi| Some((phi, shape.counter(graph, phi)?))).collect::<Option<_>>()?;
    Some(Plan { counted, counters, store, destination, source })
}

/// Whether all bytes of `value` are the same.
fn is_one_byte(graph: &Graph, value: NodeId) -> bool {
    let ty = graph.ty(value);
    ty == Type::I8 || graph.as_const(value).is_some_and(|bits| bits == ty.wrap(i64::from_le_bytes([bits as u8; 8])))
}

impl Run {
    fn of(graph: &Graph, shape: &Loop<'_>, place: Place) -> Option<Self> {
        let (motion, step) = match place.index {
            Some(index) if !shape.varies(graph, place.base) => {
                let index = shape.progression(graph, index)?;
                let step = index.step().as_constant()?.checked_mul(place.access.scale().into())?;
                (Motion::Index(index), step)
            }
            Some(_) => return None,
            None => {
                let base = shape.counter(graph, place.base)?;
                (Motion::Base(base), base.step.as_constant()?)
            }
        };
        (step.unsigned_abs() == place.ty.bytes().into()).then_some(Self { place, motion, rises: step > 0 })
    }

    /// The lowest address that the whole trips touch. Adds to their conditions that the index does not wrap.
    fn emit_lowest(&self, emit: &mut impl Emit, trips: &mut Trips) -> Option<NodeId> {
        let trip =
            if self.rises { emit.constant(Type::I64, 0) } else { emit.binary_const(BinaryOp::Add, trips.passes(), -1) };
        let element = match &self.motion {
            Motion::Base(base) => base.emit_after(emit, trip),
            Motion::Index(index) => {
                if !index.is_unconditional() {
                    trips.span(emit, index, Reading::Signed, Extent::Passing)?;
                }
                let index = index.emit_at(emit, trip);
                let bytes = emit.binary_const(BinaryOp::Mul, index, self.place.access.scale().into());
                emit.binary(BinaryOp::PtrAdd, self.place.base, bytes)
            }
        };
        let offset = emit.constant(Type::I64, self.place.access.offset().into());
        Some(emit.binary(BinaryOp::PtrAdd, element, offset))
    }
}

fn add_shortcut(graph: &mut Graph, body: &Body, plan: &Plan) -> Option<()> {
    let (entry, place) = (body.entry(graph), plan.destination.place);
    let mut emit = graph.at(plan.store);
    let mut trips = plan.counted.emit(&mut emit)?;
    let length = emit.binary_const(BinaryOp::Mul, trips.passes(), place.ty.bytes().into());
    let destination = plan.destination.emit_lowest(&mut emit, &mut trips)?;
    let (op, source) = match &plan.source {
        Source::Byte(value) => {
            let bits = emit.graph().as_const(*value);
            (Op::Fill(place.access.class()), bits.map_or(*value, |bits| emit.constant(Type::I8, bits)))
        }
        Source::Run(run) => (Op::Copy(place.access.class()), run.emit_lowest(&mut emit, &mut trips)?),
    };

    // A long loop repays whatever is spilled for the call, so the code around is made for a short one.
    let is_short = emit.compare_const(Cond::Ult, trips.passes(), LEAST_TRIPS as i64);
    let [short, long] = emit.branch(Hint::Likely, entry.control, is_short);
    let mut conditions = [&[trips.is_reached()], trips.conditions()].concat();
    if let Source::Run(run) = &plan.source {
        // The loop reads what it has written if the destination is less than the length ahead of the source.
        let ends = if run.rises { [destination, source] } else { [source, destination] };
        let lead = emit.distance(long, ends);
        conditions.push(emit.compare(Cond::Ule, length, lead));
    }
    let (passed, mut to_original) = body.pass_tests(graph, Edge { control: long, ..entry.clone() }, &conditions);
    let mut done =
        Edge { control: graph.at(plan.store).control(op, &[passed.control, destination, source, length]), ..passed };
    for (phi, counter) in &plan.counters {
        body.set_value(&mut done, *phi, counter.emit_after(&mut graph.at(*phi), trips.passes()));
    }
    to_original.extend([Edge { control: short, ..entry }, done]);
    body.set_entries(graph, &to_original);
    graph.set_op(plan.counted.exit.branch, Op::Branch(Hint::Even));
    Some(())
}
