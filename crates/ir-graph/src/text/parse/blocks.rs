//! A function's labels and names, and the edges between its blocks.

use super::cursor::Cursor;
use super::items::Scope;
use super::{Fault, Parsed};
use crate::hash::HashMap;
use crate::text::{Names, spelling};
use crate::{FuncId, Graph, NodeId, NodeMap, Op, Position, Stage, Type};

/// A body that is yet to be read.
pub(super) struct Source<'a> {
    pub(super) func: FuncId,
    pub(super) params: Vec<Option<&'a str>>,
    pub(super) stage: Stage,
    pub(super) lines: Vec<Cursor<'a>>,
    pub(super) close: &'a str,
}

/// Where each node was written.
pub(super) type Places<'a> = NodeMap<Option<&'a str>>;

/// An input of a node. A name may be defined further down.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Node(NodeId),
    Name(&'a str),
}

/// A way from one block to another: a jump after the node `from`, or an arm of it.
struct Edge<'a> {
    from: NodeId,
    arm: Option<u32>,
    source: NodeId,
    target: &'a str,
}

pub(super) struct Body<'a, 's> {
    pub(super) scope: &'s Scope<'a>,
    pub(super) source: &'s Source<'a>,
    pub(super) graph: Graph,
    /// The head of the block being read.
    pub(super) head: NodeId,
    /// Its latest control node, unless it has ended.
    pub(super) here: Option<NodeId>,
    /// The phis, each with its values by the label of the predecessor.
    pub(super) phis: Vec<(NodeId, Vec<(&'a str, Input<'a>)>)>,
    names: HashMap<&'a str, NodeId>,
    forward: Vec<(NodeId, usize, &'a str)>,
    edges: Vec<Edge<'a>>,
    order: Vec<NodeId>,
    places: Places<'a>,
    /// Where the line being read begins.
    line_start: &'a str,
}

pub(super) fn body<'a>(
    scope: &Scope<'a>,
    source: &Source<'a>,
    names: Option<&mut Names>,
) -> Parsed<'a, (Graph, Places<'a>)> {
    let graph = Graph::new();
    let mut body = Body {
        scope,
        source,
        head: Graph::START,
        here: Some(Graph::START),
        phis: Vec::new(),
        names: HashMap::default(),
        forward: Vec::new(),
        edges: Vec::new(),
        order: vec![Graph::START],
        places: NodeMap::new(&graph, None),
        line_start: source.close,
        graph,
    };
    let types = scope.module.function(source.func).signature().params();
    for (index, (name, &ty)) in source.params.iter().zip(types).enumerate() {
        let param = body.graph.leaf(Op::Param(index as u32), ty);
        name.map_or(Ok(()), |name| body.define(name, param))?;
    }
    source.lines.iter().try_for_each(|&line| body.line(line))?;
    body.require_ended(source.close)?;
    body.connect()?;

    if source.stage != Stage::Floating {
        body.graph.set_schedule(body.order);
    }
    if source.stage == Stage::Fixed {
        body.graph.mark_fixed();
    }
    if let Some(names) = names {
        names.0.extend(body.names.into_iter().map(|(name, node)| ((source.func, node), name.into())));
    }
    Ok((body.graph, body.places))
}

