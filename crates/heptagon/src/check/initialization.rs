//! `pre` has no first value, and that gap must not reach an output or the state.

use petgraph::graph::{DiGraph, NodeIndex};
use shoal_source::{Diagnostic, Span};

use super::Written;
use crate::error::{INITIALIZATION, Result};
use crate::normal::Var;
use crate::syntax::{ExprId, ExprKind};

/// The vertices are the variables, then the node's expressions. A missing first value flows along the edges.
struct Flows<'a> {
    written: &'a Written<'a>,
    graph: DiGraph<(), ()>,
    /// What must have a first value: its vertex, its place, and what it is.
    demands: Vec<(NodeIndex, Span, &'static str)>,
}

pub(crate) fn check(written: &Written<'_>) -> Result<()> {
    let body = written.origin.body;
    let is_pre = |&id: &ExprId| matches!(written.expressions[id].kind, ExprKind::Pre);
    let gaps: Vec<ExprId> = body.expressions.clone().filter(is_pre).collect();
    if gaps.is_empty() {
        return Ok(());
    }
    let flows = Flows::of(written);
    let mut gap_reaching = vec![None; flows.graph.node_count()];
    for gap in gaps {
        let mut pending = vec![flows.vertex(gap)];
        while let Some(vertex) = pending.pop() {
            if gap_reaching[vertex.index()].is_none() {
                gap_reaching[vertex.index()] = Some(gap);
                pending.extend(flows.graph.neighbors(vertex));
            }
        }
    }
    let unmet =
        flows.demands.iter().filter_map(|&(vertex, span, what)| Some((span, what, gap_reaching[vertex.index()]?)));
    let Some((span, what, gap)) = unmet.min() else { return Ok(()) };
    let error = Diagnostic::error(INITIALIZATION, span, format!("{what} may be undefined at the first instant"))
        .with_label(written.expressions[gap].span, "this `pre` has no first value")
        .with_help("give it one, as in `0 -> pre x` or `0 fby x`");
    Err(error.into())
}

impl<'a> Flows<'a> {
    fn of(written: &'a Written<'a>) -> Self {
        let body = written.origin.body;
        let mut flows = Self { written, graph: DiGraph::new(), demands: Vec::new() };
        for _ in 0..written.node.variables.len() + body.expressions.len() {
            flows.graph.add_node(());
        }
        body.expressions.clone().for_each(|id| flows.expression(id));
        body.resets.iter().for_each(|reset| flows.demand(&[reset.condition.root], "this reset condition"));
        for (equation, pattern) in written.equations() {
            flows.assign(pattern, equation.value.root);
            for (name, var) in equation.pattern.iter().zip(pattern) {
                if var.index() < written.node.interface_size() {
                    flows.demands.push((NodeIndex::new(var.index()), name.span, "this output"));
                }
            }
        }
        flows
    }

    fn vertex(&self, id: ExprId) -> NodeIndex {
        NodeIndex::new(self.written.node.variables.len() + id - self.written.origin.body.expressions.start)
    }

    fn expression(&mut self, id: ExprId) {
        let (expr, fact) = (&self.written.expressions[id], self.written.facts[id]);
        let operands = expr.operands.as_slice();
        let flowing = match expr.kind {
            ExprKind::Pre => &[],
            ExprKind::Fby | ExprKind::Arrow => &operands[..1],
            _ => operands,
        };
        let read = fact.reads.map(|var| NodeIndex::new(var.index()));
        for &operand in flowing {
            self.graph.add_edge(self.vertex(operand), self.vertex(id), ());
        }
        if let Some(variable) = read {
            self.graph.add_edge(variable, self.vertex(id), ());
        }
        match expr.kind {
            ExprKind::Pre => self.demand(operands, "the operand of `pre`"),
            ExprKind::Fby => self.demand(&operands[1..], "the right side of `fby`"),
            ExprKind::Iterate(_) => self.demand(operands, "this argument of an iterator"),
            _ if fact.calls_stateful_node => self.demand(operands, "this argument of a stateful node"),
            _ => {}
        }
    }

    fn demand(&mut self, ids: &[ExprId], what: &'static str) {
        for &id in ids {
            self.demands.push((self.vertex(id), self.written.expressions[id].span, what));
        }
    }

    /// A tuple literal is taken by component; any other value flows to the whole pattern.
    fn assign(&mut self, mut pattern: &[Var], value: ExprId) {
        let expr = &self.written.expressions[value];
        if !matches!(expr.kind, ExprKind::Tuple) {
            for var in pattern {
                self.graph.add_edge(self.vertex(value), NodeIndex::new(var.index()), ());
            }
            return;
        }
        for &component in &expr.operands {
            let (own, rest) = pattern.split_at(self.written.facts[component].arity as usize);
            self.assign(own, component);
            pattern = rest;
        }
    }
}
