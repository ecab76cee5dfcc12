//! Which initializers are constant, and their values.
//!
//! This runs before types are known, because constant conditions decide which `return`s count. An operation on the
//! wrong kinds of value therefore just gives [`Constant::Computed`], and the checker refuses it later.

use std::cmp::Ordering;

use crate::program::rank;
use crate::tree::*;
use crate::{Number, Program};

/// The value of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Constant {
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
    /// `null`
    Null,
    /// A string.
    Text(TextId),
    /// A function written in Simple.
    Function(FunctionId),
    /// The C function that this variable binds.
    Extern(VariableId),
    /// The read-only array that this [`Expr::Array`] makes. None of its elements is `Computed`.
    Array(ExprId),
    /// This [`Intrinsic::Choose`] or [`Intrinsic::Assert`]. It can only be called.
    Choice(ExprId),
    /// A value that only the running program can find, such as `1 / 0` or an extern number.
    Computed,
}

impl Constant {
    /// Whether it is true as a condition, if that is known.
    pub fn truth(self) -> Option<bool> {
        match self {
            Self::Int(value) => Some(value != 0),
            Self::Float(value) => Some(value != 0.0),
            Self::Null => Some(false),
            Self::Computed | Self::Choice(_) => None,
            _ => Some(true),
        }
    }

    /// The result of `to(self)`, as a conversion written like a call.
    pub fn converted(self, to: Number) -> Constant {
        match (self, to) {
            (Self::Int(value), Number::F32) => Self::Float((value as f32).into()),
            (Self::Int(value), Number::F64) => Self::Float(value as f64),
            (Self::Int(value), _) => Self::Int(to.narrow(value)),
            (Self::Float(value), Number::F32) => Self::Float((value as f32).into()),
            (Self::Float(_), Number::F64) => self,
            (Self::Float(value), _) => Self::Int((value as i64).clamp(to.limits().0, to.limits().1)),
            _ => Self::Computed,
        }
    }

    fn float(self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    fn of_truth(truth: Option<bool>) -> Constant {
        truth.map_or(Self::Computed, |truth| Self::Int(truth.into()))
    }
}

impl Program {
    /// The value of an expression, if it is a constant. Stops at the first part that is not.
    pub fn evaluate(&self, expr: ExprId) -> Option<Constant> {
        Evaluator { program: self, progress: None, needed: Vec::new() }.value(expr)
    }

    /// The value of an element of a [`Constant::Array`], before it is converted to the element type.
    pub fn element(&self, element: ExprId) -> Option<Constant> {
        if let Expr::Array(_) = self[element] { Some(Constant::Array(element)) } else { self.evaluate(element) }
    }

    /// The value of a variable whose name is a constant.
    pub(crate) fn named_constant(&self, variable: VariableId) -> Option<Constant> {
        self.constant(variable).filter(|_| self[variable].is_final)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unseen,
    Waiting,
    Done,
}

/// Fills in `program.constants`. Constants may name each other in any order; those on a cycle are not constant.
pub(crate) fn evaluate_all(program: &mut Program) {
    let is_candidate = |variable: &Variable| {
        variable.initializer.is_some() && (variable.is_final || variable.field.is_some() && !variable.is_assigned)
    };
    program.constants = vec![None; program.variables.len()];
    let mut progress = vec![Progress::Done; program.variables.len()];
    let mut stack: Vec<VariableId> =
        program.variables.iter().rev().filter(|v| is_candidate(v.1)).map(|v| v.0).collect();
    stack.iter().for_each(|&variable| progress[rank(variable)] = Progress::Unseen);
    while let Some(variable) = stack.pop() {
        let (Some(initializer), false) = (program[variable].initializer, progress[rank(variable)] == Progress::Done)
        else {
            continue;
        };
        progress[rank(variable)] = Progress::Waiting;
        let mut evaluator = Evaluator { program, progress: Some(&progress), needed: Vec::new() };
        let value =
            if program[variable].is_final { evaluator.table(initializer) } else { evaluator.value(initializer) };
        if evaluator.needed.is_empty() {
            program.constants[rank(variable)] = value;
            progress[rank(variable)] = Progress::Done;
        } else {
            stack.push(variable);
            stack.append(&mut evaluator.needed);
        }
    }
}

struct Evaluator<'a> {
    program: &'a Program,
    progress: Option<&'a [Progress]>,
    /// Variables that must be evaluated first. Until then they count as `Computed`.
    needed: Vec<VariableId>,
}

impl Evaluator<'_> {
    /// As `value`, where an array literal is constant too.
    fn table(&mut self, expr: ExprId) -> Option<Constant> {
        let Expr::Array(elements) = &self.program[expr] else { return self.value(expr) };
        let mut all_known = true;
        for &element in elements {
            all_known &= self.table(element)?.truth().is_some();
        }
        all_known.then_some(Constant::Array(expr))
    }

