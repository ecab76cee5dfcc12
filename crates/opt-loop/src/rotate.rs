//! Rotation of a loop that is the whole of its function, as a tail recursion becomes.
//!
//! Other loops are rotated as they are laid out. Here the first test must come before all that is hoisted, and before
//! the registers are saved, because most calls end with it.

use shoal_ir_graph::analysis::{Cfg, Schedule};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Fragment, Graph, NodeId, Op, Report};

/// The most nodes that the test may have.
const MAX_SIZE: usize = 16;

/// If the function begins with a loop that makes calls and starts with an exit test, makes that test once before the
/// loop. Reports `loops rotated`.
pub fn rotate_entry_loop(graph: &mut Graph, report: &mut Report) {
    let Some(entry) = graph.next_control(Graph::START).filter(|edge| matches!(graph.op(edge.user), Op::Region)) else {
        return;
    };
    let (header, cfg) = (entry.user, Cfg::new(graph));
    let (block, loops) = (cfg.block_of(header), cfg.loops());
    let Some(id) = loops.headed_by(block) else { return };
    let is_exit_test =
        cfg.chain(block).len() == 2 && cfg.successors(block).iter().any(|&next| !loops.contains(id, next));
    let mut control = cfg.blocks().filter(|&block| loops.contains(id, block)).flat_map(|block| cfg.chain(block));
    if !is_exit_test || !control.any(|&node| graph.op(node).is_call()) {
        return;
    }
    let schedule = Schedule::of(graph);
    if schedule.nodes(block).len() > MAX_SIZE {
        return;
    }

    let test = Fragment::enclose(graph, &schedule, &[block]);
    let mut names: HashMap<NodeId, NodeId> =
        graph.phis(header).map(|phi| (phi, graph.phi_values(phi)[entry.index])).collect();
    names.insert(header, Graph::START);
    test.copy(graph, &mut names, &[]);
    graph.remove_predecessor(header, entry.index);
    report.count("loops rotated", 1);
    report.remark(graph, header, || "the loop's first test now comes before it".into());
    graph.sweep();
}
