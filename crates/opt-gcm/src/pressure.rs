//! Moves up the nodes that would keep several values waiting.
//!
//! Left late, `sum = sum + f()` a thousand times over would do all its additions after the last call.

use shoal_ir_graph::{BinaryOp, Graph, NodeId, NodeMap, Op};

use crate::problem::{Problem, affinity, is_fused_test, sole_reader, takes_register};
use crate::terrain::Terrain;

/// So many users that become ready together may each be said to free their operand.
const MAX_SHARERS: u32 = 3;

/// A node with those operands that only it uses and that wait at its point, and theirs in turn.
#[derive(Clone, Copy)]
struct Tree {
    /// The first point at which the values that it reads are computed, and those that it frees are not needed otherwise.
    ready: NodeId,
    /// How many of those it is the last to need.
    frees: u8,
    /// Whether it is part of its user's tree.
    follows_user: bool,
}

/// Moves each expression that frees two values or more up to them, as far as it then runs no more often.
pub(crate) fn relieve(graph: &Graph, problem: &Problem, terrain: &Terrain, points: &mut NodeMap<NodeId>) {
    let cfg = &problem.cfg;
    let loops = &terrain.loops;
    let last_uses = last_uses(graph, problem);
    let mut trees = NodeMap::new(graph, Tree { ready: Graph::START, frees: 0, follows_user: false });
    let mut moving = Vec::new();
    for &node in &problem.floating {
        let point = points[node];
        if point == problem.earliest[node] || is_checked_arithmetic(graph, node) {
            // It stays, so to its users it is just a value.
            continue;
        }
        let around = loops.innermost(cfg.block_of(point));
        let mut tree = Tree { ready: problem.earliest[node], frees: 0, follows_user: false };
        let inputs = graph.inputs(node);
        for (index, &input) in inputs.iter().enumerate().filter(|(_, input)| takes_register(graph.op(**input))) {
            if trees[input].follows_user {
                tree.ready = cfg.later(tree.ready, trees[input].ready);
                tree.frees = tree.frees.saturating_add(trees[input].frees);
            } else {
                tree.ready = cfg.later(tree.ready, points[input]);
                let LastUses { floating, floating_count, pinned } = last_uses[input];
                // Two sums of the same terms free them only if both move.
                let is_tied = floating_count <= MAX_SHARERS && problem.earliest[floating] == problem.earliest[node];
                let is_last = (floating == node || is_tied)
                    && cfg.later(pinned, point) == point
                    && !inputs[..index].ends_with(&[input]);
                // A value from before a loop lives all through it.
                if is_last && around.is_none_or(|id| loops.contains(id, cfg.block_of(points[input]))) {
                    tree.frees = tree.frees.saturating_add(1);
                    if cfg.dominates(pinned, point) {
                        tree.ready = cfg.later(tree.ready, pinned);
                    }
                }
            }
        }

        let user = sole_reader(graph, node);
        // Moving a shared value that frees just one gains nothing, but lets its users follow.
        let worth = if user.is_some() || feeds_phi(graph, node) { 2 } else { 1 };
        if tree.frees < worth || affinity(graph, node) > 0 {
            tree.follows_user = user.is_some_and(|user| graph.op(user).may_reorder() && points[user] == point);
        } else if tree.ready != point {
            let target = first_as_rare(problem, terrain, tree.ready, point);
            moving.push(node);
            while let Some(member) = moving.pop() {
                points[member] = target;
                moving.extend(graph.inputs(member).iter().filter(|&&input| trees[input].follows_user));
            }
        }
        trees[node] = tree;
    }
}

/// Whether `node` is a test of overflow that a branch takes, or the result that goes with one. At the branch, all three
/// are one operation and a jump. Looks at a few users only.
fn is_checked_arithmetic(graph: &Graph, node: NodeId) -> bool {
    let is_branched_on = |test: NodeId| {
        let takes_it = |user| matches!(graph.op(user), Op::Branch(_)) || is_fused_test(graph, user);
        matches!(graph.op(test), Op::Binary(op) if op.overflow_of().is_some())
            && graph.sole_user(test).is_some_and(takes_it)
    };
    match graph.op(node) {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => {
            // A sum that stands for another IR's node may have any number of inputs.
            graph.inputs(node).first().is_some_and(|&left| graph.users(left).take(8).any(is_branched_on))
        }
        _ => is_branched_on(node),
    }
}

/// A counter's next value belongs after the uses of its present one. Looks at a few users only.
fn feeds_phi(graph: &Graph, node: NodeId) -> bool {
    graph.users(node).take(8).any(|user| matches!(graph.op(user), Op::Phi))
}

#[derive(Clone, Copy)]
struct LastUses {
    /// The floating user that is the last to be able to run.
    floating: NodeId,
    floating_count: u32,
    /// The last point at which a pinned node needs the value.
    pinned: NodeId,
}

fn last_uses(graph: &Graph, problem: &Problem) -> NodeMap<LastUses> {
    let Problem { cfg, earliest, .. } = problem;
    let mut last = NodeMap::new(graph, LastUses { floating: Graph::START, floating_count: 0, pinned: Graph::START });
    for &user in &problem.floating {
        for &value in graph.inputs(user) {
            let known = &mut last[value];
            known.floating_count += 1;
            if cfg.later(earliest[known.floating], earliest[user]) == earliest[user] {
                known.floating = user;
            }
        }
    }
    for edge in problem.pinned_uses.iter().filter(|edge| !matches!(graph.op(edge.user), Op::Trap(_))) {
        let known = &mut last[edge.value(graph)].pinned;
        *known = cfg.later(*known, edge.point);
    }
    last
}

/// The first point on the way from `ready` to `point` that runs no more often than `point`.
fn first_as_rare(problem: &Problem, terrain: &Terrain, ready: NodeId, point: NodeId) -> NodeId {
    let (cfg, loops) = (&problem.cfg, &terrain.loops);
    let (dominators, block) = (cfg.dominators(), cfg.block_of(point));
    let target = cfg.later(ready, cfg.head(terrain.plateau(block)));
    let first = cfg.block_of(target);
    let Some(left) = terrain.left_loop(first, block) else { return target };
    let last_inside = dominators.nearest(block, |above| above <= first || loops.contains(left, above));
    let exit = dominators.nearest(block, |above| dominators.depth(above) <= dominators.depth(last_inside) + 1);
    if loops.innermost(exit) == loops.innermost(block) { cfg.head(exit) } else { point }
}
