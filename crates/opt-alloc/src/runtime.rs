//! The allocator's state and its slow path, as IR.

use shoal_ir_graph::{
    Address, AliasClass, BinaryOp, Builder, Classes, Cond, Data, DataId, Effects, FuncId, Graph, Hint, Linkage, Module,
    Op, Signature, TrapCause, Type, UnaryOp, Value,
};

use crate::expand::is_better_as_call;

/// The offsets in the allocator's state: the free part of the current chunk, and how much has gone into chunks so far.
pub(crate) const CURSOR: i32 = 0;
pub(crate) const LIMIT: i32 = 8;
const CHUNK_BYTES: i32 = 16;

/// Each chunk is as large as all before it plus this, up to the last size. Pages that are not touched cost nothing.
const FIRST_CHUNK: i64 = 1 << 20;
const LAST_CHUNK: i64 = 64 << 20;
/// From this size on, an object gets a mapping of its own.
const LARGE_OBJECT: i64 = FIRST_CHUNK / 4;
const HUGE_PAGE: i64 = 2 << 20;
/// Chunks get huge pages only once a program has filled 3 MiB, so that a small one stays small.
const HUGE_CHUNK: i64 = 2 * HUGE_PAGE;
/// A mapping larger than this may well be used sparsely, and huge pages would make all of it real.
const SPARSE: i64 = 512 << 20;

const PROT_READ_WRITE: i64 = 3;
const MAP_PRIVATE_ANONYMOUS: i64 = 0x22;
const MADV_HUGEPAGE: i64 = 14;

/// The allocator of one module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allocator {
    pub(crate) state: DataId,
    /// Takes a size that the current chunk has no room for. Gives the object, or null.
    pub(crate) refill: FuncId,
    /// Takes any size, and gives the object or traps. It is there only if some allocation is better off as a call.
    pub(crate) allocate: Option<FuncId>,
}

/// Adds the allocator to `module`, unless nothing allocates, and adds its state to the effects of all that will use it.
pub(crate) fn prepare_allocator(module: &mut Module) -> Option<Allocator> {
    let allocates = |graph: &Graph| graph.nodes().any(|node| matches!(graph.op(node), Op::Alloc(_)));
    if !module.graphs().any(|(_, graph)| allocates(graph)) {
        return None;
    }
    // No load but the allocator's own is of this class, so there is nothing to gain by following the calls.
    for id in module.graphs().map(|(id, _)| id).collect::<Vec<_>>() {
        module.set_effects(id, with_allocator(module.function(id).effects()));
    }
    let state = module.add_data(Data::zeroed("shoal.heap", 24));
    let refill = define(module, "shoal.refill", true, |b| build_refill(b, state));
    let wants_call = module.graphs().any(|(_, graph)| graph.nodes().any(|node| is_better_as_call(graph, node)));
    let allocate = wants_call.then(|| define(module, "shoal.allocate", false, |b| build_allocate(b, state, refill)));
    Some(Allocator { state, refill, allocate })
}

