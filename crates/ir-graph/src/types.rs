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
    /// A vector of 128 bits. It has no lanes of its own: each operation gives it a [`crate::Shape`].
    V128,
    /// A vector of 256 bits.
    V256,
}

impl Type {
    /// The types of numbers and addresses.
    pub const VALUES: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64, Type::Ptr];

    /// The types of vectors.
    pub const VECTORS: &[Type] = &[Type::V128, Type::V256];

    /// The narrowest integer type that has `bits` bits, or else the widest.
    #[inline]
    pub const fn int(bits: u32) -> Self {
        match bits {
            0..=8 => Type::I8,
            9..=16 => Type::I16,
            17..=32 => Type::I32,
            _ => Type::I64,
        }
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::V128 => 128,
            Type::V256 => 256,
            _ => self.word_bits(),
        }
    }

    /// The width of a constant's bits. In a vector, they repeat.
    #[inline]
    pub(crate) const fn word_bits(self) -> u32 {
        match self {
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ptr | Type::Control | Type::V128 | Type::V256 => 64,
        }
    }

    /// The width in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// How many `i64`s hold a value, where the host passes or takes one.
    #[inline]
    pub const fn words(self) -> usize {
        self.bits().div_ceil(64) as usize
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

    /// Whether this is a vector type.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, Type::V128 | Type::V256)
    }

    /// Whether it is a float or a vector, which share their registers.
    #[inline]
    pub const fn uses_float_registers(self) -> bool {
        self.is_float() || self.is_vector()
    }

    /// The low bits of `value`, sign-extended: the form in which constants of every type are held.
    #[inline]
    pub const fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.word_bits();
        (value << unused) >> unused
    }

    /// The low bits of `value`, zero-extended.
    #[inline]
    pub const fn unsigned(self, value: i64) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.word_bits()))
    }

    /// The least signed value.
    #[inline]
    pub const fn min_signed(self) -> i64 {
        i64::MIN >> (64 - self.word_bits())
    }

    /// The greatest signed value.
    #[inline]
    pub const fn max_signed(self) -> i64 {
        i64::MAX >> (64 - self.word_bits())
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
            Type::V128 => "vec128",
            Type::V256 => "vec256",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
