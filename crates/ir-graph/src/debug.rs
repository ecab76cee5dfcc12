//! What a front end tells debuggers of its types and variables. None of it changes what a program does.

use crate::{Position, SlotId, SourceTypeId};

/// How a debugger is to read and show some bytes. [`crate::Module::add_source_type`] gives it an id.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceType {
    /// A number.
    Scalar {
        /// The type's name.
        name: String,
        /// What its bits mean.
        kind: ScalarKind,
        /// Its size.
        bytes: u8,
    },
    /// The address of a value of this type, or of anything.
    Pointer(Option<SourceTypeId>),
    /// The address of a function.
    Function,
    /// Named parts.
    Struct {
        /// The type's name.
        name: String,
        /// Its size.
        bytes: u32,
        /// Each part's name, type and offset.
        fields: Vec<(String, SourceTypeId, u32)>,
    },
    /// So many elements of this type.
    Array(SourceTypeId, u64),
    /// An array that starts with its length, as [`crate::Layout::array`] has it. It shows as a struct of `length` and `data`.
    CountedArray {
        /// The type's name.
        name: String,
        /// The type of its elements.
        element: SourceTypeId,
        /// Where they start.
        header_bytes: u32,
    },
}

/// What the bits of a [`SourceType::Scalar`] mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScalarKind {
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// An IEEE float.
    Float,
    /// False if zero.
    Bool,
    /// A byte of text. An array of them shows as a string.
    Char,
}

/// A parameter or local variable, as its source has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceVariable {
    name: String,
    ty: SourceTypeId,
    is_parameter: bool,
}

impl SourceVariable {
    /// A local variable.
    pub fn local(name: impl Into<String>, ty: SourceTypeId) -> Self {
        Self { name: name.into(), ty, is_parameter: false }
    }

    /// A parameter. Describe them in order, before the position changes from the function's own.
    pub fn parameter(name: impl Into<String>, ty: SourceTypeId) -> Self {
        Self { is_parameter: true, ..Self::local(name, ty) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn ty(&self) -> SourceTypeId {
        self.ty
    }

    /// Whether it is a parameter.
    pub fn is_parameter(&self) -> bool {
        self.is_parameter
    }
}

/// The described variables of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Locals {
    /// In the order of their descriptions.
    pub variables: Vec<Local>,
    /// The scopes that have any, each after the one around it.
    pub scopes: Vec<LocalScope>,
    /// The type of the function's result, if that is described.
    pub result: Option<SourceTypeId>,
}

/// A described variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Local {
    /// What the front end said of it.
    pub source: SourceVariable,
    /// Where it is declared.
    pub position: Position,
    /// Where its value is.
    pub slot: SlotId,
    /// An index into [`Locals::scopes`], unless it lasts as long as the function.
    pub scope: Option<usize>,
}

/// The stretch of source in which some variables can be seen. Code is in a scope if its position is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalScope {
    /// The index of the scope around it.
    pub parent: Option<usize>,
    /// Where its first variable is declared.
    pub first: Position,
    /// The furthest position of its code.
    pub last: Position,
}
