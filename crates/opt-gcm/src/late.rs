//! Places each floating node as late as its uses and memory allow, then lifts it out of loops.

use std::cell::OnceCell;

use shoal_ir_graph::analysis::Writes;
use shoal_ir_graph::{AliasClass, Graph, Kinds, LoopId, NodeId, NodeMap, Op, Report, Symbols, Target, UnaryOp, Work};

use crate::problem::{Problem, is_fused_test, takes_register};
use crate::split::Splitter;
use crate::terrain::{RARE, Terrain};

/// The share of the registers that a loop is thought to have for hoisted values. More are likely to be spilled.
const SPARE_SHARE: f32 = 0.75;
/// A division and its like, which cost too much to run for nothing, are hoisted only if this share of trips need them.
const RARE_FOR_SLOW: f32 = 0.2;
/// An operation is that slow if it takes longer than this many loads.
const SLOW: u32 = 4;

pub(crate) struct Placement {
    /// The point of every needed node.
    pub(crate) points: NodeMap<NodeId>,
    /// Each copy that was added to the graph, with its original.
    pub(crate) copies: Vec<(NodeId, NodeId)>,
}

struct Placer<'a> {
    graph: &'a mut Graph,
    problem: &'a mut Problem,
    terrain: &'a Terrain,
    symbols: &'a Symbols,
    target: &'a Target,
    report: &'a mut Report,
    /// Until a floating node is placed, this is the last point in time for the uses seen so far.
    points: NodeMap<NodeId>,
    copies: Vec<(NodeId, NodeId)>,
    most_copies: usize,
    splitter: Splitter,
    writes: OnceCell<Writes>,
    /// For each loop, how many values have been hoisted out of it.
    carried: Vec<f32>,
    hoisted: u64,
}

/// Gives every node a point, adding up to `most_copies` copies of shared values to the graph and to the problem.
pub(crate) fn place(
    graph: &mut Graph,
    problem: &mut Problem,
    terrain: &Terrain,
    symbols: &Symbols,
    target: &Target,
    most_copies: usize,
    report: &mut Report,
) -> Placement {
    let mut points = problem.earliest.clone();
    graph.nodes_of(Kinds::FLOATING).for_each(|node| points[node] = Graph::ANYWHERE);
    for edge in &problem.pinned_uses {
        need(graph, problem, &mut points, edge.value(graph), edge.point);
    }
    let mut waiting = std::mem::take(&mut problem.floating);
    problem.floating.reserve(waiting.len());
    let mut placer = Placer {
        graph,
        problem,
        terrain,
        symbols,
        target,
        report,
        points,
        copies: Vec::new(),
        most_copies,
        splitter: Splitter::default(),
        writes: OnceCell::new(),
        carried: vec![0.0; terrain.loops.all().len()],
        hoisted: 0,
    };
    while let Some(node) = waiting.pop() {
        placer.place(node);
    }
    let Placer { points, copies, writes, hoisted, .. } = placer;
    problem.floating.reverse();
    report.count("hoisted", hoisted);
    report.count("copies of shared values", copies.len() as u64);
    if let Some(writes) = writes.get() {
        writes.report(report);
    }
    Placement { points, copies }
}

#[inline]
fn need(graph: &Graph, problem: &Problem, points: &mut NodeMap<NodeId>, value: NodeId, point: NodeId) {
    if graph.op(value).may_reorder() {
        let known = &mut points[value];
        *known = if *known == Graph::ANYWHERE { point } else { problem.meet(*known, point) };
    }
}

