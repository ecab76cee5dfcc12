//! Type inference and checking. This file decides what is checked when; [`Checker`] checks one item once.
//!
//! Result types start unknown and only widen. An item that reads the type of one not yet checked waits for it, on an
//! explicit stack. When a type changes, the items that read it are checked again, in sweeps that follow the order in
//! which they first finished, so a change runs down a chain of callers in one sweep.

mod bit_set;
mod calls;
mod conversions;
mod expressions;
mod flow;
mod places;
mod statements;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use shoal_source::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS, Span};

use crate::program::{Inferred, rank};
use crate::tree::*;
use crate::{Constant, Program, Shape, Type};
use flow::{Fact, Facts, Flow};
use statements::{Jumps, LoopNest};

/// What is checked as a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Item {
    Function(FunctionId),
    /// A constant initializer. It may be used before it is reached, so it is checked apart from its function.
    Constant(VariableId),
}

pub(crate) fn check_all(program: &mut Program, order: &[Item], diagnostics: &mut Diagnostics) {
    let mut inferred = std::mem::replace(&mut program.inferred, Inferred::new());
    inferred.exprs = vec![Type::UNKNOWN; program.exprs.len()];
    inferred.results = vec![Type::UNKNOWN; program.functions.len()];
    inferred.variables = program.variables.values().map(|variable| written_type(&inferred, variable)).collect();
    let mut schedule = Schedule { program, inferred, items: HashMap::default(), stale: BTreeSet::new(), finished: 0 };
    let is_item = |item: &&Item| !matches!(item, Item::Constant(variable) if program.constant(*variable).is_none());
    schedule.check_each_once(order.iter().filter(is_item).rev().copied().collect());
    schedule.settle();
    while schedule.default_to_int(order) {
        schedule.settle();
    }
    let Schedule { inferred, items, .. } = schedule;
    let errors: BTreeMap<Item, Vec<Diagnostic>> = items.into_iter().map(|(item, state)| (item, state.errors)).collect();
    diagnostics.extend(errors.into_values().flatten());
    program.inferred = inferred;
    refuse_computed_module_values(program, diagnostics);
    if !diagnostics.has_errors() {
        diagnostics.extend(first_unknown_type(program, order));
    }
}

fn written_type(inferred: &Inferred, variable: &Variable) -> Type {
    match (variable.typing, variable.field) {
        (Typing::Written(ty), Some((_, FieldKind::Static))) => inferred.types.read_only(ty),
        (Typing::Written(ty), _) => ty,
        _ => Type::UNKNOWN,
    }
}

fn refuse_computed_module_values(program: &Program, diagnostics: &mut Diagnostics) {
    for &id in &program.module_level {
        if let (Some(value), None) = (program[id].initializer, program.constant(id)) {
            let message =
                format!("`{}` needs a constant value, since nothing runs a module", &program[program[id].name]);
            diagnostics.push(Diagnostic::error("module", program.span(value), message));
        }
    }
}

/// With no other error, a type is still unknown only if it depends on nothing but itself.
fn first_unknown_type(program: &Program, order: &[Item]) -> Option<Diagnostic> {
    order.iter().find_map(|&item| match item {
        Item::Function(id) if program.result_type(id) == Type::UNKNOWN => {
            let message = "the result type of this function cannot be inferred: its only result is its own result";
            Some(Diagnostic::error("no-return-type", program[id].span, message))
        }
        Item::Constant(id) if program.variable_type(id) == Type::UNKNOWN && program[id].field.is_some() => {
            let error =
                Diagnostic::error("type-mismatch", program[id].span, "the type of this field depends on itself");
            program.constant(id).is_none().then_some(error)
        }
        _ => None,
    })
}

struct Schedule<'a> {
    program: &'a Program,
    inferred: Inferred,
    /// Every item that has been checked at least once.
    items: HashMap<Item, ItemState>,
    /// Items that read a type which has since changed, by their rank.
    stale: BTreeSet<(usize, Item)>,
    finished: usize,
}

#[derive(Default)]
struct ItemState {
    /// Its place in the order of finishing. `None` while it waits on the stack.
    rank: Option<usize>,
    readers: Vec<Item>,
    /// Those of the latest check: an earlier one may have seen types that were not yet final.
    errors: Vec<Diagnostic>,
    defaults_to_int: bool,
}

impl Schedule<'_> {
    fn check_each_once(&mut self, mut stack: Vec<Item>) {
        while let Some(item) = stack.pop() {
            if self.items.entry(item).or_default().rank.is_some() {
                continue;
            }
            let unchecked = self.check(item);
            if unchecked.is_empty() {
                self.items.entry(item).or_default().rank = Some(self.finished);
                self.finished += 1;
            } else {
                // What was inferred from missing types is only a guess, and types may never narrow again.
                if let Item::Function(function) = item {
                    self.inferred.results[rank(function)] = Type::UNKNOWN;
                }
                stack.push(item);
                stack.extend(unchecked);
            }
        }
    }

    fn settle(&mut self) {
        let mut cursor = None;
        while let Some(&next) = cursor.and_then(|last| self.stale.range(last..).next()).or(self.stale.first()) {
            self.stale.remove(&next);
            cursor = Some(next);
            self.check(next.1);
        }
    }

    /// Checks an item, and returns those that it read which have never been checked.
    fn check(&mut self, item: Item) -> Vec<Item> {
        let mut checker = Checker::new(self.program, &mut self.inferred, item);
        match item {
            Item::Function(function) => checker.function(function),
            Item::Constant(variable) => checker.initializer(variable),
        }
        let Checker { mut reads, errors, changed, defaults_to_int, .. } = checker;
        reads.sort_unstable();
        reads.dedup();
        reads.retain(|read| self.items.get_mut(read).map(|state| state.readers.push(item)).is_none());
        let state = self.items.entry(item).or_default();
        (state.errors, state.defaults_to_int) = (errors, defaults_to_int);
        if changed {
            self.wake_readers(item);
        }
        reads
    }

    fn wake_readers(&mut self, item: Item) {
        for reader in std::mem::take(&mut self.items.entry(item).or_default().readers) {
            // An item with no rank is checked again anyway, unless it is the one just checked, which is about to get one.
            let rank = self.items[&reader].rank.or((reader == item).then_some(self.finished));
            self.stale.extend(rank.map(|rank| (rank, reader)));
        }
    }

    /// In `{ int n -> if (n) f(n - 1); }`, the result is `f`'s own or else zero. Such functions return `int`.
    fn default_to_int(&mut self, order: &[Item]) -> bool {
        let mut any = false;
        for &item in order {
            let Item::Function(function) = item else { continue };
            if self.inferred.results[rank(function)] == Type::UNKNOWN && self.items[&item].defaults_to_int {
                self.inferred.results[rank(function)] = Type::INT;
                self.wake_readers(item);
                any = true;
            }
        }
        any
    }
}

