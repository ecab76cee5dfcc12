//! The walk over statements: unreachable code, missing results, and values that are computed for nothing.

use super::Lints;
use crate::program::rank;
use crate::tree::*;
use crate::{Constant, Shape};

/// How a statement ends, from the least final to the most. Where ways meet, the least counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    GoesOn,
    /// It does not go on, but code after it is no mistake: a constant condition or a call is the cause.
    Stops,
    /// It loops for ever. A `return` after that is a habit from C.
    Loops,
    Jumps,
}

impl Lints<'_> {
    pub(super) fn function(&mut self, id: FunctionId) {
        let (program, function) = (self.program, &self.program[id]);
        (self.function, self.ends_without_value) = (id, false);
        self.statements(&function.body, !function.is_top_level);
        // As in C, `main` gives 0 at its end. So does a procedure, whose `return 0;` or `return n++;` only leaves early.
        let is_result =
            |&value: &ExprId| self.truth(value) != Some(false) && !matches!(program[value], Expr::Update { .. });
        if self.ends_without_value && function.name.as_deref() != Some("main") {
            let result = function.returned.iter().copied().find(is_result);
            self.open_ends.extend(result.map(|value| (id, value)));
        }
    }

    /// The body of a constructor block.
    pub(super) fn inner_statements(&mut self, list: &[StmtId]) {
        self.statements(list, false);
    }

    /// `is_last` says that the function ends where the list does.
    fn statements(&mut self, list: &[StmtId], is_last: bool) -> Ending {
        self.ends_without_value |= is_last && list.is_empty();
        let mut ending = Ending::GoesOn;
        for (position, &statement) in list.iter().enumerate() {
            let is_habit = ending == Ending::Loops && matches!(self.program[statement], Stmt::Return(_));
            if ending >= Ending::Loops && !is_habit && self.does_something(statement) {
                let (span, help) = (
                    self.program.statement_spans[rank(statement)],
                    "the statement before it always jumps away, or loops for ever",
                );
                self.warn("unreachable-code", span, "this code is never reached", help);
                ending = Ending::Stops;
            }
            let own = self.statement(statement, is_last && position + 1 == list.len() && ending == Ending::GoesOn);
            if ending == Ending::GoesOn {
                ending = own;
            }
        }
        ending
    }

    /// Structs and constants can be used from before their declarations, and so may follow a `return`.
    fn does_something(&self, id: StmtId) -> bool {
        match &self.program[id] {
            Stmt::Declare(variables) => variables.iter().any(|&variable| self.program.constant(variable).is_none()),
            Stmt::Block(body) => !body.is_empty(),
            Stmt::Struct { .. } => false,
            _ => true,
        }
    }

    fn statement(&mut self, id: StmtId, is_last: bool) -> Ending {
        let program = self.program;
        let ending = match program[id] {
            Stmt::Expr(value) => return self.expression_statement(value, is_last),
            Stmt::Block(ref body) => return self.statements(body, is_last),
            Stmt::If { ref arms, otherwise } => return self.if_statement(arms, otherwise, is_last),
            Stmt::Switch { value, ref arms } => return self.switch(value, arms, is_last),
            Stmt::Declare(ref variables) => {
                variables.iter().for_each(|&variable| self.declaration(variable));
                variables.last().filter(|_| is_last).into_iter().for_each(|&last| self.is_read[rank(last)] = true);
                return Ending::GoesOn;
            }
            Stmt::Loop { condition, body, step, tests_last } => self.repeat(condition, body, step, tests_last),
            Stmt::Struct { ref body, .. } => self.statements(body, false),
            Stmt::Return(value) => {
                self.expression(value);
                Ending::Jumps
            }
            Stmt::Break => {
                self.has_break = true;
                Ending::Jumps
            }
            Stmt::Continue => {
                self.has_continue = true;
                Ending::Jumps
            }
        };
        self.ends_without_value |= is_last && ending == Ending::GoesOn;
        ending
    }

    fn declaration(&mut self, variable: VariableId) {
        self.declared.push(variable);
        if let Some(value) = self.program[variable].initializer {
            self.stored(value, self.program.variable_type(variable));
        }
    }

    fn expression_statement(&mut self, value: ExprId, is_last: bool) -> Ending {
        let program = self.program;
        self.expression(value);
        if !is_last {
            self.dropped(value);
        }
        let Expr::Call { callee, ref arguments, .. } = program[value] else { return Ending::GoesOn };
        let always_fails = program.as_assertion(callee).is_some() && self.truth(arguments[0]) == Some(false);
        if always_fails || program.never_returns(callee) {
            return Ending::Stops;
        }
        // Nobody means to return the count of the bytes that they print.
        let is_print = |name| matches!(program[callee], Expr::Variable(id, _) if program.built_in(name) == Some(id));
        self.ends_without_value |=
            is_last && ["sys.io.print", "sys.io.println", "sys.io.eprintln"].into_iter().any(is_print);
        Ending::GoesOn
    }

    /// Warns if `value`, which nothing uses, was the only point of computing it.
    fn dropped(&mut self, value: ExprId) {
        let program = self.program;
        match program[value] {
            Expr::Assign { .. } | Expr::Update { .. } | Expr::Conditional { .. } => {}
            Expr::New { ref body, .. } if !body.is_empty() => {}
            Expr::Logical { ref rest, .. } => rest.last().into_iter().for_each(|link| self.dropped(link.operand)),
            Expr::Call { callee, .. } if self.is_pure_built_in(callee) => self.warn_of_dropped_call(value),
            Expr::Call { callee, .. } => {
                if let Some(Constant::Function(function)) = program.known_callee(&program.inferred, callee) {
                    self.dropped_calls.push((value, function));
                }
            }
            ref other => {
                let help = match (other, program.types().shape(program.type_of(value))) {
                    (Expr::Binary { rest, .. }, _) if rest[0].op == BinaryOp::Equal => "`==` compares; `=` assigns",
                    (_, Shape::Function(..)) => "to call a function, put its arguments after it: `f()`",
                    _ => "only the last statement of a function gives a result without `return`",
                };
                self.warn("unused-result", program.span(value), "this value is not used", help);
            }
        }
    }

    fn truth(&self, condition: ExprId) -> Option<bool> {
        self.program.evaluate(condition).and_then(Constant::truth)
    }

    fn if_statement(&mut self, arms: &[(ExprId, StmtId)], otherwise: Option<StmtId>, is_last: bool) -> Ending {
        let (mut ending, mut is_decided) = (Ending::Jumps, false);
        for &(condition, body) in arms {
            self.condition(condition);
            let truth = self.truth(condition);
            ending = ending.min(self.arm(Some(body), !is_decided && truth != Some(false), is_last));
            is_decided |= truth == Some(true);
        }
        ending.min(self.arm(otherwise, !is_decided, is_last))
    }

    fn arm(&mut self, body: Option<StmtId>, can_be_taken: bool, is_last: bool) -> Ending {
        let ending = self.statements(body.as_slice(), is_last && can_be_taken);
        if can_be_taken { ending } else { Ending::Stops }
    }

    fn switch(&mut self, value: ExprId, arms: &[(Box<[ExprId]>, StmtId)], is_last: bool) -> Ending {
        self.expression(value);
        let outer = std::mem::take(&mut self.has_break);
        let mut ending = Ending::Jumps;
        for (keys, body) in arms {
            keys.iter().for_each(|&key| self.expression(key));
            ending = ending.min(self.statement(*body, is_last));
        }
        let has_break = std::mem::replace(&mut self.has_break, outer);
        if has_break || arms.iter().all(|(keys, _)| !keys.is_empty()) { self.arm(None, true, is_last) } else { ending }
    }

    fn repeat(&mut self, condition: Option<ExprId>, body: StmtId, step: Option<ExprId>, tests_last: bool) -> Ending {
        condition.into_iter().for_each(|condition| self.condition(condition));
        let outer = (std::mem::take(&mut self.has_break), std::mem::take(&mut self.has_continue));
        let body = self.statement(body, false);
        if let Some(step) = step {
            self.expression(step);
            self.dropped(step);
        }
        let ending = match condition {
            _ if self.has_break => Ending::GoesOn,
            _ if tests_last && !self.has_continue && body != Ending::GoesOn => body,
            None => Ending::Loops,
            Some(test) if self.truth(test) != Some(true) => Ending::GoesOn,
            Some(test) if matches!(self.program[test], Expr::Int(_)) => Ending::Loops,
            Some(_) => Ending::Stops,
        };
        (self.has_break, self.has_continue) = outer;
        ending
    }
}