impl<'a> Body<'a, '_> {
    fn line(&mut self, mut line: Cursor<'a>) -> Parsed<'a, ()> {
        self.line_start = line.peek();
        let first_new = self.order.len();
        let mut positioned = first_new;
        match line.word_before(":") {
            Some(label) if self.is_blank() && self.places[Graph::START].is_none() => {
                self.places[Graph::START] = Some(label);
                self.define(label, Graph::START)?;
                positioned = 0;
            }
            Some(label) => {
                self.require_ended(label)?;
                // Whether it is an arm instead shows once all edges are known.
                self.head = self.add(Op::Region, Type::Control, &[]);
                self.here = Some(self.head);
                self.define(label, self.head)?;
            }
            None => {
                self.instruction(&mut line)?;
                if !self.is_blank() && self.places[Graph::START].is_none() {
                    self.places[Graph::START] = Some(self.line_start);
                    self.names.entry("entry").or_insert(Graph::START);
                }
            }
        }
        if line.sees("@") {
            let position = self.scope.position(&mut line)?;
            self.order[positioned..].iter().for_each(|&node| self.graph.set_position(node, position));
        }
        line.end()
    }

    /// Whether only slots and constants have been read.
    fn is_blank(&self) -> bool {
        self.order.len() == 1 && self.here.is_some()
    }

    fn require_ended(&self, at: &'a str) -> Parsed<'a, ()> {
        match self.here {
            Some(_) => {
                Err(Fault::new(at, "the block above must end in `jump`, `branch`, `switch`, `return` or `trap`"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn define(&mut self, name: &'a str, node: NodeId) -> Parsed<'a, ()> {
        if matches!(name, "null" | "inf" | "nan" | "anywhere") || spelling::value_type(name).is_some() {
            return Err(Fault::new(name, format!("`{name}` is reserved")));
        }
        self.places[node].get_or_insert(name);
        match self.names.insert(name, node) {
            Some(_) => Err(Fault::new(name, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// The node that `input` stands for, if it is defined by now.
    pub(super) fn known(&self, input: Input<'a>) -> Option<NodeId> {
        match input {
            Input::Node(node) => Some(node),
            Input::Name(name) => self.names.get(name).copied(),
        }
    }

    fn lookup(&self, name: &'a str) -> Parsed<'a, NodeId> {
        self.known(Input::Name(name)).ok_or_else(|| Fault::new(name, format!("`{name}` is not defined")))
    }

    fn label(&self, name: &'a str) -> Parsed<'a, NodeId> {
        let node = self.lookup(name)?;
        if self.graph.op(node).begins_block() {
            Ok(node)
        } else {
            Err(Fault::new(name, format!("`{name}` is no label")))
        }
    }

    /// Adds a node at the end of the block.
    pub(super) fn add(&mut self, op: Op, ty: Type, inputs: &[Input<'a>]) -> NodeId {
        let nodes: Vec<NodeId> = inputs.iter().map(|&input| self.known(input).unwrap_or(Graph::ANYWHERE)).collect();
        let node = self.graph.add(op, ty, &nodes, Position::NONE);
        for (index, &input) in inputs.iter().enumerate() {
            if let Input::Name(name) = input
                && nodes[index] == Graph::ANYWHERE
            {
                self.forward.push((node, index, name));
            }
        }
        self.order.push(node);
        self.places[node] = Some(self.line_start);
        node
    }

    /// Ends the block with a way to `target`.
    pub(super) fn leave(&mut self, from: NodeId, arm: Option<u32>, target: &'a str) {
        self.edges.push(Edge { from, arm, source: self.head, target });
        self.here = None;
    }

    /// Settles all that referred to later lines.
    fn connect(&mut self) -> Parsed<'a, ()> {
        for (node, index, name) in std::mem::take(&mut self.forward) {
            self.graph.set_input(node, index, self.lookup(name)?);
        }
        let sources = self.connect_blocks()?;
        for (phi, entries) in std::mem::take(&mut self.phis) {
            let at = self.places[phi].unwrap_or(self.source.close);
            let mut values = HashMap::default();
            for &(label, value) in &entries {
                let value = match value {
                    Input::Node(node) => node,
                    Input::Name(name) => self.lookup(name)?,
                };
                if values.insert(self.label(label)?, (value, false)).is_some() {
                    return Err(Fault::new(label, format!("the phi has two values for `{label}`")));
                }
            }
            for &source in &sources[self.graph.region_of(phi)] {
                let Some((value, is_used)) = values.get_mut(&source) else {
                    let named = self.names.iter().find(|&(_, &node)| node == source).map_or("entry", |(name, _)| name);
                    return Err(Fault::new(at, format!("the phi has no value for its predecessor `{named}`")));
                };
                *is_used = true;
                self.graph.push_input(phi, *value);
            }
            if let Some(&(label, _)) = entries.iter().find(|(label, _)| !values[&self.names[label]].1) {
                return Err(Fault::new(label, format!("`{label}` does not lead to the phi's block")));
            }
        }
        Ok(())
    }

    /// Gives each label its inputs, and returns the heads of the blocks that they come from.
    fn connect_blocks(&mut self) -> Parsed<'a, NodeMap<Vec<NodeId>>> {
        let edges = std::mem::take(&mut self.edges);
        let targets = edges.iter().map(|edge| self.label(edge.target)).collect::<Parsed<'a, Vec<NodeId>>>()?;
        let mut sources = NodeMap::new(&self.graph, Vec::new());
        edges.iter().zip(&targets).for_each(|(edge, &target)| sources[target].push(edge.source));
        for (edge, target) in edges.into_iter().zip(targets) {
            if target == Graph::START {
                return Err(Fault::new(edge.target, "nothing may jump to the first block"));
            }
            let mut from = edge.from;
            match edge.arm {
                Some(arm) if sources[target].len() == 1 && self.graph.phis(target).next().is_none() => {
                    self.graph.set_op(target, Op::Arm(arm));
                }
                Some(arm) => from = self.add(Op::Arm(arm), Type::Control, &[Input::Node(from)]),
                None => {}
            }
            self.graph.push_input(target, from);
        }
        let is_orphan = |&&node: &&NodeId| self.graph.op(node) == Op::Region && sources[node].is_empty();
        match self.order.iter().find(is_orphan).and_then(|&orphan| self.places[orphan]) {
            Some(label) => Err(Fault::new(label, format!("nothing leads to `{label}`"))),
            None => Ok(sources),
        }
    }
}
