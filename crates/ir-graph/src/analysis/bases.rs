//! Which objects a collector could lose sight of, because only an address derived from theirs is still in use.

use crate::analysis::Schedule;
use crate::{BinaryOp, BlockId, Graph, NodeId, NodeMap, Op};

/// Pairs of a call and an address that must still be in a register or the frame when it returns, sorted.
///
/// A sum of an address and an offset may lie outside its object. Wherever such a sum is live across a call, the address
/// that it started from is listed for that call or a later one in its block. Takes time in proportion to the sums' live
/// ranges.
pub fn bases_to_keep(graph: &Graph, schedule: &Schedule) -> Vec<(NodeId, NodeId)> {
    let is_sum = |node| matches!(graph.op(node), Op::Binary(BinaryOp::PtrAdd));
    let is_first_sum =
        |&node: &NodeId| is_sum(node) && !is_sum(graph.pair(node)[0]) && !is_static(graph, graph.pair(node)[0]);
    let sums: Vec<NodeId> = graph.nodes_of(crate::Kinds::BINARY).filter(is_first_sum).collect();
    if sums.is_empty() {
        return Vec::new();
    }
    let (cfg, order) = (schedule.cfg(), Order::new(graph, schedule));
    let mut searched = vec![None; cfg.block_count()];
    let mut kept = Vec::new();
    for sum in sums {
        let (base, home) = (graph.pair(sum)[0], schedule.block_of(sum));
        // Each entry says that the sum is live in a block up to just before one of its nodes, or to its end.
        let mut pending: Vec<(BlockId, Option<NodeId>)> = Vec::new();
        let mut derived = vec![sum];
        while let Some(address) = derived.pop() {
            for edge in graph.uses(address) {
                derived.extend(Some(edge.user).filter(|&user| is_sum(user)));
                pending.extend(match graph.op(edge.user) {
                    Op::Phi => graph.deadline(edge).map(|end| (cfg.block_of(end), None)),
                    _ => schedule.block_of(edge.user).map(|block| (block, Some(edge.user))),
                });
            }
        }
        while let Some((block, user)) = pending.pop() {
            let call = user.map_or(order.last_call[block.index()], |user| order.call_before[user]);
            let is_home = Some(block) == home;
            kept.extend(call.filter(|&call| !is_home || order.rank[sum] < order.rank[call]).map(|call| (call, base)));
            if !is_home && searched[block.index()].replace(sum) != Some(sum) {
                pending.extend(cfg.predecessors(block).iter().map(|&predecessor| (predecessor, None)));
            }
        }
    }
    kept.sort_unstable();
    kept.dedup();
    kept
}

fn is_static(graph: &Graph, address: NodeId) -> bool {
    graph.op(address).is_leaf() && !matches!(graph.op(address), Op::Param(_))
}

/// Where the nodes stand within their blocks.
struct Order {
    rank: NodeMap<usize>,
    call_before: NodeMap<Option<NodeId>>,
    last_call: Vec<Option<NodeId>>,
}

impl Order {
    fn new(graph: &Graph, schedule: &Schedule) -> Self {
        let (mut rank, mut call_before) = (NodeMap::new(graph, 0), NodeMap::new(graph, None));
        let walk = |block| {
            let mut call = None;
            for (index, &node) in schedule.nodes(block).iter().enumerate() {
                (rank[node], call_before[node]) = (index, call);
                call = if graph.op(node).is_call() { Some(node) } else { call };
            }
            call
        };
        let last_call = schedule.cfg().blocks().map(walk).collect();
        Self { rank, call_before, last_call }
    }
}
