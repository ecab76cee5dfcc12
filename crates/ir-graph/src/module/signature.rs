//! Signatures.

use smallvec::SmallVec;

use crate::{Type, UnaryOp};

/// What a function takes and gives, under the platform's C convention.
///
/// Only the low bits of a narrow integer are meaningful. C and Rust expect `char`, `short` and `bool` arguments extended
/// to 32 bits: say how with [`Signature::extended`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    params: Vec<Type>,
    results: SmallVec<[Type; Self::MAX_RESULTS]>,
    variadic: bool,
    /// By parameter, up to the last that has one.
    extensions: Vec<Option<Extension>>,
}

/// How a caller fills the upper bits of an `i8` or `i16` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    /// With its sign.
    Sign,
    /// With zeros.
    Zero,
}

impl Extension {
    /// The operation that does it.
    pub fn op(self) -> UnaryOp {
        if self == Extension::Sign { UnaryOp::Sext } else { UnaryOp::Zext }
    }
}

impl Signature {
    /// The most results that a function may have. All are in registers.
    pub const MAX_RESULTS: usize = 8;

    /// A signature with exactly these parameters.
    pub fn new(params: impl Into<Vec<Type>>, result: Option<Type>) -> Self {
        Self::with_results(params, result.as_slice())
    }

    /// The same, with up to [`Self::MAX_RESULTS`] results. Two come back as C returns a struct of two such words.
    pub fn with_results(params: impl Into<Vec<Type>>, results: impl AsRef<[Type]>) -> Self {
        Self { params: params.into(), results: results.as_ref().into(), variadic: false, extensions: Vec::new() }
    }

    /// The same signature, taking any further arguments. Only imports may have one.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// The same signature, whose callers extend the `i8` or `i16` parameter with this index.
    pub fn extended(mut self, index: usize, extension: Extension) -> Self {
        self.extensions.resize(self.extensions.len().max(index + 1), None);
        self.extensions[index] = Some(extension);
        self
    }

    /// How callers extend the parameter with this index, if they do.
    #[inline]
    pub fn extension(&self, index: usize) -> Option<Extension> {
        self.extensions.get(index).copied().flatten()
    }

    /// Whether only narrow integers have extensions.
    pub(crate) fn extends_only_narrow(&self) -> bool {
        let is_narrow = |index: usize| matches!(self.params.get(index), Some(Type::I8 | Type::I16));
        (0..self.extensions.len()).all(|index| self.extensions[index].is_none() || is_narrow(index))
    }

    /// The fixed parameters.
    pub fn params(&self) -> &[Type] {
        &self.params
    }

    /// The first result, if there is one.
    pub fn result(&self) -> Option<Type> {
        self.results.first().copied()
    }

    /// All the results.
    pub fn results(&self) -> &[Type] {
        &self.results
    }

    /// Whether further arguments may follow the parameters.
    pub fn is_variadic(&self) -> bool {
        self.variadic
    }
}
