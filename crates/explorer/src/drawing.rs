//! Lays a whole graph out. dagre chooses the layers, and an order in each that crosses few edges and keeps loops
//! together.

use std::collections::{BTreeMap, BTreeSet};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use serde_json::{Value, json};
use shoal_ir_graph::NodeId;

use crate::packing::{Item, pack};
use crate::row::{Edge, EdgeKind, Node, Row};

/// Past these, a drawing of the whole is slow to make and no help to read.
const MOST_NODES: usize = 120;
const MOST_EDGES: usize = 240;

/// In pixels; `page/graph.js` agrees.
const CHARACTER_WIDTH: f64 = 7.0;
const NODE_PADDING: f64 = 16.0;
const NODE_HEIGHT: f64 = 22.0;
const NODE_GAP: f64 = 18.0;
const EDGE_GAP: f64 = 7.0;
const LAYER_GAP: f64 = 34.0;
const MARGIN: f64 = 14.0;

/// A measure of the work of drawing `rows`, if they are few enough to be drawn.
pub(crate) fn cost(rows: &[&Row]) -> Option<usize> {
    let (node_count, edge_count) = (nodes(rows).count(), links(rows).count());
    (node_count <= MOST_NODES && edge_count <= MOST_EDGES).then_some(node_count * edge_count)
}

/// The page's `Drawing`.
pub(crate) fn draw(rows: &[&Row]) -> Value {
    let layered = layer(rows);
    let mut picture = Picture::default();
    let mut item_of = BTreeMap::new();
    for (node, loops) in nodes(rows) {
        let (x, y) = layered.node(&node_key(node.id)).and_then(|placed| placed.x.zip(placed.y)).unwrap_or_default();
        item_of.insert(node.id, picture.add(x, y, width(node) + NODE_GAP, loops));
    }
    let layers: BTreeSet<i32> = picture.items.iter().map(|item| item.y).collect();
    let mut routes = Vec::new();
    for link in links(rows) {
        let (upper, lower) = (item_of[&link.upper()], item_of[&link.lower()]);
        let shared = picture.loops[upper].iter().zip(picture.loops[lower]).take_while(|(a, b)| a == b).count();
        let loops = &picture.loops[upper][..shared];
        let placed = layered.edge(&node_key(link.upper()), &node_key(link.lower()), Some(&link.key()));
        let between = picture.items[upper].y + 1..picture.items[lower].y;
        let points = placed.iter().flat_map(|edge| &edge.points);
        let points = points.filter(|point| between.contains(&pixel(point.y)) && layers.contains(&pixel(point.y)));
        let mut route = vec![upper];
        route.extend(points.map(|point| picture.add(point.x, point.y, EDGE_GAP, loops)));
        route.push(lower);
        route.windows(2).for_each(|pair| picture.join(pair[0], pair[1], link.weight().into()));
        routes.push((link, route));
    }
    let total_width = pack(&mut picture.items) + 2.0 * MARGIN;

    let centre = |item: usize| [pixel(picture.items[item].x + MARGIN), picture.items[item].y];
    let frame = |(node, _): (&Node, _)| {
        let ([x, y], width) = (centre(item_of[&node.id]).map(f64::from), width(node));
        json!([node.id.index(), ([x - width / 2.0, y - NODE_HEIGHT / 2.0, width, NODE_HEIGHT].map(pixel))])
    };
    let edge = |(link, route): (Link, Vec<usize>)| {
        json!([
            link.reader.index(),
            link.input,
            route[1..route.len() - 1].iter().map(|&item| centre(item)).collect::<Vec<_>>()
        ])
    };
    let bottom = picture.items.iter().map(|item| item.y).max().unwrap_or(0);
    json!({
        "size": [pixel(total_width), bottom + pixel(NODE_HEIGHT + MARGIN)],
        "nodes": nodes(rows).map(frame).collect::<Value>(),
        "edges": routes.into_iter().map(edge).collect::<Value>(),
        "loops": picture.outlines(),
    })
}

