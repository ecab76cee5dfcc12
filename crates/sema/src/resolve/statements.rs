//! Statements.

use shoal_source::Diagnostic;
use shoal_syntax::{TextRange, ast};

use super::{Context, Resolver, present};
use crate::tree::*;

impl Resolver<'_> {
    /// Resolves a list of statements in the scope that is open. The list is read twice, for forward references.
    pub(super) fn statements<'t, I: Iterator<Item = ast::Stmt<'t>>>(&mut self, list: impl Fn() -> I) -> Box<[StmtId]> {
        let mut count = 0;
        for statement in list() {
            count += 1;
            match statement {
                ast::Stmt::Declaration(declaration) if declaration.is_val() => self.announce(declaration),
                _ => {}
            }
        }
        let mut resolved = Vec::with_capacity(count);
        resolved.extend(list().map(|statement| self.statement(statement)));
        resolved.into()
    }

    fn statement(&mut self, statement: ast::Stmt<'_>) -> StmtId {
        let resolved = match statement {
            ast::Stmt::Expr(expr) => Stmt::Expr(self.expression(present(expr.value()))),
            ast::Stmt::Return(exit) => {
                let value = self.expression(present(exit.value()));
                self.program.functions[self.context.function].returned.push(value);
                Stmt::Return(value)
            }
            ast::Stmt::Declaration(declaration) => self.declaration(declaration),
            ast::Stmt::Struct(declaration) => self.struct_statement(declaration),
            ast::Stmt::Block(block) => {
                let scope = self.scopes.open();
                let body = self.statements(|| block.statements());
                self.scopes.close(scope);
                Stmt::Block(body)
            }
            ast::Stmt::If(branch) => self.if_statement(branch),
            ast::Stmt::Loop(repeat) => self.loop_statement(repeat),
            ast::Stmt::Switch(switch) => self.switch_statement(switch),
            ast::Stmt::Break(_) if self.context.can_break => Stmt::Break,
            ast::Stmt::Continue(_) if self.context.can_continue => Stmt::Continue,
            ast::Stmt::Break(node) | ast::Stmt::Continue(node) => {
                let word = if let ast::Stmt::Break(_) = statement { "break" } else { "continue" };
                self.error("break-outside-loop", node.range(), format!("`{word}` is not in the body of a loop"));
                Stmt::Block(Box::default())
            }
            _ => Stmt::Block(Box::default()),
        };
        self.add_statement(resolved, statement.node().range())
    }

    fn add_statement(&mut self, statement: Stmt, range: TextRange) -> StmtId {
        self.program.statement_spans.push(self.span(range));
        self.program.stmts.alloc(statement)
    }

    /// An arm of an `if` or a `switch`.
    fn arm(&mut self, arm: ast::Stmt<'_>) -> StmtId {
        let resolved = self.statement(arm);
        if let Stmt::Declare(_) = self.program[resolved] {
            let span = self.span(arm.node().range());
            let error = Diagnostic::error("conditional-declaration", span, "a declaration cannot be a whole arm");
            self.diagnostics.push(error.with_help("declare the variable before the branch, and assign it here"));
        }
        resolved
    }

    fn if_statement(&mut self, branch: ast::IfStmt<'_>) -> Stmt {
        let (mut arms, mut otherwise) = (Vec::with_capacity(1), None);
        for (condition, body) in branch.arms() {
            match condition {
                Some(condition) => arms.push((self.expression(condition), self.arm(body))),
                None => otherwise = Some(self.arm(body)),
            }
        }
        Stmt::If { arms: arms.into(), otherwise }
    }

    fn loop_statement(&mut self, repeat: ast::LoopStmt<'_>) -> Stmt {
        let (outer, scope) = (self.context, self.scopes.open());
        // A constructor block in the loop's head may not jump: it is neither inside the loop nor outside it.
        self.context = Context { can_break: false, can_continue: false, ..outer };
        let initializer = repeat.initializer().map(|initializer| self.statement(initializer));
        let condition = repeat.condition().map(|condition| self.expression(condition));
        let step = repeat.step().map(|step| self.expression(step));
        self.context = Context { can_break: true, can_continue: true, ..outer };
        let body = self.statement(present(repeat.body()));
        self.context = outer;
        self.scopes.close(scope);
        let range = repeat.node().range();
        let repeat = Stmt::Loop { condition, body, step, tests_last: repeat.tests_last() };
        match initializer {
            Some(initializer) => Stmt::Block(Box::new([initializer, self.add_statement(repeat, range)])),
            None => repeat,
        }
    }

    fn switch_statement(&mut self, switch: ast::SwitchStmt<'_>) -> Stmt {
        let value = self.expression(present(switch.value()));
        let could_break = std::mem::replace(&mut self.context.can_break, true);
        let (mut arms, mut has_default) = (Vec::new(), false);
        for arm in switch.arms() {
            let keys: Box<[ExprId]> = arm.keys().map(|key| self.expression(key)).collect();
            if keys.is_empty() && std::mem::replace(&mut has_default, true) {
                self.error("duplicate-case", arm.node().range(), "this `switch` already has a `default`");
            }
            arms.push((keys, self.arm(present(arm.body()))));
        }
        self.context.can_break = could_break;
        Stmt::Switch { value, arms: arms.into() }
    }
}
