//! `switch` and `present`: giving branches their clocks, and joining what they define.

use std::collections::{HashMap, HashSet};

use shoal_source::Span;

use super::{Branch, BranchId, Translator};
use crate::normal::{Head, Sampling, Var};
use crate::operator::{Logic, Operator};
use crate::structured::{Block, Condition, Present, Switch};
use crate::types::Type;

/// What says which branch is active.
pub(super) enum Choice {
    /// A bool or an enum, with a branch for each constructor. Each outer variable has one `merge` of them all.
    Constructor(Var),
    /// A bool for each branch, of which exactly one is true. Only a branch that defines a variable costs it anything.
    Guards(Vec<Var>),
}

impl Translator<'_> {
    pub(super) fn switch(&mut self, switch: Switch) {
        let selector = self.read(switch.selector.value);
        let choice = self.choice(selector, switch.arms.iter(), switch.span);
        self.branches(&choice, switch.arms, switch.span, |this, _, arm| this.block(arm));
    }

    /// Merges over `selector` would be quadratic if very many branches each defined a few of very many variables.
    pub(super) fn choice<'b>(
        &mut self,
        selector: Var,
        arms: impl ExactSizeIterator<Item = &'b Block>,
        span: Span,
    ) -> Choice {
        const MOST_LEFT_OUT_FOR_EACH_DEFINED: usize = 32;
        let count = arms.len();
        let definitions: Vec<Var> = arms.flat_map(|arm| &arm.defined).map(|&(var, _)| var).collect();
        let variables = definitions.iter().collect::<HashSet<_>>().len();
        if count * variables <= MOST_LEFT_OUT_FOR_EACH_DEFINED * (definitions.len() + count) {
            return Choice::Constructor(selector);
        }
        let guard = |tag| {
            let tag = self.emit_tag(self.node[selector].ty, tag, span);
            self.emit(Head::Operator(Operator::Equal), &[selector, tag], Type::BOOL, span)
        };
        Choice::Guards((0..count as u32).map(guard).collect())
    }

    /// The branches are not nested, as a chain of `else if` would be, so clocks stay shallow however many there are.
    pub(super) fn present(&mut self, present: Present) {
        let Present { tests, mut arms, span } = present;
        let (mut guards, mut none_so_far) = (Vec::new(), None);
        for (block, condition) in tests {
            let holds = self.test(block, condition, none_so_far);
            let fails = self.emit(Head::Operator(Operator::Not), &[holds], Type::BOOL, span);
            let mut if_still_open = |value| match none_so_far {
                Some(open) => self.emit(Head::Operator(Operator::Logic(Logic::And)), &[open, value], Type::BOOL, span),
                None => value,
            };
            guards.push(if_still_open(holds));
            none_so_far = Some(if_still_open(fails));
        }
        let choice = match *guards {
            [only] => {
                arms.reverse();
                Choice::Constructor(only)
            }
            _ => Choice::Guards(guards.into_iter().chain(none_so_far).collect()),
        };
        self.branches(&choice, arms, span, |this, _, arm| this.block(arm));
    }

    /// Computes a condition of `present`. One with effects is computed only where `is_reached`, and is else false.
    fn test(&mut self, block: Block, condition: Condition, is_reached: Option<Var>) -> Var {
        let Some(is_reached) = is_reached.filter(|_| block.has_effects(self.earlier)) else {
            self.block(block);
            return self.read(condition.value);
        };
        let holds = self.temporary(Type::BOOL, condition.span);
        self.branches(&Choice::Constructor(is_reached), [None, Some(block)], condition.span, |this, _, block| {
            let value = match block {
                Some(block) => this.test(block, condition, None),
                None => this.emit_tag(Type::BOOL, 0, condition.span),
            };
            this.assign(holds, value, condition.span);
        });
        holds
    }

    /// Defines an outer variable as `value`, which belongs to the current branch.
    pub(super) fn assign(&mut self, var: Var, value: Var, span: Span) {
        let target = self.target(var);
        self.define(target, Head::Copy, &[value], span);
    }

    /// Has `translate` do each of `arms` in a branch of its own, and then defines what any of them does.
    pub(super) fn branches<T>(
        &mut self,
        choice: &Choice,
        arms: impl IntoIterator<Item = T>,
        span: Span,
        mut translate: impl FnMut(&mut Self, u32, T),
    ) {
        let mut ids = Vec::new();
        for (rank, arm) in (0..).zip(arms) {
            let sampling = match choice {
                &Choice::Constructor(sampler) => Sampling { tag: rank, sampler },
                Choice::Guards(guards) => Sampling { tag: 1, sampler: guards[rank as usize] },
            };
            ids.push(self.branches.len() as BranchId);
            self.branches.push(Branch { parent: self.branch, clock: Some(sampling), defined: Vec::new() });
            self.in_branch(ids[rank as usize], |this| translate(this, rank, arm));
        }
        self.join(choice, &ids, span);
    }

    fn join(&mut self, choice: &Choice, ids: &[BranchId], span: Span) {
        let (mut order, mut copies) = (Vec::new(), HashMap::<Var, Vec<(usize, Var)>>::new());
        for (rank, &id) in ids.iter().enumerate() {
            for (var, own) in std::mem::take(&mut self.branches[id as usize].defined) {
                let known = copies.entry(var).or_default();
                order.extend(known.is_empty().then_some(var));
                known.push((rank, own));
            }
        }
        for var in order {
            match choice {
                &Choice::Constructor(selector) => self.merge_all(var, selector, ids, &copies[&var], span),
                Choice::Guards(guards) => self.merge_in_turn(var, guards, &copies[&var], span),
            }
        }
    }

    /// `copies` has the rank of each branch that defines `var`, and what it defines.
    fn merge_all(&mut self, var: Var, selector: Var, ids: &[BranchId], copies: &[(usize, Var)], span: Span) {
        let (mut children, mut copies) = (vec![selector], copies.iter().peekable());
        for (rank, &id) in ids.iter().enumerate() {
            children.push(match copies.next_if(|&&(defining, _)| defining == rank) {
                Some(&(_, own)) => own,
                None => self.in_branch(id, |this| this.read(this.fallbacks[&var])),
            });
        }
        let target = self.target(var);
        self.define(target, Head::Merge, &children, span);
    }

    fn merge_in_turn(&mut self, var: Var, guards: &[Var], copies: &[(usize, Var)], span: Span) {
        let (ty, target) = (self.node[var].ty, self.target(var));
        // If every branch defines it, this value is never chosen, and any will do.
        let mut so_far = if copies.len() < guards.len() {
            self.read(self.fallbacks[&var])
        } else if let Some(zero) = self.constants.zero(self.types, ty) {
            self.emit(Head::Constant(zero), &[], ty, span)
        } else {
            self.emit(Head::Delay(None), &[target], ty, span)
        };
        for (position, &(rank, own)) in copies.iter().enumerate() {
            let otherwise = self.emit(Head::When { tag: 0 }, &[so_far, guards[rank]], ty, span);
            so_far = if position + 1 == copies.len() { target } else { self.temporary(ty, span) };
            self.define(so_far, Head::Merge, &[guards[rank], otherwise, own], span);
        }
    }
}
