//! Strength reduction: arithmetic on counters that an address cannot do for nothing.

use shoal_ir_graph::analysis::{Linear, Loop, Nest};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, Emit, Graph, Kinds, NodeId, Op, Report, Role, Target, Type};

use crate::reassociate::{is_long_sum, reorder_terms};

/// Each new base or counter takes a register for the whole loop, so they may have only one register in this many.
const REGISTER_SHARE: u32 = 4;
/// A sum with more uses than this is judged by these.
const USES_SEEN: usize = 16;

/// As [`reduce_loops_for`] the default target.
pub fn reduce_loops(graph: &mut Graph, report: &mut Report) {
    reduce_loops_for(graph, &Target::default(), report);
}

/// In each innermost loop, makes `a[row + i]` read `(a + row)[i]`, makes a counter times an invariant a counter of its
/// own, and reorders long sums. It hides indexes from the analyses of checks and memory, so run it late.
/// Reports `strength reductions`.
pub fn reduce_loops_for(graph: &mut Graph, target: &Target, report: &mut Report) {
    let Some(nest) = Nest::of(graph) else { return };
    let of_interest = graph.nodes_of(Kinds::LOAD | Kinds::STORE | Kinds::BINARY);
    let candidates: Vec<NodeId> = of_interest.filter(|&node| is_candidate(graph, node)).collect();
    let mut reducers: HashMap<NodeId, Reducer<'_>> =
        nest.innermost().map(|shape| (shape.header(), Reducer { shape, target, made: Vec::new() })).collect();
    let mut reduced = 0;
    for node in candidates {
        if graph.is_removed(node) {
            continue;
        }
        let Some(reducer) = nest.home(graph, node).and_then(|header| reducers.get_mut(&header)) else { continue };
        let outcome = match graph.op(node) {
            Op::Binary(BinaryOp::Mul) => reducer.product(graph, node),
            Op::Binary(_) => reorder_terms(graph, &reducer.shape, target, node),
            _ => reducer.address(graph, node),
        };
        reduced += u64::from(outcome.is_some());
    }
    report.count("strength reductions", reduced);
}

fn is_candidate(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Load(_) | Op::Store(_) => {
            graph.as_place(node).and_then(|place| place.index).is_some_and(|index| is_index_only(graph, index))
        }
        Op::Binary(BinaryOp::Mul) => {
            let [a, b] = graph.pair(node);
            graph.as_const(b).is_none() && (matches!(graph.op(a), Op::Phi) || matches!(graph.op(b), Op::Phi))
        }
        Op::Binary(_) => is_long_sum(graph, node) && !is_index_only(graph, node),
        _ => false,
    }
}

/// Whether `node` is a sum that only addresses read.
fn is_index_only(graph: &Graph, node: NodeId) -> bool {
    matches!(graph.op(node), Op::Binary(BinaryOp::Add))
        && graph.uses(node).take(USES_SEEN).all(|edge| graph.role(edge) == Role::Index)
}

struct Reducer<'a> {
    shape: Loop<'a>,
    target: &'a Target,
    made: Vec<(Recipe, NodeId)>,
}

/// What a new value is made from.
#[derive(PartialEq)]
enum Recipe {
    Base { old: NodeId, scale: u8, elements: Linear },
    Product([NodeId; 2]),
}

impl Reducer<'_> {
    fn address(&mut self, graph: &mut Graph, node: NodeId) -> Option<()> {
        let (shape, mut place) = (self.shape, graph.as_place(node)?);
        let (index, scale) = (place.index?, place.access.scale());
        // Taking a product apart would only mean computing it again.
        let is_whole =
            |part: NodeId| !matches!(graph.op(part), Op::Binary(BinaryOp::Add)) || !shape.varies(graph, part);
        let sum = Linear::of_parts(graph, index, is_whole);
        let varying = sum.filtered(|term| shape.varies(graph, term.node));
        let &[varying] = varying.terms() else { return None };
        let offset = sum.offset().checked_mul(scale.into())?.checked_add(place.access.offset().into())?;
        (place.index, place.access) = (Some(varying.node), place.access.at(offset.try_into().ok()?));
        if varying.coefficient != 1 || shape.varies(graph, place.base) || !self.target.has_address(place.access) {
            return None;
        }

        let elements = sum.filtered(|term| *term != varying).with_offset(0);
        if !elements.terms().is_empty() {
            place.base = self.make(Recipe::Base { old: place.base, scale, elements }, || {
                let mut emit = graph.at(node);
                let count = elements.emit(&mut emit, Type::I64);
                let bytes = emit.binary_const(BinaryOp::Shl, count, scale.ilog2().into());
                emit.binary(BinaryOp::PtrAdd, place.base, bytes)
            })?;
        }
        // A refinement in the old index may have been what held the load back.
        if graph.op(node).is_guarded() {
            graph.set_guard(node, shape.nest().earliest(graph, node));
        }
        graph.set_place(node, place);
        graph.remove_if_unused(index);
        Some(())
    }

    fn product(&mut self, graph: &mut Graph, node: NodeId) -> Option<()> {
        let (shape, ty, [a, b]) = (self.shape, graph.ty(node), graph.pair(node));
        let (phi, factor, _) = shape.varying_and_bound(graph, a, b)?;
        let counter = shape.counter(graph, phi)?;
        let product = self.make(Recipe::Product([a, b]), || {
            let mut emit = graph.at(node);
            let step = counter.step.emit(&mut emit, ty);
            let [start, step] = [counter.start, step].map(|value| emit.binary(BinaryOp::Mul, value, factor));
            let product = emit.phi(ty, shape.header(), &[]);
            let next = emit.binary(BinaryOp::Add, product, step);
            for way in 0..graph.inputs(shape.header()).len() {
                graph.push_input(product, if way == shape.entry() { start } else { next });
            }
            product
        })?;
        graph.replace(node, product);
        Some(())
    }

    /// The value made by `recipe`, made now if there is room for it.
    fn make(&mut self, recipe: Recipe, build: impl FnOnce() -> NodeId) -> Option<NodeId> {
        if let Some(&(_, value)) = self.made.iter().find(|(known, _)| *known == recipe) {
            return Some(value);
        }
        let room = self.target.registers(Type::I64).div_ceil(REGISTER_SHARE) as usize;
        let value = (self.made.len() < room).then(build)?;
        self.made.push((recipe, value));
        Some(value)
    }
}
