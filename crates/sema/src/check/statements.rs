//! Functions and statements: control flow, loop fixed points, and the values that a function can return.

use foldhash::HashMap;
use shoal_source::{Diagnostic, Span};

use super::Checker;
use super::flow::{Fact, Flow};
use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Shape, Type};

/// After this many rounds over one nest of loops, its heads give up every fact that the nest could spoil.
///
/// Each round settles at least one link of a chain such as `a = b; b = c; c = null;`. Real chains are short.
const MAX_ROUNDS: usize = 64;

/// What reaches the targets of `break` and `continue`.
#[derive(Default)]
pub(super) struct Jumps {
    breaks: Flow,
    continues: Flow,
}

/// The fixed point of an outermost loop and all those in it. They are walked together, so depth multiplies nothing.
#[derive(Default)]
pub(super) struct LoopNest {
    /// For each loop, the facts that have failed to come round to its head.
    lost: HashMap<StmtId, Flow>,
    lost_everywhere: Flow,
    is_settled: bool,
}

/// The type of the value of a function's last statement, or two types in it that do not join.
type Tail = Result<Type, (Type, Type)>;

impl Checker<'_> {
    pub(super) fn function(&mut self, id: FunctionId) {
        let function = &self.program[id];
        if function.is_top_level {
            function.body.iter().for_each(|&statement| self.statement(statement));
            if id == self.program.script() {
                self.call_main();
            }
        } else {
            let end = Span::new(function.span.file(), function.span.end() - 1, function.span.end());
            match self.block(&function.body, true) {
                Ok(ty) => self.leave(ty, end),
                Err((a, b)) => {
                    let message = format!("this function ends with either `{}` or `{}`", self.spell(a), self.spell(b));
                    let error = Diagnostic::error("type-mismatch", end, message);
                    self.report(error.with_help("its last statement gives its result; end it with `return 0;`"));
                    self.returns.push((Type::UNKNOWN, end));
                }
            }
        }
        if self.returns.is_empty() {
            self.changed |= self.inferred.never_returning.insert(id);
        }
        let result = self.join_returns();
        self.inferred.results[rank(id)] = self.widen(self.inferred.results[rank(id)], result, function.span);
    }

    /// The function ends here, with a value of type `ty`.
    fn leave(&mut self, ty: Type, at: Span) {
        let flow = std::mem::take(&mut self.flow);
        if flow.is_reachable() {
            self.returns.push((ty, at));
        } else if flow.is_stopped() {
            self.late_returns.push(ty);
        }
    }

    fn join_returns(&mut self) -> Type {
        let returns = std::mem::take(&mut self.returns);
        if returns.is_empty() && self.late_returns.is_empty() {
            return Type::INT;
        }
        let mut result = Type::UNKNOWN;
        for &(ty, span) in &returns {
            result = self.inferred.types.join(result, ty).unwrap_or_else(|| {
                let (here, before) = (self.spell(ty), self.spell(result));
                let message = format!("the function's result here is `{here}`, but an earlier one is `{before}`");
                let first = returns.iter().find(|exit| exit.0 != Type::UNKNOWN).map_or(span, |exit| exit.1);
                self.report(Diagnostic::error("type-mismatch", span, message).with_label(first, "the earlier result"));
                result
            });
        }
        self.defaults_to_int |= !self.late_returns.is_empty();
        let late =
            self.late_returns.iter().fold(result, |joined, &ty| self.inferred.types.join(joined, ty).unwrap_or(joined));
        // In `{ -> sys.exit(1); return p; }` the `return` only gives the type. Beside a real one, it adds no `null`.
        match result {
            _ if returns.is_empty() || result.may_be_null() => late,
            Type::UNKNOWN => result,
            _ => late.non_null(),
        }
    }

    /// If the script declares a function `main`, checks the call that ends the script.
    fn call_main(&mut self) {
        let program = self.program;
        let Some(&main) = program.top_level.iter().find(|&&variable| self.name(variable) == "main") else { return };
        let (ty, span) = (self.variable_type(main), program[main].span);
        let Shape::Function(parameters, result) = self.shape(ty) else { return };
        if !matches!(self.inferred.types.parameters(parameters), [] | [Type::INT]) {
            let error = Diagnostic::error("bad-call", span, "`main` takes nothing, or one `int`");
            self.report(error.with_help("`sys.args()` gives the words of the command line"));
        } else if let Some(&(_, exit)) = self.returns.first() {
            let error =
                Diagnostic::error("redefined-name", span, "a program has a `main` or a top-level `return`, not both");
            self.report(error.with_label(exit, "the top-level `return`"));
        } else if ty.is_nullable() && !self.knows(Fact::NonNull(main)) {
            self.report(Diagnostic::error("maybe-null", span, "`main` may be null when it is called"));
        } else {
            self.inferred.main = Some(main);
            self.returns.push((result.widened(), span));
        }
    }

    pub(super) fn statement(&mut self, id: StmtId) {
        _ = self.statement_value(id, false);
    }

    /// Checks a statement. The result means something only if `is_last`: the function ends where the statement does.
    ///
    /// For a statement that cannot finish, it is the type whose zero a missing `else` beside it would have.
    fn statement_value(&mut self, id: StmtId, is_last: bool) -> Tail {
        let program = self.program;
        match program[id] {
            Stmt::Expr(value) => return Ok(self.expression(value)),
            Stmt::Declare(ref variables) => return Ok(variables.iter().fold(Type::INT, |_, &each| self.declare(each))),
            Stmt::Block(ref body) => return self.block(body, is_last),
            Stmt::If { ref arms, otherwise } => return self.if_statement(arms, otherwise, is_last),
            Stmt::Switch { value, ref arms } => return Ok(self.switch(id, value, arms, is_last)),
            Stmt::Return(value) => {
                let ty = self.expression(value);
                self.leave(ty, program.span(value));
                return Ok(ty);
            }
            Stmt::Loop { .. } if self.nest.is_none() => self.loop_nest(id),
            Stmt::Loop { condition, body, step, tests_last } => self.one_loop(id, condition, body, step, tests_last),
            Stmt::Break => self.jumps.breaks.merge(std::mem::take(&mut self.flow)),
            Stmt::Continue => self.jumps.continues.merge(std::mem::take(&mut self.flow)),
            Stmt::Struct { id, ref body } => {
                body.iter().for_each(|&statement| self.statement(statement));
                self.learn(Fact::HasRun(id));
            }
        }
        Ok(Type::INT)
    }

    fn block(&mut self, body: &[StmtId], is_last: bool) -> Tail {
        let Some((&last, others)) = body.split_last() else { return Ok(Type::INT) };
        others.iter().for_each(|&statement| self.statement(statement));
        self.statement_value(last, is_last)
    }

    fn if_statement(&mut self, arms: &[(ExprId, StmtId)], otherwise: Option<StmtId>, is_last: bool) -> Tail {
        let mut merge = Merge::new(is_last);
        for &(condition, body) in arms {
            let sides = self.condition(condition);
            self.flow = sides.when_true;
            self.arm(body, &mut merge);
            self.flow = sides.when_false;
        }
        match otherwise {
            Some(body) => self.arm(body, &mut merge),
            None => self.missing_arm(&mut merge),
        }
        self.finish(merge)
    }

    fn switch(&mut self, id: StmtId, value: ExprId, arms: &[(Box<[ExprId]>, StmtId)], is_last: bool) -> Type {
        self.integer(value);
        let mut seen = HashMap::default();
        arms.iter().flat_map(|(keys, _)| keys).for_each(|&key| self.key(key, &mut seen));
        let (entry, outer_breaks) = (self.flow.clone(), std::mem::take(&mut self.jumps.breaks));
        let mut merge = Merge::new(is_last);
        for &(_, body) in arms {
            self.flow = entry.clone();
            self.arm(body, &mut merge);
        }
        self.flow = std::mem::replace(&mut self.jumps.breaks, outer_breaks);
        if arms.iter().all(|(keys, _)| !keys.is_empty()) {
            self.flow.merge(entry);
        }
        self.missing_arm(&mut merge);
        self.inferred.valueless_switches.remove(&id);
        self.finish(merge).unwrap_or_else(|_| {
            self.inferred.valueless_switches.insert(id);
            Type::INT
        })
    }

    fn key(&mut self, key: ExprId, seen: &mut HashMap<i64, ExprId>) {
        match (self.integer(key), self.program.evaluate(key)) {
            (_, Some(Constant::Int(value))) => {
                if let Some(first) = seen.insert(value, key) {
                    let message = format!("this `switch` already has a case for {value}");
                    let error = Diagnostic::error("duplicate-case", self.program.span(key), message);
                    self.report(error.with_label(self.program.span(first), "the earlier case"));
                }
            }
            (Type::UNKNOWN, _) => {}
            _ => _ = self.error("type-mismatch", key, "a case must be an integer constant"),
        }
    }

    fn arm(&mut self, body: StmtId, merge: &mut Merge) {
        let value = self.statement_value(body, merge.is_last);
        merge.last_arm = value.unwrap_or(Type::INT);
        self.arrive(value, merge);
    }

    fn missing_arm(&mut self, merge: &mut Merge) {
        let zero = if merge.is_last && self.flow.is_reachable() { self.zero_of(merge.last_arm) } else { Type::INT };
        self.arrive(Ok(zero), merge);
    }

    fn arrive(&mut self, value: Tail, merge: &mut Merge) {
        if merge.is_last && self.flow.is_reachable() {
            merge.value = merge.value.and_then(|so_far| {
                value.and_then(|value| self.inferred.types.join(so_far, value).ok_or((so_far, value)))
            });
        }
        merge.flow.merge(std::mem::take(&mut self.flow));
    }

    fn finish(&mut self, merge: Merge) -> Tail {
        self.flow = merge.flow;
        if self.flow.is_reachable() { merge.value } else { Ok(merge.last_arm) }
    }

    /// Walks an outermost loop until every fact assumed at a head comes round to it. Only the last round counts.
    fn loop_nest(&mut self, id: StmtId) {
        let entry = self.flow.clone();
        let (errors, returns, assignments) = (self.errors.len(), self.returns.len(), self.facts.assignments.len());
        let mut nest = LoopNest::default();
        for round in 1.. {
            self.nest = Some(LoopNest { is_settled: true, ..nest });
            self.statement(id);
            nest = self.nest.take().unwrap_or_default();
            if nest.is_settled {
                return;
            }
            if round >= MAX_ROUNDS {
                nest.lost_everywhere = self.facts.at_risk(assignments);
            }
            self.flow = entry.clone();
            self.errors.truncate(errors);
            self.reported_paths.retain(|&(_, errors_before)| errors_before < errors);
            self.returns.truncate(returns);
            self.facts.assignments.truncate(assignments);
        }
    }

    fn one_loop(
        &mut self,
        id: StmtId,
        condition: Option<ExprId>,
        body: StmtId,
        step: Option<ExprId>,
        tests_last: bool,
    ) {
        if let Some(nest) = &self.nest {
            self.flow = self.flow.without(&nest.lost_everywhere);
            self.flow = nest.lost.get(&id).map_or_else(|| self.flow.clone(), |lost| self.flow.without(lost));
        }
        let (head, outer) = (self.flow.clone(), std::mem::take(&mut self.jumps));
        self.loop_test(condition.filter(|_| !tests_last));
        self.statement(body);
        self.flow.merge(std::mem::take(&mut self.jumps.continues));
        self.loop_test(condition.filter(|_| tests_last));
        if let Some(step) = step {
            self.expression(step);
        }
        let lost = head.without(&self.flow);
        if let Some(nest) = self.nest.as_mut().filter(|_| self.flow.is_reachable() && !lost.is_empty()) {
            nest.lost.entry(id).or_default().add_all(&lost);
            nest.is_settled = false;
        }
        self.flow = std::mem::replace(&mut self.jumps, outer).breaks;
    }

    fn loop_test(&mut self, condition: Option<ExprId>) {
        if let Some(condition) = condition {
            let sides = self.condition(condition);
            self.flow = sides.when_true;
            self.jumps.breaks.merge(sides.when_false);
        }
    }
}

/// The end of an `if` or a `switch`, as its arms arrive.
struct Merge {
    is_last: bool,
    flow: Flow,
    value: Tail,
    last_arm: Type,
}

impl Merge {
    fn new(is_last: bool) -> Self {
        Self { is_last, flow: Flow::default(), value: Ok(Type::UNKNOWN), last_arm: Type::INT }
    }
}
