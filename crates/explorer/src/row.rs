//! A function at one moment, as rows: the lines of its text, with all that the page shows about each node.

use shoal_ir_graph::analysis::{Loops, Schedule, inputs_first};
use shoal_ir_graph::text::{Line, Printer};
use shoal_ir_graph::{FuncId, Graph, NodeId, NodeMap, Op, Position, Role, Stamp, Symbols, Type, Use, stamp};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    /// Empty for a parameter, which is drawn but has no line of its own.
    pub(crate) text: String,
    /// The heads of the loops around it, outermost first.
    pub(crate) loops: Vec<NodeId>,
    pub(crate) node: Option<Node>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) id: NodeId,
    /// A call or an allocation stands for its result too.
    pub(crate) result: Option<NodeId>,
    /// The page's style for it.
    pub(crate) kind: &'static str,
    pub(crate) label: String,
    pub(crate) position: Position,
    pub(crate) stamp: Option<Stamp>,
    pub(crate) inputs: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub(crate) from: NodeId,
    pub(crate) kind: EdgeKind,
}

/// In the order of the page's `EDGE_KINDS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EdgeKind {
    Control,
    Data,
    Memory,
    /// A guard, or a phi's region.
    Anchor,
}

/// Deeper loops are shown as part of the one at this depth, which keeps a row small.
const DEEPEST_LOOP: u32 = 8;
const LONGEST_LABEL: usize = 22;

pub(crate) fn rows(printer: &Printer<'_>, symbols: &Symbols, function: FuncId, graph: &Graph) -> Vec<Row> {
    let schedule = Schedule::of(graph);
    let view = View { symbols, graph, stamps: stamps(graph, &schedule), loops: schedule.cfg().loops(), schedule };
    let parameters = graph.nodes().filter(|&node| matches!(graph.op(node), Op::Param(_)) && graph.is_used(node));
    let parameter = |id| Row { text: String::new(), loops: Vec::new(), node: Some(view.node(id, None, "param")) };
    let mut rows: Vec<Row> = parameters.map(parameter).collect();
    let mut loops = Vec::new();
    for Line { text, node, result, .. } in printer.lines(function, graph) {
        match node {
            Some(node) if graph.op(node).begins_block() => loops = view.loops_around(node),
            None if !text.starts_with(' ') => loops.clear(),
            _ => {}
        }
        let mnemonic = text
            .split_once(" = ")
            .filter(|_| result.is_some() || node.is_some_and(|node| !graph.op(node).is_control()));
        let mnemonic = mnemonic
            .map_or(&*text, |(_, right)| right)
            .split([' ', '.'])
            .find(|word| !word.is_empty())
            .unwrap_or_default();
        let node = node.map(|id| view.node(id, result, mnemonic));
        rows.push(Row { text, loops: loops.clone(), node });
    }
    rows
}

/// What each value's inputs say of it. Nothing is assumed of what comes round a loop.
fn stamps(graph: &Graph, schedule: &Schedule) -> NodeMap<Option<Stamp>> {
    let mut stamps = NodeMap::new(graph, None);
    for node in inputs_first(graph, schedule.cfg()).into_iter().filter(|&node| graph.ty(node) != Type::Control) {
        let known = |input: NodeId| match graph.as_const(input) {
            Some(bits) => Stamp::constant(graph.ty(input), bits),
            None => stamps[input].unwrap_or_else(|| Stamp::full(graph.ty(input))),
        };
        stamps[node] = Some(stamp::transfer(graph, graph.op(node), graph.ty(node), graph.inputs(node), known));
    }
    stamps
}

struct View<'a> {
    symbols: &'a Symbols,
    graph: &'a Graph,
    schedule: Schedule,
    loops: Loops,
    stamps: NodeMap<Option<Stamp>>,
}