impl Placer<'_> {
    /// All users of `node` have their points.
    fn place(&mut self, node: NodeId) {
        let latest = self.points[node];
        if let Some(load) = load_of(self.graph, node).filter(|&load| self.graph.op(load).may_fault()) {
            return self.settle(node, self.graph.guard(load));
        }
        if is_fused_test(self.graph, node) {
            return self.settle(node, latest);
        }
        let point = self.before_overwrite(node, latest);
        let Some(demand) = self.divide_uses(node) else {
            let point = self.leave_loops(node, point, f32::INFINITY);
            return self.settle(node, point);
        };
        // One node outside the loop may serve all its users better than their copies inside.
        match self.leave_loops(node, point, demand) {
            lifted if lifted != point => self.settle(node, lifted),
            _ => self.split(node),
        }
    }

    #[inline]
    fn settle(&mut self, node: NodeId, point: NodeId) {
        self.points[node] = point;
        self.problem.floating.push(node);
        for &input in self.graph.inputs(node) {
            need(self.graph, self.problem, &mut self.points, input, point);
        }
    }

    /// How often copies of `node` would run in all, if it pays to have several. The splitter then has their uses.
    fn divide_uses(&mut self, node: NodeId) -> Option<f32> {
        let Self { graph, problem, terrain, target, .. } = self;
        let is_shared = self.most_copies > 0 && graph.sole_user(node).is_none();
        if !is_shared || !self.splitter.gather(graph, problem, terrain, target, &self.points, node) {
            return None;
        }
        if let Some(class) = class_read(graph, node) {
            let writes = self.writes.get_or_init(|| Writes::new(graph, &problem.cfg, self.symbols));
            self.splitter.limit(|point| before_overwrite(problem, writes, class, problem.earliest[node], point));
        }
        let demand = self.splitter.divide(problem, terrain, is_slow(target, target.time(Work::of(graph, node))));
        let added = self.splitter.groups().len() - 1;
        if self.copies.len() + added > self.most_copies {
            self.report.count("shared values past the budget for copies", 1);
            return None;
        }
        (added > 0).then_some(demand)
    }

    /// Leaves `node` the first of the splitter's groups of uses, and gives each other a copy.
    fn split(&mut self, node: NodeId) {
        let splitter = std::mem::take(&mut self.splitter);
        self.report.remark(self.graph, node, || format!("computed in {} places", splitter.groups().len()));
        let (op, ty, inputs) = (self.graph.op(node), self.graph.ty(node), self.graph.inputs(node).to_vec());
        let mut shares = Vec::with_capacity(splitter.groups().len());
        for sites in splitter.groups() {
            let mut copy = node;
            if !shares.is_empty() {
                copy = self.graph.add(op, ty, &inputs, self.graph.position(node));
                sites.iter().for_each(|site| self.graph.set_input(site.edge.user, site.edge.index, copy));
                self.problem.earliest[copy] = self.problem.earliest[node];
                self.copies.push((copy, node));
            }
            shares.push((copy, sites.iter().fold(sites[0].point, |meet, site| self.problem.meet(meet, site.point))));
        }
        for (copy, point) in shares {
            let point = self.leave_loops(copy, point, f32::INFINITY);
            self.settle(copy, point);
        }
        self.splitter = splitter;
    }

    /// The last point on the way to `latest` at which `node` has the value that it has at its earliest.
    fn before_overwrite(&self, node: NodeId, latest: NodeId) -> NodeId {
        let earliest = self.problem.earliest[node];
        let Some(class) = class_read(self.graph, node).filter(|_| latest != earliest) else { return latest };
        let writes = self.writes.get_or_init(|| Writes::new(self.graph, &self.problem.cfg, self.symbols));
        before_overwrite(self.problem, writes, class, earliest, latest)
    }

    /// Moves `node` from `start` to before each loop that it can leave with profit, if it is needed at most `demand`
    /// times in a call of the function.
    fn leave_loops(&mut self, node: NodeId, start: NodeId, demand: f32) -> NodeId {
        let (problem, terrain) = (&*self.problem, self.terrain);
        let (cfg, loops, frequencies) = (&problem.cfg, &terrain.loops, &terrain.frequencies);
        // Both lie on one path of the dominator tree, where the order of blocks is their depth.
        let (first, mut point) = (cfg.block_of(problem.earliest[node]), start);
        while cfg.block_of(point) != first {
            let block = cfg.block_of(point);
            let outside = terrain.untangled(block);
            if outside != block && outside >= first && loops.depth(outside) <= loops.depth(block) {
                point = problem.end_of(outside);
                continue;
            }
            let Some(id) = loops.innermost(block) else { break };
            let is_outside = |&before: &_| before >= first && loops.depth(before) < loops.depth(block);
            let Some(before) = cfg.dominators().parent(loops.header(id)).filter(is_outside) else { break };
            if !matches!(self.graph.op(node), Op::Refine(_)) {
                let chance = frequencies.chance(block).min(demand / frequencies.frequency(loops.header(id)));
                if !self.pays_to_hoist(node, id, chance) {
                    break;
                }
                self.carried[id.index()] += 1.0;
            }
            point = problem.end_of(before);
        }
        if point != start {
            self.hoisted += 1;
            self.report.remark(self.graph, node, || "hoisted out of a loop".to_owned());
        }
        point
    }

    fn pays_to_hoist(&self, node: NodeId, id: LoopId, chance: f32) -> bool {
        let (graph, target) = (&*self.graph, self.target);
        // Then the operand stays out of the loop too.
        let frees_operand = || {
            graph.inputs(node).iter().any(|&input| takes_register(graph.op(input)) && graph.sole_user(input).is_some())
        };
        // A select brings its comparison along, and a copy of the value that it overwrites.
        let extras = if matches!(graph.op(node), Op::Select) { 2 * target.time(Work::Simple) } else { 0 };
        let time = target.time(Work::of(graph, node)) + extras;
        if time > target.time(Work::Access) {
            return chance >= if is_slow(target, time) { RARE_FOR_SLOW } else { RARE };
        }
        // The rest gain only if they stay in a register.
        if self.terrain.often_calls(id) {
            return chance > 0.5 && frees_operand();
        }
        let spare = SPARE_SHARE * target.registers(graph.ty(node)) as f32;
        chance >= RARE && (self.carried[id.index()] < spare * chance || frees_operand())
    }
}

fn is_slow(target: &Target, time: u32) -> bool {
    time > SLOW * target.time(Work::Access)
}

/// The load that `node` is, or is the only extension of. That counts as part of it, so the two stay together.
#[inline]
fn load_of(graph: &Graph, node: NodeId) -> Option<NodeId> {
    let load = match graph.op(node) {
        Op::Unary(UnaryOp::Zext | UnaryOp::Sext | UnaryOp::FloatConvert) => {
            Some(graph.operand(node)).filter(|&operand| graph.sole_user(operand).is_some())?
        }
        _ => node,
    };
    matches!(graph.op(load), Op::Load(_)).then_some(load)
}

/// The changing memory that `node` reads.
fn class_read(graph: &Graph, node: NodeId) -> Option<AliasClass> {
    let load = graph.as_load(load_of(graph, node)?)?;
    (load.state != Graph::ANYWHERE).then_some(load.place.access.class())
}

/// The last point on the way from `earliest` to `latest` at which `class` is still as it was.
fn before_overwrite(problem: &Problem, writes: &Writes, class: AliasClass, earliest: NodeId, latest: NodeId) -> NodeId {
    let cfg = &problem.cfg;
    let is_intact = |point: NodeId| cfg.dominates(writes.last_write(cfg, class, point), earliest);
    if is_intact(latest) {
        return latest;
    }
    let block = cfg.dominators().nearest(cfg.block_of(latest), |block| is_intact(cfg.head(block)));
    let chain = &cfg.chain(block)[..=cfg.rank(problem.end_of(block))];
    chain[chain.partition_point(|&point| is_intact(point)) - 1]
}
