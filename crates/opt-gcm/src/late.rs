//! Places each floating node as late as its uses and memory allow, then lifts it out of loops.

use shoal_ir_graph::analysis::Writes;
use shoal_ir_graph::{AliasClass, Graph, NodeId, NodeMap, Op, Report, Symbols, Target, UnaryOp, Work};

use crate::problem::{Problem, takes_register};
use crate::terrain::Terrain;

/// The share of the registers that a loop is thought to have for hoisted values. More are likely to be spilled.
const SPARE_SHARE: f32 = 0.75;
/// A value is hoisted only from blocks that at least this share of a loop's trips reach.
const RARE: f32 = 0.06;
/// The same for a division and its like, which cost too much to run for nothing.
const RARE_FOR_SLOW: f32 = 0.2;
/// An operation is that slow if it takes longer than this many loads.
const SLOW: u32 = 4;

/// How much a loop can carry in registers.
#[derive(Clone, Copy, Default)]
struct Room {
    /// How many values have been hoisted out of it.
    carried: f32,
    /// Whether it often makes a call, which leaves few registers alone.
    calls: bool,
}

impl Room {
    fn of_loops(problem: &Problem<'_>, terrain: &Terrain) -> Vec<Self> {
        let (cfg, loops) = (&problem.cfg, &terrain.loops);
        let mut rooms = vec![Self::default(); loops.all().len()];
        for block in cfg.blocks().filter(|&block| terrain.frequencies.chance(block) >= RARE) {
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
    terrain: &Terrain,
    symbols: &Symbols,
    target: &Target,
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
    let mut rooms = Room::of_loops(problem, terrain);
    let mut hoisted = 0;
    for &node in problem.floating.iter().rev() {
        let (earliest, mut point) = (problem.earliest[node], points[node]);
        if point != earliest && !problem.is_fused_test(node) {
            if let Some(class) = class_read(graph, node) {
                let writes = writes.get_or_insert_with(|| Writes::new(graph, &problem.cfg, symbols));
                point = before_overwrite(problem, writes, class, earliest, point);
            }
            let lifted = leave_loops(problem, terrain, target, &mut rooms, node, point);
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
    if let Some(writes) = writes {
        writes.report(report);
    }
    points
}

/// The changing memory that `node` reads. The only extension of a load counts as part of it, so the two stay together.
fn class_read(graph: &Graph, node: NodeId) -> Option<AliasClass> {
    let load = match graph.op(node) {
        Op::Unary(UnaryOp::Zext | UnaryOp::Sext | UnaryOp::FloatConvert) => {
            Some(graph.operand(node)).filter(|&operand| graph.sole_user(operand).is_some())?
        }
        _ => node,
    };
    match graph.op(load) {
        Op::Load(access) if graph.state(load) != Graph::ANYWHERE => Some(access.class()),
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
    terrain: &Terrain,
    target: &Target,
    rooms: &mut [Room],
    node: NodeId,
    mut point: NodeId,
) -> NodeId {
    let Problem { graph, cfg, .. } = problem;
    let loops = &terrain.loops;
    // Both lie on one path of the dominator tree, where the order of blocks is their depth.
    let first = cfg.block_of(problem.earliest[node]);
    loop {
        let block = cfg.block_of(point);
        let outside = terrain.untangled(block);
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
            if !pays_to_hoist(graph, target, node, terrain.frequencies.chance(block), rooms[id.index()]) {
                return point;
            }
            rooms[id.index()].carried += 1.0;
        }
        point = problem.end_of(before);
    }
}

fn pays_to_hoist(graph: &Graph, target: &Target, node: NodeId, chance: f32, room: Room) -> bool {
    // Then the operand stays out of the loop too.
    let frees_operand =
        || graph.inputs(node).iter().any(|&input| takes_register(graph.op(input)) && graph.sole_user(input).is_some());
    // A select brings its comparison along, and a copy of the value that it overwrites.
    let extras = if graph.op(node) == Op::Select { 2 * target.time(Work::Simple) } else { 0 };
    let (time, reload) = (target.time(Work::of(graph, node)) + extras, target.time(Work::Access));
    if time > reload {
        return chance >= if time > SLOW * reload { RARE_FOR_SLOW } else { RARE };
    }
    // The rest gain only if they stay in a register.
    if room.calls {
        return chance > 0.5 && frees_operand();
    }
    let spare = SPARE_SHARE * target.registers(graph.ty(node)) as f32;
    chance >= RARE && (room.carried < spare * chance || frees_operand())
}
