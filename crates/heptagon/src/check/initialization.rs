//! `pre`, and `last` without an initial value, have no first value. That gap must not reach an output, a condition or
//! the state.

use petgraph::graph::{DiGraph, NodeIndex};
use shoal_source::{Diagnostic, Span};

use crate::error::INITIALIZATION;
use crate::normal::{Node, Var};
use crate::structured::{Automaton, Block, Body, Condition, Form, Item, OutlineId};

/// The vertices are the variables, then the expressions. A missing first value flows along the edges.
struct Flows<'a> {
    node: &'a Node,
    body: &'a Body,
    graph: DiGraph<(), ()>,
    gaps: Vec<OutlineId>,
    /// What must have a first value: its vertex, its place, and what it is.
    demands: Vec<(NodeIndex, Span, &'static str)>,
    /// For each variable, how many automata around the current block have defined it in their first instant.
    assured: Vec<u32>,
}

/// Gives an error for each gap that gets anywhere.
pub(crate) fn check(node: &Node, body: &Body) -> Vec<Diagnostic> {
    if !body.outlines.iter().any(|outline| matches!(outline.form, Form::Pre | Form::UninitializedLast(_))) {
        return Vec::new();
    }
    let assured = vec![0; node.variables.len()];
    let mut flows = Flows { node, body, graph: DiGraph::new(), gaps: Vec::new(), demands: Vec::new(), assured };
    for _ in 0..node.variables.len() + body.outlines.len() {
        flows.graph.add_node(());
    }
    flows.block(&body.root);
    let gap_reaching = flows.spread();
    let unmet =
        flows.demands.iter().filter_map(|&(vertex, span, what)| Some((gap_reaching[vertex.index()]?, span, what)));
    let mut unmet: Vec<_> = unmet.collect();
    unmet.sort_unstable();
    unmet.dedup_by_key(|&mut (gap, ..)| gap);
    unmet.sort_unstable_by_key(|&(_, span, _)| span);
    unmet.into_iter().map(|(gap, span, what)| flows.describe(gap, span, what)).collect()
}

impl Flows<'_> {
    /// For each vertex, a gap that reaches it.
    fn spread(&mut self) -> Vec<Option<OutlineId>> {
        let mut gap_reaching = vec![None; self.graph.node_count()];
        self.gaps.sort_unstable();
        for &gap in &self.gaps {
            let mut pending = vec![self.vertex(gap)];
            while let Some(vertex) = pending.pop() {
                if gap_reaching[vertex.index()].is_none() {
                    gap_reaching[vertex.index()] = Some(gap);
                    pending.extend(self.graph.neighbors(vertex));
                }
            }
        }
        gap_reaching
    }

    fn describe(&self, gap: OutlineId, span: Span, what: &str) -> Diagnostic {
        let gap = &self.body.outlines[gap as usize];
        let (label, help) = match gap.form {
            Form::UninitializedLast(var) => {
                let name = self.node.name_of(var);
                (
                    format!("`last {name}` has no first value"),
                    format!("declare one, as in `last {name} : TYPE = VALUE`"),
                )
            }
            _ => {
                ("this `pre` has no first value".to_owned(), "give it one, as in `0 -> pre x` or `0 fby x`".to_owned())
            }
        };
        let error = Diagnostic::error(INITIALIZATION, span, format!("{what} may be undefined at the first instant"));
        error.with_label(gap.span, label).with_help(help)
    }

    fn vertex(&self, id: OutlineId) -> NodeIndex {
        NodeIndex::new(self.node.variables.len() + id as usize)
    }

    fn block(&mut self, block: &Block) {
        for item in &block.items {
            match item {
                Item::Operation(_) | Item::Annotation(_) => {}
                Item::Definition { targets, value } => {
                    self.expression(*value);
                    self.assign(targets, *value);
                }
                Item::Block(inner) => self.block(inner),
                Item::Contract(inner, conditions) => {
                    self.block(inner);
                    conditions.iter().for_each(|condition| self.condition(condition, "this condition"));
                }
                Item::Reset(reset) => {
                    self.condition(&reset.condition, "this reset condition");
                    self.block(&reset.body);
                }
                Item::Switch(switch) => {
                    self.condition(&switch.selector, "this condition");
                    switch.arms.iter().for_each(|arm| self.block(arm));
                }
                Item::Present(present) => {
                    for (tests, condition) in &present.tests {
                        self.block(tests);
                        self.condition(condition, "this condition");
                    }
                    present.arms.iter().for_each(|arm| self.block(arm));
                }
                Item::Automaton(automaton) => self.automaton(automaton),
            }
        }
    }

    /// A first state without `unless` always runs first, so in the others what it defines has a previous value.
    fn automaton(&mut self, automaton: &Automaton) {
        let first = &automaton.states[0];
        let assured = if first.unless.is_empty() { first.body.defined.as_slice() } else { &[] };
        for (rank, state) in automaton.states.iter().enumerate() {
            self.block(&state.tests);
            self.block(&state.body);
            for exit in state.until.iter().chain(&state.unless) {
                self.condition(&exit.condition, "this condition");
            }
            if rank == 0 {
                assured.iter().for_each(|(var, _)| self.assured[var.index()] += 1);
            }
        }
        assured.iter().for_each(|(var, _)| self.assured[var.index()] -= 1);
    }

    fn condition(&mut self, condition: &Condition, what: &'static str) {
        self.expression(condition.outline);
        self.demand(&[condition.outline], what);
    }

    fn expression(&mut self, root: OutlineId) {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            let outline = &self.body.outlines[id as usize];
            let operands = outline.operands.as_slice();
            pending.extend(operands);
            let flowing = match outline.form {
                Form::Pre => &[],
                Form::Fby | Form::Arrow => &operands[..1],
                _ => operands,
            };
            for &operand in flowing {
                self.graph.add_edge(self.vertex(operand), self.vertex(id), ());
            }
            match outline.form {
                Form::Reads(var) => _ = self.graph.add_edge(NodeIndex::new(var.index()), self.vertex(id), ()),
                Form::UninitializedLast(var) if self.assured[var.index()] == 0 => self.gaps.push(id),
                Form::Pre => {
                    self.gaps.push(id);
                    self.demand(operands, "the operand of `pre`");
                }
                Form::Fby => self.demand(&operands[1..], "the right side of `fby`"),
                Form::Iterate => self.demand(operands, "this argument of an iterator"),
                Form::StatefulCall => self.demand(operands, "this argument of a stateful node"),
                _ => {}
            }
        }
    }

    fn demand(&mut self, ids: &[OutlineId], what: &'static str) {
        for &id in ids {
            self.demands.push((self.vertex(id), self.body.outlines[id as usize].span, what));
        }
    }

    /// A tuple literal is taken by component; any other value flows to the whole pattern.
    fn assign(&mut self, mut pattern: &[(Var, Span)], value: OutlineId) {
        let outline = &self.body.outlines[value as usize];
        if outline.form != Form::Tuple {
            for &(var, span) in pattern {
                self.graph.add_edge(self.vertex(value), NodeIndex::new(var.index()), ());
                // The demand is on this equation and not on the variable, so that the right branch is blamed.
                if var.index() < self.node.interface_size() {
                    self.demands.push((self.vertex(value), span, "this output"));
                }
            }
            return;
        }
        for &component in &outline.operands {
            let (own, rest) = pattern.split_at(self.body.outlines[component as usize].arity as usize);
            self.assign(own, component);
            pattern = rest;
        }
    }
}
