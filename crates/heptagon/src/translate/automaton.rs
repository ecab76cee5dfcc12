//! Automata.
//!
//! ```text
//! start = (First, false) fby next
//! switch start.state  | S do active = the first true `unless` of S, or else start
//! switch active.state | S do reset BODY; next = the first true `until` of S, or else (S, false) every active.restarts
//! ```

use shoal_source::Span;

use super::Translator;
use super::branches::Choice;
use crate::normal::{self, Head, Role, Var, Variable};
use crate::structured::{Automaton, Block, Exit};
use crate::types::Type;

/// A state, and whether it is entered afresh.
#[derive(Clone, Copy)]
struct Entry {
    state: Var,
    restarts: Var,
}

impl Translator<'_> {
    pub(super) fn automaton(&mut self, automaton: Automaton) {
        let Automaton { mut states, span } = automaton;
        let ty = self.types.states(states.iter().map(|state| state.name.clone()).collect());
        let mut is_restarted = vec![false; states.len()];
        for exit in states.iter().flat_map(|state| state.until.iter().chain(&state.unless)) {
            is_restarted[exit.target as usize] |= exit.restarts;
        }

        let (start, next) = (self.entry(ty, Role::State, span), self.entry(ty, Role::Temporary, span));
        for (previous, value) in [(start.state, next.state), (start.restarts, next.restarts)] {
            let first = self.tag_constant(self.node[value].ty, 0);
            self.govern_next(false);
            self.define(previous, Head::Delay(Some(first)), &[value], span);
        }
        let mut active = start;
        if states.iter().any(|state| !state.unless.is_empty()) {
            active = self.entry(ty, Role::State, span);
            let tests = states.iter_mut().map(|state| (std::mem::take(&mut state.tests), &state.unless));
            self.branches(&Choice::Constructor(start.state), tests, span, |this, rank, (tests, exits): (Block, _)| {
                this.block(tests);
                let stay = Entry { state: this.emit_tag(ty, rank, span), restarts: this.read(start.restarts) };
                this.take_first_exit(active, exits, stay, span);
            });
        }
        self.node.automata.push(normal::Automaton { state: active.state, span });

        let choice = self.choice(active.state, states.iter().map(|state| &state.body), span);
        self.branches(&choice, states, span, |this, rank, state| {
            if is_restarted[rank as usize] {
                let condition = this.read(active.restarts);
                this.under_reset(condition, false, span, |this| this.block(state.body));
            } else {
                this.block(state.body);
            }
            let stay = Entry { state: this.emit_tag(ty, rank, span), restarts: this.emit_tag(Type::BOOL, 0, span) };
            this.take_first_exit(next, &state.until, stay, span);
        });
    }

    fn entry(&mut self, ty: Type, role: Role, span: Span) -> Entry {
        let state = self.add_variable(Variable { name: None, role, ty, clock: None, span });
        Entry { state, restarts: self.temporary(Type::BOOL, span) }
    }

    /// Defines `chosen` as the target of the first of `exits` whose condition holds, or else as `stay`.
    fn take_first_exit(&mut self, chosen: Entry, exits: &[Exit], stay: Entry, span: Span) {
        let (mut so_far, ty) = (stay, self.node[stay.state].ty);
        for exit in exits.iter().rev() {
            let (holds, span) = (self.read(exit.condition.value), exit.condition.span);
            let target = self.emit_tag(ty, exit.target, span);
            let restarts = self.emit_tag(Type::BOOL, exit.restarts.into(), span);
            so_far = Entry {
                state: self.emit(Head::If, &[holds, target, so_far.state], ty, span),
                restarts: self.emit(Head::If, &[holds, restarts, so_far.restarts], Type::BOOL, span),
            };
        }
        self.assign(chosen.state, so_far.state, span);
        self.assign(chosen.restarts, so_far.restarts, span);
    }
}
