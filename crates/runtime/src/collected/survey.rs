//! What the collector must know of a module's own functions.

use shoal_ir_graph::{
    BinaryOp, Collection, Effects, FuncId, Graph, Intrinsic, Kinds, Linkage, Module, NodeId, Op, Role, Symbol, Type,
};

pub(super) struct Survey {
    /// As the module asks, but shared if it could enter itself.
    pub(super) collection: Collection,
    /// The functions that have bodies.
    pub(super) functions: Vec<FuncId>,
    /// Those that can be called from outside, and that need a visit.
    pub(super) entries: Vec<FuncId>,
    /// The first and the last whose address is taken. Code is laid out by id, so nothing foreign lies between them.
    pub(super) addressed: Option<(FuncId, FuncId)>,
    /// Whether an address that may be one past its object goes where the back end cannot see what it came from.
    pub(super) hands_on_derived_addresses: bool,
}

impl Survey {
    pub(super) fn of(module: &Module, collection: Collection) -> Self {
        let is_addressed = find_addressed(module);
        let functions: Vec<FuncId> = module.graphs().map(|(id, _)| id).collect();
        let addressed = || functions.iter().copied().filter(|id| is_addressed[id.index()]);
        let is_public = |id| module.function(id).linkage() == Linkage::Export || module.trap_hook() == Some(id);
        let collection = collection.private(!collection.is_shared() && !addressed().any(is_public));
        let is_entry = |&id: &FuncId| is_public(id) || collection.is_shared() && is_addressed[id.index()];
        let needs_visit = find_visitors(module, collection);
        Self {
            collection,
            entries: functions.iter().copied().filter(is_entry).filter(|id| needs_visit[id.index()]).collect(),
            addressed: addressed().min().zip(addressed().max()),
            hands_on_derived_addresses: module.graphs().any(|(_, graph)| hands_on_derived_address(graph)),
            functions,
        }
    }
}

/// Whether calling `id` runs foreign code that may block, call back or keep an address.
pub(super) fn is_foreign(module: &Module, id: FuncId) -> bool {
    let function = module.function(id);
    function.linkage() == Linkage::Import && *function.effects() != Effects::pure() && module.as_intrinsic(id).is_none()
}

fn find_addressed(module: &Module) -> Vec<bool> {
    let mut is_addressed = vec![false; module.functions().len()];
    for (_, graph) in module.graphs() {
        for node in graph.nodes_of(Kinds::ADDRESS).filter(|&node| graph.is_used(node)) {
            if let Op::FuncAddr(id) = graph.op(node) {
                is_addressed[id.index()] = true;
            }
        }
    }
    for &(_, symbol) in module.all_data().flat_map(|(_, data)| data.addresses()) {
        if let Symbol::Function(id) = symbol {
            is_addressed[id.index()] = true;
        }
    }
    is_addressed
}

/// The functions that need a visit, for what they or their callees do. Any other can reach only pinned objects.
fn find_visitors(module: &Module, collection: Collection) -> Vec<bool> {
    let mut callers = vec![Vec::new(); module.functions().len()];
    let mut pending = Vec::new();
    for (id, graph) in module.graphs() {
        for node in graph.nodes_of(Kinds::EFFECT | Kinds::LOAD) {
            if let Op::Call(callee) = graph.op(node) {
                callers[callee.index()].push(id);
            }
            let may_collect = matches!(graph.op(node), Op::Alloc(_) | Op::CallIndirect { .. });
            if may_collect || collection.is_shared() && races_with_collection(module, graph, node) {
                pending.push(id);
            }
        }
    }
    let mut needs_visit = vec![false; callers.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut needs_visit[id.index()], true) {
            pending.append(&mut callers[id.index()]);
        }
    }
    needs_visit
}

fn races_with_collection(module: &Module, graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Load(_) => graph.ty(node) == Type::Ptr,
        Op::VolatileLoad(_, ty) | Op::Atomic(_, ty) => ty == Type::Ptr,
        Op::Store(_) | Op::VolatileStore(_) => graph.ty(graph.operands(node)[0]) == Type::Ptr,
        Op::Copy(_) => true,
        Op::Call(callee) => is_foreign(module, callee) || module.as_intrinsic(callee) == Some(Intrinsic::Pin),
        _ => false,
    }
}

fn hands_on_derived_address(graph: &Graph) -> bool {
    let is_sum = |&node: &NodeId| matches!(graph.op(node), Op::Binary(BinaryOp::PtrAdd));
    graph.nodes_of(Kinds::BINARY).filter(is_sum).flat_map(|sum| graph.uses(sum)).any(|edge| {
        graph.role(edge) != Role::Base && !matches!(graph.op(edge.user), Op::Binary(_) | Op::Compare(_) | Op::Copy(_))
    })
}
