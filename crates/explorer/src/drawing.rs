//! Lays a whole graph out in layers, with each loop in a box.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, GraphLabel, LayoutOptions, NodeLabel};
use serde_json::{Value, json};
use shoal_ir_graph::NodeId;

use crate::row::{Edge, EdgeKind, Node, Row};

/// Past these, a drawing of the whole is slow to make and no help to read.
const MOST_NODES: usize = 120;
const MOST_EDGES: usize = 240;

/// In pixels; the page's style sheet agrees.
const CHARACTER_WIDTH: f64 = 7.0;
const NODE_PADDING: f64 = 16.0;
const NODE_HEIGHT: f64 = 22.0;

/// A measure of the work of drawing `rows`, if they are few enough to be drawn.
pub(crate) fn cost(rows: &[&Row]) -> Option<usize> {
    let (node_count, edge_count) = (nodes(rows).count(), nodes(rows).map(|node| node.inputs.len()).sum::<usize>());
    (node_count <= MOST_NODES && edge_count <= MOST_EDGES).then_some(node_count * edge_count)
}

fn nodes<'a>(rows: &[&'a Row]) -> impl Iterator<Item = &'a Node> {
    rows.iter().filter_map(|row| row.node.as_ref())
}

/// The page's `Drawing`.
pub(crate) fn draw(rows: &[&Row]) -> Value {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    let mut loops: Vec<NodeId> = Vec::new();
    for (row, node) in rows.iter().filter_map(|row| Some((row, row.node.as_ref()?))) {
        let width = node.label.chars().count() as f64 * CHARACTER_WIDTH + NODE_PADDING;
        graph.set_node(node_key(node.id), Some(NodeLabel { width, height: NODE_HEIGHT, ..NodeLabel::default() }));
        let parent = row.loops.last().map(|&head| loop_key(head));
        if row.loops.last() == Some(&node.id) {
            loops.push(node.id);
            graph.set_node(loop_key(node.id), Some(NodeLabel::default()));
            graph.set_parent(&loop_key(node.id), row.loops.iter().nth_back(1).map(|&outer| loop_key(outer)).as_deref());
        }
        graph.set_parent(&node_key(node.id), parent.as_deref());
    }
    let edges = || {
        nodes(rows).flat_map(|node| node.inputs.iter().enumerate().map(move |(index, &edge)| (node.id, index, edge)))
    };
    let edges = || edges().filter(|&(to, _, edge)| edge.from != to);
    for (to, index, edge) in edges() {
        let (upper, lower, name) = edge_key(to, index, edge);
        // The control flow is kept straightest.
        let weight = if edge.kind == EdgeKind::Control && !edge.is_back { 8 } else { 1 };
        graph.set_edge(upper, lower, Some(EdgeLabel { weight, ..EdgeLabel::default() }), Some(&name));
    }
    let spacing = LayoutOptions {
        nodesep: 14.0,
        edgesep: 8.0,
        ranksep: 20.0,
        marginx: 12.0,
        marginy: 12.0,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut graph, Some(spacing));

    let frame = |key: String| {
        let placed = graph.node(&key)?;
        Some([placed.x? - placed.width / 2.0, placed.y? - placed.height / 2.0, placed.width, placed.height].map(pixel))
    };
    let route = |(to, index, edge): (NodeId, usize, Edge)| {
        let (upper, lower, name) = edge_key(to, index, edge);
        let points = &graph.edge(&upper, &lower, Some(&name))?.points;
        let points: Vec<i32> = points.iter().flat_map(|point| [point.x, point.y]).map(pixel).collect();
        Some(json!([to.index(), index, points]))
    };
    let size = graph.graph_label::<GraphLabel>().map(|whole| [whole.width, whole.height].map(pixel));
    json!({
        "size": size,
        "nodes": nodes(rows).map(|node| json!([node.id.index(), frame(node_key(node.id))])).collect::<Value>(),
        "loops": loops.into_iter().filter_map(|head| frame(loop_key(head))).collect::<Vec<_>>(),
        "edges": edges().filter_map(route).collect::<Value>(),
    })
}

fn pixel(coordinate: f64) -> i32 {
    coordinate.round() as i32
}

fn node_key(node: NodeId) -> String {
    format!("{node:?}")
}

fn loop_key(head: NodeId) -> String {
    format!("loop {head:?}")
}

/// The upper end, the lower end, and a name. Back edges are turned round, so that a loop's head is at its top.
fn edge_key(to: NodeId, index: usize, edge: Edge) -> (String, String, String) {
    let (upper, lower) = if edge.is_back { (to, edge.from) } else { (edge.from, to) };
    (node_key(upper), node_key(lower), format!("{to:?} {index}"))
}
