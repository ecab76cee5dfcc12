//! The one type of the language: a word, which is an integer or an address as need be.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use shoal_ir_graph::{Address, BinaryOp, Cond, DivideOp, Type, UnaryOp, Value};

use super::code::Code;

/// A value of the routine that is being built. Operators emit the wrapping, unsigned operation.
#[derive(Clone, Copy)]
pub struct Word<'c> {
    pub(super) code: Code<'c>,
    pub(crate) value: Value,
}

/// The offset of a word in a record.
#[derive(Clone, Copy)]
pub struct Field(pub i32);

/// A word, or a constant.
pub trait Operand<'c>: Copy {
    fn word(self, code: Code<'c>) -> Word<'c>;
}

impl<'c> Operand<'c> for Word<'c> {
    fn word(self, _: Code<'c>) -> Word<'c> {
        self
    }
}

impl<'c> Operand<'c> for i64 {
    fn word(self, code: Code<'c>) -> Word<'c> {
        code.word(|b| b.int(Type::I64, self))
    }
}

/// Memory that can be read and written.
#[derive(Clone, Copy)]
pub struct Cell<'c> {
    code: Code<'c>,
    address: Address,
    ty: Type,
}

impl<'c> Cell<'c> {
    pub fn get(self) -> Word<'c> {
        self.code.word(|b| b.load(self.ty, self.address))
    }

    pub fn set(self, value: impl Operand<'c>) {
        let value = value.word(self.code).to(self.ty);
        self.code.build(|b| b.store(self.address, value));
    }

    /// The same place, for an access that must not be optimized away.
    pub fn volatile(self) -> Self {
        Self { address: self.address.volatile(), ..self }
    }

    /// The same place, as a C `int`.
    pub fn narrow(self) -> Self {
        self.of(Type::I32)
    }

    /// The same place, as an unsigned integer of this type.
    pub fn of(self, ty: Type) -> Self {
        Self { ty, ..self }
    }
}

impl<'c> Word<'c> {
    /// The function that the word belongs to.
    pub fn code(self) -> Code<'c> {
        self.code
    }

    /// The value as an address, or as an integer of some width.
    pub fn to(self, ty: Type) -> Value {
        self.code.build(|b| match (b.type_of(self.value), ty) {
            (from, to) if from == to => self.value,
            (Type::Ptr, _) => b.convert(UnaryOp::PtrToInt, ty, self.value),
            (_, Type::Ptr) => b.convert(UnaryOp::IntToPtr, ty, self.value),
            (from, to) if from.bits() < to.bits() => b.convert(UnaryOp::Zext, ty, self.value),
            _ => b.convert(UnaryOp::Trunc, ty, self.value),
        })
    }

    fn cell(self, Field(offset): Field, ty: Type, index: Option<Word<'c>>) -> Cell<'c> {
        let address = Address::new(self.to(Type::Ptr), self.code.library.class).offset(offset);
        let address = index.map_or(address, |index| address.index(index.to(Type::I64), ty.bytes() as u8));
        Cell { code: self.code, address, ty }
    }

    /// The place of a field of the record at this address.
    pub fn field(self, field: Field) -> Cell<'c> {
        self.cell(field, Type::I64, None)
    }

    /// A field of the record at this address.
    pub fn get(self, field: Field) -> Self {
        self.field(field).get()
    }

    pub fn set(self, field: Field, value: impl Operand<'c>) {
        self.field(field).set(value);
    }

    pub fn increase(self, field: Field, amount: impl Operand<'c>) {
        self.set(field, self.get(field) + amount);
    }

    /// The address of a field.
    pub fn at(self, Field(offset): Field) -> Self {
        self + i64::from(offset)
    }

    /// One of the words of a field.
    pub fn item(self, field: Field, index: impl Operand<'c>) -> Cell<'c> {
        self.cell(field, Type::I64, Some(index.word(self.code)))
    }

    /// One of the words from this address on.
    pub fn nth(self, index: impl Operand<'c>) -> Cell<'c> {
        self.item(Field(0), index)
    }

    /// One of the bytes from this address on.
    pub fn byte(self, index: impl Operand<'c>) -> Cell<'c> {
        self.cell(Field(0), Type::I8, Some(index.word(self.code)))
    }

    /// Puts this record first in the list that starts at `head` and goes on through `next`.
    pub fn push_onto(self, head: Cell<'c>, next: Field) {
        self.set(next, head.get());
        head.set(self);
    }

    pub fn is(self, other: impl Operand<'c>) -> Self {
        self.compare(Cond::Eq, other)
    }

    pub fn is_not(self, other: impl Operand<'c>) -> Self {
        self.compare(Cond::Ne, other)
    }

    pub fn is_below(self, other: impl Operand<'c>) -> Self {
        self.compare(Cond::Ult, other)
    }

    pub fn is_above(self, other: impl Operand<'c>) -> Self {
        other.word(self.code).is_below(self)
    }

    pub fn is_positive(self) -> Self {
        0.word(self.code).compare(Cond::Slt, self)
    }

    pub fn is_negative(self) -> Self {
        self.compare(Cond::Slt, 0)
    }

    /// `yes` if this is not zero, else `no`.
    pub fn choose(self, yes: impl Operand<'c>, no: impl Operand<'c>) -> Self {
        let [yes, no] = [yes.word(self.code), no.word(self.code)].map(|word| word.to(Type::I64));
        self.code.word(|b| b.select(self.value, yes, no))
    }

    pub fn min(self, other: impl Operand<'c>) -> Self {
        self.is_below(other).choose(self, other)
    }

    pub fn max(self, other: impl Operand<'c>) -> Self {
        self.is_below(other).choose(other, self)
    }

    /// The next multiple of a power of two.
    pub fn round_up(self, unit: i64) -> Self {
        (self + (unit - 1)) & -unit
    }

    /// `clz`, `ctz` or `popcount`.
    pub fn count(self, op: UnaryOp) -> Self {
        self.code.word(|b| b.unary(op, self.value))
    }

    fn compare(self, cond: Cond, other: impl Operand<'c>) -> Self {
        let [left, right] = self.with(other);
        self.code.word(|b| b.compare(cond, left, right))
    }

    fn with(self, other: impl Operand<'c>) -> [Value; 2] {
        [self.to(Type::I64), other.word(self.code).to(Type::I64)]
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident => $emit:ident($op:expr),)*) => {$(
        impl<'c, T: Operand<'c>> $trait<T> for Word<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let [left, right] = self.with(other);
                self.code.word(|b| b.$emit($op, left, right))
            }
        }
    )*};
}

operators! {
    Add::add => binary(BinaryOp::Add),
    Sub::sub => binary(BinaryOp::Sub),
    Mul::mul => binary(BinaryOp::Mul),
    Div::div => divide(DivideOp::UnsignedDiv),
    BitAnd::bitand => binary(BinaryOp::And),
    BitOr::bitor => binary(BinaryOp::Or),
    BitXor::bitxor => binary(BinaryOp::Xor),
    Shl::shl => binary(BinaryOp::Shl),
    Shr::shr => binary(BinaryOp::Shr),
}

impl Neg for Word<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0.word(self.code) - self
    }
}

/// Whether the word is zero.
impl Not for Word<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.is(0)
    }
}
