//! What accesses and allocations carry.

use crate::Type;

/// A front end's promise: accesses of different classes never touch the same bytes, unless one is [`Self::ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasClass(u32);

impl AliasClass {
    /// The class that aliases all others.
    pub const ANY: Self = Self(0);
    /// The allocator's own state, and the lengths that it writes.
    pub const ALLOCATOR: Self = Self(u32::MAX);

    /// The class with this number. Front ends count from 1, as 0 is [`Self::ANY`].
    pub const fn new(number: u32) -> Self {
        Self(number)
    }

    /// The class's number.
    pub const fn number(self) -> u32 {
        self.0
    }

    /// Whether accesses of the two classes may overlap.
    #[inline]
    pub fn may_alias(self, other: Self) -> bool {
        self == other || self == Self::ANY || other == Self::ANY
    }
}

/// How a load or store finds its bytes: at `base + index * scale + offset`, wrapping, with no need of alignment.
///
/// The optional index is an `i64`. The bytes lie in the object that the base belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    class: AliasClass,
    offset: i32,
    scale: u8,
    may_fault: bool,
}

impl Access {
    /// An access at the base itself.
    pub const fn new(class: AliasClass) -> Self {
        Self { class, offset: 0, scale: 1, may_fault: false }
    }

    /// The same access at this offset.
    pub const fn at(self, offset: i32) -> Self {
        Self { offset, ..self }
    }

    /// The same access with this scale: 1, 2, 4 or 8. Without an index, the scale is 1.
    pub const fn scaled(self, scale: u8) -> Self {
        Self { scale, ..self }
    }

    /// Whether some of the bytes may lie in an inaccessible page. The access then changes nothing, and traps with
    /// [`crate::TrapCause::OutOfBounds`] in its turn among effects. The front end promises that what can be read can be written.
    pub const fn faulting(self, may_fault: bool) -> Self {
        Self { may_fault, ..self }
    }

    /// See [`Self::faulting`].
    #[inline]
    pub const fn may_fault(self) -> bool {
        self.may_fault
    }

    /// The alias class.
    pub const fn class(self) -> AliasClass {
        self.class
    }

    /// The constant part of the address.
    pub const fn offset(self) -> i32 {
        self.offset
    }

    /// What the index is multiplied by.
    pub const fn scale(self) -> u8 {
        self.scale
    }
}

/// The size and shape of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    fixed: u32,
    element: u32,
    is_plain: bool,
}

impl Layout {
    /// An object of this many bytes. Even an empty one has an address of its own.
    pub const fn object(bytes: u32) -> Self {
        Self { fixed: bytes, element: 0, is_plain: false }
    }

    /// A header of at least 4 bytes, which starts with the length as an `i32` that never changes, then the elements.
    pub const fn array(header_bytes: u32, element_bytes: u32) -> Self {
        Self { fixed: header_bytes, element: element_bytes, is_plain: false }
    }

    /// Whether to promise that it never holds the address of an allocation, so that a collector need not look in it.
    pub const fn plain(self, is_plain: bool) -> Self {
        Self { is_plain, ..self }
    }

    /// See [`Self::plain`].
    pub const fn is_plain(self) -> bool {
        self.is_plain
    }

    /// The size of the object, or of the array's header.
    pub const fn fixed_bytes(self) -> u32 {
        self.fixed
    }

    /// The size of an element, if this is an array.
    pub const fn element_bytes(self) -> Option<u32> {
        if self.element == 0 { None } else { Some(self.element) }
    }
}

named_enum! {
    /// Indivisible accesses, each to an address that is a multiple of its width. All threads see them in one order, and
    /// no other access passes one. All but a store give what was there before.
    #[non_exhaustive]
    AtomicOp {
        /// Only reads.
        Load = "atomic_load",
        /// Only writes its operand.
        Store = "atomic_store",
        /// Writes its operand.
        Exchange = "atomic_exchange",
        /// Writes its second operand, if the first is what it finds.
        CompareExchange = "atomic_compare_exchange",
        /// Adds its operand.
        Add = "atomic_add",
        /// Subtracts its operand.
        Sub = "atomic_sub",
        /// Keeps the bits of its operand.
        And = "atomic_and",
        /// Sets the bits of its operand.
        Or = "atomic_or",
        /// Flips the bits of its operand.
        Xor = "atomic_xor",
    }
}

impl AtomicOp {
    /// How many values follow the address.
    pub const fn operand_count(self) -> usize {
        match self {
            AtomicOp::Load => 0,
            AtomicOp::CompareExchange => 2,
            _ => 1,
        }
    }

    /// Whether it works on this type: an integer, or an address if it computes nothing.
    pub fn accepts(self, ty: Type) -> bool {
        use AtomicOp::*;
        ty.is_int() || ty == Type::Ptr && matches!(self, Load | Store | Exchange | CompareExchange)
    }
}
