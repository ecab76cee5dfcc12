//! Draws the layers of a layout together sideways.
//!
//! dagre keeps long edges straight, whatever width that takes. A pane is narrow, so here edges act as springs instead,
//! and each layer keeps only its order.

/// A node, or a point that an edge passes.
pub(crate) struct Item {
    /// Of its centre.
    pub(crate) x: f64,
    /// Items with equal `y` form a layer.
    pub(crate) y: i32,
    /// With the space that it needs on both sides.
    pub(crate) width: f64,
    /// The items that pull on it, and how hard.
    pub(crate) springs: Vec<(usize, f64)>,
}

const SWEEPS: usize = 200;
/// The pull towards the middle, which keeps a long graph from drifting sideways.
const GRAVITY: f64 = 0.02;

/// Moves the items, so that the leftmost starts at 0. Returns the width of the whole.
pub(crate) fn pack(items: &mut [Item]) -> f64 {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by(|&a, &b| items[a].y.cmp(&items[b].y).then(items[a].x.total_cmp(&items[b].x)));
    let mut layers: Vec<&[usize]> = order.chunk_by(|&a, &b| items[a].y == items[b].y).collect();
    items.iter_mut().for_each(|item| item.x = 0.0);
    for _ in 0..SWEEPS {
        layers.iter().for_each(|layer| settle(items, layer));
        layers.reverse();
    }
    let left = items.iter().map(|item| item.x - item.width / 2.0).fold(f64::INFINITY, f64::min);
    items.iter_mut().for_each(|item| item.x -= left);
    items.iter().map(|item| item.x + item.width / 2.0).fold(0.0, f64::max)
}

/// Neighbours in a layer that touch, and so move as one.
struct Run {
    count: usize,
    pull: f64,
    /// Where the layer would start if all of it moved with this run, times `pull`.
    moment: f64,
}

/// Puts one layer where its springs are least stretched, by pooling adjacent violators.
fn settle(items: &mut [Item], layer: &[usize]) {
    let mut runs: Vec<Run> = Vec::new();
    let mut offsets = Vec::with_capacity(layer.len());
    let mut used = 0.0;
    for item in layer.iter().map(|&index| &items[index]) {
        let offset = used + item.width / 2.0;
        offsets.push(offset);
        used += item.width;
        let pull = GRAVITY + item.springs.iter().map(|&(_, pull)| pull).sum::<f64>();
        let moment = item.springs.iter().map(|&(other, pull)| pull * items[other].x).sum::<f64>() - pull * offset;
        let mut run = Run { count: 1, pull, moment };
        while let Some(left) = runs.pop_if(|left| left.moment / left.pull > run.moment / run.pull) {
            run = Run { count: left.count + run.count, pull: left.pull + run.pull, moment: left.moment + run.moment };
        }
        runs.push(run);
    }
    let starts = runs.iter().flat_map(|run| std::iter::repeat_n(run.moment / run.pull, run.count));
    for ((&index, offset), start) in layer.iter().zip(offsets).zip(starts) {
        items[index].x = start + offset;
    }
}