    fn value(&mut self, expr: ExprId) -> Option<Constant> {
        let program = self.program;
        Some(match program[expr] {
            Expr::Int(value) => Constant::Int(value),
            Expr::Float(value) => Constant::Float(value),
            Expr::Null => Constant::Null,
            Expr::Text(text) => Constant::Text(text),
            Expr::Function(function) => Constant::Function(function),
            Expr::Extern(variable) => match program[variable].typing {
                Typing::Written(ty) if ty.is_reference() => Constant::Extern(variable),
                _ => Constant::Computed,
            },
            // What was refused once should not be refused again for not being constant.
            Expr::Error | Expr::Intrinsic(Intrinsic::Errno, _) => Constant::Computed,
            Expr::Intrinsic(Intrinsic::Choose | Intrinsic::Assert, _) => Constant::Choice(expr),
            Expr::Variable(variable, _) => self.variable(variable)?,
            Expr::Unary(op, operand) => unary(program, op, self.value(operand)?),
            Expr::Convert(to, operand) => self.value(operand)?.converted(to),
            Expr::Index { array, index } => {
                self.value(array).and_then(|_| self.value(index)).and(Some(Constant::Computed))?
            }
            Expr::Binary { first, ref rest } => {
                let first = self.value(first)?;
                rest.iter().try_fold(first, |left, link| Some(binary(link.op, left, self.value(link.operand)?)))?
            }
            Expr::Ordered { first, ref rest } => self.ordered(first, rest)?,
            Expr::Logical { first, ref rest } => self.logical(first, rest)?,
            Expr::Conditional { ref arms, otherwise } => self.conditional(arms, otherwise)?,
            _ => return None,
        })
    }

    fn variable(&mut self, variable: VariableId) -> Option<Constant> {
        if self.progress.is_some_and(|progress| progress[rank(variable)] == Progress::Unseen) {
            self.needed.push(variable);
            return Some(Constant::Computed);
        }
        self.program.named_constant(variable)
    }

    fn ordered(&mut self, first: ExprId, rest: &[Link<Order>]) -> Option<Constant> {
        let (mut left, mut holds) = (self.value(first)?, Some(true));
        for link in rest {
            let right = self.value(link.operand)?;
            if holds == Some(true) {
                holds = compare(left, right).map(|order| match link.op {
                    Order::Less => order.is_some_and(Ordering::is_lt),
                    Order::LessOrEqual => order.is_some_and(Ordering::is_le),
                    Order::Greater => order.is_some_and(Ordering::is_gt),
                    Order::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
                });
            }
            left = right;
        }
        Some(Constant::of_truth(holds))
    }

    fn logical(&mut self, first: ExprId, rest: &[Link<LogicalOp>]) -> Option<Constant> {
        let mut values = vec![self.value(first)?];
        for link in rest {
            values.push(self.value(link.operand)?);
        }
        let last = values.pop()?;
        Some(values.into_iter().zip(rest).rfold(last, |right, (left, link)| {
            let Some(truth) = left.truth() else { return Constant::Computed };
            let (taken, other) = if truth == (link.op == LogicalOp::Or) { (left, right) } else { (right, left) };
            match (left.float(), right.float()) {
                (Some(_), Some(_)) => joined(taken, other),
                // Whether two references join is a question for their types.
                (None, None) => Constant::Computed,
                _ => Constant::of_truth(other.truth().and(taken.truth())),
            }
        }))
    }

