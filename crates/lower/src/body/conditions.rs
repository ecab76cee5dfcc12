//! Tests as branches, and the expressions whose values come out of branches.

use shoal_ir_graph::{Block, Cond, FloatCond, Type as Machine, Value};
use shoal_sema::tree::{Expr, ExprId, Link, LogicalOp, Order, UnaryOp};
use shoal_sema::{Constant, Type};

use super::Body;
use crate::{layout, numbers};

impl Body<'_, '_> {
    /// Goes on if a whole condition is true, and jumps to `otherwise` if not.
    pub(super) fn go_on_if(&mut self, condition: ExprId, otherwise: Block) {
        // The checker took the other side of a constant to be unreachable, so it must not be built.
        match self.program.evaluate(condition).and_then(Constant::truth) {
            Some(true) => {}
            Some(false) => self.b.jump(otherwise),
            None => {
                let then = self.b.block();
                self.locate(condition);
                self.branch(condition, then, otherwise);
                self.b.switch_to(then);
            }
        }
    }

    fn branch(&mut self, test: ExprId, if_true: Block, if_false: Block) {
        let program = self.program;
        match program[test] {
            Expr::Unary(UnaryOp::Not, operand) => self.branch(operand, if_false, if_true),
            Expr::Logical { first, ref rest } => self.branch_on_chain(first, rest, if_true, if_false),
            Expr::Ordered { first, ref rest } => {
                let mut left = self.value(first);
                for (position, link) in rest.iter().enumerate() {
                    let right = self.value(link.operand);
                    let holds = self.order(link.op, left, right);
                    let next = if position + 1 == rest.len() { if_true } else { self.b.block() };
                    self.b.branch(holds, next, if_false);
                    if next != if_true {
                        self.b.switch_to(next);
                    }
                    left = right;
                }
            }
            _ => {
                let value = self.value_or_truth(test);
                self.b.branch(value, if_true, if_false);
            }
        }
    }

    fn branch_on_chain(&mut self, mut operand: ExprId, rest: &[Link<LogicalOp>], if_true: Block, if_false: Block) {
        for link in rest {
            let next = self.b.block();
            match link.op {
                LogicalOp::And => self.branch(operand, next, if_false),
                LogicalOp::Or => self.branch(operand, if_true, next),
            }
            self.b.switch_to(next);
            operand = link.operand;
        }
        self.branch(operand, if_true, if_false);
    }

    pub(super) fn order(&mut self, op: Order, left: Value, right: Value) -> Value {
        let (left, right) = self.alike(left, right);
        let (low, high) = if let Order::Less | Order::LessOrEqual = op { (left, right) } else { (right, left) };
        let is_strict = matches!(op, Order::Less | Order::Greater);
        if self.b.type_of(low).is_float() {
            self.b.float_compare(if is_strict { FloatCond::Lt } else { FloatCond::Le }, low, high)
        } else {
            self.b.compare(if is_strict { Cond::Slt } else { Cond::Sle }, low, high)
        }
    }

    /// The value of branching code, each of whose ways out calls the `Merge`'s `give`.
    fn merged(&mut self, ty: Type, branches: impl FnOnce(&mut Self, Merge)) -> Value {
        self.scoped(|this| {
            let merge = Merge { ty, result: this.b.variable("result", layout::in_register(ty)), end: this.b.block() };
            branches(this, merge);
            this.b.switch_to(merge.end);
            this.b.read(merge.result)
        })
    }

    /// 1 if the branches that `test` builds come out true, else 0.
    fn give_truth(&mut self, merge: Merge, test: impl FnOnce(&mut Self, Block, Block)) {
        let (if_true, if_false) = (self.b.block(), self.b.block());
        test(self, if_true, if_false);
        for (block, truth) in [(if_true, 1), (if_false, 0)] {
            self.b.switch_to(block);
            let truth = self.int(truth);
            merge.give(self, truth);
        }
    }

    pub(super) fn chain_of_orders(&mut self, chain: ExprId) -> Value {
        self.merged(Type::INT, |this, merge| this.give_truth(merge, |this, yes, no| this.branch(chain, yes, no)))
    }

    /// The value of `&&` and `||`: that of the operand which decides, or only its truth where the types do not join.
    pub(super) fn logical(&mut self, id: ExprId, first: ExprId, rest: &[Link<LogicalOp>]) -> Value {
        let (ty, only_truth_from) = (self.program.type_of(id), self.program.first_truth_operand(id));
        self.merged(ty, |this, merge| {
            let mut operand = first;
            for (position, link) in rest.iter().enumerate() {
                if only_truth_from == Some(position) {
                    return this
                        .give_truth(merge, |this, yes, no| this.branch_on_chain(operand, &rest[position..], yes, no));
                }
                let (value, decided, next) = (this.value_or_truth(operand), this.b.block(), this.b.block());
                let (if_true, if_false) = if link.op == LogicalOp::Or { (decided, next) } else { (next, decided) };
                this.b.branch(value, if_true, if_false);
                this.b.switch_to(decided);
                // Where the test has told the value, a constant lets a later test of the result be threaded.
                let value = match (link.op, this.b.type_of(value)) {
                    (LogicalOp::And, Machine::I8 | Machine::I64) => this.int(0),
                    (LogicalOp::Or, Machine::I8) => this.int(1),
                    (LogicalOp::Or, Machine::Ptr) => this.b.assume_non_null(value),
                    _ => value,
                };
                merge.give(this, value);
                this.b.switch_to(next);
                operand = link.operand;
            }
            let value = this.value(operand);
            merge.give(this, value);
        })
    }

    pub(super) fn conditional(&mut self, ty: Type, arms: &[(ExprId, ExprId)], otherwise: Option<ExprId>) -> Value {
        self.merged(ty, |this, merge| {
            for &(condition, arm) in arms {
                let next = this.b.block();
                this.go_on_if(condition, next);
                if this.b.is_reachable() {
                    let value = this.value(arm);
                    merge.give(this, value);
                }
                this.b.switch_to(next);
            }
            let value = match otherwise {
                Some(arm) if this.b.is_reachable() => this.value(arm),
                _ => this.b.zero(layout::in_register(ty)),
            };
            merge.give(this, value);
        })
    }
}

/// Where the arms of an expression meet.
#[derive(Clone, Copy)]
struct Merge {
    ty: Type,
    result: shoal_ir_graph::Variable,
    end: Block,
}

impl Merge {
    fn give(self, body: &mut Body<'_, '_>, value: Value) {
        // An arm that never returns may have any type.
        if !body.b.is_reachable() {
            return;
        }
        let value = numbers::narrow(&mut body.b, value, self.ty);
        body.b.assign(self.result, value);
        body.b.jump(self.end);
    }
}
