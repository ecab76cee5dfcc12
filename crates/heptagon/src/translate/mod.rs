//! Translates a tree of blocks to the normal form.
//!
//! A branch becomes a clock. It reads an outer variable through `when`, and defines a copy of its own, which a `merge`
//! joins to those of the other branches. An automaton is two such switches, over a state that a delay remembers.
//!
//! Resets come last, in [`apply_resets`], because a condition is sampled down to the clock of what it restarts, and
//! that is not known until clocks have been inferred on what [`translate`] gives.

mod automaton;
mod branches;
mod resets;

use std::collections::HashMap;
use std::ops::Range;

use shoal_source::Span;
use smallvec::smallvec;

use crate::constant::{Constant, Constants, Value};
use crate::normal::{Clock, Equation, Head, Node, Role, Sampling, Var, Variable};
use crate::structured::{Annotation, Block, Body, Item, Last, Start};
use crate::types::{Type, Types};

pub(crate) use resets::apply_resets;

/// What is left to do once the clocks are known, and what finding them needs.
#[derive(Default)]
pub(crate) struct Pending {
    /// Each with the base clock of its branch.
    pub(crate) annotations: Vec<(Annotation, Clock)>,
    pub(crate) resets: Vec<Reset>,
    pub(crate) governed: Vec<Governed>,
    /// The equations of the contract, which come last.
    contract: Range<usize>,
}

pub(crate) struct Reset {
    pub(crate) condition: Var,
    pub(crate) is_plain: bool,
    pub(crate) span: Span,
    enclosing: Option<usize>,
    branch: BranchId,
}

/// An equation that a reset restarts.
pub(crate) struct Governed {
    pub(crate) equation: usize,
    /// Whether it is a `fby` or `->` of the source.
    pub(crate) follows_plain_conditions: bool,
    /// The innermost one.
    reset: usize,
    branch: BranchId,
}

impl Pending {
    /// The resets around an equation with no branch between them and it, innermost first.
    pub(crate) fn resets_in_branch(&self, governed: &Governed) -> impl Iterator<Item = &Reset> {
        let enclosing = |reset: &&Reset| Some(&self.resets[reset.enclosing?]);
        std::iter::successors(Some(&self.resets[governed.reset]), enclosing)
            .take_while(|reset| reset.branch == governed.branch)
    }
}

/// An index into [`Translator::branches`], where the node's body is first.
type BranchId = u32;

#[derive(Default)]
struct Branch {
    parent: BranchId,
    clock: Clock,
    /// Each outer variable that it defines, with its own copy.
    defined: Vec<(Var, Var)>,
}

struct Translator<'a> {
    node: &'a mut Node,
    earlier: &'a [Node],
    types: &'a mut Types,
    constants: &'a mut Constants,
    lasts: HashMap<Var, Last>,
    /// What a variable is in a branch that leaves it out.
    fallbacks: HashMap<Var, Var>,
    branches: Vec<Branch>,
    /// The branch that each variable belongs to.
    homes: Vec<BranchId>,
    /// Outer variables, as each branch reads them.
    sampled: HashMap<(Var, BranchId), Var>,
    branch: BranchId,
    reset: Option<usize>,
    pending: Pending,
}

/// Gives `node` its equations. Each variable and equation gets the base clock of its branch, for now.
pub(crate) fn translate(
    node: &mut Node,
    body: Body,
    earlier: &[Node],
    types: &mut Types,
    constants: &mut Constants,
) -> Pending {
    let mut translator = Translator {
        homes: vec![0; node.variables.len()],
        node,
        earlier,
        types,
        constants,
        fallbacks: body.lasts.iter().map(|(&var, last)| (var, last.previous)).collect(),
        lasts: body.lasts,
        branches: vec![Branch::default()],
        sampled: HashMap::new(),
        branch: 0,
        reset: None,
        pending: Pending::default(),
    };
    translator.block(body.root);
    translator.pending
}

