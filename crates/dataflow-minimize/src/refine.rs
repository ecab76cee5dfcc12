//! The refinement loop, on dense arrays.

use crate::classes::Classes;

/// `reader` has `child` in the slot, and at the result, that `label` stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge {
    pub(crate) reader: u32,
    pub(crate) label: u32,
    pub(crate) child: u32,
}

/// Splits the `initial` classes until two members of a class have, for each label, equally many edges into each class.
/// Returns each equation's representative.
///
/// Each class serves as a splitter once, in order of number. When one that has served is split, only the new, smaller
/// half has yet to serve: the number of edges into the other half follows by subtraction.
pub(crate) fn refine(initial: Vec<u32>, class_count: usize, edges: &[Edge]) -> Vec<u32> {
    let incoming = Incoming::new(initial.len(), edges);
    let label_count = edges.iter().map(|edge| edge.label as usize + 1).max().unwrap_or(0);
    let mut readers_by_label = vec![Vec::new(); label_count];
    let mut labels_met = Vec::new();
    let mut edge_counts = vec![0; initial.len()];
    let mut classes = Classes::new(initial, class_count);

    let mut splitter = 0;
    while splitter < classes.count() {
        for edge in classes.members(splitter).iter().flat_map(|&member| incoming.of(member)) {
            let readers = &mut readers_by_label[edge.label as usize];
            if readers.is_empty() {
                labels_met.push(edge.label);
            }
            readers.push(edge.reader);
        }
        for label in labels_met.drain(..) {
            split_by_edge_count(&mut classes, &mut readers_by_label[label as usize], &mut edge_counts);
        }
        splitter += 1;
    }
    classes.representatives()
}

/// Parts equations by how often they occur in `readers`; only commuting children make that more than once.
/// Leaves `readers` empty and `counts` zero.
fn split_by_edge_count(classes: &mut Classes, readers: &mut Vec<u32>, counts: &mut [u32]) {
    readers.retain(|&reader| {
        counts[reader as usize] += 1;
        counts[reader as usize] == 1
    });
    while !readers.is_empty() {
        readers.retain(|&reader| {
            classes.mark(reader);
            counts[reader as usize] -= 1;
            counts[reader as usize] > 0
        });
        classes.split_marked();
    }
}

/// The edges, grouped by child.
struct Incoming {
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl Incoming {
    fn new(equation_count: usize, unsorted: &[Edge]) -> Self {
        let mut starts = vec![0; equation_count + 1];
        for edge in unsorted {
            starts[edge.child as usize] += 1;
        }
        for equation in 0..equation_count {
            starts[equation + 1] += starts[equation];
        }
        let mut edges = vec![Edge::default(); unsorted.len()];
        for &edge in unsorted {
            starts[edge.child as usize] -= 1;
            edges[starts[edge.child as usize] as usize] = edge;
        }
        Self { starts, edges }
    }

    fn of(&self, child: u32) -> &[Edge] {
        &self.edges[self.starts[child as usize] as usize..self.starts[child as usize + 1] as usize]
    }
}
