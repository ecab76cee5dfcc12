//! Values, as the host sees them.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;

use crate::{Error, ErrorKind, ValType};

/// An argument, a result, or the value of a global.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// An IEEE single.
    F32(f32),
    /// An IEEE double.
    F64(f64),
    /// A function, or null.
    FuncRef(Option<FuncRef>),
    /// A number that means something to the host alone, or null.
    ExternRef(Option<u32>),
    /// A vector, with its first lane in the low bits.
    V128(u128),
}

/// A reference that a guest has given out. It can be given back to any guest of the same store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncRef {
    store: StoreId,
    address: NonZero<i64>,
}

/// Tells one store from another, so that neither follows the other's addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StoreId(u64);

impl Value {
    /// Its type.
    pub fn ty(self) -> ValType {
        match self {
            Self::I32(_) => ValType::I32,
            Self::I64(_) => ValType::I64,
            Self::F32(_) => ValType::F32,
            Self::F64(_) => ValType::F64,
            Self::FuncRef(_) => ValType::FuncRef,
            Self::ExternRef(_) => ValType::ExternRef,
            Self::V128(_) => ValType::V128,
        }
    }
}

impl StoreId {
    pub(super) fn new() -> Self {
        Self(RandomState::new().hash_one(()))
    }

    /// The value that starts a row of compiled code's words. Only as many low bits count as the type has.
    pub(super) fn value(self, ty: ValType, words: &[i64]) -> Value {
        let word = words[0];
        match ty {
            ValType::V128 => Value::V128(u128::from(word as u64) | (words[1] as u128) << 64),
            ValType::I32 => Value::I32(word as i32),
            ValType::I64 => Value::I64(word),
            ValType::F32 => Value::F32(f32::from_bits(word as u32)),
            ValType::F64 => Value::F64(f64::from_bits(word as u64)),
            ValType::FuncRef => Value::FuncRef(NonZero::new(word).map(|address| FuncRef { store: self, address })),
            ValType::ExternRef => Value::ExternRef((word != 0).then(|| (word - 1) as u32)),
        }
    }

    pub(super) fn values(self, types: &[ValType], words: &[i64]) -> Vec<Value> {
        types.iter().zip(ValType::starts(types)).map(|(&ty, start)| self.value(ty, &words[start..])).collect()
    }

    /// The words of `values`, which must have these `types`.
    pub(super) fn words(self, types: &[ValType], values: &[Value]) -> Result<Vec<i64>, Error> {
        if !values.iter().map(|value| value.ty()).eq(types.iter().copied()) {
            return Err(Error::new(ErrorKind::Misuse, format!("{values:?} do not have the types {types:?}")));
        }
        let mut words = Vec::new();
        for &value in values {
            words.push(self.first_word(value)?);
            if let Value::V128(bits) = value {
                words.push((bits >> 64) as i64);
            }
        }
        Ok(words)
    }

    fn first_word(self, value: Value) -> Result<i64, Error> {
        Ok(match value {
            Value::V128(bits) => bits as i64,
            Value::I32(number) => number.into(),
            Value::I64(number) => number,
            Value::F32(number) => (number.to_bits() as i32).into(),
            Value::F64(number) => number.to_bits() as i64,
            Value::FuncRef(None) | Value::ExternRef(None) => 0,
            Value::FuncRef(Some(FuncRef { store, address })) => {
                self.require(store)?;
                address.get()
            }
            Value::ExternRef(Some(number)) => i64::from(number) + 1,
        })
    }

    pub(super) fn require(self, owner: Self) -> Result<(), Error> {
        if self == owner { Ok(()) } else { Err(Error::new(ErrorKind::Misuse, "it belongs to another store")) }
    }
}