/// Adds a function from a size to an address.
fn define(module: &mut Module, name: &str, always_returns: bool, build: impl FnOnce(&mut Builder<'_>)) -> FuncId {
    let id = module.declare(name, Signature::new([Type::I64], Some(Type::Ptr)), Linkage::Local);
    module.set_effects(id, with_allocator(&Effects::new(Classes::default(), Classes::default(), always_returns)));
    let mut builder = Builder::new(module, id);
    build(&mut builder);
    builder.finish().expect("the allocator is well formed");
    id
}

fn with_allocator(effects: &Effects) -> Effects {
    let extended = |classes: &Classes| {
        let mut classes = classes.clone();
        classes.insert(AliasClass::ALLOCATOR);
        classes
    };
    Effects::new(extended(effects.reads()), extended(effects.writes()), effects.always_returns())
}

fn build_allocate(b: &mut Builder<'_>, state: DataId, refill: FuncId) {
    let (state, size) = (Address::new(b.data_address(state), AliasClass::ALLOCATOR), b.param(0));
    let [cursor, limit] = [CURSOR, LIMIT].map(|at| b.load(Type::Ptr, state.offset(at)));
    let next = b.binary(BinaryOp::PtrAdd, cursor, size);
    let (is_full, [full, roomy]) = (b.compare(Cond::Ult, limit, next), [b.block(), b.block()]);
    b.branch_expecting(Hint::Unlikely, is_full, full, roomy);
    b.switch_to(roomy);
    b.store(state.offset(CURSOR), next);
    b.ret(Some(cursor));
    b.switch_to(full);
    let fresh = b.call(refill, &[size]).expect("it has a result");
    b.trap_unless(fresh, TrapCause::OutOfMemory);
    b.ret(Some(fresh));
}

fn build_refill(b: &mut Builder<'_>, state: DataId) {
    let state = Address::new(b.data_address(state), AliasClass::ALLOCATOR);
    let size = b.param(0);
    let so_far = b.load(Type::I64, state.offset(CHUNK_BYTES));
    let grown = apply(b, BinaryOp::Add, so_far, FIRST_CHUNK);
    let (is_last, last) = (is_at_least(b, grown, LAST_CHUNK), b.int(Type::I64, LAST_CHUNK));
    let chunk = b.select(is_last, last, grown);
    let is_large = is_at_least(b, size, LARGE_OBJECT);
    let bytes = b.select(is_large, size, chunk);

    let (for_object, for_chunk) = (b.int(Type::I64, HUGE_PAGE), b.int(Type::I64, HUGE_CHUNK));
    let huge_from = b.select(is_large, for_object, for_chunk);
    let start = map(b, bytes, huge_from);

    b.begin_if(is_large);
    b.begin_else();
    let total = b.binary(BinaryOp::Add, so_far, chunk);
    let (cursor, limit) = (b.binary(BinaryOp::PtrAdd, start, size), b.binary(BinaryOp::PtrAdd, start, chunk));
    b.store(state.offset(CHUNK_BYTES), total);
    b.store(state.offset(CURSOR), cursor);
    b.store(state.offset(LIMIT), limit);
    b.end_if();
    b.ret(Some(start));
}

/// Maps `bytes` zeros, in huge pages if they are at least `huge_from`. On failure, the function returns null.
fn map(b: &mut Builder<'_>, bytes: Value, huge_from: Value) -> Value {
    let sparse = b.int(Type::I64, SPARSE);
    let (is_worth, is_dense) = (b.compare(Cond::Ule, huge_from, bytes), b.compare(Cond::Ule, bytes, sparse));
    let is_huge = b.binary(BinaryOp::And, is_worth, is_dense);
    // Room to align the start. The end is left ragged, so that no huge page is mostly waste.
    let (zero, most) = (b.zero(Type::I64), b.int(Type::I64, HUGE_PAGE - 1));
    let slack = b.select(is_huge, most, zero);
    let padded = b.binary(BinaryOp::Add, bytes, slack);
    let [protection, flags, no_file] = [PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1].map(|bits| b.int(Type::I32, bits));
    let mapping = call_libc(b, "mmap", &[zero, padded, protection, flags, no_file, zero], Type::I64);

    let map_failed = b.int(Type::I64, -1);
    let has_failed = b.compare(Cond::Eq, mapping, map_failed);
    b.begin_if(has_failed);
    let null = b.zero(Type::Ptr);
    b.ret(Some(null));
    b.end_if();

    let (beyond, mask) = (b.binary(BinaryOp::Add, mapping, slack), apply(b, BinaryOp::Xor, slack, -1));
    let start = b.binary(BinaryOp::And, beyond, mask);
    b.begin_if(is_huge);
    let advice = b.int(Type::I32, MADV_HUGEPAGE);
    call_libc(b, "madvise", &[start, bytes, advice], Type::I32);
    b.end_if();
    b.convert(UnaryOp::IntToPtr, Type::Ptr, start)
}

/// Calls a function that the program may have imported too, perhaps with another signature.
fn call_libc(b: &mut Builder<'_>, name: &str, arguments: &[Value], result: Type) -> Value {
    let params: Vec<Type> = arguments.iter().map(|&argument| b.type_of(argument)).collect();
    let signature = Signature::new(params, Some(result));
    let module = b.module();
    let known = module.find_function(name).filter(|&id| module.function(id).linkage() != Linkage::Local);
    let callee = known.unwrap_or_else(|| module.declare(name, signature.clone(), Linkage::Import));
    let value = if *module.function(callee).signature() == signature {
        b.call(callee, arguments)
    } else {
        let address = b.function_address(callee);
        b.call_indirect(address, &signature, arguments)
    };
    value.expect("the signature has a result")
}

fn apply(b: &mut Builder<'_>, op: BinaryOp, value: Value, constant: i64) -> Value {
    let constant = b.int(Type::I64, constant);
    b.binary(op, value, constant)
}

fn is_at_least(b: &mut Builder<'_>, value: Value, least: i64) -> Value {
    let least = b.int(Type::I64, least);
    b.compare(Cond::Ule, least, value)
}
