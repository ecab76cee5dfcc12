//! Narrowing a switch to the keys that it can take.

use shoal_ir_graph::{Cond, Graph, NodeId, Op, Stamp, SwitchTable, stamp};

/// For each arm, what the key is there. An arm that is never taken gets an empty stamp.
pub(crate) fn arm_stamps(table: &SwitchTable, key: Stamp) -> Vec<Stamp> {
    let constant = |value| Stamp::constant(key.ty(), value);
    let mut stamps = vec![Stamp::empty(key.ty()); table.arm_count() as usize];
    let others = || table.cases().iter().filter(|&&(value, arm)| arm != 0 && key.contains(value));
    for &(value, arm) in others() {
        stamps[arm as usize] = stamps[arm as usize].union(constant(value));
    }
    // A stamp can lose only its bounds, so go through the keys from both ends.
    let without = |rest, &(value, _): &(i64, u32)| stamp::assume(Cond::Ne, rest, constant(value)).0;
    stamps[0] = others().chain(others().rev()).fold(key, without);
    stamps
}

/// Drops the keys of `switch` that are not in `key`, and the arms that go unused. Returns how many keys went.
pub(crate) fn prune(graph: &mut Graph, switch: NodeId, key: Stamp) -> usize {
    let Op::Switch(table) = graph.op(switch) else { return 0 };
    let table = graph.switch_table(table);
    let stamps = arm_stamps(table, key);
    // Should the default arm go, the first that is left takes its place.
    let kept: Vec<u32> = (0..table.arm_count()).filter(|&arm| !stamps[arm as usize].is_empty()).collect();
    let renumbered = |arm: u32| kept.binary_search(&arm).ok().map(|found| found as u32);
    let possible = table.cases().iter().filter(|&&(value, _)| key.contains(value));
    let cases: Vec<(i64, u32)> =
        possible.filter_map(|&(value, arm)| Some((value, renumbered(arm).filter(|&arm| arm != 0)?))).collect();
    let dropped = table.cases().len() - cases.len();

    if let [only] = kept[..] {
        graph.fold_branch(switch, only);
        return dropped;
    }
    let table = graph.add_switch_table(SwitchTable::new(cases, kept.len() as u32));
    graph.set_op(switch, Op::Switch(table));
    for arm in graph.users(switch).collect::<Vec<_>>() {
        let Op::Arm(index) = graph.op(arm) else { continue };
        match renumbered(index) {
            Some(index) => graph.set_op(arm, Op::Arm(index)),
            None => graph.cut_off(arm),
        }
    }
    dropped
}