impl Translator<'_> {
    fn block(&mut self, block: Block) {
        for &var in &block.variables {
            self.homes[var.index()] = self.branch;
            self.node.variables[var.index()].clock = self.clock();
        }
        block.variables.iter().for_each(|&var| self.remember_last(var));
        for item in block.items {
            match item {
                Item::Operation(equation) => self.operation(equation),
                Item::Definition { .. } => {}
                Item::Annotation(annotation) => self.annotation(annotation),
                Item::Block(inner) => self.block(*inner),
                Item::Reset(reset) => {
                    let condition = self.read(reset.condition.value);
                    self.under_reset(condition, reset.is_plain, reset.condition.span, |this| this.block(reset.body));
                }
                Item::Switch(switch) => self.switch(*switch),
                Item::Present(present) => self.present(*present),
                Item::Automaton(automaton) => self.automaton(*automaton),
                Item::Contract(inner, _) => self.contract(*inner),
            }
        }
    }

    /// The delay of a `last` belongs to the block that declares it. No reset touches one without an initial value.
    fn remember_last(&mut self, var: Var) {
        let Some(&Last { previous, initial }) = self.lasts.get(&var) else { return };
        let Variable { ty, span, .. } = self.node[var];
        if initial.is_some() {
            self.govern_next(false);
        }
        let first = initial.or_else(|| self.constants.zero(self.types, ty));
        self.define(previous, Head::Delay(first), &[var], span);
    }

    fn operation(&mut self, mut equation: Equation) {
        equation.children.iter_mut().for_each(|child| *child = self.read(*child));
        equation.results.iter_mut().for_each(|result| *result = self.target(*result));
        if equation.is_stateful(self.earlier) && equation.head != Head::Delay(None) {
            self.govern_next(equation.call().is_none());
        }
        self.node.equations.push(Equation { clock: self.clock(), ..equation });
    }

    fn annotation(&mut self, mut annotation: Annotation) {
        let samplers = annotation.samplings.iter_mut().map(|sampling| &mut sampling.sampler);
        annotation.vars.iter_mut().chain(samplers).for_each(|var| *var = self.read(*var));
        if let Start::Like(var) = &mut annotation.start {
            *var = self.read(*var);
        }
        self.pending.annotations.push((annotation, self.clock()));
    }

    fn contract(&mut self, block: Block) {
        let (equations, automata) = (self.node.equations.len(), self.node.automata.len());
        self.block(block);
        self.pending.contract = equations..self.node.equations.len();
        self.node.automata.truncate(automata);
    }

    fn under_reset(&mut self, condition: Var, is_plain: bool, span: Span, work: impl FnOnce(&mut Self)) {
        let enclosing = self.reset.replace(self.pending.resets.len());
        self.pending.resets.push(Reset { condition, is_plain, span, enclosing, branch: self.branch });
        work(self);
        self.reset = enclosing;
    }

    /// Lets the enclosing resets restart the next equation.
    fn govern_next(&mut self, follows_plain_conditions: bool) {
        let (equation, branch) = (self.node.equations.len(), self.branch);
        self.pending.governed.extend(self.reset.map(|reset| Governed {
            equation,
            follows_plain_conditions,
            reset,
            branch,
        }));
    }

    fn clock(&self) -> Clock {
        self.branches[self.branch as usize].clock
    }

    /// `var`, as the current branch sees it.
    fn read(&mut self, var: Var) -> Var {
        let Branch { parent, clock: Some(Sampling { tag, sampler }), .. } = self.branches[self.branch as usize] else {
            return var;
        };
        if self.homes[var.index()] == self.branch {
            return var;
        }
        if let Some(&known) = self.sampled.get(&(var, self.branch)) {
            return known;
        }
        let outer = self.in_branch(parent, |this| this.read(var));
        let span = self.node[sampler].span;
        let sampled = self.add_variable(Variable { role: Role::Temporary, span, ..self.node[var].clone() });
        self.define(sampled, Head::When { tag }, &[outer, sampler], span);
        self.sampled.insert((var, self.branch), sampled);
        sampled
    }

    /// What the current branch defines in order to define `var`. It does so at most once.
    fn target(&mut self, var: Var) -> Var {
        if self.homes[var.index()] == self.branch {
            return var;
        }
        let role = if self.node[var].role == Role::Declared { Role::Copy } else { Role::Temporary };
        let own = self.add_variable(Variable { role, ..self.node[var].clone() });
        self.branches[self.branch as usize].defined.push((var, own));
        own
    }

    fn in_branch<T>(&mut self, branch: BranchId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.branch, branch);
        let result = work(self);
        self.branch = outer;
        result
    }

    fn add_variable(&mut self, variable: Variable) -> Var {
        self.homes.push(self.branch);
        self.node.variables.push(Variable { clock: self.clock(), ..variable });
        Var::new(self.homes.len() - 1)
    }

    fn temporary(&mut self, ty: Type, span: Span) -> Var {
        self.add_variable(Variable { name: None, role: Role::Temporary, ty, clock: None, span })
    }

    /// Adds an equation just as it is given.
    fn define(&mut self, result: Var, head: Head, children: &[Var], span: Span) {
        let equation =
            Equation { results: smallvec![result], head, children: children.into(), clock: self.clock(), span };
        self.node.equations.push(equation);
    }

    fn emit(&mut self, head: Head, children: &[Var], ty: Type, span: Span) -> Var {
        let result = self.temporary(ty, span);
        self.define(result, head, children, span);
        result
    }

    fn tag_constant(&mut self, ty: Type, tag: u32) -> Constant {
        self.constants.intern(ty, Value::Tag(tag))
    }

    fn emit_tag(&mut self, ty: Type, tag: u32, span: Span) -> Var {
        let constant = self.tag_constant(ty, tag);
        self.emit(Head::Constant(constant), &[], ty, span)
    }
}
