//! Blocks and control structures: their scopes, and which variables they define.

use std::collections::{HashMap, HashSet};

use shoal_source::{Diagnostic, Span};
use smallvec::{SmallVec, smallvec};

use super::expression::{Operand, Source};
use super::names::Namespace;
use super::node::Scope;
use crate::constant::Value;
use crate::error::{LIMIT, NAME, Result, TYPE, consequence, plural, refuse};
use crate::limits::MAX_NESTING;
use crate::normal::{Equation, Head, Var};
use crate::structured::{Automaton, Block, Condition, Exit, Form, Item, Present, Reset, Start, State, Switch};
use crate::syntax::{self, ExprKind, Name, Path, Term};
use crate::types::Type;

/// Variables that have an equation, each with a place that gives it one.
pub(super) type Defined = Vec<(Var, Span)>;

/// A branch, as an error about what it leaves out names it.
struct Branch<'b> {
    defined: &'b Defined,
    title: String,
    span: Span,
}

impl<'t> Scope<'_, 't> {
    /// Elaborates `source` into the current block, and then does `also` with its locals still in scope.
    ///
    /// Returns the outer variables that it defines.
    pub(super) fn equations<T>(
        &mut self,
        source: &'t syntax::Block<'t>,
        also: impl FnOnce(&mut Self) -> T,
    ) -> (Defined, T) {
        let first_local = self.node.variables.len();
        let locals = self.declare(&source.locals, false);
        self.qualify(&source.locals, &locals);
        let mut defined = Defined::new();
        self.globals.depth += 1;
        for equation in &source.equations {
            let outcome = match self.globals.depth > MAX_NESTING + 1 {
                true => refuse(LIMIT, source.span, format!("this nests deeper than the limit of {MAX_NESTING} levels")),
                false => self.equation(equation, &mut defined),
            };
            self.globals.attempt(outcome);
            if self.globals.errors.is_full() {
                break;
            }
        }
        self.globals.depth -= 1;
        let result = also(self);
        self.refuse_second_equations(&mut defined);
        self.require_equations(locals.into_iter().flatten(), &defined);
        source.locals.iter().flat_map(|group| &group.names).for_each(|&name| self.frame.variables.forget(name));
        defined.retain(|(var, _)| var.index() < first_local);
        (defined, result)
    }

    fn refuse_second_equations(&mut self, defined: &mut Defined) {
        let mut first_places = HashMap::with_capacity(defined.len());
        defined.retain(|&(var, span)| {
            let first = *first_places.entry(var).or_insert(span);
            if first != span {
                let error = Diagnostic::error(NAME, span, format!("`{}` has two equations", self.node.name_of(var)));
                self.globals.report(error.with_label(first, "the first is here"));
            }
            first == span
        });
    }

    pub(super) fn require_equations(&mut self, vars: impl Iterator<Item = Var>, defined: &Defined) {
        let defined: HashSet<Var> = defined.iter().map(|&(var, _)| var).collect();
        for var in vars.filter(|var| !defined.contains(var)) {
            let message = format!("`{}` has no equation", self.node.name_of(var));
            self.globals.report(Diagnostic::error(NAME, self.node[var].span, message));
        }
    }

    /// Does `work` in a new block, and returns that.
    fn in_new_block<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.block);
        let result = work(self);
        (std::mem::replace(&mut self.block, outer), result)
    }

    fn nested<T>(&mut self, source: &'t syntax::Block<'t>, also: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let (block, (defined, result)) = self.in_new_block(|scope| scope.equations(source, also));
        (Block { defined, ..block }, result)
    }

    /// As [`Self::nested`], for a block that has a base clock of its own.
    fn branch<T>(&mut self, source: &'t syntax::Block<'t>, also: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let base = std::mem::replace(&mut self.frame.base, Start::Base);
        let nested = self.nested(source, also);
        self.frame.base = base;
        nested
    }

    /// Adds to `defined` even if it fails, so that no variable seems to lack an equation.
    fn equation(&mut self, equation: &'t syntax::Equation<'t>, defined: &mut Defined) -> Result<()> {
        let item = match equation {
            syntax::Equation::Define { pattern, value } => return self.definition(pattern, *value, defined),
            syntax::Equation::Block(source) => Ok(Item::Block(self.open_block(source, defined).into())),
            syntax::Equation::Reset { body, condition } => self.reset(body, *condition, defined),
            syntax::Equation::If { condition, branches, span } => self.if_block(*condition, branches, *span, defined),
            syntax::Equation::Switch { selector, arms, span } => self.switch(*selector, arms, *span, defined),
            syntax::Equation::Present { arms, default, span } => self.present(arms, default.as_deref(), *span, defined),
            syntax::Equation::Automaton { states, span } => self.automaton(states, *span, defined),
        };
        item.map(|item| self.block.items.push(item))
    }

    fn definition(&mut self, pattern: &[Name<'t>], term: Term, defined: &mut Defined) -> Result<()> {
        let mut targets = SmallVec::new();
        for &name in pattern {
            let target = self.target(name);
            targets.extend(self.globals.attempt(target).map(|var| (var, name.span)));
        }
        defined.extend(&targets);
        let ((values, outline), root) = (self.term(term)?, self.expr(term.root));
        if values.len() != pattern.len() {
            let (left, right) = (plural(pattern.len(), "variable"), plural(values.len(), "value"));
            return refuse(TYPE, root.span, format!("this has {right}, but the left side has {left}"));
        }
        if targets.len() != pattern.len() {
            return consequence(root.span);
        }
        targets.iter().zip(values).try_for_each(|(&(target, _), value)| self.assign(target, value))?;
        // Each result of an inlined call has an equation of its own.
        let outlined = &self.outlines[outline as usize];
        if outlined.form == Form::Tuple && matches!(root.kind, ExprKind::Call(_)) {
            let definition = |(target, &value)| Item::Definition { targets: smallvec![target], value };
            self.block.items.extend(targets.into_iter().zip(&outlined.operands).map(definition));
        } else {
            self.block.items.push(Item::Definition { targets, value: outline });
        }
        Ok(())
    }

    fn target(&self, name: Name<'t>) -> Result<Var> {
        let (var, (given, what)) = (self.variable(name)?, &self.frame.given);
        if given.contains(&var.index()) {
            return refuse(NAME, name.span, format!("`{}` is {what}, so it cannot have an equation", name.text));
        }
        Ok(var)
    }

    pub(super) fn assign(&mut self, target: Var, value: Operand) -> Result<()> {
        self.expect(value, self.node[target].ty)?;
        let (head, children) = match value.source {
            // Nothing else reads the value, so the target takes its place. Clocks rely on that: a callee's result
            // that samples another must be the variable in the pattern, not a copy of it.
            Source::Var(var)
                if self.node[var].name.is_none()
                    && let Item::Operation(Equation { results, .. }) =
                        &mut self.block.items[self.definitions[var.index()] as usize] =>
            {
                // The results were made one after another, and are replaced from the first on.
                let position = results.len() - 1 - (results[results.len() - 1].index() - var.index());
                results[position] = target;
                return Ok(());
            }
            Source::Var(var) => (Head::Copy, smallvec![var]),
            Source::Constant(constant) => (Head::Constant(constant), smallvec![]),
        };
        let equation = Equation { results: smallvec![target], head, children, clock: None, span: value.span };
        self.block.items.push(Item::Operation(equation));
        Ok(())
    }

    /// A block that is always active, so that what it defines is defined.
    fn open_block(&mut self, source: &'t syntax::Block<'t>, defined: &mut Defined) -> Block {
        let (block, ()) = self.nested(source, |_| ());
        defined.extend(&block.defined);
        block
    }

    fn tested(&mut self, term: Term) -> Result<(Condition, Operand)> {
        let (operand, outline) = self.single_term(term)?;
        Ok((Condition { value: self.var_of(operand), outline, span: operand.span }, operand))
    }

    fn condition(&mut self, term: Term) -> Result<Condition> {
        let (condition, operand) = self.tested(term)?;
        self.expect(operand, Type::BOOL).map(|()| condition)
    }

    /// Does `work` where nothing may have state, because of `keyword`.
    fn without_state<T>(&mut self, keyword: &'static str, work: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let outer = self.stateless_condition.replace(keyword);
        let base = std::mem::replace(&mut self.frame.base, Start::Base);
        let result = self.in_new_block(work);
        (self.stateless_condition, self.frame.base) = (outer, base);
        result
    }

    fn reset(&mut self, source: &'t syntax::Block<'t>, term: Term, defined: &mut Defined) -> Result<Item> {
        let tested = self.tested(term);
        let body = self.open_block(source, defined);
        let (condition, operand) = tested?;
        self.expect(operand, Type::BOOL)?;
        if operand.constant().is_some_and(|known| self.globals.program.constants[known] == Value::bool(false)) {
            return Ok(Item::Block(body.into()));
        }
        let is_plain = matches!(self.expr(term.root).kind, ExprKind::Name(_)) && operand.constant().is_none();
        Ok(Item::Reset(Reset { condition, is_plain, body }.into()))
    }

    fn if_block(
        &mut self,
        term: Term,
        sources: &'t [syntax::Block<'t>; 2],
        span: Span,
        defined: &mut Defined,
    ) -> Result<Item> {
        let selector = self.condition(term);
        let mut arms: Vec<Block> = sources.iter().map(|source| self.branch(source, |_| ()).0).collect();
        let titles = ["the `then` block", "the `else` block"].map(str::to_owned);
        self.join(
            arms.iter().zip(titles).zip(sources).map(|((arm, title), source)| Branch::new(arm, title, source.span)),
            defined,
        );
        arms.reverse();
        Ok(Item::Switch(Switch { selector: selector?, arms, span }.into()))
    }

    fn switch(
        &mut self,
        term: Term,
        sources: &'t [(Path<'t>, syntax::Block<'t>)],
        span: Span,
        defined: &mut Defined,
    ) -> Result<Item> {
        let tested = self.tested(term);
        let arms: Vec<Block> = sources.iter().map(|(_, source)| self.branch(source, |_| ()).0).collect();
        let branch =
            |(arm, (tag, _)): (_, &(Path<'t>, _))| Branch::new(arm, format!("the branch for `{}`", tag.text), tag.span);
        self.join(arms.iter().zip(sources).map(branch), defined);
        let (selector, operand) = tested?;
        self.constructor_count(operand, "`switch`")?;
        let ranked = sources
            .iter()
            .zip(arms)
            .map(|(&(tag, _), arm)| Ok((self.tag_of(operand.ty, tag, "the selector")?, tag, arm)));
        let ranked = ranked.collect::<Result<Vec<_>>>()?;
        let arms = self.one_for_each_constructor("`switch`", operand.ty, ranked, span)?;
        Ok(Item::Switch(Switch { selector, arms, span }.into()))
    }

    fn present(
        &mut self,
        sources: &'t [(Term, syntax::Block<'t>)],
        default: Option<&'t syntax::Block<'t>>,
        span: Span,
        defined: &mut Defined,
    ) -> Result<Item> {
        let (mut tests, mut arms, mut titles) = (Vec::new(), Vec::new(), Vec::new());
        for (term, source) in sources {
            let (block, condition) = self.without_state("present", |scope| scope.condition(*term));
            tests.extend(self.globals.attempt(condition).map(|condition| (block, condition)));
            arms.push(self.branch(source, |_| ()).0);
            titles.push(("this branch", source.span));
        }
        arms.push(default.map(|source| self.branch(source, |_| ()).0).unwrap_or_default());
        titles.push(
            default.map_or(("when no condition holds, this `present`", span), |source| {
                ("the `default` block", source.span)
            }),
        );
        self.join(
            arms.iter().zip(titles).map(|(arm, (title, span))| Branch::new(arm, title.to_owned(), span)),
            defined,
        );
        Ok(Item::Present(Present { tests, arms, span }.into()))
    }

    fn automaton(&mut self, sources: &'t [syntax::State<'t>], span: Span, defined: &mut Defined) -> Result<Item> {
        let mut names = Namespace::new("state");
        for (source, rank) in sources.iter().zip(0..) {
            let declared = names.declare(source.name, Some(rank), 0);
            self.globals.attempt(declared);
        }
        let states: Vec<State> = sources.iter().map(|source| self.state(source, &names)).collect();
        let branches = states.iter().zip(sources);
        self.join(
            branches
                .map(|(state, source)| Branch::new(&state.body, format!("state `{}`", state.name), source.name.span)),
            defined,
        );
        self.use_state("an automaton", span)?;
        Ok(Item::Automaton(Automaton { states, span }.into()))
    }

    fn state(&mut self, source: &'t syntax::State<'t>, names: &Namespace<'t, u32>) -> State {
        let (body, until) = self.branch(&source.body, |scope| scope.exits(&source.until, names));
        let (tests, unless) = self.without_state("unless", |scope| scope.exits(&source.unless, names));
        State { name: source.name.text.into(), body, until, tests, unless }
    }

    fn exits(&mut self, sources: &[syntax::Exit<'t>], states: &Namespace<'t, u32>) -> Vec<Exit> {
        let exit = |source: &syntax::Exit<'t>| {
            let target = states.find(source.target).map_err(|error| {
                error.with_message(format!("this automaton has no state named `{}`", source.target.text)).into()
            });
            let condition = self.condition(source.condition);
            let (condition, target) = self.globals.attempt(condition).zip(self.globals.attempt(target))?;
            Some(Exit { condition, target, restarts: source.restarts })
        };
        sources.iter().filter_map(exit).collect()
    }

    /// A structure defines what any of its branches does. Only a `last` variable may be left out of one.
    fn join<'b>(&mut self, branches: impl Iterator<Item = Branch<'b>>, defined: &mut Defined) {
        let branches: Vec<Branch<'b>> = branches.collect();
        let (first, mut counts) = (defined.len(), HashMap::new());
        for &(var, span) in branches.iter().flat_map(|branch| branch.defined) {
            let count = counts.entry(var).or_insert(0);
            defined.extend((*count == 0).then_some((var, span)));
            *count += 1;
        }
        for &(var, span) in &defined[first..] {
            if counts[&var] == branches.len() || self.lasts.contains_key(&var) || self.globals.errors.is_full() {
                continue;
            }
            let lacks = |branch: &&Branch<'b>| branch.defined.iter().all(|&(other, _)| other != var);
            let Some(branch) = branches.iter().find(lacks) else { continue };
            let (name, ty) = (self.node.name_of(var), self.show(self.node[var].ty));
            let error = Diagnostic::error(NAME, branch.span, format!("{} has no equation for `{name}`", branch.title))
                .with_label(span, "another branch defines it here")
                .with_help(format!("give it one, or declare `last {name} : {ty} = ...` so that it keeps its value"));
            self.globals.report(error);
        }
    }

    pub(super) fn contract(&mut self, source: &'t syntax::Contract<'t>) {
        self.frame.given = (0..self.node.interface_size(), "an input or output of the node, and this is its contract");
        let (block, conditions) = self.nested(&source.body, |scope| {
            let condition = |&term| {
                let condition = scope.condition(term);
                scope.globals.attempt(condition)
            };
            source.conditions.iter().filter_map(condition).collect()
        });
        self.block.items.push(Item::Contract(block.into(), conditions));
    }
}

impl<'b> Branch<'b> {
    fn new(block: &'b Block, title: String, span: Span) -> Self {
        Self { defined: &block.defined, title, span }
    }
}
