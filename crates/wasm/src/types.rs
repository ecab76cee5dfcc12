//! The types of values, and of what modules import and export.

use std::fmt;
use std::sync::Arc;

use shoal_ir_graph::{Signature, Type};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// A function, or null.
    FuncRef,
    /// Something of the host's, or null.
    ExternRef,
    /// A vector of 128 bits.
    V128,
}

impl ValType {
    /// What holds it in the IR.
    pub fn ir(self) -> Type {
        match self {
            Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::FuncRef | Self::ExternRef => Type::Ptr,
            Self::V128 => Type::V128,
        }
    }

    /// For a type that validation has let through.
    pub(crate) fn of(ty: wasmparser::ValType) -> Self {
        match ty {
            wasmparser::ValType::I32 => Self::I32,
            wasmparser::ValType::I64 => Self::I64,
            wasmparser::ValType::F32 => Self::F32,
            wasmparser::ValType::F64 => Self::F64,
            wasmparser::ValType::V128 => Self::V128,
            wasmparser::ValType::FUNCREF => Self::FuncRef,
            wasmparser::ValType::EXTERNREF => Self::ExternRef,
            _ => unreachable!("{ty} belongs to a proposal that validation refuses"),
        }
    }

    /// Where each of these values starts in a row of words.
    pub(crate) fn starts(types: &[Self]) -> impl Iterator<Item = usize> {
        let ends = types.iter().scan(0, |end, ty| {
            *end += ty.ir().words();
            Some(*end)
        });
        [0].into_iter().chain(ends)
    }

    /// How many words these values take.
    pub(crate) fn words(types: &[Self]) -> usize {
        types.iter().map(|ty| ty.ir().words()).sum()
    }

    /// For a block's type, which borrows its results.
    pub(crate) fn alone(self) -> &'static [Self] {
        const ALL: [ValType; 7] = [
            ValType::I32,
            ValType::I64,
            ValType::F32,
            ValType::F64,
            ValType::FuncRef,
            ValType::ExternRef,
            ValType::V128,
        ];
        std::slice::from_ref(&ALL[self as usize])
    }
}

/// What a function takes and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncType {
    params: Arc<[ValType]>,
    results: Arc<[ValType]>,
}

impl FuncType {
    /// The type with these parameters and results.
    pub fn new(params: impl IntoIterator<Item = ValType>, results: impl IntoIterator<Item = ValType>) -> Self {
        Self { params: params.into_iter().collect(), results: results.into_iter().collect() }
    }

    /// What it takes.
    pub fn params(&self) -> &[ValType] {
        &self.params
    }

    /// What it gives.
    pub fn results(&self) -> &[ValType] {
        &self.results
    }

    /// Its signature in the IR. Results past [`Signature::MAX_RESULTS`] are stored, in eight bytes each or a vector's
    /// sixteen, at an address that is passed last.
    pub fn signature(&self) -> Signature {
        let (returned, stored) = self.split_results();
        let params = self.params.iter().map(|ty| ty.ir()).chain((!stored.is_empty()).then_some(Type::Ptr));
        Signature::with_results(params.collect::<Vec<_>>(), returned.iter().map(|ty| ty.ir()).collect::<Vec<_>>())
    }

    /// The results that are returned, and those that are stored.
    pub(crate) fn split_results(&self) -> (&[ValType], &[ValType]) {
        self.results.split_at(self.results.len().min(Signature::MAX_RESULTS))
    }

    /// How many values it takes and gives in all.
    pub(crate) fn arity(&self) -> usize {
        self.params.len() + self.results.len()
    }
}

/// The least and greatest size of a memory, in pages of 64 KiB, or of a table, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The size at the start.
    pub min: u32,
    /// The size that it cannot grow past.
    pub max: Option<u32>,
}

impl Limits {
    fn lie_within(self, wanted: Self) -> bool {
        self.min >= wanted.min && wanted.max.is_none_or(|wanted| self.max.is_some_and(|max| max <= wanted))
    }
}

/// The type of an import or export.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExternType {
    /// A function.
    Function(FuncType),
    /// A table of references of this type.
    Table(ValType, Limits),
    /// A linear memory.
    Memory(Limits),
    /// A global variable.
    Global {
        /// The type of its value.
        ty: ValType,
        /// Whether it can be set.
        mutable: bool,
    },
}

impl ExternType {
    /// Whether something of this type can be given for an import of the type `wanted`.
    pub fn matches(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Table(ty, limits), Self::Table(wanted_ty, wanted)) => ty == wanted_ty && limits.lie_within(*wanted),
            (Self::Memory(limits), Self::Memory(wanted)) => limits.lie_within(*wanted),
            _ => self == wanted,
        }
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FuncRef => "funcref",
            Self::ExternRef => "externref",
            Self::V128 => "v128",
            number => number.ir().name(),
        })
    }
}

impl fmt::Display for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[ValType]| types.iter().map(ValType::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "({}) -> ({})", list(&self.params), list(&self.results))
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.max {
            Some(max) => write!(f, "{} to {max}", self.min),
            None => write!(f, "{} or more", self.min),
        }
    }
}

impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(ty) => write!(f, "a function {ty}"),
            Self::Table(ty, limits) => write!(f, "a table of {limits} {ty}"),
            Self::Memory(limits) => write!(f, "a memory of {limits} pages"),
            Self::Global { ty, mutable: true } => write!(f, "a mutable global {ty}"),
            Self::Global { ty, mutable: false } => write!(f, "an immutable global {ty}"),
        }
    }
}
