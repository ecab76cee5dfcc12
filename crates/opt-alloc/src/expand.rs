//! Turns each allocation into a pointer bump.

use shoal_ir_graph::{
    Access, AliasClass, BinaryOp, Cond, Graph, Heap, Hint, Layout, Module, NodeId, Op, Position, Report, Stamp,
    TrapCause, Type, UnaryOp,
};

use crate::allocator::{Allocator, add_plain_heap, prepare_allocator};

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

/// Expands every allocation of a floating module. If there is any, `add_heap` adds the heap that they come from.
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
    let plan = |node| match graph.op(node) {
        Op::Alloc(layout) => Some((node, layout, is_better_as_call(graph, node))),
        _ => None,
    };
    for (node, layout, as_call) in graph.nodes().filter_map(plan).collect::<Vec<_>>() {
        report.count(if as_call { "allocations called" } else { "allocations expanded" }, 1);
        report.remark(graph, node, || if as_call { "made a call" } else { "expanded to a pointer bump" }.to_owned());
        expand(&mut Emitter { position: graph.position(node), graph }, allocator, node, layout, as_call);
    }
}

/// Whether `node` is a small allocation, in a large function, that a call soon follows. One more call then costs
/// little, and four more blocks would cost the back end much.
pub(crate) fn is_better_as_call(graph: &Graph, node: NodeId) -> bool {
    let Op::Alloc(layout) = graph.op(node) else { return false };
    let count = graph.inputs(node).get(1).map_or(Some(0), |&length| graph.as_const(length));
    let next = |&at: &NodeId| graph.next_control(at).map(|edge| edge.user).filter(|&to| graph.op(to).is_effect());
    graph.node_count() >= LARGE_FUNCTION
        && count.is_some_and(|count| bytes_for(layout, count) <= SMALL_OBJECT)
        && std::iter::successors(Some(node), next).take(8).any(|effect| graph.op(effect).is_call())
}

fn bytes_for(layout: Layout, count: i64) -> i64 {
    let elements = count.saturating_mul(layout.element_bytes().unwrap_or(0).into());
    (elements.saturating_add(layout.fixed_bytes().into()).clamp(1, IMPOSSIBLE_SIZE) + 7) & -8
}

fn expand(e: &mut Emitter<'_>, allocator: Allocator, allocation: NodeId, layout: Layout, as_call: bool) {
    let (before, length) = (e.graph.input(allocation, 0), e.graph.inputs(allocation).get(1).copied());
    let size = size(e, layout, length);
    let (mut after, address) = match allocator.allocate.filter(|_| as_call) {
        Some(allocate) => {
            let call = e.control(Op::Call(allocate), &[before, size]);
            (call, e.value(Op::Result, Type::Ptr, &[call]))
        }
        None => bump(e, allocator, before, size),
    };
    if let Some(length) = length {
        let narrow = match e.graph.as_const(length) {
            Some(bits) => e.graph.constant(Type::I32, bits),
            None => e.value(Op::Unary(UnaryOp::Trunc), Type::I32, &[length]),
        };
        after = e.control(Op::Store(Access::new(AliasClass::ALLOCATOR)), &[after, narrow, address]);
    }
    if let Some(result) = e.graph.result(allocation) {
        // A load of the length has no memory state, so only this holds it below the store.
        let non_null = e.graph.intern_stamp(Stamp::non_null());
        let ready = e.value(Op::Refine(non_null), Type::Ptr, &[after, address]);
        e.graph.replace(result, ready);
    }
    e.graph.replace(allocation, after);
}

/// Returns the point after the bump, and the address.
fn bump(e: &mut Emitter<'_>, allocator: Allocator, before: NodeId, size: NodeId) -> (NodeId, NodeId) {
    let state = e.graph.leaf(Op::DataAddr(allocator.heap.state()), Type::Ptr);
    let field = |offset| Access::new(AliasClass::ALLOCATOR).at(offset);
    let [cursor, limit] =
        [Heap::CURSOR, Heap::LIMIT].map(|at| e.value(Op::Load(field(at)), Type::Ptr, &[before, before, state]));
    let next = e.value(Op::Binary(BinaryOp::PtrAdd), Type::Ptr, &[cursor, size]);

    let [full, roomy] = e.unlikely(before, Cond::Ult, limit, next);
    let bumped = e.control(Op::Store(field(Heap::CURSOR)), &[roomy, next, state]);
    let call = e.control(Op::Call(allocator.heap.refill()), &[full, size]);
    let (fresh, null) = (e.value(Op::Result, Type::Ptr, &[call]), e.graph.constant(Type::Ptr, 0));
    let [failed, refilled] = e.unlikely(call, Cond::Eq, fresh, null);
    e.control(Op::Trap(TrapCause::OutOfMemory), &[failed]);

    let after = e.control(Op::Region, &[bumped, refilled]);
    (after, e.value(Op::Phi, Type::Ptr, &[after, cursor, fresh]))
}

/// The bytes to take: a multiple of 8, and never none.
fn size(e: &mut Emitter<'_>, layout: Layout, length: Option<NodeId>) -> NodeId {
    let (fixed, element) = (i64::from(layout.fixed_bytes()), i64::from(layout.element_bytes().unwrap_or(0)));
    let Some(length) = length.filter(|&length| e.graph.as_const(length).is_none()) else {
        let count = length.and_then(|length| e.graph.as_const(length)).unwrap_or(0);
        return e.graph.constant(Type::I64, bytes_for(layout, count));
    };
    let elements = match element {
        1 => length,
        _ if element.count_ones() == 1 => e.apply(BinaryOp::Shl, length, element.ilog2().into()),
        _ => e.apply(BinaryOp::Mul, length, element),
    };
    let bytes = if element % 8 == 0 {
        e.apply(BinaryOp::Add, elements, (fixed + 7) & -8)
    } else {
        let padded = e.apply(BinaryOp::Add, elements, fixed + 7);
        e.apply(BinaryOp::And, padded, -8)
    };
    if element < IMPOSSIBLE_SIZE >> 32 {
        return bytes;
    }
    let most = e.graph.constant(Type::I64, IMPOSSIBLE_SIZE);
    let fits = e.value(Op::Compare(Cond::Ult), Type::I8, &[bytes, most]);
    e.value(Op::Select, Type::I64, &[fits, bytes, most])
}

/// Adds nodes that all have one source position.
struct Emitter<'a> {
    graph: &'a mut Graph,
    position: Position,
}

impl Emitter<'_> {
    fn value(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.graph.add(op, ty, inputs, self.position)
    }

    fn control(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        self.value(op, Type::Control, inputs)
    }

    fn apply(&mut self, op: BinaryOp, value: NodeId, constant: i64) -> NodeId {
        let constant = self.graph.constant(Type::I64, constant);
        self.value(Op::Binary(op), Type::I64, &[value, constant])
    }

    /// Branches on a comparison that nearly never holds, and gives the two arms.
    fn unlikely(&mut self, control: NodeId, cond: Cond, left: NodeId, right: NodeId) -> [NodeId; 2] {
        let test = self.value(Op::Compare(cond), Type::I8, &[left, right]);
        let branch = self.control(Op::Branch(Hint::Unlikely), &[control, test]);
        [0, 1].map(|arm| self.control(Op::Arm(arm), &[branch]))
    }
}
