//! Escape analysis and scalar replacement.

mod escape;
mod fields;
mod sink;
mod split;

use shoal_ir_graph::analysis::{Cfg, Loops, floating_nodes};
use shoal_ir_graph::{Graph, Kinds, NodeId, NodeMap, Report, Stage};

use escape::Web;

/// Replacing an object can free those that it held. This many levels are followed.
const MAX_ROUNDS: usize = 6;

/// Keeps the fields of objects, arrays and stack slots in plain values, if every access has a constant offset and the
/// address goes nowhere else.
///
/// Objects that meet in phis are replaced too, if none changes after the meeting. An object that escapes on only some
/// paths is allocated there. Run the peephole pass afterwards, to tidy up. A scheduled graph is left as it is.
pub fn scalar_replace(graph: &mut Graph, report: &mut Report) {
    let has_a_chance = |node: NodeId| escape::is_object(graph, node) && !escape::surely_stays(graph, node);
    if graph.stage() != Stage::Floating || !graph.nodes_of(Kinds::RESULT | Kinds::ADDRESS).any(has_a_chance) {
        return;
    }
    // A dead value would count as a way to escape.
    graph.sweep();
    for _ in 0..MAX_ROUNDS {
        let webs = escape::webs(graph);
        if !webs.iter().any(|web| web.has_hope(graph)) {
            return;
        }
        let flow = Flow::new(graph);
        let (whole, escaping): (Vec<Web>, Vec<Web>) = webs.into_iter().partition(|web| web.is_virtual(graph, &flow));
        // One kind of change a round, the most gainful first.
        if !whole.is_empty() {
            fields::replace(graph, &flow, &whole, report);
        } else if !split::loads_through_phis(graph, &flow, &escaping) && !sink::sink(graph, &flow, escaping, report) {
            return;
        }
        graph.sweep();
    }
}

/// The control flow at the start of a round.
struct Flow {
    cfg: Cfg,
    loops: Loops,
    /// For a store, itself. For a load, the point whose memory it sees.
    points: NodeMap<NodeId>,
}

impl Flow {
    fn new(graph: &Graph) -> Self {
        let cfg = Cfg::new(graph);
        let points = floating_nodes(graph, &cfg).1;
        Self { loops: cfg.loops(), cfg, points }
    }
}
