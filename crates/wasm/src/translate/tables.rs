//! Tables, and finding the function that an indirect call means.

use shoal_ir_graph::{Address, AliasClass, BinaryOp, Cond, DataId, Type, UnaryOp, Value};

use super::code::Code;
use super::layout::{PLUMBING, Record, Table, descriptor};
use crate::Trap;

impl Code<'_> {
    /// The code at `index` of a table, which is checked to have the type `ty`.
    pub(super) fn indirect_callee(&mut self, table: u32, ty: u32, index: Value) -> Value {
        match &self.layout.tables[table as usize] {
            Table::Constant { data, codes, functions } => {
                let size = self.module.tables[table as usize].limits.min;
                let is_listed = self.is_below(index, functions.len() as u32);
                self.check_all(&[is_listed], |code| {
                    let is_null = code.is_below(index, size);
                    code.check(is_null, Trap::UndefinedElement);
                    code.trap(Trap::UninitializedElement);
                });
                self.listed_callee(*data, *codes, ty, index)
            }
            Table::Variable { .. } => {
                let element = self.checked_element(table, index, Trap::UndefinedElement);
                let reference = self.b.load(Type::Ptr, element);
                self.check(reference, Trap::UninitializedElement);
                self.described_callee(reference, ty)
            }
        }
    }

    fn is_below(&mut self, index: Value, bound: u32) -> Value {
        let bound = self.b.int(Type::I32, bound.into());
        self.b.compare(Cond::Ult, index, bound)
    }

    fn listed_callee(&mut self, data: DataId, codes: i32, ty: u32, index: Value) -> Value {
        let (start, index) = (Address::new(self.b.data_address(data), PLUMBING).immutable(), self.widen(index));
        let number = self.b.load(Type::I32, start.index(index, 4));
        let wanted = self.b.int(Type::I32, self.layout.types[ty as usize].number.into());
        let matches = self.b.compare(Cond::Eq, number, wanted);
        self.check_all(&[matches], |code| {
            code.check(number, Trap::UninitializedElement);
            code.trap(Trap::SignatureMismatch);
        });
        self.b.load(Type::Ptr, start.index(index, 8).offset(codes))
    }

    fn described_callee(&mut self, reference: Value, ty: u32) -> Value {
        let (ty, start) = (&self.layout.types[ty as usize], Address::new(reference, PLUMBING).immutable());
        let (tag, wanted) = (self.b.load(Type::I64, start.offset(descriptor::TAG)), self.b.int(Type::I64, ty.tag));
        let matches = self.b.compare(Cond::Eq, tag, wanted);
        self.check(matches, Trap::SignatureMismatch);
        if let Some(wanted) = ty.spelling {
            let spelling = self.b.load(Type::Ptr, start.offset(descriptor::SPELLING));
            let arguments = [spelling, self.b.data_address(wanted), self.word(ty.tag.unsigned_abs())];
            let (order, zero) = (self.b.call_many(self.layout.libc.memcmp, &arguments)[0], self.b.zero(Type::I32));
            let matches = self.b.compare(Cond::Eq, order, zero);
            self.check(matches, Trap::SignatureMismatch);
        }
        self.b.load(Type::Ptr, start.offset(descriptor::CODE))
    }

    fn table(&self, table: u32) -> (DataId, AliasClass) {
        self.layout.variable_table(table).expect("a table that is accessed is not constant")
    }

    fn element(&mut self, table: u32, index: Value) -> Address {
        let (record, class) = self.table(table);
        Address::new(self.base(record), class).index(index, 8)
    }

    fn element_count(&mut self, table: u32) -> Value {
        let (record, class) = self.table(table);
        self.load_word(record, Record::SIZE, class)
    }

    pub(super) fn checked_element(&mut self, table: u32, index: Value, trap: Trap) -> Address {
        let (index, size) = (self.widen(index), self.element_count(table));
        let is_inside = self.b.compare(Cond::Ult, index, size);
        self.check(is_inside, trap);
        self.element(table, index)
    }

    /// The address of `count` elements.
    pub(super) fn checked_elements(&mut self, table: u32, start: Value, count: Value) -> Value {
        let size = self.element_count(table);
        self.check_range(start, count, size, Trap::TableBounds);
        let (base, distance) = (self.base(self.table(table).0), self.in_bytes(start));
        self.b.binary(BinaryOp::PtrAdd, base, distance)
    }

    pub(super) fn in_bytes(&mut self, elements: Value) -> Value {
        let shift = self.word(3);
        self.b.binary(BinaryOp::Shl, elements, shift)
    }

    pub(super) fn table_size(&mut self, table: u32) -> Value {
        let size = self.element_count(table);
        self.b.convert(UnaryOp::Trunc, Type::I32, size)
    }

    /// The size before it grew, or -1.
    pub(super) fn table_grow(&mut self, table: u32, [value, count]: [Value; 2]) -> Value {
        let ((record, class), old, count) = (self.table(table), self.element_count(table), self.widen(count));
        let (new, limit) = (self.b.binary(BinaryOp::Add, old, count), self.load_word(record, Record::LIMIT, class));
        let fits = self.b.compare(Cond::Ule, new, limit);
        self.b.begin_if(fits);
        self.store_field(record, Record::SIZE, class, new);
        // Fresh pages hold nulls already, and cost nothing until they are written.
        self.b.begin_if(value);
        self.set_elements(table, old, new, value);
        self.b.end_if();
        self.b.end_if();
        let (old, failure) = (self.b.convert(UnaryOp::Trunc, Type::I32, old), self.b.int(Type::I32, -1));
        self.b.select(fits, old, failure)
    }

    pub(super) fn table_fill(&mut self, table: u32, [start, value, count]: [Value; 3]) {
        let (start, count, size) = (self.widen(start), self.widen(count), self.element_count(table));
        self.check_range(start, count, size, Trap::TableBounds);
        let end = self.b.binary(BinaryOp::Add, start, count);
        self.set_elements(table, start, end, value);
    }

    fn set_elements(&mut self, table: u32, start: Value, end: Value, value: Value) {
        self.for_each(start, end, |code, index| {
            let element = code.element(table, index);
            code.b.store(element, value);
        });
    }

    pub(super) fn table_copy(&mut self, to_table: u32, from_table: u32, operands: [Value; 3]) {
        let [to, from, count] = operands.map(|operand| self.widen(operand));
        let (to, from) = (self.checked_elements(to_table, to, count), self.checked_elements(from_table, from, count));
        self.copy_elements(to, from, count);
    }

    pub(super) fn table_init(&mut self, table: u32, segment: u32, operands: [Value; 3]) {
        let [to, from, count] = operands.map(|operand| self.widen(operand));
        let (to, segment) = (self.checked_elements(table, to, count), self.layout.elements[segment as usize]);
        if let Some(contents) = self.open_segment(segment, from, count, Trap::TableBounds) {
            let distance = self.in_bytes(from);
            let from = self.b.binary(BinaryOp::PtrAdd, contents, distance);
            self.copy_elements(to, from, count);
        }
    }

    pub(super) fn copy_elements(&mut self, to: Value, from: Value, count: Value) {
        let bytes = self.in_bytes(count);
        // A copy has one class, and its two ends may differ in theirs.
        self.b.copy(AliasClass::ANY, to, from, bytes);
    }
}
