//! Turns each allocation into a pointer bump.

use shoal_ir_graph::{
    Access, AliasClass, BinaryOp, Cond, Graph, Hint, Layout, Module, NodeId, Op, Position, Report, Stamp, TrapCause,
    Type, UnaryOp,
};

use crate::runtime::{Allocator, CURSOR, LIMIT, prepare_allocator};

/// No machine has this much memory, and adding it to an address does not wrap.
const IMPOSSIBLE_SIZE: i64 = 1 << 60;

/// Adds the allocator if it is needed, and expands every allocation of a floating module.
pub fn expand_module(module: &mut Module, report: &mut Report) {
    if let Some(allocator) = prepare_allocator(module) {
        module.graphs_mut().0.into_iter().for_each(|(_, graph)| expand_alloc(graph, allocator, report));
    }
}

/// Expands every allocation of a floating graph, with the allocator of its module.
pub fn expand_alloc(graph: &mut Graph, allocator: Allocator, report: &mut Report) {
    for node in (0..graph.id_bound()).map(NodeId::new) {
        if let Op::Alloc(layout) = graph.op(node) {
            report.count("allocations expanded", 1);
            report.remark(graph, node, || "expanded to a pointer bump".to_owned());
            expand(&mut Emitter { position: graph.position(node), graph }, allocator, node, layout);
        }
    }
}

fn expand(e: &mut Emitter<'_>, allocator: Allocator, allocation: NodeId, layout: Layout) {
    let (before, length) = (e.graph.input(allocation, 0), e.graph.inputs(allocation).get(1).copied());
    let size = size(e, layout, length);
    let state = e.graph.leaf(Op::DataAddr(allocator.state), Type::Ptr);
    let field = |offset| Access::new(AliasClass::ALLOCATOR).at(offset);
    let [cursor, limit] = [CURSOR, LIMIT].map(|at| e.value(Op::Load(field(at)), Type::Ptr, &[before, before, state]));
    let next = e.value(Op::Binary(BinaryOp::PtrAdd), Type::Ptr, &[cursor, size]);

    let [full, roomy] = e.unlikely(before, Cond::Ult, limit, next);
    let bumped = e.control(Op::Store(field(CURSOR)), &[roomy, next, state]);
    let call = e.control(Op::Call(allocator.refill), &[full, size]);
    let (fresh, null) = (e.value(Op::Result, Type::Ptr, &[call]), e.graph.constant(Type::Ptr, 0));
    let [failed, refilled] = e.unlikely(call, Cond::Eq, fresh, null);
    e.control(Op::Trap(TrapCause::OutOfMemory), &[failed]);

    let mut after = e.control(Op::Region, &[bumped, refilled]);
    let address = e.value(Op::Phi, Type::Ptr, &[after, cursor, fresh]);
    if let Some(length) = length {
        let narrow = match e.graph.as_const(length) {
            Some(bits) => e.graph.constant(Type::I32, bits),
            None => e.value(Op::Unary(UnaryOp::Trunc), Type::I32, &[length]),
        };
        after = e.control(Op::Store(field(0)), &[after, narrow, address]);
    }
    if let Some(result) = e.graph.result(allocation) {
        // A load of the length has no memory state, so only this holds it below the store.
        let non_null = e.graph.intern_stamp(Stamp::non_null());
        let ready = e.value(Op::Refine(non_null), Type::Ptr, &[after, address]);
        e.graph.replace(result, ready);
    }
    e.graph.replace(allocation, after);
}

/// The bytes to take: a multiple of 8, and never none.
fn size(e: &mut Emitter<'_>, layout: Layout, length: Option<NodeId>) -> NodeId {
    let (fixed, element) = (i64::from(layout.fixed_bytes()), i64::from(layout.element_bytes().unwrap_or(0)));
    let Some(length) = length.filter(|&length| e.graph.as_const(length).is_none()) else {
        let count = length.and_then(|length| e.graph.as_const(length)).unwrap_or(0);
        let bytes = count.saturating_mul(element).saturating_add(fixed).clamp(1, IMPOSSIBLE_SIZE);
        return e.graph.constant(Type::I64, (bytes + 7) & -8);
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
