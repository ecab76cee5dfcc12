//! The rules for the shape of the control flow.

use super::{Fault, require};
use crate::{Graph, NodeId, NodeMap, Op};

pub(super) fn check(graph: &Graph) -> Result<(), Fault> {
    let mut reached = NodeMap::new(graph, false);
    reached[Graph::START] = true;
    let mut pending = vec![Graph::START];
    let mut successors = Vec::new();
    while let Some(node) = pending.pop() {
        successors.clear();
        successors.extend(graph.users(node).filter(|&user| graph.op(user).is_control()));
        check_successors(graph, node, &mut successors)?;
        pending.extend(successors.iter().filter(|&&next| !std::mem::replace(&mut reached[next], true)));
    }
    for node in graph.nodes() {
        require!(
            reached[node] || !graph.op(node).is_control(),
            node,
            "nothing reaches this `{}`",
            graph.op(node).name()
        );
    }
    Ok(())
}

fn check_successors(graph: &Graph, node: NodeId, successors: &mut [NodeId]) -> Result<(), Fault> {
    let arm_count = match graph.op(node) {
        Op::Return | Op::TailReturn | Op::Trap(_) => 0,
        Op::Branch(_) => 2,
        Op::Switch(table) => {
            let (table, ty) = (graph.switch_table(table), graph.ty(graph.tested(node)));
            require!(table.arm_count() > 0, node, "the switch has no default");
            for &(key, arm) in table.cases() {
                require!(ty.wrap(key) == key, node, "the key {key} is no {ty}");
                require!(arm < table.arm_count(), node, "the key {key} takes arm {arm}, which is not there");
            }
            for pair in table.cases().windows(2) {
                require!(pair[0].0 != pair[1].0, node, "the key {} is repeated", pair[0].0);
            }
            table.arm_count() as usize
        }
        op => {
            require!(successors.len() == 1, node, "`{}` has {} successors instead of one", op.name(), successors.len());
            return Ok(());
        }
    };
    let index = |&arm: &NodeId| if let Op::Arm(index) = graph.op(arm) { index as usize } else { usize::MAX };
    successors.sort_unstable_by_key(index);
    require!(successors.iter().map(index).eq(0..arm_count), node, "it must have each of its {arm_count} arms once");
    Ok(())
}
