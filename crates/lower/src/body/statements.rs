//! Statements. One that `is_last` in its function returns its value, if it has one of its own.

use shoal_ir_graph::{Block, Value};
use shoal_sema::Constant;
use shoal_sema::tree::{ExprId, Reach, Stmt, StmtId};

use super::Body;
use crate::numbers;

impl Body<'_, '_> {
    pub(super) fn statements(&mut self, list: &[StmtId], is_last: bool) {
        for (position, &statement) in list.iter().enumerate() {
            self.statement(statement, is_last && position + 1 == list.len());
        }
    }

    fn statement(&mut self, id: StmtId, is_last: bool) {
        // The checker gave the `return`s of unreachable code no say in the result type.
        if !self.b.is_reachable() {
            return;
        }
        let program = self.program;
        match program[id] {
            Stmt::Expr(expr) if !is_last => {
                self.locate(expr);
                self.effect(expr);
            }
            Stmt::Expr(expr) | Stmt::Return(expr) => {
                self.locate(expr);
                let value = self.value(expr);
                self.leave(value);
            }
            Stmt::Declare(ref variables) => {
                for &variable in variables {
                    self.declare(variable);
                    self.describe_local(variable);
                }
                let has_value = |&&last: &&_| is_last && !matches!(program.constant(last), Some(Constant::Choice(_)));
                if let Some(&last) = variables.last().filter(has_value) {
                    let value = self.read(last, Reach::Local, !self.result.is_nullable());
                    self.leave(value);
                }
            }
            Stmt::Block(ref body) => self.scoped(|this| this.statements(body, is_last)),
            Stmt::Struct { ref body, .. } => self.scoped(|this| this.statements(body, false)),
            Stmt::If { ref arms, otherwise } => self.if_statement(arms, otherwise, is_last),
            Stmt::Loop { condition, body, step, tests_last } => self.repeat(condition, body, step, tests_last),
            Stmt::Switch { value, ref arms } => self.switch(value, arms, is_last && program.switch_has_value(id)),
            Stmt::Break => self.b.jump(self.break_to.expect("`break` is in a loop or a switch")),
            Stmt::Continue => self.b.jump(self.continue_to.expect("`continue` is in a loop")),
            _ => crate::from_newer_sema(),
        }
    }

    fn leave(&mut self, value: Value) {
        if self.b.is_reachable() {
            let value = numbers::narrow(&mut self.b, value, self.result);
            self.b.ret(Some(value));
        }
    }

    pub(super) fn scoped<R>(&mut self, inside: impl FnOnce(&mut Self) -> R) -> R {
        self.b.begin_scope();
        let lent = self.lent.len();
        let result = inside(self);
        self.lent.truncate(lent);
        self.b.end_scope();
        result
    }

    /// Goes on in `block`, which the code so far may fall into.
    fn fall_into(&mut self, block: Block) {
        self.b.jump(block);
        self.b.switch_to(block);
    }

    fn if_statement(&mut self, arms: &[(ExprId, StmtId)], otherwise: Option<StmtId>, is_last: bool) {
        let end = self.b.block();
        for &(condition, body) in arms {
            let next = self.b.block();
            self.go_on_if(condition, next);
            self.statement(body, is_last);
            self.b.jump(end);
            self.b.switch_to(next);
        }
        if let Some(body) = otherwise {
            self.statement(body, is_last);
        }
        self.fall_into(end);
    }

    fn repeat(&mut self, condition: Option<ExprId>, body: StmtId, step: Option<ExprId>, tests_last: bool) {
        let (header, next, end) = (self.b.loop_header(), self.b.block(), self.b.block());
        if let Some(condition) = condition {
            self.locate(condition);
        }
        self.fall_into(header);
        if let Some(condition) = condition.filter(|_| !tests_last) {
            self.go_on_if(condition, end);
        }
        let outer = (self.break_to.replace(end), self.continue_to.replace(next));
        self.scoped(|this| this.statement(body, false));
        (self.break_to, self.continue_to) = outer;
        self.fall_into(next);
        if let Some(condition) = condition.filter(|_| tests_last) {
            self.go_on_if(condition, end);
        }
        if let Some(step) = step {
            self.locate(step);
            self.effect(step);
        }
        self.b.jump(header);
        self.b.seal(header);
        self.b.switch_to(end);
    }

    fn switch(&mut self, value: ExprId, arms: &[(Box<[ExprId]>, StmtId)], is_last: bool) {
        self.locate(value);
        let (key, end) = (self.value(value), self.b.block());
        let blocks: Vec<Block> = arms.iter().map(|_| self.b.block()).collect();
        let (mut cases, mut default) = (Vec::new(), end);
        for ((keys, _), &block) in arms.iter().zip(&blocks) {
            if keys.is_empty() {
                default = block;
            }
            cases.extend(keys.iter().filter_map(|&key| match self.program.evaluate(key) {
                Some(Constant::Int(key)) => Some((key, block)),
                _ => None,
            }));
        }
        self.b.switch(key, &cases, default);
        let outer = self.break_to.replace(end);
        for (&(_, body), block) in arms.iter().zip(blocks) {
            self.b.switch_to(block);
            self.statement(body, is_last);
            self.b.jump(end);
        }
        self.break_to = outer;
        self.b.switch_to(end);
    }
}
