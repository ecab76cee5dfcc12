//! The choices of how to compile.

/// How to compile a function. By default: the best code, unchecked, without positions.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) fast: bool,
    pub(crate) checked: bool,
    pub(crate) positions: bool,
    pub(crate) ion: bool,
}

impl Options {
    /// Whether to compile sooner, to slower code.
    pub fn fast(self, fast: bool) -> Self {
        Self { fast, ..self }
    }

    /// Whether regalloc2's checker proves each register allocation right. This is slow, so it skips huge functions, and
    /// counts them in the report.
    pub fn checked(self, checked: bool) -> Self {
        Self { checked, ..self }
    }

    /// Whether to record each instruction's node and position, which line tables and listings show.
    pub fn positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Whether regalloc2's Ion allocates the registers, for comparison. It is super-linear on huge functions.
    pub fn ion(self, ion: bool) -> Self {
        Self { ion, ..self }
    }
}
