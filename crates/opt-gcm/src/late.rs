//! Places each floating node as late as its uses and memory allow, then lifts it out of loops.

use shoal_ir_graph::analysis::Writes;
use shoal_ir_graph::{AliasClass, BinaryOp, Graph, NodeId, NodeMap, Op, Report, Symbols, UnaryOp};

use crate::frequency::Frequencies;
use crate::problem::{Problem, takes_register};

/// How many values a loop is thought to have registers for. Past this, a hoisted value is likely to be spilled.
const SPARE_REGISTERS: f32 = 10.0;
/// A value is hoisted only from blocks that at least this share of a loop's trips reach.
const RARE: f32 = 0.06;
/// The same for a division and its like, which cost too much to run for nothing.
const RARE_FOR_SLOW: f32 = 0.2;

/// How much a loop can carry in registers.
#[derive(Clone, Copy, Default)]
struct Room {
    /// How many values have been hoisted out of it.
    carried: f32,
    /// Whether it often makes a call, which leaves few registers alone.
    calls: bool,
}

impl Room {
    fn of_loops(problem: &Problem<'_>, frequencies: &Frequencies) -> Vec<Self> {
        let (cfg, loops) = (&problem.cfg, &frequencies.loops);
        let mut rooms = vec![Self::default(); loops.all().len()];
        for block in cfg.blocks().filter(|&block| frequencies.chance(block) >= RARE) {
            if let Some(id) = loops.innermost(block) {
                rooms[id.index()].calls |= cfg.chain(block).iter().any(|&node| problem.graph.op(node).is_call());
            }
        }
        for (id, parent) in loops.all().filter_map(|id| Some((id, loops.parent(id)?))) {
            rooms[parent.index()].calls |= rooms[id.index()].calls;
        }
        rooms
    }
}

/// Returns the point of every node.
pub(crate) fn place(
    problem: &Problem<'_>,
    frequencies: &Frequencies,
    symbols: &Symbols,
    report: &mut Report,
) -> NodeMap<NodeId> {
    let graph = problem.graph;
    // Until a floating node is placed, this is the last point in time for the uses seen so far.
    let mut points = problem.earliest.clone();
    problem.floating.iter().for_each(|&node| points[node] = Graph::ANYWHERE);
    let need = |points: &mut NodeMap<NodeId>, value: NodeId, point: NodeId| {
        if graph.op(value).may_reorder() {
            let known = &mut points[value];
            *known = if *known == Graph::ANYWHERE { point } else { problem.meet(*known, point) };
        }
    };
    problem.pinned_uses.iter().for_each(|edge| need(&mut points, edge.value, edge.point));

    let mut writes = None;
    let mut rooms = Room::of_loops(problem, frequencies);
    let mut hoisted = 0;
    for &node in problem.floating.iter().rev() {
        let (earliest, mut point) = (problem.earliest[node], points[node]);
        if point != earliest && !problem.is_fused_test(node) {
            if let Some(class) = class_read(graph, node) {
                let writes = writes.get_or_insert_with(|| Writes::new(graph, &problem.cfg, symbols));
                point = before_overwrite(problem, writes, class, earliest, point);
            }
            let lifted = leave_loops(problem, frequencies, &mut rooms, node, point);
            if lifted != point {
                hoisted += 1;
                report.remark(graph, node, || "hoisted out of a loop".to_owned());
            }
            point = lifted;
        }
        points[node] = point;
        graph.inputs(node).iter().for_each(|&input| need(&mut points, input, point));
    }
    report.count("hoisted", hoisted);
    points
}

/// The changing memory that `node` reads. The only extension of a load counts as part of it, so the two stay together.
fn class_read(graph: &Graph, node: NodeId) -> Option<AliasClass> {
    let load = match graph.op(node) {
        Op::Unary(UnaryOp::Zext | UnaryOp::Sext | UnaryOp::FloatConvert) => {
            Some(graph.input(node, 0)).filter(|&operand| graph.sole_user(operand).is_some())?
        }
        _ => node,
    };
    match graph.op(load) {
        Op::Load(access) if graph.input(load, 1) != Graph::ANYWHERE => Some(access.class()),
        _ => None,
    }
}

/// The last point on the way from `earliest` to `latest` at which `class` is still as it was.
fn before_overwrite(
    problem: &Problem<'_>,
    writes: &Writes,
    class: AliasClass,
    earliest: NodeId,
    latest: NodeId,
) -> NodeId {
    let cfg = &problem.cfg;
    let is_intact = |point: NodeId| cfg.dominates(writes.last_write(cfg, class, point), earliest);
    if is_intact(latest) {
        return latest;
    }
    let block = cfg.dominators().nearest(cfg.block_of(latest), |block| is_intact(cfg.head(block)));
    let chain = &cfg.chain(block)[..=cfg.rank(problem.end_of(block))];
    chain[chain.partition_point(|&point| is_intact(point)) - 1]
}

/// Moves `node` from `point` to before each loop that it can leave with profit.
fn leave_loops(
    problem: &Problem<'_>,
    frequencies: &Frequencies,
    rooms: &mut [Room],
    node: NodeId,
    mut point: NodeId,
) -> NodeId {
    let Problem { graph, cfg, .. } = problem;
    let loops = &frequencies.loops;
    // Both lie on one path of the dominator tree, where the order of blocks is their depth.
    let first = cfg.block_of(problem.earliest[node]);
    loop {
        let block = cfg.block_of(point);
        let outside = frequencies.untangled(block);
        if outside != block && outside >= first && loops.depth(outside) <= loops.depth(block) {
            point = problem.end_of(outside);
            continue;
        }
        let Some(id) = loops.innermost(block) else { return point };
        let before = cfg.dominators().parent(loops.header(id));
        let Some(before) = before.filter(|&before| before >= first && loops.depth(before) < loops.depth(block)) else {
            return point;
        };
        if !matches!(graph.op(node), Op::Refine(_)) {
            if !pays_to_hoist(graph, node, frequencies.chance(block), rooms[id.index()]) {
                return point;
            }
            rooms[id.index()].carried += 1.0;
        }
        point = problem.end_of(before);
    }
}

fn pays_to_hoist(graph: &Graph, node: NodeId, chance: f32, room: Room) -> bool {
    // Then the operand stays out of the loop too.
    let frees_operand =
        || graph.inputs(node).iter().any(|&input| takes_register(graph.op(input)) && graph.sole_user(input).is_some());
    match graph.op(node) {
        Op::Divide(_) | Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt) => chance >= RARE_FOR_SLOW,
        Op::Binary(BinaryOp::Mul | BinaryOp::FMul | BinaryOp::FAdd | BinaryOp::FSub) | Op::Select => chance >= RARE,
        // Reloading a spill costs as much as one quick operation.
        _ if room.calls => chance > 0.5 && frees_operand(),
        _ => chance >= RARE && (room.carried < SPARE_REGISTERS * chance || frees_operand()),
    }
}
