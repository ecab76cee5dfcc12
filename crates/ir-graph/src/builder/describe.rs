//! Describing variables to debuggers. Each lives in a stack slot, where it can be found at any instruction.

use super::trie::Key;
use super::{Address, Builder, Value, Variable};
use crate::hash::HashMap;
use crate::{AliasClass, Local, LocalScope, Locals, Op, Position, SourceTypeId, SourceVariable};

/// What has been described so far.
#[derive(Debug, Default)]
pub(super) struct Described {
    pub(super) locals: Locals,
    /// The slot that follows each variable.
    mirrors: HashMap<Key, Value>,
    /// The open scopes that have variables: how deep each is among the builder's, and its index.
    open: Vec<(usize, usize)>,
}

impl Described {
    /// Has the innermost scope take in `position`.
    pub(super) fn reach(&mut self, position: Position) {
        if let Some(&(_, index)) = self.open.last() {
            let scope = &mut self.locals.scopes[index];
            if position.file() == scope.first.file() {
                scope.last = scope.last.max(position);
            }
        }
    }

    pub(super) fn end_scope(&mut self, depth: usize) {
        if let Some((_, index)) = self.open.pop_if(|(open, _)| *open == depth) {
            self.reach(self.locals.scopes[index].last);
        }
    }

    /// The scope of a variable that is declared at this depth and position.
    fn scope(&mut self, depth: usize, position: Position) -> Option<usize> {
        let innermost = self.open.last().copied();
        if depth > innermost.map_or(0, |(open, _)| open) {
            let parent = innermost.map(|(_, index)| index);
            self.open.push((depth, self.locals.scopes.len()));
            self.locals.scopes.push(LocalScope { parent, first: position, last: position });
        }
        self.open.last().map(|&(_, index)| index)
    }
}

impl Builder<'_> {
    /// Has debuggers show each value that is assigned to `variable` from now on, until the current scope ends.
    ///
    /// Every assignment then costs a store, which no pass removes: describe variables for unoptimized code only.
    #[track_caller]
    pub fn describe_variable(&mut self, source: SourceVariable, variable: Variable) {
        let slot = self.stack_slot(8, 8);
        self.describe_slot(source, slot);
        self.described.get_or_insert_default().mirrors.insert(variable.0, slot);
    }

    /// As [`Self::describe_variable`], for one that holds `value` all its life.
    #[track_caller]
    pub fn describe_value(&mut self, source: SourceVariable, value: Value) {
        let slot = self.stack_slot(8, 8);
        self.describe_slot(source, slot);
        self.show(slot, value);
    }

    /// Has debuggers show what is in a [stack slot](Self::stack_slot), such as a struct, until the current scope ends.
    #[track_caller]
    pub fn describe_slot(&mut self, source: SourceVariable, slot: Value) {
        self.check_source_type(source.ty());
        let Op::SlotAddr(slot) = self.graph.op(self.resolve(slot)) else {
            return self.fail(format!("`{}` is described at an address that is no stack slot", source.name()));
        };
        let (described, position) = (self.described.get_or_insert_default(), self.position);
        let scope = described.scope(self.scope_starts.len(), position);
        described.locals.variables.push(Local { source, position, slot, scope });
    }

    /// Tells debuggers the type of the function's result.
    #[track_caller]
    pub fn describe_result(&mut self, ty: SourceTypeId) {
        self.check_source_type(ty);
        self.described.get_or_insert_default().locals.result = Some(ty);
    }

    #[track_caller]
    pub(super) fn mirror(&mut self, variable: Variable, value: Value) {
        if let Some(&slot) = self.described.as_ref().and_then(|described| described.mirrors.get(&variable.0)) {
            self.show(slot, value);
        }
    }

    #[track_caller]
    fn show(&mut self, slot: Value, value: Value) {
        self.store(Address::new(slot, AliasClass::ANY).volatile(), value);
    }

    #[track_caller]
    fn check_source_type(&self, ty: SourceTypeId) {
        if ty.index() >= self.symbols().source_types().len() {
            self.fail("the source type is not of this module");
        }
    }
}
