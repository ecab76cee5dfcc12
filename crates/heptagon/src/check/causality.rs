//! No variable may need its own value within one instant.

use std::collections::VecDeque;

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;
use shoal_source::{Diagnostic, Span};

use super::Written;
use crate::error::{CAUSALITY, Result};
use crate::normal::Var;
use crate::syntax::{ExprKind, Term};

/// How many variables of a cycle are named, and how many are shown in place.
const NAMED: usize = 12;
const SHOWN: usize = 4;

/// The vertices are the variables, then the resets, then the equations. An edge leads to what is needed; if that is a
/// variable, the edge holds the place that reads it.
type Needs = DiGraph<(), Option<Span>>;

pub(crate) fn check(written: &Written<'_>) -> Result<()> {
    let body = written.origin.body;
    let first_reset = written.node.variables.len();
    let mut needs = Needs::new();
    for _ in 0..first_reset + body.resets.len() {
        needs.add_node(());
    }
    let add_needs = |needs: &mut Needs, vertex: NodeIndex, term: Term, reset: Option<usize>| {
        if let Some(reset) = reset {
            needs.add_edge(vertex, NodeIndex::new(first_reset + reset), None);
        }
        instant_reads(written, term, |var, span| {
            needs.add_edge(vertex, NodeIndex::new(var.index()), Some(span));
        });
    };
    for (rank, reset) in body.resets.iter().enumerate() {
        add_needs(&mut needs, NodeIndex::new(first_reset + rank), reset.condition, reset.enclosing);
    }
    for (equation, pattern) in written.equations() {
        let vertex = needs.add_node(());
        for var in pattern {
            needs.add_edge(NodeIndex::new(var.index()), vertex, None);
        }
        add_needs(&mut needs, vertex, equation.value, equation.reset);
    }
    match toposort(&needs, None) {
        Ok(_) => Ok(()),
        Err(cycle) => Err(describe(written, shortest_cycle(&needs, cycle.node_id())).into()),
    }
}

fn instant_reads(written: &Written<'_>, term: Term, mut visit: impl FnMut(Var, Span)) {
    let mut pending = vec![term.root];
    while let Some(id) = pending.pop() {
        let expr = &written.expressions[id];
        if let Some(var) = written.facts[id].reads {
            visit(var, expr.span);
        }
        match expr.kind {
            ExprKind::Pre => {}
            ExprKind::Fby => pending.push(expr.operands[0]),
            _ => pending.extend(&expr.operands),
        }
    }
}

/// The reads along a shortest cycle through `start`, which lies on one.
fn shortest_cycle(needs: &Needs, start: NodeIndex) -> Vec<(Var, Span)> {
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
        reads.extend(needs[edge].map(|span| (Var::new(vertex.index()), span)));
        vertex = previous;
    }
    reads.reverse();
    reads
}

fn describe(written: &Written<'_>, mut reads: Vec<(Var, Span)>) -> Diagnostic {
    let earliest = (0..reads.len()).min_by_key(|&at| reads[at].1).unwrap_or(0);
    reads.rotate_left(earliest);
    let name = |at: usize| written.node.name_of(reads[at % reads.len()].0);
    let reader = |at: usize| name(at + reads.len() - 1);
    let mut path: Vec<&str> = (0..reads.len().min(NAMED)).map(reader).collect();
    path.extend((reads.len() > NAMED).then_some("..."));
    let message = format!("`{0}` needs its own value in the same instant: {1} -> {0}", reader(0), path.join(" -> "));
    let mut error = Diagnostic::error(CAUSALITY, reads[0].1, message);
    for (at, &(_, span)) in reads.iter().enumerate().take(SHOWN) {
        error = error.with_label(span, format!("`{}` needs `{}`", reader(at), name(at)));
    }
    error.with_help("break the cycle with `fby` or `pre` in this node; a delay inside a callee does not count")
}
