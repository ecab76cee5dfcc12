//! Turns each allocation into a pointer bump.

use shoal_ir_graph::{
    Access, AliasClass, Allocation, BinaryOp, Bins, Cond, Emit, Graph, Heap, Kinds, Layout, Module, NodeId, Place,
    Report, Stamp, Type,
};

use crate::allocator::{Allocator, add_plain_heap, prepare_allocator};
use crate::bump::{Request, bin_for, bump, call, find_state};

/// No machine has this much memory, and adding it to an address does not wrap.
const IMPOSSIBLE_SIZE: i64 = 1 << 60;
/// In nodes.
const LARGE_FUNCTION: usize = 128;
/// Running out of memory on a larger object must be reported with its position, which a shared function lacks.
const SMALL_OBJECT: i64 = 1024;

/// As [`expand_with_heap`], with the plainest of heaps, which needs only `mmap` from Linux's libc.
pub fn expand_module(module: &mut Module, report: &mut Report) {
    expand_with_heap(module, add_plain_heap, report);
}

/// Expands every allocation of a floating module. If there is any, `add_heap` adds the heap that they come from,
/// unless the module has [its own](shoal_ir_graph::Symbols::allocator).
pub fn expand_with_heap(module: &mut Module, add_heap: impl FnOnce(&mut Module) -> Heap, report: &mut Report) {
    if let Some(allocator) = prepare_allocator(module, add_heap) {
        for (func, graph) in module.graphs_mut().0 {
            report.enter(func);
            expand_alloc(graph, allocator, report);
        }
    }
}

/// Expands every allocation of a floating graph, with the allocator of its module.
fn expand_alloc(graph: &mut Graph, allocator: Allocator, report: &mut Report) {
    let plan = |node| Some((graph.as_allocation(node)?, is_better_as_call(graph, node)));
    let plans: Vec<_> = graph.nodes_of(Kinds::ALLOC).filter_map(plan).collect();
    let bumps = plans.iter().any(|&(_, as_call)| !as_call);
    let state = if bumps { find_state(graph, allocator.heap) } else { Graph::ANYWHERE };
    for (allocation, as_call) in plans {
        let node = allocation.node;
        report.count(if as_call { "allocations called" } else { "allocations expanded" }, 1);
        report.remark(graph, node, || if as_call { "made a call" } else { "expanded to a pointer bump" }.to_owned());
        expand(&mut graph.at(node), allocator, state, allocation, as_call);
    }
}

/// Whether `node` is a small allocation, in a large function, that a call soon follows. One more call then costs
/// little, and four more blocks would cost the back end much.
pub(crate) fn is_better_as_call(graph: &Graph, node: NodeId) -> bool {
    let Some(Allocation { layout, length, .. }) = graph.as_allocation(node) else { return false };
    let count = length.map_or(Some(0), |length| graph.as_const(length));
    let next = |&at: &NodeId| graph.next_control(at).map(|edge| edge.user).filter(|&to| graph.op(to).is_effect());
    graph.node_count() >= LARGE_FUNCTION
        && count.is_some_and(|count| bytes_for(layout, count, false) <= SMALL_OBJECT)
        && std::iter::successors(Some(node), next).take(8).any(|effect| graph.op(effect).is_call())
}

fn bytes_for(layout: Layout, count: i64, is_padded: bool) -> i64 {
    let elements = count.saturating_mul(layout.element_bytes().unwrap_or(0).into());
    (elements.saturating_add(i64::from(layout.fixed_bytes()) + i64::from(is_padded)).clamp(1, IMPOSSIBLE_SIZE) + 7) & -8
}

fn expand(emit: &mut impl Emit, allocator: Allocator, state: NodeId, allocation: Allocation, as_call: bool) {
    let (before, heap) = (emit.graph().control(allocation.node), allocator.heap);
    let size = size(emit, allocation, heap.bins().is_some_and(Bins::is_padded));
    let bin = heap.bins().map(|bins| bin_for(emit, bins, size, allocation.layout));
    let request = Request { bin, size };
    let (mut after, address) = match allocator.allocate.filter(|_| as_call) {
        Some(allocate) => call(emit, allocate, before, request),
        None => bump(emit, heap, state, before, request),
    };
    if let Some(length) = allocation.length {
        let narrow = emit.truncate(Type::I32, length);
        after = emit.store(after, Place::new(address, Access::new(AliasClass::ALLOCATOR), Type::I32), narrow);
    }
    if let Some(result) = emit.graph().result(allocation.node) {
        // A load of the length has no memory state, so only this holds it below the store.
        let ready = emit.refine(after, address, Stamp::non_null());
        emit.graph().replace(result, ready);
    }
    emit.graph().replace(allocation.node, after);
}

/// The bytes to take: a multiple of 8, and never none. If `is_padded`, at least one is to spare.
fn size(emit: &mut impl Emit, Allocation { layout, length, .. }: Allocation, is_padded: bool) -> NodeId {
    let fixed = i64::from(layout.fixed_bytes()) + i64::from(is_padded);
    let element = i64::from(layout.element_bytes().unwrap_or(0));
    let count = length.map_or(Some(0), |length| emit.graph().as_const(length));
    let Some(length) = length.filter(|_| count.is_none()) else {
        return emit.constant(Type::I64, bytes_for(layout, count.unwrap_or(0), is_padded));
    };
    let elements = match element.count_ones() {
        1 => emit.binary_const(BinaryOp::Shl, length, element.ilog2().into()),
        _ => emit.binary_const(BinaryOp::Mul, length, element),
    };
    let bytes = if element % 8 == 0 {
        emit.binary_const(BinaryOp::Add, elements, (fixed + 7) & -8)
    } else {
        let padded = emit.binary_const(BinaryOp::Add, elements, fixed + 7);
        emit.binary_const(BinaryOp::And, padded, -8)
    };
    if element < IMPOSSIBLE_SIZE >> 32 {
        return bytes;
    }
    let most = emit.constant(Type::I64, IMPOSSIBLE_SIZE);
    let fits = emit.compare(Cond::Ult, bytes, most);
    emit.select(fits, bytes, most)
}