fn layer(rows: &[&Row]) -> Graph<NodeLabel, EdgeLabel> {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    let loop_key = |head: &NodeId| format!("loop {head:?}");
    for (node, loops) in nodes(rows) {
        let label = NodeLabel { width: width(node), height: NODE_HEIGHT, ..NodeLabel::default() };
        graph.set_node(node_key(node.id), Some(label));
        if loops.last() == Some(&node.id) {
            graph.set_node(loop_key(&node.id), Some(NodeLabel::default()));
            graph.set_parent(&loop_key(&node.id), loops.iter().nth_back(1).map(loop_key).as_deref());
        }
        graph.set_parent(&node_key(node.id), loops.last().map(loop_key).as_deref());
    }
    for link in links(rows) {
        let label = EdgeLabel { weight: link.weight(), ..EdgeLabel::default() };
        graph.set_edge(node_key(link.upper()), node_key(link.lower()), Some(label), Some(&link.key()));
    }
    dagre::layout(&mut graph, Some(LayoutOptions { ranksep: LAYER_GAP, marginy: MARGIN, ..LayoutOptions::default() }));
    graph
}

/// Each node, with the heads of the loops around it.
fn nodes<'a>(rows: &[&'a Row]) -> impl Iterator<Item = (&'a Node, &'a [NodeId])> {
    rows.iter().filter_map(|row| Some((row.node.as_ref()?, row.loops.as_slice())))
}

fn links(rows: &[&Row]) -> impl Iterator<Item = Link> {
    let links = nodes(rows).flat_map(|(node, _)| {
        node.inputs.iter().enumerate().map(|(input, &edge)| Link {
            reader: node.id,
            input,
            edge,
            is_phi: node.kind == "phi",
        })
    });
    links.filter(|link| link.reader != link.edge.from)
}

fn width(node: &Node) -> f64 {
    node.label.chars().count() as f64 * CHARACTER_WIDTH + NODE_PADDING
}

fn pixel(coordinate: f64) -> i32 {
    coordinate.round() as i32
}

fn node_key(node: NodeId) -> String {
    format!("{node:?}")
}

/// An edge to draw. Back edges are turned round, so that a loop's head is at its top.
#[derive(Clone, Copy)]
struct Link {
    reader: NodeId,
    input: usize,
    edge: Edge,
    is_phi: bool,
}

impl Link {
    fn upper(self) -> NodeId {
        if self.edge.is_back { self.reader } else { self.edge.from }
    }

    fn lower(self) -> NodeId {
        if self.edge.is_back { self.edge.from } else { self.reader }
    }

    fn key(self) -> String {
        format!("{:?} {}", self.reader, self.input)
    }

    /// The control flow is kept shortest and straightest, and phis close to their regions.
    fn weight(self) -> i32 {
        match self.edge.kind {
            EdgeKind::Control if !self.edge.is_back => 4,
            EdgeKind::Anchor if self.is_phi => 4,
            _ => 1,
        }
    }
}

#[derive(Default)]
struct Picture<'a> {
    items: Vec<Item>,
    /// For each item, the heads of the loops that it lies in.
    loops: Vec<&'a [NodeId]>,
}

impl<'a> Picture<'a> {
    fn add(&mut self, x: f64, y: f64, width: f64, loops: &'a [NodeId]) -> usize {
        self.items.push(Item { x, y: pixel(y), width, springs: Vec::new() });
        self.loops.push(loops);
        self.items.len() - 1
    }

    fn join(&mut self, a: usize, b: usize, pull: f64) {
        // The middle of a long edge is stiffer than its ends, so that it runs straight past the nodes.
        let pull = if self.items[a].width.max(self.items[b].width) == EDGE_GAP { 4.0 * pull } else { pull };
        self.items[a].springs.push((b, pull));
        self.items[b].springs.push((a, pull));
    }

    /// For each loop, `[y, left, right]` of each layer in which it has a node.
    fn outlines(&self) -> Vec<Vec<[i32; 3]>> {
        let mut spans: BTreeMap<NodeId, BTreeMap<i32, (f64, f64, bool)>> = BTreeMap::new();
        for (item, heads) in self.items.iter().zip(&self.loops) {
            for &head in *heads {
                let span = spans.entry(head).or_default().entry(item.y).or_insert((item.x, item.x, false));
                let (left, right) = (item.x - item.width / 2.0, item.x + item.width / 2.0);
                *span = (span.0.min(left), span.1.max(right), span.2 || item.width > EDGE_GAP);
            }
        }
        let outline = |layers: BTreeMap<i32, (f64, f64, bool)>| {
            let with_nodes = layers.into_iter().filter(|&(_, (.., has_node))| has_node);
            with_nodes.map(|(y, (left, right, _))| [y, pixel(left + MARGIN), pixel(right + MARGIN)]).collect()
        };
        spans.into_values().map(outline).collect()
    }
}
