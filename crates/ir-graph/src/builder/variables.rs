//! Variables and their scopes.

use std::borrow::Cow;

use super::{Builder, Value, Variable};
use crate::Type;

impl Builder<'_> {
    /// A variable with no value yet. It lives until the current scope ends. The name is for error messages.
    #[track_caller]
    pub fn variable(&mut self, name: impl Into<Cow<'static, str>>, ty: Type) -> Variable {
        if ty == Type::Control {
            self.fail("a variable cannot hold control");
        }
        let key = self.ssa.declare(name.into(), ty);
        self.scoped.push(key);
        Variable(key, self.owner)
    }

    /// A variable that starts with `value`, and has its type.
    #[track_caller]
    pub fn variable_with(&mut self, name: impl Into<Cow<'static, str>>, value: Value) -> Variable {
        let variable = self.variable(name, self.type_of(value));
        self.assign(variable, value);
        variable
    }

    /// Gives `variable` a new value.
    #[track_caller]
    pub fn assign(&mut self, variable: Variable, value: Value) {
        let Some(ty) = self.type_in_scope(variable) else { return };
        let node = self.resolve(value);
        if self.graph.ty(node) != ty {
            let name = self.ssa.name(variable.0);
            self.fail(format!("variable `{name}` is {ty}, but is assigned {}", self.graph.ty(node)));
        }
        self.here.bindings = self.ssa.assign(self.here.bindings, variable.0, node);
        self.mirror(variable, value);
    }

    /// The value of `variable` here, refined by the tests of it that dominate this point.
    #[track_caller]
    pub fn read(&mut self, variable: Variable) -> Value {
        match self.type_in_scope(variable) {
            Some(_) if self.is_reachable() => {
                Value(self.ssa.read(&mut self.graph, self.here.bindings, variable.0), self.owner)
            }
            ty => self.zero(ty.unwrap_or(Type::I64)),
        }
    }

    /// Opens a scope. Scopes are optional, but merges and loops spend nothing on a variable whose scope has ended.
    pub fn begin_scope(&mut self) {
        self.scope_starts.push(self.scoped.len());
    }

    /// Ends the innermost scope, and the variables made in it. Values read from them stay usable.
    #[track_caller]
    pub fn end_scope(&mut self) {
        if let Some(described) = &mut self.described {
            described.end_scope(self.scope_starts.len());
        }
        match self.scope_starts.pop() {
            Some(start) => self.scoped.drain(start..).for_each(|variable| self.ssa.release(variable)),
            None => self.fail("`end_scope` has no `begin_scope`"),
        }
    }

    #[track_caller]
    fn type_in_scope(&mut self, variable: Variable) -> Option<Type> {
        let ty = self.ssa.live_type(variable.0).filter(|_| variable.1 == self.owner);
        if ty.is_none() && self.owns(variable.1, "variable") {
            self.fail(format!("variable `{}` is used outside its scope", self.ssa.name(variable.0)));
        }
        ty
    }
}
