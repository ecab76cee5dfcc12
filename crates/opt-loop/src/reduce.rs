//! Strength reduction: arithmetic on counters that an address cannot do for nothing.

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, BlockId, Graph, NodeId, Op, Report, Type};

use crate::nest::{Loop, Nest};
use crate::reassociate::{is_long_sum, reorder_terms};

/// Each new base or counter takes a register for the whole loop.
const MAX_NEW_VALUES: usize = 4;

/// In each innermost loop, makes `a[row + i]` read `(a + row)[i]`, makes a counter times an invariant a counter of its
/// own, and reorders long sums. It hides indexes from the analyses of checks and memory, so run it late.
/// Reports `strength reductions`.
pub fn reduce_loops(graph: &mut Graph, report: &mut Report) {
    let candidates: Vec<NodeId> = graph.nodes().filter(|&node| is_candidate(graph, node)).collect();
    let Some((nest, loops)) = (!candidates.is_empty()).then(|| Nest::of(graph)).flatten() else { return };
    let mut by_header: HashMap<BlockId, Reducer<'_>> =
        loops.iter().map(|of| (of.blocks[0], Reducer { nest: &nest, of, made: Vec::new() })).collect();
    let mut reduced = 0;
    for node in candidates {
        let Some(reducer) = (!graph.is_removed(node)).then(|| by_header.get_mut(&nest.home(graph, node)?)).flatten()
        else {
            continue;
        };
        let outcome = match graph.op(node) {
            Op::Binary(BinaryOp::Mul) => reducer.product(graph, node),
            Op::Binary(_) => reorder_terms(graph, &nest, reducer.of, node),
            _ => reducer.address(graph, node),
        };
        reduced += u64::from(outcome.is_some());
    }
    report.count("strength reductions", reduced);
}

fn is_candidate(graph: &Graph, node: NodeId) -> bool {
    match (graph.op(node), graph.inputs(node)) {
        (Op::Load(_) | Op::Store(_), &[_, _, _, index]) => is_index_only(graph, index),
        (Op::Binary(BinaryOp::Mul), &[a, b]) => {
            graph.as_const(b).is_none() && [a, b].iter().any(|&factor| graph.op(factor) == Op::Phi)
        }
        _ => is_long_sum(graph, node) && !is_index_only(graph, node),
    }
}

/// Whether `node` is a sum that only addresses read.
fn is_index_only(graph: &Graph, node: NodeId) -> bool {
    let reads_as_index =
        |edge: shoal_ir_graph::Use| edge.index == 3 && matches!(graph.op(edge.user), Op::Load(_) | Op::Store(_));
    graph.op(node) == Op::Binary(BinaryOp::Add) && graph.uses(node).take(16).all(reads_as_index)
}

struct Reducer<'a> {
    nest: &'a Nest,
    of: &'a Loop,
    /// What each new value was made from, and the value.
    made: Vec<(Vec<NodeId>, NodeId)>,
}

/// A sum, taken apart.
#[derive(Default)]
struct Terms {
    invariant: Vec<NodeId>,
    varying: Vec<NodeId>,
    constant: i64,
}

impl Reducer<'_> {
    fn address(&mut self, graph: &mut Graph, node: NodeId) -> Option<()> {
        let (Op::Load(access) | Op::Store(access), &[_, _, base, index]) = (graph.op(node), graph.inputs(node)) else {
            return None;
        };
        let mut terms = Terms::default();
        self.gather(graph, index, 3, &mut terms);
        let &[varying] = terms.varying.as_slice() else { return None };
        let offset = terms.constant.checked_mul(access.scale().into())?.checked_add(access.offset().into())?;
        let access = access.at(offset.try_into().ok()?);
        if self.nest.varies(graph, self.of, base) {
            return None;
        }

        let position = graph.position(node);
        let shift = graph.constant(Type::I64, access.scale().ilog2().into());
        let moved = match terms.invariant.as_slice() {
            [] => base,
            invariant => self.make([&[base, shift], invariant].concat(), || {
                invariant.iter().fold(base, |base, &term| {
                    let bytes = graph.add(Op::Binary(BinaryOp::Shl), Type::I64, &[term, shift], position);
                    graph.add(Op::Binary(BinaryOp::PtrAdd), Type::Ptr, &[base, bytes], position)
                })
            })?,
        };
        graph.set_op(node, if matches!(graph.op(node), Op::Load(_)) { Op::Load(access) } else { Op::Store(access) });
        graph.set_input(node, 2, moved);
        graph.set_input(node, 3, varying);
        graph.remove_if_unused(index);
        Some(())
    }

    fn gather(&self, graph: &Graph, node: NodeId, depth: u32, terms: &mut Terms) {
        if let Some(constant) = graph.as_const(node) {
            terms.constant = terms.constant.wrapping_add(constant);
        } else if !self.nest.varies(graph, self.of, node) {
            terms.invariant.push(node);
        } else if depth > 0 && graph.op(node) == Op::Binary(BinaryOp::Add) {
            graph.inputs(node).iter().for_each(|&term| self.gather(graph, term, depth - 1, terms));
        } else {
            terms.varying.push(node);
        }
    }

    fn product(&mut self, graph: &mut Graph, node: NodeId) -> Option<()> {
        let (a, b) = (graph.input(node, 0), graph.input(node, 1));
        let (counter, factor) = [(a, b), (b, a)].into_iter().find_map(|(phi, factor)| {
            Some((
                self.nest.counter(graph, self.of, phi).filter(|_| !self.nest.varies(graph, self.of, factor))?,
                factor,
            ))
        })?;
        let (header, entry, ty, position) = (self.of.header, self.of.entry, graph.ty(node), graph.position(node));
        let phi = self.make(vec![a, b], || {
            let [start, step] =
                [counter.start, counter.step].map(|x| graph.add(Op::Binary(BinaryOp::Mul), ty, &[x, factor], position));
            let phi = graph.add(Op::Phi, ty, &[header], position);
            let next = graph.add(Op::Binary(BinaryOp::Add), ty, &[phi, step], position);
            for index in 0..graph.inputs(header).len() {
                graph.push_input(phi, if index == entry { start } else { next });
            }
            phi
        })?;
        graph.replace(node, phi);
        Some(())
    }

    /// The value made from `parts`, made now if there is room for it.
    fn make(&mut self, parts: Vec<NodeId>, build: impl FnOnce() -> NodeId) -> Option<NodeId> {
        if let Some(&(_, value)) = self.made.iter().find(|(known, _)| *known == parts) {
            return Some(value);
        }
        let value = (self.made.len() < MAX_NEW_VALUES).then(build)?;
        self.made.push((parts, value));
        Some(value)
    }
}
