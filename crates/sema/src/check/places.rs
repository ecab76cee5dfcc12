//! Variables, fields and elements: declaring, reading and assigning them, and allocating structs.

use shoal_source::{Diagnostic, closest_name};

use super::conversions::Use;
use super::flow::{Change, Fact};
use super::{Checker, Item};
use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Shape, Type};

/// A variable, field or element whose object and index have been checked.
struct Place {
    /// The type stored there, as seen through the object.
    ty: Type,
    /// Why it cannot be assigned, if it cannot.
    fixed: Option<Fixed>,
}

enum Fixed {
    Final(VariableId),
    ReadOnly(Type),
}

const UNKNOWN_PLACE: Place = Place { ty: Type::UNKNOWN, fixed: None };

impl Checker<'_> {
    /// Checks a declaration, and returns the type of the value that it stores.
    pub(super) fn declare(&mut self, id: VariableId) -> Type {
        match self.program.constant(id) {
            Some(Constant::Choice(_)) => return Type::INT,
            Some(_) => {
                // The initializer is an item of its own.
                let ty = self.variable_type(id);
                let value = self.program[id].initializer.filter(|_| ty.is_nullable()).map(|value| {
                    self.reads.push(Item::Constant(id));
                    self.inferred.exprs[rank(value)]
                });
                self.note_assignment(id, value.map(|value| !value.may_be_null()));
            }
            None => self.initializer(id),
        }
        let ty = self.variable_type(id).widened();
        if ty.is_nullable() && self.knows(Fact::NonNull(id)) { ty.non_null() } else { ty }
    }

    pub(super) fn initializer(&mut self, id: VariableId) {
        let variable = &self.program[id];
        let Some(value) = variable.initializer else {
            return self.note_assignment(id, self.inferred.variables[rank(id)].is_nullable().then_some(false));
        };
        if matches!(self.program[value], Expr::Variable(..)) && self.is_choice(value) && variable.typing == Typing::Val
        {
            return;
        }
        let old_value_type = self.inferred.exprs[rank(value)];
        let (value_type, mut ty) = match variable.typing {
            Typing::Written(written) if variable.field.is_some() => {
                let ty = self.inferred.variables[rank(id)];
                let target = if matches!(self.program[value], Expr::Extern(_)) { written } else { ty };
                (self.converted(value, target, Use::Store), ty)
            }
            Typing::Written(written) => {
                let value_type = self.expression_for(value, written);
                let keeps_read_only = !variable.has_bang && !variable.is_final;
                let ty =
                    if keeps_read_only { self.inferred.types.read_only_like(written, value_type) } else { written };
                self.convert(value, value_type, ty, Use::Store);
                (value_type, ty)
            }
            Typing::Val => {
                let ty = self.val_initializer(value);
                (ty, self.inferred.types.read_only(ty))
            }
            _ => {
                let ty = self.expression(value);
                (ty, ty.or_null())
            }
        };
        if ty == Type::NULL {
            let message = format!("the type of `{}` cannot be inferred from `null`; write it out", self.name(id));
            ty = self.error("type-mismatch", value, message);
        }
        let is_shared = variable.field.is_some() || self.item == Item::Constant(id);
        if is_shared && !matches!(variable.typing, Typing::Written(_)) {
            ty = self.widen(self.inferred.variables[rank(id)], ty, variable.span);
        }
        self.changed |= self.item == Item::Constant(id) && value_type != old_value_type;
        self.inferred.variables[rank(id)] = ty;
        self.note_assignment(id, ty.is_nullable().then_some(!value_type.may_be_null()));
    }

    fn is_choice(&self, expr: ExprId) -> bool {
        matches!(self.program.evaluate(expr), Some(Constant::Choice(_)))
    }

    pub(super) fn read(&mut self, id: ExprId) -> Type {
        let ty = self.place(id).ty;
        self.value_at(id, ty)
    }

    /// The type of the value at a place that stores `ty`.
    fn value_at(&mut self, id: ExprId, ty: Type) -> Type {
        if let Expr::Variable(variable, _) = self.program[id] {
            if self.program[variable].is_required && !self.knows(Fact::Assigned(variable)) {
                self.error("uninitialized-field", id, format!("`{}` is read before it is set", self.name(variable)));
            }
            // A constant is checked apart from the tests around it, so it goes by the values of those that it names.
            let truth = || self.program.named_constant(variable).and_then(Constant::truth);
            if matches!(self.item, Item::Constant(_)) && truth() == Some(true) {
                return ty.widened().non_null();
            }
        }
        let is_known = ty.is_nullable() && self.path(id, false).is_some_and(|path| self.knows(path));
        if is_known { ty.non_null() } else { ty.widened() }
    }

    fn place(&mut self, id: ExprId) -> Place {
        match self.program[id] {
            Expr::Variable(variable, reach) => self.variable(id, variable, reach),
            Expr::Field { object, name } => {
                let Some((through, field)) = self.member(id, object, name) else { return UNKNOWN_PLACE };
                self.field(id, through, field)
            }
            Expr::Index { array, index } => {
                let (through, element) = self.array(array);
                self.integer(index);
                let ty = self.inferred.types.read_only_like(element, through);
                Place { ty, fixed: through.is_read_only().then_some(Fixed::ReadOnly(through)) }
            }
            _ => UNKNOWN_PLACE,
        }
    }

    fn variable(&mut self, at: ExprId, id: VariableId, reach: Reach) -> Place {
        let variable = &self.program[id];
        let refuse = |this: &mut Self, category, problem: &str, help: &str| {
            let error = Diagnostic::error(category, this.program.span(at), format!("`{}` {problem}", this.name(id)));
            let is_written = !variable.span.range().is_empty();
            let error = if is_written { error.with_label(variable.span, "declared here") } else { error };
            this.report(error.with_help(help));
            UNKNOWN_PLACE
        };
        match (self.program.named_constant(id), reach) {
            (Some(Constant::Choice(_)), _) => {
                let message =
                    format!("`{}` is chosen by the types of its arguments, so it can only be called", self.name(id));
                self.error("type-mismatch", at, message);
                return UNKNOWN_PLACE;
            }
            (Some(_), _) | (None, Reach::Local) => {}
            (None, Reach::Forward) => {
                let help = "only a `val` with a constant value can be used before its declaration";
                return refuse(self, "undefined-name", "is not declared yet", help);
            }
            (None, Reach::Qualified) if let Some((owner, _)) = variable.field => {
                self.require_body_has_run(at, owner, id);
            }
            (None, _) => {
                let help = "a function can use only constants from outside itself; pass this as an argument";
                return refuse(self, "capture", "is not a constant, and belongs to another function", help);
            }
        }
        Place { ty: self.variable_type(id), fixed: variable.is_final.then_some(Fixed::Final(id)) }
    }

    /// Checks `object`, and finds its member `name`.
    pub(super) fn member(&mut self, at: ExprId, object: ExprId, name: Symbol) -> Option<(Type, VariableId)> {
        let program = self.program;
        let ty = self.expression(object);
        let found = match self.shape(ty) {
            Shape::Struct(id) => program.members.get(&(id, name)).copied(),
            Shape::Unknown => return None,
            _ => None,
        };
        if found.is_some() || ty == Type::NULL {
            let ty = self.non_null(object, ty);
            return found.map(|member| (ty, member));
        }
        let message = format!("`{}` has no field `{}`", self.spell(ty.non_null()), &program[name]);
        let error = Diagnostic::error("unknown-field", program.span(at), message);
        let error = match self.shape(ty) {
            Shape::Struct(id) if program[id].span.is_none() => {
                let message = format!("`{}` is opaque, so it has no fields", program[id].name);
                let error = Diagnostic::error("undefined-type", program.span(at), message);
                self.advice_if_opaque(self.shape(ty)).into_iter().fold(error, Diagnostic::with_help)
            }
            Shape::Struct(id) if self.errors.len() < shoal_source::MAX_DIAGNOSTICS => {
                let members = program[id].fields.iter().chain(&program[id].statics).map(|&member| self.name(member));
                let help = closest_name(&program[name], members).map(|closest| format!("did you mean `{closest}`?"));
                help.into_iter().fold(error, Diagnostic::with_help)
            }
            Shape::Array(_) => error.with_help("the length of an array `a` is `a#`"),
            _ => error,
        };
        self.report(error);
        None
    }

    fn field(&mut self, at: ExprId, through: Type, field: VariableId) -> Place {
        let Some((_, kind)) = self.program[field].field else { return UNKNOWN_PLACE };
        if !kind.is_instance() {
            return self.variable(at, field, Reach::Qualified);
        }
        let ty = self.variable_type(field);
        let fixed = match kind {
            FieldKind::Final => Some(Fixed::Final(field)),
            _ => through.is_read_only().then_some(Fixed::ReadOnly(through)),
        };
        Place { ty: self.inferred.types.read_only_like(ty, through), fixed }
    }

    /// The type of `at`, which names a field of an object that is already checked.
    pub(super) fn read_member(&mut self, at: ExprId, through: Type, field: VariableId) -> Type {
        let ty = self.field(at, through, field).ty;
        let ty = self.value_at(at, ty);
        self.record(at, ty)
    }

    /// Checks an expression that must be an array, and returns its type and that of its elements.
    pub(super) fn array(&mut self, array: ExprId) -> (Type, Type) {
        let ty = self.expression(array);
        let element = match self.shape(ty) {
            Shape::Array(element) => element,
            Shape::Unknown | Shape::Null => Type::UNKNOWN,
            _ => {
                return (
                    self.error("type-mismatch", array, format!("`{}` is not an array", self.spell(ty))),
                    Type::UNKNOWN,
                );
            }
        };
        (self.non_null(array, ty), element)
    }

    /// Checks the place of an assignment, and returns the type stored there.
    fn assignable(&mut self, id: ExprId) -> Type {
        let Place { ty, fixed } = self.place(id);
        self.inferred.exprs[rank(id)] = ty;
        let error = |message| Diagnostic::error("final-assignment", self.program.span(id), message);
        match fixed {
            None => ty,
            Some(Fixed::Final(variable)) => {
                let error = error(format!("`{}` is final, so it cannot be assigned", self.name(variable)));
                self.report(error.with_label(self.program[variable].span, "declared here"))
            }
            Some(Fixed::ReadOnly(through)) => {
                let error = error(format!("nothing can be stored through a `{}`", self.spell(through)));
                self.report(error.with_help("`val`, `[~]` and strings are read-only, and so is all that they lead to"))
            }
        }
    }

    pub(super) fn assignment(&mut self, place: ExprId, value: ExprId) -> Type {
        let stored = self.assignable(place);
        let assignments_before = self.facts.assignments.len();
        let ty = self.converted(value, stored, Use::Store);
        let (object, index, change) = match self.program[place] {
            Expr::Variable(variable, _) => {
                self.note_assignment(variable, stored.is_nullable().then_some(!ty.may_be_null()));
                if self.program[variable].is_required {
                    self.learn(Fact::Assigned(variable));
                }
                return ty;
            }
            _ if stored.number().is_some() || stored == Type::UNKNOWN => return ty,
            Expr::Field { object, name } => (object, None, Change::Field(name)),
            Expr::Index { array, index } => (array, Some(index), Change::Element),
            _ => return ty,
        };
        self.forget(change);
        let is_steady = |part: ExprId| match self.program[part] {
            Expr::Variable(variable, _) => !self.facts.assignments[assignments_before..].contains(&variable),
            Expr::Int(_) => true,
            _ => false,
        };
        if !ty.may_be_null()
            && is_steady(object)
            && index.is_none_or(is_steady)
            && let Some(path) = self.path(place, true)
        {
            self.learn(path);
        }
        ty
    }

    pub(super) fn update(&mut self, id: ExprId, place: ExprId, op: BinaryOp, value: ExprId) -> Type {
        let stored = self.assignable(place);
        let result = self.binary(op, (place, stored.widened()), value);
        self.convert(id, result, stored, Use::Store);
        if let Expr::Variable(variable, _) = self.program[place] {
            self.note_assignment(variable, None);
        }
        if stored.number().is_some() { stored.widened() } else { Type::UNKNOWN }
    }

    pub(super) fn allocation(&mut self, at: ExprId, of: StructId, stand_ins: &[VariableId], body: &[StmtId]) -> Type {
        let program = self.program;
        let fields = &program[of].fields;
        if let Some(&computed) = fields.iter().find(|&&field| program.has_computed_default(field)) {
            self.require_body_has_run(at, of, computed);
        }
        for (&stand_in, &field) in stand_ins.iter().zip(fields) {
            let ty = self.variable_type(field);
            self.inferred.variables[rank(stand_in)] = ty;
            self.note_assignment(stand_in, ty.is_nullable().then_some(false));
        }
        body.iter().for_each(|&statement| self.statement(statement));
        for (position, &field) in fields.iter().enumerate().filter(|&(_, &field)| program[field].is_required) {
            let is_set = stand_ins.get(position).is_some_and(|&stand_in| self.knows(Fact::Assigned(stand_in)));
            if !is_set && (self.flow.is_reachable() || body.is_empty()) {
                let (name, owner) = (self.name(field), &program[of].name);
                let message = format!("the field `{name}` cannot be null, and is not set on every path");
                let error = Diagnostic::error("uninitialized-field", program.span(at), message);
                self.report(error.with_help(format!("write `new {owner} {{ {name} = ...; }}`")));
            }
        }
        self.inferred.types.intern(Shape::Struct(of))
    }

    /// A field whose value is computed has one only in the declaring function, once the struct's body has run.
    fn require_body_has_run(&mut self, at: ExprId, owner: StructId, field: VariableId) {
        let problem = if self.program[owner].function.map(Item::Function) != Some(self.item) {
            "in the function that declares the struct"
        } else if !self.knows(Fact::HasRun(owner)) {
            "where the struct's declaration is sure to have run"
        } else {
            return;
        };
        let (owner, name) = (&self.program[owner].name, self.name(field));
        let message = format!("`{owner}.{name}` has a value that is not constant, so this can be used only {problem}");
        let error = Diagnostic::error("capture", self.program.span(at), message);
        self.report(error.with_label(self.program[field].span, "declared here"));
    }
}
