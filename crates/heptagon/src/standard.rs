//! The standard modules, which are built in.

use crate::types::Type;

/// They come first among a program's modules, in this order.
pub(crate) const MODULES: [&str; 3] = ["Pervasives", "Iostream", "Mathlib"];
pub(crate) const PERVASIVES: usize = 0;
pub(crate) const IOSTREAM: usize = 1;
const MATHLIB: usize = 2;

/// A function of a standard module, other than an operator or `printf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Between,
    Assert,
    Exit,
    Float,
    Ceil,
    Floor,
    MinFloat,
    MaxFloat,
    /// C has it under the same name.
    Trigonometric(&'static str),
}

impl Primitive {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        use Primitive::{Assert, Between, Ceil, Exit, Float, Floor, MaxFloat, MinFloat};
        let trigonometric = ["sin", "cos", "tan", "asin", "acos", "atan"].map(Self::Trigonometric);
        [Between, Assert, Exit, Float, Ceil, Floor, MinFloat, MaxFloat].into_iter().chain(trigonometric)
    }

    pub(crate) fn module(self) -> usize {
        if matches!(self, Self::Between | Self::Assert | Self::Exit) { PERVASIVES } else { MATHLIB }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Between => "between",
            Self::Assert => "assert",
            Self::Exit => "exit",
            Self::Float => "float",
            Self::Ceil => "ceil",
            Self::Floor => "floor",
            Self::MinFloat => "min_float",
            Self::MaxFloat => "max_float",
            Self::Trigonometric(name) => name,
        }
    }

    /// The types of its inputs, and of its outputs.
    pub(crate) fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self {
            Self::Between => (&[Type::INT; 2], &[Type::INT]),
            Self::Assert | Self::Exit => (&[Type::BOOL], &[]),
            Self::Float => (&[Type::INT], &[Type::FLOAT]),
            Self::MinFloat | Self::MaxFloat => (&[Type::FLOAT; 2], &[Type::FLOAT]),
            Self::Ceil | Self::Floor | Self::Trigonometric(_) => (&[Type::FLOAT], &[Type::FLOAT]),
        }
    }

    pub(crate) fn has_effects(self) -> bool {
        matches!(self, Self::Assert | Self::Exit)
    }
}
