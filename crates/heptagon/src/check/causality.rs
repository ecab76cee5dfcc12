//! No variable may need its own value within one instant.
//!
//! The rule is the kernel's, on the translation. There a variable has one equation however many branches define it, and
//! it needs every condition that chooses among them or resets it. That can be read off the tree of blocks, so a cycle
//! is shown as it was written.

use std::collections::VecDeque;

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use shoal_source::{Diagnostic, Span};

use crate::error::CAUSALITY;
use crate::normal::{Node, Var};
use crate::structured::{Block, Body, Condition, Form, Item, OutlineId};

/// How many variables of a cycle are named, and how many are shown in place.
const NAMED: usize = 12;
const SHOWN: usize = 4;

/// The vertices are the variables, and then the equations and control structures. An edge leads to what is needed; if
/// that is a variable, the edge holds the read.
type Needs = DiGraph<(), Option<Read>>;

#[derive(Clone, Copy)]
struct Read {
    var: Var,
    span: Span,
    /// The keyword of the control structure whose condition this is in.
    tested_by: Option<&'static str>,
}

pub(crate) fn check(node: &Node, body: &Body) -> Vec<Diagnostic> {
    let mut builder = Builder { body, needs: Needs::new() };
    node.all_vars().for_each(|_| _ = builder.needs.add_node(()));
    builder.block(&body.root, None);
    let cycle = toposort(&builder.needs, None).err();
    Vec::from_iter(cycle.map(|cycle| describe(node, shortest_cycle(&builder.needs, cycle.node_id()))))
}

struct Builder<'a> {
    body: &'a Body,
    needs: Needs,
}

impl Builder<'_> {
    /// `control` is the innermost structure around the block.
    fn block(&mut self, block: &Block, control: Option<NodeIndex>) {
        for item in &block.items {
            match item {
                Item::Operation(_) | Item::Annotation(_) => {}
                Item::Definition { targets, value } => {
                    let equation = self.vertex(control);
                    for (var, _) in targets {
                        self.needs.add_edge(NodeIndex::new(var.index()), equation, None);
                    }
                    self.add_reads(equation, *value, None);
                }
                Item::Block(inner) | Item::Contract(inner, _) => self.block(inner, control),
                Item::Reset(reset) => self.structure(control, "every", [&reset.condition], [&reset.body]),
                Item::Switch(switch) => self.structure(control, "switch", [&switch.selector], &switch.arms),
                Item::Present(present) => {
                    present.tests.iter().for_each(|(tests, _)| self.block(tests, control));
                    self.structure(control, "present", present.tests.iter().map(|test| &test.1), &present.arms);
                }
                // An `until` acts only at the next instant, so nothing needs it.
                Item::Automaton(automaton) => {
                    let states = automaton.states.iter();
                    states.clone().for_each(|state| self.block(&state.tests, control));
                    let conditions = states.clone().flat_map(|state| &state.unless).map(|exit| &exit.condition);
                    self.structure(control, "unless", conditions, states.map(|state| &state.body));
                }
            }
        }
    }

    fn structure<'b>(
        &mut self,
        enclosing: Option<NodeIndex>,
        keyword: &'static str,
        conditions: impl IntoIterator<Item = &'b Condition>,
        blocks: impl IntoIterator<Item = &'b Block>,
    ) {
        let control = self.vertex(enclosing);
        for condition in conditions {
            self.add_reads(control, condition.outline, Some(keyword));
        }
        for block in blocks {
            self.block(block, Some(control));
        }
    }

    fn vertex(&mut self, control: Option<NodeIndex>) -> NodeIndex {
        let vertex = self.needs.add_node(());
        control.map(|control| self.needs.add_edge(vertex, control, None));
        vertex
    }

    fn add_reads(&mut self, reader: NodeIndex, root: OutlineId, tested_by: Option<&'static str>) {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            let outline = &self.body.outlines[id as usize];
            if let Form::Reads(var) = outline.form {
                self.needs.add_edge(
                    reader,
                    NodeIndex::new(var.index()),
                    Some(Read { var, span: outline.span, tested_by }),
                );
            }
            match outline.form {
                Form::Pre => {}
                Form::Fby => pending.push(outline.operands[0]),
                _ => pending.extend(&outline.operands),
            }
        }
    }
}

/// The reads along a shortest cycle through `start`, which lies on one.
fn shortest_cycle(needs: &Needs, start: NodeIndex) -> Vec<Read> {
    let mut reached_by: Vec<Option<(NodeIndex, EdgeIndex)>> = vec![None; needs.node_count()];
    let mut queue = VecDeque::from([start]);
    while let Some(vertex) = queue.pop_front() {
        for edge in needs.edges(vertex) {
            reached_by[edge.target().index()].get_or_insert_with(|| {
                queue.push_back(edge.target());
                (vertex, edge.id())
            });
        }
    }
    let mut reads = Vec::new();
    let mut vertex = start;
    while let Some((previous, edge)) = reached_by[vertex.index()].take() {
        reads.extend(needs[edge]);
        vertex = previous;
    }
    reads.reverse();
    reads
}

fn describe(node: &Node, mut reads: Vec<Read>) -> Diagnostic {
    let earliest = (0..reads.len()).min_by_key(|&at| reads[at].span).unwrap_or(0);
    reads.rotate_left(earliest);
    let name = |at: usize| node.name_of(reads[at % reads.len()].var);
    let reader = |at: usize| name(at + reads.len() - 1);
    let mut path: Vec<&str> = (0..reads.len().min(NAMED)).map(reader).collect();
    path.extend((reads.len() > NAMED).then_some("..."));
    let message = format!("`{0}` needs its own value in the same instant: {1} -> {0}", reader(0), path.join(" -> "));
    let mut error = Diagnostic::error(CAUSALITY, reads[0].span, message);
    for (at, read) in reads.iter().enumerate().take(SHOWN) {
        let because = match read.tested_by {
            Some("every") => ", which resets it",
            Some(_) => ", which chooses its equation",
            None => "",
        };
        error = error.with_label(read.span, format!("`{}` needs `{}`{because}", reader(at), name(at)));
    }
    error.with_help(match reads.iter().position(|read| read.tested_by == Some("unless")) {
        Some(at) => format!("`unless` is tested before the state runs; test `last {}`, or use `until`", name(at)),
        None => {
            "break the cycle with `fby` or `pre` in this node; a delay in a callee counts only if the call is `inlined`"
                .to_owned()
        }
    })
}
