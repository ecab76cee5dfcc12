//! Linear memory.

use shoal_ir_graph::{Address, BinaryOp, Cond, DataId, Type, UnaryOp, Value};
use wasmparser::MemArg;

use super::code::Code;
use super::layout::{MEMORY, PAGE_BYTES, Record, SIZES};
use crate::Trap;

/// Linux's `PROT_READ | PROT_WRITE`.
pub(super) const READ_WRITE: i64 = 3;

impl Code<'_> {
    fn memory(&self) -> DataId {
        self.layout.memory.expect("validation has found a memory")
    }

    /// Where a load or store of `ty` finds its bytes.
    pub(super) fn access(&mut self, ty: Type, address: Value, offset: u64) -> Address {
        let base = self.memory_base.unwrap_or_else(|| self.base(self.memory()));
        self.memory_base = Some(base);
        let start = Address::new(base, MEMORY);
        let known = self.b.as_const(address).map(|address| u64::from(address as u32) + offset);
        if let Some(known) = known.and_then(|known| i32::try_from(known).ok()) {
            // A memory never shrinks, so C's static variables are always there.
            let least_pages = self.module.memory.as_ref().map_or(0, |memory| memory.limits.min);
            let is_there = known as u64 + u64::from(ty.bytes()) <= u64::from(least_pages) * PAGE_BYTES;
            return if is_there { start.offset(known).always_valid() } else { start.offset(known).faulting() };
        }
        let index = self.widen(address);
        if let Ok(offset) = i32::try_from(offset) {
            return start.index(index, 1).offset(offset).faulting();
        }
        let offset = self.word(offset);
        start.index(self.b.binary(BinaryOp::Add, index, offset), 1).faulting()
    }

    pub(super) fn load(&mut self, ty: Type, address: Value, memarg: MemArg) -> Value {
        let address = self.access(ty, address, memarg.offset);
        self.b.load(ty, address)
    }

    pub(super) fn memory_size(&mut self) -> Value {
        let bytes = self.load_word(self.memory(), Record::SIZE, SIZES);
        self.in_pages(bytes)
    }

    fn in_pages(&mut self, bytes: Value) -> Value {
        let shift = self.word(PAGE_BYTES.ilog2().into());
        let pages = self.b.binary(BinaryOp::Shr, bytes, shift);
        self.b.convert(UnaryOp::Trunc, Type::I32, pages)
    }

    /// The size in pages before it grew, or -1.
    pub(super) fn memory_grow(&mut self, pages: Value) -> Value {
        let (memory, pages, page_bytes) = (self.memory(), self.widen(pages), self.word(PAGE_BYTES));
        let (old, added) =
            (self.load_word(memory, Record::SIZE, SIZES), self.b.binary(BinaryOp::Mul, pages, page_bytes));
        let (new, limit) = (self.b.binary(BinaryOp::Add, old, added), self.load_word(memory, Record::LIMIT, SIZES));
        self.b.begin_scope();
        let failure = self.b.int(Type::I32, -1);
        let result = self.b.variable_with("pages", failure);
        let fits = self.b.compare(Cond::Ule, new, limit);
        self.b.begin_if(fits);
        let base = self.base(memory);
        let end = self.b.binary(BinaryOp::PtrAdd, base, old);
        let is_open = self.open_pages(end, added);
        self.b.begin_if(is_open);
        self.store_field(memory, Record::SIZE, SIZES, new);
        let old_pages = self.in_pages(old);
        self.b.assign(result, old_pages);
        self.b.end_if();
        self.b.end_if();
        let result = self.b.read(result);
        self.b.end_scope();
        result
    }

    /// Makes reserved bytes accessible, and says whether the system allowed it.
    pub(super) fn open_pages(&mut self, start: Value, bytes: Value) -> Value {
        let (protection, zero) = (self.b.int(Type::I32, READ_WRITE), self.b.zero(Type::I32));
        let status = self.b.call_many(self.layout.libc.mprotect, &[start, bytes, protection])[0];
        self.b.compare(Cond::Eq, status, zero)
    }

    pub(super) fn memory_copy(&mut self, operands: [Value; 3]) {
        let [to, from, count] = operands.map(|operand| self.widen(operand));
        let [to, from] = [to, from].map(|start| self.checked_bytes(start, count));
        self.b.copy(MEMORY, to, from, count);
    }

    pub(super) fn memory_fill(&mut self, [to, value, count]: [Value; 3]) {
        let (to, byte, count) = (self.widen(to), self.b.convert(UnaryOp::Trunc, Type::I8, value), self.widen(count));
        let to = self.checked_bytes(to, count);
        self.b.fill(MEMORY, to, byte, count);
    }

    pub(super) fn memory_init(&mut self, segment: u32, operands: [Value; 3]) {
        let [to, from, count] = operands.map(|operand| self.widen(operand));
        let to = self.checked_bytes(to, count);
        if let Some(contents) = self.open_segment(self.layout.data[segment as usize], from, count, Trap::MemoryBounds) {
            let from = self.b.binary(BinaryOp::PtrAdd, contents, from);
            self.b.copy(MEMORY, to, from, count);
        }
    }

    /// The address of `count` bytes. A bulk operation writes nothing unless all fit, so it cannot rely on a fault.
    pub(super) fn checked_bytes(&mut self, start: Value, count: Value) -> Value {
        let size = self.load_word(self.memory(), Record::SIZE, SIZES);
        self.check_range(start, count, size, Trap::MemoryBounds);
        let base = self.base(self.memory());
        self.b.binary(BinaryOp::PtrAdd, base, start)
    }
}
