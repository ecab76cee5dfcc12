//! Lexical scopes: a table from name to binding, and a log that undoes it. A look-up takes constant time.

use crate::program::rank;
use crate::tree::{Symbol, VariableId};

#[derive(Default)]
pub(super) struct Scopes {
    by_name: Vec<Binding>,
    log: Vec<(Symbol, Binding)>,
    depth: u32,
}

#[derive(Clone, Copy, Default)]
struct Binding {
    /// The innermost variable declared so far, and the depth of its scope.
    declared: Option<(VariableId, u32)>,
    /// The innermost constant that an open scope will declare.
    upcoming: Option<VariableId>,
}

/// An open scope.
#[must_use]
pub(super) struct Scope(usize);

impl Scopes {
    pub(super) fn open(&mut self) -> Scope {
        self.depth += 1;
        Scope(self.log.len())
    }

    pub(super) fn close(&mut self, scope: Scope) {
        self.depth -= 1;
        for (name, binding) in self.log.drain(scope.0..).rev() {
            self.by_name[rank(name)] = binding;
        }
    }

    /// Binds a name, and returns what it was already bound to in this same scope, if anything.
    pub(super) fn declare(&mut self, name: Symbol, variable: VariableId) -> Option<VariableId> {
        let depth = self.depth;
        self.edit(name).declared.replace((variable, depth)).filter(|old| old.1 == depth).map(|old| old.0)
    }

    /// Says that this scope will declare the variable, so that a name with no other meaning may refer to it.
    pub(super) fn announce(&mut self, name: Symbol, variable: VariableId) {
        self.edit(name).upcoming = Some(variable);
    }

    pub(super) fn declared(&self, name: Symbol) -> Option<VariableId> {
        Some(self.by_name.get(rank(name))?.declared?.0)
    }

    pub(super) fn upcoming(&self, name: Symbol) -> Option<VariableId> {
        self.by_name.get(rank(name))?.upcoming
    }

    pub(super) fn visible(&self) -> impl Iterator<Item = Symbol> {
        self.log.iter().map(|&(name, _)| name)
    }

    fn edit(&mut self, name: Symbol) -> &mut Binding {
        if self.by_name.len() <= rank(name) {
            self.by_name.resize(rank(name) + 1, Binding::default());
        }
        self.log.push((name, self.by_name[rank(name)]));
        &mut self.by_name[rank(name)]
    }
}
