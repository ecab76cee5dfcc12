//! The description of a processor's registers, which is all that the allocator knows of it.

use regalloc2::{PReg, RegClass};
use shoal_ir_graph::{Target, Type};

/// The most registers of one class.
const PER_CLASS: u8 = 32;
/// The most registers in all.
pub(crate) const MAX_REGISTERS: usize = 2 * PER_CLASS as usize;

/// A register: one of up to 32 general ones, or of up to 32 for floats. Among equals the allocator takes the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reg(u8);

/// A set of registers, in which each has its [`Reg::bit`].
pub type RegSet = u64;

impl Reg {
    /// The general register with this number.
    pub const fn general(number: u8) -> Self {
        Self(number % PER_CLASS)
    }

    /// The float register with this number.
    pub const fn float(number: u8) -> Self {
        Self(PER_CLASS + number % PER_CLASS)
    }

    /// Its number within its class.
    #[inline]
    pub const fn number(self) -> u8 {
        self.0 % PER_CLASS
    }

    /// The set of this register alone.
    #[inline]
    pub const fn bit(self) -> RegSet {
        1 << self.0
    }

    /// Whether it is one for floats.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 >= PER_CLASS
    }

    /// The same register, as regalloc2 names it.
    #[inline]
    pub const fn preg(self) -> PReg {
        PReg::new(self.number() as usize, if self.is_float() { RegClass::Float } else { RegClass::Int })
    }

    /// The opposite of [`Self::preg`].
    #[inline]
    pub fn of(preg: PReg) -> Self {
        Self(preg.hw_enc() as u8 + if preg.class() == RegClass::Int { 0 } else { PER_CLASS })
    }

    #[inline]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) const fn class(self) -> usize {
        self.is_float() as usize
    }

    /// The lowest of `set`, which must not be empty.
    #[inline]
    pub(crate) const fn first(set: RegSet) -> Self {
        Self(set.trailing_zeros() as u8)
    }
}

/// The members of `set`, lowest first.
#[inline]
pub fn members(mut set: RegSet) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| Reg::first(set))?;
        set &= set - 1;
        Some(reg)
    })
}

/// The class of register that holds a value of this type.
#[inline]
pub fn class_of(ty: Type) -> RegClass {
    if ty.uses_float_registers() { RegClass::Float } else { RegClass::Int }
}

/// The registers that a processor offers, and what its calling convention says of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// The general ones, and those for floats.
    pub(crate) classes: [RegSet; 2],
    pub(crate) callee_saved: RegSet,
    pub(crate) caller_saved: RegSet,
    pub(crate) scratch: Reg,
    pub(crate) link_bytes: i32,
}

impl Registers {
    /// Values go in the registers `usable`, at least three of each class, and a call keeps those of `callee_saved`.
    ///
    /// `scratch` is not among them: it carries values from memory to memory when no other register is free, and Ion
    /// breaks cycles of moves with it. Vectors need it to be a float register. `link_bytes` is the room that the return address takes at the top of a frame.
    pub const fn new(usable: RegSet, callee_saved: RegSet, scratch: Reg, link_bytes: i32) -> Self {
        let general = Reg::float(0).bit() - 1;
        let classes = [usable & general, usable & !general];
        Self { classes, callee_saved, caller_saved: usable & !callee_saved, scratch, link_bytes }
    }

    /// `target`, with as many registers as these.
    pub fn counted_in(&self, target: Target) -> Target {
        target.with_registers(self.classes[0].count_ones(), self.classes[1].count_ones())
    }
}
