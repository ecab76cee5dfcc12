//! The values of static expressions, interned.

use std::collections::HashMap;
use std::ops::Index;

use crate::types::{Shape, Type, Types};

/// A typed value. Equal values have equal ids, however they were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Int(i32),
    /// The bits, so that `0.0` and `-. 0.0` differ.
    Float(u32),
    /// The rank of a constructor in its type.
    Tag(u32),
    Text(Box<str>),
    /// What depends on a static parameter, while a generic node is checked on its own.
    Unknown,
    /// An array whose elements are all the same.
    Repeat(Constant),
    /// Any other array, or a record's fields in the order of its type.
    Parts(Box<[Constant]>),
}

impl Value {
    pub(crate) fn bool(truth: bool) -> Self {
        Self::Tag(truth.into())
    }

    /// There is one NaN: source text cannot tell two apart.
    pub(crate) fn float(number: f32) -> Self {
        Self::Float(if number.is_nan() { f32::NAN } else { number }.to_bits())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Constants {
    entries: Vec<(Type, Value)>,
    ids: HashMap<(Type, Value), Constant>,
    zeros: HashMap<Type, Constant>,
}

impl Constants {
    pub(crate) fn intern(&mut self, ty: Type, value: Value) -> Constant {
        *self.ids.entry((ty, value)).or_insert_with_key(|entry| {
            self.entries.push(entry.clone());
            Constant(self.entries.len() as u32 - 1)
        })
    }

    /// The array or record of type `ty` with these parts.
    pub(crate) fn aggregate(&mut self, types: &Types, ty: Type, parts: Vec<Constant>) -> Constant {
        let repeats = matches!(types[ty], Shape::Array { .. }) && parts.iter().all(|&part| part == parts[0]);
        self.intern(ty, if repeats { Value::Repeat(parts[0]) } else { Value::Parts(parts.into()) })
    }

    /// The value that stands for an undefined one. An abstract type has none.
    pub(crate) fn zero(&mut self, types: &Types, ty: Type) -> Option<Constant> {
        if let Some(&known) = self.zeros.get(&ty) {
            return Some(known);
        }
        let value = match &types[ty] {
            Shape::Int => Value::Int(0),
            Shape::Float => Value::Float(0),
            Shape::Enum { .. } => Value::Tag(0),
            Shape::String => Value::Text("".into()),
            Shape::Abstract { .. } => return None,
            &Shape::Array { element, .. } => Value::Repeat(self.zero(types, element)?),
            Shape::Record { fields, .. } => {
                Value::Parts(fields.iter().map(|field| self.zero(types, field.ty)).collect::<Option<_>>()?)
            }
        };
        let zero = self.intern(ty, value);
        self.zeros.insert(ty, zero);
        Some(zero)
    }

    pub(crate) fn type_of(&self, constant: Constant) -> Type {
        self.entries[constant.0 as usize].0
    }
}

impl Index<Constant> for Constants {
    type Output = Value;

    fn index(&self, constant: Constant) -> &Value {
        &self.entries[constant.0 as usize].1
    }
}
