//! Puts a node's equations in an order in which they can run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use crate::normal::{Head, Node};

/// Orders each equation after those that give its arguments and its clock. A delay needs only its clock: it reads its
/// operand when the step ends.
///
/// Among the equations that are ready, the earliest safe one goes first, or else the earliest unsafe one. So nothing
/// but a true dependency changes the order of effects.
pub(crate) fn schedule(node: &mut Node, earlier: &[Node]) {
    let mut readers = vec![SmallVec::<[u32; 4]>::new(); node.variables.len()];
    let mut missing = vec![0; node.equations.len()];
    for (index, equation) in node.equations.iter().enumerate() {
        let children = if matches!(equation.head, Head::Delay(_)) { &[] } else { equation.children.as_slice() };
        let needed = children.iter().copied().chain(equation.clock.map(|sampling| sampling.sampler));
        for var in needed.filter(|&var| !node.is_input(var)) {
            readers[var.index()].push(index as u32);
            missing[index] += 1;
        }
    }

    let priority = |index: usize| Reverse((node.equations[index].has_effects(earlier), index));
    let mut ready: BinaryHeap<_> = (0..missing.len()).filter(|&index| missing[index] == 0).map(priority).collect();
    let mut order = Vec::with_capacity(missing.len());
    while let Some(Reverse((_, index))) = ready.pop() {
        order.push(index);
        for &reader in node.equations[index].results.iter().flat_map(|result| &readers[result.index()]) {
            missing[reader as usize] -= 1;
            if missing[reader as usize] == 0 {
                ready.push(priority(reader as usize));
            }
        }
    }
    // Clocks add no cycle: a value leaves a sampled clock only through a `merge` or a call that reads the sampler.
    assert_eq!(order.len(), missing.len(), "a causal node has a schedule");
    let mut unordered: Vec<_> = node.equations.drain(..).map(Some).collect();
    node.equations.extend(order.into_iter().filter_map(|index| unordered[index].take()));
}
