//! The choices of how to compile.

/// The least processor that code is to run on. Results are the same on each, to the bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// x86-64 with SSE4.2 and POPCNT.
    #[default]
    X86_64V2,
    /// With AVX2, FMA, BMI1, BMI2 and LZCNT too.
    X86_64V3,
}

impl Cpu {
    /// The best that this processor has.
    pub fn native() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
                return Cpu::X86_64V3;
            }
        }
        Cpu::X86_64V2
    }
}

/// How to compile a function. By default: the best code for the oldest processor, unchecked, without positions.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) fast: bool,
    pub(crate) checked: bool,
    pub(crate) positions: bool,
    pub(crate) ion: bool,
    pub(crate) cpu: Cpu,
}

impl Options {
    /// Whose instructions the code may use.
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self { cpu, ..self }
    }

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
