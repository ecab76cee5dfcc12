//! Declarations of variables, written types, and function literals.

use shoal_source::{Diagnostic, Span};
use shoal_syntax::{Token, ast};

use super::names::Namespace;
use super::{Context, Resolver, present};
use crate::check::Item;
use crate::tree::*;
use crate::{Number, Shape, Type};

/// Whether a function or number type is initialized with exactly `"C"`.
pub(super) fn is_extern(declaration: ast::Declaration<'_>, declarator: ast::Declarator<'_>) -> bool {
    let is_c = matches!(declarator.initializer(), Some(ast::Expr::Literal(text)) if text.token().text() == "\"C\"");
    is_c && match declaration.ty() {
        Some(ast::Type::Named(named)) => named.primitive().is_some(),
        Some(ast::Type::Nullable(nullable)) => matches!(nullable.inner(), Some(ast::Type::Function(_))),
        ty => matches!(ty, Some(ast::Type::Function(_))),
    }
}

impl Resolver<'_> {
    /// The variable that `name` declares, made now if the walk has not got to it.
    pub(super) fn declare_ahead(&mut self, name: Token<'_>) -> VariableId {
        let span = self.span(name.range());
        if let Some(&known) = self.declared_ahead.get(&span) {
            return known;
        }
        let variable = self.named_variable(name, Typing::Val);
        self.declared_ahead.insert(span, variable);
        variable
    }

    /// Lets the names of a `val` be used before it, in the scope that is being entered.
    pub(super) fn announce(&mut self, declaration: ast::Declaration<'_>) {
        for declarator in declaration.declarators() {
            let variable = self.declare_ahead(present(declarator.name()));
            self.program.variables[variable].is_final = true;
            self.scopes.announce(self.program[variable].name, variable);
        }
    }

    pub(super) fn declaration(&mut self, declaration: ast::Declaration<'_>) -> Stmt {
        if let Some(conditional) = self.conditional_in_disguise(declaration) {
            return Stmt::Expr(conditional);
        }
        let typing = match declaration.ty() {
            Some(ty) => {
                self.refuse_variable_as_type(ty);
                Typing::Written(self.ty(ty))
            }
            None if declaration.is_val() => Typing::Val,
            None => Typing::Var,
        };
        Stmt::Declare(declaration.declarators().map(|each| self.declarator(declaration, each, typing)).collect())
    }

    fn declarator(
        &mut self,
        whole: ast::Declaration<'_>,
        declarator: ast::Declarator<'_>,
        typing: Typing,
    ) -> VariableId {
        let name = present(declarator.name());
        let ahead = self.declared_ahead.get(&self.span(name.range())).copied();
        let id = ahead.unwrap_or_else(|| self.named_variable(name, typing));
        let variable = &mut self.program.variables[id];
        // In a module, even a `var` is final, and so can never become null.
        variable.typing = if variable.is_final && typing == Typing::Var { Typing::Val } else { typing };
        variable.is_final |= typing == Typing::Val;
        variable.is_assigned = false;
        variable.has_bang = declarator.has_bang();
        let is_method = matches!(variable.field, Some((_, FieldKind::Method)));
        let value = match declarator.initializer() {
            _ if is_method => None,
            Some(ast::Expr::Function(literal)) => Some(self.function(literal, Some(id))),
            Some(c @ ast::Expr::Literal(_)) if is_extern(whole, declarator) => {
                self.program.variables[id].is_final = true;
                self.program.externs.push(id);
                Some(self.add(Expr::Extern(id), c.range()))
            }
            Some(value) => Some(self.expression(value)),
            None => self.missing_initializer(id, name),
        };
        if let Some(value) = value {
            self.initialize(id, value);
        }
        self.declare(id);
        id
    }

    pub(super) fn initialize(&mut self, variable: VariableId, value: ExprId) {
        let declared = &mut self.program.variables[variable];
        declared.initializer = Some(value);
        if declared.is_final || declared.field.is_some() {
            self.order.push(Item::Constant(variable));
        }
    }

    /// Refuses a variable that needs an initializer, and gives it one that causes no further errors.
    fn missing_initializer(&mut self, variable: VariableId, name: Token<'_>) -> Option<ExprId> {
        let Variable { typing, field, .. } = self.program[variable];
        let (category, reason) = match (typing, field) {
            (Typing::Written(ty), None) if ty.is_reference() && !ty.is_nullable() => {
                ("missing-initializer", format!("its type, `{}`, cannot be null", self.program.spell(ty)))
            }
            (Typing::Written(_), _) => return None,
            (_, None) => ("missing-initializer", "no type is written".to_owned()),
            (_, Some(_)) => ("uninitialized-field", "no type is written".to_owned()),
        };
        let message = format!("`{}` needs an initializer, since {reason}", name.text());
        let error = Diagnostic::error(category, self.span(name.range()), message);
        let advice = match typing {
            Typing::Written(ty) if !self.diagnostics.is_full() => {
                self.program.advice_if_opaque(self.program.types().shape(ty))
            }
            _ => None,
        };
        self.diagnostics.push(advice.into_iter().fold(error, Diagnostic::with_help));
        Some(self.add(Expr::Error, name.range()))
    }

    /// The expression `a ? b` or `a ? b = c : d`, if that is what this "declaration" is.
    fn conditional_in_disguise(&mut self, declaration: ast::Declaration<'_>) -> Option<ExprId> {
        let path = declaration.may_be_conditional()?;
        let head = self.intern(present(path.path().next()).text());
        if self.scopes.declared(head).is_none() && declaration.otherwise().is_none() {
            return None;
        }
        let range = declaration.node().range();
        let arm = present(declaration.declarators().next());
        let name = present(arm.name());
        declaration.declarators().for_each(|each| self.retract_field(present(each.name())));
        let is_too_long = path.path().count() > shoal_syntax::MAX_DEPTH;
        if declaration.declarators().count() > 1 || (arm.has_bang() && arm.initializer().is_some()) || is_too_long {
            self.refuse_variable_as_type(ast::Type::Named(path));
            self.has_broken_file = true;
            return Some(self.add(Expr::Error, range));
        }
        let condition = self.path_value(path);
        let mut value = self.expression(ast::Expr::Name(name));
        if let Some(assigned) = arm.initializer() {
            self.mark_assigned(value);
            let assignment = Expr::Assign { place: value, value: self.expression(assigned) };
            value = self.add(assignment, arm.node().range());
        } else if arm.has_bang() {
            value = self.add(Expr::Unary(UnaryOp::Not, value), arm.node().range());
        }
        let otherwise = declaration.otherwise().map(|otherwise| self.expression(otherwise));
        Some(self.add(Expr::Conditional { arms: Box::new([(condition, value)]), otherwise }, range))
    }

    /// A statement that starts with a variable's name is never a declaration.
    fn refuse_variable_as_type(&mut self, ty: ast::Type<'_>) {
        match ty {
            ast::Type::Nullable(nullable) => self.refuse_variable_as_type(present(nullable.inner())),
            ast::Type::Array(array) => self.refuse_variable_as_type(present(array.element())),
            ast::Type::Named(named) => {
                let Some(head) = named.path().next() else { return };
                let symbol = self.intern(head.text());
                if self.scopes.declared(symbol).is_some() {
                    let message = format!("`{}` is a variable here, so it cannot start a declaration", head.text());
                    self.error("syntax", head.range(), message);
                }
            }
            _ => {}
        }
    }

    fn ty(&mut self, ty: ast::Type<'_>) -> Type {
        match ty {
            ast::Type::Named(named) => match named.primitive() {
                Some(keyword) => Type::of_number(Number::from_keyword(keyword.text())),
                None => self.named_struct(named).map_or(Type::UNKNOWN, |id| self.intern_type(Shape::Struct(id))),
            },
            ast::Type::Nullable(nullable) => {
                let inner = self.ty(present(nullable.inner()));
                if inner.number().is_some() || inner.is_nullable() {
                    let message = format!("`{}` cannot take a `?`", self.program.spell(inner));
                    let error = Diagnostic::error("type-mismatch", self.span(ty.range()), message);
                    self.diagnostics.push(error.with_help("a struct, array or function type takes one `?`"));
                }
                inner.or_null()
            }
            ast::Type::Array(array) => {
                let element = self.element_type(present(array.element()));
                let writable = self.intern_type(Shape::Array(element));
                if array.is_read_only() { self.program.types().read_only(writable) } else { writable }
            }
            ast::Type::Function(function) => {
                let mut parts: Vec<Type> = function.parameters_and_result().map(|part| self.ty(part)).collect();
                let result = present(parts.pop());
                let parameters = self.program.inferred.types.intern_parameters(&parts);
                self.intern_type(Shape::Function(parameters, result))
            }
            _ => Type::UNKNOWN,
        }
    }

    fn intern_type(&mut self, shape: Shape) -> Type {
        self.program.inferred.types.intern(shape)
    }

    pub(super) fn element_type(&mut self, written: ast::Type<'_>) -> Type {
        let element = self.ty(written);
        if element.is_reference() && !element.is_nullable() {
            let spelt = self.program.spell(element);
            let message = format!("arrays start zeroed, so their elements cannot have the non-null type `{spelt}`");
            let error = Diagnostic::error("type-mismatch", self.span(written.range()), message);
            self.diagnostics.push(error.with_help(format!("write `{spelt}?`")));
        }
        element.or_null()
    }

    /// A function literal, which may be the initializer of the variable `holder`.
    pub(super) fn function(&mut self, literal: ast::FunctionExpr<'_>, holder: Option<VariableId>) -> ExprId {
        let span = self.span(literal.node().range());
        let field = holder.and_then(|holder| self.program[holder].field);
        let namespace = field.map_or(Namespace::Module(self.module), |(owner, _)| Namespace::Struct(owner));
        let name = holder.map(|holder| self.qualified(namespace, &self.program[self.program[holder].name]));
        let id = self.new_function(span, name);
        let outer = std::mem::replace(&mut self.context, Context::of(id));
        let scope = self.scopes.open();
        let (mut parameters, mut types) = (Vec::new(), Vec::new());
        if let Some((owner, FieldKind::Method)) = field {
            let (name, ty) = (self.intern("self"), self.intern_type(Shape::Struct(owner)));
            let receiver =
                self.new_variable(name, Span::new(self.file, span.start(), span.start()), Typing::Written(ty));
            self.context.method = Some((owner, receiver));
            parameters.push(receiver);
            types.push(ty);
        }
        for parameter in literal.parameters() {
            let ty = self.ty(present(parameter.ty()));
            parameters.push(self.named_variable(present(parameter.name()), Typing::Written(ty)));
            types.push(ty);
        }
        parameters.iter().for_each(|&parameter| self.declare(parameter));
        let body = self.statements(|| literal.statements());
        self.scopes.close(scope);
        self.context = outer;
        let function = &mut self.program.functions[id];
        function.signature = self.program.inferred.types.intern_parameters(&types);
        (function.parameters, function.body) = (parameters.into(), body);
        self.order.push(Item::Function(id));
        self.add(Expr::Function(id), literal.node().range())
    }
}