    fn conditional(&mut self, arms: &[(ExprId, ExprId)], otherwise: Option<ExprId>) -> Option<Constant> {
        let mut values = Vec::new();
        for &(condition, value) in arms {
            values.push((self.value(condition)?, self.value(value)?));
        }
        let last = match (otherwise, values.last()?.1) {
            (Some(otherwise), _) => self.value(otherwise)?,
            (None, Constant::Int(_) | Constant::Float(_)) => Constant::Int(0),
            (None, _) => Constant::Null,
        };
        Some(values.into_iter().rfold(last, |other, (condition, value)| match condition.truth() {
            Some(true) => joined(value, other),
            Some(false) => joined(other, value),
            None => Constant::Computed,
        }))
    }
}

/// `taken`, as a value of the type that it shares with `other`.
fn joined(taken: Constant, other: Constant) -> Constant {
    match other {
        Constant::Float(_) => taken.converted(Number::F64),
        Constant::Computed => Constant::Computed,
        _ => taken,
    }
}

fn unary(program: &Program, op: UnaryOp, operand: Constant) -> Constant {
    match (op, operand) {
        (UnaryOp::Negate, Constant::Int(value)) => Constant::Int(value.wrapping_neg()),
        (UnaryOp::Negate, Constant::Float(value)) => Constant::Float(-value),
        (UnaryOp::Complement, Constant::Int(value)) => Constant::Int(!value),
        (UnaryOp::Not, _) => Constant::of_truth(operand.truth().map(|truth| !truth)),
        (UnaryOp::Length, Constant::Text(text)) => Constant::Int(program[text].len() as i64),
        (UnaryOp::Length, Constant::Array(array)) => match &program[array] {
            Expr::Array(elements) => Constant::Int(elements.len() as i64),
            _ => Constant::Computed,
        },
        _ => Constant::Computed,
    }
}

/// How two numbers compare: `Some(None)` if one is a NaN, and `None` if one is not a number at all.
fn compare(left: Constant, right: Constant) -> Option<Option<Ordering>> {
    match (left, right) {
        (Constant::Int(left), Constant::Int(right)) => Some(Some(left.cmp(&right))),
        _ => Some(left.float()?.partial_cmp(&right.float()?)),
    }
}

fn equal(left: Constant, right: Constant) -> Option<bool> {
    match (left, right) {
        (Constant::Null, other) | (other, Constant::Null) => other.truth().map(|truth| !truth),
        (Constant::Function(left), Constant::Function(right)) => Some(left == right),
        _ => compare(left, right).map(|order| order == Some(Ordering::Equal)),
    }
}

fn binary(op: BinaryOp, left: Constant, right: Constant) -> Constant {
    if let BinaryOp::Equal | BinaryOp::NotEqual = op {
        return Constant::of_truth(equal(left, right).map(|equal| equal == (op == BinaryOp::Equal)));
    }
    if let (Constant::Int(left), Constant::Int(right)) = (left, right) {
        return Constant::Int(match op {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Subtract => left.wrapping_sub(right),
            BinaryOp::Multiply => left.wrapping_mul(right),
            BinaryOp::Divide if right != 0 => left.wrapping_div(right),
            BinaryOp::Remainder if right != 0 => left.wrapping_rem(right),
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::ShiftLeft => left.wrapping_shl(right as u32),
            BinaryOp::ShiftRight => left.wrapping_shr(right as u32),
            BinaryOp::ShiftRightLogical => (left as u64).wrapping_shr(right as u32) as i64,
            _ => return Constant::Computed,
        });
    }
    match (op, left.float(), right.float()) {
        (BinaryOp::Add, Some(left), Some(right)) => Constant::Float(left + right),
        (BinaryOp::Subtract, Some(left), Some(right)) => Constant::Float(left - right),
        (BinaryOp::Multiply, Some(left), Some(right)) => Constant::Float(left * right),
        (BinaryOp::Divide, Some(left), Some(right)) => Constant::Float(left / right),
        _ => Constant::Computed,
    }
}