impl View<'_> {
    fn loops_around(&self, head: NodeId) -> Vec<NodeId> {
        let cfg = self.schedule.cfg();
        let nest = std::iter::successors(self.loops.innermost(cfg.block_of(head)), |&inner| self.loops.parent(inner));
        let headers = nest.map(|id| self.loops.header(id)).filter(|&header| self.loops.depth(header) <= DEEPEST_LOOP);
        let mut heads: Vec<NodeId> = headers.map(|header| cfg.head(header)).collect();
        heads.reverse();
        heads
    }

    fn node(&self, id: NodeId, result: Option<NodeId>, mnemonic: &str) -> Node {
        let kind = match self.graph.op(id) {
            Op::Trap(_) => "trap",
            Op::Phi => "phi",
            Op::Refine(_) => "refine",
            Op::Load(_) => "memory",
            op if op.is_effect() => "effect",
            op if op.is_control() => "control",
            op if op.is_leaf() => "leaf",
            _ => "value",
        };
        let mut label = self.label(id, result, mnemonic);
        if label.chars().count() > LONGEST_LABEL {
            label = label.chars().take(LONGEST_LABEL - 1).chain(['…']).collect();
        }
        let (position, stamp) = (self.graph.position(id), self.stamps[result.unwrap_or(id)]);
        Node { id, result, kind, label, position, stamp, inputs: self.inputs(id) }
    }

    /// The node's name and operation, and those of its operands that are not drawn.
    fn label(&self, node: NodeId, result: Option<NodeId>, mnemonic: &str) -> String {
        let (graph, number) = (self.graph, node.index());
        let operation = match graph.op(node) {
            Op::Start => return "entry".to_owned(),
            Op::Region if self.loops.headed_by(self.schedule.cfg().block_of(node)).is_some() => {
                return format!("b{number} loop");
            }
            Op::Region => return format!("b{number} merge"),
            Op::Arm(arm) if matches!(graph.op(graph.test_of(node)), Op::Branch(_)) => {
                return format!("b{number} {}", arm == 0);
            }
            Op::Arm(arm) => return format!("b{number} arm {arm}"),
            Op::SlotAddr(_) => return format!("s{number} slot"),
            Op::Trap(cause) => format!("trap {}", cause.name()),
            Op::Call(callee) => format!("call {}", self.symbols.function(callee).name()),
            _ => {
                let constants = graph.inputs(node).iter().filter_map(|&input| self.constant(input));
                std::iter::once(mnemonic.to_owned()).chain(constants.take(LONGEST_LABEL)).collect::<Vec<_>>().join(" ")
            }
        };
        match result.or((!graph.op(node).is_control()).then_some(node)) {
            Some(value) => format!("v{} {operation}", value.index()),
            None => operation,
        }
    }

    fn constant(&self, node: NodeId) -> Option<String> {
        Some(match (self.graph.op(node), self.graph.ty(node)) {
            (Op::Const(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(0), Type::Ptr) => "null".to_owned(),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::FuncAddr(function), _) => format!("&{}", self.symbols.function(function).name()),
            (Op::DataAddr(data), _) => format!("&{}", self.symbols.data(data).name()),
            _ => return None,
        })
    }

    fn inputs(&self, node: NodeId) -> Vec<Edge> {
        let (graph, op) = (self.graph, self.graph.op(node));
        let edge = |(index, &input): (usize, &NodeId)| {
            let kind = match graph.op(input) {
                Op::Anywhere | Op::Const(_) | Op::FuncAddr(_) | Op::DataAddr(_) => return None,
                from if !from.is_control() => EdgeKind::Data,
                _ if op.is_control() => EdgeKind::Control,
                _ if graph.role(Use { user: node, index }) == Role::State => EdgeKind::Memory,
                _ => EdgeKind::Anchor,
            };
            let from = if graph.op(input).is_result() { graph.effect_of(input) } else { input };
            Some(Edge { from, kind })
        };
        graph.inputs(node).iter().enumerate().filter_map(edge).collect()
    }
}
