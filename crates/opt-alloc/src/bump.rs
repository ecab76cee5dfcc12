//! The code of one allocation: bump a cursor, or else call the heap.

use shoal_ir_graph::{
    Access, AliasClass, BinaryOp, Bins, Cond, Emit, FuncId, Graph, Heap, Hint, Layout, NodeId, Op, Place, TrapCause,
    Type, UnaryOp,
};

const OWN: Access = Access::new(AliasClass::ALLOCATOR);

/// What to allocate. It has a bin exactly if the heap has bins.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) bin: Option<NodeId>,
    pub(crate) size: NodeId,
}

/// The address of the cursors that this function is to use. If they must be looked for, that is done on entry.
pub(crate) fn find_state(graph: &mut Graph, heap: Heap) -> NodeId {
    let Some(finder) = heap.bins().and_then(Bins::finder) else {
        return graph.leaf(Op::DataAddr(heap.state()), Type::Ptr);
    };
    let first = graph.next_control(Graph::START).expect("every function goes on or ends");
    let call = graph.at(Graph::START).control(Op::Call(finder), &[Graph::START]);
    graph.set_input(first.user, first.index, call);
    graph.at(call).add(Op::Result, Type::Ptr, &[call])
}

/// The number of the bin for `size` bytes of this layout.
pub(crate) fn bin_for(emit: &mut impl Emit, bins: Bins, size: NodeId, layout: Layout) -> NodeId {
    let bin = match emit.graph().as_const(size) {
        Some(bytes) => emit.constant(Type::I64, Bins::of(bytes) as i64),
        None => {
            let large = emit.constant(Type::I64, Bins::LARGE_BYTES);
            let is_small = emit.compare(Cond::Ult, size, large);
            let bounded = emit.select(is_small, size, large);
            let index = emit.binary_const(BinaryOp::Shr, bounded, 3);
            let byte = read_table(emit, bins, OWN, index, Type::I8);
            emit.unary(UnaryOp::Zext, Type::I64, byte)
        }
    };
    emit.binary_const(BinaryOp::Add, bin, if layout.is_plain() { Bins::PLAIN as i64 } else { 0 })
}

fn read_table(emit: &mut impl Emit, bins: Bins, access: Access, index: NodeId, ty: Type) -> NodeId {
    let mut place = Place::new(emit.graph().leaf(Op::DataAddr(bins.table_id()), Type::Ptr), access, ty);
    place.index = Some(index);
    emit.load(Graph::ANYWHERE, Graph::ANYWHERE, place)
}

/// Returns the point after the bump, and the address.
pub(crate) fn bump(
    emit: &mut impl Emit,
    heap: Heap,
    state: NodeId,
    before: NodeId,
    request: Request,
) -> (NodeId, NodeId) {
    let known_bin = request.bin.and_then(|bin| emit.graph().as_const(bin));
    let field = |offset: i32| {
        let mut place = Place::new(state, OWN.at(offset + 8 * known_bin.unwrap_or(0) as i32), Type::Ptr);
        if request.bin.is_some() && known_bin.is_none() {
            (place.index, place.access) = (request.bin, place.access.scaled(8));
        }
        place
    };
    let places =
        if heap.bins().is_some() { [Bins::CURSORS, Bins::LIMITS] } else { [Heap::CURSOR, Heap::LIMIT] }.map(field);
    let [cursor, limit] = places.map(|place| emit.load(before, before, place));
    let step = match (heap.bins().zip(request.bin), known_bin) {
        (None, _) => request.size,
        (_, Some(bin)) => emit.constant(Type::I64, Bins::cell_bytes(bin as usize)),
        (Some((bins, bin)), None) => read_table(emit, bins, OWN.at(Bins::CELL_BYTES).scaled(8), bin, Type::I64),
    };
    let next = emit.binary(BinaryOp::PtrAdd, cursor, step);
    let [full, roomy] = match heap.bins() {
        Some(_) => unlikely(emit, before, Cond::Eq, cursor, limit),
        None => unlikely(emit, before, Cond::Ult, limit, next),
    };
    let bumped = emit.store(roomy, places[0], next);
    let (called, fresh) = call(emit, heap.refill(), full, request);
    let null = emit.constant(Type::Ptr, 0);
    let [failed, refilled] = unlikely(emit, called, Cond::Eq, fresh, null);
    emit.control(Op::Trap(TrapCause::OutOfMemory), &[failed]);

    let after = emit.control(Op::Region, &[bumped, refilled]);
    (after, emit.phi(Type::Ptr, after, &[cursor, fresh]))
}

/// Passes the request to `function`. Returns the call, and its result.
pub(crate) fn call(emit: &mut impl Emit, function: FuncId, before: NodeId, request: Request) -> (NodeId, NodeId) {
    let inputs: Vec<NodeId> = [Some(before), request.bin, Some(request.size)].into_iter().flatten().collect();
    let call = emit.control(Op::Call(function), &inputs);
    (call, emit.add(Op::Result, Type::Ptr, &[call]))
}

/// Branches on a comparison that nearly never holds, and gives the two arms.
fn unlikely(emit: &mut impl Emit, control: NodeId, cond: Cond, left: NodeId, right: NodeId) -> [NodeId; 2] {
    let test = emit.compare(cond, left, right);
    emit.branch(Hint::Unlikely, control, test)
}
