//! The scalar operators: how each is written, what it takes and what it computes.

use crate::constant::Value;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Not,
    Negate(Number),
    Complement,
    Logic(Logic),
    Equal,
    NotEqual,
    Compare(Comparison, Number),
    Arithmetic(Arithmetic, Number),
    Remainder,
    BitAnd,
    BitOr,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    Int,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Logic {
    And,
    Or,
    Xor,
    Implies,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

use Arithmetic::{Add, Divide, Multiply, Subtract};
use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};
use Number::{Float, Int};

/// The first spelling of an operator is the one that is printed.
const UNARY: &[(&str, Operator)] = &[
    ("not", Operator::Not),
    ("-", Operator::Negate(Int)),
    ("-.", Operator::Negate(Float)),
    ("~-", Operator::Negate(Int)),
    ("~-.", Operator::Negate(Float)),
    ("~~", Operator::Complement),
];

const BINARY: &[(&str, Operator)] = &[
    ("+", Operator::Arithmetic(Add, Int)),
    ("-", Operator::Arithmetic(Subtract, Int)),
    ("*", Operator::Arithmetic(Multiply, Int)),
    ("/", Operator::Arithmetic(Divide, Int)),
    ("%", Operator::Remainder),
    ("+.", Operator::Arithmetic(Add, Float)),
    ("-.", Operator::Arithmetic(Subtract, Float)),
    ("*.", Operator::Arithmetic(Multiply, Float)),
    ("/.", Operator::Arithmetic(Divide, Float)),
    ("=", Operator::Equal),
    ("<>", Operator::NotEqual),
    ("<", Operator::Compare(Less, Int)),
    ("<=", Operator::Compare(LessOrEqual, Int)),
    (">", Operator::Compare(Greater, Int)),
    (">=", Operator::Compare(GreaterOrEqual, Int)),
    ("<.", Operator::Compare(Less, Float)),
    ("<=.", Operator::Compare(LessOrEqual, Float)),
    (">.", Operator::Compare(Greater, Float)),
    (">=.", Operator::Compare(GreaterOrEqual, Float)),
    ("&", Operator::Logic(Logic::And)),
    ("or", Operator::Logic(Logic::Or)),
    ("xor", Operator::Logic(Logic::Xor)),
    ("=>", Operator::Logic(Logic::Implies)),
    ("&&&", Operator::BitAnd),
    ("|||", Operator::BitOr),
    ("<<<", Operator::ShiftLeft),
    (">>>", Operator::ShiftRight),
];

impl Operator {
    /// Each operator with its name, in which the signs are `~-` and `~-.`.
    pub(crate) fn named() -> impl Iterator<Item = (&'static str, Self)> {
        UNARY.iter().filter(|entry| !entry.0.starts_with('-')).chain(BINARY).copied()
    }

    pub(crate) fn name(self) -> &'static str {
        Self::named().find(|entry| entry.1 == self).expect("every operator has a name").0
    }

    /// How it is written before or between its operands.
    pub(crate) fn text(self) -> &'static str {
        UNARY.iter().chain(BINARY).find(|entry| entry.1 == self).expect("every operator has a spelling").0
    }

    pub(crate) fn arity(self) -> usize {
        if matches!(self, Self::Not | Self::Negate(_) | Self::Complement) { 1 } else { 2 }
    }

    pub(crate) fn commutes(self) -> bool {
        matches!(
            self,
            Self::Logic(Logic::And | Logic::Or | Logic::Xor)
                | Self::Equal
                | Self::NotEqual
                | Self::Arithmetic(Add | Multiply, _)
                | Self::BitAnd
                | Self::BitOr
        )
    }

    /// The type of every operand, or `None` if any one scalar type will do.
    pub(crate) fn operand_type(self) -> Option<Type> {
        match self {
            Self::Equal | Self::NotEqual => None,
            Self::Not | Self::Logic(_) => Some(Type::BOOL),
            Self::Negate(Float) | Self::Compare(_, Float) | Self::Arithmetic(_, Float) => Some(Type::FLOAT),
            _ => Some(Type::INT),
        }
    }

    pub(crate) fn result_type(self) -> Type {
        match self {
            Self::Compare(..) => Type::BOOL,
            _ => self.operand_type().unwrap_or(Type::BOOL),
        }
    }

    /// The operator that does the same to the other kind of number.
    pub(crate) fn counterpart(self) -> Option<Self> {
        let other = |number| if number == Int { Float } else { Int };
        match self {
            Self::Negate(number) => Some(Self::Negate(other(number))),
            Self::Compare(comparison, number) => Some(Self::Compare(comparison, other(number))),
            Self::Arithmetic(arithmetic, number) => Some(Self::Arithmetic(arithmetic, other(number))),
            _ => None,
        }
    }

    /// Computes the operator on well-typed operands. A unary operator ignores `right`.
    pub(crate) fn apply(self, left: &Value, right: &Value) -> Value {
        match (left, right) {
            (&Value::Int(a), &Value::Int(b)) => self.on_ints(a, b),
            (&Value::Float(a), &Value::Float(b)) => self.on_floats(f32::from_bits(a), f32::from_bits(b)),
            (&Value::Tag(a), &Value::Tag(b)) => Value::bool(self.on_tags(a, b)),
            (Value::Unknown, _) | (_, Value::Unknown) => Value::Unknown,
            _ => unreachable!("operands are scalars of one type"),
        }
    }

    fn on_ints(self, a: i32, b: i32) -> Value {
        Value::Int(match self {
            Self::Negate(_) => a.wrapping_neg(),
            Self::Complement => !a,
            Self::Arithmetic(Add, _) => a.wrapping_add(b),
            Self::Arithmetic(Subtract, _) => a.wrapping_sub(b),
            Self::Arithmetic(Multiply, _) => a.wrapping_mul(b),
            Self::Arithmetic(Divide, _) | Self::Remainder if b == 0 => 0,
            Self::Arithmetic(Divide, _) => a.wrapping_div(b),
            Self::Remainder => a.wrapping_rem(b),
            Self::BitAnd => a & b,
            Self::BitOr => a | b,
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => a.wrapping_shr(b as u32),
            _ => return Value::bool(self.compare(a, b)),
        })
    }

    fn on_floats(self, a: f32, b: f32) -> Value {
        Value::float(match self {
            Self::Negate(_) => -a,
            Self::Arithmetic(Add, _) => a + b,
            Self::Arithmetic(Subtract, _) => a - b,
            Self::Arithmetic(Multiply, _) => a * b,
            Self::Arithmetic(Divide, _) => a / b,
            _ => return Value::bool(self.compare(a, b)),
        })
    }

    fn on_tags(self, a: u32, b: u32) -> bool {
        match self {
            Self::Not => a == 0,
            Self::Logic(Logic::And) => a & b == 1,
            Self::Logic(Logic::Or) => a | b == 1,
            Self::Logic(Logic::Xor) => a != b,
            Self::Logic(Logic::Implies) => a <= b,
            _ => self.compare(a, b),
        }
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Compare(Less, _) => a < b,
            Self::Compare(LessOrEqual, _) => a <= b,
            Self::Compare(Greater, _) => a > b,
            Self::Compare(GreaterOrEqual, _) => a >= b,
            _ => unreachable!("`{}` does not take operands of this type", self.text()),
        }
    }
}