/// The state of one walk over one item.
struct Checker<'a> {
    program: &'a Program,
    inferred: &'a mut Inferred,
    item: Item,
    errors: Vec<Diagnostic>,
    /// The items whose types this walk has used.
    reads: Vec<Item>,
    /// Whether a type that other items may read has changed.
    changed: bool,
    defaults_to_int: bool,
    facts: Facts,
    flow: Flow,
    jumps: Jumps,
    nest: Option<LoopNest>,
    /// The reachable exits so far.
    returns: Vec<(Type, Span)>,
    /// The types of the exits that come only after a call that never returns.
    late_returns: Vec<Type>,
    /// The paths that were reported as maybe null, each with the count of errors before that.
    reported_paths: Vec<(Fact, usize)>,
}

impl<'a> Checker<'a> {
    fn new(program: &'a Program, inferred: &'a mut Inferred, item: Item) -> Self {
        Self {
            program,
            inferred,
            item,
            errors: Vec::new(),
            reads: Vec::new(),
            changed: false,
            defaults_to_int: false,
            facts: Facts::default(),
            flow: Flow::start(),
            jumps: Jumps::default(),
            nest: None,
            returns: Vec::new(),
            late_returns: Vec::new(),
            reported_paths: Vec::new(),
        }
    }

    /// Records an error. Returns the type of what is in error, which draws no further complaint.
    fn report(&mut self, error: Diagnostic) -> Type {
        // Warnings stop early, so that they never crowd out the error that refuses the program.
        if self.errors.len() < MAX_DIAGNOSTICS / if error.is_error() { 1 } else { 2 } {
            self.errors.push(error);
        }
        Type::UNKNOWN
    }

    fn error(&mut self, category: &'static str, at: ExprId, message: impl Into<String>) -> Type {
        self.report(Diagnostic::error(category, self.program.span(at), message))
    }

    fn spell(&self, ty: Type) -> String {
        crate::program::spell(&self.inferred.types, &self.program.structs, ty)
    }

    fn name(&self, variable: VariableId) -> &'a str {
        self.program.name(variable)
    }

    fn shape(&self, ty: Type) -> Shape {
        self.inferred.types.shape(ty)
    }

    /// Builds a type around an inferred one. A function that returns itself would otherwise do so without end.
    fn compose(&mut self, shape: Shape, at: Span) -> Type {
        const MAX_TYPE_DEPTH: usize = 512;
        let ty = self.inferred.types.intern(shape);
        if self.inferred.types.depth(ty) <= MAX_TYPE_DEPTH {
            return ty;
        }
        let message = format!("the type of this holds itself, or nests more than {MAX_TYPE_DEPTH} levels deep");
        self.report(Diagnostic::error("no-return-type", at, message))
    }

    fn function_type(&mut self, function: FunctionId) -> Type {
        self.reads.push(Item::Function(function));
        let shape = Shape::Function(self.program[function].signature, self.inferred.results[rank(function)]);
        self.compose(shape, self.program[function].span)
    }

    /// The type that a variable stores, as far as it is known.
    fn variable_type(&mut self, id: VariableId) -> Type {
        let variable = &self.program[id];
        match (variable.typing, self.program.constant(id)) {
            (Typing::Written(_), _) => {}
            (_, Some(Constant::Function(function))) if self.is_function_literal(id) => {
                let ty = self.function_type(function);
                return if variable.typing == Typing::Var { ty.or_null() } else { ty };
            }
            (_, Some(_)) => self.reads.push(Item::Constant(id)),
            (_, None) if variable.field.is_some() => self.reads.extend(variable.function.map(Item::Function)),
            _ => {}
        }
        self.inferred.variables[rank(id)]
    }

    fn is_function_literal(&self, variable: VariableId) -> bool {
        self.program[variable].initializer.is_some_and(|value| matches!(self.program[value], Expr::Function(_)))
    }

    /// The next approximation of a type that other items read: it holds both the old one and the new.
    fn widen(&mut self, old: Type, new: Type, at: Span) -> Type {
        let Some(wider) = self.inferred.types.join_operands(old, new) else {
            let message = format!("through recursion, this is both `{}` and `{}`", self.spell(old), self.spell(new));
            self.report(Diagnostic::error("type-mismatch", at, message));
            return old;
        };
        self.changed |= wider != old;
        wider
    }
}
