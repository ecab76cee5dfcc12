//! Structs and arrays: allocating them, and reaching their fields and elements.

use shoal_ir_graph::{Address, BinaryOp, Layout, Type as Machine, UnaryOp, Value};
use shoal_sema::tree::{Expr, ExprId, Reach, StmtId, StructId, Symbol, VariableId};
use shoal_sema::{Constant, Type};

use super::Body;
use crate::layout::{self, Aliasing};
use crate::numbers;

/// A literal of this many constant numbers is copied from read-only data, not stored one by one.
const COPIED_LITERAL: usize = 16;

/// A field or an element, found and checked.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    address: Address,
    ty: Type,
}

impl Body<'_, '_> {
    pub(super) fn load(&mut self, cell: Cell) -> Value {
        let stored = self.b.load(layout::in_memory(cell.ty), cell.address);
        numbers::from_memory(&mut self.b, stored, cell.ty)
    }

    pub(super) fn store(&mut self, cell: Cell, value: Value) {
        let stored = numbers::to_memory(&mut self.b, value, cell.ty);
        self.b.store(cell.address, stored);
    }

    /// Evaluates the object and index of an assignable field or element.
    pub(super) fn cell(&mut self, place: ExprId) -> Cell {
        match self.program[place] {
            Expr::Field { object, name } => {
                let (field, base) = (self.member(object, name), self.value(object));
                self.field(base, field)
            }
            Expr::Index { array, index } => self.checked_element(place, array, index),
            _ => unreachable!("the resolver lets only places be assigned"),
        }
    }

    pub(super) fn member(&self, object: ExprId, name: Symbol) -> VariableId {
        self.program.member(self.program.type_of(object), name).expect("the checker found the member")
    }

    /// The value of a field or an element.
    pub(super) fn read_through(&mut self, id: ExprId) -> Value {
        if let Expr::Field { object, name } = self.program[id] {
            let (member, base) = (self.member(object, name), self.value(object));
            return self.read_member(base, member, self.is_non_null(id));
        }
        let cell = self.cell(id);
        self.load_known(cell, self.is_non_null(id))
    }

    pub(super) fn read_member(&mut self, base: Value, member: VariableId, is_non_null: bool) -> Value {
        if !self.program[member].field.is_some_and(|(_, kind)| kind.is_instance()) {
            return self.read(member, Reach::Qualified, is_non_null);
        }
        let cell = self.field(base, member);
        self.load_known(cell, is_non_null)
    }

    fn load_known(&mut self, cell: Cell, is_non_null: bool) -> Value {
        let value = self.load(cell);
        if is_non_null && cell.ty.is_nullable() { self.b.assume_non_null(value) } else { value }
    }

    fn field(&mut self, base: Value, field: VariableId) -> Cell {
        let address = Address::new(base, self.class(Aliasing::Field(field)));
        let ty = self.program.variable_type(field);
        Cell { address: address.offset(self.unit.layouts.offset(field)).always_valid(), ty }
    }

    fn element(&mut self, base: Value, index: Value, ty: Type) -> Cell {
        let address = Address::new(base, self.class(Aliasing::of_element(self.program, ty)));
        Cell { address: address.offset(layout::array_header(ty) as i32).index(index, layout::size_of(ty) as u8), ty }
    }

    fn checked_element(&mut self, at: ExprId, array: ExprId, index: ExprId) -> Cell {
        let (base, index) = (self.value(array), self.value(index));
        self.locate(at);
        let length = self.length(base, array);
        // Read as unsigned, a negative index is too large.
        self.b.check_index(index, length);
        let cell = self.element(base, index, layout::element_of(self.program, self.program.type_of(array)));
        if self.constant_length(array).is_some() { Cell { address: cell.address.immutable(), ..cell } } else { cell }
    }

    /// The length of `base`, which is the value of `array`.
    pub(super) fn length(&mut self, base: Value, array: ExprId) -> Value {
        if let Some(length) = self.constant_length(array) {
            return self.int(length as i64);
        }
        let length = self.b.load(Machine::I32, Address::new(base, Aliasing::LENGTH).always_valid().immutable());
        self.b.convert(UnaryOp::Zext, Machine::I64, length)
    }

    /// The length of a string or table in read-only data.
    fn constant_length(&self, array: ExprId) -> Option<usize> {
        let is_named = matches!(self.program[array], Expr::Variable(..) | Expr::Text(_));
        match is_named.then(|| self.program.evaluate(array))?? {
            Constant::Text(text) => Some(self.program[text].len()),
            Constant::Array(table) if let Expr::Array(elements) = &self.program[table] => Some(elements.len()),
            _ => None,
        }
    }

    pub(super) fn new_array(&mut self, at: ExprId, element: Type, length: ExprId) -> Value {
        let (length, limit) = (self.value(length), self.int(1 << 32));
        self.locate(at);
        self.b.check_length(length, limit);
        self.b.allocate_as(layout::of_array(element), Some(length))
    }

    pub(super) fn array_literal(&mut self, id: ExprId, elements: &[ExprId]) -> Value {
        let ty = layout::element_of(self.program, self.program.type_of(id));
        let length = self.int(elements.len() as i64);
        self.locate(id);
        // Nothing can see the array until it is whole, and storing as we go keeps few values live.
        let base = self.b.allocate_as(layout::of_array(ty), Some(length));
        let is_known = |&element| matches!(self.program.evaluate(element), Some(Constant::Int(_) | Constant::Float(_)));
        if elements.len() >= COPIED_LITERAL && elements.iter().all(is_known) {
            let (table, header) = (self.constant(Constant::Array(id)), self.int(layout::array_header(ty).into()));
            let [to, from] = [base, table].map(|array| self.b.binary(BinaryOp::PtrAdd, array, header));
            let bytes = self.int(elements.len() as i64 * i64::from(layout::size_of(ty)));
            let class = self.class(Aliasing::of_element(self.program, ty));
            self.b.copy(class, to, from, bytes);
            return base;
        }
        for (index, &element) in (0..).zip(elements) {
            let (value, index) = (self.value_as(element, ty), self.int(index));
            let cell = self.element(base, index, ty);
            self.initialize(cell, value);
        }
        base
    }

    pub(super) fn new_struct(&mut self, at: ExprId, of: StructId, stand_ins: &[VariableId], body: &[StmtId]) -> Value {
        let program = self.program;
        let fields = &program[of].fields;
        let mut values: Vec<Value> = fields.iter().map(|&field| self.default(field)).collect();
        self.scoped(|this| {
            stand_ins.iter().zip(&values).for_each(|(&stand_in, &default)| this.bind(stand_in, default, false));
            this.statements(body, false);
            for (&stand_in, value) in stand_ins.iter().zip(&mut values) {
                *value = this.read(stand_in, Reach::Local, program[stand_in].is_required);
            }
        });
        self.locate(at);
        let layout = Layout::object(self.unit.layouts.size(of)).plain(layout::has_only_numbers(program, of));
        let base = self.b.allocate_as(layout, None);
        for (&field, value) in fields.iter().zip(values) {
            let cell = self.field(base, field);
            self.initialize(cell, value);
        }
        base
    }

    fn default(&mut self, field: VariableId) -> Value {
        match self.program.has_computed_default(field) {
            true => self.read(field, Reach::Qualified, !self.program.variable_type(field).is_nullable()),
            false => self.constant_in(field),
        }
    }

    /// Stores into fresh memory, which is already zero.
    fn initialize(&mut self, cell: Cell, value: Value) {
        if self.b.as_const(value) != Some(0) {
            self.store(cell, value);
        }
    }
}
