//! Declaring, reading and assigning variables.

use shoal_ir_graph::Value;
use shoal_sema::Constant;
use shoal_sema::tree::{Expr, FunctionId, Intrinsic, Reach, VariableId};

use super::{Body, Local};
use crate::layout;
use crate::unit::Definition;

impl Body<'_, '_> {
    /// A field whose value is computed outlives the scope of its struct's body: a later `new` copies it.
    pub(super) fn reserve_computed_fields(&mut self, function: FunctionId) {
        let program = self.program;
        for id in self.unit.structs_in.get(&function).cloned().unwrap_or_default() {
            for &field in program[id].fields.iter().chain(&program[id].statics) {
                if self.outlives_scope(field) {
                    let zero = self.b.zero(layout::in_register(program.variable_type(field)));
                    *self.local(field) = Local::Changing(self.b.variable_with("field", zero));
                }
            }
        }
    }

    fn outlives_scope(&self, id: VariableId) -> bool {
        let variable = &self.program[id];
        let is_computed =
            self.program.constant(id).is_none() && (variable.initializer.is_some() || variable.is_assigned);
        variable.field.is_some() && is_computed
    }

    pub(super) fn declare(&mut self, id: VariableId) {
        let initializer = self.program[id].initializer;
        match self.program.constant(id) {
            None => {}
            Some(Constant::Computed) if !self.is_read_afresh(id) => {}
            Some(_) => return,
        }
        self.locate_span(self.program[id].span);
        let value = self.initial_value(id);
        let is_non_null = initializer.is_some_and(|value| self.is_non_null(value));
        if self.outlives_scope(id) { self.assign(id, value, is_non_null) } else { self.bind(id, value, is_non_null) }
    }

    /// Whether the variable stands for a number that belongs to C.
    fn is_read_afresh(&self, id: VariableId) -> bool {
        let initializer = self.program[id].initializer.map(|value| &self.program[value]);
        matches!(initializer, Some(Expr::Extern(_) | Expr::Intrinsic(Intrinsic::Errno, _)))
    }

    pub(super) fn initial_value(&mut self, id: VariableId) -> Value {
        let ty = self.program.variable_type(id);
        match self.program[id].initializer {
            Some(initializer) => self.value_as(initializer, ty),
            None => self.b.zero(layout::in_register(ty)),
        }
    }

    /// Starts a variable's life, in the current scope.
    pub(super) fn bind(&mut self, id: VariableId, value: Value, is_non_null: bool) {
        let may_be_refined = self.program.variable_type(id).is_nullable() && !is_non_null;
        if self.program[id].is_assigned || may_be_refined {
            *self.local(id) = Local::Changing(self.b.variable("local", self.b.type_of(value)));
            self.assign(id, value, is_non_null);
        } else {
            *self.local(id) = Local::Fixed(value);
        }
    }

    pub(super) fn assign(&mut self, id: VariableId, value: Value, is_non_null: bool) {
        let Local::Changing(variable) = *self.local(id) else {
            unreachable!("an assigned variable was bound as fixed")
        };
        self.b.assign(variable, value);
        if is_non_null && self.may_hold_null(id) {
            // Said here, and not at each later read, the promise holds no load inside a loop.
            self.b.assume_non_null(value);
        }
    }

    /// Whether null can reach the variable on some path. One that is set late holds null until then.
    fn may_hold_null(&self, id: VariableId) -> bool {
        let (variable, ty) = (&self.program[id], self.program.variable_type(id));
        ty.is_nullable() || ty.is_reference() && (variable.is_required || variable.field.is_some())
    }

    /// Reads a variable. `is_non_null` is what the checker knows of it here.
    pub(super) fn read(&mut self, id: VariableId, reach: Reach, is_non_null: bool) -> Value {
        let is_own = self.has_locals && reach == Reach::Local;
        let value = match (self.program.constant(id), *self.local(id)) {
            (None, Local::Fixed(value)) => return value,
            (None, Local::Changing(variable)) => self.b.read(variable),
            (Some(Constant::Computed), Local::Fixed(value)) if is_own => return value,
            (Some(Constant::Computed), Local::Changing(variable)) if is_own => self.b.read(variable),
            _ => self.constant_in(id),
        };
        if is_non_null && self.may_hold_null(id) { self.b.assume_non_null(value) } else { value }
    }

    /// The constant that a variable holds, or a field starts with. With no initializer, that is zero.
    pub(super) fn constant_in(&mut self, id: VariableId) -> Value {
        let ty = self.program.variable_type(id);
        match (self.program.constant(id), self.program[id].initializer) {
            (Some(Constant::Computed), _) if self.is_read_afresh(id) => self.initial_value(id),
            (Some(Constant::Computed), _) => {
                match self.declaring(|unit, module| unit.function(module, Definition::Computation(id))) {
                    Some(computation) => self.b.call(computation, &[]).expect("a computation has a result"),
                    None => self.b.zero(layout::in_register(ty)),
                }
            }
            (Some(constant), Some(initializer)) => {
                let value = self.constant(constant);
                self.converted(value, initializer, ty)
            }
            _ => self.b.zero(layout::in_register(ty)),
        }
    }
}
