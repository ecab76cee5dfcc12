//! The heap that never frees: one cursor, through chunks that double in size up to a limit.

use shoal_ir_graph::{Address, AliasClass, BinaryOp, Builder, Cond, Data, DataId, Heap, Module, Type, UnaryOp, Value};

use crate::system::{HUGE_PAGE, MADV_HUGEPAGE, MAP_PRIVATE_ANONYMOUS, PROT_READ_WRITE, SPARSE, call_libc};

/// The offset, in the heap's state, of how much has gone into chunks so far.
const CHUNK_BYTES: i32 = 16;

/// Each chunk is as large as all before it plus this, up to the last size.
const FIRST_CHUNK: i64 = 1 << 20;
const LAST_CHUNK: i64 = 64 << 20;
/// From this size on, an object gets a mapping of its own.
const LARGE_OBJECT: i64 = FIRST_CHUNK / 4;
/// Chunks get huge pages only once a program has filled 3 MiB, so that a small one stays small.
const HUGE_CHUNK: i64 = 2 * HUGE_PAGE;

/// Each mapping ends with its record in the list.
const RECORD_BYTES: i64 = 24;

pub(crate) fn add(module: &mut Module) -> Heap {
    let state = module.add_data(Data::zeroed("shoal.heap", 24));
    let mappings = module.add_data(Heap::mappings());
    let heap = Heap::declare(module, state);
    let mut builder = Builder::new(module, heap.refill());
    build_refill(&mut builder, state, mappings);
    builder.finish().expect("the heap is well formed");
    heap
}

fn build_refill(b: &mut Builder<'_>, state: DataId, mappings: DataId) {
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
    let start = map(b, bytes, huge_from, mappings);

    b.begin_if(is_large);
    b.begin_else();
    let total = b.binary(BinaryOp::Add, so_far, chunk);
    let (cursor, limit) = (b.binary(BinaryOp::PtrAdd, start, size), b.binary(BinaryOp::PtrAdd, start, chunk));
    b.store(state.offset(CHUNK_BYTES), total);
    b.store(state.offset(Heap::CURSOR), cursor);
    b.store(state.offset(Heap::LIMIT), limit);
    b.end_if();
    b.ret(Some(start));
}

/// Maps `bytes` zeros, in huge pages if they are at least `huge_from`. On failure, the function returns null.
fn map(b: &mut Builder<'_>, bytes: Value, huge_from: Value, mappings: DataId) -> Value {
    let sparse = b.int(Type::I64, SPARSE);
    let (is_worth, is_dense) = (b.compare(Cond::Ule, huge_from, bytes), b.compare(Cond::Ule, bytes, sparse));
    let is_huge = b.binary(BinaryOp::And, is_worth, is_dense);
    // Room to align the start. The end is left ragged, so that no huge page is mostly waste.
    let (zero, most) = (b.zero(Type::I64), b.int(Type::I64, HUGE_PAGE - 1));
    let slack = b.select(is_huge, most, zero);
    let used = b.binary(BinaryOp::Add, bytes, slack);
    let padded = apply(b, BinaryOp::Add, used, RECORD_BYTES);
    let [protection, flags, no_file] = [PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1].map(|bits| b.int(Type::I32, bits));
    let mapping = call_libc(b, "mmap", &[zero, padded, protection, flags, no_file, zero], Type::I64);

    let map_failed = b.int(Type::I64, -1);
    let has_failed = b.compare(Cond::Eq, mapping, map_failed);
    b.begin_if(has_failed);
    let null = b.zero(Type::Ptr);
    b.ret(Some(null));
    b.end_if();

    let end = b.binary(BinaryOp::Add, mapping, used);
    let record = b.convert(UnaryOp::IntToPtr, Type::Ptr, end);
    let first = Address::new(b.data_address(mappings), AliasClass::ALLOCATOR);
    let next = b.load(Type::Ptr, first);
    for (offset, word) in [(0, next), (8, mapping), (16, padded)] {
        b.store(Address::new(record, AliasClass::ALLOCATOR).offset(offset), word);
    }
    b.store(first, record);

    let (beyond, mask) = (b.binary(BinaryOp::Add, mapping, slack), apply(b, BinaryOp::Xor, slack, -1));
    let start = b.binary(BinaryOp::And, beyond, mask);
    b.begin_if(is_huge);
    let advice = b.int(Type::I32, MADV_HUGEPAGE);
    call_libc(b, "madvise", &[start, bytes, advice], Type::I32);
    b.end_if();
    b.convert(UnaryOp::IntToPtr, Type::Ptr, start)
}

fn apply(b: &mut Builder<'_>, op: BinaryOp, value: Value, constant: i64) -> Value {
    let constant = b.int(Type::I64, constant);
    b.binary(op, value, constant)
}

fn is_at_least(b: &mut Builder<'_>, value: Value, least: i64) -> Value {
    let least = b.int(Type::I64, least);
    b.compare(Cond::Ule, least, value)
}
