//! The types of nodes.

use std::fmt;

/// What a node yields. Integers have no sign: each operation says how it reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Type {
    /// An 8-bit integer. Comparisons give this type.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// A 64-bit address. Null is zero.
    Ptr,
    /// No value: a point in the control flow.
    Control,
}

impl Type {
    /// The types that a value can have.
    pub const VALUES: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64, Type::Ptr];

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ptr | Type::Control => 64,
        }
    }

    /// The width in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// Whether this is an integer type. Addresses are not.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    /// Whether this is a float type.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The low bits of `value`, sign-extended: the form in which constants of every type are held.
    #[inline]
    pub const fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        (value << unused) >> unused
    }

    /// The low bits of `value`, zero-extended.
    #[inline]
    pub const fn unsigned(self, value: i64) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The least signed value.
    #[inline]
    pub const fn min_signed(self) -> i64 {
        i64::MIN >> (64 - self.bits())
    }

    /// The greatest signed value.
    #[inline]
    pub const fn max_signed(self) -> i64 {
        i64::MAX >> (64 - self.bits())
    }

    /// Some types, for a message.
    pub(crate) fn list(types: &[Type]) -> String {
        match types {
            [] => "nothing".to_owned(),
            [only] => only.to_string(),
            _ => format!("({})", types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ")),
        }
    }

    /// The spelling in the text form.
    pub const fn name(self) -> &'static str {
        match self {
            Type::I8 => "i8",
            Type::I16 => "i16",
            Type::I32 => "i32",
            Type::I64 => "i64",
            Type::F32 => "f32",
            Type::F64 => "f64",
            Type::Ptr => "ptr",
            Type::Control => "control",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
