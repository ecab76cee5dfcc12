//! Readies a module for expansion: its heap, the bump as a function, and the effects of those that allocate.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, Builder, Classes, Cond, Data, Effects, Emit, FuncId, Graph, Heap, Kinds, Linkage,
    Module, Op, Signature, Type, UnaryOp,
};

use crate::bump::{Request, bump, find_state};
use crate::expand::is_better_as_call;

/// The allocator of one module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allocator {
    pub(crate) heap: Heap,
    /// Takes what a refill does, and gives the object or traps. It is there only if some allocation is better off as a call.
    pub(crate) allocate: Option<FuncId>,
}

/// Adds a heap to `module`, unless nothing allocates, and adds its state to the effects of all that will use it.
pub(crate) fn prepare_allocator(module: &mut Module, add_heap: impl FnOnce(&mut Module) -> Heap) -> Option<Allocator> {
    let allocates = |graph: &Graph| graph.count_of(Kinds::ALLOC) > 0;
    if !module.graphs().any(|(_, graph)| allocates(graph)) {
        return None;
    }
    // No load but the allocator's own is of this class, so there is nothing to gain by following the calls.
    for id in module.graphs().map(|(id, _)| id).collect::<Vec<_>>() {
        module.set_effects(id, with_allocator(module.function(id).effects()));
    }
    let heap = module.allocator().unwrap_or_else(|| add_heap(module));
    let wants_call =
        module.graphs().any(|(_, graph)| graph.nodes_of(Kinds::ALLOC).any(|node| is_better_as_call(graph, node)));
    Some(Allocator { heap, allocate: wants_call.then(|| add_allocate(module, heap)) })
}

fn with_allocator(effects: &Effects) -> Effects {
    let extended = |classes: &Classes| {
        let mut classes = classes.clone();
        classes.insert(AliasClass::ALLOCATOR);
        classes
    };
    Effects::new(extended(effects.reads()), extended(effects.writes()), effects.always_returns())
}

fn add_allocate(module: &mut Module, heap: Heap) -> FuncId {
    let signature = module.function(heap.refill()).signature().clone();
    let last = signature.params().len() as u32 - 1;
    let id = module.declare("shoal.allocate", signature, Linkage::Local);
    module.set_effects(id, with_allocator(&Effects::new(Classes::default(), Classes::default(), false)));
    let mut graph = Graph::new();
    let [first, size] = [0, last].map(|index| graph.leaf(Op::Param(index), Type::I64));
    let exit = graph.at(Graph::START).control(Op::Return, &[Graph::START]);
    let state = find_state(&mut graph, heap);
    let (before, request) = (graph.control(exit), Request { bin: heap.bins().map(|_| first), size });
    let (after, address) = bump(&mut graph.at(exit), heap, state, before, request);
    graph.set_control(exit, after);
    graph.push_input(exit, address);
    module.define(id, graph);
    id
}

/// The least that can be a heap, for those who use this crate alone: each refill maps the object and a megabyte more.
pub(crate) fn add_plain_heap(module: &mut Module) -> Heap {
    use Type::{I32, I64, Ptr};
    const ROOM: i64 = 1 << 20;
    const READ_WRITE: i64 = 3;
    const PRIVATE_ANONYMOUS: i64 = 0x22;

    let state = module.add_data(Data::zeroed("shoal.heap", 16));
    let heap = Heap::declare(module, state);
    // The program may have imported it too, with another signature.
    let signature = Signature::new([Ptr, I64, I32, I32, I32, I64], Some(Ptr));
    let mmap = module.import_from_c("mmap", signature.clone());

    let mut b = Builder::new(module, heap.refill());
    let (size, room, null, mmap) = (b.param(0), b.int(I64, ROOM), b.zero(Ptr), b.function_address(mmap));
    let (bytes, offset) = (b.binary(BinaryOp::Add, size, room), b.zero(I64));
    let [rights, flags, no_file] = [READ_WRITE, PRIVATE_ANONYMOUS, -1].map(|bits| b.int(I32, bits));
    let start = b.call_indirect(mmap, &signature, &[null, bytes, rights, flags, no_file, offset]).expect("a result");
    let minus_one = b.int(I64, -1);
    let map_failed = b.convert(UnaryOp::IntToPtr, Ptr, minus_one);
    let has_failed = b.compare(Cond::Eq, start, map_failed);
    b.begin_if(has_failed);
    b.ret(Some(null));
    b.end_if();
    let state = Address::new(b.data_address(state), AliasClass::ALLOCATOR);
    for (field, distance) in [(Heap::CURSOR, size), (Heap::LIMIT, bytes)] {
        let address = b.binary(BinaryOp::PtrAdd, start, distance);
        b.store(state.offset(field), address);
    }
    b.ret(Some(start));
    b.finish().expect("the heap is well formed");
    heap
}
