//! Scalar operators. None can trap.

use shoal_ir_graph::{BinaryOp, Builder, Cond, DivideOp, FloatCond, UnaryOp, Value};

use crate::operator::{Arithmetic, Comparison, Logic, Number, Operator};

pub(super) fn apply(b: &mut Builder<'_>, operator: Operator, operands: &[Value]) -> Value {
    let (left, right) = (operands[0], operands[operands.len() - 1]);
    let ty = b.type_of(left);
    let with = |b: &mut Builder<'_>, op, constant| {
        let constant = b.int(ty, constant);
        b.binary(op, left, constant)
    };
    let op = match operator {
        Operator::Not => return with(b, BinaryOp::Xor, 1),
        Operator::Complement => return with(b, BinaryOp::Xor, -1),
        Operator::Negate(Number::Float) => return b.unary(UnaryOp::FNeg, left),
        Operator::Negate(Number::Int) => {
            let zero = b.zero(ty);
            return b.binary(BinaryOp::Sub, zero, left);
        }
        Operator::Equal => return compare(b, Cond::Eq, FloatCond::Eq, left, right),
        Operator::NotEqual => return compare(b, Cond::Ne, FloatCond::Ne, left, right),
        Operator::Compare(Comparison::Less, _) => return compare(b, Cond::Slt, FloatCond::Lt, left, right),
        Operator::Compare(Comparison::LessOrEqual, _) => return compare(b, Cond::Sle, FloatCond::Le, left, right),
        Operator::Compare(Comparison::Greater, _) => return compare(b, Cond::Slt, FloatCond::Lt, right, left),
        Operator::Compare(Comparison::GreaterOrEqual, _) => return compare(b, Cond::Sle, FloatCond::Le, right, left),
        Operator::Logic(Logic::Implies) => return b.compare(Cond::Ule, left, right),
        Operator::Arithmetic(Arithmetic::Divide, Number::Int) => return b.divide(DivideOp::SignedDiv, left, right),
        // The IR agrees that `x / 0` is 0, but its `x % 0` is `x`.
        Operator::Remainder => {
            let (remainder, zero) = (b.divide(DivideOp::SignedRem, left, right), b.zero(ty));
            return b.select(right, remainder, zero);
        }
        Operator::Arithmetic(Arithmetic::Add, Number::Int) => BinaryOp::Add,
        Operator::Arithmetic(Arithmetic::Subtract, Number::Int) => BinaryOp::Sub,
        Operator::Arithmetic(Arithmetic::Multiply, Number::Int) => BinaryOp::Mul,
        Operator::Arithmetic(Arithmetic::Add, Number::Float) => BinaryOp::FAdd,
        Operator::Arithmetic(Arithmetic::Subtract, Number::Float) => BinaryOp::FSub,
        Operator::Arithmetic(Arithmetic::Multiply, Number::Float) => BinaryOp::FMul,
        Operator::Arithmetic(Arithmetic::Divide, Number::Float) => BinaryOp::FDiv,
        Operator::Logic(Logic::And) | Operator::BitAnd => BinaryOp::And,
        Operator::Logic(Logic::Or) | Operator::BitOr => BinaryOp::Or,
        Operator::Logic(Logic::Xor) => BinaryOp::Xor,
        Operator::ShiftLeft => BinaryOp::Shl,
        Operator::ShiftRight => BinaryOp::Sar,
    };
    b.binary(op, left, right)
}

fn compare(b: &mut Builder<'_>, on_ints: Cond, on_floats: FloatCond, left: Value, right: Value) -> Value {
    if b.type_of(left).is_float() { b.float_compare(on_floats, left, right) } else { b.compare(on_ints, left, right) }
}
