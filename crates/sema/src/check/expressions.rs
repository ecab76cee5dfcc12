//! Operators, tests and literals.

use shoal_source::Diagnostic;

use super::Checker;
use super::conversions::Use;
use super::flow::{Flow, Sides};
use crate::program::rank;
use crate::tree::*;
use crate::{Number, Shape, Type};

impl Checker<'_> {
    /// Checks an expression and returns the type of its value.
    pub(super) fn expression(&mut self, id: ExprId) -> Type {
        let program = self.program;
        let ty = match program[id] {
            Expr::Error => Type::UNKNOWN,
            Expr::Int(_) => Type::INT,
            Expr::Float(_) => Type::FLT,
            Expr::Null => Type::NULL,
            Expr::Text(_) => {
                let bytes = self.inferred.types.intern(Shape::Array(Type::of_number(Number::U8)));
                self.inferred.types.read_only(bytes)
            }
            Expr::Function(function) => self.function_type(function),
            Expr::Extern(variable) => self.variable_type(variable).widened(),
            Expr::Variable(..) | Expr::Field { .. } | Expr::Index { .. } => self.read(id),
            Expr::Unary(UnaryOp::Negate, operand) => self.number(operand),
            Expr::Unary(UnaryOp::Complement, operand) => self.integer(operand),
            Expr::Unary(UnaryOp::Length, array) => known_if(self.array(array).1, Type::INT),
            Expr::Unary(UnaryOp::Not, operand) => known_if(self.expression(operand), Type::INT),
            Expr::Binary { first, ref rest } => {
                let ty = self.expression(first);
                rest.iter().fold(ty, |left, link| self.binary(link.op, (first, left), link.operand))
            }
            Expr::Ordered { .. } | Expr::Logical { .. } => {
                let (ty, sides) = self.test(id);
                self.flow = sides.merged();
                ty
            }
            Expr::Conditional { ref arms, otherwise } => self.conditional(arms, otherwise, Type::UNKNOWN),
            Expr::Assign { place, value } => self.assignment(place, value),
            Expr::Update { place, op, value, .. } => self.update(id, place, op, value),
            Expr::Call { callee, receiver, ref arguments } => self.call(id, callee, receiver, arguments),
            Expr::Convert(to, operand) => {
                self.number(operand);
                Type::of_number(to).widened()
            }
            Expr::Array(ref elements) => self.array_literal(id, elements, false),
            Expr::NewArray { element, length } => {
                self.integer(length);
                self.inferred.types.intern(Shape::Array(element))
            }
            Expr::New { of, ref fields, ref body } => self.allocation(id, of, fields, body),
            Expr::Intrinsic(intrinsic, ref arguments) => self.intrinsic(intrinsic, arguments),
        };
        self.record(id, ty)
    }

    pub(super) fn record(&mut self, id: ExprId, ty: Type) -> Type {
        let ty = if self.flow.is_reachable() { ty } else { ty.non_null() };
        self.inferred.exprs[rank(id)] = ty;
        ty
    }

    /// As `expression`, but an array literal takes its element type from `target`.
    pub(super) fn expression_for(&mut self, id: ExprId, target: Type) -> Type {
        let program = self.program;
        let ty = match (&program[id], self.shape(target)) {
            (Expr::Array(elements), Shape::Array(element)) => {
                // What is loaded from a read-only array is read-only, so a read-only value may go in.
                let accepted = self.inferred.types.read_only_like(element, target);
                elements.iter().for_each(|&value| _ = self.converted(value, accepted, Use::Element));
                target.non_null()
            }
            (Expr::Array(elements), Shape::Unknown) if elements.is_empty() => Type::UNKNOWN,
            (Expr::Conditional { arms, otherwise }, Shape::Array(_)) => self.conditional(arms, *otherwise, target),
            _ => return self.expression(id),
        };
        self.record(id, ty)
    }

    /// Checks the initializer of a `val`. An array literal there is a table: read-only, so its elements may be non-null.
    pub(super) fn val_initializer(&mut self, id: ExprId) -> Type {
        let Expr::Array(elements) = &self.program[id] else { return self.expression(id) };
        let ty = self.array_literal(id, elements, true);
        self.record(id, ty)
    }

    fn array_literal(&mut self, id: ExprId, elements: &[ExprId], is_table: bool) -> Type {
        let mut element = Type::UNKNOWN;
        let mut is_known = true;
        for &value in elements {
            let ty = if is_table { self.val_initializer(value) } else { self.expression(value) };
            is_known &= ty != Type::UNKNOWN;
            element = self.join_operands(element, ty, value, "the elements before this one are");
        }
        if elements.is_empty() || element == Type::NULL {
            return self.error(
                "type-mismatch",
                id,
                "the type of the elements cannot be inferred; declare the array's type",
            );
        }
        // Element types must match exactly, so a guess could not be widened later.
        if !is_known || self.inferred.types.holds_unknown(element) {
            return Type::UNKNOWN;
        }
        let array =
            self.compose(Shape::Array(if is_table { element } else { element.or_null() }), self.program.span(id));
        if is_table { self.inferred.types.read_only(array) } else { array }
    }

    fn join_operands(&mut self, earlier: Type, ty: Type, at: ExprId, others: &str) -> Type {
        self.inferred.types.join_operands(earlier, ty).unwrap_or_else(|| {
            self.error(
                "type-mismatch",
                at,
                format!("this is `{}`, but {others} `{}`", self.spell(ty), self.spell(earlier)),
            );
            earlier
        })
    }

    /// The type of `left op right`, where `left` is already checked.
    pub(super) fn binary(&mut self, op: BinaryOp, left: (ExprId, Type), right: ExprId) -> Type {
        let (a, b) = match op {
            BinaryOp::Equal | BinaryOp::NotEqual => {
                let ty = self.expression(right);
                self.join_operands(left.1, ty, right, "it is compared with");
                if let (Expr::Text(_), false) = (&self.program[right], left.1 == Type::NULL) {
                    let warning =
                        Diagnostic::warning("identity", self.program.span(right), "this compares addresses, not bytes");
                    self.report(warning.with_help("to compare strings, use `sys.str.equals`"));
                }
                return known_if(left.1, known_if(ty, Type::INT));
            }
            BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide => {
                (self.require_number(left.0, left.1), self.number(right))
            }
            _ => (self.require_integer(left.0, left.1), self.integer(right)),
        };
        known_if(a, known_if(b, if a == b { a } else { Type::FLT }))
    }

    /// Checks the whole condition of an `if`, a loop or a `?:`. If it is constant, one side is unreachable.
    pub(super) fn condition(&mut self, id: ExprId) -> Sides {
        let mut sides = self.test(id).1;
        match self.program.evaluate(id).and_then(|constant| constant.truth()) {
            Some(true) => sides.when_false = Flow::default(),
            Some(false) => sides.when_true = Flow::default(),
            None => {}
        }
        sides
    }

    /// Checks an expression and splits the flow by its truth.
    fn test(&mut self, id: ExprId) -> (Type, Sides) {
        let program = self.program;
        let (ty, sides) = match program[id] {
            Expr::Unary(UnaryOp::Not, operand) => {
                let (ty, sides) = self.test(operand);
                (known_if(ty, Type::INT), sides.swapped())
            }
            Expr::Logical { first, ref rest } => self.logical(id, first, rest),
            Expr::Ordered { first, ref rest } => {
                let (mut ty, mut when_false) = (known_if(self.number(first), Type::INT), Flow::default());
                for link in rest {
                    ty = known_if(self.number(link.operand), ty);
                    when_false.merge(self.flow.clone());
                }
                (ty, Sides { when_true: std::mem::take(&mut self.flow), when_false })
            }
            _ => {
                let ty = self.expression(id);
                match self.comparison_with_null(id) {
                    Some((tested, op)) => {
                        let sides = self.split_on(tested, true);
                        (ty, if op == BinaryOp::Equal { sides.swapped() } else { sides })
                    }
                    // A path that is already known is learnt all the same: its type may yet widen.
                    None => (ty, self.split_on(id, ty.number().is_none())),
                }
            }
        };
        self.inferred.exprs[rank(id)] = ty;
        (ty, sides)
    }

    fn comparison_with_null(&self, id: ExprId) -> Option<(ExprId, BinaryOp)> {
        let Expr::Binary { first, ref rest } = self.program[id] else { return None };
        let [Link { op: op @ (BinaryOp::Equal | BinaryOp::NotEqual), operand, .. }] = rest[..] else { return None };
        match (&self.program[first], &self.program[operand]) {
            (_, Expr::Null) => Some((first, op)),
            (Expr::Null, _) => Some((operand, op)),
            _ => None,
        }
    }

    /// Since the operators group to the right, an operand that ends the evaluation decides the whole chain.
    fn logical(&mut self, id: ExprId, first: ExprId, rest: &[Link<LogicalOp>]) -> (Type, Sides) {
        let mut ends = Sides { when_true: Flow::default(), when_false: Flow::default() };
        let (mut ty, mut sides) = self.test(first);
        let mut lefts = Vec::with_capacity(rest.len());
        for link in rest {
            if link.op == LogicalOp::And {
                lefts.push(ty);
                ends.when_false.merge(sides.when_false);
                self.flow = sides.when_true;
            } else {
                lefts.push(ty.non_null());
                ends.when_true.merge(sides.when_true);
                self.flow = sides.when_false;
            }
            (ty, sides) = self.test(link.operand);
        }
        ends.when_true.merge(sides.when_true);
        ends.when_false.merge(sides.when_false);
        self.inferred.first_truth_operand.remove(&id);
        for (rank, &left) in lefts.iter().enumerate().rev() {
            // In `p && f(p.next)`, the type of `p` says nothing of what `f` returns.
            if ty == Type::UNKNOWN && left.is_reference() && rest[rank].op == LogicalOp::And {
                self.defaults_to_int = true;
                continue;
            }
            ty = self.inferred.types.join_operands(left, ty).unwrap_or_else(|| {
                self.inferred.first_truth_operand.insert(id, rank);
                Type::INT
            });
        }
        (ty, ends)
    }

    fn conditional(&mut self, arms: &[(ExprId, ExprId)], otherwise: Option<ExprId>, target: Type) -> Type {
        let (mut ty, mut last, mut end) = (Type::UNKNOWN, Type::UNKNOWN, Flow::default());
        let mut stopped_arms = Vec::new();
        // Gives the arm's type, and the join so far.
        let mut arm = |this: &mut Self, value, so_far, others| {
            let was_reachable = this.flow.is_reachable();
            let own = if target == Type::UNKNOWN { this.expression(value) } else { this.expression_for(value, target) };
            if was_reachable && this.flow.is_stopped() {
                stopped_arms.push(own);
                return (own, so_far);
            }
            (own, this.join_operands(so_far, own, value, others))
        };
        for &(condition, value) in arms {
            let sides = self.condition(condition);
            self.flow = sides.when_true;
            (last, ty) = arm(self, value, ty, "an earlier arm is");
            end.merge(std::mem::replace(&mut self.flow, sides.when_false));
        }
        if let Some(value) = otherwise {
            ty = arm(self, value, ty, "the other arm is").1;
        }
        // An arm that never returns, as in `p ? p : sys.exit(1)`, counts only where it joins.
        let all_stop = stopped_arms.len() == arms.len() + usize::from(otherwise.is_some());
        self.defaults_to_int |= !stopped_arms.is_empty();
        if ty != Type::UNKNOWN || all_stop {
            ty = stopped_arms.into_iter().fold(ty, |ty, own| self.inferred.types.join_operands(ty, own).unwrap_or(ty));
        }
        if otherwise.is_none() {
            self.defaults_to_int |= last == Type::UNKNOWN;
            ty = ty.or_null();
        }
        self.flow.merge(end);
        ty
    }
}

/// `ty`, unless `operand` is unknown: an operation on an unknown type is unknown.
pub(super) fn known_if(operand: Type, ty: Type) -> Type {
    if operand == Type::UNKNOWN { Type::UNKNOWN } else { ty }
}
